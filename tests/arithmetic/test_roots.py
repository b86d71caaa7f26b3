"""A distance is the least double at or above the true one, at both ends of its square's error; or it is NaN."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.arithmetic import double_double, roots
from exactann.arithmetic.double_double import DoubleDouble, as_double_double
from exactann.arithmetic.roots import Unit, distance_up
from tests import brute
from tests.support.enclosures import LEAST, LOW, UNSEEN, U, double_double_of, is_rounded_up


def is_decided(square, unit=1):
    """Whether a distance is given. If so, it must be right."""
    distance = float(roots.distance_up(square, roots.Unit.of(mpq(unit))))
    if math.isnan(distance):
        return False
    for error in (-square.error, square.error):
        truth = (mpq(square.high) + mpq(square.low) + mpq(error)) * unit**2
        assert truth <= mpq(distance) ** 2
        assert distance == 0 or mpq(math.nextafter(distance, 0)) ** 2 < truth
    return True


@pytest.mark.interpreted
def test_squares_at_and_beside_those_of_doubles():
    for root, side, share in itertools.product((1.0, 1.5, 2.0**-200, 2.0**200), (-1, 0, 1), (0, 0.2, 1, 2)):
        step = root * root * 2.0**-70
        decided = is_decided(DoubleDouble(root * root, side * step, share * step))
        assert decided or (share and share >= abs(side))


@pytest.mark.interpreted
def test_a_square_that_may_lie_past_the_next_root():
    for high, low, error in itertools.product((1.0, 1 + 2.0**-52, 1 - 2.0**-53, 2.0), (-0.9, 0.9), (0, 0.4, 1.3)):
        is_decided(DoubleDouble(high, low * 2.0**-53 * (1 if high > 1 else 0.5), error * 2.0**-53))
    for step in range(1, 12):
        is_decided(DoubleDouble(2 + step * 2.0**-51, -0.99 * 2.0**-52, 2.0**-52))
    assert not is_decided(DoubleDouble(2.0**200, 0.0, 1.0))
    assert not is_decided(DoubleDouble(1 + 2.0**-52, 0.99 * 2.0**-53, 1.4 * 2.0**-53))


@pytest.mark.interpreted
def test_zero_and_underflow():
    assert is_decided(DoubleDouble(0.0, 0.0, 0.0)) and is_decided(DoubleDouble(0.0, 0.0, 0.0), mpq(1, 3))
    assert not is_decided(DoubleDouble(0.0, 0.0, 1.0))
    for multiple in range(2, 32):
        is_decided(DoubleDouble(multiple * 5e-324, 0.0, 0.0))
        for size in (2.0**-100, 2.0**-49):  # the distance is subnormal
            is_decided(DoubleDouble(multiple * size, 0.0, 0.0), mpq(1, 2**1000))


@pytest.mark.interpreted
def test_units():
    near_one = [1 + mpq(1, 2**70), 1 + mpq(1, 2**1200)]
    for unit in (mpq(3, 2), mpq(1, 3), mpq(7, 10), mpq(2) ** 1010, mpq(2) ** -1010, *near_one):
        assert is_decided(DoubleDouble(2.0, 0.0, 0.0), unit)
        is_decided(DoubleDouble(1.0, 0.0, 0.0), unit)
    assert is_decided(DoubleDouble(4.0, 0.0, 0.0), mpq(3, 2))
    is_decided(DoubleDouble(2.0**-200, 0.0, 0.0), mpq(2) ** 1100)
    is_decided(DoubleDouble(2.0**200, 0.0, 0.0), mpq(2) ** -1100)


@pytest.mark.interpreted
def test_only_the_very_distance_is_taken_from_a_decimal_lattice():
    tenth = mpq(1, 10)
    assert is_decided(DoubleDouble(25.0, 0.0, 0.0), tenth)
    assert not is_decided(DoubleDouble(25.0, 0.0, 2.0**-200), tenth)
    is_decided(DoubleDouble(25.0, 2.0**-200, 0.0), tenth)
    unit = roots.Unit.of(tenth)
    assert not roots._is_distance(0.5, DoubleDouble(36.0, 0.0, 0.0), unit)
    assert not roots._is_distance(0.1, DoubleDouble(1.0, 0.0, 0.0), unit)  # ten times it rounds to 1
    assert not roots._is_distance(2.0**-600, double_double.exactly(0.0), unit)


TENTH = Fraction(1, 10)
TWO = Fraction(2)


def rounded(length, unit):
    return float(roots.length_up(double_double_of(length), Unit.of(mpq(unit))))


def exact(length, unit):
    return float(roots.exact_length(double_double_of(length), Unit.of(mpq(unit))))


@pytest.mark.interpreted
def test_a_length_is_rounded_up_in_any_unit():
    for length, unit in itertools.product((0, Fraction(1, 7), 1 + LOW, 7), (1, 3, TWO**-30, TENTH, 1 - LOW / 3)):
        assert is_rounded_up(rounded(length, unit), length * unit)


@pytest.mark.interpreted
def test_a_length_that_is_a_double_is_known_to_be_one():
    for length, unit in ((5, TENTH), (5, 3), (0, TENTH), (3**33 * (1 + 2 * U), Fraction(1, 3**33))):
        assert exact(length, unit) == rounded(length, unit) == length * unit


@pytest.mark.interpreted
def test_a_length_is_rounded_rightly_or_not_at_all():
    cases = [(1, 1 + LOW), (1, 1 + UNSEEN), (1 + LOW, 1), (5 + LOW, TENTH), (6, TENTH)]
    cases += [(1, TWO**exponent) for exponent in (-3000, 999, 1001, 1002, 3000)]
    cases += [(2**100, 2**1000), (TWO**-100, TWO**-1000), (TWO**-74 * 5 / 4, TWO**-1000)]  # scaling is inexact
    cases += [((1 - U) * TWO**-22, TWO**-1000)]  # scaling rounds it up, to the least normal double
    cases += [(1001 * Fraction(LEAST), 2**200 / Fraction(0.3))]  # the way back to the frame underflows
    for length, unit in cases:
        assert math.isnan(value := rounded(length, unit)) or is_rounded_up(value, length * unit)
        assert math.isnan(value := exact(length, unit)) or value == length * unit


@pytest.mark.interpreted
def test_a_length_with_an_error_is_no_double():
    for error, unit in itertools.product((2.0**-80, 1.0), (1, TENTH)):
        assert math.isnan(rounded(DoubleDouble(5.0, 0.0, error), unit))


@pytest.mark.interpreted
def test_a_length_one_place_from_that_of_a_double_is_not_taken_for_it():
    """A place of the length is least, beside half a place of the double, where the inverse is just under 2^53."""
    for places, shortfall in itertools.product(range(9), range(1, 16)):
        unit = Fraction(1, 2**53 - shortfall)
        length_of_double = (1 + 2 * U * places) / unit
        for length in (length_of_double - 1, length_of_double + 1):
            value = exact(length, unit)
            assert math.isnan(value) or value == length * unit


def test_roots_at_and_beside_the_squares_of_doubles():
    rng = np.random.default_rng(4)
    roots = [*rng.random(100), *(math.nextafter(2.0**e, to) for e in range(-3, 3) for to in (0, 2.0**e, 99))]
    squares = [
        Fraction(r) ** 2 * (1 + Fraction(step, 2**bits)) for r in roots for step in (-1, 0, 1) for bits in (53, 90)
    ]
    found = [distance_up(as_double_double(mpq(square)), Unit.of(mpq(1))) for square in squares]
    assert np.isnan(found).sum() < len(squares) / 20
    assert all(math.isnan(root) or brute.is_rounded_up(root, s) for root, s in zip(found, squares, strict=True))


def test_decimal_distances_that_are_doubles_need_no_rationals():
    assert [distance_up(DoubleDouble(square, 0.0, 0.0), Unit.of(mpq(1, 10))) for square in (25.0, 100.0, 0.0)] == [
        0.5,
        1,
        0,
    ]
