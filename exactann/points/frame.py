"""A frame is a choice of origin and unit in which a point set's coordinates are doubles, or as nearly so as can be.

Moving and scaling change no neighbour, so compiled code works in the frame: on lidar's own integers, for example.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import U
from exactann.arithmetic.errorfree import two_sum
from exactann.arithmetic.numbers import binary_exponent, nearest, rational
from exactann.arithmetic.wide import Wide, add, multiply, widen
from exactann.points.pointset import WHOLE_DOUBLES, Points
from exactann.runtime.jit import kernel

SAFE_MAGNITUDE = 2.0**400
"""Between 1/SAFE_MAGNITUDE and SAFE_MAGNITUDE, squared differences of doubles neither overflow nor underflow."""

_SAMPLE = 64
_U = float(U)


@dataclass(frozen=True)
class Frame:
    """The point with frame coordinates x is origin + unit·x. An empty origin is 0."""

    origin: tuple[mpq, ...]
    unit: mpq

    @classmethod
    def fit(cls, points: Points) -> "Frame":
        centre = _centre(points)
        origin = points.offset
        if any(centre):
            origin = tuple(shift + points.scale * x for shift, x in zip(origin or [0] * points.d, centre, strict=True))
        return cls(origin if any(origin) else (), points.scale * _power_of_two(points, centre))

    @functools.cached_property
    def units(self) -> tuple[Wide, float, float, float]:
        """(m², a, b, 2^e), where unit = m·2^e and m = a/b; a is NaN unless both are doubles."""
        exponent = max(-1000, min(1000, binary_exponent(self.unit)))
        m = self.unit / mpq(2) ** exponent
        a, b = nearest(mpq(m.numerator)), nearest(mpq(m.denominator))
        return widen(m * m), a if mpq(a) / mpq(b) == m else math.nan, b, 2.0**exponent

    def chart(self, points: Points) -> tuple[list[mpq], mpq]:
        """(shifts, factor) such that the frame coordinates are shifts + factor·points.values."""
        zeros = (0,) * points.d
        shifts = [(a - b) / self.unit for a, b in zip(points.offset or zeros, self.origin or zeros, strict=True)]
        return shifts, points.scale / self.unit

    def holds(self, points: Points) -> bool:
        """Whether `points.values` are the frame coordinates, and are doubles."""
        return points.offset == self.origin and points.scale == self.unit and points.holds_doubles

    def restated(self, points: Points) -> Points:
        """The same points with this origin and unit, if one array operation gets there without loss."""
        values = points.values
        if (points.offset, points.scale) == (self.origin, self.unit) or values.itemsize != 8 or not len(values):
            return points
        shifts, factor = self.chart(points)
        if values.dtype.kind in "iu" and factor == 1:
            ends = zip(shifts, values.min(axis=0).tolist(), values.max(axis=0).tolist(), strict=True)
            if all(x.denominator == 1 and -(2**63) <= low + x <= high + x < 2**63 for x, low, high in ends):
                moved = values.astype(np.uint64) + np.array([int(x) % 2**64 for x in shifts], np.uint64)
                return Points(moved.view(np.int64), self.unit, self.origin)
        elif values.dtype.kind == "f" and not any(shifts) and (factor.numerator * factor.denominator).bit_count() == 1:
            exponent = binary_exponent(factor)
            with np.errstate(over="ignore", under="ignore"):
                scaled = np.ldexp(values, exponent)
                if np.array_equal(np.ldexp(scaled, -exponent), values):
                    return Points(scaled, self.unit, self.origin)
        return points

    def coordinates(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        """Wide floats by axis: the (d, n) high parts, and the (2, d, n) low parts and errors.

        Each high part is within 2u·|high| + 2^-1074 of the coordinate, or is the largest double and falls short.
        """
        shifts, factor = self.chart(points)
        high, rest = _split(points)
        for axis, shift in enumerate(shifts):
            _move(high[axis], rest[0, axis], rest[1, axis], widen(shift), widen(factor))
            for i in np.flatnonzero(rest[1, axis] == np.inf):
                wide = widen(shift + factor * rational(points.values[i, axis]))
                high[axis, i], rest[0, axis, i], rest[1, axis, i] = wide
        return high, rest


def _centre(points: Points) -> list[mpq]:
    """On each axis, a value around which most others crowd so closely that doubles would blur them; or 0."""
    if points.holds_doubles or not len(points):
        return [mpq(0)] * points.d
    centre = []
    for column in points.values[:: -(-len(points) // _SAMPLE)].T:
        sample = sorted(map(rational, column))
        lower, median, upper = (sample[len(sample) * quarter // 4] for quarter in (1, 2, 3))
        centre.append(median if 16 * (upper - lower) < abs(median) else mpq(0))
    return centre


def _power_of_two(points: Points, centre: list[mpq]) -> mpq:
    """A divisor that brings huge or tiny values into the tame range, or 1."""
    values = points.values
    if not len(points) or (values.dtype.kind != "O" and (values.dtype.kind != "f" or values.itemsize < 8)):
        return mpq(1)
    if points.holds_doubles:
        largest = rational(max(values.max(), -values.min()))
    else:
        ends = (values.min(axis=0), values.max(axis=0))
        largest = max(abs(rational(x) - middle) for end in ends for x, middle in zip(end, centre, strict=True))
    if not largest or 2**-200 < largest < SAFE_MAGNITUDE:
        return mpq(1)
    divisor = mpq(2) ** (binary_exponent(largest) - 100)
    if points.holds_doubles and rational(np.abs(values[values != 0]).min()) * mpq(SAFE_MAGNITUDE) < divisor:
        return mpq(1)  # no one scale suits them all, and they are exact as they stand
    return divisor


def _split(points: Points) -> tuple[np.ndarray, np.ndarray]:
    """`points.values` by axis as exact sums of two doubles; with infinite error where that takes rationals."""
    values = points.values.T
    high, rest = np.zeros(values.shape), np.zeros((2, *values.shape))
    if points.holds_doubles:
        high[:] = values
    elif points.holds_integers and max(int(values.max()), -int(values.min())) < WHOLE_DOUBLES**2:
        high[:], rest[0] = values >> 53, values & (WHOLE_DOUBLES - 1)
        high *= WHOLE_DOUBLES
    else:
        rest[1] = np.inf
    return high, rest


@kernel
def _move(high: np.ndarray, low: np.ndarray, error: np.ndarray, shift: Wide, factor: Wide) -> None:
    """Replace each x by shift + factor·x. A result that overflows, or cancels to noise, gets infinite error."""
    for i in range(len(high)):
        upper, lower = two_sum(high[i], low[i])
        high[i], low[i], bound = add(shift, multiply(factor, (upper, lower, error[i])))
        error[i] = bound if 2 * bound <= _U * abs(high[i]) < np.inf else np.inf  # lemma: high_parts_are_near
