"""The checker must refuse false proofs, whatever the finder proposes."""

import pytest
import sympy

from exactann.lemmas import prove
from exactann.lemmas.checker import Fact, Proof, Term, Unproved, check, verify
from exactann.lemmas.confirm import CONFIRMED, REFUTED, UNKNOWN, confirm
from exactann.lemmas.finder import find
from exactann.lemmas.language import Counterexample, Statement, equal, lemma, norm2

RING, x, y = sympy.ring("x, y", sympy.QQ)
ONE = RING.one
X_POSITIVE, X_NONNEGATIVE = Fact(x, True), Fact(x, False)


def term(*factors, weight=1, root=1):
    return Term(RING(weight), RING(root), factors)


def test_a_true_proof_passes_and_fails_without_any_one_term():
    goal = Fact(x**2 + y**2 - 2 * x * y, False)
    terms = term(goal.denied()), term(root=x - y)
    verify([], Proof(goal, (), terms))
    for kept in terms:
        with pytest.raises(Unproved, match="sum to 0"):
            verify([], Proof(goal, (), (kept,)))


BELOW, SQUARE, PRODUCT = Fact(-x, False), Fact(x**2, True), Fact(x * y, False)
FALSE_PROOFS = {
    "no terms": ([], Proof(X_POSITIVE, (), ()), "no term is positive"),
    "assumes the goal": ([], Proof(X_POSITIVE, (), (term(X_POSITIVE), term(BELOW))), "not a known fact"),
    "strengthens a fact": ([X_NONNEGATIVE], Proof(X_POSITIVE, (), (term(X_POSITIVE), term(BELOW))), "not a known"),
    "takes ≥ for >": ([X_NONNEGATIVE], Proof(X_POSITIVE, (), (term(X_NONNEGATIVE), term(BELOW))), "no term is"),
    "a negative weight": (
        [X_POSITIVE],
        Proof(BELOW, (), (term(X_POSITIVE), term(X_POSITIVE, weight=-1))),
        "not a positive number",
    ),
    "a weight of 0": ([], Proof(X_POSITIVE, (), (term(weight=0),)), "not a positive number"),
    "a root of 0": ([], Proof(X_POSITIVE, (), (term(root=0),)), "no term is positive"),
    "a weight of unknown sign": (
        [X_POSITIVE],
        Proof(PRODUCT, (), (term(PRODUCT.denied()), term(X_POSITIVE, weight=y))),
        "not a positive number",
    ),
    "takes a square for positive": ([], Proof(SQUARE, (), (term(SQUARE.denied()), term(root=x))), "no term is"),
    "takes 0 for positive": (
        [X_NONNEGATIVE, BELOW],
        Proof(Fact(y, False), (), (term(X_NONNEGATIVE), term(BELOW))),
        "no term is positive",
    ),
    "is off by 2^-1000": (
        [],
        Proof(
            near := Fact(x**2 - sympy.QQ(1, 2**1000), False),
            (),
            (term(near.denied()), term(root=x)),
        ),
        "sum to 0",
    ),
    "a false step": (
        [],
        Proof(X_POSITIVE, (Proof(X_POSITIVE, (), ()),), (term(X_POSITIVE), term(BELOW))),
        "no term is positive",
    ),
    "keeps a step's denial": (
        [Fact(ONE + y**2, True)],
        Proof(
            X_POSITIVE,
            (Proof(true := Fact(ONE, False), (), (term(true.denied()), term())),),
            (term(true.denied()), term()),
        ),
        "not a known fact",
    ),
}


@pytest.mark.parametrize("name", FALSE_PROOFS)
def test_a_false_proof_is_refused(name):
    facts, proof, reason = FALSE_PROOFS[name]
    with pytest.raises(Unproved, match=reason):
        verify(facts, proof)


def written(write):
    write(statement := Statement())
    return statement


def vacuous(p):
    a = p.positive(a=1)
    p.given(a < 0)
    p.show(a > 5)


def divides_by_a_negative(p):
    a = p.real(a=1)
    p.show(1 / a > 0)


def assumes_through_a_divisor(p):
    a = p.real(a=1)
    p.given(1 / a < 2)
    p.show(2 * a > 1)


FALSE_LEMMAS = {
    "vacuous": (vacuous, "does not meet"),
    "divides by a negative": (divides_by_a_negative, "a > 0"),
    "assumes through a divisor": (assumes_through_a_divisor, "a > 0"),
    "no conclusion": (lambda p: p.have(p.positive(a=1) > 0), "no conclusion"),
    "a float": (lambda p: p.show(p.positive(a=1) * 0.1 > 0), "not a rational function"),
    "a root": (lambda p: p.show(sympy.sqrt(p.positive(a=1)) > 0), "not a rational function"),
    "an undeclared variable": (lambda p: p.show(sympy.Symbol("z") ** 2 >= 0), "not a rational function"),
    "not a relation": (lambda p: p.show(p.positive(a=1)), "not an equation"),
    "false of numbers": (lambda p: p.show(sympy.Integer(1) > 2), "no proof"),
    "half an equation": (lambda p: p.show(equal(p.nonnegative(a=0), 0)), "no proof"),
    "a false hint": (lambda p: p.show((a := p.real(a=1)) ** 3 >= 0, a * (a**2 + 1)), "no proof"),
    "true only at its point": (lambda p: p.show(norm2(p.vectors(v=(1, 0))) <= 1), "no proof"),
}


@pytest.mark.parametrize("name", FALSE_LEMMAS)
def test_a_false_lemma_is_refused(name):
    write, reason = FALSE_LEMMAS[name]
    with pytest.raises(Unproved, match=reason):
        check(written(write), find)


def test_a_finder_cannot_swap_the_goal():
    def swapper(facts, goal, hints):
        return find(facts, Fact(goal.polynomial.ring.one, True), hints)

    with pytest.raises(Unproved, match="not a known fact"):
        check(written(lambda p: p.show(p.real(a=1) > 0)), swapper)


def test_z3_confirms_refutes_and_admits_ignorance(monkeypatch):
    def means(p, factor):
        a, b = p.real(a=1, b=1)
        p.show(factor * a * b <= a**2 + b**2)

    assert confirm(written(lambda p: means(p, 2))) == CONFIRMED
    assert confirm(written(lambda p: means(p, 3))) == REFUTED
    monkeypatch.setattr("exactann.lemmas.confirm._LINEARISED_STEPS", 1)
    monkeypatch.setattr("exactann.lemmas.confirm._COMPLETE_STEPS", 1)
    assert confirm(written(lambda p: means(p, 2))) == UNKNOWN


def test_z3_catches_a_broken_checker(monkeypatch):
    monkeypatch.setattr("exactann.lemmas.verdict.check", lambda *_: [])
    assert not prove(lemma()(lambda p: p.show(p.real(a=1) > 0))).ok


@pytest.mark.parametrize("results", [[], [True, False]])
def test_a_counterexample_must_hold(results):
    assert not prove(Counterexample(lambda: iter(results))).ok
