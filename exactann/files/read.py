"""A file's points, each value exactly as the file states it. Every complaint begins with the file's name."""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from exactann.files.arrays import BINS, HDF5, VECS, read_bins, read_dataset, read_npy, read_vecs, side_by_side
from exactann.files.columns import Columns, coordinates, picked
from exactann.files.las import read_las
from exactann.files.ply import read_ply
from exactann.files.table import TABLES, read_table
from exactann.points.intake import as_points
from exactann.points.pointset import Points
from exactann.runtime.atomic import AnyPath, suffix
from exactann.runtime.mode import standard_mode

POINT_FORMATS = (*TABLES, ".npy", ".ply", ".las", ".laz", *VECS, *BINS, *HDF5)

_SAMPLED_ROWS = 1000


def read_points(path: AnyPath, *, columns: Columns = None, dtype: Any = None) -> np.ndarray | Points:
    """The points in a file, without loss: an (n, d) array if a NumPy type holds them, and `Points` if none does.

    `columns` picks the coordinates, by name or by position from 0. `dtype` rounds each of them once, to that float
    type. Of an ann-benchmarks file, this reads `train`. A damaged or ambiguous file raises `ValueError`.
    """
    return _read(path, columns, dtype, "train")


def read_queries(path: AnyPath, *, columns: Columns = None, dtype: Any = None) -> np.ndarray | Points:
    """As `read_points`, but of an ann-benchmarks file this reads `test`."""
    return _read(path, columns, dtype, "test")


@contextlib.contextmanager
def reading(path: AnyPath) -> Iterator[None]:
    """Check that there is a file to read, and put its name before any complaint from inside the block."""
    size = os.path.getsize(path)
    try:
        if not os.path.isfile(path):
            raise ValueError("this is a folder or a pipe, not a file")
        if not size:
            raise ValueError("the file is empty")
        yield
    except ValueError as error:
        message = str(error).removeprefix("points, ")
        raise ValueError(f"{path}{',' if re.match(r'(line|row|byte) [0-9]', message) else ':'} {message}") from None


@standard_mode
def _read(path: AnyPath, columns: Columns, dtype: Any, dataset: str) -> np.ndarray | Points:
    with reading(path):
        points = as_points(_stored(path, columns, dataset))
        if not len(points):
            raise ValueError("there are no points")
        if dtype is not None and not (points.is_plain and points.values.dtype == dtype):
            return points.astype(dtype)
    return points.values if points.is_plain else points


def _stored(path: AnyPath, columns: Columns, dataset: str) -> np.ndarray | Points:
    kind = suffix(path)
    if kind in TABLES:
        return read_table(path, columns)
    if kind in (".las", ".laz"):
        return read_las(path, columns)
    if kind == ".ply":
        return read_ply(path, columns)
    if kind == ".npy":
        array = read_npy(path)
    elif kind in VECS:
        array = read_vecs(path)
    elif kind in BINS:
        [array] = read_bins(path, [BINS[kind]])
    elif kind in HDF5:
        array = read_dataset(path, dataset)
    else:
        raise ValueError(f"the name must end in one of {', '.join(POINT_FORMATS)}")
    if array.dtype.names and array.ndim == 1:
        return _fields(array, array.dtype.names, columns)
    if columns is not None and array.ndim == 2:
        array = array[:, picked(columns, [], array.shape[1])]
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _fields(records: np.ndarray, names: tuple[str, ...], columns: Columns) -> np.ndarray:
    fields = [records[name] for name in names]
    numeric = [field.dtype.kind in "fiub" and field.ndim <= 2 for field in fields]
    if columns is None:
        first = [
            f[:_SAMPLED_ROWS].astype(float).ravel().tolist() if ok else None
            for f, ok in zip(fields, numeric, strict=True)
        ]
        chosen = coordinates(names, first)
    else:
        chosen = picked(columns, names, len(names))
    for i in chosen:
        if not numeric[i]:
            raise ValueError(f"column {names[i]!r} holds {records.dtype[i]}, not real numbers")
    return side_by_side([fields[i] for i in chosen])
