"""Single numbers into rationals and out to doubles, against the standard library's fractions."""

import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq
from hypothesis import example, given
from hypothesis import strategies as st

from exactann.arithmetic import numbers
from exactann.arithmetic.numbers import rational, root_up, round_down, round_up
from tests import brute
from tests.support.enclosures import LARGEST, LEAST, LOW, UNSEEN, is_rounded_up


@pytest.mark.interpreted
def test_a_number_is_read_without_loss():
    for text in ("0", "12", "+0.10", "-.5", "7.", "010", "1.25e1", "1.25E2", "1.25e+3", "3e-2", "2/7", "-02/014"):
        assert numbers.rational(text) == Fraction(text)
    for value in (0.1, 10**30, Fraction(1, 3), Decimal("0.1"), np.float32(0.1)):
        assert numbers.rational(value) == brute.exact(value)
    assert numbers.rational(np.array(0.1)) == Fraction(0.1)


@pytest.mark.interpreted
def test_what_is_not_one_finite_number_is_refused():
    refusals = [("-inf", "finite"), (math.nan, "finite"), ("one", "a number"), ("1/0", "a number")]
    for value, lack in [*refusals, (np.array([1.0]), "a rational"), (None, "a rational")]:
        with pytest.raises(ValueError, match=f"is not {lack}"):
            numbers.rational(value)


@pytest.mark.interpreted
def test_text_is_read_up_to_the_limits_that_the_docs_state():
    digits, exponent = 2_000, 5_000
    assert numbers.rational("9" * digits) == 10**digits - 1
    assert numbers.rational(f"1e-{exponent}") == Fraction(1, 10**exponent)
    for text in ("9" * (digits + 1), f"1e-{exponent + 1}"):
        with pytest.raises(ValueError, match="past the limit"):
            numbers.rational(text)


@pytest.mark.interpreted
def test_only_positive_infinity_is_infinite():
    assert all(map(numbers.is_infinite, (math.inf, np.float32("inf"), np.array(math.inf), "Inf", "infinity")))
    assert not any(map(numbers.is_infinite, (LARGEST, -math.inf, 10**400, "-inf", "1", np.array([math.inf]))))


@pytest.mark.interpreted
def test_a_parameter_is_refused_just_outside_its_range():
    assert numbers.non_negative(0, "eps") == 0
    with pytest.raises(ValueError, match="negative"):
        numbers.non_negative(-LEAST, "eps")
    for count in (1, 1.0, "3", np.int8(2)):
        assert type(numbers.positive_integer(count, "k")) is int
        assert numbers.positive_integer(count, "k") == int(count)
    for count in (0, 0.0, 2.5, -1):
        with pytest.raises(ValueError, match="k must"):
            numbers.positive_integer(count, "k")


@pytest.mark.interpreted
def test_the_binary_exponent_brackets_the_size():
    for value in (1, -1, 8, 8 - LOW, Fraction(1, 3), Fraction(-5, 7), Fraction(9, 7), Fraction(1, 8), UNSEEN):
        power = Fraction(2) ** numbers.binary_exponent(mpq(value))
        assert power <= abs(value) < 2 * power


@pytest.mark.interpreted
def test_a_rational_is_rounded_in_the_stated_direction():
    for size in (0, 1, 1 + LOW, 1 - LOW, UNSEEN, Fraction(LARGEST) + 1, 2**1024):
        for value in (mpq(size), -mpq(size)):
            assert is_rounded_up(numbers.round_up(value), value)
            assert is_rounded_up(-numbers.round_down(value), -value)
    assert numbers.round_to_nearest(mpq(-(2**1024))) == -LARGEST


@pytest.mark.interpreted
def test_a_root_is_rounded_up():
    roots = [0, 1, 3, Fraction(0.1), Fraction(LEAST), 5 * Fraction(LEAST), Fraction(LARGEST)]
    squares = [root**2 * share for root in roots for share in (1, 1 + LOW, 1 - LOW, Fraction(3, 4), 2, 7)]
    for square in [*squares, 2**104 + 1, 2**104 + 2]:  # whole numbers, at the size at which nothing is scaled
        assert brute.is_rounded_up(numbers.root_up(mpq(square)), square)


doubles = st.floats(allow_nan=False, allow_infinity=False)


@pytest.mark.parametrize("text", ["0.1", "-.5e-3", "+7.", "1E+30", " -2/6 ", "1e-5000", "00.10"])
def test_text_is_the_number_written(text):
    assert rational(text) == Fraction(text)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("1e999999999", "limit"),
        (Decimal("1e999999999"), "limit"),
        ("1" * 3000, "limit"),
        ("1/0", "not a number"),
        (".", "not a number"),
        ("-inf", "not finite"),
        (Decimal("NaN"), "not finite"),
        (None, "not a rational"),
    ],
)
def test_what_is_no_number_is_refused(value, message):
    with pytest.raises(ValueError, match=message):
        rational(value)


@given(doubles, st.sampled_from([-1, 0, 1]), st.integers(1, 2500))
@example(1.7976931348623157e308, 1, 9)
@example(5e-324, -1, 9)
def test_rounding_beside_a_double(x, side, bits):
    value = Fraction(x) * (1 + Fraction(side, 2**bits))
    assert brute.is_rounded_up(root_up(mpq(value**2)), value**2)
    low, high = round_down(mpq(value)), round_up(mpq(value))
    assert low <= value <= high
    assert low == high if value in (low, high) else math.nextafter(low, math.inf) == high


@pytest.mark.interpreted
def test_a_sum_of_doubles_is_exact():
    spread = np.ldexp(np.random.default_rng(0).normal(size=200), np.arange(-1070, 930, 10))
    for doubles in ([], [0.1] * 99, [3e9, -7.0], [LARGEST, LARGEST, -LEAST, 0.0], spread):
        assert numbers.exact_sum(np.array(doubles)) == sum(map(Fraction, doubles))
