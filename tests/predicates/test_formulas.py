"""The formulas against SymPy, and against elimination in rationals."""

import subprocess
import sys

import numpy as np
import pytest
import sympy

from exactann.predicates import formulas
from tests.predicates import reference


def symbols(n, d):
    return sympy.Matrix(n, d, sympy.symbols(f"x:{n * d}"))


@pytest.mark.parametrize("n", range(5))
def test_determinant_is_the_determinant(n):
    matrix = symbols(n, n)
    for method in (formulas.by_minors, formulas.by_berkowitz):
        assert sympy.expand(method(matrix.tolist()) - matrix.det()) == 0


def test_the_lifted_half_space_holds_queries_that_b_does_not_beat():
    (q, b), eps = symbols(2, 3).tolist(), sympy.Symbol("eps")
    y = formulas.squared_norm(q)
    gap = formulas.squared_distance(q, b) - y / (1 + eps) ** 2
    assert sympy.cancel(formulas.lifted(q, y, b, formulas.alpha(eps)) - gap) == 0


def test_floats_run_through():
    assert formulas.sphere([[0.0, 0.0], [2.0, 0.0], [0.0, 2.0]], [1.0, 0.5]) == 4 * (2 - 0.25)


def test_formulas_import_no_array_library():
    code = "import sys, exactann.predicates.formulas; assert not {'numpy', 'numba'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.interpreted
def test_determinants_and_volumes():
    rng = np.random.default_rng(0)
    for size in range(1, 8):
        matrix = (rng.integers(-9, 9, (size, size)).astype(object) * 3**40).tolist()  # no float holds these
        assert formulas.determinant(matrix) == reference.eliminate(matrix)[0]
        corner = rng.integers(-9, 9, size).astype(object)
        assert formulas.volume([corner, *(np.array(matrix, object) + corner)]) == reference.eliminate(matrix)[0]
