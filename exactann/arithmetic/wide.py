"""Wide floats: (high, low, error) stands for a real number within `error` of high + low, and high = fl(high + low).

The error is tallied from what each operation really dropped, so it is 0 when nothing was, and then ties are
decided too. No operation branches, so loops over them vectorise.
"""

import math

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import FLOOR, U, cross_error, tally_slack
from exactann.arithmetic.errorfree import UNSURE, fma, two_product, two_sum, underflows
from exactann.arithmetic.numbers import nearest, round_up
from exactann.runtime.jit import inline

Wide = tuple[float, float, float]

TALLY_SLACK = round_up(tally_slack())
CROSS_ERROR = round_up(cross_error())


def widen(value: mpq) -> Wide:
    """The wide float nearest to a rational. Beyond the doubles, its error is infinite."""
    high = nearest(value)
    rest = value - mpq(high)
    if abs(rest) > U * abs(value) + mpq(FLOOR):
        return high, 0.0, math.inf
    low = nearest(rest)
    if high + low != high:  # the low part was rounded up to half a unit
        low = math.nextafter(low, 0.0)
    return high, low, round_up(abs(rest - mpq(low)))


@inline
def entry(wides: np.ndarray, i: int) -> Wide:
    """Column i of a (3, n) array."""
    return wides[0, i], wides[1, i], wides[2, i]


@inline
def add(a: Wide, b: Wide) -> Wide:
    """Lemma: wide_add."""
    high, carry = two_sum(a[0], b[0])
    lows, dropped = two_sum(a[1], b[1])
    low, also_dropped = two_sum(lows, carry)
    high, low = two_sum(high, low)
    return high, low, (a[2] + b[2] + (abs(dropped) + abs(also_dropped))) * TALLY_SLACK


@inline
def subtract(a: Wide, b: Wide) -> Wide:
    return add(a, (-b[0], -b[1], b[2]))


@inline
def multiply(a: Wide, b: Wide) -> Wide:
    """Lemmas: wide_multiply, wide_multiply_doubles."""
    high, carry = two_product(a[0], b[0])
    low, dropped = two_sum(carry, fma(a[0], b[1], a[1] * b[0]))
    high, low = two_sum(high, low)
    rounded = CROSS_ERROR * (abs(a[0] * b[1]) + abs(a[1] * b[0])) + abs(a[1] * b[1])
    inherited = a[2] * (abs(b[0]) + b[2]) + b[2] * abs(a[0])
    may_underflow = underflows(a[0], b[0]) | (abs(a[1]) + abs(b[1]) + a[2] + b[2] != 0)
    nothing = ((a[0] == 0) & (a[2] == 0)) | ((b[0] == 0) & (b[2] == 0))
    floor = FLOOR if may_underflow and not nothing else 0.0
    return high, low, (abs(dropped) + rounded + inherited + floor) * TALLY_SLACK


@inline
def sign(a: Wide) -> int:
    """−1, 0, +1, or UNSURE. Lemma: wide_sign."""
    if math.isfinite(a[0]) and (abs(a[0]) > 2 * a[2] or a[2] == 0):
        return (a[0] > 0) - (a[0] < 0)
    return UNSURE
