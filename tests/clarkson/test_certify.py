from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq
from scipy import sparse

from exactann.checker import verify
from exactann.clarkson.certify import GivenLists, Judge, certify_lists
from exactann.clarkson.delaunay_walk import DelaunayWalk
from exactann.clarkson.verdict import check_containment
from exactann.points.convert import as_points
from exactann.points.ragged import Ragged
from exactann.runtime.executor import Executor
from exactann.search.api import knn
from tests.clarkson.reference import fails_at, z3_contains

LINE, PATH = [[0], [1], [2], [3]], [[1], [0, 2], [1, 3], [2]]


def assert_stuck(verdict, points, lists, eps, step):
    assert not verdict and not verdict.proved and verdict.certificate is None
    kept = [points[t] for t in lists[verdict.site]]
    assert fails_at(verdict.witness, points[verdict.site], kept, points[verdict.better], eps, step)


def test_a_knn_graph_fails_until_it_is_dense_enough(tmp_path):
    points = np.random.default_rng(0).random((60, 2))
    few, many = knn(points, k=3)[1], knn(points, k=25)[1]
    assert_stuck(certify_lists(points, few, "1/2", step=0), points, few, "1/2", 0)
    certify_lists(points, many, "1/2", step=0, workers=1).certificate.save(tmp_path / "p")
    claim = verify(points, tmp_path / "p")
    assert (claim.eps, claim.step, claim.lists) == (Fraction(1, 2), 0, many.tolist())


def test_random_graphs_with_copies_and_loops_agree_with_z3(tmp_path):
    random, proved = np.random.default_rng(1), 0
    for trial in range(60):
        points = random.integers(0, 3, (7, 1 + trial % 2))
        lists = [np.flatnonzero(random.random(7) < 0.88).tolist() for _ in points]
        eps, step = [(1, Fraction(1, 2)), (0, 0), (Fraction(1, 2), 0)][trial % 3]
        right = [z3_contains(p, points[members], points, eps, step) for p, members in zip(points, lists, strict=True)]
        verdict = certify_lists(points, lists, eps, step)
        if all(right):
            verdict.certificate.save(tmp_path / "p")
            assert verify(points, tmp_path / "p").lists == lists
            proved += 1
        else:
            assert verdict.site == right.index(False)
            assert_stuck(verdict, points, lists, eps, step)
    assert 10 < proved < 50


def test_a_copy_cannot_lend_its_list():
    """Point 1 lists itself and its copy, which lists the way on; but the walk never moves to a copy."""
    points, lists = [[0], [0], [5]], [[2], [0, 1], [1]]
    verdict = certify_lists(points, lists, 1)
    assert (verdict.site, verdict.better) == (1, 2)
    assert_stuck(verdict, points, lists, 1, "1/2")
    assert certify_lists(points, [[2], [2], [1]], 1)


def test_a_step_past_eps_fails_even_the_complete_graph():
    lists = [range(4)] * 4
    assert certify_lists(LINE, lists, 1, 1).proved
    assert_stuck(certify_lists(LINE, lists, 1, "1.000001"), LINE, lists, 1, "1.000001")


def test_the_witness_is_in_the_callers_coordinates():
    points = [[f"{515400 + x / 4}", f"{4918350 + y / 8}"] for x, y in [(0, 0), (1, 0), (0, 1), (3, 3), (5, 1)]]
    lists = [[1, 2], [0], [0], [1], [3]]
    verdict = certify_lists(points, lists, "0.1")
    assert_stuck(verdict, points, lists, "0.1", "0.05")
    assert all(type(x) is Fraction and x.denominator <= 100 for x in verdict.witness)


def test_every_form_of_lists_means_the_same():
    padded = np.array([[1, -1], [0, 2], [1, 3], [-1, 2]])
    matrix = sparse.coo_array(([1, 1, 0.5, 1, 1, 1, 0], ([0, 1, 1, 2, 2, 3, 3], [1, 0, 2, 1, 3, 2, 0])))
    ragged = np.array([np.array(row) for row in PATH], object)
    for lists in (
        PATH,
        map(set, PATH),
        padded,
        padded * 1.0,
        ragged,
        matrix,
        sparse.csc_matrix(matrix),
        matrix.tolil(),
    ):
        assert certify_lists(LINE, lists, 0, 0).certificate.lists == PATH


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        (PATH[:3], "3 lists for 4 points"),
        ([[1], [0], [4], [2]], "list 2: 4 is neither"),
        ([[1], [-2], [1], [2]], "list 1: -2"),
        ([[1.5], [0], [1], [2]], "list 0: 1.5"),
        ([[np.nan], [0], [1], [2]], "list 0: nan"),
        ([["1"], [0], [1], [2]], "list 0: '1'"),
        (np.eye(4, dtype=bool), "list 0: True"),
        ([1, 0, 1, 2], "one list of indices for each point"),
        (sparse.eye_array(3), r"shape \(4, 4\)"),
    ],
)
def test_bad_lists(lists, message):
    with pytest.raises(ValueError, match=message):
        certify_lists(LINE, lists, 1)


def test_a_job_that_is_too_long_is_refused_unless_it_plainly_fails():
    with pytest.raises(ValueError, match="max_seconds"):
        certify_lists(LINE, PATH, 0, 0, max_seconds=0)
    points = np.random.default_rng(2).random((2000, 32))
    lists = np.random.default_rng(3).integers(0, 2000, (2000, 5))
    assert_stuck(certify_lists(points, lists, 1, 0, workers=1), points, lists, 1, 0)


def test_every_verdict_states_its_step_and_whether_the_greedy_walk_is_stuck_too():
    points = np.random.default_rng(4).random((50, 2))
    lists = DelaunayWalk(points).lists
    strict, greedy = certify_lists(points, lists, "1/2"), certify_lists(points, lists, "1/2", step=0)
    assert (strict.proved, strict.step, strict.stops_greedy_walk) == (False, Fraction(1, 4), False)
    assert "step 1/4" in str(strict) and "plain greedy walk (step 0) would move on" in str(strict)
    assert not fails_at(
        strict.witness, points[strict.site], points[lists[strict.site]], points[strict.better], "1/2", 0
    )
    assert (greedy.proved, greedy.step) == (True, 0) and "step 0" in str(greedy)
    stuck = certify_lists(LINE, [[], [0], [3], [2]], "1/2")
    assert stuck.stops_greedy_walk and "greedy" not in str(stuck)


@pytest.mark.parametrize(("d", "eps", "step"), [(2, "1/10", 0), (2, "1/2", "1/4"), (3, 0, 0), (1, 10**6, 0), (5, 1, 0)])
def test_all_failing_sites_are_found_and_repaired(d, eps, step):
    random, n = np.random.default_rng(d), 8 if d > 4 else 40
    points = random.integers(0, 12, (n, d))
    lists = [random.integers(0, n, random.integers(0, 2 * n)).tolist() for _ in points]
    graph, factors = GivenLists(as_points(points), Ragged.of(lists)), (mpq(eps), mpq(step), Executor())
    failures, additions = Judge(graph, *factors).failures(), Judge(graph, *factors).additions()
    wrong = [s for s in range(n) if not check_containment(points[s], points[lists[s]], points, eps, step)]
    assert [verdict.site for verdict in failures] == wrong == [s for s in range(n) if additions[s]] != []
    for verdict in failures:
        assert_stuck(verdict, points, lists, eps, step)
    assert Judge(graph, *factors).failures(among=np.array(wrong[1::2], int)) == failures[1::2]
    assert certify_lists(points, [a + b for a, b in zip(lists, additions, strict=True)], eps, step)
