"""Whatever Python would decide, round or cancel on its own, a false statement is not proved."""

import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import sympy
from gmpy2 import mpq

from exactann.lemmas import Statement, equal, exact, lemma, norm2, otherwise, prove, within

FOREIGN = Statement().positive(x=1)


def verdict(write):
    """Of a lemma on the reals x and y, declared at 0 and 1."""
    return prove(lambda p: write(p, *p.real(x=0, y=1)))


def shown(conclusion):
    return verdict(lambda p, x, y: p.show(conclusion(x, y)))


REFUSED = {
    "a float that cancels": (lambda x, y: x + 1e-20 + 1 - 1 <= x, "is a float"),
    "a float that Python made": (lambda x, y: x * (1 / 3) * 3 <= x, "is a float"),
    "a float on the left": (lambda x, y: 0.0 * x < 1, "is a float"),
    "a float in equal": (lambda x, y: equal(0.1 + 0.2 - 0.2, 0.1), "is a float"),
    "a float in within": (lambda x, y: within(1e-400, 0), "is a float"),
    "a float of NumPy's": (lambda x, y: np.float32(0) * x < 1, "is a float"),
    "a float of SymPy's": (lambda x, y: x * sympy.Float(0) < 1, "is a float"),
    "a decimal": (lambda x, y: x * (Decimal(1) / 3) <= x, "is a float"),
    "floats alone": (lambda x, y: 1 + 1e-20 <= 1, "already decided"),
    "a bool as a number": (lambda x, y: x**2 + (x is not y) > 0, "not a rational number"),
    "a root": (lambda x, y: equal((x**0.5) ** 2, x), "not an integer"),
    "a rational power": (lambda x, y: equal((x ** Fraction(1, 2)) ** 2, x), "not an integer"),
    "a variable power": (lambda x, y: x**y >= 0, "not an integer"),
    "SymPy's root": (lambda x, y: equal(sympy.sqrt(x) ** 2, x), "SympifyError"),
    "NumPy's root": (lambda x, y: equal(np.sqrt(x) ** 2, x), "TypeError"),
    "the library's root": (lambda x, y: equal(math.sqrt(x) ** 2, x), "TypeError"),
    "a symbol of SymPy's": (lambda x, y: sympy.Symbol("x", positive=True) > 0, "not an equation"),
    "a variable of another lemma": (lambda x, y: FOREIGN**2 >= 0, "another lemma"),
    "a chain": (lambda x, y: 1 <= x**2 <= x**2 + 1, "Python asked"),
    "and": (lambda x, y: x > 0 and x**2 >= 0, "Python asked"),
    "not": (lambda x, y: not x < 0, "Python asked"),
    "if": (lambda x, y: (1 if x else x**2) >= x**2, "Python asked"),
    "max": (lambda x, y: max(x, y) <= y, "Python asked"),
    "all": (lambda x, y: all([x > 0, y > 0]), "Python asked"),
    "in a list": (lambda x, y: x**2 >= (x in [0, 1]), "Python asked"),
    "in a set": (lambda x, y: x not in {0, 1}, "unhashable"),
    "abs": (lambda x, y: abs(x) <= x, "within"),
    "an equivalence": (lambda x, y: (x > 0) == (x > 0), "cannot be compared"),
    "not a relation": (lambda x, y: x**2, "not an equation"),
    "an empty list": (lambda x, y: [], "no conclusion"),
    "a divisor that cancels": (lambda x, y: x / x > 0, "divisor x is not 0"),
    "a divisor times 0": (lambda x, y: 0 * (1 / x) == 0, "divisor x is not 0"),
    "a divisor on both sides": (lambda x, y: 1 / x <= 1 / x, "divisor x is not 0"),
    "a divisor in a divisor": (lambda x, y: 1 / (1 / x) == x, "divisor x is not 0"),
    "a divisor under a power of 0": (lambda x, y: (1 / x) ** 0 == 1, "divisor x is not 0"),
    "a negative power": (lambda x, y: x**-2 * x**2 == 1, "divisor x**2 is not 0"),
    "a divisor that is always 0": (lambda x, y: (y - y) / (y - y) >= 0, "divisor y - y is not 0"),
    "a divisor that is 0 elsewhere": (lambda x, y: y / y > 0, "divisor y is not 0"),
    "0 over 0": (lambda x, y: exact(0) / 0 >= 0, "divided by 0"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_conclusion_that_means_nothing_fails_with_its_reason(name):
    conclusion, reason = REFUSED[name]
    found = shown(conclusion)
    assert (found.ok, found.status, found.counterexample) == (False, "FAILED", None)
    assert reason in found.method
    assert found.z3 != "confirmed"


FAILS = {
    "vacuous": (lambda p, x, y: p.given(x > 0, x < 0) or p.show(x > 5), "does not meet"),
    "vacuous after the conclusion": (lambda p, x, y: p.show(x**2 >= 0) or p.given(x != x), "does not meet"),
    "a hypothesis that Python decided": (lambda p, x, y: p.given(1 > 2) or p.show(x > 5), "already decided"),
    "a hypothesis that divides": (lambda p, x, y: p.given(y / y == 1) or p.show(y != 0), "divisor y"),
    "a name that divides": (lambda p, x, y: p.show(p.let(z=y / y) == 1), "divisor y"),
    "a hypothesis that comes late": (lambda p, x, y: p.show(y > 0) or p.given(y > 0), "no proof was found"),
    "a false step": (lambda p, x, y: p.have(y > 0) or p.show(y**2 >= 0), "no proof was found: y > 0"),
    "a false relation as a step's hint": (lambda p, x, y: p.have(y**2 >= 0, y > 0) or p.show(y == y), "y > 0"),
    "a step alone": (lambda p, x, y: p.have(x**2 >= 0), "no conclusion"),
    "a returned conclusion": (lambda p, x, y: p.show(x**2 >= 0) or x > 0, "return nothing"),
    "a name used twice": (lambda p, x, y: p.show(p.positive(x=1) > 0), "name of its own"),
    "the point as an argument": (lambda p, x, y: p.show(p.at(y) > 0), "already decided"),
    "a denial as a conclusion": (lambda p, x, y: p.show(otherwise(x > 0)), "not an equation"),
    "vectors compared": (lambda p, x, y: p.show(p.vectors(v=[1]) != 0), "cannot be compared"),
    "vectors of two spaces": (lambda p, x, y: p.show(norm2(p.vectors(v=[1]) + p.vectors(w=[1])) >= 0), "same call"),
    "a vector over a variable": (lambda p, x, y: p.show(norm2(p.vectors(v=[1]) / y * 0) == 0), "divisor y"),
    "a vector times a float": (lambda p, x, y: p.show(norm2(p.vectors(v=[1]) * 0.1) >= 0), "is a float"),
    "a crash": (lambda p, x, y: p.show(x**2 >= 0) or {}[0], "KeyError"),
}


@pytest.mark.parametrize("name", FAILS)
def test_a_faulty_lemma_fails_with_its_reason(name):
    write, reason = FAILS[name]
    found = verdict(write)
    assert found.status == "FAILED"
    assert reason in found.method
    assert not found


FALSE = {
    "unequal": (lambda p, x, y: p.show(x != 0), lambda x, y: x == 0),
    "unequal elsewhere": (lambda p, x, y: p.show(y != 0), lambda x, y: y == 0),
    "equal": (lambda p, x, y: p.show(x == 0), lambda x, y: x != 0),
    "an exact float": (lambda p, x, y: p.show(x + exact(1e-20) + 1 - 1 <= x), lambda x, y: True),
    "a second relation": (lambda p, x, y: p.show(x**2 >= 0, y > 0), lambda x, y: y <= 0),
    "a second pair": (lambda p, x, y: p.show(x**2 >= 0, within(x, 1)), lambda x, y: abs(x) > 1),
    "a false hint": (lambda p, x, y: p.show(x**3 >= 0, x * (x**2 + 1)), lambda x, y: x < 0),
    "a false denial": (lambda p, x, y: p.show(y > 0, otherwise(y > 0)), lambda x, y: y <= 0),
    "a negative divisor": (lambda p, x, y: p.given(y != 0) or p.show(1 / y > 0), lambda x, y: y < 0),
    "numbers": (lambda p, x, y: p.show(exact(1) > 2), lambda x, y: True),
    "in a narrow gap": (lambda p, x, y: p.show((y**2 - 2) ** 2 > exact("1e-9")), lambda x, y: abs(y**2 - 2) < 1e-4),
}


@pytest.mark.parametrize("name", FALSE)
def test_a_false_lemma_gets_its_counterexample(name):
    write, breaks = FALSE[name]
    found = verdict(write)
    assert (found.ok, found.status, found.z3) == (False, "refuted", "refuted")
    assert all(isinstance(value, Fraction) for value in found.counterexample.values())
    assert breaks(**found.counterexample)


def test_a_counterexample_on_vectors_has_coordinates():
    def parallel(p):
        v, w = p.vectors(v=[1], w=[2])
        p.show((v * w) ** 2 == norm2(v) * norm2(w))

    (a, b), (c, d) = prove(parallel).counterexample.values()
    assert a * d != b * c


def test_an_irrational_counterexample_refutes_nothing():
    assert shown(lambda x, y: x**2 != 2).status == "FAILED"


def test_inner_products_that_no_vectors_have_refute_nothing():
    def gram(p):
        a, b, c = p.vectors(a=(1, 0), b=(0, 1), c=(1, 1))
        p.show(((a + c) * b) ** 2 <= norm2(a + c) * norm2(b))

    found = prove(gram)
    assert "refuted" not in (found.status, found.z3)


def test_every_case_counts_each_time():
    powers = lemma(cases=iter([2, 3]))(lambda p, n: p.show(p.real(x=1) ** n >= 0))
    assert [prove(powers).status for _ in range(2)] == ["refuted"] * 2


TRUE = {
    "the means": lambda x, y: 2 * x * y <= x**2 + y**2,
    "weighted means": lambda x, y: 6 * x * y <= 9 * x**2 + y**2,
    "three means": lambda x, y: x**2 + y**2 + 1 >= x * y + x + y,
    "fourth powers": lambda x, y: x**4 + y**4 >= 2 * x**2 * y**2,
    "no real root": lambda x, y: x**2 + x + 1 > 0,
    "unequal": lambda x, y: x**2 + 1 != 0,
    "a positive divisor": lambda x, y: x / (1 + x**2) <= "1/2",
    "a negative divisor": lambda x, y: 1 / (-1 - x**2) < 0,
    "rationals of every kind": lambda x, y: Fraction(1, 2) * x + mpq(1, 3) * x + sympy.Rational(1, 6) * x == x,
    "integers of NumPy's": lambda x, y: np.int64(2) * x <= x ** np.int64(2) + 1,
    "a long sum": lambda x, y: sum([x**2] * 1500) >= 0,
}


@pytest.mark.parametrize("name", TRUE)
def test_a_simple_inequality_needs_no_hint(name):
    assert shown(TRUE[name]).status == "proved for all d"


ON_VECTORS = {
    "Cauchy–Schwarz": lambda a, b, t: (a * b) ** 2 <= norm2(a) * norm2(b),
    "the means": lambda a, b, t: 2 * (a * b) <= norm2(a) + norm2(b),
    "weighted means": lambda a, b, t: 12 * (a * b) <= 4 * norm2(a) + 9 * norm2(b),
    "the relaxed triangle": lambda a, b, t: norm2(a + b) <= (1 + t) * norm2(a) + (1 + 1 / t) * norm2(b),
}


@pytest.mark.parametrize("name", ON_VECTORS)
def test_a_simple_inequality_on_vectors_needs_no_hint(name):
    found = prove(lambda p: p.show(ON_VECTORS[name](*p.vectors(a=(1, 0), b=(0, 2)), p.positive(t=1))))
    assert found.status == "proved for all d"
    assert found.z3 != "refuted"


def test_a_divisor_may_have_either_sign():
    assert verdict(lambda p, x, y: p.given(y != 0) or p.show(y / y == 1))
    assert verdict(lambda p, x, y: p.given(y * (x + 1) > 0) or p.show(y / (x + 1) > 0))


def test_a_true_relation_may_stand_among_the_hints():
    assert verdict(lambda p, x, y: p.show(x**4 + y**4 + 1 > 0, x**4 >= 0, y**4 >= 0))
