"""`DelaunayWalk`: the exact walk. Each list holds just the sites whose Voronoi cells share a facet with the site's.

Qhull's triangulation is a first guess. The exact test adds what it lacks, and ties on a sphere lose their diagonals.
"""

import functools
from typing import Any, Self

import numpy as np
from gmpy2 import mpq

from exactann.clarkson import proposals
from exactann.clarkson.estimate import MAX_SECONDS, afford, delaunay_seconds
from exactann.clarkson.fans import MAX_DIMENSION, whole_row
from exactann.clarkson.graph import Built, WalkIndex, built
from exactann.clarkson.prover import Proof, by_fan
from exactann.clarkson.sites import Site, Sites, first_copies
from exactann.metrics.pairs import Pairs
from exactann.points.cloud import Cloud
from exactann.points.intake import as_points
from exactann.points.pointset import Points
from exactann.runtime.mode import standard_mode
from exactann.search.index import State


class DelaunayWalk(WalkIndex):
    """Exact nearest neighbours by the greedy walk over Delaunay edges, from point 0. Ties go to the least index.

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
        self._build(points, heights, functools.partial(_Builder, points, distinct), workers)

    def _propose(self, queries: Cloud, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
        """Every nearest site. They are the corners of one Delaunay cell, whose edges lead from one to all."""
        graph, (owners, ends) = self._graph, super()._propose(queries, first, last)
        found = fresh = owners * self.n + ends
        while len(fresh):
            owners, corners = np.divmod(fresh, self.n)
            starts, stops = graph.starts[graph.nodes[corners]], graph.starts[graph.nodes[corners] + 1]
            corner = np.repeat(np.arange(len(corners)), stops - starts)
            edges = np.arange(len(corner))
            beside = graph.members[edges + (stops - np.cumsum(stops - starts))[corner]]
            pairs = Pairs(self._sites, queries, np.append(owners, owners[corner]), np.append(corners, beside))
            tied = pairs.compare(len(corners) + edges, corner) == 0
            fresh = np.setdiff1d(owners[corner[tied]] * self.n + beside[tied], found)
            found = np.union1d(found, fresh)
        return np.divmod(found, self.n)

    @classmethod
    def _restore(cls, points: Points, state: State) -> Self:
        return cls._stored(points, mpq(0), state)


class _Builder:
    def __init__(self, points: Points, distinct: np.ndarray) -> None:
        self.sites = Sites(points, distinct)
        self.places = np.searchsorted(distinct, first_copies(points))
        self.guesses = proposals.delaunay_lists(self.sites)

    def __call__(self, index: int) -> Built:
        site, proof = Site(self.sites, index, mpq(0), mpq(0)), Proof([])
        if len(self.sites) > 1:
            proof, vertices = _cell(site, self.guesses[index] if self.guesses else site.neighbours(2 * site.d))
            if len(facets := _facets(site, proof.kept, vertices)) < len(proof.kept):
                proof = _cell(site, facets)[0]
        return built(proof, self.sites, index, self.places)


def _cell(site: Site, guess: list[int]) -> tuple[Proof, np.ndarray]:
    proof, vertices = by_fan(site, guess, grow=True)
    assert isinstance(proof, Proof)
    return proof, vertices


def _facets(site: Site, kept: list[int], vertices: np.ndarray) -> list[int]:
    """A bisector holds a facet unless its vertices all lie on some other bisector too."""
    touches = np.array([whole_row(site.g(t)) for t in kept], object) @ vertices.T == 0
    return [t for t, own in zip(kept, touches, strict=True) if touches[:, own].all(axis=1).sum() == 1]
