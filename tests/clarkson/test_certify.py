"""A graph's certificate passes the checker, or its witness fails in plain distances at the first site that can."""

import contextlib
import functools
import itertools
import math
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from gmpy2 import mpq
from scipy import sparse

from exactann.checker import verify
from exactann.clarkson import certify
from exactann.clarkson.certify import GivenLists, Judge, certify_lists
from exactann.clarkson.containment.sites import FailingQuery
from exactann.clarkson.delaunay_walk import DelaunayWalk
from exactann.clarkson.verdict import check_containment, refuted, shortened
from exactann.points.convert import as_points
from exactann.points.ragged import Ragged
from exactann.runtime.executor import Executor, TooLong
from exactann.search.api import knn
from tests.clarkson.reference import beats, fails_at, z3_contains
from tests.clarkson.stuck import HAIR, HALF, graph_of, saved, site_of, uncompiled


def assert_stuck(verdict, points, lists, eps, step):
    assert not verdict and not verdict.proved and verdict.certificate is None
    kept = [points[t] for t in lists[verdict.site]]
    assert fails_at(verdict.witness, points[verdict.site], kept, points[verdict.better], eps, step)


SHORT_LINE, PATH = [[0], [1], [2], [3]], [[1], [0, 2], [1, 3], [2]]
ALONE = Executor(workers=1, max_seconds=math.inf)
LINE = [[0], [1], [5], [1], [0]]
RIGHT = [[1], [0, 2], [3], [0, 2], [3]]  # point 3 has the list of its first copy, and point 4 has not


def padded(points, d):
    return [[*point, *[0] * (d - len(point))] for point in points]


def check_witness(found, points, lists):
    place, kept = points[found.site], [points[t] for t in lists[found.site]]
    assert not found
    assert fails_at(found.witness, place, kept, points[found.better], found.eps, found.step)
    assert found.stops_greedy_walk == (not any(beats(found.witness, place, t, 0) for t in kept))


def first_failure(points, lists, eps, step):
    found = certify.certify_lists(points, lists, eps, step, workers=1)
    assert (found.eps, found.step) == (eps, step)
    if not found.proved:
        check_witness(found, points, lists)
        return found.site
    with saved(found.certificate) as path:
        assert verify(points, path, eps=eps, step=step, workers=1).lists == lists
    return None


def failures(points, lists, eps, step, among=None):
    found = certify.Judge(graph_of(points, lists), mpq(eps), mpq(step), ALONE).failures(among)
    for each in found:
        check_witness(each, points, lists)
    return [each.site for each in found]


def refuse(*_, **__):
    raise TooLong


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
    assert certify_lists(SHORT_LINE, lists, 1, 1).proved
    assert_stuck(certify_lists(SHORT_LINE, lists, 1, "1.000001"), SHORT_LINE, lists, 1, "1.000001")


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
        assert certify_lists(SHORT_LINE, lists, 0, 0).certificate.lists == PATH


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
        certify_lists(SHORT_LINE, lists, 1)


def test_a_job_that_is_too_long_is_refused_unless_it_plainly_fails():
    with pytest.raises(ValueError, match="max_seconds"):
        certify_lists(SHORT_LINE, PATH, 0, 0, max_seconds=0)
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
    stuck = certify_lists(SHORT_LINE, [[], [0], [3], [2]], "1/2")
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


@uncompiled()
def test_each_copy_is_judged_with_its_own_list():
    for points in (LINE, padded(LINE, 5)):
        assert first_failure(points, RIGHT, HALF, 0) is None
        for s, members in ((3, [0]), (4, [0]), (1, [3, 0])):
            lists = [members if i == s else RIGHT[i] for i in range(5)]
            assert first_failure(points, lists, HALF, 0) == s
        lists = [[1], [0], [3], [0], []]
        assert failures(points, lists, HALF, 0) == [1, 3, 4]
        assert failures(points, lists, HALF, 0, np.array([0, 3])) == [3]


@uncompiled()
def test_no_points_or_one_need_no_lists():
    for d, n in itertools.product((1, 5), (0, 1)):
        assert first_failure(np.zeros((n, d)), [[]] * n, 1, 0) is None
    assert certify.certify_lists([[0]], [[]], 1).proved
    assert certify.Judge(graph_of([[0]], [[]]), HALF, HALF, Executor()).failures() == []


@uncompiled()
def test_the_exact_walk_is_judged_in_many_dimensions():
    points = padded([[0], [1], [5]], 7)
    assert first_failure(points, [[1], [0, 2], [1]], 0, 0) is None
    assert first_failure(points, [[1], [0, 2], [0]], 0, 0) == 2


@uncompiled()
def test_the_solver_settles_what_one_entry_and_a_plain_query_do_not():
    points = padded([[0, 0], [24, 7], [24, -7], [25, 0], [25, 0], [0, 0]], 5)
    lists = [[1, 2], *([t for t in range(4) if t != s] for s in (1, 2, 3, 3)), [2, 1]]
    for batch_pairs in (1, 64):
        with mock.patch.object(certify, "_BATCH_PAIRS", batch_pairs):
            assert first_failure(points, lists, 1, HALF) is None
    for shift, expected in ((0, None), (-HAIR, 0)):  # at 3, the ball of the rival just fits
        points = padded([[0], [4], [3 + shift]], 5)
        assert first_failure(points, [[1], [0, 2], [0, 1]], 1, 0) == expected
    assert first_failure(points, [[1], [0, 2], []], 1, 0) == 0
    assert failures(points, [[1], [0, 2], []], 1, 0) == [0, 2]


@uncompiled()
def test_a_job_that_is_too_long_is_refuted_or_refused_and_never_proved():
    wrong = [[1], [0, 2], [3], [0], [3]]
    for points, method in ((LINE, "map"), (padded(LINE, 5), "check_time_limit")):
        with mock.patch.object(Executor, method, refuse):
            assert first_failure(points, wrong, HALF, 0) == 3
            with pytest.raises(TooLong):
                first_failure(points, RIGHT, HALF, 0)
            with contextlib.suppress(TooLong):  # a listed site is no move, at so large a step
                first_failure(points, RIGHT, HALF, 1)


@uncompiled()
def test_additions_mend_just_the_lists_that_fail():
    lists = [[1], [0], [3], [0, 2], []]
    for step in (0, HALF):
        additions = certify.Judge(graph_of(LINE, lists), HALF, mpq(step), ALONE).additions()
        assert list(map(bool, additions)) == [s in failures(LINE, lists, HALF, step) for s in range(5)]
        assert first_failure(LINE, [a + b for a, b in zip(lists, additions, strict=True)], HALF, step) is None
    with pytest.raises(ValueError, match="larger than eps"):
        certify.Judge(graph_of(LINE, lists), HALF, HALF + HAIR, ALONE).additions()


@uncompiled()
def test_a_witness_is_in_the_caller_s_coordinates_and_says_whether_the_greedy_walk_stops():
    for origin, unit in ((0, 1), (10**30, mpq(1, 3)), (0, 2**300)):
        points = [[origin + unit * x] for x in (2, 3, 7, 5)]
        site = site_of(points, 1, HALF)
        in_frame = functools.partial(mpq.__mul__, unit / site.sites.frame.unit)
        for kept, x in (([1, 2], 3), ([2], mpq(5, 2)), ([2], mpq(5, 2) + HAIR), ([], mpq(22, 7))):
            q = shortened(site, kept, FailingQuery([in_frame(mpq(x))], 3))
            check_witness(refuted(site, kept, q, 0, 3), points, [kept])
            found = refuted(site, kept, [in_frame(mpq(x))], 0, 3)
            assert found.witness == (origin + unit * (2 + x),)
            check_witness(found, points, [kept])
