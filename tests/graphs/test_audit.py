import json
import math
from fractions import Fraction

import numpy as np
import pytest

import exactann as ea
from exactann.checker import verify
from exactann.clarkson import certify
from exactann.clarkson.containment import all_pairs
from exactann.graphs import audit
from exactann.graphs.audit import navigability
from exactann.points.convert import as_points
from exactann.points.ragged import Ragged
from exactann.runtime.executor import Executor, TooLong
from tests.checker.parsed import records_of
from tests.clarkson.reference import fails_at, z3_contains
from tests.graphs import brute


@pytest.fixture(autouse=True)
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
def test_dead_ends_and_reachability_are_those_of_brute_force(kind, d):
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
def test_the_failing_sites_are_those_of_z3(kind, d, step):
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
def test_both_bounds_are_proved(kind, d, step, tmp_path):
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


def test_a_known_least_eps_is_found_in_any_dimension():
    """Only site 0 can fail: it is stuck at 3/2, where the point 2 is three times nearer."""
    for d in (1, 8):
        points = np.outer([0, 2, 3], np.eye(d, dtype=int)[0])
        low, high = ea.audit_graph(points, [[2], [0, 2], [1]]).eps_bounds
        assert Fraction(197, 100) <= low <= 2 <= high <= (2 if d > 4 else Fraction(203, 100))


def test_no_eps_will_do_for_a_dead_end():
    points, lists = [[0], [1], [10]], [[1], [0, 2], [1]]
    for report in (ea.audit_graph(points, lists, step="1/9"), ea.audit_graph(points, [[1], [0], [1]])):
        assert report.eps_bounds == (math.inf, math.inf) and "none will do" in str(report)
        assert report.worst.witness == tuple(points[report.worst.better])
    assert ea.audit_graph(points, lists, step="1/9").navigable
    assert ea.audit_graph(points, lists, step="1/10").eps_bounds[1] < math.inf


def test_a_graph_that_is_navigable_by_a_hair_has_a_finite_eps():
    points = [[0] * 5, [2 - Fraction(1, 10**30), 0, 0, 0, 0], [1, 0, 0, 0, 0]]
    report = ea.audit_graph(points, [[1], [2], [0, 1]])
    assert report.navigable and 2 * 10**30 - 2 <= report.eps_bounds[1] < math.inf


@pytest.mark.parametrize("d", [2, 6])
def test_tiny_graphs(d):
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


def test_a_guarantee_in_128_dimensions_is_checked(tmp_path):
    points = np.random.default_rng(0).integers(0, 256, (60, 4)) @ np.random.default_rng(1).integers(0, 2, (4, 128))
    lists = ea.repair_lists(points, [[]] * 60, eps=3)
    report = ea.audit_graph(points, lists, eps="1/10")
    assert 1 < report.eps_bounds[0] <= report.eps_bounds[1] <= 3 and max(map(len, lists)) < 30
    assert len(report.failures) > 50 and all(is_failing(points, lists, f, "1/10", 0) for f in report.failures[:3])
    ea.certify_lists(points, lists, 3, 0).certificate.save(tmp_path / "p")
    assert verify(points, tmp_path / "p", eps=3, step=0, lists=lists).eps == 3


def test_the_report_as_json():
    report = ea.audit_graph([[0], [1], [5], [9]], [[1], [0], [1], []], "1/2")
    found = json.loads(report.to_json(limit=2))
    assert (found["ok"], found["stuck_sites"], found["stuck_pairs"], found["failure_count"]) == (False, 3, 6, 3)
    assert found["stuck"] == [{"site": 1, "points": 2}, {"site": 2, "points": 1}] and found["eps_bounds"] == ["inf"] * 2
    assert [tuple(map(Fraction, f["witness"])) for f in found["failures"]] == [f.witness for f in report.failures[:2]]
    assert str(report).startswith("refuted at eps 1/2: 3 of 4 sites (75%)") and not report


@pytest.mark.parametrize("call", [ea.audit_graph, ea.repair_lists])
def test_bad_input_and_long_jobs_are_refused(call):
    with pytest.raises(ValueError, match="2 lists for 3 points"):
        call([[0], [1], [2]], [[1], [0]])
    with pytest.raises(ValueError, match="list 1: 3 is neither"):
        call([[0], [1], [2]], [[1], [3], []])
    with pytest.raises(ValueError, match="past the range of doubles"):
        call([[0], ["1e-900"], [1]], [[1], [0], [0]])
    with pytest.raises(TooLong, match="this would take about"):
        call(np.random.default_rng(0).random((3000, 32)), [[0]] * 3000, max_seconds="1/1000")
