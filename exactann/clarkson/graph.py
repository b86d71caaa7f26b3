"""What both walking indexes share: a skip list over each point's first copy, and the proof of its bottom level."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import fraction
from exactann.clarkson.certificate import Certificate, CertificateWriter, written
from exactann.clarkson.certificate_records import copy_record
from exactann.clarkson.certify import certify_lists
from exactann.clarkson.formulas import default_step
from exactann.clarkson.prover import Proof
from exactann.clarkson.sites import Sites, first_copies
from exactann.clarkson.walk import Scan, SkipList
from exactann.clarkson.workers import each
from exactann.points.cloud import Cloud
from exactann.points.frame import Frame
from exactann.points.pointset import Points
from exactann.runtime.mode import standard_mode
from exactann.search.index import NearIndex, State

Built = tuple[list[int], bytes | None]
"""A list, and on the bottom level its record."""


def built(proof: Proof, sites: Sites, index: int, places: np.ndarray | None) -> Built:
    """`places` gives each point's position in `sites`, on the bottom level."""
    kept = sorted(set(proof.kept))
    members = sites.labels[kept].tolist()
    return members, None if places is None else written(proof, sites, int(sites.labels[index]), members, kept, places)


class WalkIndex(NearIndex):
    def _begin(self, points: Points, eps: mpq) -> np.ndarray:
        """Take the points, and give the indices of the distinct ones."""
        self._sites, self._firsts, self._step = Cloud.of(points), first_copies(points), default_step(eps)
        self._promise(eps)
        self.step = fraction(self._step)
        self._certificate: Certificate | None = None
        return np.unique(self._firsts)

    def _build(
        self, points: Points, heights: np.ndarray, prepare: Callable[[], Callable[[int], Built]], workers: int
    ) -> None:
        """Make the lists, in the order of (point, level)."""
        built: list[Built] = []
        if self.n:
            with each(prepare, int(heights.sum()), workers, "building lists") as results:
                built += results
        self._graph = SkipList.of(heights, [members for members, _ in built])
        nodes = self._graph.nodes
        writer = CertificateWriter(points, self._eps, self._step, Frame.fit(points.take(np.unique(self._firsts))).unit)
        for s, first in enumerate(self._firsts):
            writer.add((built[nodes[s]][1] or b"") if s == first else copy_record(first))
        self._certificate = writer.finish()

    @property
    def lists(self) -> list[list[int]]:
        """Each point's list on the bottom level, as indices into `points`. Copies share the list of the first."""
        return [self._graph.list_of(s) for s in self._firsts]

    @property
    def levels(self) -> list[np.ndarray]:
        """The indices of the sites on each level, from the bottom up."""
        heights = self._graph.heights
        return [np.flatnonzero(heights > level) for level in range(heights.max(initial=0))]

    @standard_mode
    def certificate(self, *, workers: int = -1) -> Certificate:
        """The proof that `lists` are right for every query. An index that was loaded from a file proves them afresh."""
        if self._certificate is not None:
            return self._certificate
        points = self._sites.points()
        verdict = certify_lists(points, self.lists, self.eps, workers=workers, max_seconds=np.inf)
        if verdict.certificate is None:
            raise ValueError(f"the stored index is damaged: the list of point {verdict.site} fails")
        return verdict.certificate

    def _propose(self, queries: Cloud, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
        ends = self._graph.ends(self._sites, queries, first, last, self._step)
        point = functools.cache(self._sites.point)
        for i in np.flatnonzero(ends < 0).tolist():
            *_, final = self._graph.scans(point, queries.point(first + i), self._step)
            ends[i] = final.site
        return np.arange(first, last), ends

    def _trace(self, query: Cloud) -> tuple[int, list[Scan]]:
        scans = list(self._graph.scans(functools.cache(self._sites.point), query.point(0), self._step))
        return sum(1 + scan.tested for scan in scans), scans

    def _state(self) -> State:
        return {"heights": self._graph.heights, "starts": self._graph.starts, "members": self._graph.members}

    @classmethod
    def _stored(cls, points: Points, eps: mpq, state: State) -> Any:
        index = cls.__new__(cls)
        distinct = index._begin(points, eps)
        index._graph = SkipList.checked(state.get("heights"), state.get("starts"), state.get("members"))
        if len(index._graph.heights) != len(points) or not np.array_equal(index._graph.heights.nonzero()[0], distinct):
            raise ValueError("the lists do not match the points")
        return index
