"""One cell of a table, and how it is timed."""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks.measure import race

OURS = "ours"
_SECONDS = 1.5  # the rounds of a job take about this long, unless one round takes longer
_MOST_ROUNDS = 9


class Job(NamedTuple):
    row: str
    column: str
    prepare: Callable[[], dict[str, Callable]]  # does what is not timed, and gives our call and each peer's by name


class Result(NamedTuple):
    job: Job
    peer: str  # the fastest
    speed: float  # its time over ours


def timed(job):
    """The first round may compile. It also shows which peers are far behind the best, and they run no more."""
    calls = job.prepare()
    first = race(calls, rounds=1)
    best = min(time for name, time in first.items() if name != OURS)
    calls = {name: call for name, call in calls.items() if name == OURS or first[name] < 2 * best}
    rounds = min(_MOST_ROUNDS, max(1, int(_SECONDS / best / len(calls))))
    times = {name: min(time, first[name]) for name, time in race(calls, rounds, collect=best > 0.05).items()}
    ours = times.pop(OURS)
    peer = min(times, key=times.get)
    return Result(job, peer, times[peer] / ours)


def each(call, parts):
    """A loop of calls, one for each part."""

    def loop():
        for part in parts:
            call(part)

    return loop
