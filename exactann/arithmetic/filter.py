"""Estimates: (value, error) stands for a real number within `error` of the double `value`.

These are the filter's rules, one number at a time, for kernels whose next predicate depends on the last one's sign.
Overflow makes the error infinite or NaN, and then the sign is UNSURE.
"""

from typing import Any

import numpy as np

from exactann.arithmetic.bounds import FLOOR, U, gamma
from exactann.arithmetic.double_double import DoubleDouble
from exactann.arithmetic.errorfree import UNSURE
from exactann.arithmetic.numbers import round_up
from exactann.runtime.jit import inline

# The filter's error bound, one rule for each operation: if it holds of the operands, it holds of the result.
#
# Arguments are magnitudes: `size` is that of the computed result, and a and b those of the computed operands. The rules
# use only + and ×, so symbols run through the code that the filter compiles.

RULE_ROUNDINGS = 6
"""The most roundings that any term meets when a rule and then `padded` are evaluated in floats."""


def input_error(size: Any, u: Any) -> Any:
    """Of a number rounded to the nearest double. Lemma: filter_loads."""
    return u * size


def sum_error(a_error: Any, b_error: Any, size: Any, u: Any) -> Any:
    """Of a sum or a difference. Lemma: filter_adds."""
    return a_error + b_error + u * size


def product_error(a: Any, a_error: Any, b: Any, b_error: Any, size: Any, u: Any) -> Any:
    """Lemma: filter_multiplies."""
    return a_error * (b + b_error) + b_error * a + u * size


def padded(error: Any, floor: Any, slack: Any) -> Any:
    """A rule's value made safe: `floor` outweighs underflow, once in the result and at most thrice in the rule."""
    return (error + floor) * slack


def rule_slack(u: Any = U) -> Any:
    """Makes up for the rule's own roundings, and for one more since u·size measures from the rounded result."""
    return 1 + gamma(RULE_ROUNDINGS + 1, u)


# Estimates: (value, error) stands for a real number within `error` of the double `value`.

Approximation = tuple[float, float]

ZERO = (0.0, 0.0)
ONE = (1.0, 0.0)

_U = float(U)
_SLACK = round_up(rule_slack())
_sum_error = inline(sum_error)
_product_error = inline(product_error)
_padded = inline(padded)


@inline
def add(a: Approximation, b: Approximation) -> Approximation:
    total = a[0] + b[0]
    return total, _padded(_sum_error(a[1], b[1], abs(total), _U), FLOOR, _SLACK)  # lemma: estimates_add


@inline
def subtract(a: Approximation, b: Approximation) -> Approximation:
    return add(a, (-b[0], b[1]))


@inline
def multiply(a: Approximation, b: Approximation) -> Approximation:
    product = a[0] * b[0]
    error = _product_error(abs(a[0]), a[1], abs(b[0]), b[1], abs(product), _U)
    return product, _padded(error, FLOOR, _SLACK)  # lemma: estimates_multiply


@inline
def from_double_double(a: DoubleDouble) -> Approximation:
    return add((a[0], a[2]), (a[1], 0.0))


@inline
def upper(a: Approximation) -> float:
    """A double that is at least the number's absolute value."""
    return _padded(abs(a[0]) + a[1], FLOOR, _SLACK)  # lemma: estimates_have_upper_bounds


@inline
def sign(a: Approximation) -> int:
    """−1, +1, or UNSURE."""
    return 1 if a[0] > a[1] else -1 if a[0] < -a[1] else UNSURE  # lemma: estimates_have_signs


@inline
def entry(table: np.ndarray, i: int, j: int) -> Approximation:
    """One estimate of an array of shape (rows, columns, 2)."""
    return table[i, j, 0], table[i, j, 1]


@inline
def store(table: np.ndarray, i: int, j: int, a: Approximation) -> None:
    table[i, j, 0], table[i, j, 1] = a
