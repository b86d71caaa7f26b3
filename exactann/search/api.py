"""Exact neighbours in one call, with no index to keep. For many calls, pass a `KDTree` as the points."""

import math
import numbers
from typing import Any, NamedTuple

import numpy as np

from exactann.arithmetic.numbers import positive_integer
from exactann.metrics.answer import Answer
from exactann.metrics.base import Metric
from exactann.metrics.pairs import Pairs
from exactann.metrics.radii import Radii
from exactann.points.pointset import Points
from exactann.points.ragged import Ragged
from exactann.runtime.fpmode import standard_mode
from exactann.runtime.threads import worker_count
from exactann.search.dispatch import k_nearest, searched_rows
from exactann.search.inputs import is_dask_array, matched
from exactann.search.kdtree.batch import QueryBatch
from exactann.search.kdtree.searches import in_balls, without_absent
from exactann.search.kdtree.store import UNBROKEN, Numbering, SiteStore
from exactann.search.kdtree.tree import KDTree


@standard_mode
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
    points : array_like of shape (n, d), a Dask array, or a KDTree
    queries : array_like of shape (m, d), optional
        Without them, each point asks, and is left out of its own answer by index. Named columns are matched by name.
    k : int
    radius : number or str, optional
        Only points in the closed ball of this radius count. Under "great_circle" it may have a unit, as in "50km".
    metric : str, optional
        "euclidean" (the default), "manhattan", "chebyshev", "minkowski", "great_circle", "haversine", "cosine" or
        "inner_product". Cosine reports 1 − cos. The inner product is reported as it is, largest first. A KDTree, or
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
    worker_count(workers)
    _refuse_number_as_queries(queries, "knn", "k")
    measure, points, queries, _ = matched(points, queries, metric, p, boxsize, keep_lazy=True)
    if np.ndim(radius):
        raise ValueError("radius must be one number, for all queries; `within` takes one for each")
    limit = None if radius is None else _radii(radius, (), measure)
    if limit is not None and limit.infinite[0]:
        limit = None
    if scheduler is not None or is_dask_array(points) or is_dask_array(queries):
        from exactann.search.dask import knn_on_dask

        held = points._described_points() if isinstance(points, KDTree) else points
        return knn_on_dask(held, queries, k, limit, measure, skip_zeros, workers, scheduler)
    if not isinstance(points, KDTree):
        held, numbering = searched_rows(points, measure, "points", skip_zeros)
        asked, rows = (None, numbering) if queries is None else searched_rows(queries, measure, "queries", skip_zeros)
        distances, labels = k_nearest(held, asked, k, measure, workers, limit)
        return _by_index(Answer(distances, numbering.indices(labels)), rows, len(points), measure)
    asked, rows = (None, UNBROKEN) if queries is None else searched_rows(queries, measure, "queries")
    with points._reading(math.inf if asked is None else len(asked)) as sites:
        distances, labels = k_nearest(sites, asked, k, measure, workers, limit)
        found = Answer(distances, sites.indices_of(labels))
        return _by_index(found, sites.numbering if asked is None else rows, sites.n, measure)


def _refuse_number_as_queries(queries: Any, call: str, keyword: str) -> None:
    if isinstance(queries, numbers.Number | str):
        raise ValueError(
            f"the second argument of {call} is the queries, and {queries!r:.40} is no array of points. For the "
            f"neighbours of the points themselves, write {call}(points, {keyword}={queries!r:.40})"
        )


def _radii(radius: Any, shape: tuple[int, ...], metric: Metric) -> Radii:
    if not metric.is_spatial:
        raise ValueError(f"there is no radius search under the {metric.name} metric")
    return Radii.of(radius, shape, metric_name=metric.name)


def _by_index(found: Answer, rows: Numbering, n: int, metric: Metric) -> Answer:
    """With a row for each query, in which an absent or deleted one has no neighbours."""
    return Answer(rows.by_index(found.distances, metric.missing), rows.by_index(found.indices, n))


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
    metric: str | Metric | None = None,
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
    radius : number, str, or array_like of shape (m,)
        Under "great_circle" it may have a unit, as in "50km".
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
    _refuse_number_as_queries(queries, "within", "radius")
    measure, points, queries, _ = matched(points, queries, metric, p, boxsize)
    if not measure.is_spatial:
        raise ValueError(f"there is no radius search under the {measure.name} metric")
    asked, rows = (None, UNBROKEN) if queries is None else searched_rows(queries, measure, "queries")
    if isinstance(points, KDTree):
        with points._reading(math.inf if asked is None else len(asked)) as sites:
            return _balls(sites, asked, rows, radius, measure, workers)
    held, numbering = searched_rows(points, measure, "points")
    return _balls(SiteStore(measure.cloud(held), numbering), asked, rows, radius, measure, workers)


def _balls(
    sites: SiteStore, asked: Points | None, asking: Numbering, radius: Any, measure: Metric, workers: int
) -> Balls:
    asking, m = (sites.numbering, sites.n) if asked is None else (asking, len(asked) + asking.skipped)
    radii = without_absent(_radii(radius, (m,), measure), asking)
    sizes = np.zeros(m + 1, np.intp)

    def rank(pairs: Pairs) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        ranked = (pairs.others() if asked is None else pairs).nearest(sites.live)
        runs = ranked.starts()
        rows = asking.indices(ranked.rows[runs[:-1]])
        sizes[rows + 1] = np.diff(runs)
        return rows, sites.indices_of(ranked.indices), ranked.distances()

    pieces = in_balls(QueryBatch.of(measure, sites, asked, "balls", workers), radii, rank)
    starts = np.cumsum(sizes)
    balls = Ragged(starts, np.empty(starts[-1], np.intp))
    all_distances = np.empty(starts[-1])
    while pieces:
        rows, indices, distances = pieces.pop()
        cells = balls.cells_of(rows)
        balls.indices[cells], all_distances[cells] = indices, distances
    return Balls(starts, balls.indices, all_distances)
