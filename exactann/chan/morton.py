"""Morton keys: a quick guess at the Z-order. Nothing relies on it but speed, of sorting and of the cache."""

import math

import numpy as np

from exactann.arithmetic.numbers import nearest
from exactann.runtime.jit import kernel, unsigned

_KEY_BITS = 62


def rough_order(points: np.ndarray, k: int) -> np.ndarray:
    """The rows nearly in the Z-order of their first k coordinates."""
    if k == 0:
        return np.arange(len(points))
    if k == 1:
        return np.argsort(points[:, 0])
    doubles = np.frompyfunc(nearest, 1, 1)(points).astype(np.float64) if points.dtype == object else points
    return np.argsort(_keys(doubles, min(k, _KEY_BITS // 2)))


@kernel
def _keys(points: np.ndarray, k: int) -> np.ndarray:
    bits = _KEY_BITS // k
    lows = np.empty(k)
    extent = 0.0
    for axis in range(k):
        low, high = math.inf, -math.inf
        for i in range(len(points)):
            low, high = min(low, points[i, axis]), max(high, points[i, axis])
        lows[axis] = low
        extent = max(extent, high - low)
    side = math.ldexp(1.0, math.frexp(extent)[1])  # two dyadic intervals of this length hold an axis's values
    spread = np.zeros(256, np.int64)  # a byte with its bits k places apart
    for byte in range(1, 1 << min(8, bits)):
        spread[byte] = spread[byte >> 1] << k | byte & 1
    keys = np.zeros(len(points), np.int64)
    scale = 2.0 ** (bits - 1) / side
    last = 2.0**bits - 1
    for axis in range(k):
        corner = np.floor(lows[axis] / side) * side
        for i in range(len(points)):
            steps = (points[i, axis] - corner) * scale
            if points[i, axis] < 0:
                steps = np.ceil(steps) - 1
            cell = int(min(steps, last)) if steps > 0 else 0
            for bit in range(0, bits, 8):
                keys[i] |= spread[unsigned(cell >> bit & 255)] << (bit * k + k - 1 - axis)
    return keys
