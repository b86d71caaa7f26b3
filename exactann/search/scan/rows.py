"""Points as rows of floats, each with a grade that says how far they can be trusted, and sums along such rows."""

import math
from typing import NamedTuple

import numpy as np

from exactann.points.frame import Frame
from exactann.points.pointset import Points
from exactann.runtime.jit import inline, kernel, unsigned
from exactann.runtime.lanes import WIDTH, load, total
from exactann.search.scan.margins import FAINT

INEXACT, EXACT, WHOLE = range(3)
"""A row's grade: its floats are rounded; they are exact (of a unit vector: its zeros are); they are integers too."""

NEAR_OVERFLOW = 2.0**1000

_SAFE_SQUARE = 2.0**100


class Rows(NamedTuple):
    values: np.ndarray  # (n, d); an inexact row is as close to the truth as `widen_column` promises
    grades: np.ndarray

    @classmethod
    def of(cls, points: Points, frame: Frame, narrow: bool = False) -> "Rows":
        """New doubles; or, if they may be `narrow` and their type allows, read-only float32."""
        points = frame.restated(points)
        if not frame.holds(points):
            wides = points.widened(*frame.chart(points))
            return cls(wides[0].T.copy(), np.where(wides[1:].any(axis=(0, 1)), INEXACT, EXACT).astype(np.uint8))
        grades = np.full(len(points), EXACT, np.uint8)
        if not (narrow and np.can_cast(points.values.dtype, np.float32)):
            return cls(points.values.astype(np.float64, order="C"), grades)
        values = np.require(points.values, np.float32, ["C", "A", "E"]).view()
        values.flags.writeable = False  # as a mapped file is, so that one compiled kernel serves both
        return cls(values, grades)


@inline
def squared_gap(sites: np.ndarray, site: int, queries: np.ndarray, query: int, scale: float) -> float:
    """Σ((p − q)·scale)² for two rows."""
    d = sites.shape[1]
    sums, tail = load(sites, 0, 0, 0.0), d % WIDTH
    if tail:  # apart from the rest, whose loads then need no mask
        gaps = load(sites, site * d, tail, 0.0) - load(queries, query * d, tail, 0.0)
        sums = (gaps * scale) * (gaps * scale)
    for axis in range(tail, d, WIDTH):
        gaps = load(sites, site * d + axis, WIDTH, 0.0) - load(queries, query * d + axis, WIDTH, 0.0)
        sums = sums + (gaps * scale) * (gaps * scale)
    return total(sums)


@inline
def product_and_size(sites: np.ndarray, site: int, queries: np.ndarray, query: int) -> tuple[float, float]:
    """(Σpq, Σ|p|(|q| + FAINT)) for two rows."""
    d = sites.shape[1]
    sums = sizes = load(sites, 0, 0, 0.0)
    for axis in range(0, d, WIDTH):
        p = load(sites, site * d + axis, d - axis, 0.0)
        q = load(queries, query * d + axis, d - axis, 0.0)
        sums = sums + p * q
        sizes = sizes + abs(p) * (abs(q) + FAINT)
    return total(sums), total(sizes)


@inline
def are_disjoint(sites: np.ndarray, site: int, queries: np.ndarray, query: int) -> bool:
    """Whether two rows are at right angles because on every axis one of them is 0."""
    shared = 0
    for axis in range(sites.shape[1]):
        shared += (sites[unsigned(site), axis] != 0) & (queries[unsigned(query), axis] != 0)
    return shared == 0


@kernel
def rescale(rows: Rows, normalise: bool) -> None:
    """Bring each row to a safe size by a power of two, or to unit length. One of unknown direction becomes NaN."""
    values, grades = rows
    origin = np.zeros((1, values.shape[1]))
    for i in range(len(values)):
        row = values[i]
        square = squared_gap(values, i, origin, 0, 1.0)
        if not 1 / _SAFE_SQUARE < square < _SAFE_SQUARE:
            largest = 0.0
            for x in row:
                largest = max(largest, abs(x))
            unknown = grades[i] == INEXACT and not FAINT < largest < NEAR_OVERFLOW
            exponent = math.frexp(largest)[1]
            for axis in range(len(row)):
                row[axis] = math.nan if unknown else math.ldexp(row[axis], -exponent)
            square = squared_gap(values, i, origin, 0, 1.0)
            grades[i] = INEXACT if largest else grades[i]
        if normalise:
            factor = 1 / math.sqrt(square)
            vanished = 0
            for axis in range(len(row)):
                vanished += (row[axis] != 0) & (row[axis] * factor == 0)
                row[axis] *= factor
            grades[i] = INEXACT if vanished else grades[i]


@kernel
def mark_whole(rows: Rows) -> None:
    values, grades = rows
    for i in range(len(values)):
        if grades[i] == EXACT and values[i, 0] == np.floor(values[i, 0]):
            broken = 0
            for axis in range(values.shape[1]):
                broken += values[i, axis] != np.floor(values[i, axis])
            grades[i] = EXACT if broken else WHOLE
