"""Building a BBD-tree. A cell is a dyadic box, less at most one box inside it; its two children share out its points.

Three levels leave at most 2/3 of a cell's distinct locations, so the depth is O(log n) at any spread.
A leaf holds at most LEAF points, unless they are all copies of one, which then stand in order of index.
"""

import math
from typing import NamedTuple

import numpy as np

from exactann.chan.arithmetics import for_dtype
from exactann.chan.dyadic import axis_rank, point_rank, z_sort
from exactann.runtime.jit import inline, kernel, signed

LEAF = 16
MAX_POINTS = 2**30
CHILD, START, STOP, WALLS = range(4)  # the columns of `links`. The children are CHILD and CHILD + 1; a leaf has 0
OUTER, INNER = range(2)
NO_BOX = -1


class Tree(NamedTuple):
    """A tree on the first k coordinates of some points, in doubles or in rationals."""

    points: np.ndarray  # (n, at least k), in the order of the leaves
    labels: np.ndarray  # (n,): the row that each was given in
    links: np.ndarray  # (nodes, 4) int32. WALLS is 0 for a leaf, and for a cell with no hole
    boxes: np.ndarray  # (nodes, 2, k): the least and greatest coordinates of the cell's points
    walls: np.ndarray  # (1 + holes, 2, k): the nearest coordinates below and above a hole's; infinite where none is
    outlines: np.ndarray  # (nodes, 2, 2): for OUTER and INNER, a position in that box or NO_BOX, and its rank

    def positions(self, node: int) -> range:
        return range(self.links[node, START], self.links[node, STOP])

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)


class _Trie(NamedTuple):
    """The least boxes about runs of distinct locations, in Z-order.

    Box g is cut between locations g and g + 1. Box len(halves) + i is location i alone.
    """

    root: int
    halves: np.ndarray  # (boxes that are cut, 2)
    spans: np.ndarray  # (boxes, 2): the range of locations in each


class _Cells(NamedTuple):
    links: np.ndarray  # as in `Tree`
    boxes: np.ndarray  # (nodes, 2): the OUTER and the INNER box in the trie, or NO_BOX
    leaf_order: np.ndarray  # the points' places in Z-order, in the order of the leaves
    location_starts: np.ndarray  # where each location's points then start


def grow(points: np.ndarray, k: int) -> Tree:
    """The tree on one or more points, in O(n log n) time."""
    if len(points) > MAX_POINTS:
        raise ValueError(f"{len(points):,} points are past a BBD-tree's limit of {MAX_POINTS:,}")
    z_order = z_sort(points, k)
    gaps = np.flatnonzero(z_order.ranks != point_rank(k))
    trie = _trie(z_order.ranks[gaps])
    cells = _carve(trie, np.concatenate([[0], gaps + 1, [len(points)]]))
    labels = z_order.order[cells.leaf_order]
    ranks = np.append(z_order.ranks[gaps], point_rank(k))[np.minimum(cells.boxes, len(gaps))]
    inside = np.where(cells.boxes == NO_BOX, NO_BOX, cells.location_starts[trie.spans[cells.boxes, 0]])
    walls = np.empty((cells.links[:, WALLS].max() + 1, 2, k), points.dtype)
    walls[:, 0], walls[:, 1] = -math.inf, math.inf
    tree = Tree(
        points=points.take(labels, axis=0),
        labels=labels,
        links=cells.links.copy(),
        boxes=np.empty((len(cells.links), 2, k), points.dtype),
        walls=walls,
        outlines=np.stack([inside, ranks], axis=2),
    )
    for_dtype(_enclose, points)(k, tree)
    return tree


@kernel
def _trie(ranks: np.ndarray) -> _Trie:
    cuts = len(ranks)
    halves, spans = np.empty((cuts, 2), np.int32), np.empty((2 * cuts + 1, 2), np.int32)
    unclosed = np.empty(cuts, np.int32)  # a stack of the boxes whose upper half is still growing
    depth = box = 0
    for gap in range(cuts + 1):
        box = cuts + gap
        spans[box, 0], spans[box, 1] = gap, gap + 1
        while depth and (gap == cuts or ranks[unclosed[depth - 1]] < ranks[gap]):
            depth -= 1
            halves[unclosed[depth], 1] = box
            box = unclosed[depth]
            spans[box, 1] = gap + 1
        if gap < cuts:
            halves[gap, 0] = box
            spans[gap, 0] = spans[box, 0]
            unclosed[depth] = gap
            depth += 1
    return _Trie(box, halves, spans)


@inline
def _holds(spans: np.ndarray, box: int, hole: int) -> bool:
    return hole != NO_BOX and spans[box, 0] <= spans[hole, 0] and spans[hole, 1] <= spans[box, 1]


@inline
def _locations(spans: np.ndarray, box: int, hole: int) -> int:
    return spans[box, 1] - spans[box, 0] - (spans[hole, 1] - spans[hole, 0] if _holds(spans, box, hole) else 0)


@inline
def _divide(halves: np.ndarray, spans: np.ndarray, outer: int, hole: int) -> int:
    """The box that parts a cell in two: the centroid box, or else the way to it that leaves each part one hole."""
    total = _locations(spans, outer, hole)
    box = fork = outer
    while 3 * _locations(spans, box, hole) > 2 * total:
        if _holds(spans, box, hole):
            fork = box
        low, high = halves[box, 0], halves[box, 1]
        box = low if _locations(spans, low, hole) >= _locations(spans, high, hole) else high
    if hole == NO_BOX or _holds(spans, box, hole):
        return box
    if fork != outer:
        return fork
    return halves[outer, 0] if _holds(spans, halves[outer, 0], hole) else halves[outer, 1]


@kernel
def _carve(trie: _Trie, starts: np.ndarray) -> _Cells:
    """Divide cells until all are leaves. In Z-order, the points of location i are at starts[i]:starts[i + 1].

    Every step is a shrink to a box. A shrink to one half of the outer box is a split, and leaves no hole.
    """
    halves, spans = trie.halves, trie.spans
    links, cells = np.empty((len(spans), 4), np.int32), np.empty((len(spans), 2), np.int32)
    leaf_order, location_starts = np.empty(starts[-1], np.intp), np.empty(len(starts) - 1, np.intp)
    links[0, START], links[0, STOP] = 0, starts[-1]
    cells[0, OUTER], cells[0, INNER] = trie.root, NO_BOX
    pending = [0]
    nodes, holes = 1, 0
    while len(pending):
        node = pending.pop()
        outer, hole = cells[node, OUTER], cells[node, INNER]
        start, stop = signed(links[node, START]), links[node, STOP]
        links[node, CHILD] = links[node, WALLS] = 0
        if stop - start <= LEAF or _locations(spans, outer, hole) == 1:
            location = spans[outer, 0]
            while start < stop:
                if hole != NO_BOX and location == spans[hole, 0]:
                    location = spans[hole, 1]
                location_starts[location] = start
                for point in range(starts[location], starts[location + 1]):
                    leaf_order[start] = point
                    start += 1
                location += 1
            continue
        box = _divide(halves, spans, outer, hole)
        middle = start + starts[spans[box, 1]] - starts[spans[box, 0]]
        if hole != NO_BOX:
            middle -= starts[spans[hole, 1]] - starts[spans[hole, 0]]
            holes += 1
            links[node, WALLS] = holes
        links[node, CHILD] = nodes
        for big, small, first, last in ((box, hole, start, middle), (outer, box, middle, signed(stop))):
            split = small != NO_BOX and (small == halves[big, 0] or small == halves[big, 1])
            cells[nodes, OUTER] = halves[big, 0] + (halves[big, 1] - small) if split else big
            cells[nodes, INNER] = NO_BOX if split else small
            links[nodes, START], links[nodes, STOP] = first, last
            pending.append(nodes)
            nodes += 1
    return _Cells(links[:nodes], cells[:nodes], leaf_order, location_starts)


@kernel
def _enclose(k: int, tree: Tree) -> None:
    """Fit each box and each hole's walls to the cell's points. It only compares, so nothing is rounded."""
    points, links, boxes, walls = tree.points, tree.links, tree.boxes, tree.walls
    for node in range(len(links) - 1, -1, -1):
        child, hole = links[node, CHILD], links[node, WALLS]
        start, stop = links[node, START], links[node, STOP]
        for axis in range(k):
            if child:
                low = min(boxes[child, 0, axis], boxes[child + 1, 0, axis])
                high = max(boxes[child, 1, axis], boxes[child + 1, 1, axis])
            else:
                low = high = points[start, axis]
                for i in range(start + 1, stop):
                    low, high = min(low, points[i, axis]), max(high, points[i, axis])
            boxes[node, 0, axis], boxes[node, 1, axis] = low, high
            if hole:
                inside = points[tree.outlines[node, INNER, 0], axis]
                rank = tree.outlines[node, INNER, 1]
                for i in range(start, stop):
                    x = points[i, axis]
                    if walls[hole, 0, axis] < x < walls[hole, 1, axis] and axis_rank(k, axis, x, inside) > rank:
                        walls[hole, int(x > inside), axis] = x
