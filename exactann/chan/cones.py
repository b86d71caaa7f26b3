"""`ConeIndex`: a (1+ε)-neighbour from O(ε^(−(d−1)/2)) cones, each searched in O(log n).

Narrow double cones, of half-angle arcsin δ, cover every direction from the query. Given a hint r, the cone that holds
the nearest site p has it in a cylinder of radius δr about its axis. The site of that cylinder that is nearest along the
axis is no farther than p along it, and is within 2δr across it.

Each cone has a BBD-tree on the sites' projections across its axis, and each node lists its sites by *height* along the
axis. The children's lists share out their parent's in order. So one binary search at the root places a query in every
list that it visits (fractional cascading), and a range query across the axis finds the cylinder's nodes.

To save memory, most nodes store only a bit for each entry, which says to which child it goes. An entry is read by
following those bits down a few levels, to a node that stores its list or to a leaf, whose sites stand in order of
height.

References: Chan, "Approximate nearest neighbor queries revisited" (1998). Chazelle, "A functional approach to data
structures and its use in multidimensional searching" (1988).
"""

import math
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import point_square
from exactann.arithmetic.numbers import binary_exponent, fraction, non_negative, round_to_nearest, round_up
from exactann.chan import formulas
from exactann.chan.base import Attempt, FilteredIndex, Journal, Proposal, coordinates, for_dtype, rational_bytes
from exactann.chan.bbd import HINT_EPS, trusted
from exactann.chan.bbd_tree import (
    CHILD,
    NODE,
    RANK,
    REPORTED,
    RUN,
    START,
    STOP,
    VERDICT,
    CellTree,
    grow,
    range_search,
    rank_in_first_child,
)
from exactann.chan.directions import Axis, DirectionalIndex, rotation
from exactann.chan.morton import rough_order
from exactann.chan.steps import Cone, Hint
from exactann.points.cloud import Cloud
from exactann.runtime.fpmode import standard_mode
from exactann.runtime.jit import axes, inline, kernel, signed, unsigned
from exactann.runtime.progress import bar
from exactann.runtime.threads import checkpoint

_WORTH_ORDERING = 64  # queries
_LISTED_LEVELS = 8  # one level in this many stores its lists
_NOT_LISTED = -1
_LARGEST = 2.0**500  # coordinates are clipped here: no product overflows, and no trusted query comes near
_OVERHEAD = 2048  # bytes of Python objects for each cone
_HINT_MARGIN = formulas.longest(formulas.search_tolerance(HINT_EPS)) ** 2  # a computed square times this is a true r²


class HeightLists(NamedTuple):
    """Each node's sites, sorted by their height along the axis."""

    heights: np.ndarray  # (n,): those of the root's list
    offsets: np.ndarray  # (nodes, 2): where each node starts in `entries`, or _NOT_LISTED; and in `left`
    entries: np.ndarray  # int32: positions in the tree, by height
    left: np.ndarray  # a word for each RUN entries: a bit for each that goes left, below the count of earlier ones


class SquaredRadii(NamedTuple):
    """For each query, the squared radii that `range_search` takes."""

    keep: np.ndarray
    report: np.ndarray


class Cylinders(NamedTuple):
    """The structure of one cone. It serves a cylinder of any radius about any line parallel to the axis."""

    rotation: np.ndarray  # (d, d): the rows across the axis, and then the axis
    tree: CellTree
    lists: HeightLists

    @classmethod
    def over(cls, points: np.ndarray, rotation: np.ndarray) -> "Cylinders":
        tree = grow(points @ rotation.T, len(rotation) - 1)
        order = np.argsort(tree.points[:, -1])
        heights = tree.points[order, -1]
        offsets, entries, left, by_height = _cascade(tree.links, order)
        points, labels = tree.points.take(by_height, axis=0), tree.labels[by_height].astype(np.int32)
        tree = tree._replace(points=points, labels=labels, outlines=np.empty((0, 2, 2), np.intp))  # no trace shows them
        return cls(rotation, tree, HeightLists(heights, offsets, entries, left))

    def improve(self, queries: np.ndarray, radii: SquaredRadii, found: np.ndarray, squares: np.ndarray) -> int:
        """Replace each query's `found` and `squares` if its cylinder gives a nearer site, and return the cost.

        A reported node gives its entry on each side of a query.
        """
        d = len(self.rotation)
        rotated = queries @ self.rotation.T
        order = rough_order(rotated, d - 1 if len(rotated) > _WORTH_ORDERING else 0)
        return for_dtype(_improve, rotated)(axes(d), self.tree, self.lists, rotated, order, radii, found, squares)

    @property
    def nbytes(self) -> int:
        return self.tree.nbytes + sum(array.nbytes for array in (self.rotation, *self.lists))


@kernel
def _cascade(links: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The offsets, entries and left of `HeightLists`, from the root's list; and all the leaves' lists, end to end.

    The sites are to be moved into that last order, and the entries name their positions after the move.
    """
    offsets, depths = np.full((len(links), 2), _NOT_LISTED), np.zeros(len(links), np.intp)
    total = words = 0
    for node in range(len(links)):  # parents come before their children
        child, size = links[node, CHILD], links[node, STOP] - links[node, START]
        if child:
            depths[child] = depths[child + 1] = depths[node] + 1
            offsets[node, 1] = words
            words += size // RUN + 1
            if node and depths[node] % _LISTED_LEVELS == 0:
                offsets[node, 0] = total
                total += size
    entries, left = np.empty(total, np.int32), np.empty(words, np.int64)
    lists, spare = order.copy(), np.empty_like(order)  # each node's list is lists[start:stop], until it is split
    for node in range(len(links)):
        if links[node, CHILD]:
            start, stop = signed(links[node, START]), signed(links[node, STOP])
            for i in range(stop - start if offsets[node, 0] != _NOT_LISTED else 0):
                entries[offsets[node, 0] + i] = lists[start + i]
            _split(lists, spare, start, signed(links[links[node, CHILD], STOP]), stop, left[offsets[node, 1] :])
    for position in range(len(lists)):
        spare[lists[position]] = position
    for i in range(total):
        entries[i] = spare[entries[i]]
    return offsets, entries, left, lists


@inline
def _split(lists: np.ndarray, spare: np.ndarray, start: int, middle: int, stop: int, left: np.ndarray) -> None:
    """Move the positions below `middle` to the front of a list, in the same order, and record which they were."""
    size, gone_left = stop - start, 0
    for run in range(size // RUN + 1):
        word = gone_left << RUN
        for i in range(run * RUN, min(size, run * RUN + RUN)):
            position = lists[unsigned(start + i)]
            goes_left = int(position < middle)
            spare[unsigned(start + gone_left if goes_left else middle + i - gone_left)] = position
            word |= goes_left << (i - run * RUN)
            gone_left += goes_left
        left[run] = word
    for i in range(start, stop):
        lists[unsigned(i)] = spare[unsigned(i)]


@inline
def _entry(links: np.ndarray, lists: HeightLists, node: int, rank: int) -> int:
    """The position in the tree of the site at that rank in a node's list."""
    while links[unsigned(node), CHILD]:
        if lists.offsets[unsigned(node), 0] != _NOT_LISTED:
            return signed(lists.entries[unsigned(lists.offsets[unsigned(node), 0] + rank)])
        before = rank_in_first_child(lists.offsets, lists.left, node, rank)
        goes_left = rank_in_first_child(lists.offsets, lists.left, node, rank + 1) - before
        node = signed(links[unsigned(node), CHILD]) + 1 - goes_left
        rank = before if goes_left else rank - before
    return signed(links[unsigned(node), START]) + rank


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
    tree: CellTree,
    lists: HeightLists,
    queries: np.ndarray,
    order: np.ndarray,
    radii: SquaredRadii,
    found: np.ndarray,
    squares: np.ndarray,
) -> int:
    """The kernel of `Cylinders.improve`. All the queries are ranked together, so that their loads overlap."""
    ranks, visits = np.zeros(len(queries), np.intp), np.empty((len(tree.links), 3), np.intp)
    cost = _rank(lists.heights, queries, ranks)
    for query in order:
        keep, report = radii.keep[query], radii.report[query]
        found[query], squares[query], steps = _search_cylinder(
            dims, tree, lists, queries, query, keep, report, signed(ranks[query]), visits, found[query], squares[query]
        )
        cost += steps
    return cost


@inline
def _search_cylinder(
    dims: tuple,
    tree: CellTree,
    lists: HeightLists,
    queries: np.ndarray,
    query: int,
    keep: Any,
    report: Any,
    root_rank: int,
    visits: np.ndarray,
    site: int,
    best: Any,
) -> tuple[int, Any, int]:
    """The best site and its square, of the one given and those that one query's cylinder offers; and the cost."""
    d, q = len(dims), queries[query]
    cost = count = range_search(d - 1, tree, q, keep, report, lists.offsets, lists.left, root_rank, visits)
    for visit in range(count):
        node, rank, verdict = signed(visits[visit, NODE]), signed(visits[visit, RANK]), visits[visit, VERDICT]
        if verdict < REPORTED:
            continue
        start, stop = signed(tree.links[node, START]), signed(tree.links[node, STOP])
        if verdict == REPORTED:
            cost += 2
            for neighbour in (max(rank - 1, 0), min(rank, stop - start - 1)):
                i = _entry(tree.links, lists, node, neighbour)
                square = point_square(d, tree.points, i, q)
                if square < best:
                    site, best = signed(tree.labels[i]), square
        else:
            cost += stop - start
            for i in range(start, stop):
                square = point_square(d, tree.points, i, q)
                if square < best and point_square(d - 1, tree.points, i, q) <= keep:
                    site, best = signed(tree.labels[i]), square
    return site, best, cost


class ConeIndex(DirectionalIndex, FilteredIndex[list[Cylinders]]):
    """Chan's cones: a neighbour within 1 + eps, in O(ε^(−(d−1)/2) log n) steps.

    Parameters
    ----------
    points : array_like, shape (n, d)
    eps : number
        Above 0.
    max_bytes : int
        The memory allowed for the cones, and for their copy in rationals should rounding leave a query in doubt.
        A build that would take more raises `ValueError`.
    metric, p, boxsize
        Anything but the plain Euclidean distance raises `ValueError`.

    Examples
    --------
    >>> index = ConeIndex([[0, 0], [3, 4], [30, 40]], "0.1")
    >>> index.query([6, 8]), len(index.axes)
    ((5.0, 1), 18)
    """

    _plural = "cones"
    _least_piece = 4096  # each cone answers a whole piece while its tree is in cache

    @standard_mode
    def conic_query(self, q: Any, cone: int, squared_radius: Any) -> int | None:
        """Search one cone alone.

        If that cone holds a site p with |p − q| ≤ r ≤ 2|p − q|, the answer is within (1 + eps)·|p − q| of q.

        Parameters
        ----------
        q : array_like, shape (d,)
            The apex.
        cone : int
            The cone is about ±axes[cone].
        squared_radius : number
            The hint r².

        Returns
        -------
        int or None
            The best site that the cone's cylinder gives, if any.

        Examples
        --------
        >>> index = ConeIndex([[9, 0], [0, 8]], "0.1")
        >>> index.conic_query([0, 0], index.axes.index((9, 0)), 100)
        0
        """
        query, positions = self._hint_tree._place(self._as_point(q, "this call takes one point"), 1), np.arange(1)
        square = non_negative(squared_radius, "squared_radius") / self._sites.frame.unit**2
        if not 0 <= operator.index(cone) < len(self.axes):
            raise ValueError(f"cone must be from 0 to {len(self.axes) - 1}; got {cone}")
        if not self.n:
            return None
        exact = not self._trusted(query, positions, np.array([round_to_nearest(square)]))[0]
        radii = self._radii(np.array([square if exact else round_to_nearest(square)]), mpq(1))
        return self._step(cone, self._centred(query, exact, positions), radii).candidate

    @staticmethod
    def _direction_dimension(d: int) -> int:
        return d

    @staticmethod
    def _bytes_for_one(n: int, d: int) -> int:
        levels = max(1, n.bit_length() - 2)
        return _OVERHEAD + 8 * d * d + n * (14 + 11 * d + levels // 2)

    def _build(self, axes: tuple[Axis, ...]) -> None:
        self.axes, self._compiled = axes, []
        if self.n:
            self._centre = np.partition(self._sites.high, self.n // 2, axis=1)[:, self.n // 2].copy()
            for cylinders in self._built(exact=False):
                self._spend(_OVERHEAD + cylinders.nbytes)
                self._compiled.append(cylinders)

    def _rotation(self, cone: int) -> np.ndarray:
        return rotation(self.axes[cone], 64 - binary_exponent(self._sine2))

    def _built(self, exact: bool) -> Iterator[Cylinders]:
        rows = self._centred(self._sites, exact, None)
        with bar(len(self.axes), "building exact cones" if exact else "building cones") as advance:
            for cone in range(len(self.axes)):
                matrix = self._rotation(cone)
                if not exact:
                    matrix = np.frompyfunc(round_to_nearest, 1, 1)(matrix).astype(np.float64)
                yield Cylinders.over(rows, matrix)
                advance(1)

    def _build_rational_copy(self) -> list[Cylinders]:
        return list(self._built(exact=True))

    def _rational_copy_bytes(self, sample: np.ndarray) -> int:
        matrix = self._rotation(0)
        rationals = rational_bytes(sample @ matrix.T, self.n) + rational_bytes(matrix, self.m)
        return len(self.axes) * (_OVERHEAD + self._compiled[0].nbytes + rationals)

    def _centred(self, cloud: Cloud, exact: bool, positions: np.ndarray | None) -> np.ndarray:
        """Doubles are projected about the sites' median, so that an offset or an outlier costs no accuracy."""
        rows = coordinates(cloud, exact, positions)
        with np.errstate(over="ignore"):
            return rows if exact else (rows - self._centre).clip(-_LARGEST, _LARGEST)

    def _trusted(self, queries: Cloud, positions: np.ndarray, squares: np.ndarray) -> np.ndarray:
        relative = formulas.projection_error(self.m)
        sizes = abs(self._centred(queries, False, positions)).sum(axis=1)
        absolute = formulas.projection_input_error(
            round_up(relative), sizes, self._hint_tree._input_errors(queries, positions)
        )
        return trusted(squares, absolute, relative, formulas.cone_tolerance(self._sine2))

    def _radii(self, squares: np.ndarray, margin: mpq) -> SquaredRadii:
        """The cylinders' radii, for the hints r² = margin·squares."""

        def squared(radius: mpq) -> np.ndarray:
            share = radius**2 * self._sine2 * margin
            return squares * (share if squares.dtype == object else round_to_nearest(share))

        return SquaredRadii(keep=squared(formulas.keep_radius(mpq(1))), report=squared(formulas.report_radius(mpq(1))))

    def _step(self, cone: int, row: np.ndarray, radii: SquaredRadii) -> Cone:
        found = np.array([-1])
        cylinders = self._structure(exact=row.dtype == object)[cone]
        cost = cylinders.improve(row, radii, found, np.array([math.inf], row.dtype))
        return Cone(self.axes[cone], self.squared_sine, None if found[0] < 0 else int(found[0]), cost)

    def _attempt(self, queries: Cloud, positions: np.ndarray, exact: bool, journal: Journal | None) -> Attempt:
        cones = self._structure(exact)
        found, squares, sure = self._hint_tree._search(queries, positions, HINT_EPS, exact, journal)
        if journal:
            [square] = self._exact_squares(queries, Proposal(positions, found))
            journal.steps[:] = [Hint(int(found[0]), fraction(square))]
        if not exact:
            sure &= self._trusted(queries, positions, squares)
        if sure.any():
            rows = self._centred(queries, exact, positions[sure])
            better, squares = found[sure], squares[sure]
            radii = self._radii(squares, mpq(1) if exact else _HINT_MARGIN)
            for cone, cylinders in enumerate(cones):
                checkpoint()
                cylinders.improve(rows, radii, better, squares)
                if journal:
                    journal.steps.append(self._step(cone, rows, radii))
                    journal.cost += journal.steps[-1].cost
            found[sure] = better
        return self._hint_tree._with_remote(Attempt(found, sure), queries, positions, self._eps)

    def _isolate(self, queries: Cloud, positions: np.ndarray, found: np.ndarray, journal: Journal | None) -> Proposal:
        return self._hint_tree._isolate(queries, positions, found, journal)
