"""What the scan measures for each metric: a distance, a chord between unit vectors, or a product.

A form makes the rows that the filters read. Its compiled method `interval` bounds the measure of one pair; where equal
values are sure to be computed equal, both ends are that one double. Its field `error` is that measure's relative error.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import FLOOR
from exactann.arithmetic.numbers import binary_exponent, rational, round_up
from exactann.arithmetic.pruning import LEAST_INPUT_ERROR, input_errors
from exactann.metrics.cosine import COSINE
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.inner_product import INNER_PRODUCT
from exactann.metrics.metric import Metric
from exactann.points.frame import Frame
from exactann.points.pointset import Points
from exactann.runtime.jit import compiled_methods, inline, unsigned
from exactann.search.scan import margins
from exactann.search.scan.rows import (
    INEXACT,
    NEAR_OVERFLOW,
    WHOLE,
    Rows,
    are_disjoint,
    mark_whole,
    product_and_size,
    rescale,
    squared_gap,
)

_SAMPLE = 128


class QueryRows(NamedTuple):
    values: np.ndarray
    grades: np.ndarray
    input_errors: np.ndarray  # how far inexact rows can misplace a distance from each


@compiled_methods
class Distances(NamedTuple):
    """|p − q|."""

    error: float

    @classmethod
    def of(cls, d: int) -> "Distances":
        return cls(round_up(margins.length_error(d)))

    @property
    def moves_queries(self) -> bool:
        """Whether queries are taken from the same centre as the sites."""
        return True

    def frame(self, sample: Points) -> Frame:
        return _frame_about(sample, Frame.fit(sample).origin)

    def sites(self, points: Points, frame: Frame) -> Rows:
        rows = Rows.of(points, frame, narrow=True)
        mark_whole(rows)
        return rows

    def queries(self, points: Points, frame: Frame) -> QueryRows:
        rows = Rows.of(points, frame)
        mark_whole(rows)
        return QueryRows(*rows, input_errors(rows.values))

    def row_errors(self, centre: np.ndarray) -> list[float]:
        """By grade: how far a row may be from its point, apart from a share of its distance from the centre."""
        return [input_errors(centre)[0], 0, 0]

    @inline
    def interval(self, sites: Rows, site: int, queries: QueryRows, query: int) -> tuple[float, float]:
        grade = min(sites.grades[unsigned(site)], queries.grades[unsigned(query)])
        square = squared_gap(sites.values, site, queries.values, query, 1.0)
        if grade == WHOLE and square < 2.0**50:  # lemma: whole_roots_differ
            return math.sqrt(square), math.sqrt(square)
        input_error = queries.input_errors[unsigned(query)] if grade == INEXACT else 0.0
        return length_interval(sites.values, site, queries.values, query, square, self.error, input_error)


@inline
def length_interval(
    sites: np.ndarray, site: int, queries: np.ndarray, query: int, square: float, error: float, input_error: float
) -> tuple[float, float]:
    """Bounds on the distance between two points, given the computed square between their rows."""
    length = math.sqrt(square)  # lemma: length_interval_holds
    if not 2.0**-800 < square < NEAR_OVERFLOW:
        scale = 2.0**600 if square < 1 else 2.0**-600
        length = math.sqrt(squared_gap(sites, site, queries, query, scale)) / scale
    doubt = LEAST_INPUT_ERROR + input_error
    if length > NEAR_OVERFLOW:  # a difference may have overflowed, or the site's row be saturated
        return NEAR_OVERFLOW * (1 - error) - doubt, math.inf
    return length * (1 - error) - doubt, length * (1 + error) + doubt


@compiled_methods
class Chords(NamedTuple):
    """|p/|p| − q/|q||, which rises with the angle."""

    error: float
    direction_error: float  # of a unit vector

    @classmethod
    def of(cls, d: int) -> "Chords":
        return cls(round_up(margins.length_error(d)), round_up(margins.direction_error(d)))

    @property
    def moves_queries(self) -> bool:
        return True

    def frame(self, sample: Points) -> Frame:
        return _frame_for_directions(sample)

    def sites(self, points: Points, frame: Frame) -> Rows:
        rows = Rows.of(points, frame)
        rescale(rows, True)
        return rows

    def queries(self, points: Points, frame: Frame) -> QueryRows:
        rows = self.sites(points, _frame_for_directions(sample_of(points)))
        return QueryRows(*rows, np.full(len(points), 2 * self.direction_error))

    def row_errors(self, centre: np.ndarray) -> list[float]:
        return [self.direction_error] * 3

    @inline
    def interval(self, sites: Rows, site: int, queries: QueryRows, query: int) -> tuple[float, float]:
        p, q = sites.values, queries.values
        grade = min(sites.grades[unsigned(site)], queries.grades[unsigned(query)])
        square = squared_gap(p, site, q, query, 1.0)
        if grade != INEXACT and abs(square - 2) < 2.0**-20 and are_disjoint(p, site, q, query):
            return math.sqrt(2.0), math.sqrt(2.0)
        return length_interval(p, site, q, query, square, self.error, queries.input_errors[unsigned(query)])


@compiled_methods
class NegatedProducts(NamedTuple):
    """−⟨p, q⟩, for each query scaled to a safe size."""

    error: float

    @classmethod
    def of(cls, d: int) -> "NegatedProducts":
        return cls(round_up(margins.product_error(d)))

    @property
    def moves_queries(self) -> bool:
        return False

    def frame(self, sample: Points) -> Frame:
        return Distances(self.error).frame(sample)

    def sites(self, points: Points, frame: Frame) -> Rows:
        return Distances(self.error).sites(points, frame)

    def row_errors(self, centre: np.ndarray) -> list[float]:
        return Distances(self.error).row_errors(centre)

    def queries(self, points: Points, frame: Frame) -> QueryRows:
        rows = Rows.of(points, _frame_for_directions(sample_of(points)))
        rescale(rows, False)
        mark_whole(rows)
        return QueryRows(*rows, input_errors(rows.values))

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
    if not size < (1 / margins.FAINT if inexact_site else NEAR_OVERFLOW):  # the site's row may be saturated
        return -math.inf, math.inf
    doubt = error * size + FLOOR  # lemma: product_interval_holds
    return -product - doubt, -product + doubt


Form: TypeAlias = Distances | Chords | NegatedProducts

FORMS: dict[Metric, type[Form]] = {EUCLIDEAN: Distances, COSINE: Chords, INNER_PRODUCT: NegatedProducts}


def sample_of(points: Points) -> Points:
    """Rows spread by the golden ratio, so that no period in the data is favoured."""
    return points.take(np.unique((np.arange(_SAMPLE) * 0.6180339887498949 % 1 * len(points)).astype(np.intp)))


def _frame_about(sample: Points, origin: tuple[mpq, ...]) -> Frame:
    """A frame in which a typical row is of a safe size, whatever the outliers are."""
    if sample.holds_doubles and sample.offset == origin:
        sizes = list(map(rational, np.abs(sample.values.astype(np.float64)).max(axis=1)))
    else:
        sizes = (np.abs(sample.rationals() - np.array(origin or 0, object)).max(axis=1) / sample.scale).tolist()
    sizes = sorted(filter(None, sizes))
    exponent = binary_exponent(sizes[len(sizes) // 2]) if sizes else 0
    if sample.holds_doubles:
        exponent = max(-1000, min(1000, exponent))
    return Frame(origin, sample.scale * mpq(2) ** (exponent if abs(exponent) > 200 else 0))


def _frame_for_directions(sample: Points) -> Frame:
    return Frame((), sample.scale) if sample.holds_doubles and not sample.offset else _frame_about(sample, ())
