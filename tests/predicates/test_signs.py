"""Each tier decides the inputs that it is for, and is right about every sign that it gives."""

import itertools
import math
import operator
import sys
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.arithmetic.unsure import UNSURE
from exactann.points.convert import as_batch
from exactann.points.pointset import Points
from exactann.predicates import formulas, orientation, program, signs
from exactann.predicates.program import ADD, LOAD, LOAD_ROUNDED, MULTIPLY, SUBTRACT
from exactann.predicates.signs import Argument, SignBatch
from tests.predicates import reference
from tests.predicates.reference import sign


def filtered(steps, *sources):
    values, errors = np.zeros((2, 6, len(sources[0]) - 1))
    found = np.zeros(values.shape[1], int)
    signs._filter_block(np.array(steps), sources, 1, values, errors, found)
    return found.tolist()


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


LOADS = [(LOAD, 0, 0, 0), (LOAD, 1, 0, 1), (LOAD, 2, 0, 2), (LOAD, 3, 1, 0)]
CROSS = [*LOADS, (ADD, 4, 0, 3), (SUBTRACT, 5, 1, 3), (MULTIPLY, 6, 4, 5), (SUBTRACT, 0, 6, 2)]  # (a + e)(b − e) − c
E = 2.0**-60


def run(interpreter, steps, rows):
    found = np.full(len(rows), UNSURE)
    interpreter(np.array(steps), 7, (np.array(rows, float), np.array([[E]])), found)
    return found.tolist()


def cross(a, b, c):
    return (Fraction(a) + Fraction(E)) * (Fraction(b) - Fraction(E)) - Fraction(c)


@pytest.mark.interpreted
def test_signs_are_exact():
    rows = [*itertools.product((1.0, -E, 0.1), (1.0, E, 0.3), (1.0, 0.0, 0.1 * 0.3))]
    for some in (rows, rows[:2], rows[:1]):
        assert run(signs.expansion_signs, CROSS, some) == [sign(cross(*row)) for row in some]
    assert run(signs.expansion_signs, [*LOADS, (ADD, 4, 0, 1)], [(0, 0, 0), (0, -1, 0)]) == [0, -1]


@pytest.mark.interpreted
def test_every_row_gets_its_sign_in_blocks_of_any_size():
    rows = [(1.0, 2.0, 5.0 * (i % 3)) for i in range(5)]
    for interpreter, room in itertools.product((signs.filter_signs, signs.expansion_signs), (1, 30, 500)):
        with mock.patch.object(signs, "_SCRATCH", room):
            assert run(interpreter, CROSS, rows) == [sign(cross(*row)) for row in rows]


@pytest.mark.interpreted
def test_a_row_is_given_up_where_doubles_lose_something():
    square = [*LOADS, (MULTIPLY, 4, 0, 0), (MULTIPLY, 5, 4, 1), (ADD, 6, 2, 3)]  # a²b is not even used
    assert run(signs.expansion_signs, square, [(1e200, 0, 0), (1e-200, 1, 0), (3, 1, 0)]) == [
        UNSURE,
        UNSURE,
        1,
    ]
    rounded = [(LOAD_ROUNDED, 0, 0, 0), (LOAD, 1, 0, 1), (ADD, 2, 0, 1)]
    assert run(signs.expansion_signs, rounded, [(1, 1)]) == [UNSURE]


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


def points(given):
    held, shape = as_batch(given)
    return Argument(held, shape, (held.d,))


def simplices(given):
    return Argument(as_batch(given)[0], given.shape[:1], given.shape[1:])


def decided(formula, *arguments):
    """How many rows each tier decides in its turn, once their signs are checked against rationals alone."""
    batch, truth = SignBatch(formula, *arguments), SignBatch(formula, *arguments)
    unsure = [batch.size]
    for tier in (batch.filter, batch.expand, batch.settle):
        tier()
        unsure.append(np.count_nonzero(batch.signs == UNSURE))
    truth.settle()
    assert batch.signs.tolist() == truth.signs.tolist()
    return (-np.diff(unsure)).tolist()


def ties(values):
    return np.repeat(values[:, :1], 3, axis=1), values[:, 1:], np.roll(values[:, 1:], 1, axis=1)


def test_each_tier_takes_its_share():
    rng = np.random.default_rng(0)
    easy, tied = rng.normal(size=(3, 300, 3)), np.array(ties(rng.normal(size=(200, 4))))
    rows = np.concatenate([easy, tied, easy[:, :60] * 1e300, easy[:, :40] * 1e-300], axis=1)
    assert decided(formulas.bisector, *map(points, rows)) == [300, 200, 100]


def test_ties_across_int64_need_no_rationals():
    values = np.random.default_rng(0).integers(-(2**63), 2**63, (100, 4))
    assert decided(formulas.bisector, *map(points, ties(values))) == [0, 100, 0]


def test_ties_between_different_lattices_need_no_rationals():
    q, a, b = ties(np.random.default_rng(0).integers(-1000, 1000, (100, 4)))
    lattices = Points(q, mpq(1, 7)), Points(a, mpq(1, 10)), Points(b * 100 - 500, mpq(1, 1000), (mpq(1, 2),) * 3)
    assert decided(formulas.bisector, *map(points, lattices)) == [0, 100, 0]


def test_a_shared_offset_does_not_blind_the_filter():
    values = np.random.default_rng(0).integers(0, 10**6, (3, 100, 3))
    lattices = (Points(rows, mpq(1, 100), (mpq(10**30, 3),) * 3) for rows in values)
    assert decided(formulas.bisector, *map(points, lattices)) == [100, 0, 0]


def test_the_rim_of_a_cone_with_a_rational_angle_needs_no_rationals():
    rim = np.random.default_rng(0).random((100, 1)) * np.ones(3)
    sin2 = Argument(Points(np.ones((1, 1)), mpq(2, 3)), (), ())
    assert decided(formulas.cone_margin, *map(points, (rim, [0, 0, 0], [0.1, 0, 0])), sin2) == [0, 100, 0]


def test_rounded_inputs_are_filtered_but_never_expanded():
    rng = np.random.default_rng(0)
    rows = np.concatenate([rng.integers(10**6, size=(3, 30, 3)), ties(rng.integers(10**6, size=(20, 4)))], axis=1)
    assert decided(formulas.bisector, *map(points, rows.astype(object) * 3**60)) == [30, 0, 20]


def test_the_filter_allows_for_the_rounding_of_inputs():
    rows = np.random.default_rng(0).integers(2**22, size=(3, 500, 3)).astype(object) + 2**70  # doubles are 2^18 apart
    filtered, _, settled = decided(formulas.bisector, *map(points, rows))
    assert min(filtered, settled) > 50


def test_nearly_collinear_points():
    steps = 0.5 + np.arange(48) * 2.0**-53
    triangles = np.array([[[x, y], [12, 12], [24, 24]] for x in steps for y in steps])
    assert decided(formulas.volume, simplices(triangles))[2] == 0
    assert orientation(triangles).tolist() == np.sign(triangles[:, 0, 1] - triangles[:, 0, 0]).tolist()


@pytest.mark.parametrize("d", [2, 3, 4])
def test_points_ever_nearer_to_a_sphere(d):
    rng = np.random.default_rng(d)
    shell = rng.normal(size=(300, d + 2, d))
    shell /= np.linalg.norm(shell, axis=-1, keepdims=True)
    p = shell[:, 0] * (1 + 2.0 ** -rng.integers(25, 60, (300, 1)))
    filtered, expanded, _ = decided(formulas.sphere, simplices(shell[:, 1:]), points(p))
    assert filtered > 50
    assert expanded > 50


def test_near_ties_at_every_magnitude():
    rng = np.random.default_rng(0)
    q, a, b = ties(rng.normal(size=(4190, 4)))
    b *= 1 + rng.integers(-8, 9, b.shape) * 2.0**-52
    powers = np.arange(-1074, 1021).repeat(2)[:, None]
    assert min(decided(formulas.bisector, *(points(np.ldexp(x, powers)) for x in (q, a, b)))) > 50


def test_expansions_that_run_out_of_room_give_up():
    rng = np.random.default_rng(0)
    spread = rng.normal(size=(40, 8, 7)) * 2.0 ** rng.integers(-20, 130, (40, 8, 7))
    spread[:, 7] = spread[:, 6]
    assert decided(formulas.volume, simplices(spread))[2] > 0


def test_the_filter_works_in_sixteen_dimensions():
    assert decided(formulas.volume, simplices(np.random.default_rng(0).normal(size=(2, 17, 16)))) == [2, 0, 0]


def test_a_program_too_long_to_record_is_left_to_rationals(monkeypatch):
    monkeypatch.setattr(program, "MAX_STEPS", 50)
    batch = np.random.default_rng(0).normal(size=(5, 7, 6))
    assert decided(formulas.volume, simplices(batch)) == [0, 0, 5]
    assert orientation(batch).tolist() == [reference.orientation(simplex) for simplex in batch]
    program.trace.cache_clear()
