"""Which row to try on a violating vertex. Floats choose, and any choice is sound: it sets the size of the proof alone.

Each function reads the vertex from `rivals.query`.
"""

import math

import numpy as np

from exactann.clarkson.violators import Rivals, find_sites, found_site
from exactann.runtime.jit import inline, signed

TANGENT_BITS = 12
"""Any point gives a true tangent, so a short one will do."""

_AIM = 0.7  # the site nearest to this share of q cuts the vertex off as a rule, and more besides than its violator does
_MOST_HALVINGS = 100


@inline
def tangent_point(rivals: Rivals, height: float, gap: float, violator_squared: float, point: np.ndarray) -> bool:
    """If the vertex is under Ψ by more than the gap, set the wide `point` to a short one whose tangent cuts it off."""
    q = rivals.query
    surface, largest = 0.0, 0.0
    for axis in range(len(q)):
        surface += q[axis] ** 2
        largest = max(largest, abs(q[axis]))
    if not height < (1 - gap) * surface:
        return False
    touching = max(height, min(violator_squared / 16, surface / 4))  # far below |b|², H(b) holds on Ψ
    share = math.sqrt(touching / surface)
    last_place = math.ldexp(1.0, math.frexp(share * largest)[1] - TANGENT_BITS)
    for axis in range(len(q)):
        point[axis, 0], point[axis, 1], point[axis, 2] = np.rint(share * q[axis] / last_place) * last_place, 0.0, 0.0
    return True


@inline
def promising_site(rivals: Rivals, site: int, violator: int, is_voronoi: bool) -> int:
    """A site that is likely to cut the vertex off, and to stay on the list.

    For a Voronoi cell, that is the one whose bisector the way from the site to q crosses first.
    """
    x, best = rivals.coordinates, violator
    for _ in range(_MOST_HALVINGS if is_voronoi else 1):
        square, product = 0.0, 0.0
        for axis in range(len(rivals.query)):
            offset = x[best, axis, 0] - x[site, axis, 0]
            square += offset * offset
            product += offset * rivals.query[axis]
        _aim(rivals, site, square / (2 * product) * (1 - 2.0**-20) if is_voronoi else _AIM)
        nearest = found_site(rivals.search, 0) if find_sites(rivals.search, signed(1), math.inf) else site
        if nearest in (site, best):
            break
        best = nearest
    return best


@inline
def nearest_in_pool(rivals: Rivals, site: int, pool: np.ndarray) -> int:
    """The member of the pool that cuts the vertex off most deeply, if any does."""
    _aim(rivals, site, 1.0)
    nearest, least = site, math.inf
    for other in pool:
        square = 0.0
        for axis in range(len(rivals.centre)):
            square += (rivals.coordinates[other, axis, 0] - rivals.centre[axis]) ** 2
        if square < least:
            nearest, least = other, square
    return nearest


@inline
def _aim(rivals: Rivals, site: int, share: float) -> None:
    for axis in range(len(rivals.centre)):
        rivals.centre[axis] = rivals.coordinates[site, axis, 0] + share * rivals.query[axis]
