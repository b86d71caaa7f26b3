"""`DelaunayWalk`: the exact walk. Each list holds just the sites whose Voronoi cells share a facet with the site's.

At eps = 0 a site's polytope is its Voronoi cell, so the containment finds the lists with no triangulation.
"""

from typing import Any, Self

import numpy as np
from gmpy2 import mpq

from exactann.clarkson.containment.prover import Prover
from exactann.clarkson.cost import time_limit
from exactann.clarkson.index import WalkIndex
from exactann.clarkson.lists.build import Recipe
from exactann.clarkson.sites import MAX_DIMENSION
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.pairs import Pairs
from exactann.points.cloud import Cloud
from exactann.points.convert import as_euclidean
from exactann.points.pointset import Points
from exactann.runtime.executor import MAX_SECONDS, Executor
from exactann.runtime.fpmode import standard_mode
from exactann.search.index import State


class DelaunayWalk(WalkIndex):
    """Exact nearest neighbours by the greedy walk over Delaunay edges, from point 0. Ties go to the least index.

    The lists can hold Ω(n²) entries in 3-D, and a walk can visit every site. `ClarksonIndex` cures both.

    Parameters
    ----------
    points : (n, d) points
        In at most 6 dimensions.
    workers, scheduler, max_seconds
        As for `ClarksonIndex`.

    Examples
    --------
    >>> import exactann as ea
    >>> ea.DelaunayWalk([[0, 0], [1, 0], [0, 1], [1, 1]]).lists  # a square has no diagonal
    [[1, 2], [0, 3], [0, 3], [1, 2]]
    """

    @standard_mode
    def __init__(
        self, points: Any, *, workers: int = -1, scheduler: Any = None, max_seconds: Any = MAX_SECONDS
    ) -> None:
        points = self._adopt(as_euclidean(points, "DelaunayWalk"))
        if points.d > MAX_DIMENSION:
            raise ValueError(f"DelaunayWalk is limited to {MAX_DIMENSION} dimensions; got {points.d}. Use KDTree")
        heights = np.bincount(self._begin(points, mpq(0)), minlength=len(points))
        recipe = Recipe(mpq(0), mpq(0), Prover.facets, holds_gil=False)
        self._build(points, heights, recipe, Executor(workers, scheduler, time_limit(max_seconds)))

    def _propose(self, queries: Cloud, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
        """Every nearest site. They are the corners of one Delaunay cell, whose edges lead from one to all."""
        graph, (asking, ends) = self._walk.graph, super()._propose(queries, first, last)
        found = fresh = asking * self.n + ends  # a pair of a query and a site, as one number
        while len(fresh):
            asking, corners = np.divmod(fresh, self.n)
            edges = graph.lists.take(graph.nodes[corners])
            corner, beside = np.repeat(np.arange(len(corners)), edges.sizes), edges.indices
            pairs = Pairs(
                EUCLIDEAN, self._sites, queries, np.append(asking, asking[corner]), np.append(corners, beside)
            )
            tied = pairs.compare(len(corners) + np.arange(len(beside)), corner) == 0
            fresh = np.setdiff1d(asking[corner[tied]] * self.n + beside[tied], found)
            found = np.union1d(found, fresh)
        return np.divmod(found, self.n)

    @classmethod
    def _restore(cls, points: Points, state: State) -> Self:
        index = cls.__new__(cls)
        index._load(points, mpq(0), state)
        return index
