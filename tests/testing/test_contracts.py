import contextlib
import os
import re
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from scipy import spatial

import exactann as ea
from exactann.testing import Case, assert_knn, check_knn, check_radius
from exactann.testing.checks import search_failure
from exactann.testing.contracts import Contract
from tests.brute import ranked


def exact(points, queries, k):
    return ea.knn(points, queries, k, workers=1)[1]


def exact_ball(points, queries, radius):
    return ea.KDTree(points).query_ball_point(queries, radius)


def squares(points, queries):
    with np.errstate(all="ignore"):
        return ((queries[:, None] - points) ** 2).sum(axis=2)


def direct(points, queries, k):
    return np.argsort(squares(points, queries), axis=1)[:, :k]


def direct_ball(points, queries, radius):
    with np.errstate(all="ignore"):
        return [np.flatnonzero(row <= points.dtype.type(radius) ** 2) for row in squares(points, queries)]


def float32_cast(points, queries, k):
    with np.errstate(all="ignore"):
        return direct(points.astype(np.float32), queries.astype(np.float32), k)


def norm_expansion(points, queries, k):
    return np.argsort((points**2).sum(axis=1) - 2 * queries @ points.T, axis=1)[:, :k]


def kd_search(points, queries, k, eps_factor=1.0):
    """Median splits down to leaves of 16. With eps_factor > 1, it gives up on a far side too soon."""

    def visit(rows, query, best):
        if len(rows) <= 16:
            return sorted(best + list(zip(squares(points[rows], query[None])[0], rows, strict=True)))[:k]
        axis = np.ptp(points[rows], axis=0).argmax()
        halves = np.array_split(rows[np.argsort(points[rows, axis])], 2)
        gap = query[axis] - points[halves[1][0], axis]
        best = visit(halves[int(gap >= 0)], query, best)
        return visit(halves[int(gap < 0)], query, best) if len(best) < k or gap**2 * eps_factor < best[-1][0] else best

    return [[i for _, i in visit(np.arange(len(points)), query, [])] for query in queries]


def eager_prune(points, queries, k):
    return kd_search(points, queries, k, eps_factor=1 + 1e-9)


def dropped_duplicate(points, queries, k):
    kept = np.unique(points, axis=0, return_index=True)[1]
    return kept[exact(points[kept], queries, min(k, len(kept)))]


def absolute_epsilon(points, queries, k):
    return np.argsort(np.round(squares(points, queries), 12), axis=1, kind="stable")[:, :k]


def unsorted(points, queries, k):
    return np.sort(exact(points, queries, k), axis=1)


def zero_padding(points, queries, k):
    return exact(points, queries, k) % len(points)


def skips_a_coincident_point(points, queries, k):
    distances, indices = ea.knn(points, queries, k + 1)
    return np.where(distances[:, :1] == 0, indices[:, 1:], indices[:, :-1])


def lost_past_a_full_leaf(points, queries, k):
    return exact(points[:64], queries, k)


def open_ball(points, queries, radius):
    return [[i for square, i in row if square < Fraction(radius) ** 2] for row in ranked(points, queries)]


def padded_radius(points, queries, radius):
    return exact_ball(points, queries, radius * (1 + 1e-12))


def squared_radius(points, queries, radius):
    return exact_ball(points, queries, radius**0.5)


DOUBLES = {"tolerance": "float64"}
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
    (check_radius, open_ball, {}, 1),
    (check_radius, exact_ball, {"closed": False}, 1),
    (check_radius, padded_radius, {}, 1),
    (check_radius, squared_radius, DOUBLES, 1),
]


def failure(check, search, **options):
    with pytest.raises(AssertionError, match="The search fails") as caught:
        check(search, **options)
    return str(caught.value)


def paste(message, **names):
    """Define the printed test among `names`, and run it."""
    exec(message[message.index("def test_") :], names)
    next(value for name, value in names.items() if name.startswith("test_"))()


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


def moves_only_by_a_margin(points, queries, k):
    def nearest(row):
        best = 0
        for index, square in enumerate(row):
            if square < row[best] - 1e-12:
                best = index
        return [best]

    return [nearest(row) for row in squares(points, queries).tolist()]


def ball_with_a_margin(points, queries, radius):
    return [np.flatnonzero(row <= radius**2 + 1e-12) for row in squares(points, queries)]


def worst_ratio(message):
    return float(re.search(r"worst ratio (\S+)", message)[1].rstrip(","))  # "1 + 2e-16" reads as 1


IN_RANGE = ["lattice", "bisectors", "near_ties", "cospherical", "uniform", "clusters"]  # no square overflows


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


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.uint8])
def test_a_correct_search_passes_under_any_order_of_ties(dtype):
    rng = np.random.default_rng(0)

    def shuffled(points, queries, k):
        order = rng.permutation(len(points))
        return np.append(order, -1)[exact(points[order], queries, k)]

    examples = 8 if dtype is np.float64 else 3
    assert check_knn(shuffled, dtype=dtype, examples=examples, max_points=100) is None
    assert (
        check_radius(
            lambda *case: [row[::-1] for row in exact_ball(*case)], dtype=dtype, examples=examples, max_points=100
        )
        is None
    )


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_direct_evaluation_passes_with_its_tolerance(dtype):
    assert check_knn(direct, dtype=dtype, tolerance=dtype, examples=8) is None
    assert check_radius(direct_ball, dtype=dtype, tolerance=dtype, examples=8, max_points=100) is None


def test_a_kd_tree_that_prunes_rightly_passes():
    assert check_knn(kd_search, tolerance="float64", examples=4, max_points=200) is None


def test_an_approximate_search_passes_with_its_eps_alone():
    def search(points, queries, k):
        return spatial.KDTree(points).query(queries, k, eps=1)[1]

    assert check_knn(search, eps=1, tolerance="float64", families="uniform") is None
    assert "gross" in failure(check_knn, search, tolerance="float64", families="uniform")


def test_an_exception_is_shrunk_too():
    def search(points, queries, k):
        return exact(points, queries, k) + 0 // (len(points) < 5)

    with pytest.raises(ZeroDivisionError):
        paste(failure(check_knn, search), search=search)


def test_a_wrong_form_of_answer_is_named():
    assert "GARBAGE" in failure(check_knn, lambda *case: ea.knn(*case)[0])
    assert "GARBAGE" in failure(check_knn, lambda *case: None)
    assert "one distance for each" in failure(check_knn, lambda *case: ([[0.0, 1.0]], exact(*case)), max_points=1)
    assert "2 neighbours for k = 1" in failure(check_knn, lambda p, q, k: exact(p, q, k + 1))


def test_the_seed_fixes_the_failure():
    first, again, other = (failure(check_knn, norm_expansion, families="survey", seed=seed) for seed in (1, 1, 2))
    assert first == again != other


def test_only_the_chosen_dimensions_are_asked_and_the_search_may_spoil_its_input():
    def search(points, queries, k):
        seen.add(points.shape[1])
        answer = unsorted(points, queries, k)
        points[:] = 0
        return answer

    seen = set()
    assert "wrong order" in failure(check_knn, search, dimensions=3)
    assert seen == {3}


def test_only_the_strategy_needs_hypothesis(tmp_path):
    code = """
import sys
sys.modules["hypothesis"] = None
import exactann as ea, exactann.testing as t
t.check_knn(lambda *case: ea.knn(*case)[1], examples=1, dimensions=2, families="lattice")
t.point_sets()
"""
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert "point_sets needs hypothesis" in run.stderr
    assert "exactann[testing]" in run.stderr
    assert not os.listdir(tmp_path)


def stable(points, queries, k):
    return np.argsort(squares(points, queries), axis=1, kind="stable")[:, :k]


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
