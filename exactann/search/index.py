"""What every index has in common: its points and their meaning, the checks on its input, and its stored state.

An exact index, `KDTree` or `FlatIndex`, passes its queries to `dispatch.py`. A `NearIndex` has a search of its own,
which proposes candidates among the sites of a `Cloud`, and leaves the decisions to `Pairs`.
"""

import functools
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import fraction, positive_integer
from exactann.metrics.answer import Answer, blank_answer
from exactann.metrics.base import Metric
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.matching import matched_to_index
from exactann.metrics.pairs import Pairs
from exactann.metrics.registry import as_keywords
from exactann.points.cloud import Cloud
from exactann.points.convert import as_batch, as_point, unmasked
from exactann.points.meaning import NO_MEANING, Meaning
from exactann.points.pointset import Points
from exactann.runtime.fpmode import standard_mode
from exactann.runtime.locks import CachesAttributes
from exactann.runtime.threads import share
from exactann.search.sites import UNBROKEN, Numbering, present

State = dict[str, str | int | np.ndarray]

MAX_BYTES = 2**32
"""The default of `max_bytes`, for each index that takes it."""


class Index(CachesAttributes, ABC):
    """n points in m dimensions, ready for queries."""

    _sites: Cloud
    _own_metric: Metric = EUCLIDEAN
    _meaning = NO_MEANING  # of the points as they were given, but with the columns in the index's order
    squared_factor: Fraction
    """The F² for which every answer has distance² ≤ F²·(nearest distance)²."""

    @property
    def n(self) -> int:
        """The number of points."""
        return len(self._sites)

    @property
    def m(self) -> int:
        """Their dimension."""
        return self._sites.d

    @property
    def points(self) -> Points:
        """A copy of the points, in the order given. It remembers their names, and the index's metric and box."""
        return self._described_points().copy()

    def _described_points(self) -> Points:
        """`points`, without the copy."""
        return self._sites.points().described(self._own_meaning())

    def _own_meaning(self) -> Meaning:
        metric = self._own_metric
        p = metric.p if metric.name == "minkowski" else None
        return replace(self._meaning, metric=metric.name, p=p, boxsize=metric.box_for(self.m), path="")

    def _adopt(self, points: Points) -> Points:
        """Remember what the points mean, and give them bare."""
        self._meaning = points.meaning
        return points.bare()

    @functools.cached_property
    @standard_mode
    def data(self) -> np.ndarray:
        """The points as a read-only array: float64 if that loses nothing, and otherwise of their exact values."""
        array = self._sites.points().exact_array()
        array.flags.writeable = False
        return array

    @abstractmethod
    def query(self, x: Any) -> tuple[Any, Any]:
        """(distances, indices) of a neighbour of each point of x."""

    @standard_mode
    def squared_distances(self, x: Any, indices: Any) -> Any:
        """Give the exact squared Euclidean distances from x to the points that `query` named.

        Parameters
        ----------
        x : array_like of shape (..., m)
        indices : array_like of int, of shape (...) or (..., k)

        Returns
        -------
        Fraction, or an object array of them shaped like `indices`
            A missing neighbour, index n, is at infinity.

        Examples
        --------
        >>> import exactann as ea
        >>> ea.KDTree([["1/3", 1]]).squared_distances([0, 0], 0)
        Fraction(10, 9)
        """
        metric, (queries, shape) = self._euclidean_metric(), self._as_batch(x)
        indices = np.asarray(unmasked(indices, "indices"))
        if indices.size and (indices.dtype.kind not in "iu" or indices.min() < 0 or indices.max() > self.n):
            raise ValueError(f"indices must be integers from 0 to {self.n}")
        if indices.shape[: len(shape)] != shape:
            raise ValueError(f"indices of shape {indices.shape} do not match queries of shape {shape}")
        squares, flat = np.full(indices.size, math.inf, object), indices.ravel().astype(np.intp)
        is_asked = np.repeat(~queries.absent, indices.size // max(1, len(queries)))
        found = np.flatnonzero((flat < self.n) & is_asked)
        if len(found):
            their_queries = queries.take(found // (indices.size // len(queries))).bare()
            named = self._points_at(flat[found])
            squares[found] = [fraction(square) for square in metric.exact_keys(named, their_queries)]
        return squares.reshape(indices.shape)[()]

    def _as_batch(self, x: Any, name: str = "queries") -> tuple[Points, tuple[int, ...]]:
        """The rows of x, with their columns in the index's order, and the shape of the batch. Some may be absent."""
        points, shape = as_batch(x, self.m, name, allow_absent=True)
        if points.meaning is not NO_MEANING:
            points = matched_to_index(points, self._own_metric, self._meaning)
        return points, shape

    def _as_point(self, q: Any, rule: str) -> Points:
        return matched_to_index(as_point(q, rule, self.m), self._own_metric, self._meaning).bare()

    def _euclidean_metric(self) -> Metric:
        if self._own_metric.p != 2:
            raise ValueError(f"squared distances are Euclidean, and this index's metric is {self._own_metric.name}")
        return self._own_metric

    def _points_at(self, indices: np.ndarray) -> Points:
        return self._sites.points(self._positions[indices])

    @functools.cached_property
    def _positions(self) -> np.ndarray:
        return self._sites.positions()

    def _stored(self) -> tuple[Points, State]:
        """The arguments of `_restore`."""
        return self._sites.points(), self._state()

    def _state(self) -> State:
        """What `_restore` needs besides the points. Stored files hold this, so its meaning must never change."""
        return {}

    @classmethod
    def _restore(cls, points: Points, state: State) -> Self:
        """An index that answers as the stored one did. By default, the state is the constructor's arguments."""
        build: Any = cls
        return build(points, **state)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.n:,} points in {self.m}-D>"


def shaped(distances: np.ndarray, indices: np.ndarray, shape: tuple[int, ...]) -> tuple[Any, Any]:
    """An answer in the shape of its queries. One neighbour of one point is a float and an int."""
    return (distances.reshape(shape), indices.reshape(shape)) if shape else (distances.item(), indices.item())


class WantedRanks(NamedTuple):
    """The k of SciPy's `query`: a number of neighbours, or a list of ranks."""

    k: int  # how many neighbours to find
    columns: list[int] | None  # which of them to give, if not all

    @classmethod
    def of(cls, k: Any) -> "WantedRanks":
        if k is None:
            raise ValueError("k must be an integer or a sequence of integers; for a ball, use query_ball_point")
        if type(k) is int or np.ndim(k) == 0:
            return cls(positive_integer(k, "k"), None)
        columns = [positive_integer(rank, "k") - 1 for rank in k]
        return cls(max(columns, default=0) + 1, columns)

    def among(self, live: int) -> "WantedRanks":
        """Every rank past the last of so many points is missing, so one column serves for them all."""
        if self.columns is None:
            return self
        return WantedRanks(min(self.k, live + 1), [min(column, live) for column in self.columns])

    def shaped(self, answer: Answer, shape: tuple[int, ...]) -> tuple[Any, Any]:
        """The answer in the shape of its queries, with a last axis unless k is the number 1."""
        distances, indices = answer
        if self.columns is not None:
            distances, indices = distances[:, self.columns], indices[:, self.columns]
        if self.columns is not None or self.k > 1:
            shape = (*shape, distances.shape[1])
        return distances.reshape(shape) if shape else distances.item(), indices.reshape(shape)[()]


def listed_if_number(x: Any, d: int) -> Any:
    """As in SciPy, a bare number is a point in one dimension."""
    return [x] if d == 1 and not isinstance(x, list | tuple | Points) and np.ndim(x) == 0 else x


def by_index(found: Answer, queries: Numbering, n: int, metric: Metric) -> Answer:
    """With a row for each query's index. An absent or deleted query has no neighbours."""
    return Answer(queries.by_index(found.distances, metric.missing), queries.by_index(found.indices, n))


def exact_state(metric: Metric, live_indices: np.ndarray, n: int) -> State:
    """What a stored `KDTree` or `FlatIndex` holds besides its points."""
    words = as_keywords(metric)
    state: State = {"metric": words.pop("name"), **words}
    return state if len(live_indices) == n else state | {"n": n, "indices": live_indices.astype(np.int64)}


def read_exact_state(state: State, live: int) -> tuple[State, Numbering]:
    """From `exact_state`, the constructor's keywords and the numbering of the points."""
    keywords = {key: word for key, word in state.items() if key not in ("n", "indices")}
    if "indices" not in state:
        return keywords, UNBROKEN
    n, kept = state["n"], np.asarray(state["indices"])
    is_valid = type(n) is int and kept.dtype.kind == "i" and kept.shape == (live,)
    if not (is_valid and (np.diff(kept, prepend=-1, append=n) > 0).all()):
        raise ValueError("its indices are not valid")
    return keywords, Numbering(kept.astype(np.intp), int(n) - live)


@dataclass(frozen=True)
class Trace:
    """What one query did.

    Attributes
    ----------
    index, distance
        Its answer.
    cost : int
        The count of nodes visited and sites tested.
    steps : tuple
        In order. Each kind of index has its own kinds of step.
    """

    index: int
    distance: float
    cost: int
    steps: tuple[Any, ...]


class NearIndex(Index):
    """An index that finds one neighbour, within its `squared_factor`."""

    _least_piece = 4  # queries that are proposed for at once

    @standard_mode
    def query(self, x: Any, *, workers: int = 1) -> tuple[Any, Any]:
        """Find a near neighbour of each point, within the index's guarantee.

        Parameters
        ----------
        x : array_like of shape (..., m)
        workers : int
            The number of threads, or −1 for all cores.

        Returns
        -------
        distances, indices : ndarray of shape (...)
            Distances are rounded up. In an empty index, the neighbour is (inf, 0).

        Examples
        --------
        >>> import exactann as ea
        >>> ea.BBDTree([[3, 4], [90, 0]], "1/2").query([[0, 0]])
        (array([5.]), array([0]))
        """
        given, shape = self._as_batch(x)
        points, rows = present(given)
        queries, answer = self._place(points, workers), blank_answer(len(points), 1, self.n)

        def piece(first: int, last: int) -> None:
            if first < last:
                pairs = Pairs(EUCLIDEAN, self._sites, queries, *self._propose(queries, first, last))
                nearest = pairs if len(pairs) == last - first else pairs.nearest(1)
                labels = nearest.query_labels
                answer.distances[:, 0][labels] = nearest.distances()
                answer.indices[:, 0][labels] = nearest.site_labels

        share(piece, len(queries) if self.n else 0, workers, "searching", self._least_piece)
        return shaped(rows.by_index(answer.distances, math.inf), rows.by_index(answer.indices, self.n), shape)

    @standard_mode
    def trace(self, q: Any) -> Trace:
        """Record the steps that `query` takes for one point.

        Parameters
        ----------
        q : array_like of shape (m,)

        Returns
        -------
        Trace

        Examples
        --------
        >>> import exactann as ea
        >>> trace = ea.BBDTree([[3, 4], [90, 0]], "1/2").trace([0, 0])
        >>> trace.index, trace.distance, len(trace.steps) > 0
        (0, 5.0, True)
        """
        point = self._as_point(q, "trace takes one point")
        distance, index = self.query(q)
        cost, steps = self._trace(self._place(point, 1)) if self.n else (0, [])
        return Trace(index, distance, cost, tuple(steps))

    def _promise(self, eps: mpq) -> None:
        """State that every answer is within 1 + eps."""
        self._eps, self.eps = eps, fraction(eps)
        self.squared_factor = (1 + self.eps) ** 2

    def _place(self, queries: Points, workers: int) -> Cloud:
        """The queries in the sites' frame, in the order in which to answer them."""
        return Cloud.of(queries, self._sites.frame)

    @abstractmethod
    def _propose(self, queries: Cloud, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
        """Positions of queries and of sites, for `Pairs`. For each query in the range, the nearest is good enough."""

    @abstractmethod
    def _trace(self, query: Cloud) -> tuple[int, list[Any]]:
        """The cost and the steps of proposing for one query."""
