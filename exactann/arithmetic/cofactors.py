"""The cofactors of m − 1 rows of width m: the vector x such that ⟨r, x⟩ is the determinant of those rows and any row r.

They are computed by Laplace's method, with each minor computed once. `Minors` holds the plan, which runs in two
arithmetics: first in the approximations of `filter.py`, and exactly in the expansions of `errorfree.py`.
"""

import functools
from itertools import combinations
from typing import NamedTuple

import numpy as np

from exactann.arithmetic import filter
from exactann.arithmetic.errorfree import add_product, copy
from exactann.arithmetic.filter import ZERO, Approximation, entry, store
from exactann.runtime.jit import inline, signed, unsigned

PARTS = 64
"""The room for an expansion's parts, and its closing 0."""


class Minors(NamedTuple):
    """Minor i has the first sizes[i] rows. Its k-th term is an entry of the last of them times a smaller minor.

    The first m minors are the first row's entries. The last m each leave out one column, from the last to the first.
    """

    sizes: np.ndarray  # (minors,)
    terms: np.ndarray  # (minors, m − 1, 2): the entry's column, and the smaller minor
    approximations: np.ndarray  # (1, minors, 2)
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
    """Set out[i] to the cofactors of the `chosen` rows. Both arrays hold approximations."""
    width, count = len(chosen) + 1, len(minors.sizes)
    for column in range(width):
        store(minors.approximations, 0, column, entry(rows, unsigned(chosen[0]), column))
    for minor in range(width, count):
        size = minors.sizes[unsigned(minor)]
        row = unsigned(chosen[unsigned(size - 1)])
        total = ZERO
        for k in range(size):
            factor = entry(rows, row, minors.terms[unsigned(minor), k, 0])
            smaller = entry(minors.approximations, 0, minors.terms[unsigned(minor), k, 1])
            total = filter.subtract(filter.multiply(factor, smaller), total)  # the signs alternate
        store(minors.approximations, 0, unsigned(minor), total)
    for column in range(width):
        value, error = entry(minors.approximations, 0, unsigned(count - 1 - column))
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
def approximation_of(parts: np.ndarray) -> Approximation:
    """An expansion rounded to one double, with a bound on the error."""
    total = ZERO
    for i in range(len(parts)):
        if parts[i] == 0:
            break
        total = filter.add(total, (parts[i], 0.0))
    return total
