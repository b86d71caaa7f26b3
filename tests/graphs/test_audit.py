"""What an audit states of a graph is true: who is stuck, which sites fail, and the bounds on its eps."""

import itertools
import json
import math
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from gmpy2 import mpq

import exactann as ea
from exactann.checker import verify
from exactann.clarkson import certify
from exactann.clarkson.containment import all_pairs
from exactann.clarkson.verdict import Verdict
from exactann.graphs import audit
from exactann.graphs.audit import navigability
from exactann.points.convert import as_points
from exactann.points.ragged import Ragged
from exactann.runtime.executor import Executor, TooLong
from tests.brute import exact, rows, squared
from tests.checker.parsed import records_of
from tests.clarkson.covers import covering_of, open_pairs
from tests.clarkson.reference import fails_at, z3_contains
from tests.clarkson.stuck import HAIR, HALF, graph_of, uncompiled
from tests.graphs import brute

ALONE = Executor(workers=1, max_seconds=math.inf)
PLACES, LISTS = [0, 4, 3], [[1], [0, 2], [0, 1]]  # the list of point 0 is right from eps = 1 on


@pytest.fixture
def small_pieces(monkeypatch):
    """So that small graphs have many tiles, boxes, batches and samples."""
    monkeypatch.setattr(all_pairs, "_TILE", 5)
    monkeypatch.setattr(all_pairs, "_TILE_WITH_BOX", 2)
    monkeypatch.setattr(certify, "_BATCH_PAIRS", 30)
    monkeypatch.setattr(audit, "_SAMPLE", 3)


def is_failing(points, lists, verdict, eps, step):
    kept = [points[t] for t in lists[verdict.site]]
    return fails_at(verdict.witness, points[verdict.site], kept, points[verdict.better], eps, step)


@pytest.mark.parametrize("d", [1, 2, 3, 7])
@pytest.mark.parametrize("kind", brute.KINDS)
def test_dead_ends_and_reachability_are_those_of_brute_force(kind, d, small_pieces):
    points, lists = brute.graph(kind, 24, d, 0, density=0.15)
    table = brute.squares(points)
    for given in (lists, ea.repair_lists(points, lists)):
        found = navigability(all_pairs.Covering(as_points(points), Ragged.of(given), Executor(1, None, math.inf)))
        assert found.stuck.tolist() == brute.stuck(table, given)
        square = brute.squared_reachability(table, given)
        assert (
            square == found.reachability
            or square * (1 - Fraction(4, 10**9)) <= Fraction(found.reachability) ** 2 <= square
        )
    assert not found.stuck.any()


@pytest.mark.parametrize(
    ("kind", "d", "step"),
    [("lattice", 1, 0), ("lattice", 2, 0), ("tenths", 2, 0), ("tenths", 2, "1/5"), ("lattice", 5, 0)],
)
def test_the_failing_sites_are_those_of_z3(kind, d, step, small_pieces):
    points, lists = brute.graph(kind, 7, d, 1)
    for given in (lists, ea.repair_lists(points, lists)):
        report = ea.audit_graph(points, given, "1/4", step=step)
        right = [
            z3_contains(s, [points[t] for t in row], points, "1/4", step) for s, row in zip(points, given, strict=True)
        ]
        assert [failure.site for failure in report.failures] == [s for s in range(7) if not right[s]]
        assert all(is_failing(points, given, failure, "1/4", step) for failure in report.failures)
        assert report.ok == all(right) == ea.certify_lists(points, given, "1/4", step).proved


@pytest.mark.parametrize(("d", "step"), [(1, 0), (2, 0), (2, "1/3"), (3, 0), (4, 0), (6, 0), (9, "1/10")])
@pytest.mark.parametrize("kind", ["lattice", "doubles", "fractions"])
def test_both_bounds_are_proved(kind, d, step, tmp_path, small_pieces):
    points, _ = brute.graph(kind, 14, d, 2)
    lists = ea.repair_lists(points, [[]] * 14, step=step)
    report = ea.audit_graph(points, lists, step=step)
    low, high = report.eps_bounds
    assert report.navigable and report.ok and report.failures is None
    assert type(low) is type(high) is Fraction and 0 <= low <= high
    assert d > 4 or 1 + high <= Fraction(101, 100) * (1 + low)
    assert not low or is_failing(points, lists, report.worst, low * (1 - Fraction(1, 10**40)), step)
    ea.certify_lists(points, lists, high, step).certificate.save(tmp_path / "p")
    assert verify(points, tmp_path / "p", eps=high, step=step).lists == lists
    assert d <= 4 or not any(getattr(record, "singles", None) for record in records_of(tmp_path / "p"))


def test_a_known_least_eps_is_found_in_any_dimension(small_pieces):
    """Only site 0 can fail: it is stuck at 3/2, where the point 2 is three times nearer."""
    for d in (1, 8):
        points = np.outer([0, 2, 3], np.eye(d, dtype=int)[0])
        low, high = ea.audit_graph(points, [[2], [0, 2], [1]]).eps_bounds
        assert Fraction(197, 100) <= low <= 2 <= high <= (2 if d > 4 else Fraction(203, 100))


def test_no_eps_will_do_for_a_dead_end(small_pieces):
    points, lists = [[0], [1], [10]], [[1], [0, 2], [1]]
    for report in (ea.audit_graph(points, lists, step="1/9"), ea.audit_graph(points, [[1], [0], [1]])):
        assert report.eps_bounds == (math.inf, math.inf) and "none will do" in str(report)
        assert report.worst.witness == tuple(points[report.worst.better])
    assert ea.audit_graph(points, lists, step="1/9").navigable
    assert ea.audit_graph(points, lists, step="1/10").eps_bounds[1] < math.inf


def test_a_graph_that_is_barely_navigable_has_a_finite_eps(small_pieces):
    points = [[0] * 5, [2 - Fraction(1, 10**30), 0, 0, 0, 0], [1, 0, 0, 0, 0]]
    report = ea.audit_graph(points, [[1], [2], [0, 1]])
    assert report.navigable and 2 * 10**30 - 2 <= report.eps_bounds[1] < math.inf


@pytest.mark.parametrize("d", [2, 6])
def test_tiny_graphs(d, small_pieces):
    for n in (0, 1, 3):
        report = ea.audit_graph(np.ones((n, d)), [[]] * n, eps=0)
        assert (report.navigable, report.failures, report.eps_bounds, report.reachability) == (
            True,
            [],
            (0, 0),
            math.inf,
        )
        assert json.loads(report.to_json())["ok"] and "proved" in str(report)
        assert ea.repair_lists(np.ones((n, d)), [[]] * n, eps=1) == [[]] * n


def test_a_guarantee_in_128_dimensions_is_checked(tmp_path, small_pieces):
    points = np.random.default_rng(0).integers(0, 256, (60, 4)) @ np.random.default_rng(1).integers(0, 2, (4, 128))
    lists = ea.repair_lists(points, [[]] * 60, eps=3)
    report = ea.audit_graph(points, lists, eps="1/10")
    assert 1 < report.eps_bounds[0] <= report.eps_bounds[1] <= 3 and max(map(len, lists)) < 30
    assert len(report.failures) > 50 and all(is_failing(points, lists, f, "1/10", 0) for f in report.failures[:3])
    ea.certify_lists(points, lists, 3, 0).certificate.save(tmp_path / "p")
    assert verify(points, tmp_path / "p", eps=3, step=0, lists=lists).eps == 3


def test_the_report_as_json(small_pieces):
    report = ea.audit_graph([[0], [1], [5], [9]], [[1], [0], [1], []], "1/2")
    found = json.loads(report.to_json(limit=2))
    assert (found["ok"], found["stuck_sites"], found["stuck_pairs"], found["failure_count"]) == (False, 3, 6, 3)
    assert found["stuck"] == [{"site": 1, "points": 2}, {"site": 2, "points": 1}] and found["eps_bounds"] == ["inf"] * 2
    assert [tuple(map(Fraction, f["witness"])) for f in found["failures"]] == [f.witness for f in report.failures[:2]]
    assert str(report).startswith("refuted at eps 1/2: 3 of 4 sites (75%)") and not report


@pytest.mark.parametrize("call", [ea.audit_graph, ea.repair_lists])
def test_bad_input_and_long_jobs_are_refused(call, small_pieces):
    with pytest.raises(ValueError, match="2 lists for 3 points"):
        call([[0], [1], [2]], [[1], [0]])
    with pytest.raises(ValueError, match="list 1: 3 is neither"):
        call([[0], [1], [2]], [[1], [3], []])
    with pytest.raises(ValueError, match="past the range of doubles"):
        call([[0], ["1e-900"], [1]], [[1], [0], [0]])
    with pytest.raises(TooLong, match="this would take about"):
        call(np.random.default_rng(0).random((3000, 32)), [[0]] * 3000, max_seconds="1/1000")


def worst_ratio(points, lists):
    """The greatest |t−b|²/|s−b|², with the best t for each pair."""
    points = rows(points)
    return max(
        min(squared(points[t], b) for t in members if points[t] != s) / squared(s, b)
        for s, members in zip(points, lists, strict=True)
        for b in points
        if b != s
    )


@uncompiled()
def test_the_stuck_are_counted_and_the_reachability_is_slightly_understated():
    line, chain = [[0], [1], [3], [10], [10]], [[1], [0, 2], [1, 3], [2], [2]]
    graphs = [(line, chain), (line, [[1], [0], [1, 3], [2], [2]]), (line, [[3], [2], [3], [0], [0]])]
    graphs += [([[0], [2], [1]], [[1], [2], [0, 1]]), ([[0], [1], [1000], [999], [30]], [[4], [4], [3], [2], [0, 2]])]
    graphs += [([[0], [1], [1 + 2.0**-40]], [[1], [0, 2], [0, 1]])]  # every move all but arrives
    for (points, lists), tile in itertools.product(graphs, (1, 256)):
        with mock.patch.object(all_pairs, "_TILE_WITH_BOX", tile):
            found = audit.navigability(covering_of(points, lists))
        stuck = open_pairs(points, lists, None, 0)
        assert found.stuck.tolist() == [sum(s == site for s, _ in stuck) for site in range(len(points))]
        assert found.dead_end in (stuck or {None})
        assert 1 - 1e-8 < exact(found.reachability) ** 2 * worst_ratio(points, lists) < 1
    assert audit.navigability(covering_of([[0], [1]], [[1], [0]])).reachability == math.inf
    assert audit.navigability(covering_of([[0], [1]], [[1], []])).reachability == 0


def line_with_least_eps(eps):
    """The list of point 0 skips the rival at 10, and is stuck up to halfway to its entry. The others are complete."""
    halfway = 10 * (1 + eps) / mpq(2 + eps)
    return [[0], [2 * halfway], [10]], [[1], [0, 2], [0, 1]]


def check_bounds(found, points, lists, eps):
    assert found.low <= eps <= found.high
    if found.low:
        worst, below = found.worst, found.low - HAIR
        kept = [points[t] for t in lists[worst.site]]
        assert fails_at(worst.witness, points[worst.site], kept, points[worst.better], below, worst.step)


@uncompiled()
def test_bisection_brackets_the_least_eps_closely():
    for eps, sample in ((0, 200), (mpq(1, 300), 200), (mpq(1, 10), 200), (mpq(7, 3), 1), (mpq(1234567, 1000), 200)):
        points, lists = line_with_least_eps(eps) if eps else ([[0], [1]], [[1], [0]])
        with mock.patch.object(audit, "_SAMPLE", sample):
            found = audit.by_bisection(graph_of(points, lists), mpq(0), ALONE)
        check_bounds(found, points, lists, eps)
        assert 1 + found.high <= mpq(101, 100) * (1 + found.low)
        assert found.high == 0 or eps


@uncompiled()
def test_one_multiplier_and_a_hard_query_bracket_the_least_eps():
    for eps in (mpq(1), 1 + HAIR, mpq(7, 3), mpq(1, 300), mpq(2**60), 0):
        points, lists = line_with_least_eps(eps) if eps else ([[0], [1]], [[1], [0]])
        found = audit.by_one_multiplier(graph_of(points, lists), covering_of(points, lists), mpq(0))
        check_bounds(found, points, lists, eps)
        assert not open_pairs(points, lists, found.high, 0)
        assert eps > 3 or 1 + found.high <= mpq(101, 100) * (1 + found.low)  # on a line, both are sharp


@uncompiled()
def test_a_graph_with_no_rivals_is_right_at_eps_0():
    assert audit.by_bisection(graph_of(np.zeros((0, 1)), []), mpq(0), ALONE) == (0, 0, None)
    assert audit.by_one_multiplier(graph_of([[0]], [[]]), covering_of([[0]], []), mpq(0)) == (0, 0, None)


@uncompiled()
def test_the_low_bound_comes_from_the_worst_query():
    graph, nothing = graph_of([[0], [12]], [[], []]), audit.EpsBounds(mpq(0), mpq(9), None)
    failures = {q: Verdict(0, 0, witness=(q,), site=0, better=1) for q in (6 + HAIR, 8, 9)}  # at eps up to 0, 1 and 2
    for order in itertools.permutations(failures.values()):
        assert audit._raised(graph, nothing, order) == (2, 9, failures[9])
    assert audit._raised(graph, nothing, [failures[6 + HAIR]]) == (0, 9, failures[6 + HAIR])


def test_short_numbers_are_fine_enough_for_a_bisection_to_close():
    for value in (mpq(100001, 100000) * 2**k for k in range(0, 300, 7)):
        low, high = (audit._shortened(value, rounded) for rounded in (math.floor, math.ceil))
        assert low <= value <= high
        assert (high / low) ** 4 < audit.CLOSENESS


@uncompiled()
def test_a_site_that_is_stuck_at_a_stored_point_fails_at_every_eps():
    points, lists = [[1], [1], [0], [5]], [[2], [2], [0], [0]]
    found = audit.unbounded(graph_of(points, lists), mpq(0), 1, 3)
    assert (found.low, found.high) == (math.inf, math.inf)
    assert (found.worst.site, found.worst.better, found.worst.witness) == (1, 3, (5,))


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
