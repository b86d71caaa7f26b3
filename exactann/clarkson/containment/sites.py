"""What the containment test is given, and what it finds.

`Sites` holds the distinct points in a frame that is fitted to them: as double-doubles for compiled code, and as
rationals for Python. `Site` is one of them, moved to the origin. A test of its list finds a `NormalFan`, which is a
proof, or a `FailingQuery`, which is a counterexample.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.double_double import as_double_double
from exactann.arithmetic.numbers import binary_exponent, round_to_nearest
from exactann.clarkson.formulas import cap_height, gain, halfspace
from exactann.points.cloud import Cloud
from exactann.points.frame import Frame
from exactann.points.pointset import Points
from exactann.predicates.formulas import Vector, alpha, difference, squared_distance, squared_norm
from exactann.search.kdtree.build import Tree
from exactann.search.tree import KDTree

MAX_DIMENSION = 6
"""The most dimensions in which a polytope is built, since its vertices are exponentially many."""

_ROWS_AT_ONCE = 256  # points in each block of the elimination that looks for a flat
_ON_SURFACE = mpq(0)


class Sites:
    """The points at `labels`, which are distinct, in the coordinates of their frame."""

    def __init__(self, points: Points, labels: np.ndarray) -> None:
        points = points.take(labels)
        ends = Points(np.stack([points.values.min(axis=0), points.values.max(axis=0)]), points.scale, points.offset)
        diameter_squared = squared_distance(*ends.rationals())
        self.labels, self.d = labels, points.d
        self.frame = _frame(points, diameter_squared)
        self.diameter_squared = diameter_squared / self.frame.unit**2
        """The squared diagonal of the sites' bounding box."""
        shifts, factor = self.frame.chart(points)
        self.points = Points(points.values, factor, tuple(shifts))
        cloud = Cloud.of(points, self.frame)
        self.coordinates = _double_double_coordinates(cloud, self.points)
        self.tree = Tree.over(cloud)
        self.spanning = _spanning(self.points) if self.d <= MAX_DIMENSION else []
        """If the sites lie in an affine subspace of fewer dimensions (a flat), some sites that span it."""

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, i: int) -> tuple[mpq, ...]:
        return self.points.row(i)

    @cached_property
    def search(self) -> KDTree:
        """An exact index of the sites, for the code that runs in Python."""
        return KDTree(self.points)


def _double_double_coordinates(cloud: Cloud, exact: Points) -> np.ndarray:
    """An (n, d, 3) array of double-doubles. The error is 0 wherever two doubles suffice, so ties can be decided."""
    coordinates = np.zeros((len(cloud), cloud.d, 3))
    coordinates[:, :, 0] = cloud.high.T
    if not cloud.is_exact:
        coordinates[:, :, 1:] = cloud.rest.T
        for i in np.flatnonzero(coordinates[:, :, 2].any(axis=1)).tolist():
            coordinates[i] = [as_double_double(x) for x in exact.row(i)]
    return coordinates


def _spanning(points: Points) -> list[int]:
    """Sites that span the flat of all the sites, or none if that flat is the whole space.

    Gaussian elimination takes a block of points at a time, since the first few usually span the space.
    """
    first, spanning, pivots = points.take([0]).rationals(), [0], list[tuple[int, np.ndarray]]()
    for start in range(0, len(points), _ROWS_AT_ONCE):
        rest = points.take(slice(start, start + _ROWS_AT_ONCE)).rationals() - first
        for k in range(points.d):
            if k == len(pivots):
                if not len(outside := np.argwhere(rest != 0)):
                    break
                i, axis = outside[0].tolist()
                spanning.append(start + i)
                pivots.append((axis, rest[i] / rest[i, axis]))
            axis, pivot = pivots[k]
            rest = rest - np.outer(rest[:, axis], pivot)
        else:
            return []
    return spanning


def _frame(points: Points, diameter_squared: mpq) -> Frame:
    """A frame in which the polytope's determinants are far from both overflow and underflow."""
    frame = Frame.fit(points)
    exponent = binary_exponent(diameter_squared / frame.unit**2) // 2 if diameter_squared else 0
    return frame if -10 <= exponent <= 90 else Frame(frame.origin, frame.unit * mpq(2) ** (exponent - 90))


@dataclass
class Site:
    """One site, moved to the origin, with the factors that its list must meet. Others are named by their positions."""

    sites: Sites
    index: int
    eps: mpq
    step: mpq
    convex: bool = False
    """Ask for the containment on all of y ≥ |q|², which is more than Ψ needs and quicker to decide."""

    def __post_init__(self) -> None:
        self.d, self.place = self.sites.d, self.sites[self.index]
        self.weight, self.step_weight = alpha(self.eps), alpha(self.step)

    def offset(self, b: int) -> list[mpq]:
        return difference(self.sites[b], self.place)

    def g(self, t: int) -> list[mpq]:
        """The row of G(t)."""
        return halfspace(self.offset(t), self.step_weight)

    def h(self, b: int) -> list[mpq]:
        """The row of H(b)."""
        return halfspace(self.offset(b), self.weight)

    def scaled_offsets(self, others: list[int]) -> tuple[np.ndarray, mpq]:
        """For solvers in floats: the offsets in a unit that is near the length of the first, and that unit."""
        unit = mpq(2) ** (binary_exponent(squared_norm(self.offset(others[0]))) // 2)
        return np.array([[round_to_nearest(x / unit) for x in self.offset(t)] for t in others]), unit

    def neighbours(self, count: int) -> list[int]:
        """The `count` nearest other sites, nearest first."""
        ranks = range(2, min(count + 1, len(self.sites)) + 1)
        return self.sites.search.query(self.sites.points.take([self.index]), ranks)[1][0].tolist()

    @cached_property
    def near(self) -> mpq:
        """A power of two close to the distance to the nearest other site."""
        return mpq(2) ** (binary_exponent(squared_norm(self.offset(self.neighbours(1)[0]))) // 2)

    @cached_property
    def cap(self) -> mpq | None:
        """A height above which Ψ is in every H. At eps = 0 there is none."""
        if not self.eps:
            return None
        return mpq(2) ** (binary_exponent(cap_height(self.sites.diameter_squared, self.weight)) + 1)

    def beats(self, t: int, q: Vector, step: mpq) -> bool:
        """Whether the site t is nearer to q than this site is, by more than the factor 1 + step."""
        return gain(q, [0] * self.d, self.offset(t), step) > 0

    def fails_at(self, q: Vector, kept: Iterable[int], b: int) -> bool:
        """Whether the walk is stuck here at the query q, although b is nearer by more than 1 + eps."""
        return self.beats(b, q, self.eps) and not any(self.beats(t, q, self.step) for t in kept)


@dataclass
class FailingQuery:
    """At the query q, measured from the site, the walk is stuck although `better` is nearer by more than 1 + eps."""

    q: Vector
    better: int
    height: mpq = _ON_SURFACE
    """For the convex test only: how far over Ψ the failing point is."""


@dataclass
class NormalFan:
    """Bases over these rows: G of each site, the tangents, the cap, and perhaps the negation of one H."""

    sites: list[int]
    tangents: list[Vector] | np.ndarray  # rationals, or doubles
    cap: mpq | None
    bases: np.ndarray  # (count, d + 1) row numbers

    def trimmed(self) -> "NormalFan":
        """Without the sites and tangents that are in no basis."""
        count, cap = len(self.sites), len(self.sites) + len(self.tangents)
        used = np.union1d(self.bases, [cap])
        sites = [self.sites[i] for i in used if i < count]
        tangents = [self.tangents[i - count] for i in used if count <= i < cap]
        return NormalFan(sites, tangents, self.cap, np.searchsorted(used, self.bases))
