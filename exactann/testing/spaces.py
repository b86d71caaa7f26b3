"""A metric, with the families and dimensions that suit it. Every point drawn here is one that any search must take:
inside the box, on the map, or with a direction.
"""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from exactann.arithmetic.numbers import non_negative, positive_integer
from exactann.metrics.metric import Metric
from exactann.metrics.names import metric_named
from exactann.points.meaning import SPHERICAL
from exactann.testing.families import BOX_FAMILIES, FAMILIES, SPHERE_FAMILIES, Family, Sampler

# Every remainder of a loop over 2, 4 or 8 lanes, and both sides of the wider loops.
DIMENSIONS = (1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 14, 16, 17, 20, 31, 32, 33, 64, 67, 100, 129)

Families = str | Iterable[str] | None
Dimensions = int | Iterable[int] | None

_EXTREME = ("overflow", "underflow", "spread", "wide_integers", "timestamps")  # families that test the type's range


class PointSet(NamedTuple):
    """`points` of shape (n, d), and `queries` of shape (m, d) and the same type."""

    points: np.ndarray
    queries: np.ndarray


@dataclass(frozen=True)
class Space:
    """The `metric`, `p` and `boxsize` of `knn`."""

    metric: str = "euclidean"
    p: Any = None
    boxsize: Any = None

    @property
    def options(self) -> dict[str, Any]:
        """The keywords that differ from their defaults, as plain values."""
        given = {"metric": self.metric, "p": self.p, "boxsize": np.asarray(self.boxsize).tolist()}
        return {name: value for name, value in given.items() if value not in (None, "euclidean")}

    @functools.cached_property
    def measure(self) -> Metric:
        """The metric that these name. Here "euclidean" is a default, which a `p` overrides."""
        return metric_named(None if self.metric == "euclidean" else self.metric, self.p, self.boxsize)

    @property
    def is_sphere(self) -> bool:
        return self.measure.name in SPHERICAL

    @property
    def power(self) -> float | None:
        """The power to which a norm raises each difference; None if the metric is no norm."""
        p = self.measure.p
        return None if p is None else 1 if p == math.inf else float(p)

    def sides(self, d: int) -> np.ndarray:
        """The box's side on each axis; 0 where the axis does not wrap."""
        return np.broadcast_to(np.array(self.measure.boxsize or 0, float), d)

    def dimensions(self, dimensions: Dimensions) -> list[int]:
        """One dimension or several, checked and in order; by default, all that suit."""
        fixed = 2 if self.is_sphere else len(self.boxsize) if np.ndim(self.boxsize) else None
        if dimensions is None:
            return [fixed] if fixed else list(DIMENSIONS)
        listed = dimensions if isinstance(dimensions, Iterable) else [dimensions]
        checked = sorted({positive_integer(d, "a dimension") for d in listed})
        if not checked:
            raise ValueError("give at least one dimension")
        if fixed and checked != [fixed]:
            raise ValueError(f"points have {fixed} coordinates under this metric and box; got dimensions {checked}")
        return checked

    def families(self, families: Families, dtype: Any, tolerance: str | None = None) -> list[str]:
        """The names of some families, checked. By default, all for which the tolerance's error bound holds."""
        known = list(self._known(np.dtype(dtype)))
        if families is None:
            has_square_range = self.power is not None and self.power <= 2
            unbounded = () if tolerance is None else ("overflow",) if has_square_range else _EXTREME
            return [name for name in known if name not in unbounded]
        names = [families] if isinstance(families, str) else list(families)
        if not names or not set(names) <= set(known):
            raise ValueError(f"the families for {np.dtype(dtype)} are {', '.join(known)}; got {families!r}")
        return names

    def draw(self, family: str, n: int, d: int, m: int, dtype: Any, seed: int) -> PointSet:
        dtype = np.dtype(dtype)
        make = self._known(dtype)[family]
        in_box = self.boxsize is not None
        sampler = Sampler([seed, *family.encode()], n, m, d, np.dtype(float) if in_box else dtype)
        with np.errstate(under="ignore"):
            values = make(sampler)
            if self.is_sphere:
                both = self._on_map(values, dtype)
            elif in_box:
                both = self._in_box(values if family in BOX_FAMILIES else _below_one(values), dtype)
            else:
                both = sampler.cast(values)
        if self.metric == "cosine":
            both[~both.any(axis=1), 0] = 1
        return PointSet(both[:n].copy(), both[n:].copy())

    def holds(self, points: np.ndarray) -> bool:
        """Whether these are points that any search must take."""
        if self.is_sphere:
            return bool((abs(points) <= self._map_corner(points.dtype)).all())
        if self.metric == "cosine":
            return bool(points.any(axis=1).all())
        sides = self.sides(points.shape[1])
        return bool(((sides == 0) | ((points >= 0) & (points < sides))).all())

    def _known(self, dtype: np.dtype) -> dict[str, Family]:
        is_float = dtype in (np.float32, np.float64)
        if not is_float and (self.is_sphere or dtype.kind not in "iu"):
            integers = "" if self.is_sphere else ", or an integer type"
            raise ValueError(f"dtype must be float32 or float64{integers}; got {dtype}")
        if self.is_sphere:
            return SPHERE_FAMILIES
        if self.boxsize is not None:
            return {name: make for name, make in FAMILIES.items() if name not in _EXTREME} | BOX_FAMILIES
        return {name: make for name, make in FAMILIES.items() if is_float or name not in ("overflow", "underflow")}

    def _in_box(self, shares: np.ndarray, dtype: np.dtype) -> np.ndarray:
        sides = self.sides(shares.shape[1])
        lengths = np.where(sides > 0, sides, sides.max() or 1)
        if dtype.kind != "f" and lengths.max() > np.iinfo(dtype).max + 1:
            raise ValueError(f"a box of side {lengths.max():g} does not fit in {dtype}")
        both = (shares % 1 * lengths).astype(dtype)
        return np.where(both < lengths, both, 0)  # rounding can reach the far face, which is the near one

    def _on_map(self, degrees: np.ndarray, dtype: np.dtype) -> np.ndarray:
        longitudes = degrees[:, 1]
        longitudes -= 360 * np.sign(longitudes) * (abs(longitudes) > 180)
        angles = degrees if self.metric == "great_circle" else np.radians(degrees)
        corner = self._map_corner(dtype)
        return np.clip(angles.astype(dtype), -corner, corner)

    def _map_corner(self, dtype: np.dtype) -> np.ndarray:
        """The greatest latitude and longitude in a type."""
        corner = np.array([90.0, 180.0] if self.metric == "great_circle" else [math.pi / 2, math.pi])
        rounded = corner.astype(dtype)
        return np.where(rounded > corner, np.nextafter(rounded, 0), rounded)


def _below_one(values: np.ndarray) -> np.ndarray:
    """Scaled by a power of two, which keeps ties."""
    return np.ldexp(values.astype(float), -math.frexp(abs(values).max())[1])


def generate(
    family: str,
    n: int = 100,
    d: int | None = None,
    *,
    m: int = 10,
    dtype: Any = np.float64,
    seed: int = 0,
    metric: str = "euclidean",
    p: Any = None,
    boxsize: Any = None,
) -> PointSet:
    """Draw points and queries of one family.

    Parameters
    ----------
    family : str
        A name in `FAMILIES`, or that of a family for a box or the sphere.
    n, d, m : int
        The numbers of points, dimensions and queries. `d` is 3 unless the metric or the box fixes it.
    dtype : data-type
        float32, float64 or any integer type.
    seed : int
        The same seed gives the same points.
    metric, p, boxsize
        As for `knn`.

    Returns
    -------
    PointSet

    Examples
    --------
    >>> points, queries = generate("poles", 50, metric="great_circle")
    >>> points.shape, queries.shape
    ((50, 2), (10, 2))
    """
    space = Space(metric, p, boxsize)
    [family] = space.families(family, dtype)
    axes = space.dimensions(d)
    n, m = positive_integer(n, "n"), positive_integer(m, "m")
    return space.draw(family, n, axes[0] if len(axes) == 1 else 3, m, dtype, int(non_negative(seed, "seed")))
