"""`DelaunayWalk`: the exact walk. Each list holds just the sites whose Voronoi cells share a facet with the site's.

In 2-D and 3-D the lists are read off the triangulation. In other dimensions the containment test finds them, since at
eps = 0 a site's polytope is its Voronoi cell.
"""

from typing import Any, Self

import numpy as np
from gmpy2 import mpq

from exactann.clarkson.certify import time_limit
from exactann.clarkson.containment.prover import Prover
from exactann.clarkson.containment.sites import MAX_DIMENSION
from exactann.clarkson.index import WalkIndex
from exactann.clarkson.lists.build import Recipe
from exactann.clarkson.skiplist import SkipList
from exactann.clarkson.walk import Walk
from exactann.delaunay.graph import delaunay_graph
from exactann.points.convert import as_euclidean
from exactann.points.pointset import Points
from exactann.runtime.executor import MAX_SECONDS, Executor
from exactann.runtime.fpmode import standard_mode
from exactann.runtime.threads import worker_count
from exactann.search.index import State


class DelaunayWalk(WalkIndex):
    """Exact nearest neighbours by the greedy walk over Delaunay edges. Ties go to the least index.

    The lists can hold Ω(n²) entries in 3-D, and a walk can be long, so that a kd-tree has to finish it.
    `ClarksonIndex` has neither weakness.

    Parameters
    ----------
    points : (n, d) points
        In at most 6 dimensions.
    workers, scheduler, max_seconds
        As for `ClarksonIndex`. In 2-D and 3-D the triangulation needs none of them, but has its own limit on memory.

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
        executor = Executor(worker_count(workers), scheduler, time_limit(max_seconds))
        if points.d in (2, 3) and len(points):
            distinct = self._copies.firsts
            lists = delaunay_graph(points.take(distinct))
            graph = SkipList.checked(heights, lists.starts, distinct.astype(np.uint32)[lists.indices])
            self._walk = Walk(self._sites, self._copies, graph, self._step)
        else:
            self._build(points, heights, Recipe(mpq(0), mpq(0), Prover.facets, holds_gil=False), executor)

    @classmethod
    def _restore(cls, points: Points, state: State) -> Self:
        index = cls.__new__(cls)
        index._load(points, mpq(0), state)
        return index
