"""Squared Euclidean distances between plain doubles as exact integers of two words, in a periodic box or in none.

The distances in a crystal or a grid of tenths differ in bits that a double-double drops, so keys cannot tell their ties
from their near ties. But such gaps are short multiples of one power of two, the *step*. Each is split into two digits
of 30 bits, whose products lanes add up with no rounding. The split checks itself, and says so where a gap does not fit.
"""

import math
from typing import NamedTuple

import numpy as np

from exactann.arithmetic.double_double import DoubleDouble, add, exactly
from exactann.arithmetic.errorfree import two_sum
from exactann.metrics.base import Metric
from exactann.metrics.periodic import halves_of, shortest_gap
from exactann.points.cloud import Cloud, Floats
from exactann.runtime.jit import inline
from exactann.runtime.simd import Lanes, bits_of, copies_like, gather

MOST_AXES = 4
"""So many products of two digits, each of about 2^60 at most, fit one word."""

_DIGIT = 2**30
_ROUNDER = 1.5 * 2.0**52  # this plus a small number is rounded to an integer, by which its bits then exceed these


class ExactSquare(NamedTuple):
    """(upper·2^60 + lower)·step², where 0 ≤ lower < 2^60. It means nothing in a lane that does not fit."""

    upper: Lanes
    lower: Lanes
    fits: Lanes


def halves_for(metric: Metric, sites: Cloud) -> np.ndarray:
    """The half sides that `exact_square` takes, or none if its squares are not the metric's keys."""
    if metric.p != 2 or sites.d > MOST_AXES:
        return np.empty(0)
    return halves_of(metric.box_for(sites.d) or (0,) * sites.d, sites.frame.unit)[0]


@inline
def step_for(square: float) -> float:
    """The step for gaps whose squares are up to about this. Its own square is far from underflow and overflow."""
    return math.ldexp(1.0, max(-300, min(300, (math.frexp(square)[1] + 1) // 2)) - 60)


@inline
def _digit(x: Lanes, unit: float) -> tuple[Lanes, Lanes]:
    """The integer n nearest to x/unit, and x − n·unit. Both are exact for a power of two, if |n| is under 2^51."""
    rounder = _ROUNDER * unit
    rounded = x + rounder
    return bits_of(rounded) - bits_of(rounder), x - (rounded - rounder)


@inline
def exact_square(
    halves: np.ndarray, sites: Floats, queries: Floats, site: Lanes, query: Lanes, step: float
) -> ExactSquare:
    """For exact clouds, in a box with these half sides. An infinite one stands for an open axis."""
    uppers = middles = lowers = copies_like(site, 0)
    fits = site >= 0
    for axis in range(len(halves)):
        p = sites.coordinate(axis, site).high
        gap = shortest_gap(p, gather(queries.high, axis * queries.high.shape[1], query), halves[axis])
        upper, rest = _digit(gap.high, step * _DIGIT)
        (lower, left), (last, also_left) = _digit(rest, step), _digit(gap.low, step)
        fits = fits & (abs(gap.high) <= step * _DIGIT**2) & (left == 0) & (also_left == 0)
        lower += last
        uppers, middles, lowers = uppers + upper * upper, middles + 2 * upper * lower, lowers + lower * lower
    middles += lowers >> 30
    return ExactSquare(uppers + (middles >> 30), (middles & _DIGIT - 1) * _DIGIT + (lowers & _DIGIT - 1), fits)


@inline
def as_key(square: ExactSquare, step: float) -> DoubleDouble:
    """The double-double key: a sum of three parts, of at most 50 bits each."""
    unit = step * step
    first = (square.upper >> 30) * (unit * 2.0**90)
    second = ((square.upper & _DIGIT - 1) * 2**20 + (square.lower >> 40)) * (unit * 2.0**40)
    high, low = two_sum(first, second)
    return add(DoubleDouble(high, low, copies_like(high, 0.0)), exactly((square.lower & 2**40 - 1) * unit))
