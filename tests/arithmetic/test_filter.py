"""An approximation holds its number after every operation, and has a sign only if that is certain."""

import itertools
import math

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.arithmetic import filter
from exactann.arithmetic.double_double import DoubleDouble
from exactann.arithmetic.unsure import UNSURE


@pytest.mark.interpreted
def test_approximations_hold_their_numbers():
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


@pytest.mark.interpreted
def test_a_table_keeps_values_and_errors_apart():
    assert (filter.ZERO, filter.ONE) == ((0, 0), (1, 0))
    table = np.full((1, 2, 2), 7.0)
    filter.store(table, 0, 1, (3.0, 0.5))
    assert table.tolist() == [[[7, 7], [3, 0.5]]] and filter.entry(table, 0, 1) == (3, 0.5)
