"""The exponential, logarithm, inverse square root, cosine, sine and arc length of double-doubles, on lanes.

Each function reduces its argument to a small interval and sums a power series there, or else corrects a guess by one
step of Newton's method. Plain doubles only choose the reduction or the guess. Everything else is double-double
arithmetic, with the series' omitted terms added to the error, so every result encloses the true value. Its error is
infinite where it cannot be bounded.
"""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from gmpy2 import const_log2, const_pi, mpfr, mpq, sin

from exactann.arithmetic.bounds import FLOOR, Number, U, gamma
from exactann.arithmetic.double_double import (
    TALLY_SLACK,
    DoubleDouble,
    add,
    as_double_double,
    chosen,
    exactly,
    multiply,
    subtract,
)
from exactann.arithmetic.errorfree import two_sum
from exactann.arithmetic.irrational import rounding
from exactann.arithmetic.numbers import round_to_nearest, round_up
from exactann.runtime.jit import inline, outline
from exactann.runtime.simd import Lanes, bits_of, copies_like, fma, from_bits, gather, greater, lesser, mask_of, where

_U = float(U)
_CONSTANT_BITS = 200
_WHOLE = 1.5 * 2.0**52  # adding this rounds a small double to a whole number, which the sum's low bits then hold
_EXPONENT_RANGE = 600.0
_BEYOND_RANGE = 2.0**-860  # more than e^-599

with rounding(_CONSTANT_BITS, 0):
    PI, _LN2 = mpq(const_pi()), mpq(const_log2())


def constant_double_double(value: mpq) -> DoubleDouble:
    """A number that is known to nearly _CONSTANT_BITS bits, such as a rational times `PI`."""
    high, low, error = as_double_double(value)
    if error < math.inf:
        error = round_up(mpq(error) + abs(value) / 2 ** (_CONSTANT_BITS - 4))
    return DoubleDouble(high, low, error)


class Series(NamedTuple):
    """A power series for |x| ≤ radius, highest terms first. Those of the tail are small enough for plain doubles."""

    tail: tuple[float, ...]
    head: tuple[DoubleDouble, ...]
    radius: float
    tail_error: float

    @classmethod
    def of(cls, coefficient: Callable[[int], mpq], radius: float, bits: int) -> "Series":
        """A series that is accurate to about that many bits.

        At the radius, each term after the second must be under half the one before, which bounds the omitted terms.
        """
        largest = mpq(radius) * (1 + 2 * U)

        def first_below(size: mpq) -> int:
            return next(n for n in itertools.count(1) if abs(coefficient(n)) * largest**n < size)

        split, end = first_below(mpq(2) ** (52 - bits)), first_below(mpq(2) ** -bits)
        if any(2 * abs(coefficient(n + 1)) * largest > abs(coefficient(n)) for n in range(1, 2 * end)):
            raise ValueError("each term must be under half the one before")
        tail = [coefficient(n) for n in range(split, end)]
        rounded = sum(abs(c) * largest**j * tail_share(j) for j, c in enumerate(tail))
        omitted = 2 * abs(coefficient(end)) * largest ** len(tail)
        head = tuple(as_double_double(coefficient(n)) for n in reversed(range(split)))
        return cls(tuple(map(round_to_nearest, reversed(tail))), head, radius, round_up(rounded + omitted + mpq(FLOOR)))


def tail_share(j: Number, u: Number = U) -> Number:
    """The relative error of a tail's term j: from its coefficient, j + 1 steps of Horner's rule, and x^j."""
    return gamma(3 * j + 2, u)  # lemma: tail_step


@inline
def summed(series: Series, x: DoubleDouble) -> DoubleDouble:
    """The series at x, by Horner's rule."""
    tail = copies_like(x.high, 0.0)
    for small in series.tail:
        tail = fma(tail, x.high, small)
    fits = (abs(x.high) <= series.radius) & (x.error <= _U * series.radius)
    total = DoubleDouble(tail, copies_like(tail, 0.0), where(fits, series.tail_error, math.inf))
    for coefficient in series.head:
        total = add(multiply(total, x), coefficient)
    return total


@inline
def with_more_error(a: DoubleDouble, error: Lanes) -> DoubleDouble:
    return DoubleDouble(a.high, a.low, (a.error + error) * TALLY_SLACK)


@inline
def _times_whole(a: DoubleDouble, factor: Lanes) -> DoubleDouble:
    """The product with a whole power of two. It is exact, unless it overflows."""
    return DoubleDouble(a.high * factor, a.low * factor, a.error * factor)


@inline
def nearest_whole(x: Lanes) -> Lanes:
    """A whole number, for any finite x above −2^51. It is the nearest if x is also below 2^51."""
    return (x + _WHOLE) - _WHOLE


_LN2_DOUBLE_DOUBLE = constant_double_double(_LN2)
_EXP = Series.of(lambda n: mpq(1, math.factorial(n)), 0.35, 86)


@outline
def exp(x: DoubleDouble) -> DoubleDouble:
    """e^x, as 2^k·e^(x − k·log 2) for the nearest whole k."""
    doublings = nearest_whole(lesser(greater(x.high, -_EXPONENT_RANGE), _EXPONENT_RANGE) / _LN2_DOUBLE_DOUBLE.high)
    power = from_bits(bits_of(doublings + (_WHOLE + 1023)) * 2**52)
    value = multiply(summed(_EXP, subtract(x, multiply(exactly(doublings), _LN2_DOUBLE_DOUBLE))), exactly(power))
    is_tiny = (x.high < -_EXPONENT_RANGE) & (x.error < 2.0**-10 * -x.high)
    return chosen(is_tiny, DoubleDouble(0.0, 0.0, _BEYOND_RANGE), value)


_HALVINGS = tuple((float(2**i), 2.0 ** (2**i - 0.5), 2.0 ** -(2**i)) for i in reversed(range(10)))


@outline
def rough_log(x: Lanes) -> Lanes:
    """A guess at the logarithm of a positive double. A poor guess gives a large error bound, never a wrong one."""
    above_one = greater(x, 1 / x)
    halvings = copies_like(x, 0.0)
    for count, threshold, factor in _HALVINGS:
        halvings += where(above_one > threshold, count, 0.0)
        above_one *= where(above_one > threshold, factor, 1.0)
    s = (above_one - 1) / (above_one + 1)
    atanh = copies_like(x, 0.0)
    for odd in range(19, 0, -2):
        atanh = fma(atanh, s * s, 1 / odd)
    return fma(halvings, _LN2_DOUBLE_DOUBLE.high, 2 * s * atanh) * where(x < 1, -1.0, 1.0)


@outline
def log(x: DoubleDouble) -> DoubleDouble:
    """For a guess y, let x·e^-y = 1 + z. Then log x = y + log(1 + z), which is within z² of y + z if |z| ≤ 1/2."""
    guess = rough_log(x.high)
    z = subtract(multiply(x, exp(exactly(-guess))), exactly(1.0))
    return with_more_error(add(exactly(guess), z), log_remainder(z))


@inline
def log_remainder(z: DoubleDouble) -> Lanes:
    size = abs(z.high) + z.error
    return where(size < 0.25, fma(2 * size, size, FLOOR), math.inf)  # lemma: log_remainder_covers


@inline
def inverse_root(square: DoubleDouble) -> DoubleDouble:
    """1/√square. Newton proposes r; if r²·square = 1 + e with |e| ≤ 1/2, then r is within r·|e| of the truth."""
    # lemma: inverse_root_is_enclosed
    guess = 1 / math.sqrt(square.high)
    high, low = two_sum(guess, -0.5 * guess * _excess(exactly(guess), square).high)
    excess = _excess(DoubleDouble(high, low, copies_like(high, 0.0)), square)
    miss = abs(excess.high) + excess.error
    return DoubleDouble(high, low, where(miss < 0.25, fma(2 * high, miss, FLOOR), math.inf))


@inline
def _excess(root: DoubleDouble, square: DoubleDouble) -> DoubleDouble:
    """root²·square − 1."""
    return subtract(multiply(multiply(root, root), square), exactly(copies_like(root.high, 1.0)))


_STEPS = 128  # in a quarter turn
_STEP = constant_double_double(PI / 2 / _STEPS)
_COSINE = Series.of(lambda n: mpq((-1) ** n, math.factorial(2 * n)), 3.8e-5, 104)  # up to the square of half a step
_SINE = Series.of(lambda n: mpq((-1) ** n, math.factorial(2 * n + 1)), 3.8e-5, 104)


def _sines_of_steps() -> np.ndarray:
    """The sines of the whole steps of a turn, as a (3, n) array. Those of whole quarter turns are exact.

    A low part is under 2^-54, so rounding it loses at most 2^-108. The error leaves as much again for MPFR's.
    """
    with rounding(_CONSTANT_BITS, 0):
        step = mpfr(PI / 2 / _STEPS)
        sines = [sin(steps * step) for steps in range(1, _STEPS)]
        rising = [(float(sine), float(sine - float(sine)), 2.0**-107) for sine in sines]
    half_turn = np.array([(0.0, 0.0, 0.0), *rising, (1.0, 0.0, 0.0), *reversed(rising)])
    return np.vstack([half_turn, half_turn * (-1, -1, 1)]).T.copy()


_SINES = _sines_of_steps()


@inline
def _sine_of(steps: Lanes) -> DoubleDouble:
    place = steps & (4 * _STEPS - 1)
    return DoubleDouble(gather(_SINES, 0, place), gather(_SINES, 4 * _STEPS, place), gather(_SINES, 8 * _STEPS, place))


@outline
def cosine_and_sine(quarter_turns: DoubleDouble) -> tuple[DoubleDouble, DoubleDouble]:
    """The series give those of what is left over from whole steps, and a table turns them by the steps."""
    steps = _times_whole(quarter_turns, float(_STEPS))
    whole = nearest_whole(where(abs(steps.high) < 2.0**40, steps.high, 0.0))
    x = multiply(subtract(steps, exactly(whole)), _STEP)
    square = multiply(x, x)
    cosine, sine = summed(_COSINE, square), multiply(x, summed(_SINE, square))
    place = bits_of(whole + _WHOLE)
    whole_cosine, whole_sine = _sine_of(place + _STEPS), _sine_of(place)
    return (
        subtract(multiply(whole_cosine, cosine), multiply(whole_sine, sine)),
        add(multiply(whole_sine, cosine), multiply(whole_cosine, sine)),
    )


_ARC = Series.of(lambda n: mpq(2, (n + 1) ** 2 * math.comb(2 * n + 2, n + 1)), 2.0**-5, 88)
_MOST_HALVINGS = 5  # of a half circle, until its chord is within the series' radius


@inline
def arc_squared(chord_squared: DoubleDouble) -> DoubleDouble:
    """The square of 2·asin(chord/2): the arc of a unit circle. A long arc is halved first."""
    square, factor = chord_squared, copies_like(chord_squared.high, 1.0)
    for _ in range(_MOST_HALVINGS):
        is_long = square.high > _ARC.radius
        if not mask_of(is_long):
            break
        square = chosen(is_long, _of_half_arc(square), square)
        factor *= where(is_long, 4.0, 1.0)
    return _times_whole(multiply(square, summed(_ARC, square)), factor)


@outline
def _of_half_arc(chord_squared: DoubleDouble) -> DoubleDouble:
    """The squared chord of half the arc: 2 − √(4 − chord²)."""
    rest = subtract(exactly(4.0), chord_squared)
    return subtract(exactly(2.0), multiply(rest, inverse_root(rest)))
