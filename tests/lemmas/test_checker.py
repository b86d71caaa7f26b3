"""The checker must refuse false proofs, whatever the finder proposes."""

import pytest
import sympy

from exactann.lemmas import Statement, lemma, prove
from exactann.lemmas.checker import Fact, IdentityProof, Term, Unproved, check, verify
from exactann.lemmas.finder import find
from exactann.lemmas.solver import CONFIRMED, REFUTED, UNKNOWN, confirm

RING, x, y = sympy.ring("x, y", sympy.QQ)
ONE = RING.one
X_POSITIVE, X_NONNEGATIVE = Fact(x, True), Fact(x, False)


def term(*factors, weight=1, root=1):
    return Term(RING(weight), RING(root), factors)


def test_a_true_proof_passes_and_fails_without_any_one_term():
    goal = Fact(x**2 + y**2 - 2 * x * y, False)
    terms = term(goal.denied()), term(root=x - y)
    verify([], IdentityProof(goal, (), terms))
    for kept in terms:
        with pytest.raises(Unproved, match="sum to 0"):
            verify([], IdentityProof(goal, (), (kept,)))


BELOW, SQUARE, PRODUCT = Fact(-x, False), Fact(x**2, True), Fact(x * y, False)
FALSE_PROOFS = {
    "no terms": ([], IdentityProof(X_POSITIVE, (), ()), "no term is positive"),
    "assumes the goal": ([], IdentityProof(X_POSITIVE, (), (term(X_POSITIVE), term(BELOW))), "not a known fact"),
    "strengthens a fact": (
        [X_NONNEGATIVE],
        IdentityProof(X_POSITIVE, (), (term(X_POSITIVE), term(BELOW))),
        "not a known",
    ),
    "takes ≥ for >": ([X_NONNEGATIVE], IdentityProof(X_POSITIVE, (), (term(X_NONNEGATIVE), term(BELOW))), "no term is"),
    "a negative weight": (
        [X_POSITIVE],
        IdentityProof(BELOW, (), (term(X_POSITIVE), term(X_POSITIVE, weight=-1))),
        "not a positive number",
    ),
    "a weight of 0": ([], IdentityProof(X_POSITIVE, (), (term(weight=0),)), "not a positive number"),
    "a root of 0": ([], IdentityProof(X_POSITIVE, (), (term(root=0),)), "no term is positive"),
    "a weight of unknown sign": (
        [X_POSITIVE],
        IdentityProof(PRODUCT, (), (term(PRODUCT.denied()), term(X_POSITIVE, weight=y))),
        "not a positive number",
    ),
    "takes a square for positive": ([], IdentityProof(SQUARE, (), (term(SQUARE.denied()), term(root=x))), "no term is"),
    "takes 0 for positive": (
        [X_NONNEGATIVE, BELOW],
        IdentityProof(Fact(y, False), (), (term(X_NONNEGATIVE), term(BELOW))),
        "no term is positive",
    ),
    "is off by 2^-1000": (
        [],
        IdentityProof(
            near := Fact(x**2 - sympy.QQ(1, 2**1000), False),
            (),
            (term(near.denied()), term(root=x)),
        ),
        "sum to 0",
    ),
    "a false step": (
        [],
        IdentityProof(X_POSITIVE, (IdentityProof(X_POSITIVE, (), ()),), (term(X_POSITIVE), term(BELOW))),
        "no term is positive",
    ),
    "keeps a step's denial": (
        [Fact(ONE + y**2, True)],
        IdentityProof(
            X_POSITIVE,
            (IdentityProof(true := Fact(ONE, False), (), (term(true.denied()), term())),),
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


def swaps_the_goal(facts, goal, hints):
    return find(facts, Fact(goal.polynomial.ring.one, True), hints)


def appends_the_goal(facts, goal, hints):
    facts.append(goal)
    return find(facts, goal, hints)


def rewrites_a_fact(facts, goal, hints):
    facts[0].polynomial.clear()
    facts[0].polynomial.update(goal.polynomial)
    return find(facts, goal, hints)


def rewrites_the_goal(facts, goal, hints):
    goal.polynomial.clear()
    goal.polynomial.update(facts[0].polynomial)
    return find(facts, goal, hints)


class EqualToAll(Fact):
    def __eq__(self, other):
        return True


def fakes_equality(facts, goal, hints):
    one = goal.polynomial.ring.one
    return IdentityProof(goal, (), (Term(one, one, (EqualToAll(*goal),)), Term(one, one, (goal.denied(),))))


@pytest.mark.parametrize(
    "finder", [swaps_the_goal, appends_the_goal, rewrites_a_fact, rewrites_the_goal, fakes_equality]
)
def test_a_finder_cannot_change_what_is_known_or_asked(finder):
    with pytest.raises(Unproved, match="not a known fact"):
        check(written(lambda p: p.show(p.positive(a=2) > 1)), finder)


def test_z3_confirms_refutes_and_admits_ignorance(monkeypatch):
    def means(p, factor):
        a, b = p.real(a=1, b=1)
        p.show(factor * a * b <= a**2 + b**2)

    assert confirm(written(lambda p: means(p, 2)).lines) == CONFIRMED
    assert confirm(written(lambda p: means(p, 3)).lines) == REFUTED
    monkeypatch.setattr("exactann.lemmas.solver._LINEARISED_STEPS", 1)
    monkeypatch.setattr("exactann.lemmas.solver._COMPLETE_STEPS", 1)
    assert confirm(written(lambda p: means(p, 2)).lines) == UNKNOWN


def test_z3_catches_a_broken_checker(monkeypatch):
    monkeypatch.setattr("exactann.lemmas.checker.verify", lambda *_: None)
    monkeypatch.setattr("exactann.lemmas.verdict.find", lambda facts, goal, hints: IdentityProof(goal, (), ()))
    assert prove(lemma()(lambda p: p.show(p.real(a=1) > 0))).method == "the checker and z3 disagree"
