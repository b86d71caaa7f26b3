"""The pairs within a radius. Those that estimates do not show to be inside are marked as *doubtful*, for `Pairs`.

Queries come in *runs*. A run is the next few queries, so long as they fall in one small cell and have one radius. It
traverses the tree once, with the box around it as its probe, and lists the sites that are near that box. Those are
copied into one *block*, which each query of the run then scans, with every lane in use.
"""

import math
import sys
from typing import Any, NamedTuple

import numpy as np

from exactann.metrics.base import CompiledSpatialMetric, greatest_straight_gap, least_straight_gap
from exactann.points.cloud import MAX_POINTS, Floats
from exactann.runtime.jit import compiled_methods, inline, kernel, scratch, signed, unsigned
from exactann.runtime.simd import Lanes, lane_count, lesser, list_lanes, load, mask_of, store, where
from exactann.search.kdtree.build import LEAF, TreeArrays
from exactann.search.kdtree.traverse import (
    WORK_PER_CALL,
    Probe,
    copy_point,
    enclose_run,
    new_stack,
    scale_and_error,
    traverse,
)

SINGLE_QUERIES = np.empty(0, np.intp)
"""The starts of runs that are one query each."""

_LONGEST_RUN = 64
_CELL_SITES = 48  # a run lies in the cell of a leaf, or of a node with no more sites than these
_BLOCK = 2048 - LEAF  # the most sites in a block. Rows of a power of two would compete for places in the cache
_BLOCK_AXES = 8  # with more axes than these, a block has fewer sites
_LAST_BIT = 62
_HUGE = sys.float_info.max / 4


class Runs(NamedTuple):
    queries: Floats
    starts: np.ndarray  # for count.py: where each run starts, and then the total; or SINGLE_QUERIES
    radii: np.ndarray  # high parts
    inexact: bool  # whether the sites, the queries or the radii are


class BallPairs(NamedTuple):
    query_positions: np.ndarray
    site_positions: np.ndarray
    doubtful: np.ndarray

    @classmethod
    def with_room(cls, capacity: int) -> "BallPairs":
        query_positions, site_positions = np.empty((2, capacity), np.intp)
        return cls(query_positions, site_positions, np.empty(capacity, bool))


@inline
def sure_bound(probe: Probe, radius: float) -> float:
    """An estimate up to which every site is certainly inside the ball, or −1.

    It is guessed and then tested. Rounding keeps order, so what `is_inside` says of it holds of any lesser estimate.
    """
    inner_bound = probe.inner_bound(radius)
    finite = lesser(inner_bound, _HUGE)
    guess = finite - 2 * (probe.pruning_threshold(finite) - finite)
    return guess if guess >= 0 and probe.is_inside(guess, inner_bound) else -1.0


@compiled_methods
class Local(NamedTuple):
    """A metric's estimates near some queries, where most axes of a periodic box are as cheap as open ones.

    An axis is *open* if the estimate of the way to either face is beyond the outer bound. Then a gap that crosses a
    face rules a site out, and so does the straight gap, which is no shorter. All other estimates are the metric's own.
    """

    metric: CompiledSpatialMetric
    open_axes: int  # a mask. The last bit stands for all later axes

    @inline
    def is_open(self, axis: int) -> bool:
        return self.open_axes >> min(axis, _LAST_BIT) & 1 != 0

    @inline
    def gap(self, axis: int, a: Lanes, b: Lanes) -> Lanes:
        return a - b if self.is_open(axis) else self.metric.gap(axis, a, b)

    @inline
    def least_gap(self, axis: int, low: Lanes, high: Lanes, other_low: Lanes, other_high: Lanes) -> Lanes:
        if self.is_open(axis):
            return least_straight_gap(self, axis, low, high, other_low, other_high)
        return self.metric.least_gap(axis, low, high, other_low, other_high)

    @inline
    def greatest_gap(self, axis: int, low: Lanes, high: Lanes, other_low: Lanes, other_high: Lanes) -> Lanes:
        if self.is_open(axis):
            return greatest_straight_gap(self, axis, low, high, other_low, other_high)
        return self.metric.greatest_gap(axis, low, high, other_low, other_high)

    @inline
    def start(self, gap: Lanes) -> Lanes:
        return self.metric.start(gap)

    @inline
    def add(self, estimate: Lanes, gap: Lanes) -> Lanes:
        return self.metric.add(estimate, gap)


@inline
def open_axes(probe: Probe, outer_bound: float) -> int:
    """`Local.open_axes`, for the queries in a probe's box."""
    mask = -1
    for axis in range(len(probe.dims)):
        gap = probe.metric.to_face(axis, probe.low[axis], probe.high[axis])
        if not (gap == math.inf or probe.metric.start(gap * probe.scale) > outer_bound):
            mask &= ~(1 << min(axis, _LAST_BIT))
    return mask


@compiled_methods
class BallVisitor(NamedTuple):
    """Lists the positions of the sites that may be in the ball of some query in the probe's box."""

    outer_bound: float
    least_position: int  # no earlier site is wanted
    positions: np.ndarray
    end: np.ndarray  # one number: where the list ends
    limit: int  # once the list ends past this, it is given up

    @inline
    def may_want(self, estimate: float) -> bool:
        return estimate <= self.outer_bound and self.end[0] <= self.limit

    @inline
    def enters(self, tree: TreeArrays, probe: Probe, node: int) -> bool:
        stop = signed(tree.nodes[node].start) + signed(tree.nodes[node].size)
        return (stop > self.least_position) & (probe.to_box(tree, node) <= self.outer_bound)

    @inline
    def copies_wanted(self) -> int:
        return MAX_POINTS

    @inline
    def visit(self, tree: TreeArrays, probe: Probe, start: int, size: int) -> None:
        if self.end[0] <= self.limit:
            mask = mask_of(_to_sites_as_boxes(probe, tree, start, size) <= self.outer_bound) & ((1 << size) - 1)
            list_lanes(self.positions, self.end[0], mask, start)
            self.end[0] += lane_count(mask)


@inline
def _to_sites_as_boxes(probe: Probe, tree: TreeArrays, start: int, size: int) -> Lanes:
    """`Probe.to_box`, with a site in each lane as a box of no width."""
    sites, metric = tree.sites.high, probe.metric
    x = load(sites, start, size, 0.0)
    estimates = metric.start(metric.least_gap(0, x, x, probe.low[0], probe.high[0]) * probe.scale)
    for axis in range(1, len(probe.dims)):
        x = load(sites, axis * sites.shape[1] + start, size, 0.0)
        estimates = metric.add(estimates, metric.least_gap(axis, x, x, probe.low[axis], probe.high[axis]) * probe.scale)
    return estimates


@compiled_methods
class GatheredSites(NamedTuple):
    """Copies of some sites, side by side. A probe reads them as it reads a tree's."""

    sites: Floats
    positions: np.ndarray  # in the tree
    estimates: np.ndarray  # from the last query that scanned them
    places: np.ndarray  # in the block: those that the last scan found

    @inline
    def fill(self, dims: tuple, tree: TreeArrays, positions: np.ndarray, start: int, size: int) -> None:
        high = self.sites.high
        for axis in range(len(dims)):  # what is left in spare lanes might be slow to multiply
            store(high, axis * high.shape[1] + (size - 1) // LEAF * LEAF, load(high, 0, 0, 0.0))
        for i in range(unsigned(size)):
            position = self.positions[i] = positions[unsigned(start) + i]
            for axis in range(len(dims)):
                high[axis, i] = tree.sites.high[axis, unsigned(position)]

    @inline
    def scan(self: Any, probe: Probe, point: np.ndarray, size: int, outer_bound: float) -> int:
        """Find which of the first `size` sites are within the bound, and give their number."""
        found = 0
        for start in range(0, size, LEAF):
            estimates = probe.to_sites_from(point, self, start, LEAF)
            mask = mask_of(estimates <= outer_bound) & ((1 << min(LEAF, size - start)) - 1)
            store(self.estimates, start, estimates)
            list_lanes(self.places, found, mask, start)
            found += lane_count(mask)
        return found


@inline
def _run_end(
    dims: tuple, tree: TreeArrays, runs: Runs, first: int, last: int, low: np.ndarray, high: np.ndarray
) -> int:
    """Where the run from the query `first` ends. `low` and `high` are room for the corners of its cell."""
    queries, node, end = runs.queries.high, unsigned(0), first + 1
    for axis in range(len(dims)):
        low[axis], high[axis] = -math.inf, math.inf
    while end < last and tree.nodes[node].child and tree.nodes[node].size > _CELL_SITES:
        along, cut = tree.nodes[node].axis, tree.nodes[node].cut
        is_right = queries[along, unsigned(first)] >= cut
        low[along], high[along] = where(is_right, cut, low[along]), where(is_right, high[along], cut)
        node = unsigned(tree.nodes[node].child) + unsigned(is_right)
    while end < last:
        belongs = len(runs.radii) == 1 or runs.radii[end] == runs.radii[first]
        for axis in range(len(dims)):
            belongs &= (low[axis] <= queries[axis, unsigned(end)]) & (queries[axis, unsigned(end)] < high[axis])
        if not belongs:
            break
        end += 1
    return end


@kernel
def propose_balls(
    dims: tuple,
    tree: TreeArrays,
    metric: CompiledSpatialMetric,
    runs: Runs,
    later_only: bool,
    out: BallPairs,
    first: int,
    last: int,
) -> tuple[int, int, int, int]:
    """Propose pairs, up to WORK_PER_CALL or the room, with one radius for all queries or one for each.

    With `later_only`, the queries are the sites, and each wants only those at later positions than its own.
    Gives the first query that is left, the number of pairs, a number that is 0 if none of them is doubtful, and how
    many coordinates were read.
    """
    d = len(dims)
    width = _BLOCK if d <= _BLOCK_AXES else LEAF
    stack, corners = new_stack(tree), np.empty(3 * d, np.float64)
    low, high, point = corners[:d], corners[d : 2 * d], corners[2 * d :]
    copies = Floats(np.empty((d, width), np.float64), tree.sites.rest)
    block = GatheredSites(copies, scratch(_BLOCK, np.int64), scratch(_BLOCK, np.float64), scratch(_BLOCK, np.int64))
    listed, room = scratch(1, np.int64), len(out.doubtful) - LEAF
    longest, count, doubts, work = _LONGEST_RUN, 0, 0, 0
    while first < last and work < WORK_PER_CALL:
        end = _run_end(dims, tree, runs, first, min(last, first + longest), low, high)
        enclose_run(dims, runs.queries.high, first, end, low, high)
        radius = runs.radii[first if len(runs.radii) > 1 else 0]
        scale, input_error = scale_and_error(tree, low, high, radius, runs.inexact)
        plain = Probe(metric, dims, low, high, scale, input_error)
        outer_bound, sure = plain.outer_bound(radius), sure_bound(plain, radius)
        local: Any = Local(metric, open_axes(plain, outer_bound))
        probe = Probe(local, dims, low, high, scale, input_error)
        # The list lies in the free part of the output. A run's must fit one block, and is copied before it is lost.
        start = listed[0] = count
        limit = room if end == first + 1 else min(room, start + width)
        near = BallVisitor(outer_bound, first + 1 if later_only else 0, out.site_positions, listed, limit)
        work += traverse(tree, probe, near, stack) * d
        stop = listed[0]
        if stop > limit:
            if end == first + 1 or (limit == room and count):
                break
            longest = (end - first) // 2
            continue
        for query in range(first, end):
            if count + stop - start > room:
                return query, count, doubts, work
            copy_point(dims, runs.queries.high, query, point)
            least_position = query + 1 if later_only else 0
            for begin in range(start, stop, width):
                size = min(width, stop - begin)
                if query == first:
                    block.fill(dims, tree, out.site_positions, begin, size)
                for i in range(unsigned(block.scan(probe, point, size, outer_bound))):
                    place, at = unsigned(block.places[i]), unsigned(count)
                    position, is_doubtful = block.positions[place], block.estimates[place] > sure
                    out.query_positions[at], out.site_positions[at], out.doubtful[at] = query, position, is_doubtful
                    doubts += is_doubtful
                    count += position >= least_position
            work += (stop - start) * d
        first = end
    return first, count, doubts, work


@kernel
def drop_outside(out: BallPairs, count: int, doubtful: np.ndarray, are_inside: np.ndarray) -> int:
    """Close up the first `count` pairs, given the verdict on those at the `doubtful` places. Give how many are left."""
    for i in range(len(doubtful)):
        out.doubtful[unsigned(doubtful[i])] = not are_inside[i]
    kept = unsigned(0)
    for i in range(unsigned(count)):
        out.query_positions[kept], out.site_positions[kept] = out.query_positions[i], out.site_positions[i]
        kept += unsigned(not out.doubtful[i])
    return signed(kept)
