"""A cloud holds its points in doubles where it can, and otherwise encloses them in double-doubles."""

import itertools
import pickle
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.arithmetic import double_double
from exactann.points import cloud
from exactann.points.cloud import Cloud, Copies, row_names
from exactann.points.frame import IDENTITY, Frame
from exactann.points.pointset import Points
from tests import brute
from tests.points.cases import (
    SETS,
    TENTH,
    column,
    exact_rows,
    some_points,
)
from tests.support.effort import choosing
from tests.support.enclosures import LEAST, LOW, UNSEEN, U, encloses, points_of


def converting_in_floats(compiles):
    return choosing(double_double, compiled=compiles)


def assert_near(triple, number):
    assert encloses(triple, number)
    assert abs(brute.exact(triple.high) - brute.exact(number)) <= 2 * U * abs(brute.exact(triple.high)) + Fraction(
        LEAST
    )


@pytest.mark.interpreted
def test_a_cloud_encloses_its_points_and_gives_them_back():
    frames = [None, IDENTITY, Frame((mpq(1),), mpq(1)), Frame((), TENTH)]
    for points, frame, compiles in itertools.product(some_points(), frames, (False, True)):
        with converting_in_floats(compiles):
            held = Cloud.of(points, frame)
        assert held.points().rationals().tolist() == exact_rows(points)
        origin, unit = brute.exact(sum(held.frame.origin)), brute.exact(held.frame.unit)
        for position, [x] in enumerate(exact_rows(points)):
            assert_near(held.floats.coordinate(0, position), (x - origin) / unit)


@pytest.mark.interpreted
def test_a_cloud_is_exact_only_if_no_part_but_the_high_one_is_needed():
    for number, is_double in ((mpq(3, 2), True), (1 + LOW, False), (1 + UNSEEN, False)):
        with converting_in_floats(False):
            assert Cloud.of(points_of([number]), IDENTITY).is_exact == is_double


@pytest.mark.interpreted
def test_a_cloud_in_another_order_keeps_its_points():
    order = np.array([2, 0, 1])
    for points in (Points(np.arange(6.0).reshape(3, 2)), Points(np.arange(6).reshape(3, 2), TENTH)):
        with converting_in_floats(False):
            held = Cloud.of(points, IDENTITY).take(order)
        rows = exact_rows(points)
        assert exact_rows(held.points()) == rows
        for position, label in enumerate(order):
            assert list(held.point(position)) == rows[label]
            assert all(encloses(held.floats.coordinate(axis, position), rows[label][axis]) for axis in (0, 1))


@pytest.mark.interpreted
def test_labels_hold_the_count_of_points_which_marks_a_missing_neighbour():
    most = np.iinfo(cloud.labels_for(column([0])).dtype).max
    with mock.patch.object(np, "arange"):  # there is no room for so many
        cloud.labels_for(range(most))
        with pytest.raises(ValueError, match="past the limit"):
            cloud.labels_for(range(most + 1))


@pytest.mark.interpreted
def test_rows_are_copies_only_if_they_are_equal_on_every_axis():
    rows = [[1, 2], [1, 3], [2, 2], [1, 2], [2, 2]]
    for dtype in (np.int8, float, object):
        copies, names = Copies.among(np.array(rows, dtype)), row_names(np.array(rows, dtype))
        assert copies.firsts[copies.groups].tolist() == [rows.index(row) for row in rows]
        assert [name == names[0] for name in names] == [row == rows[0] for row in rows]
    thirds = Copies.among(points_of([Fraction(1, 3)], [Fraction(1, 3)]).values)  # equal, but not one object
    assert len(thirds.firsts) == 1


@pytest.mark.parametrize("frame_of", SETS)
@pytest.mark.parametrize("name", SETS)
def test_a_cloud_covers_its_points_in_any_frame(name, frame_of):
    points, exact = SETS[name]
    frame = Cloud.of(SETS[frame_of][0]).frame
    cloud = Cloud.of(pickle.loads(pickle.dumps(points)), frame)
    low, error = (np.zeros((2, 3, 9)) if cloud.is_exact else cloud.rest).transpose(0, 2, 1)
    truth = (exact - np.array(frame.origin or 0, object)) / frame.unit
    for x, *parts in zip(truth.flat, cloud.high.T.flat, low.flat, error.flat, strict=True):
        high, rest, bound = map(mpq, parts)
        assert abs(x - high - rest) <= bound
        assert abs(x - high) <= abs(high) / 2**52


@pytest.mark.interpreted
def test_points_at_one_place_are_copies_though_their_zeros_differ():
    with mock.patch.object(Points, "rationals", side_effect=AssertionError("doubles need no rationals")):
        copies = Copies.of(column([1e-30, 0.0, -0.0, 1e-30]))
    assert (copies.firsts.tolist(), copies.groups.tolist()) == ([0, 1], [0, 1, 1, 0])
