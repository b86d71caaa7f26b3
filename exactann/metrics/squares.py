"""Compiled work on squared distances: find them as wide floats, and compare them.

Each answer is certain or is UNSURE; `ranking.py` settles those in rationals.
"""

import numpy as np

from exactann.arithmetic.bounds import clear_gap
from exactann.arithmetic.errorfree import (
    UNSURE,
    expansion_sign,
    grow_by_product,
    two_sum,
)
from exactann.arithmetic.numbers import round_up
from exactann.arithmetic.wide import Wide, add, entry, multiply, sign, subtract
from exactann.runtime.jit import inline, kernel, unsigned

Floats = tuple[np.ndarray, np.ndarray]  # a cloud's (high, rest)

CLEAR_GAP = round_up(clear_gap())

_BLOCK = 256
PARTS = 96  # room for an expansion


@inline
def _coordinate(cloud: Floats, axis: int, i: int) -> Wide:
    high, rest = cloud
    return (high[axis, i], rest[0, axis, i], rest[1, axis, i]) if rest.size else (high[axis, i], 0.0, 0.0)


@kernel
def measure(sites: Floats, queries: Floats, owners: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The (3, pairs) wide floats |sites[members] − queries[owners]|²."""
    squares = np.empty((3, len(members)))
    work = np.empty((6, _BLOCK))  # three rows of running sums, three of gaps along one axis
    exact = sites[1].size == 0 and queries[1].size == 0
    for begin in range(0, len(members), _BLOCK):
        near, asked = members[begin : begin + _BLOCK], owners[begin : begin + _BLOCK]
        for t in range(len(near)):
            work[0, t] = work[1, t] = work[2, t] = work[5, t] = 0.0
        for axis in range(len(sites[0])):
            if exact:
                p, q = sites[0][axis], queries[0][axis]
                for t in range(len(near)):
                    work[3, t], work[4, t] = two_sum(p[unsigned(near[t])], -q[unsigned(asked[t])])
            else:
                for t in range(len(near)):
                    gap = subtract(_coordinate(sites, axis, near[t]), _coordinate(queries, axis, asked[t]))
                    work[3, t], work[4, t], work[5, t] = gap
            for t in range(len(near)):
                gap = work[3, t], work[4, t], work[5, t]
                work[0, t], work[1, t], work[2, t] = add(entry(work, t), multiply(gap, gap))
        for part in range(3):
            done = squares[part, begin : begin + _BLOCK]
            for t in range(len(done)):
                done[t] = work[part, t]
    return squares


@kernel
def side_by_expansion(sites: Floats, queries: Floats, query: int, a: int, b: int, parts: np.ndarray) -> int:
    """The sign of |q−a|² − |q−b|², by an expansion."""
    count = 0
    for axis in range(len(sites[0])):
        q = _coordinate(queries, axis, query)
        for site, weight in ((a, 1.0), (b, -1.0)):
            high, low, error = subtract(_coordinate(sites, axis, site), q)
            if error != 0:
                return UNSURE
            for x, y in ((low, low), (2 * high, low), (high, high)):
                count = grow_by_product(parts, count, weight * x, y)
    return expansion_sign(parts, count)


@inline
def clearly_less(a: Wide, b: Wide) -> bool:
    """Whether the high parts of two squares are enough to show that a < b. Lemma: clearly_less_is_less."""
    return b[0] - a[0] > CLEAR_GAP * (a[0] + b[0]) + 2 * (a[2] + b[2])


@inline
def order(a: Wide, b: Wide) -> int:
    """The sign of a − b for squares, as far as their wide floats tell it."""
    if clearly_less(b, a):
        return 1
    return -1 if clearly_less(a, b) else sign(subtract(a, b))


@kernel
def compare(
    sites: Floats,
    queries: Floats,
    owners: np.ndarray,
    members: np.ndarray,
    squares: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
) -> np.ndarray:
    """The signs of squares[left] − squares[right], where each two pairs have one owner."""
    signs, parts = np.zeros(len(left), np.int8), np.empty(PARTS)
    for i in range(len(left)):
        a, b = left[i], right[i]
        if members[a] != members[b]:
            signs[i] = order(entry(squares, a), entry(squares, b))
            if signs[i] == UNSURE:
                signs[i] = side_by_expansion(sites, queries, owners[a], members[a], members[b], parts)
    return signs


@kernel
def compare_with_radii(squares: np.ndarray, owners: np.ndarray, radii: Floats) -> np.ndarray:
    """The signs of square − radius², with one radius for all or one for each owner."""
    signs = np.empty(len(owners), np.int8)
    for i in range(len(owners)):
        radius = _coordinate(radii, 0, owners[i] if radii[0].size > 1 else 0)
        signs[i] = order(entry(squares, i), multiply(radius, radius))
    return signs
