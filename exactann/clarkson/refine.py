"""The compiled containment: cut one site's polytope until every vertex is in every H, or a query is found that fails.

A violating vertex well under Ψ is cut off by a tangent, and any other by a new site on the list, if the list may grow.
Floats choose those rows, and any choice is sound. Whether a vertex violates, and whether a query fails, is proved.
"""

import math
from typing import NamedTuple

import numpy as np

from exactann.arithmetic.errorfree import UNSURE
from exactann.clarkson.nearby import gather
from exactann.clarkson.polytope import (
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
    estimated_side,
    locate,
    side,
    write_row,
)
from exactann.clarkson.violators import UNKNOWN, Rivals, violator, write_site_row
from exactann.predicates import estimates
from exactann.predicates.estimates import ZERO, entry, store
from exactann.runtime.jit import inline, kernel, signed

# How `refine` can end, besides DONE, FULL and OUT_OF_RANGE.
PAUSED, FAILED = 3, 4

TANGENT_BITS = 12
"""Any point gives a true tangent, so a short one will do."""

FINEST_GAP = 2.0**-10
"""A vertex that is under Ψ by less than this share of its height gets no tangent."""

_WORK_AT_ONCE = 200_000  # vertices made and sites tested, between two chances to hear Ctrl-C

_AIM = 0.7  # the site nearest to this share of a vertex's q cuts it off as a rule, and much else that would violate


class Task(NamedTuple):
    site: int
    given: np.ndarray  # on the list from the start
    pool: np.ndarray  # may join the list
    any_may_join: bool
    exempt: np.ndarray  # nothing is claimed about these
    gap: float  # a violating vertex that is under Ψ by less than this share of its height calls for a site


@kernel
def refine(polytope: Polytope, rivals: Rivals, task: Task) -> int:
    """Go on from where `polytope.counts` stand. A vertex that nothing can cut off is marked with its violator.

    After FAILED, `rivals.query` is the failing query, and the trial row is H of the site that is better there.
    """
    return _refine(polytope, rivals, task)


@inline
def _refine(polytope: Polytope, rivals: Rivals, task: Task) -> int:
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


@inline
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
def _inspect(polytope: Polytope, rivals: Rivals, task: Task, vertex: int) -> tuple[int, int]:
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
    distance_squared = polytope.rows.estimates[polytope.counts[ROWS], -1, 0]
    if not task.any_may_join and not len(task.pool):
        if _find_failure(polytope, rivals):
            return FAILED, -1
    elif _tangent_cuts(polytope, rivals, vertex, task.gap, distance_squared):
        return DONE, vertex
    else:
        for aim in (_AIM, 1.0):
            if task.any_may_join and aim == 1:  # H(better) is violated, so G(better) is too
                write_site_row(polytope, rivals, task.site, G, better)
                return DONE, vertex
            write_site_row(polytope, rivals, task.site, G, _joining(rivals, task, aim))
            if estimated_side(polytope, polytope.counts[ROWS], vertex) < 0:
                return DONE, vertex
    return DONE, vertex if _tangent_cuts(polytope, rivals, vertex, FINEST_GAP, distance_squared) else -1


@inline
def _tangent_cuts(polytope: Polytope, rivals: Rivals, vertex: int, gap: float, distance_squared: float) -> bool:
    """Try a tangent on a vertex that is under Ψ by more than the gap. `distance_squared` is its violator's |b|²."""
    d = len(rivals.centre)
    height, surface = rivals.query[d] * polytope.weights[0, TANGENT, 0], 0.0
    for axis in range(d):
        surface += rivals.query[axis] ** 2
    if polytope.weights[0, H, 0] == 0 or not height < (1 - gap) * surface:  # at eps = 0, no H depends on y
        return False
    touching = max(height, min(distance_squared / 16, surface / 4))  # far below |b|², H(b) holds on Ψ
    _write_tangent(polytope, rivals.query, math.sqrt(touching / surface))
    return estimated_side(polytope, polytope.counts[ROWS], vertex) < 0


@inline
def _joining(rivals: Rivals, task: Task, aim: float) -> int:
    """Of the sites that may join the list, the nearest to aim·q, in floats."""
    x = rivals.coordinates
    for axis in range(len(rivals.centre)):
        rivals.centre[axis] = x[task.site, axis, 0] + aim * rivals.query[axis]
    nearest, least = task.site, math.inf
    if task.any_may_join and gather(rivals.tree, rivals.centre, math.inf, True, rivals.found):
        nearest = signed(rivals.found[0])
    for other in task.pool:
        square = 0.0
        for axis in range(len(rivals.centre)):
            square += (x[other, axis, 0] - rivals.centre[axis]) ** 2
        if square < least:
            nearest, least = other, square
    return nearest


@inline
def _write_tangent(polytope: Polytope, q: np.ndarray, share: float) -> None:
    """Make the tangent at a short point near share·q the trial row."""
    row = polytope.counts[ROWS]
    point = polytope.rows.points[row]
    largest = 0.0
    for axis in range(len(point)):
        largest = max(largest, abs(share * q[axis]))
    last_place = math.ldexp(1.0, math.frexp(largest)[1] - TANGENT_BITS)
    for axis in range(len(point)):
        point[axis, 0], point[axis, 1], point[axis, 2] = np.rint(share * q[axis] / last_place) * last_place, 0.0, 0.0
    write_row(polytope, row, TANGENT, signed(-1))


@inline
def _find_failure(polytope: Polytope, rivals: Rivals) -> bool:
    """Look for a query inside every G and outside the trial H: at that H's own site, and just short of the vertex."""
    d, trial_row, trial = len(rivals.centre), polytope.counts[ROWS], polytope.counts[VERTICES]
    denominator = entry(polytope.weights, 0, TANGENT)
    query = rivals.centre
    for share in (0.0, 1 - 2.0**-8, 1 - 2.0**-26):
        height = ZERO
        for axis in range(d):
            query[axis] = share * rivals.query[axis] if share else polytope.rows.points[trial_row, axis, 0]
            q = (query[axis], 0.0)
            store(polytope.vertices, trial, axis, estimates.multiply(denominator, q))
            height = estimates.add(height, estimates.multiply(q, q))
        store(polytope.vertices, trial, d, height)
        store(polytope.vertices, trial, d + 1, denominator)
        fails = estimated_side(polytope, trial_row, trial) < 0
        for row in range(trial_row):
            if not fails:
                break
            fails = polytope.rows.kinds[row] != G or estimated_side(polytope, row, trial) == 1
        if fails:
            return True
    return False
