"""What kernels ask of a metric, and the answers that several metrics share.

The compiled half of a metric is a named tuple of its constants, with `compiled_methods`, which may inherit from the
classes here. To be ranked by, it has:

    measure(dims, sites, queries, site, query)   for lanes of positions, the pairs' keys as wide floats
    round_up(key)                                for lanes of keys, the reported values, or NaN
    key_of(length)                               the key of a pair that is this far apart, for a metric with balls

Where wide floats cannot tell, these are asked about single pairs. They may give up, with UNSURE or NaN:

    compare_sites(sites, queries, query, a, b)            the sign of key(a) − key(b)
    compare_length(sites, queries, site, query, length)   the sign of the distance minus the length
    round_exactly(sites, queries, site, query)            the reported value

To be searched in a tree, it also gives an *estimate* in plain doubles, which is a fold of `add` over the axes' gaps.
Each of these takes doubles or lanes:

    gap(axis, a, b)                                    between two coordinates; its sign does not matter
    least_gap(axis, low, high, other_low, other_high)  no greater in size than any `gap` between two intervals
    greatest_gap(…)                                    and no less
    start(gap), add(estimate, gap)                     the estimate for one axis, and for one more
    reach(estimate, input_error)                       whatever has a greater estimate than this is truly farther
"""

import math
from typing import Any

import numpy as np

from exactann.arithmetic.bounds import FLOOR, U
from exactann.arithmetic.errorfree import UNSURE, two_sum
from exactann.arithmetic.lengths import length_up
from exactann.arithmetic.wide import Wide, subtract
from exactann.points.cloud import Floats
from exactann.runtime.jit import inline, outline, scratch
from exactann.runtime.lanes import copies_like, greater, where

_MATCHED_AXES = 8


def length_eps_factor(eps: Any, u: Any = U) -> Any:
    """`bounds.eps_factor`, for an estimate of the distance itself."""
    return 1 / ((1 + eps) * (1 - u))  # lemma: length_eps_factor_is_safe


@inline
def straight_gap(metric: Any, axis: int, a: Any, b: Any) -> Any:
    return a - b


@inline
def least_straight_gap(metric: Any, axis: int, low: Any, high: Any, other_low: Any, other_high: Any) -> Any:
    return greater(greater(low - other_high, other_low - high), 0.0)


@inline
def greatest_straight_gap(metric: Any, axis: int, low: Any, high: Any, other_low: Any, other_high: Any) -> Any:
    return greater(high - other_low, other_high - low)


class StraightGaps:
    """The gaps of open space."""

    gap = straight_gap
    least_gap = least_straight_gap
    greatest_gap = greatest_straight_gap


class NoExactSteps:
    """Gives up on whatever wide floats cannot tell."""

    @inline
    def compare_sites(self, sites: Floats, queries: Floats, query: int, a: int, b: int) -> int:
        return UNSURE

    @inline
    def compare_length(self, sites: Floats, queries: Floats, site: int, query: int, length: Wide) -> int:
        return UNSURE

    @inline
    def round_exactly(self, sites: Floats, queries: Floats, site: int, query: int) -> float:
        return math.nan


class LengthKeys(StraightGaps, NoExactSteps):
    """For a norm whose estimate and key are the distance itself. It has the fields `slack` and `unit`."""

    @inline
    def start(self, gap: Any) -> Any:
        return abs(gap)

    @inline
    def reach(self: Any, estimate: Any, input_error: float) -> Any:
        return (estimate + (FLOOR + 2 * input_error)) * self.slack  # lemma: reach_of_length_is_safe

    @inline
    def key_of(self, length: Wide) -> Wide:
        return length

    @inline
    def round_up(self: Any, key: Wide) -> Any:
        return length_up(key, self.unit)

    @inline
    def compare_sites(self, sites: Floats, queries: Floats, query: int, a: int, b: int) -> int:
        return 0 if have_same_gaps(sites, queries, query, a, b) else UNSURE


@inline
def difference(sites: Any, queries: Any, axis: int, site: Any, query: Any) -> Wide:
    """A site's coordinate minus a query's, for positions or for lanes of them."""
    p = sites.coordinate(axis, site)
    q = queries.coordinate(axis, query)
    if sites.rest.size + queries.rest.size:
        return subtract(p, q)
    high, low = two_sum(p.high, -q.high)
    return Wide(high, low, copies_like(high, 0.0))


@inline
def absolute(a: Wide) -> Wide:
    return Wide(abs(a.high), where(a.high < 0, -a.low, a.low), a.error)


@inline
def larger(a: Wide, b: Wide) -> Wide:
    """A high part is its sum rounded, and rounding keeps order: so the low parts count only between equal ones."""
    # lemma: wide_larger
    is_first = (a.high > b.high) | ((a.high == b.high) & (a.low > b.low))
    error = where(math.isfinite(a.low + b.low), a.error + b.error, math.inf)
    return Wide(where(is_first, a.high, b.high), where(is_first, a.low, b.low), error)


@outline
def have_same_gaps(sites: Floats, queries: Floats, query: int, a: int, b: int) -> bool:
    """Whether two sites certainly have the same gaps from a query, but for order and sign, as most ties do."""
    d = len(sites.high)
    if d > _MATCHED_AXES:
        return False
    highs = scratch(_MATCHED_AXES, np.float64)
    lows = scratch(_MATCHED_AXES, np.float64)
    for i in range(2 * d):  # keep the gaps of a, and then cross each off with one of b
        gap = difference(sites, queries, i if i < d else i - d, a if i < d else b, query)
        if gap.error != 0:
            return False
        high, low = abs(gap.high), gap.low if gap.high > 0 else -gap.low
        if i < d:
            highs[i], lows[i] = high, low
            continue
        match = 0
        while match < d and not (highs[match] == high and lows[match] == low):
            match += 1
        if match == d:
            return False
        highs[match] = math.nan
    return True
