"""A second opinion. z3 reads a statement as it is written, and sees no hint, no weight and nothing of the checker.

Its work is limited by a count of steps and not by the clock, so one version of z3 always gives the same verdicts.
"""

import functools
import operator
from typing import Any

import sympy
import z3

from exactann.lemmas.language import Role, Statement

CONFIRMED, UNKNOWN, REFUTED = "confirmed", "unknown", "refuted"

_LINEARISED_STEPS, _COMPLETE_STEPS = 30_000, 60_000
_FEW_VARIABLES, _FEW_BITS = 30, 128  # past these, one step of the complete method can take minutes
_LAST_RESORT = 20_000  # milliseconds, in case another version of z3 counts its steps too slowly
_RELATIONS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, ">=": operator.ge, ">": operator.gt}


def confirm(statement: Statement) -> str:
    """Whether the hypotheses imply the conclusions over the reals. A step is used only once z3 has proved it."""
    context = z3.Context()

    @functools.cache
    def term(x: Any) -> Any:
        if x.is_Rational:
            return z3.RealVal(str(x), context)
        if x.is_Symbol:
            return z3.Real(f"x{list(statement.point).index(x)}", context)
        if x.is_Pow:
            power = z3.Product([term(x.base)] * abs(int(x.exp)))
            return power if x.exp > 0 else 1 / power
        if x.is_Relational:
            return _RELATIONS[x.rel_op](term(x.lhs), term(x.rhs))
        if x.is_Boolean:
            return z3.BoolVal(bool(x), context)
        return (z3.Sum if x.is_Add else z3.Product)([term(part) for part in x.args])

    small = len(statement.point) <= _FEW_VARIABLES and _bits(statement) <= _FEW_BITS
    smt = z3.With("smt", ctx=context, **{f"arith.nl.{part}": False for part in ("nra", "grobner", "horner")})

    def answer(goal: Any) -> Any:
        for tactic, steps in [(smt, _LINEARISED_STEPS)] + [("qfnra-nlsat", _COMPLETE_STEPS)] * small:
            solver = z3.Then("simplify", "purify-arith", "solve-eqs", tactic, ctx=context).solver()
            solver.set(rlimit=steps, timeout=_LAST_RESORT)
            if (found := solver.check(*facts, z3.Not(goal))) != z3.unknown:
                return found
        return z3.unknown

    facts = [term(hypothesis) for hypothesis in statement.of(Role.GIVEN)]
    for role, relation, _ in statement.lines:
        if role is Role.GIVEN:
            continue
        if (found := answer(term(relation))) == z3.unsat:
            facts.append(term(relation))
        elif role is Role.SHOW or not small:
            return REFUTED if found == z3.sat and role is Role.SHOW else UNKNOWN
    return CONFIRMED


def _bits(statement: Statement) -> int:
    numbers = (x for line in statement.lines for x in line.relation.atoms(sympy.Rational))
    return max((max(abs(x.p), x.q).bit_length() for x in numbers), default=0)
