"""The scan's two compiled filters. Each drops a site only when k others are certain to come before it.

The *coarse* one reads scores off an integer matrix product; the *fine* one measures what is left directly, in doubles.
Each keeps, for every query, a heap of the k least upper bounds so far. A NaN drops nothing and enters no heap.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from exactann.runtime.jit import inline, kernel, signed, unsigned
from exactann.runtime.lanes import first_lane
from exactann.runtime.tiles import STRIP, TILE, passing, score_tile
from exactann.search.scan.quantize import QueryBlock, SiteBlock

DONE = -1

_SHORT = 256  # a heap up to this long is kept sorted, which takes no branch
_CLOSE_CALLS = 8  # besides k, after which a query measures every site that passes


class Bounds(NamedTuple):
    """What the filters know of each query."""

    thresholds: np.ndarray  # a score above its query's threshold is dropped
    coarse: np.ndarray  # (m, k) heaps, greatest first
    fine: np.ndarray
    close_calls: np.ndarray  # the sites that passed within the margin of the threshold


class Candidates(NamedTuple):
    """Pairs that neither filter has dropped, with their lower bounds in each."""

    rows: np.ndarray
    indices: np.ndarray
    coarse_lows: np.ndarray
    fine_lows: np.ndarray

    @classmethod
    def with_room(cls, capacity: int) -> "Candidates":
        return cls(np.empty(capacity, np.intp), np.empty(capacity, np.intp), np.empty(capacity), np.empty(capacity))


@inline
def _offer(heaps: np.ndarray, query: int, bound: Any) -> bool:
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


@inline
def _score(sites: SiteBlock, tile: int, queries: QueryBlock, strip: int, bounds: Bounds, scores: np.ndarray) -> bool:
    thresholds = bounds.thresholds[strip * STRIP :]  # here, views count no references
    count = min(STRIP, len(thresholds) - STRIP)
    return score_tile(sites.tiles[tile], queries.strips[strip], queries.bias, thresholds, count, scores)


@inline
def _consider(
    form: Any, sites: SiteBlock, site: int, queries: QueryBlock, query: int, score: float, bounds: Bounds, fine: bool
) -> tuple[bool, float]:
    """Take in a pair whose score has passed. Tell whether to keep it, and its lower bound in the fine filter."""
    own, radius = unsigned(query), sites.radii[unsigned(site)]
    margin = radius * (radius * queries.square_margins[own] + queries.cross_margins[own])
    is_clear = _offer(bounds.coarse, query, np.float32(score + margin))
    bounds.thresholds[own] = min(bounds.thresholds[own], bounds.coarse[own, 0])
    if not fine:
        return False, -math.inf
    bounds.close_calls[own] += not is_clear
    if is_clear and bounds.close_calls[own] <= _CLOSE_CALLS + bounds.fine.shape[1]:
        return True, -math.inf
    low, high = form.interval(sites.rows, site, queries.rows, query)
    if low >= bounds.fine[own, 0]:  # at a tie, the heap's sites have the lesser indices
        return False, low
    _offer(bounds.fine, query, high)
    return True, low


@kernel
def sift(
    step: int, sites: SiteBlock, queries: QueryBlock, form: Any, bounds: Bounds, found: Candidates, count: int
) -> tuple[int, int, int]:
    """Filter a block of sites, tile by tile from `step`, until `found` is full. With no room, only set thresholds.

    Sites must come in order of index. Gives the next step or DONE, the new count, and how many scores passed.
    """
    scores = np.empty((TILE, STRIP), np.float32)
    capacity = len(found.rows)
    passed = 0
    for at in range(step, len(sites.tiles) * len(queries.strips)):
        if 0 < capacity < count + TILE * STRIP:
            return at, count, passed
        strip, tile = divmod(at, len(sites.tiles))
        if not _score(sites, tile, queries, strip, bounds, scores):
            continue
        for row in range(min(TILE, len(sites.radii) - tile * TILE)):
            site = tile * TILE + row
            mask = passing(scores, row * STRIP, bounds.thresholds, strip * STRIP)
            while mask:
                lane = first_lane(mask)
                mask &= mask - 1
                query = strip * STRIP + signed(lane)
                if query >= len(queries.cross_margins):
                    break
                passed += 1
                keep, low = _consider(form, sites, site, queries, query, scores[row, lane], bounds, capacity > 0)
                if keep:
                    found.rows[count] = query
                    found.indices[count] = sites.labels[site]
                    found.coarse_lows[count] = scores[row, lane]
                    found.fine_lows[count] = low
                    count += 1
    return DONE, count, passed
