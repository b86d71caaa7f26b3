"""Timing and tables, shared by the benchmarks."""

import gc
import time
from pathlib import Path

DATA = Path(__file__).parents[2] / "shared" / "data"
FIGURES = Path(__file__).parents[1] / "docs" / "figures"


def seconds(call):
    gc.collect()  # or one call's garbage is collected in the time of the next
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def race(calls, rounds=5):
    """The best time of each named call. They take turns, so that a busy moment slows them alike."""
    best = dict.fromkeys(calls, float("inf"))
    for _ in range(rounds):
        for name, call in calls.items():
            best[name] = min(best[name], seconds(call))
    return best


def table(header, rows):
    """Print a Markdown table, each row as soon as it is measured."""
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
