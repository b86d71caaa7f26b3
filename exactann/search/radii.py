"""Radii as callers give them: exact, not negative, perhaps infinite, one for all queries or one for each."""

import math
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import is_infinite, non_negative
from exactann.points.intake import as_points
from exactann.points.masks import unmasked
from exactann.points.pointset import Points
from exactann.search.kdtree.numbering import Numbering
from exactann.search.kdtree.sites import Sites

PointSets = tuple[Points | Sites, ...]

_AROUND_THE_GLOBE = 2**26  # metres


def as_radii(r: Any, shape: tuple[int, ...], sets: PointSets, name: str = "the radius") -> Points:
    """A column of one radius, or of one for each query. Infinity becomes a length that spans the point sets."""
    r = unmasked(r, name)
    radii = r if type(r) is np.ndarray else np.asarray(r) if hasattr(r, "__array__") else np.array(r, object)
    if radii.ndim:
        try:
            radii = np.broadcast_to(radii, shape)
        except ValueError:
            raise ValueError(f"radii of shape {radii.shape} do not match queries of shape {shape}") from None
    column = radii.reshape(-1, 1)
    if column.dtype.kind in "fiu" and ((column >= 0) & (column < math.inf)).all():
        return Points(column)
    values = column[:, 0].tolist()
    span = sum(map(_extent, sets), _AROUND_THE_GLOBE) if any(map(is_infinite, values)) else None
    exact = [span if is_infinite(value) else non_negative(value, name) for value in values]
    return as_points(np.array(values if span is None else exact, object).reshape(-1, 1))


def radii_of_rows(radii: Points, rows: Numbering) -> Points:
    """Without the radii of absent queries."""
    return radii.take(rows.by_label(np.arange(len(radii)))) if rows.skipped and len(radii) > 1 else radii


def one_radius(r: Any, sets: PointSets, name: str = "the radius") -> Points:
    return as_radii(r, (), sets, name)


def sorted_radii(radii: Points) -> tuple[Points, np.ndarray]:
    """The distinct radii, rising, and the place of each given one among them."""
    distinct, places = np.unique(radii.values[:, 0], return_inverse=True)
    return Points(distinct[:, None], radii.scale), places


def _extent(some: Points | Sites) -> mpq:
    """More than twice the sum of any point's coordinates' sizes."""
    points = some if isinstance(some, Points) else some.cloud.source or some.extremes()
    return 2 * (points.d * points.scale * (points.greatest_size() + 1) + sum(map(abs, points.offset)))
