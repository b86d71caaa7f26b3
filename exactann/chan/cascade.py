"""One cone: a BBD-tree across its axis, whose nodes list their points by height along it.

The children's lists share out their parent's in order, so one binary search at the root places a query in every list
that it visits (Lueker and Willard's cascading), and a conic query costs O(log n).
"""

from typing import NamedTuple

import numpy as np

from exactann.chan.cells import CHILD, START, STOP, Tree, grow
from exactann.chan.walks import NODE, RANK, REPORTED, TESTED, VERDICT, cover, point_square
from exactann.runtime.jit import kernel, signed, unsigned


class Lists(NamedTuple):
    heights: np.ndarray  # (n,), sorted
    offsets: np.ndarray  # (nodes,): where each node's list starts. It has one spare place at its end
    entries: np.ndarray  # int32: positions in the tree, by height
    left: np.ndarray  # int32: how many of the entries before this one go to the first child


class Cylinders(NamedTuple):
    """All that one cone needs, wherever its apex is put."""

    frame: np.ndarray  # (d, d): the rows across the axis, and then the axis
    tree: Tree
    lists: Lists

    @classmethod
    def over(cls, points: np.ndarray, frame: np.ndarray) -> "Cylinders":
        tree = grow(points @ frame.T, len(frame) - 1)
        order = np.argsort(tree.points[:, -1])
        return cls(frame, tree, Lists(tree.points[order, -1], *_hand_down(tree.links, order)))

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (self.frame, *self.tree, *self.lists))


@kernel
def _hand_down(links: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    offsets, total = np.empty(len(links), np.intp), 0
    for node in range(len(links)):
        offsets[node] = total
        total += links[node, STOP] - links[node, START] + 1
    entries, left = np.zeros(total, np.int32), np.zeros(total, np.int32)
    for i in range(len(order)):
        entries[i] = order[i]
    for node in range(len(links)):
        child = links[node, CHILD]
        if child:
            here, first, second, before = offsets[node], offsets[child], offsets[child + 1], 0
            middle = links[child, STOP]
            for i in range(links[node, STOP] - links[node, START]):
                position = entries[unsigned(here + i)]
                entries[unsigned(first + before if position < middle else second + i - before)] = position
                before += int(position < middle)
                left[unsigned(here + i + 1)] = before
    return offsets, entries, left


@kernel
def improve(
    dims: tuple,
    frame: np.ndarray,
    tree: Tree,
    lists: Lists,
    queries: np.ndarray,
    keep: np.ndarray,
    report: np.ndarray,
    found: np.ndarray,
    squares: np.ndarray,
) -> int:
    """Replace each query's `found` and `squares` if its cylinder gives a nearer site, and return the cost.

    `keep` and `report` are the cylinder's two squared radii. A reported node gives its entry on each side of the query.
    """
    d, cost = len(dims), 0
    heights, offsets, entries, left = lists
    q, visits = np.empty(d, queries.dtype), np.empty((len(tree.links), 3), np.intp)
    for query in range(len(queries)):
        for row in range(d):
            total = 0
            for axis in range(d):
                total += frame[row, axis] * queries[query, axis]
            q[row] = total
        rank, size = 0, len(heights)
        while size > 1:
            half = size >> 1
            rank += half * int(heights[unsigned(rank + half - 1)] < q[d - 1])
            size, cost = size - half, cost + 1
        rank += int(heights[unsigned(rank)] < q[d - 1])
        count = cover(d - 1, tree, q, keep[query], report[query], offsets, left, rank, visits)
        site, best, cost = -1, squares[query], cost + count
        for visit in range(count):
            verdict = visits[visit, VERDICT]
            if verdict < REPORTED:
                continue
            node, rank = unsigned(visits[visit, NODE]), signed(visits[visit, RANK])
            start, stop = signed(tree.links[node, START]), signed(tree.links[node, STOP])
            if verdict == TESTED:
                cost += stop - start
                for i in range(start, stop):
                    square = point_square(d, tree.points, i, q)
                    if square < best and point_square(d - 1, tree.points, i, q) <= keep[query]:
                        site, best = i, square
            else:
                cost += 2
                for place in (max(rank - 1, 0), min(rank, stop - start - 1)):
                    i = signed(entries[unsigned(offsets[node] + place)])
                    square = point_square(d, tree.points, i, q)
                    if square < best:
                        site, best = i, square
        if site >= 0:
            found[query], squares[query] = tree.labels[site], best
    return cost
