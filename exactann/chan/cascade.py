"""One cone: a BBD-tree across its axis, whose nodes list their points by height along it.

The children's lists share out their parent's in order, so one binary search at the root places a query in every list
that it visits (Lueker and Willard's cascading), and a conic query costs O(log n).
"""

from typing import NamedTuple

import numpy as np

from exactann.arithmetic.pruning import point_square
from exactann.chan.arithmetics import for_dtype
from exactann.chan.cells import CHILD, START, STOP, Tree, grow
from exactann.chan.morton import rough_order
from exactann.chan.walks import NODE, RANK, REPORTED, RUN, TESTED, VERDICT, cover
from exactann.runtime.jit import axes, inline, kernel, signed, unsigned

_WORTH_ORDERING = 64  # queries
_WAITING = 512  # candidates that are fetched together


class HeightLists(NamedTuple):
    heights: np.ndarray  # (n,), sorted
    offsets: np.ndarray  # (nodes, 2): where each node starts in `entries` and in `left`
    entries: np.ndarray  # int32: positions in the tree, by height
    left: np.ndarray  # a word for each RUN entries: a bit for each that goes left, below the count of earlier ones


class SquaredRadii(NamedTuple):
    """For each query, the squares that `cover` takes."""

    keep: np.ndarray
    report: np.ndarray


class Cylinders(NamedTuple):
    """All that one cone needs, wherever its apex is put."""

    rotation: np.ndarray  # (d, d): the rows across the axis, and then the axis
    tree: Tree
    lists: HeightLists

    @classmethod
    def over(cls, points: np.ndarray, rotation: np.ndarray) -> "Cylinders":
        tree = grow(points @ rotation.T, len(rotation) - 1)
        order = np.argsort(tree.points[:, -1])
        offsets, entries, left = _hand_down(tree.links, order)
        return cls(rotation, tree, HeightLists(tree.points[order, -1], offsets, entries, left))

    def improve(self, queries: np.ndarray, radii: SquaredRadii, found: np.ndarray, squares: np.ndarray) -> int:
        """Replace each query's `found` and `squares` if its cylinder gives a nearer site, and return the cost.

        A reported node gives its entry on each side of a query.
        """
        d = len(self.rotation)
        turned = queries @ self.rotation.T
        order = rough_order(turned, d - 1 if len(turned) > _WORTH_ORDERING else 0)
        return for_dtype(_improve, turned)(axes(d), self.tree, self.lists, turned, order, radii, found, squares)

    @property
    def nbytes(self) -> int:
        return self.tree.nbytes + sum(array.nbytes for array in (self.rotation, *self.lists))


@kernel
def _hand_down(links: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The offsets, entries and left of `HeightLists`, from the root's list."""
    offsets = np.empty((len(links), 2), np.intp)
    total = words = 0
    for node in range(len(links)):
        offsets[node, 0], offsets[node, 1] = total, words
        size = links[node, STOP] - links[node, START]
        total += size
        if links[node, CHILD]:
            words += size // RUN + 1
    entries, left = np.empty(total, np.int32), np.empty(words, np.int64)
    for i in range(len(order)):
        entries[i] = order[i]
    for node in range(len(links)):
        child = links[node, CHILD]
        if not child:
            continue
        size = links[node, STOP] - links[node, START]
        middle = links[child, STOP]
        here, first, second = offsets[node, 0], offsets[child, 0], offsets[child + 1, 0]
        gone_left = 0
        for run in range(size // RUN + 1):
            word = gone_left << RUN
            for i in range(run * RUN, min(size, run * RUN + RUN)):
                position = entries[unsigned(here + i)]
                goes_left = int(position < middle)
                entries[unsigned(first + gone_left if goes_left else second + i - gone_left)] = position
                word |= goes_left << (i - run * RUN)
                gone_left += goes_left
            left[offsets[node, 1] + run] = word
    return offsets, entries, left


@inline
def _rank(heights: np.ndarray, queries: np.ndarray, ranks: np.ndarray) -> int:
    """Raise each rank from 0 to the number of heights below its query's, and return the cost."""
    up = queries.shape[1] - 1
    size = len(heights) + 1
    steps = 0
    while size > 1:
        half = size >> 1
        for query in range(len(queries)):
            ranks[query] += half * int(heights[unsigned(ranks[query] + half - 1)] < queries[query, up])
        size -= half
        steps += 1
    return steps * len(queries)


@kernel
def _improve(
    dims: tuple,
    tree: Tree,
    lists: HeightLists,
    queries: np.ndarray,
    order: np.ndarray,
    radii: SquaredRadii,
    found: np.ndarray,
    squares: np.ndarray,
) -> int:
    """Each stage serves many queries before the next begins, so that their loads from memory overlap."""
    d = len(dims)
    offsets = lists.offsets
    ranks = np.zeros(len(queries), np.intp)
    cost = _rank(lists.heights, queries, ranks)
    visits = np.empty((len(tree.links), 3), np.intp)
    capacity = 2 * len(tree.links) + _WAITING
    askers, places = np.empty(capacity, np.intp), np.empty(capacity, np.intp)  # candidates, as places in the lists
    waiting = 0
    for query in order:
        q = queries[query]
        keep = radii.keep[query]
        count = cover(d - 1, tree, q, keep, radii.report[query], offsets, lists.left, signed(ranks[query]), visits)
        cost += count
        for visit in range(count):
            node, rank, verdict = unsigned(visits[visit, NODE]), visits[visit, RANK], visits[visit, VERDICT]
            start, stop = signed(tree.links[node, START]), signed(tree.links[node, STOP])
            askers[unsigned(waiting)] = askers[unsigned(waiting + 1)] = query
            places[unsigned(waiting)] = offsets[node, 0] + max(rank - 1, 0)
            places[unsigned(waiting + 1)] = offsets[node, 0] + min(rank, stop - start - 1)
            waiting += 2 * int(verdict == REPORTED)
            if verdict == TESTED:
                cost += stop - start
                for i in range(start, stop):
                    square = point_square(d, tree.points, i, q)
                    if square < squares[query] and point_square(d - 1, tree.points, i, q) <= keep:
                        found[query], squares[query] = tree.labels[i], square
        if waiting < _WAITING and query != order[-1]:
            continue
        for j in range(waiting):
            places[j] = lists.entries[unsigned(places[j])]
        for j in range(waiting):
            asker = unsigned(askers[j])
            square = point_square(d, tree.points, places[j], queries[asker])
            if square < squares[asker]:
                found[asker], squares[asker] = tree.labels[places[j]], square
        cost += waiting
        waiting = 0
    return cost
