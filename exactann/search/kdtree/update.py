"""Insertion and deletion. Small updates change a copy of the tree in place, and large ones build a new tree.

In that copy, `ChangingSites`, a leaf has room to grow, and a new leaf or subtree goes to the end of the arrays. So
children still follow their parents, but only a leaf is one run of positions, and some nodes and positions are unused.
A point is inserted in its leaf, which is split at the midpoint when it is full. A subtree that has grown too tall for
its size is built anew, as in a scapegoat tree. A deleted point is replaced by the last of its leaf, and the sibling of
an empty leaf takes their parent's place. A `Ledger` holds what these steps need besides the tree.

Every kernel leaves a tree that can be searched. `inserted` and `deleted` give the sites that result, which may be the
same object. An update that is interrupted has been made for some of its points, and not for the rest.

References:
    I. Galperin and R. L. Rivest, "Scapegoat trees", SODA 1993.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exactann.metrics.base import Metric
from exactann.points.cloud import MAX_POINTS, NO_REST, Cloud, Floats
from exactann.points.frame import SAFE_MAGNITUDE, Frame
from exactann.points.pointset import WHOLE_DOUBLES, Points
from exactann.points.storage import MixedPoints, joined
from exactann.runtime.jit import (
    any_axes,
    axes,
    entry_point,
    inline,
    kernel,
    outline,
    repays_compiling,
    signed,
    unsigned,
)
from exactann.runtime.simd import greater, lesser
from exactann.search.kdtree.build import (
    HIGH,
    LEAF,
    LOW,
    NO_MASK,
    NODE,
    Tree,
    TreeArrays,
    enclose,
    is_extreme,
    make_leaf,
    widest,
)
from exactann.search.kdtree.intake import DECLINED, EXACT, NO_CHART, CompiledChart, Reading, ValueForm, place
from exactann.search.kdtree.store import SiteStore, overflows
from exactann.search.sites import present

DELETED = MAX_POINTS
"""The position of a label whose point is gone."""

LABELS, LIVE, NODES, POSITIONS = range(4)
"""The places in `Ledger.counts`: the labels given, the points that are left, and how far the arrays are filled."""

NOTHING, WHOLE_TREE = -1, -2
"""What an insertion asks to have repaired, where that is not a node."""

_BLOCK = LEAF + 1  # an ordinary leaf's room: it is split when that is full
_SPARE_LEVELS = 8
_SHIFTS_PER_POINT = 16  # past this, building anew is cheaper than deleting among duplicates
_MOST_POINTS = 2**29  # with its room to grow, a tree of so many still has 32-bit positions
_SPARE_DEPTH = 128  # more than any one build reaches
_SPARE_LEAVES = 4
_QUERIES_PER_POINT = 4  # so many since the last update make the cost of a build slight
_NO_LABELS = np.empty(0, np.uint32)


class Ledger(NamedTuple):
    """What updates need to know of a tree, and searches do not."""

    positions: np.ndarray  # by label, uint32
    stops: np.ndarray  # by node, uint32: where a leaf's room ends
    built_sizes: np.ndarray  # by node, uint32: its size when it was made
    counts: np.ndarray
    path: np.ndarray  # room for the nodes from the root to a leaf


class Extent(NamedTuple):
    """What a copy of a subtree takes."""

    nodes: int
    positions: int
    depth: int


def inserted(sites: SiteStore, points: Points, metric: Metric) -> SiteStore:
    while len(points):
        if len(points) > sites.live or not _repays_editing(sites) or sites.is_lopsided:
            return rebuilt(sites, metric, adding=points)
        new = metric.cloud(points, sites.cloud)
        if overflows(new):
            return rebuilt(sites, metric, adding=points)
        if not (isinstance(sites, ChangingSites) and sites.can_take(new)):
            sites = ChangingSites(sites, metric, new)
        points = points.take(slice(sites.insert(points, new), None))
    return sites


def deleted(sites: SiteStore, labels: np.ndarray, metric: Metric) -> SiteStore:
    """The labels must be distinct, and of points that are there. Once a quarter are gone, their memory is freed."""
    if len(labels) and 4 * (sites.live - len(labels)) >= 3 * sites.count and _repays_editing(sites):
        sites = sites if isinstance(sites, ChangingSites) else ChangingSites(sites, metric, None)
        labels = sites.delete(labels)
    return rebuilt(sites, metric, without=labels) if len(labels) else sites


def rebuilt(
    sites: SiteStore, metric: Metric, adding: Points | None = None, without: np.ndarray | None = None
) -> SiteStore:
    """Sites that never change, in a frame of their own, with no gap among their labels.

    An absent row of `adding` takes an index, as if it were added and then deleted.
    """
    labels, count = sites.live_labels(), sites.count
    if without is not None:
        labels = np.delete(labels, np.searchsorted(labels, without))
    points = sites.points(labels)
    if adding is not None:
        points = joined(points, present(adding)[0])
        labels, count = np.append(labels, count + np.flatnonzero(~adding.absent)), count + len(adding)
    return SiteStore(metric.cloud(points), sites.numbering.keeping(labels, count))


def _repays_editing(sites: SiteStore) -> bool:
    rebuild_seconds = 2e-4 + 2e-7 * sites.live
    return sites.live < _MOST_POINTS and repays_compiling(("update", sites.cloud.d), rebuild_seconds)


@dataclass(slots=True)
class _SparseCloud(Cloud):
    """A cloud in which some positions are not in use."""

    known_positions: np.ndarray

    def positions(self) -> np.ndarray:
        return self.known_positions.astype(np.intp)


class ChangingSites(SiteStore):
    """A tree that is changed in place, within arrays of a fixed size. Whoever uses it must hold its owner's lock."""

    is_changing = True
    _last_form: ValueForm | None = None  # of the last point that was inserted alone
    _last_kind: int | None = None  # and its kind among the `exact_points`

    def __init__(self, old: SiteStore, metric: Metric, new: Cloud | None) -> None:
        """A copy of some sites, with no unused nodes. Given `new` points, it has room for points of their kind."""
        source, may_grow = old.tree.arrays, new is not None
        extent = Extent(*survey(source, 0, may_grow, _NO_LABELS))
        nodes, positions, labels = extent.nodes, extent.positions, old.count
        if new is not None:
            nodes += nodes + 2 * _SPARE_LEAVES
            positions += positions + 2 * LEAF * _SPARE_LEAVES
            labels += labels + len(new) + LEAF
        self.dims = axes(old.cloud.d)
        self.arrays = _blank_tree(source, new, nodes, positions, extent.depth + _SPARE_DEPTH)
        self.ledger = Ledger(
            positions=np.full(labels, DELETED, np.uint32),
            stops=np.empty(nodes, np.uint32),
            built_sizes=np.empty(nodes, np.uint32),
            counts=np.array([old.count, old.live, 1, 0]),
            path=np.empty(self.arrays.depth + 1, np.intp),
        )
        built_sizes = old.ledger.built_sizes if isinstance(old, ChangingSites) else source.nodes["size"].copy()
        graft(any_axes(len(self.dims)), source, built_sizes, self.arrays, self.ledger, 0, may_grow)

        self.exact_points = None  # by label; needed unless the high parts are the points themselves
        if old.cloud.source is not None or (new is not None and not (new.is_exact and metric.keeps_coordinates)):
            live = old.live_labels()
            points = old.points(live)
            self.exact_points = MixedPoints.blank(labels, points)
            self.exact_points.put(live, points)
        frame = old.cloud.frame
        cloud = _SparseCloud(frame, *self.arrays.sites, self.arrays.labels, self.exact_points, self.ledger.positions)
        self._hold(cloud, old.numbering, Tree(cloud, self.arrays))
        self.is_full = not may_grow
        self._metric, self._planes = metric, (1 + len(cloud.rest), cloud.d, 1)  # the shape of one point's cloud
        self.queries_since_update: float = 0
        if may_grow:
            example = Floats(self.arrays.sites.high, NO_REST)
            self._insert_points = entry_point(insert_points, self.dims, self.arrays, self.ledger, example, 0)

    @property
    def count(self) -> int:  # type: ignore[override]
        return self.ledger.counts.item(LABELS)

    @property
    def live(self) -> int:  # type: ignore[override]
        return self.ledger.counts.item(LIVE)

    def live_labels(self) -> np.ndarray:
        return np.flatnonzero(self.ledger.positions != DELETED)

    def are_live(self, labels: np.ndarray) -> np.ndarray:
        return (labels >= 0) & (self.ledger.positions.take(labels, mode="clip") != DELETED)

    def _positions_of(self, labels: np.ndarray) -> np.ndarray:
        return self.ledger.positions[labels]

    def positions_in_tree(self) -> np.ndarray:
        return self.ledger.positions

    def tree_in(self, frame: Frame, metric: Metric) -> Tree:
        """Another frame would only save time, and the next update would undo that."""
        return self.tree

    def repays_rebuilding(self, queries: float) -> bool:
        """Count some queries. A new tree is a little faster, and threads can search it side by side."""
        self.queries_since_update += queries
        return self.queries_since_update > _QUERIES_PER_POINT * self.live

    def can_take(self, new: Cloud) -> bool:
        has_room = not self.is_full and self.count + len(new) <= len(self.ledger.positions)
        has_low_parts = new.is_exact or not self.cloud.is_exact
        return has_room and has_low_parts

    def insert(self, points: Points, new: Cloud) -> int:
        """Insert points, given with their cloud, until the tree is full or lopsided. Give how many were inserted."""
        if self.exact_points is not None:
            self.exact_points.put(self.count + np.arange(len(points)), points)
        return self._insert(np.ascontiguousarray(new.high), np.ascontiguousarray(new.rest))

    def insert_one(self, reading: Reading) -> bool:
        """Insert a point as an `Intake` has read it, without making a cloud. Tell whether that could be done."""
        (values, m, form), label = reading, self.count
        if m != 1 or self.is_full or label == len(self.ledger.positions):
            return False
        planes = np.empty(self._planes)
        state = self._place(form.chart, values.reshape(1, -1), planes)
        if state == DECLINED or (state != EXACT and self.cloud.is_exact):
            return False
        if self.exact_points is not None and not self._keep_exactly(self.exact_points, values.ravel(), form):
            return False
        return self._insert(planes[0], NO_REST if state == EXACT else planes[1:]) == 1

    def _keep_exactly(self, points: MixedPoints, values: np.ndarray, form: ValueForm) -> bool:
        """Store the point of the next label, and tell whether there was a kind of row for it."""
        if form.chart.are_int64:
            values = values.view(np.int64)
            if max(map(abs, values.tolist())) > WHOLE_DOUBLES:
                points.put(np.array([self.count]), Points(values[None], form.frame.unit, form.frame.origin))
                return True
        if form is not self._last_form:
            self._last_form, self._last_kind = form, points.kind_for(form.frame)
        if self._last_kind is not None:
            points.doubles[self.count], points.kinds[self.count] = values, self._last_kind
        return self._last_kind is not None

    @functools.cached_property
    def _place(self) -> Callable[[CompiledChart, np.ndarray, np.ndarray], int]:
        embedding = self._metric.embedding(self.cloud)
        return functools.partial(entry_point(place, embedding, NO_CHART, np.empty((0, 0)), NO_REST), embedding)

    def delete(self, labels: np.ndarray) -> np.ndarray:
        """Delete points while that is cheap. Give the labels that are left, which a new build must drop."""
        self.as_array = self.outermost = None
        self.queries_since_update = 0
        labels = labels[np.argsort(self.ledger.positions[labels])]  # so that neighbours share their path
        return labels[delete_labels(self.dims, self.arrays, self.ledger, labels) :]

    def _insert(self, high: np.ndarray, rest: np.ndarray) -> int:
        self.as_array = self.outermost = None
        self.queries_since_update = 0
        done = 0
        while not self.is_full:
            done, node, depth = self._insert_points(self.dims, self.arrays, self.ledger, (high, rest), done)
            if node == NOTHING:
                break
            self.is_full = node == WHOLE_TREE or not self._rebuild(node, depth)
        return done

    def _rebuild(self, node: int, depth: int) -> bool:
        """Replace a subtree by a new one over the same points, and tell whether there was room."""
        arrays, cloud, counts = self.arrays, self.cloud, self.ledger.counts
        labels = np.empty(arrays.nodes["size"][node], np.uint32)
        if counts[POSITIONS] + len(labels) <= len(cloud):
            survey(arrays, node, True, labels)
            labels.sort()
            part = cloud.take(self.ledger.positions[labels])
            part.labels = np.arange(len(labels), dtype=np.uint32)
            part.source = None if self.exact_points is None else self.exact_points.take(labels)
            subtree = Tree.over(part).arrays
            subtree.labels[:] = labels[subtree.labels]
            extent = Extent(*survey(subtree, 0, True, _NO_LABELS))
            fits = counts[NODES] + extent.nodes <= len(arrays.nodes) and depth + extent.depth < arrays.depth
            if fits and counts[POSITIONS] + extent.positions <= len(cloud):
                graft(any_axes(cloud.d), subtree, subtree.nodes["size"].copy(), arrays, self.ledger, node, True)
                return True
        self.is_lopsided = 8 * len(labels) > self.live  # then not even a roomier copy may have room for it
        return False


def _blank_tree(like: TreeArrays, new: Cloud | None, nodes: int, positions: int, depth: int) -> TreeArrays:
    """Arrays that can hold a tree's sites, and points of the same kind as `new`."""
    d = len(like.sites.high)
    rest, needs_scaling = like.sites.rest, like.needs_scaling
    if new is not None:
        rest = rest if new.is_exact else new.rest
        sizes = np.abs(new.high)
        needs_scaling |= bool(((sizes > SAFE_MAGNITUDE) | ((sizes > 0) & (sizes < 1 / SAFE_MAGNITUDE))).any())
    return TreeArrays(
        sites=Floats(np.zeros((d, positions)), np.zeros((len(rest), d, positions)) if rest.size else NO_REST),
        labels=np.zeros(positions, np.uint32),
        nodes=np.empty(nodes, NODE),
        boxes=np.empty((nodes, 2, d)),
        copies=np.zeros(positions, np.uint32),
        depth=depth,
        needs_scaling=needs_scaling,
        excluded=NO_MASK,
    )


@kernel
def insert_points(dims: tuple, tree: TreeArrays, ledger: Ledger, new: Floats, first: int) -> tuple[int, int, int]:
    """Insert points under the next labels, until one calls for a repair.

    Gives the first point that is left; the node to build anew, or NOTHING, or WHOLE_TREE; and that node's depth.
    """
    counts, path = ledger.counts, ledger.path
    for point in range(first, new.high.shape[1]):
        depth = _descend(tree, new.high, point, path)
        if depth >= tree.depth or not _can_take(dims, tree, ledger, new, point):
            return point, WHOLE_TREE, 0
        leaf = path[depth]
        size = signed(tree.nodes[leaf].size)
        position = signed(tree.nodes[leaf].start) + size
        if position == ledger.stops[leaf]:
            return point, leaf, depth
        _copy_site(dims, new, point, tree.sites, position)
        tree.labels[position] = counts[LABELS]
        ledger.positions[counts[LABELS]] = position
        counts[LABELS] += 1
        counts[LIVE] += 1
        for level in range(depth + 1):
            tree.nodes[unsigned(path[level])].size += 1
        _widen_boxes(dims, tree, position, path, depth)
        if size >= LEAF:
            level = _split_overfull(dims, tree, ledger, depth)
            if level != NOTHING:
                return point + 1, path[level], level
    return new.high.shape[1], NOTHING, 0


@inline
def _can_take(dims: tuple, tree: TreeArrays, ledger: Ledger, new: Floats, point: int) -> bool:
    counts = ledger.counts
    for axis in range(0 if tree.needs_scaling else len(dims)):
        if is_extreme(abs(new.high[axis, point])):
            return False
    has_room = counts[NODES] + 2 <= len(tree.nodes) and counts[POSITIONS] + _BLOCK <= len(tree.labels)
    return has_room and counts[LABELS] < len(ledger.positions)


@inline
def _descend(tree: TreeArrays, high: np.ndarray, point: int, path: np.ndarray) -> int:
    """Write the path to a point's leaf, and give that leaf's depth."""
    path[0] = depth = 0
    node = tree.nodes[0]
    while node.child:
        depth += 1
        path[unsigned(depth)] = child = signed(node.child) + (high[node.axis, unsigned(point)] >= node.cut)
        node = tree.nodes[unsigned(child)]
    return depth


@inline
def _copy_site(dims: tuple, source: Floats, old: int, target: Floats, new: int) -> None:
    for axis in range(len(dims)):
        target.high[axis, unsigned(new)] = source.high[axis, unsigned(old)]
    for plane in range(len(target.rest) if target.rest.size else 0):
        for axis in range(len(dims)):
            target.rest[plane, axis, new] = source.rest[plane, axis, old] if source.rest.size else 0.0


@inline
def _move(dims: tuple, tree: TreeArrays, ledger: Ledger, old: int, new: int) -> None:
    _copy_site(dims, tree.sites, old, tree.sites, new)
    tree.labels[unsigned(new)] = label = tree.labels[unsigned(old)]
    ledger.positions[label] = new


@inline
def _widen_boxes(dims: tuple, tree: TreeArrays, position: int, path: np.ndarray, depth: int) -> None:
    """From the leaf up, until a box holds the site already."""
    for level in range(depth, -1, -1):
        node, was_inside = unsigned(path[level]), True
        for axis in range(len(dims)):
            x = tree.sites.high[axis, unsigned(position)]
            low, high = tree.boxes[node, LOW, axis], tree.boxes[node, HIGH, axis]
            was_inside &= (low <= x) & (x <= high)
            tree.boxes[node, LOW, axis] = lesser(low, x)
            tree.boxes[node, HIGH, axis] = greater(high, x)
        if was_inside:
            return


@outline
def _split_overfull(dims: tuple, tree: TreeArrays, ledger: Ledger, depth: int) -> int:
    """Split or regroup the overfull leaf at the path's end. Give the level of the subtree to rebuild, or NOTHING."""
    leaf = ledger.path[depth]
    start, size = signed(tree.nodes[leaf].start), signed(tree.nodes[leaf].size)
    axis = widest(dims, tree.boxes, leaf)
    is_point = tree.boxes[leaf, LOW, axis] == tree.boxes[leaf, HIGH, axis]
    if size == _BLOCK and not is_point:
        _split(dims, tree, ledger, leaf, axis)
        return _lopsided_level(tree, ledger, depth + 1)
    if size == _BLOCK:
        for position in range(start, start + size):
            tree.copies[position] = 1  # a group for each is always right, and a build finds the true groups
        return depth
    if is_point and tree.copies[start] == size - 1 and not tree.sites.rest.size:
        tree.copies[start] = size
    else:
        tree.copies[start + size - 1] = 1
    return NOTHING if is_point else depth


@inline
def _split(dims: tuple, tree: TreeArrays, ledger: Ledger, leaf: int, axis: int) -> None:
    """Cut a leaf's box in half. The sites above the cut move to a new block."""
    node, counts = tree.nodes[leaf], ledger.counts
    least, greatest = tree.boxes[leaf, LOW, axis], tree.boxes[leaf, HIGH, axis]
    cut = least / 2 + greatest / 2
    cut = cut if least < cut <= greatest else greatest
    lower = start = signed(node.start)
    upper = block = counts[POSITIONS]
    for position in range(start, start + _BLOCK):
        is_lower = tree.sites.high[axis, position] < cut
        _move(dims, tree, ledger, position, lower if is_lower else upper)
        lower += is_lower
        upper += not is_lower
    for side in range(2):
        child, first, last = counts[NODES] + side, block if side else start, upper if side else lower
        make_leaf(tree.nodes[child], first, last)
        enclose(dims, tree.sites.high, first, last, tree.boxes, child)
        ledger.stops[child] = first + _BLOCK
        ledger.built_sizes[child] = last - first
    node.child, node.axis, node.cut = counts[NODES], axis, cut
    counts[NODES] += 2
    counts[POSITIONS] += _BLOCK


@inline
def _lopsided_level(tree: TreeArrays, ledger: Ledger, depth: int) -> int:
    """The first node on the path that is too tall for its size, and has grown enough to repay a build (a scapegoat)."""
    for level in range(depth - _SPARE_LEVELS):
        node = ledger.path[level]
        size = signed(tree.nodes[node].size)
        is_tall = size < LEAF << min((depth - level - _SPARE_LEVELS) // 2, 40)
        if is_tall and 3 * size >= 4 * signed(ledger.built_sizes[node]):
            return level
    return NOTHING


@kernel
def delete_labels(dims: tuple, tree: TreeArrays, ledger: Ledger, labels: np.ndarray) -> int:
    """Delete points, of which some must be left, while that is cheap. Give how many were deleted."""
    path, shifted = ledger.path, 0
    for done in range(len(labels)):
        if shifted > _SHIFTS_PER_POINT * ledger.counts[LIVE]:
            return done
        position = signed(ledger.positions[labels[done]])
        depth = _descend(tree, tree.sites.high, position, path)
        leaf = tree.nodes[path[depth]]
        may_shrink = leaf.size > LEAF or _is_on_face(dims, tree, position, path[depth])
        if leaf.size > LEAF:
            shifted += position - signed(leaf.start)
            _close_gap(dims, tree, ledger, path[depth], position)
        else:
            _move(dims, tree, ledger, signed(leaf.start) + signed(leaf.size) - 1, position)
        ledger.positions[labels[done]] = DELETED
        ledger.counts[LIVE] -= 1
        for level in range(depth + 1):
            tree.nodes[unsigned(path[level])].size -= 1
        start, size = signed(leaf.start), signed(leaf.size)
        if not size:  # its sibling takes their parent's place
            depth -= 1
            sibling = 2 * signed(tree.nodes[path[depth]].child) + 1 - path[depth + 1]
            _copy_node(dims, tree, sibling, tree, path[depth])
            ledger.stops[path[depth]] = ledger.stops[sibling]
            ledger.built_sizes[path[depth]] = ledger.built_sizes[sibling]
            _shrink_boxes(dims, tree, path, depth)
        elif may_shrink and size <= LEAF:
            enclose(dims, tree.sites.high, start, start + size, tree.boxes, path[depth])
            _shrink_boxes(dims, tree, path, depth)
    return len(labels)


@inline
def _is_on_face(dims: tuple, tree: TreeArrays, position: int, node: int) -> bool:
    touches = False
    for axis in range(len(dims)):
        x = tree.sites.high[axis, unsigned(position)]
        touches |= (x == tree.boxes[node, LOW, axis]) | (x == tree.boxes[node, HIGH, axis])
    return touches


@outline
def _close_gap(dims: tuple, tree: TreeArrays, ledger: Ledger, leaf: int, gap: int) -> None:
    """In a leaf of duplicates, whose order matters, move the sites before a position up by one."""
    start, size = signed(tree.nodes[leaf].start), signed(tree.nodes[leaf].size)
    group = gap
    while not tree.copies[group]:
        group -= 1
    if tree.copies[group] > 1:
        tree.copies[group + (group == gap)] = tree.copies[group] - 1
    for position in range(gap, start, -1):
        _move(dims, tree, ledger, position - 1, position)
        tree.copies[position] = tree.copies[position - 1]
    tree.nodes[leaf].start = start + 1
    for position in range(start, start + size if size == _BLOCK else start):
        tree.copies[position] = 0


@inline
def _shrink_boxes(dims: tuple, tree: TreeArrays, path: np.ndarray, depth: int) -> None:
    """Fit each box above a depth to its children, until one does not change."""
    for level in range(depth - 1, -1, -1):
        node, is_same = unsigned(path[level]), True
        child = signed(tree.nodes[node].child)
        for axis in range(len(dims)):
            low = lesser(tree.boxes[child, LOW, axis], tree.boxes[child + 1, LOW, axis])
            high = greater(tree.boxes[child, HIGH, axis], tree.boxes[child + 1, HIGH, axis])
            is_same &= (low == tree.boxes[node, LOW, axis]) & (high == tree.boxes[node, HIGH, axis])
            tree.boxes[node, LOW, axis] = low
            tree.boxes[node, HIGH, axis] = high
        if is_same:
            return


@inline
def _copy_node(dims: tuple, source: TreeArrays, old: int, target: TreeArrays, new: int) -> None:
    original, copy = source.nodes[old], target.nodes[new]
    copy.cut, copy.child, copy.axis = original.cut, original.child, original.axis
    copy.start, copy.size = original.start, original.size
    for axis in range(len(dims)):
        target.boxes[new, LOW, axis] = source.boxes[old, LOW, axis]
        target.boxes[new, HIGH, axis] = source.boxes[old, HIGH, axis]


@inline
def _room(size: int, may_grow: bool) -> int:
    return size if not may_grow else _BLOCK if size <= LEAF else 2 * size


@kernel
def survey(tree: TreeArrays, root: int, may_grow: bool, labels: np.ndarray) -> tuple[int, int, int]:
    """Give the `Extent` of a subtree, and write its labels, unless their array is empty."""
    pending = np.empty((tree.depth + 2, 2), np.intp)  # (node, depth)
    pending[0, 0], pending[0, 1] = root, 0
    waiting, nodes, positions, deepest, written = 1, 0, 0, 0, 0
    while waiting:
        waiting -= 1
        node, depth = tree.nodes[pending[waiting, 0]], pending[waiting, 1]
        nodes += 1
        if node.child:
            for side in range(2):
                pending[waiting, 0], pending[waiting, 1] = signed(node.child) + 1 - side, depth + 1
                waiting += 1
            continue
        positions += _room(signed(node.size), may_grow)
        deepest = max(deepest, depth)
        for i in range(signed(node.size) if len(labels) else 0):
            labels[written] = tree.labels[signed(node.start) + i]
            written += 1
    return nodes, positions, deepest


@kernel
def graft(
    dims: tuple,
    source: TreeArrays,
    built_sizes: np.ndarray,
    tree: TreeArrays,
    ledger: Ledger,
    root: int,
    may_grow: bool,
) -> None:
    """Put a copy of a whole tree in the place of a node. There must be room for its `Extent`."""
    counts = ledger.counts
    pending = np.empty((source.depth + 2, 2), np.intp)  # (node, where its copy goes)
    pending[0, 0], pending[0, 1] = 0, root
    waiting = 1
    while waiting:
        waiting -= 1
        old, new = pending[waiting, 0], pending[waiting, 1]
        _copy_node(dims, source, old, tree, new)
        ledger.built_sizes[new] = built_sizes[old]
        node = tree.nodes[new]
        if node.child:
            for side in range(2):
                pending[waiting, 0], pending[waiting, 1] = signed(node.child) + 1 - side, counts[NODES] + 1 - side
                waiting += 1
            node.child = counts[NODES]
            counts[NODES] += 2
            continue
        first, start, size = signed(node.start), counts[POSITIONS], signed(node.size)
        for i in range(size):
            _copy_site(dims, source.sites, first + i, tree.sites, start + i)
            tree.labels[start + i] = label = source.labels[first + i]
            ledger.positions[label] = start + i
        for i in range(size if size > LEAF else 0):
            tree.copies[start + i] = source.copies[first + i]
        node.start = start
        counts[POSITIONS] += _room(size, may_grow)
        ledger.stops[new] = counts[POSITIONS]
