"""Every method of `KDTree`, under each kind of compiled metric, against brute force."""

import math
import pickle

import numpy as np
import pytest

import exactann as ea
from tests.metrics.truth import Truth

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
