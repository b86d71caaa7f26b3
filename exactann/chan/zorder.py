"""`ZOrderIndex`: a neighbour within the factor 2M√d, in time and space that are polynomial in d.

The sites are sorted in Z-order M times, each time shifted along the diagonal. Under one of the shifts, the query and
its nearest site share a small dyadic cube. That cube is an interval of the order, so it also holds one of the query's
two neighbours in that order. The answer is the nearest of all those neighbours.

The orders in doubles hold only the bulk of the sites (see `base.py`), so that an outlier costs no precision.

References: Chan, "Approximate nearest neighbor queries revisited" (1998).
"""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import LEAST_INPUT_ERROR, U, point_square
from exactann.arithmetic.numbers import binary_exponent, round_to_nearest, round_up
from exactann.chan import base, formulas
from exactann.chan.base import (
    MAX_BYTES,
    Attempt,
    FilteredIndex,
    Journal,
    MemoryBudget,
    Proposal,
    coordinates,
    euclidean_points,
    for_dtype,
    rational_bytes,
)
from exactann.chan.morton import in_rough_order, z_compare, z_sort
from exactann.chan.steps import Shift
from exactann.points.cloud import Cloud
from exactann.points.pointset import Points
from exactann.runtime.fpmode import standard_mode
from exactann.runtime.jit import kernel, unsigned
from exactann.runtime.progress import bar
from exactann.search.index import State

_SKEW = mpq(math.pi / 4)  # scales a grid's distances off the powers of two, at which doubles would be unsure
_LARGEST_SITE = 2.0**900  # doubles serve no sites beyond this
_LARGEST_QUERY = 2.0**100  # a scaled query is clipped here


class Neighbours(NamedTuple):
    """What the orders offer some queries. Squares are in the scaled cube."""

    sites: np.ndarray  # the best for each query
    best: np.ndarray  # its square
    second: np.ndarray  # the least square among the other sites tried
    places: np.ndarray  # the last query's rank in each order
    cost: int


class Orders:
    """Some sites, scaled into a cube of side 1/4 and sorted under each shift, in doubles or in rationals."""

    def __init__(self, rows: np.ndarray, labels: np.ndarray) -> None:
        n, d = rows.shape
        count = formulas.shift_count(d)
        self.labels = labels
        self.low = rows.min(axis=0)
        extent = max(mpq(high) - mpq(low) for high, low in zip(rows.max(axis=0), self.low, strict=True))
        self.scale = _SKEW / mpq(2) ** (binary_exponent(extent) + 3 if extent else 0)
        self.shifts = np.array([formulas.shift(mpq(j), count) for j in range(count)], object)
        if rows.dtype != object:
            self.scale = min(round_to_nearest(self.scale), _LARGEST_SITE)
            self.shifts = np.array([round_to_nearest(shift) for shift in self.shifts])
        self.points = self._scaled(rows)
        self.orders = np.empty((count, n), np.uint32)
        with bar(count, "sorting") as advance:
            for order, shift in zip(self.orders, self.shifts, strict=True):
                order[:] = z_sort(self.points + shift, d).order
                advance(1)

    def neighbours(self, queries: np.ndarray, width: int) -> Neighbours:
        """Try `width` sites on each side of each query in each order."""
        found = for_dtype(_search, queries)(self.points, self.orders, self.shifts, self._scaled(queries), width)
        return found._replace(sites=self.labels[found.sites])

    def step(self, number: int, place: int) -> Shift:
        order = self.orders[number]
        before = int(self.labels[order[place - 1]]) if place else None
        after = int(self.labels[order[place]]) if place < len(order) else None
        return Shift(number, before, after)

    def _scaled(self, rows: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            rows = (rows - self.low) * self.scale
        return rows if rows.dtype == object else rows.clip(-_LARGEST_QUERY, _LARGEST_QUERY)


class ZOrderIndex(FilteredIndex[Orders]):
    """A neighbour within 2M√d, where M is the least odd number above d, in O(d² log n) time.

    Parameters
    ----------
    points : array_like, shape (n, d)
    max_bytes : int
        The memory allowed for a copy of the orders in rationals, should rounding leave a query in doubt.
    metric, p, boxsize
        Anything but the plain Euclidean distance raises `ValueError`.

    Examples
    --------
    >>> index = ZOrderIndex([[0, 0], [100, 0]])
    >>> index.query([1, 0]), index.squared_factor
    ((1.0, 0), Fraction(72, 1))
    """

    _kdtree_eps = mpq(1)

    @standard_mode
    def __init__(
        self, points: Any, *, max_bytes: int = MAX_BYTES, metric: str | None = None, p: Any = None, boxsize: Any = None
    ) -> None:
        sites = self._adopt(euclidean_points(points, "ZOrderIndex", metric, p, boxsize))
        self._budget = MemoryBudget(max_bytes)
        self._install(sites)
        self.shifts = formulas.shift_count(self.m)
        """M, the number of orders."""
        self.squared_factor = Fraction(formulas.zorder_factor2(self.shifts, self.m))
        if self.n:
            bulk = np.flatnonzero(base.sizes(self._sites.high) <= self._bulk_size)
            self._compiled = Orders(coordinates(self._sites, False, bulk).clip(-_LARGEST_SITE, _LARGEST_SITE), bulk)

    def _place(self, queries: Points, workers: int) -> Cloud:
        return in_rough_order(super()._place(queries, workers))

    def _state(self) -> State:
        return {"max_bytes": self._budget.max_bytes}

    def _build_rational_copy(self) -> Orders:
        return Orders(coordinates(self._sites, True), np.arange(self.n))

    def _rational_copy_bytes(self, sample: np.ndarray) -> int:
        """The scaled sites, one shifted copy, and the orders."""
        return 2 * rational_bytes(sample * _SKEW + mpq(1, self.shifts), self.n) + (4 * self.shifts + 8) * self.n

    def _attempt(self, queries: Cloud, asked: np.ndarray, exact: bool, journal: Journal | None) -> Attempt:
        found = self._neighbours(queries, asked, exact, 1, journal)
        sure = np.ones(len(asked), bool) if exact else self._certain(queries, asked, found.best, found.best)
        return Attempt(found.sites, sure)

    def _isolate(self, queries: Cloud, asked: np.ndarray, found: np.ndarray, journal: Journal | None) -> Proposal:
        """Two neighbours on each side show how far off every site but the best one is."""
        wider = self._neighbours(queries, asked, False, 2, journal)
        sure = self._certain(queries, asked, wider.best, wider.second)
        return Proposal(asked[sure], wider.sites[sure])

    def _neighbours(
        self, queries: Cloud, asked: np.ndarray, exact: bool, width: int, journal: Journal | None
    ) -> Neighbours:
        orders = self._structure(exact)
        found = orders.neighbours(coordinates(queries, exact, asked), width)
        if journal:
            journal.cost += found.cost
            journal.steps[:] = [orders.step(number, place) for number, place in enumerate(found.places)]
        return found

    def _certain(self, queries: Cloud, asked: np.ndarray, best: np.ndarray, rival: np.ndarray) -> np.ndarray:
        """Whether sites at the squares `best` meet the factor, when no other neighbour is below the squares `rival`.

        The factor has no slack to share, so each query proves its own: an empty cell bounds D from below.
        """
        inexact_size = mpq(0)
        if not (self._sites.is_exact and queries.is_exact):
            inexact_size = (mpq(self._bulk_size) + mpq(LEAST_INPUT_ERROR) / U) * mpq(self._compiled.scale)
        error = round_up(formulas.zorder_error(self.m, inexact_size))
        if self._bulk_size > _LARGEST_SITE or error > 1:
            return np.zeros(len(best), bool)
        rms = np.sqrt(best / self.m)
        empty = formulas.empty_side(np.sqrt(rival / self.m).clip(0, 1), error)
        side = np.where(empty > 0, np.ldexp(0.5, np.frexp(empty)[1]), 0)  # rounded down to a power of two
        sure = (formulas.zorder_margin(rms, side, error, self.shifts) >= 0) | (formulas.far_margin(rms, error) >= 0)
        if len(self._compiled.labels) < self.n:
            sure &= ~self._is_outlying(queries, asked)  # lemma: outlying_site_is_no_rival
        return sure


@kernel
def _search(points: np.ndarray, orders: np.ndarray, shifts: np.ndarray, queries: np.ndarray, width: int) -> Neighbours:
    n, d = points.shape
    sites = np.empty(len(queries), np.intp)
    bests, seconds = np.empty(len(queries), queries.dtype), np.empty(len(queries), queries.dtype)
    places = np.empty(len(shifts), np.intp)
    shifted_site, shifted_query = np.empty(d, queries.dtype), np.empty(d, queries.dtype)
    cost = 0
    for query in range(len(queries)):
        site = -1
        best = second = math.inf
        for j in range(len(shifts)):
            for axis in range(d):
                shifted_query[axis] = queries[query, axis] + shifts[j]
            low, high = 0, n
            while low < high:
                middle = (low + high) >> 1
                cost += 1
                for axis in range(d):
                    shifted_site[axis] = points[orders[j, unsigned(middle)], axis] + shifts[j]
                if z_compare(d, shifted_site, shifted_query) < 0:
                    low = middle + 1
                else:
                    high = middle
            places[j] = low
            for place in range(max(low - width, 0), min(low + width, n)):
                other = int(orders[j, place])
                cost += 1
                if other == site:
                    continue
                square = point_square(d, points, other, queries[query])
                second = min(second, max(square, best))
                if square < best:
                    site, best = other, square
        sites[query], bests[query], seconds[query] = site, best, second
    return Neighbours(sites, bests, seconds, places, cost)
