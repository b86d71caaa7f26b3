"""The files beside this one list the code to mutate, its checks, and the mutants that change no verdict."""

import fnmatch
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from proofs.mutants import Mutant, mutants


@dataclass
class Equivalent:
    """Each text names the mutants of this function that put it into a line."""

    function: str
    mutants: list[str]
    reason: str


@dataclass
class Target:
    file: str
    functions: list[str] = field(default_factory=lambda: ["*"])  # patterns; "<module>" is the code outside them
    plain_tests: list[str] = field(default_factory=list)  # modules whose tests need no pytest, which is slow to start
    lemmas: list[str] = field(default_factory=list)  # each as "file.name", in proofs/lemmas
    tests: list[str] = field(default_factory=list)  # arguments for pytest, the quickest first
    equivalent: list[Equivalent] = field(default_factory=list)

    def mutants(self, root: Path) -> list[Mutant]:
        found = list(mutants((root / self.file).read_text(encoding="utf-8")))
        for pattern in self.functions:
            if not fnmatch.filter([mutant.function for mutant in found], pattern):
                raise ValueError(f"{self.file}: there is nothing to change in {pattern}")
        return [mutant for mutant in found if any(fnmatch.fnmatch(mutant.function, p) for p in self.functions)]

    def explanations(self, mutant: Mutant) -> set[tuple[str, str]]:
        return {
            (entry.function, text)
            for entry in self.equivalent
            for text in entry.mutants
            if entry.function == mutant.function and text in mutant.after and text not in mutant.before
        }


def targets(root: Path) -> list[Target]:
    paths = sorted((root / "proofs" / "targets").glob("*.toml"))
    tables = [table for path in paths for table in tomllib.loads(path.read_text(encoding="utf-8"))["target"]]
    return [
        Target(**table | {"equivalent": [Equivalent(**e) for e in table.get("equivalent", [])]}) for table in tables
    ]
