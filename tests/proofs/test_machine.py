"""The facts that the lemmas take on trust, against real doubles."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest

from exactann import KDTree
from exactann.search import batch
from proofs.language import Role, Statement
from proofs.machine import Machine

OPERATIONS = {
    "add": lambda m, a, b: a + b,
    "multiply": lambda m, a, b: a * b,
    "multiply sizes": lambda m, a, b: abs(a) * abs(b),
    "fma": lambda m, a, b: m.fma(a, b, -a),
    "sqrt": lambda m, a, b: m.sqrt(abs(a)),
    "two_sum": lambda m, a, b: m.two_sum(a, b),
    "two_product": lambda m, a, b: m.two_product(a, b),
    "compare": lambda m, a, b: bool((a < b) | (a >= -b)),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_the_model_holds_of_correctly_rounded_results(name):
    rng = random.Random(name)
    for exponents in [(0, 0), (0, -53), (-537, -537), (-1074, 0), (-1022, -1022), (-1000, -40), (400, 400)] * 6:
        p = Statement()
        m = Machine(p)
        mantissas = rng.choices([1.0, -1.0, 1 + 2**-52, 2 - 2**-52, 1.5, rng.uniform(-2, 2)], k=2)
        a, b = (m.double(*named) for named in zip("ab", map(math.ldexp, mantissas, exponents), strict=True))
        OPERATIONS[name](m, a, b)
        assert [hypothesis for hypothesis in p.of(Role.GIVEN) if not p.holds(hypothesis)] == []


@pytest.mark.parametrize("eps", [Fraction(1, 3), 1e-20, 7, 1e300])
def test_the_tree_gets_the_haste_that_its_lemma_assumes(eps, monkeypatch):
    hastes = []

    def spy(dims, tree, rules, *rest):
        hastes.append(Fraction(rules[3]))
        return rest[-2], np.empty(0, np.intp), np.empty(0, np.intp)

    monkeypatch.setattr(batch, "propose", spy)
    monkeypatch.setattr(batch.Pairs, "write_nearest", lambda *_: None)
    KDTree([[0.0, 0.0], [1.0, 0.0]]).query([[0.0, 1.0], [2.0, 1.0]], eps=eps)
    assert hastes
    assert all(haste * (1 + Fraction(eps)) ** 2 >= 1 and haste >= 2**-41 for haste in hastes)
