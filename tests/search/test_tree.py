"""`KDTree` as a stand-in for SciPy's: on small integers SciPy is exact, so answers, shapes and types must agree."""

import multiprocessing
import pickle
from fractions import Fraction
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from scipy import spatial

import exactann as ea
from exactann.runtime import jit
from exactann.search.kdtree.build import LEAF
from tests import brute

rng = np.random.default_rng(3)
A, B = rng.integers(0, 12, (300, 3)).astype(float), rng.integers(0, 12, (80, 3)).astype(float)
UNTIED = rng.random((200, 3))


def assert_alike(ours, theirs):
    assert np.shape(ours) == np.shape(theirs)
    assert np.asarray(ours).dtype == np.asarray(theirs).dtype
    assert type(ours) is type(theirs)
    np.testing.assert_allclose(ours, theirs, rtol=1e-15)


@pytest.mark.parametrize("shape", [(), (0,), (5,), (2, 4)])
@pytest.mark.parametrize("k", [1, [1], 3, [3, 1], 250, [2, 250], np.int64(2), 2.0])
@pytest.mark.parametrize("bound", [np.inf, 0.12])
def test_query_has_scipys_shapes_and_padding(shape, k, bound):
    x = rng.random((*shape, 3))
    answers = (tree(UNTIED).query(x, k, 0, 2, bound) for tree in (ea.KDTree, spatial.KDTree))
    for ours, theirs in zip(*answers, strict=True):
        assert_alike(ours, theirs)


@pytest.mark.parametrize("x", [B[0], B, B.reshape(8, 10, 3), B[:0]], ids=lambda x: str(x.shape))
@pytest.mark.parametrize("r", [0, 3, np.inf, "each"])
def test_balls_are_scipys(x, r):
    r = rng.choice([0, 2, 5, np.inf], x.shape[:-1]) if r == "each" else r
    ours, theirs = ea.KDTree(A), spatial.KDTree(A)
    found, expected = (tree.query_ball_point(x, r, return_sorted=True) for tree in (ours, theirs))
    assert type(found) is type(expected)
    assert found == expected if x.ndim == 1 else found.tolist() == expected.tolist()
    assert_alike(*(tree.query_ball_point(x, r, return_length=True) for tree in (ours, theirs)))


@pytest.mark.parametrize(
    "call",
    [
        lambda a, b: a.query_ball_tree(b, 3),
        lambda a, b: a.query_pairs(2),
        lambda a, b: sorted(a.query_pairs(2, output_type="ndarray").tolist()),
        lambda a, b: a.count_neighbors(b, 5),
        lambda a, b: a.count_neighbors(a, [4, 0, 50, np.inf]).tolist(),
        lambda a, b: a.count_neighbors(b, [0, 2, 5], cumulative=False).tolist(),
        lambda a, b: a.count_neighbors(a, 3, weights=A[:, 0].copy()),
        lambda a, b: a.count_neighbors(b, [1, 3], weights=(None, B[:, 1].copy())).tolist(),
        lambda a, b: a.sparse_distance_matrix(b, 1, output_type="dict"),
        lambda a, b: np.sort(a.sparse_distance_matrix(b, 1, output_type="ndarray")).tolist(),
        lambda a, b: a.sparse_distance_matrix(b, 1, output_type="dok_matrix").toarray().tolist(),
        lambda a, b: type(a.sparse_distance_matrix(b, 1, output_type="coo_matrix")),
        lambda a, b: (a.n, a.m, a.data.tolist(), a.mins.tolist(), a.maxes.tolist(), a.data.dtype),
    ],
)
def test_two_tree_methods_are_scipys(call):
    ours, theirs = (call(tree(A), tree(B)) for tree in (ea.KDTree, spatial.KDTree))
    assert ours == theirs
    assert type(ours) is type(theirs)


@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_a_tree_of_scipys_can_be_the_other_and_takes_this_ones_box(p):
    ours, theirs = ea.cKDTree(A[:30], boxsize=12), spatial.cKDTree(A[:30], boxsize=12)
    assert ours.boxsize.tolist() == theirs.boxsize.tolist()
    assert (ours.mins.tolist(), ours.maxes.tolist()) == (theirs.mins.tolist(), theirs.maxes.tolist())
    expected = theirs.query_ball_tree(spatial.KDTree(B, boxsize=12), 3, p)
    with patch.object(jit, "SECONDS", np.inf):  # the kernels of each metric have their own tests
        for other in (spatial.KDTree(B, boxsize=12), spatial.cKDTree(B), ea.KDTree(B)):
            assert ours.query_ball_tree(other, 3, p) == expected
    with pytest.raises(ValueError, match="different boxes"):
        ours.count_neighbors(spatial.KDTree(B, boxsize=13), 1)


def test_a_number_is_a_point_in_one_dimension():
    ours, theirs = ea.KDTree(UNTIED[:, :1]), spatial.KDTree(UNTIED[:, :1])
    for k in (1, 2):
        for found, expected in zip(ours.query(0.5, k, workers=None), theirs.query(0.5, k), strict=True):
            assert_alike(found, expected)
    assert ours.query_ball_point("1/2", 0.01) == sorted(theirs.query_ball_point([0.5], 0.01))


def test_size_and_indices_describe_the_tree():
    tree = ea.KDTree(np.arange(2 * LEAF)[::-1, None])
    assert tree.size == 3
    assert np.sort(tree.indices.reshape(2, LEAF)).ravel().tolist() == np.roll(range(2 * LEAF), LEAF).tolist()
    assert ea.KDTree(np.empty((0, 2))).indices.tolist() == []


def test_empty_trees(small_jobs):
    empty, full = ea.KDTree(np.empty((0, 3))), ea.KDTree(B)
    assert empty.query([0, 0, 0]) == (np.inf, 0)
    assert empty.query_ball_point([0, 0, 0], np.inf) == empty.query_ties([0, 0, 0]) == []
    assert empty.query_pairs(1) == set()
    assert empty.count_neighbors(full, 9) == full.count_neighbors(empty, 9) == 0
    assert full.query_ball_tree(empty, 9) == [[]] * len(B)
    assert empty.sparse_distance_matrix(full, 9).shape == (0, len(B))
    assert [part.tolist() for part in ea.knn([[1, 2]], k=2)] == [[[np.inf] * 2], [[1, 1]]]
    assert [part.tolist() for part in ea.within(B[:0], B[:1], 1)] == [[0, 0], [], []]


def test_radii_mean_exactly_what_they_are(small_jobs):
    tree = ea.KDTree([["0"], ["0.1"], ["0.3"], ["1/3"]])
    assert tree.query_ball_point([0], "0.3") == [0, 1, 2]
    assert tree.query_ball_point([0], 0.3) == [0, 1]  # the double is a little less
    assert tree.query_ball_point([[0], [0], [0]], [Fraction(1, 3), 1 / 3, 10**500]).tolist() == [
        [0, 1, 2, 3],
        [0, 1, 2],
        [0, 1, 2, 3],
    ]
    assert tree.query([0], 3, distance_upper_bound="0.3")[1].tolist() == [0, 1, 4]
    assert tree.query([0], distance_upper_bound=0) == (np.inf, 4)
    assert ea.KDTree([[2**62], [2**62 + 2]]).query_ball_point([0], np.array(2**62 + 1)) == [0]


def test_within_ranks_each_ball(small_jobs):
    starts, indices, distances = ea.within(A, radius=2)
    for i, row in enumerate(brute.ranked(A, A[:40])):
        expected = [(square, j) for square, j in row if square <= 4 and j != i]
        ball = slice(starts[i], starts[i + 1])
        brute.assert_neighbours(([distances[ball]], [indices[ball]]), [expected], len(expected), len(A))


def test_squared_distances_are_exact():
    tree = ea.KDTree([["1/3", 0], [0.5, 2**70]])
    assert tree.squared_distances([0, 0], 0) == Fraction(1, 9)
    assert tree.squared_distances([[0, 0]], [[1, 2]]).tolist() == [[Fraction(1, 4) + 2**140, np.inf]]


def test_a_frame_keeps_an_integer_column_beside_a_float_one():
    frame = pd.DataFrame({"time": [2**60 + 1, 2**60], "x": [0.5, 0.5]})
    assert ea.KDTree(frame).query(frame)[1].tolist() == [0, 1]
    assert ea.KDTree(frame).data[0, 0] == 2**60 + 1


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda t: ea.KDTree([[0, 0], [0, np.nan]]), ValueError, "row 1"),
        (lambda t: ea.KDTree([[0, 0], [0]]), ValueError, "row 1"),
        (lambda t: ea.KDTree([1, 2]), ValueError, "shape"),
        (lambda t: ea.KDTree(A * 1j), ValueError, "real"),
        (lambda t: ea.KDTree(A, boxsize=-20), ValueError, "boxsize"),
        (lambda t: t.query([[0, 0, 0], [0, 0, 0], ["1", np.inf, 0]]), ValueError, "row 2"),
        (lambda t: ea.KDTree(A, metric="cosine"), ValueError, "knn"),
        (lambda t: t.query([0, 0]), ValueError, "3 coordinates"),
        (lambda t: t.query(B, p=0.5), ValueError, "at least 1"),
        (lambda t: t.query(B, k=1.5), ValueError, "whole"),
        (lambda t: t.query(B, k=[0]), ValueError, "at least 1"),
        (lambda t: t.query(B, k=10**12), ValueError, "limit"),
        (lambda t: t.query(B, eps=-1), ValueError, "eps"),
        (lambda t: t.query(B, eps=np.nan), ValueError, "eps"),
        (lambda t: t.query(B, workers=0), ValueError, "workers"),
        (lambda t: t.query(B, distance_upper_bound=np.nan), ValueError, "distance_upper_bound"),
        (lambda t: t.query_ball_point(B, -1), ValueError, "negative"),
        (lambda t: t.query_ball_point(B, np.full(len(B), np.nan)), ValueError, "radius"),
        (lambda t: t.query_ball_point(B, [1, 2]), ValueError, "do not match"),
        (lambda t: t.count_neighbors(t, [2, 1], cumulative=False), ValueError, "decrease"),
        (lambda t: t.query_ball_tree(ea.KDTree([[0]]), 1), ValueError, "dimensions"),
        (lambda t: t.squared_distances(B[0], -1), ValueError, "indices"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call(ea.KDTree(A))


@pytest.mark.parametrize("points", [A[:, :1], A, A.astype(np.int64) + 2**60], ids=["1-D", "3-D", "int64"])
def test_a_tree_owns_its_data_and_pickles(points):
    mine = np.array(points, order="F")
    tree = ea.KDTree(mine)
    before = tree.query(points, 3)
    mine[:] = 0
    for same in (tree, pickle.loads(pickle.dumps(tree))):
        np.testing.assert_array_equal(same.query(points, 3), before)
        assert same.data.tolist() == points.tolist()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_and_fork_change_nothing():
    tree, queries = ea.KDTree(A), rng.integers(0, 12, (9000, 3))
    expected = tree.query(queries, 5)
    np.testing.assert_array_equal(tree.query(queries, 5, workers=3), expected)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply(tree.query, (queries, 5), {"workers": 2}), expected)


def test_mins_and_maxes_are_exact_and_copy_nothing(in_mode):
    tree = ea.KDTree(UNTIED)
    assert (tree.mins.tolist(), tree.maxes.tolist()) == (UNTIED.min(axis=0).tolist(), UNTIED.max(axis=0).tolist())
    assert tree._searched.as_array is None
    thirds = [[Fraction(1, 3) + Fraction(i, 10**40), -i * 10**30] for i in (2, 0, 3, 1)] + [[Fraction(-1, 7), 0]] * 9
    assert ea.KDTree(thirds).maxes.tolist() == [thirds[2][0], 0]
    assert ea.KDTree(thirds).mins.tolist() == [Fraction(-1, 7), -3 * 10**30]
    tiny = ea.KDTree([[5e-324], [1e-323]])
    assert in_mode(lambda: tiny.maxes).tolist() == [1e-323]
    assert in_mode(lambda: tiny.points.astype(object)).tolist() == [[Fraction(5e-324)], [Fraction(1e-323)]]


def test_k_none_is_refused_before_the_queries_are_checked():
    with pytest.raises(ValueError, match="k must be an integer or"):
        ea.KDTree([[0, 0, 0]]).query(1.0, k=None)
