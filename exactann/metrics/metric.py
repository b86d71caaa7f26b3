"""The three metrics. Each ranks chosen (query, site) pairs exactly, and reads only the rows that the pairs name.

Every pair has a rational key, smaller being better. Its reported value is a function of that key alone.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import root_up
from exactann.metrics.pairs import Pairs
from exactann.metrics.products import Cosines, InnerProducts, ProductPairs, Vectors
from exactann.points.cloud import MAX_POINTS, Cloud
from exactann.points.frame import Frame
from exactann.points.pointset import Points

AnyPairs: TypeAlias = Pairs | ProductPairs
"""Both have `rows`, `indices`, `take`, `starts`, `compare`, `nearest` and `distances`."""

_VALUES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Metric(ABC):
    name: str
    missing: float  # the value reported for a neighbour that does not exist

    def pairs(self, sites: Points, queries: Points, rows: Any, indices: Any) -> AnyPairs:
        """Pair i joins queries[rows[i]] to sites[indices[i]]. For `nearest`, each query's pairs must be adjacent.

        The rows named are copied as doubles, so a caller with very many pairs passes some at a time.
        """
        asked, owners = np.unique(np.asarray(rows, np.intp), return_inverse=True)
        named, members = np.unique(np.asarray(indices, np.intp), return_inverse=True)
        return self._pairs(sites, named, members, queries, asked, owners)

    def check(self, points: Points, name: str, first: int = 0) -> None:
        """Raise ValueError if the metric is undefined for one of the points, whose rows are counted from `first`."""
        return

    def likeness(self, points: Points) -> np.ndarray:
        """A row for each point. Points whose rows are equal tie for every query."""
        return points.values

    @abstractmethod
    def _pairs(
        self,
        sites: Points,
        named: np.ndarray,
        members: np.ndarray,
        queries: Points,
        asked: np.ndarray,
        owners: np.ndarray,
    ) -> AnyPairs: ...

    @abstractmethod
    def exact_keys(self, pairs: Any, chosen: np.ndarray) -> list[mpq]:
        """The keys of some pairs: the squared distance, −cos·|cos|, or minus the inner product."""

    @abstractmethod
    def reported(self, key: mpq) -> float:
        """The distance, 1 − cos or the inner product that a key stands for, rounded up to a double."""


class Euclidean(Metric):
    def _pairs(
        self,
        sites: Points,
        named: np.ndarray,
        members: np.ndarray,
        queries: Points,
        asked: np.ndarray,
        owners: np.ndarray,
    ) -> Pairs:
        near = _cloud(sites, named)
        return Pairs(near, _cloud(queries, asked, near.frame), owners, members)

    def exact_keys(self, pairs: Pairs, chosen: np.ndarray) -> list[mpq]:
        return pairs.exact_squares(chosen)

    def reported(self, key: mpq) -> float:
        return root_up(key)


def _cloud(points: Points, rows: np.ndarray, frame: Frame | None = None) -> Cloud:
    """Some rows, labelled with their places among all the points."""
    if len(points) > MAX_POINTS:
        raise ValueError(f"{len(points):,} points are past the limit of {MAX_POINTS:,}")
    cloud = Cloud.of(points.take(rows), frame)
    return replace(cloud, labels=rows.astype(np.uint32), source=None if cloud.source is None else points)


@dataclass(frozen=True)
class Product(Metric):
    kind: type[ProductPairs]

    def _pairs(
        self,
        sites: Points,
        named: np.ndarray,
        members: np.ndarray,
        queries: Points,
        asked: np.ndarray,
        owners: np.ndarray,
    ) -> ProductPairs:
        near, asking = self._vectors(sites, named, "points"), self._vectors(queries, asked, "queries")
        return self.kind.of(near, asking, owners, members)

    def _vectors(self, points: Points, rows: np.ndarray, name: str) -> Vectors:
        some = points.take(rows)
        self._refuse_zeros(some, rows, name)
        return Vectors.of(some, rows)

    def likeness(self, points: Points) -> np.ndarray:
        return self.kind.likeness(points)

    def check(self, points: Points, name: str, first: int = 0) -> None:
        step = max(1, _VALUES_AT_ONCE // points.d)
        for start in range(0, len(points), step):
            self._refuse_zeros(points.take(slice(start, start + step)), range(first + start, 2**62), name)

    def _refuse_zeros(self, points: Points, rows: np.ndarray | range, name: str) -> None:
        if self.kind is not Cosines:
            return
        zero = np.array([-x / points.scale for x in points.offset], object) if points.offset else 0
        if len(zeros := np.flatnonzero((points.values == zero).all(axis=1))):
            raise ValueError(f"{name}, row {rows[zeros[0]]}: a zero vector has no cosine")

    def exact_keys(self, pairs: ProductPairs, chosen: np.ndarray) -> list[mpq]:
        return pairs.exact_keys(chosen)

    def reported(self, key: mpq) -> float:
        return self.kind.reported(key)


EUCLIDEAN = Euclidean("euclidean", math.inf)
COSINE = Product("cosine", math.inf, Cosines)
INNER_PRODUCT = Product("inner_product", -math.inf, InnerProducts)

METRICS: dict[str, Metric] = {metric.name: metric for metric in (EUCLIDEAN, COSINE, INNER_PRODUCT)}


def metric_named(name: str) -> Metric:
    if not isinstance(name, str) or name not in METRICS:
        raise ValueError(f"metric must be one of {', '.join(METRICS)}; got {name!r}")
    return METRICS[name]
