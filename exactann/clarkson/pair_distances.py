"""Tables of distances between stored points, in the unit of their frame, each with a small relative error.

Every entry is within `ERROR` of the truth, relatively, and is 0 just for copies. Where doubles cannot promise that,
rationals give the entry. So whoever reads a table has one margin to allow for, and no underflow or overflow.
"""

import functools
import math
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import input_error_rate
from exactann.arithmetic.numbers import root_up, round_up
from exactann.arithmetic.pruning import point_square
from exactann.points.cloud import Cloud
from exactann.points.copies import Copies
from exactann.points.pointset import Points
from exactann.predicates.formulas import squared_distance
from exactann.runtime.jit import inline, kernel

ERROR = 2.0**-32
MAX_DIMENSION = 2**18

LEAST, GREATEST = 2.0**-400, 2.0**500
"""Between these, the square of a distance neither overflows nor loses anything that matters to underflow."""

EXACT_ORDER = 2**50
"""Distinct whole squares under this have distinct roots. Lemma: whole_roots_stay_apart."""

_RANGE = 2.0**1000  # an entry from rationals is refused past this, or under its inverse
_CACHED_POINTS = 1 << 12


def resolution(input_error: Any, error: Any = ERROR) -> Any:
    """The least computed distance that is trusted, between points that together are this far from their doubles."""
    return 2 * input_error / error  # lemmas: table_roots_are_near, table_entries_are_near


class Distances:
    def __init__(self, points: Points) -> None:
        if points.d > MAX_DIMENSION:
            raise ValueError(f"{points.d:,} dimensions are past the limit of {MAX_DIMENSION:,}")
        cloud = Cloud.of(points)
        self.floats = np.ascontiguousarray(cloud.high.T)
        self.originals = Copies.of(points).originals
        self._point = functools.lru_cache(_CACHED_POINTS)(points.row)
        self._unit_square = cloud.frame.unit**2
        with np.errstate(over="ignore"):
            rate = 0.0 if cloud.is_exact else round_up(input_error_rate())
            self.input_errors = (rate * np.abs(self.floats)).sum(axis=1)
            diagonal = np.square(np.ptp(self.floats, axis=0)).sum()
        whole = cloud.is_exact and np.array_equal(self.floats, np.floor(self.floats))
        self.keeps_order = bool(whole and diagonal < EXACT_ORDER)
        """Whether two entries always compare as the true distances do, ties included."""

    def square(self, i: int, j: int) -> mpq:
        """Exactly, in the caller's unit."""
        return squared_distance(self._point(i), self._point(j))

    def table(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The distance from each of `rows` to each of `columns`."""
        table = _table(self.floats, rows, np.ascontiguousarray(self.floats[columns].T))
        return self._mended(table, rows[:, None], columns[None, :])

    def between(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """The distance from each of `left` to its own one of `right`."""
        return self._mended(_between(self.floats, left, right), left, right)

    def _mended(self, lengths: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        if self.keeps_order:
            return lengths
        with np.errstate(over="ignore"):
            least = LEAST + resolution(self.input_errors[left] + self.input_errors[right])
        doubtful = np.nonzero((lengths < least) | (lengths > GREATEST))
        left, right = (np.broadcast_to(side, lengths.shape)[doubtful] for side in (left, right))
        mended = np.zeros(len(left))
        for k in np.flatnonzero(self.originals[left] != self.originals[right]):
            mended[k] = root_up(self.square(int(left[k]), int(right[k])) / self._unit_square)
            if not 1 / _RANGE < mended[k] < _RANGE:
                raise ValueError(f"the distance from point {left[k]} to point {right[k]} is past the range of doubles")
        lengths[doubtful] = mended
        return lengths


@inline
def _add_squares(totals: np.ndarray, x: float, column: np.ndarray) -> None:
    for j in range(len(totals)):
        gap = column[j] - x
        totals[j] += gap * gap


@kernel
def _table(floats: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`columns` holds coordinates by axis."""
    table = np.zeros((len(rows), columns.shape[1]))
    for i in range(len(rows)):
        totals = table[i]
        for axis in range(len(columns)):
            _add_squares(totals, floats[rows[i], axis], columns[axis])
        for j in range(len(totals)):
            totals[j] = math.sqrt(totals[j])
    return table


@kernel
def _between(floats: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    lengths = np.empty(len(left))
    for i in range(len(left)):
        lengths[i] = math.sqrt(point_square(floats.shape[1], floats, left[i], floats[right[i]]))
    return lengths
