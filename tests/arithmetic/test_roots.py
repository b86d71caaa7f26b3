"""A distance is the least double at or above the true one, at both ends of its square's error; or it is NaN."""

import itertools
import math

import pytest
from gmpy2 import mpq

from exactann.arithmetic import double_double, roots
from exactann.arithmetic.double_double import DoubleDouble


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
