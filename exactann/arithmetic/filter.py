"""A dynamic floating-point filter: arithmetic on doubles that carries a running bound on its error.

An *approximation* (value, error) stands for a real number within `error` of the double `value`. Its sign is certain if
|value| exceeds the error. Overflow makes the error infinite or NaN, and then the sign is UNSURE.

The file opens with one rule for each operation, which bounds the result's error from those of the operands. A rule's
arguments are magnitudes: `size` is that of the computed result, and a and b are those of the computed operands. The
rules use only + and ×, so lemmas run symbols through the code that is compiled. `predicates/signs.py` applies them to
whole batches. The rest of this file applies them to one number at a time, for kernels whose next predicate depends on
the last one's sign.
"""

import numpy as np

from exactann.arithmetic.bounds import FLOOR, Number, U, gamma
from exactann.arithmetic.double_double import DoubleDouble
from exactann.arithmetic.numbers import round_up
from exactann.arithmetic.unsure import UNSURE
from exactann.runtime.jit import inline

Approximation = tuple[float, float]

ZERO = (0.0, 0.0)
ONE = (1.0, 0.0)

RULE_ROUNDINGS = 6
"""The most roundings that any term meets when a rule and then `padded` are evaluated in floats."""


def input_error(size: Number, u: Number) -> Number:
    """The error of a number that is rounded to the nearest double. Lemma: filter_loads."""
    return u * size


def sum_error(a_error: Number, b_error: Number, size: Number, u: Number) -> Number:
    """The error of a sum or a difference. Lemma: filter_adds."""
    return a_error + b_error + u * size


def product_error(a: Number, a_error: Number, b: Number, b_error: Number, size: Number, u: Number) -> Number:
    """The error of a product. Lemma: filter_multiplies."""
    return a_error * (b + b_error) + b_error * a + u * size


def padded(error: Number, floor: Number, slack: Number) -> Number:
    """A rule's value, enlarged for its own rounding. `floor` covers an underflow of the result, and 3 in the rule."""
    return (error + floor) * slack


def rule_slack(u: Number = U) -> Number:
    """The factor that covers a rule's own roundings, and one more since `size` is that of the rounded result."""
    return 1 + gamma(RULE_ROUNDINGS + 1, u)


_U = float(U)
_SLACK = round_up(rule_slack())
_sum_error = inline(sum_error)
_product_error = inline(product_error)
_padded = inline(padded)


@inline
def add(a: Approximation, b: Approximation) -> Approximation:
    total = a[0] + b[0]
    return total, _padded(_sum_error(a[1], b[1], abs(total), _U), FLOOR, _SLACK)  # lemma: approximations_add


@inline
def subtract(a: Approximation, b: Approximation) -> Approximation:
    return add(a, (-b[0], b[1]))


@inline
def multiply(a: Approximation, b: Approximation) -> Approximation:
    product = a[0] * b[0]
    error = _product_error(abs(a[0]), a[1], abs(b[0]), b[1], abs(product), _U)
    return product, _padded(error, FLOOR, _SLACK)  # lemma: approximations_multiply


@inline
def from_double_double(a: DoubleDouble) -> Approximation:
    return add((a[0], a[2]), (a[1], 0.0))


@inline
def upper(a: Approximation) -> float:
    """A double that is at least the number's absolute value."""
    return _padded(abs(a[0]) + a[1], FLOOR, _SLACK)  # lemma: approximations_have_upper_bounds


@inline
def sign(a: Approximation) -> int:
    """−1, +1, or UNSURE."""
    return 1 if a[0] > a[1] else -1 if a[0] < -a[1] else UNSURE  # lemma: approximations_have_signs


@inline
def entry(table: np.ndarray, i: int, j: int) -> Approximation:
    """One approximation in an array of shape (rows, columns, 2)."""
    return table[i, j, 0], table[i, j, 1]


@inline
def store(table: np.ndarray, i: int, j: int, a: Approximation) -> None:
    table[i, j, 0], table[i, j, 1] = a
