"""Finds the project's lemmas and counterexamples."""

import importlib
import inspect
import pkgutil
from types import ModuleType

from exactann.lemmas.language import Counterexample, Lemma
from proofs import corrections, lemmas


def topics() -> list[ModuleType]:
    return [importlib.import_module(f"proofs.lemmas.{found.name}") for found in pkgutil.iter_modules(lemmas.__path__)]


def contents(module: ModuleType) -> dict[str, Lemma | Counterexample]:
    return {name: item for name, item in vars(module).items() if isinstance(item, Lemma | Counterexample)}


def catalogue() -> dict[str, Lemma | Counterexample]:
    return {name: item for module in [*topics(), corrections] for name, item in contents(module).items()}


def words(item: Lemma | Counterexample) -> str:
    return " ".join((inspect.getdoc(item[0]) or "").split())
