"""The hierarchy of boxes, and the Z-order that lists each box's points together. Both are exact at any spread.

Space is halved at 0 and then at dyadic midpoints, the axes taking turns. An interval holds the end nearer to 0, and
0 counts as positive. A box is named by a point in it and a `rank`, which grows by one each time that a side doubles.
"""

from typing import Any

import numpy as np
from gmpy2 import mpq
from numba.extending import overload

from exactann.arithmetic.numbers import binary_exponent
from exactann.chan.morton import rough_order
from exactann.chan.tiers import suited
from exactann.runtime.jit import inline, kernel, unsigned

SAME = -(1 << 40)  # the level of equal numbers
OPPOSITE = 1 << 40  # and of numbers on either side of 0


def level(x: Any, y: Any) -> int:
    """The least e for which one interval of length 2^e holds both numbers."""
    if x == y:
        return SAME
    if (x < 0) != (y < 0):
        return OPPOSITE
    fine = binary_exponent(x - y)  # at this length and below, they are apart
    step = mpq(2) ** fine
    return fine + (abs(x) // step ^ abs(y) // step).bit_length()


@inline
def _bits(x: float) -> Any:
    return np.float64(x).view(np.int64)


@overload(level, jit_options={"forceinline": True, "_nrt": False})
def _level_of_doubles(x: Any, y: Any) -> Any:
    def from_bits(x: Any, y: Any) -> int:
        a, b = _bits(abs(x)), _bits(abs(y))
        exponent = max(a, b) >> 52
        differing = (_bits(float(a ^ b)) >> 52) - 1022  # its bit length, if below 2^53
        found = exponent - 1022 if (a ^ b) >> 52 else max(exponent, 1) - 1075 + differing
        return SAME if x == y else OPPOSITE if (x < 0) != (y < 0) else found

    return from_bits


@inline
def axis_rank(k: int, axis: int, x: Any, y: Any) -> int:
    """The least rank at which a box is long enough on this axis to hold both coordinates."""
    return level(x, y) * k + (k - 1 - axis)


def point_rank(k: int) -> int:
    """The rank of a box that is a single point."""
    return SAME * k + k - 1


@inline
def parting(k: int, p: np.ndarray, q: np.ndarray) -> tuple[int, int]:
    """The rank of the least box that holds p and q, and the sign of p − q in the Z-order."""
    rank, cut = SAME * k + k - 1, 0
    for axis in range(k):
        here = axis_rank(k, axis, p[axis], q[axis])
        rank, cut = max(rank, here), axis if here > rank else cut
    return rank, int(p[unsigned(cut)] > q[unsigned(cut)]) - int(p[unsigned(cut)] < q[unsigned(cut)]) if k else 0


def z_sort(points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows in the Z-order of their first k coordinates, then by index; and the rank at which each two part."""
    guess = rough_order(points, k)
    order, ranks = suited(_merge_sort, points)(k, points.take(guess, axis=0), guess)
    return guess[order], ranks


@inline
def _precedes(k: int, points: np.ndarray, labels: np.ndarray, i: int, j: int) -> bool:
    sign = parting(k, points[unsigned(i)], points[unsigned(j)])[1]
    return sign < 0 or (sign == 0 and labels[i] < labels[j])


@kernel
def _merge_sort(k: int, points: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """O(n log n) comparisons, and n if the rows are in order already."""
    n, width = len(points), 1
    order, spare = np.arange(n), np.empty(n, np.intp)
    while width < n:
        for middle in range(width, n, 2 * width):
            if _precedes(k, points, labels, order[middle - 1], order[middle]):
                continue
            i, j, stop = middle - width, middle, min(middle + width, n)
            for place in range(i, middle):
                spare[place] = order[place]
            while i < middle:
                later = j < stop and _precedes(k, points, labels, order[j], spare[i])
                order[i + j - middle] = order[j] if later else spare[i]
                i, j = i + 1 - int(later), j + int(later)
        width *= 2
    for i in range(n - 1):
        spare[i] = parting(k, points[order[i]], points[order[i + 1]])[0]
    return order, spare[: n - 1]


def corners(point: list[mpq], rank: int, bound: mpq) -> tuple[list[mpq], list[mpq]]:
    """The least and greatest corner of a box. All space counts as the least dyadic cube about 0 beyond `bound`."""
    k, lows, highs = len(point), [], []
    if rank == point_rank(k):
        return point, point
    top = binary_exponent(bound) + 1
    for axis, x in enumerate(point):
        exponent = (rank - (k - 1 - axis)) // k
        side = mpq(2) ** min(exponent, top)
        near = abs(x) // side * side
        ends = (-side, side) if exponent == OPPOSITE else (near, near + side) if x >= 0 else (-near - side, -near)
        lows.append(ends[0])
        highs.append(ends[1])
    return lows, highs
