"""The arrays and kernels of a balanced box-decomposition tree, in doubles or in rationals.

A *cell* is a dyadic box (see `morton.py`), less at most one box inside it, its *hole*. A *location* is a place that one
or more points share. The points are sorted in Z-order, which gives a compressed binary trie of their locations. Each
cell is then divided at a box of that trie, and its two children share out its points. Every three levels leave at most
2/3 of a cell's locations, so the depth is O(log n) at any spread. A leaf holds at most LEAF points, unless they are all
copies of one, which then stand in order of index.

`range_search` is the approximate range query. The search for a (1+ε)-neighbour is in `wide.py`.

References: Arya, Mount, Netanyahu, Silverman and Wu, "An optimal algorithm for approximate nearest neighbor searching
in fixed dimensions" (1998). Arya and Mount, "Approximate range searching" (2000).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from exactann.arithmetic.bounds import point_square, pruning_threshold
from exactann.chan.base import for_dtype
from exactann.chan.morton import axis_rank, point_rank, z_sort
from exactann.metrics.base import greatest_straight_gap, least_straight_gap
from exactann.runtime.jit import inline, kernel, signed, unsigned
from exactann.runtime.simd import lane_count

LEAF = 16
MAX_POINTS = 2**30

CHILD, START, STOP, WALLS = range(4)  # the columns of `links`. The children are CHILD and CHILD + 1; a leaf has 0
OUTER, INNER = range(2)  # a cell's box, and its hole
NO_BOX = -1

NODE, RANK, VERDICT = range(3)  # the columns of the `visits` of a range query
DROPPED, EXPANDED, REPORTED, TESTED = range(4)  # the verdicts. A TESTED leaf is judged point by point

PER_WORD = 32  # list entries to each word of `left` in `cones.HeightLists`
NO_OFFSETS, NO_LEFT = np.empty((0, 2), np.intp), np.empty(0, np.int64)  # for a tree without such lists

_CROWD = 64  # the most sites that are proposed for one query
_CROWD_VISITS = 2048  # the most nodes that are visited to find them


class CellTree(NamedTuple):
    """A tree on the first k coordinates of some points, in doubles or in rationals."""

    points: np.ndarray  # (n, at least k), in the order of the leaves
    labels: np.ndarray  # (n,): the row that each was given in
    links: np.ndarray  # (nodes, 4) int32. WALLS is 0 for a cell with no hole
    boxes: np.ndarray  # (nodes, 2, k): the least and greatest coordinates of the cell's points
    walls: np.ndarray  # (1 + holes, 2, k): the points' nearest coordinates below and above a hole, or ±infinity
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
    links: np.ndarray  # as in `CellTree`
    boxes: np.ndarray  # (nodes, 2): the OUTER and the INNER box in the trie, or NO_BOX
    leaf_order: np.ndarray  # the points' places in Z-order, in the order of the leaves
    location_starts: np.ndarray  # where each location's points then start


def grow(points: np.ndarray, k: int, leaf: int | None = None) -> CellTree:
    """The tree on one or more points, in O(n log n) time. `leaf` stands in for LEAF."""
    if len(points) > MAX_POINTS:
        raise ValueError(f"{len(points):,} points are past a BBD-tree's limit of {MAX_POINTS:,}")
    z_order = z_sort(points, k)
    gaps = np.flatnonzero(z_order.ranks != point_rank(k))
    trie = _trie(z_order.ranks[gaps])
    cells = _divide_cells(trie, np.concatenate([[0], gaps + 1, [len(points)]]), leaf or LEAF)
    labels = z_order.order[cells.leaf_order]
    ranks = np.append(z_order.ranks[gaps], point_rank(k))[np.minimum(cells.boxes, len(gaps))]
    inside = np.where(cells.boxes == NO_BOX, NO_BOX, cells.location_starts[trie.spans[cells.boxes, 0]])
    walls = np.empty((cells.links[:, WALLS].max() + 1, 2, k), points.dtype)
    walls[:, 0], walls[:, 1] = -math.inf, math.inf
    tree = CellTree(
        points=points.take(labels, axis=0),
        labels=labels,
        links=cells.links.copy(),
        boxes=np.empty((len(cells.links), 2, k), points.dtype),
        walls=walls,
        outlines=np.stack([inside, ranks], axis=2),
    )
    for_dtype(_fit_boxes, points)(k, tree)
    return tree


@kernel
def _trie(ranks: np.ndarray) -> _Trie:
    """The trie, from the rank of the least box about each two adjacent locations. It is their Cartesian tree."""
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
    """Whether there is a hole, and it lies in the box."""
    return hole != NO_BOX and spans[box, 0] <= spans[hole, 0] and spans[hole, 1] <= spans[box, 1]


@inline
def _locations(spans: np.ndarray, box: int, hole: int) -> int:
    """How many locations are in the box and not in the hole."""
    return spans[box, 1] - spans[box, 0] - (spans[hole, 1] - spans[hole, 0] if _holds(spans, box, hole) else 0)


@inline
def _divide(halves: np.ndarray, spans: np.ndarray, outer: int, hole: int) -> int:
    """The box that parts a cell in two.

    That is the *centroid box*, which holds between a third and two thirds of the cell's locations. If the cell's hole
    lies outside it, a box on the way down to it is taken instead, so that each part has at most one hole.
    """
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
def _divide_cells(trie: _Trie, starts: np.ndarray, leaf: int) -> _Cells:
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
        if hole != NO_BOX:
            holes += 1
            links[node, WALLS] = holes
        if stop - start <= leaf or _locations(spans, outer, hole) == 1:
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
def _fit_boxes(k: int, tree: CellTree) -> None:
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


# The searches. Rounding is monotone and every sum runs in one order, so the computed squared distances to a cell
# bracket those to its points.


@inline
def _gap(boxes: np.ndarray, node: int, axis: int, q: np.ndarray) -> Any:
    """The distance from q to the cell's bounding box along one axis."""
    low, high = boxes[unsigned(node), 0, axis], boxes[unsigned(node), 1, axis]
    return least_straight_gap(None, axis, low, high, q[axis], q[axis])


@inline
def least_square(k: int, tree: CellTree, node: int, q: np.ndarray) -> Any:
    """The squared distance from q to the cell."""
    hole = tree.links[unsigned(node), WALLS]
    if hole:
        return _least_square_around_hole(k, tree, signed(node), signed(hole), q)
    square = 0
    for axis in range(k):
        gap = _gap(tree.boxes, node, axis, q)
        square = square + gap * gap if axis else gap * gap
    return square


@inline
def _least_square_around_hole(k: int, tree: CellTree, node: int, hole: int, q: np.ndarray) -> Any:
    """The least squared distance to any of the slabs around the hole.

    If the hole were ignored, a query inside many nested holes would open them all.
    """
    boxes = tree.boxes
    least = -1
    for face in range(2 * k):
        across, side = face >> 1, face & 1
        wall = tree.walls[hole, side, across]
        if boxes[node, 0, across] <= wall <= boxes[node, 1, across]:
            depth = wall - q[across] if side else q[across] - wall
            square = 0
            for axis in range(k):
                gap = max(_gap(boxes, node, axis, q), depth if axis == across else 0)
                square += gap * gap
            least = square if least < 0 else min(least, square)
    return least


@inline
def greatest_square(k: int, boxes: np.ndarray, node: int, q: np.ndarray) -> Any:
    """The squared distance from q to the farthest corner of the cell's bounding box."""
    square = 0
    for axis in range(k):
        low, high = boxes[unsigned(node), 0, axis], boxes[unsigned(node), 1, axis]
        gap = greatest_straight_gap(None, axis, low, high, q[axis], q[axis])
        square += gap * gap
    return square


@inline
def rank_in_first_child(offsets: np.ndarray, left: np.ndarray, node: int, rank: int) -> int:
    """How many of the first `rank` entries of a node's list go to its first child."""
    word = signed(left[unsigned(offsets[unsigned(node), 1] + rank // PER_WORD)])
    return (word >> PER_WORD) + lane_count(word & ((1 << (rank & (PER_WORD - 1))) - 1))


@inline
def range_search(
    k: int,
    tree: CellTree,
    q: np.ndarray,
    keep: Any,
    report: Any,
    offsets: np.ndarray,
    left: np.ndarray,
    rank: int,
    visits: np.ndarray,
) -> int:
    """The range query: drop cells beyond the square `keep`, and report those within the square `report`.

    It fills rows of `visits`, level by level, and returns how many; or 0 if they run out. With `offsets` and `left`
    from `cones.HeightLists`, a rank in the root's list becomes the rank in each node's.
    """
    visits[0, NODE], visits[0, RANK] = 0, rank
    done, count = 0, 1
    while done < count:
        node, rank = signed(visits[unsigned(done), NODE]), signed(visits[unsigned(done), RANK])
        child = signed(tree.links[unsigned(node), CHILD])
        if least_square(k, tree, node, q) > keep:
            verdict = DROPPED
        elif greatest_square(k, tree.boxes, node, q) <= report:
            verdict = REPORTED
        elif not child:
            verdict = TESTED
        elif count + 2 > len(visits):
            return 0
        else:
            verdict = EXPANDED
            before = rank_in_first_child(offsets, left, node, rank) if len(left) else 0
            visits[unsigned(count), NODE], visits[unsigned(count), RANK] = child, before
            visits[unsigned(count + 1), NODE], visits[unsigned(count + 1), RANK] = child + 1, rank - before
            count += 2
        visits[unsigned(done), VERDICT] = verdict
        done += 1
    return count


@kernel
def visits_in_range(k: int, tree: CellTree, q: np.ndarray, keep: Any, report: Any) -> np.ndarray:
    """The rows that `range_search` fills for one query."""
    visits = np.empty((len(tree.links), 3), np.intp)
    return visits[: range_search(k, tree, q, keep, report, NO_OFFSETS, NO_LEFT, 0, visits)]


@kernel
def crowds(
    tree: CellTree, queries: np.ndarray, rivals: np.ndarray, input_errors: np.ndarray, slack: float, inexact: bool
) -> tuple[np.ndarray, np.ndarray, int]:
    """Each query's *crowd*: all sites that doubles cannot prove to be farther than its rival. Also the cost.

    The result is pairs of a query's row and a site's label. A query with too large a crowd is left out. A leaf of
    copies counts as its first site, unless the sites are `inexact`.
    """
    k = queries.shape[1]
    capacity = len(queries) * _CROWD + 1
    crowded, labels = np.empty(capacity, np.intp), np.empty(capacity, np.intp)
    visits = np.empty((_CROWD_VISITS, 3), np.intp)
    kept = cost = 0
    for query in range(len(queries)):
        q = queries[query]
        found = kept
        keep = pruning_threshold(point_square(k, rivals, query, q), input_errors[query], slack)
        count = range_search(k, tree, q, keep, keep, NO_OFFSETS, NO_LEFT, 0, visits)
        cost += count if count else len(visits)
        for visit in range(count):
            if visits[visit, VERDICT] < REPORTED:
                continue
            node = visits[visit, NODE]
            start, stop = signed(tree.links[node, START]), signed(tree.links[node, STOP])
            are_copies = stop - start > LEAF and not tree.links[node, CHILD]
            for i in range(start, start + 1 if are_copies and not inexact else stop):
                if found - kept > _CROWD:
                    break
                crowded[found], labels[found] = query, tree.labels[i]
                found += int(point_square(k, tree.points, i, q) <= keep)
                cost += 1
        if found - kept <= _CROWD:
            kept = found
    return crowded[:kept], labels[:kept], cost
