"""The p-norm, for any other real p > 1.

No power is taken in a walk. The estimate folds the gaps with a polygon that is close to the unit circle of the norm,
and `slack` allows for the difference. The key is the distance itself, so that it stays in range however large p is.
"""

import functools
import itertools
import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import exp2, mpfr, mpq

from exactann.arithmetic.bounds import FLOOR, U, gamma, pruning_slack
from exactann.arithmetic.elementary import exp, log, rough_log, with_more_error
from exactann.arithmetic.errorfree import neighbour
from exactann.arithmetic.irrational import rounded_up, rounding
from exactann.arithmetic.lengths import LengthUnit, exact_length
from exactann.arithmetic.numbers import fraction, nearest, round_down
from exactann.arithmetic.power_sums import PowerSum
from exactann.arithmetic.wide import TALLY_SLACK, Wide, add, chosen, exactly, multiply, subtract, widen
from exactann.metrics.compiled import LengthKeys, absolute, difference, larger, length_eps_factor
from exactann.metrics.metric import Metric
from exactann.metrics.rounding import Enclosure, EvaluationError, Precision
from exactann.points.cloud import Cloud, Floats
from exactann.points.pointset import Points
from exactann.runtime.jit import compiled_methods, inline, outline
from exactann.runtime.lanes import copies_like, fma, greater, lesser, where

_MOST_SIDES = 32
_GREATEST_WHOLE_P = 64  # for which an audit states the sum of powers
_UNSEEN_BITS = 60  # a relative change so small moves a double less than one place


@dataclass(frozen=True)
class Minkowski(Metric):
    exponent: mpq

    name = "minkowski"
    exact_name = "distance to the power p"
    seconds_per_coordinate = 4e-5

    @property
    def p(self) -> mpq:
        return self.exponent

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

    def eps_factor(self, eps: mpq) -> mpq:
        return length_eps_factor(eps)


class Polygon(NamedTuple):
    """For x ≥ y ≥ 0, the greatest of x and each a·x + b·y is between |(x, y)|/under and over·|(x, y)|."""

    sides: np.ndarray  # rows (a, b), not negative
    under: mpq
    over: mpq

    @classmethod
    def near(cls, p: mpq, count: int) -> "Polygon":
        """Floats propose chords of t ↦ |(1, t)|, halving the worst each time. Intervals then measure them."""

        def height(t: float) -> float:
            return (1 + t ** nearest(p)) ** nearest(1 / p)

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


def negligible_margin(u: Any = U) -> Any:
    """For the low parts of two gaps, and the rounding of a product."""
    return 1 - 4 * u


@functools.lru_cache(64)
def _powers(p: mpq, d: int, unit: mpq) -> "Powers":
    polygon = Polygon.near(p, min(_MOST_SIDES, 4 * math.isqrt(d)))
    with rounding(53, 1):
        slack = float(mpfr(polygon.under * polygon.over) ** (d - 1) * pruning_slack(2 * d))  # lemma: polygon_step
    with rounding(53, -1):
        negligible = round_down(mpq(exp2(mpfr(-(_UNSEEN_BITS + d.bit_length()) / p))) * negligible_margin())
    return Powers(polygon.sides, slack, LengthUnit.of(unit), widen(p), widen(1 / p), negligible)


class _Fields(NamedTuple):
    sides: np.ndarray
    slack: float
    unit: LengthUnit
    p: Wide
    inverse_p: Wide
    negligible: float  # gaps under this share of the greatest add less than 2^-_UNSEEN_BITS of it, all together


@compiled_methods
class Powers(_Fields, LengthKeys):
    @inline
    def add(self, estimate: Any, gap: Any) -> Any:
        x, y = greater(estimate, abs(gap)), lesser(estimate, abs(gap))
        total = x
        for side in range(len(self.sides)):
            total = greater(fma(self.sides[side, 0], x, self.sides[side, 1] * y), total)  # lemma: polygon_step
        return total

    @inline
    def measure(self, dims: tuple, sites: Floats, queries: Floats, site: Any, query: Any) -> Wide:
        return _norm(self, sites, queries, site, query)

    @inline
    def round_exactly(self, sites: Floats, queries: Floats, site: int, query: int) -> float:
        return _just_past_greatest_gap(self, sites, queries, site, query)


class _Gaps(NamedTuple):
    greatest: Wide  # without its error
    nonzero: Any  # how many high parts are
    error: Any  # of all of them, which bounds its effect on any norm


@inline
def _survey(sites: Floats, queries: Floats, site: Any, query: Any) -> _Gaps:
    zero = copies_like(site, 0.0)
    greatest, nonzero, error = exactly(zero), zero, zero
    for axis in range(len(sites.high)):
        size = absolute(difference(sites, queries, axis, site, query))
        greatest = larger(greatest, Wide(size.high, size.low, zero))
        nonzero += where(size.high != 0, 1.0, 0.0)
        error = (error + size.error) * TALLY_SLACK
    return _Gaps(greatest, nonzero, error)


@outline
def _norm(metric: Powers, sites: Floats, queries: Floats, site: Any, query: Any) -> Wide:
    """e^s·(Σ e^(p·(log|gap| − s)))^(1/p), for any s. With s near the log of the greatest gap, nothing overflows."""
    gaps = _survey(sites, queries, site, query)
    shift = exactly(rough_log(gaps.greatest.high))
    total = exactly(copies_like(site, 0.0))
    for axis in range(len(sites.high)):
        size = absolute(difference(sites, queries, axis, site, query))
        logarithm = log(Wide(size.high, size.low, copies_like(site, 0.0)))
        total = chosen(size.high == 0, total, add(total, exp(multiply(subtract(logarithm, shift), metric.p))))
    norm = exp(add(shift, multiply(log(total), metric.inverse_p)))
    return with_more_error(chosen(gaps.nonzero <= 1, gaps.greatest, norm), gaps.error)


@outline
def _just_past_greatest_gap(metric: Powers, sites: Floats, queries: Floats, site: int, query: int) -> float:
    """Where the greatest gap is a double, and the others add too little for wide floats to see: the next double."""
    gaps = _survey(sites, queries, site, query)
    limit = metric.negligible * gaps.greatest.high  # lemma: negligible_gaps_are_small
    notable = 0
    for axis in range(len(sites.high)):
        notable += abs(difference(sites, queries, axis, site, query).high) > limit
    length = exact_length(gaps.greatest, metric.unit)
    if gaps.error == 0 and gaps.nonzero > 1 and notable == 1 and limit > FLOOR and length > 0:
        return neighbour(length, 1)
    return math.nan
