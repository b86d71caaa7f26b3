"""The HDF5 files of ann-benchmarks: the datasets train, test, neighbors and distances, and the attribute distance."""

import contextlib
import io
import math
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from exactann.files import arrays
from exactann.files.source import decoding
from exactann.runtime.atomic import AnyPath, replacing
from exactann.runtime.extras import require

HDF5 = (".hdf5", ".h5")
THEIR_METRICS = {"euclidean": "euclidean", "cosine": "angular"}

_OUR_METRICS = {"angular": "cosine", "dot": "inner_product", "ip": "inner_product", "l2": "euclidean"}
_ROWS_AT_ONCE = 1 << 15


def _h5py() -> Any:
    return require("h5py", "hdf5", "reading HDF5")


@contextlib.contextmanager
def _opened(path: AnyPath) -> Iterator[Any]:
    """By name, not as a stream: links and virtual datasets find their files from this one's folder."""
    h5py = _h5py()
    with decoding("HDF5"), h5py.File(path, "r") as file:
        yield file


def dataset_names(path: AnyPath) -> list[str]:
    """A link that leads nowhere counts, so that reading it can say so."""
    with _opened(path) as file:
        return [str(name) for name in file if not isinstance(file.get(name), _h5py().Group)]


def read_dataset(path: AnyPath, name: str) -> np.ndarray:
    if name not in (names := dataset_names(path)):
        raise ValueError(f"there is no dataset {name!r}; the file holds {', '.join(names) or 'nothing'}")
    with _opened(path) as file:
        if not (lack := _lack(file, name)):
            dataset = file[name]
            large = dataset.nbytes >= arrays.MAPPED_BYTES and dataset.dtype.kind in "fiu"
            if large and not dataset.is_virtual and (offset := dataset.id.get_offset()):
                return arrays.block(dataset.file.filename, dataset.dtype, dataset.shape, offset)
            return np.asarray(dataset[()])
    raise ValueError(f"the dataset {name!r} lacks its numbers: {lack}")


def _lack(file: Any, name: str) -> str | None:
    """Why a dataset cannot be read whole, if so. HDF5 would give zeros for whatever it does not find."""
    dataset = file.get(name)
    if dataset is None:
        target = getattr(file.get(name, getlink=True), "filename", file.filename)
        return f"it is said to be in {target}, and is not found there"
    if dataset.is_virtual:
        return _lack_in_sources(dataset)
    if dataset.chunks is None:
        is_written = dataset.id.get_storage_size() >= dataset.nbytes
    else:
        needed = math.prod(-(-size // step) for size, step in zip(dataset.shape, dataset.chunks, strict=True))
        is_written = dataset.id.get_num_chunks() >= needed
    return None if is_written and not dataset.dtype.hasobject else f"they do not fill the shape {dataset.shape}"


def _lack_in_sources(dataset: Any) -> str | None:
    """A virtual dataset is made of parts of others."""
    sources, own_path = dataset.virtual_sources(), dataset.file.filename
    for source in sources:
        names = [source.file_name, os.path.basename(source.file_name)]
        places = [*(os.path.join(os.path.dirname(own_path), name) for name in names), source.file_name]
        path = own_path if source.file_name == "." else next(filter(os.path.isfile, places), None)
        if path is None:
            return f"a part of it is in {source.file_name}, and there is no such file"
        with _h5py().File(path, "r") as file:
            if lack := _lack(file, source.dset_name):
                return lack
            if not _holds(file[source.dset_name], source):
                return f"{source.dset_name!r} in {path} is smaller than its part"
    return None if _is_covered(dataset.shape, sources) else f"its parts do not fill the shape {dataset.shape}"


def _holds(dataset: Any, source: Any) -> bool:
    if source.src_space.get_select_type() == _h5py().h5s.SEL_ALL:
        return dataset.size >= source.vspace.get_select_npoints()
    _, last = source.src_space.get_select_bounds()
    return bool(np.less(last, dataset.shape).all())


def _is_covered(shape: tuple[int, ...], sources: list[Any]) -> bool:
    """Parts may overlap, so HDF5 is asked to mark each in an array of flags."""
    if sum(source.vspace.get_select_npoints() for source in sources) < math.prod(shape):
        return False
    with _h5py().File(io.BytesIO(), "w") as scratch:
        ones, flags = scratch.create_dataset("ones", shape, "u1", fillvalue=1), np.zeros(shape, np.uint8)
        for source in sources:
            ones.id.read(source.vspace, source.vspace, flags)
    return bool(flags.all())


def stated_metric(path: AnyPath) -> str | None:
    """The metric that the file is meant for, under our name for it if we have one."""
    with _opened(path) as file:
        if "distance" not in file.attrs:
            return None
        values = np.ravel(file.attrs["distance"]).tolist()
    words = [value.decode(errors="replace") if isinstance(value, bytes) else str(value) for value in values]
    name = " ".join(words).strip().lower()
    return _OUR_METRICS.get(name, name)


def write_hdf5(path: AnyPath, datasets: dict[str, np.ndarray], metric: str) -> None:
    h5py = require("h5py", "hdf5", "writing HDF5")
    with replacing(path) as stream, h5py.File(stream, "w") as file:
        dimension = datasets["train"].shape[1]
        file.attrs.update(type="dense", distance=THEIR_METRICS[metric], dimension=dimension, point_type="float")
        for name, array in datasets.items():
            dataset = file.create_dataset(name, array.shape, array.dtype)
            for start in range(0, len(array), _ROWS_AT_ONCE):  # a mapped base need not fit in memory
                dataset[start : start + _ROWS_AT_ONCE] = array[start : start + _ROWS_AT_ONCE]
