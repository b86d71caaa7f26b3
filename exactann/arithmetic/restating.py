"""The same points with a frame's own origin and unit, where one array operation gets there and loses nothing."""

import numpy as np

from exactann.arithmetic.frame import Frame
from exactann.arithmetic.numbers import binary_exponent
from exactann.arithmetic.points import Points


def restated(points: Points, frame: Frame) -> Points:
    """Wide integers less a whole origin, or doubles times a power of two. Other points come back as they are."""
    values = points.values
    if (points.offset, points.scale) == (frame.origin, frame.unit) or values.itemsize != 8 or not len(values):
        return points
    shifts, factor = frame.chart(points)
    if values.dtype.kind in "iu" and factor == 1:
        ends = zip(shifts, values.min(axis=0).tolist(), values.max(axis=0).tolist(), strict=True)
        if all(x.denominator == 1 and -(2**63) <= low + x <= high + x < 2**63 for x, low, high in ends):
            moved = values.astype(np.uint64) + np.array([int(x) % 2**64 for x in shifts], np.uint64)
            return Points(moved.view(np.int64), frame.unit, frame.origin)
    elif values.dtype.kind == "f" and not any(shifts) and (factor.numerator * factor.denominator).bit_count() == 1:
        exponent = binary_exponent(factor)
        with np.errstate(over="ignore", under="ignore"):
            scaled = np.ldexp(values, exponent)
            if np.array_equal(np.ldexp(scaled, -exponent), values):
                return Points(scaled, frame.unit, frame.origin)
    return points
