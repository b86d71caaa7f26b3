"""What an audited program was asked: points, queries and a metric. Pairs are named by the caller's indices."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from exactann.metrics.metric import Metric
from exactann.metrics.names import metric_named
from exactann.metrics.rounding import EvaluationError
from exactann.oracle.precision import MAX_DIMENSION
from exactann.points.intake import as_batch, as_points
from exactann.points.pointset import Points


@dataclass(frozen=True)
class Task:
    metric: Metric
    keywords: dict[str, Any]  # the metric, as `knn` and `within` take it
    sites: Points
    queries: Points
    shape: tuple[int, ...]  # of the batch
    is_self: bool  # each site asks, and must leave itself out

    @classmethod
    def of(cls, points: Any, queries: Any, metric: str, p: Any, boxsize: Any) -> "Task":
        parameters = {name: value for name, value in (("p", p), ("boxsize", boxsize)) if value is not None}
        measure = metric_named(None if metric == "euclidean" else metric, **parameters)
        keywords = parameters if metric == "euclidean" else {"metric": metric, **parameters}
        sites = as_points(points)
        if sites.d > MAX_DIMENSION:
            raise ValueError(f"{sites.d:,} dimensions are past an audit's limit of {MAX_DIMENSION:,}")
        asked, shape = (sites, (len(sites),)) if queries is None else as_batch(queries, sites.d)
        return cls(measure, keywords, sites, asked, shape, is_self=queries is None)

    @property
    def search_inputs(self) -> tuple[Points, Points | None]:
        """The first two arguments of `knn` and `within`."""
        return self.sites, None if self.is_self else self.queries

    def selves(self, rows: np.ndarray) -> np.ndarray:
        """The index that each of these queries may not return, or n."""
        return rows if self.is_self else np.full(len(rows), len(self.sites))

    def description(self, tolerance: str | None) -> dict[str, Any]:
        sizes = {"points": len(self.sites), "queries": len(self.queries), "dimension": self.sites.d}
        metric = {name: ",".join(map(str, np.ravel(value))) for name, value in self.keywords.items()}
        return sizes | {"metric": self.metric.name} | metric | {"tolerance": tolerance}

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
