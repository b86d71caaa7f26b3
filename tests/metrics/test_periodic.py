"""Wrapping into a periodic box, gaps across its faces, and a site's nearest image, against rationals."""

import itertools
import math
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.arithmetic import double_double
from exactann.arithmetic.double_double import DoubleDouble
from exactann.metrics import periodic
from exactann.metrics.base import Precision
from exactann.metrics.minkowski import MANHATTAN
from exactann.metrics.periodic import Periodic
from exactann.points.cloud import Cloud
from exactann.points.frame import IDENTITY, Frame
from exactann.points.pointset import Points
from tests import brute
from tests.support.effort import choosing
from tests.support.enclosures import LARGEST, LEAST, LOW, UNSEEN, U, encloses, ends, floats_of, points_of

THIRD = Fraction(1, 3)


def box(*sides):
    return Periodic(MANHATTAN, tuple(map(mpq, sides)))


def torus(*sides):
    cloud = Cloud.of(Points(np.zeros((1, len(sides)))), IDENTITY)
    return box(*sides).compiled(cloud, cloud)


def shortest(gap, side):
    """The size of a gap, the shorter way round. A side of 0 does not wrap."""
    gap, side = brute.exact(gap), brute.exact(side)
    return abs(gap - round(gap / side) * side) if side else abs(gap)


def wrapped_cloud(points, sides, frame, compiles):
    """It is checked: each coordinate stands for an image of the point's, and is in the cell."""
    with (
        choosing(periodic, compiled=compiles),
        choosing(double_double, compiled=False),
    ):
        cloud = box(*sides).cloud_in(points, frame)
    assert frame in (None, cloud.frame)
    assert cloud.points().rationals().tolist() == points.rationals().tolist()
    coordinates = (points.rationals() - np.array(cloud.frame.origin or 0, object)) / cloud.frame.unit
    for (position, axis), true in np.ndenumerate(coordinates):
        x, side = cloud.floats.coordinate(axis, position), brute.exact(mpq(sides[axis]) / cloud.frame.unit)
        middle = sum(ends(x)) / 2
        assert shortest(brute.exact(true) - middle, side) <= x.error <= U * abs(x.high) + LEAST
        assert not side or abs(x.high) <= float(side / 2)
    return cloud


@pytest.mark.interpreted
def test_one_size_serves_every_axis():
    assert box(5).sides(3) == (5, 5, 5)
    assert box(5, 0).sides(2) == (5, 0)
    with pytest.raises(ValueError, match="2 sizes"):
        box(5, 0).sides(4)


@pytest.mark.interpreted
def test_an_exact_key_is_the_distance_to_the_nearest_image():
    gaps = [Fraction(n, 7) for n in range(-20, 21)]
    keys = box(2, 0).exact_keys(points_of(*((gap, 9) for gap in gaps)), points_of((0, 0)))
    assert keys == [shortest(gap, 2) + 9 for gap in gaps]


@pytest.mark.interpreted
def test_an_audit_forgives_four_roundings_the_size_of_each_side():
    """That is the tolerance which docs/oracle.md states, and a fifth rounding is not forgiven."""
    u = mpq(1, 2**24)
    error = box(3, 0, 5).evaluation_error(3, Precision(u, mpq(0)))
    assert (1 + u) ** 4 - 1 <= error.shift / 8 < (1 + u) ** 5 - 1
    assert error.roundings == MANHATTAN.evaluation_error(3, Precision(u, mpq(0))).roundings


@pytest.mark.interpreted
def test_doubles_wrap_without_rounding():
    for size in (1.0, 1.5, 1.6, 2.9, 3.0, 4.6, 1e300):  # about half the side, the side, and one and a half
        for column in ([size], [-size], [0.1, size, -size], []):
            points = Points(np.array([column] * 3).T)
            assert wrapped_cloud(points, (3, 0, 0.25), IDENTITY, compiles=False).is_exact
    # Half of this side has a last bit that a number above 2 cannot hold.
    assert wrapped_cloud(Points(np.array([[4.0]])), [3 + 4 * U], IDENTITY, compiles=False).is_exact
    assert wrapped_cloud(Points(np.array([[LARGEST, -LARGEST]]).T), [3 * 2**1023], IDENTITY, compiles=False).is_exact


@pytest.mark.interpreted
def test_a_cloud_in_a_box_does_not_pass_for_the_points_themselves():
    points = Points(np.array([[7.0]]))
    assert box(3).keeps_coordinates == np.array_equal(box(3).cloud(points).high, points.values)


@pytest.mark.interpreted
def test_a_cloud_is_inexact_if_a_side_is():
    points = Points(np.array([[0.0, 0.0], [0.1, 0.2], [7.0, -9.0]]))
    for side, compiles in itertools.product((THIRD, 1 + LOW, 1 + UNSEEN), (False, True)):
        assert not wrapped_cloud(points, (side, 0), IDENTITY, compiles).is_exact


@pytest.mark.interpreted
def test_rationals_wrap_however_far_out_they_are():
    """The last two overflow, and cancel to noise. So the largest double, which is in the largest cell, is no image."""
    numbers = [THIRD, -2 - LOW, Fraction(7, 8), Fraction(-22, 7), 10**400 + THIRD, 10**40 + THIRD]
    points = points_of(*((x, -x) for x in numbers))
    frames = IDENTITY, Frame((mpq(1, 7), mpq(5)), mpq(3))
    for frame, sides, compiles in itertools.product(frames, ((1, 4 * THIRD), (2, 1 + LOW)), (False, True)):
        wrapped_cloud(points, sides, frame, compiles)
    wrapped_cloud(points_of([3 * 2**1025]), [2 * Fraction(LARGEST)], IDENTITY, compiles=False)


@pytest.mark.interpreted
def test_double_doubles_wrap_near_points_with_no_rationals():
    points = points_of([Fraction(22, 7)], [Fraction(-41, 7)])
    with mock.patch.object(periodic, "_wrapped", side_effect=AssertionError):
        wrapped_cloud(points, [4 * THIRD], IDENTITY, compiles=True)


@pytest.mark.interpreted
def test_a_fitted_frame_makes_a_decimal_side_a_double():
    assert wrapped_cloud(Points(np.array([[1], [2]])), [Fraction(7, 10)], None, compiles=False).is_exact


@pytest.mark.interpreted
def test_a_gap_is_the_shorter_way_round():
    metric = torus(4, 0, 6)
    for (axis, side), a, b in itertools.product(enumerate((4, 0, 6)), (-2.0, -0.5, 1.5, 2.0), (-2.0, 0.0, 1.0)):
        assert metric.gap(axis, a, b) == shortest(a - b, side)


@pytest.mark.interpreted
def test_the_gaps_between_intervals_are_bounded():
    metric, places = torus(4), [-2.0, -1.0, 0.0, 1.0, 2.0]
    intervals = list(itertools.combinations_with_replacement(places, 2))
    for a, b in itertools.product(intervals, repeat=2):
        gaps = [shortest(x - y, 4) for x in places for y in places if a[0] <= x <= a[1] and b[0] <= y <= b[1]]
        assert metric.least_gap(0, *a, *b) == min(gaps)
        assert metric.greatest_gap(0, *a, *b) >= max(gaps)
    assert metric.least_gap(0, 1.5, math.inf, -1.0, -1.0) == 1  # an interval may end at the face
    assert metric.least_gap(0, -math.inf, -1.5, 1.0, 1.0) == 1


def measured(site, query, side):
    return torus(side).measure((0,), floats_of([site]), floats_of([query]), 0, 0)


@pytest.mark.interpreted
def test_a_site_is_measured_at_its_nearest_image():
    places = [Fraction(-1, 4), 0, Fraction(1, 8), Fraction(1, 4) - LOW, Fraction(1, 4), Fraction(1, 4) + LOW, 0.5]
    for site, query, side in itertools.product(places, places[:2], (1, 1 + LOW, 0)):
        for sign in (1, -1):
            assert ends(measured(sign * site, sign * query, side)) == (shortest(Fraction(site) - query, side),) * 2


@pytest.mark.interpreted
def test_low_parts_may_take_a_gap_past_half_the_side():
    """The high parts are a last place less than that apart."""
    site, query, side = Fraction(1, 2) + U / 2, U * 3 / 4 - Fraction(1, 2), 2 - U * 7 / 8
    assert encloses(
        measured(DoubleDouble(0.5, float(U / 2), 0.0), DoubleDouble(float(U) - 0.5, -float(U / 4), 0.0), side),
        side - site + query,
    )


@pytest.mark.interpreted
def test_either_image_is_allowed_for_where_errors_hide_the_nearer():
    error = 2.0**-60
    for steps in range(-5, 6):
        site = DoubleDouble(0.5, steps * error / 2, error)
        assert all(encloses(measured(site, -0.5, 2), shortest(x + Fraction(1, 2), 2)) for x in ends(site))
    assert encloses(measured(0.25, -0.25, 2 * THIRD), Fraction(1, 6))
