"""Plant one mistake at a time in the code that decides, and see that a test or a lemma notices.

    python -m proofs.mutate [-j JOBS] [NAME …]

The files in proofs/targets list the code to change, and the mutants that change no verdict; `Target` says what each key
means. A NAME keeps the mutants whose "file:function" contains it. The status is 1 if a mutant survives unexplained, or
an explanation fits no survivor. The work is done in a copy of the project, and needs `fork`.
"""

import argparse
import contextlib
import fnmatch
import functools
import gc
import importlib
import importlib.util
import math
import multiprocessing
import os
import resource
import shutil
import signal
import sys
import tempfile
import tomllib
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from ctypes import c_int
from dataclasses import dataclass, field
from pathlib import Path

from proofs.mutants import Mutant, mutants

ROOT = Path(__file__).parents[1]

PRELOADED = ("pytest", "hypothesis", "numpy", "numba", "scipy.spatial", "scipy.optimize", "sympy", "z3", "pandas")
_SLOWDOWN = 5  # past this many times the unchanged code's CPU time, a mutant counts as caught
_WAITING = 20  # the same for the clock, against that allowance: only a mutant that waits for ever gets there
_LEAST_WAIT = 120  # seconds, since a busy machine may hold up even a quick test
_MOST_BYTES = 4 << 30
_FORK = multiprocessing.get_context("fork")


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


def main(arguments: Sequence[str] | None = None, root: Path = ROOT) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", metavar="NAME", nargs="*", default=[""])
    parser.add_argument("-j", "--jobs", type=int, default=1, help="how many targets to try at once")
    options = parser.parse_args(arguments)
    for module in PRELOADED:  # each mutant is tried in a fork, which then need not import them
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
    gc.freeze()
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(options.jobs, _FORK) as pool:
        try_target = functools.partial(_try_target, root, Path(folder), options.names)
        counts = sum(pool.map(try_target, targets(root)), Counter[str]())
    if not counts:
        parser.error("no target has that name")
    print(", ".join(f"{counts[kind]} {kind}" for kind in ("caught", "equivalent", "survived", "needless explanations")))
    return 1 if counts["survived"] or counts["needless explanations"] else 0


@functools.cache
def _own_copy(root: Path, folder: Path) -> Path:
    """A copy of the project for this process alone, which it imports from."""
    copy = shutil.copytree(root, folder / str(os.getpid()), ignore=shutil.ignore_patterns(".*", "coq"))
    sys.path.insert(0, str(copy))
    sys.dont_write_bytecode = False
    return copy


def _try_target(root: Path, folder: Path, names: list[str], target: Target) -> Counter[str]:
    copy = _own_copy(root, folder)
    chosen = [m for m in target.mutants(copy) if any(name in f"{target.file}:{m.function}" for name in names)]
    return _try_all(copy, target, chosen) if chosen else Counter()


def _try_all(copy: Path, target: Target, chosen: list[Mutant]) -> Counter[str]:
    path = copy / target.file
    first_check = _FORK.RawValue(c_int)  # the one that caught the last mutant, which the next is usually like
    _import_what_precedes(copy, target)
    original, began = path.read_text(encoding="utf-8"), _children_seconds()
    unchanged = f"{original}\n# changed, so that compiled code is compiled afresh\n"
    if not _passes(copy, target, unchanged, None, first_check):
        raise SystemExit(f"{target.file}: its tests or lemmas fail with no mistake planted")
    seconds = max(1, math.ceil(_SLOWDOWN * (_children_seconds() - began)))
    functions = {mutant.function for mutant in chosen}
    unused = {(e.function, text) for e in target.equivalent for text in e.mutants if e.function in functions}
    counts: Counter[str] = Counter()
    for mutant in chosen:
        if not _passes(copy, target, mutant.source, seconds, first_check):
            counts["caught"] += 1
        elif explanations := target.explanations(mutant):
            counts["equivalent"] += 1
            unused -= explanations
        else:
            counts["survived"] += 1
            place = f"{target.file}:{mutant.line_number}"
            print(f"{place}: survived in {mutant.function}\n  - {mutant.before}\n  + {mutant.after}", flush=True)
    _write(path, original)
    for function, text in sorted(unused):
        counts["needless explanations"] += 1
        print(f"{target.file}: no survivor in {function} has {text!r}")
    print(f"{target.file}: {counts['caught']} of {len(chosen)} caught", flush=True)
    return counts


def _import_what_precedes(copy: Path, target: Target) -> None:
    """Of the project's modules, hold only some that cannot depend on the target. A fork imports the others afresh."""
    for name in _modules_in(copy):
        del sys.modules[name]
    if not target.plain_tests:
        return
    module = target.file.removesuffix(".py").replace("/", ".")
    for name in (module, *target.plain_tests):  # the tests too, for the libraries that they import
        importlib.import_module(name)
    loaded = _modules_in(copy)  # in the order in which their imports ended
    for name in loaded[loaded.index(module) :]:
        del sys.modules[name]
        package, _, attribute = name.rpartition(".")
        if package in sys.modules:
            vars(sys.modules[package]).pop(attribute, None)


def _modules_in(copy: Path) -> list[str]:
    packages = {path.name for path in copy.iterdir() if path.is_dir()}
    return [name for name in sys.modules if name.partition(".")[0] in packages]


def _passes(copy: Path, target: Target, source: str, seconds: int | None, first_check: c_int) -> bool:
    _write(copy / target.file, source)
    process = _FORK.Process(target=_judge, args=(copy, target, seconds, first_check))
    process.start()
    assert process.pid is not None
    try:
        process.join(seconds and max(_WAITING * seconds, _LEAST_WAIT))
        if process.exitcode is None:
            print(f"{target.file}: a mutant was still waiting, and counts as caught; on a busy machine, try again")
        return process.exitcode == 0
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.join()


def _write(path: Path, source: str) -> None:
    path.write_text(source, encoding="utf-8")
    Path(importlib.util.cache_from_source(str(path))).unlink(missing_ok=True)  # its stamp is too coarse to notice


def _judge(copy: Path, target: Target, seconds: int | None, first_check: c_int) -> None:
    """In a fork: run the target's lemmas and tests on the copy, and exit with 0 if they all pass."""
    os.setsid()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if seconds is not None:
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    os.chdir(copy)
    os.environ["PYTHONPATH"] = str(copy)
    checks = _checks(target, report="short" if seconds is None else "no")
    first = first_check.value
    for i in [*range(first, len(checks)), *range(first)]:
        first_check.value = i
        checks[i]()
    first_check.value = first


def _checks(target: Target, report: str) -> list[Callable[[], None]]:
    modules = [importlib.import_module(module) for module in target.plain_tests]
    checks = [test for module in modules for name, test in vars(module).items() if name.startswith("test_")]
    checks += [functools.partial(_check_lemma, lemma) for lemma in target.lemmas]
    if target.tests:
        checks.append(functools.partial(_run_pytest, [f"--tb={report}", *target.tests]))
    return checks


def _check_lemma(lemma: str) -> None:
    file, name = lemma.split(".")
    item = getattr(importlib.import_module(f"proofs.lemmas.{file}"), name)
    if not importlib.import_module("proofs.runner").judge(item, second_opinion=False).ok:
        sys.exit(f"{lemma} fails")


def _run_pytest(arguments: list[str]) -> None:
    import pytest

    if status := pytest.main(["-x", "-qq", "--disable-warnings", "-p", "no:cacheprovider", *arguments]):
        sys.exit(status)


def _children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


if __name__ == "__main__":
    sys.exit(main())
