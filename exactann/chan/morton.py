"""The dyadic boxes of a binary space partition, and the Z-order, which lists the points of each box together.

Space is halved at 0 and then at dyadic midpoints, with the axes taking turns. An interval holds its end nearer to 0,
and 0 counts as positive. The *level* of two numbers is the exponent of the least such interval that holds both. A box
is named by a point in it and a *rank*, which grows by one each time that one of its sides doubles.

Two points are compared on the axis where their level is highest. No key is rounded, so the order is exact at any
spread.

References: Chan, "Closest-point problems simplified on the RAM" (2002).
"""

from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import binary_exponent, round_to_nearest
from exactann.chan.base import for_dtype
from exactann.points.cloud import Cloud
from exactann.points.z_order import z_order
from exactann.runtime.jit import compiled_variant, inline, kernel, unsigned

SAME = -(1 << 40)  # the level of equal numbers
OPPOSITE = 1 << 40  # the level of numbers on either side of 0

_WORTH_ORDERING = 1024  # queries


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


@compiled_variant(level)
def _level_of_doubles(x: float, y: float) -> int:
    """`level` from the bits: the highest one in which the two doubles differ."""
    a, b = _bits(abs(x)), _bits(abs(y))
    exponent = max(a, b) >> 52
    differing = (_bits(float(a ^ b)) >> 52) - 1022  # its bit length, if below 2^53
    exponents_differ = (a ^ b) >> 52
    found = exponent - 1022 if exponents_differ else max(exponent, 1) - 1075 + differing
    return SAME if x == y else OPPOSITE if (x < 0) != (y < 0) else found


@inline
def axis_rank(k: int, axis: int, x: Any, y: Any) -> int:
    """The least rank at which a box is long enough on this axis to hold both coordinates."""
    return level(x, y) * k + (k - 1 - axis)


def point_rank(k: int) -> int:
    """The rank of a box that is a single point."""
    return SAME * k + k - 1


@inline
def _least_box(k: int, p: np.ndarray, q: np.ndarray) -> int:
    """The rank of the least box that holds p and q."""
    rank = SAME * k + k - 1
    for axis in range(k):
        rank = max(rank, axis_rank(k, axis, p[axis], q[axis]))
    return rank


@inline
def z_compare(k: int, p: np.ndarray, q: np.ndarray) -> int:
    """The sign of p − q in the Z-order of the first k coordinates."""
    if k == 0:
        return 0
    cut = k - 1 - _least_box(k, p, q) % k  # the axis on which that box is cut between them
    return int(p[unsigned(cut)] > q[unsigned(cut)]) - int(p[unsigned(cut)] < q[unsigned(cut)])


def corners(point: list[mpq], rank: int, bound: mpq) -> tuple[list[mpq], list[mpq]]:
    """The least and greatest corner of a box. All space counts as the least dyadic cube about 0 beyond `bound`."""
    k = len(point)
    if rank == point_rank(k):
        return point, point
    lows, highs = [], []
    top = binary_exponent(bound) + 1
    for axis, x in enumerate(point):
        exponent = (rank - (k - 1 - axis)) // k
        side = mpq(2) ** min(exponent, top)
        near = abs(x) // side * side
        if exponent == OPPOSITE:
            low, high = -side, side
        elif x >= 0:
            low, high = near, near + side
        else:
            low, high = -near - side, -near
        lows.append(low)
        highs.append(high)
    return lows, highs


class ZOrder(NamedTuple):
    order: np.ndarray
    ranks: np.ndarray  # of the least box about each two that are adjacent


def z_sort(points: np.ndarray, k: int) -> ZOrder:
    """The rows in the Z-order of their first k coordinates, then by index.

    A merge sort corrects the rough order. It takes O(n log n) comparisons, and only n if that order is already right.
    Each pass is one call of a kernel, so that Ctrl-C can take effect between them.
    """
    labels = rough_order(points, k)
    points = points.take(labels, axis=0)
    order = np.arange(len(points))
    for doublings in range((len(points) - 1).bit_length()):
        for_dtype(_merge_runs, points)(k, points, labels, order, 1 << doublings)
    return ZOrder(labels[order], for_dtype(_adjacent_ranks, points)(k, points, order))


@inline
def _precedes(k: int, points: np.ndarray, labels: np.ndarray, i: int, j: int) -> bool:
    sign = z_compare(k, points[unsigned(i)], points[unsigned(j)])
    return sign < 0 or (sign == 0 and labels[i] < labels[j])


@kernel
def _merge_runs(k: int, points: np.ndarray, labels: np.ndarray, order: np.ndarray, width: int) -> None:
    """Merge the sorted runs of that width in `order`, two by two."""
    left_run = np.empty(width, np.intp)
    for middle in range(width, len(order), 2 * width):
        if _precedes(k, points, labels, order[middle - 1], order[middle]):
            continue
        start, stop = middle - width, min(middle + width, len(order))
        for i in range(width):
            left_run[i] = order[start + i]
        left, right = 0, middle
        while left < width:
            from_right = right < stop and _precedes(k, points, labels, order[right], left_run[left])
            order[left + right - width] = order[right] if from_right else left_run[left]
            left += 1 - int(from_right)
            right += int(from_right)


@kernel
def _adjacent_ranks(k: int, points: np.ndarray, order: np.ndarray) -> np.ndarray:
    ranks = np.empty(len(order) - 1, np.intp)
    for i in range(len(ranks)):
        ranks[i] = _least_box(k, points[order[i]], points[order[i + 1]])
    return ranks


def rough_order(points: np.ndarray, k: int) -> np.ndarray:
    """The rows nearly in the Z-order of their first k coordinates. Only speed depends on how nearly."""
    if k == 1:
        return np.argsort(points[:, 0])
    columns = points.T[:k]
    if points.dtype == object:
        columns = np.nan_to_num(np.frompyfunc(round_to_nearest, 1, 1)(columns).astype(np.float64))
    return z_order(columns)


def in_rough_order(queries: Cloud) -> Cloud:
    """Many queries in an order in which each finds most of its nodes in the cache."""
    return queries if len(queries) < _WORTH_ORDERING else queries.take(z_order(queries.high))
