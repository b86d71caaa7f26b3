"""One source, two arithmetics. A kernel runs compiled on doubles, or interpreted on rationals."""

import functools
import types
from typing import Any, TypeVar

import numpy as np

from exactann.points.cloud import Cloud
from exactann.points.pointset import Points
from exactann.runtime.threads import checkpoint

F = TypeVar("F")


def for_dtype(function: F, numbers: np.ndarray) -> F:
    """A kernel as it is, for doubles; or interpreted, for rationals. Such a kernel computes with no float literal."""
    return _interpreted(function) if numbers.dtype == object else function


@functools.cache
def _interpreted(function: Any) -> Any:
    source = function.py_func
    scope = source.__globals__ | {"signed": int, "unsigned": int, "lane_count": int.bit_count, "range": _checked_range}
    callees = [name for name in source.__code__.co_names if hasattr(scope.get(name), "py_func")]
    scope |= {name: _interpreted(scope[name]) for name in callees}
    return types.FunctionType(source.__code__, scope)


def _checked_range(*ends: int) -> range:
    """An interpreted kernel may run for minutes, so each of its loops begins by listening for Ctrl-C."""
    checkpoint()
    return range(*ends)


def coordinates(cloud: Cloud, exact: bool, positions: np.ndarray | None = None) -> np.ndarray:
    """Frame coordinates, a row for each point: as rationals, or as the cloud's doubles."""
    if not exact:
        axes = cloud.high if positions is None else cloud.high.take(positions, axis=1)
        return np.stack(list(axes), axis=1)
    points = cloud.points(np.arange(len(cloud)) if positions is None else positions)
    shifts, factor = cloud.frame.chart(points)
    return np.ascontiguousarray(Points(points.values, factor, tuple(shifts)).rationals())
