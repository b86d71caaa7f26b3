"""The k nearest, one query at a time.

`NearestVisitor` estimates a whole leaf in one vector. It keeps every site whose estimate is within the pruning
threshold of the k-th least so far, so the true k nearest are among these *candidates*. For k ≤ WIDTH, the k least
estimates are one sorted vector. For a larger k, the k-th is found by bisection whenever the candidates grow by half.

`find_nearest` is that search, and any kernel may call it. Of the two kernels here, `answer_singly` goes on to rank and
round the candidates as `metrics/ranking.py` does, and `propose` leaves that to `Pairs`.
"""

import math
from typing import NamedTuple

import numpy as np

from exactann.arithmetic.bounds import WIDEST
from exactann.arithmetic.unsure import is_unsure_value
from exactann.metrics.answer import Answer
from exactann.metrics.base import CompiledSpatialMetric
from exactann.metrics.ranking import PairArrays, measure_pairs, rank_run, round_pairs, rounded_pair
from exactann.points.cloud import Floats
from exactann.runtime.jit import allocating, compiled_methods, inline, kernel, outline, scratch, signed, unsigned
from exactann.runtime.simd import (
    WIDTH,
    Lanes,
    first_lane,
    first_lanes,
    greater,
    greatest,
    lane_count,
    least,
    lesser,
    load,
    mask_of,
    shifted,
    store,
    where,
)
from exactann.search.kdtree.build import LEAF, TreeArrays
from exactann.search.kdtree.traverse import (
    WORK_PER_CALL,
    AnyProbe,
    Probe,
    SingleProbe,
    Stack,
    copy_point,
    scale_and_error,
    span_of_nearest,
    traverse,
)

TOO_MANY = -1
"""The size of a search whose candidates did not fit."""

_KTH, _SITE_BOUND, _BOX_BOUND = range(3)  # the places in `NearestVisitor.bounds`
_COUNT, _NEXT_TRIM = range(2)  # and in `NearestVisitor.counts`
_BLOCK = 256  # pairs that are measured together
_ON_STACK = 4096  # numbers of each type
_SPARE = 224  # candidates besides 2k for which `answer_singly` has room


class Wanted(NamedTuple):
    k: int  # may exceed the number of sites, to find all that are within a limit
    copies: int  # how many copies of one site to propose
    eps_factor: float  # 1 for an exact search; else at least `bounds.eps_factor(eps)`


class Candidates(NamedTuple):
    """Room for one search at a time."""

    positions: np.ndarray
    estimates: np.ndarray
    stack: Stack


class Found(NamedTuple):
    size: int  # the candidates at the front of the arrays, in no order; or TOO_MANY
    bound: float  # no site with a greater estimate is wanted
    seen: int  # sites, as a measure of the work done


@allocating
def new_candidates(tree: TreeArrays, capacity: int) -> Candidates:
    """Room for a search that ends with up to that many candidates. It needs more along the way."""
    size = _list_size(tree, capacity)
    return _candidates_in(tree, np.empty(size, np.intp), np.empty(size, np.float64))


@inline
def _list_size(tree: TreeArrays, capacity: int) -> int:
    """The room for the candidates, and then for the stack."""
    return 2 * capacity + LEAF + tree.depth + 2


@allocating
def _candidates_in(tree: TreeArrays, wholes: np.ndarray, floats: np.ndarray) -> Candidates:
    size = len(wholes) - tree.depth - 2
    return Candidates(wholes[:size], floats[:size], Stack(wholes[size:], floats[size:]))


@inline
def find_nearest(
    tree: TreeArrays, probe: SingleProbe, wanted: Wanted, limit: float, inner_bound: float, candidates: Candidates
) -> Found:
    """Propose all sites that may be among the k nearest of those whose estimates are at most `limit`.

    `inner_bound` is that of the radius, and matters only with eps.
    """
    least_estimates = scratch(WIDTH, np.float64)
    store(least_estimates, 0, where(first_lanes(min(wanted.k, WIDTH)), math.inf, -math.inf))
    bounds = scratch(3, np.float64)
    bounds[_KTH] = math.inf
    bounds[_SITE_BOUND] = bounds[_BOX_BOUND] = limit
    counts = scratch(2, np.intp)
    counts[_COUNT] = 0
    counts[_NEXT_TRIM] = min(wanted.k if wanted.k > WIDTH else len(candidates.positions), _fullest(candidates))
    visitor = NearestVisitor(
        wanted, inner_bound, candidates, least_estimates, scratch(WIDTH, np.float64), bounds, counts
    )
    seen = traverse(tree, probe, visitor, candidates.stack)
    if counts[_COUNT] != TOO_MANY:
        visitor.trim(probe)
    return Found(counts[_COUNT], bounds[_SITE_BOUND], seen)


@inline
def tightened(
    probe: AnyProbe, kth: Lanes, eps_factor: float, inner_bound: float, site_bound: Lanes, box_bound: Lanes
) -> tuple[Lanes, Lanes]:
    """The bounds on sites and on boxes, once k sites have estimates of at most `kth`.

    With eps, those sites stand in for nearer ones. They may do so only if they are certainly inside the radius, since
    otherwise they might not be returned.
    """
    exact = probe.pruning_threshold(kth)
    approximate = probe.pruning_threshold(kth * eps_factor)  # lemma: eps_factor_is_safe
    return lesser(exact, site_bound), lesser(where(exact < inner_bound, approximate, exact), box_bound)


@inline
def _fullest(candidates: Candidates) -> int:
    """The most candidates that still leave room for one more leaf."""
    return len(candidates.positions) - LEAF


@compiled_methods
class NearestVisitor(NamedTuple):
    """A tuple cannot change, so what changes in a search is kept in `bounds` and `counts`."""

    wanted: Wanted
    inner_bound: float
    candidates: Candidates
    least_estimates: np.ndarray  # for k ≤ WIDTH: the k least so far, descending, and then −∞
    leaf: np.ndarray  # the estimates of the sites being visited
    bounds: np.ndarray
    counts: np.ndarray

    @inline
    def may_want(self, estimate: float) -> bool:
        return estimate <= self.bounds[_BOX_BOUND]

    @inline
    def enters(self, tree: TreeArrays, probe: SingleProbe, node: int) -> bool:
        bound = self.bounds[_BOX_BOUND]
        return bound == math.inf or probe.to_box(tree, node) <= bound

    @inline
    def copies_wanted(self) -> int:
        return self.wanted.copies

    @inline
    def visit(self, tree: TreeArrays, probe: SingleProbe, start: int, size: int) -> None:
        estimates = probe.to_sites(tree, start, size)
        mask = mask_of(estimates <= self.bounds[_SITE_BOUND]) & ((1 << size) - 1)
        count = self.counts[_COUNT]
        if not mask or count == TOO_MANY:
            return
        store(self.leaf, 0, estimates)
        if self.wanted.k <= WIDTH:
            kth = least(estimates) if self.wanted.k == 1 else _merge(self.least_estimates, self.leaf, mask)
            self.tighten(probe, kth)
            mask &= mask_of(estimates <= self.bounds[_SITE_BOUND])
        while mask:
            self.candidates.positions[unsigned(count)] = start + signed(first_lane(mask))
            self.candidates.estimates[unsigned(count)] = self.leaf[first_lane(mask)]
            count += 1
            mask &= mask - 1
        self.counts[_COUNT] = count
        if count >= self.counts[_NEXT_TRIM]:
            self.trim(probe)

    @inline
    def tighten(self, probe: SingleProbe, kth: float) -> None:
        """Take note that k sites have estimates of at most `kth`."""
        bounds = self.bounds
        bounds[_KTH] = lesser(kth, bounds[_KTH])
        bounds[_SITE_BOUND], bounds[_BOX_BOUND] = tightened(
            probe, bounds[_KTH], self.wanted.eps_factor, self.inner_bound, bounds[_SITE_BOUND], bounds[_BOX_BOUND]
        )

    @inline
    def trim(self, probe: SingleProbe) -> None:
        """Drop the candidates that are past the threshold. If that leaves too little room, end the search."""
        positions, estimates, _ = self.candidates
        k, count = self.wanted.k, self.counts[_COUNT]
        if WIDTH < k <= count:
            self.tighten(probe, _about_kth(estimates, count, k))
        kept = 0
        for i in range(count):
            positions[unsigned(kept)] = positions[i]
            estimates[unsigned(kept)] = estimates[i]
            kept += estimates[i] <= self.bounds[_SITE_BOUND]
        self.counts[_COUNT] = kept
        if WIDTH < k <= count:
            self.counts[_NEXT_TRIM] = min(kept + kept // 2, _fullest(self.candidates))
        if 2 * kept > _fullest(self.candidates):
            self.counts[_COUNT] = TOO_MANY
            self.bounds[_BOX_BOUND] = math.nan  # no estimate is within this


@inline
def _merge(least_estimates: np.ndarray, leaf: np.ndarray, mask: int) -> float:
    """Merge some lanes of a leaf into the k least estimates, with no branch, and give the k-th."""
    descending = load(least_estimates, 0, WIDTH, 0.0)
    while mask:
        descending = greater(shifted(descending, -math.inf), lesser(descending, leaf[first_lane(mask)]))
        mask &= mask - 1
    store(least_estimates, 0, descending)
    return least_estimates[0]


@outline
def _about_kth(estimates: np.ndarray, count: int, k: int) -> float:
    """An estimate that at least k of the first `count` do not exceed, and few more. It is found by bisection."""
    lowest, highest = _around(estimates, count, -math.inf).next_above, _around(estimates, count, math.inf).next_below
    while lowest < highest:
        pivot = lowest / 2 + highest / 2
        split = _around(estimates, count, pivot if lowest <= pivot < highest else lowest)
        if split.within < k:
            lowest = split.next_above
        elif split.within > k + k // 16:
            highest = split.next_below
        else:
            return split.next_below
    return highest


class _Split(NamedTuple):
    within: int  # how many estimates do not exceed a pivot
    next_below: float  # the greatest of those
    next_above: float  # and the least of the others


@outline
def _around(estimates: np.ndarray, count: int, pivot: float) -> _Split:
    below = load(estimates, 0, 0, -math.inf)
    above = load(estimates, 0, 0, math.inf)
    within = 0
    for start in range(0, count, WIDTH):
        some = load(estimates, start, min(WIDTH, count - start), math.nan)
        within += lane_count(mask_of(some <= pivot))
        below = where(some <= pivot, greater(some, below), below)
        above = where(some > pivot, lesser(some, above), above)
    return _Split(within, greatest(below), least(above))


class Question(NamedTuple):
    """The k nearest of the sites that may be within a radius."""

    wanted: Wanted
    radius: float  # its high part, or infinity
    inexact: bool  # whether any site, query or radius is more than its high part
    skips_self: bool = False  # whether a query's row leaves out the site of the same label, which k counts


class Proposals(NamedTuple):
    """Room for pairs, and a mark for each query that has more than `most_candidates`, and so proposes none."""

    query_positions: np.ndarray
    site_positions: np.ndarray
    too_many: np.ndarray
    most_candidates: int


@inline
def _search(
    dims: tuple,
    tree: TreeArrays,
    metric: CompiledSpatialMetric,
    point: np.ndarray,
    question: Question,
    candidates: Candidates,
) -> Found:
    span = span_of_nearest(tree, point, question.wanted.k, question.radius)
    if len(tree.excluded):  # the nearest may then lie beyond that span, so scale for it only if no gap can overflow
        whole_span = span_of_nearest(tree, point, len(tree.labels) + 1, question.radius)
        span = span if whole_span < WIDEST else whole_span
    scale, input_error = scale_and_error(tree, point, point, span, question.inexact)
    probe = Probe(metric, dims, point, point, scale, input_error)
    limit, inner_bound = probe.outer_bound(question.radius), probe.inner_bound(question.radius)
    return find_nearest(tree, probe, question.wanted, limit, inner_bound, candidates)


@inline
def add_pairs(pairs: Proposals | PairArrays, count: int, query: int, candidates: Candidates, found: int) -> int:
    """Append a query's candidates to `count` pairs, and give the new count."""
    for i in range(found):
        pairs.query_positions[unsigned(count + i)] = query
        pairs.site_positions[unsigned(count + i)] = candidates.positions[i]
    return count + found


@kernel
def propose(
    dims: tuple,
    tree: TreeArrays,
    metric: CompiledSpatialMetric,
    queries: Floats,
    question: Question,
    out: Proposals,
    first: int,
    last: int,
) -> tuple[int, int]:
    """Propose pairs, up to WORK_PER_CALL or the room. Give the first query that is left, and the number of pairs."""
    point = np.empty(len(dims), np.float64)
    candidates = new_candidates(tree, out.most_candidates)
    count = work = 0
    while first < last and work < WORK_PER_CALL and count + out.most_candidates <= len(out.site_positions):
        copy_point(dims, queries.high, first, point)
        found = _search(dims, tree, metric, point, question, candidates)
        out.too_many[first] = found.size == TOO_MANY
        count = add_pairs(out, count, first, candidates, max(found.size, 0))
        work += found.seen * len(dims)
        first += 1
    return first, count


@kernel
def answer_singly(
    dims: tuple,
    tree: TreeArrays,
    metric: CompiledSpatialMetric,
    question: Question,
    queries: Floats,
    rows: np.ndarray,
    answer: Answer,
    first: int,
    last: int,
) -> tuple[int, int, int]:
    """Search, rank and round, up to WORK_PER_CALL. The query at a position fills the row rows[position].

    Gives the first query that is left, how many rows are *unsettled*, and how many coordinates were read. An unsettled
    row has a first distance of NaN, and no answer. A query that is not finite is left so.
    """
    most = 2 * question.wanted.k + _SPARE
    capacity = most + (_BLOCK if last - first > 1 else 0)
    listed = _list_size(tree, most)
    # For one query, allocating and counting references would take half as long as the search. The stack needs neither.
    size = listed + 4 * capacity + most + len(dims)
    floats = scratch(_ON_STACK, np.float64) if size <= _ON_STACK else np.empty(size, np.float64)
    wholes = scratch(_ON_STACK, np.intp) if size <= _ON_STACK else np.empty(size, np.intp)
    candidates = _candidates_in(tree, wholes[:listed], floats[:listed])
    floats, wholes = floats[listed:], wholes[listed:]
    keys, values = floats[: 3 * capacity].reshape((3, capacity)), floats[3 * capacity : 4 * capacity]
    point = floats[4 * capacity : 4 * capacity + len(dims)]
    pairs = PairArrays(tree.sites, queries, tree.labels, wholes[:capacity], wholes[capacity : 2 * capacity], keys)
    order, counts = wholes[2 * capacity : 3 * capacity].view(np.uintp), wholes[3 * capacity : 3 * capacity + 2 * most]
    unsettled = work = 0
    while first < last and work < WORK_PER_CALL:
        count = 0
        while first < last and work < WORK_PER_CALL and count + most <= capacity:
            copy_point(dims, queries.high, first, point)
            found = Found(TOO_MANY, 0.0, 0)
            if _is_finite(dims, point):
                found = _search(dims, tree, metric, point, question, candidates)
            if found.size == TOO_MANY:
                answer.distances[rows[first], 0] = math.nan
                unsettled += 1
            count = add_pairs(pairs, count, first, candidates, max(found.size, 0))
            work += found.seen * len(dims)
            first += 1
        measure_pairs(dims, metric, pairs, count)
        round_pairs(metric, pairs, count, values)
        unsettled += _write_runs(metric, pairs, count, values, rows, question.skips_self, answer, order, counts)
    return first, unsettled, work


@inline
def _is_finite(dims: tuple, point: np.ndarray) -> bool:
    finite = True
    for axis in range(len(dims)):
        finite &= abs(point[axis]) < math.inf
    return finite


@inline
def _write_runs(
    metric: CompiledSpatialMetric,
    pairs: PairArrays,
    count: int,
    values: np.ndarray,
    rows: np.ndarray,
    skips_self: bool,
    answer: Answer,
    order: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Rank each query's pairs into its row of the answer, and count the rows that are left unsettled."""
    width = answer.indices.shape[1]
    k = width + skips_self
    begin = unsettled = 0
    while begin < count:
        query = pairs.query_positions[unsigned(begin)]
        size = 1
        while begin + size < count and pairs.query_positions[unsigned(begin + size)] == query:
            size += 1
        row = rows[unsigned(query)]
        sure = rank_run(metric, pairs, begin, order[:size], k, counts)
        column = 0
        for rank in range(min(k, size) if sure else 0):
            label = pairs.site_labels[unsigned(pairs.site_positions[order[rank]])]
            if skips_self and (label == row or column == width):
                continue
            answer.distances[row, unsigned(column)] = distance = rounded_pair(metric, pairs, values, order[rank])
            answer.indices[row, unsigned(column)] = label
            sure &= not is_unsure_value(distance)
            column += 1
        if not sure:
            answer.distances[row, 0] = math.nan
            unsettled += 1
        begin += size
    return unsettled
