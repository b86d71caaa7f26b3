"""What an audited program was asked, and the indices that it answered.

A `Task` holds the points, the queries and the metric, and measures any pair of a query and a site that the caller's
indices name. `as_table`, `as_lists` and `from_starts` bring an answer to int64 from the forms that libraries return.
They change no index, except that a 64-bit unsigned −1 becomes −1.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from exactann.metrics.base import EvaluationError, Key, Metric
from exactann.metrics.pairs import Pairs
from exactann.points.convert import unmasked
from exactann.points.meaning import NO_MEANING, format_numbers
from exactann.points.pointset import Points
from exactann.points.ragged import Ragged, starts_of
from exactann.runtime.threads import share
from exactann.search.api import matched
from exactann.search.sites import without_undefined

MAX_DIMENSION = 2**21  # up to here, every metric's bound holds in float32

T = TypeVar("T")


@dataclass(frozen=True)
class Task:
    """The question that was asked. The methods take pairs as `rows` of the queries and `indices` of the sites."""

    metric: Metric
    sites: Points  # one row for each index, with no names or masks attached
    queries: Points
    shape: tuple[int, ...]  # of the batch of queries, without the axis of coordinates
    is_self: bool  # each site asks, and must leave itself out
    absent_sites: np.ndarray  # a mask of those that are nobody's neighbour
    absent_queries: np.ndarray  # a mask of those that have no neighbours

    @classmethod
    def of(cls, points: Any, queries: Any, metric: Any, p: Any, boxsize: Any, skip_zeros: bool = False) -> "Task":
        chosen, held, query_points, shape = matched(points, queries, metric, p, boxsize)
        sites = held if isinstance(held, Points) else held._described_points()
        if sites.d > MAX_DIMENSION:
            raise ValueError(f"{sites.d:,} dimensions are past an audit's limit of {MAX_DIMENSION:,}")
        if skip_zeros and not chosen.is_spatial:
            sites = without_undefined(sites, chosen)
            query_points = None if query_points is None else without_undefined(query_points, chosen)
        if shape is None:
            query_points, shape = sites, (len(sites),)
        bare = sites.described(NO_MEANING), query_points.described(NO_MEANING)
        return cls(chosen, *bare, shape, queries is None, sites.absent, query_points.absent)

    @property
    def search_inputs(self) -> tuple[Points, Points | None]:
        """The first two arguments of `knn` and `within`."""
        sites = self.sites.described(NO_MEANING, self.absent_sites)
        return sites, None if self.is_self else self.queries.described(NO_MEANING, self.absent_queries)

    def require_provable(self, tolerance: str | None) -> None:
        if self.metric.name != "euclidean" or self.metric.boxsize is not None:
            raise ValueError("a proved audit is Euclidean: it takes no other metric, and no periodic box")
        if tolerance is not None:
            raise ValueError("a proved audit is exact: it takes eps, but no tolerance")

    def selves(self, rows: np.ndarray) -> np.ndarray:
        """The index that each of these queries may not return, or n."""
        return rows if self.is_self else np.full(len(rows), len(self.sites))

    def description(self, tolerance: str | None) -> dict[str, Any]:
        sizes = {"points": len(self.sites), "queries": len(self.queries), "dimension": self.sites.d}
        metric = {"metric": self.metric.name}
        if self.metric.name == "minkowski":
            metric["p"] = format_numbers([self.metric.p or 2])
        if self.metric.boxsize is not None:
            metric["boxsize"] = format_numbers(self.metric.boxsize)
        return sizes | metric | {"tolerance": tolerance}

    def distances(self, rows: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """The distances of some pairs as the metric reports them: rounded up."""
        return Pairs.of(self.metric, self.sites, self.queries, rows, indices).distances() if len(rows) else np.zeros(0)

    def tied(self, rows: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Whether two sites are exactly as far from a query."""
        if not len(rows):
            return np.zeros(0, bool)
        pairs = Pairs.of(
            self.metric, self.sites, self.queries, np.repeat(rows, 2), np.column_stack([left, right]).ravel()
        )
        lefts = np.arange(0, len(pairs), 2)
        return pairs.compare(lefts, lefts + 1) == 0

    def keys(self, rows: np.ndarray, indices: np.ndarray) -> list[Key]:
        """The exact values by which the metric orders some pairs."""
        return self.metric.exact_keys(self.sites.take(indices), self.queries.take(rows)) if len(rows) else []

    def shifts(self, error: EvaluationError, rows: np.ndarray, indices: np.ndarray, values: np.ndarray) -> np.ndarray:
        """How far direct evaluation may shift the value of each pair; 0 where it overflows, as no bound holds then."""
        if error.pair_shift is None or not len(rows):
            return np.full(len(rows), error.shift)
        shifts = error.pair_shift(_doubles(self.sites.take(indices)), _doubles(self.queries.take(rows)), values)
        return np.nan_to_num(shifts + error.shift, posinf=0)


def _doubles(points: Points) -> np.ndarray:
    """The points rounded, with infinity for each that is beyond the doubles."""
    try:
        return points.astype(np.float64)
    except ValueError:
        if len(points) == 1:
            return np.full(points.shape, np.inf)
        return np.vstack([_doubles(points.take([i])) for i in range(len(points))])


def as_table(indices: Any, shape: tuple[int, ...]) -> np.ndarray:
    """(m, k) indices for queries of that shape. The axis of ranks may be absent, and short rows are padded."""
    m, indices = math.prod(shape), unmasked(indices, "indices")
    if len(shape) == 1 and _is_ragged(indices):
        lists = as_lists(indices, shape)
        return lists.padded(lists.indices, -1)
    table = as_integers(np.asarray(indices))
    if table.shape[: len(shape)] != shape or table.ndim > max(len(shape) + 1, 2 * (table.shape[:1] == (1,))):
        raise ValueError(f"indices of shape {table.shape} do not match queries of shape {shape}")
    return np.ascontiguousarray(table.reshape(m, math.prod(table.shape[len(shape) :])))


def as_lists(results: Any, shape: tuple[int, ...]) -> Ragged:
    """The results of a radius search, given as one list of indices for each query."""
    results = unmasked(results, "results")
    try:
        lists = list(results) if shape else [results]
        for _ in shape[1:]:
            lists = list(itertools.chain.from_iterable(lists))
        starts = starts_of(np.fromiter(map(len, lists), np.int64, len(lists)))
    except TypeError:
        raise ValueError("the results must hold a list of indices for each query") from None
    if len(lists) != math.prod(shape):
        raise ValueError(f"the results hold {len(lists):,} lists, but there are {math.prod(shape):,} queries")
    if starts[-1] and all(isinstance(row, np.ndarray) for row in lists):
        flat = np.concatenate([row for row in lists if len(row)])
    else:
        flat = np.array(list(itertools.chain.from_iterable(lists)))
    if flat.ndim != 1:
        raise ValueError("the results must hold a flat list of indices for each query")
    return Ragged(starts, as_integers(flat))


def from_starts(starts: Any, indices: Any, m: int) -> Ragged:
    """The same, given as one flat list and the place where each query's part of it starts."""
    starts, indices = unmasked(starts, "starts"), unmasked(indices, "results")
    starts, flat = as_integers(np.asarray(starts)), as_integers(np.asarray(indices))
    if (
        flat.ndim != 1
        or starts.shape != (m + 1,)
        or starts[0]
        or starts[-1] != len(flat)
        or (np.diff(starts) < 0).any()
    ):
        raise ValueError(f"starts must be {m + 1:,} numbers that rise from 0 to the length of one flat list of indices")
    return Ragged(starts, flat)


def _is_ragged(indices: Any) -> bool:
    if isinstance(indices, np.ndarray) and (indices.dtype != object or indices.ndim != 1):
        return False
    if not isinstance(indices, list | tuple | np.ndarray) or not all(np.iterable(row) for row in indices):
        return False
    return len(set(map(len, indices))) > 1


def as_integers(array: np.ndarray) -> np.ndarray:
    """A copy as int64, of an array that must hold integers."""
    if array.dtype == object:
        array = np.array(array.tolist())
    if array.size and array.dtype.kind not in "iu":
        raise ValueError(f"indices must be integers, not {array.dtype}")
    return array.astype(np.int64)


def judge_blocks(judge: Callable[[int], T], count: int, workers: int) -> list[T]:
    """`judge` of each block from 0 to `count`, on threads. Overflow and NaN are expected there, and not reported."""

    def judge_range(first: int, last: int) -> list[T]:
        with np.errstate(all="ignore"):
            return [judge(block) for block in range(first, last)]

    return [verdict for some in share(judge_range, count, workers, "auditing", least=1) for verdict in some]
