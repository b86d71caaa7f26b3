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

For a query among the sites, a cylinder is usually *thin*: it meets only a leaf or two, and needs no cascade. So each
cylinder first descends the wide form of the tree (`wide.py`), and gives that up after THIN subcells. In a leaf, only
the sites at about the query's height are tested.

References: Chan, "Approximate nearest neighbor queries revisited" (1998). Chazelle, "A functional approach to data
structures and its use in multidimensional searching" (1988).
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import point_square
from exactann.arithmetic.numbers import binary_exponent, non_negative, round_to_nearest, round_up
from exactann.chan import formulas
from exactann.chan.base import Attempt, Journal, coordinates, for_dtype, rational_bytes
from exactann.chan.bbd import trusted
from exactann.chan.bbd_tree import (
    CHILD,
    NODE,
    PER_WORD,
    RANK,
    REPORTED,
    START,
    STOP,
    TESTED,
    VERDICT,
    greatest_square,
    grow,
    range_search,
    rank_in_first_child,
)
from exactann.chan.directions import HINT_MARGIN, Axis, DirectionalIndex, SquaredRadii, rotation
from exactann.chan.steps import Cone
from exactann.chan.wide import BELOW, CELL, WideTree, box_squares
from exactann.points.cloud import Cloud
from exactann.runtime.fpmode import standard_mode
from exactann.runtime.jit import axes, inline, kernel, signed, unsigned
from exactann.runtime.simd import PACKET, first_lane, lane_count, least, load_some, mask_of, prefetch, spread
from exactann.runtime.threads import checkpoint

LEAF = PACKET * PACKET
"""The most sites in a leaf, unless they lie on one line along the axis. They make up to PACKET *runs* of PACKET."""

THIN = 10
"""A thin cylinder meets at most this many subcells of the wide tree, and no leaf of over LEAF sites."""

_BLOCK = 64  # queries
_LISTED_LEVELS = 4  # one level in this many stores its lists
_NOT_LISTED = -1
_LARGEST = 2.0**500  # coordinates are clipped here: no product overflows, and no trusted query comes near
_OVERHEAD = 2048  # bytes of Python objects for each cone


class HeightLists(NamedTuple):
    """Each node's sites, sorted by their height along the axis."""

    heights: np.ndarray  # (n,): those of the root's list
    offsets: np.ndarray  # (nodes, 2): where each node starts in `entries`, or _NOT_LISTED; and in `left`
    entries: np.ndarray  # int32: positions in the tree, by height
    left: np.ndarray  # words of PER_WORD entries: a bit for each that goes left, below the count of earlier ones
    runs: np.ndarray  # (nodes, 2, PACKET): for a leaf, the least and greatest height in each run


class Cylinders(NamedTuple):
    """The structure of one cone. It serves a cylinder of any radius about any line parallel to the axis."""

    rotation: np.ndarray  # (d, d): the rows across the axis, and then the axis
    tree: WideTree
    lists: HeightLists

    @classmethod
    def over(cls, points: np.ndarray, rotation: np.ndarray) -> "Cylinders":
        cells = grow(points @ rotation.T, len(rotation) - 1, LEAF)
        order = np.argsort(cells.points[:, -1])
        heights = cells.points[order, -1]
        offsets, entries, left, by_height = _cascade(cells.links, order)
        points, labels = cells.points.take(by_height, axis=0), cells.labels[by_height].astype(np.int32)
        lists = HeightLists(heights, offsets, entries, left, _runs(cells.links, points[:, -1]))
        tree = WideTree.over(cells._replace(points=points, labels=labels))
        lean_cells = tree.cells._replace(points=points[:0].copy(), outlines=cells.outlines[:0].copy())  # never read
        return cls(rotation, tree._replace(cells=lean_cells), lists)

    def improve(self, queries: np.ndarray, radii: SquaredRadii, found: np.ndarray, squares: np.ndarray) -> int:
        """Replace each query's `found` and `squares` if its cylinder gives a nearer site, and return the cost."""
        return for_dtype(_improve, queries)(axes(len(self.rotation)), self, queries, radii, found, squares)

    @property
    def nbytes(self) -> int:
        return self.tree.nbytes + sum(array.nbytes for array in (self.rotation, *self.lists))


def _runs(links: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """The `runs` of `HeightLists`, from the heights in the order of the leaves."""
    firsts, stops = links[:, START, None] + PACKET * np.arange(PACKET), links[:, STOP, None]
    runs = heights[np.minimum(firsts[:, None] + [[0], [PACKET - 1]], stops[:, None] - 1)]
    runs[:, 0][firsts >= stops] = math.inf
    return np.ascontiguousarray(runs)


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
            words += size // PER_WORD + 1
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
    for place in range(size // PER_WORD + 1):
        word = gone_left << PER_WORD
        for i in range(place * PER_WORD, min(size, place * PER_WORD + PER_WORD)):
            position = lists[unsigned(start + i)]
            goes_left = int(position < middle)
            spare[unsigned(start + gone_left if goes_left else middle + i - gone_left)] = position
            word |= goes_left << (i - place * PER_WORD)
            gone_left += goes_left
        left[place] = word
    for i in range(start, stop):
        lists[unsigned(i)] = spare[unsigned(i)]


# The search


class _Block(NamedTuple):
    """Up to _BLOCK queries that search one cone together, with an entry for each in every array."""

    queries: np.ndarray  # in the cone's frame
    keep: np.ndarray
    report: np.ndarray
    found: np.ndarray
    squares: np.ndarray


class _Room(NamedTuple):
    """Room for a block's search. A *meeting* is a row of a query, and of something that its cylinder meets."""

    nodes: np.ndarray  # meetings with wide nodes
    leaves: np.ndarray  # meetings with leaves, which are named as cells
    runs: np.ndarray  # for each of those, the mask from `_choose_runs`
    counts: np.ndarray  # for each query, the subcells that its cylinder has met
    thick: np.ndarray  # the queries whose cylinders are not thin
    ranks: np.ndarray  # and their ranks in the root's list
    visits: np.ndarray  # for `range_search`


@kernel
def _improve(
    dims: tuple, cone: Cylinders, queries: np.ndarray, radii: SquaredRadii, found: np.ndarray, squares: np.ndarray
) -> int:
    """The kernel of `Cylinders.improve`. Each step is taken for a whole block, so that the queries' loads overlap."""
    rotated, cost = np.empty((_BLOCK, len(dims)), queries.dtype), 0
    room = _Room(
        np.empty((_BLOCK * (THIN + 1), 2), np.intp),
        np.empty((_BLOCK * THIN, 2), np.intp),
        np.empty(_BLOCK * THIN, np.intp),
        np.empty(_BLOCK, np.intp),
        np.empty(_BLOCK, np.intp),
        np.empty(_BLOCK, np.intp),
        np.empty((len(cone.tree.cells.links), 3), np.intp),
    )
    for first in range(0, len(queries), _BLOCK):
        last = min(first + _BLOCK, len(queries))
        keep, report = radii.keep[first:last], radii.report[first:last]
        block = _Block(rotated[: last - first], keep, report, found[first:last], squares[first:last])
        _rotate(dims, cone.rotation, queries[first:last], block.queries)
        cost += _search_thin(dims, cone, block, room)
        cost += _search_thick(dims, cone, block, room)
    return cost


@inline
def _rotate(dims: tuple, rotation: np.ndarray, queries: np.ndarray, rotated: np.ndarray) -> None:
    """Unlike a library's matrix product, this rounds a query in the same way whatever its batch."""
    for query in range(len(queries)):
        for row in range(len(dims)):
            total = queries[query, 0] * rotation[row, 0]
            for axis in range(1, len(dims)):
                total += queries[query, axis] * rotation[row, axis]
            rotated[query, row] = total


@inline
def _search_thin(dims: tuple, cone: Cylinders, block: _Block, room: _Room) -> int:
    """Search the thin cylinders leaf by leaf, and return the cost. The others are left with counts above THIN."""
    d, links = len(dims), cone.tree.cells.links
    nodes, leaves = _descend(d - 1, cone.tree, block, room)
    cost = PACKET * nodes
    for meeting in range(leaves):
        query, leaf = room.leaves[meeting, 0], room.leaves[meeting, 1]
        if links[unsigned(leaf), STOP] - links[unsigned(leaf), START] > LEAF:
            room.counts[unsigned(query)] += THIN
        elif room.counts[unsigned(query)] <= THIN:
            room.runs[meeting] = _choose_runs(d, cone, block, query, leaf)
    for meeting in range(leaves):
        query, leaf = room.leaves[meeting, 0], room.leaves[meeting, 1]
        if room.counts[unsigned(query)] <= THIN:
            cost += _test_runs(d, cone.tree, block, query, leaf, signed(room.runs[meeting]))
    return cost


@inline
def _descend(k: int, tree: WideTree, block: _Block, room: _Room) -> tuple[int, int]:
    """List the wide nodes and the leaves that the cylinders meet, level by level, and return how many of each."""
    for query in range(len(block.queries)):
        room.nodes[query, 0], room.nodes[query, 1], room.counts[query] = query, tree.subcells[0, BELOW], 0
    done, nodes, leaves = 0, len(block.queries), 0
    while done < nodes:
        query, node = room.nodes[unsigned(done), 0], signed(room.nodes[unsigned(done), 1])
        done += 1
        q, keep = block.queries[unsigned(query)], block.keep[unsigned(query)]
        lanes = mask_of(box_squares(k, tree.boxes, node, q) <= keep) if node else 1  # node 0 has just the root
        room.counts[unsigned(query)] += lane_count(lanes)
        if room.counts[unsigned(query)] > THIN:
            continue
        while lanes:
            subcell = unsigned(node * PACKET + signed(first_lane(lanes)))
            lanes &= lanes - 1
            if tree.subcells[subcell, BELOW]:
                room.nodes[unsigned(nodes), 0], room.nodes[unsigned(nodes), 1] = query, tree.subcells[subcell, BELOW]
                nodes += 1
            else:
                room.leaves[unsigned(leaves), 0], room.leaves[unsigned(leaves), 1] = query, tree.subcells[subcell, CELL]
                leaves += 1
    return nodes, leaves


@inline
def _choose_runs(d: int, cone: Cylinders, block: _Block, query: int, leaf: int) -> int:
    """The mask of a leaf's runs that must be tested. The first of them starts to load.

    A run is skipped if its heights alone rule out a nearer site. Of a leaf that can be reported whole, only the site
    that is nearest in height is needed.
    """
    q, cells, columns = block.queries[unsigned(query)], cone.tree.cells, cone.tree.columns
    squares = box_squares(1, cone.lists.runs, leaf, q[d - 1 :])
    runs = mask_of(squares < block.squares[unsigned(query)])
    if runs & (runs - 1) and greatest_square(d - 1, cells.boxes, leaf, q) <= block.report[unsigned(query)]:
        runs = 1 << signed(first_lane(mask_of(squares == least(squares))))
    first = signed(cells.links[unsigned(leaf), START]) + PACKET * signed(first_lane(runs))
    for axis in range(d):
        for offset in (0, PACKET // 2, PACKET - 1):
            prefetch(columns, axis * columns.shape[1] + first + offset)
    return runs


@inline
def _test_runs(d: int, tree: WideTree, block: _Block, query: int, leaf: int, runs: int) -> int:
    """Try the sites of some runs that are near enough to the axis. Return the cost, with that of `_choose_runs`."""
    start, stop = signed(tree.cells.links[unsigned(leaf), START]), signed(tree.cells.links[unsigned(leaf), STOP])
    q, cost = block.queries[unsigned(query)], PACKET
    while runs:
        first = start + PACKET * signed(first_lane(runs))
        size = min(PACKET, stop - first)
        runs &= runs - 1
        across = squares = spread(0.0)
        for axis in range(d):
            gaps = load_some(tree.columns, axis * tree.columns.shape[1] + first, size) - q[axis]
            across, squares = squares, squares + gaps * gaps if axis else gaps * gaps
        lanes = mask_of(squares < block.squares[unsigned(query)]) & ((1 << size) - 1)
        if lanes:
            lanes &= mask_of(across <= block.report[unsigned(query)])
        while lanes:
            _try_site(d, tree, block, query, first + signed(first_lane(lanes)))
            lanes &= lanes - 1
        cost += size
    return cost


@inline
def _try_site(d: int, tree: WideTree, block: _Block, query: int, position: int) -> None:
    square = point_square(d, tree.columns.T, position, block.queries[unsigned(query)])
    if square < block.squares[unsigned(query)]:
        block.found[unsigned(query)], block.squares[unsigned(query)] = tree.cells.labels[unsigned(position)], square


@inline
def _search_thick(dims: tuple, cone: Cylinders, block: _Block, room: _Room) -> int:
    """Search the other cylinders by the range query and the cascade, and return the cost."""
    count = 0
    for query in range(len(block.queries)):
        if room.counts[query] > THIN:
            room.thick[unsigned(count)], room.ranks[unsigned(count)] = query, 0
            count += 1
    cost = _rank(cone.lists.heights, block.queries, room.thick[:count], room.ranks)
    for i in range(count):
        cost += _search_cylinder(len(dims), cone, block, room.thick[i], signed(room.ranks[i]), room.visits)
    return cost


@inline
def _rank(heights: np.ndarray, queries: np.ndarray, chosen: np.ndarray, ranks: np.ndarray) -> int:
    """Raise each rank from 0 to the number of heights below that of a chosen query, and return the cost."""
    up = queries.shape[1] - 1
    size = len(heights) + 1
    steps = 0
    while size > 1:
        half = size >> 1
        for i in range(len(chosen)):
            ranks[i] += half * int(heights[unsigned(ranks[i] + half - 1)] < queries[unsigned(chosen[i]), up])
        size -= half
        steps += 1
    return steps * len(chosen)


@inline
def _search_cylinder(d: int, cone: Cylinders, block: _Block, query: int, root_rank: int, visits: np.ndarray) -> int:
    """A reported node gives its entry on each side of the query. Return the cost."""
    tree, lists, links = cone.tree, cone.lists, cone.tree.cells.links
    q, keep, report = block.queries[query], block.keep[query], block.report[query]
    cost = count = range_search(d - 1, tree.cells, q, keep, report, lists.offsets, lists.left, root_rank, visits)
    for visit in range(count):
        node, rank, verdict = signed(visits[visit, NODE]), signed(visits[visit, RANK]), visits[visit, VERDICT]
        if verdict == REPORTED:
            size = signed(links[unsigned(node), STOP]) - signed(links[unsigned(node), START])
            for neighbour in (max(rank - 1, 0), min(rank, size - 1)):
                _try_site(d, tree, block, query, _entry(links, lists, node, neighbour))
            cost += 2
        elif verdict == TESTED:  # never a leaf of over LEAF sites, whose box is one point
            cost += _test_runs(d, tree, block, query, node, _choose_runs(d, cone, block, query, node))
    return cost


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


class ConeIndex(DirectionalIndex[Cylinders]):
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
    _least_piece = 8192  # each cone answers a whole piece while its tree is in cache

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
        return self._candidate(self._structure(exact)[cone], self._centred(query, exact, positions), radii)

    @staticmethod
    def _direction_dimension(d: int) -> int:
        return d

    @staticmethod
    def _bytes_for_one(n: int, d: int) -> int:
        levels = (n // LEAF).bit_length()
        return _OVERHEAD + 8 * d * d + n * (14 + 8 * d + levels * 5 // 4)

    def _build(self, axes: tuple[Axis, ...]) -> None:
        self.axes, self._compiled = axes, []
        if self.n:
            self._centre = np.partition(self._sites.high, self.n // 2, axis=1)[:, self.n // 2].copy()
            for cylinders in self._built(exact=False):
                self._spend(_OVERHEAD + cylinders.nbytes)
                self._compiled.append(cylinders)

    def _builder(self, exact: bool) -> Callable[[np.ndarray], Cylinders]:
        return functools.partial(Cylinders.over, self._centred(self._sites, exact, np.arange(self.n)))

    def _rotation(self, cone: int) -> np.ndarray:
        return rotation(self.axes[cone], 64 - binary_exponent(self._sine2))

    def _rational_copy_bytes(self, sample: np.ndarray) -> int:
        matrix = self._rotation(0)
        rationals = rational_bytes(sample @ matrix.T, self.n) + rational_bytes(matrix, self.m)
        return len(self.axes) * (_OVERHEAD + self._compiled[0].nbytes + rationals)

    def _centred(self, cloud: Cloud, exact: bool, positions: np.ndarray) -> np.ndarray:
        """Doubles are projected about the sites' median, so that an offset or an outlier costs no accuracy."""
        return coordinates(cloud, True, positions) if exact else np.stack(list(self._offsets(cloud, positions)), axis=1)

    def _offsets(self, cloud: Cloud, positions: np.ndarray) -> np.ndarray:
        """From that median, with a row for each axis."""
        with np.errstate(over="ignore"):
            return (cloud.high.take(positions, axis=1) - self._centre[:, None]).clip(-_LARGEST, _LARGEST)

    def _trusted(self, queries: Cloud, positions: np.ndarray, squares: np.ndarray) -> np.ndarray:
        relative = formulas.projection_error(self.m)
        sizes = abs(self._offsets(queries, positions)).sum(axis=0)
        absolute = formulas.projection_input_error(
            round_up(relative), sizes, self._hint_tree._input_errors(queries, positions)
        )
        return trusted(squares, absolute, relative, formulas.cone_tolerance(self._sine2))

    def _attempt(self, queries: Cloud, positions: np.ndarray, exact: bool, journal: Journal | None) -> Attempt:
        cones = self._structure(exact)
        found, squares, sure = self._hints(queries, positions, exact, journal)
        if not exact:
            sure &= self._trusted(queries, positions, squares)
        if sure.any():
            rows = self._centred(queries, exact, positions[sure])
            better, squares = found[sure], squares[sure]
            radii = self._radii(squares, mpq(1) if exact else HINT_MARGIN)
            if not exact:
                squares *= round_up(formulas.hint_discount(self._sine2))
            for axis, cylinders in zip(self.axes, cones, strict=True):
                checkpoint()
                cost = cylinders.improve(rows, radii, better, squares)
                if journal:
                    journal.steps.append(Cone(axis, self.squared_sine, self._candidate(cylinders, rows, radii), cost))
                    journal.cost += cost
            found[sure] = better
        return self._hint_tree._with_remote(Attempt(found, sure), queries, positions, self._eps)
