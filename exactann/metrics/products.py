"""What the cosine and the inner product share: vectors are not moved to an origin, and exact work is on whole rows."""

from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.wide import Wide, add, multiply
from exactann.points.cloud import Cloud, Floats
from exactann.points.frame import Frame
from exactann.points.pointset import Points
from exactann.runtime.jit import inline


def vector_cloud(points: Points) -> Cloud:
    """The points about the true origin, in a unit that suits them."""
    unit = points.scale if points.offset else Frame.fit(points).unit
    return Cloud.of(points, Frame((), unit))


@inline
def inner_product(dims: tuple, left: Floats, right: Floats, a: Any, b: Any) -> Wide:
    """For lanes of positions, the inner products of the points in two clouds."""
    total = multiply(left.coordinate(0, a), right.coordinate(0, b))
    for axis in range(1, len(dims)):
        total = add(total, multiply(left.coordinate(axis, a), right.coordinate(axis, b)))
    return total


class WholeRows(NamedTuple):
    """Point i is units[i]·numbers[i]. The numbers are integers unless the points are unrelated fractions."""

    numbers: np.ndarray
    units: np.ndarray

    @classmethod
    def of(cls, points: Points) -> "WholeRows":
        if points.offset or not (points.holds_integers or points.holds_doubles):
            return cls(points.rationals(), np.full(len(points), mpq(1), object))
        units = np.full(len(points), points.scale, object)
        is_small = points.d * points.greatest_size() ** 2 < 2**63
        if is_small and (points.holds_integers or not (points.values % 1).any()):
            return cls(points.values.astype(np.int64), units)
        if points.holds_integers:
            return cls(points.values.astype(object), units)
        fractions, exponents = np.frexp(points.values.astype(np.float64))
        least = exponents.min(axis=1)
        mantissas = np.ldexp(fractions, 53).astype(np.int64).astype(object)
        numbers = mantissas << (exponents - least[:, None]).astype(object)
        return cls(numbers, units * np.array([mpq(2) ** (e - 53) for e in least.tolist()], object))

    def times(self, other: "WholeRows") -> np.ndarray:
        """The inner products of the numbers, row by row, as Python numbers."""
        return (self.numbers * other.numbers).sum(axis=1).astype(object)
