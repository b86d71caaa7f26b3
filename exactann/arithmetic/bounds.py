"""Bounds on rounding errors, and the pruning threshold that every search derives from them.

The model is the standard one: an operation on doubles gives x(1 + δ) + η, with |δ| ≤ U and |η| ≤ UNDERFLOW. The first
half of this file computes error constants from it. Those functions use only field operations, so the lemmas in
`proofs/` run symbols through the very code that makes the constants.

The second half says when a search may skip a site or a box. A search computes squared distances in doubles, from the
high parts of its clouds. It skips only what lies beyond `pruning_threshold`, and hands everything else on to be ranked
exactly. So that threshold is all that has to be proved of its pruning.

References: Higham, "Accuracy and Stability of Numerical Algorithms" (2002), chapter 3.
"""

import functools
import math
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import round_up
from exactann.runtime.jit import inline, kernel, unsigned

Number = Any
"""In an annotation: a rational, a double or a lemma's symbol. The function uses only field operations."""

U = mpq(1, 2**53)  # the unit roundoff, u
U32 = mpq(1, 2**24)
UNDERFLOW = mpq(1, 2**1075)
UNDERFLOW32 = mpq(1, 2**150)

FLOOR = 2.0**-900
"""Adding this to a computed square outweighs all underflow. A product above it has an exact residual."""

LEAST_INPUT_ERROR = 2.0**-1022

WIDEST = 2.0**1000
"""A difference beyond this is near overflow, so it is not scaled. Lemma: scaling_keeps_overflow_far."""


def gamma(n: Number, u: Number = U) -> Number:
    """The relative error of n successive roundings, while n·u < 1. Lemma: gamma_step."""
    return n * u / (1 - n * u)


def square_error(d: Number, u: Number = U) -> Number:
    """The relative error of Σ(p−q)² over d axes, evaluated directly in any order, apart from underflow."""
    return gamma(d + 2, u)  # lemmas: square_of_one_axis, sum_step, square_error_grows


def separation(error: Number) -> Number:
    """If two values have this relative error, and one exceeds the other by this factor, their order is certain."""
    return (1 + error) / (1 - error)  # lemma: separation_orders


def pruning_error(d: Number, u: Number = U) -> Number:
    """`square_error`, with 4 roundings more for inexact sites, 2 for underflow, and 8 to compute the threshold."""
    return square_error(d + 14, u)  # lemma: pruning_slack_is_ample


def eps_factor(eps: Number, u: Number = U) -> Number:
    """A (1 + eps)-search multiplies its k-th squared distance by this before it takes the pruning threshold."""
    return 1 / ((1 + eps) ** 2 * (1 - u))  # lemma: eps_factor_is_safe


def input_error_rate(u: Number = U) -> Number:
    """A high part is within a relative 2u of its coordinate. The third u covers rounding in `input_error_at`."""
    return 3 * u


def tally_slack(u: Number = U) -> Number:
    """The factor by which a double-double's error bound is enlarged, since computing it takes up to 16 roundings."""
    return 1 + gamma(16, u)


def cross_error(u: Number = U) -> Number:
    """The relative error of the terms of a double-double product that hold a low part."""
    return gamma(3, u)


def clear_gap(u: Number = U) -> Number:
    """A relative gap between two high parts that their low parts cannot close."""
    return 4 * u


def root_error(u: Number = U) -> Number:
    """A factor c such that the squares of a double r and of its neighbour differ by more than c·r·ulp, as computed."""
    return 2 * (1 - gamma(32, u))


@functools.cache
def pruning_slack(d: int) -> float:
    """The factor by which a search must look beyond its k-th computed squared distance."""
    return round_up(separation(pruning_error(d)))


INPUT_ERROR_RATE = round_up(input_error_rate())


@inline
def point_square(k: int, points: np.ndarray, i: int, q: np.ndarray) -> Number:
    """The squared distance from q to row i, over the first k axes. With no float literal, it runs on rationals too."""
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

    A computed square is Σ((p − q)·scale)² in doubles, where the scale is 1 or comes from `scale_for`. `input_error` has
    the same scale, and is 0 for exact clouds. `slack` is `pruning_slack(d)`.
    Lemma: threshold_is_safe.
    """
    if input_error == 0:
        return (square + FLOOR) * slack
    distance = math.sqrt(square + FLOOR) + 2 * input_error
    return distance * distance * slack


@inline
def scale_for(length: float) -> float:
    """A power of two that takes `length` near 2^400, so that the squares of far smaller lengths do not underflow."""
    if not length < WIDEST:
        return 1.0
    return math.ldexp(1.0, min(1000, 400 - math.frexp(max(length, LEAST_INPUT_ERROR))[1]))
