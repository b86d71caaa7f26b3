"""The hints that a reader would try first, for a line that fails without them. A bad guess only costs time."""

import itertools
import operator
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from exactann.lemmas.checker import Fact, Polynomial
from exactann.lemmas.expressions import Expression, exact
from exactann.lemmas.language import Statement
from exactann.lemmas.vectors import Vector

MAX_GUESSES = 120  # of each kind

Form = dict[Any, dict[Any, Polynomial]]  # the symmetric matrix of a quadratic form


def roots(goal: Polynomial, known: Sequence[Fact]) -> list[Polynomial]:
    """Polynomials whose squares may show that the goal is not negative."""
    ring = goal.ring
    found = [*_completed_squares(goal), *_completed_binomials(goal)]
    for fact in known:
        found += _completed_squares(-fact.polynomial)
    variables = [x for x in ring.gens if any(fact.polynomial.degree(x) > 0 for fact in known)]
    for x, y in itertools.combinations([*variables, ring.one], 2):
        found += [x - y, x + y]
    return list(dict.fromkeys(root.monic() for root in found if len(root) > 1))[:MAX_GUESSES]


def pairs(known: Sequence[Fact]) -> list[tuple[Fact, Fact]]:
    """Products of two facts, the latest first. The finder itself multiplies facts by variables."""
    facts = [fact for fact in reversed(known) if not fact.polynomial.is_generator]
    return list(itertools.combinations_with_replacement(facts, 2))[:MAX_GUESSES]


def vector_facts(statement: Statement, gap: Polynomial) -> list[tuple[Vector, ...]]:
    """Vectors whose lengths, and pairs whose Cauchy–Schwarz inequality, may give the gap its sign."""
    found: list[tuple[Vector, ...]] = []
    variables = dict(zip(statement.point, gap.ring.gens, strict=True))
    for space in statement.spaces:
        basis = dict(zip(space.coordinates, space.basis(), strict=True))
        for sign in (1, -1):
            form: Form = {v: {} for v in basis}
            for (v, w), product in space.products.items():
                form[v][w] = sign * gap.diff(variables[product.value]) * (2 if v == w else 1)
            for row in _pivot_rows(form):
                weighted = [basis[v] * _expression(statement, weight) for v, weight in row.items() if weight]
                found.append((sum(weighted[1:], weighted[0]),))
        for a, b in itertools.combinations(basis.values(), 2):
            found += [(a, b), (a - b,), (a + b,)]
    return found[:MAX_GUESSES]


def _expression(statement: Statement, polynomial: Polynomial) -> Expression:
    total = exact(0)
    for monomial, coefficient in polynomial.items():
        term = exact(Fraction(int(coefficient.numerator), int(coefficient.denominator)))
        for name, power in zip(statement.point, monomial, strict=True):
            if power:
                term *= statement.variables[name] ** power
        total += term
    return total


def _pivot_rows(form: Form) -> Iterator[dict[Any, Polynomial]]:
    """Lagrange's reduction, for as long as some diagonal entry is a positive number. Each row is a square's root."""
    while pivots := [i for i in form if form[i][i].is_ground and form[i][i].LC > 0]:
        row = form.pop(pivots[0])
        pivot = row[pivots[0]].LC
        yield row
        form = {i: {j: form[i][j] - (row[i] * row[j]).quo_ground(pivot) for j in form} for i in form}


def _completed_squares(polynomial: Polynomial) -> list[Polynomial]:
    """Write it as a quadratic form in monomials, on the diagonal where possible, and complete the squares."""
    ring = polynomial.ring
    halves = [tuple(power // 2 for power in m) for m in polynomial if not any(power % 2 for power in m)]
    form: Form = {a: dict.fromkeys(halves, ring.zero) for a in halves}
    places = defaultdict(list)
    for a, b in itertools.product(halves, repeat=2):
        places[tuple(map(operator.add, a, b))].append((a, b))
    for monomial, coefficient in polynomial.items():
        chosen = [(a, b) for a, b in places[monomial] if a == b and coefficient > 0]
        chosen = chosen or [(a, b) for a, b in places[monomial] if a != b]
        for a, b in chosen:
            form[a][b] = ring(coefficient / len(chosen))
    return [ring({monomial: x.LC for monomial, x in row.items()}) for row in _pivot_rows(form)]


def _completed_binomials(polynomial: Polynomial) -> Iterator[Polynomial]:
    """For a term g·a² and another term c·g·a·b, the roots a + c·b/2, a − b and a + b."""
    ring = polynomial.ring
    for (first, x), (second, y) in itertools.permutations(polynomial.items(), 2):
        a = tuple(max(i - j, 0) for i, j in zip(first, second, strict=True))
        b = tuple(max(j - i, 0) for i, j in zip(first, second, strict=True))
        if x > 0 and all(i >= 2 * j for i, j in zip(first, a, strict=True)):
            for weight in (y / (2 * x), -1, 1):
                yield ring({a: 1, b: weight})
