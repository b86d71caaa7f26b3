"""What the scan measures for each metric: a norm of a difference, a chord between unit vectors, or a product.

A *form* makes the `Rows` of floats that the filters read, each with a *grade* that says how far it can be trusted. Its
compiled method `interval` bounds the measure of one pair. Where equal values are sure to be computed equal, both ends
are that one double. Its field `error` is that measure's relative error.

The error constants come first. Each holds for any order of summation, with or without FMA. As in
`arithmetic/bounds.py`, they use only field operations, so `proofs/` can run symbols through them.
"""

import functools
import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import FLOOR, LEAST_INPUT_ERROR, U, gamma, input_errors
from exactann.arithmetic.numbers import binary_exponent, round_down, round_up
from exactann.metrics.angular import COSINE, INNER_PRODUCT
from exactann.metrics.base import Metric
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.minkowski import MANHATTAN
from exactann.metrics.radii import Radii
from exactann.points.frame import Frame
from exactann.points.pointset import Points
from exactann.runtime.jit import compiled_methods, inline, kernel, unsigned
from exactann.runtime.simd import WIDTH, Lanes, greater, greatest, load, total

FAINT = 2.0**-450
"""Times `product_error`, it outweighs the absolute error in any coordinate of a rescaled query."""

INEXACT, EXACT, WHOLE = range(3)
"""A row's grade: its floats are rounded; they are exact (of a unit vector: its zeros are); they are integers too."""

NEAR_OVERFLOW = 2.0**1000

SAFE_SQUARE = 2.0**100
NORMAL_SQUARE = 2.0**400  # a row within this and its inverse is normalised as it stands
_SAMPLE = 64  # rows


def length_error(d: Any, u: Any = U) -> Any:
    """The relative error of √Σ(p−q)², with 4 roundings for inexact rows, 4 to form an interval, and 4 to spare."""
    return gamma(d + 14, u)  # lemmas: length_error_is_ample, length_interval_holds


def product_error(d: Any, u: Any = U) -> Any:
    """The error of Σpq over the computed Σ|p|(|q| + FAINT), with 4 roundings for inexact rows and 4 for an interval."""
    return gamma(2 * d + 10, u)  # lemmas: product_error_is_ample, product_interval_holds


def direction_error(d: Any, u: Any = U) -> Any:
    """How far a row, inexact and then normalised in doubles, can lie from the true unit vector."""
    return gamma(d + 12, u)  # lemma: unit_vectors_stray_little


class Rows(NamedTuple):
    values: np.ndarray  # (n, d); an inexact row is as close to the truth as `fill_double_doubles` promises
    grades: np.ndarray
    factors: np.ndarray  # by which a row is multiplied as it is read: 1, or what makes it a unit vector

    @classmethod
    def of(cls, points: Points, frame: Frame) -> "Rows":
        """New doubles."""
        points = frame.restated(points)
        if frame.holds(points):
            return cls.exactly(points.values.astype(np.float64, order="C"))
        triples = points.double_doubles(*frame.chart(points))
        grades = np.where(triples[1:].any(axis=(0, 1)), INEXACT, EXACT).astype(np.uint8)
        return cls(triples[0].T.copy(), grades, np.ones(len(points)))

    @classmethod
    def exactly(cls, values: np.ndarray) -> "Rows":
        return cls(values, np.full(len(values), EXACT, np.uint8), np.ones(len(values)))

    @classmethod
    def viewing(cls, points: Points, frame: Frame) -> "Rows":
        """Read-only floats: the points' own if they are float32 or doubles, and float32 if their type allows."""
        points = frame.restated(points)
        if not frame.holds(points):
            return cls.of(points, frame).read_only()
        dtype = np.float32 if np.can_cast(points.values.dtype, np.float32) else np.float64
        return cls.exactly(np.require(points.values, dtype, ["C", "A", "E"])).read_only()

    def read_only(self) -> "Rows":
        return Rows(read_only(self.values), self.grades, self.factors)


def read_only(values: np.ndarray) -> np.ndarray:
    """A view that is as a mapped file is, so that one compiled kernel serves both."""
    view = values.view()
    view.flags.writeable = False
    return view


@inline
def piece_of(array: np.ndarray, row: int, axis: int) -> Lanes:
    """WIDTH doubles of a row, from an axis on, with zeros past its end.

    Only the last piece is loaded under a mask, since some processors fetch nothing ahead of such loads.
    """
    d = array.shape[1]
    if axis + WIDTH <= d:
        return load(array, row * d + axis, WIDTH, 0.0)
    return load(array, row * d + axis, d - axis, 0.0)


@inline
def squared_gap(sites: Any, site: int, queries: np.ndarray, query: int, scale: float) -> float:
    """Σ((p − q)·scale)², for one of some `Rows` or `QueryRows`, and a row of an array."""
    sums, factor = load(queries, 0, 0, 0.0), sites.factors[unsigned(site)]
    for axis in range(0, queries.shape[1], WIDTH):
        gaps = (piece_of(sites.values, site, axis) * factor - piece_of(queries, query, axis)) * scale
        sums = sums + gaps * gaps
    return total(sums)


@inline
def gap_norm(sites: np.ndarray, site: int, queries: np.ndarray, query: int, adds_gaps: bool) -> float:
    """Σ|p − q|, or else max |p − q|, for two rows."""
    norms = load(queries, 0, 0, 0.0)
    for axis in range(0, queries.shape[1], WIDTH):
        gaps = abs(piece_of(sites, site, axis) - piece_of(queries, query, axis))
        norms = norms + gaps if adds_gaps else greater(gaps, norms)
    return total(norms) if adds_gaps else greatest(norms)


@inline
def product_and_size(sites: np.ndarray, site: int, queries: np.ndarray, query: int) -> tuple[float, float]:
    """(Σpq, Σ|p|(|q| + FAINT)) for two rows."""
    sums = sizes = load(queries, 0, 0, 0.0)
    for axis in range(0, queries.shape[1], WIDTH):
        p, q = piece_of(sites, site, axis), piece_of(queries, query, axis)
        sums = sums + p * q
        sizes = sizes + abs(p) * (abs(q) + FAINT)
    return total(sums), total(sizes)


@inline
def are_disjoint(sites: np.ndarray, site: int, queries: np.ndarray, query: int) -> bool:
    """Whether two rows are at right angles because on every axis one of them is 0."""
    shared = 0
    for axis in range(sites.shape[1]):
        shared += (sites[unsigned(site), axis] != 0) & (queries[unsigned(query), axis] != 0)
    return shared == 0


@kernel
def rescale(rows: Rows, normalise: bool) -> None:
    """Bring each row to a safe size by a power of two, or to unit length. One of unknown direction becomes NaN."""
    values, grades, _ = rows
    origin = np.zeros((1, values.shape[1]))
    for i in range(len(values)):
        row = values[i]
        square = squared_gap(rows, i, origin, 0, 1.0)
        if not 1 / SAFE_SQUARE < square < SAFE_SQUARE:
            largest = 0.0
            for x in row:
                largest = max(largest, abs(x))
            unknown = grades[i] == INEXACT and not FAINT < largest < NEAR_OVERFLOW
            exponent = math.frexp(largest)[1]
            for axis in range(len(row)):
                row[axis] = math.nan if unknown else math.ldexp(row[axis], -exponent)
            square = squared_gap(rows, i, origin, 0, 1.0)
            grades[i] = INEXACT if largest else grades[i]
        if normalise:
            factor = 1 / math.sqrt(square)
            vanished = 0
            for axis in range(len(row)):
                vanished += (row[axis] != 0) & (row[axis] * factor == 0)
                row[axis] *= factor
            grades[i] = INEXACT if vanished else grades[i]


@kernel
def set_unit_factors(rows: Rows) -> bool:
    """Set the factors that make the rows unit vectors. Tell whether it could: if not, they need `rescale`."""
    origin = np.zeros((1, rows.values.shape[1]))
    for i in range(len(rows.values)):
        square = squared_gap(rows, i, origin, 0, 1.0)
        if not 1 / NORMAL_SQUARE < square < NORMAL_SQUARE:
            return False
        rows.factors[i] = 1 / math.sqrt(square)  # lemma: unit_vectors_stray_little
    return True


@kernel
def mark_whole(rows: Rows) -> None:
    values, grades, _ = rows
    for i in range(len(values)):
        if grades[i] == EXACT and values[i, 0] == np.floor(values[i, 0]):
            broken = 0
            for axis in range(values.shape[1]):
                broken += values[i, axis] != np.floor(values[i, axis])
            grades[i] = EXACT if broken else WHOLE


class QueryRows(NamedTuple):
    values: np.ndarray
    grades: np.ndarray
    factors: np.ndarray  # all 1
    input_errors: np.ndarray  # how far inexact rows can misplace a distance from each


class _Lengths:
    """The Python half of a form that measures a norm of p − q."""

    moves_queries = True
    """Whether queries are taken from the same centre as the sites."""

    def frame(self, sample: Points) -> Frame:
        return _frame_about(sample, Frame.fit(sample).origin)

    def sites(self, points: Points, frame: Frame) -> Rows:
        rows = Rows.viewing(points, frame)
        mark_whole(rows)
        return rows

    def query_frame(self, queries: Points, frame: Frame) -> Frame:
        return frame

    def queries(self, rows: Rows) -> QueryRows:
        """It takes the rows over."""
        mark_whole(rows)
        return QueryRows(*rows, input_errors(rows.values))

    def row_errors(self, centre: np.ndarray) -> list[float]:
        """By grade: how far a row may be from its point, apart from a share of its distance from the centre."""
        return [input_errors(centre)[0], 0, 0]

    def measures_at(self, radii: Radii, frame: Frame) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper bounds on the measure of a pair that is exactly on each radius."""
        above = radii.rounded_up()
        least, most = round_down(1 / frame.unit), round_up(1 / frame.unit)
        return _below(_below(above).clip(0) * least), _above(_above(above) * most)


def _below(x: np.ndarray) -> np.ndarray:
    """A bound on the real number that was rounded, in any direction, to x."""
    return np.nextafter(x, -math.inf)


def _above(x: np.ndarray) -> np.ndarray:
    return np.nextafter(x, math.inf)


class _ErrorField(NamedTuple):
    error: float


@compiled_methods
class DistanceForm(_ErrorField, _Lengths):
    """|p − q|."""

    @inline
    def interval(self, sites: Rows, site: int, queries: QueryRows, query: int) -> tuple[float, float]:
        grade = min(sites.grades[unsigned(site)], queries.grades[unsigned(query)])
        square = squared_gap(sites, site, queries.values, query, 1.0)
        if grade == WHOLE and square < 2.0**50:  # lemma: whole_roots_differ
            return math.sqrt(square), math.sqrt(square)
        input_error = queries.input_errors[unsigned(query)] if grade == INEXACT else 0.0
        return length_interval(sites, site, queries.values, query, square, self.error, input_error)


@inline
def length_interval(
    sites: Rows, site: int, queries: np.ndarray, query: int, square: float, error: float, input_error: float
) -> tuple[float, float]:
    """Bounds on the distance between two points, given the computed square between their rows."""
    length = math.sqrt(square)  # lemma: length_interval_holds
    if not 2.0**-800 < square < NEAR_OVERFLOW:
        scale = 2.0**600 if square < 1 else 2.0**-600
        length = math.sqrt(squared_gap(sites, site, queries, query, scale)) / scale
    return widened(length, error, input_error)


@inline
def widened(length: float, error: float, input_error: float) -> tuple[float, float]:
    """Bounds on a distance, given the computed one."""
    doubt = LEAST_INPUT_ERROR + input_error
    if length > NEAR_OVERFLOW:  # a difference may have overflowed, or the site's row be saturated
        return NEAR_OVERFLOW * (1 - error) - doubt, math.inf
    return length * (1 - error) - doubt, length * (1 + error) + doubt


class _GapFields(NamedTuple):
    error: float
    adds_gaps: bool


@compiled_methods
class GapForm(_GapFields, _Lengths):
    """The sum of the gaps between p and q, or the greatest."""

    @inline
    def interval(self, sites: Rows, site: int, queries: QueryRows, query: int) -> tuple[float, float]:
        grade = min(sites.grades[unsigned(site)], queries.grades[unsigned(query)])
        length = gap_norm(sites.values, site, queries.values, query, self.adds_gaps)
        if grade == WHOLE and length < 2.0**52:
            return length, length
        input_error = queries.input_errors[unsigned(query)] if grade == INEXACT else 0.0
        return widened(length, self.error, input_error)  # lemma: gap_interval_holds


@compiled_methods
class ChordForm(NamedTuple):
    """|p/|p| − q/|q||, which rises with the angle."""

    error: float
    direction_error: float  # of a unit vector

    @property
    def moves_queries(self) -> bool:
        return True

    def frame(self, sample: Points) -> Frame:
        return _frame_for_directions(sample)

    def sites(self, points: Points, frame: Frame) -> Rows:
        rows = Rows.viewing(points, frame)
        if not set_unit_factors(rows):
            rescale(rows := Rows.of(points, frame), True)
        return rows.read_only()

    def query_frame(self, queries: Points, frame: Frame) -> Frame:
        return _frame_for_directions(queries)

    def queries(self, rows: Rows) -> QueryRows:
        rescale(rows, True)
        return QueryRows(*rows, np.full(len(rows.values), 2 * self.direction_error))

    def measures_at(self, radii: Radii, frame: Frame) -> tuple[np.ndarray, np.ndarray]:
        """The square of a chord is twice the cosine distance, which is at most 2."""
        above = np.minimum(radii.rounded_up(), 4)
        return _below(np.sqrt(2 * _below(above).clip(0))), _above(np.sqrt(2 * above))

    def row_errors(self, centre: np.ndarray) -> list[float]:
        return [self.direction_error] * 3

    @inline
    def interval(self, sites: Rows, site: int, queries: QueryRows, query: int) -> tuple[float, float]:
        p, q = sites.values, queries.values
        grade = min(sites.grades[unsigned(site)], queries.grades[unsigned(query)])
        square = squared_gap(sites, site, q, query, 1.0)
        if grade != INEXACT and abs(square - 2) < 2.0**-20 and are_disjoint(p, site, q, query):
            return math.sqrt(2.0), math.sqrt(2.0)
        return length_interval(sites, site, q, query, square, self.error, queries.input_errors[unsigned(query)])


@compiled_methods
class ProductForm(_ErrorField, _Lengths):
    """−⟨p, q⟩, for each query scaled to a safe size. Its sites are those of a distance."""

    moves_queries = False

    def query_frame(self, queries: Points, frame: Frame) -> Frame:
        return _frame_for_directions(queries)

    def queries(self, rows: Rows) -> QueryRows:
        rescale(rows, False)
        return super().queries(rows)

    @inline
    def interval(self, sites: Rows, site: int, queries: QueryRows, query: int) -> tuple[float, float]:
        p, q, site_grade = sites.values, queries.values, sites.grades[unsigned(site)]
        grade = min(site_grade, queries.grades[unsigned(query)])
        product, size = product_and_size(p, site, q, query)
        if (grade == WHOLE and size < 2.0**52) or (
            grade != INEXACT and product == 0 and are_disjoint(p, site, q, query)
        ):
            return -product, -product
        return product_interval(product, size, self.error, site_grade == INEXACT)


@inline
def product_interval(product: float, size: float, error: float, inexact_site: bool) -> tuple[float, float]:
    """Bounds on −⟨p, q⟩, given what `product_and_size` computes."""
    if not size < (1 / FAINT if inexact_site else NEAR_OVERFLOW):  # the site's row may be saturated
        return -math.inf, math.inf
    return widened_product(product, size, error)


@inline
def widened_product(product: Any, size: Any, error: float) -> tuple[Any, Any]:
    doubt = error * size + FLOOR  # lemma: product_interval_holds
    return -product - doubt, -product + doubt


Form: TypeAlias = DistanceForm | GapForm | ChordForm | ProductForm


@functools.lru_cache(64)
def form_for(metric: Metric, d: int) -> Form:
    if metric == INNER_PRODUCT:
        return ProductForm(round_up(product_error(d)))
    error = round_up(length_error(d))
    if metric == COSINE:
        return ChordForm(error, round_up(direction_error(d)))
    return DistanceForm(error) if metric == EUCLIDEAN else GapForm(error, metric == MANHATTAN)


def sample_of(points: Points) -> Points:
    """Rows spread by the golden ratio, so that no period in the data is favoured."""
    return points.take(np.unique((np.arange(_SAMPLE) * 0.6180339887498949 % 1 * len(points)).astype(np.intp)))


def _frame_about(sample: Points, origin: tuple[mpq, ...]) -> Frame:
    """A frame in which a typical row is of a safe size, whatever the outliers are."""
    if sample.holds_doubles and sample.offset == origin:
        sizes = np.abs(sample.values.astype(np.float64)).max(axis=1).tolist()
    else:
        sizes = (np.abs(sample.rationals() - np.array(origin or 0, object)).max(axis=1) / sample.scale).tolist()
    sizes = sorted(filter(None, sizes))
    exponent = binary_exponent(mpq(sizes[len(sizes) // 2])) if sizes else 0
    if sample.holds_doubles:
        exponent = max(-1000, min(1000, exponent))
    return Frame(origin, sample.scale * mpq(2) ** (exponent if abs(exponent) > 200 else 0))


def _frame_for_directions(points: Points) -> Frame:
    is_ready = points.holds_doubles and not points.offset
    return Frame((), points.scale) if is_ready else _frame_about(sample_of(points), ())
