"""Exact measurements between any queries and any points, named by the caller's indices. All go through `Pairs`."""

import math

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import nearest, root_up
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.inner_product import INNER_PRODUCT
from exactann.metrics.metric import Metric
from exactann.metrics.pairs import Pairs
from exactann.points.cloud import Cloud
from exactann.points.pointset import Points

ABOVE_ONE = math.nextafter(1.0, 2.0)

_FEW_AXES = 16  # up to here, copying every point once costs less than gathering the named ones each time


class Ruler:
    def __init__(self, metric: Metric, sites: Points, queries: Points, names: np.ndarray | None = None) -> None:
        """With `names`, which rise, `sites` holds only the points of those indices."""
        self.metric, self.sites, self.queries, self.names = metric, sites, queries, names
        self._clouds: tuple[Cloud, Cloud] | None = None

    def ready_for(self, count: int) -> None:
        """Prepare for that many pairs."""
        if self.metric == EUCLIDEAN and self.sites.d <= _FEW_AXES and 16 * count > len(self.sites):
            sites = Cloud.of(self.sites)
            self._clouds = sites, sites if self.queries is self.sites else Cloud.of(self.queries, sites.frame)

    def kept(self, *indices: np.ndarray) -> "Ruler":
        """A ruler that owns the queries and the points at these indices, whatever becomes of the caller's arrays."""
        n = len(self.sites)
        if n * self.sites.d <= _FEW_AXES * sum(some.size for some in indices):
            return Ruler(self.metric, self.sites.copy(), self.queries.copy())
        named = np.zeros(n, bool)
        for some in indices:
            named[some[(some >= 0) & (some < n)]] = True
        names = np.flatnonzero(named)
        return Ruler(self.metric, self.sites.take(names), self.queries.copy(), names)

    def points(self, indices: np.ndarray) -> Points:
        return self.sites.take(self._places(indices))

    def pairs(self, rows: np.ndarray, indices: np.ndarray) -> Pairs:
        if self._clouds:
            return Pairs(EUCLIDEAN, *self._clouds, rows, indices)
        return self.metric.pairs(self.sites, self.queries, rows, self._places(indices))

    def keys(self, rows: np.ndarray, indices: np.ndarray) -> list[mpq]:
        return self.pairs(rows, indices).exact_keys(np.arange(len(rows))) if len(rows) else []

    def tied(self, rows: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Whether two points are exactly as far from a query."""
        if not len(rows):
            return np.zeros(0, bool)
        first = np.arange(len(rows))
        return self.pairs(np.append(rows, rows), np.concatenate([left, right])).compare(first, first + len(rows)) == 0

    def magnitudes(self, rows: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """Σ|p·q| in doubles, which scales the error of an inner product; 0 if it overflows, as no bound holds then."""
        p, q = self.points(indices).astype(np.float64), self.queries.take(rows).astype(np.float64)
        return np.nan_to_num(np.einsum("ij,ij->i", np.abs(p, out=p), np.abs(q, out=q)), posinf=0)

    def _places(self, indices: np.ndarray) -> np.ndarray:
        return indices if self.names is None else np.searchsorted(self.names, indices)


def ratio(metric: Metric, worse: mpq, better: mpq) -> tuple[float, float]:
    """(ratio, ratio − 1) of the distances that two keys stand for; for inner products, the larger over the smaller."""
    if worse == better:
        return 1.0, 0.0
    if metric == EUCLIDEAN:
        root = root_up(worse / better) if better else math.inf
        return root, root - 1 if root > 2 else nearest(worse / better - 1) / (root + 1)
    if metric == INNER_PRODUCT:
        excess = nearest(better / worse - 1) if worse < 0 else math.inf
    else:
        excess = metric.reported(worse) / metric.reported(better) - 1 if better != -1 else math.inf
    return max(1 + excess, ABOVE_ONE), excess
