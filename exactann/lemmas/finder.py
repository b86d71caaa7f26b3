"""Finds the weights of a proof by linear programming in rationals. Nothing here is trusted: `checker.py` verifies it.

An *offer* is a known fact or a hinted product. A proof is a weighted sum of offers, each times a monomial that cannot
be negative. The search starts from the *seeds*, which are the denied goal and its hints. Each monomial of theirs that
may be positive is a *debt*, and the search draws in the multiples of offers that could cancel it.
"""

import math
import operator
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gmpy2 import mpq

from exactann.lemmas import guesses, simplex
from exactann.lemmas.checker import Fact, IdentityProof, Polynomial, Term, Unproved, facts_of
from exactann.lemmas.expressions import Expression
from exactann.lemmas.guesses import numerator_of
from exactann.lemmas.language import Otherwise
from exactann.lemmas.simplex import MAX_WORK, Budget

Monomial = tuple[int, ...]

MAX_DEGREE = 8  # of a monomial that multiplies a fact
MAX_TERMS = 1500
FEW_FACTS = 24  # up to this many, a search that fails is tried again with guessed hints
_WORK_FOR_A_TERM = 50_000


class _Product(NamedTuple):
    """root² · the product of the factors."""

    root: Polynomial
    factors: tuple[Fact, ...]


class _Offer(NamedTuple):
    """A product of facts and a square. If it is known to be 0, any monomial may multiply it."""

    polynomial: Polynomial
    root: Polynomial
    factors: tuple[Fact, ...]
    vanishes: bool


class _Multiple(NamedTuple):
    """An offer, by its position, times a monomial and a sign."""

    offer: int
    monomial: Monomial
    sign: int


class _Debt(NamedTuple):
    """A monomial that another term must cancel, and the sign of its coefficient."""

    monomial: Monomial
    positive: bool


def find(
    facts: Sequence[Fact], goal: Fact, hints: Sequence[Any], degree: int = MAX_DEGREE, work: int = MAX_WORK
) -> IdentityProof:
    """A proof of the goal, or `Unproved`. `degree` limits the monomials that multiply facts, and `work` each step."""
    ring, denial = goal.polynomial.ring, goal.denied()
    known = [*dict.fromkeys(facts), denial]
    steps: list[IdentityProof] = []

    def step(fact: Fact, its_hints: Sequence[Any] = ()) -> Fact:
        if fact not in known:
            steps.append(find(known, fact, its_hints, degree, work))
            known.append(fact)
        return fact

    seeds = []
    for hint in () if goal in known else hints:
        if isinstance(hint, Otherwise):
            for fact in facts_of(hint.relation.sign, numerator_of(ring, hint.relation.left - hint.relation.right)):
                step(fact, hint.hints)
            continue
        root, factors = ring.one, []
        for polynomial, power in _factors(ring, hint).items():
            if power % 2 == 0 and Fact(polynomial, True) not in known:
                root *= polynomial ** (power // 2)
            else:
                factors += [step(_strongest(known, polynomial))] * power
        seeds.append(_Product(root, tuple(factors)))
    seeds += [_Product(ring.one, (fact,)) for fact in [denial, *(proof.goal for proof in steps)]]
    return IdentityProof(goal, tuple(steps), _widening_search(known, seeds, denial, degree, Budget(work)))


def _factors(ring: Any, hint: Expression) -> Counter:
    """The factors of a hint as it is written, with their powers. Positive numbers and divisors are left out."""
    if hint.kind == "power":
        return +Counter({factor: power * hint.value for factor, power in _factors(ring, hint.parts[0]).items()})
    if hint.kind in ("*", "/") and not any(part.is_number and part.value < 0 for part in hint.parts):
        left, right = hint.parts
        return _factors(ring, left) + _factors(ring, right) if hint.kind == "*" else _factors(ring, left)
    return Counter() if hint.is_number else Counter([numerator_of(ring, hint)])


class _Round(NamedTuple):
    """One search: the products that it starts from, the facts that it may draw in, and their multipliers' degree."""

    seeds: list[_Product]
    facts: list[Fact]
    degree: int


def _rounds(known: list[Fact], seeds: list[_Product], denial: Fact) -> Iterator[_Round]:
    """Ever larger searches: with the facts that name only the seeds' variables, and then with all the facts.

    After those, the denied goal is multiplied by each positive variable, and last, hints are guessed.
    """
    one = denial.polynomial.ring.one
    named = set().union(*(_variables(_offer(known, *seed).polynomial) for seed in seeds))
    local = [fact for fact in known if _variables(fact.polynomial) <= named]
    if local != known:
        yield _Round(seeds, local, 2)
    yield _Round(seeds, known, MAX_DEGREE)
    scaled = [_Product(one, (denial, fact)) for fact in known if fact.strict and fact.polynomial.is_generator]
    if scaled:
        yield _Round(seeds + scaled, known, MAX_DEGREE)
    if len(known) <= FEW_FACTS:
        squares = [_Product(root, ()) for root in guesses.roots(-denial.polynomial, known)]
        yield _Round(seeds + squares, known, 2)
        pairs = [_Product(one, pair) for pair in guesses.pairs(known)]
        yield _Round(seeds + squares + pairs, known, 2)


def _widening_search(
    known: list[Fact], seeds: list[_Product], denial: Fact, limit: int, budget: Budget
) -> tuple[Term, ...]:
    ring = denial.polynomial.ring
    for fact in known:
        if fact.denied() in known:
            return Term(ring.one, ring.one, (fact,)), Term(ring.one, ring.one, (fact.denied(),))
    for first, facts, most in _rounds(known, seeds, denial):
        offers = [_offer(known, *product) for product in first] + [_offer(known, ring.one, (fact,)) for fact in facts]
        search = _Search(ring, known, offers, len(first))
        for degree in range(min(most, limit) + 1):
            if not search.exhausted and (terms := search.attempt(degree, budget)):
                return terms
    raise Unproved("no proof was found")


def _variables(polynomial: Polynomial) -> set[int]:
    return {i for monomial in polynomial for i, power in enumerate(monomial) if power}


def _strongest(known: list[Fact], polynomial: Polynomial) -> Fact:
    """That a factor is positive, if that is plain; or else that it is not negative."""
    positive = Fact(polynomial, True)
    offers = [_offer(known, polynomial.ring.one, (fact,)) for fact in [positive.denied(), *known]]
    plain = positive in known or _Search(polynomial.ring, known, offers, 1).attempt(0, Budget())
    return Fact(polynomial, bool(plain))


def _offer(known: list[Fact], root: Polynomial, factors: tuple[Fact, ...]) -> _Offer:
    vanishes = any(Fact(-factor.polynomial, False) in known for factor in factors)
    return _Offer(math.prod((factor.polynomial for factor in factors), start=root * root), root, factors, vanishes)


class _Search:
    """The first `seeds` offers come from the goal and its hints. Other terms are drawn in to cancel theirs."""

    def __init__(self, ring: Any, known: list[Fact], offers: list[_Offer], seeds: int) -> None:
        self.ring, self.offers, self.seeds = ring, offers, seeds
        bare = sorted((fact for fact in known if fact.polynomial.is_generator), key=lambda fact: fact.strict)
        self.signs = {ring.gens.index(fact.polynomial): fact for fact in bare}
        self.exhausted = False
        self.holders = defaultdict(list)  # for each monomial, the offers that hold it, and whether positively
        for position, offer in enumerate(offers):
            if offer.vanishes or not offer.polynomial.is_generator:
                for monomial, coefficient in offer.polynomial.items():
                    self.holders[monomial].append((position, coefficient > 0))

    def attempt(self, degree: int, budget: Budget) -> tuple[Term, ...]:
        """The terms of an identity whose multipliers have at most this degree; or none.

        The weighted multiples need not cancel: what is left over may be monomials that cannot be negative.
        """
        chosen = self._draw(degree)
        budget.spend(len(chosen) * _WORK_FOR_A_TERM)
        columns = [self._polynomial(multiple) for multiple in chosen]
        leftover: dict[Monomial, dict[int, mpq]] = defaultdict(dict)  # each coefficient, as a form in the weights
        positive_part = {}
        for j in self._useful(columns):
            positive_part[j] = mpq(self._is_strict(chosen[j]))
            for monomial, coefficient in columns[j].items():
                leftover[monomial][j] = -mpq(coefficient)
                positive_part[j] -= mpq(coefficient) * self._positive(monomial)
        must_vanish = [form for monomial, form in leftover.items() if not self._nonnegative(monomial)]
        negated = [{j: -x for j, x in form.items()} for form in must_vanish]
        weights = simplex.solve([positive_part, *leftover.values(), *negated], budget)
        terms, rest = [], self.ring.zero
        for j, weight in weights.items():
            terms.append(self._term(self.offers[chosen[j].offer], chosen[j].monomial, weight * chosen[j].sign))
            rest -= columns[j] * weight
        one = _Offer(self.ring.one, self.ring.one, (), False)
        return (*terms, *(self._term(one, monomial, weight) for monomial, weight in rest.items()))

    def _polynomial(self, multiple: _Multiple) -> Polynomial:
        return self.offers[multiple.offer].polynomial.mul_term((multiple.monomial, self.ring.domain(multiple.sign)))

    def _is_strict(self, multiple: _Multiple) -> bool:
        offer = self.offers[multiple.offer]
        strict = offer.root == 1 and all(factor.strict for factor in offer.factors) and not offer.vanishes
        return strict and self._positive(multiple.monomial)

    def _nonnegative(self, monomial: Monomial) -> bool:
        return all(i in self.signs for i, power in enumerate(monomial) if power % 2)

    def _positive(self, monomial: Monomial) -> bool:
        return all(i in self.signs and self.signs[i].strict for i, power in enumerate(monomial) if power)

    def _term(self, offer: _Offer, by: Monomial, weight: mpq) -> Term:
        if offer.vanishes:
            return Term(self.ring({by: weight}), offer.root, offer.factors)
        half = tuple(0 if i in self.signs else power // 2 for i, power in enumerate(by))
        signs = tuple(fact for i, fact in self.signs.items() for _ in range(by[i]))
        return Term(self.ring(weight), offer.root * self.ring({half: 1}), offer.factors + signs)

    def _debts(self, polynomial: Polynomial) -> list[_Debt]:
        return [
            _Debt(monomial, x > 0) for monomial, x in polynomial.items() if x > 0 or not self._nonnegative(monomial)
        ]

    def _draw(self, degree: int) -> list[_Multiple]:
        """Multiples, breadth first from the seeds; and then every offer as it stands."""
        plain = [_Multiple(i, self.ring.zero_monom, 1) for i in range(len(self.offers))]
        chosen = plain[: self.seeds]
        seen, settled = set(chosen), set()
        for multiple in chosen:
            for debt in self._debts(self._polynomial(multiple)):
                if debt in settled or self.exhausted:
                    continue
                settled.add(debt)
                for candidate in self._cancelling(debt, degree):
                    if candidate not in seen:
                        seen.add(candidate)
                        chosen.append(candidate)
                self.exhausted = len(chosen) > MAX_TERMS
        return chosen + [multiple for multiple in plain if multiple not in seen]

    def _cancelling(self, debt: _Debt, degree: int) -> Iterator[_Multiple]:
        """The multiples that hold the debt's monomial with the other sign."""
        for part in _divisors(debt.monomial):
            if part not in self.holders or sum(debt.monomial) - sum(part) > degree:
                continue
            rest = tuple(map(operator.sub, debt.monomial, part))
            for offer, positive in self.holders[part]:
                sign = -1 if positive == debt.positive else 1
                if self.offers[offer].vanishes or (sign > 0 and self._nonnegative(rest)):
                    yield _Multiple(offer, rest, sign)

    def _useful(self, columns: list[Polynomial]) -> list[int]:
        """Without the terms that hold a monomial which no other can cancel."""
        debts = [set(self._debts(column)) for column in columns]
        kept = list(range(len(columns)))
        while True:
            credit = {_Debt(monomial, x < 0) for j in kept for monomial, x in columns[j].items()}
            kept, before = [j for j in kept if debts[j] <= credit], kept
            if kept == before:
                return kept


def _divisors(monomial: Monomial) -> list[Monomial]:
    found = [monomial]
    for i, power in enumerate(monomial):
        if power:
            found += [(*part[:i], less, *part[i + 1 :]) for part in found for less in range(power)]
    return found
