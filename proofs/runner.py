"""Finds every lemma and counterexample, and checks one. A verdict is `ok` only if the checker accepted it."""

import importlib
import inspect
import pkgutil
from collections.abc import Iterator
from types import ModuleType
from typing import NamedTuple

from proofs import corrections, lemmas
from proofs.checker import Proof, Unproved, check
from proofs.confirm import CONFIRMED, REFUTED, UNKNOWN, confirm
from proofs.finder import find
from proofs.language import Counterexample, Lemma


class Verdict(NamedTuple):
    ok: bool
    status: str
    method: str
    z3: str


def topics() -> list[ModuleType]:
    return [importlib.import_module(f"proofs.lemmas.{found.name}") for found in pkgutil.iter_modules(lemmas.__path__)]


def contents(module: ModuleType) -> dict[str, Lemma | Counterexample]:
    return {name: item for name, item in vars(module).items() if isinstance(item, Lemma | Counterexample)}


def catalogue() -> dict[str, Lemma | Counterexample]:
    return {name: item for module in [*topics(), corrections] for name, item in contents(module).items()}


def words(item: Lemma | Counterexample) -> str:
    return " ".join((inspect.getdoc(item[0]) or "").split())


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
