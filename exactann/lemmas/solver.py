"""z3, for a second opinion and for counterexamples. It sees no hint, no weight and nothing of the checker.

Its work is limited by a count of steps and not by the clock, so one version of z3 always gives the same verdicts.
"""

from collections.abc import Sequence
from typing import Any

from exactann.lemmas.expressions import COMPARISONS, Expression, Relation, divisors, fold, nodes, operate
from exactann.lemmas.language import Line, Role
from exactann.runtime.extras import require

z3 = require("z3", "proofs", "Checking a lemma")

CONFIRMED, UNKNOWN, REFUTED = "confirmed", "unknown", "refuted"

_LINEARISED_STEPS, _COMPLETE_STEPS = 30_000, 60_000
_FEW_VARIABLES, _FEW_BITS = 30, 128  # past these, one step of the complete method can take minutes
_LAST_RESORT = 20_000  # milliseconds, in case another version of z3 counts its steps too slowly


class Problem:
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
    problem, facts = Problem(lines), []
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
    problem = Problem(lines)
    answer, _ = problem.solve([problem.formula(line.relation) for line in lines if line.role is Role.GIVEN])
    return answer == z3.unsat
