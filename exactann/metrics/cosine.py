"""Cosine distance. The exact key is −cos·|cos|, which is rational; wide floats measure 1 − cos, which is reported."""

import functools
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import isqrt, mpq

from exactann.arithmetic.elementary import inverse_root
from exactann.arithmetic.numbers import binary_exponent, fraction, round_up
from exactann.arithmetic.wide import Wide, exactly, multiply, rounded_up, subtract
from exactann.metrics.compiled import NoExactSteps
from exactann.metrics.metric import Metric
from exactann.metrics.products import WholeRows, inner_product, vector_cloud
from exactann.metrics.rounding import Enclosure, EvaluationError, Precision, cosine_error
from exactann.points.cloud import Cloud, Floats
from exactann.points.pointset import Points
from exactann.runtime.jit import compiled_methods, inline
from exactann.runtime.lanes import copies_like

_SAFE_EXPONENT = 100  # a product of four numbers this large or small is far inside the doubles


class Cosine(Metric):
    name = "cosine"
    exact_name = "cos·|cos|"
    can_scan = True
    is_spatial = False
    keeps_coordinates = False
    why_undefined = "a zero vector has no cosine"

    def exact_keys(self, sites: Points, queries: Points) -> list[mpq]:
        p, q = WholeRows.of(sites), WholeRows.of(queries)
        key = functools.cache(lambda product, squares: -mpq(product * abs(product)) / squares)
        return list(map(key, p.times(q), p.times(p) * q.times(q)))

    def reported(self, key: mpq) -> float:
        if key == -1:
            return 0.0
        # 1 − cos ≥ (1 + key)/2, so near it every double is a multiple of 2^-bits: round up to such a multiple first.
        bits = 54 - binary_exponent(1 + key)
        scaled = abs(key) * 4**bits
        floor = isqrt(scaled.numerator // scaled.denominator)
        steps = -floor if key < 0 else floor + (floor * floor != scaled)
        return round_up(1 + mpq(steps, 2**bits))

    def enclose(self, key: mpq, bits: int) -> Enclosure:
        size = Enclosure(abs(key), abs(key)).root(2, bits)
        return Enclosure(1 - size.high, 1 - size.low) if key < 0 else Enclosure(1 + size.low, 1 + size.high)

    def exact_value(self, key: mpq) -> Fraction:
        return fraction(-key)

    def evaluation_error(self, d: int, precision: Precision) -> EvaluationError:
        return EvaluationError(shift=round_up(cosine_error(d, precision.u)))

    def cloud(self, points: Points, sites: Cloud | None = None) -> Cloud:
        """Only directions count, so each huge or tiny vector is scaled by a power of two, where that loses nothing."""
        cloud = vector_cloud(points)
        exponents = np.frexp(np.maximum(cloud.high.max(axis=0), -cloud.high.min(axis=0)))[1]
        extreme = np.flatnonzero(np.abs(exponents) > _SAFE_EXPONENT)
        if len(extreme) and cloud.is_exact:
            cloud.source = points.copy()
            with np.errstate(under="ignore"):
                scaled = np.ldexp(cloud.high[:, extreme], -exponents[extreme])
            lossless = (np.ldexp(scaled, exponents[extreme]) == cloud.high[:, extreme]).all(axis=0)
            cloud.high[:, extreme[lossless]] = scaled[:, lossless]
        return cloud

    def compiled(self, sites: Cloud, queries: Cloud) -> "Cosines":
        return Cosines(1.0)

    def undefined(self, points: Points) -> np.ndarray:
        zero = np.array([-x / points.scale for x in points.offset], object) if points.offset else 0
        return (points.values == zero).all(axis=1)

    def likeness(self, points: Points) -> np.ndarray:
        """Rows in lowest terms, so that parallel vectors are alike."""
        if points.offset or not (points.holds_integers or points.holds_doubles):
            return points.stored_rows
        values = points.values
        if points.holds_integers:
            return values // np.maximum(np.gcd.reduce(values, axis=1, keepdims=True), 1)
        fractions, exponents = np.frexp(values.astype(np.float64))
        mantissas = np.ldexp(fractions, 53).astype(np.int64)
        common = np.gcd.reduce(mantissas, axis=1, keepdims=True)
        fractions, shifts = np.frexp(mantissas // common)
        exponents += shifts
        exponents -= np.where(values != 0, exponents, -4096).max(axis=1, keepdims=True)
        return np.hstack([fractions, exponents * (values != 0)])


COSINE = Cosine()


class _Fields(NamedTuple):
    one: float  # Numba takes no named tuple without a field


@compiled_methods
class Cosines(_Fields, NoExactSteps):
    @inline
    def measure(self, dims: tuple, sites: Floats, queries: Floats, site: Any, query: Any) -> Wide:
        product = inner_product(dims, sites, queries, site, query)
        site_square = inner_product(dims, sites, sites, site, site)
        query_square = inner_product(dims, queries, queries, query, query)
        cosine = multiply(product, inverse_root(multiply(site_square, query_square)))
        return subtract(exactly(copies_like(site, self.one)), cosine)

    @inline
    def round_up(self, key: Wide) -> Any:
        return rounded_up(key)
