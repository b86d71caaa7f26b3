"""Wide floats: (high, low, error) stands for a real number within `error` of high + low, and high = fl(high + low).

The error is tallied from what each operation really dropped, so it is 0 when nothing was, and then ties are
decided too. No operation branches, so each runs on lanes as it does on doubles.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import FLOOR, U, clear_gap, cross_error, tally_slack
from exactann.arithmetic.errorfree import UNSURE, neighbour, two_product, two_sum, underflows
from exactann.arithmetic.numbers import nearest, round_up
from exactann.runtime.jit import inline
from exactann.runtime.lanes import copies_like, fma, where

TALLY_SLACK = round_up(tally_slack())
CROSS_ERROR = round_up(cross_error())
CLEAR_GAP = round_up(clear_gap())


class Wide(NamedTuple):
    """Three doubles, or three vectors of lanes."""

    high: Any
    low: Any
    error: Any


def widen(value: mpq) -> Wide:
    """The wide float nearest to a rational. Beyond the doubles, its error is infinite."""
    high = nearest(value)
    rest = value - mpq(high)
    if abs(rest) > U * abs(value) + mpq(FLOOR):
        return Wide(high, 0.0, math.inf)
    low = nearest(rest)
    if high + low != high:  # the low part was rounded up to half a unit
        low = math.nextafter(low, 0.0)
    return Wide(high, low, round_up(abs(rest - mpq(low))))


@inline
def entry(wides: np.ndarray, i: int) -> Wide:
    """Column i of a (3, n) array."""
    return Wide(wides[0, i], wides[1, i], wides[2, i])


@inline
def set_entry(wides: np.ndarray, i: int, a: Wide) -> None:
    wides[0, i] = a.high
    wides[1, i] = a.low
    wides[2, i] = a.error


@inline
def exactly(x: Any) -> Wide:
    """A double as a wide float."""
    zero = copies_like(x, 0.0)
    return Wide(x, zero, zero)


@inline
def chosen(condition: Any, a: Wide, b: Wide) -> Wide:
    return Wide(where(condition, a.high, b.high), where(condition, a.low, b.low), where(condition, a.error, b.error))


@inline
def add(a: Wide, b: Wide) -> Wide:
    """Lemma: wide_add."""
    high, carry = two_sum(a.high, b.high)
    lows, dropped = two_sum(a.low, b.low)
    low, also_dropped = two_sum(lows, carry)
    high, low = two_sum(high, low)
    return Wide(high, low, (a.error + b.error + (abs(dropped) + abs(also_dropped))) * TALLY_SLACK)


@inline
def subtract(a: Wide, b: Wide) -> Wide:
    return add(a, Wide(-b.high, -b.low, b.error))


@inline
def multiply(a: Wide, b: Wide) -> Wide:
    """Lemmas: wide_multiply, wide_multiply_doubles."""
    high, carry = two_product(a.high, b.high)
    low, dropped = two_sum(carry, fma(a.high, b.low, a.low * b.high))
    high, low = two_sum(high, low)
    rounded = CROSS_ERROR * (abs(a.high * b.low) + abs(a.low * b.high)) + abs(a.low * b.low)
    inherited = a.error * (abs(b.high) + b.error) + b.error * abs(a.high)
    may_underflow = underflows(a.high, b.high) | (abs(a.low) + abs(b.low) + a.error + b.error != 0)
    neither_is_zero = ((a.high != 0) | (a.error != 0)) & ((b.high != 0) | (b.error != 0))
    floor = where(may_underflow & neither_is_zero, FLOOR, 0.0)
    return Wide(high, low, (abs(dropped) + rounded + inherited + floor) * TALLY_SLACK)


@inline
def sign(a: Wide) -> int:
    """−1, 0, +1, or UNSURE. Lemma: wide_sign."""
    certain = math.isfinite(a.high) & ((abs(a.high) > 2 * a.error) | (a.error == 0))
    return where(certain, where(a.high > 0, 1, where(a.high < 0, -1, 0)), UNSURE)


@inline
def clearly_less(a: Wide, b: Wide) -> bool:
    """Whether the high parts are enough to show that a < b. Lemma: clearly_less_is_less."""
    return b.high - a.high > CLEAR_GAP * (abs(a.high) + abs(b.high)) + 2 * (a.error + b.error)


@inline
def are_equal(a: Wide, b: Wide) -> bool:
    """Whether they are certainly equal."""
    return a.high == b.high and a.low == b.low and a.error + b.error == 0


@inline
def order(a: Wide, b: Wide) -> int:
    """The sign of a − b, or UNSURE."""
    return sign(subtract(a, b))


@inline
def rounded_up(a: Wide) -> float:
    """The least double ≥ a, or NaN. The low part is at most half the gap on its side, so its sign decides."""
    # lemma: wide_is_rounded_up
    certain = math.isfinite(a.high) & ((abs(a.low) > a.error) | (a.error == 0))
    above = neighbour(a.high, where(a.high > 0, 1, -1))
    return where(certain, where(a.low > 0, above, a.high + 0.0), math.nan)
