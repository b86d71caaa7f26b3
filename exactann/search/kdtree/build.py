"""Building the kd-tree. traverse.py describes the arrays that result.

A node is cut at the midpoint of its box's widest side, which needs no median and keeps cells fat. A child starts with
its parent's box, cut in two, and that is shrunk to fit its points only when a cut would leave one side empty. Below
depth 48 the cut is instead the coordinate of a pseudo-random point, so that a huge spread cannot make the tree deep.
Points are partitioned in place, by masks of those on the wrong side. A last pass fits every box to its points, from
the leaves up.

References:
    S. Maneewongvatana and D. M. Mount, "It's okay to be skinny, if your friends are fat" (1999).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from exactann.points.cloud import Cloud, Copies, Floats
from exactann.points.frame import SAFE_MAGNITUDE
from exactann.runtime.jit import axes, inline, kernel, signed, unsigned
from exactann.runtime.progress import bar
from exactann.runtime.simd import WIDTH, first_lane, greater, greatest, lane_count, least, lesser, load, mask_of

LEAF = WIDTH
LOW, HIGH = 0, 1  # the two corners of a box

NODE = np.dtype([("cut", "f8"), ("child", "u4"), ("axis", "u4"), ("start", "u4"), ("size", "u4")], align=True)
"""The children are `child` and `child + 1`. A leaf has 0 there, since node 0 is the root, and an infinite cut."""

_PROGRESS = np.dtype([(name, "i8") for name in ("nodes", "waiting", "depth", "placed", "duplicates", "needs_scaling")])
_MIDPOINT_DEPTH = 48  # below this, cuts follow the points and not the box, so a huge spread cannot deepen the tree
_WORK_PER_STEP = 1 << 24  # coordinates moved before the kernel returns, so that Ctrl-C can take effect
_NO_COPIES = np.empty(0, np.uint32)

NO_MASK = np.empty(0, bool)


class TreeArrays(NamedTuple):
    """A tree as kernels read it: see traverse.py."""

    sites: Floats  # in the order of the leaves
    labels: np.ndarray
    nodes: np.ndarray  # of NODE
    boxes: np.ndarray  # (nodes, 2, d): the least and greatest high parts
    copies: np.ndarray  # (n,) uint32, or empty: in a leaf of duplicates, at the first of each group, the group's size
    depth: int
    needs_scaling: bool  # whether some coordinates are so large or small that each query must choose its own scale
    excluded: np.ndarray  # by label, or empty: the sites that a search passes over


class Tree(NamedTuple):
    sites: Cloud  # in the order of the leaves
    arrays: TreeArrays

    @classmethod
    def over(cls, sites: Cloud) -> "Tree":
        """Build the tree. It takes over `sites`, which must be in the caller's order."""
        nodes, boxes, done = _grow(sites)
        _, _, depth, _, has_duplicates, needs_scaling = done
        if not sites.is_exact:
            permute(sites.labels, *sites.rest)
        copies = _group_copies(sites, nodes) if has_duplicates else _NO_COPIES
        arrays = TreeArrays(sites.floats, sites.labels, nodes, boxes, copies, depth, bool(needs_scaling), NO_MASK)
        return cls(sites, arrays)

    def leaves(self) -> np.ndarray:
        nodes = self.arrays.nodes
        return nodes[nodes["child"] == 0]


def permute(order: np.ndarray, *planes: np.ndarray) -> None:
    """Put the columns of some arrays in this order, in place. A row at a time needs little fresh memory."""
    spare = np.empty(len(order))
    for plane in planes:
        for row in plane:
            if row[:1].any() or row.any():  # many rows of low parts and of errors are all 0
                _gather(row, order, spare)
                row[:] = spare


@kernel
def _gather(row: np.ndarray, order: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(order)):
        out[i] = row[order[i]]


def _grow(sites: Cloud) -> tuple[np.ndarray, np.ndarray, tuple[int, ...]]:
    """The nodes, their boxes, and the last state of the progress record."""
    d, n = sites.high.shape
    nodes = np.empty(n // 10 + 8, NODE)
    boxes = np.empty((len(nodes), 2, d))
    pending = np.empty((40, 2), np.intp)  # (node, depth); the smaller child goes first, so 33 rows are enough
    progress = np.zeros(1, _PROGRESS)
    arguments = axes(d), sites.high, sites.labels, nodes, boxes, pending, progress
    if not _build_step(*arguments):
        with bar(n, "building") as advance:
            shown = 0
            while not _build_step(*arguments):
                count, placed = int(progress["nodes"][0]), int(progress["placed"][0])
                if count + 2 > len(nodes):
                    for array in (nodes, boxes):
                        array.resize((count + count // 4 + 64, *array.shape[1:]), refcheck=False)
                advance(placed - shown)
                shown = placed
    done: Any = progress.item()
    return nodes[: done[0]], boxes[: done[0]], done


@kernel
def _build_step(
    dims: tuple,
    high: np.ndarray,
    labels: np.ndarray,
    nodes: np.ndarray,
    boxes: np.ndarray,
    pending: np.ndarray,
    progress: np.ndarray,
) -> bool:
    """Split pending nodes until the allowed work or room runs out, and tell whether the tree is done.

    Until then, a box only encloses its points, and may be loose.
    """
    state = progress[0]
    if not state.nodes:
        make_leaf(nodes[0], 0, len(labels))
        pending[0, 0] = pending[0, 1] = 0
        state.nodes, state.waiting = 1, len(labels) > LEAF
    work = 0
    while state.waiting:
        if state.nodes + 2 > len(nodes) or work > _WORK_PER_STEP:
            return False
        state.waiting -= 1
        parent, depth = pending[state.waiting, 0], pending[state.waiting, 1]
        node = nodes[parent]
        start, stop = signed(node.start), signed(node.start) + signed(node.size)
        work += (stop - start) * len(dims)
        middle = _cut(dims, high, labels, nodes, boxes, parent, depth)
        if middle == start:
            make_leaf(node, start, stop)
            state.placed += stop - start
            state.duplicates = True
            continue
        node.child = state.nodes
        larger = signed(stop - middle > middle - start)
        for turn in range(2):
            side = larger ^ turn
            child = state.nodes + side
            make_leaf(nodes[child], middle if side else start, stop if side else middle)
            for axis in range(len(dims)):
                boxes[child, LOW, axis] = boxes[parent, LOW, axis]
                boxes[child, HIGH, axis] = boxes[parent, HIGH, axis]
            boxes[child, 1 - side, node.axis] = node.cut
            if nodes[child].size > LEAF:
                pending[state.waiting, 0], pending[state.waiting, 1] = child, depth + 1
                state.waiting += 1
            else:
                state.placed += nodes[child].size
        state.nodes += 2
        state.depth = greater(state.depth, depth + 1)
    state.needs_scaling = _tighten(dims, high, nodes, boxes, state.nodes)
    return True


@inline
def make_leaf(node: Any, start: int, stop: int) -> None:
    node.cut = math.inf
    node.child = node.axis = 0
    node.start = start
    node.size = stop - start


@inline
def _cut(
    dims: tuple, high: np.ndarray, labels: np.ndarray, nodes: np.ndarray, boxes: np.ndarray, index: int, depth: int
) -> int:
    """Choose a node's cut, and partition its points. Give where the second child starts; for duplicates, the start."""
    node = nodes[index]
    start, stop = signed(node.start), signed(node.start) + signed(node.size)
    middle = start
    tighten = index == 0 or depth > _MIDPOINT_DEPTH
    while not start < middle < stop:
        if tighten:
            enclose(dims, high, start, stop, boxes, index)
        axis = widest(dims, boxes, index)
        lowest, highest = boxes[index, LOW, axis], boxes[index, HIGH, axis]
        if lowest == highest:
            return start
        cut = lowest / 2 + highest / 2
        if depth > _MIDPOINT_DEPTH:
            cut = high[axis, start + (index * 2654435761 >> 7) % (stop - start)]  # a pivot as good as random
        if not lowest < cut <= highest:
            cut = np.nextafter(lowest, highest)
        node.axis, node.cut = axis, cut
        middle = _partition(dims, high, labels, start, stop, axis, cut)
        tighten = True
    return middle


@inline
def enclose(dims: tuple, high: np.ndarray, start: int, stop: int, boxes: np.ndarray, node: int) -> None:
    for axis in range(len(dims)):
        row = axis * high.shape[1]
        lowest, highest = load(high, 0, 0, math.inf), load(high, 0, 0, -math.inf)
        for first in range(start, stop, WIDTH):
            some = load(high, row + first, lesser(WIDTH, stop - first), math.nan)
            lowest, highest = lesser(some, lowest), greater(some, highest)
        boxes[node, LOW, axis] = least(lowest)
        boxes[node, HIGH, axis] = greatest(highest)


@inline
def widest(dims: tuple, boxes: np.ndarray, node: int) -> int:
    chosen, width = 0, 0.0
    for axis in range(len(dims)):
        side = boxes[node, HIGH, axis] - boxes[node, LOW, axis]
        if side > width:
            chosen, width = axis, side
    return chosen


@inline
def _partition(dims: tuple, high: np.ndarray, labels: np.ndarray, start: int, stop: int, axis: int, cut: float) -> int:
    """Move the points below the cut to the front, and return where they end.

    Each side is read a vector at a time, which gives a mask of its *strays*. Only those are moved, by swaps.
    """
    row, middle = axis * high.shape[1], start
    for first in range(start, stop, WIDTH):
        middle += lane_count(mask_of(load(high, row + first, lesser(WIDTH, stop - first), math.nan) < cut))
    right, right_strays = middle - WIDTH, 0
    for left in range(start, middle, WIDTH):
        left_strays = mask_of(load(high, row + left, lesser(WIDTH, middle - left), math.nan) >= cut)
        while left_strays:
            while not right_strays:
                right += WIDTH
                right_strays = mask_of(load(high, row + right, lesser(WIDTH, stop - right), math.nan) < cut)
            i, j = unsigned(left) + first_lane(left_strays), unsigned(right) + first_lane(right_strays)
            for other in range(len(dims)):
                high[other, i], high[other, j] = high[other, j], high[other, i]
            labels[i], labels[j] = labels[j], labels[i]
            left_strays &= left_strays - 1
            right_strays &= right_strays - 1
    return middle


@inline
def _tighten(dims: tuple, high: np.ndarray, nodes: np.ndarray, boxes: np.ndarray, count: int) -> bool:
    """Shrink each box to its points, children first, and tell whether any corner is outside the safe range."""
    needs_scaling = False
    for node in range(count - 1, -1, -1):
        child, start = signed(nodes[node].child), signed(nodes[node].start)
        if not child:
            enclose(dims, high, start, start + signed(nodes[node].size), boxes, node)
        for axis in range(len(dims)):
            if child:
                boxes[node, LOW, axis] = lesser(boxes[child, LOW, axis], boxes[child + 1, LOW, axis])
                boxes[node, HIGH, axis] = greater(boxes[child, HIGH, axis], boxes[child + 1, HIGH, axis])
            needs_scaling |= is_extreme(greater(abs(boxes[node, LOW, axis]), abs(boxes[node, HIGH, axis])))
    return needs_scaling


@inline
def is_extreme(size: float) -> bool:
    return size > SAFE_MAGNITUDE or 0 < size < 1 / SAFE_MAGNITUDE


def _group_copies(sites: Cloud, nodes: np.ndarray) -> np.ndarray:
    """Sort the leaves of duplicates, and give `TreeArrays.copies`."""
    leaves = nodes[(nodes["child"] == 0) & (nodes["size"] > LEAF)]
    copies = np.zeros(len(sites), np.uint32)
    for start, size in zip(leaves["start"].tolist(), leaves["size"].tolist(), strict=True):
        run = slice(start, start + size)
        labels = sites.labels[run]
        rows = None
        if not sites.is_exact:  # with no errors the low parts tell, even of a pole under many longitudes
            lows, errors = sites.rest[:2, :, run]
            rows = sites.points(np.arange(start, start + size)).stored_rows if errors.any() else lows.T
        if rows is None or (rows == rows[0]).all():
            labels.sort()
            copies[start] = size
            continue
        groups = Copies.among(rows).groups
        order = np.lexsort((labels, groups))
        labels[:] = labels[order]
        sites.rest[:, :, run] = sites.rest[:, :, run][:, :, order]
        sizes = np.bincount(groups)
        copies[start + np.cumsum(sizes) - sizes] = sizes
    return copies
