"""The proof checker. It accepts a fact only for a polynomial identity, which SymPy expands over the rationals.

The identity says that some terms sum to 0. If the fact were false, none could be negative and one would be positive.
A finder proposes the identities. It is not trusted: it works on copies, and what it returns is copied again.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from exactann.lemmas.expressions import Expression, Relation, divisors, fold
from exactann.lemmas.language import Line, Role, Statement, known_line
from exactann.lemmas.vectors import Vector
from exactann.runtime.extras import require

sympy = require("sympy", "proofs", "Checking a lemma")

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


class IdentityProof(NamedTuple):
    """Deny the goal and prove the steps in turn; then the terms sum to 0, which is absurd."""

    goal: Fact
    steps: tuple["IdentityProof", ...]
    terms: tuple[Term, ...]


class Quotient(NamedTuple):
    """A numerator over a product of powers of polynomials that are known to be positive."""

    numerator: Polynomial
    denominator: Counter


class Divisor(NamedTuple):
    """An expression is not 0, because its product with the multiplier is that of the goals of the proofs."""

    expression: Expression
    multiplier: Polynomial
    proofs: tuple[IdentityProof, ...]


class Checked(NamedTuple):
    """A line, and why it holds. `gap` is its left side minus its right. A hypothesis has no proofs."""

    line: Line
    gap: Quotient
    proofs: tuple[IdentityProof, ...]


Finder = Callable[[Sequence[Fact], Fact, Sequence[Any]], IdentityProof]
Recaller = Callable[[Statement, Polynomial], list[tuple[Vector, ...]]]


def verify(facts: Sequence[Fact], proof: IdentityProof) -> None:
    """Raise `Unproved` unless the proof derives its goal from the facts."""
    known = [*facts, proof.goal.denied()]
    for step in proof.steps:
        verify(known, step)
        known.append(step.goal)
    total, positive = 0, False
    for weight, root, factors in proof.terms:
        if not all(factor in known for factor in factors):
            raise Unproved("a factor is not a known fact")
        if weight.is_ground and weight.LC > 0:
            positive |= root.is_ground and root != 0 and all(factor.strict for factor in factors)
        elif not any(Fact(-factor.polynomial, False) in known for factor in factors):
            raise Unproved("a weight is not a positive number")
        total += math.prod((factor.polynomial for factor in factors), start=weight * root * root)
    if total != 0:
        raise Unproved("the terms do not sum to 0")
    if not positive:
        raise Unproved("no term is positive")


def facts_of(sign: str, gap: Polynomial) -> list[Fact]:
    """The facts that together say that `gap` compares so with 0."""
    if sign == "!=":
        return [Fact(gap * gap, True)]
    sides = {"<": [-gap], "<=": [-gap], "==": [gap, -gap], ">=": [gap], ">": [gap]}[sign]
    return [Fact(side, sign in ("<", ">")) for side in sides]


def ring_of(statement: Statement) -> Any:
    return sympy.ring([sympy.Symbol(name) for name in statement.point] or "x", sympy.QQ)[0]


def expanded(ring: Any, powers: Counter) -> Polynomial:
    return math.prod((base**power for base, power in powers.items()), start=ring.one)


def cleared(ring: Any, expression: Expression, inverse: Callable[[Polynomial], Quotient]) -> Quotient:
    """An expression as one quotient. `inverse` gives 1 over the numerator of each divisor that is not a number."""

    def combine(node: Expression, a: Any = None, b: Any = None) -> Quotient:
        match node.kind:
            case "number":
                return Quotient(ring(sympy.QQ(node.value.numerator, node.value.denominator)), Counter())
            case "variable":
                return Quotient(ring(sympy.Symbol(node.value)), Counter())
            case "negative":
                return Quotient(-a.numerator, a.denominator)
            case "power":
                powers = Counter({base: power * node.value for base, power in a.denominator.items()})
                return Quotient(a.numerator**node.value if node.value else ring.one, +powers)
            case "*":
                return _cancelled(a.numerator * b.numerator, a.denominator + b.denominator)
            case "/" if node.parts[1].is_number:
                return Quotient(a.numerator.quo_ground(b.numerator.LC), a.denominator)
            case "/":
                over = inverse(b.numerator)
                numerator = a.numerator * over.numerator * expanded(ring, b.denominator)
                return _cancelled(numerator, a.denominator + over.denominator)
        common = a.denominator | b.denominator
        left, right = (part.numerator * expanded(ring, common - part.denominator) for part in (a, b))
        return _cancelled(left + right if node.kind == "+" else left - right, common)

    return fold(expression, combine)


def _cancelled(numerator: Polynomial, denominator: Counter) -> Quotient:
    for base in denominator:
        while denominator[base] and not numerator % base:
            numerator = numerator // base
            denominator[base] -= 1
    return Quotient(numerator, +denominator)


class _Checker:
    """The facts that the lines so far have established, and the inverses of their divisors."""

    def __init__(self, statement: Statement, find: Finder) -> None:
        self.statement = statement
        self.find = find
        self.ring = ring_of(statement)
        self.known: list[Fact] = []
        self.inverses: dict[Polynomial, Quotient] = {}
        self.record: list[Divisor | Checked] = []

    def gap(self, relation: Relation) -> Quotient:
        """Its left side minus its right, once each divisor is proved not to be 0."""
        for divisor in divisors(relation):
            if not any(isinstance(old, Divisor) and repr(old.expression) == repr(divisor) for old in self.record):
                self.record.append(self._nonzero(divisor))
        return cleared(self.ring, relation.left - relation.right, self.inverses.__getitem__)

    def assume(self, line: Line) -> None:
        gap = self.gap(line.relation)
        self.known += facts_of(line.relation.sign, gap.numerator)
        self.record.append(Checked(line, gap, ()))

    def derive(self, line: Line) -> None:
        gap = self.gap(line.relation)
        try:
            proofs = self._prove_all(facts_of(line.relation.sign, gap.numerator), line.hints)
        except Unproved as error:
            raise Unproved(f"{error}: {line.relation}") from None
        self.record.append(Checked(line, gap, proofs))

    def _prove_all(self, goals: list[Fact], hints: Sequence[Any]) -> tuple[IdentityProof, ...]:
        """Add all the goals to what is known, or none."""
        known, proofs = list(self.known), []
        for goal in goals:
            proposal = self.find([self._copy(fact) for fact in known], self._copy(goal), hints)
            proof = self._copy_proof(proposal)._replace(goal=goal)
            verify(known, proof)
            known.append(goal)
            proofs.append(proof)
        self.known = known
        return tuple(proofs)

    def _nonzero(self, divisor: Expression) -> Divisor:
        numerator, denominator = cleared(self.ring, divisor, self.inverses.__getitem__)
        for multiplier, bases in self._splittings(numerator):
            if numerator * multiplier != math.prod(bases, start=self.ring.one):
                continue
            try:
                proofs = self._prove_all([Fact(base, True) for base in bases], ())
            except Unproved:
                continue
            self.inverses[numerator] = Quotient(multiplier, Counter(bases))
            return Divisor(divisor, multiplier * expanded(self.ring, denominator), proofs)
        raise Unproved(f"no proof was found that the divisor {divisor} is not 0")

    def _splittings(self, polynomial: Polynomial) -> Iterator[tuple[Polynomial, tuple[Polynomial, ...]]]:
        """Guesses at a multiple of it that is a product of positive polynomials: its factors, itself, squares."""
        if not polynomial:
            return
        point = list(self.statement.point.values())

        def signed(factor: Polynomial) -> Polynomial:
            value = sum(c * math.prod(map(pow, point, monomial)) for monomial, c in factor.items())
            return factor if value > 0 else -factor

        _, factors = sympy.factor_list(polynomial.as_expr())
        parts = [signed(self.ring(factor)) for factor, power in factors for _ in range(power)]
        guesses = [parts, [signed(polynomial)], [part * part for part in parts], [polynomial * polynomial]]
        for bases in dict.fromkeys(map(tuple, guesses)):
            yield math.prod(bases, start=self.ring.one) // polynomial, bases

    def _copy_polynomial(self, polynomial: Polynomial) -> Polynomial:
        if any(len(monomial) != self.ring.ngens or min(monomial) < 0 for monomial in polynomial):
            raise Unproved("a term is not a polynomial in the lemma's variables")
        return self.ring.from_dict(dict(polynomial))

    def _copy(self, fact: Fact) -> Fact:
        return Fact(self._copy_polynomial(fact.polynomial), bool(fact.strict))

    def _copy_proof(self, proof: IdentityProof) -> IdentityProof:
        terms = [
            Term(self._copy_polynomial(weight), self._copy_polynomial(root), tuple(map(self._copy, factors)))
            for weight, root, factors in proof.terms
        ]
        return IdentityProof(self._copy(proof.goal), tuple(map(self._copy_proof, proof.steps)), tuple(terms))


def check(statement: Statement, find: Finder, recall: Recaller | None = None) -> list[Divisor | Checked]:
    """Verify each line from those above it. The variables' declared values must meet the hypotheses.

    Where a line fails, `recall` may name vectors whose lengths, or whose Cauchy–Schwarz inequality, could help.
    """
    if not statement.of(Role.SHOW):
        raise Unproved("there is no conclusion")
    checker = _Checker(statement, find)
    for line in statement.lines:
        if line.role in (Role.GIVEN, Role.KNOWN):
            checker.assume(line)
            if not statement.holds(line.relation):
                raise Unproved(f"the point does not meet the hypothesis {line.relation}")
            continue
        gap = checker.gap(line.relation).numerator
        try:
            checker.derive(line)
        except Unproved:
            if recall is None or not statement.spaces:
                raise
            for vectors in recall(statement, gap.copy()):
                checker.assume(known_line(*vectors))
            checker.derive(line)
    return checker.record
