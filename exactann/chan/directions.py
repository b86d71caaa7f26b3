"""Integer directions whose double cones cover the sphere, and their frames.

The directions are the cell centres of an m × … × m grid on d faces of a cube. They are counted before any is made.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from gmpy2 import isqrt, mpq

from exactann.arithmetic.numbers import non_negative
from exactann.chan.budget import Budget
from exactann.chan.formulas import cone_count, covering_margin, frame_vectors
from exactann.predicates.formulas import squared_norm

FEWER = "a BBDTree gives the same guarantee in linear space, and a larger eps needs fewer"

Axis = tuple[int, ...]

_LONGEST_COUNT = 30  # digits


def positive_eps(eps: Any, name: str) -> mpq:
    if not (number := non_negative(eps, "eps")):
        raise ValueError(f"{name} needs eps > 0; for exact answers use KDTree, or BBDTree with eps = 0")
    return number


def grid_size(sine2: mpq, d: int) -> int:
    """The least m whose grid covers every direction in d dimensions."""
    m = max(1, int(isqrt((d - 1) // sine2)))
    while covering_margin(m, sine2, d) < 0:
        m += 1
    return m


def directions(m: int, d: int) -> Iterator[Axis]:
    for face in range(d):
        for rest in itertools.product(range(1 - m, m, 2), repeat=d - 1):
            yield (*rest[:face], m, *rest[face:])


def affordable_axes(what: str, sine2: mpq, d: int, bytes_each: int, budget: Budget) -> tuple[Axis, ...]:
    """Directions that cover the sphere; refused at once if a structure for each would not fit."""
    m = grid_size(sine2, d)
    digits = math.log10(d) + (d - 1) * math.log10(m)
    if digits > _LONGEST_COUNT:
        raise budget.refusal(f"about 10^{digits:.0f} {what} are", FEWER)
    count = cone_count(m, d)
    budget.check(count * bytes_each, f"{count:,} {what}", FEWER)
    return tuple(directions(m, d))


def rotation(axis: Axis, bits: int) -> np.ndarray:
    """Exactly orthogonal rational rows, the last along `axis`. Each one's length is in (1 − 2^−bits, 1]."""
    first = axis.index(max(axis))
    across = frame_vectors(axis[first:] + axis[:first])
    rows = np.empty((len(axis), len(axis)), object)
    for i, row in enumerate([*(w[-first:] + w[:-first] for w in across), axis]):
        square = squared_norm(row)
        places = bits + square.bit_length()
        scale = mpq(isqrt(4**places // square), 2**places)
        rows[i] = [scale * x for x in row]
    return rows
