"""`exactann compile`: fill the cache of machine code, by small jobs that call each kernel through the public calls."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import exactann as ea
from exactann.cli.inputs import metric_options
from exactann.cli.parsers import PARTS, USUAL_PARTS, note
from exactann.files.write import write_knn
from exactann.metrics.base import Metric
from exactann.metrics.registry import adjusted, metric_named
from exactann.runtime.jit import always_compile, require_cache

_ENOUGH = 1100  # points for packets, and too many for a small call
_MANY = 40  # copies of them are enough queries to be sorted by leaf
_FEW_AXES = 4  # kernels are compiled apart for 2 and 3 axes, and once for any other number


def run_compile(args: argparse.Namespace) -> int:
    unknown = [part for part in args.parts if part not in PARTS]
    if unknown:
        raise ValueError(f"there is no part {unknown[0]!r}; choose from {', '.join(PARTS)}")
    if min(args.dimension or [1]) < 1:
        raise ValueError("--dimension must be at least 1")
    metric = metric_named(*metric_options(args))
    if metric.boxsize:
        metric = adjusted(metric, boxsize=1)  # all boxes share their code
    for part in args.parts or USUAL_PARTS:
        _compile(part, args.dimension or [2, 3, 4], metric)
        note(f"{part} is ready")
    return 0


def _compile(part: str, dimensions: list[int], metric: Metric) -> None:
    require_cache()
    rng = np.random.default_rng(0)
    with always_compile():
        for d in sorted({d if d in (2, 3) else _FEW_AXES for d in dimensions}):
            _JOBS[part](rng.random((_ENOUGH, d)), metric)


def _search(points: np.ndarray, metric: Metric) -> None:
    points = points if metric.p else points[:, :2]  # on the globe
    tree = ea.KDTree(points, boxsize=metric.boxsize, metric=metric.name, p=metric.p)
    decimals = np.round(points, 3).astype(str)
    for queries in (points, points[:1], np.tile(points, (_MANY, 1)), decimals):
        ea.knn(tree, queries, 2)
        ea.knn(tree, queries, 1, radius="0.01")
        ea.within(tree, queries, "0.01")
    tree.query(np.append(points[0, :-1], 1e30))
    tree.query_ties(points, 2)
    tree.query_ball_point(points, tree.query(points, 2)[0][:, 1])
    tree.query_ball_point(points, 0.01, return_length=True)
    tree.query_pairs(0.01)
    tree.count_neighbors(tree, [0.1], weights=points[:, 0])
    on_a_sphere = tree.query(points[0], 2)[0][1]
    ea.within(tree, points[:1], on_a_sphere)
    ea.knn(ea.KDTree(np.vstack([decimals, decimals]), boxsize=metric.boxsize, metric=metric.name, p=metric.p), k=2)
    with tempfile.TemporaryDirectory() as folder:
        write_knn(Path(folder, "answer.csv"), *ea.knn(tree, k=100), points)
    tree.insert(points[:1])
    tree.insert(points[:100] / 1000)
    tree.delete([0])


def _scan(points: np.ndarray, _metric: Metric) -> None:
    wide = np.tile(points, 64)
    for vectors in (wide, wide.astype(np.float32)):
        for metric in ("euclidean", "manhattan", "cosine", "inner_product"):
            index = ea.FlatIndex(vectors, metric=metric)
            for queries in (vectors[:200], vectors[:1]):
                distances = ea.knn(index, queries, 2).distances
                if metric != "inner_product":
                    ea.within(index, queries, distances[:, 1])


def _audit(points: np.ndarray, _metric: Metric) -> None:
    distances, indices = ea.knn(points, points, 3)
    ea.audit(points, points, indices[:, ::-1], distances=distances, tolerance="float32")
    ea.audit_radius(points, points, 0.1, indices.tolist())


def _predicates(points: np.ndarray, _metric: Metric) -> None:
    d = points.shape[1]
    simplices = np.resize(points, (8 * _ENOUGH, d + 1, d))
    ea.predicates.orientation(np.round(simplices, 1))


def _chan(points: np.ndarray, _metric: Metric) -> None:
    ea.BBDTree(points, 1).query(points)
    ea.ZOrderIndex(points).query(points)
    if points.shape[1] < _FEW_AXES:
        ea.ConeIndex(points[:40], 1).query(points)
    if points.shape[1] == 2:
        ea.PlaneIndex(points, 1).query(points)


def _delaunay(points: np.ndarray, metric: Metric) -> None:
    if points.shape[1] < _FEW_AXES:
        _predicates(points, metric)  # which find a first simplex
        ea.Delaunay(points).find_simplex(points)
        _walk(points)


def _walk(points: np.ndarray) -> None:
    """With enough sites for a grid, which the tree fills. Decimal queries first pass through a kernel of their own."""
    walk = ea.DelaunayWalk(points[:100])
    walk.query(points)
    ea.KDTree(points).query(points[0])  # as for the walks that it finishes
    walk.query([["0.1"] * points.shape[1]] * 2)


def _clarkson(points: np.ndarray, _metric: Metric) -> None:
    index = ea.ClarksonIndex(points[:20], 1)
    index.query(points)
    index.certificate()
    ea.DelaunayWalk(points[:20]).certificate()
    for method in ("reweight", "slices"):
        ea.ClarksonIndex(points[:20], 1, method=method)
    _walk(points)


_JOBS: dict[str, Callable[[np.ndarray, Metric], None]] = {
    "search": _search,
    "scan": _scan,
    "audit": _audit,
    "predicates": _predicates,
    "delaunay": _delaunay,
    "chan": _chan,
    "clarkson": _clarkson,
}
