"""Which site's H, if any, a vertex violates. Those sites lie in one ball, so the tree finds them.

Floats choose the ball, estimates prove that it is large enough, and each site in it gets an exact sign.
"""

import math
from typing import NamedTuple

import numpy as np

from exactann.arithmetic import wide
from exactann.arithmetic.errorfree import UNSURE
from exactann.arithmetic.pruning import input_error_at, reach
from exactann.clarkson.polytope import CLEAR, ROWS, WORK, H, Polytope, exact_side, side, write_row
from exactann.predicates import estimates
from exactann.predicates.estimates import ONE, ZERO, entry
from exactann.runtime.jit import inline, outline, signed
from exactann.search.kdtree.build import TreeArrays
from exactann.search.kdtree.nearest import Candidates, Wanted, find_nearest
from exactann.search.kdtree.probe import Probe

UNKNOWN = -3
"""In place of a site: the numbers are out of the range of doubles."""

_JUST_OVER_ONE = 1 + 2.0**-48  # so that estimates can prove scale·w > 1
_SHARP = 2.0**-30  # a vertex whose w has a larger relative error is worked out exactly first


class Search(NamedTuple):
    tree: TreeArrays
    probe: Probe
    candidates: Candidates  # with room for all the sites


class Rivals(NamedTuple):
    """All the sites, as one polytope's tests read them."""

    coordinates: np.ndarray  # (n, d, 3): wide floats
    search: Search
    inexact: bool
    slack: float  # `pruning_slack(d)`
    diameter_squared: float  # at least any squared distance between sites
    horizon: float  # a vertex that is farther than this, or at infinity, gets a ball with its centre this far out
    listed_are_safe: bool  # step ≤ eps, so that G(t) implies H(t)
    spanning: np.ndarray  # at eps = 0, if all the sites lie in a flat: a few that span it
    query: np.ndarray  # (d,): about the q of the last vertex tested
    centre: np.ndarray  # (d,): that q, measured like the sites; it is the probe's own array


@outline
def find_sites(search: Search, k: int, bound: float) -> int:
    """How many sites may be among the k nearest to the probe, of those whose computed square is within a bound."""
    return find_nearest(search.tree, search.probe, Wanted(k, 1, 1.0), bound, math.inf, search.candidates).size


@inline
def found_site(search: Search, i: int) -> int:
    return signed(search.tree.labels[search.candidates.positions[i]])


@inline
def write_site_row(polytope: Polytope, rivals: Rivals, site: int, kind: int, other: int) -> None:
    """Make G or H of another site the trial row."""
    row, x = polytope.counts[ROWS], rivals.coordinates
    for axis in range(x.shape[1]):
        there = wide.Wide(x[other, axis, 0], x[other, axis, 1], x[other, axis, 2])
        here = wide.Wide(x[site, axis, 0], x[site, axis, 1], x[site, axis, 2])
        point = polytope.rows.points[row, axis]
        point[0], point[1], point[2] = wide.subtract(there, here)
    write_row(polytope, row, kind, other)


@inline
def violator(polytope: Polytope, rivals: Rivals, site: int, exempt: np.ndarray, vertex: int) -> int:
    """A site, not exempt, whose H the vertex violates, and as a rule the nearest to it; or CLEAR, or UNKNOWN."""
    w, error = entry(polytope.vertices, vertex, len(rivals.centre) + 1)
    if not error < _SHARP * w:
        exact_side(polytope, signed(0), vertex)
    size = 0.0
    for axis in range(len(rivals.centre)):
        size += abs(polytope.vertices[vertex, axis, 0]) + polytope.vertices[vertex, axis, 1]
    if size == 0:  # q = 0 is in every H
        return CLEAR
    w, error = entry(polytope.vertices, vertex, len(rivals.centre) + 1)
    if w == 0 and error == 0 and len(rivals.spanning) and _is_normal_to_flat(polytope, rivals, site, vertex):
        return CLEAR
    scale = min(_JUST_OVER_ONE / max(w - 2 * error, 0.0), rivals.horizon / size)
    bound = enclosing_ball(polytope, rivals, site, vertex, scale) if scale > 0 else math.nan
    if bound < 0:
        return CLEAR
    if not bound < math.inf:
        return UNKNOWN
    for k in (1, len(rivals.coordinates) + 1):
        count = find_sites(rivals.search, k, bound)
        if not count:
            break
        polytope.counts[WORK] += count
        for i in range(count):
            other = found_site(rivals.search, i)
            if other == site or _holds(exempt, len(exempt), other):
                continue
            if rivals.listed_are_safe and _holds(polytope.rows.sites, polytope.counts[ROWS], other):
                continue
            write_site_row(polytope, rivals, site, H, other)
            sign = side(polytope, polytope.counts[ROWS], vertex)
            if sign == UNSURE:
                return UNKNOWN
            if sign < 0:
                return other
    return CLEAR


@outline
def _is_normal_to_flat(polytope: Polytope, rivals: Rivals, site: int, vertex: int) -> bool:
    """Whether a vertex at infinity is at right angles to all the sites, each of which would need an exact sign."""
    for other in rivals.spanning:
        write_site_row(polytope, rivals, site, H, other)
        if side(polytope, polytope.counts[ROWS], vertex) != 0:
            return False
    return True


@inline
def enclosing_ball(polytope: Polytope, rivals: Rivals, site: int, vertex: int, scale: float) -> float:
    """Set `query` and `centre`. No violator's computed square from the centre exceeds the result.

    For a scale k > 0 with k·w ≥ 1, a violator b has |b − kq|² < |kq|² − k·αy. For a smaller k, |b|² joins the right.
    Lemmas: violators_lie_in_a_ball, reach_is_safe.
    """
    d, x, k = len(rivals.centre), rivals.coordinates, (scale, 0.0)
    y, w = entry(polytope.vertices, vertex, d), entry(polytope.vertices, vertex, d + 1)
    covers = estimates.sign(estimates.subtract(estimates.multiply(k, w), ONE)) == 1
    height = estimates.multiply(k, y)
    square = ZERO if covers else (rivals.diameter_squared, 0.0)
    square = estimates.subtract(square, estimates.multiply(entry(polytope.weights, 0, H), height))
    input_error = ZERO
    for axis in range(d):
        q = estimates.multiply(k, entry(polytope.vertices, vertex, axis))
        centre = estimates.add(q, estimates.from_wide(wide.Wide(x[site, axis, 0], x[site, axis, 1], x[site, axis, 2])))
        rivals.query[axis], rivals.centre[axis] = q[0], centre[0]
        square = estimates.add(square, estimates.multiply(q, q))
        input_error = estimates.add(input_error, (centre[1], 0.0))
    if estimates.sign(square) < 0:
        return -1.0
    if rivals.inexact:
        input_error = estimates.add(input_error, (input_error_at(rivals.centre), 0.0))
    return reach(estimates.upper(square), estimates.upper(input_error), rivals.slack)


@inline
def _holds(values: np.ndarray, count: int, wanted: int) -> bool:
    found = False
    for i in range(count):
        found |= values[i] == wanted
    return found
