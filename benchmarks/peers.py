"""Other libraries behind one signature, as `exactann.testing` calls a search.

Each is imported only when it is called, so that a process that forks to call it has started none of its threads.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


def scipy_knn(points, queries, k):
    from scipy.spatial import KDTree

    return KDTree(points).query(queries, k)


def scipy_ball(points, queries, radius):
    from scipy.spatial import KDTree

    return KDTree(points).query_ball_point(queries, radius)


@dataclass(frozen=True)
class Scikit:
    algorithm: str

    def fit(self, points):
        from sklearn.neighbors import NearestNeighbors

        return NearestNeighbors(algorithm=self.algorithm).fit(points)

    def knn(self, points, queries, k):
        return self.fit(points).kneighbors(queries, k)

    def ball(self, points, queries, radius):
        return self.fit(points).radius_neighbors(queries, radius, return_distance=False)


def pykdtree_knn(points, queries, k):
    from pykdtree.kdtree import KDTree

    return KDTree(points).query(queries, k)


def napf_knn(points, queries, k):
    import napf

    return tuple(napf.KDT(points).knn_search(queries, k))


def napf_ball(points, queries, radius):
    import napf

    return [list(row) for row in napf.KDT(points).radius_search(queries, radius * radius, False)[0]]


@dataclass(frozen=True)
class Faiss:
    large: bool  # answer as for a large batch, by matrix products

    def fit(self, points):
        import faiss

        faiss.cvar.distance_compute_blas_threshold = 0 if self.large else 2**31 - 1
        index = faiss.IndexFlatL2(points.shape[1])
        index.add(points)
        return index

    def knn(self, points, queries, k):
        return self.fit(points).search(queries, k)

    def ball(self, points, queries, radius):
        starts, _, indices = self.fit(points).range_search(queries, float(np.float32(radius * radius)))
        return np.split(indices, starts[1:-1].astype(int))


def hnswlib_knn(points, queries, k):
    import hnswlib

    index = hnswlib.Index("l2", points.shape[1])
    index.init_index(len(points))
    index.add_items(points, num_threads=1)
    index.set_ef(max(100, k))
    indices, squares = index.knn_query(queries, k, num_threads=1)
    return squares, indices


@dataclass(frozen=True)
class Peer:
    name: str
    package: str
    dtype: str  # the widest type that it computes in. It is given that type, and judged on what it was given
    knn: Callable  # gives (distances, indices)
    ball: Callable | None = None
    closed: bool = True
    squared: bool = False  # its distances
    approximate: bool = False


PEERS = [
    Peer("SciPy", "scipy", "float64", scipy_knn, scipy_ball),
    Peer("scikit-learn tree", "scikit-learn", "float64", Scikit("kd_tree").knn, Scikit("kd_tree").ball),
    Peer("scikit-learn brute", "scikit-learn", "float64", Scikit("brute").knn, Scikit("brute").ball),
    Peer("pykdtree", "pykdtree", "float64", pykdtree_knn),
    Peer("napf", "napf", "float64", napf_knn, napf_ball, closed=False, squared=True),
    Peer("faiss, small batch", "faiss-cpu", "float32", Faiss(False).knn, Faiss(False).ball, closed=False, squared=True),
    Peer("faiss, large batch", "faiss-cpu", "float32", Faiss(True).knn, Faiss(True).ball, closed=False, squared=True),
    Peer("hnswlib", "hnswlib", "float32", hnswlib_knn, squared=True, approximate=True),
]
