"""Finds the weights of a proof by linear programming in rationals. Nothing here is trusted: `checker.py` verifies it.

The terms on offer are the known facts and the hinted products, each times a monomial that cannot be negative.
"""

import math
import operator
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import sympy
from gmpy2 import mpq

from exactann.lemmas.checker import Fact, Polynomial, Proof, Term, Unproved, cleared, facts_of

Monomial = tuple[int, ...]
_Product = tuple[Polynomial, tuple[Fact, ...]]  # a root to square, and factors

MAX_DEGREE = 8  # of a monomial that multiplies a fact
MAX_TERMS = 1500
MAX_WORK = 8 * 10**8  # for one goal: the entries that pivots change, weighted by their bits, and the terms drawn
_ENTRY, _TERM = 1000, 50_000


class _Budget:
    """Counts work and not seconds, so a lemma that checks on one machine checks on all."""

    left = MAX_WORK

    def spend(self, work: int) -> None:
        self.left -= work
        if self.left < 0:
            raise Unproved("no proof was found within the limit of work")


class _Offer(NamedTuple):
    """A product of facts and a square. If it is known to be 0, any monomial may multiply it."""

    polynomial: Polynomial
    root: Polynomial
    factors: tuple[Fact, ...]
    vanishes: bool


def find(facts: Sequence[Fact], goal: Fact, hints: Sequence[Any]) -> Proof:
    ring = goal.polynomial.ring
    known, steps, products = [*facts, goal.denied()], [], []

    def step(fact: Fact, its_hints: Sequence[Any] = ()) -> Fact:
        if fact not in known:
            steps.append(find(known, fact, its_hints))
            known.append(fact)
        return fact

    for hint in hints:
        relation, *its_hints = hint if isinstance(hint, tuple) else (hint,)
        if not isinstance(relation, sympy.Expr):
            for fact in facts_of(ring, relation)[1]:
                step(fact, its_hints)
            continue
        root, factors = ring.one, []
        coefficient, parts = hint.as_coeff_mul()
        for base, power in (part.as_base_exp() for part in parts):
            polynomial = cleared(ring, base, [])[0]
            if coefficient < 0 and power % 2 and polynomial.is_generator:  # SymPy has pulled the sign out of −x
                coefficient, polynomial = 1, -polynomial
            if power > 0 and power % 2 == 0 and Fact(polynomial, True) not in known:
                root *= polynomial ** int(power // 2)
            elif power > 0:
                factors += [step(_strongest(known, polynomial))] * int(power)
        products.append((root, tuple(factors)))
    latest = [(ring.one, (fact,)) for fact in known[len(facts) :]]
    scaled = [(ring.one, (goal.denied(), fact)) for fact in known if fact.strict and fact.polynomial.is_generator]
    return Proof(goal, tuple(steps), _widening_search(known, products + latest, scaled))


def _widening_search(known: list[Fact], seeds: list[_Product], scaled: Sequence[_Product]) -> tuple[Term, ...]:
    """First with the facts that name only the seeds' variables; then with all; then with the goal scaled too."""
    ring, budget = known[-1].polynomial.ring, _Budget()
    named = set().union(*(_variables(_offer(known, *seed).polynomial) for seed in seeds))
    local = [fact for fact in known if _variables(fact.polynomial) <= named]
    rounds = [(seeds, local, 2)] * (local != known) + [(seeds, known, MAX_DEGREE)]
    for first, facts, most in rounds + [([*seeds, *scaled], known, MAX_DEGREE)] * bool(scaled):
        offers = [_offer(known, *product) for product in [*first, *((ring.one, (fact,)) for fact in facts)]]
        search = _Search(ring, known, offers, len(first))
        for degree in range(most + 1):
            if not search.exhausted and (terms := search.attempt(degree, budget)):
                return terms
    raise Unproved("no proof was found")


def _variables(polynomial: Polynomial) -> set[int]:
    return {i for monomial in polynomial for i, power in enumerate(monomial) if power}


def _strongest(known: list[Fact], polynomial: Polynomial) -> Fact:
    """That a factor is positive, if that is plain; or else that it is not negative."""
    positive = Fact(polynomial, True)
    offers = [_offer(known, polynomial.ring.one, (fact,)) for fact in [positive.denied(), *known]]
    plain = positive in known or _Search(polynomial.ring, known, offers, 1).attempt(0, _Budget())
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

    def attempt(self, degree: int, budget: _Budget) -> tuple[Term, ...]:
        chosen = self._draw(degree)
        budget.spend(len(chosen) * _TERM)
        columns = [self.offers[i].polynomial.mul_term((by, self.ring.domain(sign))) for i, by, sign in chosen]
        rows: dict[Monomial, dict[int, mpq]] = defaultdict(dict)
        gain = {}
        for j in self._useful(columns):
            offer, by = self.offers[chosen[j][0]], chosen[j][1]
            strict = offer.root == 1 and all(factor.strict for factor in offer.factors) and not offer.vanishes
            gain[j] = mpq(strict and self._positive(by))
            for monomial, coefficient in columns[j].items():
                rows[monomial][j] = -mpq(coefficient)
                gain[j] -= mpq(coefficient) * self._positive(monomial)
        both = [{j: -x for j, x in row.items()} for monomial, row in rows.items() if not self._nonnegative(monomial)]
        weights = _solve([gain, *rows.values(), *both], budget)
        terms, rest = [], self.ring.zero
        for j, weight in weights.items():
            i, by, sign = chosen[j]
            terms.append(self._term(self.offers[i], by, weight * sign))
            rest -= columns[j] * weight
        nothing = _Offer(self.ring.one, self.ring.one, (), False)
        return (*terms, *(self._term(nothing, monomial, weight) for monomial, weight in rest.items()))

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

    def _debts(self, polynomial: Polynomial) -> Iterator[tuple[Monomial, bool]]:
        """The monomials that another term must cancel, and whether each has a positive coefficient here."""
        return ((monomial, x > 0) for monomial, x in polynomial.items() if x > 0 or not self._nonnegative(monomial))

    def _draw(self, degree: int) -> list[tuple[int, Monomial, int]]:
        """Terms (offer, monomial, sign), breadth first from the seeds; and then every offer as it stands."""
        one = self.ring.zero_monom
        holders = defaultdict(list)
        for i, offer in enumerate(self.offers):
            for monomial, x in offer.polynomial.items():
                if not (offer.polynomial.is_generator and not offer.vanishes):
                    holders[monomial].append((i, x > 0))
        chosen = [(i, one, 1) for i in range(self.seeds)]
        seen, settled = set(chosen), set()
        for i, by, sign in chosen:
            for debt in self._debts(self.offers[i].polynomial.mul_term((by, self.ring.domain(sign)))):
                if debt in settled or self.exhausted:
                    continue
                settled.add(debt)
                for part in _divisors(debt[0]):
                    if part not in holders or sum(debt[0]) - sum(part) > degree:
                        continue
                    rest = tuple(map(operator.sub, debt[0], part))
                    for j, plus in holders[part]:
                        term = j, rest, 1 if plus != debt[1] else -1
                        if term not in seen and (self.offers[j].vanishes or (term[2] > 0 and self._nonnegative(rest))):
                            seen.add(term)
                            chosen.append(term)
                self.exhausted = len(chosen) > MAX_TERMS
        return chosen + [(i, one, 1) for i in range(len(self.offers)) if (i, one, 1) not in seen]

    def _useful(self, columns: list[Polynomial]) -> list[int]:
        """Without the terms that hold a monomial which no other can cancel."""
        debts = [set(self._debts(column)) for column in columns]
        kept = list(range(len(columns)))
        while True:
            credit = {(monomial, x < 0) for j in kept for monomial, x in columns[j].items()}
            kept, before = [j for j in kept if debts[j] <= credit], kept
            if kept == before:
                return kept


def _divisors(monomial: Monomial) -> list[Monomial]:
    found = [monomial]
    for i, power in enumerate(monomial):
        if power:
            found += [(*part[:i], less, *part[i + 1 :]) for part in found for less in range(power)]
    return found


def _solve(forms: list[dict[int, mpq]], budget: _Budget) -> dict[int, mpq]:
    """Weights x ≥ 0 that make the first form ≥ 1 and the rest ≥ 0, by the dual simplex method; or none."""
    rows = {-1 - i: {j: x for j, x in form.items() if x} for i, form in enumerate(forms)}
    values = dict.fromkeys(rows, mpq(0)) | {-1: mpq(-1)}
    costs = {j: mpq(1000 + j * j % 997) for j in forms[0]}  # uneven, so that ties are rare
    while True:
        short = [i for i in rows if values[i] < 0]
        if not short:
            return {j: x for j, x in values.items() if j >= 0 and x}
        leaving = min(short, key=lambda i: len(rows[i]))
        row, value = rows.pop(leaving), values.pop(leaving)
        ratios = [(costs.get(j, 0) / x, j) for j, x in row.items() if x > 0]
        if not ratios:
            return {}
        entering = min(ratios)[1]
        pivot = row.pop(entering)
        row, value = {j: -x / pivot for j, x in row.items()} | {leaving: 1 / pivot}, -value / pivot
        for i, other in [*rows.items(), (None, costs)]:
            if factor := other.pop(entering, 0):
                budget.spend(len(row) * (_ENTRY + factor.denominator.bit_length()))
                for j, x in row.items():
                    other[j] = other.get(j, 0) + factor * x
                    if not other[j]:
                        del other[j]
                if i is not None:
                    values[i] += factor * value
        rows[entering], values[entering] = row, value
