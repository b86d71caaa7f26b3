"""Checks one lemma. It is proved only if the checker accepts it, and refuted only by exact values that break it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from exactann.lemmas.checker import Checked, Divisor, Fact, IdentityProof, Polynomial, Unproved, check
from exactann.lemmas.counterexamples import refute
from exactann.lemmas.expressions import LemmaError
from exactann.lemmas.finder import find
from exactann.lemmas.guesses import vector_facts
from exactann.lemmas.language import Lemma, Role, Statement, lemma
from exactann.lemmas.roots import find_by_squaring, may_help
from exactann.lemmas.solver import CONFIRMED, REFUTED, UNKNOWN, confirm
from exactann.lemmas.vectors import Vector

FAILED = "FAILED"

# What Python, NumPy and SymPy say when a function such as `sin` is missing, or is given an expression.
_UNKNOWN_FUNCTION = re.compile(r"\b(a?sin|a?cos|a?tan|exp|log|sqrt)\b|not Expression|not 'Expression'|SympifyError")
_WHAT_TO_WRITE = (
    'Write a root as p.root(x), and a cosine and a sine as cos, sin = p.angle("t"). For any other function, such as '
    "log or exp, declare a variable, and state its polynomial bounds with p.given"
)


class LemmaVerdict(NamedTuple):
    """What `prove` found. It is true just when `ok` is.

    Attributes
    ----------
    ok : bool
        Whether the lemma is proved.
    status : str
        "proved for" and the lemma's scope; "refuted"; or "FAILED", which says nothing of the lemma's truth.
    method : str
        How many identities prove it, what the counterexample breaks, or why it failed.
    z3 : str
        The second opinion: "confirmed", "unknown" or "refuted". It is empty if z3 was not asked.
    counterexample : dict or None
        For a refuted lemma, each declared name's value: a `Fraction`, or a tuple of them for a vector. Roots and
        norms follow from those, and are left out.
    """

    ok: bool
    status: str
    method: str
    z3: str = ""
    counterexample: dict[str, Any] | None = None

    def __bool__(self) -> bool:
        return self.ok


class _Search:
    """A direct proof is sought first, then one with the facts about vectors, and last one that squares both sides."""

    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self.has_vector_facts = not statement.spaces

    def recall(self, statement: Statement, gap: Polynomial) -> list[tuple[Vector, ...]]:
        self.has_vector_facts = True
        return vector_facts(statement, gap)

    def find(self, facts: Sequence[Fact], goal: Fact, hints: Sequence[Any]) -> IdentityProof:
        try:
            return find(facts, goal, hints)
        except Unproved:
            if not (self.has_vector_facts and may_help(self.statement, facts)):
                raise
        return find_by_squaring(self.statement, facts, goal, hints)


def derivation(statement: Statement) -> list[Divisor | Checked]:
    """The verified proof of every divisor and line, in order; or `Unproved`."""
    search = _Search(statement)
    return check(statement, search.find, search.recall)


def identities(proofs: Iterable[IdentityProof]) -> Iterator[IdentityProof]:
    """These proofs and all their steps."""
    for proof in proofs:
        yield from identities(proof.steps)
        yield proof


def crashed(error: BaseException) -> LemmaVerdict:
    if isinstance(error, LemmaError):
        return LemmaVerdict(False, FAILED, str(error))
    reason = f"{type(error).__name__}: {error}"
    return LemmaVerdict(False, FAILED, f"{reason}. {_WHAT_TO_WRITE}" if _UNKNOWN_FUNCTION.search(reason) else reason)


def prove(item: Lemma | Callable[[Statement], None], second_opinion: bool = True) -> LemmaVerdict:
    """Prove a lemma, or look for a counterexample.

    Parameters
    ----------
    item : Lemma or callable
        A function marked with `lemma`, or a plain function of `p`. If it raises an exception, it has failed.
    second_opinion : bool, optional
        Whether to ask z3. Without it, the only counterexample tried is the declared point.

    Returns
    -------
    Verdict

    Examples
    --------
    >>> def means(p):
    ...     x, y = p.real(x=1, y=2)
    ...     p.show(2 * x * y <= x**2 + y**2)
    >>> prove(means).status
    'proved for all d'
    >>> prove(lambda p: p.show(p.real(x=0) != 0)).counterexample
    {'x': Fraction(0, 1)}
    """
    if not isinstance(item, Lemma):
        item = lemma()(item)
    try:
        return _judge(list(item.statements()), item.scope, second_opinion)
    except (Exception, SystemExit) as error:
        return crashed(error)


def _judge(statements: list[Statement], scope: str, second_opinion: bool) -> LemmaVerdict:
    records = []
    for statement in statements:
        try:
            records.append(derivation(statement))
        except Unproved as error:
            return _unproved(statements[len(records) :], str(error), second_opinion)
    opinion = ""
    if second_opinion:
        answers = [confirm([entry.line for entry in record if isinstance(entry, Checked)]) for record in records]
        opinion = min(answers, key=[REFUTED, UNKNOWN, CONFIRMED].index)
    if opinion == REFUTED:
        return LemmaVerdict(False, FAILED, "the checker and z3 disagree", opinion)
    count = sum(1 for record in records for entry in record for _ in identities(entry.proofs))
    return LemmaVerdict(True, f"proved for {scope}", f"{count} {'identity' if count == 1 else 'identities'}", opinion)


def _unproved(statements: list[Statement], reason: str, second_opinion: bool) -> LemmaVerdict:
    for statement in statements:
        if found := refute(statement, search=second_opinion):
            where = ", ".join(f"{name} = {_shown(value)}" for name, value in found.values.items())
            method = f"{found.conclusion} is false" + (f" at {where}" if where else "")
            return LemmaVerdict(False, "refuted", method, REFUTED if second_opinion else "", found.values)
    if not second_opinion:
        return LemmaVerdict(False, FAILED, reason)
    answers = [confirm(statement.lines) if statement.of(Role.SHOW) else UNKNOWN for statement in statements]
    true = set(answers) == {CONFIRMED}
    if any(reason.endswith(f": {conclusion}") for conclusion in statements[0].of(Role.SHOW)):
        reason += "; z3 finds it true, so a hint may be missing" if true else "; no counterexample was found either"
    return LemmaVerdict(False, FAILED, reason, CONFIRMED if true else UNKNOWN)


def _shown(value: Any) -> str:
    return f"({', '.join(map(str, value))})" if isinstance(value, tuple) else str(value)
