from fractions import Fraction

import numpy as np
import pytest

import exactann as ea
from exactann.testing import FAMILIES, radius_cases
from tests.brute import ranked
from tests.oracle.test_audit import LINE, ORIGIN, allowance, brief


@pytest.mark.parametrize("family", FAMILIES)
def test_verdicts_agree_with_brute_force(family):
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
    points, hair = [[1, 1], [1, 1 + Fraction(1, 10**30)], [0, 1]], Fraction(1, 10**60)
    for square, closed, inside in [
        (2, True, [0, 2]),
        (2, False, [2]),
        (2 + hair, False, [0, 2]),
        (2 - hair, True, [2]),
    ]:
        assert ea.audit_radius(points, [[0, 0]], square, [inside], squared=True, closed=closed).ok
        assert ea.audit_radius(points, [[0, 0]], square, [[]], squared=True, closed=closed).kinds == {
            "missing": len(inside)
        }


def test_a_point_left_out_of_an_infinite_ball():
    report = ea.audit_radius(LINE, [[0], [0]], ["inf", 1], [range(5), []], closed=False, tolerance="float32")
    assert [(f.better, f.ratio, f.size, f.radius) for f in report.faults] == [(5, np.inf, "gross", np.inf)]
