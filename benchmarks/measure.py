"""Timing and tables, shared by the benchmarks."""

import contextlib
import gc
import time
from pathlib import Path

from exactann.runtime.jit import always_compile

DATA = Path(__file__).parents[2] / "shared" / "data"
FIGURES = Path(__file__).parents[1] / "docs" / "figures"


def seconds(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def race(calls, rounds=5, collect=False):
    """The best time of each named call. They take turns, so that a busy moment slows them alike.

    The first round compiles, however short the job is, so the others are as for a user whose cache is full.
    Calls that make many lists should `collect` between turns, or one's garbage is collected in the other's time.
    """
    best = dict.fromkeys(calls, float("inf"))
    for number in range(rounds):
        for name, call in calls.items():
            if collect:
                gc.collect()
            with contextlib.nullcontext() if number else always_compile():
                best[name] = min(best[name], seconds(call))
    return best


def table(header, rows):
    """Print a Markdown table, each row as soon as it is measured."""
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
