"""Exact neighbours in one call, with no index to keep."""

from typing import Any

import numpy as np

from exactann.arithmetic.cloud import Cloud
from exactann.arithmetic.intake import as_batch, as_points
from exactann.arithmetic.numbers import positive_integer
from exactann.arithmetic.ranking import Pairs
from exactann.runtime.mode import standard_mode
from exactann.search.batch import Batch
from exactann.search.radii import as_radii
from exactann.search.tree import Tree

METRICS = ("euclidean", "cosine", "inner_product")


@standard_mode
def knn(
    points: Any, queries: Any = None, k: int = 1, *, metric: str = "euclidean", workers: int = -1
) -> tuple[np.ndarray, np.ndarray]:
    """(distances, indices) of each query's k nearest points, both (m, k), in order of (exact distance, index).

    Without queries, each point asks and is left out of its own answer, by index. A missing neighbour is (inf, n).
    """
    if metric not in METRICS:
        raise ValueError(f"metric must be one of {', '.join(METRICS)}; got {metric!r}")
    if metric != "euclidean":
        raise NotImplementedError(f"the {metric} metric is not supported")
    k, sites = positive_integer(k, "k"), as_points(points)
    asked = None if queries is None else as_batch(queries, sites.d)[0]
    return Batch(Tree.over(Cloud.of(sites)), asked, workers).nearest(k, others=asked is None)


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
