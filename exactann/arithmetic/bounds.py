"""Error bounds in the standard model: each operation gives x(1+δ) + η, with |δ| ≤ U and |η| ≤ UNDERFLOW.

The functions use only field operations, so `proofs/` runs symbols through the very code that makes the constants.
"""

import functools
import math
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import round_up
from exactann.runtime.jit import inline, kernel, unsigned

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
    """A search within 1 + eps may skip a box beyond the pruning threshold of this share of its k-th square."""
    return 1 / ((1 + eps) ** 2 * (1 - u))  # lemma: eps_factor_is_safe


def input_error_rate(u: Any = U) -> Any:
    """How far a high part can be from its coordinate, relatively, and half as much again for rounding."""
    return 3 * u


def tally_slack(u: Any = U) -> Any:
    """A double-double's error is tallied in doubles, with at most 16 roundings."""
    return 1 + gamma(16, u)


def cross_error(u: Any = U) -> Any:
    """The relative error of the terms of a double-double product that hold a low part."""
    return gamma(3, u)


def clear_gap(u: Any = U) -> Any:
    """High parts this far apart, relatively, outweigh both low parts."""
    return 4 * u


def root_error(u: Any = U) -> Any:
    """The squares of a double r and of its neighbour differ by more than this times r times their gap, as computed."""
    return 2 * (1 - gamma(32, u))


@functools.cache
def pruning_slack(d: int) -> float:
    """The factor by which a search must look beyond its k-th computed squared distance."""
    return round_up(separation(pruning_error(d)))


# When a search on a cloud's high parts may give up on a site or a box. Nothing else in a search needs proof.
#
# An estimate is Σ((p−q)·scale)² as doubles compute it, for a power of two `scale` that keeps those that matter in
# range.

INPUT_ERROR_RATE = round_up(input_error_rate())
LEAST_INPUT_ERROR = 2.0**-1022
WIDEST = 2.0**1000  # a difference beyond this is near overflow, so it is not scaled; lemma: scaling_keeps_overflow_far


@inline
def point_square(k: int, points: np.ndarray, i: int, q: np.ndarray) -> Any:
    """The computed square from q to row i, over the first k axes. It has no float literal, so rationals run it too."""
    square = 0
    for axis in range(k):
        gap = points[unsigned(i), axis] - q[axis]
        square += gap * gap
    return square


@inline
def input_error_at(query: np.ndarray) -> float:
    """How far the high parts of inexact clouds can misplace a distance from this query, beyond a relative 2u.

    A query beyond the doubles has the largest one as a high part, and its error overflows to infinity, as it should.
    """
    size = 0.0
    for x in query:
        size += 2 * abs(x)
    return size * INPUT_ERROR_RATE + LEAST_INPUT_ERROR  # lemma: input_error_covers_high_parts


@kernel
def input_errors(queries: np.ndarray) -> np.ndarray:
    """`input_error_at` for each row."""
    out = np.empty(len(queries))
    for i in range(len(queries)):
        out[i] = input_error_at(queries[i])
    return out


@inline
def pruning_threshold(square: float, input_error: float, slack: float) -> float:
    """A site or box whose computed square exceeds this is truly farther than the site whose computed square is given.

    `input_error` is scaled like the square, or is 0 for exact clouds; `slack` is `bounds.pruning_slack(d)`.
    Lemma: threshold_is_safe.
    """
    if input_error == 0:
        return (square + FLOOR) * slack
    distance = math.sqrt(square + FLOOR) + 2 * input_error
    return distance * distance * slack


@inline
def scale_for(length: float) -> float:
    """A power of two that takes `length` near 2^400, so that far smaller lengths still have squares."""
    if not length < WIDEST:
        return 1.0
    return math.ldexp(1.0, min(1000, 400 - math.frexp(max(length, LEAST_INPUT_ERROR))[1]))
