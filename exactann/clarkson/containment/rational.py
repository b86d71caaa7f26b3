"""The cutting-plane loop in Python's rationals, for the sites whose numbers doubles cannot hold. It mirrors `Clipper`.

It ends: tangents are spaced apart on a bounded part of Ψ, and each other move uses up a site.
"""

import math

import numpy as np
from gmpy2 import isqrt, mpq

from exactann.arithmetic.numbers import binary_exponent
from exactann.clarkson.containment.clipper import Growth, Indices
from exactann.clarkson.containment.cutting_planes import FINEST_GAP, TANGENT_BITS
from exactann.clarkson.containment.fans import NormalFan, RationalPolytope, whole_row
from exactann.clarkson.containment.single_rival import FailingQuery
from exactann.clarkson.formulas import vertex_square
from exactann.clarkson.sites import Site, Sites
from exactann.predicates.formulas import Vector, dot, squared_norm
from exactann.runtime.threads import checkpoint


class RationalClipper:
    def __init__(self, sites: Sites, eps: mpq, step: mpq) -> None:
        self._sites, self._eps, self._step = sites, eps, step
        self._by_height: dict[tuple[int, ...], list[int]] = {}

    def clip(
        self, site: int, given: Indices, growth: Growth | None = None, exempt: Indices = ()
    ) -> FailingQuery | None:
        """As `Clipper.clip`, but all of a pool joins at once."""
        self._site = Site(self._sites, site, self._eps, self._step)
        self._polytope, self._kept = RationalPolytope(self._site), list(map(int, given))
        self._growth = growth
        if growth is not None and growth.pool is not None:
            self._kept, self._growth = [*self._kept, *map(int, growth.pool)], None
        for t in self._kept:
            self._polytope.add_site(t)
        return self.recheck_without(exempt)

    def recheck_without(self, exempt: Indices) -> FailingQuery | None:
        site, polytope = self._site, self._polytope
        near_surface = 1 - mpq(self._growth.gap if self._growth else FINEST_GAP)
        self._violators: set[int] = set()
        polytope.fresh[:] = True
        while polytope.fresh.any():
            vertices, cuts = polytope.vertices[polytope.fresh].tolist(), list[list[int]]()
            polytope.fresh[:] = False
            for vertex, b in self._violations(vertices, set(map(int, exempt))):
                checkpoint()
                if any(dot(row, vertex) < 0 for row in cuts):
                    continue
                *q, y, w = vertex
                query = [mpq(x, w or 1) for x in q]
                if self._growth is None and site.fails_at(query, self._kept, b):
                    return FailingQuery(query, b)
                if site.eps and y * w < near_surface * squared_norm(q):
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

    def facets(self) -> np.ndarray:
        listed = self.listed()
        rows = np.array([whole_row(self._site.g(t)) for t in listed], object)
        touches = rows @ self._polytope.vertices.T == 0
        return listed[[touches[:, own].all(axis=1).sum() == 1 for own in touches]]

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
        """The sites by how far they lie in a direction. Sites in a flat all ask about the same few."""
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
