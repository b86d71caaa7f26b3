"""One query a call gets the answer that it gets in a batch."""

import math

import numpy as np
import pytest

import exactann as ea
from exactann.search.scan import scan, small_calls
from exactann.sklearn import NearestNeighbors
from tests.search.test_flat import in_ball
from tests.search.truth import GAP_NORMS, METRICS, assert_answer, sample

FAMILIES = ["float32", "float64", "float16", "uint8", "int8 ties", "tenths", "duplicates", "sparse", "outliers", "tiny"]


def ready(points, metric="euclidean"):
    """An index whose kernels a batch has loaded."""
    index = ea.FlatIndex(points, metric=metric)
    index.query(index.data[-2:])
    if metric != "inner_product":
        index.query_ball_point(index.data[-2:], 1.0)
    return index


@pytest.mark.parametrize("metric", [*METRICS, *GAP_NORMS])
@pytest.mark.parametrize("family", FAMILIES)
def test_one_query_agrees_with_fractions(metric, family):
    points, queries = sample(family, 70, 5, 3)
    index, queries = ready(points, metric), queries.astype(float)
    for query, k in zip([*queries, queries[0] * 1e-200, queries[2] * 1e100], (1, 9, 9, 70, 71, 4, 4), strict=True):
        if metric == "cosine" and not query.any():
            continue
        distances, _ = answer = ea.knn(index, query, k)
        assert_answer(answer, points, [query], k, metric)
        reported = min(distances[0, -1], 1e308)
        for radius in (reported, math.nextafter(reported, 0), reported * 1.001) if metric != "inner_product" else ():
            (expected,) = in_ball(metric, points, [query], [radius])
            assert index.query_ball_point(query, radius) == sorted(expected)
            assert ea.within(index, query[None], radius).indices.tolist() == expected


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("family", ["float32", "float64", "uint8"])
def test_ordinary_queries_start_no_batch_and_have_the_shapes_of_one(metric, family, monkeypatch):
    points, queries = sample(family, 500, 4, 40)
    tree = ea.KDTree(np.asfortranarray(points))
    tree.delete([0, 7])
    index = ready(np.asfortranarray(points) if family != "float64" else tree.points, metric)
    query, fitted = queries[3].astype(np.float32), NearestNeighbors(metric=metric).fit(points)
    radius = float(index.query(query, 9)[0][-2:].mean())

    def answers(as_given):
        for x in map(as_given, (query, query[None])):
            yield from (*index.query(x), *index.query(x, 3), *ea.knn(index, x, 2), *ea.within(index, x, radius))
            yield from (index.query_ball_point(x, radius), index.query_ball_point(x, radius, return_length=True))
        yield from (*fitted.kneighbors(x), *fitted.radius_neighbors(x, radius))

    expected = list(map(repr, answers(np.ndarray.tolist)))
    monkeypatch.setattr(scan, "_Batch", None)
    assert list(map(repr, answers(np.asarray))) == expected


def test_a_query_that_fills_the_room_is_left_to_a_batch(monkeypatch):
    monkeypatch.setattr(small_calls, "_ROOM", 1)
    index = ready(np.arange(200.0)[::-1, None])
    assert index.query(np.array([0.25]), 2)[1].tolist() == [199, 198]
    assert index.query_ball_point(np.array([0.25]), 500.0) == list(range(200))


def test_bad_input_is_refused_as_in_a_batch():
    index, good = ready(np.eye(3), "cosine"), np.ones(3)
    for call, words in [
        (lambda: index.query(np.zeros(3)), "zero vector"),
        (lambda: index.query(np.array([1, np.nan, 0])), "not finite"),
        (lambda: index.query_ball_point(np.array([1, np.inf, 0]), 1.0), "not finite"),
        (lambda: index.query(np.ones((3, 1))), "3 coordinates"),
        (lambda: index.query(good, 0), "k"),
        (lambda: index.query(good, workers=0), "workers"),
        (lambda: index.query_ball_point(good, -1.0), "radius"),
        (lambda: ea.within(index, good, math.nan), "radius"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()
