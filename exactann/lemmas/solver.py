"""z3, for a second opinion and for counterexamples. It sees no hint, no weight and nothing of the checker.

Its work is limited by a count of steps and not by the clock, so one version of z3 always gives the same verdicts.
A counterexample that it proposes counts only once rationals have confirmed it.
"""

import itertools
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from exactann.lemmas.expressions import COMPARISONS, Expression, Relation, divisors, fold, holds, nodes, operate
from exactann.lemmas.language import Line, Role, Statement
from exactann.runtime.extras import require

z3 = require("z3", "proofs", "Checking a lemma")

CONFIRMED, UNKNOWN, REFUTED = "confirmed", "unknown", "refuted"

_LINEARISED_STEPS, _COMPLETE_STEPS = 30_000, 60_000
_FEW_VARIABLES, _FEW_BITS = 30, 128  # past these, one step of the complete method can take minutes
_LAST_RESORT = 20_000  # milliseconds, in case another version of z3 counts its steps too slowly
_RETRIES = 4  # after a model that is irrational

Values = dict[str, Any]  # by declared name: a rational, or a tuple of them for a vector


class Refutation(NamedTuple):
    """Values that meet every hypothesis, and the conclusion that is false there."""

    values: Values
    conclusion: Relation


class _Problem:
    """Lines in z3's terms. Each variable is an unknown, unless `terms` is changed."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self.context = z3.Context()
        leaves = list(nodes(*(side for line in lines for side in (line.relation.left, line.relation.right))))
        self.terms = {node.value: self.unknown() for node in leaves if node.kind == "variable"}
        sizes = (max(abs(node.value.numerator), node.value.denominator) for node in leaves if node.is_number)
        self.small = len(self.terms) <= _FEW_VARIABLES and max(sizes, default=0).bit_length() <= _FEW_BITS

    def unknown(self) -> Any:
        return z3.FreshReal(ctx=self.context)

    def term(self, expression: Expression) -> Any:
        def combine(node: Expression, *parts: Any) -> Any:
            if node.kind == "power":  # z3 leaves 0⁰ open
                return z3.Product([z3.RealVal(1, self.context)] + [parts[0]] * node.value)
            if node.is_number:
                return z3.RealVal(str(node.value), self.context)
            return operate(node, parts) if parts else self.terms[node.value]

        return fold(expression, combine)

    def formula(self, relation: Relation) -> Any:
        return COMPARISONS[relation.sign](self.term(relation.left), self.term(relation.right))

    def defined(self, relation: Relation) -> list[Any]:
        return [self.term(divisor) != 0 for divisor in divisors(relation)]

    def solve(self, formulas: Sequence[Any]) -> tuple[Any, Any]:
        """sat, unsat or unknown; and a model, if there is one."""
        linear = z3.With(
            "smt", ctx=self.context, **{f"arith.nl.{part}": False for part in ("nra", "grobner", "horner")}
        )
        for tactic, steps in [(linear, _LINEARISED_STEPS)] + [("qfnra-nlsat", _COMPLETE_STEPS)] * self.small:
            solver = z3.Then("simplify", "purify-arith", "solve-eqs", tactic, ctx=self.context).solver()
            solver.set(rlimit=steps, timeout=_LAST_RESORT)
            answer = solver.check(*formulas)
            if answer != z3.unknown:
                return answer, solver.model() if answer == z3.sat else None
        return z3.unknown, None


def confirm(lines: Sequence[Line]) -> str:
    """Whether each conclusion follows from the lines above it, over the reals. A step counts once z3 has proved it."""
    problem, facts = _Problem(lines), []
    for line in lines:
        claim = z3.And(*problem.defined(line.relation), problem.formula(line.relation))
        if line.role in (Role.GIVEN, Role.KNOWN):
            facts.append(claim)
            continue
        answer, _ = problem.solve([*facts, z3.Not(claim)])
        if answer == z3.unsat:
            facts.append(claim)
        elif answer == z3.sat:
            return REFUTED
        elif line.role is Role.SHOW or not problem.small:
            return UNKNOWN
    return CONFIRMED


def contradictory(lines: Sequence[Line]) -> bool:
    """Whether z3 finds that no values meet the hypotheses."""
    problem = _Problem(lines)
    answer, _ = problem.solve([problem.formula(line.relation) for line in lines if line.role is Role.GIVEN])
    return answer == z3.unsat


def refute(statement: Statement, search: bool = True) -> Refutation | None:
    """A counterexample: the declared point, or else one that z3 finds."""
    for values in itertools.chain([_declared(statement)], _proposals(statement) if search else []):
        point = _with_products(statement, values)
        if all(_truth(hypothesis, point) for hypothesis in statement.of(Role.GIVEN)):
            for conclusion in statement.of(Role.SHOW):
                if _truth(conclusion, point) is False:
                    return Refutation(values, conclusion)
    return None


def _truth(relation: Relation, point: Values) -> bool | None:
    try:
        return holds(relation, point)
    except ZeroDivisionError:
        return None


def _declared(statement: Statement) -> Values:
    products = {product.value for space in statement.spaces for product in space.products.values()}
    scalars = {name: value for name, value in statement.point.items() if name not in products}
    return scalars | {name: value for space in statement.spaces for name, value in space.coordinates.items()}


def _with_products(statement: Statement, values: Values) -> Values:
    point = dict(values)
    for space in statement.spaces:
        for (v, w), product in space.products.items():
            point[product.value] = sum(x * y for x, y in zip(values[v], values[w], strict=True))
    return point


def _proposals(statement: Statement) -> Iterator[Values]:
    """Vectors get coordinates, in each dimension up to their number: arbitrary inner products need not be real ones."""
    problem = _Problem(statement.lines)
    most = max((len(space.coordinates) for space in statement.spaces), default=1)
    for conclusion, dimension in itertools.product(statement.of(Role.SHOW), range(1, most + 1)):
        unknowns = {
            name: tuple(problem.unknown() for _ in range(dimension)) if isinstance(value, tuple) else problem.unknown()
            for name, value in _declared(statement).items()
        }
        problem.terms = _with_products(statement, unknowns)
        formulas = [z3.Not(problem.formula(conclusion)), *problem.defined(conclusion)]
        for hypothesis in statement.of(Role.GIVEN):
            formulas += [problem.formula(hypothesis), *problem.defined(hypothesis)]
        yield from _rounded_models(problem, formulas, unknowns)


def _rounded_models(problem: _Problem, formulas: list[Any], unknowns: Values) -> Iterator[Values]:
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


def _rational(model: Any, unknown: Any, fixings: list[Any]) -> Any:
    if isinstance(unknown, tuple):
        return tuple(_rational(model, coordinate, fixings) for coordinate in unknown)
    value = model.eval(unknown, model_completion=True)
    if z3.is_algebraic_value(value):
        value = value.approx(6)
        fixings.append(unknown == value)
    return Fraction(value.as_string())
