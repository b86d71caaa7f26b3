"""Brute force gives exact answers at every magnitude, from few exact keys, and short jobs wait for no compiler."""

import math
import os
import subprocess
import sys
from collections import defaultdict
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest

import exactann as ea
from exactann.metrics.pairs import Pairs
from exactann.runtime import jit
from exactann.search import brute, dispatch
from tests.brute import rows
from tests.search import test_magnitudes as magnitudes
from tests.search import truth
from tests.support.effort import in_rationals


@pytest.fixture
def uncompiled(monkeypatch):
    """With small blocks and pieces, so that small inputs have several."""
    monkeypatch.setattr(brute, "_BLOCK", 150)
    monkeypatch.setattr(brute, "_PIECE", 20)
    with in_rationals():
        yield


@pytest.mark.parametrize("seed", magnitudes.SEEDS[::4])
@pytest.mark.parametrize("in_box", [False, True], ids=["open", "box"])
@pytest.mark.parametrize("p", [1, 2, 3, math.inf])
def test_norms_at_every_magnitude(p, in_box, seed, uncompiled):
    rng = np.random.default_rng([seed, in_box, int(min(p, 9))])
    boxsize = [magnitudes.draw_size(rng), magnitudes.draw_size(rng) * rng.integers(2)] if in_box else None
    points, queries = magnitudes.draw_points(rng, 45, 2), magnitudes.draw_points(rng, 2, 2)
    magnitudes.assert_every_question(rng, points, queries, magnitudes.Norm(p, boxsize), p=p, boxsize=boxsize)


@pytest.mark.parametrize("metric", ["haversine", "great_circle"])
def test_a_grid_on_the_globe(metric, uncompiled):
    grid = np.indices((7, 10)).reshape(2, -1).T * [30, 36] - [90, 180]
    globe = magnitudes.Globe(metric == "great_circle")
    magnitudes.assert_every_question(np.random.default_rng(0), grid, grid[[33]] + 0.5, globe, metric=metric)


@pytest.mark.parametrize("metric", [*truth.METRICS, *truth.GAP_NORMS])
@pytest.mark.parametrize("family", truth.FAMILIES)
def test_every_kind_of_number(family, metric, uncompiled):
    points, queries = truth.sample(family, 70, 4, 5)
    if metric == "cosine":
        points, queries = (some[[any(row) for row in rows(some)]] for some in (points, queries))
    answer = ea.knn(points, queries, 4, metric=metric)
    truth.assert_answer(answer, points, queries, 4, metric)
    if metric != "inner_product":
        keys = [[truth.key(metric, p, q) for p in rows(points)] for q in rows(queries)]
        for radii in (answer.distances[:, -1], np.nextafter(answer.distances[:, -1], 0)):
            balls = ea.within(points, queries, radii, metric=metric)
            for found, radius, row in zip(np.split(balls.indices, balls.starts[1:-1]), radii, keys, strict=True):
                assert sorted(found) == [i for i, key in enumerate(row) if truth.reaches(metric, radius, key)]


def test_a_radius_that_is_no_double_is_not_taken_for_one(uncompiled):
    tree, hair = ea.KDTree([[0.0], [1.0], [3.0]]), Fraction(1, 10**30)
    assert tree.count_neighbors(tree, [1 - hair, 1, 2 + hair, 3 - hair]).tolist() == [3, 5, 7, 7]


@pytest.mark.parametrize(
    "metric",
    [{}, {"p": 1}, {"p": 3}, {"p": math.inf}, {"boxsize": 1}]
    + [{"metric": name} for name in ("haversine", "cosine", "inner_product")],
    ids=str,
)
def test_only_the_answer_needs_exact_keys(metric, uncompiled):
    points = np.random.default_rng(0).random((300, 2))
    with mock.patch.object(Pairs, "_exact_keys", autospec=True, side_effect=Pairs._exact_keys) as exact:
        ea.knn(points, points[:20] + 0.01, 3, **metric)
        if metric.get("metric") not in ("cosine", "inner_product"):
            assert ea.KDTree(points, **metric).query_ball_point(points[:20], 0.1, return_length=True).sum() > 20
    assert sum(len(call.args[1]) for call in exact.call_args_list) < 1.5 * 2 * 20 * 3


def test_a_job_whose_candidates_are_too_many_goes_to_the_tree(monkeypatch):
    monkeypatch.setattr(jit, "SECONDS", 1.5)
    monkeypatch.setattr(jit, "_spent", defaultdict(float))
    with mock.patch.object(dispatch, "tree_search", wraps=dispatch.tree_search) as tree_search:
        ea.knn(np.random.default_rng(0).random((800, 2)))
        assert not tree_search.called
        assert ea.knn(np.zeros((800, 2))).indices[:3].tolist() == [[1], [0], [0]]
        assert tree_search.called


def compiles(cache, *arguments):
    """Whether Python, with the patience that users have, adds anything to a cache."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("EXACTANN")}
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, env=environment | {"NUMBA_CACHE_DIR": str(cache)}, check=True, stdout=subprocess.DEVNULL)
    return sorted(path.name for path in cache.rglob("*.nbc"))


def test_short_jobs_compile_nothing(tmp_path):
    program = """
import numpy as np, exactann as ea
rng = np.random.default_rng(0)
points, vectors, places = rng.random((3000, 3)), rng.standard_normal((2000, 128), np.float32), rng.random((9000, 2))
ea.knn(rng.random((100, 64)), k=3, p=1)
ea.knn(points, k=5)
ea.knn(rng.random((300_000, 2)), places[:10], 3)
ea.knn(points[:300], k=2, p=3)
ea.knn(vectors, vectors[:50], 5, metric="cosine")
ea.FlatIndex(vectors, metric="inner_product").query(vectors[:50], 5)
ea.within(90 * places, 90 * places[:50], "100km", metric="great_circle")
ea.knn(np.round(points, 3).astype(str), points[:100], 2)
ea.KDTree(points, boxsize=1).query_pairs(0.2)
tree = ea.KDTree(points)
tree.count_neighbors(tree, [0.1, 0.2])
balls = tree.query_ball_point(points, 0.1)
[tree.query(point, 2) for point in points[:100]]
assert not ea.audit_radius(points, points[:300], 0.09, balls[:300].tolist()).ok
assert not ea.audit(points, points[:300] / 2, np.arange(300)[:, None], distances=np.ones((300, 1))).ok
tree.insert(points[:5])
tree.query(points[:5])
"""
    assert compiles(tmp_path, "-c", program) == []


def test_five_queries_among_the_airports_compile_nothing(data, tmp_path):
    airports, queries = data / "airports.csv", tmp_path / "queries.csv"
    queries.write_text("lat,lon\n51.5,-0.1\n40.7,-74\n35.7,139.7\n-33.9,151.2\n0,0\n")
    program = f"import exactann as ea; ea.knn(ea.read_points({str(airports)!r}), [[51.5, -0.1]] * 5, 3)"
    assert compiles(tmp_path, "-c", program) == []
    assert compiles(tmp_path, "-m", "exactann", "knn", airports, queries, "-k", 3) == []
    assert compiles(tmp_path, "-m", "exactann", "radius", airports, queries, "-r", "50km") == []
