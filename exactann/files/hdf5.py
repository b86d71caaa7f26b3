"""The HDF5 files of ann-benchmarks: the datasets train, test, neighbors and distances, and the attribute distance."""

import contextlib
import math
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


@contextlib.contextmanager
def _opened(path: AnyPath) -> Iterator[Any]:
    h5py = require("h5py", "hdf5", "reading HDF5")
    with open(path, "rb") as stream, decoding("HDF5"), h5py.File(stream, "r") as file:
        yield file


def dataset_names(path: AnyPath) -> list[str]:
    with _opened(path) as file:
        return [str(name) for name in file if hasattr(file.get(name), "dtype")]


def read_dataset(path: AnyPath, name: str) -> np.ndarray:
    if name not in (names := dataset_names(path)):
        raise ValueError(f"there is no dataset {name!r}; the file holds {', '.join(names) or 'nothing'}")
    with _opened(path) as file:
        dataset = file[name]
        if dataset.dtype.hasobject or not _is_written(dataset):
            raise ValueError(f"the dataset {name!r} announces the shape {dataset.shape}, but lacks its numbers")
        large = dataset.nbytes >= arrays.MAPPED_BYTES and dataset.dtype.kind in "fiu"
        if large and (offset := dataset.id.get_offset()):
            return arrays.block(path, dataset.dtype, dataset.shape, offset)
        return np.asarray(dataset[()])


def _is_written(dataset: Any) -> bool:
    """HDF5 would give zeros for whatever was never written."""
    if dataset.chunks is None:
        return dataset.is_virtual or dataset.id.get_storage_size() >= dataset.nbytes
    needed = math.prod(-(-size // step) for size, step in zip(dataset.shape, dataset.chunks, strict=True))
    return dataset.id.get_num_chunks() >= needed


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
