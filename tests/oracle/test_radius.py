"""`audit_radius` against brute force. The interpreted tests judge one point at a time, in rationals."""

import itertools
import math
from fractions import Fraction
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest

import exactann as ea
from exactann.oracle import radius as radius_module
from exactann.testing import FAMILIES, radius_cases
from tests import brute
from tests.brute import ranked
from tests.oracle.audits import audit_radius
from tests.oracle.test_knn import LINE, ORIGIN, allowance, brief

TINY = Fraction(1, 2**80)  # no reported distance shows it
UNITS = {"float64": Fraction(1, 2**53), "float32": Fraction(1, 2**24)}
SITES = [0, 1, 2 - Fraction(1, 2**40), 2 - TINY, 2, 2 + TINY, 2 + Fraction(1, 2**40), 3]


@pytest.mark.parametrize("family", FAMILIES)
def test_verdicts_agree_with_brute_force(family, small_jobs):
    rng = np.random.default_rng(0)
    for case in radius_cases(family, dimensions=(1, 2, 3), examples=4, max_points=20):
        truth, limit, (n, d) = ranked(case.points, case.queries), Fraction(case.radius) ** 2, case.points.shape
        results = [rng.permutation(n)[: rng.integers(n + 1)] for _ in truth]
        for closed, tolerance in [(True, None), (False, None), (True, "float64"), (False, "float32")]:
            most, wrong, inside, found = allowance(d, 0, tolerance), set(), 0, 0
            for q, row in enumerate(truth):
                for square, i in row:
                    belongs, given = square <= limit if closed else square < limit, i in results[q]
                    inside, found = inside + belongs, found + (belongs and given)
                    forgiven = (
                        tolerance
                        and (square or (limit and not closed))
                        and max(square, limit) <= most(min(square, limit))
                    )
                    if belongs != given and not forgiven:
                        wrong.add((q, i, None, square) if given else (q, None, i, square))
            report = ea.audit_radius(
                case.points, case.queries, case.radius, results, closed=closed, tolerance=tolerance
            )
            faults = [(f.query, f.returned, f.better, f.returned_exact or f.better_exact or 0) for f in report.faults]
            assert (set(faults), len(faults)) == (wrong, len(wrong))
            assert report.recall == (Fraction(found, inside) if inside else 1)


def test_each_kind_of_fault():
    report = ea.audit_radius(LINE, ORIGIN, 3, [[1, 5, 1, 6, 0]])
    assert brief(report) == [
        (0, 1, "wrong neighbour", 5, None),
        (0, 2, "repeated index", 1, None),
        (0, 3, "index out of range", 6, None),
        (0, None, "missing", None, 2),
    ]
    assert (report.recall, report.worst_ratio) == (Fraction(2, 3), 2)
    assert [f.size for f in report.faults] == ["gross"] * 3 + ["float64 last bit"]


def test_forms_of_results_and_radii():
    queries = [[0], [9]]
    assert ea.audit_radius(LINE, queries, [2, "1/3"], [{1, 0}, []]).ok
    assert ea.audit_radius(LINE, queries, 3, np.array([[0, 1, 2], [5, -1, 6]])).ok
    assert ea.audit_radius(LINE, queries, 3, ea.KDTree(LINE).query_ball_point(queries, 3)).ok
    assert ea.audit_radius(LINE, [0], np.inf, range(6)).ok
    assert ea.audit_radius(LINE, np.empty((0, 1)), 1, []).ok
    assert [f.radius for f in ea.audit_radius(LINE, queries, [1, 3], [[], []]).faults] == [1, 3]


def test_self_query():
    starts, indices, _ = ea.within(LINE, None, 1)
    assert ea.audit_radius(LINE, None, 1, indices, starts=starts).ok
    assert ea.audit_radius(LINE, None, 0, [[i] for i in range(6)]).kinds == {"query itself": 6}


def test_a_decimal_radius_is_itself():
    assert ea.audit_radius([["0.3"]], ORIGIN, "0.3", [[0]]).ok
    assert not ea.audit_radius([["0.3"]], ORIGIN, 0.3, [[0]]).ok


@pytest.mark.parametrize(
    ("radius", "results", "starts", "message"),
    [
        (-1, [[]], None, "negative"),
        (1, [[], []], None, "2 lists"),
        (1, [0], None, "a list of indices"),
        (1, [[0.5]], None, "integers"),
        (1, [0], [0, 2], "starts"),
    ],
)
def test_bad_input(radius, results, starts, message):
    with pytest.raises(ValueError, match=message):
        ea.audit_radius(LINE, ORIGIN, radius, results, starts=starts)


def test_a_squared_radius_need_not_have_a_rational_root():
    points, tiny = [[1, 1], [1, 1 + Fraction(1, 10**30)], [0, 1]], Fraction(1, 10**60)
    for square, closed, inside in [
        (2, True, [0, 2]),
        (2, False, [2]),
        (2 + tiny, False, [0, 2]),
        (2 - tiny, True, [2]),
    ]:
        assert ea.audit_radius(points, [[0, 0]], square, [inside], squared=True, closed=closed).ok
        assert ea.audit_radius(points, [[0, 0]], square, [[]], squared=True, closed=closed).kinds == {
            "missing": len(inside)
        }


def test_a_point_left_out_of_an_infinite_ball():
    report = ea.audit_radius(LINE, [[0], [0]], ["inf", 1], [range(5), []], closed=False, tolerance="float32")
    assert [(f.better, f.ratio, f.size, f.radius) for f in report.faults] == [(5, np.inf, "gross", np.inf)]


class Misplaced(NamedTuple):
    """A point on the wrong side of a sphere, under the Manhattan metric on a line, which has one rounding."""

    distance: Fraction
    radius: Fraction | float

    @property
    def ratio(self):
        near, far = sorted(self)
        return 1 if far == near else far / near if near else math.inf

    def is_explained(self, precision):
        """A distance of 0 is computed exactly."""
        if precision is None or not self.distance:
            return False
        error = UNITS[precision] / (1 - UNITS[precision])
        return self.ratio <= (1 + error) / (1 - error)

    @property
    def size(self):
        return next((f"{name} last bit" for name in UNITS if self.is_explained(name)), "gross")


def inside(query, radius, closed):
    """The points of a ball, nearest first."""
    ranked = sorted((abs(site - query), index) for index, site in enumerate(SITES))
    return [index for distance, index in ranked if distance < radius or (closed and distance == radius)]


def judged(query, radius, answer, closed):
    """Each (rank, kind, index, the misplaced point or None) of a wrong answer."""
    distances = {index: abs(site - query) for index, site in enumerate(SITES)}
    truth = inside(query, radius, closed)
    for rank, index in enumerate(answer):
        if index not in distances:
            yield rank, "index out of range", index, None
        elif index in answer[:rank]:
            yield rank, "repeated index", index, None
        elif index not in truth:
            yield rank, "wrong neighbour", index, Misplaced(distances[index], radius)
    for index in truth:
        if index not in answer:
            yield None, "missing", index, Misplaced(distances[index], radius)


def assert_judged(queries, radius, answers, closed=True, tolerance=None):
    options = {"metric": "manhattan", "closed": closed, "tolerance": tolerance}
    report = audit_radius([[x] for x in SITES], [[x] for x in queries], radius, answers, **options)
    radii = [x if x == math.inf else brute.exact(x) for x in np.broadcast_to(np.array(radius, object), len(queries))]
    expected, forgiven, ratios, missed = [], [], [1], []
    for query, row in enumerate(zip(queries, radii, answers, strict=True)):
        for rank, kind, index, point in judged(*row, closed):
            ratios += [point.ratio] if point else []
            missed += [(query, index)] if kind == "missing" else []
            if point and point.is_explained(tolerance):
                forgiven.append(float(point.ratio))
            else:
                expected.append((query, rank, kind, index, point))
    for fault, (query, rank, kind, index, point) in zip(report.faults, expected, strict=True):
        assert (fault.query, fault.rank, fault.kind) == (query, rank, kind)
        assert (fault.returned, fault.better) == ((None, index) if kind == "missing" else (index, None))
        assert fault.size == (point.size if point else "gross")
        assert fault.radius >= radii[query] > math.nextafter(fault.radius, -1)
        assert math.isclose(fault.ratio, point.ratio) if point else fault.ratio is None
        if kind != "index out of range":
            assert abs(SITES[index] - queries[query]) in (fault.returned_exact, fault.better_exact)
    assert [(miss.query, miss.index) for miss in report.missed] == missed
    assert report.missed.due.sum() == sum(len(inside(*ball, closed)) for ball in zip(queries, radii, strict=True))
    assert np.allclose(sorted(report.forgiven), sorted(forgiven), rtol=1e-15)
    assert math.isclose(report.worst_ratio, max(ratios), rel_tol=1e-15)
    assert (report.worst_ratio > 1) == (max(ratios) > 1)
    return report


def random_answers(count):
    rng = np.random.default_rng(0)
    return [rng.integers(-1, len(SITES) + 1, rng.integers(0, 8)).tolist() for _ in range(count)]


@pytest.mark.interpreted
def test_a_ball_holds_its_points_and_no_others():
    answers = [[], list(range(len(SITES))), *random_answers(2)]
    for closed, tolerance in itertools.product((True, False), (None, "float64", "float32")):
        report = assert_judged([0] * 4, 2, answers, closed, tolerance)
        assert report.task["radius"] == 2


@pytest.mark.interpreted
def test_each_query_may_have_a_radius_of_its_own():
    for radii in ([2 + TINY, math.inf, 1], np.array([2, math.inf, 0.5]), np.array([2, 3, 1])):
        for closed in (True, False):
            assert assert_judged([0, 1, 3], radii, random_answers(3), closed).task["radius"] is None
    assert_judged([0, 1], [2, 1], [[], []])


@pytest.mark.interpreted
def test_a_point_on_the_sphere_has_a_ratio_of_one():
    for tolerance in (None, "float64"):
        assert assert_judged([0], 1, [[0]], True, tolerance).worst_ratio == 1
        assert assert_judged([0], 1, [[0, 1]], False, tolerance).worst_ratio == 1
    assert assert_judged([0], 1, [[1, 0]]).ok
    assert assert_judged([0], 2, [[0, 1, 2, 3, 4, 5]], True, "float64").worst_ratio > 1


@pytest.mark.interpreted
def test_no_tolerance_excuses_a_distance_of_zero_on_the_wrong_side():
    assert not assert_judged([0], 0, [[]], True, "float32").ok
    assert not assert_judged([0], 0, [[0]], False, "float32").ok


@pytest.mark.interpreted
def test_a_radius_whose_square_underflows_may_leave_an_open_ball_empty():
    assert audit_radius([[0]], [[0]], 1e-30, [[]], closed=False, tolerance="float32").ok
    assert not audit_radius([[0]], [[0]], 1e-30, [[]], tolerance="float32").ok


@pytest.mark.interpreted
def test_a_radius_beyond_the_doubles_is_not_infinite():
    sites = [[2**1100], [2**1101]]
    assert audit_radius(sites, [[0]], 2**1101, [[0]], closed=False).ok
    assert audit_radius(sites, [[0]], math.inf, [[0, 1]], closed=False).ok


@pytest.mark.interpreted
def test_a_squared_radius_is_exact():
    sites = [[1, 1], [1, 1 + TINY], [1, 1 - TINY], [0, 1.5], [2, 2]]
    for radius in (2, 2.0, np.array([2.0])):
        assert audit_radius(sites, [[0, 0]], radius, [[0, 2]], squared=True).ok
        assert audit_radius(sites, [[0, 0]], radius, [[2]], squared=True, closed=False).ok
    assert audit_radius([[0.3], [0.5]], [[0]], np.float64(0.25), [[0, 1]], squared=True).ok


@pytest.mark.interpreted
def test_only_the_rows_of_a_table_are_padded():
    sites, padded = [[1], [5]], [[0, -1], [2, 2]]
    assert audit_radius(sites, [[0], [9]], 2, np.array(padded)).ok
    assert audit_radius(sites, [[0], [9]], 2, padded).kinds == {"index out of range": 3}
    assert audit_radius(sites, [[0]], 2, np.array([0, -1]), starts=[0, 2]).kinds == {"index out of range": 1}
    of_lists = np.empty((1, 1), object)
    of_lists[0, 0] = [0, -1]
    assert audit_radius(sites, [[[0]]], 2, of_lists).kinds == {"index out of range": 1}


@pytest.mark.interpreted
def test_a_point_is_not_in_its_own_ball():
    assert audit_radius([[0], [0], [5]], None, 1, [[1], [0, 1], []]).kinds == {"query itself": 1}


@pytest.mark.interpreted
def test_blocks_of_any_size_give_one_verdict():
    for cells in (1, 16):
        with mock.patch.object(radius_module, "_BLOCK_INDICES", cells):
            assert_judged([0, 1, 9, 3, 2], [1, 2, 0, 1, 3], random_answers(5))
    for radius in (1, np.zeros(0)):
        assert audit_radius([[1]], np.zeros((0, 1)), radius, [], closed=False).ok


@pytest.mark.interpreted
def test_a_search_that_means_nothing_is_refused():
    with pytest.raises(ValueError):
        audit_radius([[1]], [[1]], 1, [[0]], metric="inner_product")
    with pytest.raises(ValueError):
        audit_radius([[1]], [[1]], 1, [[0]], metric="manhattan", squared=True)
    with pytest.raises(ValueError):
        audit_radius([[1]], [[1]], np.array([-0.5]), [[0]])
