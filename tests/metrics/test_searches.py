"""Searches and every method of `KDTree`, under each kind of metric, against brute force.

Each dimension is compiled apart, so most cases share d = 2.
"""

import math
import pickle
from fractions import Fraction

import numpy as np
import pytest

import exactann as ea
from exactann.metrics.registry import adjusted, as_keywords, metric_named
from exactann.testing import generate
from tests.metrics.truth import Truth, assert_searches
from tests.search.truth import FAMILIES, sample

HUGE_RANGES = ("beyond doubles", "spread rows", "spread values")  # mpmath's precision does not part their near ties
RATIONAL = [{"p": 1}, {"p": math.inf}, {"boxsize": 3}, {"boxsize": [Fraction(1, 3), 0]}, {"p": 1, "boxsize": 0.3}]


@pytest.mark.parametrize("metric", RATIONAL, ids=str)
@pytest.mark.parametrize("family", FAMILIES)
def test_every_kind_of_number(family, metric):
    assert_searches(*sample(family, 70, 6, 2), **metric)


@pytest.mark.parametrize("p", [3, 1.5, 1.1, 40])
@pytest.mark.parametrize("family", [name for name in FAMILIES if name not in HUGE_RANGES and name != "outliers"])
def test_any_p(family, p):
    assert_searches(*sample(family, 40, 4, 2), p=p)


@pytest.mark.parametrize("family", HUGE_RANGES)
def test_a_whole_p_over_any_range(family):
    assert_searches(*sample(family, 12, 3, 2), k=3, p=3)


@pytest.mark.parametrize("metric", [{"p": 1}, {"p": math.inf}, {"p": "5/2"}], ids=str)
@pytest.mark.parametrize(("family", "d"), [("float64", 1), ("tenths", 5), ("float64", 9), ("int8 ties", 40)])
def test_other_dimensions(family, d, metric):
    assert_searches(*sample(family, 80, 4, d), **metric)


@pytest.mark.parametrize("p", [1, 2, math.inf])
@pytest.mark.parametrize("boxsize", [10, [0.3, math.inf]], ids=str)
@pytest.mark.parametrize("family", ["faces", "half_box", "crystal"])
def test_faces_and_half_boxes(family, boxsize, p):
    assert_searches(*generate(family, 150, 2, m=6, boxsize=boxsize), k=9, p=p, boxsize=boxsize)


@pytest.mark.parametrize("boxsize", ["0.7", 1e-300, 1.7e308, "1e400", "1e-400"])
@pytest.mark.parametrize("family", ["tenths", "decimals", "largest", "beyond doubles"])
def test_a_box_of_any_size(family, boxsize):
    assert_searches(*sample(family, 40, 4, 2), boxsize=boxsize)


def test_any_p_in_a_box():
    assert_searches(*generate("crystal", 60, 2, m=4, boxsize=10), p=1.5, boxsize=10)


@pytest.mark.usefixtures("small_jobs")
def test_the_small_inputs_on_which_peers_go_wrong():
    assert ea.knn([[9.6, 0], [0.8, 0]], [[0.2, 0]], 2, boxsize=10).indices.tolist() == [[1, 0]]
    balls = ea.within([[1.1, 0], [0.1, 0.5], [0.1, 1]], [[0.1, 0]], 1, metric="chebyshev")
    assert balls.indices.tolist() == [1, 2]
    for points in ([[0.1, 0.2, 0.3, 0], [0.3, 0.2, 0.1, 0]], [[0.3, 0.2, 0.1, 0], [0.1, 0.2, 0.3, 0]]):
        distances, indices = ea.knn(points, [[0, 0, 0, 0]], 2, metric="manhattan")
        assert indices.tolist() == [[0, 1]] and distances[0, 0] == distances[0, 1]


@pytest.mark.parametrize(
    ("p", "a", "b"),
    [(3, [1, 12], [9, 10]), (4, [59, 158], [133, 134]), (1.5, [2, 2 * 144], [2 * 81, 2 * 100])],
)
@pytest.mark.usefixtures("small_jobs")
def test_ties_between_different_gaps(p, a, b):
    for points in ([a, b], [b, a]):
        distances, indices = ea.knn(points, [[0, 0]], 2, p=p)
        assert indices.tolist() == [[0, 1]] and distances[0, 0] == distances[0, 1]


def test_a_distance_that_is_a_double_though_its_terms_are_many():
    for p, point, distance in [(3, [3, 4, 5, 0], 6), (1.5, [18, 32, 50, 0], 72)]:
        assert ea.knn([point], [[0] * 4], p=p).distances.tolist() == [[distance]]
        assert len(ea.within([point], [[0] * 4], distance, p=p).indices) == 1
        assert len(ea.within([point], [[0] * 4], distance - Fraction(1, 10**60), p=p).indices) == 0


@pytest.mark.parametrize("p", [1e4, 1e18, 1e300])
def test_a_huge_p_orders_by_the_greatest_gap_and_then_by_the_next(p):
    distances, indices = ea.knn([[2, 1], [2, 0.5], [0, 2], [1.5, 1]], [[0, 0]], 4, p=p)
    assert indices.tolist() == [[3, 2, 1, 0]]
    assert distances.tolist() == [[math.nextafter(1.5, 2), 2, math.nextafter(2, 3), math.nextafter(2, 3)]]


@pytest.mark.parametrize("metric", [{"p": 1}, {"p": math.inf}, {"p": 3}, {"p": 300.5}, {"boxsize": 2}], ids=str)
@pytest.mark.parametrize("step", [0.125, "0.1"])
def test_a_grid_is_settled_in_compiled_code(metric, step, monkeypatch):
    grid = np.indices((20, 20)).reshape(2, -1).T
    points = grid * step if step == 0.125 else [[f"{x}e-1" for x in row] for row in grid]
    monkeypatch.setattr("exactann.metrics.pairs.Pairs.exact_keys", None)
    k = 4 if metric.get("p") == 300.5 else 9
    distances, indices = ea.knn(points, points, k, **metric)
    truth = Truth(**metric)
    truth.assert_row(distances[210], indices[210], truth.ranked(points, points[210:211])[0][:k])


def test_a_metric_is_named_and_adjusted():
    for metric in (
        metric_named(p=1.1, boxsize=[0.1, math.inf, "1/3"]),
        metric_named("haversine"),
        metric_named(p="inf"),
    ):
        assert metric_named(**as_keywords(metric)) == metric == pickle.loads(pickle.dumps(metric)) == adjusted(metric)
    assert adjusted(metric_named(p=3), "minkowski") == metric_named(p=3)
    box = metric_named(boxsize=5)
    assert adjusted(box, p=1) == metric_named("manhattan", boxsize=5)
    assert adjusted(box, boxsize=0) == metric_named("minkowski", 2) == metric_named("euclidean")
    assert box.shares_clouds_with(adjusted(box, p=3)) and not box.shares_clouds_with(metric_named())


@pytest.mark.parametrize("search", [ea.knn, ea.within])
@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ({"p": 0.99}, "p must be at least 1"),
        ({"p": -math.inf}, "p must be a number"),
        ({"p": math.nan}, "p must be a number"),
        ({"p": [1, 2]}, "p must be a number"),
        ({"metric": "manhattan", "p": 3}, "cannot take p = 3"),
        ({"boxsize": -1}, "boxsize must not be negative"),
        ({"boxsize": [1, math.nan]}, "boxsize: nan"),
        ({"boxsize": [1, 2, 3]}, "3 sizes, but the points have 2"),
        ({"boxsize": [[1, 2]]}, "one for each axis"),
        ({"metric": "great_circle", "boxsize": 1}, "boxsize is for a p-norm"),
    ],
)
def test_bad_parameters_are_refused(search, metric, message):
    with pytest.raises(ValueError, match=message):
        search([[0, 0], [1, 1]], **metric)


def test_there_are_no_balls_of_inner_products():
    with pytest.raises(ValueError, match="no radius search"):
        ea.within([[1, 0]], metric="inner_product")


rng = np.random.default_rng(0)
POINTS = np.vstack([np.indices((11, 11)).reshape(2, -1).T * 0.1, rng.uniform(-1, 2, (30, 2)), [[0.5, 0.5]] * 40])
OTHERS = POINTS[::4] + np.array([0.05, 0])


@pytest.mark.parametrize(
    ("metric", "r"),
    [
        ({"p": 1}, 0.3),
        ({"p": 3}, 0.2),
        ({"boxsize": 1.1}, 0.5),
        ({"p": math.inf, "boxsize": ["1.1", 0]}, 0.4),
        ({"metric": "great_circle"}, 33_000),
    ],
    ids=str,
)
def test_every_method(metric, r):
    truth = Truth(**metric)
    tree, other = pickle.loads(pickle.dumps(ea.KDTree(POINTS, **metric))), ea.KDTree(OTHERS, **metric)
    ranked = truth.ranked(POINTS, OTHERS)
    assert (tree.data == POINTS).all() and (tree.mins == POINTS.min(axis=0)).all()

    def balls(radius):
        return [sorted(i for size, i in row if truth.is_within(size, radius)) for row in ranked]

    for distances, indices, row in zip(*tree.query(OTHERS, 5), ranked, strict=True):
        truth.assert_row(distances, indices, row[:5])
    assert (tree.query(OTHERS, 5, eps=0.5)[0] <= 1.5 * tree.query(OTHERS, 5)[0]).all()
    ties = [[i for size, i in row if truth.compare(size, row[2][0]) <= 0] for row in ranked]
    assert tree.query_ties(OTHERS, 3).tolist() == ties
    assert tree.query_ball_point(OTHERS, r).tolist() == other.query_ball_tree(tree, r) == balls(r)
    assert tree.query_ball_point(OTHERS, r, return_length=True).tolist() == list(map(len, balls(r)))
    radii = [0, r / 2, r, 2 * r, 9 * r]
    assert other.count_neighbors(tree, radii).tolist() == [sum(map(len, balls(radius))) for radius in radii]
    matrix = other.sparse_distance_matrix(tree, r, output_type="dict")
    assert set(matrix) == {(row, i) for row, ball in enumerate(balls(r)) for i in ball}
    among = truth.ranked(OTHERS, OTHERS)
    assert other.query_pairs(r) == {
        (j, i) for j, row in enumerate(among) for s, i in row if j < i and truth.is_within(s, r)
    }


def test_a_call_keeps_the_trees_box_unless_it_names_another():
    tree = ea.KDTree([[9, 9], [1.5, 0]], boxsize=10)
    assert ea.knn(tree, [[0, 0]]).indices.item() == 0
    assert ea.knn(tree, [[0, 0]], 2, p=1).distances.tolist() == [[1.5, 2]]
    assert ea.knn(tree, [[0, 0]], boxsize=0).indices.item() == 1
