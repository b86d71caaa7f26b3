"""Find a failing case and make it small.

The search for a failure goes on until one is obvious, and the most severe is kept. Shrinking is then greedy: a *move*
offers simpler cases, such as those with fewer points, and the first that still fails takes the old one's place. It
must fail with the same type of error, and no less severely, so a gross failure never shrinks into a rounding error.
Last, `raise_with_test` prints the shrunk case as a test that the user can paste.
"""

import contextlib
import itertools
import math
import textwrap
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, NoReturn, TypeVar

import numpy as np

from exactann.search.api import knn
from exactann.testing.cases import Case, MetricSpace
from exactann.testing.contracts import Severity, WrongAnswer
from exactann.testing.sandbox import Hang, Sandbox

_MOST_TRIES = 3000
_MOST_SECONDS = 20
_MORE_FAILURES = 2  # that are shrunk besides the first, since shrinking can stall
_MORE_CASES = 60  # among which those are sought

AnyCase = TypeVar("AnyCase")
Move = Callable[[AnyCase], Iterable[AnyCase]]  # from a case to simpler ones


@dataclass(frozen=True)
class Failure(Generic[AnyCase]):
    case: AnyCase
    error: Exception
    repeats: bool = True  # whether the case failed again when it was run once more, in a new process if isolated

    @property
    def severity(self) -> Severity:
        """An exception, a crash or a hang is always obvious."""
        return self.error.severity if isinstance(self.error, WrongAnswer) else Severity.OBVIOUS

    def reproduces(self, other: "Failure") -> bool:
        """Whether this is a failure of the other's kind, and at least as severe."""
        return type(self.error) is type(other.error) and self.severity >= other.severity

    def __str__(self) -> str:
        if isinstance(self.error, AssertionError):
            lines = [str(self.error), *getattr(self.error, "__notes__", [])]
        else:
            lines = ["".join(traceback.format_exception_only(self.error)).rstrip()]
        if not self.repeats:
            lines.append("Run again, this case did not fail so. Look for state left by earlier calls, or for a race.")
        return "\n".join(lines)


def shrunk_failure(
    judge: Callable[[AnyCase], None], cases: Iterable[AnyCase], moves: Sequence[Move], function: Callable[..., Any]
) -> Failure[AnyCase] | None:
    """The most severe failure of `judge` on these cases, shrunk. `function` is the one that `judge` tests."""

    def attempt(case: AnyCase) -> Failure[AnyCase] | None:
        try:
            judge(case)
        except Exception as error:
            return Failure(case, error)
        return None

    sandbox = function if isinstance(function, Sandbox) else None
    cases = iter(cases)
    found = _most_severe(filter(None, map(attempt, cases)))
    if not found:
        return None
    first, shrinker = found[0], _Shrinker(attempt, moves)
    is_hang = isinstance(first.error, Hang)
    with _short_timeout(sandbox) if sandbox and is_hang else contextlib.nullcontext():
        later = shrinker.reproductions(first, itertools.islice(cases, _MORE_CASES))
        shrunk = map(shrinker.shrink, itertools.islice(itertools.chain(found, later), 1 + _MORE_FAILURES))
        small = min(shrunk, key=lambda failure: (-failure.severity, failure.case.size))
    for failure in [first] if small is first else [small, first]:
        if sandbox:
            sandbox.close()
        if (again := attempt(failure.case)) and again.reproduces(failure):
            return again
    return replace(first if is_hang else small, repeats=False)


def _most_severe(failures: Iterable[Failure]) -> list[Failure]:
    """The first few of the greatest severity. Nothing is read past an obvious failure."""
    worst: list[Failure] = []
    for failure in failures:
        if failure.severity == Severity.OBVIOUS:
            return [failure]
        if not worst or failure.severity > worst[0].severity:
            worst = [failure]
        elif failure.reproduces(worst[0]) and len(worst) <= _MORE_FAILURES:
            worst.append(failure)
    return worst


class _Shrinker:
    """Tries cases until `_MOST_TRIES` or `_MOST_SECONDS` are used up."""

    def __init__(self, attempt: Callable[[Any], Failure | None], moves: Sequence[Move]) -> None:
        self._attempt, self._moves = attempt, moves
        self._tries = itertools.count()
        self._deadline = time.monotonic() + _MOST_SECONDS

    def reproductions(self, failure: Failure, cases: Iterable[Any]) -> Iterator[Failure]:
        for case in cases:
            if next(self._tries) >= _MOST_TRIES or time.monotonic() >= self._deadline:
                return
            if (again := self._attempt(case)) and again.reproduces(failure):
                yield again

    def shrink(self, failure: Failure) -> Failure:
        """Make each move for as long as the case still fails, until none helps."""
        while True:
            before = failure
            for move in self._moves:
                while smaller := next(self.reproductions(failure, move(failure.case)), None):
                    failure = smaller
            if failure is before:
                return failure


@contextlib.contextmanager
def _short_timeout(sandbox: Sandbox) -> Iterator[None]:
    """Each step in shrinking a hang costs the whole limit, so wait only a few times as long as any answer took."""
    limit = sandbox.timeout
    sandbox.timeout = min(limit, 1 if sandbox.slowest is None else max(0.25, 4 * sandbox.slowest))
    try:
        yield
    finally:
        sandbox.timeout = limit


@dataclass(frozen=True)
class SearchMoves:
    """The moves that simplify a search. They stay within the dimensions and the space that the check was given."""

    space: MetricSpace
    dimensions: Sequence[int]

    def all(self) -> list[Move]:
        return [self.lower_k, self.fewer_queries, self.fewer_axes, self.fewer_points, self.shorter_coordinates]

    def fewer_queries(self, case: Case) -> Iterator[Case]:
        return (replace(case, queries=case.queries[kept]) for kept in _without_runs(len(case.queries)))

    def lower_k(self, case: Case) -> Iterator[Case]:
        if case.k is not None:
            lower = {1, 2} | {case.k - (case.k >> shift) for shift in range(1, case.k.bit_length())}
            yield from (replace(case, k=k) for k in sorted(lower) if k < case.k)

    def fewer_axes(self, case: Case) -> Iterator[Case]:
        """The first axes alone, or the last."""
        for d in self.dimensions:
            for kept in (slice(d), slice(-d, None)) if d < case.points.shape[1] else ():
                points, queries = case.points[:, kept], case.queries[:, kept]
                if self.space.contains(points) and self.space.contains(queries):
                    yield replace(case, points=points, queries=queries)

    def fewer_points(self, case: Case) -> Iterator[Case]:
        """k exceeds n by no more than it did, so that a wrong answer does not become a fault in the padding."""
        n = len(case.points)
        order = knn(case.points, case.queries[:1], n, workers=1, **self.space.options)[1][0]

        def balls(counts: Iterable[int]) -> Iterator[np.ndarray]:
            """The points nearest to the first query. They keep any split of a tree that passes close to it."""
            return (np.sort(order[:count]) for count in counts if count < n)

        just_past_a_leaf = [1, *(2**power + 1 for power in range(n.bit_length()))]
        for kept in itertools.chain(balls(just_past_a_leaf), _without_runs(n), balls(range(4, 64))):
            k = case.k and min(case.k, len(kept) + max(0, case.k - n))
            yield replace(case, points=case.points[kept], k=k)

    def shorter_coordinates(self, case: Case) -> Iterator[Case]:
        """Set a whole axis to zero, or else give one of the first coordinates fewer digits."""
        n = len(case.points)
        both = np.vstack([case.points, case.queries])
        changes: list[tuple[tuple, float]] = [(np.s_[:, axis], 0) for axis in np.flatnonzero(both.any(axis=0))]
        for place in map(tuple, np.argwhere(both)[:32]):
            changes += [(place, value) for value in shorter_numbers(both[place])]
        for place, value in changes:
            changed = both.copy()
            changed[place] = value
            if self.space.contains(changed):
                yield replace(case, points=changed[:n], queries=changed[n:])


def _without_runs(count: int) -> Iterator[np.ndarray]:
    """range(count) without a half, then without a quarter, and so on; never empty."""
    size = count // 2
    while size:
        for start in range(0, count, size):
            yield np.delete(np.arange(count), slice(start, start + size))
        size //= 2


def shorter_numbers(value: Any) -> Iterator[float]:
    """Zero, and then the value with fewer digits."""
    if value:
        yield 0
    if value.dtype.kind == "f":
        for digits in (1, 3):
            rounded = float(f"{value:.{digits}g}")
            if abs(rounded) <= float(np.finfo(value.dtype).max) and value.dtype.type(rounded) != value:
                yield rounded


def raise_with_test(
    failure: Failure, subject: str, function: Callable, assertion: str, arrays: dict[str, np.ndarray], rest: list[str]
) -> NoReturn:
    """The test defines `arrays`, and calls `assertion` on the function and the `rest` of its arguments."""
    __tracebackhide__ = True
    name = getattr(function, "__qualname__", "")
    if not name.isidentifier() or name in (*arrays, "np"):
        name = subject
    body = [
        "import numpy as np",
        f"from exactann.testing import {assertion}",
        "",
        *(f"{label} = {_literal(array)}" for label, array in arrays.items()),
        f"{assertion}({', '.join([name, *rest])})",
    ]
    family = failure.case.family
    test = f"def test_{family}():\n" + textwrap.indent("\n".join(body), "    ")
    raise AssertionError(
        f"The {subject} fails on the family {family!r}.\n{failure}\n\nPaste this test beside the {subject}:\n\n{test}\n"
    ) from (None if isinstance(failure.error, AssertionError) else failure.error)


def keywords(options: dict[str, Any]) -> list[str]:
    return [f"{name}={_source(value)}" for name, value in options.items()]


def _source(value: Any) -> str:
    """Rationals become strings, which every call takes exactly."""
    if isinstance(value, list):
        return f"[{', '.join(map(_source, value))}]"
    if isinstance(value, float | np.floating):
        return "np.inf" if value == math.inf else repr(float(value))
    return repr(value if isinstance(value, int | str) else str(value))


def _literal(array: np.ndarray) -> str:
    """Source text that gives the array back to the bit."""
    if not array.ndim:
        return repr(array.item())
    rows = repr(array.tolist())
    if len(rows) > 72:
        rows = "[\n" + "".join(f"    {row!r},\n" for row in array.tolist()) + "]"
    return f"np.array({rows}, dtype=np.{array.dtype.name})"
