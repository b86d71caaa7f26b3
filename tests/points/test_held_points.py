"""Whether doubles hold points exactly, in a frame and in a cloud, and double-doubles where they do not."""

import itertools
import math
import sys
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.arithmetic import double_double
from exactann.arithmetic.double_double import DoubleDouble, Terms
from exactann.points import cloud
from exactann.points.cloud import Cloud, Copies, row_names
from exactann.points.frame import IDENTITY, SAFE_MAGNITUDE, Frame
from exactann.points.pointset import Points
from tests import brute
from tests.support.enclosures import LARGEST, LEAST, LOW, UNSEEN, U, encloses, points_of

TENTH = mpq(1, 10)


def column(values, dtype=None, scale=1, offset=0):
    return Points(np.array(values, dtype)[:, None], mpq(scale), (mpq(offset),))


def exact_rows(points):
    offsets = [brute.exact(x) for x in points.offset or [0] * points.d]
    scale = brute.exact(points.scale)
    return [[offset + scale * x for offset, x in zip(offsets, row, strict=True)] for row in brute.rows(points.values)]


def widening_in_floats(compiles):
    return mock.patch.object(double_double, "repays_compiling", return_value=compiles)


def assert_near(wide, number):
    assert encloses(wide, number)
    assert abs(brute.exact(wide.high) - brute.exact(number)) <= 2 * U * abs(brute.exact(wide.high)) + Fraction(LEAST)


def widened(terms, factors, shift):
    """With no help from rationals."""
    triples = np.empty((3, len(terms.uppers)))
    with widening_in_floats(True):
        double_double.fill_double_doubles(triples, terms, list(map(mpq, factors)), mpq(shift), exact=None)
    return [DoubleDouble(*wide) for wide in triples.T]


@pytest.mark.interpreted
def test_an_integer_is_split_into_two_doubles():
    integers = [0, 1, -1, 2**53 + 1, 2**106 - 1, 1 - 2**106, 3**66]
    terms = Terms.of_integers(np.array(integers, object))
    assert [int(upper) + int(lower) for upper, lower in zip(terms.uppers, terms.lowers, strict=True)] == integers


@pytest.mark.interpreted
def test_floats_widen_a_column_and_lose_nothing_that_two_doubles_hold():
    integers = [7, 2**53 + 1, -(2**53) - 3, 2**60 + 5]
    terms = Terms.of_integers(np.array(integers))
    for factor, shift in itertools.product((1, 3, TENTH, 1 + LOW, 1 + UNSEEN, 2**60 + 1, 2**60 - 1), (0, 5)):
        for wide, integer in zip(widened(terms, [factor, 9], shift), integers, strict=True):
            assert_near(wide, shift + integer * factor)
            assert wide.error <= (0 if factor in (1, 3) else 2.0**-100 * abs(wide.high))


@pytest.mark.interpreted
def test_each_kind_of_term_has_its_factor():
    terms = Terms(np.array([1.0, 2.0, 3.0]), kinds=np.array([1, 0, 1]))
    assert widened(terms, [5, 7], 0) == [(7, 0, 0), (10, 0, 0), (21, 0, 0)]


@pytest.mark.interpreted
def test_rationals_widen_what_floats_leave_in_a_column_of_any_length():
    numbers = np.arange(9000) % 3
    triples = np.zeros((3, len(numbers)))
    with widening_in_floats(False):
        double_double.fill_double_doubles(
            triples, Terms(numbers * 1.0), [mpq(1)], mpq(1), lambda rows: numbers[rows].tolist()
        )
    assert np.array_equal(triples[0], numbers + 1)
    assert not triples[1:].any()


@pytest.mark.interpreted
def test_only_what_casts_without_loss_holds_doubles():
    for dtype in (np.float16, np.float32, np.float64, np.int32, np.int64, np.uint64):
        assert column([0, 1], dtype).holds_doubles
    for sign in (1, -1):
        assert column([sign * 2**53]).holds_doubles
        assert not column([0, sign * (2**53 + 1)]).holds_doubles
    assert not column([1], object).holds_doubles
    assert column([1], np.longdouble).holds_doubles == (np.finfo(np.longdouble).nmant == 52)


@pytest.mark.interpreted
def test_the_kind_of_values_is_told_by_their_type():
    assert column([1], np.uint8).holds_integers
    assert column([1], object).holds_integers
    assert not any(points.holds_integers for points in (column([1.0]), points_of([1]), column([], object)))
    assert column([1.0]).is_plain
    assert not any(points.is_plain for points in (column([1], object), column([1], scale=2), column([1], offset=1)))
    assert column([0]).greatest_size() == 0


def some_points():
    """Among the integers are the ends of each type, and the first that one double or two cannot hold."""
    sets = [column([0, 3, -10]), column([5, 15], np.uint8, TENTH), column([20, 40], scale=TENTH, offset=mpq(1, 2))]
    sets += [column([x, 1]) for x in (2**53 + 1, 2**63 - 1, -(2**63), 2**62, -(2**62) - 1)]
    sets += [column([x], object) for x in (2**106 - 1, 2**107 - 1)]
    sets += [column([2**64 - 1], np.uint64), column([0.1, 1.0]), column([3 * LEAST]), column([0.1], np.float32)]
    sets += [
        Points(np.array([[1]], np.longdouble) / 3),
        column([], float),
        column([], int),
        points_of([Fraction(1, 3)], [2]),
    ]
    return [*sets, column([1], scale=2)]


FRAMES = [Frame((), mpq(unit)) for unit in (1, 2, mpq(1, 2), 3, TENTH, 2**63, 2**63 + 1, 2**64 + 1, mpq(1, 2**64))]
FRAMES += [Frame((mpq(origin),), mpq(1)) for origin in (1, -1, mpq(1, 2), 2**63, 2**64 - 5)]
FRAMES += [Frame((mpq(2),), mpq(1, 2**bits)) for bits in (62, 63)]  # for the point 2, a shift cancels a huge factor


@pytest.mark.interpreted
def test_restating_points_changes_none_of_them():
    for points, frame in itertools.product([*some_points(), column([LARGEST])], FRAMES):
        assert exact_rows(frame.restated(points)) == exact_rows(points)


@pytest.mark.interpreted
def test_points_on_a_lattice_of_the_frame_are_restated_in_it():
    cases = [(column([3, -9]), Frame((), mpq(6))), (column([2**62 + 1]), Frame((mpq(2**62),), TENTH))]
    cases += [(column([0.1]), Frame((), mpq(4))), (column([1, 2], scale=TENTH), Frame((mpq(1, 2),), TENTH))]
    for points, frame in cases:
        assert not frame.holds(points)
        assert frame.holds(frame.restated(points))


@pytest.mark.interpreted
def test_a_cloud_encloses_its_points_and_gives_them_back():
    frames = [None, IDENTITY, Frame((mpq(1),), mpq(1)), Frame((), TENTH)]
    for points, frame, compiles in itertools.product(some_points(), frames, (False, True)):
        with widening_in_floats(compiles):
            held = Cloud.of(points, frame)
        assert held.points().rationals().tolist() == exact_rows(points)
        origin, unit = brute.exact(sum(held.frame.origin)), brute.exact(held.frame.unit)
        for position, [x] in enumerate(exact_rows(points)):
            assert_near(held.floats.coordinate(0, position), (x - origin) / unit)


@pytest.mark.interpreted
def test_a_cloud_is_exact_only_if_no_part_but_the_high_one_is_needed():
    for number, is_double in ((mpq(3, 2), True), (1 + LOW, False), (1 + UNSEEN, False)):
        with widening_in_floats(False):
            assert Cloud.of(points_of([number]), IDENTITY).is_exact == is_double


@pytest.mark.interpreted
def test_a_cloud_in_another_order_keeps_its_points():
    order = np.array([2, 0, 1])
    for points in (Points(np.arange(6.0).reshape(3, 2)), Points(np.arange(6).reshape(3, 2), TENTH)):
        with widening_in_floats(False):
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
def test_squared_gaps_are_in_range_among_safe_sizes():
    assert sys.float_info.min < math.ulp(1 / SAFE_MAGNITUDE) ** 2
    assert 1e100 < SAFE_MAGNITUDE < math.sqrt(LARGEST / 2**32) / 2  # for as many axes as memory holds


@pytest.mark.interpreted
def test_rows_are_copies_only_if_they_are_equal_on_every_axis():
    rows = [[1, 2], [1, 3], [2, 2], [1, 2], [2, 2]]
    for dtype in (np.int8, float, object):
        copies, names = Copies.among(np.array(rows, dtype)), row_names(np.array(rows, dtype))
        assert copies.firsts[copies.groups].tolist() == [rows.index(row) for row in rows]
        assert [name == names[0] for name in names] == [row == rows[0] for row in rows]
    thirds = Copies.among(points_of([Fraction(1, 3)], [Fraction(1, 3)]).values)  # equal, but not one object
    assert len(thirds.firsts) == 1
