"""The proof checker. It accepts a fact only for a polynomial identity, which SymPy expands over the rationals.

The identity sums to 0 some terms that cannot be negative, one of which is positive if the fact is false.
`finder.py` proposes the identities and is not trusted.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import sympy

from exactann.lemmas.language import Role, Statement

Polynomial = Any  # an element of a SymPy ring over the rationals


class Unproved(Exception):
    """A lemma that does not check, and why."""


class Fact(NamedTuple):
    """polynomial > 0 if strict, and polynomial ≥ 0 otherwise."""

    polynomial: Polynomial
    strict: bool

    def denied(self) -> "Fact":
        return Fact(-self.polynomial, not self.strict)


class Term(NamedTuple):
    """weight · root² · the product of the factors. The weight is a positive number, unless a factor is 0."""

    weight: Polynomial
    root: Polynomial
    factors: tuple[Fact, ...]


class Proof(NamedTuple):
    """Deny the goal and prove the steps in turn; then the terms sum to 0, which is absurd."""

    goal: Fact
    steps: tuple["Proof", ...]
    terms: tuple[Term, ...]


Finder = Callable[[Sequence[Fact], Fact, Sequence[Any]], Proof]


def verify(facts: Sequence[Fact], proof: Proof) -> None:
    """Raise `Unproved` unless the proof derives its goal from the facts."""
    known = [*facts, proof.goal.denied()]
    for step in proof.steps:
        verify(known, step)
        known.append(step.goal)
    total, positive = 0, False
    for weight, root, factors in proof.terms:
        if not all(factor in known for factor in factors):
            raise Unproved("a factor is not a known fact")
        if not any(Fact(-factor.polynomial, False) in known for factor in factors):
            if not (weight.is_ground and weight.LC > 0):
                raise Unproved("a weight is not a positive number")
            positive |= root.is_ground and root != 0 and all(factor.strict for factor in factors)
        total += math.prod((factor.polynomial for factor in factors), start=weight * root * root)
    if total != 0:
        raise Unproved("the terms do not sum to 0")
    if not positive:
        raise Unproved("no term is positive")


def cleared(ring: Any, expression: Any, divisors: list[Polynomial]) -> tuple[Polynomial, Counter]:
    """An expression as a numerator over powers of polynomials. All that it divides by is added to `divisors`."""

    def expanded(powers: Counter) -> Polynomial:
        return math.prod((base**power for base, power in powers.items()), start=ring.one)

    if expression.is_Rational or expression in ring.symbols:
        return ring(expression), Counter()
    if expression.is_Pow and expression.exp.is_Integer:
        (top, below), power = cleared(ring, expression.base, divisors), abs(int(expression.exp))
        if expression.exp > 0:
            return top**power, Counter({base: times * power for base, times in below.items()})
        divisors.append(top)
        return expanded(below) ** power, Counter({top: power})
    if not (expression.is_Add or expression.is_Mul):
        raise Unproved(f"{expression} is not a rational function of the lemma's variables")
    parts = [cleared(ring, part, divisors) for part in expression.args]
    common: Counter = Counter()
    for _, below in parts:
        common = common | below if expression.is_Add else common + below
    if expression.is_Add:
        top = sum(top * expanded(common - below) for top, below in parts)
    else:
        top = math.prod(top for top, _ in parts)
    for base in common:
        while common[base] and base and not top % base:
            top, common[base] = top // base, common[base] - 1
    return top, +common


def facts_of(ring: Any, relation: Any) -> tuple[list[Fact], list[Fact]]:
    """That each divisor in a relation is positive, and the facts that then say the same as the relation."""
    if relation in (sympy.true, sympy.false):
        return [], [Fact(ring(1 if relation else -1), True)]
    if getattr(relation, "rel_op", None) not in ("<", "<=", "==", ">=", ">"):
        raise Unproved(f"{relation} is not an equation or an inequality")
    divisors: list[Polynomial] = []
    gap, _ = cleared(ring, sympy.Add(relation.lhs, -relation.rhs, evaluate=False), divisors)
    sides = {"<": [-gap], "<=": [-gap], "==": [gap, -gap], ">=": [gap], ">": [gap]}[relation.rel_op]
    return [Fact(divisor, True) for divisor in divisors], [Fact(side, relation.rel_op in "<>") for side in sides]


def check(statement: Statement, find: Finder) -> list[Proof]:
    """The verified proofs of a statement's steps and conclusions. Its point must meet its hypotheses."""
    if not statement.of(Role.SHOW):
        raise Unproved("there is no conclusion")
    ring = sympy.ring(list(statement.point) or "x", sympy.QQ)[0]
    known: list[Fact] = []
    proofs = []
    for role, relation, hints in statement.lines:
        divisors, facts = facts_of(ring, relation)
        for fact in divisors + facts:
            if fact in known:
                continue
            if role is not Role.GIVEN or fact in divisors:
                try:
                    proofs.append(find(known, fact, () if fact in divisors else hints)._replace(goal=fact))
                except Unproved as error:
                    claim = f"{fact.polynomial} > 0" if fact in divisors else relation
                    raise Unproved(f"{error}: {claim}") from None
                verify(known, proofs[-1])
            known.append(fact)
        if role is Role.GIVEN and not statement.holds(relation):
            raise Unproved(f"the point does not meet the hypothesis {relation}")
    return proofs
