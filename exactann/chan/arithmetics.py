"""One source, two arithmetics. A kernel runs compiled on doubles, or interpreted on rationals."""

from typing import TypeVar

import numpy as np

from exactann.points.cloud import Cloud
from exactann.points.pointset import Points
from exactann.runtime.jit import as_python

F = TypeVar("F")


def for_dtype(function: F, numbers: np.ndarray) -> F:
    """A kernel as it is, for doubles; or interpreted, for rationals. Such a kernel computes with no float literal."""
    return as_python(function) if numbers.dtype == object else function


def coordinates(cloud: Cloud, exact: bool, positions: np.ndarray | None = None) -> np.ndarray:
    """Frame coordinates, a row for each point: as rationals, or as the cloud's doubles."""
    if not exact:
        axes = cloud.high if positions is None else cloud.high.take(positions, axis=1)
        return np.stack(list(axes), axis=1)
    points = cloud.points(np.arange(len(cloud)) if positions is None else positions)
    shifts, factor = cloud.frame.chart(points)
    return np.ascontiguousarray(Points(points.values, factor, tuple(shifts)).rationals())
