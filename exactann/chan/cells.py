"""Building a BBD-tree. A cell is a dyadic box, less at most one box inside it; its two children share out its points.

Three levels leave at most 2/3 of a cell's distinct locations, so the depth is O(log n) at any spread.
A leaf holds at most LEAF points, unless it is a pile: one location, whose points stand in order of index.
"""

import math
from typing import NamedTuple

import numpy as np

from exactann.chan.dyadic import axis_rank, point_rank, z_sort
from exactann.chan.tiers import suited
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


def grow(points: np.ndarray, k: int) -> Tree:
    """The tree on one or more points, in O(n log n) time."""
    if len(points) > MAX_POINTS:
        raise ValueError(f"{len(points):,} points are past a BBD-tree's limit of {MAX_POINTS:,}")
    order, ranks = z_sort(points, k)
    gaps = np.flatnonzero(ranks != point_rank(k))
    starts, ranks = np.concatenate([[0], gaps + 1, [len(points)]]), ranks[gaps]
    root, halves, spans = _trie(ranks)
    links, cells, moved, places = _carve(root, halves, spans, starts)
    labels = order[moved]
    points, ranks = points.take(labels, axis=0), np.append(ranks, point_rank(k))
    inside = np.where(cells == NO_BOX, NO_BOX, places[spans[cells, 0]])
    outlines = np.stack([inside, ranks[np.minimum(cells, len(gaps))]], axis=2)
    boxes = np.empty((len(links), 2, k), points.dtype)
    walls = np.empty((links[:, WALLS].max() + 1, 2, k), points.dtype)
    walls[:, 0], walls[:, 1] = -math.inf, math.inf
    tree = Tree(points, labels, links.copy(), boxes, walls, outlines)
    suited(_enclose, points)(k, tree)
    return tree


@kernel
def _trie(ranks: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
    """The least boxes about runs of locations: the root, each box's two halves, and the span of locations in each.

    Box g is cut between locations g and g + 1. Box len(ranks) + i is location i alone.
    """
    cuts = len(ranks)
    halves, spans = np.empty((cuts, 2), np.int32), np.empty((2 * cuts + 1, 2), np.int32)
    unclosed, depth, box = np.empty(cuts, np.int32), 0, 0
    for gap in range(cuts + 1):
        box = cuts + gap
        spans[box, 0], spans[box, 1] = gap, gap + 1
        while depth and (gap == cuts or ranks[unclosed[depth - 1]] < ranks[gap]):
            depth -= 1
            halves[unclosed[depth], 1], box = box, unclosed[depth]
            spans[box, 1] = gap + 1
        if gap < cuts:
            halves[gap, 0], spans[gap, 0], unclosed[depth] = box, spans[box, 0], gap
            depth += 1
    return box, halves, spans


@inline
def _holds(spans: np.ndarray, box: int, hole: int) -> bool:
    return hole != NO_BOX and spans[box, 0] <= spans[hole, 0] and spans[hole, 1] <= spans[box, 1]


@inline
def _locations(spans: np.ndarray, box: int, hole: int) -> int:
    return spans[box, 1] - spans[box, 0] - (spans[hole, 1] - spans[hole, 0] if _holds(spans, box, hole) else 0)


@inline
def _divide(halves: np.ndarray, spans: np.ndarray, outer: int, hole: int) -> int:
    """The box that parts a cell in two: the centroid box, or else the way to it that leaves each part one hole."""
    total, box, fork = _locations(spans, outer, hole), outer, outer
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
def _carve(
    root: int, halves: np.ndarray, spans: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The links, each node's two boxes, the points in the order of the leaves, and where each location then starts.

    Every step is a shrink to a box. A shrink to one half of the outer box is a split, and leaves no hole.
    """
    links, cells = np.empty((len(spans), 4), np.int32), np.empty((len(spans), 2), np.int32)
    moved, places = np.empty(starts[-1], np.intp), np.empty(len(starts) - 1, np.intp)
    links[0, START], links[0, STOP], cells[0, OUTER], cells[0, INNER] = 0, starts[-1], root, NO_BOX
    pending, nodes, holes = [0], 1, 0
    while len(pending):
        node = pending.pop()
        outer, hole, start, stop = cells[node, OUTER], cells[node, INNER], signed(links[node, START]), links[node, STOP]
        links[node, CHILD] = links[node, WALLS] = 0
        if stop - start <= LEAF or _locations(spans, outer, hole) == 1:
            location = spans[outer, 0]
            while start < stop:
                if hole != NO_BOX and location == spans[hole, 0]:
                    location = spans[hole, 1]
                places[location] = start
                for point in range(starts[location], starts[location + 1]):
                    moved[start] = point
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
    return links[:nodes], cells[:nodes], moved, places


@kernel
def _enclose(k: int, tree: Tree) -> None:
    """Fit each box and each hole's walls to the cell's points. It only compares, so nothing is rounded."""
    points, _, links, boxes, walls, outlines = tree
    for node in range(len(links) - 1, -1, -1):
        child, start, stop, hole = links[node, CHILD], links[node, START], links[node, STOP], links[node, WALLS]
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
                inside, rank = points[outlines[node, INNER, 0], axis], outlines[node, INNER, 1]
                for i in range(start, stop):
                    x = points[i, axis]
                    if walls[hole, 0, axis] < x < walls[hole, 1, axis] and axis_rank(k, axis, x, inside) > rank:
                        walls[hole, int(x > inside), axis] = x
