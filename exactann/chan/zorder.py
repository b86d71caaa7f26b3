"""`ZOrderIndex`: a neighbour within the factor 2M√d, in time and space that are polynomial in d.

The sites are sorted in Z-order M times, each time shifted along the diagonal. Under one of the shifts, the query and
its nearest site share a small dyadic cube. That cube is an interval of the order, so it also holds one of the query's
two neighbours in that order. The answer is the nearest of all those neighbours.

A comparison in Z-order reads all d coordinates. So each site also has a *key* in each order: its sides of the first 63
cuts that part any two sites. A binary search compares keys where they differ. The query may leave the sites at some
other cut, so the place that it finds is checked against both neighbours, and a wrong one is found again without keys.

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
from exactann.chan.morton import in_rough_order, point_rank, z_compare, z_sort
from exactann.chan.steps import Shift
from exactann.points.cloud import Cloud
from exactann.points.pointset import Points
from exactann.runtime.fpmode import standard_mode
from exactann.runtime.jit import inline, kernel, signed, unsigned
from exactann.runtime.progress import bar
from exactann.runtime.simd import greater, lesser, prefetch
from exactann.search.index import MAX_BYTES, State

_SKEW = mpq(math.pi / 4)  # scales a grid's distances off the powers of two, at which doubles would be unsure
_LARGEST_SITE = 2.0**900  # doubles serve no sites beyond this
_LARGEST_QUERY = 2.0**100  # a scaled query is clipped here
_KEY_BITS = 63
_WORTH_KEYS = 4  # dimensions


class Neighbours(NamedTuple):
    """What the orders offer some queries. Squares are in the scaled cube."""

    sites: np.ndarray  # the best for each query
    best: np.ndarray  # its square
    second: np.ndarray  # the least square among the other sites tried
    places: np.ndarray  # the last query's rank in each order
    cost: int


class Keys(NamedTuple):
    """Bit b of a key in order j is the parity of ⌊x·scales[j, b]⌋, for the shifted coordinate x on axes[j, b]."""

    axes: np.ndarray  # (orders, _KEY_BITS)
    scales: np.ndarray  # (orders, _KEY_BITS): powers of two, or 0 for a bit that is not used
    of_sites: np.ndarray  # (orders, n), sorted like the sites; or (orders, 0), if there are no keys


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
        has_keys = rows.dtype != object and d >= _WORTH_KEYS
        axes, scales = np.zeros((count, _KEY_BITS), np.intp), np.zeros((count, _KEY_BITS))
        self.keys = Keys(axes, scales, np.empty((count, n if has_keys else 0), np.int64))
        with bar(count, "sorting") as advance:
            for j, shift in enumerate(self.shifts):
                shifted = self.points + shift
                self.orders[j], ranks = z_sort(shifted, d)
                if has_keys:
                    self._make_keys(j, shifted, ranks)
                advance(1)

    def _make_keys(self, j: int, shifted: np.ndarray, ranks: np.ndarray) -> None:
        """The box of rank level·d + (d − 1 − axis) is cut on that axis, at a multiple of 2^(level − 1)."""
        d = shifted.shape[1]
        levels, later_axes = np.divmod(np.unique(ranks[ranks != point_rank(d)])[::-1][:_KEY_BITS], d)
        self.keys.axes[j, : len(levels)] = d - 1 - later_axes
        self.keys.scales[j, : len(levels)] = np.exp2(1.0 - levels)
        self.keys.of_sites[j] = _keys(self.keys, j, shifted)[self.orders[j]]

    def neighbours(self, queries: np.ndarray, width: int) -> Neighbours:
        """Try `width` sites on each side of each query in each order."""
        search = for_dtype(_search, queries)
        found = search(self.points, self.orders, self.keys, self.shifts, self._scaled(queries), width)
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
    _least_piece = 256  # each order answers a whole piece while its keys are in the cache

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

    def _attempt(self, queries: Cloud, positions: np.ndarray, exact: bool, journal: Journal | None) -> Attempt:
        found = self._neighbours(queries, positions, exact, 1, journal)
        sure = np.ones(len(positions), bool) if exact else self._certain(queries, positions, found.best, found.best)
        return Attempt(found.sites, sure)

    def _isolate(self, queries: Cloud, positions: np.ndarray, found: np.ndarray, journal: Journal | None) -> Proposal:
        """Two neighbours on each side show how far off every site but the best one is."""
        wider = self._neighbours(queries, positions, False, 2, journal)
        sure = self._certain(queries, positions, wider.best, wider.second)
        return Proposal(positions[sure], wider.sites[sure])

    def _neighbours(
        self, queries: Cloud, positions: np.ndarray, exact: bool, width: int, journal: Journal | None
    ) -> Neighbours:
        orders = self._structure(exact)
        found = orders.neighbours(coordinates(queries, exact, positions), width)
        if journal:
            journal.cost += found.cost
            journal.steps[:] = [orders.step(number, place) for number, place in enumerate(found.places)]
        return found

    def _certain(self, queries: Cloud, positions: np.ndarray, best: np.ndarray, rival: np.ndarray) -> np.ndarray:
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
            sure &= ~self._is_outlying(queries, positions)  # lemma: outlying_site_is_no_rival
        return sure


@kernel
def _keys(keys: Keys, j: int, shifted: np.ndarray) -> np.ndarray:
    found = np.empty(len(shifted), np.int64)
    for i in range(len(shifted)):
        found[i] = _key(keys, j, shifted[i])
    return found


@inline
def _key(keys: Keys, j: int, shifted: np.ndarray) -> int:
    """The sites' shifted coordinates are from 1 to 3. A query's are clipped to that range."""
    key = 0
    for bit in range(_KEY_BITS):
        x = lesser(greater(shifted[unsigned(keys.axes[j, bit])], 1), 3)
        key = key << 1 | int(x * keys.scales[j, bit]) & 1
    return key


@kernel
def _search(
    points: np.ndarray, orders: np.ndarray, keys: Keys, shifts: np.ndarray, queries: np.ndarray, width: int
) -> Neighbours:
    """Each order serves all the queries before the next begins, so that its keys stay in the cache."""
    (n, d), count = points.shape, len(queries)
    sites, places = np.full(count, -1), np.empty(len(shifts), np.intp)
    bests, seconds = np.full(count, math.inf, queries.dtype), np.full(count, math.inf, queries.dtype)
    shifted = np.empty((2, d), queries.dtype)  # the query, and a site
    cost = 0
    for j in range(len(shifts)):
        for query in range(count):
            for axis in range(d):
                shifted[0, axis] = queries[query, axis] + shifts[j]
            places[j], steps = _place(points, orders[j], keys, j, shifts[j], shifted)
            cost += steps
            for place in range(max(places[j] - width, 0), min(places[j] + width, n)):
                other = int(orders[j, place])
                cost += 1
                if other == sites[query]:
                    continue
                square = point_square(d, points, other, queries[query])
                seconds[query] = min(seconds[query], max(square, bests[query]))
                if square < bests[query]:
                    sites[query], bests[query] = other, square
    return Neighbours(sites, bests, seconds, places, cost)


@inline
def _place(
    points: np.ndarray, order: np.ndarray, keys: Keys, j: int, shift: Any, shifted: np.ndarray
) -> tuple[int, int]:
    """How many sites come before the query in order j, and the number of comparisons that it took to find out."""
    n, steps = len(order), 0
    uses_keys = keys.of_sites.shape[1] > 0
    key = _key(keys, j, shifted[0]) if uses_keys else 0
    low, high = 0, n
    while True:
        while low < high:
            middle = (low + high) >> 1
            steps += 1
            if uses_keys and keys.of_sites[j, unsigned(middle)] != key:
                is_before = keys.of_sites[j, unsigned(middle)] < key
            else:
                is_before = _is_before(points, order[unsigned(middle)], shift, shifted)
            low, high = (middle + 1, high) if is_before else (low, middle)
        if not uses_keys:
            return low, steps
        uses_keys, steps = False, steps + 2
        for axis in range(0, points.shape[1], 8):  # the second neighbour's row loads while the first is compared
            prefetch(points, signed(order[min(low, n - 1)]) * points.shape[1] + axis)
        if low > 0 and not _is_before(points, order[low - 1], shift, shifted):
            low, high = 0, low - 1
        elif low < n and _is_before(points, order[low], shift, shifted):
            low, high = low + 1, n


@inline
def _is_before(points: np.ndarray, site: int, shift: Any, shifted: np.ndarray) -> bool:
    d = points.shape[1]
    for axis in range(d):
        shifted[1, axis] = points[unsigned(site), axis] + shift
    return z_compare(d, shifted[1], shifted[0]) < 0
