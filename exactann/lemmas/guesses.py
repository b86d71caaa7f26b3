"""The hints that a reader would try first, for a line that fails without them. A bad guess only costs time."""

import itertools
import math
import operator
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from exactann.lemmas.checker import Fact, Polynomial, Quotient, cleared
from exactann.lemmas.expressions import Expression, exact
from exactann.lemmas.language import Role, Statement
from exactann.lemmas.surds import Surd, square_root
from exactann.lemmas.vectors import InnerProductSpace, Vector, norm2

MAX_GUESSES = 120  # of each kind
MAX_LENGTHS = 7

Form = dict[Any, dict[Any, Polynomial]]  # the symmetric matrix of a quadratic form


def roots(goal: Polynomial, known: Sequence[Fact]) -> list[Polynomial]:
    """Polynomials whose squares may show that the goal is not negative."""
    ring = goal.ring
    found = [*completed_squares(goal), *_completed_binomials(goal)]
    for fact in known:
        found += completed_squares(-fact.polynomial)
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
    for (v, _), (w, _) in itertools.combinations(lengths(statement, gap.ring), 2):
        if v.space is w.space:
            found += [(v, w), (w,)]
    for space in statement.spaces:
        for sign in (1, -1):
            found += [(v,) for v in _completed_vectors(statement, space, sign * gap)]
        for a, b in itertools.combinations(space.basis(), 2):
            found += [(a, b), (a - b,), (a + b,)]
    return found[:MAX_GUESSES]


def lengths(statement: Statement, ring: Any) -> list[tuple[Vector, Expression]]:
    """Each v and r for which a hypothesis reads |v|² = r² or |v|² ≤ r², as that of `Statement.norm` does."""
    found = []
    for relation, space in itertools.product(statement.of(Role.GIVEN), statement.spaces):
        gap = numerator_of(ring, relation.left - relation.right)
        for excess in {"==": [gap, -gap], "<=": [gap], "<": [gap], ">=": [-gap], ">": [-gap]}.get(relation.sign, []):
            for v in _completed_vectors(statement, space, excess)[:1]:
                square = numerator_of(ring, norm2(v))
                first = next(monomial for monomial in square if sum(monomial) == 1)
                length = _root_of(square - excess * (square[first] / excess[first])) if first in excess else None
                if length is not None:
                    found.append((v, expression_of(statement, length)))
    return found[:MAX_LENGTHS]


def _root_of(polynomial: Polynomial) -> Polynomial | None:
    """A polynomial of which this is the square, if there is one."""
    constant, factors = polynomial.sqf_list()
    if constant <= 0 or any(power % 2 for _, power in factors):
        return None
    root = square_root(Fraction(int(constant.numerator), int(constant.denominator)))
    if isinstance(root, Surd):
        return None
    start = polynomial.ring(polynomial.ring.domain(root.numerator, root.denominator))
    return math.prod((factor ** (power // 2) for factor, power in factors), start=start)


def _completed_vectors(statement: Statement, space: InnerProductSpace, polynomial: Polynomial) -> list[Vector]:
    """Read it as a quadratic form in the space's vectors, and complete the squares."""
    variables = dict(zip(statement.point, polynomial.ring.gens, strict=True))
    basis = dict(zip(space.coordinates, space.basis(), strict=True))
    form: Form = {v: {} for v in basis}
    for (v, w), product in space.products.items():
        form[v][w] = polynomial.diff(variables[product.value]) * (2 if v == w else 1)
    vectors = []
    for row in _pivot_rows(form):
        pivot = next(weight.LC for weight in row.values() if weight and weight.is_ground)
        weighted = [basis[v] * expression_of(statement, x.quo_ground(pivot)) for v, x in row.items() if x]
        vectors.append(sum(weighted[1:], weighted[0]))
    return vectors


def numerator_of(ring: Any, expression: Expression) -> Polynomial:
    """As if every divisor were positive. A wrong guess only makes a hint useless."""
    return cleared(ring, expression, lambda divisor: Quotient(ring.one, Counter([divisor]))).numerator


def expression_of(statement: Statement, polynomial: Polynomial) -> Expression:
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


def completed_squares(polynomial: Polynomial) -> list[Polynomial]:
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
