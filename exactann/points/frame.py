"""A frame is a choice of origin and unit in which a point set's coordinates are doubles, or as nearly so as can be.

Moving and scaling change no neighbour, so compiled code works in the frame: on lidar's own integers, for example. The
choice of a frame affects only speed. `Cloud.of` tests whether it holds the points, and uses double-doubles if not.
"""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import binary_exponent, rational
from exactann.arithmetic.roots import Unit
from exactann.points.pointset import WHOLE_DOUBLES, Points
from exactann.runtime.locks import CachesAttributes

SAFE_MAGNITUDE = 2.0**400
"""Between its inverse and this, squared differences of doubles neither overflow nor underflow."""

_SAMPLE = 64
_ORDINARY_EXPONENT = 200  # values within this many binary places of 1 are left at their size
_LARGEST_EXPONENT = 1000  # double-doubles need some room below overflow


class Chart(NamedTuple):
    """How some points map into a frame: their frame coordinates are shifts + factor·points.values."""

    shifts: list[mpq]
    factor: mpq

    @property
    def denominator(self) -> int:
        return math.lcm(*(int(x.denominator) for x in (*self.shifts, self.factor)))


@dataclass(frozen=True)
class Frame(CachesAttributes):
    """The point with frame coordinates x is origin + unit·x. An empty origin is 0."""

    origin: tuple[mpq, ...]
    unit: mpq

    @classmethod
    def fit(cls, points: Points) -> "Frame":
        """A frame that suits most of the points, whatever the outliers are."""
        if not len(points):
            return cls(points.offset, points.scale)
        if points.holds_doubles:
            return cls(points.offset, points.scale * _lossless_divisor(points))
        sample = Points(points.take(slice(None, None, -(-len(points) // _SAMPLE))).values).rationals()
        centre = np.array([_centre(column) for column in sample.T], object)
        origin = tuple(np.array(points.offset or 0, object) + points.scale * centre)
        exponent = _typical_exponent(np.abs(sample - centre).max(axis=1))
        largest = points.greatest_size()
        if largest:
            exponent = max(exponent, binary_exponent(largest) - _LARGEST_EXPONENT)
        return cls(origin if any(origin) else (), points.scale * mpq(2) ** exponent)

    @functools.cached_property
    def compiled_unit(self) -> Unit:
        return Unit.of(self.unit)

    def chart(self, points: Points) -> Chart:
        zeros = (0,) * points.d
        shifts = [(a - b) / self.unit for a, b in zip(points.offset or zeros, self.origin or zeros, strict=True)]
        return Chart(shifts, points.scale / self.unit)

    def holds(self, points: Points) -> bool:
        """Whether `points.values` are the frame coordinates, and are doubles."""
        return points.offset == self.origin and points.scale == self.unit and points.holds_doubles

    def restated(self, points: Points) -> Points:
        """The same points with this origin and unit, if a few array operations get there without loss."""
        if (points.offset, points.scale) == (self.origin, self.unit) or points.holds_objects or not len(points):
            return points
        restate = _restated_integers if points.holds_integers else _restated_floats
        values = restate(points.values, self.chart(points))
        return points if values is None else Points(values, self.unit, self.origin)

    def refined_for(self, points: Points) -> "Frame":
        """A finer frame in which these points are binary fractions, as those of this frame still are.

        Double-doubles then hold both sets exactly, so that their ties need no rationals.
        """
        odd = _odd_part(self.chart(points).denominator)
        return Frame(self.origin, self.unit / odd) if 1 < odd < WHOLE_DOUBLES else self

    def enlarged_for(self, points: Points) -> "Frame":
        """The frame with its unit doubled until these points do not overflow, unless that would take too many."""
        largest = points.greatest_size() * points.scale / self.unit
        if largest < 2**_LARGEST_EXPONENT:
            return self
        doublings = binary_exponent(largest) - _LARGEST_EXPONENT
        return Frame(self.origin, self.unit * 2**doublings) if doublings < _ORDINARY_EXPONENT else self


IDENTITY = Frame((), mpq(1))
"""The caller's own coordinates."""


def _odd_part(number: int) -> int:
    return number // (number & -number)


def _restated_integers(values: np.ndarray, chart: Chart) -> np.ndarray | None:
    """The frame coordinates as int64 or doubles, or None if neither holds them. The products wrap modulo 2^64."""
    common = chart.denominator
    factor = int(chart.factor * common)
    if common >= 2**63:
        return None
    columns = np.empty(values.shape[::-1], np.int64)
    for column, given, exact_shift in zip(columns, values.T, chart.shifts, strict=True):
        shift = int(exact_shift * common)
        if not -(2**63) <= int(given.min()) * factor + shift <= int(given.max()) * factor + shift < 2**63:
            return None
        column[:] = (given.astype(np.uint64) * np.uint64(factor % 2**64) + np.uint64(shift % 2**64)).view(np.int64)
    odd = _odd_part(common)
    if odd > 1:
        numerators, columns = columns, columns // odd
        if not np.array_equal(columns * odd, numerators):
            return None
    if common == odd:
        return columns.T
    return columns.T / (common // odd) if Points(columns).holds_doubles else None


def _restated_floats(values: np.ndarray, chart: Chart) -> np.ndarray | None:
    """The frame coordinates as doubles, or None unless an exact scaling by a power of two gives them."""
    is_power_of_two = (chart.factor.numerator * chart.factor.denominator).bit_count() == 1
    if values.itemsize > 8 or any(chart.shifts) or not is_power_of_two:
        return None
    exponent = binary_exponent(chart.factor)
    with np.errstate(over="ignore", under="ignore"):
        scaled = np.ldexp(values.astype(np.float64, copy=False), exponent)
        return scaled if np.array_equal(np.ldexp(scaled, -exponent), values) else None


def _centre(column: np.ndarray) -> mpq:
    """A value around which most others crowd so closely that doubles would lose their differences; or 0."""
    ordered = sorted(column)
    lower, median, upper = (ordered[len(ordered) * quarter // 4] for quarter in (1, 2, 3))
    return median if 16 * (upper - lower) < abs(median) else mpq(0)


def _typical_exponent(sizes: np.ndarray) -> int:
    """The power of two by which to divide numbers of these sizes: 0 unless all are huge, or all tiny."""
    exponents = [binary_exponent(size) for size in sizes if size] or [0]
    if min(exponents) > _ORDINARY_EXPONENT:
        return min(exponents)
    return max(exponents) if max(exponents) < -_ORDINARY_EXPONENT else 0


def _lossless_divisor(points: Points) -> mpq | int:
    """A power of two that brings huge or tiny doubles into the safe range; or 1, if they are there or none does."""
    values = points.values
    if values.dtype != np.float64 or 2.0**-_ORDINARY_EXPONENT < abs(values.item(0)) < 2.0**_ORDINARY_EXPONENT:
        return 1
    largest = points.greatest_size()
    if not largest or 2.0**-_ORDINARY_EXPONENT < largest < SAFE_MAGNITUDE:
        return 1
    divisor = mpq(2) ** (binary_exponent(largest) - 100)
    smallest = min(values.min(where=values > 0, initial=np.inf), -values.max(where=values < 0, initial=-np.inf))
    return divisor if rational(smallest) * mpq(SAFE_MAGNITUDE) >= divisor else 1
