"""Exact neighbours in one call, with no index to keep. For many calls, pass a `KDTree` as the points."""

import sys
from typing import Any

import numpy as np

from exactann.arithmetic.numbers import positive_integer
from exactann.metrics.metric import EUCLIDEAN, metric_named
from exactann.metrics.pairs import Pairs
from exactann.points.intake import as_batch, as_points
from exactann.points.pointset import Points
from exactann.runtime.mode import standard_mode
from exactann.runtime.threads import worker_count
from exactann.search.kdtree.batch import Batch
from exactann.search.kdtree.interface import KDTree
from exactann.search.local import nearest


@standard_mode
def knn(
    points: Any,
    queries: Any = None,
    k: int = 1,
    *,
    metric: str = "euclidean",
    workers: int = -1,
    scheduler: Any = None,
) -> tuple[np.ndarray, np.ndarray]:
    """(distances, indices) of each query's k nearest points, both (m, k), in order of (exact distance, index).

    Without queries, each point asks and is left out of its own answer, by index. A missing neighbour is (inf, n).
    The metric "cosine" reports 1 − cos, and "inner_product" the product, largest first and −inf where it is missing.
    Every value is the true one rounded up. Given a Dask array, or a `scheduler` (an address or a `Client`), the
    search runs on Dask, with the same answer.
    """
    measure, k = metric_named(metric), positive_integer(k, "k")
    worker_count(workers)
    if isinstance(points, KDTree):
        if measure == EUCLIDEAN and scheduler is None and not _is_dask_array(queries):
            return nearest(points._tree, _asked(queries, points.m), k, measure, workers)
        points = points.points
    if scheduler is not None or _is_dask_array(points) or _is_dask_array(queries):
        from exactann.search.dask import knn_on_dask

        return knn_on_dask(points, queries, k, measure, workers, scheduler)
    sites = as_points(points)
    asked = _asked(queries, sites.d)
    if asked is not None:
        measure.check(asked, "queries")
    measure.check(sites, "points")
    return nearest(sites, asked, k, measure, workers)


def _asked(queries: Any, d: int) -> Points | None:
    return None if queries is None else as_batch(queries, d)[0]


def _is_dask_array(x: Any) -> bool:
    return isinstance(x, getattr(sys.modules.get("dask.array"), "Array", ()))


@standard_mode
def within(
    points: Any, queries: Any = None, radius: Any = 0, *, workers: int = -1
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(starts, indices, distances): query i's closed ball is at starts[i]:starts[i + 1], by (exact distance, index).

    Without queries, each point asks and is left out of its own answer, by index.
    """
    tree = points if isinstance(points, KDTree) else KDTree(points)
    asked = _asked(queries, tree.m)
    m = tree.n if asked is None else len(asked)
    radii = tree._radii(radius, (m,), tree._corners() if asked is None else asked)
    sizes = np.zeros(m + 1, np.intp)

    def rank(pairs: Pairs) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        ranked = (pairs.others() if asked is None else pairs).nearest(tree.n)
        runs = ranked.starts()
        rows = ranked.rows[runs[:-1]]
        sizes[rows + 1] = np.diff(runs)
        return rows, ranked.indices, ranked.distances()

    pieces = Batch(tree._tree, asked, workers).inside(radii, rank)
    starts = np.cumsum(sizes)
    indices, distances = np.empty(starts[-1], np.intp), np.empty(starts[-1])
    while pieces:
        rows, found, lengths = pieces.pop()
        counts = sizes[rows + 1]
        places = np.repeat(starts[rows] - (np.cumsum(counts) - counts), counts) + np.arange(len(found))
        indices[places], distances[places] = found, lengths
    return starts, indices, distances
