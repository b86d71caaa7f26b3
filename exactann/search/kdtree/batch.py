"""Queries made ready for a tree, and the loop that runs a kernel over them, piece by piece, on threads.

Queries are taken in an order that keeps the tree in cache. Answers are filed by label, so that order never shows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from exactann.metrics.metric import Metric
from exactann.metrics.pairs import Pairs
from exactann.metrics.radii import Lengths, Radii
from exactann.points.cloud import Cloud
from exactann.points.frame import Frame
from exactann.points.pointset import Points
from exactann.runtime.jit import axes
from exactann.runtime.threads import checkpoint, share, worker_count
from exactann.search.kdtree.build import NO_MASK, Tree, TreeArrays
from exactann.search.kdtree.locality import by_leaf
from exactann.search.kdtree.sites import Sites, overflows

T = TypeVar("T")

PAIRS_AT_ONCE = 1 << 14  # their work fits the second-level cache

_FEW_PAIRS = 256  # more than these, in Python, would take longer than the search that found them
_WORTH_A_CENTRE = 4096  # sites for each query that would otherwise be ranked against a whole crowd
_WORTH_A_TREE = 64  # sites for each query


@dataclass(frozen=True)
class Batch:
    metric: Metric
    tree: Tree | None  # None for a job so small that every pair is judged in Python
    sites: Cloud
    queries: Cloud
    per_leaf: float  # how many queries fall together; see `by_leaf`
    workers: int
    excluded: np.ndarray  # by label, or empty: the sites to leave out
    has_gaps: bool = False  # whether some positions hold no site

    @classmethod
    def of(
        cls,
        metric: Metric,
        sites: Sites,
        queries: Points | None,
        job: str,
        workers: int | None,
        ordered: bool = True,
        excluded: np.ndarray = NO_MASK,
    ) -> "Batch":
        """With no queries given, the sites themselves ask. `job` names the kernels that would have to be compiled."""
        threads = worker_count(workers)
        tree = sites.tree_for(metric, job, len(sites.cloud if queries is None else queries))
        if tree is None:
            asked = sites.cloud if queries is None else metric.cloud(queries, sites.cloud)
            return cls(metric, None, sites.cloud, asked, 0, threads, excluded)
        if queries is None:
            per_leaf = 2 * len(tree.sites) / len(tree.arrays.nodes)
            return cls(metric, tree, tree.sites, tree.sites, per_leaf, threads, excluded)
        frame = metric.shared_frame(tree.sites.frame, queries, many=len(queries) * _WORTH_A_TREE > len(tree.sites))
        if frame != tree.sites.frame:
            tree = sites.tree_in(frame, metric)
        asked, per_leaf = metric.cloud(queries, tree.sites), 0.0
        if ordered:
            asked, per_leaf = by_leaf(tree, asked, threads)
        return cls(metric, tree, tree.sites, asked, per_leaf, threads, excluded, sites.is_changing)

    @property
    def may_come_short(self) -> bool:
        """Whether there may be fewer sites to find than there are positions."""
        return self.has_gaps or len(self.excluded) > 0

    def take(self, positions: np.ndarray) -> "Batch":
        """Some of the queries. They keep their labels."""
        per_leaf = self.per_leaf * len(positions) / max(1, len(self.queries))
        return replace(self, queries=self.queries.take(positions), per_leaf=per_leaf)

    def recentred(self) -> "Batch | None":
        """The batch in a new tree, about a place where these queries crowd too closely for doubles, if there is one.

        Decimal rows of nodata are such a crowd. It must be large enough to repay the tree.
        """
        source = self.queries.source
        if (
            source is None
            or self.has_gaps
            or not self.metric.keeps_coordinates
            or len(self.queries) * _WORTH_A_CENTRE <= len(self.sites)
        ):
            return None
        frame = Frame.fit(source.take(self.queries.labels))
        if self.sites.is_exact or frame.origin == self.sites.frame.origin:
            return None
        sites = Cloud.of(self.sites.points(), frame)
        if overflows(sites):
            return None
        tree = Tree.over(sites)
        queries = Cloud.of(source, frame).take(self.queries.labels)
        return Batch(self.metric, tree, tree.sites, queries, 0, self.workers, self.excluded)

    def lengths(self, radii: Radii) -> Lengths:
        return Lengths(radii, self.metric.lengths(radii.column, self.sites))

    def is_inexact(self, lengths: Lengths | None) -> bool:
        return not (self.sites.is_exact and self.queries.is_exact and (lengths is None or lengths.cloud.is_exact))

    def kernel_arguments(self) -> tuple[Any, TreeArrays, Any]:
        """The first three of every kernel that walks the tree: the axes, the tree and the compiled metric."""
        assert self.tree is not None
        tree = self.tree.arrays._replace(excluded=self.excluded)
        return axes(self.sites.d), tree, self.metric.compiled(self.sites, self.queries)

    def pairs(self, query_positions: np.ndarray, site_positions: np.ndarray) -> Pairs:
        compiled = True if self.tree is not None and len(site_positions) > _FEW_PAIRS else None
        return Pairs(self.metric, self.sites, self.queries, query_positions, site_positions, compiled)

    def all_pairs(self) -> Pairs:
        positions = np.indices((len(self.queries), len(self.sites))).reshape(2, -1)
        if len(self.excluded):
            positions = positions.compress(~self.excluded[self.sites.labels[positions[1]]], axis=1)
        return Pairs(self.metric, self.sites, self.queries, positions[0], positions[1], compiled=False)

    def run(self, steps: Callable[[int, int], Iterator[T]], total: int | None = None) -> list[T]:
        """All that `steps(first, last)` yields, for pieces of the queries or of a range. It yields often."""

        def piece(first: int, last: int) -> list[T]:
            results = []
            for result in steps(first, last):
                checkpoint()
                results.append(result)
            return results

        least = 32 if self.per_leaf < 1 or total is not None else 1024
        pieces = share(piece, len(self.queries) if total is None else total, self.workers, "searching", least)
        return [result for results in pieces for result in results]
