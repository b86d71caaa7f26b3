"""What a search or an audit knows about a metric. Nothing outside a metric's own file asks which one it is.

A metric describes a pair of points in three ways, from the cheapest to the dearest:

* The *estimate* is a plain double that rises with distance, up to rounding. A tree prunes by estimates.
* The *double-double key* encloses a number that rises with distance. Kernels rank and round nearly all pairs by it.
* The *exact key* is a Python object with exact `<` and `==`. It settles whatever kernels leave unsure.

A smaller key is always better. The *value* is what a caller is told, such as the distance, rounded up to a double.

`Metric` is the Python half of a metric, and `CompiledMetric` is the half that kernels call. The file ends with the
parts that several compiled metrics share.
"""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from gmpy2 import iroot, mpq

from exactann.arithmetic.bounds import FLOOR, Number, U, gamma
from exactann.arithmetic.double_double import DoubleDouble, as_double_double, exactly, multiply, subtract, usable_error
from exactann.arithmetic.errorfree import two_sum
from exactann.arithmetic.numbers import binary_exponent, fraction
from exactann.arithmetic.roots import length_up
from exactann.arithmetic.unsure import UNSURE
from exactann.metrics.excess import ExcessBounds, norm_excess
from exactann.points.cloud import Cloud, FloatsLike
from exactann.points.frame import Frame
from exactann.points.meaning import NO_MEANING
from exactann.points.pointset import Points
from exactann.runtime.errors import RowError
from exactann.runtime.jit import compiled_methods, inline, outline, scratch
from exactann.runtime.simd import Lanes, copies_like, greater, where

Key = Any
"""An exact key. Each metric has its own type, such as a rational or a `PowerSum`."""

_VALUES_AT_ONCE = 1 << 20
_MATCHED_AXES = 8


class Precision(NamedTuple):
    """A floating-point format, in the model of `arithmetic/bounds.py`."""

    u: mpq  # the unit roundoff
    eta: mpq  # the absolute error of one underflow


class EvaluationError(NamedTuple):
    """What another program can get wrong when it evaluates a metric directly in floats, which an audit may forgive.

    Such a program ranks pairs by value^power. The *shifts* are absolute errors of the value. The other fields are
    errors of its power. Overflow is not covered.
    """

    roundings: int = 0  # the power has a relative error of γ(roundings)
    underflow: mpq | int = 0  # and this absolute error
    shift: float = 0.0
    pair_shift: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray] | None = None
    """A shift for each pair, from its site and its query as doubles and from its reported value."""
    inexact_root: bool = False  # the value is taken from the power by pow(), with a rounded exponent


class Enclosure(NamedTuple):
    """A rational interval that holds a real number."""

    low: mpq
    high: mpq

    def root(self, power: int, bits: int) -> "Enclosure":
        """An enclosure of its root. An end is exact where its root is rational, and otherwise has that many bits."""
        if power == 1:
            return self
        return Enclosure(_root(self.low, power, bits).low, _root(self.high, power, bits).high)


def _root(x: mpq, power: int, bits: int) -> Enclosure:
    (top, is_top_whole), (bottom, is_bottom_whole) = iroot(x.numerator, power), iroot(x.denominator, power)
    if is_top_whole and is_bottom_whole:
        return Enclosure(mpq(top, bottom), mpq(top, bottom))
    ulp = mpq(2) ** (binary_exponent(x) // power - bits)
    scaled = x / ulp**power
    floor, _ = iroot(scaled.numerator // scaled.denominator, power)
    return Enclosure(floor * ulp, (floor + 1) * ulp)


def underflow_error(d: Number, roundings: Number, u: Number, eta: Number) -> Number:
    """The absolute error that underflow adds to a sum of d products. Sums and differences never underflow."""
    return d * eta * (1 + gamma(roundings, u))


def cosine_error(d: Number, u: Number) -> Number:
    """The absolute error of 1 − cos, with the vectors normalised before or after their product, without underflow."""
    return gamma(2 * d + 8, u)  # lemma: cosine_error_covers


def product_error(d: Number, u: Number) -> Number:
    """The error of ⟨p, q⟩ as a share of Σ|p·q|, apart from underflow."""
    return gamma(d, u)  # lemma: product_share_covers


class CompiledMetric(Protocol):
    """What kernels call to rank pairs. It is a named tuple of constants, decorated with `compiled_methods`.

    `site`, `query`, a and b are positions in the clouds. The first two methods work on lanes of pairs. The others are
    asked about single pairs, where double-double keys cannot tell, and may be unsure too.
    """

    def measure(self, dims: tuple, sites: FloatsLike, queries: FloatsLike, site: Lanes, query: Lanes) -> DoubleDouble:
        """The double-double keys of some pairs."""

    def round_up(self, key: DoubleDouble) -> Lanes:
        """The values that some keys stand for, rounded up, or NaN."""

    def compare_sites(self, sites: FloatsLike, queries: FloatsLike, query: int, a: int, b: int) -> int:
        """The sign of key(a) − key(b), or UNSURE."""

    def round_exactly(self, sites: FloatsLike, queries: FloatsLike, site: int, query: int) -> float:
        """A pair's value, rounded up, or NaN."""


class CompiledSpatialMetric(CompiledMetric, Protocol):
    """A compiled metric that also has balls, and estimates by which a tree can be searched.

    A *gap* is the separation of two coordinates on one axis. An estimate is `start` of the first axis's gap, followed
    by `add` for each further axis.
    """

    def key_of(self, length: DoubleDouble) -> DoubleDouble:
        """The double-double key of a pair that is this far apart."""

    def compare_length(
        self, sites: FloatsLike, queries: FloatsLike, site: int, query: int, length: DoubleDouble
    ) -> int:
        """The sign of a pair's distance minus the length, or UNSURE."""

    def compare_lanes(self, sites: FloatsLike, queries: FloatsLike, query: Lanes, a: Lanes, b: Lanes) -> Lanes:
        """As much of `compare_sites` as can be done on lanes. A packet asks this first."""

    def gap(self, axis: int, a: Lanes, b: Lanes) -> Lanes:
        """The gap between two coordinates. Its sign does not matter."""

    def least_gap(self, axis: int, low: Lanes, high: Lanes, other_low: Lanes, other_high: Lanes) -> Lanes:
        """A lower bound on the size of every computed gap between two intervals."""

    def greatest_gap(self, axis: int, low: Lanes, high: Lanes, other_low: Lanes, other_high: Lanes) -> Lanes:
        """An upper bound on the same."""

    def to_face(self, axis: int, low: float, high: float) -> float:
        """A lower bound on every computed gap from an interval that is not simply a difference, as across a face."""

    def start(self, gap: Lanes) -> Lanes:
        """The estimate for one axis."""

    def add(self, estimate: Lanes, gap: Lanes) -> Lanes:
        """The estimate for one more axis."""

    def pruning_threshold(self, estimate: Lanes, input_error: float) -> Lanes:
        """Whatever has a greater estimate than this is truly farther than a site that has the given one."""


class Embedding(Protocol):
    """What `Metric.cloud` does besides changing the frame, and what `Metric.lengths` does, for a small call's kernel.

    It is a named tuple too. Where it cannot give a number, it gives one with an infinite error.
    """

    def embed(self, planes: np.ndarray) -> None:
        """In place, turn the double-doubles planes[:3, axis, i] into the planes of a cloud: `high`, and then `rest`."""

    def length(self, radius: float) -> DoubleDouble:
        """A finite radius, which is not negative, as a length among the coordinates of the cloud."""


@compiled_methods
class OpenSpace(NamedTuple):
    """The `Embedding` that leaves points as they are."""

    per_unit: DoubleDouble  # 1 over the frame's unit

    @inline
    def embed(self, planes: np.ndarray) -> None:
        pass

    @inline
    def length(self, radius: float) -> DoubleDouble:
        length = multiply(exactly(radius), self.per_unit)
        return DoubleDouble(length.high, length.low, usable_error(length))


@functools.lru_cache(64)
def open_space(unit: mpq) -> OpenSpace:
    return OpenSpace(as_double_double(1 / unit))


@dataclass(frozen=True)
class Metric(ABC):
    """The Python half of a metric: its exact keys, its clouds, and what an audit needs to know of it."""

    name: ClassVar[str]

    sense: ClassVar[int] = 1
    """−1 if a larger reported value is the better."""

    is_spatial: ClassVar[bool] = True
    """Whether it has balls, and estimates by which a tree can be searched."""

    can_scan: ClassVar[bool] = False
    """Whether the scan has filters for it."""

    keeps_coordinates: ClassVar[bool] = True
    """Whether its clouds are the points themselves, in a frame."""

    seconds_per_coordinate: ClassVar[float] = 2e-6
    """Roughly what an exact key costs, which decides whether a job is worth compiling."""

    def seconds_per_estimate(self, d: int) -> float:
        """The same for an estimate in NumPy."""
        return 1e-9 * d

    @property
    def missing(self) -> float:
        """The value reported for a neighbour that does not exist."""
        return self.sense * math.inf

    @property
    def p(self) -> mpq | float | None:
        """Which p-norm it is, if it is one."""
        return None

    @property
    def boxsize(self) -> tuple[mpq, ...] | None:
        """In a periodic box, one size for all axes or one for each, with 0 where an axis does not wrap."""
        return None

    def box_for(self, d: int) -> tuple[mpq, ...] | None:
        """The size of the box on each of d axes."""
        return self.boxsize * d if self.boxsize is not None and len(self.boxsize) == 1 else self.boxsize

    def shares_clouds_with(self, other: "Metric") -> bool:
        """Whether a tree that was built for one of them serves the other."""
        return self == other or (None not in (self.p, other.p) and self.boxsize == other.boxsize)

    # Exact arithmetic

    @abstractmethod
    def exact_keys(self, sites: Points, queries: Points) -> list[Key]:
        """The key of each site and the query in the same row. Keys have `<` and `==`, and both are exact."""

    @abstractmethod
    def reported(self, key: Key) -> float:
        """The value that a key stands for, rounded up to a double."""

    def radius_key(self, radius: mpq) -> Key:
        """The key of a pair that is exactly this far apart."""
        raise NotImplementedError(f"there is no radius search under the {self.name} metric")

    # Audits

    exact_name: ClassVar[str] = "distance"
    """What `exact_value` is."""

    @property
    def power(self) -> int:
        """A direct evaluation ranks the value to this power, and takes the root last."""
        return 1

    def enclose(self, key: Key, bits: int) -> Enclosure:
        """An enclosure of (sense·value)^power, which converges as `bits` grows. If that is rational, it is exact."""
        return Enclosure(key, key)

    def exact_value(self, key: Key) -> Fraction | None:
        """The rational that determines the value, if there is one."""
        return fraction(key)

    def evaluation_error(self, d: int, precision: Precision) -> EvaluationError:
        """What another program's direct evaluation in that precision can get wrong."""
        raise NotImplementedError(f"an audit knows no error bound for the {self.name} metric")

    # Floats

    def cloud(self, points: Points, sites: Cloud | None = None) -> Cloud:
        """Sites as kernels read them; or, given those, queries."""
        return self.cloud_in(points, None if sites is None else sites.frame)

    def cloud_in(self, points: Points, frame: Frame | None) -> Cloud:
        """The same in a given frame, or in one that is fitted to the points."""
        return Cloud.of(points, frame)

    def lengths(self, radii: Points, sites: Cloud) -> Cloud:
        """A column of radii, as lengths among the coordinates of the sites' cloud."""
        return Cloud.of(radii, Frame((), sites.frame.unit))

    def embedding(self, sites: Cloud) -> Embedding:
        return open_space(sites.frame.unit)

    def shared_frame(self, frame: Frame, queries: Points, many: bool) -> Frame:
        """The sites' frame, or one that suits these queries so much better that a new tree is worth building."""
        if frame.holds(frame.restated(queries)):
            return frame
        return (frame.refined_for(queries) if many else frame).enlarged_for(queries)

    @abstractmethod
    def compiled(self, sites: Cloud, queries: Cloud) -> CompiledMetric:
        """The compiled half, for these clouds. It is a `CompiledSpatialMetric` if the metric `is_spatial`."""

    def eps_factor(self, eps: mpq) -> mpq:
        """A (1 + eps)-search multiplies its k-th estimate by this before it takes the pruning threshold."""
        return mpq(1)

    def excess(self, sites: Cloud) -> ExcessBounds | None:
        """The bounds that tell sites apart when a query is too far away for estimates, if the metric has any."""
        return None

    # Points

    def undefined(self, points: Points) -> np.ndarray:
        """A mask of the points for which the metric is undefined, as the cosine is for a zero vector."""
        return np.zeros(len(points), bool)

    why_undefined: ClassVar[str] = ""

    def check(self, points: Points, name: str, first: int = 0) -> None:
        """Raise ValueError if the metric is undefined for one of the points, whose rows are counted from `first`."""
        step = max(1, _VALUES_AT_ONCE // points.d)
        for start in range(0, len(points), step):
            rows = range(first + start, first + start + step)
            self.refuse_undefined(points.take(slice(start, start + step)), rows, name)

    def likeness(self, points: Points) -> np.ndarray:
        """A row for each point. Points whose rows are equal tie for every query."""
        return points.stored_rows

    def refuse_undefined(self, points: Points, rows: np.ndarray | range, name: str) -> None:
        """Raise an error that names the first point for which the metric is undefined, by its entry in `rows`."""
        undefined = np.flatnonzero(self.undefined(points.described(NO_MEANING)) & ~points.absent)
        if len(undefined):
            raise RowError(name, int(rows[undefined[0]]), self.why_undefined)


class LengthNorm(Metric):
    """A p-norm whose estimate and double-double key are the distance itself. `LengthKeys` is its compiled half."""

    def eps_factor(self, eps: mpq) -> mpq:
        return length_eps_factor(eps)

    def excess(self, sites: Cloud) -> ExcessBounds | None:
        return norm_excess(self.p, np.full(sites.d, math.inf))


def length_eps_factor(eps: Number, u: Number = U) -> Number:
    """`bounds.eps_factor`, for an estimate of the distance itself."""
    return 1 / ((1 + eps) * (1 - u))  # lemma: length_eps_factor_is_safe


@inline
def straight_gap(metric: object, axis: int, a: Lanes, b: Lanes) -> Lanes:
    return a - b


@inline
def least_straight_gap(
    metric: object, axis: int, low: Lanes, high: Lanes, other_low: Lanes, other_high: Lanes
) -> Lanes:
    return greater(greater(low - other_high, other_low - high), 0)  # a whole 0 keeps rationals exact


@inline
def greatest_straight_gap(
    metric: object, axis: int, low: Lanes, high: Lanes, other_low: Lanes, other_high: Lanes
) -> Lanes:
    return greater(high - other_low, other_high - low)


class StraightGaps:
    """The gaps of a space that does not wrap."""

    gap = straight_gap
    least_gap = least_straight_gap
    greatest_gap = greatest_straight_gap

    @inline
    def to_face(self, axis: int, low: float, high: float) -> float:
        return math.inf


@inline
def unsure_order(metric: object, sites: FloatsLike, queries: FloatsLike, query: Lanes, a: Lanes, b: Lanes) -> int:
    return UNSURE


class NoExactSteps:
    """For a metric that leaves to exact keys whatever its double-double keys cannot tell."""

    compare_sites = compare_lanes = unsure_order

    @inline
    def compare_length(
        self, sites: FloatsLike, queries: FloatsLike, site: int, query: int, length: DoubleDouble
    ) -> int:
        return UNSURE

    @inline
    def round_exactly(self, sites: FloatsLike, queries: FloatsLike, site: int, query: int) -> float:
        return math.nan


class LengthKeys(StraightGaps, NoExactSteps):
    """For a norm whose estimate and key are the distance itself. It has the fields `slack` and `unit`."""

    @inline
    def start(self, gap: Lanes) -> Lanes:
        return abs(gap)

    @inline
    def pruning_threshold(self: Any, estimate: Lanes, input_error: float) -> Lanes:
        return (estimate + (FLOOR + 2 * input_error)) * self.slack  # lemma: threshold_of_length_is_safe

    @inline
    def key_of(self, length: DoubleDouble) -> DoubleDouble:
        return length

    @inline
    def round_up(self: Any, key: DoubleDouble) -> Lanes:
        return length_up(key, self.unit)

    @inline
    def compare_sites(self, sites: FloatsLike, queries: FloatsLike, query: int, a: int, b: int) -> int:
        return 0 if have_same_gaps(sites, queries, query, a, b) else UNSURE


@inline
def difference(sites: FloatsLike, queries: FloatsLike, axis: int, site: Lanes, query: Lanes) -> DoubleDouble:
    """A site's coordinate minus a query's, for positions or for lanes of them."""
    p = sites.coordinate(axis, site)
    q = queries.coordinate(axis, query)
    if sites.rest.size + queries.rest.size:
        return subtract(p, q)
    high, low = two_sum(p.high, -q.high)
    return DoubleDouble(high, low, copies_like(high, 0.0))


@inline
def absolute(a: DoubleDouble) -> DoubleDouble:
    return DoubleDouble(abs(a.high), where(a.high < 0, -a.low, a.low), a.error)


@inline
def larger(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    """The greater of two. Rounding keeps order, so the low parts matter only if the high parts are equal."""
    # lemma: double_double_larger
    is_first = (a.high > b.high) | ((a.high == b.high) & (a.low > b.low))
    error = where(math.isfinite(a.low + b.low), a.error + b.error, math.inf)
    return DoubleDouble(where(is_first, a.high, b.high), where(is_first, a.low, b.low), error)


@outline
def have_same_gaps(sites: FloatsLike, queries: FloatsLike, query: int, a: int, b: int) -> bool:
    """Whether two sites certainly have the same gaps from a query, up to order and sign, as most tied sites do."""
    d = len(sites.high)
    if d > _MATCHED_AXES:
        return False
    highs = scratch(_MATCHED_AXES, np.float64)
    lows = scratch(_MATCHED_AXES, np.float64)
    for i in range(2 * d):  # store the gaps of a, and then match each gap of b with one of them
        gap = difference(sites, queries, i if i < d else i - d, a if i < d else b, query)
        if gap.error != 0:
            return False
        high, low = abs(gap.high), gap.low if gap.high > 0 else -gap.low
        if i < d:
            highs[i], lows[i] = high, low
            continue
        match = 0
        while match < d and not (highs[match] == high and lows[match] == low):
            match += 1
        if match == d:
            return False
        highs[match] = math.nan
    return True
