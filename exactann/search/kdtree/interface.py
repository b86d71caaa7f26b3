"""`KDTree`: SciPy's interface, with every answer exact and every tie broken by index."""

import functools
import math
from fractions import Fraction
from typing import Any

import numpy as np

from exactann.arithmetic.numbers import fraction, is_infinite, nearest, non_negative, positive_integer
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.metric import Metric
from exactann.metrics.names import adjusted, metric_named, spelling
from exactann.points.intake import as_batch, as_points
from exactann.points.pointset import Points
from exactann.runtime.mode import standard_mode
from exactann.search.index import Index, State, shaped
from exactann.search.kdtree import neighbours, outputs, ranges
from exactann.search.kdtree.batch import Batch
from exactann.search.kdtree.direct import DirectBall, DirectNearest, plain_doubles
from exactann.search.kdtree.sites import Sites
from exactann.search.radii import as_radii, one_radius, sorted_radii

_PLAIN_WORKERS = (1, -1, None)


class KDTree(Index):
    """Exact neighbours of n points in m dimensions. It can stand where `scipy.spatial.KDTree` stands.

    Parameters
    ----------
    data : array_like of shape (n, m)
        The points, of any kind of number. The tree keeps its own copy.
    leafsize, compact_nodes, copy_data, balanced_tree
        SciPy's tuning arguments, which change nothing here.
    boxsize : number or sequence of m numbers, optional
        The sides of a periodic box. An axis of size 0 or infinity does not wrap. Points may lie outside the box.
    metric : str, optional
        "euclidean" (the default), "manhattan", "chebyshev", "minkowski", "great_circle" or "haversine".
    p : number, optional
        Of the Minkowski distance, from 1 to infinity. Each method may ask for another.

    Examples
    --------
    >>> import exactann as ea
    >>> ea.KDTree([[0, 0], [3, 4]])
    <KDTree of 2 points in 2-D>
    """

    squared_factor = Fraction(1)

    @standard_mode
    def __init__(
        self,
        data: Any,
        leafsize: int = 10,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: Any = None,
        *,
        metric: str | None = None,
        p: Any = None,
    ) -> None:
        own = EUCLIDEAN if metric is p is boxsize is None else metric_named(metric, p, boxsize)
        if not own.is_spatial:
            raise ValueError(f"a tree cannot search by the {own.name} metric; `knn` can")
        points = as_points(data)
        if own is not EUCLIDEAN:
            own.check(points, "points")
        self._own_metric, self._m = own, points.d
        self.leafsize = positive_integer(leafsize, "leafsize")
        self._searched = Sites(own.cloud(points))
        self._sites = self._searched.cloud

    @property
    def m(self) -> int:
        """The dimension of the points."""
        return self._m

    @property
    def metric(self) -> str:
        """The name of the metric."""
        return self._own_metric.name

    @property
    def boxsize(self) -> np.ndarray | None:
        """The side of the periodic box on each axis, in the type of `data`, with 0 for an open one; or None."""
        sizes = self._own_metric.boxsize
        if sizes is None:
            return None
        are_doubles = all(size == nearest(size) for size in sizes)
        return np.resize([nearest(size) if are_doubles else fraction(size) for size in sizes], self.m)

    @property
    def mins(self) -> np.ndarray:
        """The least value of each coordinate, in the type of `data`."""
        return self._corners[0].copy()

    @property
    def maxes(self) -> np.ndarray:
        """The greatest value of each coordinate, in the type of `data`."""
        return self._corners[1].copy()

    @functools.cached_property
    @standard_mode
    def _corners(self) -> np.ndarray:
        if not self.n:
            return np.zeros((2, self.m))
        extremes = self._as_array(self._searched.extremes(self._own_metric))
        return np.stack([extremes.min(axis=0), extremes.max(axis=0)])

    @standard_mode
    def query(
        self,
        x: Any,
        k: Any = 1,
        eps: Any = 0,
        p: Any = None,
        distance_upper_bound: Any = math.inf,
        workers: int | None = 1,
    ) -> tuple[Any, Any]:
        """Find the k nearest points, in order of (exact distance, index).

        Parameters
        ----------
        x : array_like of shape (..., m)
        k : int or sequence of int
            How many neighbours; or which ranks, counted from 1. The scalar 1 drops the last axis of the answer.
        eps : number
            The neighbour at each rank may be up to 1 + eps times as far as the true one.
        p : number, optional
            Which p-norm, from 1 to infinity. By default, the tree's own metric.
        distance_upper_bound : number
            Only points strictly nearer than this count.
        workers : int
            The number of threads, or −1 for all cores.

        Returns
        -------
        distances, indices : ndarray of shape (..., k)
            Distances are rounded up. A missing neighbour is (inf, n).

        Examples
        --------
        >>> import exactann as ea
        >>> ea.KDTree([[3, 4], [5, 0], [0, 1]]).query([0, 0], k=2)
        (array([1., 5.]), array([2, 0]))
        """
        metric, eps = self._metric(p), _as_eps(eps)
        unbounded = is_infinite(distance_upper_bound)
        if type(k) is int and unbounded and not eps and workers in _PLAIN_WORKERS:
            direct = self._searched.direct(DirectNearest, metric)
            answer = direct and direct(plain_doubles(x), k)
            if answer:
                return answer
        queries, shape = as_batch(x, self.m)
        below = None if unbounded else one_radius(distance_upper_bound, (), "distance_upper_bound")
        if np.ndim(k) == 0:
            k = positive_integer(k, "k")
            answer = neighbours.nearest(self._batch(metric, queries, "nearest", workers), k, eps, below)
            return shaped(*answer, shape if k == 1 else (*shape, k))
        columns = [min(positive_integer(rank, "k") - 1, self.n) for rank in k]
        batch = self._batch(metric, queries, "nearest", workers)
        distances, indices = neighbours.nearest(batch, max(columns, default=0) + 1, eps, below)
        return shaped(distances[:, columns], indices[:, columns], (*shape, len(columns)))

    @standard_mode
    def query_ties(self, x: Any, k: int = 1, workers: int | None = 1, *, p: Any = None) -> Any:
        """Find the k nearest points, and every further one that ties with the k-th.

        Parameters
        ----------
        x : array_like of shape (..., m)
        k : int
        workers, p
            As in `query`.

        Returns
        -------
        list of int, or an object array of lists
            The indices for each point of x, in order of (exact distance, index).

        Examples
        --------
        >>> import exactann as ea
        >>> ea.KDTree([[3, 4], [5, 0], [9, 9]]).query_ties([0, 0])
        [0, 1]
        """
        queries, shape = as_batch(x, self.m)
        batch = self._batch(self._metric(p), queries, "ties", workers)
        return outputs.gathered(neighbours.with_ties(batch, positive_integer(k, "k"), outputs.lists_as_ranked), shape)

    @standard_mode
    def query_ball_point(
        self,
        x: Any,
        r: Any,
        p: Any = None,
        eps: Any = 0,
        workers: int | None = 1,
        return_sorted: bool | None = None,
        return_length: bool = False,
    ) -> Any:
        """Find the points in closed balls.

        Parameters
        ----------
        x : array_like of shape (..., m)
        r : number or array_like of shape (...)
            One radius for all, or one for each point of x.
        p : number, optional
            Which p-norm, from 1 to infinity. By default, the tree's own metric.
        eps, return_sorted
            These change nothing: the lists are always exact, and sorted.
        workers : int
        return_length : bool
            Count the points, and do not list them.

        Returns
        -------
        list of int, or an object array of lists
            The indices for each point of x; or their numbers.

        Examples
        --------
        >>> import exactann as ea
        >>> ea.KDTree([[3, 4], [6, 0], [0, 1]]).query_ball_point([0, 0], 5)
        [0, 2]
        """
        metric = self._metric(p)
        _as_eps(eps)
        if workers in _PLAIN_WORKERS:
            direct = self._searched.direct(DirectBall, metric)
            found = None if direct is None else direct(plain_doubles(x), r)
            if found is not None:
                return np.intp(len(found)) if return_length else found
        queries, shape = as_batch(x, self.m)
        radii = as_radii(r, shape, (self._searched, queries))
        if return_length:
            return ranges.ball_sizes(self._batch(metric, queries, "count", workers), radii).reshape(shape)[()]
        batch = self._batch(metric, queries, "balls", workers)
        return outputs.gathered(ranges.in_balls(batch, radii, outputs.sorted_lists), shape)

    def query_ball_tree(self, other: "KDTree", r: Any, p: Any = None, eps: Any = 0) -> list[list[int]]:
        """Find the points of another tree that are within r of each point of this one.

        Parameters
        ----------
        other : KDTree
        r : number
        p, eps
            As in `query_ball_point`.

        Returns
        -------
        list of list of int
            For each point of this tree, the sorted indices in the other.

        Examples
        --------
        >>> import exactann as ea
        >>> ea.KDTree([[0], [9]]).query_ball_tree(ea.KDTree([[1], [2]]), 1)
        [[0], []]
        """
        if np.ndim(r):
            raise ValueError("r must be one radius")
        return self._partner(other).query_ball_point(self._sites.points(), r, self._metric(p).p, eps).tolist()

    @standard_mode
    def query_pairs(self, r: Any, p: Any = None, eps: Any = 0, output_type: str = "set") -> Any:
        """Find the pairs of points that are within r of each other.

        Parameters
        ----------
        r : number
        p, eps
            As in `query_ball_point`.
        output_type : "set" or "ndarray"

        Returns
        -------
        set of tuples, or a sorted ndarray of shape (pairs, 2)
            The indices i < j.

        Examples
        --------
        >>> import exactann as ea
        >>> ea.KDTree([[0, 0], [9, 9], [3, 4]]).query_pairs(5)
        {(0, 2)}
        """
        _as_eps(eps)
        if output_type not in ("set", "ndarray"):
            raise ValueError(f"output_type must be 'set' or 'ndarray'; got {output_type!r}")
        radius = one_radius(r, (self._searched, self._searched))
        pieces = ranges.close_pairs(self._batch(self._metric(p), None, "balls", 1), radius, outputs.pair_codes)
        return outputs.pair_array(pieces) if output_type == "ndarray" else outputs.pair_set(pieces, self.n)

    @standard_mode
    def count_neighbors(
        self, other: "KDTree", r: Any, p: Any = None, weights: Any = None, cumulative: bool = True
    ) -> Any:
        """Count the pairs, one point from each tree, that are within r.

        Parameters
        ----------
        other : KDTree
        r : number or sequence of numbers
        p : number, optional
            Which p-norm, from 1 to infinity. By default, the tree's own metric.
        weights : array_like, or a tuple of two, optional
            A pair counts as the product of its points' weights, summed in floating point. One array will do for a tree
            against itself.
        cumulative : bool
            If False, each radius leaves out the pairs of the one before, and the radii must not decrease.

        Returns
        -------
        number, or an ndarray with one for each radius

        Examples
        --------
        >>> import exactann as ea
        >>> ea.KDTree([[0], [1]]).count_neighbors(ea.KDTree([[1], [3]]), [0, 2])
        array([1, 3])
        """
        if np.ndim(r) > 1:
            raise ValueError("r must be one radius or a list of them")
        other = self._partner(other)
        radii, places = sorted_radii(as_radii(r, np.shape(r), (self._searched, other._searched)))
        if not cumulative and (np.diff(places) < 0).any():
            raise ValueError("r must not decrease when cumulative is False")
        both = self._weights(other, weights)
        bins = ranges.histogram(self._metric(p), self._searched, other._searched, radii, both)
        is_repeat = np.diff(places, prepend=-1) == 0
        totals = np.cumsum(bins)[places] if cumulative else np.where(is_repeat, 0, bins[places])
        return totals if np.ndim(r) else totals.item() if both is None else totals[0]

    @standard_mode
    def sparse_distance_matrix(
        self, other: "KDTree", max_distance: Any, p: Any = None, output_type: str = "dok_matrix"
    ) -> Any:
        """Measure the pairs, one point from each tree, that are within a distance.

        Parameters
        ----------
        other : KDTree
        max_distance : number
        p : number, optional
            Which p-norm, from 1 to infinity. By default, the tree's own metric.
        output_type : "dok_matrix", "coo_matrix", "dok_array", "coo_array", "dict" or "ndarray"
            The last has the fields i, j and v.

        Returns
        -------
        The distances, rounded up, with a row for each point of this tree and a column for each of the other's.

        Examples
        --------
        >>> import exactann as ea
        >>> ea.KDTree([[0, 0]]).sparse_distance_matrix(ea.KDTree([[9, 9], [3, 4]]), 5, output_type="dict")
        {(0, 1): 5.0}
        """
        if output_type not in outputs.MATRIX_TYPES:
            raise ValueError(f"unknown output_type {output_type!r}")
        other = self._partner(other)
        radius = one_radius(max_distance, (self._searched, other._searched))
        batch = other._batch(self._metric(p), self._sites.points(), "balls", 1)
        return outputs.matrix(ranges.in_balls(batch, radius, outputs.entries), (self.n, other.n), output_type)

    def _metric(self, p: Any) -> Metric:
        return self._own_metric if p is None else adjusted(self._own_metric, p=p)

    def _state(self) -> State:
        return {"metric" if key == "name" else key: word for key, word in spelling(self._own_metric).items()}

    def _batch(self, metric: Metric, queries: Points | None, job: str, workers: int | None) -> Batch:
        if queries is not None:
            metric.check(queries, "queries")
        return Batch.of(metric, self._searched, queries, job, workers)

    def _partner(self, other: "KDTree") -> "KDTree":
        if not isinstance(other, KDTree):
            raise TypeError(f"the other tree must be an exactann.KDTree, not {type(other).__name__}")
        if other.m != self.m:
            raise ValueError(f"the trees have different dimensions, {self.m} and {other.m}")
        if not self._own_metric.shares_clouds_with(other._own_metric):
            raise ValueError("the two trees must have the same box, or be on the globe in the same units")
        return other

    def _weights(self, other: "KDTree", weights: Any) -> ranges.PointWeights | None:
        if not isinstance(weights, tuple):
            if weights is not None and other is not self:
                raise ValueError("two different trees need a tuple of two arrays of weights")
            weights = weights, weights
        if all(given is None for given in weights):
            return None
        both = []
        for tree, given in zip((self, other), weights, strict=True):
            both.append(np.ones(tree.n) if given is None else np.asarray(given, np.float64))
            if both[-1].shape != (tree.n,):
                raise ValueError(f"weights of shape {both[-1].shape} do not match a tree of {tree.n} points")
        return ranges.PointWeights(*both)


def _as_eps(eps: Any) -> Any:
    return 0 if type(eps) in (int, float) and not eps else non_negative(eps, "eps")
