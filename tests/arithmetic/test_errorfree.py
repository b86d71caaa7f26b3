"""An expansion is the exact sum, or is spoiled so that it has no sign."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

from exactann.arithmetic import errorfree
from exactann.arithmetic.errorfree import UNSURE


@pytest.mark.interpreted
def test_sums_are_exact_and_hold_no_zeros():
    assert UNSURE not in (-1, 0, 1)
    for terms in itertools.product((0.0, 1.0, -1.0, 2.0**-80, -(2.0**-80), 2.0**70), repeat=3):
        parts, count = np.full(3, 9.0), 0
        for term in terms:
            count = errorfree.grow(parts, count, term)
        total = sum(map(Fraction, terms))
        assert sum(map(Fraction, parts[:count])) == total
        assert parts[:count].all()
        assert errorfree.expansion_sign(parts, count) == (total > 0) - (total < 0)


@pytest.mark.interpreted
def test_a_product_is_added_exactly_unless_it_underflows():
    for a, b in itertools.product((0.0, 1.0, -1.0, 0.1, 2.0**-1000 / 3, 2.0**-60 / 7), repeat=2):
        parts, product = np.array([2.0**200, 9, 9]), Fraction(a) * Fraction(b)
        count = errorfree.grow_by_product(parts, 1, a, b)
        if 0 < abs(product) < 2.0**-950:
            assert errorfree.expansion_sign(parts, count) == UNSURE
        else:
            assert sum(map(Fraction, parts[:count])) == 2**200 + product


@pytest.mark.interpreted
def test_no_sign_after_overflow_or_with_no_room():
    parts = np.array([2.0**200, 9])
    assert errorfree.expansion_sign(parts, errorfree.grow_by_product(parts, 1, 0.1, 0.1)) == UNSURE
    assert errorfree.expansion_sign(np.array([math.inf, 1.0]), 2) == UNSURE
