"""The predicates' filter gives the exact sign or none, and gives it unless the call is close."""

import itertools
import math

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.arithmetic import filter
from exactann.arithmetic.double_double import DoubleDouble
from exactann.arithmetic.errorfree import UNSURE
from exactann.predicates import signs as interpreters
from exactann.predicates.program import ADD, LOAD, LOAD_ROUNDED, MULTIPLY, SUBTRACT


def filtered(steps, *sources):
    values, errors = np.zeros((2, 6, len(sources[0]) - 1))
    signs = np.zeros(values.shape[1], int)
    interpreters._filter_block(np.array(steps), sources, 1, values, errors, signs)
    return signs.tolist()


@pytest.mark.interpreted
def test_a_sum_of_products():
    loads = [(LOAD, 0, 0, 0), (LOAD, 1, 0, 1), (LOAD, 2, 0, 2), (LOAD, 3, 1, 0)]
    steps = [*loads, (MULTIPLY, 4, 0, 1), (ADD, 5, 4, 3), (SUBTRACT, 0, 5, 2)]  # ab + 1 − c
    rows = [(0, 0, 9), (2, 3, 6.9), (2, 3, 7.1), (2, 3, 7), (0.1, 0.1, 1.01), (1e200, 1e200, 0), (2, 3, 7 - 1e-12)]
    for some in (rows, rows[:2]):
        assert filtered(steps, np.array(some), np.ones((1, 1))) == [1, -1, UNSURE, UNSURE, UNSURE, 1][: len(some) - 1]


@pytest.mark.interpreted
def test_a_term_lost_to_rounding_leaves_the_sign_unsure():
    loads = [(LOAD, 0, 0, 0), (LOAD, 1, 0, 1), (LOAD, 2, 0, 2)]
    steps = [*loads, (ADD, 3, 1, 2), (SUBTRACT, 4, 3, 1), (SUBTRACT, 5, 0, 4)]  # a − ((b + c) − b)
    assert filtered(steps, np.array([(0, 0, 0), (0.5, 2.0**60, 1), (0.5, 2, 1)])) == [UNSURE, -1]


@pytest.mark.interpreted
def test_only_rounded_inputs_have_errors():
    rows = np.array([(9, 9), (1, 1 - 2.0**-53), (0, 0), (1, 2)])
    for load, first in ((LOAD, 1), (LOAD_ROUNDED, UNSURE)):
        assert filtered([(load, 0, 0, 0), (load, 1, 0, 1), (SUBTRACT, 2, 0, 1)], rows) == [first, UNSURE, -1]
    assert filtered([(LOAD, 0, 0, 0)], rows) == [1, UNSURE, 1]


@pytest.mark.interpreted
def test_estimates_hold_their_numbers():
    operands = [(0.1, 0.0), (-3.0, 1.0), (0.5, 2.0), (1e-200, 0.0), (1.0, 1.0), (-1.0, 1.0), (0.0, 0.0)]
    for a, b in itertools.product(operands, repeat=2):
        for x, y in itertools.product(*([mpq(value) - mpq(error), mpq(value) + mpq(error)] for value, error in (a, b))):
            for operation, truth in ((filter.add, x + y), (filter.subtract, x - y), (filter.multiply, x * y)):
                value, error = operation(a, b)
                assert abs(truth - mpq(value)) <= error
                assert a[1] or b[1] or error <= 1e-15 * abs(value) + 1e-250
        assert abs(a[0]) + a[1] <= filter.upper(a) <= 1.01 * (abs(a[0]) + a[1]) + 1e-250
        assert filter.sign(a) == (math.copysign(1, a[0]) if abs(a[0]) > a[1] else UNSURE)
    value, error = filter.from_double_double(DoubleDouble(1.0, 2.0**-60, 2.0**-40))
    assert value == 1 and 2.0**-40 + 2.0**-60 <= error < 2.0**-39
