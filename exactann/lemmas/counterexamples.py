"""Looks for values that meet a lemma's hypotheses and break a conclusion. Exact arithmetic checks each candidate.

z3 proposes first, but on a circle or a sphere its values are seldom rational. So a candidate, z3's or a random one, is
then moved along a line to a rational solution of each equation among the hypotheses. At that stage vectors are only
their inner products. They get coordinates last, in as many dimensions as it takes to make those rational.
"""

import contextlib
import itertools
import math
import random
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

from exactann.lemmas.expressions import Expression, Relation, evaluate, holds, nodes
from exactann.lemmas.language import Role, Statement
from exactann.lemmas.solver import Problem, z3
from exactann.lemmas.surds import Surd, square_root
from exactann.lemmas.vectors import InnerProductSpace
from exactann.runtime.extras import require

_RETRIES = 4  # after a model that is irrational
_DENOMINATORS = 10, 10**3, 10**6, 10**12  # to which a model is rounded in turn, so that short values come first
_RANDOM_POINTS = 1000
_MOST_VECTORS = 5  # z3 is given every principal minor of their inner products

Values = dict[str, Any]  # by declared name: a number, or a tuple of them for a vector
Point = dict[str, Any]  # a number for each variable: inner products and roots are variables, and vectors are not


class Refutation(NamedTuple):
    """Values that meet every hypothesis, and the conclusion that is false there."""

    values: Values
    conclusion: Relation


def refute(statement: Statement, search: bool = True) -> Refutation | None:
    """A counterexample: the declared point, or else one that a search finds."""
    for values in itertools.chain([_declared(statement)], _candidates(statement) if search else []):
        point = _with_products(statement, values)
        try:
            for name, radicand in statement.roots.items():
                point[name] = square_root(evaluate(radicand, point))
        except (ValueError, ZeroDivisionError):
            continue
        if conclusion := _broken(statement, point):
            return Refutation({name: x for name, x in values.items() if name not in statement.roots}, conclusion[0])
    return None


def _broken(statement: Statement, point: Point) -> list[Relation]:
    """The conclusions that are false at a point, if it meets the hypotheses."""
    if not all(_truth(hypothesis, point) for hypothesis in statement.of(Role.GIVEN)):
        return []
    return [conclusion for conclusion in statement.of(Role.SHOW) if _truth(conclusion, point) is False]


def _truth(relation: Relation, point: Point) -> bool | None:
    try:
        return holds(relation, point)
    except ZeroDivisionError:
        return None


def _scalars(statement: Statement, point: Any) -> Values:
    products = {product.value for space in statement.spaces for product in space.products.values()}
    return {name: value for name, value in point.items() if name not in products}


def _declared(statement: Statement) -> Values:
    vectors = {name: value for space in statement.spaces for name, value in space.coordinates.items()}
    return _scalars(statement, statement.point) | vectors


def _with_products(statement: Statement, values: Values) -> Point:
    point = {name: value for name, value in values.items() if not isinstance(value, tuple)}
    for space in statement.spaces:
        for (v, w), product in space.products.items():
            point[product.value] = sum(x * y for x, y in zip(values[v], values[w], strict=True))
    return point


def _candidates(statement: Statement) -> Iterator[Values]:
    problem = Problem(statement.lines)
    most = max((len(space.coordinates) for space in statement.spaces), default=1)
    by_inner_products = problem.small and most <= _MOST_VECTORS
    dimensions = range(1, (min(most, 2) if by_inner_products else most) + 1)  # the plane is quick, and easy to read
    for conclusion, dimension in itertools.product(statement.of(Role.SHOW), dimensions):
        unknowns = {
            name: tuple(problem.unknown() for _ in range(dimension)) if isinstance(value, tuple) else problem.unknown()
            for name, value in _declared(statement).items()
        }
        problem.terms = _with_products(statement, unknowns)
        yield from _rounded_models(problem, _denial(statement, problem, conclusion), unknowns)
    if by_inner_products:
        for target, equations in _targets(statement, problem):
            try:
                point = _on_the_equations(statement, target, equations)
                if _broken(statement, point):
                    yield _scalars(statement, point) | _all_coordinates(statement, point)
            except (ValueError, ZeroDivisionError):
                continue


def _denial(statement: Statement, problem: Problem, conclusion: Relation) -> list[Any]:
    formulas = [z3.Not(problem.formula(conclusion)), *problem.defined(conclusion)]
    for hypothesis in statement.of(Role.GIVEN):
        formulas += [problem.formula(hypothesis), *problem.defined(hypothesis)]
    return formulas


def _rounded_models(problem: Problem, formulas: list[Any], unknowns: Values) -> Iterator[Values]:
    """An irrational value is rounded. If that will not do, it is fixed there, and z3 solves for the others."""
    for _ in range(_RETRIES):
        _, model = problem.solve(formulas)
        if model is None:
            return
        fixings: list[Any] = []
        yield {name: _rational(model, unknown, fixings) for name, unknown in unknowns.items()}
        if not fixings:
            return
        formulas = [*formulas, fixings[0]]


def _rational(model: Any, unknown: Any, fixings: list[Any], digits: int = 6) -> Any:
    if isinstance(unknown, tuple):
        return tuple(_rational(model, coordinate, fixings) for coordinate in unknown)
    value = model.eval(unknown, model_completion=True)
    if z3.is_algebraic_value(value):
        value = value.approx(digits)
        fixings.append(unknown == value)
    return Fraction(value.as_string())


def _targets(statement: Statement, problem: Problem) -> Iterator[tuple[Point, list[Relation]]]:
    """Points that may be near a counterexample, each with the hypotheses that it should meet with equality.

    z3's come first. Random ones follow, unless z3 finds that there is none. A claim often fails only where an
    inequality among its hypotheses is tight, so some of those count as equations.
    """
    equations = [relation for relation in statement.of(Role.GIVEN) if relation.sign == "=="]
    inequalities = [
        relation
        for relation in statement.of(Role.GIVEN)
        if relation.sign in ("<=", ">=") and len(_variables(relation.left - relation.right)) > 1
    ]
    problem.terms = {name: problem.unknown() for name in statement.point}
    real_vectors = [minor >= 0 for space in statement.spaces for minor in _principal_minors(space, problem.terms)]
    may_be_false = False
    for conclusion in statement.of(Role.SHOW):
        answer, model = problem.solve([*_denial(statement, problem, conclusion), *real_vectors])
        may_be_false |= answer != z3.unsat
        if model is not None:
            point = {name: _rational(model, unknown, [], 30) for name, unknown in problem.terms.items()}
            for denominator in _DENOMINATORS:
                yield {name: value.limit_denominator(denominator) for name, value in point.items()}, equations
            yield point, equations
    draw = random.Random(0)
    for _ in range(_RANDOM_POINTS if may_be_false else 0):
        yield _random_point(statement, draw), equations + draw.sample(inequalities, draw.randint(0, len(inequalities)))


def _variables(expression: Expression) -> list[str]:
    return [node.value for node in nodes(expression) if node.kind == "variable"]


def _principal_minors(space: InnerProductSpace, terms: Point) -> Iterator[Any]:
    """Numbers are the inner products of some vectors just when none of these is negative."""

    def determinant(rows: tuple[str, ...], columns: tuple[str, ...]) -> Any:
        if not rows:
            return 1
        return sum(
            (-1) ** j * terms[space.products[rows[0], w].value] * determinant(rows[1:], columns[:j] + columns[j + 1 :])
            for j, w in enumerate(columns)
        )

    for size in range(1, len(space.coordinates) + 1):
        for names in itertools.combinations(space.coordinates, size):
            yield determinant(names, names)


def _random_point(statement: Statement, draw: random.Random) -> Point:
    """Short rationals. Most keep the sign of the declared value, since hypotheses often ask for it."""
    dimension = draw.randint(1, 4)

    def near(declared: Any) -> Any:
        if isinstance(declared, tuple):
            return tuple(Fraction(draw.randint(-3, 3)) for _ in range(dimension))
        sign = (-1 if declared < 0 else 1) * draw.choice([1, 1, 1, -1])
        return Fraction(sign * draw.randint(0, 9), draw.choice([1, 2, 5, 10]))

    point = _with_products(statement, {name: near(value) for name, value in _declared(statement).items()})
    for name, radicand in statement.roots.items():
        with contextlib.suppress(ValueError, ZeroDivisionError):
            point[name] = Fraction(math.sqrt(evaluate(radicand, point))).limit_denominator(100)
    return point


def _on_the_equations(statement: Statement, target: Point, equations: list[Relation]) -> Point:
    """Solve each equation for variables that no earlier one has used, first the equation that has the fewest."""
    point, used = dict(target), set[str]()
    gaps = [relation.left - relation.right for relation in equations]

    def free(gap: Expression) -> list[str]:
        return [name for name in _variables(gap) if name not in used]

    while gaps:
        gaps.sort(key=lambda gap: len(free(gap)))
        gap = gaps.pop(0)
        solutions = (other for other in _moves(statement, gap, point, free(gap)) if evaluate(gap, other) == 0)
        point = next(solutions, point)
        used.update(free(gap))
    return point


def _moves(statement: Statement, gap: Expression, point: Point, free: list[str]) -> Iterator[Point]:
    """Points that may solve gap = 0, taking it to be quadratic."""
    yield point
    for name in free:
        yield from _on_the_line(gap, point, point | {name: point[name] + 1})
    # A line through one rational point of a quadric meets it again in another. The declared point is the first.
    declared = point | {name: statement.point[name] for name in free}
    yield from _on_the_line(gap, point, declared)
    for name in free:
        if name in statement.roots:
            yield point | {name: square_root(evaluate(statement.roots[name], point))}


def _on_the_line(gap: Expression, start: Point, end: Point) -> Iterator[Point]:
    """The roots of a quadratic along a line, the nearer to its start first, if they take no new square root."""

    def along(t: Any) -> Point:
        return {name: x + t * (end[name] - x) for name, x in start.items()}

    behind, constant, ahead = (evaluate(gap, along(t)) for t in (-1, 0, 1))
    linear, quadratic = (ahead - behind) / 2, (ahead + behind) / 2 - constant
    if quadratic == 0:
        if linear != 0:
            yield along(-constant / linear)
    elif (discriminant := linear**2 - 4 * quadratic * constant) >= 0:
        root = square_root(discriminant)
        if not isinstance(root, Surd):
            roots = [(-linear + sign * root) / (2 * quadratic) for sign in (1, -1)]
            yield from map(along, sorted(roots, key=lambda t: t * t))


def _all_coordinates(statement: Statement, point: Point) -> Values:
    return {name: vector for space in statement.spaces for name, vector in _coordinates(space, point).items()}


def _coordinates(space: InnerProductSpace, point: Point) -> Values:
    """Rational vectors with these inner products, by Cholesky's method; or ValueError if no vectors have them."""
    gram = {pair: point[product.value] for pair, product in space.products.items()}
    vectors: Values = dict.fromkeys(space.coordinates, ())
    if any(isinstance(product, Surd) for product in gram.values()):
        raise ValueError("an inner product is irrational")
    for first in space.coordinates:
        pivot = gram[first, first]
        if pivot > 0:
            axis = _with_squared_length(pivot)
            vectors = {v: old + tuple(gram[first, v] / pivot * x for x in axis) for v, old in vectors.items()}
            gram = {(v, w): product - gram[first, v] * gram[first, w] / pivot for (v, w), product in gram.items()}
    if any(gram.values()):
        raise ValueError("the inner products are not positive semidefinite")
    return {name: vector or (Fraction(0),) for name, vector in vectors.items()}


def _with_squared_length(square: Fraction) -> list[Fraction]:
    """A rational vector. By Lagrange's theorem, four coordinates are enough."""
    whole = square.numerator * square.denominator
    parts = [math.isqrt(whole)]
    if parts[0] ** 2 != whole:
        diophantine = require("sympy.solvers.diophantine.diophantine", "proofs", "Checking a lemma")
        parts = diophantine.sum_of_four_squares(whole)
    return [Fraction(int(part), square.denominator) for part in parts if part]
