"""Whether a job repays compiling. Small jobs run in Python, with the same answer, until they add up."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Hashable, Iterator

SECONDS = float(os.environ.get("EXACTANN_SECONDS_BEFORE_COMPILING", "0.3"))
"""How long one kind of job may run in Python, in all. At 0, every job is compiled."""

_spent: defaultdict[Hashable, float] = defaultdict(float)


def repays_compiling(kind: Hashable, seconds: float) -> bool:
    """Count a job that would take about that long in Python. Once its kind is worth compiling, it stays so."""
    _spent[kind] += seconds
    return _spent[kind] >= SECONDS


@contextlib.contextmanager
def none_left() -> Iterator[None]:
    """Inside this block, every job is compiled."""
    global SECONDS
    seconds, SECONDS = SECONDS, 0
    try:
        yield
    finally:
        SECONDS = seconds
