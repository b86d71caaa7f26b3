"""`Points.astype` rounds each coordinate once, to the nearest float."""

import itertools
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.arithmetic import double_double
from exactann.arithmetic.double_double import TALLY_SLACK
from exactann.points import pointset
from exactann.points.pointset import Points
from tests import brute
from tests.support.enclosures import LOW, UNSEEN, points_of

FLOATS = np.float16, np.float32, np.float64


def is_nearest(rounded, number):
    """A tie goes to the float whose last bit is 0."""
    is_even = not rounded.view(f"u{rounded.itemsize}") & 1
    miss = abs(brute.exact(rounded) - number)
    neighbours = [np.nextafter(rounded, type(rounded)(end)) for end in (-np.inf, np.inf)]
    other = min(abs(brute.exact(x) - number) for x in neighbours if np.isfinite(x))
    return miss < other or (miss == other and is_even)


def assert_rounded_once(points, dtype, compiles=False):
    with mock.patch.object(double_double, "repays_compiling", return_value=compiles):
        rounded = points.astype(dtype)
    assert rounded.dtype == dtype
    assert rounded.shape == points.shape
    for (row, axis), value in np.ndenumerate(points.values):
        offset = points.offset[axis] if points.offset else 0
        assert is_nearest(rounded[row, axis], brute.exact(offset) + brute.exact(points.scale) * brute.exact(value))


def halfways(dtype):
    """Numbers halfway between two floats: after an even one and an odd one, among normal floats and subnormal."""
    eps, least = brute.exact(np.finfo(dtype).eps), brute.exact(np.finfo(dtype).smallest_subnormal)
    return [1 + eps / 2, 1 + 3 * eps / 2, least / 2, 3 * least / 2]


@pytest.mark.interpreted
def test_a_number_near_halfway_is_rounded_once():
    for dtype in FLOATS:
        numbers = [x * (1 + hair) for x in halfways(dtype) for hair in (0, LOW, -LOW, UNSEEN, -UNSEEN)]
        assert_rounded_once(points_of(*((x, -x) for x in [*numbers, 0, Fraction(1, 3)])), dtype)


@pytest.mark.interpreted
def test_a_number_near_halfway_is_rounded_once_from_wide_floats():
    """Times a third, they are halfway, or as near as double-doubles can tell."""
    for hair in (0, LOW**2, -(LOW**2)):
        values = np.array([[sign * 3 * (2**53 + odd)] for odd in (1, 3) for sign in (1, -1)])
        assert_rounded_once(Points(values, mpq(1 + hair) / 3), np.float64, compiles=True)


@pytest.mark.interpreted
def test_a_term_that_wide_floats_drop_may_decide_a_tie():
    """The offset is halfway between two doubles. The term is left in the error, which then comes to 1."""
    for sign in (1, -1):
        points = Points(np.array([[sign / TALLY_SLACK]]), mpq(1), (mpq(sign * (2**110 + 2**57)),))
        assert_rounded_once(points, np.float64, compiles=True)


@pytest.mark.interpreted
def test_an_array_of_any_type_is_rounded_once():
    for dtype in FLOATS:
        halfway = np.longdouble(1) + np.longdouble(np.finfo(dtype).eps) / 2
        assert_rounded_once(Points(np.array([[np.nextafter(halfway, 2), np.nextafter(halfway, 0)]])), dtype)
    assert_rounded_once(Points(np.array([[2**60 + 2**36 + 1]])), np.float32)
    assert_rounded_once(Points(np.array([[1 + 2.0**-11 + 2.0**-40]])), np.float16)


@pytest.mark.interpreted
def test_points_on_a_lattice_are_rounded_once():
    """The last few have a numerator or a denominator that is just too large for a double."""
    lattices = [([1, -7], mpq(1, 10), 0), ([3, 4], mpq(3, 7), mpq(-1, 5)), ([0.1], mpq(3, 7), 0)]
    lattices += [([2**53 + 1], mpq(1, 3), 0), ([2], mpq(1, 3), mpq(2**53 - 1, 3)), ([1], mpq(1, 2**53 + 1), 0)]
    lattices += [([0], mpq(10**400), 0)]
    for (values, scale, offset), dtype in itertools.product(lattices, (np.float32, np.float64)):
        assert_rounded_once(Points(np.array([values]).T, scale, (mpq(offset),)), dtype)
    assert_rounded_once(Points(np.array([[3]], object), mpq(1, 10)), np.float32)


@pytest.mark.interpreted
def test_a_number_is_too_large_only_if_it_rounds_past_the_largest_float():
    for dtype in FLOATS:
        largest = np.finfo(dtype).max
        halfway = (brute.exact(largest) + 2 ** np.finfo(dtype).maxexp) / 2
        assert_rounded_once(points_of([halfway - LOW]), dtype)
        with pytest.raises(ValueError, match="row 1 is too large"):
            assert_rounded_once(points_of([0], [-halfway], [halfway]), dtype)


@pytest.mark.interpreted
def test_points_are_given_exactly_or_as_floats_and_as_nothing_else():
    points = Points(np.array([[1]]), mpq(1, 3))
    assert points.astype(object).tolist() == [[Fraction(1, 3)]]
    for dtype in (np.int64, *[np.longdouble] * (np.longdouble(0).itemsize > 8)):
        with pytest.raises(ValueError, match="can be rounded to"):
            points.astype(dtype)


@pytest.mark.interpreted
def test_only_a_double_of_few_bits_may_round_twice():
    doubles = np.array([1 + 2.0**-24, 1 + 2.0**-25, 0.1])
    assert pointset.may_round_twice(doubles, np.float32).tolist() == [True, False, False]
