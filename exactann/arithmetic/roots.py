"""Squared distances to reported ones, on doubles or on lanes. Each root is the least double ≥ the true one, or NaN."""

import math
from typing import NamedTuple

from gmpy2 import mpq

from exactann.arithmetic.bounds import FLOOR, root_reach
from exactann.arithmetic.errorfree import neighbour, two_product
from exactann.arithmetic.numbers import binary_exponent, nearest, round_down
from exactann.arithmetic.wide import Wide, multiply, widen
from exactann.runtime.jit import inline
from exactann.runtime.lanes import copies_like, fma, mask_of, where

ROOT_REACH = round_down(root_reach())
LEAST_NORMAL = 2.0**-1022


class Unit(NamedTuple):
    """A frame's unit of length, as mantissa·power."""

    squared_mantissa: Wide
    power: float  # of two
    inverse: float  # 1/unit if that is a double, as it is for decimals; else NaN

    @classmethod
    def of(cls, unit: mpq) -> "Unit":
        exponent = max(-1000, min(1000, binary_exponent(unit)))
        mantissa = unit / mpq(2) ** exponent
        inverse = nearest(1 / unit)
        return cls(widen(mantissa * mantissa), 2.0**exponent, inverse if mpq(inverse) * unit == 1 else math.nan)


@inline
def _root_up(square: Wide) -> float:
    """The least double ≥ √square, or NaN. It is the rounded root r or the next double, as square − r² is ≤ or > 0."""
    high, low, error = square
    root = math.sqrt(high)
    excess = fma(-root, root, high) + low
    other = neighbour(root, where(excess > 0, 1, -1))
    signed = (abs(excess) > 2 * error) | (error == 0)
    adjacent = abs(excess) + error <= ROOT_REACH * root * abs(other - root)  # lemma: root_is_rounded_up
    rounded = where(signed & adjacent & (high > FLOOR), where(excess > 0, other, root), math.nan)
    return where((high == 0) & (error == 0), 0.0, rounded)


@inline
def distance_up(square: Wide, unit: Unit) -> float:
    """The least double ≥ unit·√square, or NaN."""
    scaled = square
    high, low, error = unit.squared_mantissa
    if (high != 1) | (low != 0) | (error != 0):
        like = square.high
        scaled = multiply(square, Wide(copies_like(like, high), copies_like(like, low), copies_like(like, error)))
    root = _root_up(scaled)
    distance = root * unit.power
    distance = where((root == 0) | (distance > LEAST_NORMAL), distance, math.nan)
    if mask_of(distance != distance):
        guess = math.sqrt(scaled.high) * unit.power
        distance = where(_is_distance(guess, square, unit), guess, distance)
    return distance


@inline
def _is_distance(guess: float, square: Wide, unit: Unit) -> bool:
    """Whether a guess is the very distance. On a decimal lattice that may be a double, such as 0.5, unlike the unit."""
    steps, lost = two_product(guess, copies_like(guess, unit.inverse))
    high, low = two_product(steps, steps)  # lemma: lattice_root_is_exact
    is_exact = (lost == 0) & (high > FLOOR) & math.isfinite(high)
    return is_exact & (high == square.high) & (low == square.low) & (square.error == 0)
