"""How long a job will take, from its size alone, so that one that is too large is refused before it starts.

The models are fitted to uniform points, on one core. They are guides, and no answer depends on them.
"""

import math
from collections.abc import Sequence
from typing import Any

from gmpy2 import mpq

from exactann.arithmetic.numbers import nearest, non_negative
from exactann.clarkson.formulas import default_step, slice_gap, slice_ratio
from exactann.clarkson.prover import FAN_DIMENSIONS
from exactann.clarkson.slices import cells
from exactann.clarkson.workers import process_count
from exactann.predicates.formulas import alpha

MAX_SECONDS = 3600

_SECONDS_PER_ENTRY = (3e-5, 1e-4, 3.5e-4, 3e-3, 1e-2, 3e-2)  # by dimension
_UNITS = (("years", 365 * 86400), ("days", 86400), ("hours", 3600), ("minutes", 60))


class TooLong(ValueError):
    """The estimate is past the caller's limit."""


def afford(seconds: float, workers: int, max_seconds: Any) -> None:
    """Refuse so many seconds of work if, shared among the workers, they are past the limit."""
    processes = process_count(workers)
    limit = math.inf if max_seconds in (math.inf, "inf") else nearest(non_negative(max_seconds, "max_seconds"))
    if seconds / processes > limit:
        raise TooLong(
            f"this would take about {_spoken(seconds / processes)} on {processes} core{'s' * (processes > 1)}, which "
            f"is past the limit of {limit:,g} seconds. Raise max_seconds (--max-seconds on the command line), or use "
            "fewer points"
        )


def build_seconds(method: str, n: int, d: int, eps: mpq) -> float:
    """For all the levels, which halve."""
    model = {"greedy": _greedy, "reweight": _reweight, "slices": _slices}[method]
    return sum((n >> level) * model(n >> level, d, eps) for level in range(n.bit_length() - 1))


def delaunay_seconds(n: int, d: int) -> float:
    return n * _proof(d, min(n, 2.5**d))


def certify_seconds(d: int, sizes: Sequence[int]) -> float:
    n = len(sizes)
    if not n:
        return 0.0
    mean = sum(sizes) / n
    return n * (_singles(n - 1 - mean, d) if d > FAN_DIMENSIONS else _proof(d, mean))


def _list_size(n: int, d: int, eps: mpq) -> float:
    """It grows as log n, until it nears n. A long step calls for far sites, so it grows with eps too."""
    size = 1.3 * (1.5 * max(1.2, 1 + _tame(eps))) ** (d - 1) * math.log2(n + 1)
    return 1 / (1 / size + 3 / (n + 2))


def _proof(d: int, size: float) -> float:
    """One fan for a list of this size."""
    return 2e-3 + _SECONDS_PER_ENTRY[d - 1] * size


def _singles(count: float, d: int) -> float:
    return max(count, 0) * (1e-2 + 2e-5 * d * d)


def _greedy(n: int, d: int, eps: mpq) -> float:
    return _singles(n, d) if d > FAN_DIMENSIONS else 3 * _proof(d, _list_size(n, d, eps))


def _reweight(n: int, d: int, eps: mpq) -> float:
    return _greedy(n, d, eps) * 10 * (n > 4 * d)


def _slices(n: int, d: int, eps: mpq) -> float:
    weights = alpha(mpq(_tame(eps))), alpha(default_step(mpq(_tame(eps))))
    ratio = slice_ratio(*weights)
    count = (math.log(16 * n ** (2 / d)) - 2 * math.log(weights[0])) / math.log1p(ratio - 1)
    m = cells(d, mpq(1), slice_gap(1 / ratio, 1, *weights))
    return _greedy(n, d, eps) + count * (2 * d * math.exp(min((d - 1) * math.log(m), 200)) * 3e-5 + n * 1e-5)


def _tame(eps: mpq) -> float:
    return min(max(nearest(eps), 1e-12), 1e12)


def _spoken(seconds: float) -> str:
    name, length = next((unit for unit in _UNITS if seconds >= 2 * unit[1]), ("seconds", 1))
    return f"{float(f'{seconds / length:.2g}'):,g} {name}"
