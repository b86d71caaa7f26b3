"""Masked values are refused in every argument, since NumPy's conversions would drop the mask and use what it hides."""

import sys
from itertools import chain
from typing import Any

import numpy as np

_PLAIN_NUMBERS = {int, float}
_MOST_AXES = 64  # NumPy's limit; it ends the search of a list that holds itself


def unmasked(x: Any, name: str) -> Any:
    """x, or a Dask collection's value. Raise ValueError if a value is masked, in an array or in any nested list."""
    if type(x) in _PLAIN_NUMBERS or (type(x) is np.ndarray and x.dtype.kind != "O"):
        return x
    if hasattr(x, "__dask_graph__") and x.__dask_graph__() is not None:
        x = x.compute()
    if "numpy.ma" in sys.modules and _has_masked_value([x]):  # NumPy imports it on first use
        if isinstance(x, np.ndarray) and not x.ndim:
            raise ValueError(f"{name}: the value is masked")
        row = next(i for i, part in enumerate(x) if _has_masked_value([part]))
        raise ValueError(f"{name}, row {row}: a value is masked")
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
