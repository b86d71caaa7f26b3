"""The cutting-plane loop, which proves a site's list right, grows it until it is, or finds a query at which it fails.

The package's docstring defines the terms. The loop keeps a polytope that holds ∩G ∩ Ψ. It starts as a prism, and is cut
by G of each given site. Then, for each vertex in turn, the new ones included:

1. Look for a rival whose H the vertex violates (`side_of_rivals`). If there is none, the vertex is clear.
2. If the list may not grow, look for a failing query near the vertex (`_find_failure`). One ends the loop.
3. Choose a row that cuts the vertex off (`_find_cut`): a tangent of Ψ if the vertex is well under Ψ, and otherwise G
   of a site, which joins the list. If there is no such row, the vertex stays marked with its violator.
4. Cut the polytope by that row (`polytope.cut`).

Once every vertex is clear, the polytope is in every H, and its bases are the proof. Floats choose the rows, and any
choice is sound. Whether a vertex violates, and whether a query fails, is proved. `Clipper`, at the end of this file,
runs the loop from Python.

A half-space is tested by writing it in the polytope's next free row, the *trial row*. Only a cut makes it stay.

References: Kelley, "The cutting-plane method for solving convex programs" (1960).
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic import double_double, filter
from exactann.arithmetic.bounds import input_error_at, point_square, pruning_slack, pruning_threshold
from exactann.arithmetic.filter import ONE, ZERO, entry, store
from exactann.arithmetic.numbers import binary_exponent, round_to_nearest, round_up
from exactann.arithmetic.unsure import UNSURE
from exactann.clarkson.containment.polytope import (
    CLEAR,
    CUT_OFF,
    DONE,
    EXPANDED,
    FULL,
    GIVEN,
    INSPECTED,
    ROWS,
    TANGENT,
    VERTICES,
    WORK,
    G,
    H,
    Polytope,
    Prism,
    cut,
    exact_side,
    filtered_side,
    locate,
    mark_facets,
    side,
    write_row,
)
from exactann.clarkson.containment.sites import FailingQuery, NormalFan, Sites
from exactann.clarkson.formulas import cap_height
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.predicates.formulas import alpha
from exactann.runtime.jit import any_axes, inline, kernel, outline, signed
from exactann.runtime.threads import checkpoint
from exactann.search.kdtree.build import LEAF, Tree, TreeArrays
from exactann.search.kdtree.knn_single import Candidates, Wanted, find_nearest
from exactann.search.kdtree.traverse import Probe, Stack

Indices = Collection[int] | np.ndarray

Outcome = FailingQuery | int | None
"""How a clipper's loop ended: with a query that fails, with UNSURE, or with nothing more to cut off."""

# How the compiled loop can end, besides DONE, FULL and UNSURE.
PAUSED, FAILED = 3, 4

FINEST_GAP = 2.0**-10
"""A vertex that is under Ψ by less than this share of its height gets no tangent."""

TANGENT_BITS = 12
"""The precision of a tangent's point. Any point gives a true tangent, and a short one keeps the certificate small."""

_FIRST_ROWS, _FIRST_VERTICES = 512, 1 << 16  # the room of a new polytope
_WORK_AT_ONCE = 200_000  # vertices made and sites tested, between two checks for Ctrl-C
_HORIZON = 2.0**24  # `Rivals.horizon`, in widths of the prism
_JUST_OVER_ONE = 1 + 2.0**-48  # so that the filter can prove scale·w > 1
_GREATEST_ERROR = 2.0**-30  # a vertex whose w has a larger relative error is computed exactly first
_AIM = 0.7  # the site nearest to this multiple of q usually cuts off the vertex, and more than its violator would
_MOST_HALVINGS = 100  # steps in the search for the first bisector that is crossed


class Growth(NamedTuple):
    """How a list may grow."""

    gap: float
    """A violating vertex that is under Ψ by less than this share of its height calls for a site, not a tangent."""
    pool: Indices | None = None
    """The sites that may join; by default, any."""


class SiteTask(NamedTuple):
    """What the loop is to do for one site."""

    site: int
    given: np.ndarray  # the sites that are on the list from the start
    pool: np.ndarray  # the sites that may join the list, unless any may
    any_may_join: bool
    exempt: np.ndarray  # the sites about which nothing is claimed
    gap: float  # as in `Growth`


class BallSearch(NamedTuple):
    """The sites' kd-tree, and the memory for searching it from a kernel."""

    tree: TreeArrays
    probe: Probe
    candidates: Candidates  # with room for all the sites


class Rivals(NamedTuple):
    """All the sites, as one polytope's tests read them."""

    coordinates: np.ndarray  # (n, d, 3): double-doubles
    search: BallSearch
    inexact: bool  # whether the tree's doubles are rounded
    slack: float  # `pruning_slack(d)`
    diameter_squared: float  # at least any squared distance between sites
    horizon: float  # a vertex that is farther than this, or at infinity, gets a ball with its centre this far out
    listed_are_safe: bool  # step ≤ eps, so that G(t) implies H(t)
    convex: bool  # whether a point over Ψ can fail too
    spanning: np.ndarray  # at eps = 0, if all the sites lie in a flat: a few that span it
    query: np.ndarray  # (d,): the q of the last vertex tested, approximately
    centre: np.ndarray  # (d,): that q in the sites' frame; the probe searches about this array
    lift: np.ndarray  # (1,): how far over Ψ the last failing point is


@kernel
def cut_until_contained(polytope: Polytope, rivals: Rivals, task: SiteTask) -> int:
    """Run the loop from where `polytope.counts` stand. Return DONE, FAILED, UNSURE, PAUSED or FULL.

    After FAILED, `rivals.centre` is the failing query, and the trial row is H of the site that is better there.
    """
    return _loop(polytope, rivals, task)  # a separate part, so that it counts no references to arrays


@inline
def _loop(polytope: Polytope, rivals: Rivals, task: SiteTask) -> int:
    counts = polytope.counts
    if counts[WORK] == 0:  # a new prism has its points and bases, but no coefficients yet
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
    """A status, and a vertex that is outside the trial row, or −1 if there is none."""
    for vertex in range(polytope.counts[VERTICES] - 1, -1, -1):
        if polytope.marks[vertex] != CUT_OFF:
            polytope.counts[WORK] += 1
            sign = side(polytope, polytope.counts[ROWS], vertex)
            if sign == UNSURE:
                return UNSURE, -1
            if sign < 0:
                return DONE, vertex
    return DONE, -1


@inline
def _inspect(polytope: Polytope, rivals: Rivals, task: SiteTask, vertex: int) -> tuple[int, int]:
    """Steps 1 to 3. Return a status; and the vertex if the trial row now cuts it off, or else −1."""
    if polytope.marks[vertex] == CUT_OFF:
        return DONE, -1
    polytope.counts[WORK] += 1
    sign = side_of_rivals(polytope, rivals, task.site, task.exempt, vertex)
    if sign == UNSURE:
        return UNSURE, -1
    if sign > 0:
        polytope.marks[vertex] = CLEAR
        return DONE, -1
    polytope.marks[vertex] = polytope.rows.sites[polytope.counts[ROWS]]
    if not task.any_may_join and not len(task.pool) and _find_failure(polytope, rivals, vertex):
        return FAILED, -1
    return DONE, vertex if _find_cut(polytope, rivals, task, vertex) else -1


# Step 1: find a rival whose H the vertex violates.


@inline
def side_of_rivals(polytope: Polytope, rivals: Rivals, site: int, exempt: np.ndarray, vertex: int) -> int:
    """+1 if the vertex is in H of every site that is not exempt, −1 if it is not, or UNSURE.

    After −1, the trial row is an H that it violates: usually that of the nearest site. The violators lie in one ball,
    which the kd-tree searches. The filter proves that the ball is large enough, and each site in it gets an exact sign.
    """
    w, error = entry(polytope.vertices, vertex, len(rivals.centre) + 1)
    if not error < _GREATEST_ERROR * w:
        exact_side(polytope, signed(0), vertex)
    size = 0.0
    for axis in range(len(rivals.centre)):
        size += abs(polytope.vertices[vertex, axis, 0]) + polytope.vertices[vertex, axis, 1]
    if size == 0:  # q = 0 is in every H
        return 1
    w, error = entry(polytope.vertices, vertex, len(rivals.centre) + 1)
    if w == 0 and error == 0 and len(rivals.spanning) and _is_normal_to_flat(polytope, rivals, site, vertex):
        return 1
    scale = min(_JUST_OVER_ONE / max(w - 2 * error, 0.0), rivals.horizon / size)
    bound = enclosing_ball(polytope, rivals, site, vertex, scale) if scale > 0 else math.nan
    if bound < 0:
        return 1
    if not bound < math.inf:
        return UNSURE
    for k in (1, len(rivals.coordinates) + 1):  # the nearest site usually settles it; if not, try the whole ball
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
            if sign in (UNSURE, -1):
                return sign
    return 1


@outline
def _is_normal_to_flat(polytope: Polytope, rivals: Rivals, site: int, vertex: int) -> bool:
    """Whether a vertex at infinity is at right angles to the flat of all the sites.

    Such a vertex lies on every H, so without this test each site would need an exact sign.
    """
    for other in rivals.spanning:
        write_site_row(polytope, rivals, site, H, other)
        if side(polytope, polytope.counts[ROWS], vertex) != 0:
            return False
    return True


@inline
def enclosing_ball(polytope: Polytope, rivals: Rivals, site: int, vertex: int, scale: float) -> float:
    """Set `query` and `centre`, and return a bound on every violator's computed squared distance from `centre`.

    The bound is negative if the ball is empty. For a scale k > 0 with k·w ≥ 1, a violator b has
    |b − kq|² < |kq|² − k·αy. For a smaller k, |b|² is added on the right.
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
def write_site_row(polytope: Polytope, rivals: Rivals, site: int, kind: int, other: int) -> None:
    """Make G or H of another site the trial row."""
    row, x = polytope.counts[ROWS], rivals.coordinates
    for axis in range(x.shape[1]):
        there = double_double.DoubleDouble(x[other, axis, 0], x[other, axis, 1], x[other, axis, 2])
        here = double_double.DoubleDouble(x[site, axis, 0], x[site, axis, 1], x[site, axis, 2])
        point = polytope.rows.points[row, axis]
        point[0], point[1], point[2] = double_double.subtract(there, here)
    write_row(polytope, row, kind, other)


@outline
def find_sites(search: BallSearch, k: int, bound: float) -> int:
    """Find the sites that may be among the k nearest to the centre and within the squared `bound`, and count them."""
    return find_nearest(search.tree, search.probe, Wanted(k, 1, 1.0), bound, math.inf, search.candidates).size


@inline
def found_site(search: BallSearch, i: int) -> int:
    return signed(search.tree.labels[search.candidates.positions[i]])


@inline
def _holds(values: np.ndarray, count: int, wanted: int) -> bool:
    found = False
    for i in range(count):
        found |= values[i] == wanted
    return found


# Step 2: find a failing query.


@outline
def _find_failure(polytope: Polytope, rivals: Rivals, vertex: int) -> bool:
    """Look for a query inside every G and outside the trial H: at that H's own site, and just short of the vertex.

    Each is lifted to Ψ as the trial vertex, or in the convex test to the vertex's own height if that is greater. It
    counts as failing only if the filter proves it.
    """
    d, trial_row, trial = len(rivals.centre), polytope.counts[ROWS], polytope.counts[VERTICES]
    denominator = entry(polytope.weights, 0, TANGENT)
    query = rivals.centre
    for share in (0.0, 1 - 2.0**-8, 1 - 2.0**-26):
        height, surface = ZERO, 0.0
        for axis in range(d):
            query[axis] = share * rivals.query[axis] if share else polytope.rows.points[trial_row, axis, 0]
            q = (query[axis], 0.0)
            store(polytope.vertices, trial, axis, filter.multiply(denominator, q))
            height = filter.add(height, filter.multiply(q, q))
            surface += query[axis] ** 2
        rivals.lift[0] = 0.0
        if rivals.convex and share * _height(polytope, vertex) > surface:
            rivals.lift[0] = share * _height(polytope, vertex) - surface
            height = filter.add(height, (rivals.lift[0], 0.0))
        store(polytope.vertices, trial, d, height)
        store(polytope.vertices, trial, d + 1, denominator)
        fails = filtered_side(polytope, trial_row, trial) < 0
        for row in range(trial_row):
            if fails and polytope.rows.kinds[row] == G:
                fails = filtered_side(polytope, row, trial) == 1
        if fails:
            return True
    return False


@inline
def _height(polytope: Polytope, vertex: int) -> float:
    """The vertex's y, approximately."""
    y, w = polytope.vertices[vertex, -2, 0], polytope.vertices[vertex, -1, 0]
    return y * polytope.weights[0, TANGENT, 0] / w


# Step 3: choose a row that cuts the vertex off. The choice affects the size of the proof, and never the verdict.


@outline
def _find_cut(polytope: Polytope, rivals: Rivals, task: SiteTask, vertex: int) -> bool:
    """Make the trial row one that cuts off a violating vertex: a tangent, or else a site, or else a closer tangent."""
    row, better = polytope.counts[ROWS], polytope.marks[vertex]
    better_squared = polytope.rows.approximations[row, -1, 0]
    height = _height(polytope, vertex)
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


@inline
def tangent_point(rivals: Rivals, height: float, gap: float, violator_squared: float, point: np.ndarray) -> bool:
    """Whether the vertex is under Ψ by more than the gap. If so, set `point` to one whose tangent should cut it off.

    The point is a double-double, rounded to TANGENT_BITS.
    """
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

    For a Voronoi cell, that is the one whose bisector is crossed first by the segment from the site to q.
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
    """Move the centre of the search to the site plus `share` times the vertex's q."""
    for axis in range(len(rivals.centre)):
        rivals.centre[axis] = rivals.coordinates[site, axis, 0] + share * rivals.query[axis]


class Clipper:
    """Runs the compiled loop for any one of the sites, and owns its memory. Each thread needs its own."""

    def __init__(self, sites: Sites, eps: mpq, step: mpq, convex: bool = False) -> None:
        self._d, weight = sites.d, alpha(eps)
        top = cap_height(sites.diameter_squared, weight) if eps else sites.diameter_squared
        width = mpq(2) ** (binary_exponent(top) // 2 + 1)
        self._cap = width**2 if eps else None
        self._weights = [alpha(step), weight, mpq(1), mpq(-1 if eps else 0)]
        self._prism = Prism(sites.d, round_to_nearest(width))
        centre = np.empty(sites.d)
        self._rivals = Rivals(
            coordinates=sites.coordinates,
            search=ball_search(sites.tree, centre),
            inexact=not sites.tree.sites.is_exact,
            slack=pruning_slack(sites.d),
            diameter_squared=round_up(sites.diameter_squared),
            horizon=_HORIZON * round_to_nearest(width),
            listed_are_safe=bool(step <= eps),
            convex=convex,
            spanning=_indices(() if eps else sites.spanning),
            query=np.empty(sites.d),
            centre=centre,
            lift=np.zeros(1),
        )
        self._allocate(_FIRST_ROWS, _FIRST_VERTICES)

    def clip(self, site: int, given: Indices, growth: Growth | None = None, exempt: Indices = ()) -> Outcome:
        """Cut a new polytope for a site, until nothing more can be cut off or, without growth, a query fails."""
        gap, pool = growth or Growth(FINEST_GAP, ())
        self._task = SiteTask(
            site=site,
            given=_indices(given),
            exempt=_indices(exempt),
            any_may_join=pool is None,
            pool=_indices(() if pool is None else pool),
            gap=gap,
        )
        self._prism.place(self._polytope)
        return self._run()

    def recheck_without(self, exempt: Indices) -> Outcome:
        """Test the same polytope again, with other sites exempt."""
        self._task = self._task._replace(exempt=_indices(exempt))
        self._polytope.counts[INSPECTED] = 0
        return self._run()

    def violators(self) -> list[int]:
        """The sites whose H some vertex still violates. With none, the polytope is a proof."""
        marks = self._polytope.marks[: self._polytope.counts[VERTICES]]
        return np.unique(marks[marks >= 0]).tolist() if marks.max() >= 0 else []

    def fan(self) -> NormalFan:
        """The polytope's bases, over only those rows that are in one."""
        rows, count, bases = self._polytope.rows, self._polytope.counts[ROWS], self._bases()
        used = np.bincount(bases.ravel(), minlength=count).nonzero()[0]
        kinds = rows.kinds[used]
        listed, tangents = used[kinds == G], used[kinds == TANGENT]
        numbers = np.full(count, len(listed) + len(tangents))  # the cap's number, for any row that is neither
        numbers[listed] = np.arange(len(listed))
        numbers[tangents] = np.arange(len(listed), len(listed) + len(tangents))
        return NormalFan(rows.sites[listed].tolist(), rows.points[tangents, :, 0], self._cap, numbers[bases])

    def listed(self) -> np.ndarray:
        """The sites whose G is in some basis."""
        used = np.bincount(self._bases().ravel()).nonzero()[0]
        sites = self._polytope.rows.sites[used]
        return sites[sites >= 0]

    def facets(self) -> list[int] | int:
        """Those of `listed` whose G holds a facet of the polytope, and does not merely touch it; or UNSURE."""
        holds = np.zeros(self._polytope.counts[ROWS], bool)
        if mark_facets(self._polytope, self._polytope.alive(), holds) == UNSURE:
            return UNSURE
        return self._polytope.rows.sites[: len(holds)][holds].tolist()

    def _bases(self) -> np.ndarray:
        return self._polytope.bases.take(self._polytope.alive(), axis=0)

    def _run(self) -> Outcome:
        """Resume the loop after each pause. If the polytope runs out of room, start again in a larger one."""
        while (status := cut_until_contained(self._polytope, self._rivals, self._task)) in (PAUSED, FULL):
            checkpoint()
            if status == FULL:
                rows, vertices = len(self._polytope.rows.kinds), len(self._polytope.marks)
                out_of_rows = self._polytope.counts[ROWS] == rows
                self._allocate(*((4 * rows, vertices) if out_of_rows else (rows, 4 * vertices)))
                self._prism.place(self._polytope)
        if status == UNSURE:
            return UNSURE
        if status == FAILED:
            better = self._polytope.rows.sites[self._polytope.counts[ROWS]]
            return FailingQuery([mpq(x) for x in self._rivals.centre.tolist()], int(better), mpq(self._rivals.lift[0]))
        return None

    def _allocate(self, rows: int, vertices: int) -> None:
        self._polytope = Polytope.with_room(self._d, self._weights, rows, vertices)


def ball_search(tree: Tree, centre: np.ndarray) -> BallSearch:
    """A search about `centre`, wherever that is moved to. The bound that it is given covers any input error."""
    probe = Probe(EUCLIDEAN.compiled(tree.sites, tree.sites), any_axes(len(centre)), centre, centre, 1.0, 0.0)
    room, depth = 2 * len(tree.sites) + LEAF, tree.arrays.depth + 2
    stack = Stack(np.empty(depth, np.intp), np.empty(depth))
    return BallSearch(tree.arrays, probe, Candidates(np.empty(room, np.intp), np.empty(room), stack))


def _indices(values: Indices) -> np.ndarray:
    return values.astype(np.intp) if isinstance(values, np.ndarray) else np.fromiter(values, np.intp, len(values))
