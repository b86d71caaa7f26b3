"""An audit of a graph picks bounds that hold, and names just the sites that fail at the eps asked for."""

import math
from unittest import mock

import numpy as np
from gmpy2 import mpq

from exactann.graphs import audit
from tests.clarkson.reference import fails_at
from tests.clarkson.stuck import HAIR, HALF, uncompiled

PLACES, LISTS = [0, 4, 3], [[1], [0, 2], [0, 1]]  # the list of point 0 is right from eps = 1 on


@uncompiled()
def test_sites_fail_just_under_the_least_eps():
    for d in (1, 5):
        points = [[x, *[0] * (d - 1)] for x in PLACES]
        for eps, failing in ((1, []), (1 - HAIR, [0])):
            report = audit.audit_graph(points, LISTS, eps, workers=1)
            assert [failure.site for failure in report.failures] == failing
            assert (report.eps, report.ok) == (eps, not failing)
            assert report.eps_bounds[0] <= 1 <= report.eps_bounds[1] < 1.1


@uncompiled()
def test_in_up_to_four_dimensions_the_bounds_come_from_bisection():
    with mock.patch.object(audit, "by_bisection", return_value=audit.EpsBounds(mpq(1), mpq(1), None)):
        assert audit.audit_graph([[x, 0, 0, 0] for x in PLACES], LISTS, workers=1).eps_bounds == (1, 1)


@uncompiled()
def test_a_walk_that_misses_a_stored_point_has_no_bound():
    for lists, step in (([[1], [0], [0]], 0), (LISTS, 2)):  # at the step 2, point 1 is not enough nearer to point 2
        report = audit.audit_graph([[x] for x in PLACES], lists, step=step, workers=1)
        assert report.eps_bounds == (math.inf, math.inf)
        assert report.worst.witness == (PLACES[2],)
        assert report.failures is None
        assert report.ok == (lists == LISTS)  # without an eps, it speaks of the greedy walk


@uncompiled()
def test_the_witness_at_a_large_step_is_a_pair_that_is_stuck():
    points = [[0], [4], [3], [1]]
    lists = [[1, 3], [0, 2], [0, 1, 3], [0, 1, 2]]  # each of the first two lacks a point that the other has
    worst = audit.audit_graph(points, lists, step=9, workers=1).worst
    kept = [points[t] for t in lists[worst.site]]
    assert fails_at(worst.witness, points[worst.site], kept, points[worst.better], 10**9, 9)


@uncompiled()
def test_an_empty_graph_is_right_for_the_greedy_walk():
    for options in ({}, {"step": None}):
        report = audit.audit_graph(np.zeros((0, 1)), [], **options)
        assert (report.eps_bounds, report.step, len(report.stuck)) == ((0, 0), 0, 0)
    assert audit.audit_graph([[0]], [[]], HALF).failures == []
