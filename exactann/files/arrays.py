"""Binary arrays: .npy, the vector formats of the ANN benchmarks, and HDF5. A file's size must fit what it announces.

Large files are mapped, not read.
"""

import contextlib
import math
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from exactann.points.intake import as_points
from exactann.points.pointset import Points
from exactann.runtime.atomic import AnyPath, replacing, suffix
from exactann.runtime.extras import require
from exactann.runtime.mode import standard_mode

VECS = {".fvecs": "<f4", ".ivecs": "<i4", ".bvecs": "u1"}
BINS = {".fbin": "<f4", ".ibin": "<i4", ".u8bin": "u1", ".i8bin": "i1"}
HDF5 = (".hdf5", ".h5")

MAPPED_BYTES = 1 << 26
_VALUES_AT_ONCE = 1 << 20


def block(path: AnyPath, dtype: Any, shape: tuple[int, ...], offset: int) -> np.ndarray:
    """The array that is stored at `offset`."""
    count, size = math.prod(shape), os.path.getsize(path)
    end = offset + count * np.dtype(dtype).itemsize
    if end > size:
        raise ValueError(f"the file is cut short: it ends at byte {size:,}, and its data at byte {end:,}")
    if end - offset >= MAPPED_BYTES:
        return np.asarray(np.memmap(path, dtype, "r", offset, shape))
    return np.fromfile(path, dtype, count, offset=offset).reshape(shape)


def side_by_side(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Columns of any number types as one array: of objects, if no NumPy type holds them all."""
    common = np.result_type(*columns).newbyteorder("=")
    wide = [column for column in columns if column.dtype.kind in "iu" and common.kind == "f"]
    if not all(Points(column).holds_doubles for column in wide):
        common = np.dtype(object)
    return np.column_stack([column.astype(common) for column in columns])


def read_npy(path: AnyPath) -> np.ndarray:
    with open(path, "rb") as file:
        version = np.lib.format.read_magic(file)
        header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
        shape, by_column, dtype = header(file)
        if dtype.hasobject:
            raise ValueError("it holds pickled Python objects, which are not safe to load; save numbers instead")
        return block(path, dtype, shape[::-1], file.tell()).T if by_column else block(path, dtype, shape, file.tell())


def read_vecs(path: AnyPath) -> np.ndarray:
    """Rows that each begin with their length."""
    dtype, size = np.dtype(VECS[suffix(path)]), os.path.getsize(path)
    d = int(block(path, "<i4", (1,), 0)[0])
    if d < 1:
        raise ValueError(f"row 0 announces {d} values")
    n, rest = divmod(size, 4 + d * dtype.itemsize)
    rows = block(path, np.uint8, (n, 4 + d * dtype.itemsize), 0)
    lengths = rows[:, :4].view("<i4")[:, 0]
    if (wrong := np.flatnonzero(lengths != d)).size:
        raise ValueError(f"row {wrong[0]} announces {lengths[wrong[0]]} values, but row 0 has {d}")
    if rest:
        raise ValueError(f"the file is cut short in row {n}, which should hold {d:,} values")
    values = rows[:, 4:].view(dtype)
    return values if size >= MAPPED_BYTES else values.copy()


def read_bins(path: AnyPath, *layouts: Sequence[str]) -> list[np.ndarray]:
    """After the counts n and d, one (n, d) array for each type in the layout that fits the file's size."""
    n, d = block(path, "<u4", (2,), 0).tolist()
    size = os.path.getsize(path)
    ends = [8 + n * d * sum(np.dtype(dtype).itemsize for dtype in layout) for layout in layouts]
    if size not in ends:
        raise ValueError(
            f"{n:,} rows of {d:,} values take {' or '.join(f'{end:,}' for end in ends)} bytes, but the file has "
            f"{size:,}: it is {'cut short' if size < max(ends) else 'too long'}, or its extension is wrong"
        )
    arrays: list[np.ndarray] = []
    for dtype in layouts[ends.index(size)]:
        arrays.append(block(path, dtype, (n, d), 8 + sum(array.nbytes for array in arrays)))
    return arrays


@contextlib.contextmanager
def open_hdf5(path: AnyPath) -> Iterator[Any]:
    h5py = require("h5py", "hdf5", "reading HDF5")
    with open(path, "rb") as stream:
        try:
            with h5py.File(stream, "r") as file:
                yield file
        except (OSError, KeyError, RuntimeError) as error:
            raise ValueError(f"the file is cut short, damaged or not HDF5 ({error})") from None


def read_dataset(path: AnyPath, name: str) -> np.ndarray:
    with open_hdf5(path) as file:
        if not hasattr(dataset := file.get(name), "dtype"):
            raise ValueError(f"there is no dataset {name!r}; the file holds {', '.join(file) or 'nothing'}")
        if dataset.nbytes >= MAPPED_BYTES and dataset.dtype.kind in "fiu" and (offset := dataset.id.get_offset()):
            return block(path, dataset.dtype, dataset.shape, offset)
        return np.asarray(dataset[()])


def stated_metric(path: AnyPath) -> str | None:
    """The metric that an ann-benchmarks file is meant for, under our name for it."""
    if suffix(path) not in HDF5:
        return None
    with open_hdf5(path) as file:
        name = file.attrs.get("distance")
    name = name.decode() if isinstance(name, bytes) else name
    return {"angular": "cosine", "dot": "inner_product", "ip": "inner_product"}.get(name, name)


@standard_mode
def write_vectors(path: AnyPath, points: Any) -> None:
    """Write points as .fvecs, .ivecs, .bvecs, .fbin, .ibin, .u8bin or .i8bin, unless that would change a value."""
    formats, kind = VECS | BINS, suffix(path)
    if kind not in formats:
        raise ValueError(f"{path}: the name must end in one of {', '.join(formats)}")
    exact = as_points(points)
    step = max(1, _VALUES_AT_ONCE // exact.d)
    with replacing(path) as file:
        if kind in BINS:
            file.write(np.array(exact.shape, "<u4").tobytes())
        for start in range(0, len(exact), step):
            rows = _unchanged(exact.take(slice(start, start + step)), np.dtype(formats[kind]), f"{path}, row", start)
            if kind in VECS:
                rows = np.hstack([np.full((len(rows), 1), exact.d, "<i4").view(np.uint8), rows.view(np.uint8)])
            file.write(rows.tobytes())


def _unchanged(points: Points, dtype: np.dtype, place: str, start: int) -> np.ndarray:
    values = points.values if points.is_plain and points.holds_doubles else points.astype(object)
    limits: Any = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    values = values if values.dtype == object else values.astype(np.float64)
    cast = np.clip(values, float(limits.min), float(limits.max)).astype(np.float64).astype(dtype, order="C")
    if (changed := np.argwhere(cast.astype(values.dtype) != values)).size:
        row, column = changed[0]
        raise ValueError(
            f"{place} {start + row}: {dtype.name} cannot hold {values[row, column]}; round the points first"
        )
    return cast
