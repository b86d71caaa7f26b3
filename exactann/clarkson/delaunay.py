"""`DelaunayWalk`: the exact walk. Each list holds just the sites whose Voronoi cells share a facet with the site's.

Qhull's triangulation is a first guess. The exact test adds what it lacks, and ties on a sphere lose their diagonals.
"""

import functools
from typing import Any, Self

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.intake import as_points
from exactann.arithmetic.points import Points
from exactann.clarkson import proposals
from exactann.clarkson.certificate import written
from exactann.clarkson.estimate import MAX_SECONDS, afford, delaunay_seconds
from exactann.clarkson.fans import MAX_DIMENSION, whole_row
from exactann.clarkson.graph import Built, WalkIndex
from exactann.clarkson.prover import Proof, by_fan
from exactann.clarkson.sites import Site, Sites
from exactann.runtime.mode import standard_mode
from exactann.search.index import State


class DelaunayWalk(WalkIndex):
    """Exact nearest neighbours by the greedy walk over Delaunay edges, from point 0. Of tied points it finds any one.

    The lists can hold Ω(n²) entries in 3-D, and a walk can visit every site. `ClarksonIndex` cures both.
    """

    @standard_mode
    def __init__(self, points: Any, *, workers: int = -1, max_seconds: Any = MAX_SECONDS) -> None:
        points = as_points(points)
        if points.d > MAX_DIMENSION:
            raise ValueError(f"DelaunayWalk is limited to {MAX_DIMENSION} dimensions; got {points.d}. Use KDTree")
        distinct = self._begin(points, mpq(0))
        afford(delaunay_seconds(len(distinct), points.d), workers, max_seconds)
        heights = np.bincount(distinct, minlength=len(points))
        self._build(heights, functools.partial(_Builder, points, distinct), workers)

    @classmethod
    def _restore(cls, points: Points, state: State) -> Self:
        return cls._stored(points, mpq(0), state)


class _Builder:
    def __init__(self, points: Points, distinct: np.ndarray) -> None:
        self.sites = Sites(points, distinct)
        self.guesses = proposals.delaunay_lists(self.sites)

    def __call__(self, index: int) -> Built:
        site, proof = Site(self.sites, index, mpq(0), mpq(0)), Proof([])
        if len(self.sites) > 1:
            proof, vertices = _cell(site, self.guesses[index] if self.guesses else site.neighbours(2 * site.d))
            if len(facets := _facets(site, proof.kept, vertices)) < len(proof.kept):
                proof = _cell(site, facets)[0]
        return np.unique(self.sites.labels[proof.kept]).tolist(), written(proof, self.sites)


def _cell(site: Site, guess: list[int]) -> tuple[Proof, np.ndarray]:
    proof, vertices = by_fan(site, guess, grow=True)
    assert isinstance(proof, Proof)
    return proof, vertices


def _facets(site: Site, kept: list[int], vertices: np.ndarray) -> list[int]:
    """A bisector holds a facet unless its vertices all lie on some other bisector too."""
    touches = np.array([whole_row(site.g(t)) for t in kept], object) @ vertices.T == 0
    return [t for t, own in zip(kept, touches, strict=True) if touches[:, own].all(axis=1).sum() == 1]
