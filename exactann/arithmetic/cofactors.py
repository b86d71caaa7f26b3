"""The cofactors of m − 1 rows of width m: the vector x for which ⟨r,x⟩ is the determinant of those rows and any row r.

One plan of Laplace's expansion runs in two arithmetics: in estimates, and exactly in expansions. Here an expansion is
an array of its parts, smallest first, that ends at the first 0. One that doubles cannot hold is spoiled with NaN.
"""

import functools
import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from exactann.arithmetic import filter
from exactann.arithmetic.errorfree import grow_by_product, two_sum
from exactann.arithmetic.filter import ZERO, Approximation, entry, store
from exactann.runtime.jit import inline, outline, signed, unsigned

PARTS = 64
"""The length of an expansion's array."""


class Minors(NamedTuple):
    """Minor i has the first sizes[i] rows. Its k-th term is an entry of the last of them times a smaller minor.

    The first m minors are the first row's entries. The last m each leave out one column, from the last to the first.
    """

    sizes: np.ndarray  # (minors,)
    terms: np.ndarray  # (minors, m − 1, 2): the entry's column, and the smaller minor
    estimates: np.ndarray  # (1, minors, 2)
    expansions: np.ndarray  # (minors, PARTS)

    @classmethod
    def of_width(cls, width: int) -> "Minors":
        sizes, terms = _plan(width)
        return cls(sizes, terms, np.empty((1, len(sizes), 2)), np.empty((len(sizes), PARTS)))


@functools.cache
def _plan(width: int) -> tuple[np.ndarray, np.ndarray]:
    subsets = [columns for size in range(1, width) for columns in combinations(range(width), size)]
    terms = np.zeros((len(subsets), width - 1, 2), np.uint32)
    for minor, columns in enumerate(subsets[width:], width):
        for k, column in enumerate(columns):
            terms[minor, k] = column, subsets.index(columns[:k] + columns[k + 1 :])
    return np.array([len(columns) for columns in subsets]), terms


@inline
def approximate_cofactors(minors: Minors, rows: np.ndarray, chosen: np.ndarray, out: np.ndarray, i: int) -> None:
    """Set out[i] to the cofactors of the `chosen` rows. Both arrays hold estimates."""
    width, count = len(chosen) + 1, len(minors.sizes)
    for column in range(width):
        store(minors.estimates, 0, column, entry(rows, unsigned(chosen[0]), column))
    for minor in range(width, count):
        size = minors.sizes[unsigned(minor)]
        row = unsigned(chosen[unsigned(size - 1)])
        total = ZERO
        for k in range(size):
            factor = entry(rows, row, minors.terms[unsigned(minor), k, 0])
            smaller = entry(minors.estimates, 0, minors.terms[unsigned(minor), k, 1])
            total = filter.subtract(filter.multiply(factor, smaller), total)  # the signs alternate
        store(minors.estimates, 0, unsigned(minor), total)
    for column in range(width):
        value, error = entry(minors.estimates, 0, unsigned(count - 1 - column))
        store(out, i, column, (value * _alternation(column, width), error))


@inline
def expand_cofactors(minors: Minors, rows: np.ndarray, chosen: np.ndarray, out: np.ndarray) -> None:
    """Set `out` to the cofactors of the `chosen` rows. Both arrays hold expansions."""
    width, count = len(chosen) + 1, len(minors.sizes)
    for column in range(width):
        copy(rows[chosen[0], column], 1.0, minors.expansions[column])
    for minor in range(width, count):
        size = minors.sizes[minor]
        total, length = minors.expansions[minor], signed(0)
        for k in range(size):
            factor = rows[chosen[size - 1], minors.terms[minor, k, 0]]
            smaller = minors.expansions[minors.terms[minor, k, 1]]
            length = add_product(total, length, factor, smaller, _alternation(k, size))
    for column in range(width):
        copy(minors.expansions[count - 1 - column], _alternation(column, width), out[column])


@inline
def _alternation(k: int, size: int) -> float:
    """The sign of the k-th term along a determinant's last row."""
    return 1.0 if (size - k) & 1 else -1.0


@inline
def copy(parts: np.ndarray, factor: float, out: np.ndarray) -> None:
    """Set `out` to an expansion times a small power of two, of either sign."""
    for i in range(len(parts)):
        out[i] = parts[i] * factor
        if parts[i] == 0:
            break


@inline
def approximation_of(parts: np.ndarray) -> Approximation:
    total = ZERO
    for i in range(len(parts)):
        if parts[i] == 0:
            break
        total = filter.add(total, (parts[i], 0.0))
    return total


@outline
def add_product(total: np.ndarray, length: int, a: np.ndarray, b: np.ndarray, direction: float) -> int:
    """Add direction·a·b, for a direction of ±1, to the expansion total[:length], and return its new length."""
    room = total[:-1]
    for i in range(len(a)):
        if a[i] == 0:
            break
        for j in range(len(b)):
            if b[j] == 0:
                break
            length = grow_by_product(room, length, direction * a[i], b[j])
            if length and math.isnan(total[length - 1]):  # or every later sum would lengthen it by a NaN
                total[0], total[1] = math.nan, 0.0
                return 1
        if length > 2:
            length = _compress(total, length)
    total[length] = 0.0
    return length


@inline
def _compress(parts: np.ndarray, length: int) -> int:
    """Shewchuk's compression: the same sum in fewer parts, which still do not overlap."""
    bottom, carried = length - 1, parts[length - 1]
    for i in range(length - 2, -1, -1):
        carried, residual = two_sum(carried, parts[i])
        if residual != 0:
            parts[bottom] = carried
            bottom, carried = bottom - 1, residual
    top = 0
    for i in range(bottom + 1, length):
        carried, residual = two_sum(parts[i], carried)
        if residual != 0:
            parts[top] = residual
            top += 1
    parts[top] = carried
    return top + 1
