"""Double-double arithmetic with a running error bound, and the conversion of exact numbers to it.

(high, low, error) stands for a real number within `error` of high + low, where `high` is that sum rounded to the
nearest double. The bound adds up what each operation really dropped. So it is 0 when nothing was dropped, and then
ties are decided too. No operation branches, so each runs on lanes as it does on doubles.

Many double-doubles are stored as an array of shape (3, n), whose rows are the high parts, the low parts and the errors.

References: Dekker, "A floating-point technique for extending the available precision" (1971).
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import FLOOR, U, clear_gap, cross_error, tally_slack
from exactann.arithmetic.errorfree import neighbour, two_product, two_sum, underflows
from exactann.arithmetic.numbers import round_to_nearest, round_up
from exactann.arithmetic.unsure import UNSURE
from exactann.runtime.arrays import in_numpy
from exactann.runtime.jit import compiled_or_plain, inline, kernel
from exactann.runtime.simd import Lanes, copies_like, fma, mask_of, where
from exactann.runtime.threads import checkpoint

TALLY_SLACK = round_up(tally_slack())
CROSS_ERROR = round_up(cross_error())
CLEAR_GAP = round_up(clear_gap())

_U = float(U)
_SECONDS_IN_RATIONALS = 8e-6  # to convert one number
_SECONDS_IN_NUMPY = 3e-7
_FEW_ROWS = 64  # take less time in rationals than NumPy takes to start
_ROWS_AT_ONCE = 4096
_NONE = np.empty(0)
_ONE_KIND = np.empty(0, np.intp)


class DoubleDouble(NamedTuple):
    """Three doubles, or three vectors of lanes."""

    high: Lanes
    low: Lanes
    error: Lanes


def as_double_double(value: mpq) -> DoubleDouble:
    """The double-double nearest to a rational. Beyond the doubles, its error is infinite."""
    high = round_to_nearest(value)
    rest = value - mpq(high)
    if abs(rest) > U * abs(value) + mpq(FLOOR):
        return DoubleDouble(high, 0.0, math.inf)
    low = round_to_nearest(rest)
    if high + low != high:  # the low part was rounded up to half an ulp
        low = math.nextafter(low, 0.0)
    return DoubleDouble(high, low, round_up(abs(rest - mpq(low))))


@inline
def entry(triples: np.ndarray, i: int) -> DoubleDouble:
    """Column i of a (3, n) array."""
    return DoubleDouble(triples[0, i], triples[1, i], triples[2, i])


@inline
def set_entry(triples: np.ndarray, i: Any, a: DoubleDouble) -> None:
    triples[0, i] = a.high
    triples[1, i] = a.low
    triples[2, i] = a.error


@inline
def exactly(x: Lanes) -> DoubleDouble:
    """A double as a double-double."""
    zero = copies_like(x, 0.0)
    return DoubleDouble(x, zero, zero)


@inline
def chosen(condition: Lanes, a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    """In each lane, a if the condition holds, and otherwise b."""
    return DoubleDouble(
        where(condition, a.high, b.high), where(condition, a.low, b.low), where(condition, a.error, b.error)
    )


@inline
def add(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    """Lemma: double_double_add."""
    high, carry = two_sum(a.high, b.high)
    lows, dropped = two_sum(a.low, b.low)
    low, also_dropped = two_sum(lows, carry)
    high, low = two_sum(high, low)
    return DoubleDouble(high, low, (a.error + b.error + (abs(dropped) + abs(also_dropped))) * TALLY_SLACK)


@inline
def subtract(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    return add(a, DoubleDouble(-b.high, -b.low, b.error))


@inline
def multiply(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    """Lemmas: double_double_multiply, double_double_multiply_doubles."""
    high, carry = two_product(a.high, b.high)
    low, dropped = two_sum(carry, fma(a.high, b.low, a.low * b.high))
    high, low = two_sum(high, low)
    rounded = CROSS_ERROR * (abs(a.high * b.low) + abs(a.low * b.high)) + abs(a.low * b.low)
    inherited = a.error * (abs(b.high) + b.error) + b.error * abs(a.high)
    may_underflow = underflows(a.high, b.high) | (abs(a.low) + abs(b.low) + a.error + b.error != 0)
    neither_is_zero = ((a.high != 0) | (a.error != 0)) & ((b.high != 0) | (b.error != 0))
    floor = where(may_underflow & neither_is_zero, FLOOR, 0.0)
    return DoubleDouble(high, low, (abs(dropped) + rounded + inherited + floor) * TALLY_SLACK)


@inline
def squared(a: DoubleDouble) -> DoubleDouble:
    """`multiply(a, a)`. It is far quicker if every lane is a plain double, as most gaps between near points are."""
    if mask_of((a.low != 0) | (a.error != 0) | underflows(a.high, a.high)):
        return multiply(a, a)
    high, low = two_product(a.high, a.high)
    return DoubleDouble(high, low, abs(low) * 0.0)  # the error is NaN after an overflow


@inline
def sign(a: DoubleDouble) -> int:
    """−1, 0, +1, or UNSURE. Lemma: double_double_sign."""
    certain = math.isfinite(a.high) & ((abs(a.high) > 2 * a.error) | (a.error == 0))
    return where(certain, where(a.high > 0, 1, where(a.high < 0, -1, 0)), UNSURE)


@inline
def clearly_less(a: DoubleDouble, b: DoubleDouble) -> bool:
    """Whether the high parts are enough to show that a < b. Lemma: clearly_less_is_less."""
    return b.high - a.high > CLEAR_GAP * (abs(a.high) + abs(b.high)) + 2 * (a.error + b.error)


@inline
def are_equal(a: DoubleDouble, b: DoubleDouble) -> bool:
    """Whether they are certainly equal."""
    return (a.high == b.high) & (a.low == b.low) & (a.error + b.error == 0)


@inline
def order(a: DoubleDouble, b: DoubleDouble) -> int:
    """The sign of a − b, or UNSURE."""
    return sign(subtract(a, b))


@inline
def exact_order(a: DoubleDouble, b: DoubleDouble) -> int:
    """A quicker `order`, which is UNSURE unless both errors are 0. Rounding keeps order, so the high parts go first."""
    is_exact = (a.error == 0) & (b.error == 0) & math.isfinite(a.high) & math.isfinite(b.high)
    by_lows = where(a.low < b.low, -1, where(b.low < a.low, 1, 0))
    return where(is_exact, where(a.high < b.high, -1, where(b.high < a.high, 1, by_lows)), UNSURE)


@inline
def rounded_up(a: DoubleDouble) -> float:
    """The least double ≥ a, or NaN. The low part is at most half an ulp, so its sign decides."""
    # lemma: double_double_is_rounded_up
    certain = math.isfinite(a.high) & ((abs(a.low) > a.error) | (a.error == 0))
    above = neighbour(a.high, where(a.high > 0, 1, -1))
    return where(certain, where(a.low > 0, above, a.high + 0.0), math.nan)


class Terms(NamedTuple):
    """A column of numbers. Number i is (uppers[i] + lowers[i])·factors[kinds[i]], or is unknown if that is NaN."""

    uppers: np.ndarray
    lowers: np.ndarray = _NONE  # empty if all are 0
    kinds: np.ndarray = _ONE_KIND  # empty if all are 0

    @classmethod
    def of_integers(cls, integers: np.ndarray, kinds: np.ndarray = _ONE_KIND) -> "Terms":
        """For integers of any type, under 2^106 in size."""
        uppers = (integers >> 53).astype(np.float64) * 2.0**53
        return cls(uppers, (integers & (2**53 - 1)).astype(np.float64), kinds)


def fill_double_doubles(
    triples: np.ndarray, terms: Terms, factors: Sequence[mpq], shift: mpq, exact: Callable[[np.ndarray], Sequence[mpq]]
) -> None:
    """Fill a (3, n) array with shift + terms. The error is 0 wherever two doubles hold the number.

    `exact` gives the terms at some rows as rationals, and is asked for those that the kernel cannot convert.
    Each high part is within 2u·|high| + 2^-1074 of its number, or is the largest double and falls short.
    """
    factor_triples = np.array([as_double_double(factor) for factor in factors]).T.copy()
    arguments = triples, terms, factor_triples, as_double_double(shift)
    count = len(terms.uppers)
    compiled_or_plain(
        "double-doubles",
        _SECONDS_IN_RATIONALS * min(count, _FEW_ROWS) + _SECONDS_IN_NUMPY * count,
        lambda: _convert_terms(*arguments),
        lambda: _convert_in_numpy(*arguments) if count > _FEW_ROWS else triples[2].fill(math.inf),
    )
    left = np.flatnonzero(triples[2] == math.inf)
    converted = functools.lru_cache(64)(lambda term: as_double_double(shift + term))
    for start in range(0, len(left), _ROWS_AT_ONCE):
        checkpoint()
        rows = left[start : start + _ROWS_AT_ONCE]
        triples[:, rows] = np.array([converted(term) for term in exact(rows)]).T


@kernel
def _convert_terms(triples: np.ndarray, terms: Terms, factors: np.ndarray, shift: DoubleDouble) -> None:
    for i in range(len(terms.uppers)):
        total = _converted(terms, factors, shift, i)
        set_entry(triples, i, DoubleDouble(total.high, total.low, usable_error(total)))


def _convert_in_numpy(triples: np.ndarray, terms: Terms, factors: np.ndarray, shift: DoubleDouble) -> None:
    with in_numpy():
        for start in range(0, len(terms.uppers), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            total = _converted(terms, factors, shift, rows)
            set_entry(triples, rows, total._replace(error=usable_error(total)))


@inline
def _converted(terms: Terms, factors: np.ndarray, shift: DoubleDouble, i: Any) -> DoubleDouble:
    """Each product is of two plain doubles where possible, since only such a product gets an error of 0."""
    factor = entry(factors, terms.kinds[i] if len(terms.kinds) else 0)
    high, low = two_sum(terms.uppers[i], terms.lowers[i] if len(terms.lowers) else 0.0)
    total = add(shift, multiply(exactly(high), exactly(factor.high)))
    if mask_of(low != 0):
        total = add(total, multiply(exactly(low), exactly(factor.high)))
    if mask_of((factor.low != 0) | (factor.error != 0)):
        total = add(total, multiply(DoubleDouble(high, low, 0.0), DoubleDouble(factor.low, 0.0, factor.error)))
    return total


@inline
def usable_error(x: DoubleDouble) -> float:
    """The error, or infinity if the number is too uncertain or has overflowed. Lemma: high_parts_are_near."""
    allowed = _U * abs(x.high)
    return where((2 * x.error <= allowed) & (allowed < math.inf), x.error, math.inf)
