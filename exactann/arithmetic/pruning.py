"""When a search on a cloud's high parts may give up on a site or a box. Nothing else in a search needs proof.

An estimate is Σ((p−q)·scale)² as doubles compute it, for a power of two `scale` that keeps those that matter in range.
"""

import math
from typing import Any

import numpy as np

from exactann.arithmetic.bounds import FLOOR, input_error_rate
from exactann.arithmetic.numbers import round_up
from exactann.runtime.jit import inline, kernel, unsigned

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
def reach(square: float, input_error: float, slack: float) -> float:
    """A site or box whose computed square exceeds this is truly farther than the site whose computed square is given.

    `input_error` is scaled like the square, or is 0 for exact clouds; `slack` is `bounds.pruning_slack(d)`.
    Lemma: reach_is_safe.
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
