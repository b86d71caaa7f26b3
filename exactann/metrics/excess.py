"""Interval bounds for a query q that is so far away that all its estimates round to the same double.

Choose a *centre* c near the sites that matter. A site's *excess* rises with its distance from q, and is 0 at c. It is
computed from differences with c, in which nothing large cancels, so it tells apart sites whose estimates are equal.
Each operation rounds an interval outward, so the bounds hold for any c, and through underflow and overflow.

* For Euclidean distance the excess is |p − q|² − |c − q|², which is Σ (p − c)·((p − q) + (c − q)).
* For another finite p it is Σ (g^p − h^p) over the axes, where g is the site's gap from the query and h is the
  centre's. The *growth* g − h is found without cancellation. The power is convex, so g^p − h^p lies between the growth
  times the slope at h and the growth times the slope at g. Powers are taken by square roots and products of intervals.
* For Chebyshev distance it is the greatest gap, less the size of the query's greatest coordinate.

The last two also serve in a periodic box. They divide every coordinate by 8 first, so that no sum of gaps overflows.
"""

import math
import sys
from typing import NamedTuple, Protocol

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import FLOOR, U
from exactann.arithmetic.double_double import DoubleDouble
from exactann.arithmetic.numbers import round_down, round_up
from exactann.runtime.jit import compiled_methods, inline, outline
from exactann.runtime.simd import Lanes, copies_like, greater, lesser, where

_LARGEST = sys.float_info.max
_OUTWARD = float(4 * U)
_GREATEST_EXPONENT = 400  # of a scaled gap
_EIGHTH = 0.125
_MOST_PLACES = 40  # binary digits of an exponent, after the point

GREATEST_P = 2**40
"""Past this, the roundings in a power leave its bounds too far apart to be of use."""


class Interval(NamedTuple):
    """Two doubles, or two vectors of lanes."""

    low: Lanes
    high: Lanes


@inline
def below(x: Lanes) -> Lanes:
    """A lower bound on every number that is within 2u·|x| of x, or that rounds to x."""
    x = lesser(_LARGEST, x)
    return x - abs(x) * _OUTWARD


@inline
def outward(low: Lanes, high: Lanes) -> Interval:
    """An interval that holds the true ends of a sum or a difference, given the computed ones."""
    return Interval(below(low), -below(-high))


@inline
def padded(low: Lanes, high: Lanes) -> Interval:
    """The same for a product, which may have underflowed; and for the high parts of inexact coordinates."""
    return outward(low - FLOOR, high + FLOOR)


@inline
def _product(a: Lanes, b: Lanes) -> Lanes:
    """An infinite end stands for a finite number, so 0 times it is 0."""
    product = a * b
    return where(product == product, product, 0.0)


@inline
def plus(a: Interval, b: Interval) -> Interval:
    return outward(a.low + b.low, a.high + b.high)


@inline
def minus(a: Interval, b: Interval) -> Interval:
    return outward(a.low - b.high, a.high - b.low)


@inline
def times(x: Interval, y: Interval) -> Interval:
    a, b = _product(x.low, y.low), _product(x.low, y.high)
    c, d = _product(x.high, y.low), _product(x.high, y.high)
    return padded(lesser(lesser(a, b), lesser(c, d)), greater(greater(a, b), greater(c, d)))


@inline
def true_range(low: Lanes, high: Lanes, inexact: bool) -> Interval:
    """An interval that holds all coordinates whose high parts are in this range."""
    return padded(low, high) if inexact else Interval(low, high)


@inline
def clamp(x: float, low: float, high: float) -> float:
    return lesser(greater(x, low), high)


@compiled_methods
class FarQuery(NamedTuple):
    """A query and its centre, with room for what `ExcessBounds.prepare` works out about them."""

    point: np.ndarray  # high parts
    inexact: bool
    centre: np.ndarray
    scale: np.ndarray  # one number
    notes: np.ndarray  # the two ends of an interval for each axis

    @inline
    def coordinate(self, axis: int) -> Interval:
        return true_range(self.point[axis], self.point[axis], self.inexact)

    @inline
    def note(self, axis: int, interval: Interval) -> None:
        self.notes[2 * axis] = interval.low
        self.notes[2 * axis + 1] = interval.high

    @inline
    def noted(self, axis: int) -> Interval:
        return Interval(self.notes[2 * axis], self.notes[2 * axis + 1])


class ExcessBounds(Protocol):
    """The compiled bounds on a metric's excess, which a search adds up over the axes."""

    def prepare(self, query: FarQuery) -> None:
        """Store in the query whatever depends only on it and on the centre."""

    def add_site(self, total: Interval, query: FarQuery, axis: int, site: Interval) -> Interval:
        """The total after one more axis of a site, whose coordinate lies anywhere in the interval."""

    def add_box(self, total: Interval, query: FarQuery, axis: int, side: Interval, /) -> Interval:
        """The same for a box. Only the low end of the result holds, and it holds for every site in the box."""


@compiled_methods
class Excess(NamedTuple):
    """For Euclidean distance in open space."""

    scale: float  # a power of two, at most 1, by which the excess is multiplied; a far query may choose a smaller one

    @inline
    def prepare(self, query: FarQuery) -> None:
        size = 0.0
        for axis in range(len(query.point)):
            size = greater(size, greater(abs(query.point[axis]), abs(query.centre[axis])))
        query.scale[0] = lesser(math.ldexp(1.0, min(-3, _GREATEST_EXPONENT - math.frexp(size)[1])), self.scale)

    @inline
    def add_site(self, total: Interval, query: FarQuery, axis: int, site: Interval) -> Interval:
        return Excess(query.scale[0]).add_axis(total, site, query.centre[axis], query.coordinate(axis))

    @inline
    def add_box(self, total: Interval, query: FarQuery, axis: int, side: Interval) -> Interval:
        q = query.coordinate(axis)
        closest = Interval(clamp(q.low, side.low, side.high), clamp(q.high, side.low, side.high))
        return self.add_site(total, query, axis, closest)

    @inline
    def add_axis(self, total: Interval, p: Interval, centre: float, q: Interval) -> Interval:
        """Add one axis's share of the excess, for a site and a query that lie anywhere in their intervals."""
        along = outward(p.low - centre, p.high - centre)
        scaled_p = padded(p.low * self.scale, p.high * self.scale)
        scaled_q = padded(q.low * self.scale, q.high * self.scale)
        scaled_centre = padded(centre * self.scale, centre * self.scale)
        site_gap = outward(scaled_p.low - scaled_q.high, scaled_p.high - scaled_q.low)
        centre_gap = outward(scaled_centre.low - scaled_q.high, scaled_centre.high - scaled_q.low)
        across = outward(site_gap.low + centre_gap.low, site_gap.high + centre_gap.high)
        a, b = _product(along.low, across.low), _product(along.low, across.high)
        c, d = _product(along.high, across.low), _product(along.high, across.high)
        term = padded(lesser(lesser(a, b), lesser(c, d)), greater(greater(a, b), greater(c, d)))
        return outward(total.low + term.low, total.high + term.high)


class Exponent(NamedTuple):
    """A finite p, and the binary digits of 2(p − 1): the power that takes the square root of a gap to its slope."""

    p: Interval
    whole: int
    fraction: int  # the digits after the point
    places: int  # how many they are
    is_cut: bool  # whether more would follow

    @classmethod
    def of(cls, p: mpq) -> "Exponent":
        whole, rest = divmod(2 * (p - 1), 1)
        places = next((i for i in range(_MOST_PLACES) if (rest * 2**i).denominator == 1), _MOST_PLACES)
        fraction, cut = divmod(rest * 2**places, 1)
        return cls(Interval(round_down(p), round_up(p)), int(whole), int(fraction), places, bool(cut))


def norm_excess(p: mpq | float, halves: np.ndarray) -> ExcessBounds | None:
    """The excess for a p-norm, or None. `halves` are the high parts of half the box's sides, or are infinite."""
    if p == math.inf:
        return GreatestGapExcess(halves)
    return PowerExcess(Exponent.of(p), halves) if p <= GREATEST_P else None


@inline
def _eighth(x: Interval) -> Interval:
    """The product is exact, unless it is so small that the margin covers it."""
    return Interval(x.low * _EIGHTH - FLOOR, x.high * _EIGHTH + FLOOR)


@inline
def eighth_of_double_double(x: DoubleDouble) -> Interval:
    """An interval around an eighth of a double-double, whose parts must be finite."""
    high = padded(x.high * _EIGHTH, x.high * _EIGHTH)
    return plus(high, padded(-x.error * _EIGHTH, x.error * _EIGHTH))


@inline
def _size(x: Interval) -> Interval:
    return Interval(greater(greater(x.low, -x.high), 0.0), greater(-x.low, x.high))


@inline
def _least_of(a: Interval, b: Interval) -> Interval:
    return Interval(lesser(a.low, b.low), lesser(a.high, b.high))


@inline
def _greatest_of(a: Interval, b: Interval) -> Interval:
    return Interval(greater(a.low, b.low), greater(a.high, b.high))


@inline
def _root(x: Interval) -> Interval:
    """The square root of a number that is not negative, though its interval may extend below 0."""
    return outward(math.sqrt(greater(x.low, 0.0)), math.sqrt(x.high))


@outline
def weight(exponent: Exponent, gap: Interval, root_of_unit: float) -> Interval:
    """Enclose (gap/unit)^(p − 1). With a unit near the greatest gap, the weights that matter are near 1."""
    root = _root(gap)
    base = padded(root.low / root_of_unit, root.high / root_of_unit)
    one = copies_like(base.low, 1.0)
    power = Interval(lesser(base.low, one), greater(base.high, one)) if exponent.is_cut else Interval(one, one)
    root_of_base = _root(base)
    for place in range(exponent.places):  # Horner's rule, from the last digit to the first
        power = _root(power)
        if exponent.fraction >> place & 1:
            power = times(power, root_of_base)
    whole = exponent.whole
    while whole:
        if whole & 1:
            power = times(power, base)
        base = times(base, base)
        whole >>= 1
    return power


class Weighted(NamedTuple):
    gap: Interval
    weight: Interval


@inline
def power_difference(p: Interval, site: Weighted, centre: Weighted, growth: Interval) -> Interval:
    """Enclose (g^p − h^p)/unit^(p − 1). The slopes bound it closely where g is near h, and subtraction elsewhere."""
    step = times(p, growth)
    subtracted = minus(times(site.gap, site.weight), times(centre.gap, centre.weight))
    low = greater(subtracted.low, times(step, centre.weight).low)
    high = lesser(subtracted.high, times(step, site.weight).high)
    return Interval(low, high)


class _Gap(NamedTuple):
    size: Interval  # from the query to the site's nearest image
    growth: Interval  # that, less the straight gap from the query to the centre


@inline
def _gap(site: Interval, centre: float, query: Interval, half: float) -> _Gap:
    """A site's gap on one axis. The site, the centre and the query have been divided by 8 already."""
    step = outward(site.low - centre, site.high - centre)
    lead = outward(centre - query.high, centre - query.low)
    behind = Interval(2 * lesser(lead.low, 0.0), 2 * lesser(lead.high, 0.0))
    ahead = Interval(2 * greater(lead.low, 0.0), 2 * greater(lead.high, 0.0))
    back = Interval(-step.high, -step.low)
    growth = _greatest_of(plus(step, behind), minus(back, ahead))  # |lead + step| − |lead|, case by case
    straight = _size(minus(site, query))
    if half == math.inf:
        return _Gap(straight, growth)
    half_side = _eighth(padded(half, half))
    across = _size(minus(plus(half_side, half_side), straight))
    return _Gap(_least_of(straight, across), _least_of(growth, minus(across, _size(lead))))


@inline
def _gap_to_centre(query: FarQuery, axis: int) -> Interval:
    centre = query.centre[axis] * _EIGHTH
    return _size(minus(Interval(centre, centre), _eighth(query.coordinate(axis))))


@compiled_methods
class PowerExcess(NamedTuple):
    """For a finite p. It notes the weight of each of the centre's gaps, and the square root of the unit."""

    exponent: Exponent
    halves: np.ndarray

    @inline
    def prepare(self, query: FarQuery) -> None:
        unit = FLOOR
        for axis in range(len(query.point)):
            unit = greater(abs(query.centre[axis] * _EIGHTH - query.point[axis] * _EIGHTH), unit)
        query.scale[0] = math.sqrt(unit)
        for axis in range(len(query.point)):
            query.note(axis, weight(self.exponent, _gap_to_centre(query, axis), query.scale[0]))

    @inline
    def add_site(self, total: Interval, query: FarQuery, axis: int, site: Interval) -> Interval:
        gap = _gap(_eighth(site), query.centre[axis] * _EIGHTH, _eighth(query.coordinate(axis)), self.halves[axis])
        at_site = Weighted(gap.size, weight(self.exponent, gap.size, query.scale[0]))
        at_centre = Weighted(_gap_to_centre(query, axis), query.noted(axis))
        return plus(total, power_difference(self.exponent.p, at_site, at_centre, gap.growth))

    @inline
    def add_box(self, total: Interval, query: FarQuery, axis: int, side: Interval) -> Interval:
        return self.add_site(total, query, axis, side)


@compiled_methods
class GreatestGapExcess(NamedTuple):
    """For Chebyshev distance, with the origin as the centre.

    For each axis it notes the size of the query's coordinate, less that of the greatest one.
    """

    halves: np.ndarray

    @inline
    def prepare(self, query: FarQuery) -> None:
        farthest = 0
        for axis in range(len(query.point)):
            farthest = axis if abs(query.point[axis]) > abs(query.point[farthest]) else farthest
        greatest = _size(_eighth(query.coordinate(farthest)))
        for axis in range(len(query.point)):
            query.note(axis, minus(_size(_eighth(query.coordinate(axis))), greatest))
        query.note(farthest, Interval(0.0, 0.0))

    @inline
    def add_site(self, total: Interval, query: FarQuery, axis: int, site: Interval) -> Interval:
        gap = _gap(_eighth(site), 0.0, _eighth(query.coordinate(axis)), self.halves[axis])
        excess = plus(gap.growth, query.noted(axis))
        return _greatest_of(total, excess) if axis else excess

    @inline
    def add_box(self, total: Interval, query: FarQuery, axis: int, side: Interval) -> Interval:
        return self.add_site(total, query, axis, side)
