"""The inner product, largest first. The key is −⟨p, q⟩, and ⟨p, q⟩ is reported."""

import math
import sys
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.accumulator import LIMBS, accumulated_sign, add_product, clear
from exactann.arithmetic.bounds import FLOOR, U
from exactann.arithmetic.errorfree import UNSURE
from exactann.arithmetic.lengths import mantissa_and_power
from exactann.arithmetic.numbers import fraction, round_up
from exactann.arithmetic.roots import LEAST_NORMAL
from exactann.arithmetic.wide import Wide, multiply, rounded_up
from exactann.metrics.compiled import NoExactSteps
from exactann.metrics.metric import Metric
from exactann.metrics.products import WholeRows, inner_product, vector_cloud
from exactann.metrics.rounding import EvaluationError, Precision, product_error, underflow_error
from exactann.points.cloud import Cloud, Floats
from exactann.points.pointset import Points
from exactann.runtime.jit import compiled_methods, inline, outline, scratch
from exactann.runtime.lanes import spread, where

_LARGEST = sys.float_info.max
_MOST_STEPS = 16  # from a guess to the rounded product; past this, terms have cancelled


class InnerProduct(Metric):
    name = "inner_product"
    can_scan = True
    exact_name = "inner product"
    sense = -1
    is_spatial = False
    keeps_coordinates = False

    def exact_keys(self, sites: Points, queries: Points) -> list[mpq]:
        p, q = WholeRows.of(sites), WholeRows.of(queries)
        return (-p.times(q) * p.units * q.units).tolist()

    def reported(self, key: mpq) -> float:
        return round_up(-key) + 0.0

    def exact_value(self, key: mpq) -> Fraction:
        return fraction(-key)

    def evaluation_error(self, d: int, precision: Precision) -> EvaluationError:
        share = round_up(product_error(d, precision.u) / (1 - product_error(d + 6, U)))  # lemma: product_share_covers

        def pair_shift(sites: np.ndarray, queries: np.ndarray, _: np.ndarray) -> np.ndarray:
            return share * np.einsum("ij,ij->i", np.abs(sites), np.abs(queries))

        return EvaluationError(shift=round_up(underflow_error(d, d + 2, *precision)), pair_shift=pair_shift)

    def cloud(self, points: Points, sites: Cloud | None = None) -> Cloud:
        return vector_cloud(points)

    def compiled(self, sites: Cloud, queries: Cloud) -> "Products":
        return Products(*mantissa_and_power(sites.frame.unit * queries.frame.unit))


INNER_PRODUCT = InnerProduct()


class _Fields(NamedTuple):
    """The product of the two frames' units is mantissa·power."""

    mantissa: Wide
    power: float  # of two


@compiled_methods
class Products(_Fields, NoExactSteps):
    @inline
    def measure(self, dims: tuple, sites: Floats, queries: Floats, site: Any, query: Any) -> Wide:
        high, low, error = inner_product(dims, sites, queries, site, query)
        return Wide(-high, -low, error)

    @inline
    def round_up(self, key: Wide) -> Any:
        product = Wide(-key.high, -key.low, key.error)
        high, low, error = self.mantissa
        if (high != 1) | (low != 0) | (error != 0):
            product = multiply(product, Wide(spread(high), spread(low), spread(error)))
        rounded = rounded_up(product)
        scaled = rounded * self.power
        is_exact = (abs(rounded) > FLOOR) & (abs(scaled) > LEAST_NORMAL) & math.isfinite(scaled)
        return where((rounded == 0) | is_exact, scaled, math.nan)

    @inline
    def compare_sites(self, sites: Floats, queries: Floats, query: int, a: int, b: int) -> int:
        return _compare_products(sites, queries, query, a, b)

    @inline
    def round_exactly(self, sites: Floats, queries: Floats, site: int, query: int) -> float:
        high, low, error = self.mantissa
        is_unscaled = high == 1 and low == 0 and error == 0 and self.power == 1
        return _round_product(sites, queries, site, query) if is_unscaled else math.nan


@outline
def _compare_products(sites: Floats, queries: Floats, query: int, a: int, b: int) -> int:
    """The sign of ⟨b, q⟩ − ⟨a, q⟩, where one huge coordinate has hidden the rest from wide floats."""
    if sites.rest.size + queries.rest.size:
        return UNSURE
    limbs = scratch(LIMBS, np.int64)
    clear(limbs)
    for axis in range(len(sites.high)):
        if sites.high[axis, a] != sites.high[axis, b]:
            add_product(limbs, sites.high[axis, b], queries.high[axis, query], 1)
            add_product(limbs, sites.high[axis, a], queries.high[axis, query], -1)
    return accumulated_sign(limbs)


@outline
def _round_product(sites: Floats, queries: Floats, site: int, query: int) -> float:
    """Guess the product, and step from double to double until one is no less and the one below is."""
    if sites.rest.size + queries.rest.size:
        return math.nan
    limbs = scratch(LIMBS, np.int64)
    clear(limbs)
    guess = 0.0
    for axis in range(len(sites.high)):
        add_product(limbs, sites.high[axis, site], queries.high[axis, query], 1)
        guess += sites.high[axis, site] * queries.high[axis, query]
    if math.isnan(guess):
        return math.nan
    guess = max(-_LARGEST, min(guess, _LARGEST))
    previous_step = 0
    for _ in range(_MOST_STEPS):
        add_product(limbs, guess, 1.0, -1)
        side = accumulated_sign(limbs)
        add_product(limbs, guess, 1.0, 1)
        if side == 0 or (side < 0 and (previous_step > 0 or guess == -_LARGEST)):
            return guess + 0.0
        beyond = np.nextafter(guess, side * math.inf)
        if side > 0 and (previous_step < 0 or guess == _LARGEST):
            return beyond + 0.0
        guess, previous_step = beyond, side
    return math.nan
