"""The kd-tree's arrays, and the one traversal that every search of it uses.

The arrays
----------
Kernels read a tree as a `build.TreeArrays`. The build permutes the sites so that those of each node are adjacent. A
site's place in that order is its *position*, and `labels[position]` is the number by which answers name it.

`sites.high[axis, position]` is a coordinate as a double, its *high part*. Coordinates are stored by axis, so one vector
load reads an axis of a whole leaf. If some coordinates are not doubles, `sites.rest` holds what is missing. A traversal
reads only the high parts, and allows for the difference, which is its *input error*.

`nodes[0]` is the root. A node holds the `size` sites from position `start` on. Those whose coordinate on `axis` is less
than `cut` are in the node `child`, and the others in `child + 1`. Children come after their parents, and a leaf has 0
as its `child`. `boxes[node, LOW]` and `boxes[node, HIGH]` are the corners of the least box around the node's sites.

A leaf holds at most LEAF sites, which is one to each lane of a vector. The exception is a *leaf of duplicates*, whose
sites all have the same high parts, so that no cut can part them. It is sorted into groups of exact copies, each in
order of label, and `copies[position]` is the size of the group that starts there. So a search for the k nearest reads
only the first k of each group.

`excluded[label]` marks the sites that this search must pass over, and `depth` bounds the height, for the `Stack`. After
an update in place, only a leaf's sites are sure to be adjacent, and some positions are unused: see update.py.

The traversal
-------------
`traverse` goes depth first, and enters the nearer child first. It knows neither the metric nor the question.

A *probe* (`AnyProbe`) is a query under a metric. It gives *estimates*: doubles that rise with distance, up to rounding.
The estimate of a box is no greater than that of any site in it, since rounding keeps order. Whatever has an estimate
beyond the `pruning_threshold` of a site's is truly farther than that site. A ball has two bounds, and each holds in one
direction only: `outer_bound` rules sites out, and `inner_bound` rules them in.

A *visitor* (`Visitor`) is a question, such as the k nearest or a ball. It says which nodes to enter, and takes what it
needs from their leaves. It decides only what those bounds prove, and proposes the rest to exact arithmetic.

| Question                     | Probe                    | Visitor                     |
|------------------------------|--------------------------|-----------------------------|
| The k nearest to one query   | `Probe`                  | `knn_single.NearestVisitor` |
| The same for 16 queries      | `knn_packet.PacketProbe` | `knn_packet.PacketVisitor`  |
| The same for a distant query | `extremes.FarProbe`      | `knn_single.NearestVisitor` |
| The sites in a ball          | `Probe`                  | `radius.BallVisitor`        |
| Counts by distance           | `Probe`                  | `count.CountVisitor`        |

Both are named tuples with compiled methods. Numba merges each combination into one loop, so these calls cost nothing.

References:
    J. H. Friedman, J. L. Bentley and R. A. Finkel, "An algorithm for finding best matches in logarithmic expected
    time", ACM Transactions on Mathematical Software 3 (1977).
"""

import math
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from exactann.arithmetic.bounds import WIDEST, input_error_at, scale_for
from exactann.metrics.base import CompiledSpatialMetric
from exactann.points.frame import SAFE_MAGNITUDE
from exactann.runtime.jit import allocating, compiled_methods, inline, signed, unsigned
from exactann.runtime.simd import Lanes, first_lanes, greater, lesser, load, where
from exactann.search.kdtree.build import HIGH, LEAF, LOW, TreeArrays

WORK_PER_CALL = 1 << 23
"""A kernel returns once its traversals have read this many coordinates, so that Ctrl-C can take effect."""


class Fork(NamedTuple):
    """A node's two children, in the order in which to visit them."""

    nearer: int
    farther: int
    estimate: float  # no greater than that of any site in the farther child


class AnyProbe(Protocol):
    """What a traversal and its visitor ask of a query. The probe of a packet gives an estimate in each lane."""

    def least_estimate(self) -> float:
        """No site has a lesser estimate than this."""

    def pruning_threshold(self, estimate: Lanes) -> Lanes:
        """Whatever has a greater estimate than the result is truly farther than a site with the given one."""

    def to_box(self, tree: TreeArrays, node: int) -> Lanes:
        """An estimate that is no greater than that of any site in the node."""

    def fork(self, tree: TreeArrays, node: int) -> Fork: ...


class SingleProbe(AnyProbe, Protocol):
    """The probe of one query, which leaves the lanes free for the sites of a leaf."""

    def to_sites(self, tree: TreeArrays, start: int, size: int) -> Lanes:
        """The estimates of a run of sites, one to a lane. The other lanes are infinite."""


P = TypeVar("P", bound=AnyProbe)
P_contra = TypeVar("P_contra", bound=AnyProbe, contravariant=True)


class Visitor(Protocol[P_contra]):
    """What a traversal asks of a question."""

    def may_want(self, estimate: float) -> bool:
        """Whether anything this far away could matter."""

    def enters(self, tree: TreeArrays, probe: P_contra, node: int) -> bool:
        """Whether to look inside a node. The visitor may instead take the node whole."""

    def copies_wanted(self) -> int:
        """How many copies of one site it needs to see."""

    def visit(self, tree: TreeArrays, probe: P_contra, start: int, size: int) -> None:
        """Take what is wanted from a run of at most LEAF sites."""


class Stack(NamedTuple):
    """The nodes that a traversal has put off, each with an estimate that is no greater than that of any site in it."""

    nodes: np.ndarray
    estimates: np.ndarray


@allocating
def new_stack(tree: TreeArrays) -> Stack:
    return Stack(np.empty(tree.depth + 2, np.intp), np.empty(tree.depth + 2, np.float64))


@inline
def traverse(tree: TreeArrays, probe: P, visitor: Visitor[P], stack: Stack) -> int:
    """Show the visitor each leaf that it may want, nearer children first. Give its work, in sites seen."""
    stack.nodes[0] = 0
    stack.estimates[0] = probe.least_estimate()
    return traverse_from(tree, probe, visitor, stack, 1)


@inline
def traverse_from(tree: TreeArrays, probe: P, visitor: Visitor[P], stack: Stack, waiting: int) -> int:
    """`traverse`, from the last of some nodes that wait on the stack. Each site must be under just one of them."""
    seen = 0
    while waiting:
        waiting -= 1
        if not visitor.may_want(stack.estimates[unsigned(waiting)]):
            continue
        node = unsigned(stack.nodes[unsigned(waiting)])
        while visitor.enters(tree, probe, node):
            if not tree.nodes[node].child:
                seen += _visit_leaf(tree, probe, visitor, node)
                break
            node, farther, estimate = probe.fork(tree, node)
            stack.nodes[unsigned(waiting)] = farther
            stack.estimates[unsigned(waiting)] = estimate
            waiting += visitor.may_want(estimate)
    return seen + LEAF


@inline
def _visit_leaf(tree: TreeArrays, probe: P, visitor: Visitor[P], node: int) -> int:
    """An ordinary leaf is one visit. In a leaf of duplicates, each group of copies shows only its first few.

    An excluded site ends one visit, and the next begins after it. It does not count among those few.
    """
    start = signed(tree.nodes[node].start)
    stop = start + signed(tree.nodes[node].size)
    has_duplicates = stop - start > LEAF
    group_stop = shown_stop = start if has_duplicates else stop
    seen = 0
    while start < stop:
        if start == group_stop:
            group_stop = start + signed(tree.copies[unsigned(start)])
            shown_stop = start + lesser(group_stop - start, visitor.copies_wanted())
        size = lesser(LEAF, shown_stop - start)
        if len(tree.excluded):
            size = _until_excluded(tree, start, size)
            if not size:
                start, shown_stop, seen = start + 1, lesser(shown_stop + 1, group_stop), seen + 1
                continue
        visitor.visit(tree, probe, start, size)
        seen += size
        start = start + size if start + size < shown_stop else group_stop
    return seen


@inline
def _until_excluded(tree: TreeArrays, start: int, size: int) -> int:
    """How many sites of a run come before the first that is excluded."""
    count = 0
    while count < size and not tree.excluded[tree.labels[unsigned(start + count)]]:
        count += 1
    return count


@compiled_methods
class Probe(NamedTuple):
    """One query, for which `low` is `high`; or the box around a run of queries."""

    metric: CompiledSpatialMetric
    dims: tuple  # only its length is read: see `jit.axes`
    low: np.ndarray
    high: np.ndarray
    scale: float  # a power of two by which every gap is multiplied
    input_error: float  # scaled too; 0 if the sites, the queries and any radii are exact

    @inline
    def least_estimate(self) -> float:
        return 0.0

    @inline
    def pruning_threshold(self, estimate: Lanes) -> Lanes:
        return self.metric.pruning_threshold(estimate, self.input_error)

    @inline
    def to_length(self, length: float) -> float:
        """The estimate of a length, from above: it is infinite for a huge one. Only `outer_bound` may use it."""
        return self.metric.start(length * self.scale) if length < WIDEST else math.inf

    @inline
    def outer_bound(self, radius: float) -> float:
        """A site or a box with a greater estimate than this is certainly outside the ball."""
        return self.pruning_threshold(self.to_length(radius))

    @inline
    def inner_bound(self, radius: float) -> float:
        """The estimate of a radius, from below, for `is_inside`. It is infinite only if it exceeds every double."""
        return self.metric.start(radius * self.scale)

    @inline
    def is_inside(self, estimate: Lanes, inner_bound: float) -> Lanes:
        """Whether a site, or a box whose farthest corner has this estimate, is certainly inside the ball."""
        return self.pruning_threshold(estimate) < inner_bound  # lemma: threshold_is_safe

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
    def to_sites(self, tree: TreeArrays, start: int, size: int) -> Lanes:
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
    def to_sites_from(self, point: np.ndarray, tree: TreeArrays, start: int, size: int) -> Lanes:
        """`to_sites`, for one of the queries in this probe's box."""
        return Probe(self.metric, self.dims, point, point, self.scale, self.input_error).to_sites(tree, start, size)


@inline
def scale_and_error(
    tree: TreeArrays, low: np.ndarray, high: np.ndarray, span: float, inexact: bool
) -> tuple[float, float]:
    """A probe's `scale` and `input_error`, for sites that are within about `span` of it on each axis."""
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
