"""What Chan's indexes share. A query runs compiled, on doubles, and its answer stands if a proved bound says so.

Otherwise the same kernels run it again, interpreted, on a copy of the structure that is built in rationals.
An outlying query, or one whose rational copy would not fit in `max_bytes`, is given to the exact kd-tree instead.
"""

import functools
import math
import sys
import threading
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import positive_integer
from exactann.chan.arithmetics import coordinates
from exactann.chan.morton import rough_order
from exactann.chan.steps import ExactSearch
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.pairs import Pairs
from exactann.points.cloud import Cloud
from exactann.points.convert import as_euclidean
from exactann.points.pointset import Points
from exactann.search.index import NearIndex
from exactann.search.kdtree.tree import KDTree

# The memory that an index may take, counted before it is taken.

MAX_BYTES = 2**32

_RATIONAL_OVERHEAD = 56  # a pointer to it, and the allocator's share of its two integers


class OverBudget(ValueError):
    """Something would pass `max_bytes`."""


class MemoryBudget:
    def __init__(self, max_bytes: Any) -> None:
        self.max_bytes = positive_integer(max_bytes, "max_bytes")
        self.spent = 0

    def check(self, size: int, what: str, advice: str) -> None:
        """Refuse `what`, a plural, unless that many more bytes fit."""
        if self.spent + size > self.max_bytes:
            raise self.refusal(f"{what} need about {self.spent + size:,} bytes or more, which is", advice)

    def spend(self, size: int, what: str, advice: str) -> None:
        self.check(size, what, advice)
        self.spent += size

    def refusal(self, subject: str, advice: str) -> OverBudget:
        return OverBudget(f"{subject} past the limit of {self.max_bytes:,} bytes (max_bytes); {advice}")


def rational_bytes(sample: np.ndarray, n: int) -> int:
    """About the memory of n rows of rationals like those of the sample."""
    return n * sum(sys.getsizeof(x) + _RATIONAL_OVERHEAD for x in sample.flat) // len(sample)


# Points that dwarf all the others, as a mark for missing data such as −3.4e38 does.
#
# A point's size is its greatest coordinate in absolute value. The *bulk* of the sites ends at the first gap of a factor
# `OUTLYING_SITE` between sizes, past the smallest tenth. Sites beyond that gap are outlying, and so are queries beyond
# `OUTLYING_QUERY` times the bulk.

OUTLYING_SITE = 2.0**24
OUTLYING_QUERY = 2.0**12

LEAST_BULK = 2.0**-1000  # so that underflow in a high part is nothing beside it


def sizes(axes: np.ndarray) -> np.ndarray:
    """The size of each column of a (d, n) array."""
    return np.maximum(axes.max(axis=0, initial=0), -axes.min(axis=0, initial=0))


def bulk_size(site_sizes: np.ndarray) -> float:
    """The greatest size in the bulk."""
    ordered = np.sort(site_sizes[site_sizes > 0]).clip(min=LEAST_BULK)
    ordered = np.append(ordered[len(ordered) // 10 :], math.inf)
    gaps = np.flatnonzero(ordered[1:] / OUTLYING_SITE > ordered[:-1])
    return float(ordered[gaps[0]]) if len(gaps) else LEAST_BULK


# What Chan's indexes share. A query runs compiled, on doubles, and its answer stands if a proved bound says so.

Structure = TypeVar("Structure")

_WORTH_ORDERING = 1024  # queries
_SAMPLE = 256  # sites whose rationals stand for all in an estimate of memory
_BUILDING = threading.RLock()  # threads that need one fallback at the same time build it once


def euclidean_points(points: Any, name: str, metric: Any, p: Any, boxsize: Any) -> Points:
    """Refuse every distance but the plain Euclidean one, on which the structure's proof rests."""
    if metric not in (None, "euclidean", "minkowski"):
        asked = f"metric={metric!r}"
    elif p not in (None, 2):
        asked = f"p={p!r}"
    elif boxsize is not None:
        asked = "boxsize"
    else:
        return as_euclidean(points, name, is_asked_for=metric is not None)
    raise ValueError(f"{name} is Euclidean only, so it takes no {asked}; KDTree and knn have the other metrics")


class Proposal(NamedTuple):
    """Pairs of a query and a site. For each query named, the nearest of its sites meets the guarantee."""

    query_positions: np.ndarray
    site_positions: np.ndarray


class Attempt(NamedTuple):
    """One entry for each query asked."""

    sites: np.ndarray
    sure: np.ndarray  # whether the site is proved to meet the guarantee


@dataclass
class Journal:
    """What a traced query has done so far."""

    cost: int = 0
    steps: list[Any] = field(default_factory=list)


Attempter = Callable[[Cloud, np.ndarray, bool, Journal | None], Attempt]


class FilteredIndex(NearIndex, Generic[Structure]):
    """An index that searches in doubles, and in rationals where those are unsure.

    Its sites stay in the caller's order, so a position is an index.
    """

    _budget: MemoryBudget
    _compiled: Structure
    _rational_copy: Structure | None = None
    _kdtree: KDTree | None = None

    @abstractmethod
    def _attempt(self, queries: Cloud, asked: np.ndarray, exact: bool, journal: Journal | None) -> Attempt:
        """A site for each query at the positions `asked`, from the structure in rationals or in doubles."""

    @abstractmethod
    def _isolate(self, queries: Cloud, asked: np.ndarray, found: np.ndarray, journal: Journal | None) -> Proposal:
        """Candidates for those doubtful queries that have few sites about as near as the one found."""

    @abstractmethod
    def _build_rational_copy(self) -> Structure: ...

    @abstractmethod
    def _rational_copy_bytes(self, sample: np.ndarray) -> int:
        """About the memory that the rational copy needs, given the exact coordinates of a few sites."""

    def _structure(self, exact: bool) -> Structure:
        if not exact:
            return self._compiled
        with _BUILDING:
            if self._rational_copy is None:
                sample = coordinates(self._sites, True, np.arange(0, self.n, 1 + self.n // _SAMPLE))
                size = self._rational_copy_bytes(sample) + rational_bytes(
                    sample, self.n
                )  # the sites, while it is built
                self._budget.check(size, "the rationals that this query calls for", "raise max_bytes")
                self._rational_copy = self._build_rational_copy()
                self._budget.spent += size
            return self._rational_copy

    def _install(self, points: Points) -> None:
        self._sites = Cloud.of(points)

    def _place(self, queries: Points, workers: int) -> Cloud:
        placed = super()._place(queries, workers)
        if len(placed) < _WORTH_ORDERING:
            return placed
        return placed.take(rough_order(coordinates(placed, False), self.m))

    def _propose(self, queries: Cloud, first: int, last: int) -> Proposal:
        return self._decide(self._attempt, queries, np.arange(first, last), None)

    def _trace(self, query: Cloud) -> tuple[int, list[Any]]:
        journal = Journal()
        self._decide(self._attempt, query, np.arange(1), journal)
        return journal.cost, journal.steps

    def _decide(self, attempt: Attempter, queries: Cloud, asked: np.ndarray, journal: Journal | None) -> Proposal:
        """Search in doubles, and repair the queries for which the error bound fails.

        Use the kd-tree for an outlier, accept a distance of 0, compare a few candidates exactly, or else repeat the
        search in rationals.
        """
        found, sure = attempt(queries, asked, False, journal)
        if sure.all():
            return Proposal(asked, found)
        outlying = ~sure & self._is_outlying(queries, asked)
        if outlying.any():
            found[outlying] = self._search_exactly(queries, asked[outlying], journal)
        doubtful = ~sure & ~outlying
        if doubtful.any():
            doubtful[doubtful] = self._pairs(queries, Proposal(asked[doubtful], found[doubtful])).distances() > 0
        if not doubtful.any():
            return Proposal(asked, found)
        isolated = self._isolate(queries, asked[doubtful], found[doubtful], journal)
        single = ~np.isin(asked, isolated.query_positions)
        left = single & doubtful
        if left.any():
            found[left] = self._search_rational_copy(attempt, queries, asked[left], journal)
        return Proposal(
            query_positions=np.append(asked[single], isolated.query_positions),
            site_positions=np.append(found[single], isolated.site_positions),
        )

    def _search_rational_copy(
        self, attempt: Attempter, queries: Cloud, asked: np.ndarray, journal: Journal | None
    ) -> np.ndarray:
        if journal:
            journal.steps.clear()
        try:
            return attempt(queries, asked, True, journal).sites
        except OverBudget:
            return self._search_exactly(queries, asked, journal)

    def _search_exactly(self, queries: Cloud, asked: np.ndarray, journal: Journal | None) -> np.ndarray:
        """Sites that meet the guarantee, and are good enough for a hint too."""
        with _BUILDING:
            if self._kdtree is None:
                self._kdtree = KDTree(self._sites.points())
        _, found = self._kdtree.query(queries.points(asked), eps=self._kdtree_eps)
        if journal:
            journal.steps.append(ExactSearch(int(found[0])))
        return found

    @property
    def _kdtree_eps(self) -> mpq:
        return min(self._eps, mpq(1))

    @functools.cached_property
    def _bulk_size(self) -> float:
        return bulk_size(sizes(self._sites.high))

    def _is_outlying(self, queries: Cloud, asked: np.ndarray) -> np.ndarray:
        return sizes(queries.high.take(asked, axis=1)) / OUTLYING_QUERY > self._bulk_size

    def _pairs(self, queries: Cloud, proposal: Proposal) -> Pairs:
        return Pairs(EUCLIDEAN, self._sites, queries, *proposal)

    def _exact_squares(self, queries: Cloud, proposal: Proposal) -> list[mpq]:
        """In the caller's units."""
        sites = self._sites.points(proposal.site_positions)
        return EUCLIDEAN.exact_keys(sites, queries.points(proposal.query_positions))
