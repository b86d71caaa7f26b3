"""Which answers keep a promise: its rule for ties, its distances, its metric and its form."""

import contextlib

import numpy as np
import pytest

import exactann as ea
from exactann.testing import assert_knn, check_knn, check_radius
from tests.testing.searches import exact, failure, paste, stable


def test_a_wrong_form_of_answer_is_named():
    assert "GARBAGE" in failure(check_knn, lambda *case: ea.knn(*case)[0])
    assert "GARBAGE" in failure(check_knn, lambda *case: None)
    assert "one distance for each" in failure(check_knn, lambda *case: ([[0.0, 1.0]], exact(*case)), max_points=1)
    assert "2 neighbours for k = 1" in failure(check_knn, lambda p, q, k: exact(p, q, k + 1))


def test_the_tie_rule_holds_only_on_request():
    def highest_first(points, queries, k):
        return len(points) - 1 - exact(points[::-1], queries, min(k, len(points)))

    check_knn(highest_first, examples=2, max_points=40)
    check_knn(exact, ties="index", examples=2, max_points=40)
    with pytest.raises(AssertionError, match="wrong side of a tie"):
        paste(failure(check_knn, highest_first, ties="index"), search=highest_first)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_tolerance_forgives_the_ties_that_rounding_parts(dtype):
    check_knn(stable, ties="index", dtype=dtype, tolerance=dtype, examples=8, max_points=200)


@pytest.mark.parametrize(
    ("points", "is_forgiven"),
    [([[0.1, 0.2, 0.3], [0.3, 0.2, 0.1]], True), ([[0.1, 0.2, 0.3]] * 2, False), ([[0, 3, 4], [5, 0, 0]], False)],
)
def test_which_ties_a_tolerance_forgives(points, is_forgiven):
    with contextlib.nullcontext() if is_forgiven else pytest.raises(AssertionError, match="of a tie"):
        assert_knn(lambda *_: [[1]], np.array(points, float), np.zeros((1, 3)), 1, ties="index", tolerance="float64")


def test_distances_are_judged_when_they_come():
    def doubled(points, queries, k):
        distances, indices = ea.knn(points, queries, k)
        return 2 * distances, indices

    def balls(points, queries, radius):
        starts, indices, distances = ea.within(points, queries, radius)
        return np.split(distances, starts[1:-1]), np.split(indices, starts[1:-1])

    check_knn(ea.knn, examples=2, max_points=40)
    check_radius(balls, examples=2, max_points=20)
    assert "wrong distance" in failure(check_knn, doubled, tolerance="float64")
    assert "wrong distance" in failure(check_radius, balls, squared=True)


def test_a_tuple_of_two_rows_is_not_taken_for_distances():
    assert assert_knn(lambda *_: ([0, 1], [1, 0]), np.eye(2), np.eye(2), 2) is None


@pytest.mark.parametrize("metric", ["cosine", "inner_product"])
def test_a_search_is_judged_under_its_metric(metric):
    check_knn(lambda *case: ea.knn(*case, metric=metric), metric=metric, ties="index", examples=2, max_points=30)
    with pytest.raises(AssertionError, match="FAILED"):
        paste(failure(check_knn, exact, metric=metric), exact=exact)


@pytest.mark.parametrize("terms", [{"ties": "low"}, {"metric": "taxi"}, {"eps": -1}, {"tolerance": "half"}])
def test_bad_terms_are_not_blamed_on_the_search(terms):
    with pytest.raises(ValueError, match=next(iter(terms))):
        check_knn(exact, **terms)
