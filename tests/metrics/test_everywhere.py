"""One metric means the same in audits, on Dask, in Python and compiled, and with nothing to search."""

import math

import numpy as np
import pytest

import exactann as ea
from exactann.runtime import jit
from tests.metrics.truth import Truth, assert_searches

METRICS = [
    {"metric": "manhattan"},
    {"metric": "chebyshev", "boxsize": 1},
    {"p": 3},
    {"metric": "minkowski", "p": 1.5},
    {"boxsize": [1, 0]},
    {"metric": "great_circle"},
    {"metric": "haversine"},
]
pytestmark = pytest.mark.parametrize("metric", METRICS, ids=str)

rng = np.random.default_rng(0)
POINTS, QUERIES = rng.random((60, 2)), rng.random((8, 2))
GRID = np.indices((7, 7)).reshape(2, -1).T / 7


def directly(points, queries, metric, dtype):
    """All distances, as a library would evaluate them."""
    a, b, truth = points.astype(dtype), queries.astype(dtype)[:, None], Truth(**metric)
    if truth.is_globe:
        a, b, radius = (np.radians(a), np.radians(b), 6371008.8) if truth.name == "great_circle" else (a, b, 1)
        north, east = np.moveaxis(np.sin((a - b) / 2) ** 2, 2, 0)
        return 2 * radius * np.arcsin(np.sqrt(north + np.cos(a[:, 0]) * np.cos(b[..., 0]) * east))
    gaps, sides = abs(a - b), np.array(truth.boxsize or 0, dtype)
    return np.linalg.norm(np.minimum(gaps, abs(sides - gaps)), float(truth.p), axis=2)


def test_an_audit_passes_the_truth_and_names_a_swap(metric):
    distances, indices = ea.knn(POINTS, QUERIES, 4, **metric)
    assert ea.audit(POINTS, QUERIES, indices[:, :3], distances=distances[:, :3], **metric).ok
    report = ea.audit(POINTS, QUERIES, indices[:, [0, 1, 3]], tolerance="float32", **metric)
    assert len(report.missed) == len(QUERIES) and "FAILED" in str(report)
    assert ea.audit(POINTS, QUERIES, indices[:, [0, 1, 3]], eps=9, **metric).ok


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_tolerance_forgives_direct_evaluation(metric, dtype):
    grid = GRID.astype(dtype)
    distances = directly(grid, grid, metric, dtype)
    indices = np.argsort(distances, axis=1)
    assert ea.audit(grid, grid, indices, distances=np.sort(distances, axis=1), tolerance=dtype, **metric).ok
    radius = float(np.sort(distances[24])[9])
    lists = [np.flatnonzero(row <= radius) for row in distances]
    assert ea.audit_radius(grid, grid, radius, lists, tolerance=dtype, **metric).ok


def test_a_radius_audit_names_a_point_that_is_left_out(metric):
    distances, indices = ea.knn(POINTS, QUERIES, 3, **metric)
    assert ea.audit_radius(POINTS, QUERIES, distances[:, 2], indices.tolist(), **metric).ok
    report = ea.audit_radius(POINTS, QUERIES, distances[:, 2], indices[:, :2].tolist(), **metric)
    assert len(report.missed) == len(QUERIES) and "FAILED" in str(report)


def test_shards_give_the_same_answer(metric):
    pytest.importorskip("distributed")
    sharded = pytest.importorskip("dask.array").from_array(GRID, chunks=(12, 2))
    assert np.array_equal(ea.knn(sharded, None, 6, **metric), ea.knn(GRID, None, 6, **metric))


def test_small_jobs_in_python(metric, monkeypatch):
    monkeypatch.setattr(jit, "SECONDS", math.inf)
    assert_searches(GRID[:9] * 3, GRID[7:9], k=3, copies=1, **metric)


def test_no_points_and_no_queries(metric):
    nothing = np.empty((0, 2))
    assert ea.knn(nothing, QUERIES, **metric).distances.tolist() == [[math.inf]] * len(QUERIES)
    assert ea.knn(POINTS, nothing, 2, **metric).indices.shape == (0, 2)
    assert ea.within(POINTS, nothing, [], **metric).starts.tolist() == [0]
    assert len(ea.within(POINTS, QUERIES, math.inf, **metric).indices) == len(POINTS) * len(QUERIES)
