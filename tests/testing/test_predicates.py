from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

from exactann.testing import check_predicate
from tests.testing.searches import paste

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def determinant(rows):
    if len(rows) == 1:
        return rows[0, 0]
    return sum((-1) ** j * rows[0, j] * determinant(np.delete(rows[1:], j, axis=1)) for j in range(len(rows)))


def sign(value):
    return int(value > 0) - int(value < 0)


def bisector_side(q, a, b):
    return (q - a) @ (q - a) - (q - b) @ (q - b)


def in_cone(p, apex, axis, sin2):
    arm = p - apex
    return arm @ axis >= 0 and (arm @ axis) ** 2 >= (1 - sin2) * (arm @ arm) * (axis @ axis)


def lifted_side(q, y, b, eps):
    return (1 - 1 / (1 + eps) ** 2) * y - 2 * q @ b + b @ b


def orientation(simplex):
    return determinant(simplex[1:] - simplex[0])


def in_sphere(simplex, p):
    arms = simplex - p
    lifted = determinant(np.column_stack([arms, (arms * arms).sum(axis=1)]))
    return (-1) ** len(p) * lifted * sign(orientation(simplex))


FORMULAS = [bisector_side, in_cone, lifted_side, orientation, in_sphere]
each_formula = pytest.mark.parametrize("formula", FORMULAS, ids=lambda formula: formula.__name__)


def in_rationals(formula):
    return lambda *arguments: formula(*map(np.frompyfunc(Fraction, 1, 1), arguments))


def failure(function, name, **options):
    with pytest.raises(AssertionError, match="The predicate fails") as caught:
        check_predicate(function, name, **options)
    return str(caught.value)


@each_formula
@pytest.mark.parametrize("d", [1, 2, 3])
def test_rationals_pass_and_meet_every_sign_and_the_whole_range(formula, d):
    signs, sizes = Counter(), []

    def watched(*arguments):
        assert all(type(value) is float or value.dtype == np.float64 for value in arguments)
        sizes.extend(abs(arguments[0][arguments[0] != 0]))
        value = in_rationals(formula)(*arguments)
        signs[sign(value)] += 1
        return value

    check_predicate(watched, formula.__name__, d=d, examples=40)
    assert set(signs) == ({0, 1} if formula is in_cone else {-1, 0, 1})
    assert min(sizes) < 1e-320
    assert max(sizes) > 1e307


@each_formula
@pytest.mark.parametrize("d", [2, 3])
def test_doubles_fail_with_a_test_that_fails(formula, d):
    message = failure(formula, formula.__name__, d=d, exponents=(-60, 60))
    with pytest.raises(AssertionError, match="FAILED"):
        paste(message, **{formula.__name__: formula})


@each_formula
@pytest.mark.parametrize("is_safe", [lambda x: x < 1e170, lambda x: x > 1e-170], ids=["overflow", "underflow"])
def test_exactness_over_part_of_the_range_passes_only_there(formula, is_safe):
    def limited(*arguments):
        return (in_rationals(formula) if is_safe(abs(arguments[0]).max() or 1) else formula)(*arguments)

    failure(limited, formula.__name__, examples=60)
    check_predicate(limited, formula.__name__, exponents=(-400, 400), examples=10)


def test_a_filter_with_too_small_a_bound_fails():
    def filtered(simplex):
        (a, b), (c, d) = simplex[1:] - simplex[0]
        is_sure = abs(a * d - b * c) > 2.0**-54 * (abs(a * d) + abs(b * c))
        return a * d - b * c if is_sure else in_rationals(orientation)(simplex)

    assert "FAILED" in failure(filtered, "orientation", exponents=(-200, 200))


@pytest.mark.parametrize("result", [None, float("nan"), "0", [0, 0]])
def test_a_result_without_a_sign_fails(result):
    assert "returned" in failure(lambda simplex: result, "orientation")


@pytest.mark.parametrize("options", [{"name": "incircle"}, {"d": 0}, {"exponents": (5, 2)}])
def test_bad_arguments_are_refused(options):
    with pytest.raises(ValueError, match=r"the predicates are|must be"):
        check_predicate(orientation, **{"name": "orientation"} | options)
