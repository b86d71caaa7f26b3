"""The memory that an index may take, counted before it is taken."""

import sys
from typing import Any

import numpy as np

from exactann.arithmetic.numbers import positive_integer

MAX_BYTES = 2**32

_RATIONAL_OVERHEAD = 56  # a pointer to it, and the allocator's share of its two integers


class OverBudget(ValueError):
    """Something would pass `max_bytes`."""


class Budget:
    def __init__(self, max_bytes: Any) -> None:
        self.max_bytes = positive_integer(max_bytes, "max_bytes")
        self.spent = 0

    def check(self, size: int, what: str, advice: str) -> None:
        """Refuse `what`, a plural, unless that many more bytes fit."""
        if self.spent + size > self.max_bytes:
            raise self.refusal(f"{what} need about {self.spent + size:,} bytes or more, which is", advice)

    def spend(self, size: int, what: str, advice: str) -> None:
        self.check(size, what, advice)
        self.spent += size

    def refusal(self, subject: str, advice: str) -> OverBudget:
        return OverBudget(f"{subject} past the limit of {self.max_bytes:,} bytes (max_bytes); {advice}")


def rational_bytes(sample: np.ndarray, n: int) -> int:
    """About the memory of n rows of rationals like those of the sample."""
    return n * sum(sys.getsizeof(x) + _RATIONAL_OVERHEAD for x in sample.flat) // len(sample)
