"""The one way in for points: whatever a caller hands over becomes `Points` with no value changed."""

import math
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import rational
from exactann.points.pointset import WHOLE_DOUBLES, GatheredPoints, Points

_FINEST_LATTICE = 2**256  # past this common denominator, separate rationals take less room
_FLOATS = {float, np.float64, np.float32, np.float16}
_FEW = 16  # so few floats are checked fastest without NumPy
_CHECKED_AT_ONCE = 1 << 20


def as_points(points: Any, name: str = "points") -> Points:
    """An (n, d) array, nested list, data frame or `Points`, exactly. An array is not copied."""
    if isinstance(points, Points):
        return points
    array = _lossless_array(points, name)
    if array.ndim != 2 or array.shape[1] == 0:
        raise ValueError(f"{name} must have shape (n, d) with d ≥ 1; got {array.shape}")
    return _checked(array, name)


def as_batch(x: Any, d: int | None = None, name: str = "queries") -> tuple[Points, tuple[int, ...]]:
    """Points on the last axis of x, as rows, and the shape of the leading axes: () for a single point."""
    array = x if isinstance(x, Points | GatheredPoints) else _lossless_array(x, name)
    shape = array.shape
    if shape == (0,) and d:
        return Points(np.empty((0, d))), shape
    if not shape or not shape[-1] or (d is not None and shape[-1] != d):
        raise ValueError(f"{name} must have {d or 'one or more'} coordinates on the last axis; got shape {shape}")
    if isinstance(array, np.ndarray):
        return _checked(array.reshape(-1, shape[-1]), name), shape[:-1]
    return array if isinstance(array, Points) else array.points, shape[:-1]


def as_point(x: Any, rule: str, d: int | None = None, name: str = "queries") -> Points:
    """A single point, as one row. A batch is refused in the words of `rule`."""
    point, shape = as_batch(x, d, name)
    if shape:
        raise ValueError(f"{rule}; got an array of shape {(*shape, point.d)}")
    return point


def _lossless_array(x: Any, name: str) -> np.ndarray:
    if type(x) is np.ndarray:
        return x
    if hasattr(x, "__dask_graph__") and hasattr(x, "chunks"):
        x = x.compute()  # `np.asarray` would drop a mask
    if isinstance(x, np.ma.MaskedArray) and np.ma.is_masked(x):
        raise ValueError(f"{name}, row {np.argwhere(np.atleast_2d(x.mask))[0, 0]}: a value is masked")
    if hasattr(x, "columns") and hasattr(x, "dtypes") and len(set(x.dtypes)) > 1:  # a frame would cast to one type
        columns = [column for _, column in x.items()] if hasattr(x, "items") else list(x)
        return np.stack([np.array(column.to_list(), object) for column in columns], axis=1)
    if hasattr(x, "__array__"):
        return np.asarray(x)
    try:
        array = np.array(x, dtype=object)  # NumPy's own choice would cast an integer that stands beside a float
    except ValueError:
        raise ValueError(f"{name} has rows of different shapes") from None
    if array.ndim == 1 and any(isinstance(row, list | tuple) or np.ndim(row) for row in array):
        ragged = next((i for i, row in enumerate(array) if np.shape(row) != np.shape(array[0])), 0)
        raise ValueError(f"{name}, row {ragged}: its length differs from the first row's")
    return array


def _checked(array: np.ndarray, name: str) -> Points:
    kind = array.dtype.kind
    if kind == "f":
        if array.size <= _FEW and math.isfinite(sum(array.ravel().tolist())):
            return Points(array)
        step = max(1, _CHECKED_AT_ONCE // array.shape[1])
        for start in range(0, len(array), step):
            finite = np.isfinite(array[start : start + step])
            if np.count_nonzero(finite) < finite.size:
                row, column = np.argwhere(~finite)[0]
                raise ValueError(f"{name}, row {start + row}: {array[start + row, column]} is not finite")
    elif kind == "b":
        array = array.astype(np.uint8)
    elif kind in "OUT":
        return _from_objects(array.astype(object, copy=False), name)
    elif kind not in "iu":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    return Points(array)


def _from_objects(array: np.ndarray, name: str) -> Points:
    flat = array.ravel().tolist()
    types = set(map(type, flat))
    if types == {int}:
        return Points(narrowed(array))
    if types <= _FLOATS | {int} and (int not in types or all(abs(x) <= WHOLE_DOUBLES for x in flat if type(x) is int)):
        return _checked(array.astype(np.float64), name)
    exact: list[mpq] = []
    try:
        exact.extend(map(rational, flat))
    except ValueError as error:
        raise ValueError(f"{name}, row {len(exact) // array.shape[1]}: {error}") from None
    return from_rationals(exact, array.shape[1])


def from_rationals(flat: list[mpq], d: int) -> Points:
    """Rationals, d to a row, as integers over their common denominator if that is of a useful size."""
    common = 1
    for denominator in {x.denominator for x in flat}:
        common = math.lcm(common, int(denominator))
        if common > _FINEST_LATTICE:
            return Points(np.array(flat, object).reshape(-1, d))
    whole = np.array([int(x * common) for x in flat], object).reshape(-1, d)
    return Points(narrowed(whole), mpq(1, common))


def narrowed(integers: np.ndarray) -> np.ndarray:
    """An array of Python integers, as int64 if they all fit."""
    try:
        return integers.astype(np.int64)
    except OverflowError:
        return integers
