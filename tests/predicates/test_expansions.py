"""Expansions give a program's exact sign, or give up where doubles cannot hold its value."""

import itertools
import math
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest

from exactann.arithmetic.errorfree import UNSURE
from exactann.predicates import signs as interpreters
from exactann.predicates.program import ADD, LOAD, LOAD_ROUNDED, MULTIPLY, SUBTRACT
from tests.predicates.reference import sign

LOADS = [(LOAD, 0, 0, 0), (LOAD, 1, 0, 1), (LOAD, 2, 0, 2), (LOAD, 3, 1, 0)]
CROSS = [*LOADS, (ADD, 4, 0, 3), (SUBTRACT, 5, 1, 3), (MULTIPLY, 6, 4, 5), (SUBTRACT, 0, 6, 2)]  # (a + e)(b − e) − c
E = 2.0**-60


def signs(interpreter, steps, rows):
    found = np.full(len(rows), UNSURE)
    interpreter(np.array(steps), 7, (np.array(rows, float), np.array([[E]])), found)
    return found.tolist()


def cross(a, b, c):
    return (Fraction(a) + Fraction(E)) * (Fraction(b) - Fraction(E)) - Fraction(c)


@pytest.mark.interpreted
def test_signs_are_exact():
    rows = [*itertools.product((1.0, -E, 0.1), (1.0, E, 0.3), (1.0, 0.0, 0.1 * 0.3))]
    for some in (rows, rows[:2], rows[:1]):
        assert signs(interpreters.expansion_signs, CROSS, some) == [sign(cross(*row)) for row in some]
    assert signs(interpreters.expansion_signs, [*LOADS, (ADD, 4, 0, 1)], [(0, 0, 0), (0, -1, 0)]) == [0, -1]


@pytest.mark.interpreted
def test_every_row_gets_its_sign_in_blocks_of_any_size():
    rows = [(1.0, 2.0, 5.0 * (i % 3)) for i in range(5)]
    for interpreter, room in itertools.product((interpreters.filter_signs, interpreters.expansion_signs), (1, 30, 500)):
        with mock.patch.object(interpreters, "_SCRATCH", room):
            assert signs(interpreter, CROSS, rows) == [sign(cross(*row)) for row in rows]


@pytest.mark.interpreted
def test_a_row_is_given_up_where_doubles_lose_something():
    square = [*LOADS, (MULTIPLY, 4, 0, 0), (MULTIPLY, 5, 4, 1), (ADD, 6, 2, 3)]  # a²b is not even used
    assert signs(interpreters.expansion_signs, square, [(1e200, 0, 0), (1e-200, 1, 0), (3, 1, 0)]) == [
        UNSURE,
        UNSURE,
        1,
    ]
    rounded = [(LOAD_ROUNDED, 0, 0, 0), (LOAD, 1, 0, 1), (ADD, 2, 0, 1)]
    assert signs(interpreters.expansion_signs, rounded, [(1, 1)]) == [UNSURE]


@pytest.mark.interpreted
def test_a_sum_that_runs_out_of_room_is_spoiled():
    x, y = np.array([1.0, 2.0**60]), np.array([2.0**120, 2.0**180])
    result = np.zeros(4)
    assert interpreters._sum(x, 2, y, 2, -1.0, result) == 4
    assert result.tolist() == [1, 2**60, -(2**120), -(2**180)]
    assert math.isnan(result[: interpreters._sum(x, 2, y, 2, 1.0, result[:3])].sum())
