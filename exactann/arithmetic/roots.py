"""Squared distances to reported ones, on doubles or on lanes. Each root is the least double ≥ the true one, or NaN."""

import math
from typing import Any, NamedTuple

from gmpy2 import mpq

from exactann.arithmetic.bounds import FLOOR, root_error
from exactann.arithmetic.double_double import DoubleDouble, as_double_double, multiply, rounded_up
from exactann.arithmetic.errorfree import neighbour, two_product
from exactann.arithmetic.numbers import binary_exponent, round_down, round_to_nearest
from exactann.runtime.jit import inline
from exactann.runtime.simd import copies_like, fma, mask_of, where

ROOT_ERROR = round_down(root_error())
LEAST_NORMAL = 2.0**-1022


class Unit(NamedTuple):
    """A frame's unit of length, as mantissa·power."""

    squared_mantissa: DoubleDouble
    power: float  # of two
    inverse: float  # 1/unit if that is a double, as it is for decimals; else NaN

    @classmethod
    def of(cls, unit: mpq) -> "Unit":
        exponent = max(-1000, min(1000, binary_exponent(unit)))
        mantissa = unit / mpq(2) ** exponent
        inverse = round_to_nearest(1 / unit)
        return cls(
            as_double_double(mantissa * mantissa), 2.0**exponent, inverse if mpq(inverse) * unit == 1 else math.nan
        )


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
    """Whether a guess is the very distance. On a decimal lattice that may be a double, such as 0.5, unlike the unit."""
    steps, lost = two_product(guess, copies_like(guess, unit.inverse))
    high, low = two_product(steps, steps)  # lemma: lattice_root_is_exact
    is_exact = (lost == 0) & (high > FLOOR) & math.isfinite(high)
    return is_exact & (high == square.high) & (low == square.low) & (square.error == 0)


# Lengths in a frame to reported ones, on doubles or on lanes. Each is the least double ≥ the true length, or NaN.


class LengthUnit(NamedTuple):
    """A frame's unit of length, as mantissa·power."""

    mantissa: DoubleDouble
    power: float  # of two
    inverse: float  # as in `Unit`

    @classmethod
    def of(cls, unit: mpq) -> "LengthUnit":
        return cls(*mantissa_and_power(unit), Unit.of(unit).inverse)


def mantissa_and_power(unit: mpq) -> tuple[DoubleDouble, float]:
    """A unit as a double-double times a normal power of two."""
    exponent = max(-1000, min(1000, binary_exponent(unit)))
    return as_double_double(unit / mpq(2) ** exponent), 2.0**exponent


@inline
def length_up(length: DoubleDouble, unit: LengthUnit) -> Any:
    """The least double ≥ unit·length, or NaN."""
    reported = _times_power(rounded_up(_times_mantissa(length, unit)), unit)
    if mask_of(reported != reported):
        return where(reported == reported, reported, exact_length(length, unit))
    return reported


@inline
def exact_length(length: DoubleDouble, unit: LengthUnit) -> Any:
    """unit·length if that is certainly a double, or NaN. On a decimal lattice it may be, as 0.5 is, unlike the unit."""
    scaled = _times_mantissa(length, unit)
    guess = _times_power(scaled.high, unit)
    high, low = two_product(guess, copies_like(guess, unit.inverse))  # lemma: lattice_length_is_exact
    is_on_lattice = (high == length.high) & (low == length.low) & (length.error == 0) & (high > FLOOR)
    return where(is_on_lattice | ((scaled.low == 0) & (scaled.error == 0)), guess, math.nan)


@inline
def _times_mantissa(length: DoubleDouble, unit: LengthUnit) -> DoubleDouble:
    high, low, error = unit.mantissa
    if (high != 1) | (low != 0) | (error != 0):
        return multiply(length, unit.mantissa)
    return length


@inline
def _times_power(x: Any, unit: LengthUnit) -> Any:
    """Exactly, or NaN."""
    scaled = x * unit.power
    return where((x == 0) | ((scaled > LEAST_NORMAL) & (scaled < math.inf)), scaled, math.nan)
