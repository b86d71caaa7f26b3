"""Checks one lemma. A verdict is `ok` only if the checker accepted it."""

from collections.abc import Iterator
from typing import NamedTuple

from exactann.lemmas.checker import Proof, Unproved, check
from exactann.lemmas.confirm import CONFIRMED, REFUTED, UNKNOWN, confirm
from exactann.lemmas.finder import find
from exactann.lemmas.language import Counterexample, Lemma


class Verdict(NamedTuple):
    ok: bool
    status: str
    method: str
    z3: str


def identities(proofs: list[Proof] | tuple[Proof, ...]) -> Iterator[Proof]:
    for proof in proofs:
        yield from identities(proof.steps)
        yield proof


def prove(item: Lemma | Counterexample, second_opinion: bool = True) -> Verdict:
    if isinstance(item, Counterexample):
        results = list(item.comparisons())
        ok = bool(results) and all(results)
        return Verdict(ok, "refutes the claim" if ok else "FAILED", "exact arithmetic", "")
    statements = list(item.statements())
    answers = {confirm(statement) for statement in statements if second_opinion}
    z3 = next((answer for answer in (REFUTED, UNKNOWN, CONFIRMED) if answer in answers), "")
    try:
        count = sum(1 for statement in statements for _ in identities(check(statement, find)))
    except Unproved as error:
        return Verdict(False, "FAILED", str(error), z3)
    if z3 == REFUTED:
        return Verdict(False, "FAILED", "the checker and z3 disagree", z3)
    return Verdict(True, f"proved for {item.scope}", f"{count} {'identity' if count == 1 else 'identities'}", z3)
