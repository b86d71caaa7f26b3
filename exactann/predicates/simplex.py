"""`orientation` and `in_sphere` in 2-D and 3-D, for kernels whose next question depends on the last sign.

Both are polynomials in the *spokes*, the differences from a query to some sites, and their machine code is generated
from `formulas`. A sign is found in up to three steps.

1. A static filter. The polynomial is evaluated in doubles. It is homogeneous, of degree k, so its rounding error is at
   most C·M^k, where M is the greatest coordinate of a spoke. C comes from running the same formula on error bounds.
2. Exact integers. The coordinates are scaled by one power of two, to integers of one limb or, failing that, of three.
3. If they are not integers even then, the sign is UNSURE, and the caller asks `RationalSigns`.

References: Fortune and Van Wyk, "Static analysis yields efficient exact integer arithmetic for computational geometry"
(1996).
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq, sign

from exactann.arithmetic.bounds import UNDERFLOW, Number, U, gamma
from exactann.arithmetic.filter import product_error, sum_error
from exactann.arithmetic.numbers import round_up
from exactann.arithmetic.unsure import UNSURE
from exactann.points.cloud import Cloud
from exactann.predicates import formulas
from exactann.runtime.jit import compiled_methods, inline, outline, scratch, signed, unsigned
from exactann.runtime.simd import bits_of, from_bits, greater
from exactann.runtime.unroll import LIMB_BITS, Polynomial, StandIn, on_doubles, sign_on_integers

Corners = tuple[int, int, int, int]
"""The positions of some sites. A predicate reads as many as it needs, from the first."""

LEAST_SIZE, GREATEST_SIZE = 2.0**-190, 2.0**190
"""Between these, no power of M up to the fifth overflows, and underflow is negligible beside it."""

SPOKE_ERROR = 3
"""A computed spoke is off by at most this many times u·M. Lemma: spokes_are_near."""

_LIMB = 2.0**LIMB_BITS
_LEAST_TOP = 2.0**-900  # keeps the scale of tiny coordinates finite


def _volume(d: int, numbers: Sequence[Number]) -> Number:
    return formulas.volume([[0] * d, *(numbers[i : i + d] for i in range(0, d * d, d))])


def _sphere(d: int, numbers: Sequence[Number]) -> Number:
    return formulas.sphere([numbers[i : i + d] for i in range(0, (d + 1) * d, d)], [0] * d)


class StaticBound(StandIn):
    """Stands for a double of size at most size·M^degree, which is within error·M^degree of the true value."""

    def __init__(self, size: Number, error: Number, degree: int, u: Number = U) -> None:
        self.size, self.error, self.degree, self.u = size, error, degree, u

    def plus(self, other: "StaticBound") -> "StaticBound":
        """Lemma: static_bound_adds."""
        if other.degree != self.degree:
            raise TypeError("a static filter needs a homogeneous polynomial")
        size = self.size + other.size
        return StaticBound(size * (1 + self.u), sum_error(self.error, other.error, size, self.u), self.degree, self.u)

    def times(self, other: "StaticBound") -> "StaticBound":
        """Underflow is less than u·M^degree. Lemma: static_bound_multiplies."""
        size = self.size * other.size
        error = product_error(self.size, self.error, other.size, other.error, size, self.u)
        return StaticBound(size * (1 + self.u) + self.u, error + self.u, self.degree + other.degree, self.u)

    def __neg__(self) -> "StaticBound":
        return self


def static_constant(polynomial: Polynomial, d: int) -> float:
    """The C of the static filter, enlarged for the roundings with which C·M^k is itself computed."""
    bound = polynomial(d, [StaticBound(1, SPOKE_ERROR * U, 1)] * (d + 1) * d)
    constant = bound.error * static_slack(bound.degree)
    if min(constant, U) * mpq(LEAST_SIZE) ** bound.degree < UNDERFLOW / U:
        raise ValueError("the static filter would underflow")
    return round_up(constant)


def static_slack(degree: int, u: Number = U) -> Number:
    return 1 + gamma(degree, u)


def least_size_for(low: Number, error: Number, u: Number = U) -> Number:
    """The least M for which SPOKE_ERROR holds, if coordinates have low parts and errors up to these sizes."""
    return 16 * low + 8 * error / u


class Coordinates(NamedTuple):
    """A cloud's double-doubles with a row for each point, so that a point is read from one cache line."""

    high: np.ndarray  # (n, d)
    rest: np.ndarray  # (n, d, 2): the low parts and errors; empty when `high` is exact
    least_size: float  # the least M that the static filter may use with these points

    @classmethod
    def of(cls, cloud: Cloud, positions: np.ndarray) -> "Coordinates":
        high = np.empty((len(positions), cloud.d))
        for axis, column in enumerate(cloud.high):
            high[:, axis] = column.take(positions)
        rest = np.empty((0, cloud.d, 2)) if cloud.is_exact else cloud.rest.take(positions, axis=2).T.copy()
        low, error = np.abs(cloud.rest).max(axis=(1, 2), initial=0)
        least_size = math.inf if error == math.inf else round_up(least_size_for(mpq(low), mpq(error)))
        return cls(high, rest, least_size)


@inline
def spoke(site_high: float, site_low: float, query_high: float, query_low: float) -> float:
    return (site_high - query_high) + (site_low - query_low)


@inline
def static_error(constant: float, size: float, degree: int) -> float:
    """C·M^k, with k roundings."""
    for _ in range(degree):
        constant = constant * size
    return constant


@inline
def _rest(points: Coordinates, position: int, axis: int, part: int) -> float:
    return points.rest[unsigned(position), axis, part] if len(points.rest) else 0.0


@inline
def _write_limbs(points: Coordinates, position: int, axis: int, scale: float, places: tuple, limbs: np.ndarray) -> bool:
    """Set `limbs` to a coordinate times `scale`, and say whether they hold it exactly."""
    is_exact = _rest(points, position, axis, 1) == 0
    for place in range(len(places)):
        limbs[place] = 0
    for part in range(2 if len(points.rest) else 1):
        x = _rest(points, position, axis, 0) if part else points.high[unsigned(position), axis]
        left = x * scale
        is_exact &= (left != 0) | (x == 0)  # a product that underflowed, but not to 0, leaves a fraction below
        for place in range(len(places)):
            digit = signed(left)
            limbs[place] += digit
            left = (left - digit) * _LIMB
        is_exact &= left == 0
    return is_exact


@inline
def _scale(signs: "Signs", corners: Corners, count: int, query: int) -> float:
    """The greatest power of two that keeps these points' coordinates under 2^LIMB_BITS; or 0 if none does."""
    top = _LEAST_TOP
    for axis in range(len(signs.dims)):
        top = greater(top, abs(signs.queries.high[unsigned(query), axis]) + abs(_rest(signs.queries, query, axis, 0)))
        for i in range(count):
            top = greater(
                top, abs(signs.sites.high[unsigned(corners[i]), axis]) + abs(_rest(signs.sites, corners[i], axis, 0))
            )
    exponent = (bits_of(top) >> 52) - 1023  # top < 2^(exponent + 1)
    return from_bits((1023 + LIMB_BITS - 1 - exponent) << 52) if top < math.inf else 0.0


def compiled_sign(polynomial: Polynomial, extra_sites: int) -> Callable[..., int]:
    """The compiled sign of a polynomial in the spokes to d + `extra_sites` sites."""

    def inputs(d: int) -> int:
        return (d + extra_sites) * d

    in_doubles, in_integers = on_doubles(polynomial, inputs), sign_on_integers(polynomial, inputs)
    constants = static_constant(polynomial, 2), static_constant(polynomial, 3)

    @outline
    def exact_sign(signs: "Signs", corners: Corners, query: int, scale: float, places: tuple) -> int:
        d, limbs, origin = len(signs.dims), scratch(36, np.int64), scratch(3, np.int64)
        is_exact = True
        for axis in range(d):
            is_exact &= _write_limbs(signs.queries, query, axis, scale, places, origin)
            for i in range(d + extra_sites):
                own = limbs[(i * d + axis) * len(places) :]
                is_exact &= _write_limbs(signs.sites, corners[i], axis, scale, places, own)
                for place in range(len(places)):
                    own[place] -= origin[place]
        return in_integers(signs.dims, places, limbs) if is_exact else UNSURE

    @outline
    def in_fewest_limbs(signs: "Signs", corners: Corners, query: int) -> int:
        scale = _scale(signs, corners, len(signs.dims) + extra_sites, query)
        found = exact_sign(signs, corners, query, scale, (0,))
        return exact_sign(signs, corners, query, scale, (0, 1, 2)) if found == UNSURE else found

    @inline
    def filtered_sign(signs: "Signs", corners: Corners, query: int) -> int:
        d, spokes, size = len(signs.dims), scratch(12, np.float64), signs.least_size
        for i in range(d + extra_sites):
            for axis in range(d):
                site, origin = signs.sites.high[unsigned(corners[i]), axis], signs.queries.high[unsigned(query), axis]
                if len(signs.sites.rest) + len(signs.queries.rest):
                    gap = spoke(
                        site, _rest(signs.sites, corners[i], axis, 0), origin, _rest(signs.queries, query, axis, 0)
                    )
                else:
                    gap = site - origin
                spokes[i * d + axis] = gap
                size = greater(size, abs(gap))
        value = in_doubles(signs.dims, spokes)
        error = static_error(constants[d - 2], size, d + 2 * extra_sites)
        if (abs(value) > error) & (size <= GREATEST_SIZE):  # lemma: static_error_is_ample
            return 1 if value > 0 else -1
        return in_fewest_limbs(signs, corners, query)

    return filtered_sign


_orientation = compiled_sign(_volume, extra_sites=0)
_in_sphere = compiled_sign(_sphere, extra_sites=1)


@compiled_methods
class Signs(NamedTuple):
    """The two predicates for kernels, between sites and queries in one frame. Each gives −1, 0, +1 or UNSURE."""

    dims: tuple
    sites: Coordinates
    queries: Coordinates
    least_size: float

    @classmethod
    def of(cls, sites: Coordinates, queries: Coordinates) -> "Signs":
        return cls((0,) * sites.high.shape[1], sites, queries, max(LEAST_SIZE, sites.least_size, queries.least_size))

    @inline
    def orientation(self, corners: Corners, query: int) -> int:
        """Of the simplex that has the query first, and then d sites."""
        return _orientation(self, corners, query)

    @inline
    def in_sphere(self, corners: Corners, query: int) -> int:
        """+1 if the query is inside the circumsphere of d + 1 positively oriented sites."""
        return _in_sphere(self, corners, query)


class RationalSigns:
    """The same predicates in Python's rationals, for a kernel that is interpreted. They are never unsure."""

    def __init__(
        self, d: int, site_at: Callable[[int], Sequence[mpq]], query_at: Callable[[int], Sequence[mpq]]
    ) -> None:
        self.dims = (0,) * d
        self._site_at, self._query_at = functools.lru_cache(1 << 16)(site_at), functools.lru_cache(1)(query_at)

    def orientation(self, corners: Corners, query: int) -> int:
        return sign(formulas.volume([self._query_at(query), *map(self._site_at, corners[: len(self.dims)])]))

    def in_sphere(self, corners: Corners, query: int) -> int:
        return sign(formulas.sphere([*map(self._site_at, corners[: len(self.dims) + 1])], self._query_at(query)))
