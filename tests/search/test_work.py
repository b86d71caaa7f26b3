"""Inputs that people really bring take about as much work as clean ones. Work is counted, and never timed."""

import math
import sys
import tracemalloc
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq

import exactann as ea
from exactann.metrics.pairs import Pairs
from exactann.points.storage import Decimals
from exactann.search.kdtree import searches
from tests import brute

rng = np.random.default_rng(5)
N = 3000
CLEAN = rng.random((N, 3)) * 100


@pytest.fixture
def work(monkeypatch):
    """How many pairs reach `Pairs`, and how many of them need its exact keys."""
    counts, nearest, exact_keys = Counter(), Pairs.nearest, Pairs._exact_keys
    monkeypatch.setattr(Pairs, "nearest", lambda self, k: counts.update(ranked=len(self)) or nearest(self, k))
    monkeypatch.setattr(Pairs, "_exact_keys", lambda self, a, b: counts.update(exact=len(a)) or exact_keys(self, a, b))
    monkeypatch.setattr(Decimals, "values", property(_only_samples(Decimals.values.func)))
    return counts


def _only_samples(values):
    def guarded(points):
        assert len(points) < N / 3, "a whole table was made into Python numbers"
        return values(points)

    return guarded


def table(tmp_path, cells):
    path = tmp_path / "points.csv"
    path.write_text("x,y,z\n" + "\n".join(map(",".join, cells)))
    return ea.read_points(path)


def assert_rows(answer, points, queries, rows, k):
    truth = brute.ranked(points, [queries[row] for row in rows])
    brute.assert_neighbours([part[rows] for part in answer], truth, k, len(points))


def with_cells(rows, cell):
    cells = np.char.mod("%.3f", CLEAN).astype(object)
    cells[rows, 2] = cell
    return cells


GRID = np.indices((14, 14, 14)).reshape(3, -1).T * 0.1
TABLES = {
    "1e30": with_cells(7, "1e30"),
    "nodata": with_cells(7, "-3.4028235e38"),
    "a cosine of a right angle": with_cells(7, "6.123233995736766e-17"),
    "nodata in full": with_cells(7, "-340282346638528859811704183484516925440.000000"),
    "many nodata": with_cells(slice(7, None, 5), "-3.4028235e38"),
    "the largest nodata": with_cells(slice(7, None, 10), "1.797693e308"),
    "mostly nodata": with_cells(np.arange(N) % 10 > 0, "-3.4028235e38"),
    "copies": np.frompyfunc(repr, 1, 1)(np.where(np.arange(N)[:, None] % 10, CLEAN[0], CLEAN) / 7),
    "grid by repr": np.frompyfunc(repr, 1, 1)(GRID),
    "grid by savetxt": np.char.mod("%.18e", GRID),
}


@pytest.mark.parametrize("name", TABLES)
def test_odd_cells_leave_little_to_python(name, tmp_path, work):
    points, cells = table(tmp_path, TABLES[name]), TABLES[name].tolist()
    answer = ea.KDTree(points).query(points, 10)
    assert work["ranked"] < N / 3
    assert work["exact"] < 100
    assert_rows(answer, cells, cells, [0, 7, 1500], 10)


@pytest.mark.parametrize("k", [1, 10, 40])
@pytest.mark.parametrize("nodata", [-3.4e38, 1.79e308])
@pytest.mark.parametrize("flat", [False, True], ids=["rough", "flat"])
def test_nodata_queries_see_few_sites(nodata, k, flat, work):
    points = CLEAN * [1, 1, not flat]
    points[::50, 2] = -nodata
    queries = CLEAN[:600] + 0.5
    queries[::20, 2] = nodata
    queries[1::20] = nodata
    answer = ea.KDTree(points).query(queries, range(1, k + 1))
    assert work["ranked"] <= 60 * (k + 2)
    assert work["exact"] == 0
    assert_rows(answer, points, queries, [0, 1, 2], k)


@pytest.mark.parametrize("nodata", [-3.4e38, -sys.float_info.max])
@pytest.mark.parametrize("boxsize", [None, [0, 100]], ids=["open", "box"])
@pytest.mark.parametrize("p", [1, 1.5, 2, 3, math.inf])
def test_nodata_is_quick_under_every_norm(p, boxsize, nodata, work):
    points, queries = CLEAN[:, :2] - 50, [[nodata, 0.5], [nodata, nodata]]
    points[7] = -nodata / 4, 0.5
    x, across = points[:, 0], abs(points[:, 1] - 0.5) * (p == 1)  # under any other p, the small gap adds too little
    across = np.minimum(across, 100 - across) if boxsize else across
    tree = ea.KDTree(points, metric="minkowski", p=p, boxsize=boxsize)
    assert tree.query(queries, 5)[1][0].tolist() == np.argsort(x + across)[:5].tolist()
    assert ea.knn(tree, k=5).indices[7].tolist() == np.argsort(across - x)[1:6].tolist()
    assert work["ranked"] < 100
    sizes = tree.query_ball_point(queries, [-nodata, math.inf], return_length=True)
    assert sizes.tolist() == [np.sum(x + across < 0), N]
    assert work["exact"] < 100


def test_a_lattice_meets_its_own_points_in_any_form(work):
    steps = rng.integers(0, 10**6, (N, 3), np.int32)
    quarter = mpq(1, 4000)
    tile = ea.Points(steps, quarter, (mpq("515384.82237"), mpq(4918360), mpq(0)))
    moved = ea.Points(steps - 4000, quarter, (mpq("515385.82237"), mpq(4918361), mpq(1)))
    export = ea.KDTree(np.asarray(tile).tolist()).points
    tree = ea.KDTree(tile)
    for same in (moved, export):
        assert not tree.query(same)[0].any()
    doubles = np.asarray(tile, float)
    answer = tree.query(doubles, 2)
    assert answer[1][:, 0].tolist() == list(range(N))
    assert work["exact"] < N / 100
    assert_rows(answer, np.asarray(tile), doubles, [0, 1], 2)


COPIES = {
    "doubles": np.ones((50_000, 3)),
    "beside another point": np.concatenate([np.ones((50_000, 3)), np.zeros((1, 3))]),
    "too close for doubles": [[Fraction(1, 3) + Fraction(i % 2, 10**20)] for i in range(4000)] + [[0]] * 4000,
}


@pytest.mark.parametrize("name", COPIES)
def test_copies_take_linear_work(work, name):
    distances, indices = ea.knn(COPIES[name], k=2)
    assert indices[1000].tolist() == ([0, 2] if name == "too close for doubles" else [0, 1])
    assert not distances[:4000].any()
    assert work["ranked"] <= 6 * len(COPIES[name])


def test_copies_and_large_balls_are_counted_whole(monkeypatch):
    doubts, count_pairs = [], searches.count_pairs
    monkeypatch.setattr(searches, "count_pairs", lambda *args: doubts.append(count_pairs(*args)) or doubts[-1])
    tree = ea.KDTree(COPIES["beside another point"])
    assert tree.count_neighbors(tree, [0, 2]).tolist() == [50_000**2 + 1, 50_001**2]
    assert 0 < sum(count for _, count in doubts) <= 2 * tree.n


def test_a_huge_spread_takes_linear_work_and_a_shallow_tree(work):
    points = 2.0 ** -np.arange(1001)[:, None]
    assert ea.knn(points)[1].ravel().tolist() == [*range(1, 1001), 999]
    assert work["ranked"] <= 3 * len(points)
    assert ea.KDTree(points)._searched.tree.arrays.depth < 80


def test_eps_spares_work_on_inexact_points(tmp_path):
    points = table(tmp_path, TABLES["grid by savetxt"])
    tree = ea.KDTree(points)
    exact, rough = (tree.query(points[::40], 10, eps=eps)[0] for eps in (0, 3))
    assert (rough > exact * 1.01).any()
    assert (rough <= exact * 4).all()


def test_leaving_each_point_out_of_its_own_row_copies_no_answer():
    tree = ea.KDTree(np.random.default_rng(0).random((20_000, 3)))
    ea.knn(tree, k=30)
    tracemalloc.start()
    try:
        distances, indices = ea.knn(tree, k=30)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.1 * (distances.nbytes + indices.nbytes)
