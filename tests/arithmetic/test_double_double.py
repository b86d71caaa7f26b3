"""What is said of a double-double is true at both ends of its error, and something is said unless the call is close."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq
from hypothesis import given, settings
from hypothesis import strategies as st

from exactann.arithmetic import double_double
from exactann.arithmetic.double_double import DoubleDouble, Terms, add, as_double_double, multiply
from exactann.arithmetic.unsure import UNSURE
from tests import brute
from tests.support.effort import choosing
from tests.support.enclosures import LEAST, LOW, UNSEEN, U, encloses


def ends(a):
    middle = mpq(a.high) + mpq(a.low)
    return middle - mpq(a.error), middle + mpq(a.error)


def covers(a, value):
    least, greatest = ends(a)
    return least <= value <= greatest


@pytest.mark.interpreted
def test_conversion_keeps_two_doubles_of_any_number_in_range():
    almost_halfway = 1 + mpq(3, 2**53) - mpq(1, 2**200)
    for value in (mpq(0), mpq(1, 3), mpq(1, 3**700), almost_halfway, -almost_halfway, almost_halfway / 2**100):
        a = double_double.as_double_double(value)
        assert covers(a, value) and a.high + a.low == a.high
        assert a.error <= abs(value) / 2**100 + 2.0**-1074
    assert double_double.as_double_double(1 + mpq(1, 2**53)) == (1, 2**-53, 0)
    assert double_double.as_double_double(mpq(10**400)).error == math.inf


@pytest.mark.interpreted
def test_columns_and_doubles_are_kept_whole():
    triples = np.zeros((4, 1))
    double_double.set_entry(triples, 0, DoubleDouble(3.0, 2.0, 1.0))
    assert triples[:, 0].tolist() == [3, 2, 1, 0] and double_double.entry(triples, 0) == (3, 2, 1)
    assert double_double.exactly(0.5) == (0.5, 0, 0)


@pytest.mark.interpreted
def test_a_low_part_of_either_factor_may_underflow():
    a, b = DoubleDouble(2.0**-800, 0.0, 0.0), DoubleDouble(1.0, 2.0**-300, 0.0)
    product = Fraction(1, 2**800) + Fraction(1, 2**1100)
    assert covers(double_double.multiply(a, b), product) and covers(double_double.multiply(b, a), product)
    c = DoubleDouble(2.0**-400, 2.0**-700, 0.0)
    assert covers(double_double.multiply(c, c), ends(c)[0] ** 2)


@pytest.mark.interpreted
def test_products_cover_the_truth_and_have_no_error_if_none_is_lost():
    tiny = 2.0**-800
    factors = [(0, 0, 0), (1, 0, 0), (-1, 0, 0), (tiny, 0, 0), (0, 0, tiny), (0, 0, 1), (1, tiny, 0), (0.1, 3e-18, 0)]
    for a, b in itertools.product([DoubleDouble(*map(float, parts)) for parts in factors], repeat=2):
        product = double_double.multiply(a, b)
        assert all(covers(product, x * y) for x in ends(a) for y in ends(b))
        if not any(a) or not any(b) or (abs(a.high * b.high) == 1 and not any([*a[1:], *b[1:]])):
            assert product.error == 0
        if not a.error + b.error:
            assert product.error <= abs(product.high) * 2.0**-100 + 2.0**-890


@pytest.mark.interpreted
def test_a_square_covers_the_truth_and_has_no_error_if_it_is_of_a_double():
    for parts in ((0, 0, 0), (-0.1, 0, 0), (2.0**-600, 0, 0), (0.1 * 2.0**-500, 0, 0), (1, 2.0**-80, 0), (1, 0, 0.5)):
        a = DoubleDouble(*map(float, parts))
        square = double_double.squared(a)
        assert all(covers(square, x * x) for x in ends(a))
        assert (square.error == 0) == (parts in ((0, 0, 0), (-0.1, 0, 0)))
    assert not double_double.squared(DoubleDouble(1e200, 0.0, 0.0)).error < math.inf


@pytest.mark.interpreted
def test_the_exact_order_needs_two_finite_numbers_with_no_error():
    some = [DoubleDouble(high, low, 0.0) for high in (-1.0, 1.0, 1.5) for low in (-(2.0**-70), 0.0, 2.0**-70)]
    for a, b in itertools.product(some, repeat=2):
        assert double_double.exact_order(a, b) == np.sign(ends(a)[0] - ends(b)[0])
    for unknown in (DoubleDouble(1.0, 0.0, 2.0**-90), DoubleDouble(math.inf, 0.0, 0.0)):
        assert double_double.exact_order(some[0], unknown) == double_double.exact_order(unknown, some[0]) == UNSURE


@pytest.mark.interpreted
def test_signs():
    for high, share in itertools.product((0.0, 0.5, -0.5, 1e-300, -3.0), (0, 0.2, 1, 2)):
        a = DoubleDouble(high, 0.0, share * (abs(high) or 1))
        signs = {(x > 0) - (x < 0) for x in ends(a)}
        assert double_double.sign(a) == (signs.pop() if len(signs) == 1 else UNSURE)
    assert {double_double.sign(DoubleDouble(high, 0.0, 0.0)) for high in (math.inf, math.nan)} == {UNSURE}


@pytest.mark.interpreted
def test_clearly_less():
    zero = DoubleDouble(0.0, 0.0, 0.0)
    assert double_double.clearly_less(zero, DoubleDouble(1.0, 0.0, 0.2))
    assert not double_double.clearly_less(zero, DoubleDouble(1.0, 0.0, 1.0))
    assert not double_double.clearly_less(zero, zero)
    halfway = DoubleDouble(1.0, 2.0**-53, 0.0), DoubleDouble(1 + 2.0**-52, -(2.0**-53), 0.0)
    assert not double_double.clearly_less(*halfway)


@pytest.mark.interpreted
def test_rounding_up():
    for high, side, share in itertools.product((0.5, -0.5, 3.0, -1e-200), (-1, 0, 1), (0, 0.5, 1, 2)):
        step = abs(high) * 2.0**-60
        a = DoubleDouble(high, side * step, share * step)
        found = double_double.rounded_up(a)
        if share == 0 or share < abs(side):
            assert all(math.nextafter(found, -math.inf) < x <= mpq(found) for x in ends(a))
        elif side >= 0 or share > 1:
            assert math.isnan(found)
    assert str(double_double.rounded_up(DoubleDouble(-0.0, 0.0, 0.0))) == "0.0"
    assert math.isnan(double_double.rounded_up(DoubleDouble(math.inf, 0.0, 0.0)))


@pytest.mark.interpreted
def test_two_double_doubles_are_equal_only_if_both_are_exact():
    some = [
        DoubleDouble(1.0, 0.0, 0.0),
        DoubleDouble(2.0, 0.0, 0.0),
        DoubleDouble(1.0, 2.0**-70, 0.0),
        DoubleDouble(1.0, 0.0, 1.0),
    ]
    for a, b in itertools.product(some, repeat=2):
        assert double_double.are_equal(a, b) == (len({*ends(a), *ends(b)}) == 1)


TENTH = mpq(1, 10)


def converting_in_floats(compiles):
    return choosing(double_double, compiled=compiles)


def assert_near(triple, number):
    assert encloses(triple, number)
    assert abs(brute.exact(triple.high) - brute.exact(number)) <= 2 * U * abs(brute.exact(triple.high)) + Fraction(
        LEAST
    )


def converted(terms, factors, shift):
    """With no help from rationals."""
    triples = np.empty((3, len(terms.uppers)))
    with converting_in_floats(True):
        double_double.fill_double_doubles(triples, terms, list(map(mpq, factors)), mpq(shift), exact=None)
    return [DoubleDouble(*triple) for triple in triples.T]


@pytest.mark.interpreted
def test_an_integer_is_split_into_two_doubles():
    integers = [0, 1, -1, 2**53 + 1, 2**106 - 1, 1 - 2**106, 3**66]
    terms = Terms.of_integers(np.array(integers, object))
    assert [int(upper) + int(lower) for upper, lower in zip(terms.uppers, terms.lowers, strict=True)] == integers


@pytest.mark.interpreted
def test_floats_convert_a_column_and_lose_nothing_that_two_doubles_hold():
    integers = [7, 2**53 + 1, -(2**53) - 3, 2**53 + 3, 2**60 + 5]
    terms = Terms.of_integers(np.array(integers))
    for factor, shift in itertools.product((1, 3, TENTH, 1 + LOW, 1 + UNSEEN, 2**60 + 1, 2**60 - 1), (0, 5)):
        for triple, integer in zip(converted(terms, [factor, 9], shift), integers, strict=True):
            assert_near(triple, shift + integer * factor)
            assert triple.error <= (0 if factor in (1, 3) else 2.0**-100 * abs(triple.high))


@pytest.mark.interpreted
def test_each_kind_of_term_has_its_factor():
    terms = Terms(np.array([1.0, 2.0, 3.0]), kinds=np.array([1, 0, 1]))
    assert converted(terms, [5, 7], 0) == [(7, 0, 0), (10, 0, 0), (21, 0, 0)]


@pytest.mark.interpreted
def test_rationals_convert_what_floats_leave_in_a_column_of_any_length():
    numbers = np.arange(9000) % 3
    triples = np.zeros((3, len(numbers)))
    with converting_in_floats(False):
        double_double.fill_double_doubles(
            triples, Terms(numbers * 1.0), [mpq(1)], mpq(1), lambda rows: numbers[rows].tolist()
        )
    assert np.array_equal(triples[0], numbers + 1)
    assert not triples[1:].any()


doubles = st.floats(allow_nan=False, allow_infinity=False).map(Fraction)
numbers = st.one_of(doubles, st.fractions(), st.builds(lambda a, b: a + b * a / 2**60, doubles, st.fractions(-1, 1)))


def covers_if_finite(triple, value):
    high, low, error = triple
    return not math.isfinite(high + low + error) or abs(Fraction(high) + Fraction(low) - value) <= error


@settings(max_examples=600)
@given(numbers, numbers)
def test_sums_and_products(a, b):
    x, y = as_double_double(mpq(a)), as_double_double(mpq(b))
    assert covers_if_finite(x, a)
    assert covers_if_finite(add(x, y), a + b)
    assert covers_if_finite(multiply(x, y), a * b)


def test_nothing_dropped_means_no_error():
    assert multiply(DoubleDouble(2.0**53 - 1, 0.0, 0.0), DoubleDouble(3.0, 0.0, 0.0)).error == 0
    assert add(DoubleDouble(1.0, 0.0, 0.0), DoubleDouble(2.0**-500, 0.0, 0.0)) == (1.0, 2.0**-500, 0.0)


@pytest.mark.interpreted
def test_a_high_part_is_usable_only_if_it_is_near_its_number():
    assert double_double.usable_error(DoubleDouble(0.0, 0.0, 0.0)) == 0
    assert double_double.usable_error(DoubleDouble(-1.0, 0.0, 2.0**-70)) == 2.0**-70
    assert double_double.usable_error(DoubleDouble(1.0, 2.0**-53, 1.5 * 2.0**-53)) == math.inf
    assert double_double.usable_error(DoubleDouble(math.inf, 0.0, 0.0)) == math.inf
