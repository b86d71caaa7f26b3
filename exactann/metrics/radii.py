"""Radii: exact, not negative, perhaps infinite, one for all queries or one for each. Searches and audits share them."""

import math
import string
from dataclasses import dataclass
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import is_infinite, non_negative, round_up
from exactann.points.cloud import Cloud
from exactann.points.convert import as_points, unmasked
from exactann.points.pointset import Points

METRES = {"m": mpq(1), "km": mpq(1000), "ft": mpq(3048, 10_000), "mi": mpq(1_609_344, 1000), "nmi": mpq(1852)}
"""The units in which a great-circle radius may be given."""


def split_unit(text: str, name: str) -> tuple[str, str]:
    """The number and the unit of a radius such as "50km". The unit is "" if there is none."""
    stripped = text.strip().lower()
    number = stripped.rstrip(string.ascii_lowercase)
    unit, number = stripped[len(number) :], number.rstrip()
    if not unit or not number.endswith((*string.digits, ".")):
        return text, ""
    if unit not in METRES:
        raise ValueError(f"{name} {text[:40]}: the unit must be one of {', '.join(METRES)}")
    return number, unit


def without_unit(radius: Any, metric_name: str, name: str) -> Any:
    """A radius as it was given, or in metres if it is text with a unit."""
    number, unit = split_unit(radius, name) if isinstance(radius, str) else (radius, "")
    if not unit:
        return radius
    if metric_name != "great_circle":
        raise ValueError(
            f"{name} {radius[:40]}: a unit is for great_circle; give a plain number for the {metric_name} metric"
        )
    return non_negative(number, name) * METRES[unit]


@dataclass(frozen=True)
class Radii:
    column: Points  # with 0 in place of infinity
    infinite: np.ndarray

    @classmethod
    def of(cls, r: Any, shape: tuple[int, ...] = (), name: str = "the radius", metric_name: str = "") -> "Radii":
        """A copy of what a caller gave for queries of that shape. Text may have a unit, if the metric is named."""
        if isinstance(r, Radii):
            return r
        if type(r) is float and 0 <= r < math.inf:
            return cls(Points(np.array([[r]])), np.zeros(1, bool))
        r = unmasked(r, name)
        given = np.array(r) if hasattr(r, "__array__") else np.array(r, object)
        if given.ndim:
            try:
                given = np.broadcast_to(given, shape)
            except ValueError:
                raise ValueError(f"radii of shape {given.shape} do not match queries of shape {shape}") from None
        given = given.ravel()
        if given.dtype.kind in "fiu" and (given >= 0).all():
            infinite = given == math.inf
            return cls(Points(np.where(infinite, 0, given)[:, None]), infinite)
        if metric_name:
            given = np.fromiter((without_unit(radius, metric_name, name) for radius in given.tolist()), object)
        infinite = np.array(list(map(is_infinite, given.tolist())), bool)
        finite = np.where(infinite, 0, given.astype(object))
        for radius in finite.tolist():
            non_negative(radius, name)
        return cls(as_points(finite[:, None]), infinite)

    def __len__(self) -> int:
        return len(self.infinite)

    def take(self, rows: np.ndarray) -> "Radii":
        return Radii(self.column.take(rows), self.infinite[rows])

    def places(self, queries: np.ndarray) -> np.ndarray:
        """Which radius each of some queries has."""
        return queries % max(1, len(self))

    def rationals(self) -> list[mpq]:
        """With 0 in place of infinity."""
        return self.column.rationals()[:, 0].tolist()

    def rounded_up(self) -> np.ndarray:
        is_plain = self.column.is_plain and self.column.holds_doubles
        finite = self.column.values[:, 0] if is_plain else list(map(round_up, self.rationals()))
        return np.where(self.infinite, math.inf, np.asarray(finite, np.float64))

    def distinct(self) -> tuple["Radii", np.ndarray]:
        """The distinct radii, rising, and the place of each given one among them."""
        _, ranks = np.unique(self.column.values[:, 0], return_inverse=True)
        _, firsts, places = np.unique(np.where(self.infinite, len(self), ranks), return_index=True, return_inverse=True)
        return self.take(firsts), places


@dataclass(frozen=True)
class Lengths:
    """Radii as kernels read them, in the units of some sites. The labels of the cloud are the rows of the radii."""

    radii: Radii
    cloud: Cloud

    def __len__(self) -> int:
        return len(self.cloud)

    def take(self, positions: np.ndarray) -> "Lengths":
        return Lengths(self.radii, self.cloud.take(positions))

    def are_infinite(self, positions: np.ndarray) -> np.ndarray:
        return self.radii.infinite[self.cloud.labels[positions]]

    def highs(self) -> np.ndarray:
        """Their high parts, or infinity."""
        return np.where(self.radii.infinite[self.cloud.labels], math.inf, self.cloud.high[0])
