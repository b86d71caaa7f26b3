"""Exact neighbours in one call, with no index to keep. For many calls, pass a `KDTree` as the points."""

import math
import sys
from typing import Any, NamedTuple

import numpy as np

from exactann.arithmetic.numbers import positive_integer
from exactann.metrics.answer import Answer, blank_answer
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.metric import Metric
from exactann.metrics.names import adjusted
from exactann.metrics.pairs import Pairs
from exactann.points.intake import as_batch, as_points
from exactann.points.pointset import Points
from exactann.points.ragged import Ragged
from exactann.runtime.mode import standard_mode
from exactann.runtime.threads import worker_count
from exactann.search.choice import nearest, nearest_defined
from exactann.search.kdtree import neighbours
from exactann.search.kdtree.batch import Batch
from exactann.search.kdtree.interface import KDTree
from exactann.search.kdtree.numbering import UNBROKEN
from exactann.search.kdtree.ranges import in_balls
from exactann.search.kdtree.sites import Sites
from exactann.search.radii import as_radii


@standard_mode
def knn(
    points: Any,
    queries: Any = None,
    k: int = 1,
    *,
    metric: str | None = None,
    p: Any = None,
    boxsize: Any = None,
    skip_zeros: bool = False,
    workers: int = -1,
    scheduler: Any = None,
) -> Answer:
    """Find each query's k nearest points, in order of (exact distance, index).

    Parameters
    ----------
    points : array_like of shape (n, d), a Dask array, or a KDTree
    queries : array_like of shape (m, d), optional
        Without them, each point asks, and is left out of its own answer by index.
    k : int
    metric : str, optional
        "euclidean" (the default), "manhattan", "chebyshev", "minkowski", "great_circle", "haversine", "cosine" or
        "inner_product". Cosine reports 1 − cos. The inner product is reported as it is, largest first. A KDTree brings
        its own metric and box.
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
    measure, k = _metric_for(points, metric, p, boxsize), positive_integer(k, "k")
    worker_count(workers)
    if not isinstance(points, KDTree):
        return _nearest_of_points(points, queries, k, measure, skip_zeros, workers, scheduler)
    is_served = measure.shares_clouds_with(points._metric(None)) and scheduler is None and not _is_dask_array(queries)
    asked = _asked(queries, points.m, measure) if is_served else None
    with points._reading(math.inf if asked is None else len(asked)) as sites:
        if sites.is_changing:
            answer = neighbours.nearest(Batch.of(measure, sites, asked, "nearest", workers), k)
        elif is_served:
            answer = nearest(sites, asked, k, measure, workers)
        else:
            answer = _nearest_of_points(sites.live_points(), queries, k, measure, skip_zeros, workers, scheduler)
        answer = Answer(answer.distances, sites.indices_of(answer.indices))
    if queries is not None or sites.live == sites.n:
        return answer
    whole = blank_answer(sites.n, k, sites.n, measure.missing, short=True)  # a deleted point has no neighbours
    whole.distances[sites.live_indices()], whole.indices[sites.live_indices()] = answer
    return whole


def _nearest_of_points(
    points: Any, queries: Any, k: int, measure: Metric, skip_zeros: bool, workers: int, scheduler: Any
) -> Answer:
    if scheduler is not None or _is_dask_array(points) or _is_dask_array(queries):
        from exactann.search.dask import knn_on_dask

        return knn_on_dask(points, queries, k, measure, skip_zeros, workers, scheduler)
    sites = as_points(points)
    if skip_zeros and not measure.is_spatial:
        return nearest_defined(sites, None if queries is None else as_batch(queries, sites.d)[0], k, measure, workers)
    asked = _asked(queries, sites.d, measure)
    measure.check(sites, "points")
    return nearest(sites, asked, k, measure, workers)


def _metric_for(points: Any, name: str | None, p: Any, boxsize: Any) -> Metric:
    return adjusted(points._metric(None) if isinstance(points, KDTree) else EUCLIDEAN, name, p, boxsize)


def _asked(queries: Any, d: int, metric: Metric) -> Points | None:
    if queries is None:
        return None
    asked, _ = as_batch(queries, d)
    metric.check(asked, "queries")
    return asked


def _is_dask_array(x: Any) -> bool:
    return isinstance(x, getattr(sys.modules.get("dask.array"), "Array", ()))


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


@standard_mode
def within(
    points: Any,
    queries: Any = None,
    radius: Any = 0,
    *,
    metric: str | None = None,
    p: Any = None,
    boxsize: Any = None,
    workers: int = -1,
) -> Balls:
    """Find the points in each query's closed ball.

    Parameters
    ----------
    points : array_like of shape (n, d), or a KDTree
    queries : array_like of shape (m, d), optional
        Without them, each point asks, and is left out of its own answer by index.
    radius : number or array_like of shape (m,)
    metric, p, boxsize
        As in `knn`. Cosine and the inner product have no balls.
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
    measure = _metric_for(points, metric, p, boxsize)
    if not measure.is_spatial:
        raise ValueError(f"there is no radius search under the {measure.name} metric")
    if isinstance(points, KDTree) and measure.shares_clouds_with(points._metric(None)):
        asked = _asked(queries, points.m, measure)
        with points._reading(math.inf if asked is None else len(asked)) as sites:
            return _balls(sites, asked, radius, measure, workers)
    held = points._settled() if isinstance(points, KDTree) else None
    given = as_points(points) if held is None else held.live_points()
    measure.check(given, "points")
    sites = Sites(measure.cloud(given), UNBROKEN if held is None else held.numbering)
    return _balls(sites, _asked(queries, given.d, measure), radius, measure, workers)


def _balls(sites: Sites, asked: Points | None, radius: Any, measure: Metric, workers: int) -> Balls:
    m = sites.n if asked is None else len(asked)
    radii = as_radii(radius, (m,), (sites, sites if asked is None else asked))
    if asked is None and len(radii) > 1:
        radii = radii.take(sites.live_indices())
    sizes = np.zeros(m + 1, np.intp)

    def rank(pairs: Pairs) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        ranked = (pairs.others() if asked is None else pairs).nearest(sites.live)
        runs = ranked.starts()
        rows = ranked.rows[runs[:-1]]
        rows = sites.indices_of(rows) if asked is None else rows
        sizes[rows + 1] = np.diff(runs)
        return rows, sites.indices_of(ranked.indices), ranked.distances()

    pieces = in_balls(Batch.of(measure, sites, asked, "balls", workers), radii, rank)
    starts = np.cumsum(sizes)
    balls = Ragged(starts, np.empty(starts[-1], np.intp))
    all_distances = np.empty(starts[-1])
    while pieces:
        rows, indices, distances = pieces.pop()
        cells = balls.cells_of(rows)
        balls.indices[cells], all_distances[cells] = indices, distances
    return Balls(starts, balls.indices, all_distances)
