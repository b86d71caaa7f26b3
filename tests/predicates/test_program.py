"""A traced program, run in rationals, has the sign of its formula."""

import itertools
import operator
from fractions import Fraction

import pytest
from gmpy2 import mpq

from exactann.predicates import program
from exactann.predicates.program import ADD, LOAD, LOAD_ROUNDED, MULTIPLY, SUBTRACT, ArgumentLayout, Form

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


@pytest.mark.interpreted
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


@pytest.mark.interpreted
def test_only_rounded_inputs_and_constants_are_marked_so():
    def loads(form, scale):
        steps = program.trace(
            operator.sub, (ArgumentLayout((), Form.EXACT, mpq(1), ()), ArgumentLayout((), form, scale, ()))
        ).steps
        return sorted(operation for operation in steps[:, 0] if operation not in OPERATIONS)

    assert loads(Form.EXACT, mpq(1)) == [LOAD, LOAD]
    assert loads(Form.ROUNDED, mpq(1)) == [LOAD, LOAD_ROUNDED]
    assert loads(Form.EXACT, mpq(1, 2**1100)) == [LOAD, LOAD, LOAD_ROUNDED]  # that scale is no double
