"""Lengths in a frame to reported ones, on doubles or on lanes. Each is the least double ≥ the true length, or NaN."""

import math
from typing import Any, NamedTuple

from gmpy2 import mpq

from exactann.arithmetic.bounds import FLOOR
from exactann.arithmetic.errorfree import two_product
from exactann.arithmetic.numbers import binary_exponent
from exactann.arithmetic.roots import LEAST_NORMAL, Unit
from exactann.arithmetic.wide import Wide, multiply, rounded_up, widen
from exactann.runtime.jit import inline
from exactann.runtime.lanes import copies_like, mask_of, where


class LengthUnit(NamedTuple):
    """A frame's unit of length, as mantissa·power."""

    mantissa: Wide
    power: float  # of two
    inverse: float  # as in `Unit`

    @classmethod
    def of(cls, unit: mpq) -> "LengthUnit":
        return cls(*mantissa_and_power(unit), Unit.of(unit).inverse)


def mantissa_and_power(unit: mpq) -> tuple[Wide, float]:
    """A unit as a wide float times a normal power of two."""
    exponent = max(-1000, min(1000, binary_exponent(unit)))
    return widen(unit / mpq(2) ** exponent), 2.0**exponent


@inline
def length_up(length: Wide, unit: LengthUnit) -> Any:
    """The least double ≥ unit·length, or NaN."""
    reported = _times_power(rounded_up(_times_mantissa(length, unit)), unit)
    if mask_of(reported != reported):
        return where(reported == reported, reported, exact_length(length, unit))
    return reported


@inline
def exact_length(length: Wide, unit: LengthUnit) -> Any:
    """unit·length if that is certainly a double, or NaN. On a decimal lattice it may be, as 0.5 is, unlike the unit."""
    scaled = _times_mantissa(length, unit)
    guess = _times_power(scaled.high, unit)
    high, low = two_product(guess, copies_like(guess, unit.inverse))  # lemma: lattice_length_is_exact
    is_on_lattice = (high == length.high) & (low == length.low) & (length.error == 0) & (high > FLOOR)
    return where(is_on_lattice | ((scaled.low == 0) & (scaled.error == 0)), guess, math.nan)


@inline
def _times_mantissa(length: Wide, unit: LengthUnit) -> Wide:
    high, low, error = unit.mantissa
    if (high != 1) | (low != 0) | (error != 0):
        return multiply(length, unit.mantissa)
    return length


@inline
def _times_power(x: Any, unit: LengthUnit) -> Any:
    """Exactly, or NaN."""
    scaled = x * unit.power
    return where((x == 0) | ((scaled > LEAST_NORMAL) & (scaled < math.inf)), scaled, math.nan)
