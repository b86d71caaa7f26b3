"""What Chan's indexes share: search in doubles, and fall back on exact methods where the error bound fails.

Each kernel is written with field operations and comparisons only. So it runs both as machine code on doubles and as
plain Python on rationals (`for_dtype`). A query first runs on doubles, and its answer stands if a proved bound says so.
`FilteredIndex._decide` lists the fallbacks. The last of them runs the same kernels on a *rational copy* of the
structure.

Some points dwarf all the others, as a mark for missing data such as −3.4e38 does. Those are *outlying*. The kd-tree
answers an outlying query, and also any query whose rational copy would not fit in `max_bytes`.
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
from exactann.chan.steps import ExactSearch
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.pairs import Pairs
from exactann.points.cloud import Cloud
from exactann.points.convert import as_euclidean
from exactann.points.pointset import Points
from exactann.runtime.jit import as_python
from exactann.search.index import NearIndex
from exactann.search.tree import KDTree

F = TypeVar("F")
Structure = TypeVar("Structure")

OUTLYING_SITE = 2.0**24
"""The *bulk* of the sites ends at the first gap of this factor between their sizes. Those beyond it are outlying."""

OUTLYING_QUERY = 2.0**12
"""A query whose size is more than this times the bulk's is outlying."""

LEAST_BULK = 2.0**-1000  # so that underflow in a coordinate is negligible beside the bulk's size

_RATIONAL_OVERHEAD = 56  # bytes: a pointer to a rational, and the allocator's share of its two integers
_SAMPLE = 256  # sites from which the memory of the rationals is estimated
_BUILDING = threading.RLock()  # threads that need one fallback at the same time build it once


def for_dtype(function: F, numbers: np.ndarray) -> F:
    """The kernel as machine code for doubles, or as plain Python for rationals. It must have no float literal."""
    return as_python(function) if numbers.dtype == object else function


def coordinates(cloud: Cloud, exact: bool, positions: np.ndarray | None = None) -> np.ndarray:
    """Frame coordinates, a row for each point: as rationals, or as the cloud's doubles."""
    if not exact:
        axes = cloud.high if positions is None else cloud.high.take(positions, axis=1)
        return np.stack(list(axes), axis=1)
    points = cloud.points(np.arange(len(cloud)) if positions is None else positions)
    shifts, factor = cloud.frame.chart(points)
    return np.ascontiguousarray(Points(points.values, factor, tuple(shifts)).rationals())


def euclidean_points(points: Any, name: str, metric: Any, p: Any, boxsize: Any) -> Points:
    """Refuse every distance but the plain Euclidean one, on which the structure's proof rests."""
    if metric not in (None, "euclidean", "minkowski"):
        option = f"metric={metric!r}"
    elif p not in (None, 2):
        option = f"p={p!r}"
    elif boxsize is not None:
        option = "boxsize"
    else:
        return as_euclidean(points, name, is_asked_for=metric is not None)
    raise ValueError(f"{name} is Euclidean only, so it takes no {option}; KDTree and knn have the other metrics")


class OverBudget(ValueError):
    """Something would pass `max_bytes`."""


class MemoryBudget:
    """The memory that an index may take. Each part is counted before it is made."""

    def __init__(self, max_bytes: Any) -> None:
        self.max_bytes = positive_integer(max_bytes, "max_bytes")
        self.spent = 0

    def check(self, size: int, what: str, advice: str) -> None:
        """Refuse unless `size` more bytes fit. `what` is a plural noun for the message."""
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


def sizes(axes: np.ndarray) -> np.ndarray:
    """The *size* of each column of a (d, n) array: its greatest coordinate in absolute value."""
    return np.maximum(axes.max(axis=0, initial=0), -axes.min(axis=0, initial=0))


def bulk_size(site_sizes: np.ndarray) -> float:
    """The greatest size in the bulk. A gap among the smallest tenth of the sizes does not end the bulk."""
    ordered = np.sort(site_sizes[site_sizes > 0]).clip(min=LEAST_BULK)
    ordered = np.append(ordered[len(ordered) // 10 :], math.inf)
    gaps = np.flatnonzero(ordered[1:] / OUTLYING_SITE > ordered[:-1])
    return float(ordered[gaps[0]]) if len(gaps) else LEAST_BULK


class Proposal(NamedTuple):
    """Pairs of a query and a site. For each query named, the nearest of its sites meets the guarantee."""

    query_positions: np.ndarray
    site_positions: np.ndarray


class Attempt(NamedTuple):
    """What one search found, with an entry for each query."""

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
    def _attempt(self, queries: Cloud, positions: np.ndarray, exact: bool, journal: Journal | None) -> Attempt:
        """A site for each query at these positions, from the structure in rationals or in doubles."""

    @abstractmethod
    def _isolate(self, queries: Cloud, positions: np.ndarray, found: np.ndarray, journal: Journal | None) -> Proposal:
        """Candidates for those doubtful queries that have few sites about as near as the one found."""

    @abstractmethod
    def _build_rational_copy(self) -> Structure: ...

    @abstractmethod
    def _rational_copy_bytes(self, sample: np.ndarray) -> int:
        """About the memory that the rational copy needs, given the exact coordinates of a few sites."""

    def _structure(self, exact: bool) -> Structure:
        """The structure in doubles, or its rational copy, which is built on first use."""
        if not exact:
            return self._compiled
        with _BUILDING:
            if self._rational_copy is None:
                sample = coordinates(self._sites, True, np.arange(0, self.n, 1 + self.n // _SAMPLE))
                site_bytes = rational_bytes(sample, self.n)  # held while the copy is built
                size = self._rational_copy_bytes(sample) + site_bytes
                self._budget.check(size, "the rationals that this query calls for", "raise max_bytes")
                self._rational_copy = self._build_rational_copy()
                self._budget.spent += size
            return self._rational_copy

    def _install(self, points: Points) -> None:
        self._sites = Cloud.of(points)

    def _propose(self, queries: Cloud, first: int, last: int) -> Proposal:
        return self._decide(self._attempt, queries, np.arange(first, last), None)

    def _trace(self, query: Cloud) -> tuple[int, list[Any]]:
        journal = Journal()
        self._decide(self._attempt, query, np.arange(1), journal)
        return journal.cost, journal.steps

    def _decide(self, attempt: Attempter, queries: Cloud, positions: np.ndarray, journal: Journal | None) -> Proposal:
        """Search in doubles, and repair the queries for which the error bound fails.

        Use the kd-tree for an outlier, accept a distance of 0, compare a few candidates exactly, or else repeat the
        search in rationals.
        """
        found, sure = attempt(queries, positions, False, journal)
        if sure.all():
            return Proposal(positions, found)
        outlying = ~sure & self._is_outlying(queries, positions)
        if outlying.any():
            found[outlying] = self._search_exactly(queries, positions[outlying], journal)
        doubtful = ~sure & ~outlying
        if doubtful.any():
            doubtful[doubtful] = self._pairs(queries, Proposal(positions[doubtful], found[doubtful])).distances() > 0
        if not doubtful.any():
            return Proposal(positions, found)
        isolated = self._isolate(queries, positions[doubtful], found[doubtful], journal)
        single = ~np.isin(positions, isolated.query_positions)
        left = single & doubtful
        if left.any():
            found[left] = self._search_rational_copy(attempt, queries, positions[left], journal)
        return Proposal(
            query_positions=np.append(positions[single], isolated.query_positions),
            site_positions=np.append(found[single], isolated.site_positions),
        )

    def _search_rational_copy(
        self, attempt: Attempter, queries: Cloud, positions: np.ndarray, journal: Journal | None
    ) -> np.ndarray:
        if journal:
            journal.steps.clear()
        try:
            return attempt(queries, positions, True, journal).sites
        except OverBudget:
            return self._search_exactly(queries, positions, journal)

    def _search_exactly(self, queries: Cloud, positions: np.ndarray, journal: Journal | None) -> np.ndarray:
        """Sites from the kd-tree. They meet the guarantee, and are near enough to be hints too."""
        with _BUILDING:
            if self._kdtree is None:
                self._kdtree = KDTree(self._sites.points())
        _, found = self._kdtree.query(queries.points(positions), eps=self._kdtree_eps)
        if journal:
            journal.steps.append(ExactSearch(int(found[0])))
        return found

    @property
    def _kdtree_eps(self) -> mpq:
        return min(self._eps, mpq(1))

    @functools.cached_property
    def _bulk_size(self) -> float:
        return bulk_size(sizes(self._sites.high))

    def _is_outlying(self, queries: Cloud, positions: np.ndarray) -> np.ndarray:
        return sizes(queries.high.take(positions, axis=1)) / OUTLYING_QUERY > self._bulk_size

    def _pairs(self, queries: Cloud, proposal: Proposal) -> Pairs:
        return Pairs(EUCLIDEAN, self._sites, queries, *proposal)

    def _exact_squares(self, queries: Cloud, proposal: Proposal) -> list[mpq]:
        """The squared distance of each pair, in the caller's units."""
        sites = self._sites.points(proposal.site_positions)
        return EUCLIDEAN.exact_keys(sites, queries.points(proposal.query_positions))
