"""Tables in memory: frames of pandas and polars, Arrow's tables and record batches, and structured arrays.

Each column has a type of its own. They are read one by one, since the table's own cast to one type may round.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from exactann.points.masks import unmasked
from exactann.points.pointset import Points


def table_as_array(x: Any, name: str) -> tuple[np.ndarray, tuple[str, ...]] | None:
    """The values and the columns' names, if x is a table or one row of a table. Names that are not text are none."""
    if getattr(getattr(x, "dtype", None), "names", None):
        labels = x.dtype.names
        fields = [np.asarray(unmasked(x[label], name)).reshape(x.size, *x.dtype[label].shape) for label in labels]
        array = _joined(fields, name)
        array = array.reshape(*x.shape, array.shape[1])
    elif hasattr(x, "column_names") and hasattr(x, "schema"):  # Arrow
        row_labels = (x.schema.pandas_metadata or {}).get("index_columns", [])
        kept = [i for i, label in enumerate(x.column_names) if label not in row_labels]
        labels = [x.column_names[i] for i in kept]
        array = _joined([x.column(i).to_numpy(zero_copy_only=False) for i in kept], name)
    elif hasattr(x, "get_columns"):  # polars, which casts its 128-bit integers and decimals to doubles
        labels = x.columns
        array = _joined([_polars_column(column) for column in x.get_columns()], name)
    elif hasattr(x, "iloc") and x.ndim == 1:  # a row of a pandas frame
        labels, array = x.index, np.asarray(x)
    elif hasattr(x, "iloc"):
        labels = x.columns
        is_mixed = len(set(x.dtypes)) > 1
        array = _joined([np.asarray(column) for _, column in x.items()], name) if is_mixed else np.asarray(x)
    else:
        return None
    names = tuple(labels)
    return array, names if len(names) == array.shape[-1] and all(isinstance(label, str) for label in names) else ()


def _polars_column(column: Any) -> np.ndarray:
    has_numpy_type = column.dtype.is_float() or (column.dtype.is_integer() and "128" not in str(column.dtype))
    return column.to_numpy() if has_numpy_type else np.fromiter(column.to_list(), object, len(column))


def _joined(columns: Sequence[np.ndarray], name: str) -> np.ndarray:
    for i, column in enumerate(columns):
        if column.dtype.kind not in "fiubOUT":
            raise ValueError(f"{name} must hold real numbers, but column {i} holds {column.dtype}")
    return side_by_side(columns) if columns else np.empty((0, 0))


def side_by_side(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Columns of any number types as one array: of objects, if no NumPy type holds them all."""
    are_numbers = all(column.dtype.kind in "fiub" for column in columns)
    common = np.result_type(*columns).newbyteorder("=") if are_numbers else np.dtype(object)
    integers = [column for column in columns if column.dtype.kind in "iu"]
    if common.kind == "f" and not all(Points(column).holds_doubles for column in integers):
        common = np.dtype(object)
    return np.column_stack([column.astype(common, copy=False) for column in columns])
