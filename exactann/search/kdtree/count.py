"""Counting pairs by distance. Bin j takes those within radius j, and within no smaller one.

Queries come in *runs*, each of which traverses the tree once, with the box around it as its probe. A run is a single
query; or, where the queries are the sites of a tree, one leaf of that tree. A node that certainly falls in one bin is
counted whole, so a large ball costs only its boundary. A pair whose bin estimates cannot tell is a *doubt*, which
`Pairs` decides.

References:
    A. G. Gray and A. W. Moore, "'N-body' problems in statistical learning", NIPS 2000.
"""

from typing import Any, NamedTuple

import numpy as np

from exactann.metrics.base import CompiledSpatialMetric
from exactann.runtime.jit import compiled_methods, inline, kernel, scratch, signed, unsigned
from exactann.runtime.simd import WIDTH, first_lane, lane_count, mask_of, store
from exactann.search.kdtree.build import LEAF, TreeArrays
from exactann.search.kdtree.radius import Local, Runs, open_axes, sure_bound
from exactann.search.kdtree.traverse import (
    WORK_PER_CALL,
    Probe,
    copy_point,
    enclose_run,
    new_stack,
    scale_and_error,
    traverse,
)

_DOUBTS, _FIRST_BIN, _LAST_BIN = range(3)  # the places in `CountVisitor.state`


class Weights(NamedTuple):
    """By position, and by node. An empty array stands for weights of 1."""

    queries: np.ndarray
    sites: np.ndarray  # in a leaf of duplicates, the first of each group of copies bears the weight of all
    nodes: np.ndarray


class Doubts(NamedTuple):
    query_positions: np.ndarray
    site_positions: np.ndarray
    bins: np.ndarray  # the first in which each pair may fall


@compiled_methods
class CountVisitor(NamedTuple):
    queries: np.ndarray  # high parts
    first: int
    last: int
    point: np.ndarray  # room for one query
    weight: float  # of all the run's queries
    weights: Weights
    sure_bounds: np.ndarray  # of the radii, in order of exact length
    outer_bounds: np.ndarray
    bins: np.ndarray  # one for each radius
    doubts: Doubts
    state: np.ndarray

    @inline
    def is_full(self) -> bool:
        return self.state[_DOUBTS] + LEAF > len(self.doubts.bins)

    @inline
    def may_want(self, estimate: float) -> bool:
        return estimate <= self.outer_bounds[len(self.bins) - 1] and not self.is_full()

    @inline
    def enters(self, tree: TreeArrays, probe: Probe, node: int) -> bool:
        beyond = len(self.bins)
        first_bin = _first_not_below(self.outer_bounds, 0, beyond, probe.to_box(tree, node))
        if first_bin == beyond:
            return False
        farthest = probe.to_farthest_corner(tree, node)
        if farthest <= self.sure_bounds[first_bin]:
            weight = self.weights.nodes[node] if len(self.weights.nodes) else tree.nodes[node].size
            self.bins[first_bin] += self.weight * weight
            return False
        if not tree.nodes[node].child:
            self.state[_FIRST_BIN] = first_bin
            self.state[_LAST_BIN] = _first_not_below(self.outer_bounds, first_bin, beyond - 1, farthest)
        return True

    @inline
    def copies_wanted(self) -> int:
        return 1

    @inline
    def visit(self, tree: TreeArrays, probe: Probe, start: int, size: int) -> None:
        first_bin, last_bin = self.state[_FIRST_BIN], self.state[_LAST_BIN]
        leaf = scratch(WIDTH, np.float64)
        for query in range(self.first, self.last):
            if self.is_full():
                return
            copy_point(probe.dims, self.queries, query, self.point)
            estimates = probe.to_sites_from(self.point, tree, start, size)
            mask = mask_of(estimates <= self.outer_bounds[len(self.bins) - 1]) & ((1 << size) - 1)
            weight = self.weights.queries[unsigned(query)] if len(self.weights.queries) else 1.0
            if not len(self.weights.sites):
                weight *= max(tree.copies[unsigned(start)], 1) if len(tree.copies) else 1
                left = mask  # the sites that are beyond every bin so far
                by_lanes = last_bin if last_bin - first_bin <= 2 * lane_count(mask) else first_bin
                for j in range(unsigned(first_bin), unsigned(by_lanes + 1)):
                    inside = left & mask_of(estimates <= self.sure_bounds[j])
                    self.bins[j] += weight * lane_count(inside)
                    mask &= ~inside
                    left &= mask_of(estimates > self.outer_bounds[j])
            store(leaf, 0, estimates)
            while mask:
                site, estimate = start + signed(first_lane(mask)), leaf[first_lane(mask)]
                mask &= mask - 1
                found = unsigned(_first_not_below(self.outer_bounds, first_bin, last_bin, estimate))
                if estimate <= self.sure_bounds[found]:
                    self.bins[found] += (
                        weight * self.weights.sites[unsigned(site)] if len(self.weights.sites) else weight
                    )
                    continue
                count = unsigned(self.state[_DOUBTS])
                self.doubts.query_positions[count] = query
                self.doubts.site_positions[count] = site
                self.doubts.bins[count] = found
                self.state[_DOUBTS] += 1


@inline
def _first_not_below(bounds: np.ndarray, first: int, last: int, estimate: float) -> int:
    """The first bin from `first` whose bound is not below the estimate, or else `last`. It bisects with no branch.

    Rounding may leave bounds out of order. Even then, the result is `first`, or follows a bound below the estimate.
    """
    size = last - first
    while size:
        half = size >> 1
        first += (size - half) * (bounds[unsigned(first + size - half - 1)] < estimate)
        size = half
    return first


@inline
def _run_bounds(runs: Runs, run: int) -> tuple[int, int]:
    """The position of a run's first query, and that past its last."""
    return (runs.starts[run], runs.starts[run + 1]) if len(runs.starts) else (run, run + 1)


@kernel
def count_pairs(
    dims: tuple,
    tree: TreeArrays,
    metric: CompiledSpatialMetric,
    runs: Runs,
    weights: Weights,
    totals: np.ndarray,
    doubts: Doubts,
    first: int,
    last: int,
) -> tuple[int, int]:
    """Add to the total of each radius, up to WORK_PER_CALL or the room. Give the first run left, and the doubts.

    Runs of single queries have a radius each. Longer runs share all the radii.
    """
    d = len(dims)
    size = len(runs.radii) if len(runs.starts) else 1
    stack, corners = new_stack(tree), np.empty(3 * d, np.float64)
    low, high, point = corners[:d], corners[d : 2 * d], corners[2 * d :]
    sure, outer, bins = np.empty(size, np.float64), np.empty(size, np.float64), np.empty(size, np.float64)
    state = scratch(3, np.intp)
    state[_DOUBTS] = kept = work = 0
    while first < last and work < WORK_PER_CALL:
        begin, end = _run_bounds(runs, first)
        offset = 0 if len(runs.starts) else first
        enclose_run(dims, runs.queries.high, begin, end, low, high)
        scale, input_error = scale_and_error(tree, low, high, runs.radii[offset + size // 2], runs.inexact)
        plain = Probe(metric, dims, low, high, scale, input_error)
        for i in range(size):
            sure[i] = sure_bound(plain, runs.radii[offset + i])
            outer[i] = plain.outer_bound(runs.radii[offset + i])
            bins[i] = 0.0
        local: Any = Local(metric, open_axes(plain, outer[size - 1]))
        probe = Probe(local, dims, low, high, scale, input_error)
        weight = 0.0
        for query in range(begin, end):
            weight += weights.queries[query] if len(weights.queries) else 1.0
        histogram = CountVisitor(
            runs.queries.high, begin, end, point, weight, weights, sure, outer, bins, doubts, state
        )
        work += (traverse(tree, probe, histogram, stack) * d + size) * (end - begin)
        if histogram.is_full():
            break
        for i in range(size):
            totals[offset + i] += bins[i]
        kept = state[_DOUBTS]
        first += 1
    return first, kept


@kernel
def sum_by_node(nodes: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    """The total weight of each node's sites. Children follow their parents, so the last node goes first."""
    for node in range(len(nodes) - 1, -1, -1):
        child, start = signed(nodes[node].child), signed(nodes[node].start)
        sums[node] = sums[child] + sums[child + 1] if child else 0.0
        for position in range(start, start if child else start + signed(nodes[node].size)):
            sums[node] += weights[position]
