"""Brute force, which needs no compiled code, so a short job takes this route.

NumPy estimates every pair, for a block of queries at a time. A *filter* gives each pair a `low` and a `high` end. One
pair is certainly farther than another of the same query if its low end exceeds the other's high end, and a radius has
such ends too. `Pairs` decides about the few pairs that this leaves open.

The ends come from the parts that kernels use, which run here on arrays: the low end is the estimate, and the high end
is its pruning threshold. No gap is scaled, so an extreme magnitude only leaves more pairs open.
"""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from exactann.arithmetic.bounds import WIDEST, input_error_at
from exactann.metrics.angular import COSINE, INNER_PRODUCT
from exactann.metrics.answer import Answer
from exactann.metrics.base import Metric
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.pairs import Pairs
from exactann.metrics.radii import Lengths, Radii
from exactann.points.cloud import Cloud
from exactann.runtime.arrays import in_numpy
from exactann.runtime.threads import checkpoint
from exactann.search.base import NearestRequest, PointWeights, Search, add_to_bins, write_nearest

T = TypeVar("T")

_BLOCK = 1 << 15  # pairs, whose estimates stay in the processor's cache
_PIECE = 1 << 12  # candidates, which are gathered from blocks before they are decided
_SAMPLE = 16  # queries, whose candidates stand for those of a batch
_KEYS_TO_MEASURE = 2  # one to rank a pair, and one to round its distance
_SECONDS_PER_PAIR = 4e-9  # apart from its estimate
_SECONDS_PER_AXIS = 4e-6  # in each block
_SECONDS_PER_COORDINATE = 4e-9  # to make a cloud
_SECONDS_PER_CALL = 3e-4
_SECONDS_PER_PAIR_INSIDE = 1e-7


class Job(NamedTuple):
    """What a search is asked, as far as the choice of its route needs to know."""

    name: str  # of the kernels that it would have to compile
    k: int | None = None
    radii: Radii | None = None
    are_bins: bool = False  # whether all queries share the radii, which rise
    measures: bool = False  # whether the pairs in its balls are to be ranked and measured


class Ends(NamedTuple):
    """Neither is ever NaN."""

    low: np.ndarray
    high: np.ndarray


class OpenPairs(NamedTuple):
    """Pairs that the filter cannot rule out. Each query's are adjacent."""

    query_positions: np.ndarray
    site_positions: np.ndarray
    first_bins: np.ndarray  # how many of the query's radii the pair is certainly beyond
    are_inside: np.ndarray  # whether it is certainly within the next


def filter_seconds(metric: Metric, n: int, m: int, d: int) -> float:
    """About how long the filter takes for n sites and m queries."""
    estimates = m * n * (_SECONDS_PER_PAIR + metric.seconds_per_estimate(d))
    return _SECONDS_PER_CALL + d * (_SECONDS_PER_AXIS + (n + m) * _SECONDS_PER_COORDINATE) + estimates


@dataclass(frozen=True)
class BruteForce(Search):
    def in_balls(self, radii: Radii, use: Callable[[Pairs], T]) -> list[T]:
        lengths = self._lengths_by_position(radii)
        return [use(self._inside(found, lengths)) for found in self._candidates(lengths=lengths)]

    def close_pairs(self, radius: Radii, use: Callable[[Pairs], T]) -> list[T]:
        lengths, results = self._lengths(radius), []
        for found in self._candidates(lengths=lengths):
            is_first = found.query_positions < found.site_positions
            results.append(use(self._inside(OpenPairs(*(column[is_first] for column in found)), lengths)))
        return results

    def histogram(self, radii: Radii, weights: PointWeights | None) -> np.ndarray:
        lengths, totals = self._lengths(radii), np.zeros(len(radii))
        for queries, sites, bins, are_inside in self._candidates(lengths=lengths, are_bins=True) if len(radii) else ():
            pairs, products = self.pairs(queries, sites), np.ones(len(sites))
            if weights is not None:
                products = weights.queries[pairs.query_labels] * weights.sites[pairs.site_labels]
            totals += np.bincount(bins[are_inside], products[are_inside], len(totals))
            unsure = np.flatnonzero(~are_inside)
            add_to_bins(totals, lengths, pairs.take(unsure), products[unsure], bins[unsure])
        return totals.astype(np.intp) if weights is None else totals

    def pairs(self, query_positions: np.ndarray, site_positions: np.ndarray) -> Pairs:
        return Pairs(self.metric, self.sites, self.queries, query_positions, site_positions)

    def deciding_seconds(self, job: Job) -> float:
        """About how long the candidates take to decide, from those of a sample. Ties and large balls make many."""
        m, key_seconds = len(self.queries), self.sites.d * self.metric.seconds_per_coordinate
        if m < 2 * _SAMPLE or (job.radii is not None and not len(job.radii)):
            return m * min(job.k or 0, len(self.sites)) * _KEYS_TO_MEASURE * key_seconds
        sample, lengths = replace(self, queries=self.queries.take(np.arange(_SAMPLE) * m // _SAMPLE)), None
        if job.radii is not None:
            lengths = self._lengths(job.radii) if job.are_bins else sample._lengths_by_position(job.radii)
        pieces = [found.are_inside for found in sample._candidates(job.k, lengths, job.are_bins)]
        count = sum(map(len, pieces))
        keys = _KEYS_TO_MEASURE * count if job.k or job.measures else count - sum(map(np.count_nonzero, pieces))
        return m / _SAMPLE * (keys * key_seconds + count * _SECONDS_PER_PAIR_INSIDE)

    def _fill(self, answer: Answer, request: NearestRequest) -> None:
        lengths = None if request.limit is None else self._lengths_by_position(request.limit.radii)
        for found in self._candidates(request.searched, lengths):
            write_nearest(self.pairs(*found[:2]), answer, request.skips_self)

    def _propose_with_ties(self, k: int, use: Callable[[Pairs], T]) -> list[T]:
        return [use(self.pairs(*found[:2])) for found in self._candidates(k)]

    def _inside(self, found: OpenPairs, lengths: Lengths) -> Pairs:
        pairs, unsure = self.pairs(*found[:2]), np.flatnonzero(~found.are_inside)
        if len(unsure):
            signs = pairs.take(unsure).compare_radii(lengths, found.query_positions[unsure] % len(lengths))
            found.are_inside[unsure] = signs <= 0
        return pairs.take(np.flatnonzero(found.are_inside))

    def _candidates(
        self, k: int | None = None, lengths: Lengths | None = None, are_bins: bool = False
    ) -> Iterator[OpenPairs]:
        """Those that may be among the k nearest, and within a length, for some queries at a time.

        There is one length for all queries or one for each position; or they are rising bins, which all queries share.
        """
        m, blocks, count = len(self.queries), [], 0
        n = m and len(self._searched)
        step = max(1, _BLOCK // max(1, n))
        for start in range(0, m if n else 0, step):
            checkpoint()
            rows = slice(start, min(start + step, m))
            own = lengths if lengths is None or are_bins or len(lengths) == 1 else lengths.take(np.r_[rows])
            with in_numpy():
                blocks.append(self._block(rows, k, own, are_bins))
            count += len(blocks[-1].are_inside)
            if count >= _PIECE or start + step >= m:
                yield OpenPairs(*map(np.concatenate, zip(*blocks, strict=True)))
                blocks, count = [], 0

    def _block(self, rows: slice, k: int | None, lengths: Lengths | None, are_bins: bool) -> OpenPairs:
        (low, high), radii = self._filter.ends(rows, lengths)
        reach = np.full(len(low), math.inf)
        if k is not None and k < low.shape[1]:
            reach = high.min(axis=1) if k == 1 else np.partition(high, k - 1, axis=1)[:, k - 1]
        if radii is not None:
            reach = np.minimum(reach, radii.high.max() if are_bins else radii.high)
        kept = np.flatnonzero(low <= reach[:, None])
        queries, sites = np.divmod(kept, low.shape[1])
        bins, are_inside = np.zeros(len(kept), np.intp), np.zeros(len(kept), bool)
        if radii is not None and k is None:
            if are_bins:
                bins = np.maximum.accumulate(radii.high).searchsorted(low.take(kept))
            are_inside = high.take(kept) < radii.low[bins if are_bins else queries % len(radii.low)]
        return OpenPairs(queries + rows.start, self._searched[sites], bins, are_inside)

    @functools.cached_property
    def _searched(self) -> np.ndarray:
        """The positions of the sites that are not excluded."""
        return np.flatnonzero(~self.excluded[self.sites.labels]) if len(self.excluded) else np.arange(len(self.sites))

    @functools.cached_property
    def _filter(self) -> "_Estimates | _Products":
        kinds: dict[Metric, type[_Estimates | _Products]] = {COSINE: _Directions, INNER_PRODUCT: _Products}
        kind = _Estimates if self.metric.is_spatial else kinds[self.metric]
        sites = self.sites.take(self._searched) if len(self.excluded) else self.sites
        with np.errstate(all="ignore"):
            return kind(self.metric, sites, self.queries)


class _Estimates:
    """The filter of a metric that has estimates. It does for a block what `traverse.Probe` does for one query."""

    def __init__(self, metric: Metric, sites: Cloud, queries: Cloud) -> None:
        self.metric: Any = metric.compiled(sites, queries)
        self.sites, self.queries = sites.high, queries.high
        self.is_exact = sites.is_exact and queries.is_exact

    def ends(self, rows: slice, lengths: Lengths | None) -> tuple[Ends, Ends | None]:
        """Those of some queries' pairs, with a row for each query, and those of the lengths."""
        queries, metric = self.queries[:, rows, None], self.metric
        error = self._input_error(queries, lengths)
        estimates = metric.start(metric.gap(0, self.sites[0], queries[0]))
        for axis in range(1, len(self.sites)):
            estimates = metric.add(estimates, metric.gap(axis, self.sites[axis], queries[axis]))
        pairs = Ends(estimates, metric.pruning_threshold(estimates, error))  # lemma: threshold_is_safe
        if lengths is None:
            return pairs, None
        least, most = self._lengths(lengths)
        outer = metric.pruning_threshold(np.where(most < WIDEST, metric.start(most), math.inf), error)
        return pairs, Ends(metric.start(least), outer)

    def _input_error(self, queries: np.ndarray, lengths: Lengths | None) -> float:
        is_exact = self.is_exact and (lengths is None or lengths.cloud.is_exact)
        return 0.0 if is_exact else 2 * np.max(input_error_at(queries))

    def _lengths(self, lengths: Lengths) -> tuple[np.ndarray, np.ndarray]:
        return lengths.highs(), lengths.highs()


class _Directions(_Estimates):
    """The cosine's filter: Euclidean distance between unit vectors, which the scan's `ChordForm` bounds."""

    def __init__(self, metric: Metric, sites: Cloud, queries: Cloud) -> None:
        from exactann.search.scan import forms  # a search in a tree need not load the scan

        def unit_vectors(cloud: Cloud) -> np.ndarray:
            squares = np.einsum("as,as->s", cloud.high, cloud.high)
            is_normal = (squares > 1 / forms.NORMAL_SQUARE) & (squares < forms.NORMAL_SQUARE)
            return cloud.high * np.where(is_normal, 1 / np.sqrt(squares), math.nan)  # lemma: unit_vectors_stray_little

        super().__init__(EUCLIDEAN, sites, queries)
        self.sites, self.queries = unit_vectors(sites), unit_vectors(queries)
        self.form: Any = forms.form_for(metric, sites.d)
        self.frame = sites.frame

    def ends(self, rows: slice, lengths: Lengths | None) -> tuple[Ends, Ends | None]:
        pairs, radii = super().ends(rows, lengths)
        return _without_nan(*pairs), radii

    def _input_error(self, queries: np.ndarray, lengths: Lengths | None) -> float:
        return 2 * self.form.direction_error

    def _lengths(self, lengths: Lengths) -> tuple[np.ndarray, np.ndarray]:
        least, most = self.form.measures_at(lengths.radii.take(lengths.cloud.labels), self.frame)
        return least.clip(0), most


class _Products:
    """The inner product's filter, which is the scan's `product_interval` for queries that need no rescaling."""

    def __init__(self, metric: Metric, sites: Cloud, queries: Cloud) -> None:
        from exactann.search.scan import forms

        squares = (queries.high * queries.high).sum(axis=0)
        self.sites, self.site_sizes = sites.high, abs(sites.high)
        self.queries = np.where(squares < forms.SAFE_SQUARE, queries.high, math.nan).T
        self.faint, self.error = forms.FAINT, forms.form_for(metric, sites.d).error
        self.widened = forms.widened_product

    def ends(self, rows: slice, lengths: Lengths | None) -> tuple[Ends, None]:
        """BLAS is not used, since it may run on threads that round in another mode."""
        products = np.einsum("qa,as->qs", self.queries[rows], self.sites)
        sizes = np.einsum("qa,as->qs", abs(self.queries[rows]) + self.faint, self.site_sizes)
        sizes[sizes >= 1 / self.faint] = math.nan
        return _without_nan(*self.widened(products, sizes, self.error)), None


def _without_nan(low: np.ndarray, high: np.ndarray) -> Ends:
    """NaN stands for a pair of which nothing is known."""
    return Ends(np.fmax(low, -math.inf), np.fmin(high, math.inf))
