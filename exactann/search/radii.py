"""Radii as callers give them: exact, not negative, perhaps infinite, one for all queries or one for each."""

import math
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import non_negative, rational
from exactann.points.intake import as_points
from exactann.points.pointset import Points


def as_radii(r: Any, shape: tuple[int, ...], sets: tuple[Points, Points], name: str = "the radius") -> Points:
    """A column of one radius, or of one for each query. Infinity becomes a length that spans both point sets."""
    radii = r if isinstance(r, np.ndarray) else np.asarray(r) if hasattr(r, "__array__") else np.array(r, object)
    if radii.ndim:
        try:
            radii = np.broadcast_to(radii, shape)
        except ValueError:
            raise ValueError(f"radii of shape {radii.shape} do not match queries of shape {shape}") from None
    column = radii.reshape(-1, 1)
    if column.dtype.kind in "fiu" and ((column >= 0) & (column < math.inf)).all():
        return Points(column)
    values = column[:, 0].tolist()
    span = sum(map(_reach, sets)) if any(map(is_infinite, values)) else None
    exact = [span if is_infinite(value) else non_negative(value, name) for value in values]
    return as_points(np.array(values if span is None else exact, object).reshape(-1, 1))


def is_infinite(value: Any) -> bool:
    return value == math.inf or (isinstance(value, str) and value.lower() in ("inf", "infinity"))


def _reach(points: Points) -> mpq:
    """More than twice the distance from the origin to any of the points."""
    largest = max(rational(points.values.max(initial=0)), -rational(points.values.min(initial=0)))
    return 2 * (points.d * points.scale * (largest + 1) + sum(map(abs, points.offset)))
