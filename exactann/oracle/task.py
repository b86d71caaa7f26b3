"""What an audited program was asked: points, queries and a metric. Pairs are named by the caller's indices."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from exactann.metrics.metric import Metric
from exactann.metrics.rounding import EvaluationError
from exactann.oracle.precision import MAX_DIMENSION
from exactann.points.meaning import NO_MEANING, spelled
from exactann.points.pointset import Points
from exactann.search.choice import without_undefined
from exactann.search.inputs import matched


@dataclass(frozen=True)
class Task:
    metric: Metric
    sites: Points  # bare, with a row for each index
    queries: Points
    shape: tuple[int, ...]  # of the batch
    is_self: bool  # each site asks, and must leave itself out
    absent_sites: np.ndarray  # a mask of those that are nobody's neighbour
    absent_queries: np.ndarray  # a mask of those that have no neighbours

    @classmethod
    def of(cls, points: Any, queries: Any, metric: Any, p: Any, boxsize: Any, skip_zeros: bool = False) -> "Task":
        measure, held, asked, shape = matched(points, queries, metric, p, boxsize)
        sites = held if isinstance(held, Points) else held._described_points()
        if sites.d > MAX_DIMENSION:
            raise ValueError(f"{sites.d:,} dimensions are past an audit's limit of {MAX_DIMENSION:,}")
        if skip_zeros and not measure.is_spatial:
            sites = without_undefined(sites, measure)
            asked = None if asked is None else without_undefined(asked, measure)
        if shape is None:
            asked, shape = sites, (len(sites),)
        bare = sites.described(NO_MEANING), asked.described(NO_MEANING)
        return cls(measure, *bare, shape, queries is None, sites.absent, asked.absent)

    @property
    def search_inputs(self) -> tuple[Points, Points | None]:
        """The first two arguments of `knn` and `within`."""
        sites = self.sites.described(NO_MEANING, self.absent_sites)
        return sites, None if self.is_self else self.queries.described(NO_MEANING, self.absent_queries)

    def selves(self, rows: np.ndarray) -> np.ndarray:
        """The index that each of these queries may not return, or n."""
        return rows if self.is_self else np.full(len(rows), len(self.sites))

    def description(self, tolerance: str | None) -> dict[str, Any]:
        sizes = {"points": len(self.sites), "queries": len(self.queries), "dimension": self.sites.d}
        metric = {"metric": self.metric.name}
        if self.metric.name == "minkowski":
            metric["p"] = spelled([self.metric.p or 2])
        if self.metric.boxsize is not None:
            metric["boxsize"] = spelled(self.metric.boxsize)
        return sizes | metric | {"tolerance": tolerance}

    def distances(self, rows: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """The reported values of some pairs."""
        return self.metric.pairs(self.sites, self.queries, rows, indices).distances() if len(rows) else np.zeros(0)

    def tied(self, rows: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Whether two sites are exactly as far from a query."""
        if not len(rows):
            return np.zeros(0, bool)
        pairs = self.metric.pairs(self.sites, self.queries, np.repeat(rows, 2), np.column_stack([left, right]).ravel())
        lefts = np.arange(0, len(pairs), 2)
        return pairs.compare(lefts, lefts + 1) == 0

    def keys(self, rows: np.ndarray, indices: np.ndarray) -> list[Any]:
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
