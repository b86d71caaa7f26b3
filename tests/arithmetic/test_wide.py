"""A double-double's error must cover the truth, whatever the magnitudes."""

import math
from fractions import Fraction

import numpy as np
from gmpy2 import mpq
from hypothesis import given, settings
from hypothesis import strategies as st

from exactann.arithmetic.double_double import DoubleDouble, add, as_double_double, multiply
from exactann.arithmetic.roots import Unit, distance_up
from tests import brute

doubles = st.floats(allow_nan=False, allow_infinity=False).map(Fraction)
numbers = st.one_of(doubles, st.fractions(), st.builds(lambda a, b: a + b * a / 2**60, doubles, st.fractions(-1, 1)))


def covers(wide, value):
    high, low, error = wide
    return not math.isfinite(high + low + error) or abs(Fraction(high) + Fraction(low) - value) <= error


@settings(max_examples=600)
@given(numbers, numbers)
def test_sums_and_products(a, b):
    x, y = as_double_double(mpq(a)), as_double_double(mpq(b))
    assert covers(x, a)
    assert covers(add(x, y), a + b)
    assert covers(multiply(x, y), a * b)


def test_nothing_dropped_means_no_error():
    assert multiply(DoubleDouble(2.0**53 - 1, 0.0, 0.0), DoubleDouble(3.0, 0.0, 0.0)).error == 0
    assert add(DoubleDouble(1.0, 0.0, 0.0), DoubleDouble(2.0**-500, 0.0, 0.0)) == (1.0, 2.0**-500, 0.0)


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
