"""The compiled containment: cut one site's polytope until every vertex is in every H, or a query is found that fails.

A violating vertex well under Ψ is cut off by a tangent, and any other by a new site on the list, if the list may grow.
Floats choose those rows. Whether a vertex violates, and whether a query fails, is proved.
"""

from typing import NamedTuple

import numpy as np

from exactann.arithmetic.errorfree import UNSURE
from exactann.clarkson.choices import nearest_in_pool, promising_site, tangent_point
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
from exactann.runtime.jit import inline, kernel, outline, signed

# How `refine` can end, besides DONE, FULL and OUT_OF_RANGE.
PAUSED, FAILED = 3, 4

FINEST_GAP = 2.0**-10
"""A vertex that is under Ψ by less than this share of its height gets no tangent."""

_WORK_AT_ONCE = 200_000  # vertices made and sites tested, between two chances to hear Ctrl-C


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

    After FAILED, `rivals.centre` is the failing query, and the trial row is H of the site that is better there.
    """
    return _refine(polytope, rivals, task)  # which counts no references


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
    if not task.any_may_join and not len(task.pool) and _find_failure(polytope, rivals):
        return FAILED, -1
    return DONE, vertex if _find_cut(polytope, rivals, task, vertex) else -1


@outline
def _find_cut(polytope: Polytope, rivals: Rivals, task: Task, vertex: int) -> bool:
    """Make the trial row one that cuts off a violating vertex: a tangent, or else a site, or else a closer tangent."""
    row, better = polytope.counts[ROWS], polytope.marks[vertex]
    better_squared = polytope.rows.estimates[row, -1, 0]
    y, w = polytope.vertices[vertex, -2, 0], polytope.vertices[vertex, -1, 0]
    height = y * polytope.weights[0, TANGENT, 0] / w
    is_voronoi = polytope.weights[0, H, 0] == 0  # at eps = 0 no H depends on y, so tangents do not help
    for gap in (task.gap, FINEST_GAP):
        if not is_voronoi and tangent_point(rivals, height, gap, better_squared, polytope.rows.points[row]):
            write_row(polytope, row, TANGENT, signed(-1))
            if estimated_side(polytope, row, vertex) < 0:
                return True
        if task.any_may_join:
            joining = promising_site(rivals, task.site, better, is_voronoi)
        else:
            joining = nearest_in_pool(rivals, task.site, task.pool)
        write_site_row(polytope, rivals, task.site, G, joining)
        if estimated_side(polytope, row, vertex) < 0:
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
            store(polytope.vertices, trial, axis, estimates.multiply(denominator, q))
            height = estimates.add(height, estimates.multiply(q, q))
        store(polytope.vertices, trial, d, height)
        store(polytope.vertices, trial, d + 1, denominator)
        fails = estimated_side(polytope, trial_row, trial) < 0
        for row in range(trial_row):
            if fails and polytope.rows.kinds[row] == G:
                fails = estimated_side(polytope, row, trial) == 1
        if fails:
            return True
    return False
