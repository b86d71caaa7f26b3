"""Cosine distance and the inner product, which compare vectors. Neither has estimates, so a scan searches by them.

| Metric | Exact key | Double-double key | Reported value |
|---|---|---|---|
| Cosine | −cos·abs(cos), which is rational | 1 − cos | 1 − cos |
| Inner product | −⟨p, q⟩ | −⟨p, q⟩ | ⟨p, q⟩, largest first |

Moving the origin would change both, so their frames only scale. Vectors are long, so exact keys are computed on whole
rows of integers (`WholeRows`), and not on a rational for each coordinate.
"""

import functools
import math
import sys
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from gmpy2 import isqrt, mpq

from exactann.arithmetic.bounds import FLOOR, U
from exactann.arithmetic.double_double import (
    DoubleDouble,
    add,
    are_equal,
    exactly,
    multiply,
    order,
    rounded_up,
    subtract,
)
from exactann.arithmetic.elementary import inverse_root
from exactann.arithmetic.errorfree import LIMBS, accumulate, accumulated_sign, clear, two_product, two_sum, underflows
from exactann.arithmetic.numbers import binary_exponent, fraction, round_up
from exactann.arithmetic.roots import Unit, product_up
from exactann.arithmetic.unsure import UNSURE
from exactann.metrics.base import (
    Enclosure,
    EvaluationError,
    Metric,
    NoExactSteps,
    Precision,
    cosine_error,
    product_error,
    underflow_error,
)
from exactann.points.cloud import Cloud, FloatsLike
from exactann.points.frame import IDENTITY, Frame
from exactann.points.pointset import Points
from exactann.runtime.jit import compiled_methods, inline, outline, scratch
from exactann.runtime.simd import Lanes, copies_like, where

_SAFE_EXPONENT = 100  # a product of four numbers this large or small is far inside the doubles
_TALLY_RATE = float(2 * U)  # twice, as the tally is itself rounded
_LARGEST = sys.float_info.max
_MOST_STEPS = 16  # from a guess to the rounded product; past this, terms have cancelled


def vector_cloud(points: Points) -> Cloud:
    """The points in a frame that keeps the caller's origin, with a unit that suits them."""
    unit = points.scale if points.offset else Frame.fit(points).unit
    return Cloud.of(points, Frame((), unit))


@inline
def inner_product(dims: tuple, left: FloatsLike, right: FloatsLike, a: Lanes, b: Lanes) -> DoubleDouble:
    """For lanes of positions, the inner products of the points in two clouds."""
    total = multiply(left.coordinate(0, a), right.coordinate(0, b))
    for axis in range(1, len(dims)):
        total = add(total, multiply(left.coordinate(axis, a), right.coordinate(axis, b)))
    return total


class CompensatedSum(NamedTuple):
    """A sum of products of doubles, which takes a quarter of the operations that double-doubles would.

    It is within u times the exact tally of high + low, apart from underflow. The tally is 0 if nothing was rounded.
    """

    high: Lanes
    low: Lanes
    tally: Lanes


@inline
def plus_product(total: CompensatedSum, p: Lanes, q: Lanes) -> CompensatedSum:
    product, residual = two_product(p, q)
    high, carry = two_sum(total.high, product)
    small = carry + residual
    low = total.low + small
    return CompensatedSum(high, low, total.tally + (abs(small) + abs(low)))  # lemma: compensated_step


@inline
def closed(total: CompensatedSum, may_underflow: Lanes) -> DoubleDouble:
    high, low = two_sum(total.high, total.low)
    error = where(may_underflow | (total.tally != 0), total.tally * _TALLY_RATE + FLOOR, 0.0)
    return DoubleDouble(high, low, error)  # lemma: compensated_sum_is_enclosed


@inline
def cosine_terms(dims: tuple, sites: FloatsLike, queries: FloatsLike, site: Lanes, query: Lanes) -> tuple:
    """⟨p, q⟩, |p|² and |q|², as double-doubles."""
    if sites.rest.size + queries.rest.size:
        return (
            inner_product(dims, sites, queries, site, query),
            inner_product(dims, sites, sites, site, site),
            inner_product(dims, queries, queries, query, query),
        )
    zero = copies_like(site, 0.0)
    product = site_square = query_square = CompensatedSum(zero, zero, zero)
    has_underflowed = zero != 0
    for axis in range(len(dims)):
        p, q = sites.coordinate(axis, site).high, queries.coordinate(axis, query).high
        product, has_underflowed = plus_product(product, p, q), has_underflowed | underflows(p, q)
        site_square, query_square = plus_product(site_square, p, p), plus_product(query_square, q, q)
    return closed(product, has_underflowed), closed(site_square, True), closed(query_square, True)


class WholeRows(NamedTuple):
    """Point i is units[i]·numbers[i]. The numbers are integers unless the points are unrelated fractions."""

    numbers: np.ndarray
    units: np.ndarray

    @classmethod
    def of(cls, points: Points) -> "WholeRows":
        if points.offset or not (points.holds_integers or points.holds_doubles):
            return cls(points.rationals(), np.full(len(points), mpq(1), object))
        units = np.full(len(points), points.scale, object)
        is_small = points.d * points.greatest_size() ** 2 < 2**63
        if is_small and (points.holds_integers or not (points.values % 1).any()):
            return cls(points.values.astype(np.int64), units)
        if points.holds_integers:
            return cls(points.values.astype(object), units)
        fractions, exponents = np.frexp(points.values.astype(np.float64))
        least = exponents.min(axis=1)
        mantissas = np.ldexp(fractions, 53).astype(np.int64).astype(object)
        numbers = mantissas << (exponents - least[:, None]).astype(object)
        return cls(numbers, units * np.array([mpq(2) ** (e - 53) for e in least.tolist()], object))

    def times(self, other: "WholeRows") -> np.ndarray:
        """The inner products of the numbers, row by row, as Python numbers."""
        return (self.numbers * other.numbers).sum(axis=1).astype(object)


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

    def radius_key(self, radius: mpq) -> mpq:
        cosine = 1 - radius
        return -cosine * abs(cosine)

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

    def lengths(self, radii: Points, sites: Cloud) -> Cloud:
        return Cloud.of(radii, IDENTITY)

    def compiled(self, sites: Cloud, queries: Cloud) -> "Cosines":
        return Cosines(1.0)

    def undefined(self, points: Points) -> np.ndarray:
        zero = np.array([-x / points.scale for x in points.offset], object) if points.offset else 0
        is_zero = (points.values[:, :1] == np.ravel(zero)[0])[:, 0]  # most vectors need no more than one look
        if 4 * np.count_nonzero(is_zero) > len(is_zero):
            return (points.values == zero).all(axis=1)
        if is_zero.any():
            is_zero[is_zero] = (points.values[is_zero] == zero).all(axis=1)
        return is_zero

    def likeness(self, points: Points) -> np.ndarray:
        """Rows in lowest terms, so that parallel vectors get equal rows."""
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


class _CosineFields(NamedTuple):
    one: float  # Numba takes no named tuple without a field


@compiled_methods
class Cosines(_CosineFields, NoExactSteps):
    """The compiled half of cosine distance."""

    @inline
    def measure(self, dims: tuple, sites: FloatsLike, queries: FloatsLike, site: Lanes, query: Lanes) -> DoubleDouble:
        product, site_square, query_square = cosine_terms(dims, sites, queries, site, query)
        cosine = multiply(product, inverse_root(multiply(site_square, query_square)))
        return subtract(exactly(copies_like(site, self.one)), cosine)

    @inline
    def round_up(self, key: DoubleDouble) -> Lanes:
        return rounded_up(key)

    @inline
    def key_of(self, length: DoubleDouble) -> DoubleDouble:
        return length

    @inline
    def compare_length(
        self, sites: FloatsLike, queries: FloatsLike, site: int, query: int, length: DoubleDouble
    ) -> int:
        return order(exactly(0.0), length) if _are_alike(sites, queries, site, query) else UNSURE

    @inline
    def round_exactly(self, sites: FloatsLike, queries: FloatsLike, site: int, query: int) -> float:
        return 0.0 if _are_alike(sites, queries, site, query) else math.nan


@outline
def _are_alike(sites: FloatsLike, queries: FloatsLike, site: int, query: int) -> bool:
    """Whether a site certainly has the query's coordinates. Its key cannot show that the distance is then 0."""
    for axis in range(len(sites.high)):
        if not are_equal(sites.coordinate(axis, site), queries.coordinate(axis, query)):
            return False
    return True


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
        return Products(Unit.of(sites.frame.unit * queries.frame.unit))


INNER_PRODUCT = InnerProduct()


class _ProductFields(NamedTuple):
    unit: Unit  # the product of the two frames' units


@compiled_methods
class Products(_ProductFields, NoExactSteps):
    """The compiled half of the inner product."""

    @inline
    def measure(self, dims: tuple, sites: FloatsLike, queries: FloatsLike, site: Lanes, query: Lanes) -> DoubleDouble:
        high, low, error = inner_product(dims, sites, queries, site, query)
        return DoubleDouble(-high, -low, error)

    @inline
    def round_up(self, key: DoubleDouble) -> Lanes:
        return product_up(DoubleDouble(-key.high, -key.low, key.error), self.unit)

    @inline
    def compare_sites(self, sites: FloatsLike, queries: FloatsLike, query: int, a: int, b: int) -> int:
        return _compare_products(sites, queries, query, a, b)

    @inline
    def round_exactly(self, sites: FloatsLike, queries: FloatsLike, site: int, query: int) -> float:
        high, low, error = self.unit.mantissa
        is_unscaled = high == 1 and low == 0 and error == 0 and self.unit.power == 1
        return _round_product(sites, queries, site, query) if is_unscaled else math.nan


@outline
def _compare_products(sites: FloatsLike, queries: FloatsLike, query: int, a: int, b: int) -> int:
    """The sign of ⟨b, q⟩ − ⟨a, q⟩, or UNSURE. It serves where one huge term hides the others from double-doubles."""
    if sites.rest.size + queries.rest.size:
        return UNSURE
    limbs = scratch(LIMBS, np.int64)
    clear(limbs)
    for axis in range(len(sites.high)):
        of_a, of_b = sites.coordinate(axis, a).high, sites.coordinate(axis, b).high
        if of_a != of_b:
            accumulate(limbs, of_b, queries.high[axis, query], 1)
            accumulate(limbs, of_a, queries.high[axis, query], -1)
    return accumulated_sign(limbs)


@outline
def _round_product(sites: FloatsLike, queries: FloatsLike, site: int, query: int) -> float:
    """Guess the product, and step from double to double until one is no less than it and the one below is."""
    if sites.rest.size + queries.rest.size:
        return math.nan
    limbs = scratch(LIMBS, np.int64)
    clear(limbs)
    guess = 0.0
    for axis in range(len(sites.high)):
        p, q = sites.coordinate(axis, site).high, queries.high[axis, query]
        accumulate(limbs, p, q, 1)
        guess += p * q
    if math.isnan(guess):
        return math.nan
    guess = max(-_LARGEST, min(guess, _LARGEST))
    previous_step = 0
    for _ in range(_MOST_STEPS):
        accumulate(limbs, guess, 1.0, -1)
        side = accumulated_sign(limbs)
        accumulate(limbs, guess, 1.0, 1)
        if side == 0 or (side < 0 and (previous_step > 0 or guess == -_LARGEST)):
            return guess + 0.0
        beyond = np.nextafter(guess, side * math.inf)
        if side > 0 and (previous_step < 0 or guess == _LARGEST):
            return beyond + 0.0
        guess, previous_step = beyond, side
    return math.nan
