"""Extremes, means and translations of `Points`, in every kind of storage, against arrays of `Fraction`s."""

from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from gmpy2 import mpq

import exactann as ea
from exactann.points.meaning import Meaning
from exactann.points.pointset import Points
from exactann.points.storage import Decimals, MixedPoints, from_columns, from_decimals, joined
from tests import brute

rng = np.random.default_rng(0)
STEPS = rng.integers(-(2**31), 2**31, (9, 3), np.int32)
DIGITS = rng.integers(0, 10**19, (9, 3), np.uint64)
THIRDS = Points(np.array([[mpq(10**12, 3), mpq(-(10**12), 7), mpq(1, 3)]]))
SETS = {
    "lidar": Points(STEPS, mpq(1, 4000), (mpq(5153848225, 10**4), mpq(4918360), mpq(0))),
    "doubles": Points(STEPS * 10.0 ** rng.integers(-30, 30, (9, 3))),
    "float32": Points((STEPS / 7).astype(np.float32)),
    "long doubles": Points(STEPS.astype(np.longdouble) / 7),
    "int8": Points(np.array([[-128, 127, 0], [-128, 127, 1], [5, 127, -1]], np.int8)),
    "int64": Points(np.array([[-(2**63), 2**62, 0], [-(2**63), 2**62, 1], [1, 2**62, -1]])),
    "sum of 2^63": Points(np.full((2, 3), 2**62)),
    "uint64": Points(DIGITS),
    "Python integers": Points(STEPS.astype(object) * 3**70, mpq(1, 10)),
    "rationals": Points(STEPS.astype(object) * mpq(1, 3)),
    "decimals": from_decimals(STEPS < 0, DIGITS, rng.choice([-19, -3, 19], (9, 3)), {4: mpq(1, 3)}),
    "mixed": joined(Points(STEPS / 3, mpq(2), (mpq(1), mpq(0), mpq(1, 7))), THIRDS),
    "floats among lidar": joined(
        joined(Points(STEPS, mpq(1, 100), (mpq(7), mpq(0), mpq(1))), Points(STEPS[:3] / 7)), THIRDS
    ),
    "floats among stamps": joined(Points(STEPS + np.int64(2**60)), Points(STEPS[:3] / 7)),
    "stamps beside floats": from_columns([DIGITS[:, 0], STEPS[:, 1] * 10.0 ** np.arange(-4, 5), STEPS[:, 2]]),
}
ORIGIN = np.array([Fraction(1, 3), Fraction(0.1), Fraction(-(10**20))])
XYZ = Meaning(("x", "y", "z"), boxsize=(mpq(5), mpq(0), mpq(0)))

every_storage = pytest.mark.parametrize("points", SETS.values(), ids=SETS)


def exact(points):
    return np.array(brute.rows(points.rationals()))


def without_first_row(points):
    return points.described(XYZ, np.arange(len(points)) == 0)


@every_storage
@pytest.mark.parametrize("reduce", [np.min, np.max, np.mean])
@pytest.mark.interpreted
def test_reductions_are_exact(points, reduce):
    assert points.ndim == np.ndim(points) == 2
    for options in ({}, {"axis": 0}, {"axis": 1}, {"axis": -2, "keepdims": True}, {"axis": (0, 1)}):
        found, truth = reduce(points, **options), reduce(exact(points), **options)
        assert np.shape(found) == np.shape(truth)
        assert list(map(brute.exact, np.ravel(found))) == np.ravel(truth).tolist()


@every_storage
@pytest.mark.parametrize("reduce", [np.min, np.max, np.mean])
@pytest.mark.interpreted
def test_reductions_leave_out_absent_rows(points, reduce):
    found = reduce(without_first_row(points), axis=0)
    assert list(map(brute.exact, found)) == reduce(exact(points)[1:], axis=0).tolist()
    assert found.meaning is XYZ
    of_rows = reduce(without_first_row(points), axis=1)
    assert np.isnan(float(of_rows[0])) and brute.exact(of_rows[1]) == reduce(exact(points)[1])
    with pytest.raises(ValueError, match="no points"):
        reduce(without_first_row(points)[:1], axis=0)


@pytest.mark.interpreted
def test_a_mean_is_rounded_once_to_a_given_type():
    points = Points(np.array([[mpq(2), mpq(0)], [mpq(1, 2**23) + mpq(1, 2**80), mpq(0)]]))
    assert np.mean(points, axis=0, dtype=np.float32).tolist() == [1 + 2**-23, 0]
    assert points.mean(dtype=float) == 0.5 + 2**-25


@every_storage
@pytest.mark.interpreted
def test_one_point_is_added_and_subtracted_exactly(points):
    before = exact(points)
    for origin in (ORIGIN, ORIGIN.tolist(), ORIGIN[None], np.array([0.1, 2, -3e300]), 7, 0.1, THIRDS, points[1]):
        step = np.frompyfunc(brute.exact, 1, 1)(np.asarray(origin))
        for found, truth in (
            (points + origin, before + step),
            (origin + points, before + step),
            (points - origin, before - step),
            (origin - points, step - before),
        ):
            assert isinstance(found, Points) and np.array_equal(exact(found), truth)
    moved = points
    moved -= ORIGIN
    assert np.array_equal(exact(moved[1:, ::-1]), (before - ORIGIN)[1:, ::-1])
    assert np.array_equal(moved.mean(axis=0), before.mean(axis=0) - ORIGIN)
    assert np.array_equal((1 - moved).max(axis=0), 1 - before.min(axis=0) + ORIGIN)
    moved += ORIGIN
    assert np.array_equal(exact(moved), before) and np.array_equal(exact(points), before)


@every_storage
def test_moved_points_are_rounded_searched_and_stored_as_others_are(points, tmp_path):
    moved = points - points.mean(axis=0)
    truth = exact(points) - exact(points).mean(axis=0)
    assert np.array_equal(moved.astype(float), truth.astype(float))
    ea.save(ea.KDTree(moved), tmp_path / "tree")
    assert np.array_equal(exact(ea.load(tmp_path / "tree").points), truth)
    brute.assert_neighbours(ea.knn(moved, [[0, 0, 0]], 2), brute.ranked(truth, [[0, 0, 0]]), 2, len(points))


@pytest.mark.parametrize("name", ["decimals", "mixed", "floats among lidar", "stamps beside floats"])
@pytest.mark.interpreted
def test_no_python_number_is_made_for_each_coordinate(name):
    points, refuse = SETS[name].copy(), mock.PropertyMock(side_effect=AssertionError)
    with mock.patch.object(Decimals, "values", refuse), mock.patch.object(MixedPoints, "values", refuse):
        assert type(points.max(axis=0) - (points - points.mean(axis=0))) is type(points) in (Decimals, MixedPoints)


@pytest.mark.interpreted
def test_moved_points_keep_their_meaning_and_their_absent_rows():
    points = without_first_row(SETS["lidar"])
    for moved in (points - ORIGIN, ORIGIN - points):
        assert moved.meaning is XYZ and np.array_equal(moved.absent, points.absent)


def test_a_point_with_named_columns_is_matched_by_name():
    points = SETS["lidar"].described(XYZ)
    series = pytest.importorskip("pandas").Series(list(points[0])[::-1], ["Z", "Y", "X"])
    for origin in (points[:1, ::-1], points[0, ::-1], series):
        assert (points - origin)[0].tolist() == [0, 0, 0]


@pytest.mark.parametrize("origin", [[0, np.nan, 0], np.ma.array([1, 2, 3], mask=[0, 1, 0]), [1, np.ma.masked, 3]])
@pytest.mark.interpreted
def test_a_point_that_lacks_a_coordinate_is_refused(origin):
    with pytest.raises(ValueError, match=r"not finite|masked"):
        SETS["lidar"] - origin


@pytest.mark.interpreted
def test_other_arithmetic_is_that_of_the_array():
    points, array = SETS["lidar"], exact(SETS["lidar"])
    for use in (lambda x: x - array[::-1], lambda x: STEPS * x, lambda x: ((x - ORIGIN) ** 2).sum(axis=1), abs, np.sum):
        assert np.array_equal(use(points), use(array))
    total = np.zeros(array.shape, object)
    total += points
    assert np.array_equal(total, array)
