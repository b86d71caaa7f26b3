"""Binary arrays: .npy and the vector formats of the ANN benchmarks. A file's size must fit what it announces.

Large files are mapped, not read.
"""

import math
import os
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from exactann.files.columns import coordinates
from exactann.files.source import Source, decoding
from exactann.points.convert import as_points, side_by_side
from exactann.points.pointset import Points
from exactann.runtime.atomic import AnyPath, replacing, suffix
from exactann.runtime.errors import row_error
from exactann.runtime.fpmode import standard_mode

VECS = {".fvecs": "<f4", ".ivecs": "<i4", ".bvecs": "u1"}
BINS = {".fbin": "<f4", ".ibin": "<i4", ".u8bin": "u1", ".i8bin": "i1"}

MAPPED_BYTES = 1 << 26
_SAMPLED_ROWS = 1000
_VALUES_AT_ONCE = 1 << 20


class Array(Source):
    """An (n, d) array, or n records with named fields."""

    def __init__(self, path: AnyPath, array: np.ndarray, metric: str | None = None) -> None:
        self.path, self.array, self.metric = path, array, metric
        self.names = list(array.dtype.names or ())
        if array.ndim != (1 if self.names else 2) or (array.ndim == 2 and not array.shape[1]):
            raise ValueError(f"points must have shape (n, d) with d ≥ 1; got {array.shape}")
        self.width = len(self.names) or array.shape[1]

    @cached_property
    def sample(self) -> list[list[str]]:
        if not self.names:
            return [[]] * self.width
        first = [self.array[name][:_SAMPLED_ROWS] for name in self.names]
        return [list(map(str, _sampled(field).tolist())) for field in first]

    def coordinates(self) -> list[int]:
        if self.names:
            return coordinates(self.names, self.sample, self.id_column)
        return [i for i in range(self.width) if i != self.id_column]

    def labels(self, column: int) -> np.ndarray:
        values = self.array[self.names[column]] if self.names else self.array[:, column]
        return np.strings.encode(values) if values.dtype.kind == "U" else values.astype("S")

    def points(self, chosen: list[int]) -> np.ndarray | Points:
        if self.names:
            return self._present(side_by_side(self.fields(chosen)))
        array = self.array if chosen == list(range(self.width)) else self.array[:, chosen]
        return self._present(array.astype(array.dtype.newbyteorder("="), copy=False))

    def fields(self, chosen: list[int]) -> list[np.ndarray]:
        if not self.names:
            return [self.array[:, i] for i in chosen]
        for i in chosen:
            if not _is_numeric(self.array[self.names[i]]):
                raise ValueError(f"column {self.names[i]!r} holds {self.array.dtype[i]}, not real numbers")
        return [self.array[self.names[i]] for i in chosen]


def _sampled(field: np.ndarray) -> np.ndarray:
    return field.astype(float).ravel() if _is_numeric(field) else field


def _is_numeric(field: np.ndarray) -> bool:
    return field.dtype.kind in "fiub" and field.ndim <= 2


def block(path: AnyPath, dtype: Any, shape: tuple[int, ...], offset: int) -> np.ndarray:
    """The array that is stored at `offset`."""
    count, size = math.prod(shape), os.path.getsize(path)
    end = offset + count * np.dtype(dtype).itemsize
    if end > size:
        raise ValueError(f"the file is cut short: it ends at byte {size:,}, and its data at byte {end:,}")
    if end - offset >= MAPPED_BYTES:
        return np.asarray(np.memmap(path, dtype, "r", offset, shape))
    return np.fromfile(path, dtype, count, offset=offset).reshape(shape)


def read_npy(path: AnyPath) -> np.ndarray:
    with open(path, "rb") as file, decoding(".npy"), warnings.catch_warnings(action="ignore"):
        version = np.lib.format.read_magic(file)
        header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
        shape, by_column, dtype = header(file)
        offset = file.tell()
    if dtype.hasobject:
        raise ValueError("it holds pickled Python objects, which are not safe to load; save numbers instead")
    if min(shape, default=0) < 0 or not dtype.itemsize or dtype.subdtype:
        raise ValueError(f"the header is damaged: it announces an array of {dtype} with shape {shape}")
    array = block(path, dtype, shape[::-1], offset).T if by_column else block(path, dtype, shape, offset)
    if (end := offset + array.nbytes) < os.path.getsize(path):
        raise ValueError(
            f"there are more data than the header announces, from byte {end:,} on; a .npy file holds one array"
        )
    return array


def read_vecs(path: AnyPath, code: str) -> np.ndarray:
    """Rows that each begin with their length."""
    dtype, size = np.dtype(code), os.path.getsize(path)
    d = int(block(path, "<i4", (1,), 0)[0])
    if d < 1:
        raise row_error(0, f"it announces {d} values")
    n, rest = divmod(size, 4 + d * dtype.itemsize)
    rows = block(path, np.uint8, (n, 4 + d * dtype.itemsize), 0)
    lengths = rows[:, :4].view("<i4")[:, 0]
    if (wrong := np.flatnonzero(lengths != d)).size:
        raise row_error(wrong[0], f"it announces {lengths[wrong[0]]} values, but row 0 has {d}")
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


@standard_mode
def write_vectors(path: AnyPath, points: Any) -> None:
    """Write points as .fvecs, .ivecs, .bvecs, .fbin, .ibin, .u8bin or .i8bin, unless that would change a value.

    Parameters
    ----------
    path : str or path
        The file, whose extension names the format.
    points : array_like or Points, shape (n, d)

    Examples
    --------
    >>> write_vectors("base.bvecs", [[0, 255], [7, 256]])
    Traceback (most recent call last):
    ValueError: base.bvecs, row 1: uint8 cannot hold 256.0; round the points first
    """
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
