"""A failure is found, kept as severe as it is, shrunk, and printed as a test that fails too."""

import re

import numpy as np
import pytest

from exactann.testing import Case, check_knn, check_radius
from exactann.testing.checks import search_failure
from exactann.testing.contracts import Contract
from tests.testing.searches import (
    DOUBLES,
    absolute_epsilon,
    ball_with_a_margin,
    direct,
    dropped_duplicate,
    eager_prune,
    exact,
    exact_ball,
    failure,
    float32_cast,
    lost_past_a_full_leaf,
    moves_only_by_a_margin,
    norm_expansion,
    open_ball,
    padded_radius,
    paste,
    skips_a_coincident_point,
    squared_radius,
    unsorted,
    zero_padding,
)

IN_RANGE = ["lattice", "bisectors", "near_ties", "cospherical", "uniform", "clusters"]  # no square overflows

BUGS = [
    (check_knn, float32_cast, DOUBLES, 2),
    (check_knn, norm_expansion, DOUBLES, 2),
    (check_knn, eager_prune, DOUBLES, 18),
    (check_knn, dropped_duplicate, {}, 2),
    (check_knn, absolute_epsilon, DOUBLES, 2),
    (check_knn, unsorted, {"eps": "1/10"}, 2),
    (check_knn, zero_padding, {}, 1),
    (check_knn, skips_a_coincident_point, {}, 1),
    (check_knn, lost_past_a_full_leaf, {}, 65),
    (check_knn, direct, {"families": ["near_ties", "lattice"]}, 2),
    (check_knn, direct, {"families": "overflow", **DOUBLES}, 2),
    (check_knn, direct, {"families": "underflow", "dtype": np.float32}, 2),
    (check_knn, direct, {"dtype": np.int32}, 2),
    (check_radius, open_ball, {"max_points": 100}, 1),
    (check_radius, exact_ball, {"closed": False}, 1),
    (check_radius, padded_radius, {}, 1),
    (check_radius, squared_radius, DOUBLES, 1),
]


def worst_ratio(message):
    return float(re.search(r"worst ratio (\S+)", message)[1].rstrip(","))  # "1 + 2e-16" reads as 1


@pytest.mark.parametrize(("check", "search", "options", "size"), BUGS, ids=[bug[1].__name__ for bug in BUGS])
def test_a_planted_bug_is_caught_shrunk_and_printed_as_a_failing_test(check, search, options, size):
    seen = []

    def watched(points, queries, argument):
        seen.append((len(points), len(queries)))
        return search(points, queries, argument)

    with pytest.raises(AssertionError, match="FAILED"):
        paste(failure(check, search, **options), **{search.__name__: watched})
    [(n, m)] = seen
    assert n <= size
    assert m == 1


def test_an_exception_is_shrunk_too():
    def search(points, queries, k):
        return exact(points, queries, k) + 0 // (len(points) < 5)

    with pytest.raises(ZeroDivisionError):
        paste(failure(check_knn, search), search=search)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("options", [{}, DOUBLES, {"families": IN_RANGE}], ids=["default", "tolerance", "in range"])
def test_a_check_looks_past_a_rounding_error_for_a_gross_one(options, seed):
    message = failure(check_knn, moves_only_by_a_margin, max_k=1, seed=seed, **options)
    assert "(gross)" in message
    assert worst_ratio(message) >= 1.01
    with pytest.raises(AssertionError, match="gross"):
        paste(message, moves_only_by_a_margin=moves_only_by_a_margin)


def test_a_check_of_balls_looks_past_a_rounding_error_too():
    assert worst_ratio(failure(check_radius, ball_with_a_margin, families=IN_RANGE)) >= 1.01


def test_a_rounding_error_is_reported_if_there_is_nothing_worse():
    assert "(float64 last bit)" in failure(check_knn, direct, families=["near_ties", "lattice"], examples=8)


def test_a_gross_failure_is_not_shrunk_into_a_rounding_error():
    """The second query fails by an ulp, and shrinking first tries the case without the other."""
    points = np.array([[-3e-7, 0], [-1e-7, 0], [5, 1], [5, np.nextafter(1, 0)]])
    case = Case("given", points, np.array([[0.0, 0], [5, 0]]), k=1)
    found = search_failure(moves_only_by_a_margin, Contract(), [case], [2])
    assert len(found.case.points) == 2
    assert worst_ratio(str(found)) >= 3
