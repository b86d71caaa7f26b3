"""Jobs through `exactann.sklearn`, beside the estimators that they stand in for."""

import itertools
from functools import partial

import numpy as np
from sklearn.cluster import DBSCAN
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline

import exactann as ea
import exactann.sklearn
from benchmarks.jobs.inputs import SITES, embeddings, places, uniform
from benchmarks.jobs.job import OURS, Job
from benchmarks.jobs.library import K, Tool

KINDS = {
    "Doubles": ("euclidean", lambda: (x[:SITES] for x in uniform())),
    "The globe": ("haversine", lambda: (np.radians(places(SITES // 5, seed)) for seed in (0, 1))),
    "384-D, cosine": ("cosine", lambda: (embeddings(50_000, 384, 1), embeddings(1000, 384, 2))),
}


def _tenth_distance(sites, queries, metric="euclidean"):
    return float(np.median(ea.knn(sites, queries[:50], 10, metric=metric).distances[:, -1]))


def neighbour_calls(metric, load, method, size):
    sites, queries = load()
    options = {"n_neighbors": K, "radius": _tenth_distance(sites, queries, metric), "metric": metric}
    calls = {}
    for name, kind in ((OURS, exactann.sklearn.NearestNeighbors), ("scikit-learn", NearestNeighbors)):
        tool = Tool(kind(**options).fit, getattr(kind, method), takes_one_point=False)
        calls[name] = tool.in_calls(sites, queries, size, 5) if size else tool.whole(sites, queries)
    return calls


def neighbours():
    for row, kind in KINDS.items():
        for method, size in itertools.product(("kneighbors", "radius_neighbors"), (1, 100, None)):
            yield Job(row, f"`{method}`, {size or 'all'}", partial(neighbour_calls, *kind, method, size))


def dbscan_calls(d, n):
    points = embeddings(n, d, 1)
    eps = _tenth_distance(points, points)
    graph = exactann.sklearn.RadiusNeighborsTransformer(radius=eps)
    return {
        OURS: partial(make_pipeline(graph, DBSCAN(eps=eps, metric="precomputed")).fit_predict, points),
        "scikit-learn": partial(DBSCAN(eps=eps).fit_predict, points),
    }


def clustering():
    for d, n in ((2, 100_000), (32, 20_000), (128, 20_000)):
        yield Job("DBSCAN", f"{n:,} points, {d}-D", partial(dbscan_calls, d, n))
