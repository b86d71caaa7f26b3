"""What is said of a wide float is true at both ends of its error, and something is said unless the call is close."""

import itertools
import math
from fractions import Fraction

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic import wide
from exactann.arithmetic.errorfree import UNSURE
from exactann.arithmetic.wide import Wide
from tests.decisions.interpreted import interpreted


def ends(a):
    middle = mpq(a.high) + mpq(a.low)
    return middle - mpq(a.error), middle + mpq(a.error)


def covers(a, value):
    least, greatest = ends(a)
    return least <= value <= greatest


@interpreted()
def test_widening_keeps_two_doubles_of_any_number_in_range():
    almost_halfway = 1 + mpq(3, 2**53) - mpq(1, 2**200)
    for value in (mpq(0), mpq(1, 3), mpq(1, 3**700), almost_halfway, -almost_halfway, almost_halfway / 2**100):
        a = wide.widen(value)
        assert covers(a, value) and a.high + a.low == a.high
        assert a.error <= abs(value) / 2**100 + 2.0**-1074
    assert wide.widen(mpq(10**400)).error == math.inf


@interpreted()
def test_columns_and_doubles_are_kept_whole():
    wides = np.zeros((4, 1))
    wide.set_entry(wides, 0, Wide(3.0, 2.0, 1.0))
    assert wides[:, 0].tolist() == [3, 2, 1, 0] and wide.entry(wides, 0) == (3, 2, 1)
    assert wide.exactly(0.5) == (0.5, 0, 0)


@interpreted()
def test_a_low_part_of_either_factor_may_underflow():
    a, b = Wide(2.0**-800, 0.0, 0.0), Wide(1.0, 2.0**-300, 0.0)
    product = Fraction(1, 2**800) + Fraction(1, 2**1100)
    assert covers(wide.multiply(a, b), product) and covers(wide.multiply(b, a), product)


@interpreted()
def test_products_cover_the_truth_and_have_no_error_if_none_is_lost():
    tiny = 2.0**-800
    factors = [(0, 0, 0), (1, 0, 0), (-1, 0, 0), (tiny, 0, 0), (0, 0, tiny), (0, 0, 1), (1, tiny, 0), (0.1, 3e-18, 0)]
    for a, b in itertools.product([Wide(*map(float, parts)) for parts in factors], repeat=2):
        product = wide.multiply(a, b)
        assert all(covers(product, x * y) for x in ends(a) for y in ends(b))
        if not any(a) or not any(b) or (abs(a.high * b.high) == 1 and not any([*a[1:], *b[1:]])):
            assert product.error == 0
        if not a.error + b.error:
            assert product.error <= abs(product.high) * 2.0**-100 + 2.0**-890


@interpreted()
def test_signs():
    for high, share in itertools.product((0.0, 0.5, -0.5, 1e-300, -3.0), (0, 0.2, 1, 2)):
        a = Wide(high, 0.0, share * (abs(high) or 1))
        signs = {(x > 0) - (x < 0) for x in ends(a)}
        assert wide.sign(a) == (signs.pop() if len(signs) == 1 else UNSURE)
    assert {wide.sign(Wide(high, 0.0, 0.0)) for high in (math.inf, math.nan)} == {UNSURE}


@interpreted()
def test_clearly_less():
    zero = Wide(0.0, 0.0, 0.0)
    assert wide.clearly_less(zero, Wide(1.0, 0.0, 0.2))
    assert not wide.clearly_less(zero, Wide(1.0, 0.0, 1.0))
    assert not wide.clearly_less(zero, zero)


@interpreted()
def test_rounding_up():
    for high, side, share in itertools.product((0.5, -0.5, 3.0, -1e-200), (-1, 0, 1), (0, 0.5, 1, 2)):
        step = abs(high) * 2.0**-60
        a = Wide(high, side * step, share * step)
        found = wide.rounded_up(a)
        if share == 0 or share < abs(side):
            assert all(math.nextafter(found, -math.inf) < x <= mpq(found) for x in ends(a))
        elif side >= 0 or share > 1:
            assert math.isnan(found)
    assert wide.rounded_up(Wide(0.0, 0.0, 0.0)) == 0
    assert math.isnan(wide.rounded_up(Wide(math.inf, 0.0, 0.0)))


@interpreted()
def test_two_wide_floats_are_equal_only_if_both_are_exact():
    some = [Wide(1.0, 0.0, 0.0), Wide(2.0, 0.0, 0.0), Wide(1.0, 2.0**-70, 0.0), Wide(1.0, 0.0, 1.0)]
    for a, b in itertools.product(some, repeat=2):
        assert wide.are_equal(a, b) == (len({*ends(a), *ends(b)}) == 1)
