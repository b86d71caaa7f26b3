"""A traced program, run in rationals, has its formula's sign; and each tier of a batch keeps to the exact signs."""

import itertools
import math
import operator
import sys
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.arithmetic.errorfree import UNSURE
from exactann.points.pointset import Points
from exactann.predicates import program, signs
from exactann.predicates.program import ADD, LOAD, LOAD_ROUNDED, MULTIPLY, SUBTRACT, ArgumentLayout, Form
from exactann.predicates.signs import Argument
from tests.predicates.reference import sign

OPERATIONS = {ADD: operator.add, SUBTRACT: operator.sub, MULTIPLY: operator.mul}
FORMULAS = [
    lambda p, x: p[0] * p[1] - x,
    lambda p, x: (p[0] - p[1]) * (3 - x) + 2 * p[1] * 0 + x * -2,
    lambda p, x: 1 - (p[1] + x) * p[0] * p[0],
    lambda p, x: x * -1 - p[0],
    lambda p, x: x * p[1] + p[0] * -1 + 1,
]


def value_of(traced, *rows):
    """What a program computes, with no rounding."""
    sources, registers = [traced.constants[0], *rows], [None] * traced.registers
    for operation, target, a, b in traced.steps.tolist():
        if operation in OPERATIONS:
            assert target not in (a, b)
            registers[target] = OPERATIONS[operation](registers[a], registers[b])
        else:
            registers[target] = Fraction(sources[a][b])
    return traced.sign * registers[target]


def test_a_program_is_a_positive_multiple_of_its_formula():
    scales = [(1, 1), (mpq(1, 3), mpq(1, 10)), (mpq(1, 3**40), 5), (mpq(1, 2), 1)]
    for formula, (s, t), offset in itertools.product(FORMULAS, scales, ((), (mpq(1, 7), mpq(-2)))):
        traced = program.trace(
            formula, (ArgumentLayout((2,), Form.SPLIT, mpq(s), offset), ArgumentLayout((), Form.EXACT, mpq(t), ()))
        )
        ratios = set()
        for halves, x in (((8, 3, 4, -2), 9), ((-6, 1, 0, 0.5), -13), ((0, 0, 2, 5), -1)):
            shifts = offset or (0, 0)
            p = [s * mpq(sum(halves[:2])) + shifts[0], s * mpq(sum(halves[2:])) + shifts[1]]
            ratios.add(value_of(traced, halves, [x]) / formula(p, t * x))
        assert len(ratios) == 1 and min(ratios) > 0
        assert LOAD_ROUNDED not in traced.steps[:, 0] and (abs(traced.constants) < 2).all()


def test_only_rounded_inputs_and_constants_are_marked_so():
    def loads(form, scale):
        steps = program.trace(
            operator.sub, (ArgumentLayout((), Form.EXACT, mpq(1), ()), ArgumentLayout((), form, scale, ()))
        ).steps
        return sorted(operation for operation in steps[:, 0] if operation not in OPERATIONS)

    assert loads(Form.EXACT, mpq(1)) == [LOAD, LOAD]
    assert loads(Form.ROUNDED, mpq(1)) == [LOAD, LOAD_ROUNDED]
    assert loads(Form.EXACT, mpq(1, 2**1100)) == [LOAD, LOAD, LOAD_ROUNDED]  # that scale is no double


def numbers(values, dtype, shape=None, scale=1):
    array = np.array(values, dtype)
    return Argument(Points(array.reshape(-1, 1), mpq(scale)), array.shape if shape is None else shape, ())


def tiers(formula, *arguments):
    """The signs that are known after each tier."""
    batch, known = signs.SignBatch(formula, *arguments), []
    for tier in (batch.filter, batch.expand, batch.settle):
        tier()
        known.append(batch.signs.tolist())
    return known


@pytest.mark.interpreted
def test_each_tier_settles_its_share():
    left, right = numbers([2, 1, 1, 2.0**-600], float), numbers([1, 1, 2, 2.0**-601], float)
    for turn in (1, -1):
        known = tiers(lambda x, y, turn=turn: (x * x - y * y) * turn, left, right)
        assert known == [[turn, UNSURE, -turn, UNSURE], [turn, 0, -turn, UNSURE], [turn, 0, -turn, turn]]


@pytest.mark.interpreted
def test_numbers_that_are_no_doubles_lose_nothing():
    for dtype, top in ((np.int64, 2**63 - 1), (np.uint64, 2**64 - 1)):
        values = [top - 1, top - 2**11, top - 2**10, top]
        known = tiers(operator.sub, numbers(values, dtype, (4, 1)), numbers(values, dtype))
        assert known[1] == [sign(x - y) for x in values for y in values]
        points = Argument(Points(np.array(values, dtype).reshape(2, 2)), (2,), (2,))
        assert tiers(lambda p: p[1] - p[0], points)[1] == [-1, 1]
    known = tiers(operator.sub, numbers([mpq(1, 3), mpq(1), mpq(2**1100)], object), numbers([1 / 3, 2, 1e308], float))
    assert known[1:] == [[UNSURE, -1, UNSURE], [1, -1, 1]]
    beyond = tiers(lambda x, y: x - y * 4, numbers([mpq(2**1100)], object), numbers([sys.float_info.max], float))
    assert beyond[-1] == [1]


@pytest.mark.interpreted
def test_batches_of_any_size_and_shape_get_exact_signs():
    for left, right in (((), ()), ((3,), ()), ((), (60,)), ((2, 1), (30,)), ((70,), (70,)), ((0,), ())):
        x, y = np.arange(math.prod(left)).reshape(left) % 5, np.arange(math.prod(right)).reshape(right) % 4 + 1
        with mock.patch.object(signs, "_LEAST_STEPS", 50):
            found = signs.signs(operator.sub, numbers(x, float), numbers(y, float, scale=mpq(1, 3)))
        assert found.tolist() == np.sign(3 * x - y).tolist()


@pytest.mark.interpreted
def test_a_formula_too_long_to_trace_is_left_to_rationals():
    with mock.patch.object(program, "MAX_STEPS", 2):
        assert tiers(lambda x, y: x - y, numbers([1, 2], float), numbers([2, 2], float)) == [[UNSURE] * 2] * 2 + [
            [-1, 0]
        ]
