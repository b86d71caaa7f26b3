"""Cofactors, in approximations and in expansions, against elimination in rationals."""

from fractions import Fraction

import numpy as np
import pytest

from exactann.arithmetic import cofactors
from exactann.arithmetic.cofactors import PARTS, Minors
from tests.arithmetic.test_errorfree import expansion, value_of
from tests.predicates import reference
from tests.support.interpreted import stale_memory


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
        exact, approximated = np.full((width, PARTS), 7.0), np.zeros((2, width, 2))
        expansions = np.array(
            [[expansion(*both) for both in zip(*row, strict=True)] for row in zip(lows, highs, strict=True)]
        )
        cofactors.expand_cofactors(plan, expansions, chosen, exact)
        assert [value_of(parts) for parts in exact] == truth
        cofactors.approximate_cofactors(plan, np.stack([highs, lows], axis=2), chosen, approximated, 1)
        for cofactor, *approximations in zip(
            truth, approximated[1], map(cofactors.approximation_of, exact), strict=True
        ):
            assert all(abs(cofactor - Fraction(value)) <= error < 1e-13 for value, error in approximations)


@pytest.mark.interpreted
def test_parts_of_0_and_1_are_not_mistaken():
    with stale_memory():
        plan, out = Minors.of_width(3), np.zeros((3, PARTS))
    rows = np.array([[expansion(1.0, 2.0**60), expansion(-1.0, 2.0**60), expansion()], [expansion()] * 3])
    cofactors.expand_cofactors(plan, rows, np.array([0, 1]), out)
    assert [value_of(parts) for parts in out] == [0, 0, 0]
    cofactors.expand_cofactors(plan, rows, np.array([0, 0]), out)  # each sum cancels
    assert [value_of(parts) for parts in out] == [0, 0, 0]
