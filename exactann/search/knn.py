"""Exact neighbours in one call, with no index to keep."""

import sys
from typing import Any

import numpy as np

from exactann.arithmetic.cloud import Cloud
from exactann.arithmetic.intake import as_batch, as_points
from exactann.arithmetic.numbers import positive_integer
from exactann.arithmetic.ranking import Pairs
from exactann.runtime.mode import standard_mode
from exactann.runtime.threads import worker_count
from exactann.search.batch import Batch
from exactann.search.local import nearest
from exactann.search.metrics import metric_named
from exactann.search.radii import as_radii
from exactann.search.tree import Tree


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
    if scheduler is not None or _is_dask_array(points) or _is_dask_array(queries):
        from exactann.search.cluster import knn_on_dask

        return knn_on_dask(points, queries, k, measure, workers, scheduler)
    sites = as_points(points)
    asked = None if queries is None else as_batch(queries, sites.d)[0]
    if asked is not None:
        measure.check(asked, "queries")
    measure.check(sites, "points")
    return nearest(sites, asked, k, measure, workers)


def _is_dask_array(x: Any) -> bool:
    return isinstance(x, getattr(sys.modules.get("dask.array"), "Array", ()))


@standard_mode
def within(
    points: Any, queries: Any = None, radius: Any = 0, *, workers: int = -1
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(starts, indices, distances): query i's closed ball is at starts[i]:starts[i + 1], by (exact distance, index).

    Without queries, each point asks and is left out of its own answer, by index.
    """
    sites = as_points(points)
    asked = None if queries is None else as_batch(queries, sites.d)[0]
    m = len(sites if asked is None else asked)
    radii = as_radii(radius, (m,), (sites, sites if asked is None else asked))
    sizes = np.zeros(m + 1, np.intp)

    def rank(pairs: Pairs) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        ranked = (pairs.others() if asked is None else pairs).nearest(len(sites))
        runs = ranked.starts()
        rows = ranked.rows[runs[:-1]]
        sizes[rows + 1] = np.diff(runs)
        return rows, ranked.indices, ranked.distances()

    pieces = Batch(Tree.over(Cloud.of(sites)), asked, workers).inside(radii, rank)
    starts = np.cumsum(sizes)
    indices, distances = np.empty(starts[-1], np.intp), np.empty(starts[-1])
    while pieces:
        rows, found, lengths = pieces.pop()
        counts = sizes[rows + 1]
        places = np.repeat(starts[rows] - (np.cumsum(counts) - counts), counts) + np.arange(len(found))
        indices[places], distances[places] = found, lengths
    return starts, indices, distances
