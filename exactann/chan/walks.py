"""The two walks through a BBD-tree, nearest first and by range, in doubles or in rationals.

Rounding is monotone and every sum runs in one order, so a cell's computed squares bracket those of its points.
"""

import heapq
from typing import Any, NamedTuple

import numpy as np

from exactann.arithmetic.pruning import point_square, reach
from exactann.chan.cells import CHILD, LEAF, START, STOP, WALLS, Tree
from exactann.runtime.jit import inline, kernel, signed, unsigned
from exactann.runtime.lanes import lane_count

NODE, RANK, VERDICT = range(3)  # the columns of `visits`
DROPPED, EXPANDED, REPORTED, TESTED = range(4)  # a TESTED leaf is judged point by point
NO_OFFSETS, NO_LEFT = np.empty((0, 2), np.intp), np.empty(0, np.int64)
RUN = 32  # list entries to a word of `cascade.HeightLists.left`

_CROWD = 64  # the most sites proposed for one query, and
_CROWD_VISITS = 2048  # the most nodes visited to find them


class Limits(NamedTuple):
    """When a nearest-first search gives up."""

    eps_factor: Any  # on a cell whose square is above this times the best
    floor: Any  # altogether, once the best square is below this
    ceiling: Any  # on a cell whose square is above this


@inline
def _gap(boxes: np.ndarray, node: int, axis: int, q: np.ndarray) -> Any:
    return max(boxes[unsigned(node), 0, axis] - q[axis], q[axis] - boxes[unsigned(node), 1, axis], 0)


@inline
def _least_square(k: int, tree: Tree, node: int, q: np.ndarray) -> Any:
    """To the cell. With a hole, that is the least over the slabs around it: the box alone would cost linear time."""
    boxes, hole = tree.boxes, tree.links[unsigned(node), WALLS]
    square = 0
    if not hole:
        for axis in range(k):
            gap = _gap(boxes, node, axis, q)
            square += gap * gap
        return square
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
def _greatest_square(k: int, boxes: np.ndarray, node: int, q: np.ndarray) -> Any:
    square = 0
    for axis in range(k):
        gap = max(q[axis] - boxes[unsigned(node), 0, axis], boxes[unsigned(node), 1, axis] - q[axis])
        square += gap * gap
    return square


@kernel
def nearest_first(
    dims: tuple, tree: Tree, queries: np.ndarray, limits: Limits, log: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """For each query a label and its square, with no point's square below `eps_factor` times it; and a node count.

    The nodes opened go in `log`, if it has room.
    After one dive to a leaf, cells open strictly nearest first and each has a point tried, which bounds their number.
    """
    k = len(dims)
    points, labels, links = tree.points, tree.labels, tree.links
    found, squares = np.empty(len(queries), np.intp), np.empty(len(queries), queries.dtype)
    opened = 0
    heap, passed = [(points[0, 0], 0)], [(points[0, 0], 0)]  # of (square, node); this entry only gives the type
    for query in range(len(queries)):
        q = queries[query]
        node = 0
        diving = True
        site, best = 0, point_square(k, points, 0, q)
        heap.clear()
        passed.clear()
        while True:
            if opened < len(log):
                log[opened] = node
            opened += 1
            child = signed(links[unsigned(node), CHILD])
            if child:
                first, second = _least_square(k, tree, child, q), _least_square(k, tree, child + 1, q)
                nearer = child + int(second < first)
                passed.append((max(first, second), 2 * child + 1 - nearer))
                if diving:
                    node = nearer
                    continue
                passed.append((min(first, second), nearer))
            start, stop = signed(links[unsigned(node), START]), signed(links[unsigned(node), STOP])
            for i in range(start, stop if stop - start <= LEAF else start + 1):
                square = point_square(k, points, i, q)
                if square <= best and (square < best or labels[i] < labels[site]):
                    site, best = i, square
            diving = False
            bound = min(best * limits.eps_factor, limits.ceiling)
            for entry in passed:
                if entry[0] <= bound:
                    heapq.heappush(heap, entry)
            passed.clear()
            if not len(heap) or heap[0][0] > bound or best < limits.floor:
                break
            node = heapq.heappop(heap)[1]
        found[query], squares[query] = labels[site], best
    return found, squares, opened


@inline
def rank_in_first_child(offsets: np.ndarray, left: np.ndarray, node: int, rank: int) -> int:
    word = signed(left[unsigned(offsets[unsigned(node), 1] + rank // RUN)])
    return (word >> RUN) + lane_count(word & ((1 << (rank & (RUN - 1))) - 1))


@inline
def cover(
    k: int,
    tree: Tree,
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
    from `cascade.HeightLists`, a rank in the root's list becomes the rank in each node's.
    """
    visits[0, NODE], visits[0, RANK] = 0, rank
    done, count = 0, 1
    while done < count:
        node, rank = signed(visits[unsigned(done), NODE]), signed(visits[unsigned(done), RANK])
        child = signed(tree.links[unsigned(node), CHILD])
        if _least_square(k, tree, node, q) > keep:
            verdict = DROPPED
        elif _greatest_square(k, tree.boxes, node, q) <= report:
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
def visits_in_range(k: int, tree: Tree, q: np.ndarray, keep: Any, report: Any) -> np.ndarray:
    """The rows that `cover` fills for one query."""
    visits = np.empty((len(tree.links), 3), np.intp)
    return visits[: cover(k, tree, q, keep, report, NO_OFFSETS, NO_LEFT, 0, visits)]


@kernel
def crowds(
    tree: Tree, queries: np.ndarray, rivals: np.ndarray, input_errors: np.ndarray, slack: float, inexact: bool
) -> tuple[np.ndarray, np.ndarray, int]:
    """(queries, labels) of all sites that doubles cannot prove farther than each query's rival; and the cost.

    A query with too many is left out. A leaf of copies counts as its first site, unless the sites are `inexact`.
    """
    k = queries.shape[1]
    capacity = len(queries) * _CROWD + 1
    crowded, labels = np.empty(capacity, np.intp), np.empty(capacity, np.intp)
    visits = np.empty((_CROWD_VISITS, 3), np.intp)
    kept = cost = 0
    for query in range(len(queries)):
        q = queries[query]
        found = kept
        keep = reach(point_square(k, rivals, query, q), input_errors[query], slack)
        count = cover(k, tree, q, keep, keep, NO_OFFSETS, NO_LEFT, 0, visits)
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
