"""What to mutate, and which checks should notice.

The files beside this one list the code that must be trusted. There, a mutant that no check catches needs an excuse.
Any other module of the package is a target too, tried against its own tests, and its survivors are only reported.
"""

import fnmatch
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from proofs.mutants import Mutant, mutants

_RUNS_INTERPRETED = re.compile(r"mark\.interpreted|def test_\w+\([^)]*\bkernels\b")


@dataclass
class Equivalent:
    """Mutants of one function that change no verdict. Each is named by the whole line that it changes, as changed."""

    function: str
    mutants: list[str]
    reason: str


@dataclass
class Target:
    file: str
    functions: list[str] = field(default_factory=lambda: ["*"])  # patterns; "<module>" is the code outside them
    tests: list[str] = field(default_factory=list)  # arguments for pytest; by default, the module's own tests
    lemmas: list[str] = field(default_factory=list)  # each as "file.name", in proofs/lemmas
    equivalent: list[Equivalent] = field(default_factory=list)
    must_be_trusted: bool = True

    def mutants(self, root: Path) -> list[Mutant]:
        found = mutants((root / self.file).read_text(encoding="utf-8"))
        return [mutant for mutant in found if any(fnmatch.fnmatch(mutant.function, p) for p in self.functions)]

    def excuses(self) -> set[tuple[str, str]]:
        """The function and the changed line of each mutant that may survive."""
        return {(entry.function, line) for entry in self.equivalent for line in entry.mutants}

    def pytest_arguments(self, root: Path) -> list[str]:
        """The tests to run. Where some run the kernels as plain Python, those alone, so that no mutant is compiled."""
        arguments = self.tests or [self._own_tests(root)]
        files = [root / argument for argument in arguments if argument.endswith(".py")]
        has_interpreted = any(_RUNS_INTERPRETED.search(file.read_text(encoding="utf-8")) for file in files)
        return [*arguments, "-m", "interpreted"] if has_interpreted else arguments

    def _own_tests(self, root: Path) -> str:
        """The test file that mirrors the module, or else the folder that mirrors its package."""
        module = Path(self.file)
        folder = Path("tests", *module.parts[1:-1])
        file = folder / f"test_{module.name}"
        return (file if (root / file).exists() else folder).as_posix()


def targets(root: Path) -> list[Target]:
    paths = sorted((root / "proofs" / "targets").glob("*.toml"))
    tables = [table for path in paths for table in tomllib.loads(path.read_text(encoding="utf-8"))["target"]]
    listed = [Target(**t | {"equivalent": [Equivalent(**e) for e in t.get("equivalent", [])]}) for t in tables]
    whole = {target.file for target in listed if target.functions == ["*"]}
    modules = [path.relative_to(root).as_posix() for path in sorted((root / "exactann").rglob("*.py"))]
    return listed + [Target(file, must_be_trusted=False) for file in modules if file not in whole]
