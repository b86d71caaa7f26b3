"""Euclidean distance. The estimate and both keys are its square, so no root is taken until a distance is reported.

Where double-doubles cannot order two sites or round a distance, the squares are summed exactly in an accumulator. That
needs coordinates that are exact double-doubles in their frame. Any others are compared in rationals.
"""

import math
import sys
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic import bounds
from exactann.arithmetic.bounds import eps_factor, pruning_slack
from exactann.arithmetic.double_double import DoubleDouble, add, exactly, multiply, squared
from exactann.arithmetic.errorfree import LIMBS, accumulate, accumulated_sign, clear, neighbour
from exactann.arithmetic.numbers import root_up
from exactann.arithmetic.roots import Unit, distance_up
from exactann.arithmetic.unsure import UNSURE
from exactann.metrics.base import (
    EvaluationError,
    Metric,
    Precision,
    StraightGaps,
    difference,
    have_same_gaps,
    underflow_error,
    unsure_order,
)
from exactann.metrics.excess import Excess
from exactann.points.cloud import Cloud, FloatsLike
from exactann.points.pointset import Points
from exactann.runtime.jit import compiled_methods, inline, outline, scratch
from exactann.runtime.simd import Lanes, copies_like

_LARGEST = sys.float_info.max


class Euclidean(Metric):
    name = "euclidean"
    exact_name = "squared distance"
    power = 2
    can_scan = True

    @property
    def p(self) -> mpq:
        return mpq(2)

    def exact_keys(self, sites: Points, queries: Points) -> list[mpq]:
        gaps = sites.rationals() - queries.rationals()
        return (gaps * gaps).sum(axis=1).tolist()

    def reported(self, key: mpq) -> float:
        return root_up(key)

    def radius_key(self, radius: mpq) -> mpq:
        return radius * radius

    def evaluation_error(self, d: int, precision: Precision) -> EvaluationError:
        roundings = d + 2  # as in `bounds.square_error`
        return EvaluationError(roundings, underflow_error(d, roundings, *precision))

    def compiled(self, sites: Cloud, queries: Cloud) -> "Squares":
        return Squares(pruning_slack(sites.d), sites.frame.compiled_unit)

    def eps_factor(self, eps: mpq) -> mpq:
        return eps_factor(eps)

    def excess(self, sites: Cloud) -> Excess:
        return Excess(1.0)


EUCLIDEAN = Euclidean()


class _Fields(NamedTuple):
    slack: float
    unit: Unit


@compiled_methods
class Squares(_Fields, StraightGaps):
    """The compiled half of Euclidean distance."""

    compare_lanes = unsure_order

    @inline
    def start(self, gap: Lanes) -> Lanes:
        return gap * gap  # lemma: square_of_one_axis

    @inline
    def add(self, estimate: Lanes, gap: Lanes) -> Lanes:
        return estimate + gap * gap  # lemma: sum_step

    @inline
    def pruning_threshold(self, estimate: Lanes, input_error: float) -> Lanes:
        return bounds.pruning_threshold(estimate, input_error, self.slack)

    @inline
    def measure(self, dims: tuple, sites: FloatsLike, queries: FloatsLike, site: Lanes, query: Lanes) -> DoubleDouble:
        square = exactly(copies_like(site, 0.0))
        for axis in range(len(dims)):
            term = squared(difference(sites, queries, axis, site, query))
            square = add(square, term) if axis else term
        return square

    @inline
    def round_up(self, key: DoubleDouble) -> Lanes:
        return distance_up(key, self.unit)

    @inline
    def key_of(self, length: DoubleDouble) -> DoubleDouble:
        return multiply(length, length)

    @inline
    def compare_sites(self, sites: FloatsLike, queries: FloatsLike, query: int, a: int, b: int) -> int:
        return compare_squares(sites, queries, query, a, b)

    @inline
    def compare_length(
        self, sites: FloatsLike, queries: FloatsLike, site: int, query: int, length: DoubleDouble
    ) -> int:
        return _compare_length(sites, queries, site, query, length)

    @inline
    def round_exactly(self, sites: FloatsLike, queries: FloatsLike, site: int, query: int) -> float:
        return _round_exactly(sites, queries, site, query, self.unit)


@outline
def compare_squares(sites: FloatsLike, queries: FloatsLike, query: int, a: int, b: int) -> int:
    """The sign of |q − a|² − |q − b|². It is UNSURE only where a coordinate has an error."""
    if have_same_gaps(sites, queries, query, a, b):
        return 0
    limbs = scratch(LIMBS, np.int64)
    clear(limbs)
    for site, weight in ((a, 1), (b, -1)):
        if not _add_squared_distance(limbs, sites, queries, site, query, weight):
            return UNSURE
    return accumulated_sign(limbs)


@outline
def _compare_length(sites: FloatsLike, queries: FloatsLike, site: int, query: int, length: DoubleDouble) -> int:
    limbs = scratch(LIMBS, np.int64)
    clear(limbs)
    if length.error != 0 or not _add_squared_distance(limbs, sites, queries, site, query, 1):
        return UNSURE
    _add_square(limbs, (length.high, length.low, 0.0, 0.0), -1)
    return accumulated_sign(limbs)


@outline
def _add_squared_distance(
    limbs: np.ndarray, sites: FloatsLike, queries: FloatsLike, site: int, query: int, weight: int
) -> bool:
    """Add weight·|site − query|². Return False if a coordinate has an error."""
    for axis in range(len(sites.high)):
        p = sites.coordinate(axis, site)
        q = queries.coordinate(axis, query)
        if p.error + q.error != 0:
            return False
        _add_square(limbs, (p.high, -q.high, p.low, -q.low), weight)
    return True


@outline
def _add_square(limbs: np.ndarray, terms: tuple[float, float, float, float], weight: int) -> None:
    """Add weight·(Σ terms)²."""
    for i in range(len(terms)):
        for j in range(i + 1):
            accumulate(limbs, terms[i], terms[j], weight if i == j else 2 * weight)


@outline
def _round_exactly(sites: FloatsLike, queries: FloatsLike, site: int, query: int, unit: Unit) -> float:
    """Guess the distance, and step from double to double until one is no less than it and the one below is."""
    guess = 0.0
    for axis in range(len(sites.high)):
        guess = math.hypot(guess, difference(sites, queries, axis, site, query).high)
    guess /= unit.inverse
    guess = guess if guess < _LARGEST else _LARGEST
    previous_step = 0
    for _ in range(8 + len(sites.high)):
        side = _compare_length(sites, queries, site, query, multiply(exactly(guess), exactly(unit.inverse)))
        if side == UNSURE:
            break
        if side == 0 or (side < 0 < previous_step):
            return guess
        if side > 0 and (previous_step < 0 or guess == _LARGEST):
            return neighbour(guess, side)
        guess, previous_step = neighbour(guess, side), side
    return math.nan
