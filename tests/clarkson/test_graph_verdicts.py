"""A graph's certificate passes the checker, or its witness fails in plain distances at the first site that can."""

import contextlib
import functools
import itertools
import math
from unittest import mock

import numpy as np
from gmpy2 import mpq

from exactann.checker import verify
from exactann.clarkson import certify, verdict
from exactann.clarkson.containment.single_rival import FailingQuery
from exactann.runtime.executor import Executor, TooLong
from tests.clarkson.reference import beats, fails_at
from tests.clarkson.stuck import HAIR, HALF, graph_of, saved, site_of, uncompiled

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


def refuse(*_, **__):
    raise TooLong


@uncompiled()
def test_a_job_that_is_too_long_is_refuted_or_refused_and_never_proved():
    wrong = [[1], [0, 2], [3], [0], [3]]
    for points, method in ((LINE, "map"), (padded(LINE, 5), "check_time_limit")):
        with mock.patch.object(Executor, method, refuse):
            assert first_failure(points, wrong, HALF, 0) == 3
            np.testing.assert_raises(TooLong, first_failure, points, RIGHT, HALF, 0)
            with contextlib.suppress(TooLong):  # a listed site is no move, at so large a step
                first_failure(points, RIGHT, HALF, 1)


@uncompiled()
def test_additions_mend_just_the_lists_that_fail():
    lists = [[1], [0], [3], [0, 2], []]
    for step in (0, HALF):
        additions = certify.Judge(graph_of(LINE, lists), HALF, mpq(step), ALONE).additions()
        assert list(map(bool, additions)) == [s in failures(LINE, lists, HALF, step) for s in range(5)]
        assert first_failure(LINE, [a + b for a, b in zip(lists, additions, strict=True)], HALF, step) is None
    np.testing.assert_raises(ValueError, certify.Judge(graph_of(LINE, lists), HALF, HALF + HAIR, ALONE).additions)


@uncompiled()
def test_a_witness_is_in_the_caller_s_coordinates_and_says_whether_the_greedy_walk_stops():
    for origin, unit in ((0, 1), (10**30, mpq(1, 3)), (0, 2**300)):
        points = [[origin + unit * x] for x in (2, 3, 7, 5)]
        site = site_of(points, 1, HALF)
        in_frame = functools.partial(mpq.__mul__, unit / site.sites.frame.unit)
        for kept, x in (([1, 2], 3), ([2], mpq(5, 2)), ([2], mpq(5, 2) + HAIR), ([], mpq(22, 7))):
            q = verdict.shortened(site, kept, FailingQuery([in_frame(mpq(x))], 3))
            check_witness(verdict.refuted(site, kept, q, 0, 3), points, [kept])
            found = verdict.refuted(site, kept, [in_frame(mpq(x))], 0, 3)
            assert found.witness == (origin + unit * (2 + x),)
            check_witness(found, points, [kept])
