"""The p-norms other than the Euclidean one. Their estimates and double-double keys are the distance itself.

Manhattan and Chebyshev distance are the sum of the gaps and the greatest gap. One compiled class, `Steps`, serves both,
so that each kernel is compiled once for the two.

For any other real p > 1, powers are too slow for a traversal. So the estimate combines the gaps two at a time by a
`Polygon` that is close to the norm's unit circle, and `slack` allows for the difference. The double-double key is
computed through logarithms, so that it stays in range however large p is. The exact key is a `PowerSum`.
"""

import functools
import itertools
import math
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from gmpy2 import exp2, mpfr, mpq

from exactann.arithmetic.bounds import FLOOR, Number, U, gamma, pruning_slack
from exactann.arithmetic.double_double import (
    TALLY_SLACK,
    DoubleDouble,
    add,
    as_double_double,
    chosen,
    exactly,
    multiply,
    sign,
    subtract,
)
from exactann.arithmetic.elementary import exp, log, rough_log, with_more_error
from exactann.arithmetic.errorfree import neighbour
from exactann.arithmetic.irrational import PowerSum, rounded_up, rounding
from exactann.arithmetic.numbers import fraction, round_down, round_to_nearest, round_up
from exactann.arithmetic.roots import Unit, exact_length
from exactann.arithmetic.unsure import UNSURE
from exactann.metrics.base import (
    Enclosure,
    EvaluationError,
    LengthKeys,
    LengthNorm,
    Precision,
    absolute,
    difference,
    have_same_gaps,
    larger,
)
from exactann.metrics.excess import (
    GREATEST_P,
    Exponent,
    Interval,
    Weighted,
    eighth_of_double_double,
    plus,
    power_difference,
    weight,
)
from exactann.points.cloud import Cloud, FloatsLike
from exactann.points.pointset import Points
from exactann.runtime.jit import compiled_methods, inline, outline
from exactann.runtime.simd import Lanes, copies_like, fma, greater, lesser, where

_MOST_SIDES = 32  # of a polygon
_GREATEST_WHOLE_P = 64  # for which an audit states the sum of powers
_NO_SITE = -1
_UNSEEN_BITS = 60  # a relative change so small moves a double by less than an ulp


class _Rectilinear(LengthNorm):
    can_scan = True

    def reported(self, key: mpq) -> float:
        return round_up(key)

    def radius_key(self, radius: mpq) -> mpq:
        return radius

    def compiled(self, sites: Cloud, queries: Cloud) -> "Steps":
        return Steps(float(self.p == 1), pruning_slack(sites.d), sites.frame.compiled_unit)


class Manhattan(_Rectilinear):
    name = "manhattan"

    @property
    def p(self) -> mpq:
        return mpq(1)

    def exact_keys(self, sites: Points, queries: Points) -> list[mpq]:
        return abs(sites.rationals() - queries.rationals()).sum(axis=1).tolist()

    def evaluation_error(self, d: int, precision: Precision) -> EvaluationError:
        return EvaluationError(roundings=d)


class Chebyshev(_Rectilinear):
    name = "chebyshev"

    @property
    def p(self) -> float:
        return math.inf

    def exact_keys(self, sites: Points, queries: Points) -> list[mpq]:
        return abs(sites.rationals() - queries.rationals()).max(axis=1).tolist()

    def evaluation_error(self, d: int, precision: Precision) -> EvaluationError:
        return EvaluationError(roundings=1)


MANHATTAN = Manhattan()
CHEBYSHEV = Chebyshev()


class _StepFields(NamedTuple):
    carry: float  # 1 to add the gaps up, and 0 to keep the greatest
    slack: float
    unit: Unit


@compiled_methods
class Steps(_StepFields, LengthKeys):
    """The compiled half of Manhattan and of Chebyshev distance."""

    @inline
    def add(self, estimate: Lanes, gap: Lanes) -> Lanes:
        return greater(fma(self.carry, estimate, abs(gap)), estimate)  # lemma: rectilinear_step

    @inline
    def measure(self, dims: tuple, sites: FloatsLike, queries: FloatsLike, site: Lanes, query: Lanes) -> DoubleDouble:
        length = exactly(copies_like(site, 0.0))
        for axis in range(len(dims)):
            size = absolute(difference(sites, queries, axis, site, query))
            if not axis:
                length = size
            elif self.carry:
                length = add(length, size)
            else:
                length = larger(length, size)
        return length


@dataclass(frozen=True)
class Minkowski(LengthNorm):
    exponent: mpq

    name = "minkowski"
    exact_name = "distance to the power p"
    seconds_per_coordinate = 2.5e-5

    @property
    def p(self) -> mpq:
        return self.exponent

    def seconds_per_estimate(self, d: int) -> float:
        return 2e-8 * (d - 1) * min(_MOST_SIDES, 4 * math.isqrt(d))

    def exact_keys(self, sites: Points, queries: Points) -> list[PowerSum]:
        return [PowerSum(gaps, self.p) for gaps in (sites.rationals() - queries.rationals()).tolist()]

    def reported(self, key: PowerSum) -> float:
        return rounded_up(key.bounds, lambda length: key.compare(self.radius_key(length)) <= 0)

    def radius_key(self, radius: mpq) -> PowerSum:
        return PowerSum([radius], self.p)

    def enclose(self, key: PowerSum, bits: int) -> Enclosure:
        return Enclosure(*key.bounds(bits))

    def exact_value(self, key: PowerSum) -> Fraction | None:
        if self.p.denominator > 1 or self.p > _GREATEST_WHOLE_P:
            return None
        return fraction(sum((count * x ** int(self.p) for x, count in key.terms.items()), mpq(0)))

    def evaluation_error(self, d: int, precision: Precision) -> EvaluationError:
        """Each power has p roundings from its gap, and up to p or 2 of its own. The root divides them all by p."""
        roundings = 2 + math.ceil((d + 2) / self.p) + 2
        lost = d * precision.eta * (2 + gamma(d, precision.u))
        with rounding(64, -1):
            inverse = mpfr(1 / self.p)
        with rounding(64, 1):
            return EvaluationError(roundings, mpq(mpfr(lost) ** inverse), inexact_root=True)

    def compiled(self, sites: Cloud, queries: Cloud) -> "Powers":
        return _powers(self.p, sites.d, sites.frame.unit)


class Polygon(NamedTuple):
    """For x ≥ y ≥ 0, the greatest of x and each a·x + b·y is between |(x, y)|/under and over·|(x, y)|."""

    sides: np.ndarray  # rows (a, b), not negative
    under: mpq
    over: mpq

    @classmethod
    def near(cls, p: mpq, count: int) -> "Polygon":
        """Choose chords of t ↦ |(1, t)| in floats, by halving the worst each time. Then bound their error exactly."""

        def height(t: float) -> float:
            return (1 + t ** round_to_nearest(p)) ** round_to_nearest(1 / p)

        def sag(ends: tuple[float, float]) -> float:
            return sum(map(height, ends)) / 2 - height(sum(ends) / 2)

        knots = [0.0, 1.0]
        while len(knots) <= count:
            knots = sorted([*knots, sum(max(itertools.pairwise(knots), key=sag)) / 2])
        sides, under, over = [], mpq(1), mpq(1)
        for left, right in itertools.pairwise(knots):
            slope = max(0.0, (height(right) - height(left)) / (right - left))
            sides.append((max(0.0, height(left) - slope * left), slope))
            a, b = map(mpq, sides[-1])
            over = max(over, PowerSum([a, b], p / (p - 1)).first_bounds[1])  # Hölder's inequality
            for t in map(mpq, (left, right)):  # and between the knots, convexity
                under = max(under, PowerSum([mpq(1), t], p).first_bounds[1] / (a + b * t))
        return cls(np.array(sides), under, over)


def negligible_margin(u: Number = U) -> Number:
    """The factor that allows for the low parts of two gaps, and for the rounding of a product."""
    return 1 - 4 * u


@functools.lru_cache(64)
def _powers(p: mpq, d: int, unit: mpq) -> "Powers":
    polygon = Polygon.near(p, min(_MOST_SIDES, 4 * math.isqrt(d)))
    with rounding(53, 1):
        slack = float(mpfr(polygon.under * polygon.over) ** (d - 1) * pruning_slack(2 * d))  # lemma: polygon_step
    with rounding(53, -1):
        negligible = round_down(mpq(exp2(mpfr(-(_UNSEEN_BITS + d.bit_length()) / p))) * negligible_margin())
    exponent = Exponent.of(p if p <= GREATEST_P else mpq(1))
    return Powers(
        polygon.sides, slack, Unit.of(unit), as_double_double(p), as_double_double(1 / p), negligible, exponent
    )


class _PowerFields(NamedTuple):
    sides: np.ndarray
    slack: float
    unit: Unit
    p: DoubleDouble
    inverse_p: DoubleDouble
    negligible: float  # gaps under this share of the greatest add less than 2^-_UNSEEN_BITS of it, all together
    exponent: Exponent  # that of p, if p is at most GREATEST_P


@compiled_methods
class Powers(_PowerFields, LengthKeys):
    """The compiled half of `Minkowski`."""

    @inline
    def add(self, estimate: Lanes, gap: Lanes) -> Lanes:
        x, y = greater(estimate, abs(gap)), lesser(estimate, abs(gap))
        total = x
        for side in range(len(self.sides)):
            total = greater(fma(self.sides[side, 0], x, self.sides[side, 1] * y), total)  # lemma: polygon_step
        return total

    @inline
    def measure(self, dims: tuple, sites: FloatsLike, queries: FloatsLike, site: Lanes, query: Lanes) -> DoubleDouble:
        return _norm(self, sites, queries, site, query)

    @inline
    def compare_sites(self, sites: FloatsLike, queries: FloatsLike, query: int, a: int, b: int) -> int:
        if have_same_gaps(sites, queries, query, a, b):
            return 0
        return _compare_powers(self, sites, queries, a, query, _Rival(b, 0, exactly(0.0)))

    @inline
    def compare_length(
        self, sites: FloatsLike, queries: FloatsLike, site: int, query: int, length: DoubleDouble
    ) -> int:
        rival = _Rival(_NO_SITE, _axis_of_greatest_gap(sites, queries, site, query), length)
        return _compare_powers(self, sites, queries, site, query, rival)

    @inline
    def round_exactly(self, sites: FloatsLike, queries: FloatsLike, site: int, query: int) -> float:
        return _round_near_greatest_gap(self, sites, queries, site, query)


class _Gaps(NamedTuple):
    greatest: DoubleDouble  # without its error
    nonzero: Lanes  # how many of the gaps have a high part other than 0
    error: Lanes  # the sum of the gaps' errors, which bounds their effect on any norm


@inline
def _summarize_gaps(sites: FloatsLike, queries: FloatsLike, site: Lanes, query: Lanes) -> _Gaps:
    zero = copies_like(site, 0.0)
    greatest, nonzero, error = exactly(zero), zero, zero
    for axis in range(len(sites.high)):
        size = absolute(difference(sites, queries, axis, site, query))
        greatest = larger(greatest, DoubleDouble(size.high, size.low, zero))
        nonzero += where(size.high != 0, 1.0, 0.0)
        error = (error + size.error) * TALLY_SLACK
    return _Gaps(greatest, nonzero, error)


@outline
def _norm(metric: Powers, sites: FloatsLike, queries: FloatsLike, site: Lanes, query: Lanes) -> DoubleDouble:
    """e^s·(Σ e^(p·(log|gap| − s)))^(1/p), for any s. With s near the log of the greatest gap, nothing overflows."""
    gaps = _summarize_gaps(sites, queries, site, query)
    shift = exactly(rough_log(gaps.greatest.high))
    total = exactly(copies_like(site, 0.0))
    for axis in range(len(sites.high)):
        size = absolute(difference(sites, queries, axis, site, query))
        logarithm = log(DoubleDouble(size.high, size.low, copies_like(site, 0.0)))
        total = chosen(size.high == 0, total, add(total, exp(multiply(subtract(logarithm, shift), metric.p))))
    norm = exp(add(shift, multiply(log(total), metric.inverse_p)))
    return with_more_error(chosen(gaps.nonzero <= 1, gaps.greatest, norm), gaps.error)


@outline
def _round_near_greatest_gap(metric: Powers, sites: FloatsLike, queries: FloatsLike, site: int, query: int) -> float:
    """The distance rounded up, if one gap dwarfs the others; or NaN. It is that gap's high part or the next double."""
    gaps = _summarize_gaps(sites, queries, site, query)
    limit = metric.negligible * gaps.greatest.high  # lemma: negligible_gaps_are_small
    notable = 0
    for axis in range(len(sites.high)):
        notable += abs(difference(sites, queries, axis, site, query).high) > limit
    if not (gaps.error == 0 and notable == 1 and limit > FLOOR):
        return math.nan
    length = exact_length(gaps.greatest, metric.unit)
    if length > 0 and gaps.nonzero > 1:
        return neighbour(length, 1)
    # The distance is within 2^-_UNSEEN_BITS of high + low. So it is between the doubles on either side of high.
    high = exactly(gaps.greatest.high)
    length = exact_length(high, metric.unit)
    if not (length > 0 and metric.unit.mantissa.high == 1 and metric.unit.mantissa.low == 0):
        return math.nan
    side = metric.compare_length(sites, queries, site, query, high)
    return math.nan if side == UNSURE else neighbour(length, 1) if side > 0 else length


@inline
def _axis_of_greatest_gap(sites: FloatsLike, queries: FloatsLike, site: int, query: int) -> int:
    found, greatest = 0, 0.0
    for axis in range(len(sites.high)):
        size = abs(difference(sites, queries, axis, site, query).high)
        if size > greatest:
            found, greatest = axis, size
    return found


class _Rival(NamedTuple):
    """What a site is compared with: another site, or else a point that is a length away along one axis."""

    site: int
    axis: int
    length: DoubleDouble


@inline
def _gaps_on_axis(
    sites: FloatsLike, queries: FloatsLike, axis: int, site: int, query: int, rival: _Rival
) -> tuple[DoubleDouble, DoubleDouble]:
    """The site's gap from the query, and the rival's."""
    gap = absolute(difference(sites, queries, axis, site, query))
    if rival.site == _NO_SITE:
        return gap, chosen(axis == rival.axis, rival.length, exactly(0.0))
    return gap, absolute(difference(sites, queries, axis, rival.site, query))


@outline
def _compare_powers(
    metric: Powers, sites: FloatsLike, queries: FloatsLike, site: int, query: int, rival: _Rival
) -> int:
    """The sign of the site's distance minus the rival's, or UNSURE.

    It sums the differences between their powers, axis by axis, and so sees what both keys round away.
    """
    grows = shrinks = is_unsure = False
    unit = FLOOR
    for axis in range(len(sites.high)):
        gap, other = _gaps_on_axis(sites, queries, axis, site, query, rival)
        growth = subtract(gap, other)
        if not (math.isfinite(growth.high) and math.isfinite(growth.error)):
            return UNSURE
        side = sign(growth)
        grows |= side == 1
        shrinks |= side == -1
        is_unsure |= side == UNSURE
        if side != 0:
            unit = greater(eighth_of_double_double(larger(gap, other)).low, unit)
    if not (is_unsure or (grows and shrinks)):
        return 1 if grows else -1 if shrinks else 0
    if not metric.p.high < GREATEST_P:
        return UNSURE
    total = Interval(0.0, 0.0)
    for axis in range(len(sites.high)):
        gap, other = _gaps_on_axis(sites, queries, axis, site, query, rival)
        growth = subtract(gap, other)
        if sign(growth) != 0:
            own, theirs = _weighted(metric, gap, unit), _weighted(metric, other, unit)
            total = plus(total, power_difference(metric.exponent.p, own, theirs, eighth_of_double_double(growth)))
    return 1 if total.low > 0 else -1 if total.high < 0 else UNSURE


@inline
def _weighted(metric: Powers, gap: DoubleDouble, unit: float) -> Weighted:
    size = eighth_of_double_double(gap)
    return Weighted(size, weight(metric.exponent, size, math.sqrt(unit)))
