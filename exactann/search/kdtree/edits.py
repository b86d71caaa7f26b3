"""Kernels that change a tree in place. Each leaves it whole: the walk can search it after any call.

A leaf has room to grow, and a new leaf or subtree goes to the end of the arrays. So children still follow their
parents, but only a leaf is one run of positions, and some nodes and positions are in use by nothing.
"""

from typing import NamedTuple

import numpy as np

from exactann.points.cloud import MAX_POINTS, Floats
from exactann.runtime.jit import inline, kernel, outline, signed, unsigned
from exactann.runtime.lanes import greater, lesser
from exactann.search.kdtree.build import HIGH, LEAF, LOW, TreeArrays, enclose, is_extreme, make_leaf, widest

DELETED = MAX_POINTS
"""The position of a label whose point is gone."""

LABELS, LIVE, NODES, POSITIONS = range(4)
"""The places in `Ledger.counts`: the labels given, the points that are left, and how far the arrays are filled."""

NOTHING, WHOLE_TREE = -1, -2
"""What an insertion asks to have repaired, where that is not a node."""

_BLOCK = LEAF + 1  # an ordinary leaf's room: it is split when that is full
_SPARE_LEVELS = 8
_SHIFTS_PER_POINT = 16  # past this, building anew is cheaper than deleting among duplicates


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
            level = _relieve(dims, tree, ledger, depth)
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
    """Write the way to a point's leaf, and give that leaf's depth."""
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
def _relieve(dims: tuple, tree: TreeArrays, ledger: Ledger, depth: int) -> int:
    """See to the leaf at the end of the path, which has over LEAF sites. Give the level to build anew, or NOTHING."""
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
