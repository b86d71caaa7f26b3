"""The one way in for points: whatever a caller hands over becomes `Points` with no value changed.

NumPy's own conversions can change values in three ways, which this file avoids:

* They cast an integer that stands beside a float. So nested lists are read as objects first.
* They cast a table's columns to one type. So the columns of a pandas or polars frame, an Arrow table or a structured
  array are read one by one.
* They drop a mask, and use the values that it hides. So masked values are refused, in every argument.

Column names and meaning come along. Absent rows are refused, unless the caller says that it leaves them out.
"""

import functools
import math
import sys
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import rational
from exactann.points.meaning import NO_MEANING, Meaning, NamedArray
from exactann.points.pointset import WHOLE_DOUBLES, GatheredPoints, Points
from exactann.points.storage import from_columns, from_rationals, narrowed
from exactann.runtime.errors import RowError

_PLAIN_NUMBERS = {int, float}
_MOST_AXES = 64  # NumPy's limit; it ends the search of a list that holds itself
_FLOATS = {float, np.float64, np.float32, np.float16}
_FEW = 16  # so few floats are checked fastest without NumPy
_SMALL_TABLE = 1 << 14  # cells, which are read sooner than pandas lists the types of its columns
_CHECKED_AT_ONCE = 1 << 20


def as_points(points: Any, name: str = "points", *, allow_absent: bool = False) -> Points:
    """An (n, d) array, nested list, table or `Points`, exactly. An array is not copied."""
    if isinstance(points, Points):
        return points if allow_absent else _without_absent_rows(points, name)
    array, meaning = lossless_array(points, name)
    if array.ndim != 2 or array.shape[1] == 0:
        raise ValueError(f"{name} must have shape (n, d) with d ≥ 1; got {array.shape}")
    checked = array if isinstance(array, Points) else _checked(array, name)
    return checked if meaning is NO_MEANING else checked.described(meaning)


def as_euclidean(points: Any, user: str, is_asked_for: bool = False) -> Points:
    """Points for `user`, a call that is Euclidean only. They must be meant for that, unless it was asked for."""
    points = as_points(points)
    if not is_asked_for:
        check_flat(points, user)
    return points


def check_flat(points: Points, user: str) -> None:
    if not points.meaning.is_flat:
        raise ValueError(
            f"{points.meaning.path or 'points'}: these are meant for {points.meaning.purpose}, and {user} is Euclidean "
            "only. KDTree and knn have the other metrics; to take the coordinates as flat, pass points.bare()"
        )


def as_batch(
    x: Any, d: int | None = None, name: str = "queries", *, allow_absent: bool = False
) -> tuple[Points, tuple[int, ...]]:
    """Points on the last axis of x, as rows, and the shape of the leading axes: () for a single point."""
    array, meaning = (x, NO_MEANING) if isinstance(x, Points | GatheredPoints) else lossless_array(x, name)
    shape = array.shape
    if shape == (0,) and d:
        return Points(np.empty((0, d))), shape
    if not shape or not shape[-1] or (d is not None and shape[-1] != d):
        raise ValueError(f"{name} must have {d or 'one or more'} coordinates on the last axis; got shape {shape}")
    if isinstance(array, np.ndarray):
        points = _checked(array.reshape(-1, shape[-1]), name)
        return points if meaning is NO_MEANING else points.described(meaning), shape[:-1]
    points = as_points(array if isinstance(array, Points) else array.points, name, allow_absent=allow_absent)
    return points if meaning is NO_MEANING else points.described(meaning), shape[:-1]


def as_point(x: Any, rule: str, d: int | None = None, name: str = "queries") -> Points:
    """A single point, as one row. A batch is refused, with `rule` as the message."""
    point, shape = as_batch(x, d, name)
    if shape:
        raise ValueError(f"{rule}; got an array of shape {(*shape, point.d)}")
    return point


def rounded_to(points: Points, dtype: Any) -> Points:
    """Each coordinate rounded once to a float type. The meaning and the absent rows stay."""
    if points.is_plain and points.values.dtype == dtype:
        return points
    values = points.astype(dtype)
    values[points.absent] = 0
    return Points(values).described(points.meaning, points.absent)


def _without_absent_rows(points: Points, name: str) -> Points:
    if points.has_absent_rows:
        raise RowError(
            name,
            int(points.absent.argmax()),
            "this point is withheld or deleted, and only the exact searches and "
            "their audits can pass over such a row. Remove those from the file (in Python, pass "
            "points[~points.absent]), which changes the later indices",
        )
    return points


def lossless_array(x: Any, name: str) -> tuple[np.ndarray | Points, Meaning]:
    """The values, unchecked, and what they mean. Attributes are sought on types, since a miss on a frame is slow."""
    if type(x) is np.ndarray and not x.dtype.names:
        return x, NO_MEANING
    if type(x) in (list, tuple):
        return _array_of_objects(unmasked(x, name), name), NO_MEANING
    if isinstance(x, NamedArray):
        return np.asarray(x), x.meaning
    if hasattr(type(x), "nnz"):  # a sparse matrix
        raise ValueError(f"{name} must be dense, and this is a sparse matrix: pass its .toarray()")
    if hasattr(type(x), "get_coordinates") and hasattr(x, "geometry"):
        return _geometries_as_array(x.geometry, name)
    if not _is_records(x):  # the masks of records are read field by field
        x = unmasked(x, name)
    if table := table_as_array(x, name):
        array, names = table
        return array, _named(names)
    return np.asarray(x) if hasattr(x, "__array__") else _array_of_objects(x, name), NO_MEANING


def _is_records(x: Any) -> bool:
    return not hasattr(type(x), "iloc") and bool(getattr(getattr(x, "dtype", None), "names", None))


@functools.lru_cache(64)
def _named(names: tuple[str, ...]) -> Meaning:
    """Tables with the same names share one meaning, so that a tree need not match their columns again."""
    return Meaning(names) if names else NO_MEANING


def _geometries_as_array(series: Any, name: str) -> tuple[np.ndarray, Meaning]:
    """A GeoSeries of points. If its coordinate system is in degrees, it is meant for the globe, as such a file is."""
    is_point = np.asarray((series.geom_type == "Point") & ~series.is_empty)
    if not is_point.all():
        raise RowError(name, int(is_point.argmin()), "this geometry is no point; drop it, or pass the .centroid")
    system = series.crs and series.crs.to_string()
    if series.crs and series.crs.is_geographic:
        if series.crs.axis_info[0].unit_name.lower() != "degree":
            raise ValueError(f"{name} are in angles other than degrees: pass their .to_crs(4326)")
        angles = series.get_coordinates().to_numpy()[:, ::-1]  # heights play no part on the globe
        return angles, Meaning(("lat", "lon"), "great_circle", system=system)
    frame = series.get_coordinates(include_z=bool(series.has_z.any()))
    return frame.to_numpy(), Meaning(tuple(frame.columns), system=system)


def _array_of_objects(x: Any, name: str) -> np.ndarray:
    try:
        array = np.array(x, dtype=object)  # NumPy's own choice would cast an integer that stands beside a float
    except ValueError:
        raise ValueError(f"{name} has rows of different shapes") from None
    if array.ndim == 1 and any(isinstance(row, list | tuple) or np.ndim(row) for row in array):
        ragged = next((i for i, row in enumerate(array) if np.shape(row) != np.shape(array[0])), 0)
        raise RowError(name, ragged, "its length differs from the first row's")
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
                raise RowError(name, start + int(row), f"{array[start + row, column]} is not finite")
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
        raise RowError(name, len(exact) // array.shape[1], str(error)) from None
    return from_rationals(exact, array.shape[1])


def table_as_array(x: Any, name: str) -> tuple[np.ndarray | Points, tuple[str, ...]] | None:
    """The values and the columns' names, if x is a table or one row of a table. Only text counts as a name."""
    if _is_records(x):
        labels = x.dtype.names
        fields = [np.asarray(unmasked(x[label], name)).reshape(x.size, *x.dtype[label].shape) for label in labels]
        array = _joined(fields, name)
        array = array if len(x.shape) == 1 else np.asarray(array).reshape(*x.shape, array.shape[1])
    elif hasattr(type(x), "column_names") and hasattr(x, "schema"):  # Arrow
        row_labels = (x.schema.pandas_metadata or {}).get("index_columns", [])
        kept = [i for i, label in enumerate(x.column_names) if label not in row_labels]
        labels = [x.column_names[i] for i in kept]
        array = _joined([x.column(i).to_numpy(zero_copy_only=False) for i in kept], name)
    elif hasattr(type(x), "get_columns"):  # polars, which casts its 128-bit integers and decimals to doubles
        labels = x.columns
        array = _joined([_polars_column(column) for column in x.get_columns()], name)
    elif hasattr(x, "iloc") and x.ndim == 1:  # a row of a pandas frame
        labels, array = x.index, x.to_numpy()
    elif hasattr(x, "iloc"):
        labels, array = x.columns, _pandas_values(x, name)
    else:
        return None
    names = tuple(labels)
    return array, names if len(names) == array.shape[-1] and all(isinstance(label, str) for label in names) else ()


def _pandas_values(frame: Any, name: str) -> np.ndarray | Points:
    """pandas casts columns to a common type. If that is float64, it can change only an integer beyond 2^53."""
    if math.prod(frame.shape) <= _SMALL_TABLE:
        array = frame.to_numpy()
        if array.dtype == np.float64 and np.abs(array).max(initial=0) < WHOLE_DOUBLES:
            return array
    is_mixed = len(set(frame.dtypes)) > 1
    return _joined([np.asarray(column) for _, column in frame.items()], name) if is_mixed else np.asarray(frame)


def _polars_column(column: Any) -> np.ndarray:
    has_numpy_type = column.dtype.is_float() or (column.dtype.is_integer() and "128" not in str(column.dtype))
    return column.to_numpy() if has_numpy_type else np.fromiter(column.to_list(), object, len(column))


def _joined(columns: Sequence[np.ndarray], name: str) -> np.ndarray | Points:
    for i, column in enumerate(columns):
        if column.dtype.kind not in "fiubOUT":
            raise ValueError(f"{name} must hold real numbers, but column {i} holds {column.dtype}")
    return side_by_side(columns) if columns else np.empty((0, 0))


def side_by_side(columns: Sequence[np.ndarray]) -> np.ndarray | Points:
    """Columns of any number types as one array. If no NumPy type holds them all, as `Points`, or else as objects."""
    are_numbers = all(column.dtype.kind in "fiub" for column in columns)
    common = np.result_type(*columns).newbyteorder("=") if are_numbers else np.dtype(object)
    integers = [column for column in columns if column.dtype.kind in "iu"]
    if common.kind == "f" and not all(Points(column).holds_doubles for column in integers):
        if common == np.float64 and all(np.isfinite(column).all() for column in columns):
            return from_columns([part for column in columns for part in column.reshape(len(column), -1).T])
        common = np.dtype(object)
    return np.column_stack([column.astype(common, copy=False) for column in columns])


def unmasked(x: Any, name: str) -> Any:
    """x, or a Dask collection's value. Raise ValueError if a value is masked, in an array or in any nested list."""
    if type(x) in _PLAIN_NUMBERS or (type(x) is np.ndarray and x.dtype.kind != "O"):
        return x
    if hasattr(type(x), "__dask_graph__") and x.__dask_graph__() is not None:
        x = x.compute()
    if "numpy.ma" in sys.modules and _has_masked_value([x]):  # NumPy imports it on first use
        if isinstance(x, np.ndarray) and not x.ndim:
            raise ValueError(f"{name}: the value is masked")
        row = next(i for i, part in enumerate(x) if _has_masked_value([part]))
        raise RowError(name, row, "a value is masked")
    return x


def _has_masked_value(items: list[Any]) -> bool:
    """Look at nested lists one level at a time, so that the usual ones cost no Python for each item."""
    for _ in range(_MOST_AXES):
        types = set(map(type, items))
        if types <= _PLAIN_NUMBERS:
            break
        if not types <= {list, tuple}:
            if not any(issubclass(kind, list | tuple | np.ndarray) for kind in types):
                break
            if any(isinstance(item, np.ma.MaskedArray) and np.ma.is_masked(item) for item in items):
                return True
            items = [item.flat if isinstance(item, np.ndarray) else item for item in items if _may_hold_arrays(item)]
        items = list(chain.from_iterable(items))
    return False


def _may_hold_arrays(item: Any) -> bool:
    return isinstance(item, list | tuple) or (isinstance(item, np.ndarray) and item.dtype.kind == "O")
