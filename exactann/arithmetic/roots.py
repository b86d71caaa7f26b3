"""From double-doubles in a frame's unit to the distances that are reported, on doubles or on lanes.

A reported distance is the least double ≥ the true one. `distance_up` finds it from a squared distance, and `length_up`
from the distance itself. Each multiplies by the unit in double-doubles, and returns NaN if the error bound leaves the
rounding unsure.

That always happens if the true distance is itself a double but the unit is not, as with 5 steps of 0.1. It is common
on a decimal lattice, so both functions then test their guess by converting it back to the frame, which is exact.
"""

import functools
import math
from typing import NamedTuple

from gmpy2 import mpq

from exactann.arithmetic.bounds import FLOOR, root_error
from exactann.arithmetic.double_double import DoubleDouble, as_double_double, multiply, rounded_up
from exactann.arithmetic.errorfree import neighbour, two_product
from exactann.arithmetic.numbers import binary_exponent, round_down, round_to_nearest
from exactann.arithmetic.unsure import is_unsure_value
from exactann.runtime.jit import inline
from exactann.runtime.simd import Lanes, copies_like, fma, mask_of, where

ROOT_ERROR = round_down(root_error())
LEAST_NORMAL = 2.0**-1022


class Unit(NamedTuple):
    """A frame's unit of length, as mantissa·power."""

    mantissa: DoubleDouble
    squared_mantissa: DoubleDouble
    power: float  # a normal power of two
    inverse: float  # 1/unit if that is a double, as it is for decimals; otherwise NaN

    @classmethod
    @functools.lru_cache(64)
    def of(cls, unit: mpq) -> "Unit":
        exponent = max(-1000, min(1000, binary_exponent(unit)))
        mantissa = unit / mpq(2) ** exponent
        inverse = round_to_nearest(1 / unit)
        if mpq(inverse) * unit != 1:
            inverse = math.nan
        return cls(as_double_double(mantissa), as_double_double(mantissa * mantissa), 2.0**exponent, inverse)


@inline
def _root_up(square: DoubleDouble) -> float:
    """The least double ≥ √square, or NaN. It is the rounded root r or the next double, as square − r² is ≤ or > 0."""
    high, low, error = square
    root = math.sqrt(high)
    excess = fma(-root, root, high) + low
    other = neighbour(root, where(excess > 0, 1, -1))
    signed = (abs(excess) > 2 * error) | (error == 0)
    adjacent = abs(excess) + error <= ROOT_ERROR * root * abs(other - root)  # lemma: root_is_rounded_up
    rounded = where(signed & adjacent & (high > FLOOR), where(excess > 0, other, root), math.nan)
    return where((high == 0) & (error == 0), 0.0, rounded)


@inline
def distance_up(square: DoubleDouble, unit: Unit) -> float:
    """The least double ≥ unit·√square, or NaN."""
    scaled = square
    high, low, error = unit.squared_mantissa
    if (high != 1) | (low != 0) | (error != 0):
        like = square.high
        scaled = multiply(
            square, DoubleDouble(copies_like(like, high), copies_like(like, low), copies_like(like, error))
        )
    root = _root_up(scaled)
    distance = root * unit.power
    distance = where((root == 0) | (distance > LEAST_NORMAL), distance, math.nan)
    if mask_of(distance != distance):
        guess = math.sqrt(scaled.high) * unit.power
        distance = where(_is_distance(guess, square, unit), guess, distance)
    return distance


@inline
def _is_distance(guess: float, square: DoubleDouble, unit: Unit) -> bool:
    """Whether a guess is certainly equal to unit·√square."""
    steps, lost = two_product(guess, copies_like(guess, unit.inverse))
    high, low = two_product(steps, steps)  # lemma: lattice_root_is_exact
    is_exact = (lost == 0) & (high > FLOOR) & math.isfinite(high)
    return is_exact & (high == square.high) & (low == square.low) & (square.error == 0)


@inline
def length_up(length: DoubleDouble, unit: Unit) -> Lanes:
    """The least double ≥ unit·length, or NaN."""
    reported = product_up(length, unit)
    if mask_of(is_unsure_value(reported)):
        return where(is_unsure_value(reported), exact_length(length, unit), reported)
    return reported


@inline
def product_up(x: DoubleDouble, unit: Unit) -> Lanes:
    """The least double ≥ unit·x, or NaN, for an x of either sign."""
    return _times_power(rounded_up(_times_mantissa(x, unit)), unit)


@inline
def exact_length(length: DoubleDouble, unit: Unit) -> Lanes:
    """unit·length if that is certainly a double, or NaN."""
    scaled = _times_mantissa(length, unit)
    guess = _times_power(scaled.high, unit)
    high, low = two_product(guess, copies_like(guess, unit.inverse))  # lemma: lattice_length_is_exact
    is_on_lattice = (high == length.high) & (low == length.low) & (length.error == 0) & (high > FLOOR)
    return where(is_on_lattice | ((scaled.low == 0) & (scaled.error == 0)), guess, math.nan)


@inline
def _times_mantissa(length: DoubleDouble, unit: Unit) -> DoubleDouble:
    high, low, error = unit.mantissa
    if (high != 1) | (low != 0) | (error != 0):
        return multiply(length, unit.mantissa)
    return length


@inline
def _times_power(x: Lanes, unit: Unit) -> Lanes:
    """The product if it is exact, and otherwise NaN."""
    scaled = x * unit.power
    return where((x == 0) | ((abs(scaled) > LEAST_NORMAL) & math.isfinite(scaled)), scaled, math.nan)
