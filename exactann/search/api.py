"""`knn` and `within`: exact neighbours in one call. For many calls, pass a `KDTree` or a `FlatIndex` as the points.

Each takes three steps. `matched` turns the arguments into a metric, and points and queries whose columns agree.
`searched_rows` leaves out the rows that are absent. Then `dispatch.py` answers, and its labels are made indices again.
A few queries, on a tree or among few points, are first tried as a small call: see `kdtree/small_calls.py`.
"""

import contextlib
import math
import numbers
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from exactann.arithmetic.numbers import positive_integer
from exactann.metrics.answer import Answer
from exactann.metrics.base import Metric
from exactann.metrics.matching import (
    check_order_on_globe,
    check_same_system,
    check_suits_index,
    chosen_metric,
    column_order,
)
from exactann.metrics.registry import adjusted
from exactann.points.convert import as_batch, as_points
from exactann.points.meaning import NO_MEANING, SPHERICAL, Meaning
from exactann.points.pointset import Points
from exactann.runtime.fpmode import standard_mode
from exactann.runtime.threads import worker_count
from exactann.search import dispatch, outputs
from exactann.search.base import DistanceLimit, NearestRequest
from exactann.search.dask import is_dask_array
from exactann.search.flat import FlatIndex
from exactann.search.index import Index, by_index
from exactann.search.kdtree.intake import MOST_QUERIES
from exactann.search.kdtree.small_balls import RANKED, SmallBall
from exactann.search.kdtree.small_nearest import SmallNearest
from exactann.search.sites import FlatSites, Numbering, checked_radii, searched_rows
from exactann.search.tree import KDTree

_FEW_POINTS = 4096
_as_tuple = tuple.__new__  # a named tuple's own constructor would add a tenth to the time of one query


def knn(
    points: Any,
    queries: Any = None,
    k: int = 1,
    *,
    radius: Any = None,
    metric: str | Metric | None = None,
    p: Any = None,
    boxsize: Any = None,
    skip_zeros: bool = False,
    workers: int = -1,
    scheduler: Any = None,
) -> Answer:
    """Find each query's k nearest points, in order of (exact distance, index).

    Parameters
    ----------
    points : array_like of shape (n, d), a Dask array, a KDTree or a FlatIndex
    queries : array_like of shape (m, d), optional
        Without them, each point asks, and is left out of its own answer by index. Named columns are matched by name.
    k : int
    radius : number or str, optional
        Only points in the closed ball of this radius count. Under "great_circle" it may have a unit, as in "50km".
    metric : str, optional
        "euclidean" (the default), "manhattan", "chebyshev", "minkowski", "great_circle", "haversine", "cosine" or
        "inner_product". Cosine reports 1 − cos. The inner product is reported as it is, largest first. An index, or
        what `read_points` gave, brings its own metric and box.
    p : number, optional
        Of the Minkowski distance, from 1 to infinity.
    boxsize : number or sequence of d numbers, optional
        The sides of a periodic box, for a p-norm. An axis of size 0 or infinity does not wrap.
    skip_zeros : bool
        Under cosine, a zero vector is an error. With this, it is nobody's neighbour and has none; no index changes.
    workers : int
        The number of threads, or −1 for all cores.
    scheduler : str or distributed.Client, optional
        Search on this Dask cluster, with the same answer.

    Returns
    -------
    Answer
        `distances` and `indices`, both of shape (m, k). Every value is the true one rounded up. A missing neighbour is
        (inf, n), or (−inf, n) for inner products.

    Examples
    --------
    >>> import exactann as ea
    >>> distances, indices = ea.knn([[0], [1], [3]])
    >>> indices.tolist(), distances.tolist()
    ([[1], [0], [1]], [[1.0], [1.0], [2.0]])
    """
    k = positive_integer(k, "k")
    is_tree = type(points) is KDTree and metric is boxsize is scheduler is None
    if is_tree and (found := points._small_call(SmallNearest, queries, p, workers, (k, 0, radius, None, True))):
        return _as_tuple(Answer, found)
    return _knn_of_batch(points, queries, k, radius, metric, p, boxsize, skip_zeros, workers, scheduler)


@standard_mode
def _knn_of_batch(
    points: Any,
    queries: Any,
    k: int,
    radius: Any,
    metric: Any,
    p: Any,
    boxsize: Any,
    skip_zeros: bool,
    workers: int,
    scheduler: Any,
) -> Answer:
    is_plain = metric is p is boxsize is scheduler is radius is None
    if is_plain and type(points) is FlatIndex and (answer := points._small_nearest(queries, k, workers)):
        return answer
    worker_count(workers)
    _refuse_number_as_queries(queries, "knn", "k")
    chosen, points, queries, _ = matched(points, queries, metric, p, boxsize, keep_lazy=True)
    if scheduler is None and _is_small_job(points, queries, chosen):
        points = KDTree(points.bare(), metric=chosen)
        if found := points._small_call(SmallNearest, queries.bare(), None, workers, (k, 0, radius, None, True)):
            return _as_tuple(Answer, found)
    if np.ndim(radius):
        raise ValueError("radius must be one number, for all queries; `within` takes one for each")
    radii = None if radius is None else checked_radii(radius, (), chosen)
    request = NearestRequest(k, None if radii is None or radii.infinite[0] else DistanceLimit(radii, is_closed=True))
    if dispatch.needs_dask(points, queries, scheduler):
        held = points._described_points() if isinstance(points, Index) else points
        return dispatch.k_nearest_on_dask(held, queries, request, chosen, skip_zeros, workers, scheduler)
    with _sites_of(points, queries, chosen, skip_zeros) as sites:
        live, rows = _queries_of(queries, sites, chosen, skip_zeros)
        distances, labels = dispatch.k_nearest(sites, live, request, chosen, workers)
        return by_index(Answer(distances, sites.indices_of(labels)), rows, sites.n, chosen)


class Balls(NamedTuple):
    """The points in each query's closed ball, in order of (exact distance, index). It unpacks as its three arrays.

    Attributes
    ----------
    starts : ndarray of m + 1 integers
        Query i has the entries starts[i]:starts[i + 1] of the other two.
    indices, distances : ndarray
        Distances are rounded up.
    """

    starts: np.ndarray
    indices: np.ndarray
    distances: np.ndarray


def within(
    points: Any,
    queries: Any = None,
    radius: Any = 0,
    *,
    metric: str | Metric | None = None,
    p: Any = None,
    boxsize: Any = None,
    skip_zeros: bool = False,
    workers: int = -1,
) -> Balls:
    """Find the points in each query's closed ball.

    Parameters
    ----------
    points : array_like of shape (n, d), a KDTree or a FlatIndex
    queries : array_like of shape (m, d), optional
        Without them, each point asks, and is left out of its own answer by index.
    radius : number, str, or array_like of shape (m,)
        Under "great_circle" it may have a unit, as in "50km".
    metric, p, boxsize, skip_zeros
        As in `knn`. The inner product has no balls.
    workers : int
        The number of threads, or −1 for all cores.

    Returns
    -------
    Balls
        `starts`, `indices` and `distances`.

    Examples
    --------
    >>> import exactann as ea
    >>> starts, indices, distances = ea.within([[0], [1], [3]], [[2], [9]], 1)
    >>> starts.tolist(), indices.tolist()
    ([0, 2, 2], [1, 2])
    """
    is_tree = type(points) is KDTree and metric is boxsize is None
    if is_tree and (found := points._small_call(SmallBall, queries, p, workers, (radius, None, RANKED))):
        return _as_tuple(Balls, found)
    return _within_of_batch(points, queries, radius, metric, p, boxsize, skip_zeros, workers)


@standard_mode
def _within_of_batch(
    points: Any, queries: Any, radius: Any, metric: Any, p: Any, boxsize: Any, skip_zeros: bool, workers: int
) -> Balls:
    is_plain = metric is p is boxsize is None
    if is_plain and type(points) is FlatIndex and (ball := points._small_ball(queries, radius, workers)):
        return Balls(*ball)
    _refuse_number_as_queries(queries, "within", "radius")
    chosen, points, queries, _ = matched(points, queries, metric, p, boxsize)
    if _is_small_job(points, queries, chosen):
        points = KDTree(points.bare(), metric=chosen)
        if found := points._small_call(SmallBall, queries.bare(), None, workers, (radius, None, RANKED)):
            return _as_tuple(Balls, found)
    with _sites_of(points, queries, chosen, skip_zeros) as sites:
        live, asking = _queries_of(queries, sites, chosen, skip_zeros)
        m = sites.n if queries is None else len(queries)
        radii = checked_radii(radius, (m,), chosen, asking)
        measured = partial(outputs.measured_lists, outputs.Arena())
        pieces = dispatch.in_balls(sites, live, radii, measured, chosen, workers, measures=True)
        return Balls(*outputs.joined(pieces, m, asking, sites.numbering, skips_self=queries is None))


class Inputs(NamedTuple):
    """What `matched` gives. Absent rows are still there, and a Dask array, which has no column names, is unchanged."""

    metric: Metric
    points: Any  # `Points`, an exact index that serves the metric, or a Dask array
    queries: Any  # `Points`, a Dask array, or None if the points ask
    shape: tuple[int, ...] | None  # of the batch of queries, if they are `Points`


def matched(points: Any, queries: Any, name: Any, p: Any, boxsize: Any, *, keep_lazy: bool = False) -> Inputs:
    """Apply the rules of `metrics/matching.py`. Dask arrays are computed, unless they are to be kept lazy."""
    if not isinstance(points, Index) and not (keep_lazy and is_dask_array(points)):
        points = as_points(points, allow_absent=True)
    shape = None
    if queries is not None and not (keep_lazy and is_dask_array(queries)):
        d = points.m if isinstance(points, Index) else points.d if isinstance(points, Points) else None
        queries, shape = as_batch(queries, d, allow_absent=True)
    ours, theirs = _meaning(points), _meaning(queries)
    check_same_system(ours, theirs)
    if isinstance(points, Index):
        own = points._own_metric
        check_suits_index(own, ours, theirs, name, boxsize)
        metric = name if isinstance(name, Metric) else adjusted(own, name, p, boxsize)
        serves = metric.shares_clouds_with(own) if isinstance(points, KDTree) else metric == own
        if not (serves and isinstance(points, KDTree | FlatIndex)):
            points = points._described_points()
    else:
        metric = chosen_metric(ours, theirs, name, p, boxsize)
        if metric.name in SPHERICAL:
            check_order_on_globe(ours, theirs)
    if isinstance(points, Points):
        points = points.in_order(column_order(ours, metric))
    if isinstance(queries, Points):
        queries = queries.in_order(column_order(theirs, metric, ours))
    return Inputs(metric, points, queries, shape)


def _is_small_job(points: Any, queries: Any, metric: Metric) -> bool:
    """Whether a batch's fixed cost would exceed that of a tree and a small call on it."""
    if not (isinstance(points, Points) and isinstance(queries, Points) and metric.is_spatial):
        return False
    (n, d), m = points.shape, len(queries)
    return n <= _FEW_POINTS and m <= MOST_QUERIES and dispatch.suits_tree(n, m, d, 1)


def _meaning(x: Any) -> Meaning:
    return x.meaning if isinstance(x, Points) else x._meaning if isinstance(x, Index) else NO_MEANING


def _sites_of(
    points: Points | KDTree | FlatIndex, queries: Points | None, metric: Metric, skip_zeros: bool
) -> contextlib.AbstractContextManager[dispatch.SearchedSites]:
    """The sites to search, which no update changes inside this block."""
    if isinstance(points, Points):
        return contextlib.nullcontext(FlatSites(*searched_rows(points, metric, "points", skip_zeros)))
    return points._reading(math.inf if queries is None else len(queries))


def _queries_of(
    queries: Points | None, sites: dispatch.SearchedSites, metric: Metric, skip_zeros: bool
) -> tuple[Points | None, Numbering]:
    return (None, sites.numbering) if queries is None else searched_rows(queries, metric, "queries", skip_zeros)


def _refuse_number_as_queries(queries: Any, call: str, keyword: str) -> None:
    if isinstance(queries, numbers.Number | str):
        given = repr(queries) if isinstance(queries, str) else str(queries)
        raise ValueError(
            f"the second argument of {call} is the queries, and {given:.40} is no array of points. For the "
            f"neighbours of the points themselves, write {call}(points, {keyword}={given:.40})"
        )
