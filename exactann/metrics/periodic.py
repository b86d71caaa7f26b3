"""Any p-norm in a periodic box: the distance to a site's nearest image.

A cloud is wrapped, exactly, into the cell that is centred on its frame's origin, so no high part exceeds half a side.
Doubles wrap into that cell without rounding. A gap across a face is then the sum of two distances to that face, in
which nothing cancels. The norm itself knows nothing of the box: `Torus` gives it such gaps for its estimates, and gives
it each site's nearest image, through `Images`, for its keys. Only the Euclidean key of plain doubles is summed
here, since neighbour lists spend their time on it.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, cast

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import U, gamma
from exactann.arithmetic.double_double import (
    DoubleDouble,
    add,
    as_double_double,
    entry,
    exactly,
    multiply,
    set_entry,
    subtract,
    usable_error,
)
from exactann.arithmetic.elementary import with_more_error
from exactann.arithmetic.errorfree import two_product, two_sum, underflows
from exactann.arithmetic.numbers import round_up
from exactann.arithmetic.unsure import UNSURE
from exactann.metrics.base import (
    CompiledSpatialMetric,
    Enclosure,
    EvaluationError,
    Key,
    Metric,
    OpenSpace,
    Precision,
    absolute,
    difference,
    greatest_straight_gap,
    least_straight_gap,
    open_space,
)
from exactann.metrics.excess import ExcessBounds, norm_excess
from exactann.points.cloud import Cloud, FloatsLike
from exactann.points.frame import Frame
from exactann.points.pointset import Points
from exactann.runtime.jit import compiled_methods, compiled_or_plain, inline, kernel
from exactann.runtime.simd import Lanes, copies_like, gather, greater, lesser, mask_of, where
from exactann.runtime.threads import checkpoint

MARGIN = float(1 + 64 * U)  # enlarges an estimate, for a second rounding of each gap and for an inexact side

_HALF_THE_DOUBLES = 2.0**1022
"""A side beyond the doubles is cut short. That shortens a gap only if an end of it is this far from the origin."""

_SECONDS_IN_RATIONALS = 1e-5
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Periodic(Metric):
    norm: Metric
    sizes: tuple[mpq, ...]  # one for all axes, or one for each; 0 where an axis does not wrap

    keeps_coordinates = False

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.norm.name

    @property
    def p(self) -> mpq | float | None:
        return self.norm.p

    @property
    def boxsize(self) -> tuple[mpq, ...]:
        return self.sizes

    @property
    def seconds_per_coordinate(self) -> float:  # type: ignore[override]
        return 2 * self.norm.seconds_per_coordinate

    def seconds_per_estimate(self, d: int) -> float:
        return 3e-9 * d + self.norm.seconds_per_estimate(d)

    def sides(self, d: int) -> tuple[mpq, ...]:
        """The size of each axis."""
        if len(self.sizes) not in (1, d):
            raise ValueError(f"boxsize has {len(self.sizes)} sizes, but the points have {d} coordinates")
        return self.sizes * (d // len(self.sizes))

    def check(self, points: Points, name: str, first: int = 0) -> None:
        self.sides(points.d)

    # Exact arithmetic

    def exact_keys(self, sites: Points, queries: Points) -> list[Key]:
        gaps = sites.rationals() - queries.rationals()
        for axis, side in enumerate(self.sides(sites.d)):
            if side:
                gaps[:, axis] = _wrapped(gaps[:, axis], side)
        return self.norm.exact_keys(Points(gaps), Points(np.zeros((1, sites.d), np.int8)))

    def reported(self, key: Key) -> float:
        return self.norm.reported(key)

    def radius_key(self, radius: mpq) -> Key:
        return self.norm.radius_key(radius)

    # Audits

    @property
    def exact_name(self) -> str:  # type: ignore[override]
        return self.norm.exact_name

    @property
    def power(self) -> int:
        return self.norm.power

    def enclose(self, key: Key, bits: int) -> Enclosure:
        return self.norm.enclose(key, bits)

    def exact_value(self, key: Key) -> Fraction | None:
        return self.norm.exact_value(key)

    def evaluation_error(self, d: int, precision: Precision) -> EvaluationError:
        """A program that subtracts a side from a difference keeps their rounding errors, however small the gap."""
        shift = round_up(gamma(4, precision.u) * sum(self.sides(d)))
        return self.norm.evaluation_error(d, precision)._replace(shift=shift)

    # Floats

    def cloud_in(self, points: Points, frame: Frame | None) -> Cloud:
        sides = self.sides(points.d)
        cloud = Cloud.of(points, frame or _frame_for(points, sides))
        halves = halves_of(sides, cloud.frame.unit)
        if cloud.source is None:
            cloud.source = points.copy()
        if cloud.is_exact and not halves[1:].any():
            if len(self.sizes) == 1 and len(cloud) < _ROWS_AT_ONCE:
                _wrap_doubles(cloud.high, halves.item(0))
                return cloud
            for coordinates, half in zip(cloud.high, halves[0].tolist(), strict=True):
                _wrap_doubles(coordinates, half)
            return cloud
        triples = np.zeros((3, *cloud.high.shape))  # even if they are doubles: searches must allow for an inexact side
        triples[0] = cloud.high
        triples[1:] = 0 if cloud.is_exact else cloud.rest
        for axis, side in enumerate(sides):
            if side:
                _wrap_axis(triples[:, axis], points, cloud.frame, axis, side)
        return Cloud(cloud.frame, triples[0], triples[1:], cloud.labels, cloud.source)

    def compiled(self, sites: Cloud, queries: Cloud) -> "Torus":
        halves = halves_of(self.sides(sites.d), sites.frame.unit)
        is_too_large = math.inf in halves[2].tolist() and (np.abs(sites.high) > _HALF_THE_DOUBLES).any()
        norm = cast(CompiledSpatialMetric, self.norm.compiled(sites, queries))
        return Torus(norm, halves, math.inf if is_too_large else 0.0, self.p == 2)

    def embedding(self, sites: Cloud) -> "BoxEmbedding":
        return BoxEmbedding(halves_of(self.sides(sites.d), sites.frame.unit), open_space(sites.frame.unit))

    def eps_factor(self, eps: mpq) -> mpq:
        return self.norm.eps_factor(eps)

    def excess(self, sites: Cloud) -> ExcessBounds | None:
        return norm_excess(self.p, halves_of(self.sides(sites.d), sites.frame.unit)[0])


def _wrapped(x: mpq | np.ndarray, side: mpq) -> mpq | np.ndarray:
    """The image of least size, of a rational or of an array of them."""
    return (x + side / 2) % side - side / 2


def _frame_for(points: Points, sides: Sequence[mpq]) -> Frame:
    """The points' own frame, refined if need be so that the sides are binary fractions."""
    frame = Frame.fit(points)
    for side in filter(None, dict.fromkeys(sides)):
        if (side / frame.unit).denominator.bit_count() > 1:
            frame = frame.refined_for(Points(np.zeros((0, points.d)), side, frame.origin))
    return frame


@functools.lru_cache(64)
def halves_of(sides: tuple[mpq, ...], unit: mpq) -> np.ndarray:
    """Half of each side in a frame, as a (3, d) array of double-doubles. It is infinite where an axis does not wrap."""
    return np.array([as_double_double(side / unit / 2) if side else (math.inf, 0.0, 0.0) for side in sides]).T.copy()


def _wrap_doubles(coordinates: np.ndarray, half: float) -> None:
    """Wrap in place. A remainder is exact, and so is the difference of two doubles within a factor of 2 (Sterbenz)."""
    largest = max(coordinates.max(initial=0), -coordinates.min(initial=0))
    if largest > 2 * half:
        np.fmod(coordinates, 2 * half, out=coordinates)
    if largest > half:
        step = np.copysign(half, coordinates) * (np.abs(coordinates) > half)
        coordinates -= step  # in two steps, since a whole side may overflow; each is exact
        coordinates -= step


def _wrap_axis(triples: np.ndarray, points: Points, frame: Frame, axis: int, side: mpq) -> None:
    """Wrap a (3, n) array in double-doubles, and then in rationals wherever those have lost too much."""
    half = as_double_double(side / frame.unit / 2).high

    def outside() -> np.ndarray:
        return np.flatnonzero((np.abs(triples[0]) > half) | (triples[2] == math.inf))

    rows = outside()
    if len(rows):
        wrap = functools.partial(_wrap_triples, triples, rows, as_double_double(side / frame.unit))
        compiled_or_plain("wrapping", _SECONDS_IN_RATIONALS * len(rows), wrap, lambda: None)
        rows = outside()
    origin = frame.origin[axis] if frame.origin else 0
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        checkpoint()
        some = rows[start : start + _ROWS_AT_ONCE]
        exact = _wrapped(points.take(some).rationals()[:, axis] - origin, side) / frame.unit
        triples[:, some] = np.array([as_double_double(x) for x in exact]).T


@kernel
def _wrap_triples(triples: np.ndarray, rows: np.ndarray, side: DoubleDouble) -> None:
    for row in rows:
        set_entry(triples, row, _wrapped_double_double(entry(triples, row), side))


@inline
def _wrapped_double_double(x: DoubleDouble, side: DoubleDouble) -> DoubleDouble:
    """An image that is in the cell, or nearly so."""
    turns = exactly(np.rint(x.high / side.high))
    x = subtract(x, multiply(turns, exactly(side.high)))
    x = subtract(x, multiply(turns, DoubleDouble(side.low, 0.0, side.error)))
    return DoubleDouble(x.high, x.low, usable_error(x))


@compiled_methods
class BoxEmbedding(NamedTuple):
    """The `Embedding` of `Periodic`. It leaves a side that is beyond the doubles to `Periodic.cloud_in`."""

    halves: np.ndarray
    space: OpenSpace

    @inline
    def embed(self, planes: np.ndarray) -> None:
        for axis in range(planes.shape[1]):
            half = entry(self.halves, axis)
            for i in range(planes.shape[2]):
                x = DoubleDouble(planes[0, axis, i], planes[1, axis, i], planes[2, axis, i])
                if abs(x.high) > half.high:
                    x = _wrapped_double_double(x, DoubleDouble(2 * half.high, 2 * half.low, 2 * half.error))
                is_wrapped = abs(x.high) <= half.high and half.error < math.inf
                planes[0, axis, i], planes[1, axis, i] = x.high, x.low
                planes[2, axis, i] = x.error if is_wrapped else math.inf

    @inline
    def length(self, radius: float) -> DoubleDouble:
        return self.space.length(radius)


@compiled_methods
class Images(NamedTuple):
    """Stands for the sites' `Floats`, and gives the image of each that is nearest to a query."""

    high: np.ndarray
    rest: np.ndarray  # the halves of the sides. It is never empty, since an image need not be a double
    sites: FloatsLike
    queries: FloatsLike
    query: Lanes

    @inline
    def coordinate(self, axis: int, site: Lanes) -> DoubleDouble:
        x, half = self.sites.coordinate(axis, site), entry(self.rest, axis)
        if not mask_of(abs(x.high - self.queries.coordinate(axis, self.query).high) >= half.high / 2):
            return x
        gap = difference(self.sites, self.queries, axis, site, self.query)
        return nearest_image(x, gap, subtract(absolute(gap), half), half)


@inline
def nearest_image(x: DoubleDouble, gap: DoubleDouble, excess: DoubleDouble, half: DoubleDouble) -> DoubleDouble:
    """`excess` is |gap| − half. Where its sign is unsure, both images are as near, to within the added error."""
    # lemma: either_image_will_do
    shift = where(excess.high > 0, where(gap.high > 0, -2.0, 2.0), 0.0)
    image = add(x, DoubleDouble(shift * half.high, shift * half.low, abs(shift) * half.error))
    doubt = where(abs(excess.high) > 2 * excess.error, 0.0, 8 * excess.error)
    return with_more_error(image, doubt)


@inline
def shortest_gap(p: Lanes, q: Lanes, half: float) -> DoubleDouble:
    """From a double in the cell to the nearest image of another, exactly.

    A rounded difference that is at least half the side is at most the side, so taking the side from it is exact.
    """
    high, low = two_sum(p, -q)
    if mask_of(abs(high) >= half):
        outward = where(high > 0, low, -low)
        crosses = (abs(high) > half) | ((abs(high) == half) & (outward > 0))
        step = where(crosses, where(high > 0, half, -half), 0.0)
        high, low = two_sum(high - step - step, low)  # in two steps, since a whole side may overflow
    return DoubleDouble(high, low, copies_like(high, 0.0))


@inline
def _squared(gap: DoubleDouble) -> DoubleDouble:
    """The square of an exact gap. Most gaps are doubles, and then one product does."""
    high, low = two_product(gap.high, gap.high)
    if mask_of((gap.low != 0) | underflows(gap.high, gap.high) | (high == math.inf)):
        return multiply(gap, gap)
    return DoubleDouble(high, low, gap.error)


@inline
def across_the_face(upper: Lanes, lower: Lanes, half: float) -> Lanes:
    """The gap from `upper` up through the face to `lower`. Either may be infinite, and then stands for the face."""
    return greater(half - upper, 0.0) + greater(half + lower, 0.0)


@compiled_methods
class Torus(NamedTuple):
    """The compiled half of `Periodic`."""

    norm: CompiledSpatialMetric
    halves: np.ndarray
    side_error: float = 0.0  # infinite if a side that was cut short may shorten a gap; then no estimate decides
    is_euclidean: bool = False

    @inline
    def gap(self, axis: int, a: Lanes, b: Lanes) -> Lanes:
        upper, lower, half = greater(a, b), lesser(a, b), self.halves[0, axis]
        return lesser((half - upper) + (half + lower), upper - lower)  # lemma: periodic_gap_rounds_twice

    @inline
    def least_gap(self, axis: int, low: Lanes, high: Lanes, other_low: Lanes, other_high: Lanes) -> Lanes:
        across = across_the_face(greater(high, other_high), lesser(low, other_low), self.halves[0, axis])
        return lesser(across, least_straight_gap(self, axis, low, high, other_low, other_high))

    @inline
    def greatest_gap(self, axis: int, low: Lanes, high: Lanes, other_low: Lanes, other_high: Lanes) -> Lanes:
        across = across_the_face(greater(low, other_low), lesser(high, other_high), self.halves[0, axis])
        return lesser(across, greatest_straight_gap(self, axis, low, high, other_low, other_high))

    @inline
    def to_face(self, axis: int, low: float, high: float) -> float:
        return lesser(self.halves[0, axis] - high, self.halves[0, axis] + low)

    @inline
    def start(self, gap: Lanes) -> Lanes:
        return self.norm.start(gap)

    @inline
    def add(self, estimate: Lanes, gap: Lanes) -> Lanes:
        return self.norm.add(estimate, gap)

    @inline
    def pruning_threshold(self, estimate: Lanes, input_error: float) -> Lanes:
        # lemma: periodic_margins_suffice
        return self.norm.pruning_threshold(estimate * MARGIN, 2 * input_error + self.side_error)

    @inline
    def measure(self, dims: tuple, sites: FloatsLike, queries: FloatsLike, site: Lanes, query: Lanes) -> DoubleDouble:
        if not self.is_euclidean or sites.rest.size + queries.rest.size:
            return self.norm.measure(dims, Images(sites.high, self.halves, sites, queries, query), queries, site, query)
        square = exactly(copies_like(site, 0.0))
        for axis in range(len(dims)):
            p, q = (
                gather(sites.high, axis * sites.high.shape[1], site),
                gather(queries.high, axis * queries.high.shape[1], query),
            )
            term = _squared(shortest_gap(p, q, self.halves[0, axis]))
            square = add(square, term) if axis else term
        return square

    @inline
    def round_up(self, key: DoubleDouble) -> Lanes:
        return self.norm.round_up(key)

    @inline
    def key_of(self, length: DoubleDouble) -> DoubleDouble:
        return self.norm.key_of(length)

    @inline
    def compare_lanes(self, sites: FloatsLike, queries: FloatsLike, query: Lanes, a: Lanes, b: Lanes) -> int:
        return UNSURE

    @inline
    def compare_sites(self, sites: FloatsLike, queries: FloatsLike, query: int, a: int, b: int) -> int:
        return self.norm.compare_sites(Images(sites.high, self.halves, sites, queries, query), queries, query, a, b)

    @inline
    def compare_length(
        self, sites: FloatsLike, queries: FloatsLike, site: int, query: int, length: DoubleDouble
    ) -> int:
        images = Images(sites.high, self.halves, sites, queries, query)
        return self.norm.compare_length(images, queries, site, query, length)

    @inline
    def round_exactly(self, sites: FloatsLike, queries: FloatsLike, site: int, query: int) -> float:
        return self.norm.round_exactly(Images(sites.high, self.halves, sites, queries, query), queries, site, query)
