"""`BBDTree`: (1+ε)-neighbours, hints and approximate range queries, each of which meets its bound exactly.

`bbd_tree.py` and `wide.py` have the tree and its searches. This class runs them a little more strictly than eps asks,
and accepts an answer if its distance is *trusted*: if rounding, and any error in the input, fit into the rest of eps.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import FLOOR, input_errors, point_square, pruning_error, pruning_slack
from exactann.arithmetic.numbers import fraction, non_negative, round_down, round_to_nearest, round_up
from exactann.chan import base, formulas
from exactann.chan.base import (
    Attempt,
    FilteredIndex,
    Journal,
    MemoryBudget,
    Proposal,
    coordinates,
    euclidean_points,
    for_dtype,
)
from exactann.chan.bbd_tree import (
    CHILD,
    EXPANDED,
    NO_BOX,
    TESTED,
    CellTree,
    crowds,
    grow,
    visits_in_range,
)
from exactann.chan.morton import corners, in_rough_order
from exactann.chan.steps import Box, Cell, Crowd, Hint
from exactann.chan.wide import BELOW, CELL, LEAF, NO_CELL, SearchLimits, WideTree, nearest_first
from exactann.points.cloud import Cloud
from exactann.points.frame import SAFE_MAGNITUDE
from exactann.points.pointset import Points
from exactann.runtime.fpmode import standard_mode
from exactann.runtime.jit import axes
from exactann.runtime.simd import PACKET
from exactann.search.index import MAX_BYTES, State

HINT_EPS = mpq(formulas.HINT_FACTOR - 1)

_FINEST_EPS = mpq(1, 2**30)  # for a smaller eps, doubles search at this one and every query is then decided exactly
_UNDERFLOW_ERROR = math.sqrt(FLOOR)
_VERDICTS = "dropped", "expanded", "reported", "tested"
_NO_LOG = np.empty(0, np.intp)


def trusted(squares: np.ndarray, input_error: np.ndarray, error: mpq, tolerance: mpq) -> np.ndarray:
    """Whether lengths with these squares, input errors and relative error are trusted, as `formulas.py` defines it."""
    # lemma: trusted_error_is_small
    if error > tolerance:
        return np.zeros(len(squares), bool)
    # Half the tolerance is left for the roundings in this test itself.
    return (squares <= SAFE_MAGNITUDE**2) & (
        input_error + _UNDERFLOW_ERROR <= round_down(tolerance / 2) * np.sqrt(squares.clip(0, SAFE_MAGNITUDE**2))
    )


class Range(NamedTuple):
    """The answer to an approximate range query."""

    visited: tuple[Cell, ...]
    cost: int
    """The count of nodes visited and sites tested."""

    @property
    def cells(self) -> tuple[Cell, ...]:
        """The cells that share out the answer."""
        return tuple(cell for cell in self.visited if cell.verdict in ("reported", "tested") and len(cell.indices))

    @property
    def indices(self) -> np.ndarray:
        """All their sites, sorted."""
        return np.sort(np.concatenate([np.empty(0, np.intp), *(cell.indices for cell in self.cells)]))


class Nearby(NamedTuple):
    """An `Attempt`, with the squared distance of each site in the frame."""

    sites: np.ndarray
    squares: np.ndarray
    sure: np.ndarray


class BBDTree(FilteredIndex[WideTree]):
    """A balanced box-decomposition tree: a neighbour within 1 + eps, in O(log n) steps at any spread.

    Parameters
    ----------
    points : array_like, shape (n, d)
    eps : number
        At 0 the answers are exact, and ties go to the least index.
    max_bytes : int
        The memory allowed for a copy of the tree in rationals, should rounding leave a query in doubt.
    metric, p, boxsize
        Anything but the plain Euclidean distance raises `ValueError`.

    Examples
    --------
    >>> BBDTree([[0, 0], [3, 4], [30, 40]], "0.1").query([6, 8])
    (5.0, 1)
    """

    @standard_mode
    def __init__(
        self,
        points: Any,
        eps: Any,
        *,
        max_bytes: int = MAX_BYTES,
        metric: str | None = None,
        p: Any = None,
        boxsize: Any = None,
    ) -> None:
        sites = self._adopt(euclidean_points(points, "BBDTree", metric, p, boxsize))
        self._promise(non_negative(eps, "eps"))
        self._budget = MemoryBudget(max_bytes)
        self._install(sites)
        if self.n:
            self._compiled = WideTree.over(grow(coordinates(self._sites, False), self.m))

    @property
    def nodes(self) -> int:
        """The number of cells."""
        return len(self._compiled.cells.links) if self.n else 0

    @property
    def depth(self) -> int:
        """The most steps from the root to a leaf."""
        depth = 0
        level = np.zeros(1, np.intp)
        while self.n and (children := self._compiled.cells.links[level, CHILD]).any():
            children = children[children > 0]
            level = np.append(children, children + 1)
            depth += 1
        return depth

    @standard_mode
    def hint(self, q: Any) -> Hint:
        """A site at a distance r with D ≤ r ≤ 2D, for the nearest distance D.

        Parameters
        ----------
        q : array_like, shape (d,)

        Returns
        -------
        Hint
            The site's index, and r² exactly.

        Examples
        --------
        >>> BBDTree([[0, 0], [30, 40]], 1).hint([1, 2])
        Hint(site=0, squared_radius=Fraction(5, 1))
        """
        query = self._one(q)
        if not self.n:
            raise ValueError("a tree with no points has no hint")
        return self._hint(query, 0, None)

    @standard_mode
    def range_query(self, q: Any, r: Any) -> Range:
        """O(log n) cells that hold every site within r of one point, and none beyond 2r. Both balls are closed.

        Parameters
        ----------
        q : array_like, shape (d,)
        r : number

        Returns
        -------
        Range

        Examples
        --------
        >>> BBDTree([[0, 0], [3, 4], [30, 40]], 1).range_query([0, 0], 5).indices.tolist()
        [0, 1]
        """
        query = self._one(q)
        radius = non_negative(r, "r") / self._sites.frame.unit
        if not self.n:
            return Range((), 0)
        input_error = self._input_errors(query, np.arange(1))
        tolerance = formulas.range_tolerance(mpq(1))
        exact = not trusted(np.array([round_to_nearest(radius**2)]), input_error, pruning_error(self.m), tolerance)[0]
        tree, point = self._structure(exact).cells, coordinates(query, exact)[0]
        keep, report = formulas.keep_radius(radius) ** 2, formulas.report_radius(radius) ** 2
        if not exact:
            keep, report = round_up(keep), round_down(report)
        visited, tests = [], 0
        for node, _, verdict in for_dtype(visits_in_range, point)(self.m, tree, point, keep, report):
            cell = self._cell(tree, node, verdict)
            if verdict == TESTED:
                square = for_dtype(point_square, point)
                passed = [square(self.m, tree.points, i, point) <= keep for i in tree.positions(node)]
                cell = cell._replace(indices=cell.indices[passed])
                tests += len(passed)
            visited.append(cell)
        return Range(tuple(visited), cost=len(visited) + tests)

    def _state(self) -> State:
        return {"eps": str(self._eps), "max_bytes": self._budget.max_bytes}

    def _build_rational_copy(self) -> WideTree:
        return WideTree.over(grow(coordinates(self._sites, True), self.m))

    def _rational_copy_bytes(self, sample: np.ndarray) -> int:
        """The copy's arrays only point to the sites' own rationals."""
        return self._compiled.nbytes

    def _place(self, queries: Points, workers: int) -> Cloud:
        return in_rough_order(super()._place(queries, workers))

    def _one(self, q: Any) -> Cloud:
        return self._place(self._as_point(q, "this call takes one point"), 1)

    def _input_errors(self, queries: Cloud, positions: np.ndarray) -> np.ndarray:
        if self._sites.is_exact and queries.is_exact:
            return np.zeros(len(positions))
        return input_errors(coordinates(queries, False, positions))

    def _search(self, queries: Cloud, positions: np.ndarray, eps: mpq, exact: bool, journal: Journal | None) -> Nearby:
        """Run the priority search, at an eps of at most 1."""
        tree, rows = self._structure(exact), coordinates(queries, exact, positions)
        eps = min(eps, HINT_EPS)
        if exact:
            limits = SearchLimits(eps_factor=1 / formulas.search_factor(eps) ** 2, floor=0.0, ceiling=math.inf)
        else:
            eps_factor = round_up(formulas.search_eps_factor(max(eps, _FINEST_EPS)))
            limits = SearchLimits(eps_factor, floor=FLOOR, ceiling=SAFE_MAGNITUDE**2)
        log = np.empty(len(tree.subcells), np.intp) if journal else _NO_LOG
        sites, squares, opened = for_dtype(nearest_first, rows)(axes(self.m), tree, rows, limits, log)
        if journal:
            self._record(tree, log[:opened], journal)
        if exact or eps < _FINEST_EPS:
            return Nearby(sites, squares, sure=np.full(len(positions), exact))
        tolerance = formulas.search_tolerance(eps)
        sure = trusted(squares, self._input_errors(queries, positions), pruning_error(self.m), tolerance)
        return Nearby(sites, squares, sure)

    def _record(self, tree: WideTree, opened: np.ndarray, journal: Journal) -> None:
        """Add the opened subcells to a trace. Its cost counts each cell and each site that was measured."""
        for node, cell in tree.subcells[opened][:, [BELOW, CELL]].tolist():
            size = len(tree.cells.positions(cell))
            journal.steps.append(self._cell(tree.cells, cell, EXPANDED if node else TESTED))
            journal.cost += size if size <= LEAF else 1  # of a larger cell, only the first site is tried
            if node:
                journal.cost += int(np.sum(tree.subcells[node * PACKET : (node + 1) * PACKET, CELL] != NO_CELL))

    def _attempt(
        self, queries: Cloud, positions: np.ndarray, exact: bool, journal: Journal | None, eps: mpq | None = None
    ) -> Attempt:
        eps = self._eps if eps is None else eps
        found = self._search(queries, positions, eps, exact, journal)
        return self._with_remote(Attempt(found.sites, found.sure), queries, positions, eps)

    def _with_remote(self, attempt: Attempt, queries: Cloud, positions: np.ndarray, eps: mpq) -> Attempt:
        """Accept also the queries that are so far off that every site is within 1 + eps, even if squares overflow."""
        if attempt.sure.all():
            return attempt
        far = base.sizes(queries.high.take(positions, axis=1))
        size = float(abs(self._compiled.cells.boxes[0]).max())
        is_remote = formulas.remote_margin(far, size, self.m, round_down(min(eps, HINT_EPS))) >= 0
        return Attempt(attempt.sites, attempt.sure | is_remote)

    def _isolate(self, queries: Cloud, positions: np.ndarray, found: np.ndarray, journal: Journal | None) -> Proposal:
        rows, rivals = coordinates(queries, False, positions), coordinates(self._sites, False, found)
        errors, slack = self._input_errors(queries, positions), pruning_slack(self.m)
        crowded, sites, cost = crowds(self._compiled.cells, rows, rivals, errors, slack, not self._sites.is_exact)
        if journal:
            journal.cost += cost
            journal.steps.append(Crowd(tuple(sites.tolist())))
        return Proposal(positions[crowded], sites)

    def _hint(self, queries: Cloud, position: int, journal: Journal | None) -> Hint:
        attempt = functools.partial(self._attempt, eps=HINT_EPS)
        proposal = self._decide(attempt, queries, np.array([position]), journal)
        square, site = min(zip(self._exact_squares(queries, proposal), proposal.site_positions.tolist(), strict=True))
        return Hint(site, fraction(square))

    def _cell(self, tree: CellTree, node: int, verdict: int) -> Cell:
        outer, inner = tree.outlines[node].tolist()
        positions = tree.positions(node)
        indices = tree.labels[positions.start : positions.stop]
        indices.flags.writeable = False
        hole = None if inner[0] == NO_BOX else self._box(tree, *inner)
        return Cell(self._box(tree, *outer), hole, _VERDICTS[verdict], indices)

    def _box(self, tree: CellTree, position: int, rank: int) -> Box:
        """The dyadic box of that rank about a site, in the caller's coordinates."""
        frame = self._sites.frame
        origin = frame.origin or (0,) * self.m
        site = [mpq(x) for x in tree.points[position].tolist()]
        low, high = (
            tuple(fraction(shift + frame.unit * x) for shift, x in zip(origin, corner, strict=True))
            for corner in corners(site, rank, bound=mpq(abs(tree.boxes[0]).max()))
        )
        return Box(low, high)
