"""`FlatIndex`: the scan of scan/scan.py, with its sites quantized once for all later queries."""

import contextlib
import math
from fractions import Fraction
from functools import partial
from typing import Any, Self

import numpy as np

from exactann.metrics.answer import Answer
from exactann.metrics.base import Metric
from exactann.metrics.matching import chosen_metric, column_order
from exactann.points.convert import as_points
from exactann.points.meaning import NO_MEANING
from exactann.points.pointset import Points
from exactann.runtime.fpmode import standard_mode
from exactann.runtime.threads import worker_count
from exactann.search import dispatch, outputs
from exactann.search.base import NearestRequest
from exactann.search.index import Index, State, WantedRanks, by_index, exact_state, listed_if_number, read_exact_state
from exactann.search.kdtree.store import SiteStore
from exactann.search.sites import FlatSites, checked_radii, searched_rows, with_absent_rows

_FLOATS = (float, np.float64, np.float32, np.float16)


class FlatIndex(Index):
    """Exact neighbours in high dimensions, such as those of embeddings. It compares each query with every point.

    Parameters
    ----------
    points : array_like of shape (n, m)
        Of any kind of number. The index keeps its own copy.
    metric, p, boxsize
        As in `knn`. The scan has filters for "euclidean", "manhattan", "chebyshev", "cosine" and "inner_product". Under
        any other metric, or in a box, the index searches a kd-tree.

    Examples
    --------
    >>> import exactann as ea
    >>> ea.FlatIndex([[1, 0, 0], [1, 1, 0]], metric="cosine")
    <FlatIndex of 2 points in 3-D>
    """

    squared_factor = Fraction(1)
    _searched: dispatch.SearchedSites

    @standard_mode
    def __init__(self, points: Any, *, metric: str | Metric | None = None, p: Any = None, boxsize: Any = None) -> None:
        given = as_points(points, allow_absent=True)
        self._own_metric = own = chosen_metric(given.meaning, NO_MEANING, metric, p, boxsize)
        given = given.in_order(column_order(given.meaning, own))
        self._meaning = given.meaning
        live, numbering = searched_rows(given, own, "points")
        if own.can_scan:
            self._searched = FlatSites(live.take(np.arange(len(live))), numbering, is_index=True)  # a copy, by row
        else:
            self._searched = SiteStore(own.cloud(live), numbering)

    @property
    def n(self) -> int:
        """The number of points. Absent rows count too."""
        return self._searched.n

    @property
    def m(self) -> int:
        """Their dimension."""
        return self._searched.d

    @property
    def metric(self) -> str:
        """The name of the metric."""
        return self._own_metric.name

    @property
    @standard_mode
    def data(self) -> np.ndarray:
        """A copy of the points: float64 if that loses nothing, else exact. An absent point's row is NaN."""
        live = self._searched.live_points().exact_array()
        if len(live) < self.n and live.dtype.kind != "f":
            live = live.astype(object)
        return self._searched.numbering.by_index(live, math.nan)

    @standard_mode
    def query(self, x: Any, k: Any = 1, *, workers: int | None = 1) -> tuple[Any, Any]:
        """Find the k nearest points, in order of (exact distance, index).

        Parameters
        ----------
        x : array_like of shape (..., m)
        k : int or sequence of int
            How many neighbours; or which ranks, counted from 1. The scalar 1 drops the last axis of the answer.
        workers : int
            The number of threads, or −1 for all cores.

        Returns
        -------
        distances, indices : ndarray of shape (..., k)
            As `knn` reports them.

        Examples
        --------
        >>> import exactann as ea
        >>> ea.FlatIndex([[0, 2], [-1, 0], [3, 0]], metric="cosine").query([1, 0], k=2)
        (array([0., 1.]), array([2, 0]))
        """
        if found := self._small_nearest(x, k, workers):
            return WantedRanks(k, None).shaped(found, x.shape[:-1])
        sites, metric, (given, shape) = self._searched, self._own_metric, self._as_batch(listed_if_number(x, self.m))
        (queries, rows), ranks = searched_rows(given, metric, "queries"), WantedRanks.of(k).among(sites.live)
        distances, labels = dispatch.k_nearest(sites, queries, NearestRequest(ranks.k), metric, workers)
        return ranks.shaped(by_index(Answer(distances, sites.indices_of(labels)), rows, self.n, metric), shape)

    @standard_mode
    def query_ball_point(
        self, x: Any, r: Any, *, workers: int | None = 1, return_sorted: bool | None = None, return_length: bool = False
    ) -> Any:
        """Find the points in closed balls. The inner product has none.

        Parameters
        ----------
        x : array_like of shape (..., m)
        r : number or array_like of shape (...)
            One radius for all, or one for each point of x.
        workers : int
        return_sorted
            This changes nothing: the lists are always sorted.
        return_length : bool
            Count the points, and do not list them.

        Returns
        -------
        list of int, or an object array of lists
            The indices for each point of x; or their numbers.

        Examples
        --------
        >>> import exactann as ea
        >>> ea.FlatIndex([[0, 2], [-1, 0], [3, 0]], metric="cosine").query_ball_point([1, 0], 1)
        [0, 2]
        """
        if type(r) in _FLOATS and (labels := self._small_call("ball", "ball", x, float(r), workers)) is not None:
            ball = np.intp(len(labels)) if return_length else self._searched.indices_of(labels).tolist()
            return ball if x.ndim == 1 else np.fromiter([ball], np.intp if return_length else object)
        sites, metric, (given, shape) = self._searched, self._own_metric, self._as_batch(listed_if_number(x, self.m))
        queries, rows = searched_rows(given, metric, "queries")
        radii, as_lists = checked_radii(r, shape, metric, rows), partial(outputs.sorted_lists, sites.numbering)
        found = dispatch.in_balls(sites, queries, radii, as_lists, metric, workers)
        pieces = [(rows.indices(asking), lists) for asking, lists in found]
        if not return_length:
            return outputs.gathered(pieces, shape)
        sizes = np.zeros(len(given), np.intp)
        for asking, lists in pieces:
            sizes[asking] = lists.sizes
        return sizes.reshape(shape)[()]

    def _small_nearest(self, x: Any, k: Any, workers: Any) -> Answer | None:
        """What `knn` gives for one point of plain floats; or None, if x must be treated as a batch."""
        found = type(k) is int and self._small_call("nearest", "nearest", x, k, workers)
        return Answer(found[0][None], self._searched.indices_of(found[1])[None]) if found else None

    def _small_ball(self, x: Any, radius: Any, workers: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """The same for `within`."""
        found = type(radius) in _FLOATS and self._small_call("ball", "ranked_ball", x, float(radius), workers)
        return (np.array([0, len(found[1])]), self._searched.indices_of(found[1]), found[0]) if found else None

    def _small_call(self, question: str, method: str, x: Any, size: float, workers: Any) -> Any:
        sites = self._searched
        if sites.quantized is None or question not in sites.quantized.answered or type(x) is not np.ndarray:
            return None
        if x.size != sites.d or x.shape not in ((x.size,), (1, x.size)) or x.dtype.type not in _FLOATS:
            return None
        worker_count(workers)
        return sites.quantized.small_call(method, x.ravel(), size)

    def _reading(self, queries: float = 0) -> contextlib.AbstractContextManager[dispatch.SearchedSites]:
        """As in `KDTree`, but these sites never change."""
        return contextlib.nullcontext(self._searched)

    def _described_points(self) -> Points:
        sites = self._searched
        return with_absent_rows(sites.live_points(), sites.live_indices(), sites.n, self._own_meaning())

    def _points_at(self, indices: np.ndarray) -> Points:
        labels = self._searched.numbering.labels(indices)
        if (labels < 0).any():
            raise ValueError(f"index {indices[labels < 0][0]} is that of an absent row")
        return self._searched.live_points().take(labels)

    def _stored(self) -> tuple[Points, State]:
        sites = self._searched
        return sites.live_points(), exact_state(self._own_metric, sites.live_indices(), sites.n)

    @classmethod
    def _restore(cls, points: Points, state: State) -> Self:
        keywords, numbering = read_exact_state(state, len(points))
        index = super()._restore(points, keywords)
        index._searched.numbering = numbering
        return index
