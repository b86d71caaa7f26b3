"""Great-circle distance between rows of (latitude, longitude): in degrees and metres, or all in radians.

Arcs are in the same order as their chords. So a cloud holds unit vectors, and the estimate and the double-double key
are the squared Euclidean distance between those. The exact key is minus the cosine of the arc, as a `CosineSum`.

A unit vector's coordinates are never exact: each is a double-double with an error under MOST_ERROR. So they cannot show
a tie, nor give all the digits of a very short chord. The cloud keeps the angles too, which show a grid's ties and give
those digits. Its arrays together have five *planes* of shape (3, n): the vectors' high parts, low parts and errors, and
then the latitudes and the longitudes as double-doubles. `high` is the first plane, and `rest` holds the other four.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np
from gmpy2 import acos, const_pi, mpfr, mpq

from exactann.arithmetic.bounds import gamma, pruning_slack
from exactann.arithmetic.double_double import (
    DoubleDouble,
    add,
    are_equal,
    as_double_double,
    chosen,
    exactly,
    multiply,
    order,
    subtract,
)
from exactann.arithmetic.elementary import PI, arc_squared, constant_double_double, cosine_and_sine, nearest_whole
from exactann.arithmetic.irrational import Angle, CosineSum, precisions, rounded_up, rounding
from exactann.arithmetic.numbers import binary_exponent, round_down, round_up
from exactann.arithmetic.roots import Unit, length_up
from exactann.arithmetic.unsure import UNSURE
from exactann.metrics.base import (
    Enclosure,
    EvaluationError,
    Metric,
    NoExactSteps,
    Precision,
    StraightGaps,
    absolute,
)
from exactann.metrics.euclidean import Squares
from exactann.points.cloud import Cloud, FloatsLike
from exactann.points.frame import IDENTITY, Frame
from exactann.points.pointset import Points
from exactann.runtime.arrays import in_numpy
from exactann.runtime.direct import Linked, linked, run, viewed
from exactann.runtime.jit import compiled_methods, compiled_or_plain, inline, kernel, outline, scratch
from exactann.runtime.simd import PACKET, Lanes, gather, greater, load_some, mask_of, spread, store_some, where
from exactann.runtime.threads import checkpoint

EARTH_RADIUS = mpq(63_710_088, 10)
"""The mean radius, in metres."""

LATITUDE, LONGITUDE = 0, 1
MOST_ERROR = 2.0**-80

_FIRST_ANGLE = 3  # the planes before it hold the high parts, the low parts and the errors
_BITS = 128
_SECONDS_IN_NUMPY = 4e-6  # for one unit vector
_FEW_ROWS = 64  # take less time in rationals than NumPy takes to start
_SECONDS_IN_RATIONALS = 1e-4
_ROWS_AT_ONCE = 1 << 20
_NEARLY_RIGHT = 1.5707963267948  # the sine of an angle from here to π/2 is within MOST_ERROR of 1
_ZERO = Angle(mpq(0), True)
_SHORT = 2.0**-50  # a squared chord below this, which is 19 cm on the Earth, is measured from the angles too


@compiled_methods
class Angles(NamedTuple):
    """Stands for a cloud's `Floats`, and gives its latitudes and longitudes."""

    high: np.ndarray
    rest: np.ndarray

    @inline
    def coordinate(self, axis: int, position: Lanes) -> DoubleDouble:
        n = self.rest.shape[2]
        start = 3 * (_FIRST_ANGLE - 1 + axis) * n
        high, low = gather(self.rest, start, position), gather(self.rest, start + n, position)
        return DoubleDouble(high, low, gather(self.rest, start + 2 * n, position))


def beyond_poles(points: Points) -> np.ndarray:
    """The sign of |latitude| − 90."""
    if points.is_plain and points.holds_doubles:
        return np.sign(abs(points.values[:, LATITUDE].astype(np.float64)) - 90)
    signs = np.sign(abs(points.double_doubles(points.offset or [mpq(0)] * 2, points.scale)[0, LATITUDE]) - 89.999)
    close = np.flatnonzero(signs >= 0)
    signs[close] = [(size > 90) - (size < 90) for size in abs(points.take(close).rationals()[:, LATITUDE])]
    return signs


def sphere_cloud(points: Points, frame: Frame, in_degrees: bool) -> Cloud:
    """The cloud of unit vectors. Double-doubles compute them, and rationals do where their error is too large."""
    angles = Cloud.of(points, frame)
    planes = np.zeros((_FIRST_ANGLE + 2, 3, len(points)))
    planes[_FIRST_ANGLE:, 0] = angles.high
    if not angles.is_exact:
        planes[_FIRST_ANGLE:, 1:] = angles.rest.swapaxes(0, 1)
    planes[2] = math.inf
    n, quarter_turns = len(points), _quarter_turns(frame.unit, in_degrees)

    def fill(by: Callable[[np.ndarray, DoubleDouble, int, int], None], step: int) -> None:
        for first in range(0, n, step):
            checkpoint()
            by(planes, quarter_turns, first, min(first + step, n))

    compiled_or_plain(
        "unit vectors",
        _SECONDS_IN_RATIONALS * min(n, _FEW_ROWS) + _SECONDS_IN_NUMPY * n,
        lambda: fill(_fill_vectors, _ROWS_AT_ONCE),
        lambda: fill(_fill_in_numpy, 1 << 13) if n > _FEW_ROWS else None,
    )
    left = np.flatnonzero(~(planes[2].max(axis=0) < MOST_ERROR))
    for row, (latitude, longitude) in zip(left.tolist(), points.take(left).rationals().tolist(), strict=True):
        checkpoint()
        planes[:_FIRST_ANGLE, :, row] = np.transpose(_vector(latitude, longitude, in_degrees))
    if in_degrees:  # all longitudes at a pole are one point
        poles = np.flatnonzero(beyond_poles(points) == 0)
        heights = np.sign(planes[0, 2, poles])
        planes[:_FIRST_ANGLE, :, poles] = planes[_FIRST_ANGLE + LONGITUDE][:, poles] = 0
        planes[0, 2, poles] = heights
    return Cloud(frame, planes[0], planes[1:], angles.labels, points.copy() if angles.source is None else angles.source)


@functools.lru_cache(64)
def _quarter_turns(angle: mpq, in_degrees: bool) -> DoubleDouble:
    return as_double_double(angle / 90) if in_degrees else constant_double_double(angle * 2 / PI)


def chords(arcs: Points, radius: mpq) -> Cloud:
    """A column of arcs, as chords of the unit sphere: twice the height of a point whose latitude is half the arc.

    An arc of a half circle or more has the diameter, with an error that leaves the antipode to exact arithmetic.
    """
    values = np.column_stack([arcs.values, np.zeros_like(arcs.values)])
    offset = tuple(x / radius / 2 for x in (*arcs.offset, 0)) if arcs.offset else ()
    halves = sphere_cloud(Points(values, arcs.scale / radius / 2, offset), IDENTITY, in_degrees=False)
    triples = 2 * np.concatenate([halves.high[None, 2:], halves.rest[:2, 2:]])
    latitudes, _, errors = halves.rest[_FIRST_ANGLE - 1 + LATITUDE]
    triples[:, 0, (latitudes == 0) & (errors == 0)] = 0
    triples[:, 0, latitudes >= _NEARLY_RIGHT] = [[2], [0], [2 * MOST_ERROR]]
    return Cloud.of_double_doubles(triples, halves.frame, arcs)


def _vector(latitude: mpq, longitude: mpq, in_degrees: bool) -> list[DoubleDouble]:
    """A unit vector, computed in rationals. The error of PI is negligible beside the cosines' own."""

    def cosine(angle: mpq) -> mpq:
        return Angle(angle / 360 if in_degrees else angle, in_degrees).cosine(_BITS)

    right = 90 if in_degrees else PI / 2
    vector = (
        cosine(latitude) * cosine(longitude),
        cosine(latitude) * cosine(longitude - right),
        cosine(latitude - right),
    )
    return [x._replace(error=round_up(mpq(x.error) + mpq(4, 2**_BITS))) for x in map(as_double_double, vector)]


@kernel
def _fill_vectors(planes: np.ndarray, quarter_turns: DoubleDouble, first: int, last: int) -> None:
    """Along a row of a grid, a packet has the latitudes of the one before, and takes their cosines and sines over."""
    n = planes.shape[2]
    last_latitudes = width = height = exactly(spread(math.nan))
    for begin in range(first, last, PACKET):
        size = min(PACKET, last - begin)
        latitudes = _load_angles(planes, LATITUDE, begin, size)
        if mask_of(are_equal(latitudes, last_latitudes)) != 2**PACKET - 1:
            width, height = cosine_and_sine(multiply(latitudes, quarter_turns))
            last_latitudes = latitudes
        x, y = _on_parallel(width, _load_angles(planes, LONGITUDE, begin, size), quarter_turns)
        for axis, coordinate in enumerate((x, y, height)):
            for part in range(3):
                store_some(planes, (3 * part + axis) * n + begin, size, coordinate[part])


def _fill_in_numpy(planes: np.ndarray, quarter_turns: DoubleDouble, first: int, last: int) -> None:
    latitudes, longitudes = (DoubleDouble(*plane) for plane in planes[_FIRST_ANGLE:, :, first:last])
    with in_numpy():
        width, height = cosine_and_sine(multiply(latitudes, quarter_turns))
        vectors = *_on_parallel(width, longitudes, quarter_turns), height
    planes[:_FIRST_ANGLE, :, first:last] = np.swapaxes(vectors, 0, 1)


@inline
def _on_parallel(
    width: DoubleDouble, longitude: DoubleDouble, quarter_turns: DoubleDouble
) -> tuple[DoubleDouble, DoubleDouble]:
    cosine, sine = cosine_and_sine(multiply(longitude, quarter_turns))
    return multiply(width, cosine), multiply(width, sine)


@inline
def _load_angles(planes: np.ndarray, axis: int, begin: int, size: int) -> DoubleDouble:
    n = planes.shape[2]
    start = 3 * (_FIRST_ANGLE + axis) * n + begin
    high, low = load_some(planes, start, size), load_some(planes, start + n, size)
    return DoubleDouble(high, low, load_some(planes, start + 2 * n, size))


@compiled_methods
class UnitVectors(NamedTuple):
    """The `Embedding` of the sphere. It leaves the poles, and the longest arcs, to `sphere_cloud` and `chords`."""

    fill_vectors: Linked
    quarter_turns: DoubleDouble  # in the frame's unit of angle
    half_arc: DoubleDouble  # the quarter turns in half of an arc of length 1
    near_pole: float  # a latitude in the frame
    near_antipode: float  # an arc

    @inline
    def embed(self, planes: np.ndarray) -> None:
        for i in range(planes.shape[2]):
            for part in range(3):
                for axis in range(2):
                    planes[_FIRST_ANGLE + axis, part, i] = planes[part, axis, i]
        run(self.fill_vectors, (planes, self.quarter_turns, 0, planes.shape[2]))
        for i in range(planes.shape[2]):
            is_usable = abs(planes[_FIRST_ANGLE + LATITUDE, 0, i]) < self.near_pole
            for axis in range(3):
                is_usable &= planes[2, axis, i] < MOST_ERROR
            if not is_usable:
                planes[2, 0, i] = math.inf

    @inline
    def length(self, radius: float) -> DoubleDouble:
        if radius == 0:
            return exactly(0.0)
        cells = scratch(15, np.float64)
        for i in range(len(cells)):
            cells[i] = 0.0
        planes = viewed(cells, (_FIRST_ANGLE + 2, 3, 1))
        planes[_FIRST_ANGLE + LATITUDE, 0, 0] = radius
        run(self.fill_vectors, (planes, self.half_arc, 0, 1))
        is_usable = radius < self.near_antipode and planes[2, 2, 0] < MOST_ERROR
        return DoubleDouble(2 * planes[0, 2, 0], 2 * planes[1, 2, 0], 2 * planes[2, 2, 0] if is_usable else math.inf)


@dataclass(frozen=True, order=True)
class Arc:
    """The exact key of a pair, or of a radius."""

    minus_cosine: CosineSum  # for a radius past a half circle, some number over 1
    length: mpq | None = field(default=None, compare=False)  # known only for a radius


class _Sphere(Metric):
    keeps_coordinates = False
    seconds_per_coordinate = 6e-5

    radius: ClassVar[mpq]
    in_degrees: ClassVar[bool]

    # Exact arithmetic

    def exact_keys(self, sites: Points, queries: Points) -> list[Arc]:
        scale = mpq(1, 360) if self.in_degrees else 1
        return list(map(self._arc, (sites.rationals() * scale).tolist(), (queries.rationals() * scale).tolist()))

    def _arc(self, site: list[mpq], query: list[mpq]) -> Arc:
        """cos arc = sin a·sin b + cos a·cos b·cos gap, with each product written as a sum."""
        a, b, gap = site[LATITUDE], query[LATITUDE], site[LONGITUDE] - query[LONGITUDE]
        terms = [(a - b, mpq(-1, 2)), (a + b, mpq(1, 2))]
        terms += [(angle, mpq(-1, 4)) for angle in (a - b + gap, a - b - gap, a + b + gap, a + b - gap)]
        return Arc(CosineSum((Angle(size, self.in_degrees), weight) for size, weight in terms))

    def radius_key(self, radius: mpq) -> Arc:
        angle = radius / self.radius
        return Arc(CosineSum([(_ZERO, angle) if _exceeds_pi(angle) else (Angle(angle, False), mpq(-1))]), radius)

    def reported(self, key: Arc) -> float:
        return rounded_up(functools.partial(self.enclose, key), lambda length: key <= self.radius_key(length))

    # Audits

    def enclose(self, key: Arc, bits: int) -> Enclosure:
        if key.length is not None:
            return Enclosure(key.length, key.length)
        low, high = key.minus_cosine.bounds(bits)
        if low <= -1 and key == self.radius_key(mpq(0)):
            return Enclosure(mpq(0), mpq(0))
        bits = max(bits, -binary_exponent(high - low)) if low < high else bits  # lose nothing of finer bounds
        return Enclosure(self.radius * _arccosine(-low, bits, -1), self.radius * _arccosine(-high, bits, 1))

    def exact_value(self, key: Arc) -> None:
        return None

    def evaluation_error(self, d: int, precision: Precision) -> EvaluationError:
        """That of the haversine formula: its angles are rounded, and its arcsine is steep near the antipode."""
        radius, to_radians = float(self.radius), math.pi / 180 if self.in_degrees else 1.0
        of_angles, of_haversine = round_up(gamma(4, precision.u)), round_up(gamma(32, precision.u))

        def shift(sites: np.ndarray, queries: np.ndarray, values: np.ndarray) -> np.ndarray:
            angles = (abs(sites) + abs(queries)).sum(axis=1) * to_radians
            steep = np.minimum(of_haversine * abs(np.tan(values / radius / 2)), 2 * math.sqrt(of_haversine))
            return radius * (of_angles * angles + steep)

        underflow = 4 * self.radius * Enclosure(precision.eta, precision.eta).root(2, 64).high
        return EvaluationError(roundings=6, underflow=underflow, pair_shift=shift)

    # Floats

    def cloud_in(self, points: Points, frame: Frame | None) -> Cloud:
        """The frame is that of the angles."""
        self._require_two_columns(points)
        return sphere_cloud(points, frame or Frame((), points.scale), self.in_degrees)

    def lengths(self, radii: Points, sites: Cloud) -> Cloud:
        return chords(radii, self.radius)

    def embedding(self, sites: Cloud) -> UnitVectors:
        return _unit_vectors(self, sites.frame.unit, _fill_vectors)

    def compiled(self, sites: Cloud, queries: Cloud) -> "Chords":
        return _chords(self, sites.frame.unit)

    # Points

    def undefined(self, points: Points) -> np.ndarray:
        self._require_two_columns(points)
        return beyond_poles(points) > 0 if self.in_degrees else super().undefined(points)

    def _require_two_columns(self, points: Points) -> None:
        if points.d != 2:
            raise ValueError(f"{self.name} takes rows of (latitude, longitude); got {points.d} coordinates")


class GreatCircle(_Sphere):
    name = "great_circle"
    radius = EARTH_RADIUS
    in_degrees = True
    why_undefined = "a latitude must be from -90 to 90 degrees; rows are (latitude, longitude)"


class Haversine(_Sphere):
    name = "haversine"
    radius = mpq(1)
    in_degrees = False


GREAT_CIRCLE = GreatCircle()
HAVERSINE = Haversine()


def _arccosine(x: mpq, bits: int, direction: int) -> mpq:
    with rounding(bits, -direction):
        cosine = mpfr(max(mpq(-1), min(x, mpq(1))))
    with rounding(bits, direction):
        return mpq(acos(cosine))


def _exceeds_pi(angle: mpq) -> bool:
    def pi(bits: int, direction: int) -> mpq:
        with rounding(bits, direction):
            return mpq(const_pi())

    return next(angle > pi(bits, 1) for bits in precisions() if not pi(bits, -1) <= angle <= pi(bits, 1))


@functools.lru_cache(64)
def _unit_vectors(sphere: _Sphere, angle_unit: mpq, fill_vectors: Callable[..., None]) -> UnitVectors:
    return UnitVectors(
        fill_vectors=linked(fill_vectors, np.empty((0, 0, 0)), DoubleDouble(0.0, 0.0, 0.0), 0, 0),
        quarter_turns=_quarter_turns(angle_unit, sphere.in_degrees),
        half_arc=_quarter_turns(1 / sphere.radius / 2, in_degrees=False),
        near_pole=round_down(mpq(89_999, 1000) / angle_unit) if sphere.in_degrees else math.inf,
        near_antipode=float(3 * sphere.radius),
    )


@functools.lru_cache(64)
def _chords(sphere: _Sphere, angle_unit: mpq) -> "Chords":
    squares = Squares(pruning_slack(3), Unit.of(sphere.radius))
    turn = as_double_double(360 / angle_unit) if sphere.in_degrees else DoubleDouble(math.inf, 0.0, math.inf)
    half_unit = _quarter_turns(angle_unit / 2, sphere.in_degrees)
    return Chords(squares, not sphere.in_degrees, Unit.of(angle_unit), turn, half_unit)


class _Fields(NamedTuple):
    squares: Squares  # whose unit is the sphere's radius
    in_radians: bool
    angle_unit: Unit
    turn: DoubleDouble  # in units of angle. In radians it is infinite, since no two angles differ by a turn
    half_unit: DoubleDouble  # in quarter turns


@compiled_methods
class Chords(_Fields, StraightGaps, NoExactSteps):
    """The compiled half of great-circle distance."""

    @inline
    def start(self, gap: Lanes) -> Lanes:
        return self.squares.start(gap)

    @inline
    def add(self, estimate: Lanes, gap: Lanes) -> Lanes:
        return self.squares.add(estimate, gap)

    @inline
    def pruning_threshold(self, estimate: Lanes, input_error: float) -> Lanes:
        return self.squares.pruning_threshold(estimate, input_error)  # lemma: unit_vectors_are_near

    @inline
    def key_of(self, length: DoubleDouble) -> DoubleDouble:
        return self.squares.key_of(length)

    @inline
    def measure(self, dims: tuple, sites: FloatsLike, queries: FloatsLike, site: Lanes, query: Lanes) -> DoubleDouble:
        square = self.squares.measure(dims, sites, queries, site, query)
        short = mask_of(square.high < _SHORT)
        if not short:
            return square
        gaps = _gaps(self.turn, sites, queries, site, query)
        is_same_place = _is_zero(gaps.north) & _is_zero(gaps.east)
        if not short & ~mask_of(is_same_place):
            return chosen(is_same_place, exactly(0.0), square)
        by_angles = _squared_chord(gaps, self.half_unit)
        return chosen(by_angles.error < square.error, by_angles, square)

    @inline
    def round_up(self, key: DoubleDouble) -> Lanes:
        return self.squares.round_up(arc_squared(key))

    @inline
    def compare_sites(self, sites: FloatsLike, queries: FloatsLike, query: Lanes, a: Lanes, b: Lanes) -> Lanes:
        first, second = _gaps(self.turn, sites, queries, a, query), _gaps(self.turn, sites, queries, b, query)
        return _compare_gaps(first, second, self.turn)

    compare_lanes = compare_sites

    @inline
    def round_exactly(self, sites: FloatsLike, queries: FloatsLike, site: int, query: int) -> float:
        """In radians, an arc along a meridian or the equator is a difference of angles, and so may be a double."""
        north, east, site_latitude, _ = _gaps(self.turn, sites, queries, site, query)
        is_equatorial = _is_zero(north) and _is_zero(site_latitude)
        if not (self.in_radians and (is_equatorial or _is_zero(east))):
            return math.nan
        arc = length_up(east if is_equatorial else north, self.angle_unit)
        return arc if arc <= math.pi else math.nan  # that double is less than π


class _Gaps(NamedTuple):
    """The terms of hav arc = hav north + cos(site's latitude)·cos(query's latitude)·hav east."""

    north: DoubleDouble  # the size of the difference in latitude
    east: DoubleDouble  # and in longitude, less any whole turns. It is 0 if either point is a pole
    site_latitude: DoubleDouble
    query_latitude: DoubleDouble


@outline
def _gaps(turn: DoubleDouble, sites: FloatsLike, queries: FloatsLike, site: Lanes, query: Lanes) -> _Gaps:
    own, other = Angles(sites.high, sites.rest), Angles(queries.high, queries.rest)
    site_latitude, query_latitude = own.coordinate(LATITUDE, site), other.coordinate(LATITUDE, query)
    east = absolute(subtract(own.coordinate(LONGITUDE, site), other.coordinate(LONGITUDE, query)))
    wraps = east.high > turn.high / 2
    if mask_of(wraps):
        east = chosen(wraps, subtract(east, multiply(exactly(nearest_whole(east.high / turn.high)), turn)), east)
    has_pole = _is_polar(site_latitude, turn) | _is_polar(query_latitude, turn)
    north = subtract(site_latitude, query_latitude)
    return _Gaps(absolute(north), chosen(has_pole, exactly(0.0), absolute(east)), site_latitude, query_latitude)


@inline
def _is_zero(a: DoubleDouble) -> Lanes:
    return (a.high == 0) & (a.error == 0)


@inline
def _is_polar(latitude: DoubleDouble, turn: DoubleDouble) -> Lanes:
    high, low, error = absolute(latitude)
    return (4 * high == turn.high) & (4 * low == turn.low) & (error + turn.error == 0)


@inline
def _compare_gaps(a: _Gaps, b: _Gaps, turn: DoubleDouble) -> Lanes:
    """The sign of arc(a) − arc(b), or UNSURE. It is known if only one factor of the terms differs between the sites.

    They also tie if they exchange north and east about a query on the equator, where cos arc = cos north·cos east.
    """
    by_east = order(a.east, b.east)
    by_cosine = order(absolute(b.site_latitude), absolute(a.site_latitude))
    by_cosine = where(_is_zero(a.east) | _is_zero(b.east), 0, by_cosine)
    side = where(by_cosine == 0, by_east, where(by_east == 0, by_cosine, UNSURE))
    # In degrees no cosine of a latitude is negative, and hav east rises up to half a turn.
    is_monotone = (greater(a.east.high, b.east.high) < turn.high / 2) & (a.east.error + b.east.error + turn.error == 0)
    side = where(are_equal(a.north, b.north) & ((side == 0) | is_monotone), side, UNSURE)
    return where(_is_zero(a.query_latitude) & are_equal(a.north, b.east) & are_equal(a.east, b.north), 0, side)


@outline
def _squared_chord(gaps: _Gaps, half_unit: DoubleDouble) -> DoubleDouble:
    """By hav arc = (sin(north/2)·cos(east/2))² + (cos(mean latitude)·sin(east/2))², in which nothing cancels."""
    _, north_sine = cosine_and_sine(multiply(gaps.north, half_unit))
    east_cosine, east_sine = cosine_and_sine(multiply(gaps.east, half_unit))
    width, _ = cosine_and_sine(multiply(add(gaps.site_latitude, gaps.query_latitude), half_unit))
    along, across = multiply(north_sine, east_cosine), multiply(width, east_sine)
    high, low, error = add(multiply(along, along), multiply(across, across))
    return DoubleDouble(4 * high, 4 * low, 4 * error)
