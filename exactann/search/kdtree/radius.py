"""The pairs within a radius. Those that estimates do not show to be inside are marked as *doubtful*, for `Pairs`.

Queries come in *runs*, each of which traverses the tree once, with the box around it as its probe. A run is a single
query; or, where the queries are the sites of a tree, one leaf of that tree.
"""

from typing import NamedTuple

import numpy as np

from exactann.metrics.base import CompiledSpatialMetric
from exactann.points.cloud import MAX_POINTS, Floats
from exactann.runtime.jit import compiled_methods, inline, kernel, scratch, signed, unsigned
from exactann.runtime.simd import first_lane, lane_count, mask_of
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

_COUNT, _DOUBTS = range(2)  # the places in `BallVisitor.counts`


class Runs(NamedTuple):
    queries: Floats
    starts: np.ndarray  # where each run starts, and then the total; or SINGLE_QUERIES
    radii: np.ndarray  # high parts
    inexact: bool  # whether the sites, the queries or the radii are


class BallPairs(NamedTuple):
    query_positions: np.ndarray
    site_positions: np.ndarray
    doubtful: np.ndarray

    @classmethod
    def with_room(cls, capacity: int) -> "BallPairs":
        return cls(np.empty(capacity, np.intp), np.empty(capacity, np.intp), np.empty(capacity, bool))


@inline
def run_bounds(runs: Runs, run: int) -> tuple[int, int]:
    """The position of a run's first query, and that past its last."""
    return (runs.starts[run], runs.starts[run + 1]) if len(runs.starts) else (run, run + 1)


@compiled_methods
class BallVisitor(NamedTuple):
    queries: np.ndarray  # high parts
    first: int
    last: int
    point: np.ndarray  # room for one query
    inner_bound: float
    outer_bound: float
    later_only: bool  # whether the queries are the sites, and want only those at later positions than their own
    out: BallPairs
    counts: np.ndarray

    @inline
    def is_full(self) -> bool:
        return self.counts[_COUNT] + LEAF > len(self.out.doubtful)

    @inline
    def may_want(self, estimate: float) -> bool:
        return estimate <= self.outer_bound and not self.is_full()

    @inline
    def enters(self, tree: TreeArrays, probe: Probe, node: int) -> bool:
        if self.later_only and signed(tree.nodes[node].start) + signed(tree.nodes[node].size) <= self.first:
            return False
        return probe.to_box(tree, node) <= self.outer_bound

    @inline
    def copies_wanted(self) -> int:
        return MAX_POINTS

    @inline
    def visit(self, tree: TreeArrays, probe: Probe, start: int, size: int) -> None:
        for query in range(self.first, self.last):
            if self.is_full():
                return
            copy_point(probe.dims, self.queries, query, self.point)
            estimates = probe.to_sites_from(self.point, tree, start, size)
            mask = mask_of(estimates <= self.outer_bound) & ((1 << size) - 1)
            if self.later_only and query >= start:
                mask &= -2 << min(query - start, LEAF)
            if not mask:
                continue
            doubts = mask & ~mask_of(probe.is_inside(estimates, self.inner_bound))
            count = self.counts[_COUNT]
            self.counts[_COUNT] += lane_count(mask)
            self.counts[_DOUBTS] += lane_count(doubts)
            while mask:
                lane = signed(first_lane(mask))
                self.out.query_positions[unsigned(count)] = query
                self.out.site_positions[unsigned(count)] = start + lane
                self.out.doubtful[unsigned(count)] = doubts >> lane & 1
                count += 1
                mask &= mask - 1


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
    """Propose pairs, up to WORK_PER_CALL or the room, with one radius for all runs or one for each.

    Gives the first run that is left, the number of pairs, a number that is 0 if none of them is doubtful, and how many
    coordinates were read.
    """
    d = len(dims)
    stack, corners = new_stack(tree), np.empty(3 * d, np.float64)
    low, high, point = corners[:d], corners[d : 2 * d], corners[2 * d :]
    counts = scratch(2, np.intp)
    counts[_COUNT] = counts[_DOUBTS] = 0
    kept = work = 0
    while first < last and work < WORK_PER_CALL:
        begin, end = run_bounds(runs, first)
        enclose_run(dims, runs.queries.high, begin, end, low, high)
        radius = runs.radii[first if len(runs.radii) > 1 else 0]
        scale, input_error = scale_and_error(tree, low, high, radius, runs.inexact)
        probe = Probe(metric, dims, low, high, scale, input_error)
        inner_bound, outer_bound = probe.inner_bound(radius), probe.outer_bound(radius)
        ball = BallVisitor(runs.queries.high, begin, end, point, inner_bound, outer_bound, later_only, out, counts)
        work += traverse(tree, probe, ball, stack) * d * (end - begin)
        if ball.is_full():
            break
        kept = counts[_COUNT]
        first += 1
    return first, kept, counts[_DOUBTS], work
