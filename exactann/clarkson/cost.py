"""The caller's time limit, and the cost of work that is refused by its count alone, before a sample is timed."""

import math
from typing import Any

from exactann.arithmetic.numbers import non_negative, round_to_nearest


def time_limit(max_seconds: Any) -> float:
    return math.inf if max_seconds in (math.inf, "inf") else round_to_nearest(non_negative(max_seconds, "max_seconds"))


def pair_seconds(pairs: float, d: int) -> float:
    """About the time for pairs of sites that each need a linear program."""
    return pairs * (2e-3 + 1e-5 * d * d)
