"""How long a job will take, from a sample of its own sites, so that one that is too large is refused before it starts.

Where one site alone could take hours, a count of its steps refuses the job first. No answer depends on these.
"""

import math
import time
from typing import Any

import numpy as np
from gmpy2 import mpq
from numba.core import event

from exactann.arithmetic.numbers import nearest, non_negative
from exactann.clarkson.formulas import default_step, slice_gap, slice_ratio
from exactann.clarkson.slices import cells
from exactann.clarkson.workers import Job, Stopped, run_piece
from exactann.predicates.formulas import alpha
from exactann.runtime.threads import worker_count

MAX_SECONDS = 3600

_SAMPLE = 32
_SAMPLE_SECONDS = 1.0  # after which no more sites are begun
_PATIENCE = 4  # a site is given up once it has had so many times its share of the limit, and `_SAMPLE_SECONDS`
_UNITS = (("years", 365 * 86400), ("days", 86400), ("hours", 3600), ("minutes", 60))


class TooLong(ValueError):
    """The estimate is past the caller's limit."""


def afford(seconds: float, workers: int, max_seconds: Any, how_long: str = "about") -> None:
    """Refuse so many seconds of work if, shared among the workers, they are past the limit."""
    cores, limit = worker_count(workers), _limit(max_seconds)
    if seconds / cores > limit:
        raise TooLong(
            f"this would take {how_long} {_spoken(seconds / cores)} on {cores} core{'s' * (cores > 1)}, which "
            f"is past the limit of {limit:,g} seconds. Raise max_seconds (--max-seconds on the command line), or use "
            "fewer points"
        )


def affordable_pace(job: Job[Any], total: int, workers: int, max_seconds: Any) -> float:
    """The seconds that one of a job's sites takes. Refuse the job if `total` such sites are past the limit."""
    patience = max(_SAMPLE_SECONDS, _PATIENCE * _limit(max_seconds) * workers / total)
    sample = np.random.default_rng(0).choice(len(job), min(_SAMPLE, len(job) // 16 + 1), replace=False).tolist()
    compiling, began, tried = event.TimingListener(), time.thread_time(), 0
    compiling.timer = time.thread_time

    def spent() -> float:
        return max(time.thread_time() - began - (compiling.duration if compiling.done else 0), 1e-9)

    with event.install_listener("numba:compiler_lock", compiling):
        while tried < len(sample) and spent() < _SAMPLE_SECONDS:
            tried += 1
            try:
                run_piece(job, range(sample[tried - 1], sample[tried - 1] + 1), lambda: spent() > 2 * patience)
            except Stopped:
                break
    afford(spent() / tried * total, workers, max_seconds)
    return spent() / tried


def pair_seconds(pairs: float, d: int) -> float:
    """For pairs of sites that each need a linear program."""
    return max(pairs, 0) * (2e-3 + 1e-5 * d * d)


def slice_seconds(n: int, d: int, eps: mpq) -> float:
    """For one site among n: the projections of every slice, if the sites are evenly spread."""
    eps = mpq(min(max(nearest(eps), 1e-12), 1e12))
    weights = alpha(eps), alpha(default_step(eps))
    ratio = slice_ratio(*weights)
    count = (math.log(16 * n ** (2 / d)) - 2 * math.log(weights[0])) / math.log1p(ratio - 1)
    m = cells(d, mpq(1), slice_gap(1 / ratio, 1, *weights))
    return count * 2 * d * math.exp(min((d - 1) * math.log(m), 200)) * 1e-5


def _limit(max_seconds: Any) -> float:
    return math.inf if max_seconds in (math.inf, "inf") else nearest(non_negative(max_seconds, "max_seconds"))


def _spoken(seconds: float) -> str:
    name, length = next((unit for unit in _UNITS if seconds >= 2 * unit[1]), ("seconds", 1))
    return f"{float(f'{seconds / length:.2g}'):,g} {name}"
