"""What both walking indexes share: a skip list over each point's first copy, and the proof of its bottom level."""

import math
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import fraction
from exactann.clarkson.building import Recipe, build
from exactann.clarkson.certificate import Certificate
from exactann.clarkson.certify import GivenLists, Judge
from exactann.clarkson.formulas import default_step
from exactann.clarkson.skiplist import SkipList
from exactann.clarkson.walk import Scan, Walk
from exactann.points.cloud import Cloud
from exactann.points.copies import Copies
from exactann.points.pointset import Points
from exactann.points.ragged import Ragged
from exactann.runtime.executor import Executor
from exactann.runtime.mode import standard_mode
from exactann.search.index import NearIndex, State


class WalkIndex(NearIndex):
    _sliced = False

    @property
    def lists(self) -> list[list[int]]:
        """Each point's list on the bottom level, as indices into `points`. Copies share the list of the first."""
        return self._bottom_lists().tolist()

    @property
    def levels(self) -> list[np.ndarray]:
        """The indices of the sites on each level, from the bottom up."""
        heights = self._walk.graph.heights
        return [np.flatnonzero(heights > level) for level in range(heights.max(initial=0))]

    @standard_mode
    def certificate(self, *, workers: int = -1, scheduler: Any = None) -> Certificate:
        """The proof that `lists` are right for every query. An index that was loaded or unpickled proves them afresh.

        Parameters
        ----------
        workers, scheduler
            Who proves them, as for `certify_lists`.

        Returns
        -------
        Certificate

        Examples
        --------
        >>> import exactann as ea
        >>> ea.DelaunayWalk([[0], [1], [5]]).certificate().lists
        [[1], [0, 2], [1]]
        """
        if self._certificate is not None:
            return self._certificate
        graph = GivenLists(self._sites.points(), self._bottom_lists())
        verdict = Judge(graph, self._eps, self._step, Executor(workers, scheduler, math.inf)).verdict()
        if verdict.certificate is None:
            raise ValueError(f"the stored index is damaged: the list of point {verdict.site} fails")
        return verdict.certificate

    def __getstate__(self) -> dict[str, Any]:
        """Without the certificate, which is many times as large as the rest."""
        return vars(self) | {"_certificate": None}

    def _begin(self, points: Points, eps: mpq) -> np.ndarray:
        """Take the points, and give the indices of the distinct ones."""
        self._sites, self._copies, self._step = Cloud.of(points), Copies.of(points), default_step(eps)
        self._promise(eps)
        self.step = fraction(self._step)
        self._certificate: Certificate | None = None
        return self._copies.firsts

    def _build(self, points: Points, heights: np.ndarray, recipe: Recipe, executor: Executor) -> None:
        graph, self._certificate = build(points, self._copies, heights, recipe, executor)
        self._walk = Walk(self._sites, graph, self._step, self._sliced)

    def _bottom_lists(self) -> Ragged:
        return self._walk.graph.lists.take(self._walk.graph.nodes[self._copies.originals])

    def _propose(self, queries: Cloud, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
        return np.arange(first, last), self._walk.ends(queries, first, last)

    def _trace(self, query: Cloud) -> tuple[int, list[Scan]]:
        scans = list(self._walk.scans(query.point(0)))
        return sum(1 + scan.tested for scan in scans), scans

    def _state(self) -> State:
        graph = self._walk.graph
        return {"heights": graph.heights, "starts": graph.lists.starts, "members": graph.lists.indices}

    def _load(self, points: Points, eps: mpq, state: State) -> None:
        distinct = self._begin(points, eps)
        graph = SkipList.checked(state.get("heights"), state.get("starts"), state.get("members"))
        if len(graph.heights) != len(points) or not np.array_equal(graph.heights.nonzero()[0], distinct):
            raise ValueError("the lists do not match the points")
        self._walk = Walk(self._sites, graph, self._step, self._sliced)
