"""The questions that a batch of queries can ask, and the base class of the searches that answer them.

A `Search` proposes (query, site) pairs, and `Pairs` decides about them exactly. `brute.BruteForce` needs no compiled
code for that, and `kdtree.searches.TreeSearch` traverses a tree. They share the decisions that are written here.

Answers hold labels (see sites.py). A question whose answer may be large takes a function `use`, calls it on the pairs
of some queries at a time, and returns the list of its results. No query's pairs are split between two calls.
"""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from gmpy2 import mpq

from exactann.metrics.answer import Answer, Shortlist, blank_answer, ranks_in_runs
from exactann.metrics.base import Metric
from exactann.metrics.pairs import Pairs
from exactann.metrics.radii import Lengths, Radii
from exactann.points.cloud import Cloud
from exactann.points.pointset import Points

T = TypeVar("T")


class DistanceLimit(NamedTuple):
    """A ball about each query, outside which no neighbour counts."""

    radii: Radii  # one for all queries, or one for each
    is_closed: bool

    def drop_outside(self, answer: Answer, n: int, pairs_at: Callable[[np.ndarray, np.ndarray], Pairs]) -> None:
        """Make each neighbour outside its ball a missing one. `pairs_at` gives the pairs of some rows and site labels.

        Distances are rounded up, so only one that equals the rounded radius is in doubt. If the radius is a double, a
        closed ball holds those too.
        """
        radii, (distances, labels) = self.radii, answer
        rounded = radii.rounded_up()[:, None]
        outside = distances > rounded
        if not (self.is_closed and radii.column.is_plain and radii.column.holds_doubles):
            rows, ranks = np.divmod(np.flatnonzero((distances == rounded) & (labels < n)), labels.shape[1])
            if len(rows):
                pairs = pairs_at(rows, labels[rows, ranks])
                signs = pairs.compare_radii(lengths_of(radii, pairs.metric, pairs.sites), radii.places(rows))
                outside[rows, ranks] = signs > 0 if self.is_closed else signs >= 0
        np.copyto(distances, math.inf, where=outside)
        np.copyto(labels, n, where=outside)


class NearestRequest(NamedTuple):
    """What a search for the k nearest is asked."""

    k: int
    limit: DistanceLimit | None = None  # with one radius
    eps: mpq | int = 0
    skips_self: bool = False  # whether the queries are the sites, and each leaves its own label out

    @property
    def searched(self) -> int:
        """How many of the nearest are sure to hold the k that are wanted."""
        return self.k + self.skips_self


class PointWeights(NamedTuple):
    """A weight for each label."""

    queries: np.ndarray
    sites: np.ndarray


@dataclass(frozen=True)
class Search(ABC):
    """Some queries, and the sites among which they search."""

    metric: Metric
    sites: Cloud
    queries: Cloud  # in the sites' frame
    excluded: np.ndarray  # by label, or empty: the sites to leave out

    def k_nearest(self, request: NearestRequest) -> Answer:
        """Each query's k nearest sites, in order of (exact distance, label)."""
        n = len(self.sites)
        may_be_short = request.limit is not None or request.searched > n or self._may_lack_sites
        answer = blank_answer(len(self.queries), request.k, n, self.metric.missing, short=may_be_short)
        if n:
            self._fill(answer, request)
        if request.limit is not None:
            request.limit.drop_outside(answer, n, self._pairs_by_label)
        return answer

    def with_ties(self, k: int, use: Callable[[Pairs], T]) -> list[T]:
        """Call `use` on each query's k nearest and all that tie with the k-th, in order."""
        n = len(self.sites)

        def decide(pairs: Pairs) -> T:
            ranked = pairs.nearest(n)
            starts = ranked.starts()
            kth = np.repeat(starts[:-1], np.diff(starts)) + min(k, n) - 1
            later = np.flatnonzero(np.arange(len(ranked)) > kth)
            kept = np.ones(len(ranked), bool)
            kept[later] = ranked.compare(later, kth[later]) == 0
            return use(ranked.take(np.flatnonzero(kept)))

        return self._propose_with_ties(min(k, n), decide)

    @abstractmethod
    def in_balls(self, radii: Radii, use: Callable[[Pairs], T]) -> list[T]:
        """Call `use` on the pairs within a radius: one for all queries, or one for each."""

    @abstractmethod
    def close_pairs(self, radius: Radii, use: Callable[[Pairs], T]) -> list[T]:
        """For sites that are their own queries, call `use` on each two within the radius, once, and in no order."""

    def ball_sizes(self, radii: Radii) -> np.ndarray:
        """How many sites each query's ball holds."""
        sizes = np.zeros(len(self.queries), np.intp)
        self.in_balls(radii, lambda pairs: np.put(sizes, *np.unique(pairs.query_labels, return_counts=True)))
        return sizes

    @abstractmethod
    def histogram(self, radii: Radii, weights: PointWeights | None) -> np.ndarray:
        """For rising radii, the pairs within each but not the one before: their number, or their weights' products."""

    @abstractmethod
    def pairs(self, query_positions: np.ndarray, site_positions: np.ndarray) -> Pairs: ...

    @abstractmethod
    def _fill(self, answer: Answer, request: NearestRequest) -> None:
        """Write each query's nearest. Those beyond the limit may be written or left out."""

    @abstractmethod
    def _propose_with_ties(self, k: int, use: Callable[[Pairs], T]) -> list[T]:
        """Call `use` on pairs that include each query's k nearest, and all that tie with the k-th."""

    @property
    def _may_lack_sites(self) -> bool:
        """Whether there may be fewer sites to find than there are positions."""
        return len(self.excluded) > 0

    def _lengths(self, radii: Radii) -> Lengths:
        return lengths_of(radii, self.metric, self.sites)

    def _lengths_by_position(self, radii: Radii) -> Lengths:
        """One for all queries, or one for each position of a query."""
        lengths = self._lengths(radii)
        return lengths if len(radii) == 1 else lengths.take(self.queries.labels)

    def _pairs_by_label(self, rows: np.ndarray, labels: np.ndarray) -> Pairs:
        return self.pairs(self.queries.positions()[rows], self.sites.positions()[labels])


def lengths_of(radii: Radii, metric: Metric, sites: Cloud) -> Lengths:
    column = radii.column
    if len(radii) == 1 and column.is_plain and column.holds_doubles:
        return Lengths(radii, _one_length(float(column.values[0, 0]), metric, sites.frame.unit))
    return Lengths(radii, metric.lengths(column, sites))


@functools.lru_cache(16)
def _one_length(radius: float, metric: Metric, unit: mpq) -> Cloud:
    """A loop of calls repeats its radius, and on the globe its chord costs as much as hundreds of balls."""
    return metric.lengths(Points(np.array([[radius]])), Cloud.of(Points(np.empty((0, 1)), unit)))


def write_nearest(pairs: Pairs, answer: Answer, skips_self: bool) -> None:
    """Put the nearest of each query's pairs in its row of the answer."""
    (pairs.others() if skips_self else pairs).write_nearest(answer)


def write_shortlist(found: Shortlist, answer: Answer, skips_self: bool, first_row: int = 0) -> None:
    """The same for candidates that are ranked already, and whose rows count from `first_row`."""
    found = found._replace(rows=found.rows + first_row)
    if skips_self:
        found = found.take(found.rows != found.indices)
        found = found.take(ranks_in_runs(found.rows) < answer.indices.shape[1])
    found.write(answer)


def are_inside(pairs: Pairs, lengths: Lengths) -> np.ndarray:
    """Whether each pair is in its closed ball. There is one length for all queries, or one for each position."""
    which = pairs.query_positions if len(lengths) > 1 else np.zeros(len(pairs), np.intp)
    return pairs.compare_radii(lengths, which) <= 0


def add_to_bins(totals: np.ndarray, lengths: Lengths, pairs: Pairs, weights: np.ndarray, bins: np.ndarray) -> None:
    """Add each pair's weight to the total of the first length that holds it, trying them from the pair's bin on."""
    while len(left := np.flatnonzero(bins < len(lengths))):
        pairs, weights, bins = pairs.take(left), weights[left], bins[left]
        inside = pairs.compare_radii(lengths, bins) <= 0
        np.add.at(totals, bins[inside], weights[inside])
        bins = np.where(inside, len(lengths), bins + 1)
