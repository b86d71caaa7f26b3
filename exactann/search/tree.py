"""`KDTree`: SciPy's interface, with every answer exact and every tie broken by index.

A node is split at the midpoint of its box's widest side. If all its points fall on one side, the box is first shrunk
to fit them, which serves the same end as the sliding-midpoint rule. A leaf holds up to 32 points. `kdtree/build.py` has
the details, and `kdtree/traverse.py` describes the arrays.

This class checks arguments and shapes answers. It holds its points in a `SiteStore`, and passes each query to
`dispatch.py`. Sites that have never been updated are read with no lock. Others are read and written under the tree's.

References:
    J. L. Bentley, "Multidimensional binary search trees used for associative searching", CACM 18 (1975).
    S. Maneewongvatana and D. M. Mount, "It's okay to be skinny, if your friends are fat" (1999).
"""

import contextlib
import math
import sys
import threading
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from operator import methodcaller
from typing import Any, Self

import numpy as np

from exactann.arithmetic.numbers import fraction, is_infinite, non_negative, positive_integer, round_to_nearest
from exactann.metrics.answer import Answer
from exactann.metrics.base import Metric
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.matching import check_same_system, chosen_metric, column_order, order_for_index
from exactann.metrics.radii import Radii
from exactann.metrics.registry import adjusted
from exactann.points.convert import as_points, unmasked
from exactann.points.meaning import NO_MEANING
from exactann.points.pointset import Points
from exactann.runtime.fpmode import is_standard, standard_mode
from exactann.runtime.locks import wait_for_at_fork
from exactann.runtime.threads import worker_count
from exactann.search import dispatch, outputs
from exactann.search.base import DistanceLimit, NearestRequest, PointWeights, Search
from exactann.search.brute import Job
from exactann.search.index import Index, State, WantedRanks, by_index, exact_state, listed_if_number, read_exact_state
from exactann.search.kdtree import update
from exactann.search.kdtree.intake import Intake
from exactann.search.kdtree.small_balls import LISTS, MOST_SITES_ASKING, PAIRS, SIZES, TOTAL, SmallBall
from exactann.search.kdtree.small_calls import SmallCall
from exactann.search.kdtree.small_nearest import SmallNearest
from exactann.search.kdtree.store import SiteStore
from exactann.search.sites import checked_radii, present, with_absent_rows

_PLAIN_WORKERS = (1, -1, None)
_PLAIN_NUMBERS = (int, float)
_PLAIN_INTEGERS = (int, np.intp)


class KDTree(Index):
    """Exact neighbours of n points in m dimensions. It can stand where `scipy.spatial.KDTree` stands.

    Parameters
    ----------
    data : array_like of shape (n, m)
        The points, of any kind of number. The tree keeps its own copy, and their columns' names.
    leafsize, compact_nodes, copy_data, balanced_tree
        SciPy's tuning arguments, which change nothing here.
    boxsize : number or sequence of m numbers, optional
        The sides of a periodic box. An axis of size 0 or infinity does not wrap. Points may lie outside the box.
    metric : str, optional
        "euclidean", "manhattan", "chebyshev", "minkowski", "great_circle" or "haversine". The default metric and box
        are those that the points' file is meant for, or else Euclidean distance.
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
        metric: str | Metric | None = None,
        p: Any = None,
    ) -> None:
        points = as_points(data, allow_absent=True)
        own = chosen_metric(points.meaning, NO_MEANING, metric, p, boxsize)
        if not own.is_spatial:
            raise ValueError(f"a tree cannot search by the {own.name} metric; `knn` and `FlatIndex` can")
        self.leafsize = positive_integer(leafsize, "leafsize")
        points = points.in_order(column_order(points.meaning, own))
        if own is not EUCLIDEAN:
            own.check(points, "points")
        self._own_metric = own
        self._m = points.d
        self._meaning = points.meaning
        live, numbering = present(points)
        self._searched = SiteStore(own.cloud(live), numbering)
        self._lock = threading.Lock()

    @property
    def n(self) -> int:
        """The number of indices given so far. Deleted points count too."""
        sites = self._searched
        if not sites.is_changing:
            return sites.n
        with self._lock:
            return self._searched.n

    @property
    def m(self) -> int:
        """The dimension of the points."""
        return self._m

    @property
    def metric(self) -> str:
        """The name of the metric."""
        return self._own_metric.name

    @property
    @standard_mode
    def boxsize(self) -> np.ndarray | None:
        """The side of the periodic box on each axis, with 0 for an open one, as floats or else `Fraction`s; or None."""
        sizes = self._own_metric.boxsize
        if sizes is None:
            return None
        are_doubles = all(size == round_to_nearest(size) for size in sizes)
        return np.resize(
            np.array([round_to_nearest(size) if are_doubles else fraction(size) for size in sizes]), self.m
        )

    @property
    def deleted(self) -> np.ndarray:
        """n booleans, True for each point that has been deleted, or whose row was absent from the start."""
        with self._reading() as sites:
            mask = np.ones(sites.n, bool)
            mask[sites.live_indices()] = False
        return mask

    @property
    @standard_mode
    def data(self) -> np.ndarray:
        """The points as a read-only array: float64 if that loses nothing, else exact. A deleted point's row is NaN."""
        with self._reading() as sites:
            if sites.as_array is None:
                array = live = sites.live_points().exact_array()
                if sites.live < sites.n:
                    array = np.full((sites.n, self.m), math.nan, live.dtype if live.dtype.kind == "f" else object)
                    array[sites.live_indices()] = live
                array.flags.writeable = False
                sites.as_array = array
            return sites.as_array

    @property
    @standard_mode
    def mins(self) -> np.ndarray:
        """The least value of each coordinate, in the type of `data`."""
        return self._extremes().min(axis=0)

    @property
    @standard_mode
    def maxes(self) -> np.ndarray:
        """The greatest value of each coordinate, in the type of `data`."""
        return self._extremes().max(axis=0)

    def _extremes(self) -> np.ndarray:
        with self._reading() as sites:
            if sites.outermost is None and sites.live:
                sites.outermost = sites.extremes(self._own_metric).exact_array()
            return np.zeros((1, self.m)) if sites.outermost is None else sites.outermost

    @property
    @standard_mode
    def size(self) -> int:
        """The number of nodes."""
        return len(self._settled().tree.arrays.nodes)

    @property
    @standard_mode
    def indices(self) -> np.ndarray:
        """The indices of the points, in the order of the leaves."""
        sites = self._settled()
        return sites.numbering.indices(sites.tree.sites.labels.astype(np.intp))

    def query(
        self,
        x: Any,
        k: Any = 1,
        eps: Any = 0,
        p: Any = None,
        distance_upper_bound: Any = math.inf,
        workers: int | None = 1,
        *,
        exclude: Any = None,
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
        exclude : array_like of n booleans, optional
            A point that is marked True is left out.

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
        if type(k) in _PLAIN_INTEGERS and type(eps) in _PLAIN_NUMBERS:
            found = self._small_call(SmallNearest, x, p, workers, (k, eps, distance_upper_bound, exclude, False))
            if found:
                return found
        return self._query_batch(x, k, eps, p, distance_upper_bound, workers, exclude)

    @standard_mode
    def _query_batch(
        self, x: Any, k: Any, eps: Any, p: Any, distance_upper_bound: Any, workers: int | None, exclude: Any
    ) -> tuple[Any, Any]:
        eps, ranks = non_negative(eps, "eps"), WantedRanks.of(k)  # before the queries are checked, as in SciPy
        metric, (given, shape) = self._metric(p), self._as_batch(x)
        queries, rows = present(given)
        limit = None
        if not is_infinite(distance_upper_bound):
            limit = DistanceLimit(Radii.of(distance_upper_bound, (), "distance_upper_bound", metric.name), False)
        with self._reading(len(queries)) as sites:
            ranks, excluded = ranks.among(sites.live), sites.mask_by_label(exclude)
            found = dispatch.k_nearest(sites, queries, NearestRequest(ranks.k, limit, eps), metric, workers, excluded)
            answer = by_index(Answer(found.distances, sites.indices_of(found.indices)), rows, sites.n, metric)
        return ranks.shaped(answer, shape)

    @standard_mode
    def query_ties(self, x: Any, k: int = 1, workers: int | None = 1, *, p: Any = None, exclude: Any = None) -> Any:
        """Find the k nearest points, and every further one that ties with the k-th.

        Parameters
        ----------
        x : array_like of shape (..., m)
        k : int
        workers, p, exclude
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
        metric, k, (given, shape) = self._metric(p), positive_integer(k, "k"), self._as_batch(x)
        queries, rows = present(given)
        with self._reading(len(queries)) as sites:
            ask = methodcaller("with_ties", k, partial(outputs.lists_as_ranked, sites.numbering))
            excluded = sites.mask_by_label(exclude)
            pieces = dispatch.tree_or_brute_force(ask, Job("ties", k), sites, queries, metric, workers, excluded)
        return outputs.gathered([(rows.indices(asking), lists) for asking, lists in pieces], shape)

    def query_ball_point(
        self,
        x: Any,
        r: Any,
        p: Any = None,
        eps: Any = 0,
        workers: int | None = 1,
        return_sorted: bool | None = None,
        return_length: bool = False,
        *,
        exclude: Any = None,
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
        exclude : array_like of n booleans, optional
            A point that is marked True is left out.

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
        if type(eps) is not int or eps:
            _check_eps(eps)
        found = self._small_call(SmallBall, x, p, workers, (r, exclude, SIZES if return_length else LISTS))
        return self._query_balls(x, r, p, workers, return_length, exclude) if found is None else found

    @standard_mode
    def _query_balls(self, x: Any, r: Any, p: Any, workers: int | None, return_length: bool, exclude: Any) -> Any:
        metric, (given, shape) = self._metric(p), self._as_batch(x)
        queries, rows = present(given)
        with self._reading(len(queries)) as sites:
            radii, excluded = checked_radii(r, shape, metric, rows), sites.mask_by_label(exclude)
            if return_length:
                ask, job = methodcaller("ball_sizes", radii), Job("count", radii=radii)
                sizes = dispatch.tree_or_brute_force(ask, job, sites, queries, metric, workers, excluded)
                return rows.by_index(sizes, 0).reshape(shape)[()]
            as_lists = partial(outputs.sorted_lists, sites.numbering)
            pieces = dispatch.in_balls(sites, queries, radii, as_lists, metric, workers, excluded)
        return outputs.gathered([(rows.indices(asking), lists) for asking, lists in pieces], shape)

    @standard_mode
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
        _check_eps(eps)
        metric, (own, others) = self._metric(p), self._with_partner(other)
        radius, as_lists = checked_radii(r, (), metric), partial(outputs.sorted_lists, others.numbering)
        pieces = dispatch.in_balls(others, own.live_points(), radius, as_lists, metric, workers=1)
        renumbered = [(own.indices_of(rows), lists) for rows, lists in pieces]
        return outputs.gathered(renumbered, (own.n,)).tolist()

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
        _check_eps(eps)
        if output_type not in ("set", "ndarray"):
            raise ValueError(f"output_type must be 'set' or 'ndarray'; got {output_type!r}")
        metric, sites = self._metric(p), self._settled()
        labels = self._small_join(sites, sites, metric, r, PAIRS)
        if labels is None:
            radius = checked_radii(r, (), metric)

            def ask(search: Search) -> np.ndarray:
                found = outputs.SortedPairs(sites.count)
                search.close_pairs(radius, found.add)
                return found.array()

            labels = dispatch.tree_or_brute_force(ask, Job("balls", radii=radius), sites, None, metric)
        pairs = sites.indices_of(labels)
        return pairs if output_type == "ndarray" else outputs.pair_set(pairs)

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
        metric, (own, others) = self._metric(p), self._with_partner(other)
        if weights is None and (total := self._small_join(others, own, metric, r, TOTAL)) is not None:
            return total
        radii, places = checked_radii(r, np.shape(r), metric).distinct()
        if not cumulative and (np.diff(places) < 0).any():
            raise ValueError("r must not decrease when cumulative is False")
        both = _weights(own, others, weights)
        job = Job("count", radii=radii, are_bins=True)
        bins = dispatch.tree_or_brute_force(methodcaller("histogram", radii, both), job, others, own, metric)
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
        metric, (own, others) = self._metric(p), self._with_partner(other)
        radius = checked_radii(max_distance, (), metric)
        measured = partial(outputs.measured_lists, outputs.Arena(), by_label=True)
        pieces = dispatch.in_balls(others, own.live_points(), radius, measured, metric, workers=1, measures=True)
        return outputs.matrix(pieces, own, others, output_type)

    @standard_mode
    def insert(self, points: Any) -> Any:
        """Add points to the tree.

        Parameters
        ----------
        points : array_like of shape (..., m)
            Of any kind of number, whatever the tree holds so far.

        Returns
        -------
        ndarray of shape (...)
            Their indices, which continue from `n`.

        Examples
        --------
        >>> import exactann as ea
        >>> tree = ea.KDTree([[0, 0], [9, 9]])
        >>> tree.insert([[5, 5], ["1/3", 2**70]])
        array([2, 3])
        >>> tree.query([[5, 6]])
        (array([1.]), array([2]))
        """
        with self._lock:
            sites = self._searched
            if isinstance(sites, update.ChangingSites):
                reading = (sites.intake or self._new_intake(sites)).read(points)
                if reading is not None and sites.insert_one(reading):
                    return np.intp(sites.n - 1) if reading[0].ndim == 1 else np.array([sites.n - 1])
        new, shape = self._as_batch(points, "points")
        wait_for_at_fork(self._lock)
        with self._lock:
            sites, first = self._searched, self._searched.n
            if new.has_absent_rows:
                self._searched = update.rebuilt(sites, self._own_metric, adding=new)
            else:
                self._searched = update.inserted(sites, new.bare(), self._own_metric)
        return np.arange(first, first + len(new)).reshape(shape)[()]

    @standard_mode
    def delete(self, indices: Any) -> None:
        """Remove points for good. No index is used again, and `n` does not fall.

        Parameters
        ----------
        indices : int or array_like of int
            If one is unknown, deleted already or given twice, this raises `ValueError` and removes nothing.

        Examples
        --------
        >>> import exactann as ea
        >>> tree = ea.KDTree([[0], [1], [5]])
        >>> tree.delete([1])
        >>> tree.query([1], k=3)
        (array([ 1.,  4., inf]), array([0, 2, 3]))
        """
        given = np.asarray(list(indices) if isinstance(indices, set | frozenset) else unmasked(indices, "indices"))
        if given.size and given.dtype.kind not in "iu":
            raise ValueError(f"indices must be integers; got {given.dtype}")
        given = np.sort(given, axis=None)
        if (repeats := given[1:][given[1:] == given[:-1]]).size:
            raise ValueError(f"index {repeats[0]} is given twice")
        wait_for_at_fork(self._lock)
        with self._lock:
            sites = self._searched
            self._searched = update.deleted(sites, sites.labels_of(given), self._own_metric)

    def _small_call(self, kind: type[SmallCall], x: Any, p: Any, workers: Any, question: tuple) -> Any:
        """The answer for a few points; or None, if they must be treated as a batch.

        `standard_mode` would add an eighth to the time of one query, so in any other mode it leaves them to a batch.
        """
        if (p is not None and type(p) not in _PLAIN_NUMBERS) or not is_standard():
            return None
        sites = self._searched
        reading = (sites.intake or self._new_intake(sites)).read(x)
        if reading is None:
            return None
        if workers not in _PLAIN_WORKERS:
            worker_count(workers)
        call = sites.small_calls.get((kind, p)) or dispatch.new_small_call(sites, kind, p, self._metric(p))
        if call is None:
            return None
        if not sites.is_changing:
            return call.answer(sites, reading, question)
        with self._lock:
            return call.answer(sites, reading, question) if sites is self._searched else None

    def _small_join(self, sites: SiteStore, asking: SiteStore, metric: Metric, r: Any, form: int) -> Any:
        """The same for the pairs between two small sets of settled sites."""
        is_small = 0 < asking.live <= MOST_SITES_ASKING and 0 < sites.live <= MOST_SITES_ASKING
        if not is_small or asking.cloud.frame != sites.cloud.frame:
            return None
        p = metric.p  # the sites may be another tree's, for which a p of None names that tree's own norm
        call = sites.small_calls.get((SmallBall, p)) or dispatch.new_small_call(sites, SmallBall, p, metric)
        return call and call.answer_sites(sites, asking, r, form)

    def _new_intake(self, sites: SiteStore) -> Intake:
        return dispatch.new_intake(sites, partial(order_for_index, self._own_metric, self._meaning))

    def _with_partner(self, other: Any) -> tuple[SiteStore, SiteStore]:
        """This tree's sites and another's, which may be SciPy's. As there, this tree's box serves for both."""
        own, metric = self._settled(), self._own_metric
        if other is self:
            return own, own
        if not isinstance(other, KDTree) and _is_scipys(other):
            other = KDTree(other.data, boxsize=other.boxsize)
        if not isinstance(other, KDTree):
            raise TypeError(f"the other tree must be a KDTree, of exactann or of SciPy, not {type(other).__name__}")
        if other.m != self.m:
            raise ValueError(f"the trees have different dimensions, {self.m} and {other.m}")
        shares_clouds = metric.shares_clouds_with(other._own_metric)
        if not shares_clouds and (other._own_metric.p is None or metric.p is None):
            raise ValueError(f"the trees have different metrics, {self.metric} and {other.metric}")
        check_same_system(self._meaning, other._meaning)
        others = other._settled()
        order = None if metric.p is None else column_order(other._meaning, metric, self._meaning)
        if shares_clouds and order is None:
            return own, others
        theirs = other._own_meaning().with_columns(order or range(self.m))
        if theirs.boxsize not in (None, metric.box_for(self.m)):
            raise ValueError(f"the trees have different boxes, {self.boxsize} and {other.boxsize}")
        return own, SiteStore(metric.cloud(others.live_points().in_order(order)), others.numbering)

    def _described_points(self) -> Points:
        """With a row for each index. That of a deleted point is absent."""
        with self._reading() as sites:
            return with_absent_rows(sites.live_points(), sites.live_indices(), sites.n, self._own_meaning())

    def _metric(self, p: Any) -> Metric:
        return self._own_metric if p is None else adjusted(self._own_metric, p=p)

    def _as_batch(self, x: Any, name: str = "queries") -> tuple[Points, tuple[int, ...]]:
        points, shape = super()._as_batch(listed_if_number(x, self._m), name)
        if self._own_metric is not EUCLIDEAN:
            self._own_metric.check(points, name)
        return points, shape

    @contextlib.contextmanager
    def _reading(self, queries: float = 0) -> Iterator[SiteStore]:
        """The sites, which no update changes inside this block, for a job of so many queries."""
        sites = self._searched
        if sites.is_changing:
            with self._lock:
                sites = self._searched
                if isinstance(sites, update.ChangingSites):
                    if not sites.repays_rebuilding(queries):
                        yield sites
                        return
                    sites = self._searched = update.rebuilt(sites, self._own_metric)
        yield sites

    def _settled(self) -> SiteStore:
        """The points as sites that never change, and whose labels are all live. After an update, that takes a build."""
        if not (sites := self._searched).is_changing:
            return sites
        with self._reading(math.inf) as sites:
            return sites

    def _points_at(self, indices: np.ndarray) -> Points:
        with self._reading() as sites:
            return sites.points(sites.labels_of(indices))

    def _stored(self) -> tuple[Points, State]:
        with self._reading() as sites:
            return sites.live_points(), exact_state(self._own_metric, sites.live_indices(), sites.n)

    @classmethod
    def _restore(cls, points: Points, state: State) -> Self:
        keywords, numbering = read_exact_state(state, len(points))
        tree = super()._restore(points, keywords)
        tree._searched.numbering = numbering
        return tree

    @standard_mode
    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_searched": self._settled(), "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self._searched.live:,} points in {self.m}-D>"


cKDTree = KDTree
"""The same tree, under SciPy's other name."""


def _is_scipys(tree: Any) -> bool:
    return isinstance(tree, getattr(sys.modules.get("scipy.spatial"), "cKDTree", ()))


def _weights(own: SiteStore, others: SiteStore, weights: Any) -> PointWeights | None:
    if not isinstance(weights, tuple):
        if weights is not None and others is not own:
            raise ValueError("two different trees need a tuple of two arrays of weights")
        weights = weights, weights
    if all(given is None for given in weights):
        return None
    both = []
    for sites, given in zip((own, others), weights, strict=True):
        factors = np.ones(sites.n) if given is None else np.asarray(unmasked(given, "weights"), np.float64)
        if factors.shape != (sites.n,):
            raise ValueError(f"weights of shape {factors.shape} do not match a tree of {sites.n} points")
        both.append(sites.numbering.by_label(factors))
    return PointWeights(*both)


def _check_eps(eps: Any) -> None:
    if type(eps) not in _PLAIN_NUMBERS or eps:
        non_negative(eps, "eps")
