"""The collector of one query's k nearest, and `find_nearest`, which any kernel may call.

It keeps every site whose estimate is within the reach of the k-th least so far, so the true k nearest are among them.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from exactann.runtime.jit import allocating, compiled_methods, inline, outline, scratch, signed, unsigned
from exactann.runtime.lanes import (
    WIDTH,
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
from exactann.search.kdtree.walk import Stack, new_stack, walk

TOO_MANY = -1
"""The size of a search whose candidates did not fit."""

_KTH, _SITE_BOUND, _BOX_BOUND = range(3)  # the places in `Nearest.bounds`
_COUNT, _NEXT_TRIM = range(2)  # and in `Nearest.counts`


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
    size = 2 * capacity + LEAF
    return Candidates(np.empty(size, np.intp), np.empty(size, np.float64), new_stack(tree))


@inline
def find_nearest(
    tree: TreeArrays, probe: Any, wanted: Wanted, limit: float, inner_bound: float, candidates: Candidates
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
    collector = Nearest(wanted, inner_bound, candidates, least_estimates, scratch(WIDTH, np.float64), bounds, counts)
    seen = walk(tree, probe, collector, candidates.stack)
    if counts[_COUNT] != TOO_MANY:
        collector.trim(probe)
    return Found(counts[_COUNT], bounds[_SITE_BOUND], seen)


@inline
def tightened(
    probe: Any, kth: Any, eps_factor: float, inner_bound: float, site_bound: Any, box_bound: Any
) -> tuple[Any, Any]:
    """The bounds on sites and on boxes, once k sites have estimates of at most `kth`.

    With eps, those sites stand in for nearer ones. They may do so only if they are certainly inside the radius, since
    otherwise they might not be returned.
    """
    exact = probe.reach(kth)
    approximate = probe.reach(kth * eps_factor)  # lemma: eps_factor_is_safe
    return lesser(exact, site_bound), lesser(where(exact < inner_bound, approximate, exact), box_bound)


@inline
def _fullest(candidates: Candidates) -> int:
    return len(candidates.positions) - LEAF


@compiled_methods
class Nearest(NamedTuple):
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
    def enters(self, tree: TreeArrays, probe: Any, node: int) -> bool:
        bound = self.bounds[_BOX_BOUND]
        return bound == math.inf or probe.to_box(tree, node) <= bound

    @inline
    def copies_wanted(self) -> int:
        return self.wanted.copies

    @inline
    def visit(self, tree: TreeArrays, probe: Any, start: int, size: int) -> None:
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
    def tighten(self, probe: Any, kth: float) -> None:
        """Take note that k sites have estimates of at most `kth`."""
        bounds = self.bounds
        bounds[_KTH] = lesser(kth, bounds[_KTH])
        bounds[_SITE_BOUND], bounds[_BOX_BOUND] = tightened(
            probe, bounds[_KTH], self.wanted.eps_factor, self.inner_bound, bounds[_SITE_BOUND], bounds[_BOX_BOUND]
        )

    @inline
    def trim(self, probe: Any) -> None:
        """Drop the candidates that are out of reach. If that leaves too little room, end the walk."""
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
