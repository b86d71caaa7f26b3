"""Other libraries behind one signature, each in a process that may crash or hang."""

import multiprocessing
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

PATIENCE = 300  # seconds for one search


def scipy_knn(points, queries, k):
    from scipy.spatial import KDTree

    return KDTree(points).query(queries, k)[1]


def scipy_ball(points, queries, radius):
    from scipy.spatial import KDTree

    return KDTree(points).query_ball_point(queries, radius)


@dataclass
class Scikit:
    algorithm: str

    def fit(self, points):
        from sklearn.neighbors import NearestNeighbors

        return NearestNeighbors(algorithm=self.algorithm).fit(points)

    def knn(self, points, queries, k):
        return self.fit(points).kneighbors(queries, k, return_distance=False)

    def ball(self, points, queries, radius):
        return self.fit(points).radius_neighbors(queries, radius, return_distance=False)


def pykdtree_knn(points, queries, k):
    from pykdtree.kdtree import KDTree

    return KDTree(points).query(queries, k)[1]


def napf_knn(points, queries, k):
    import napf

    return napf.KDT(points).knn_search(queries, k)[1]


def napf_ball(points, queries, radius):
    import napf

    return [list(row) for row in napf.KDT(points).radius_search(queries, radius * radius, False)[0]]


@dataclass
class Faiss:
    large: bool  # answer as for a large batch, by matrix products

    def fit(self, points):
        import faiss

        faiss.cvar.distance_compute_blas_threshold = 0 if self.large else 2**31 - 1
        index = faiss.IndexFlatL2(points.shape[1])
        index.add(points)
        return index

    def knn(self, points, queries, k):
        return self.fit(points).search(queries, k)[1]

    def ball(self, points, queries, radius):
        starts, _, indices = self.fit(points).range_search(queries, float(np.float32(radius * radius)))
        return np.split(indices, starts[1:-1].astype(int))


def hnswlib_knn(points, queries, k):
    import hnswlib

    index = hnswlib.Index("l2", points.shape[1])
    index.init_index(len(points))
    index.add_items(points, num_threads=1)
    index.set_ef(max(100, k))
    return index.knn_query(queries, k, num_threads=1)[0]


@dataclass(frozen=True)
class Peer:
    name: str
    package: str
    dtype: str  # the widest type that it computes in. It is given that type, and judged on what it was given
    knn: Callable
    ball: Callable | None = None
    closed: bool = True
    approximate: bool = False


PEERS = [
    Peer("SciPy", "scipy", "float64", scipy_knn, scipy_ball),
    Peer("scikit-learn tree", "scikit-learn", "float64", Scikit("kd_tree").knn, Scikit("kd_tree").ball),
    Peer("scikit-learn brute", "scikit-learn", "float64", Scikit("brute").knn, Scikit("brute").ball),
    Peer("pykdtree", "pykdtree", "float64", pykdtree_knn),
    Peer("napf", "napf", "float64", napf_knn, napf_ball, closed=False),
    Peer("faiss, small batch", "faiss-cpu", "float32", Faiss(False).knn, Faiss(False).ball, closed=False),
    Peer("faiss, large batch", "faiss-cpu", "float32", Faiss(True).knn, Faiss(True).ball, closed=False),
    Peer("hnswlib", "hnswlib", "float32", hnswlib_knn, approximate=True),
]


class NoAnswer(Exception):
    """Its text is "refused", "crashed" or "hung"."""


class Sandbox:
    """Runs calls in one child process, and starts another when that one dies."""

    def __init__(self, patience=PATIENCE):
        self.patience, self.child = patience, None

    def call(self, function, *arguments):
        if self.child is None:
            context = multiprocessing.get_context("spawn")
            self.pipe, theirs = context.Pipe()
            self.child = context.Process(target=_serve, args=(theirs,), daemon=True)
            self.child.start()
            theirs.close()
        try:
            self.pipe.send((function, arguments))
            if not self.pipe.poll(self.patience):
                self.close()
                raise NoAnswer("hung")
            answer = self.pipe.recv()
        except (EOFError, ConnectionError):
            self.close()
            raise NoAnswer("crashed") from None
        if answer is None:
            raise NoAnswer("refused")
        return answer

    def close(self):
        if self.child is not None:
            self.child.kill()
            self.child.join()
            self.pipe.close()
            self.child = None


def _serve(pipe):
    os.environ["OMP_NUM_THREADS"] = "1"
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # what a library prints must stay out of the tables
    warnings.simplefilter("ignore")
    while True:
        function, arguments = pipe.recv()
        try:
            pipe.send(function(*arguments))
        except (ValueError, RuntimeError):
            pipe.send(None)
