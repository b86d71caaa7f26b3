"""A probe is a query under a metric. It gives a walk *estimates*: doubles that rise with distance, up to rounding.

The estimate of a box is no greater than that of any site in it, since rounding keeps order. Whatever has an estimate
beyond the `reach` of a site's is truly farther than that site.

A ball has two bounds, and each holds in one direction only. `outer_bound` rules sites out, and `inner_bound` rules them
in. Exact arithmetic decides about the sites between the two.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from exactann.arithmetic.pruning import WIDEST, input_error_at, scale_for
from exactann.points.frame import SAFE_MAGNITUDE
from exactann.runtime.jit import compiled_methods, inline, signed, unsigned
from exactann.runtime.lanes import first_lanes, greater, lesser, load, where
from exactann.search.kdtree.build import HIGH, LOW, TreeArrays


class Fork(NamedTuple):
    nearer: int
    farther: int
    estimate: float  # no greater than that of any site in the farther child


@compiled_methods
class Probe(NamedTuple):
    """One query, for which `low` is `high`; or the box around a run of queries."""

    metric: Any  # the compiled half: see metrics/compiled.py
    dims: tuple
    low: np.ndarray
    high: np.ndarray
    scale: float  # a power of two by which every gap is multiplied
    input_error: float  # scaled too; 0 if the sites, the queries and any radii are exact

    @inline
    def least_estimate(self) -> float:
        return 0.0

    @inline
    def reach(self, estimate: Any) -> Any:
        return self.metric.reach(estimate, self.input_error)

    @inline
    def to_length(self, length: float) -> float:
        """The estimate of a length, from above: it is infinite for a huge one. Only `outer_bound` may use it."""
        return self.metric.start(length * self.scale) if length < WIDEST else math.inf

    @inline
    def outer_bound(self, radius: float) -> float:
        """A site or a box with a greater estimate than this is certainly outside the ball."""
        return self.reach(self.to_length(radius))

    @inline
    def inner_bound(self, radius: float) -> float:
        """The estimate of a radius, from below, for `is_inside`. It is infinite only if it exceeds every double."""
        return self.metric.start(radius * self.scale)

    @inline
    def is_inside(self, estimate: Any, inner_bound: float) -> Any:
        """Whether a site, or a box whose farthest corner has this estimate, is certainly inside the ball."""
        return self.reach(estimate) < inner_bound  # lemma: reach_is_safe

    @inline
    def to_box(self, tree: TreeArrays, node: int) -> float:
        estimate = 0.0
        for axis in range(len(self.dims)):
            low, high = tree.boxes[node, LOW, axis], tree.boxes[node, HIGH, axis]
            gap = self.metric.least_gap(axis, low, high, self.low[axis], self.high[axis]) * self.scale
            estimate = self.metric.add(estimate, gap) if axis else self.metric.start(gap)
        return estimate

    @inline
    def to_farthest_corner(self, tree: TreeArrays, node: int) -> float:
        estimate = 0.0
        for axis in range(len(self.dims)):
            low, high = tree.boxes[node, LOW, axis], tree.boxes[node, HIGH, axis]
            gap = self.metric.greatest_gap(axis, low, high, self.low[axis], self.high[axis]) * self.scale
            estimate = self.metric.add(estimate, gap) if axis else self.metric.start(gap)
        return estimate

    @inline
    def to_sites(self, tree: TreeArrays, start: int, size: int) -> Any:
        """From one query to a run of sites, one to a lane. The other lanes are infinite."""
        sites = tree.sites.high
        estimates = self.metric.start(self.metric.gap(0, load(sites, start, size, 0.0), self.low[0]) * self.scale)
        for axis in range(1, len(self.dims)):
            coordinates = load(sites, axis * sites.shape[1] + start, size, 0.0)
            estimates = self.metric.add(estimates, self.metric.gap(axis, coordinates, self.low[axis]) * self.scale)
        return where(first_lanes(size), estimates, math.inf)

    @inline
    def fork(self, tree: TreeArrays, node: int) -> Fork:
        child, axis, cut = unsigned(tree.nodes[node].child), tree.nodes[node].axis, tree.nodes[node].cut
        is_right = self.low[axis] >= cut
        far_low = where(is_right, -math.inf, cut)
        far_high = where(is_right, cut, math.inf)
        gap = self.metric.least_gap(signed(axis), far_low, far_high, self.low[axis], self.high[axis]) * self.scale
        return Fork(child + unsigned(is_right), child + unsigned(not is_right), self.metric.start(gap))

    @inline
    def to_sites_from(self, point: np.ndarray, tree: TreeArrays, start: int, size: int) -> Any:
        """`to_sites`, for one of the queries in this probe's box."""
        return Probe(self.metric, self.dims, point, point, self.scale, self.input_error).to_sites(tree, start, size)


@inline
def scale_and_error(
    tree: TreeArrays, low: np.ndarray, high: np.ndarray, span: float, inexact: bool
) -> tuple[float, float]:
    """The last two fields of a probe for sites that are within about `span` on each axis."""
    # lemma: scaling_keeps_overflow_far
    input_error = input_error_at(low) + input_error_at(high) if inexact else 0.0  # enough for any point between
    scale = scale_for(input_error + span) if tree.needs_scaling or SAFE_MAGNITUDE < span < math.inf else 1.0
    return scale, input_error * scale


@inline
def span_of_nearest(tree: TreeArrays, point: np.ndarray, k: int, radius: float) -> float:
    """A span for the k nearest within a radius: half the side of a cube about the point that holds k sites."""
    if not tree.needs_scaling:
        return radius if radius < SAFE_MAGNITUDE else 1.0
    node = unsigned(0)
    while tree.nodes[node].child:
        child = unsigned(tree.nodes[node].child) + unsigned(point[tree.nodes[node].axis] >= tree.nodes[node].cut)
        if tree.nodes[child].size < k:
            break
        node = child
    span = 0.0
    for axis in range(len(point)):
        span = greater(
            span, greater(point[axis] - tree.boxes[node, LOW, axis], tree.boxes[node, HIGH, axis] - point[axis])
        )
    return lesser(radius, span)


@inline
def copy_point(dims: tuple, coordinates: np.ndarray, position: int, point: np.ndarray) -> None:
    for axis in range(len(dims)):
        point[axis] = coordinates[axis, unsigned(position)]


@inline
def enclose_run(dims: tuple, coordinates: np.ndarray, first: int, last: int, low: np.ndarray, high: np.ndarray) -> None:
    """The box around the points at some positions."""
    for axis in range(len(dims)):
        least, greatest = math.inf, -math.inf
        for position in range(first, last):
            least = lesser(coordinates[axis, unsigned(position)], least)
            greatest = greater(coordinates[axis, unsigned(position)], greatest)
        low[axis] = least
        high[axis] = greatest
