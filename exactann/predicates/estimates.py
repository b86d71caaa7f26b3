"""Estimates: (value, error) stands for a real number within `error` of the double `value`.

These are the filter's rules, one number at a time, for kernels whose next predicate depends on the last one's sign.
Overflow makes the error infinite or NaN, and then the sign is UNSURE.
"""

import numpy as np

from exactann.arithmetic.bounds import FLOOR, U
from exactann.arithmetic.errorfree import UNSURE
from exactann.arithmetic.numbers import round_up
from exactann.arithmetic.wide import Wide
from exactann.predicates.rules import padded, product_error, rule_slack, sum_error
from exactann.runtime.jit import inline

Estimate = tuple[float, float]

ZERO = (0.0, 0.0)
ONE = (1.0, 0.0)

_U = float(U)
_SLACK = round_up(rule_slack())
_sum_error = inline(sum_error)
_product_error = inline(product_error)
_padded = inline(padded)


@inline
def add(a: Estimate, b: Estimate) -> Estimate:
    total = a[0] + b[0]
    return total, _padded(_sum_error(a[1], b[1], abs(total), _U), FLOOR, _SLACK)  # lemma: estimates_add


@inline
def subtract(a: Estimate, b: Estimate) -> Estimate:
    return add(a, (-b[0], b[1]))


@inline
def multiply(a: Estimate, b: Estimate) -> Estimate:
    product = a[0] * b[0]
    error = _product_error(abs(a[0]), a[1], abs(b[0]), b[1], abs(product), _U)
    return product, _padded(error, FLOOR, _SLACK)  # lemma: estimates_multiply


@inline
def from_wide(a: Wide) -> Estimate:
    return add((a[0], a[2]), (a[1], 0.0))


@inline
def upper(a: Estimate) -> float:
    """A double that is at least the number's absolute value."""
    return _padded(abs(a[0]) + a[1], FLOOR, _SLACK)  # lemma: estimates_have_upper_bounds


@inline
def sign(a: Estimate) -> int:
    """−1, +1, or UNSURE."""
    return 1 if a[0] > a[1] else -1 if a[0] < -a[1] else UNSURE  # lemma: estimates_have_signs


@inline
def entry(table: np.ndarray, i: int, j: int) -> Estimate:
    """One estimate of an array of shape (rows, columns, 2)."""
    return table[i, j, 0], table[i, j, 1]


@inline
def store(table: np.ndarray, i: int, j: int, a: Estimate) -> None:
    table[i, j, 0], table[i, j, 1] = a
