"""Lengths in a frame, rounded up in the caller's unit, against rationals."""

import itertools
import math
from fractions import Fraction

import pytest
from gmpy2 import mpq

from exactann.arithmetic import roots
from exactann.arithmetic.double_double import DoubleDouble
from exactann.arithmetic.roots import LengthUnit
from tests.support.enclosures import LEAST, LOW, UNSEEN, U, is_rounded_up, wide_of

TENTH = Fraction(1, 10)
TWO = Fraction(2)


def rounded(length, unit):
    return float(roots.length_up(wide_of(length), LengthUnit.of(mpq(unit))))


def exact(length, unit):
    return float(roots.exact_length(wide_of(length), LengthUnit.of(mpq(unit))))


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
