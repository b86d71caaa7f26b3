"""The scan's kernel, which puts every pair through two filters.

The *coarse* filter compares a pair's score (grids.py) with its query's threshold. The *fine* filter measures the pairs
that pass directly, in doubles (forms.py). What the filters know of each query is its *bounds*, which are of two kinds:

* For the k nearest, each filter keeps a heap of the k least upper bounds so far. It drops a site only when k others are
  certain to come before it.
* For a ball, the threshold is fixed. A site is dropped only when it is certain to be outside.

A NaN drops nothing and enters no heap.
"""

import math
from typing import NamedTuple

import numpy as np

from exactann.runtime.gemm16 import GROUP, TILE, passing
from exactann.runtime.jit import compiled_methods, inline, kernel, signed, unsigned
from exactann.runtime.simd import first_lane
from exactann.search.scan.forms import Form
from exactann.search.scan.grids import Grid, QueryBlock, SiteBlock

_SHORT = 256  # a heap up to this long is kept sorted, which takes no branch
_CLOSE_CALLS = 8  # besides k, after which a query measures every site that passes


class ScanCandidates(NamedTuple):
    """Pairs that neither filter has dropped."""

    rows: np.ndarray
    indices: np.ndarray
    scores: np.ndarray
    fine_bounds: np.ndarray  # a lower bound on the measure, for the k nearest; an upper bound, for a ball

    @classmethod
    def with_room(cls, capacity: int) -> "ScanCandidates":
        return cls(np.empty(capacity, np.intp), np.empty(capacity, np.intp), np.empty(capacity), np.empty(capacity))


@inline
def _offer(heaps: np.ndarray, query: int, bound: float | np.float32) -> bool:
    """Let a bound replace the greatest in a query's heap, if it is less; tell whether it was."""
    heap = heaps[unsigned(query)]
    if not bound < heap[0]:
        return False
    if len(heap) <= _SHORT:
        for i in range(len(heap) - 1):
            lesser = heap[i] if heap[i] < bound else bound
            after = heap[unsigned(i + 1)]
            heap[i] = after if after > lesser else lesser
        heap[-1] = min(heap[-1], bound)
        return True
    slot, child = 0, 1
    while child < len(heap):
        child += heap[unsigned(min(child + 1, len(heap) - 1))] > heap[unsigned(child)]
        if heap[unsigned(child)] <= bound:
            break
        heap[unsigned(slot)] = heap[unsigned(child)]
        slot, child = child, 2 * child + 1
    heap[unsigned(slot)] = bound
    return True


@compiled_methods
class NearestBounds(NamedTuple):
    thresholds: np.ndarray  # a score above its query's threshold is dropped
    coarse: np.ndarray  # (m, k) heaps, greatest first
    fine: np.ndarray
    close_calls: np.ndarray  # the sites that passed within the margin of the threshold
    keeps_pairs: bool  # if not, the sites only lower the thresholds

    @classmethod
    def under(cls, thresholds: np.ndarray, k: int, keeps_pairs: bool = True) -> "NearestBounds":
        m = len(thresholds) - GROUP
        coarse, fine = np.full((m, k), np.inf, np.float32), np.full((m, k), np.inf)
        return cls(thresholds, coarse, fine, np.zeros(m, np.intp), keeps_pairs)

    @inline
    def consider(
        self, form: Form, sites: SiteBlock, site: int, queries: QueryBlock, query: int, score: float
    ) -> tuple[bool, float]:
        """Take in a pair whose score has passed. Tell whether to keep it, and its lower bound in the fine filter."""
        own, radius, k = unsigned(query), sites.radii[unsigned(site)], self.fine.shape[1]
        if score > self.thresholds[own] or sites.earlier_copies[unsigned(site)] >= k:
            return False, -math.inf
        margin = radius * (radius * queries.square_margins[own] + queries.cross_margins[own])
        is_clear = _offer(self.coarse, query, np.float32(score + margin))
        self.thresholds[own] = min(self.thresholds[own], self.coarse[own, 0])
        if not self.keeps_pairs:
            return False, -math.inf
        self.close_calls[own] += not is_clear
        if is_clear and self.close_calls[own] <= _CLOSE_CALLS + k:
            return True, -math.inf
        low, high = form.interval(sites.rows, site, queries.rows, query)
        if low >= self.fine[own, 0]:  # at a tie, the heap's sites have the lesser indices
            return False, low
        _offer(self.fine, query, high)
        return True, low


@compiled_methods
class BallBounds(NamedTuple):
    thresholds: np.ndarray
    outer: np.ndarray  # a pair whose measure exceeds this is outside its query's ball

    @inline
    def consider(
        self, form: Form, sites: SiteBlock, site: int, queries: QueryBlock, query: int, score: float
    ) -> tuple[bool, float]:
        """Tell whether to keep a pair whose score has passed, and its upper bound in the fine filter."""
        low, high = form.interval(sites.rows, site, queries.rows, query)
        return not low > self.outer[unsigned(query)], high


@kernel
def sift(
    form: Form,
    grid: Grid,
    sites: SiteBlock,
    queries: QueryBlock,
    bounds: NearestBounds | BallBounds,
    found: ScanCandidates,
    count: int,
    step: int,
    stop: int,
) -> tuple[int, int]:
    """Filter pairs until `found`, which holds `count`, is full. Give the next step, and the new count.

    A step is one tile by one group, and a tile's steps are adjacent. Sites must come in order of index.
    """
    scores = np.full((GROUP, TILE), -np.inf, np.float32)
    return _sift(form, grid, sites, queries, bounds, found, count, step, stop, scores)


@inline
def _sift(
    form: Form,
    grid: Grid,
    sites: SiteBlock,
    queries: QueryBlock,
    bounds: NearestBounds | BallBounds,
    found: ScanCandidates,
    count: int,
    step: int,
    stop: int,
    scores: np.ndarray,
) -> tuple[int, int]:
    """A part, since a kernel would count references to all these arrays at each pair."""
    m = len(queries.cross_margins)
    groups = -(-m // GROUP)
    tile, group = divmod(step, groups)
    while step < stop and count + GROUP * TILE <= len(found.rows):
        first, size = group * GROUP, min(GROUP, m - group * GROUP)
        hopeful = (1 << size) - 1
        if len(sites.tiles):
            hopeful = grid.score(sites.tiles[tile], queries.words[first:], bounds.thresholds[first:], size, scores)
        while hopeful:
            row = signed(first_lane(hopeful))
            hopeful &= hopeful - 1
            query = first + row
            mask = passing(scores, row * TILE, bounds.thresholds[unsigned(query)])
            while mask:
                lane = first_lane(mask)
                mask &= mask - 1
                site, score = tile * TILE + signed(lane), scores[unsigned(row), lane]
                if site >= len(sites.labels):
                    break
                keep, fine_bound = bounds.consider(form, sites, site, queries, query, score)
                if keep:
                    found.rows[unsigned(count)] = query
                    found.indices[unsigned(count)] = sites.labels[unsigned(site)]
                    found.scores[unsigned(count)] = score
                    found.fine_bounds[unsigned(count)] = fine_bound
                    count += 1
        step += 1
        tile, group = (tile, group + 1) if group + 1 < groups else (tile + 1, 0)
    return step, count
