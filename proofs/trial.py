"""Run a target's tests and lemmas on one version of its source, in a fork, in a copy of the project."""

import contextlib
import enum
import importlib
import importlib.util
import math
import multiprocessing
import os
import resource
import signal
import sys
from pathlib import Path

from proofs.targets import Target

FORK = multiprocessing.get_context("fork")

_SLOWDOWN = 5  # a mutant may take this many times the unchanged code's CPU time
_WAITING = 20  # the same for the clock, against that allowance: only a mutant that waits for ever gets there
_LEAST_WAIT = 120  # seconds, since a busy machine may hold up even a quick test
_MOST_BYTES = 3 << 30


class Outcome(enum.Enum):
    PASSED = enum.auto()
    FAILED = enum.auto()
    OUT_OF_TIME = enum.auto()


class Trial:
    def __init__(self, copy: Path, target: Target) -> None:
        self.copy, self.target, self.path = copy, target, copy / target.file
        self.original = self.path.read_text(encoding="utf-8")
        self.seconds: int | None = None  # of CPU time; there is no limit until the unchanged code has been timed
        _import_what_precedes(copy, target)
        began = _children_seconds()
        self.require_original_to_pass()
        self.seconds = max(1, math.ceil(_SLOWDOWN * (_children_seconds() - began)))

    def require_original_to_pass(self) -> None:
        if self.run(f"{self.original}\n# changed, so that compiled code is compiled afresh\n") is not Outcome.PASSED:
            raise SystemExit(f"{self.target.file}: its tests or lemmas fail with no mistake planted")

    def run(self, source: str) -> Outcome:
        _write(self.path, source)
        process = FORK.Process(target=self._judge)
        process.start()
        assert process.pid is not None
        try:
            process.join(self.seconds and max(_WAITING * self.seconds, _LEAST_WAIT))
            if process.exitcode in (None, -signal.SIGXCPU, -signal.SIGKILL):
                return Outcome.OUT_OF_TIME
            return Outcome.FAILED if process.exitcode else Outcome.PASSED
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.join()
            _write(self.path, self.original)

    def _judge(self) -> None:
        """In a fork: run the checks, and exit with 0 if they all pass."""
        os.setsid()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if self.seconds is not None:
            resource.setrlimit(resource.RLIMIT_CPU, (self.seconds, self.seconds))
            resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        os.chdir(self.copy)
        os.environ["PYTHONPATH"] = str(self.copy)
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # plugins take longer to start than most tests to run
        report = "short" if self.seconds is None else "no"
        _run_pytest([f"--tb={report}", *self.target.pytest_arguments(self.copy)])
        for lemma in self.target.lemmas:
            _check_lemma(lemma)


def _import_what_precedes(copy: Path, target: Target) -> None:
    """Of the project's modules, hold only some that cannot depend on the target. A fork imports the others afresh."""
    for name in _modules_in(copy):
        del sys.modules[name]
    module = target.file.removesuffix(".py").replace("/", ".")
    importlib.import_module(module)
    loaded = _modules_in(copy)  # in the order in which their imports ended
    for name in loaded[loaded.index(module) :]:
        del sys.modules[name]
        package, _, attribute = name.rpartition(".")
        if package in sys.modules:
            vars(sys.modules[package]).pop(attribute, None)


def _modules_in(copy: Path) -> list[str]:
    packages = {path.stem for path in copy.iterdir()}
    return [name for name in sys.modules if name.partition(".")[0] in packages]


def _write(path: Path, source: str) -> None:
    path.write_text(source, encoding="utf-8")
    Path(importlib.util.cache_from_source(str(path))).unlink(missing_ok=True)  # its stamp is too coarse to notice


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
