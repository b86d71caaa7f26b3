"""Finds the project's lemmas and counterexamples, and judges each. One that crashes has failed."""

import importlib
import inspect
import pkgutil
from types import ModuleType

from exactann.lemmas import Lemma, Statement, Verdict, lemma, prove
from exactann.lemmas.verdict import FAILED, crashed
from proofs import corrections, lemmas, paths
from proofs.corrections import Counterexample

Item = Lemma | Counterexample


def topics() -> list[ModuleType]:
    return [_imported(f"proofs.lemmas.{found.name}") for found in pkgutil.iter_modules(lemmas.__path__)]


def _imported(name: str) -> ModuleType:
    """A file that cannot be imported stands as one lemma of its name, which fails."""
    try:
        return importlib.import_module(name)
    except Exception:

        @lemma()
        def importing(p: Statement) -> None:
            """The file can be imported."""
            importlib.import_module(name)

        stand_in = ModuleType(name)
        setattr(stand_in, name, importing)
        return stand_in


def contents(module: ModuleType) -> dict[str, Item]:
    return {name: item for name, item in vars(module).items() if isinstance(item, Item)}


def catalogue() -> dict[str, Item]:
    return {name: item for module in [*topics(), corrections] for name, item in contents(module).items()}


def words(item: Item) -> str:
    function = item.write if isinstance(item, Lemma) else item.comparisons
    return " ".join((inspect.getdoc(function) or "").split())


def judge(item: Item, second_opinion: bool = True) -> Verdict:
    """`prove`, and then the check that the lemma's cases take every path of the kernels that it runs."""
    try:
        return _judge_lemma(item, second_opinion) if isinstance(item, Lemma) else _judge_counterexample(item)
    except (Exception, SystemExit) as error:
        return crashed(error)


def _judge_lemma(item: Lemma, second_opinion: bool) -> Verdict:
    verdict = prove(item, second_opinion)
    if not verdict.ok:
        return verdict
    if path := paths.uncovered(item):
        return Verdict(False, FAILED, f"no case takes the path on which {path}", verdict.z3)
    if reason := paths.waiver(item):
        return verdict._replace(method=f"{verdict.method}; its own paths only: {reason}")
    return verdict


def _judge_counterexample(item: Counterexample) -> Verdict:
    results = list(item.comparisons())
    ok = bool(results) and all(results)
    return Verdict(ok, "refutes the claim" if ok else FAILED, "exact arithmetic")
