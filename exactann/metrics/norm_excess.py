"""Bounds on the excess (see excess.py) under any p-norm, in open space or in a periodic box.

For a finite p, the excess is the sum over the axes of g^p − h^p, where g is a site's gap from the query and h is the
centre's. The *growth* g − h is found without cancellation. Since the power is convex, g^p − h^p lies between the growth
times the slope at h and the growth times the slope at g. Powers are taken by square roots and products of intervals.

Gaps are measured in eighths here, so that no sum of them overflows.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import FLOOR
from exactann.arithmetic.numbers import round_down, round_up
from exactann.arithmetic.wide import Wide
from exactann.metrics.excess import FarQuery, Interval, minus, outward, padded, plus, times
from exactann.runtime.jit import compiled_methods, inline, outline
from exactann.runtime.lanes import copies_like, greater, lesser

GREATEST_P = 2**40
"""Past this, the roundings in a power leave its bounds too far apart to be of use."""

_EIGHTH = 0.125
_MOST_PLACES = 40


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


def norm_excess(p: mpq | float, halves: np.ndarray) -> Any:
    """The excess for a p-norm, or None. `halves` are the high parts of half the box's sides, or are infinite."""
    if p == math.inf:
        return GreatestGapExcess(halves)
    return PowerExcess(Exponent.of(p), halves) if p <= GREATEST_P else None


@inline
def _eighth(x: Interval) -> Interval:
    """The product is exact, unless it is so small that the margin covers it."""
    return Interval(x.low * _EIGHTH - FLOOR, x.high * _EIGHTH + FLOOR)


@inline
def eighth_of_wide(x: Wide) -> Interval:
    """Around an eighth of a wide float, whose parts must be finite."""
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
    """Of a number that is not negative, though the interval may reach below 0."""
    return outward(math.sqrt(greater(x.low, 0.0)), math.sqrt(x.high))


@outline
def weight(exponent: Exponent, gap: Interval, root_of_unit: float) -> Interval:
    """Around (gap/unit)^(p − 1). With a unit near the greatest gap, the weights that matter are near 1."""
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
    """Around (g^p − h^p)/unit^(p − 1). The slopes bound it closely where g is near h, and subtraction elsewhere."""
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
    """The site, the centre and the query are in eighths already."""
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

    add_box = add_site


@compiled_methods
class GreatestGapExcess(NamedTuple):
    """For Chebyshev distance: the greatest gap, less the size of the query's greatest coordinate.

    The origin serves as the centre. For each axis it notes the size of the query's coordinate, less that greatest one.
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

    add_box = add_site
