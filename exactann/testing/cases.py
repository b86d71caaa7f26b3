"""The cases of a check: every family of inputs, at growing sizes, in many dimensions and with many k.

A `MetricSpace` knows which families and dimensions suit a metric, and brings a family's points into its domain: inside
the periodic box, onto the globe, or away from the zero vector. `knn_cases` draws from it in rounds of growing size, so
that a failure shows first on a small input. The seed fixes every case.
"""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from exactann.arithmetic.numbers import non_negative, positive_integer
from exactann.metrics.base import Metric
from exactann.metrics.registry import metric_named
from exactann.points.meaning import SPHERICAL
from exactann.runtime.fpmode import standard_mode
from exactann.search.api import knn
from exactann.testing.families import BOX_FAMILIES, FAMILIES, SPHERE_FAMILIES, Family, Sampler

EXAMPLES = 24
MAX_POINTS = 5000

# These leave every remainder after a SIMD loop of 2, 4 or 8 lanes, and lie on both sides of the larger vector sizes.
DIMENSIONS = (1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 14, 16, 17, 20, 31, 32, 33, 64, 67, 100, 129)

Families = str | Iterable[str] | None
Dimensions = int | Iterable[int] | None

_EXTREME = ("overflow", "underflow", "spread", "wide_integers", "timestamps")  # these use the type's whole range
_SMALL = 300  # points, in all but the last eighth of the cases
_MOST_COORDINATES = 60_000  # in a large case, at the default `max_points`
_MOST_RANKS = 6000  # in an answer, unless it has only two rows
_QUERY_COUNTS = (1, 7, 16, 24, 24, 25, 25, 33, 33, 67)
_SMALL_KS = (1, 1, 1, 2, 2, 3, 4, 5, 8, 10, 17, 40)
_LARGE_KS = (1, 1, 2, 5, 10, 10, 33, 100, 300)


class PointSet(NamedTuple):
    """`points` of shape (n, d), and `queries` of shape (m, d) and the same type."""

    points: np.ndarray
    queries: np.ndarray


@dataclass(frozen=True)
class Case:
    """One call of a search: with a `k`, or else with a `radius`."""

    family: str
    points: np.ndarray
    queries: np.ndarray
    k: int | None = None
    radius: float | None = None

    @property
    def argument(self) -> int | float | None:
        return self.radius if self.k is None else self.k

    @property
    def size(self) -> tuple[int, ...]:
        """A key that orders cases by how hard they are to read."""
        return len(self.points) + len(self.queries), self.k or 0, self.points.shape[1]


@dataclass(frozen=True)
class MetricSpace:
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
    def parsed(self) -> Metric:
        """The metric that these name. Here "euclidean" is a default, which a `p` overrides."""
        return metric_named(None if self.metric == "euclidean" else self.metric, self.p, self.boxsize)

    @property
    def is_sphere(self) -> bool:
        return self.parsed.name in SPHERICAL

    @property
    def power(self) -> float | None:
        """The power to which a norm raises each difference; None if the metric is no norm."""
        p = self.parsed.p
        return None if p is None else 1 if p == math.inf else float(p)

    def sides(self, d: int) -> np.ndarray:
        """The box's side on each axis; 0 where the axis does not wrap."""
        return np.broadcast_to(np.array(self.parsed.boxsize or 0, float), d)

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
        """The names of some families, checked. By default, all for which the tolerance's error bound contains."""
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
        """n points and m queries of a family, all in the metric's domain."""
        dtype = np.dtype(dtype)
        make = self._known(dtype)[family]
        in_box = self.boxsize is not None
        sampler = Sampler([seed, *family.encode()], n, m, d, np.dtype(float) if in_box else dtype)
        with np.errstate(under="ignore"):
            values = make(sampler)
            if self.is_sphere:
                both = self._on_globe(values, dtype)
            elif in_box:
                both = self._in_box(values if family in BOX_FAMILIES else _below_one(values), dtype)
            else:
                both = sampler.cast(values)
        if self.metric == "cosine":
            both[~both.any(axis=1), 0] = 1
        return PointSet(both[:n].copy(), both[n:].copy())

    def contains(self, points: np.ndarray) -> bool:
        """Whether the points lie in the metric's domain, so that any search must accept them."""
        if self.is_sphere:
            return bool((abs(points) <= self._greatest_angles(points.dtype)).all())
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
        """Coordinates in the box, from coordinates that are fractions of its sides."""
        sides = self.sides(shares.shape[1])
        lengths = np.where(sides > 0, sides, sides.max() or 1)
        if dtype.kind != "f" and lengths.max() > np.iinfo(dtype).max + 1:
            raise ValueError(f"a box of side {lengths.max():g} does not fit in {dtype}")
        both = (shares % 1 * lengths).astype(dtype)
        return np.where(both < lengths, both, 0)  # a point may round onto the upper face, which wraps to 0

    def _on_globe(self, degrees: np.ndarray, dtype: np.dtype) -> np.ndarray:
        longitudes = degrees[:, 1]
        longitudes -= 360 * np.sign(longitudes) * (abs(longitudes) > 180)
        angles = degrees if self.metric == "great_circle" else np.radians(degrees)
        corner = self._greatest_angles(dtype)
        return np.clip(angles.astype(dtype), -corner, corner)

    def _greatest_angles(self, dtype: np.dtype) -> np.ndarray:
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
    space = MetricSpace(metric, p, boxsize)
    [family] = space.families(family, dtype)
    axes = space.dimensions(d)
    n, m = positive_integer(n, "n"), positive_integer(m, "m")
    return space.draw(family, n, axes[0] if len(axes) == 1 else 3, m, dtype, int(non_negative(seed, "seed")))


def knn_cases(
    families: Families = None,
    dtype: Any = np.float64,
    seed: int = 0,
    dimensions: Dimensions = None,
    examples: int = EXAMPLES,
    max_points: int = MAX_POINTS,
    **metric: Any,
) -> Iterator[Case]:
    """The cases of `check_knn`, roughly smallest first. Only "large_k" asks for more neighbours than there are points.

    Parameters
    ----------
    families, dtype, seed, dimensions, examples, max_points
        As for `check_knn`.
    **metric
        `metric`, `p` and `boxsize`.

    Returns
    -------
    iterator of Case

    Examples
    --------
    >>> [case.points.shape for case in knn_cases("lattice", dimensions=2, examples=1, max_points=9)]
    [(9, 2)]
    """
    space = MetricSpace(**metric)
    names = space.families(families, dtype)
    seed = int(non_negative(seed, "seed"))
    limits = _size_limits(positive_integer(examples, "examples"), positive_integer(max_points, "max_points"))
    rng = np.random.default_rng([seed, *"".join(names).encode()])
    axes = _shuffled_dimensions(space.dimensions(dimensions), rng)
    for low, high in itertools.pairwise([0, *limits]):
        for place, family in enumerate(rng.permutation(names).tolist()):
            if place % 3 != 2:  # every third case has the shape of the one before, which exposes a stale cache
                d = next(axes)
                n = max_points if high == max_points else _point_count(low, high, rng)
                n = min(n, max(_SMALL, _MOST_COORDINATES * max(1, max_points // MAX_POINTS) // d))
            k = _neighbour_count(family, n, rng)
            m = _query_count(n, k, rng)
            yield Case(family, *space.draw(family, n, d, m, dtype, int(rng.integers(2**62))), k=k)


def radius_cases(*args: Any, **kwargs: Any) -> Iterator[Case]:
    """The cases of `check_radius`. A radius is 0, or its sphere passes through a point or an ulp from it.

    Parameters
    ----------
    *args, **kwargs
        As for `knn_cases`, whose points these cases share.

    Returns
    -------
    iterator of Case

    Examples
    --------
    >>> case = next(radius_cases("lattice"))
    >>> case.k is None and case.radius >= 0
    True
    """
    space = MetricSpace(**{name: kwargs[name] for name in ("metric", "p", "boxsize") if name in kwargs})
    for number, case in enumerate(knn_cases(*args, **kwargs)):
        yield replace(with_radius(case, number, space), k=None)


def with_k_at_most(cases: Iterable[Case], max_k: int | None) -> Iterable[Case]:
    """The same points and queries, with no more than `max_k` neighbours asked for. None sets no limit."""
    if max_k is None:
        return cases
    most = positive_integer(max_k, "max_k")
    return (replace(case, k=case.k and min(case.k, most)) for case in cases)


@standard_mode
def with_radius(case: Case, seed: int, space: MetricSpace) -> Case:
    """Add a radius, of the points' own type, at about the first query's k-th neighbour.

    Of the queries whose balls hold over `_SMALL` points, only the first stays: the others would only add cost.
    """
    n = len(case.points)
    form = np.float32 if case.points.dtype == np.float32 else np.float64
    distances, _ = knn(case.points, case.queries[:1], min(case.k or 1, n), workers=1, **space.options)
    through_point = form(min(distances[0, -1], float(np.finfo(form).max)))
    radii = np.array([through_point, np.nextafter(through_point, form(0)), 0])
    radius = float(np.random.default_rng(seed).choice(radii, p=[0.6, 0.3, 0.1]))
    if n <= _SMALL:
        return replace(case, radius=radius)
    distances, _ = knn(case.points, case.queries, _SMALL + 1, workers=1, **space.options)
    crowded = np.flatnonzero(distances[:, -1] <= radius)
    return replace(case, radius=radius, queries=np.delete(case.queries, crowded[1:], axis=0))


def _size_limits(count: int, largest: int) -> list[int]:
    """The most points in each of `count` rounds: a geometric rise to `_SMALL`, and then a steeper one to `largest`."""
    large = math.ceil(count / 8) if largest > _SMALL else 0
    small = np.geomspace(1, min(largest, _SMALL), count - large + 1)[1:]
    return [*map(int, small), *map(int, np.geomspace(_SMALL, largest, large + 1)[1:])]


def _point_count(low: int, high: int, rng: np.random.Generator) -> int:
    """Above `low` if possible, and up to `high`. It is often near a power of two, where leaves and blocks fill up."""
    edges = [n for power in range(high.bit_length() + 1) for n in range(2**power - 1, 2**power + 2) if low < n <= high]
    if edges and rng.random() < 0.4:
        return int(rng.choice(edges))
    return int(rng.integers(min(low + 1, high), high + 1))


def _neighbour_count(family: str, n: int, rng: np.random.Generator) -> int:
    if family == "large_k":
        return n + int(rng.choice([0, 1, 5]))
    return min(n, int(rng.choice(_SMALL_KS if n <= _SMALL else _LARGE_KS)))


def _query_count(n: int, k: int, rng: np.random.Generator) -> int:
    """The counts leave various remainders after blocks of queries. Now and then they far exceed the points."""
    m = 261 if n <= 40 and rng.random() < 0.02 else int(rng.choice(_QUERY_COUNTS[2 * (n > _SMALL) :]))
    return min(m, max(2, _MOST_RANKS // k))


def _shuffled_dimensions(dimensions: list[int], rng: np.random.Generator) -> Iterator[int]:
    """Every dimension in turn, shuffled. Those up to 3, where trees prune the most, come five times as often."""
    weighted = [d for d in dimensions for _ in range(5 if d <= 3 else 1)]
    while True:
        yield from rng.permutation(weighted).tolist()
