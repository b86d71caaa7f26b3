"""Cofactors, in estimates and in expansions, against elimination in rationals."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

from exactann.arithmetic import cofactors
from exactann.arithmetic.cofactors import PARTS, Minors
from tests.predicates import reference
from tests.support.interpreted import stale_memory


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
def test_cofactors_give_the_determinant_with_any_last_row():
    rng = np.random.default_rng(0)
    for width in (2, 3, 4):
        highs, lows = rng.uniform(1, 2, (2, width, width)) * np.array([1, 2.0**-60])[:, None, None]
        rows = [[Fraction(x) + Fraction(y) for x, y in zip(*row, strict=True)] for row in zip(highs, lows, strict=True)]
        chosen = np.arange(width - 1, 0, -1)
        truth = [
            reference.eliminate([*(rows[i] for i in chosen), unit])[0] for unit in np.eye(width, dtype=int).tolist()
        ]
        with stale_memory():
            plan = Minors.of_width(width)
        exact, estimated = np.full((width, PARTS), 7.0), np.zeros((2, width, 2))
        expansions = np.array(
            [[expansion(*both) for both in zip(*row, strict=True)] for row in zip(lows, highs, strict=True)]
        )
        cofactors.expand_cofactors(plan, expansions, chosen, exact)
        assert [value_of(parts) for parts in exact] == truth
        cofactors.approximate_cofactors(plan, np.stack([highs, lows], axis=2), chosen, estimated, 1)
        for cofactor, *estimates in zip(truth, estimated[1], map(cofactors.approximation_of, exact), strict=True):
            assert all(abs(cofactor - Fraction(value)) <= error < 1e-13 for value, error in estimates)


@pytest.mark.interpreted
def test_parts_of_0_and_1_are_not_mistaken():
    with stale_memory():
        plan, out = Minors.of_width(3), np.zeros((3, PARTS))
    rows = np.array([[expansion(1.0, 2.0**60), expansion(-1.0, 2.0**60), expansion()], [expansion()] * 3])
    cofactors.expand_cofactors(plan, rows, np.array([0, 1]), out)
    assert [value_of(parts) for parts in out] == [0, 0, 0]
    cofactors.expand_cofactors(plan, rows, np.array([0, 0]), out)  # each sum cancels
    assert [value_of(parts) for parts in out] == [0, 0, 0]
    for direction in (1.0, -1.0):
        cofactors.copy(expansion(direction, 2.0**60), 2.0, out[0])
        assert parts_of(out[0]) == [2 * direction, 2**61]
        total = expansion(direction, 2.0**60)
        cofactors.add_product(total, 2, expansion(2.0**60), expansion(2.0**60), 1.0)
        assert value_of(total) == int(direction) + 2**60 + 2**120


@pytest.mark.interpreted
def test_products_are_added_exactly_in_few_parts():
    rng = np.random.default_rng(0)
    factors = [expansion(), expansion(1.0), expansion(2.0**-60, -1.0), expansion(1.0, 2.0, 4.0), expansion(1e-30, 0.3)]
    total, length, truth = expansion(), 0, 0
    for a, b, direction in rng.integers(0, 5, (60, 3)):
        length = cofactors.add_product(total, length, factors[a], factors[b], (-1.0) ** direction)
        truth += (-1) ** int(direction) * value_of(factors[a]) * value_of(factors[b])
        assert value_of(total) == truth and length == len(parts_of(total)) < 9


@pytest.mark.interpreted
def test_a_product_that_doubles_cannot_hold_spoils_the_sum_for_good():
    for a, b in ((1e-200, 1e-200), (1e200, 1e200)):
        total = expansion(1e-30, 3.0)
        length = cofactors.add_product(total, 2, expansion(a), expansion(b), 1.0)
        for _ in range(2):
            assert length == len(parts_of(total)) == 1 and math.isnan(total[0])
            length = cofactors.add_product(total, length, expansion(1.0), expansion(1.0), 1.0)


@pytest.mark.interpreted
def test_a_sum_that_has_overflowed_stays_spoiled():
    total, length = expansion(1e-30, 1.7e308), 2
    for term in (1.7e308, 1.0, 1.0):
        length = cofactors.add_product(total, length, expansion(term), expansion(1.0), 1.0)
        assert math.isnan(sum(parts_of(total)))
    total = expansion(1e-30, math.nan)
    assert math.isnan(total[: cofactors.add_product(total, 2, expansion(1.0), expansion(1.0), 1.0)].sum())


@pytest.mark.interpreted
def test_a_sum_leaves_room_for_its_closing_zero():
    for room, fits in ((4, True), (3, False)):
        total = np.array([2.0**-200, 0, 0, 0][:room])
        cofactors.add_product(total, 1, expansion(0.1), expansion(0.3), 1.0)
        assert value_of(total) == Fraction(0.1) * Fraction(0.3) + Fraction(1, 2**200) if fits else math.isnan(total[0])
