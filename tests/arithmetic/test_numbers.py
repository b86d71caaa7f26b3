import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq
from hypothesis import example, given
from hypothesis import strategies as st

from exactann.arithmetic.numbers import rational, root_up, round_down, round_up
from exactann.points.convert import as_points
from tests import brute

doubles = st.floats(allow_nan=False, allow_infinity=False)


@pytest.mark.parametrize("text", ["0.1", "-.5e-3", "+7.", "1E+30", " -2/6 ", "1e-5000", "00.10"])
def test_text_is_what_it_spells(text):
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


def test_narrow_floats_are_rounded_once():
    above_halfway = 1 + Fraction(1, 2**24) + Fraction(1, 2**80)
    assert as_points([[above_halfway, "0.1"]]).astype(np.float32).tolist() == [[1 + 2**-23, float(np.float32(0.1))]]
    with pytest.raises(ValueError, match="row 1 is too large"):
        as_points([["1"], ["1e400"]]).astype(float)


def test_points_slice_like_an_array():
    values = np.array([[Fraction(3 * i + j, 10) for j in range(3)] for i in range(4)])
    lattice = as_points(values - [1, 2, 3])
    lattice.offset = (mpq(1), mpq(2), mpq(3))
    for key in (1, (2, 1), slice(1, None, 2), [3, 0], (slice(None), 1), (slice(None), slice(1, 3)), (..., [2, 0])):
        assert np.asarray(lattice[key]).tolist() == np.asarray(values[key]).tolist()
