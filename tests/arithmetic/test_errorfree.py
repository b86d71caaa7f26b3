"""An expansion is the exact sum, or is spoiled so that it has no sign. An accumulator is always the exact sum."""

import itertools
import math
import sys
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq
from hypothesis import given, settings
from hypothesis import strategies as st

from exactann.arithmetic import errorfree
from exactann.arithmetic.cofactors import PARTS
from exactann.arithmetic.errorfree import LIMBS, accumulate, accumulated_sign
from exactann.arithmetic.unsure import UNSURE


def expansion(*parts):
    """What follows the closing 0 is stale."""
    return np.array([*parts, 0.0, *[7.0] * (PARTS - 1 - len(parts))])


def parts_of(array):
    return array[: array.tolist().index(0)].tolist()


def value_of(array):
    parts = parts_of(array)
    for smaller, larger in itertools.pairwise(parts):
        lowest_bit = Fraction(larger).numerator & -Fraction(larger).numerator
        assert abs(smaller) < Fraction(lowest_bit, Fraction(larger).denominator), "the parts overlap"
    return sum(map(Fraction, parts))


@pytest.mark.interpreted
def test_products_are_added_exactly_in_few_parts():
    rng = np.random.default_rng(0)
    factors = [expansion(), expansion(1.0), expansion(2.0**-60, -1.0), expansion(1.0, 2.0, 4.0), expansion(1e-30, 0.3)]
    total, length, truth = expansion(), 0, 0
    for a, b, direction in rng.integers(0, 5, (60, 3)):
        length = errorfree.add_product(total, length, factors[a], factors[b], (-1.0) ** direction)
        truth += (-1) ** int(direction) * value_of(factors[a]) * value_of(factors[b])
        assert value_of(total) == truth and length == len(parts_of(total)) < 9


@pytest.mark.interpreted
def test_a_product_that_doubles_cannot_hold_spoils_the_sum_for_good():
    for a, b in ((1e-200, 1e-200), (1e200, 1e200)):
        total = expansion(1e-30, 3.0)
        length = errorfree.add_product(total, 2, expansion(a), expansion(b), 1.0)
        for _ in range(2):
            assert length == len(parts_of(total)) == 1 and math.isnan(total[0])
            length = errorfree.add_product(total, length, expansion(1.0), expansion(1.0), 1.0)


@pytest.mark.interpreted
def test_a_sum_that_has_overflowed_stays_spoiled():
    total, length = expansion(1e-30, 1.7e308), 2
    for term in (1.7e308, 1.0, 1.0):
        length = errorfree.add_product(total, length, expansion(term), expansion(1.0), 1.0)
        assert math.isnan(sum(parts_of(total)))
    total = expansion(1e-30, math.nan)
    assert math.isnan(total[: errorfree.add_product(total, 2, expansion(1.0), expansion(1.0), 1.0)].sum())


@pytest.mark.interpreted
def test_a_sum_leaves_room_for_its_closing_zero():
    for room, fits in ((4, True), (3, False)):
        total = np.array([2.0**-200, 0, 0, 0][:room])
        errorfree.add_product(total, 1, expansion(0.1), expansion(0.3), 1.0)
        assert value_of(total) == Fraction(0.1) * Fraction(0.3) + Fraction(1, 2**200) if fits else math.isnan(total[0])


@pytest.mark.interpreted
def test_sums_are_exact_and_hold_no_zeros():
    for terms in itertools.product((0.0, 1.0, -1.0, 2.0**-80, -(2.0**-80), 2.0**70), repeat=3):
        parts, length = expansion(), 0
        for term in terms:
            length = errorfree.add_expansion(parts, length, expansion(-term), -1.0)
        total = sum(map(Fraction, terms))
        assert value_of(parts) == total and length == len(parts_of(parts))
        assert errorfree.expansion_sign(parts, length) == (total > 0) - (total < 0)


@pytest.mark.interpreted
def test_a_sum_that_runs_out_of_room_is_spoiled():
    x, y = expansion(1.0, 2.0**60), expansion(2.0**120, 2.0**180)
    total = np.full(5, 7.0)
    assert errorfree.add_expansion(total, errorfree.copy(x, 1.0, total), y, -1.0) == 4
    assert total.tolist() == [1, 2**60, -(2**120), -(2**180), 0]
    short = total[:4]
    assert (
        errorfree.expansion_sign(short, errorfree.add_expansion(short, errorfree.copy(x, 1.0, short), y, 1.0)) == UNSURE
    )


@pytest.mark.interpreted
def test_a_copy_is_scaled_and_closed():
    for parts in ([], [1.0], [-1.0, 2.0**60]):
        out = np.full(PARTS, 7.0)
        assert errorfree.copy(expansion(*parts), -2.0, out) == len(parts)
        assert parts_of(out) == [-2 * part for part in parts]


@pytest.mark.interpreted
def test_a_product_is_added_exactly_unless_it_underflows():
    for a, b in itertools.product((0.0, 1.0, -1.0, 0.1, 2.0**-1000 / 3, 2.0**-60 / 7), repeat=2):
        parts, product = expansion(2.0**200), Fraction(a) * Fraction(b)
        length = errorfree.add_product(parts, 1, expansion(a), expansion(b), 1.0)
        if 0 < abs(product) < 2.0**-950:
            assert errorfree.expansion_sign(parts, length) == UNSURE
        else:
            assert value_of(parts) == 2**200 + product


@pytest.mark.interpreted
def test_parts_of_1_survive_compression():
    for direction in (1.0, -1.0):
        total = expansion(direction, 2.0**60)
        errorfree.add_product(total, 2, expansion(2.0**60), expansion(2.0**60), 1.0)
        assert value_of(total) == int(direction) + 2**60 + 2**120


@pytest.mark.interpreted
def test_no_sign_after_overflow():
    assert errorfree.expansion_sign(expansion(math.inf, 1.0), 2) == UNSURE


DOUBLES = 0.0, 1.0, -1.0, 5e-324, 1e-323, -(2.0**-1022), 0.1, -1 / 3, sys.float_info.max


def cleared():
    limbs = np.full(errorfree.LIMBS, 9, np.int64)
    errorfree.clear(limbs)
    return limbs


@pytest.mark.interpreted
def test_each_product():
    for (a, b), weight in zip(itertools.product(DOUBLES, repeat=2), itertools.cycle((1, -2, 2, -1, 1))):
        limbs = cleared()
        errorfree.accumulate(limbs, a, b, weight)
        product = weight * mpq(a) * mpq(b)
        assert sum(int(limbs[i]) << 32 * int(i) for i in np.flatnonzero(limbs)) == product * 2**2148
        assert errorfree.accumulated_sign(limbs.tolist()) == (product > 0) - (product < 0)


@pytest.mark.interpreted
def test_carries_that_cancel_or_pass_the_last_limb():
    for place, lower, upper in itertools.product((0, errorfree.LIMBS - 2), (0, 2**32, -(2**32)), (0, 1, -1, 2**32)):
        limbs = cleared().tolist()
        limbs[place : place + 2] = lower, upper
        total = lower + (upper << 32)
        assert errorfree.accumulated_sign(limbs) == (total > 0) - (total < 0)


doubles = st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([5e-324, 1.7976931348623157e308, 0.1])
terms = st.lists(st.tuples(doubles, doubles, st.sampled_from([-2, -1, 1, 2])), max_size=5)


@settings(max_examples=500)
@given(terms, terms)
def test_the_sign_survives_any_cancellation(cancelled, kept):
    limbs = np.zeros(LIMBS, np.int64)
    for a, b, weight in [*cancelled, *kept, *((-b, a, weight) for a, b, weight in cancelled)]:
        accumulate(limbs, a, b, weight)
    total = sum(weight * Fraction(a) * Fraction(b) for a, b, weight in kept)
    assert accumulated_sign(limbs) == (total > 0) - (total < 0)
    assert sum(int(limb) << 32 * i for i, limb in enumerate(limbs)) == total * 2**2148


@pytest.mark.interpreted
def test_what_lies_past_an_expansion_is_not_read():
    total = np.full(8, math.nan)
    assert errorfree.add_product(total, 0, expansion(2.0), expansion(3.0), 1.0) == 1
    assert errorfree.add_product(total, 1, expansion(2.0), expansion(3.0), -1.0) == 0


@pytest.mark.interpreted
def test_a_product_with_zero_does_not_underflow():
    assert [errorfree.underflows(a, b) for a, b in ((0.0, 1.0), (1.0, 0.0), (1e-200, 1e-200))] == [False, False, True]


@pytest.mark.interpreted
def test_a_neighbour_is_farther_from_zero():
    assert [errorfree.neighbour(x, 1) for x in (1.0, -1.0)] == [1 + 2**-52, -1 - 2**-52]
