"""The cutting-plane loop, which proves a site's list right, grows it until it is, or finds a query at which it fails.

The site is the origin, and a query q is lifted to (q, y) on the paraboloid Ψ: y = |q|². The walk is stuck in the
half-space G(t) of each listed site t, and a rival b is no threat in its half-space H(b). So a list is right if
∩G ∩ Ψ ⊆ ∩H. The loop keeps a polytope that holds ∩G ∩ Ψ. It starts as a prism, and is cut by G of each given site.
Then, for each vertex in turn, the new ones included:

1. Look for a rival whose H the vertex violates (`violators.violator`). If there is none, the vertex is clear.
2. If the list may not grow, look for a failing query near the vertex (`_find_failure`). One ends the loop.
3. Choose a row that cuts the vertex off (`_find_cut`): a tangent of Ψ if the vertex is well under Ψ, and otherwise G
   of a site, which joins the list. If there is no such row, the vertex stays marked with its violator.
4. Cut the polytope by that row (`polytope.cut`).

Once every vertex is clear, the polytope is in every H, and its bases are the proof. Floats choose the rows, and any
choice is sound. Whether a vertex violates, and whether a query fails, is proved.

`Clipper` holds the loop's memory and resumes it after a pause. `RationalClipper` repeats it where doubles overflow.
"""

import math
from typing import NamedTuple

import numpy as np

from exactann.arithmetic import double_double, filter
from exactann.arithmetic.bounds import input_error_at, point_square, pruning_threshold
from exactann.arithmetic.errorfree import UNSURE
from exactann.arithmetic.filter import ONE, ZERO, entry, store
from exactann.clarkson.containment.polytope import (
    CLEAR,
    CUT_OFF,
    DONE,
    EXPANDED,
    GIVEN,
    INSPECTED,
    OUT_OF_RANGE,
    ROWS,
    TANGENT,
    VERTICES,
    WORK,
    G,
    H,
    Polytope,
    cut,
    exact_side,
    filtered_side,
    locate,
    side,
    write_row,
)
from exactann.runtime.jit import inline, kernel, outline, signed
from exactann.search.kdtree.build import TreeArrays
from exactann.search.kdtree.knn_single import Candidates, Wanted, find_nearest
from exactann.search.kdtree.traverse import Probe

# Which site's H, if any, a vertex violates. Those sites lie in one ball, so the tree finds them.
#
# Floats choose the ball, estimates prove that it is large enough, and each site in it gets an exact sign.

UNKNOWN = -3
"""In place of a site: the numbers are out of the range of doubles."""

_JUST_OVER_ONE = 1 + 2.0**-48  # so that estimates can prove scale·w > 1
_SHARP = 2.0**-30  # a vertex whose w has a larger relative error is worked out exactly first


class BallSearch(NamedTuple):
    tree: TreeArrays
    probe: Probe
    candidates: Candidates  # with room for all the sites


class Rivals(NamedTuple):
    """All the sites, as one polytope's tests read them."""

    coordinates: np.ndarray  # (n, d, 3): double-doubles
    search: BallSearch
    inexact: bool
    slack: float  # `pruning_slack(d)`
    diameter_squared: float  # at least any squared distance between sites
    horizon: float  # a vertex that is farther than this, or at infinity, gets a ball with its centre this far out
    listed_are_safe: bool  # step ≤ eps, so that G(t) implies H(t)
    spanning: np.ndarray  # at eps = 0, if all the sites lie in a flat: a few that span it
    query: np.ndarray  # (d,): about the q of the last vertex tested
    centre: np.ndarray  # (d,): that q, measured like the sites; it is the probe's own array


@outline
def find_sites(search: BallSearch, k: int, bound: float) -> int:
    """How many sites may be among the k nearest to the probe, of those whose computed square is within a bound."""
    return find_nearest(search.tree, search.probe, Wanted(k, 1, 1.0), bound, math.inf, search.candidates).size


@inline
def found_site(search: BallSearch, i: int) -> int:
    return signed(search.tree.labels[search.candidates.positions[i]])


@inline
def write_site_row(polytope: Polytope, rivals: Rivals, site: int, kind: int, other: int) -> None:
    """Make G or H of another site the trial row."""
    row, x = polytope.counts[ROWS], rivals.coordinates
    for axis in range(x.shape[1]):
        there = double_double.DoubleDouble(x[other, axis, 0], x[other, axis, 1], x[other, axis, 2])
        here = double_double.DoubleDouble(x[site, axis, 0], x[site, axis, 1], x[site, axis, 2])
        point = polytope.rows.points[row, axis]
        point[0], point[1], point[2] = double_double.subtract(there, here)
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
    Lemmas: violators_lie_in_a_ball, threshold_is_safe.
    """
    d, x, k = len(rivals.centre), rivals.coordinates, (scale, 0.0)
    y, w = entry(polytope.vertices, vertex, d), entry(polytope.vertices, vertex, d + 1)
    covers = filter.sign(filter.subtract(filter.multiply(k, w), ONE)) == 1
    height = filter.multiply(k, y)
    square = ZERO if covers else (rivals.diameter_squared, 0.0)
    square = filter.subtract(square, filter.multiply(entry(polytope.weights, 0, H), height))
    input_error = ZERO
    for axis in range(d):
        q = filter.multiply(k, entry(polytope.vertices, vertex, axis))
        centre = filter.add(
            q,
            filter.from_double_double(double_double.DoubleDouble(x[site, axis, 0], x[site, axis, 1], x[site, axis, 2])),
        )
        rivals.query[axis], rivals.centre[axis] = q[0], centre[0]
        square = filter.add(square, filter.multiply(q, q))
        input_error = filter.add(input_error, (centre[1], 0.0))
    if filter.sign(square) < 0:
        return -1.0
    if rivals.inexact:
        input_error = filter.add(input_error, (input_error_at(rivals.centre), 0.0))
    return pruning_threshold(filter.upper(square), filter.upper(input_error), rivals.slack)


@inline
def _holds(values: np.ndarray, count: int, wanted: int) -> bool:
    found = False
    for i in range(count):
        found |= values[i] == wanted
    return found


# The cutting-plane loop, which proves a site's list right, grows it until it is, or finds a query at which it fails.

# How the loop can end, besides DONE, FULL and OUT_OF_RANGE.
PAUSED, FAILED = 3, 4

FINEST_GAP = 2.0**-10
"""A vertex that is under Ψ by less than this share of its height gets no tangent."""

TANGENT_BITS = 12
"""Any point gives a true tangent, so a short one will do."""

_AIM = 0.7  # the site nearest to this share of q cuts the vertex off as a rule, and more besides than its violator does
_MOST_HALVINGS = 100
_WORK_AT_ONCE = 200_000  # vertices made and sites tested, between two chances to hear Ctrl-C


class SiteTask(NamedTuple):
    site: int
    given: np.ndarray  # on the list from the start
    pool: np.ndarray  # may join the list
    any_may_join: bool
    exempt: np.ndarray  # nothing is claimed about these
    gap: float  # a violating vertex that is under Ψ by less than this share of its height calls for a site


@kernel
def cut_until_contained(polytope: Polytope, rivals: Rivals, task: SiteTask) -> int:
    """Go on from where `polytope.counts` stand. A vertex that nothing can cut off is marked with its violator.

    After FAILED, `rivals.centre` is the failing query, and the trial row is H of the site that is better there.
    """
    return _loop(polytope, rivals, task)  # which counts no references


@inline
def _loop(polytope: Polytope, rivals: Rivals, task: SiteTask) -> int:
    counts = polytope.counts
    if counts[WORK] == 0:  # the prism has only its points and its bases
        for row in range(counts[ROWS]):
            write_row(polytope, row, signed(polytope.rows.kinds[row]), signed(-1))
        for vertex in range(counts[VERTICES]):
            locate(polytope, vertex)
        counts[EXPANDED] = -1
    pause = counts[WORK] + _WORK_AT_ONCE
    while counts[WORK] < pause:
        if counts[GIVEN] < len(task.given):
            write_site_row(polytope, rivals, task.site, G, task.given[counts[GIVEN]])
            counts[GIVEN] += 1
            status, outside = _any_outside(polytope)
        elif counts[INSPECTED] < counts[VERTICES]:
            counts[INSPECTED] += 1
            status, outside = _inspect(polytope, rivals, task, counts[INSPECTED] - 1)
        else:
            return DONE
        if outside >= 0:
            status = cut(polytope, outside)
        if status != DONE:
            return status
    return PAUSED


@outline
def _any_outside(polytope: Polytope) -> tuple[int, int]:
    """A status, and a vertex outside the trial row or −1."""
    for vertex in range(polytope.counts[VERTICES] - 1, -1, -1):
        if polytope.marks[vertex] != CUT_OFF:
            polytope.counts[WORK] += 1
            sign = side(polytope, polytope.counts[ROWS], vertex)
            if sign == UNSURE:
                return OUT_OF_RANGE, -1
            if sign < 0:
                return DONE, vertex
    return DONE, -1


@inline
def _inspect(polytope: Polytope, rivals: Rivals, task: SiteTask, vertex: int) -> tuple[int, int]:
    """A status; and the vertex, if it violates and the trial row now cuts it off, or else −1."""
    if polytope.marks[vertex] == CUT_OFF:
        return DONE, -1
    polytope.counts[WORK] += 1
    better = violator(polytope, rivals, task.site, task.exempt, vertex)
    if better == UNKNOWN:
        return OUT_OF_RANGE, -1
    polytope.marks[vertex] = better
    if better == CLEAR:
        return DONE, -1
    if not task.any_may_join and not len(task.pool) and _find_failure(polytope, rivals):
        return FAILED, -1
    return DONE, vertex if _find_cut(polytope, rivals, task, vertex) else -1


@outline
def _find_cut(polytope: Polytope, rivals: Rivals, task: SiteTask, vertex: int) -> bool:
    """Make the trial row one that cuts off a violating vertex: a tangent, or else a site, or else a closer tangent."""
    row, better = polytope.counts[ROWS], polytope.marks[vertex]
    better_squared = polytope.rows.estimates[row, -1, 0]
    y, w = polytope.vertices[vertex, -2, 0], polytope.vertices[vertex, -1, 0]
    height = y * polytope.weights[0, TANGENT, 0] / w
    is_voronoi = polytope.weights[0, H, 0] == 0  # at eps = 0 no H depends on y, so tangents do not help
    for gap in (task.gap, FINEST_GAP):
        if not is_voronoi and tangent_point(rivals, height, gap, better_squared, polytope.rows.points[row]):
            write_row(polytope, row, TANGENT, signed(-1))
            if filtered_side(polytope, row, vertex) < 0:
                return True
        if task.any_may_join:
            joining = promising_site(rivals, task.site, better, is_voronoi)
        else:
            joining = nearest_in_pool(rivals, task.site, task.pool)
        write_site_row(polytope, rivals, task.site, G, joining)
        if filtered_side(polytope, row, vertex) < 0:
            return True
        if task.any_may_join:  # H(better) is violated, so G(better) is too
            write_site_row(polytope, rivals, task.site, G, better)
            return True
    return False


@outline
def _find_failure(polytope: Polytope, rivals: Rivals) -> bool:
    """Look for a query inside every G and outside the trial H: at that H's own site, and just short of the vertex.

    Each is lifted to Ψ as a trial vertex, and fails only if estimates prove it.
    """
    d, trial_row, trial = len(rivals.centre), polytope.counts[ROWS], polytope.counts[VERTICES]
    denominator = entry(polytope.weights, 0, TANGENT)
    query = rivals.centre
    for share in (0.0, 1 - 2.0**-8, 1 - 2.0**-26):
        height = ZERO
        for axis in range(d):
            query[axis] = share * rivals.query[axis] if share else polytope.rows.points[trial_row, axis, 0]
            q = (query[axis], 0.0)
            store(polytope.vertices, trial, axis, filter.multiply(denominator, q))
            height = filter.add(height, filter.multiply(q, q))
        store(polytope.vertices, trial, d, height)
        store(polytope.vertices, trial, d + 1, denominator)
        fails = filtered_side(polytope, trial_row, trial) < 0
        for row in range(trial_row):
            if fails and polytope.rows.kinds[row] == G:
                fails = filtered_side(polytope, row, trial) == 1
        if fails:
            return True
    return False


# The choice of a row, for the vertex at `rivals.query`. It sets the size of the proof, and never the verdict.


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
        square = point_square(len(rivals.centre), rivals.coordinates[:, :, 0], other, rivals.centre)
        if square < least:
            nearest, least = other, square
    return nearest


@inline
def _aim(rivals: Rivals, site: int, share: float) -> None:
    for axis in range(len(rivals.centre)):
        rivals.centre[axis] = rivals.coordinates[site, axis, 0] + share * rivals.query[axis]
