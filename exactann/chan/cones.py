"""`ConeIndex`: a (1+ε)-neighbour from O(ε^(−(d−1)/2)) cones, each searched in O(log n).

Given a hint r, the cone that holds the nearest site p has it in a cylinder of radius δr. The site of that cylinder
that is nearest along the axis is no farther than p along it, and within 2δr across it.
"""

import functools
import math
import operator
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import binary_exponent, fraction, nearest, non_negative, round_up
from exactann.chan import formulas
from exactann.chan.bbd import HINT_EPS, BBDTree, trusted
from exactann.chan.cascade import Cylinders
from exactann.chan.directions import MAX_BYTES, Budget, directions, grid_size, positive_eps, rotation
from exactann.chan.steps import Cone, Hint
from exactann.chan.tiers import Journal, Proposal, TieredIndex, coordinates
from exactann.metrics.pairs import Pairs
from exactann.points.cloud import Cloud
from exactann.points.intake import as_points
from exactann.runtime.mode import standard_mode
from exactann.runtime.progress import bar
from exactann.search.index import State

_REMOTE = 2.0**500  # coordinates are clipped here: no product overflows, and no trusted query comes near
_OVERHEAD = 2048  # bytes of Python objects for each cone
_HINT_MARGIN = formulas.longest(formulas.search_tolerance(HINT_EPS)) ** 2  # makes a computed square a true hint's


class ConeIndex(TieredIndex):
    """Chan's cones. A build that would take more than `max_bytes` is refused."""

    _least_piece = 4096  # each cone answers a whole piece while its tree is in cache

    @standard_mode
    def __init__(self, points: Any, eps: Any, *, max_bytes: int = MAX_BYTES) -> None:
        self._promise(positive_eps(eps, "ConeIndex"))
        sites = as_points(points)
        (n, d), sine2 = sites.shape, formulas.widest_sine2(self._eps)
        m, each = grid_size(sine2, d), _OVERHEAD + 8 * d * d + n * (26 + 11 * d + 4 * max(1, n.bit_length() - 2))
        budget = Budget.plan("cones", m, d, each, max_bytes)
        self._max_bytes, self._sine2 = budget.max_bytes, min(sine2, mpq(1))
        self.squared_sine = fraction(self._sine2)
        """δ², for the half-angle of every cone."""
        self.axes = tuple(directions(m, d))
        """The integer axis of each cone, which stands for its opposite too."""
        self._hints = BBDTree(sites, HINT_EPS)
        self._sites, self._compiled = self._hints._sites, []
        if n:
            self._centre = np.partition(self._sites.high, n // 2, axis=1)[:, n // 2].copy()
            rows = self._centred(self._sites, False, None)
            with bar(len(self.axes), "building cones") as advance:
                for cone in range(len(self.axes)):
                    frame = np.frompyfunc(nearest, 1, 1)(self._frame(cone)).astype(np.float64)
                    self._compiled.append(Cylinders.over(rows, frame))
                    budget.spend(_OVERHEAD + self._compiled[-1].nbytes)
                    advance(1)
        self.nbytes = budget.spent
        """The memory that the cones take."""

    @standard_mode
    def conic_query(self, q: Any, cone: int, squared_radius: Any) -> int | None:
        """The best site that the cone about ±axes[cone] gives, with its apex at q and the hint r²; or None.

        If that cone holds a site p with |p − q| ≤ r ≤ 2|p − q|, the answer is within (1 + eps)·|p − q| of q.
        """
        query, asked = self._hints._one(q), np.arange(1)
        square = non_negative(squared_radius, "squared_radius") / self._sites.frame.unit**2
        if not 0 <= operator.index(cone) < len(self.axes):
            raise ValueError(f"cone must be from 0 to {len(self.axes) - 1}; got {cone}")
        if not self.n:
            return None
        exact = not self._trusted(query, asked, np.array([nearest(square)]))[0]
        radii = self._radii(np.array([square if exact else nearest(square)]), mpq(1))
        return self._step(cone, self._centred(query, exact, asked), radii).candidate

    def _state(self) -> State:
        return {"eps": str(self._eps), "max_bytes": self._max_bytes}

    def _frame(self, cone: int) -> np.ndarray:
        return rotation(self.axes[cone], 64 - binary_exponent(self._sine2))

    @functools.cached_property
    def _twin(self) -> list[Cylinders]:
        rows, cones = self._centred(self._sites, True, None), []
        with bar(len(self.axes), "building exact cones") as advance:
            for cone in range(len(self.axes)):
                cones.append(Cylinders.over(rows, self._frame(cone)))
                advance(1)
        return cones

    def _centred(self, cloud: Cloud, exact: bool, positions: np.ndarray | None) -> np.ndarray:
        """Doubles are projected about the sites' median, so that an offset or an outlier costs no accuracy."""
        rows = coordinates(cloud, exact, positions)
        with np.errstate(over="ignore"):
            return rows if exact else (rows - self._centre).clip(-_REMOTE, _REMOTE)

    def _trusted(self, queries: Cloud, asked: np.ndarray, squares: np.ndarray) -> np.ndarray:
        error, sizes = formulas.projection_error(self.m), abs(self._centred(queries, False, asked)).sum(axis=1)
        blur = formulas.projection_blur(round_up(error), sizes, self._hints._blur(queries, asked))
        return trusted(squares, blur, error, formulas.cone_tolerance(self._sine2))

    def _radii(self, squares: np.ndarray, margin: mpq) -> list[np.ndarray]:
        """The cylinders' two squared radii, for the hints r² = margin·squares."""
        shares = (
            radius(mpq(1)) ** 2 * self._sine2 * margin for radius in (formulas.keep_radius, formulas.report_radius)
        )
        return [squares * (share if squares.dtype == object else nearest(share)) for share in shares]

    def _cones(self, exact: bool) -> list[Cylinders]:
        return self._twin if exact else self._compiled

    def _step(self, cone: int, row: np.ndarray, radii: list[np.ndarray]) -> Cone:
        found = np.array([-1])
        cost = self._cones(row.dtype == object)[cone].improve(row, radii, found, np.array([math.inf], row.dtype))
        return Cone(self.axes[cone], self.squared_sine, None if found[0] < 0 else int(found[0]), cost)

    def _attempt(
        self, queries: Cloud, asked: np.ndarray, exact: bool, journal: Journal | None
    ) -> tuple[np.ndarray, np.ndarray]:
        found, squares, sure = self._hints._search(queries, asked, HINT_EPS, exact, journal)
        if journal:
            square = Pairs(self._sites, queries, asked, found).exact_squares(np.arange(1))[0]
            journal.steps[:] = [Hint(int(found[0]), fraction(square))]
        if not exact:
            sure &= self._trusted(queries, asked, squares)
        if sure.any():
            rows, better, squares = self._centred(queries, exact, asked[sure]), found[sure], squares[sure]
            radii = self._radii(squares, mpq(1) if exact else _HINT_MARGIN)
            for cone, cylinders in enumerate(self._cones(exact)):
                cylinders.improve(rows, radii, better, squares)
                if journal:
                    journal.steps.append(self._step(cone, rows, radii))
                    journal.cost += journal.steps[-1].cost
            found[sure] = better
        return found, sure if sure.all() else sure | self._hints._remote(queries, asked, self._eps)

    def _isolate(self, queries: Cloud, asked: np.ndarray, found: np.ndarray, journal: Journal | None) -> Proposal:
        return self._hints._isolate(queries, asked, found, journal)
