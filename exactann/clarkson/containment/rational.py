"""The cutting-plane loop and its polytope in rationals, for the sites at which doubles are unsure.

The steps are those of `cutting_planes.py`, with the same prism and the same limits on tangents. Each pass tests all the
new vertices at once, since Python is quicker on arrays. The loop ends, because the tangents are spaced apart on a
bounded part of Ψ, and every other cut uses up a site.
"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from gmpy2 import isqrt, mpq

from exactann.arithmetic.numbers import binary_exponent
from exactann.clarkson.containment.cutting_planes import FINEST_GAP, TANGENT_BITS, Growth, Indices, Outcome
from exactann.clarkson.containment.polytope import first_tangents
from exactann.clarkson.containment.sites import MAX_DIMENSION, FailingQuery, NormalFan, Site, Sites
from exactann.clarkson.formulas import tangent, vertex_square
from exactann.predicates.formulas import Vector, dot, squared_norm
from exactann.runtime.threads import checkpoint


class RationalClipper:
    """The calls of `cutting_planes.Clipper`, and the four steps of its loop. It is never UNSURE."""

    def __init__(self, sites: Sites, eps: mpq, step: mpq) -> None:
        self._sites, self._eps, self._step = sites, eps, step
        self._by_height: dict[tuple[int, ...], list[int]] = {}

    def clip(self, site: int, given: Indices, growth: Growth | None = None, exempt: Indices = ()) -> Outcome:
        """As `Clipper.clip`, but all of a pool joins at once."""
        self._site = Site(self._sites, site, self._eps, self._step)
        self._polytope, self._kept = RationalPolytope(self._site), list(map(int, given))
        self._growth = growth
        if growth is not None and growth.pool is not None:
            self._kept, self._growth = [*self._kept, *map(int, growth.pool)], None
        for t in self._kept:
            self._polytope.add_site(t)
        return self.recheck_without(exempt)

    def recheck_without(self, exempt: Indices) -> Outcome:
        site, polytope = self._site, self._polytope
        near_surface = 1 - mpq(self._growth.gap if self._growth else FINEST_GAP)
        self._violators: set[int] = set()
        polytope.fresh[:] = True
        while polytope.fresh.any():
            vertices, cuts = polytope.vertices[polytope.fresh].tolist(), list[list[int]]()
            polytope.fresh[:] = False
            for vertex, b in self._violations(vertices, set(map(int, exempt))):  # step 1
                checkpoint()
                if any(dot(row, vertex) < 0 for row in cuts):  # it has been cut off meanwhile
                    continue
                *q, y, w = vertex
                query = [mpq(x, w or 1) for x in q]
                if self._growth is None and site.fails_at(query, self._kept, b):  # step 2
                    return FailingQuery(query, b)
                if site.eps and y * w < near_surface * squared_norm(q):  # steps 3 and 4
                    cuts.append(polytope.add_tangent(_touching(query, max(mpq(y, w), (site.near / 4) ** 2))))
                elif self._growth is not None:
                    cuts.append(polytope.add_site(b))
                else:
                    self._violators.add(b)
        return None

    def violators(self) -> list[int]:
        return sorted(self._violators)

    def fan(self) -> NormalFan:
        return self._polytope.fan()

    def listed(self) -> np.ndarray:
        return np.array(self.fan().sites, np.intp)

    def facets(self) -> list[int]:
        listed = self.listed()
        rows = np.array([whole_row(self._site.g(t)) for t in listed], object)
        touches = rows @ self._polytope.vertices.T == 0
        return listed[[touches[:, own].all(axis=1).sum() == 1 for own in touches]].tolist()

    def _violations(self, vertices: list[list[int]], exempt: set[int]) -> list[tuple[list[int], int]]:
        """Each vertex that is outside the H of a site that is not exempt, with the nearest such site."""
        site, wanted = self._site, min(len(self._sites), len(exempt) + 1)
        finite = [v for v in vertices if v[-1] and vertex_square(v[:-2], v[-2] * v[-1], site.weight) > 0]
        rays = [v for v in vertices if not v[-1] and any(v[:-2])]
        centres = [[mpq(x, v[-1]) + s for x, s in zip(v[:-2], site.place, strict=True)] for v in finite]
        ranked = self._sites.search.query(np.array(centres, object), range(1, wanted + 1))[1].tolist() if finite else []
        ranked += [self._farthest_first(v[:-2])[:wanted] for v in rays]
        nearest = (next((b for b in row if b not in exempt), None) for row in ranked)
        return [(v, b) for v, b in zip(finite + rays, nearest, strict=True) if b is not None and dot(site.h(b), v) < 0]

    def _farthest_first(self, direction: list[int]) -> list[int]:
        """The sites, by how far they lie in a direction. The order is kept, since a flat has few such directions."""
        common = math.gcd(*direction)
        key = tuple(x // common for x in direction)
        if key not in self._by_height:
            heights = self._sites.points.rationals() @ np.array(key, object)
            self._by_height[key] = np.argsort(-heights, kind="stable").tolist()
        return self._by_height[key]


def _touching(q: Vector, y: mpq) -> Vector:
    """A short point towards q, at about the height y. Its tangent cuts off (q, y), which is well under Ψ."""
    last_place = mpq(2) ** (binary_exponent(y) // 2 - TANGENT_BITS)
    scale = y / (squared_norm(q) * last_place**2)
    return [isqrt(scale * x * x // 1) * last_place * (1 if x > 0 else -1) for x in q]


class RationalPolytope:
    """A prism that is cut by one row after another, with the symbolic perturbation of `polytope.py`.

    A vertex is integers (q, y, w) that stand for the point (q/w, y/w), or for a direction if w = 0.
    """

    def __init__(self, site: Site) -> None:
        if site.d > MAX_DIMENSION:
            raise ValueError(f"this needs the vertices of a polytope, which is limited to {MAX_DIMENSION} dimensions")
        self.site = site
        self._sites: dict[int, int] = {}  # by row
        self._tangents: dict[int, Vector] = dict(enumerate(first_tangents(site.d).astype(object) * site.near))
        self._cap = site.d + 2
        self._rows = np.array(
            [whole_row(row) for row in (*map(tangent, self._tangents.values()), _cap_row(site))], object
        )
        walls = list(combinations(range(1, site.d + 2), site.d))
        self.bases = np.array([(0, *wall) for wall in walls] + [(*wall, self._cap) for wall in walls])
        self.vertices = _meet(self._rows, self.bases)
        self.fresh = np.ones(len(self.bases), bool)  # the caller clears this for the vertices that it has judged

    def add_site(self, t: int) -> list[int]:
        self._sites[len(self._rows)] = t
        return self.cut(self.site.g(t))

    def add_tangent(self, z: Vector) -> list[int]:
        self._tangents[len(self._rows)] = z
        return self.cut(tangent(z))

    def cut(self, row: Vector) -> list[int]:
        """Keep what is inside a row, and give that row in integers."""
        whole, number = whole_row(row), len(self._rows)
        self._rows = np.vstack([self._rows, np.array(whole, object)])
        stays = self.vertices @ self._rows[-1] >= 0
        if not stays.all():
            edges = Counter(edge for basis in self.bases[~stays].tolist() for edge in combinations(basis, self.site.d))
            bases = np.array([(*edge, number) for edge, ends in edges.items() if ends == 1])
            self.bases = np.vstack([self.bases[stays], bases])
            self.vertices = np.vstack([self.vertices[stays], _meet(self._rows, bases)])
            self.fresh = np.concatenate([self.fresh[stays], np.ones(len(bases), bool)])
        return whole

    def fan(self) -> NormalFan:
        named = [*self._sites, *self._tangents, self._cap]
        order = named + sorted(set(range(len(self._rows))).difference(named))
        bases = np.argsort(order)[self.bases]
        return NormalFan(list(self._sites.values()), list(self._tangents.values()), self.site.cap, bases).trimmed()


def _cap_row(site: Site) -> list[mpq | int]:
    """y ≤ cap; or, where there is no cap, w ≥ 0."""
    return [0] * site.d + ([0, 1] if site.cap is None else [-1, site.cap])


def whole_row(row: Sequence[mpq | int]) -> list[int]:
    """The same half-space with integer coefficients."""
    common = math.lcm(*(x.denominator for x in row))
    return [int(x * common) for x in row]


def _meet(rows: np.ndarray, bases: np.ndarray) -> np.ndarray:
    """The vertex of each basis, with the sign that makes y + w positive. It is the basis's cofactors."""
    width = rows.shape[1]
    minors: dict[tuple[int, ...], np.ndarray] = {(column,): rows[bases[:, 0], column] for column in range(width)}
    for size in range(2, width):
        row, smaller, minors = rows[bases[:, size - 1]].T, minors, {}
        for columns in combinations(range(width), size):
            total = row[columns[0]] * smaller[columns[1:]]
            for k in range(1, size):
                term = row[columns[k]] * smaller[columns[:k] + columns[k + 1 :]]
                total = total - term if k % 2 else total + term
            minors[columns] = total
    vertices = np.stack(list(minors.values())[::-1], axis=1)
    vertices[:, 1::2] *= -1
    vertices[vertices[:, -2] + vertices[:, -1] < 0] *= -1
    return vertices
