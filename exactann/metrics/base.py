"""A metric is all that a search knows about distances. Nothing outside its own file asks which one it is.

Each pair of points has an exact *key*, smaller being better. The value that is reported rises with the key, or falls.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, ClassVar, NamedTuple

import numpy as np
from gmpy2 import iroot, mpq

from exactann.arithmetic.bounds import FLOOR, U, gamma
from exactann.arithmetic.double_double import DoubleDouble, subtract
from exactann.arithmetic.errorfree import UNSURE, two_sum
from exactann.arithmetic.numbers import binary_exponent, fraction
from exactann.arithmetic.roots import length_up
from exactann.metrics.pairs import Pairs
from exactann.points.cloud import MAX_POINTS, Cloud, Floats
from exactann.points.frame import Frame
from exactann.points.meaning import NO_MEANING
from exactann.points.pointset import Points
from exactann.runtime.errors import RowError
from exactann.runtime.jit import inline, outline, scratch
from exactann.runtime.simd import copies_like, greater, where

# What another program's direct evaluation of a metric in floats can get wrong, which an audit may forgive.
#
# The model is that of `arithmetic.bounds`, and does not cover overflow. `proofs/` runs symbols through the formulas.


class Precision(NamedTuple):
    u: mpq
    eta: mpq  # the absolute error of one underflow


class EvaluationError(NamedTuple):
    """A program ranks the metric's value to its `power`. It computes that as if the value were off by the shifts."""

    roundings: int = 0  # in a row: the power then has a relative error of γ(roundings)
    underflow: Any = 0  # and this absolute error
    shift: float = 0.0
    pair_shift: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray] | None = None
    """A shift for each pair, from its site and its query as doubles and from its reported value."""
    inexact_root: bool = False  # the value is taken from the power by pow(), with a rounded exponent


class Enclosure(NamedTuple):
    """Rationals around a real number."""

    low: mpq
    high: mpq

    def root(self, power: int, bits: int) -> "Enclosure":
        """Around its root. An end is exact where its root is rational, and otherwise has that many bits."""
        if power == 1:
            return self
        return Enclosure(_root(self.low, power, bits).low, _root(self.high, power, bits).high)


def _root(x: mpq, power: int, bits: int) -> Enclosure:
    (top, is_top_whole), (bottom, is_bottom_whole) = iroot(x.numerator, power), iroot(x.denominator, power)
    if is_top_whole and is_bottom_whole:
        return Enclosure(mpq(top, bottom), mpq(top, bottom))
    last_place = mpq(2) ** (binary_exponent(x) // power - bits)
    scaled = x / last_place**power
    floor, _ = iroot(scaled.numerator // scaled.denominator, power)
    return Enclosure(floor * last_place, (floor + 1) * last_place)


def underflow_error(d: Any, roundings: Any, u: Any, eta: Any) -> Any:
    """The absolute error that underflow adds to a sum of d products. Sums and differences never underflow."""
    return d * eta * (1 + gamma(roundings, u))


def cosine_error(d: Any, u: Any) -> Any:
    """The absolute error of 1 − cos, with the vectors normalised before or after their product, without underflow."""
    return gamma(2 * d + 8, u)  # lemma: cosine_error_covers


def product_error(d: Any, u: Any) -> Any:
    """The error of ⟨p, q⟩ as a share of Σ|p·q|, apart from underflow."""
    return gamma(d, u)  # lemma: product_share_covers


# A metric is all that a search knows about distances. Nothing outside its own file asks which one it is.

_VALUES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Metric(ABC):
    name: ClassVar[str]

    sense: ClassVar[int] = 1
    """−1 if a larger reported value is the better."""

    is_spatial: ClassVar[bool] = True
    """Whether it has balls, and estimates by which a tree can be searched."""

    can_scan: ClassVar[bool] = False
    """Whether the scan has filters for it."""

    keeps_coordinates: ClassVar[bool] = True
    """Whether its clouds are the points themselves, in a frame. Then plain doubles need no preparing."""

    seconds_per_coordinate: ClassVar[float] = 2e-6
    """Roughly what an exact key costs."""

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
    def exact_keys(self, sites: Points, queries: Points) -> list[Any]:
        """The key of each site and the query in the same row. Keys have `<` and `==`, and both are exact."""

    @abstractmethod
    def reported(self, key: Any) -> float:
        """The value that a key stands for, rounded up to a double."""

    def radius_key(self, radius: mpq) -> Any:
        """The key of a pair that is exactly this far apart."""
        raise NotImplementedError(f"there is no radius search under the {self.name} metric")

    # Audits

    exact_name: ClassVar[str] = "distance"
    """What `exact_value` is."""

    @property
    def power(self) -> int:
        """A direct evaluation ranks the value to this power, and takes the root last."""
        return 1

    def enclose(self, key: Any, bits: int) -> Enclosure:
        """Around (sense·value)^power, closing in as `bits` grows. If that is rational, both ends are it."""
        return Enclosure(key, key)

    def exact_value(self, key: Any) -> Fraction | None:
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

    def shared_frame(self, frame: Frame, queries: Points, many: bool) -> Frame:
        """The sites' frame, or one that suits these queries so much better that it repays a new tree."""
        if frame.holds(frame.restated(queries)):
            return frame
        return (frame.refined_for(queries) if many else frame).enlarged_for(queries)

    @abstractmethod
    def compiled(self, sites: Cloud, queries: Cloud) -> Any:
        """The half of the metric that kernels call, for these clouds. `compiled.py` lists its methods."""

    def eps_factor(self, eps: mpq) -> mpq:
        """A search within 1 + eps may skip a box beyond the pruning threshold of this share of its k-th estimate."""
        return mpq(1)

    def excess(self, sites: Cloud) -> Any:
        """What tells sites apart for a query that is too far away for estimates, or None. See `excess.py`."""
        return None

    # Points

    def undefined(self, points: Points) -> np.ndarray:
        """A mask of the points that are at no distance from anything."""
        return np.zeros(len(points), bool)

    why_undefined: ClassVar[str] = ""

    def check(self, points: Points, name: str, first: int = 0) -> None:
        """Raise ValueError if the metric is undefined for one of the points, whose rows are counted from `first`."""
        step = max(1, _VALUES_AT_ONCE // points.d)
        for start in range(0, len(points), step):
            rows = range(first + start, first + start + step)
            self._refuse_undefined(points.take(slice(start, start + step)), rows, name)

    def likeness(self, points: Points) -> np.ndarray:
        """A row for each point. Points whose rows are equal tie for every query."""
        return points.stored_rows

    def pairs(self, sites: Points, queries: Points, rows: Any, indices: Any) -> Pairs:
        """Pair i joins queries[rows[i]] to sites[indices[i]]. For `nearest`, each query's pairs must be adjacent.

        The rows named are copied as doubles, so a caller with very many pairs passes some at a time.
        """
        asked, query_positions = np.unique(np.asarray(rows, np.intp), return_inverse=True)
        named, site_positions = np.unique(np.asarray(indices, np.intp), return_inverse=True)
        site_cloud = self._cloud_of_rows(sites, named, "points", None)
        query_cloud = self._cloud_of_rows(queries, asked, "queries", site_cloud)
        return Pairs(self, site_cloud, query_cloud, query_positions, site_positions)

    def _cloud_of_rows(self, points: Points, rows: np.ndarray, name: str, sites: Cloud | None) -> Cloud:
        """Some rows, labelled with their places among all the points."""
        if len(points) > MAX_POINTS:
            raise ValueError(f"{len(points):,} points are past the limit of {MAX_POINTS:,}")
        some = points.take(rows)
        self._refuse_undefined(some, rows, name)
        cloud = self.cloud(some, sites)
        return replace(cloud, labels=rows.astype(np.uint32), source=None if cloud.source is None else points)

    def _refuse_undefined(self, points: Points, rows: np.ndarray | range, name: str) -> None:
        undefined = np.flatnonzero(self.undefined(points.described(NO_MEANING)) & ~points.absent)
        if len(undefined):
            raise RowError(name, int(rows[undefined[0]]), self.why_undefined)


# What kernels ask of a metric, and the answers that several metrics share.
#
# The compiled half of a metric is a named tuple of its constants, with `compiled_methods`, which may inherit from the
# classes here. To be ranked by, it has:
#
#     measure(dims, sites, queries, site, query)   for lanes of positions, the pairs' keys as double-doubles
#     round_up(key)                                for lanes of keys, the reported values, or NaN
#     key_of(length)                               the key of a pair that is this far apart, for a metric with balls
#
# Where double-doubles cannot tell, these are asked about single pairs. They may give up, with UNSURE or NaN:
#
#     compare_sites(sites, queries, query, a, b)            the sign of key(a) − key(b)
#     compare_length(sites, queries, site, query, length)   the sign of the distance minus the length
#     round_exactly(sites, queries, site, query)            the reported value
#
# To be searched in a tree, it also gives an *estimate* in plain doubles, which is a fold of `add` over the axes' gaps.
# Each of these takes doubles or lanes:
#
#     gap(axis, a, b)                                    between two coordinates; its sign does not matter
#     least_gap(axis, low, high, other_low, other_high)  no greater in size than any `gap` between two intervals
#     greatest_gap(…)                                    and no less
#     start(gap), add(estimate, gap)                     the estimate for one axis, and for one more
#     reach(estimate, input_error)                       whatever has a greater estimate than this is truly farther

_MATCHED_AXES = 8


def length_eps_factor(eps: Any, u: Any = U) -> Any:
    """`bounds.eps_factor`, for an estimate of the distance itself."""
    return 1 / ((1 + eps) * (1 - u))  # lemma: length_eps_factor_is_safe


@inline
def straight_gap(metric: Any, axis: int, a: Any, b: Any) -> Any:
    return a - b


@inline
def least_straight_gap(metric: Any, axis: int, low: Any, high: Any, other_low: Any, other_high: Any) -> Any:
    return greater(greater(low - other_high, other_low - high), 0.0)


@inline
def greatest_straight_gap(metric: Any, axis: int, low: Any, high: Any, other_low: Any, other_high: Any) -> Any:
    return greater(high - other_low, other_high - low)


class StraightGaps:
    """The gaps of open space."""

    gap = straight_gap
    least_gap = least_straight_gap
    greatest_gap = greatest_straight_gap


class NoExactSteps:
    """Gives up on whatever double-doubles cannot tell."""

    @inline
    def compare_sites(self, sites: Floats, queries: Floats, query: int, a: int, b: int) -> int:
        return UNSURE

    @inline
    def compare_length(self, sites: Floats, queries: Floats, site: int, query: int, length: DoubleDouble) -> int:
        return UNSURE

    @inline
    def round_exactly(self, sites: Floats, queries: Floats, site: int, query: int) -> float:
        return math.nan


class LengthKeys(StraightGaps, NoExactSteps):
    """For a norm whose estimate and key are the distance itself. It has the fields `slack` and `unit`."""

    @inline
    def start(self, gap: Any) -> Any:
        return abs(gap)

    @inline
    def pruning_threshold(self: Any, estimate: Any, input_error: float) -> Any:
        return (estimate + (FLOOR + 2 * input_error)) * self.slack  # lemma: threshold_of_length_is_safe

    @inline
    def key_of(self, length: DoubleDouble) -> DoubleDouble:
        return length

    @inline
    def round_up(self: Any, key: DoubleDouble) -> Any:
        return length_up(key, self.unit)

    @inline
    def compare_sites(self, sites: Floats, queries: Floats, query: int, a: int, b: int) -> int:
        return 0 if have_same_gaps(sites, queries, query, a, b) else UNSURE


@inline
def difference(sites: Any, queries: Any, axis: int, site: Any, query: Any) -> DoubleDouble:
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
    """A high part is its sum rounded, and rounding keeps order: so the low parts count only between equal ones."""
    # lemma: double_double_larger
    is_first = (a.high > b.high) | ((a.high == b.high) & (a.low > b.low))
    error = where(math.isfinite(a.low + b.low), a.error + b.error, math.inf)
    return DoubleDouble(where(is_first, a.high, b.high), where(is_first, a.low, b.low), error)


@outline
def have_same_gaps(sites: Floats, queries: Floats, query: int, a: int, b: int) -> bool:
    """Whether two sites certainly have the same gaps from a query, but for order and sign, as most ties do."""
    d = len(sites.high)
    if d > _MATCHED_AXES:
        return False
    highs = scratch(_MATCHED_AXES, np.float64)
    lows = scratch(_MATCHED_AXES, np.float64)
    for i in range(2 * d):  # keep the gaps of a, and then cross each off with one of b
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
