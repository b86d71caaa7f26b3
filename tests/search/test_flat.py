"""`FlatIndex` gives the exact answer, as an index, as the points of a call, and after it is stored."""

import math
import pickle
from fractions import Fraction

import numpy as np
import pytest

import exactann as ea
from exactann.cli.main import main
from exactann.search.scan import grids, sites
from exactann.sklearn import NearestNeighbors
from tests import brute
from tests.search.truth import FAMILIES, GAP_NORMS, METRICS, assert_answer, key, sample

TINY = Fraction(1, 10**30)


def in_ball(metric, points, queries, radii):
    """Each query's indices, nearest first."""
    balls = []
    for q, radius in zip(brute.rows(queries), radii, strict=True):
        r = radius if radius == math.inf else Fraction(radius)
        limit = {"euclidean": r * r, "cosine": (r - 1) * abs(r - 1)}.get(metric, r)
        ranked = sorted((key(metric, p, q), i) for i, p in enumerate(brute.rows(points)))
        balls.append([i for value, i in ranked if value <= limit])
    return balls


@pytest.mark.parametrize("metric", [*METRICS, *GAP_NORMS])
@pytest.mark.parametrize("family", ["float32", "int8 ties", "decimals", "duplicates", "outliers"])
def test_the_nearest(metric, family, small_jobs, monkeypatch):
    monkeypatch.setattr(sites, "_BLOCK_VALUES", 1)
    points, queries = sample(family, 140, 5, 4)
    index = ea.FlatIndex(points, metric=metric)
    for k in (2, 5, 141):
        assert_answer(index.query(queries, k), points, queries, k, metric)
    assert_answer(ea.knn(index, queries, 3), points, queries, 3, metric)
    assert_answer(ea.knn(ea.FlatIndex(points[:20], metric=metric), k=3), points[:20], None, 3, metric)
    assert index.query(queries[0]) == tuple(part[0, 0] for part in index.query(queries, [1]))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", *GAP_NORMS])
@pytest.mark.parametrize("family", ["float32", "int8 ties", "decimals", "duplicates"])
def test_balls_of_every_size(metric, family, small_jobs, monkeypatch):
    monkeypatch.setattr(sites, "_VALUES_AT_ONCE", 300)
    points, queries = sample(family, 200, 8, 4)
    index, radii = ea.FlatIndex(points, metric=metric), [0, "1/5", "1/2", 1, 1 - TINY, 1 + TINY, 3, math.inf]
    expected = in_ball(metric, points, queries, radii)
    assert index.query_ball_point(queries, radii).tolist() == list(map(sorted, expected))
    assert index.query_ball_point(queries, radii, return_length=True).tolist() == list(map(len, expected))
    for searched in (index, points):
        starts, indices, _ = ea.within(searched, queries, radii, metric=metric)
        assert [ball.tolist() for ball in np.split(indices, starts[1:-1])] == expected
    assert ea.audit_radius(index, queries, radii, expected).ok
    assert not ea.audit_radius(index, queries, radii, [*expected[:-1], expected[-1][1:]]).ok


@pytest.mark.parametrize("metric", ["euclidean", "cosine", *GAP_NORMS])
@pytest.mark.parametrize("family", FAMILIES)
def test_balls_whose_radius_passes_by_a_point(metric, family):
    """Each radius is a neighbour's distance rounded up, or the double below that."""
    points, queries = sample(family, 70, 6, 3)
    index = ea.FlatIndex(points, metric=metric)
    reported = index.query(queries, 12)[0][np.arange(6), [0, 3, 0, 2, 7, 11]]
    for radii in (reported, np.nextafter(reported, 0)):
        starts, indices, _ = ea.within(index, queries, radii)
        assert [ball.tolist() for ball in np.split(indices, starts[1:-1])] == in_ball(metric, points, queries, radii)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_lattice_of_ties_is_read_in_place(dtype):
    points = np.indices((7, 7, 7)).reshape(3, -1).T.astype(dtype)
    queries, index = points[::9], ea.FlatIndex(points)
    assert_answer(index.query(queries, 20), points, queries, 20, "euclidean")
    starts, indices, _ = ea.within(index, queries, 2)
    expected = in_ball("euclidean", points, queries, [2] * len(queries))
    assert [ball.tolist() for ball in np.split(indices, starts[1:-1])] == expected


def test_a_vector_is_at_no_cosine_distance_from_itself_without_rationals(monkeypatch):
    points = sample("float32", 99, 2, 40)[0]
    monkeypatch.setattr("exactann.metrics.pairs.Pairs._exact_keys", None)
    starts, indices, distances = ea.within(points, points, 0, metric="cosine")
    assert indices.tolist() == starts[:-1].tolist() == list(range(99)) and not distances.any()


def test_an_index_counts_its_copies_once(monkeypatch):
    points, queries = sample("duplicates", 3000, 3, 16)
    index = ea.FlatIndex(points)
    index.query(queries)
    monkeypatch.setattr(sites.CopyCounts, "before", None)
    assert_answer(index.query(queries, 4), points, queries, 4, "euclidean")


def test_a_cosine_ball_is_closed(small_jobs):
    points, fifth = [[4, 3], [0, 1], [8, 6], [1, 0]], Fraction(1, 5)  # the first is at exactly 1/5 from the last
    assert ea.within(points, [[1, 0]], fifth, metric="cosine").indices.tolist() == [3, 0, 2]
    assert ea.within(points, [[1, 0]], fifth - TINY, metric="cosine").indices.tolist() == [3]
    assert ea.knn(points, k=2, radius=fifth, metric="cosine").indices.tolist() == [[2, 3], [4, 4], [0, 3], [0, 2]]
    fitted = NearestNeighbors(metric="cosine", radius=fifth).fit(points)
    assert fitted.radius_neighbors([[1, 0]], return_distance=False)[0].tolist() == [3, 0, 2]
    assert not ea.audit_radius(points, [[1, 0]], fifth, [[3, 0, 2]], metric="cosine", closed=False).ok


def test_a_tolerance_forgives_a_cosine_that_floats_put_outside():
    points, query = [[1, 1], [3, 3], [1, 0]], [[1, 1]]
    assert not ea.audit_radius(points, query, 0, [[0]], metric="cosine").ok
    assert ea.audit_radius(points, query, 0, [[0]], metric="cosine", tolerance="float64").ok
    assert not ea.audit_radius(points, query, 0.1, [[0]], metric="cosine", tolerance="float64").ok


def test_the_sites_are_quantized_once_and_owned(monkeypatch):
    points, queries = sample("float32", 5000, 3, 16)
    index = ea.FlatIndex(points)
    first = index.query(queries, 3)
    points[:] = 0
    monkeypatch.setattr(grids.Quantizer, "sites", None)
    np.testing.assert_array_equal(index.query(queries[2:], 3), np.array(first)[:, 2:])


@pytest.mark.parametrize("options", [{"metric": "cosine"}, {"metric": "inner_product"}, {}, {"p": 3}])
def test_it_is_stored_and_pickled_with_its_absent_rows(options, tmp_path):
    tree = ea.KDTree([[1, 0], [9, 9], ["1/3", 2], [2, 1]])
    tree.delete([1])
    index = ea.FlatIndex(tree.points, **options)
    expected = ea.knn(tree.points, [[1, 1]], 4, **options)
    index.query([1, 1])
    ea.save(index, tmp_path / "flat.index")
    for copy in (index, ea.load(tmp_path / "flat.index"), pickle.loads(pickle.dumps(index))):
        assert (type(copy), copy.n, copy.metric) == (ea.FlatIndex, 4, index.metric)
        np.testing.assert_array_equal(copy.query([[1, 1]], 4), expected)
        assert copy.points.absent.tolist() == [False, True, False, False] and math.isnan(copy.data[1, 0])
        assert ea.audit(copy, [[1, 1]], expected.indices[:, :3]).ok


def test_empty_input_and_refusals(small_jobs):
    empty, index = ea.FlatIndex(np.empty((0, 2)), metric="cosine"), ea.FlatIndex(np.eye(2), metric="cosine")
    assert empty.query([1, 0]) == (math.inf, 0) and empty.query_ball_point([1, 0], 1) == []
    assert index.query(np.empty((0, 2)), 2)[1].shape == (0, 2)
    assert index.query_ball_point(np.empty((0, 2)), 1).shape == (0,)
    assert ea.FlatIndex([[0], [1]]).query(0.75) == (0.25, 1)
    assert ea.FlatIndex([["1/3", 1]]).squared_distances([0, 0], 0) == Fraction(10, 9)
    with pytest.raises(ValueError, match="queries, row 0: a zero vector"):
        index.query([0, 0])
    with pytest.raises(ValueError, match="no radius search"):
        ea.FlatIndex(np.eye(2), metric="inner_product").query_ball_point([1, 0], 1)


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("points.npy", [[4, 3], [0, 1], [1, 0]])
    np.save("queries.npy", [[2, 0]])

    def indices(command):
        assert main(command.split()) == 0
        header, *rows = (line.split(",") for line in capsys.readouterr().out.splitlines())
        return [int(row[header.index("index")]) for row in rows]

    assert main(["build", "points.npy", "--method", "flat", "--metric", "cosine", "-o", "flat.index"]) == 0
    assert indices("query flat.index queries.npy -k 3") == [2, 0, 1]
    assert indices("radius points.npy queries.npy --metric cosine -r 0.2") == [2, 0]
    assert indices("knn points.npy queries.npy --metric cosine -k 3 -r 0.19") == [2]
    assert main(["build", "points.npy", "--metric", "cosine", "-o", "tree.index"]) == 2
    assert "--method flat" in capsys.readouterr().err
