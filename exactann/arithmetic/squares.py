"""Compiled work on squared distances: find them as wide floats, compare them, sort them, round their roots up.

Each answer is certain or is marked UNSURE (NaN, for a root); `ranking.py` settles the marked ones in rationals.
"""

import math

import numpy as np

from exactann.arithmetic.bounds import FLOOR, U
from exactann.arithmetic.errorfree import (
    UNSURE,
    expansion_sign,
    fma,
    grow_by_product,
    neighbour,
    two_product,
    two_sum,
)
from exactann.arithmetic.wide import Wide, add, multiply, sign, subtract
from exactann.runtime.jit import inline, kernel
from exactann.runtime.lanes import WIDTH, at_most, lane_count, load

Floats = tuple[np.ndarray, np.ndarray]  # a cloud's (high, rest)

CLEAR_GAP = float(4 * U)  # high parts this far apart, relatively, outweigh both low parts
ROOT_REACH = 1.875  # r² and its neighbour's square are more than this times r times their gap apart
LEAST_NORMAL = 2.0**-1022

_BLOCK = 256
_PARTS = 96  # room for an expansion


@inline
def _entry(wides: np.ndarray, i: int) -> Wide:
    return wides[0, i], wides[1, i], wides[2, i]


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
                    work[3, t], work[4, t] = two_sum(p[np.uintp(near[t])], -q[np.uintp(asked[t])])
            else:
                for t in range(len(near)):
                    gap = subtract(_coordinate(sites, axis, near[t]), _coordinate(queries, axis, asked[t]))
                    work[3, t], work[4, t], work[5, t] = gap
            for t in range(len(near)):
                gap = work[3, t], work[4, t], work[5, t]
                work[0, t], work[1, t], work[2, t] = add(_entry(work, t), multiply(gap, gap))
        for part in range(3):
            done = squares[part, begin : begin + _BLOCK]
            for t in range(len(done)):
                done[t] = work[part, t]
    return squares


@kernel
def _bisector_side(sites: Floats, queries: Floats, query: int, a: int, b: int, parts: np.ndarray) -> int:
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
def _order(a: Wide, b: Wide) -> int:
    """The sign of a − b for squares, as far as their wide floats tell it."""
    gap = a[0] - b[0]
    if abs(gap) > CLEAR_GAP * (a[0] + b[0]) + 2 * (a[2] + b[2]):
        return 1 if gap > 0 else -1
    return sign(subtract(a, b))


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
    signs, parts = np.zeros(len(left), np.int8), np.empty(_PARTS)
    for i in range(len(left)):
        a, b = left[i], right[i]
        if members[a] != members[b]:
            signs[i] = _order(_entry(squares, a), _entry(squares, b))
            if signs[i] == UNSURE:
                signs[i] = _bisector_side(sites, queries, owners[a], members[a], members[b], parts)
    return signs


@kernel
def compare_with_radii(squares: np.ndarray, owners: np.ndarray, radii: Floats) -> np.ndarray:
    """The signs of square − radius², with one radius for all or one for each owner."""
    signs = np.empty(len(owners), np.int8)
    for i in range(len(owners)):
        radius = _coordinate(radii, 0, owners[i] if radii[0].size > 1 else 0)
        signs[i] = _order(_entry(squares, i), multiply(radius, radius))
    return signs


@inline
def _presort(
    row: np.ndarray, begin: int, highs: np.ndarray, labels: np.ndarray, members: np.ndarray, keys: np.ndarray
) -> None:
    """Put the pairs from `begin` on nearly in order without a branch, by counting the keys below each one's.

    A key is the leading bits of the square, then the label, then the lane, so no two are equal.
    """
    for t in range(len(row)):
        pair = np.uintp(begin + t)
        leading = np.float64(highs[pair] if highs[pair] < math.inf else 0.0).view(np.int64) >> 37 << 37
        keys[t] = np.int64(leading | np.int64(labels[np.uintp(members[pair])]) << 5 | t).view(np.float64)
    lanes = load(keys, 0, len(row), math.inf)
    for t in range(len(row)):
        row[np.uintp(lane_count(at_most(lanes, keys[t])) - 1)] = begin + t


@kernel
def select(
    sites: Floats,
    queries: Floats,
    labels: np.ndarray,
    owners: np.ndarray,
    members: np.ndarray,
    squares: np.ndarray,
    k: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Each owner's first k pairs in order of (distance, label), and the first pair of each owner left unsure."""
    order, unsure, parts = np.empty(len(owners), np.intp), np.empty(len(owners), np.intp), np.empty(_PARTS)
    keys = np.empty(WIDTH)
    begin = kept = doubts = 0
    while begin < len(owners):
        size = 0
        while begin + size < len(owners) and owners[begin + size] == owners[begin]:
            order[kept + size] = begin + size
            size += 1
        row, sure = order[kept : kept + size], True
        if 2 < size <= WIDTH:
            _presort(row, begin, squares[0], labels, members, keys)
        # Shellsort. Its last pass is an insertion sort that lets go of whatever falls past the k-th place.
        stride = 1
        while k > 32 and 9 * stride < size:
            stride = 3 * stride + 1
        while stride:
            for i in range(stride, size):
                a, slot = row[i], i if stride > 1 else min(i, k)
                square = _entry(squares, a)
                while slot >= stride:
                    b = row[slot - stride]
                    side = _order(square, _entry(squares, b))
                    if side == UNSURE and members[a] != members[b]:
                        side = _bisector_side(sites, queries, owners[a], members[a], members[b], parts)
                        sure &= side != UNSURE
                    if side > 0 or (side == 0 and labels[members[a]] >= labels[members[b]]):
                        break
                    row[slot] = b
                    slot -= stride
                row[slot] = a
            stride //= 3
        unsure[doubts] = begin
        doubts += not sure
        kept += min(k, size)
        begin += size
    return order[:kept], unsure[:doubts]


@inline
def _root_up(square: Wide) -> float:
    """The least double ≥ √square, or NaN. It is the rounded root r or the next double, as square − r² is ≤ or > 0."""
    high, low, error = square
    root = math.sqrt(high)
    excess = fma(-root, root, high) + low
    other = neighbour(root, 1 if excess > 0 else -1)
    signed = (abs(excess) > 2 * error) | (error == 0)
    adjacent = abs(excess) + error <= ROOT_REACH * root * abs(other - root)
    if (high == 0) & (error == 0):
        return 0.0
    return (other if excess > 0 else root) if signed & adjacent & (high > FLOOR) else math.nan


@kernel
def roots_up(squares: np.ndarray, units: tuple[Wide, float, float, float]) -> tuple[np.ndarray, int]:
    """The least doubles ≥ unit·√square, and how many are NaN. For `units`, see `Frame.units`."""
    factor, numerator, denominator, power = units
    roots = np.empty(squares.shape[1])
    if numerator == denominator:
        for i in range(len(roots)):
            roots[i] = _root_up(_entry(squares, i))
    else:
        for i in range(len(roots)):
            roots[i] = _root_up(multiply(_entry(squares, i), factor))
    doubts = 0
    for i in range(len(roots)):
        root = roots[i]
        if math.isnan(root) and squares[1, i] == 0 and squares[2, i] == 0 and squares[0, i] >= 1:
            # On a decimal lattice a distance may be a double, such as 0.5, although the unit is not.
            steps = math.sqrt(squares[0, i])
            guess = math.sqrt(multiply(_entry(squares, i), factor)[0])
            if fma(steps, steps, -squares[0, i]) == 0 and two_product(guess, denominator) == two_product(
                steps, numerator
            ):
                root = guess
        roots[i] = root * power if root == 0 or root * power > LEAST_NORMAL else math.nan
        doubts += math.isnan(roots[i])
    return roots, doubts
