"""`ZOrderIndex`: the rough method. The best of a query's neighbours in M shifted Z-orders is within 2M√d.

In some order the query and its nearest site share a small dyadic cube. That cube is an interval of the order, so it
holds a neighbour of the query too. Time and space are polynomial in d.
"""

import functools
import math
from fractions import Fraction
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import U
from exactann.arithmetic.numbers import binary_exponent, nearest, round_up
from exactann.arithmetic.pruning import LEAST_INPUT_ERROR
from exactann.chan import formulas
from exactann.chan.dyadic import parting, z_sort
from exactann.chan.steps import Shift
from exactann.chan.tiers import Journal, Proposal, TieredIndex, coordinates, suited
from exactann.chan.walks import point_square
from exactann.points.cloud import Cloud
from exactann.points.intake import as_points
from exactann.runtime.jit import kernel, unsigned
from exactann.runtime.mode import standard_mode
from exactann.runtime.progress import bar

_SKEW = mpq(math.pi / 4)  # in the scale, so that a grid's distances miss the powers of two, where doubles are unsure
_HUGE = 2.0**900  # doubles serve no sites beyond this
_FAR = 2.0**100  # a scaled query is clipped here


class Orders:
    """The sites scaled into a cube of side 1/4 and sorted under each shift, in doubles or in rationals."""

    def __init__(self, rows: np.ndarray) -> None:
        self.low, count = rows.min(axis=0), formulas.shift_count(rows.shape[1])
        extent = max(mpq(high) - mpq(low) for high, low in zip(rows.max(axis=0), self.low, strict=True))
        self.scale = _SKEW / mpq(2) ** (binary_exponent(extent) + 3 if extent else 0)
        self.shifts = np.array([formulas.shift(mpq(j), count) for j in range(count)], object)
        if rows.dtype != object:
            self.scale, self.shifts = min(nearest(self.scale), _HUGE), np.array([nearest(x) for x in self.shifts])
        self.points, self.orders = self.scaled(rows), np.empty((count, len(rows)), np.uint32)
        with bar(count, "sorting") as advance:
            for j, shift in enumerate(self.shifts):
                self.orders[j] = z_sort(self.points + shift, rows.shape[1])[0]
                advance(1)

    def scaled(self, rows: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            rows = (rows - self.low) * self.scale
        return rows if rows.dtype == object else rows.clip(-_FAR, _FAR)


class ZOrderIndex(TieredIndex):
    """A neighbour within 2M√d, where M is the least odd number above d, in O(d² log n) time."""

    @standard_mode
    def __init__(self, points: Any) -> None:
        self._sites = Cloud.of(as_points(points))
        self.shifts = formulas.shift_count(self.m)
        """M, the number of orders."""
        self.squared_factor = Fraction(formulas.zorder_factor2(self.shifts, self.m))
        if self.n:
            self._size = float(abs(self._sites.high).max())
            self._compiled = Orders(coordinates(self._sites, False).clip(-_HUGE, _HUGE))

    @functools.cached_property
    def _twin(self) -> Orders:
        return Orders(coordinates(self._sites, True))

    def _neighbours(
        self, queries: Cloud, asked: np.ndarray, exact: bool, width: int, journal: Journal | None
    ) -> tuple[np.ndarray, np.ndarray]:
        orders = self._twin if exact else self._compiled
        rows, places = orders.scaled(coordinates(queries, exact, asked)), np.empty(self.shifts, np.intp)
        found, squares, cost = suited(_search, rows)(orders.points, orders.orders, orders.shifts, rows, width, places)
        if journal:
            journal.cost += cost
            journal.steps[:] = [
                Shift(j, int(order[place - 1]) if place else None, int(order[place]) if place < self.n else None)
                for j, (order, place) in enumerate(zip(orders.orders, places, strict=True))
            ]
        return found, squares

    def _certain(self, queries: Cloud, best: np.ndarray, rival: np.ndarray) -> np.ndarray:
        """Whether sites at the squares `best` meet the factor, when no other neighbour is below the squares `rival`.

        The factor has no slack to share, so each query proves its own: an empty cell bounds D from below.
        """
        scale = mpq(self._compiled.scale)
        size = (
            0 if self._sites.is_exact and queries.is_exact else (mpq(self._size) + mpq(LEAST_INPUT_ERROR) / U) * scale
        )
        blur = round_up(formulas.zorder_blur(self.m, size))
        if self._size > _HUGE or blur > 1:
            return np.zeros(len(best), bool)
        rms, room = np.sqrt(best / self.m), formulas.empty_side(np.sqrt(rival / self.m).clip(0, 1), blur)
        side = np.where(room > 0, np.ldexp(0.5, np.frexp(room)[1]), 0)
        return (formulas.zorder_margin(rms, side, blur, self.shifts) >= 0) | (formulas.far_margin(rms, blur) >= 0)

    def _attempt(
        self, queries: Cloud, asked: np.ndarray, exact: bool, journal: Journal | None
    ) -> tuple[np.ndarray, np.ndarray]:
        found, squares = self._neighbours(queries, asked, exact, 1, journal)
        return found, np.ones(len(asked), bool) if exact else self._certain(queries, squares[0], squares[0])

    def _isolate(self, queries: Cloud, asked: np.ndarray, found: np.ndarray, journal: Journal | None) -> Proposal:
        """Two neighbours on each side show how far off every site but the best one is."""
        found, squares = self._neighbours(queries, asked, False, 2, journal)
        sure = self._certain(queries, *squares)
        return asked[sure], found[sure]


@kernel
def _search(
    points: np.ndarray, orders: np.ndarray, shifts: np.ndarray, queries: np.ndarray, width: int, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """The best of the `width` sites on each side in each order, the two least squares, and the cost.

    `places` is left holding the last query's rank in each order.
    """
    (n, d), cost = points.shape, 0
    found, squares = np.empty(len(queries), np.intp), np.empty((2, len(queries)), queries.dtype)
    p, q = np.empty(d, queries.dtype), np.empty(d, queries.dtype)
    for query in range(len(queries)):
        site, best, second = -1, math.inf, math.inf
        for j in range(len(shifts)):
            for axis in range(d):
                q[axis] = queries[query, axis] + shifts[j]
            low, high = 0, n
            while low < high:
                middle, cost = (low + high) >> 1, cost + 1
                for axis in range(d):
                    p[axis] = points[orders[j, unsigned(middle)], axis] + shifts[j]
                low, high = (middle + 1, high) if parting(d, p, q)[1] < 0 else (low, middle)
            places[j] = low
            for place in range(max(low - width, 0), min(low + width, n)):
                other, cost = int(orders[j, place]), cost + 1
                if other != site:
                    square = point_square(d, points, other, queries[query])
                    site, best, second = (other, square, best) if square < best else (site, best, min(second, square))
        found[query], squares[0, query], squares[1, query] = site, best, second
    return found, squares, cost
