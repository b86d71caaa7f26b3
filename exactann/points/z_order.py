"""A quick sort of points along a Z-order curve, which keeps each near the one before it. Only speed depends on it.

Coordinates are rounded to a dyadic grid, and their bits are interleaved into a *Morton key*. Each cell of the grid
holds its corner nearest to 0. So the order is the exact one of `chan/morton.py`, except within a cell.
"""

import math

import numpy as np

from exactann.runtime.jit import as_python, kernel, repays_compiling, unsigned

ROUND_BITS = 3

_KEY_BITS = 63 - ROUND_BITS
_BYTE = 8
_AXIS_BYTES = 3  # the most that one axis gives to a key
_CROWD = 256  # more points than this in one cell get a finer grid of their own
_MOST_REFINED_AXES = 7  # with more, each grid is so coarse that a crowd could need too many
_SECONDS_PER_COORDINATE = 3e-6  # in Python


def z_order(columns: np.ndarray, rounds: np.ndarray | int = 0) -> np.ndarray:
    """The positions in a (d, n) array: by round, which fits in ROUND_BITS, then along the curve, then by position."""
    d, n = columns.shape
    keys = np.full(n, rounds, np.int64) << _KEY_BITS
    quarters = np.multiply(columns[: _KEY_BITS // 2], 0.25, order="C")  # twice their extent cannot overflow
    lows = quarters.min(axis=1, initial=math.inf)
    extent = (quarters.max(axis=1, initial=-math.inf) - lows).max(initial=0)
    if not extent:
        return np.argsort(keys, kind="stable")
    side = math.ldexp(1.0, math.frexp(extent)[1])  # two dyadic intervals of this length hold an axis's values
    is_compiled = repays_compiling("Morton keys", quarters.size * _SECONDS_PER_COORDINATE)
    with np.errstate(over="ignore"):
        corners = np.floor(lows / side) * side
        (_interleave if is_compiled else as_python(_interleave))(quarters, corners, side, keys)
    del quarters
    order, crowds = _sort(keys)
    for crowd in crowds if d <= _MOST_REFINED_AXES else ():
        order[crowd] = order[crowd][z_order(columns.take(order[crowd], axis=1))]
    return order


def _sort(keys: np.ndarray) -> tuple[np.ndarray, list[slice]]:
    """A stable order of the keys, and its runs of more than _CROWD equal ones.

    Sorting is several times faster than `argsort`. So each key's lowest bits give way to its position, and only the
    keys that then tie are sorted again.
    """
    position_mask = (1 << len(keys).bit_length()) - 1
    packed = keys & ~position_mask
    packed |= np.arange(len(keys))
    packed.sort()
    is_tie = packed[1:] ^ packed[:-1] <= position_mask
    order = np.bitwise_and(packed, position_mask, out=packed)
    tied = np.flatnonzero(np.append(is_tie, False) | np.append(False, is_tie))
    order[tied] = order[tied[np.argsort(keys[order[tied]], kind="stable")]]
    keys = keys[order[tied]]
    crowded = np.unique(keys[_CROWD:][keys[_CROWD:] == keys[:-_CROWD]])
    firsts, lasts = tied[np.searchsorted(keys, crowded)], tied[np.searchsorted(keys, crowded, "right") - 1]
    return order, list(map(slice, firsts, lasts + 1))


@kernel
def _interleave(columns: np.ndarray, corners: np.ndarray, side: float, keys: np.ndarray) -> None:
    """Add to each key its point's cell, on a grid that reaches 2·side from the corner on each axis."""
    d = len(columns)
    bits = min(_KEY_BITS // d, _AXIS_BYTES * _BYTE)
    spread = np.zeros((_AXIS_BYTES, 1 << _BYTE), np.int64)  # each byte of a coordinate, with its bits d places apart
    for bit in range(bits):
        row, lower = spread[bit // _BYTE], 1 << bit % _BYTE
        for byte in range(lower):
            row[lower + byte] = row[byte] | 1 << bit * d
    steps_in_side, last = 2.0 ** (bits - 1), 2.0**bits - 1
    for axis in range(d):
        corner = corners[axis]
        for i in range(len(keys)):
            steps = (columns[axis, i] - corner) / side * steps_in_side
            if columns[axis, i] < 0:
                steps = np.ceil(steps) - 1
            cell = int(min(steps, last)) if steps > 0 else 0
            key = 0
            for byte in range(_AXIS_BYTES):
                key |= spread[byte, unsigned(cell >> byte * _BYTE & 255)]
            keys[i] |= key << (_KEY_BITS - bits * d + d - 1 - axis)
