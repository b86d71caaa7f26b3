"""How long a job will take, from a sample of its own sites, so that one that is too large is refused before it starts.

Work for every pair of sites is refused by its count alone. No answer depends on an estimate.
"""

import contextlib
import math
from typing import Any

import numpy as np

from exactann.arithmetic.numbers import nearest, non_negative
from exactann.clarkson.workers import Job, run_piece
from exactann.runtime.stopwatch import stopwatch
from exactann.runtime.threads import Stopped, worker_count

MAX_SECONDS = 3600

_SAMPLE_PIECES = 32
_PIECE_SECONDS = 0.005
_SAMPLE_SECONDS = 1.0  # after which no more pieces are begun
_PATIENCE = 8  # the sample is cut short once it has had so many sites' shares of the limit
_UNITS = (("years", 365 * 86400), ("days", 86400), ("hours", 3600), ("minutes", 60))


class TooLong(ValueError):
    """The estimate is past the caller's limit."""


def afford(seconds: float, workers: int, max_seconds: Any) -> None:
    """Refuse so many seconds of work if, shared among the workers, they are past the limit."""
    cores, limit = worker_count(workers), _limit(max_seconds)
    if seconds / cores > limit:
        raise TooLong(
            f"this would take about {_spoken(seconds / cores)} on {cores} core{'s' * (cores > 1)}, which "
            f"is past the limit of {limit:,g} seconds. Raise max_seconds (--max-seconds on the command line), or use "
            "fewer points"
        )


def affordable_pace(job: Job[Any], total: int, workers: int, max_seconds: Any) -> float:
    """The seconds that one of a job's sites takes. Refuse the job if `total` such sites are past the limit."""
    patience = max(2 * _SAMPLE_SECONDS, _PATIENCE * _limit(max_seconds) * workers / total)
    starts = np.random.default_rng(0).choice(len(job), min(_SAMPLE_PIECES, len(job) // 16 + 1), replace=False)
    tried, size = 0, 1
    with stopwatch() as spent, contextlib.suppress(Stopped):
        for start in starts.tolist():
            piece = range(start, min(start + size, len(job)))
            tried += len(piece)
            run_piece(job, piece, lambda: spent() > patience)
            if spent() > _SAMPLE_SECONDS:
                break
            size = 1 + min(len(job) // (8 * _SAMPLE_PIECES), int(_PIECE_SECONDS * tried / spent()))
    pace = spent() / tried
    afford(pace * total, workers, max_seconds)
    return pace


def pair_seconds(pairs: float, d: int) -> float:
    """For pairs of sites that each need a linear program."""
    return max(pairs, 0) * (2e-3 + 1e-5 * d * d)


def _limit(max_seconds: Any) -> float:
    return math.inf if max_seconds in (math.inf, "inf") else nearest(non_negative(max_seconds, "max_seconds"))


def _spoken(seconds: float) -> str:
    name, length = next((unit for unit in _UNITS if seconds >= 2 * unit[1]), ("seconds", 1))
    return f"{float(f'{seconds / length:.2g}'):,g} {name}"
