"""Distinct sites as the builders see them, and the question that is asked about each one.

All work is in a frame fitted to the sites. Floats find candidates; each answer is proved by a bound or is exact.
"""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import FLOOR
from exactann.arithmetic.numbers import binary_exponent, round_up
from exactann.clarkson.formulas import ball_slack, cap_height, centre_blur, gain, halfspace, vertex_square
from exactann.points.cloud import Cloud
from exactann.points.pointset import Points
from exactann.predicates.formulas import Vector, alpha, difference, dot, squared_norm
from exactann.search.kdtree.interface import KDTree

_BALL_SLACK = round_up(ball_slack())


def first_copies(points: Points) -> np.ndarray:
    """For each point, the least index of a point at the same place."""
    order = np.lexsort(points.values.T)  # stable, so the least index leads each run
    ordered, leads = points.values[order], np.ones(len(order), bool)
    leads[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    firsts = np.empty(len(order), np.intp)
    firsts[order] = order[leads][np.cumsum(leads) - 1]
    return firsts


class Sites:
    """The points at `labels`, which are distinct, in the coordinates of their frame."""

    def __init__(self, points: Points, labels: np.ndarray) -> None:
        points = points.take(labels)
        cloud = Cloud.of(points)
        shifts, factor = cloud.frame.chart(points)
        self.labels, self.frame, self.d = labels, cloud.frame, points.d
        self.floats = np.ascontiguousarray(cloud.high.T)
        self.points = Points(points.values, factor, tuple(shifts))
        self.tree = KDTree(self.points)
        ends = np.stack([points.values.min(axis=0), points.values.max(axis=0)])
        self.box = Points(ends, factor, tuple(shifts)).rationals()
        self._rows: dict[int, tuple[mpq, ...]] = {}
        self._extremes: dict[tuple[int, ...], list[int]] = {}

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, i: int) -> tuple[mpq, ...]:
        if i not in self._rows:
            self._rows[i] = self.points.row(i)
        return self._rows[i]

    def nearest(self, queries: np.ndarray, exempt: Collection[int]) -> list[int | None]:
        """The nearest site to each query, exactly, among those that are not exempt."""
        ranked = self.tree.query(queries, range(1, min(len(self), len(exempt) + 1) + 1))[1].tolist()
        return [next((b for b in row if b not in exempt), None) for row in ranked]

    def extreme(self, direction: Vector, exempt: Collection[int]) -> int | None:
        """The site that lies farthest in an integer direction. Sites in a flat all ask about the same few."""
        common = math.gcd(*direction)
        key = tuple(x // common for x in direction)
        if len(self._extremes.get(key, ())) <= len(exempt):
            heights = self._exact @ np.array(key, object)
            self._extremes[key] = np.argsort(-heights, kind="stable")[: len(exempt) + 1].tolist()
        return next((b for b in self._extremes[key] if b not in exempt), None)

    @cached_property
    def _exact(self) -> np.ndarray:
        return self.points.rationals()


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
        return halfspace(self.offset(t), self.step_weight)

    def h(self, b: int) -> list[mpq]:
        return halfspace(self.offset(b), self.weight)

    def neighbours(self, count: int) -> list[int]:
        """So many of the other sites, nearest first."""
        ranks = range(2, min(count + 1, len(self.sites)) + 1)
        return self.sites.tree.query(self.sites.points.take([self.index]), ranks)[1][0].tolist()

    @cached_property
    def near(self) -> mpq:
        """A power of two close to the distance to the nearest other site."""
        return mpq(2) ** (binary_exponent(squared_norm(self.offset(self.neighbours(1)[0]))) // 2)

    @cached_property
    def farthest(self) -> mpq:
        """The squared distance to the farthest corner of the sites' box."""
        return squared_norm([max(x - low, high - x) for x, low, high in zip(self.place, *self.sites.box, strict=True)])

    @cached_property
    def cap(self) -> mpq | None:
        """A height above which Ψ is in every H. At eps = 0 there is none."""
        return mpq(2) ** (binary_exponent(cap_height(self.farthest, self.weight)) + 1) if self.eps else None

    def beats(self, t: int, q: Vector, step: mpq) -> bool:
        return gain(q, [0] * self.d, self.offset(t), step) > 0

    def fails_at(self, q: Vector, kept: Iterable[int], b: int) -> bool:
        """Whether the walk is stuck here at the query q, although b is nearer by more than 1 + eps."""
        return self.beats(b, q, self.eps) and not any(self.beats(t, q, self.step) for t in kept)

    def violators(self, vertices: np.ndarray, exempt: Collection[int]) -> list[tuple[int, int]]:
        """(i, b) for each integer vertex i = (q, y, w), with y, w ≥ 0, that is outside H(b) for a b not exempt."""
        finite = np.flatnonzero(vertices[:, -1] != 0)
        unsure = finite[~self._clear(vertices[finite])].tolist()
        suspects: list[tuple[int, int | None]] = []
        if unsure:
            centres = [[mpq(x, v[-1]) + s for x, s in zip(v, self.place, strict=False)] for v in vertices[unsure]]
            suspects += zip(unsure, self.sites.nearest(np.array(centres, object), exempt), strict=True)
        for i in np.flatnonzero(vertices[:, -1] == 0).tolist():
            if any(direction := vertices[i, :-2].tolist()):
                suspects.append((i, self.sites.extreme(direction, exempt)))
        return [(i, b) for i, b in suspects if b is not None and dot(self.h(b), vertices[i].tolist()) < 0]

    def _clear(self, vertices: np.ndarray) -> np.ndarray:
        """Where floats prove that no site is in the ball of `vertex_square`. Each quotient is rounded once."""
        *q, y, w = vertices.T
        scale = int(self.weight.denominator)
        squares = vertex_square([x * scale for x in q], y * w * scale, int(self.weight.numerator))
        clear = squares <= 0
        q, w, squares = [x[~clear] for x in q], w[~clear], squares[~clear]
        site = [(int(s.numerator), int(s.denominator)) for s in self.place]
        try:
            centres = np.array([(x * b + a * w) / (w * b) for x, (a, b) in zip(q, site, strict=True)], float).T
            radii = np.sqrt((squares / (w * scale) ** 2).astype(float) + FLOOR)
        except OverflowError:
            return clear
        with np.errstate(over="ignore"):
            reaches = (radii + round_up(centre_blur(self.d)) * np.abs(centres).sum(axis=1)) * _BALL_SLACK
        clear[~clear] = self.sites.tree.query(centres)[0] > reaches
        return clear
