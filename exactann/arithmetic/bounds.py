"""Error bounds in the standard model: each operation gives x(1+δ) + η, with |δ| ≤ U and |η| ≤ UNDERFLOW.

The functions use only field operations, so `proofs/` runs symbols through the very code that makes the constants.
"""

import functools
from typing import Any

from gmpy2 import mpq

from exactann.arithmetic.numbers import round_up

U = mpq(1, 2**53)
U32 = mpq(1, 2**24)
UNDERFLOW = mpq(1, 2**1075)
UNDERFLOW32 = mpq(1, 2**150)

FLOOR = 2.0**-900
"""Added to a computed square, it outweighs all underflow. The residual of a product above it is a double."""


def gamma(n: Any, u: Any = U) -> Any:
    """The relative error of n roundings in a row, while n·u < 1. Lemma: gamma_step."""
    return n * u / (1 - n * u)


def square_error(d: Any, u: Any = U) -> Any:
    """The relative error of Σ(p−q)² over d axes, evaluated directly in any order, apart from underflow."""
    return gamma(d + 2, u)  # lemmas: square_of_one_axis, sum_step, square_error_grows


def separation(error: Any) -> Any:
    """If two values have this relative error, and one exceeds the other by this factor, their order is certain."""
    return (1 + error) / (1 - error)  # lemma: separation_orders


def pruning_error(d: Any, u: Any = U) -> Any:
    """`square_error`, with 4 roundings more for inexact sites, 2 for underflow, and 8 to compute the threshold."""
    return square_error(d + 14, u)  # lemma: pruning_slack_is_ample


def eps_factor(eps: Any, u: Any = U) -> Any:
    """A search within 1 + eps may skip a box that is beyond the reach of this share of its k-th computed square."""
    return 1 / ((1 + eps) ** 2 * (1 - u))  # lemma: eps_factor_is_safe


def input_error_rate(u: Any = U) -> Any:
    """How far a high part can be from its coordinate, relatively, and half as much again for rounding."""
    return 3 * u


def tally_slack(u: Any = U) -> Any:
    """A wide float's error is tallied in doubles, with at most 16 roundings."""
    return 1 + gamma(16, u)


def cross_error(u: Any = U) -> Any:
    """The relative error of the terms of a wide product that hold a low part."""
    return gamma(3, u)


def clear_gap(u: Any = U) -> Any:
    """High parts this far apart, relatively, outweigh both low parts."""
    return 4 * u


def root_reach(u: Any = U) -> Any:
    """The squares of a double r and of its neighbour differ by more than this times r times their gap, as computed."""
    return 2 * (1 - gamma(32, u))


@functools.cache
def pruning_slack(d: int) -> float:
    """The factor by which a search must look beyond its k-th computed squared distance."""
    return round_up(separation(pruning_error(d)))
