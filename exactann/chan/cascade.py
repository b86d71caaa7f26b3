"""One cone: a BBD-tree across its axis, whose nodes list their points by height along it.

The children's lists share out their parent's in order, so one binary search at the root places a query in every list
that it visits (Lueker and Willard's cascading), and a conic query costs O(log n).
"""

from typing import NamedTuple

import numpy as np

from exactann.chan.cells import CHILD, START, STOP, Tree, grow
from exactann.chan.morton import rough_order
from exactann.chan.tiers import suited
from exactann.chan.walks import NODE, RANK, REPORTED, RUN, TESTED, VERDICT, cover, point_square
from exactann.runtime.jit import axes, inline, kernel, signed, unsigned

_WORTH_ORDERING = 64  # queries
_WAITING = 512  # candidates that are fetched together


class Lists(NamedTuple):
    heights: np.ndarray  # (n,), sorted
    offsets: np.ndarray  # (nodes, 2): where each node starts in `entries` and in `left`
    entries: np.ndarray  # int32: positions in the tree, by height
    left: np.ndarray  # a word for each RUN entries: a bit for each that goes left, below the count of earlier ones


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

    def improve(self, queries: np.ndarray, radii: list[np.ndarray], found: np.ndarray, squares: np.ndarray) -> int:
        """Replace each query's `found` and `squares` if its cylinder gives a nearer site, and return the cost.

        `radii` are the squares `keep` and `report` of `cover`. A reported node gives its entry on each side of a query.
        """
        turned, d, (keep, report) = queries @ self.frame.T, len(self.frame), radii
        order = rough_order(turned, d - 1 if len(turned) > _WORTH_ORDERING else 0)
        return suited(_improve, turned)(axes(d), self.tree, self.lists, turned, order, keep, report, found, squares)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (self.frame, *self.tree, *self.lists))


@kernel
def _hand_down(links: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    offsets, total, words = np.empty((len(links), 2), np.intp), 0, 0
    for node in range(len(links)):
        size, offsets[node, 0], offsets[node, 1] = links[node, STOP] - links[node, START], total, words
        total, words = total + size, words + (size // RUN + 1 if links[node, CHILD] else 0)
    entries, left = np.empty(total, np.int32), np.empty(words, np.int64)
    for i in range(len(order)):
        entries[i] = order[i]
    for node in range(len(links)):
        child, size, before = links[node, CHILD], links[node, STOP] - links[node, START], 0
        if not child:
            continue
        here, first, second, middle = offsets[node, 0], offsets[child, 0], offsets[child + 1, 0], links[child, STOP]
        for run in range(size // RUN + 1):
            word = before << RUN
            for i in range(run * RUN, min(size, run * RUN + RUN)):
                position = entries[unsigned(here + i)]
                goes = int(position < middle)
                entries[unsigned(first + before if goes else second + i - before)] = position
                word, before = word | goes << (i - run * RUN), before + goes
            left[offsets[node, 1] + run] = word
    return offsets, entries, left


@inline
def _rank(heights: np.ndarray, queries: np.ndarray, ranks: np.ndarray) -> int:
    """Raise each rank from 0 to the number of heights below its query's, and return the cost."""
    size, steps, up = len(heights) + 1, 0, queries.shape[1] - 1
    while size > 1:
        half = size >> 1
        for query in range(len(queries)):
            ranks[query] += half * int(heights[unsigned(ranks[query] + half - 1)] < queries[query, up])
        size, steps = size - half, steps + 1
    return steps * len(queries)


@kernel
def _improve(
    dims: tuple,
    tree: Tree,
    lists: Lists,
    queries: np.ndarray,
    order: np.ndarray,
    keep: np.ndarray,
    report: np.ndarray,
    found: np.ndarray,
    squares: np.ndarray,
) -> int:
    """Each stage serves many queries before the next begins, so that their loads from memory overlap."""
    d, (heights, offsets, entries, left) = len(dims), lists
    ranks = np.zeros(len(queries), np.intp)
    cost = _rank(heights, queries, ranks)
    visits, waiting = np.empty((len(tree.links), 3), np.intp), 0
    room = 2 * len(tree.links) + _WAITING
    owners, places = np.empty(room, np.intp), np.empty(room, np.intp)
    for query in order:
        q = queries[query]
        count = cover(d - 1, tree, q, keep[query], report[query], offsets, left, signed(ranks[query]), visits)
        cost += count
        for visit in range(count):
            node, rank, verdict = unsigned(visits[visit, NODE]), visits[visit, RANK], visits[visit, VERDICT]
            start, stop = signed(tree.links[node, START]), signed(tree.links[node, STOP])
            owners[unsigned(waiting)] = owners[unsigned(waiting + 1)] = query
            places[unsigned(waiting)] = offsets[node, 0] + max(rank - 1, 0)
            places[unsigned(waiting + 1)] = offsets[node, 0] + min(rank, stop - start - 1)
            waiting += 2 * int(verdict == REPORTED)
            if verdict == TESTED:
                cost += stop - start
                for i in range(start, stop):
                    square = point_square(d, tree.points, i, q)
                    if square < squares[query] and point_square(d - 1, tree.points, i, q) <= keep[query]:
                        found[query], squares[query] = tree.labels[i], square
        if waiting < _WAITING and query != order[-1]:
            continue
        for j in range(waiting):
            places[j] = entries[unsigned(places[j])]
        for j in range(waiting):
            owner = unsigned(owners[j])
            square = point_square(d, tree.points, places[j], queries[owner])
            if square < squares[owner]:
                found[owner], squares[owner] = tree.labels[places[j]], square
        waiting, cost = 0, cost + waiting
    return cost
