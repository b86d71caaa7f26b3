"""Checks that a lemma's cases take every path through the kernels that it runs.

A case follows the branches that its point takes, and their conditions become hypotheses. So each comparison is also
forced the other way, and the lemma is run again. Every path from there must be taken by another case, or be
impossible, or write the very same statement, or meet an `assume` that is false on it.
"""

from typing import Any, NamedTuple

from exactann.lemmas import Lemma, Statement
from exactann.lemmas.solver import contradictory


class Branch(NamedTuple):
    """One comparison in the source, and how it came out. A fixed one compares two numbers."""

    place: str
    outcome: bool
    fixed: bool = False

    def flipped(self) -> "Branch":
        return self._replace(outcome=not self.outcome)


Path = list[Branch]


class _Paused(Exception):
    """A forced run has reached a comparison that its path does not decide."""


class Excluded(Exception):
    """The lemma says nothing of this path."""


class Trial(Statement):
    """A statement that records its path. Its comparisons follow the point, or else the forced path."""

    def __init__(self, forced: Path | None = None) -> None:
        super().__init__()
        self.forced = forced
        self.path: Path = []
        self.waiver = ""  # why its paths are not to be checked
        self.lines_when_forced = self.lines

    def decide(self, branch: Branch) -> bool:
        if self.forced is not None and len(self.path) < len(self.forced):
            branch = self.forced[len(self.path)]
        elif self.forced is not None and not branch.fixed:
            raise _Paused(branch)
        self.path.append(branch)
        return branch.outcome

    def decided(self) -> None:
        """The latest branch's hypotheses have been written."""
        if self.forced is not None and len(self.path) == len(self.forced):
            self.lines_when_forced = self.lines


def _route(path: Path) -> list[tuple[str, bool]]:
    return [(branch.place, branch.outcome) for branch in path]


def _text(statement: Statement) -> list[str]:
    return [f"{line.role.value} {line.relation}" for line in statement.lines]


class _Explorer:
    def __init__(self, lemma: Lemma) -> None:
        self.lemma = lemma
        self.cases = [Trial() for _ in lemma.arguments()]
        for case, arguments in zip(self.cases, lemma.arguments(), strict=True):
            lemma.write(case, *arguments)

    def missing(self, arguments: tuple[Any, ...], start: Path) -> Path | None:
        """A path that begins so and that nothing accounts for."""
        trial = Trial(start)
        try:
            self.lemma.write(trial, *arguments)
        except Excluded:
            return None
        except _Paused as pause:
            (branch,) = pause.args
            onwards = (self.missing(arguments, [*trial.path, way]) for way in (branch, branch.flipped()))
            path = next(filter(None, onwards), None)
        except Exception:  # the lemma's own text does not fit this path
            path = trial.path
        else:
            path = None if any(_text(trial) == _text(case) for case in self.cases) else trial.path
        if path is None or any(_route(path) == _route(case.path) for case in self.cases):
            return None
        return None if contradictory(trial.lines_when_forced) else path


def waiver(lemma: Lemma) -> str:
    """The reason that a lemma gives for leaving its paths unchecked, if it does."""
    return next((case.waiver for case in _Explorer(lemma).cases if case.waiver), "")


def uncovered(lemma: Lemma) -> str:
    """A path that the lemma leaves out without saying so, in words; or nothing."""
    explorer = _Explorer(lemma)
    for case, arguments in zip(explorer.cases, lemma.arguments(), strict=True):
        for position, branch in enumerate(case.path):
            if branch.fixed or case.waiver:
                continue
            if path := explorer.missing(arguments, [*case.path[:position], branch.flipped()]):
                return ", ".join(f"{step.place} is {step.outcome}" for step in path)
    return ""
