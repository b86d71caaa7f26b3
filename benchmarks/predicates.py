"""Batched `bisector_side` in 3-D beside the naive NumPy expression: `python -m benchmarks.predicates`."""

import numpy as np

from benchmarks.measure import race, table
from exactann.predicates import bisector_side

ROWS = 1_000_000


def naive(q, a, b):
    return np.sign(((q - a) ** 2).sum(axis=-1) - ((q - b) ** 2).sum(axis=-1))


def ties(x, a):
    """A query on the diagonal is as far from a as from a with its coordinates rotated."""
    return np.repeat(x, 3, axis=1), a, np.roll(a, 1, axis=1)


def workloads(rng):
    yield "Random points", tuple(rng.random((3, ROWS, 3)))
    small = rng.integers(-100, 100, (ROWS, 4)).astype(float)
    yield "Exact ties, small integers", ties(small[:, :1], small[:, 1:].copy())
    yield "Exact ties, full mantissas", ties(rng.normal(size=(ROWS, 1)), rng.normal(size=(ROWS, 3)))


def measure(name, points):
    best = race({"ours": lambda: bisector_side(*points), "naive": lambda: naive(*points)})
    wrong = np.mean(naive(*points) != bisector_side(*points))
    times = (f"{best[who] / ROWS * 1e9:.0f}" for who in ("ours", "naive"))
    return name, *times, f"{best['ours'] / best['naive']:.2f}×", f"{wrong:.0%}"


def main():
    header = ["`bisector_side`, 3-D", "ns a row", "NumPy, ns", "Our time over NumPy's", "NumPy is wrong on"]
    table(header, (measure(*workload) for workload in workloads(np.random.default_rng(0))))


if __name__ == "__main__":
    main()
