"""Packets, single queries, small calls and uncompiled jobs are different code. All must give the exact answer."""

from fractions import Fraction

import numpy as np
import pytest

import exactann as ea
from exactann.runtime import jit
from exactann.search.kdtree import build, searches
from exactann.search.scan import scan
from tests import brute
from tests.search.test_exactness import SETS, check_everything

LOW_DIMENSIONS = [name for name in SETS if name != "eight dimensions"]


@pytest.fixture
def in_packets(monkeypatch):
    """Send every batch through the packets, however small, and list how many queries they were given."""
    sizes, kernel = [], searches.answer_in_packets
    monkeypatch.setattr(searches, "_PACKETS_FROM", 0)
    monkeypatch.setattr(searches, "answer_in_packets", lambda *args: sizes.append(args[-1]) or kernel(*args))
    return sizes


@pytest.fixture
def uncompiled(monkeypatch):
    monkeypatch.setattr(jit, "SECONDS", np.inf)
    monkeypatch.setattr(build, "_build_step", None)


@pytest.mark.parametrize("k", [1, 2, 11, 64])
@pytest.mark.parametrize("name", LOW_DIMENSIONS)
def test_packets_on_degenerate_sets(name, k, in_packets):
    points, queries = SETS[name]
    answer = ea.KDTree(points).query(queries, range(1, k + 1))
    assert in_packets
    brute.assert_neighbours(answer, brute.ranked(points, queries), k, len(points))


def lattice_truth(points, queries):
    """Squared distances in whole numbers, and the indices by (distance, index)."""
    squares = ((queries[:, None] - points) ** 2).sum(axis=2)
    return squares, np.argsort(squares, axis=1, kind="stable")


@pytest.mark.parametrize("seed", range(24))
def test_whole_batches_on_lattices_full_of_ties(seed):
    rng = np.random.default_rng(seed)
    d, side, k = rng.choice([1, 2, 3, 4]), rng.choice([3, 12, 60]), int(rng.choice([1, 5, 33, 64, 150]))
    points, queries = rng.integers(0, side, (900, d)), rng.integers(-2, side + 2, (700, d))
    squares, order = lattice_truth(points, queries)
    tree = ea.KDTree(points)
    assert np.array_equal(tree.query(queries, range(1, k + 1))[1], order[:, :k])
    assert np.array_equal(np.ravel(tree.query(queries[:9].astype(float), k)[1]), order[:9, :k].ravel())
    near = np.take_along_axis(squares, order[:, :k], axis=1) < 25
    assert np.array_equal(
        tree.query(queries, range(1, k + 1), distance_upper_bound=5)[1], np.where(near, order[:, :k], 900)
    )
    assert np.array_equal(tree.query_ball_point(queries, 5, return_length=True), (squares <= 25).sum(axis=1))
    assert tree.query_ball_point(queries[0].astype(float), 2.5) == np.flatnonzero(squares[0] <= 6).tolist()

    own = np.triu(lattice_truth(points, points)[0] <= 4, 1)
    assert np.array_equal(tree.query_pairs(2, output_type="ndarray"), np.argwhere(own))
    radii, weights = [5, 0, 1, 2.5, 5, 13, np.inf], (rng.integers(1, 9, 700), rng.integers(1, 9, 900))
    other, products = ea.KDTree(queries), np.outer(*weights)
    assert other.count_neighbors(tree, radii).tolist() == [(squares <= r * r).sum() for r in radii]
    assert other.count_neighbors(tree, radii, weights=weights).tolist() == [
        products[squares <= r * r].sum() for r in radii
    ]


@pytest.mark.parametrize("name", SETS)
def test_counts_and_pairs_on_degenerate_sets(name):
    points = SETS[name][0][:90]
    truth, tree = brute.ranked(points, points), ea.KDTree(points)
    radii = sorted({0.0, *tree.query(points[:3], [2, 9])[0].ravel().tolist()})
    counts = [sum(square <= Fraction(r) ** 2 for row in truth for square, _ in row) for r in radii]
    assert tree.count_neighbors(tree, radii).tolist() == counts
    close = {(i, j) for i, row in enumerate(truth) for square, j in row if i < j and square <= Fraction(radii[-1]) ** 2}
    assert tree.query_pairs(radii[-1]) == close


@pytest.mark.parametrize("eps", [0.1, 3])
def test_eps_holds_in_packets(eps):
    rng = np.random.default_rng(0)
    points, queries = rng.integers(0, 1000, (900, 3)), rng.integers(0, 1000, (900, 3))
    squares, order = lattice_truth(points, queries)
    found = np.take_along_axis(squares, ea.KDTree(points).query(queries, 6, eps=eps)[1], axis=1)
    best = np.take_along_axis(squares, order[:, :6], axis=1)
    assert (found.astype(object) <= best * (1 + Fraction(eps)) ** 2).all()


@pytest.mark.parametrize("name", SETS)
def test_small_jobs_need_no_kernel(name, uncompiled):
    points, queries = SETS[name]
    check_everything(points[:25], queries[:3], 4)


def test_the_other_small_jobs_need_no_kernel(uncompiled):
    tree = ea.KDTree([[0, 0], [3, 4], [6, 8]])
    assert tree.query_pairs(5) == {(0, 1), (1, 2)}
    assert tree.count_neighbors(tree, [5, 0], weights=[1, 2, 3]).tolist() == [30, 14]
    assert tree.query([[0, 0]], 2, distance_upper_bound=5)[1].tolist() == [[0, 3]]
    assert ea.within(tree, radius=5).indices.tolist() == [1, 0, 2, 1]
    assert ea.knn([[1, 0], [0, 0], [2, 1]], [[3, 1], [0, 0]], metric="cosine", skip_zeros=True).indices.tolist() == [
        [2],
        [3],
    ]


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_small_call_refuses_what_is_not_finite(bad):
    tree = ea.KDTree(np.eye(3))
    for call in (tree.query, lambda x: tree.query_ball_point(x, 1.0)):
        with pytest.raises(ValueError, match="not finite"):
            call(np.array([0, bad, 0]))


@pytest.mark.parametrize(("filled_axes", "is_scanned"), [(2, False), (24, True)])
def test_the_work_of_a_sample_chooses_between_tree_and_scan(filled_axes, is_scanned, monkeypatch):
    """The sizes are the same, but a tree prunes well among points that lie in a plane."""
    scans, sift = [], scan.sift
    monkeypatch.setattr(scan, "sift", lambda *args: scans.append(None) or sift(*args))
    points = np.random.default_rng(0).integers(0, 30, (6200, 24)) * (np.arange(24) < filled_axes)
    tree, queries = ea.KDTree(points[200:]), points[:200]
    squares, order = lattice_truth(points[200:], queries)
    assert np.array_equal(tree.query(queries, [1, 7])[1], order[:, [0, 6]])
    assert bool(scans) == is_scanned
    scans.clear()
    radius = 35 if is_scanned else 1
    expected = [np.flatnonzero(row <= radius**2).tolist() for row in squares]
    assert tree.query_ball_point(queries, radius).tolist() == expected and any(expected)
    assert bool(scans) == is_scanned
