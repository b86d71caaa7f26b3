"""The greedy walk over a neighbour graph, which answers the queries of `DelaunayWalk` and `ClarksonIndex`.

Each site s has a list of neighbours. A *scan* finds the entry t that is nearest to the query q, with ties to the least
index, and the walk moves there if (1 + step)·|q − t| < |q − s|. An entry's *gain* is ⟨q − s, t − s⟩ − |t − s|²/2, which
is half of what the move takes off the squared distance, so a scan is one maximum over inner products. On the Delaunay
graph at step 0, the walk ends at a nearest site. On Clarkson's lists at step ε/2, it ends at a (1+ε)-neighbour.

That holds from any start, so this is a jump-and-walk: it begins on the bottom level, at the caller's site or at one
that a grid offers. If it has not ended after a few scans, Clarkson's walk begins again at the top of the skip list and
descends it, in O(log n) expected scans, and the exact walk asks a kd-tree.

The lists are kept as a `SkipList`, in compressed sparse rows. `Walk.scans` is the definition, in rationals. For the
first job that repays compiling, `packed.py` lays the lists out as blocks of float32 offsets, sorted by length, and
`start_grid.py` fills the grid. Then `walk_kernel.py` gives the same answers, and leaves here what it cannot settle.

References: Clarkson, "An algorithm for approximate closest-point queries" (1994); Green and Sibson, "Computing
Dirichlet tessellations in the plane" (1978); Mücke, Saias and Zhu, "Fast randomized point location without
preprocessing in two- and three-dimensional Delaunay triangulations" (1996).
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import round_to_nearest
from exactann.arithmetic.unsure import is_unsure_value
from exactann.clarkson import walk_kernel
from exactann.clarkson.formulas import gain
from exactann.clarkson.packed import PackedLists, lanes_for, length_ratios
from exactann.clarkson.skiplist import SkipList
from exactann.clarkson.start_grid import CROWD, StartGrid
from exactann.clarkson.walk_kernel import UNSETTLED, Rule
from exactann.metrics.answer import Answer
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.pairs import Pairs
from exactann.points.cloud import NO_REST, Cloud, Copies
from exactann.points.frame import IDENTITY
from exactann.points.pointset import Points
from exactann.predicates.formulas import Vector, squared_distance
from exactann.runtime.jit import axes, entry_point, repays_compiling
from exactann.runtime.threads import checkpoint, share
from exactann.search.tree import KDTree

MOST_SCANS, MOST_EXACT_SCANS = 16, 48
"""How long a walk goes on from its start: about as long as the skip list, or the tree, would take in its place."""

FEW_QUERIES = 256

_SECONDS_IN_RATIONALS = 1e-3  # for one query, apart from the search for its start
_CELLS_AT_ONCE = 1 << 18


class Scan(NamedTuple):
    """One step of a walk's trace: on `level`, it tested so many sites on the list of `site`.

    `move` is the one that it moved to; or None, if it went down a level or stopped.

    Examples
    --------
    >>> import exactann as ea
    >>> ea.DelaunayWalk([[0], [1]]).trace([1]).steps
    (Scan(level=0, site=0, tested=1, move=1), Scan(level=0, site=1, tested=1, move=None))
    """

    level: int
    site: int
    tested: int
    move: int | None


class Walk:
    """The walk at one step, over some sites and their lists. The sites are in the caller's order."""

    def __init__(self, sites: Cloud, copies: Copies, graph: SkipList, step: mpq) -> None:
        self.sites, self.copies, self.graph, self.step = sites, copies, graph, step
        self.most_scans = MOST_SCANS if step else MOST_EXACT_SCANS
        self._has_grid = len(copies.firsts) > CROWD
        self._direct: Callable[..., int] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Without what is derived."""
        return type(self), (self.sites, self.copies, self.graph, self.step)

    def answer(self, queries: Cloud, starts: np.ndarray | None, workers: int) -> Answer:
        """For queries in the sites' frame."""
        indices = np.empty(len(queries), np.intp) if starts is None else starts.astype(np.intp)
        answer = Answer(np.empty(len(queries)), indices)
        arguments = self._arguments if len(queries) and self._repays_compiling(len(queries)) else None
        kernel: Callable[..., int] = walk_kernel.answer_queries

        def piece(first: int, last: int) -> None:
            if arguments is None:
                answer.distances[first:last], answer.indices[first:last] = np.nan, UNSETTLED
            elif not kernel(*arguments, queries.floats, answer, starts is not None, first, last):
                return
            self._settle(queries, starts, first + np.flatnonzero(is_unsure_value(answer.distances[first:last])), answer)

        share(piece, len(queries), workers, "searching", FEW_QUERIES)
        return answer

    def answer_directly(self, columns: np.ndarray, start: Any) -> tuple[np.ndarray, np.ndarray] | None:
        """For a few plain doubles, with no threads or conversions; or None, if they need `answer`.

        The kernel checks no types here, so `columns` must be a contiguous (d, m) array of float64.
        """
        if self._direct is None:
            if self.sites.frame != IDENTITY or not self._repays_compiling(0):
                return None
            examples = self.sites.floats, Answer(np.empty(0), np.empty(0, np.intp)), False, 0, 0
            kernel = entry_point(walk_kernel.answer_queries, *self._arguments, *examples)
            self._direct = functools.partial(kernel, *self._arguments)
        m = columns.shape[1]
        answer = np.empty(m), np.empty(m, np.intp)  # plain tuples stand for named ones
        if start is not None:
            answer[1][...] = start
        return None if self._direct((columns, NO_REST), answer, start is not None, 0, m) else answer

    def scans(self, q: Vector, start: int | None = None) -> Iterator[Scan]:
        """The walk in rationals."""
        entry, point = self.graph.entry, functools.cache(self.sites.point)
        top = int(self.graph.heights[entry]) - 1
        if start is not None or self._has_grid:
            s = self._grid_start(q) if start is None else self.copies.firsts[self.copies.groups[start]]
            for scan in itertools.islice(self._descent(q, point, int(s), 0), self.most_scans):
                yield scan
            if scan.move is None:
                return
            if not self.step:
                entry, top = int(self._tree.query(q)[1]), 0
        yield from self._descent(q, point, entry, top)

    def _descent(self, q: Vector, point: Callable[[int], Vector], s: int, top: int) -> Iterator[Scan]:
        for level in reversed(range(top + 1)):
            while True:
                checkpoint()
                members = self._to_test(q, point, s, level)
                t = min(members, key=lambda t: (squared_distance(q, point(t)), t), default=s)
                moves = gain(q, point(s), point(t), self.step) > 0
                yield Scan(level, s, len(members), t if moves else None)
                if not moves:
                    break
                s = t

    def _to_test(self, q: Vector, point: Callable[[int], Vector], s: int, level: int) -> list[int]:
        """The entries in the blocks that the kernel reads. No other is of the right length to be a move."""
        members, width = self.graph.lists.row(self.graph.nodes[s] + level).tolist(), len(lanes_for(self.sites.d))
        if len(members) <= width:
            return members
        ranked = sorted((squared_distance(point(s), point(t)), t) for t in members)
        least_squares = [square for square, _ in ranked[width::width]]
        shortest, longest = (ratio**2 * squared_distance(q, point(s)) for ratio in length_ratios(self.step))
        first = sum(square < shortest for square in least_squares)
        last = sum(square <= longest for square in least_squares)
        return [t for _, t in ranked[first * width : (last + 1) * width]]

    def _settle(self, queries: Cloud, starts: np.ndarray | None, rows: np.ndarray, answer: Answer) -> None:
        """Answer the queries that the kernel has left, or has left with no distance."""
        unfinished = rows[answer.indices[rows] == UNSETTLED]
        if self.step:
            for row in unfinished.tolist():
                *_, final = self.scans(queries.point(row), None if starts is None else starts[row])
                answer.indices[row] = final.site
        elif len(unfinished):
            answer.distances[unfinished], answer.indices[unfinished] = self._tree.query(queries.points(unfinished))
        rows = rows[is_unsure_value(answer.distances[rows])]
        if len(rows):
            answer.distances[rows] = Pairs(EUCLIDEAN, self.sites, queries, rows, answer.indices[rows]).distances()

    def _repays_compiling(self, queries: int) -> bool:
        seconds = _SECONDS_IN_RATIONALS + self.sites.high.size * EUCLIDEAN.seconds_per_coordinate
        return repays_compiling(("walk", self.sites.d), queries * seconds)

    def _grid_start(self, q: Vector) -> int:
        frame = self.sites.frame
        offsets = zip(q, frame.origin or (0,) * len(q), strict=True)
        cell = self._grid.cell([round_to_nearest((x - origin) / frame.unit) for x, origin in offsets])
        return self._sites_of_cells(np.array([cell]))[0]

    def _sites_of_cells(self, cells: np.ndarray) -> np.ndarray:
        """The site nearest to the middle of each."""
        frame = self.sites.frame
        return self._tree.query(Points(self._grid.middles(cells), frame.unit, frame.origin))[1]

    @functools.cached_property
    def _grid(self) -> StartGrid:
        return StartGrid.over(self.sites.high.take(self.copies.firsts, axis=1))

    @functools.cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.sites.points())

    @functools.cached_property
    def _arguments(self) -> tuple[Any, ...]:
        """The kernel's, up to the queries. Its grid has an address in each innermost cell."""
        sites, grid = self.sites, self._grid
        lists, cells = PackedLists.of(sites, self.graph, self.copies.originals), grid.cells.copy()
        innermost = np.flatnonzero(cells >= 0)

        def fill(first: int, last: int) -> None:
            for begin in range(first, last, _CELLS_AT_ONCE):
                some = innermost[begin : min(begin + _CELLS_AT_ONCE, last)]
                cells[some] = lists.addresses[self._sites_of_cells(some)] if self._has_grid else lists.top

        share(fill, len(innermost), 1, "filling the grid", _CELLS_AT_ONCE)
        rule, metric = Rule.of(sites.d, self.step, self.most_scans), EUCLIDEAN.compiled(sites, sites)
        return axes(sites.d), lanes_for(sites.d), lists, grid._replace(cells=cells), rule, metric, sites.floats
