"""`BBDTree`: (1+ε) queries, the hint D ≤ r ≤ 2D, and the approximate range query, each within its bound exactly."""

import functools
import math
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import FLOOR, pruning_error, pruning_slack
from exactann.arithmetic.numbers import fraction, nearest, non_negative, round_down, round_up
from exactann.arithmetic.pruning import input_errors
from exactann.chan import formulas
from exactann.chan.cells import CHILD, LEAF, NO_BOX, START, STOP, Tree, grow
from exactann.chan.dyadic import corners
from exactann.chan.steps import Box, Cell, Crowd, Hint, Range
from exactann.chan.tiers import Journal, Proposal, TieredIndex, coordinates, suited
from exactann.chan.walks import EXPANDED, TESTED, crowds, nearest_first, point_square, visits_in_range
from exactann.metrics.pairs import Pairs
from exactann.points.cloud import Cloud
from exactann.points.frame import SAFE_MAGNITUDE
from exactann.points.intake import as_point, as_points
from exactann.runtime.jit import axes
from exactann.runtime.mode import standard_mode
from exactann.search.index import State

HINT_EPS = mpq(formulas.HINT_FACTOR - 1)

_FINEST = mpq(1, 2**30)  # for a smaller eps, doubles search at this one and every query is then decided exactly
_UNDERFLOW_BLUR = math.sqrt(FLOOR)
_VERDICTS = "dropped", "expanded", "reported", "tested"
_NO_LOG = np.empty(0, np.intp)


def trusted(squares: np.ndarray, blur: np.ndarray, error: mpq, tolerance: mpq) -> np.ndarray:
    """Whether lengths with these squares, this relative error and these blurs are trusted, as `formulas` means it."""
    # lemma: trusted_blur_is_small
    if error > tolerance:
        return np.zeros(len(squares), bool)
    # Halving the tolerance pays for the roundings of this very test.
    return (squares <= SAFE_MAGNITUDE**2) & (
        blur + _UNDERFLOW_BLUR <= round_down(tolerance / 2) * np.sqrt(squares.clip(0, SAFE_MAGNITUDE**2))
    )


class BBDTree(TieredIndex):
    """A balanced box-decomposition tree: a neighbour within 1 + eps, in O(log n) steps at any spread.

    With eps = 0 the answers are exact, and ties go to the least index.
    """

    @standard_mode
    def __init__(self, points: Any, eps: Any) -> None:
        self._promise(non_negative(eps, "eps"))
        self._sites = Cloud.of(as_points(points))
        if self.n:
            self._compiled = grow(coordinates(self._sites, False), self.m)

    @property
    def nodes(self) -> int:
        """The number of cells."""
        return len(self._compiled.links) if self.n else 0

    @property
    def depth(self) -> int:
        """The most steps from the root to a leaf."""
        depth, level = 0, np.zeros(min(1, self.n), np.intp)
        while len(level) and len(children := np.trim_zeros(np.sort(self._compiled.links[level, CHILD]))):
            depth, level = depth + 1, np.concatenate([children, children + 1])
        return depth

    @standard_mode
    def hint(self, q: Any) -> Hint:
        """A site, and its exact squared distance r², with D ≤ r ≤ 2D for the nearest distance D."""
        query = self._one(q)
        if not self.n:
            raise ValueError("a tree with no points has no hint")
        return self._hint(query, 0, None)

    @standard_mode
    def range_query(self, q: Any, r: Any) -> Range:
        """O(log n) cells that hold every site within r of one point, and none beyond 2r. Both balls are closed."""
        query, radius = self._one(q), non_negative(r, "r") / self._sites.frame.unit
        if not self.n:
            return Range((), 0)
        blur, tolerance = self._blur(query, np.arange(1)), formulas.range_tolerance(mpq(1))
        exact = not trusted(np.array([nearest(radius**2)]), blur, pruning_error(self.m), tolerance)[0]
        tree, point = self._tree(exact), coordinates(query, exact)[0]
        keep, report = formulas.keep_radius(radius) ** 2, formulas.report_radius(radius) ** 2
        if not exact:
            keep, report = round_up(keep), round_down(report)
        visited, cost = [], 0
        for node, _, verdict in suited(visits_in_range, point)(self.m, tree, point, keep, report):
            cell = self._cell(tree, node, verdict)
            cost += 1
            if verdict == TESTED:
                positions, square = range(*tree.links[node, [START, STOP]]), suited(point_square, point)
                passed = [square(self.m, tree.points, i, point) <= keep for i in positions]
                cell, cost = cell._replace(indices=cell.indices[passed]), cost + len(passed)
            visited.append(cell)
        return Range(tuple(visited), cost)

    def _state(self) -> State:
        return {"eps": str(self._eps)}

    def _tree(self, exact: bool) -> Tree:
        return self._twin if exact else self._compiled

    @functools.cached_property
    def _twin(self) -> Tree:
        return grow(coordinates(self._sites, True), self.m)

    def _one(self, q: Any) -> Cloud:
        return self._place(as_point(q, "this call takes one point", self.m), 1)

    def _blur(self, queries: Cloud, asked: np.ndarray) -> np.ndarray:
        if self._sites.is_exact and queries.is_exact:
            return np.zeros(len(asked))
        return input_errors(coordinates(queries, False, asked))

    def _search(
        self, queries: Cloud, asked: np.ndarray, eps: mpq, exact: bool, journal: Journal | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each query a site, its square in the frame, and whether it is sure to be within 1 + eps."""
        tree, rows, eps = self._tree(exact), coordinates(queries, exact, asked), min(eps, HINT_EPS)
        log = np.empty(len(tree.links), np.intp) if journal else _NO_LOG
        if exact:
            rules = 1 / formulas.search_factor(eps) ** 2, 0.0, math.inf
        else:
            rules = round_up(formulas.search_haste(max(eps, _FINEST))), FLOOR, SAFE_MAGNITUDE**2
        found, squares, opened = suited(nearest_first, rows)(axes(self.m), tree, rows, *rules, log)
        if journal:
            for node in log[:opened]:
                child, size = tree.links[node, CHILD], int(tree.links[node, STOP] - tree.links[node, START])
                journal.steps.append(self._cell(tree, node, EXPANDED if child else TESTED))
                journal.cost += (
                    3 if child else size if size <= LEAF else 1
                )  # two children and a site, or a leaf's sites
        if exact or eps < _FINEST:
            return found, squares, np.full(len(asked), exact)
        tolerance = formulas.search_tolerance(eps)
        return found, squares, trusted(squares, self._blur(queries, asked), pruning_error(self.m), tolerance)

    def _attempt(
        self, queries: Cloud, asked: np.ndarray, exact: bool, journal: Journal | None, eps: mpq | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        eps = self._eps if eps is None else eps
        found, _, sure = self._search(queries, asked, eps, exact, journal)
        return found, sure if sure.all() else sure | self._remote(queries, asked, eps)

    def _remote(self, queries: Cloud, asked: np.ndarray, eps: mpq) -> np.ndarray:
        """Which queries are so far off that every site is within 1 + eps, even if their squares overflow."""
        far, size = abs(queries.high[:, asked]).max(axis=0), float(abs(self._compiled.boxes[0]).max())
        return formulas.remote_margin(far, size, self.m, round_down(min(eps, HINT_EPS))) >= 0

    def _isolate(self, queries: Cloud, asked: np.ndarray, found: np.ndarray, journal: Journal | None) -> Proposal:
        rows, rivals = coordinates(queries, False, asked), coordinates(self._sites, False, found)
        blur, slack = self._blur(queries, asked), pruning_slack(self.m)
        owners, members, cost = crowds(self._compiled, rows, rivals, blur, slack, not self._sites.is_exact)
        if journal:
            journal.cost += cost
            journal.steps.append(Crowd(tuple(members.tolist())))
        return asked[owners], members

    def _hint(self, queries: Cloud, position: int, journal: Journal | None) -> Hint:
        attempt = functools.partial(self._attempt, eps=HINT_EPS)
        pairs = Pairs(self._sites, queries, *self._decide(attempt, queries, np.array([position]), journal))
        square, site = min(zip(pairs.exact_squares(np.arange(len(pairs))), pairs.members.tolist(), strict=True))
        return Hint(site, fraction(square))

    def _cell(self, tree: Tree, node: int, verdict: int) -> Cell:
        frame, bound = self._sites.frame, mpq(abs(tree.boxes[0]).max())
        origin = frame.origin or (0,) * self.m

        def box(position: int, rank: int) -> Box:
            ends = corners([mpq(x) for x in tree.points[position].tolist()], rank, bound)
            return Box(*(tuple(fraction(o + frame.unit * x) for o, x in zip(origin, end, strict=True)) for end in ends))

        outer, inner = tree.outlines[node].tolist()
        indices = tree.labels[tree.links[node, START] : tree.links[node, STOP]]
        indices.flags.writeable = False
        return Cell(box(*outer), None if inner[0] == NO_BOX else box(*inner), _VERDICTS[verdict], indices)
