"""Guesses for a line about square roots, lengths or angles that has no direct proof. Nothing here is trusted.

They are the moves of a proof on paper. First note the plain bounds: Cauchy–Schwarz in lengths, |cos| ≤ 1, and the
digits of a constant root. Then square both sides. Each move is a list of hints, which the finder makes an identity of.
"""

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from exactann.lemmas.checker import Fact, IdentityProof, Polynomial, Unproved
from exactann.lemmas.expressions import Expression, exact, nodes
from exactann.lemmas.finder import find
from exactann.lemmas.guesses import completed_squares, expression_of, lengths, numerator_of
from exactann.lemmas.language import Statement, otherwise
from exactann.lemmas.simplex import MAX_WORK
from exactann.lemmas.surds import Surd, square_root
from exactann.lemmas.vectors import norm2

Guess = tuple[Expression, list[Any]]  # an expression that is guessed never to be negative, and the hints to prove it

MAX_VARIABLES = 20
_DEGREE, _WORK = 3, MAX_WORK // 2  # for each guess: most guesses fail, and should do so quickly
_MOST_SPLITS = 4
_DIGITS = 13  # of the first constant root


class _Roots:
    """What the facts say of squares. A root may have been declared by hand, so it is known by its equation."""

    def __init__(self, facts: Sequence[Fact]) -> None:
        self.quadrics = list(dict.fromkeys(fact.polynomial for fact in facts if _squared_variables(fact.polynomial)))
        self.radicands: dict[Polynomial, Polynomial] = {}
        for quadric in self.quadrics:
            x, *more = _squared_variables(quadric)
            radicand = x**2 - quadric.quo_ground(quadric.coeff(x**2))
            has_sign = Fact(x, False) in facts or Fact(x, True) in facts
            if not more and has_sign and Fact(-quadric, False) in facts and radicand.degree(x) <= 0:
                self.radicands.setdefault(x, radicand)
        definitions = [(x**2 - radicand).monic() for x, radicand in self.radicands.items()]
        others = [quadric for quadric in self.quadrics if quadric.monic() not in definitions]
        self.variables = [*self.radicands, *(x for quadric in others for x in _squared_variables(quadric))]

    def without_squares(self, polynomial: Polynomial) -> Polynomial:
        """With each root's radicand in place of its square."""
        for x, radicand in reversed(self.radicands.items()):
            square = polynomial.coeff_wrt(x, 2)
            polynomial += square * (radicand - x**2)
        return polynomial


def find_by_squaring(statement: Statement, facts: Sequence[Fact], goal: Fact, hints: Sequence[Any]) -> IdentityProof:
    """A proof of the goal, or `Unproved`."""
    ring, roots = goal.polynomial.ring, _Roots(facts)
    known, steps = list(facts), []
    guesses = [*_on_lengths(statement, facts), *_digits(statement), *_bounds(statement, roots.quadrics)]
    for expression, its_hints in guesses:
        bound = Fact(numerator_of(ring, expression), False)
        if bound not in known:
            with contextlib.suppress(Unproved):
                steps.append(find(known, bound, its_hints, _DEGREE, _WORK))
                known.append(bound)
    no_squaring: list[list[Any]] = [[]] if steps else []
    for more in itertools.chain(no_squaring, _squarings(statement, goal, roots)):
        with contextlib.suppress(Unproved):
            proof = find(known, goal, [*hints, *more], _DEGREE, _WORK)
            return IdentityProof(goal, (*steps, *proof.steps), proof.terms)
    raise Unproved("no proof was found")


def may_help(statement: Statement, facts: Sequence[Fact]) -> bool:
    """Whether the lemma is small, and has a fact with a square in it."""
    return len(statement.point) <= MAX_VARIABLES and any(_squared_variables(fact.polynomial) for fact in facts)


def _at_most(left: Expression, right: Expression, *hints: Any) -> Guess:
    """left ≤ right, because right ≥ 0 and left² ≤ right²."""
    return right - left, [otherwise(right >= 0), (left - right) * (left + right), *hints]


def _on_lengths(statement: Statement, facts: Sequence[Fact]) -> Iterator[Guess]:
    """±⟨v, w⟩ ≤ |v|·|w|, for the vectors whose lengths have names or bounds; and |v| ≤ |w| where |v|² ≤ |w|²."""
    ring, known = facts[0].polynomial.ring, [fact.polynomial for fact in facts]
    named = lengths(statement, ring)
    for (v, m), (w, n) in itertools.combinations(named, 2):
        if v.space is w.space:
            product_of_squares = (m**2 - norm2(v)) * norm2(w), m**2 * (n**2 - norm2(w))
            for sign in (1, -1):
                yield _at_most(sign * (v * w), m * n, *product_of_squares)
    for (v, m), (w, n) in itertools.permutations(named, 2):
        if numerator_of(ring, norm2(w) - norm2(v)) in known:
            yield _at_most(m, n)


def _digits(statement: Statement) -> Iterator[Guess]:
    """Decimals on each side of each constant root. A root in a root gets fewer digits, as its bounds add up."""
    depths: dict[str, int] = {}
    for name, radicand in statement.roots.items():
        inner = [node.value for node in nodes(radicand) if node.kind == "variable"]
        if set(inner) <= depths.keys():
            depths[name] = 1 + max((depths[other] for other in inner), default=0)
            root, value = statement.variables[name], float(statement.point[name])
            margin = value * 10.0 ** (2 * depths[name] - _DIGITS - 2)
            yield _at_most(root, exact(value + margin))
            yield _at_most(exact(value - margin), root)


def _bounds(statement: Statement, quadrics: list[Polynomial]) -> Iterator[Guess]:
    """±x ≤ the semi-axis, for each coordinate of an ellipsoid such as the unit circle."""
    for quadric in quadrics:
        constant = quadric.coeff(1)
        if constant > 0 and all(max(monomial) == sum(monomial) == 2 for monomial in quadric - constant):
            for name, x in zip(statement.point, quadric.ring.gens, strict=True):
                if quadric.coeff(x**2) < 0 and name not in statement.roots:
                    square = -constant / quadric.coeff(x**2)
                    axis = square_root(Fraction(int(square.numerator), int(square.denominator)))
                    bound = exact(math.ceil(float(axis)) if isinstance(axis, Surd) else axis)
                    yield _at_most(statement.variables[name], bound)
                    yield _at_most(-statement.variables[name], bound)


def _squarings(statement: Statement, goal: Fact, roots: _Roots, again: bool = True) -> Iterator[list[Any]]:
    """The hints that square both sides of the goal. If a root is left after that, the sides are squared again."""
    for left in _left_sides(goal.polynomial, roots)[:_MOST_SPLITS]:
        right = left + goal.polynomial
        a, b = expression_of(statement, left), expression_of(statement, right)
        rest = roots.without_squares(right**2 - left**2)
        squares = [*_lagrange_roots(left, roots.quadrics), *completed_squares(rest)]
        hints = [
            otherwise(b >= 0),
            otherwise(a**2 >= b**2 if goal.strict else a**2 > b**2, (a - b) * (a + b)),
            *(expression_of(statement, root) ** 2 for root in squares),
        ]
        yield hints
        if again and roots.radicands and not goal.strict:
            for inner in itertools.islice(_squarings(statement, Fact(rest, False), roots, again=False), 1):
                yield [otherwise(expression_of(statement, rest) >= 0, *inner), *hints]


def _left_sides(goal: Polynomial, roots: _Roots) -> list[Polynomial]:
    """The likely ways to read goal ≥ 0 as left ≤ right, best first. One side often has all the roots, or just one."""
    ring = goal.ring
    terms = [ring({monomial: -weight}) for monomial, weight in goal.items()]
    with_roots = [term for term in terms if any(term.degree(x) % 2 for x in roots.variables)]
    if not with_roots:
        return []
    lefts = [term for term in with_roots if term.LC > 0]
    lefts.sort(key=lambda term: sum(term.LM))
    lefts += [sum((term for term in terms if term.LC > 0), ring.zero)]
    lefts += [-goal - term for term in with_roots if term.LC < 0 and len(with_roots) == 1]
    on_quadrics = [
        sum((term for term in with_roots if _share_a_variable(term, quadric)), ring.zero)
        for quadric in roots.quadrics
        if len(_squared_variables(quadric)) > 1
    ]
    lefts = lefts + on_quadrics if roots.radicands else on_quadrics + lefts
    return list(dict.fromkeys(filter(None, lefts)))


def _squared_variables(polynomial: Polynomial) -> list[Polynomial]:
    """The variables whose squares it bounds from above, as r² = x and cos² + sin² = 1 do."""
    return [x for x in polynomial.ring.gens if polynomial.coeff(x**2) < 0]


def _share_a_variable(a: Polynomial, b: Polynomial) -> bool:
    return any(i > 0 and j > 0 for i, j in zip(a.degrees(), b.degrees(), strict=True))


def _lagrange_roots(left: Polynomial, quadrics: list[Polynomial]) -> list[Polynomial]:
    """Polynomials that are 0 where `left` is greatest on a quadric, since there the two gradients are parallel."""
    found = []
    for quadric in quadrics:
        for x, y in itertools.combinations(_squared_variables(quadric), 2):
            found.append(left.diff(x) * quadric.diff(y) - left.diff(y) * quadric.diff(x))
    return list(dict.fromkeys(filter(None, found)))
