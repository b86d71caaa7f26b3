"""Queries made ready for a tree, and the loop that runs a kernel over them, piece by piece, on threads.

Queries are taken in an order that keeps the tree in cache. Answers are filed by label, so that order never shows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from exactann.metrics.base import Metric
from exactann.metrics.pairs import Pairs
from exactann.metrics.radii import Lengths, Radii
from exactann.points.cloud import Cloud
from exactann.points.frame import Frame
from exactann.points.pointset import Points
from exactann.runtime.jit import axes, kernel, scratch, signed, unsigned
from exactann.runtime.threads import checkpoint, share, worker_count
from exactann.search.kdtree.build import NO_MASK, Tree, TreeArrays
from exactann.search.kdtree.store import SiteStore, overflows

# Put queries in the order of the leaves in which they fall, so that each finds the tree in cache, beside its like.

_FEW = 256
_LEAST_PIECE = 1 << 16  # queries, which take a millisecond or two
_IN_STEP = 16  # queries that descend together
_BUCKET_BITS = 3  # leaves whose starts differ only in so many bits count as one


class Ordered(NamedTuple):
    queries: Cloud
    per_leaf: float  # the mean number of queries in the leaves that have any; 0 if they are too few to order


def by_leaf(tree: Tree, queries: Cloud, workers: int | None) -> Ordered:
    """The queries must be in the caller's order."""
    m, n = len(queries), len(tree.sites)
    if m < _FEW or m < n // _FEW:
        return Ordered(queries, 0)
    buckets = np.empty(m, np.uint32)
    nodes = tree.arrays.nodes
    share(lambda first, last: _locate(nodes, queries.high, first, last, buckets), m, workers, "ordering", _LEAST_PIECE)
    ordered = replace(queries, high=np.empty_like(queries.high), labels=np.empty_like(queries.labels))
    occupied = _counting_sort(
        buckets, np.zeros((n >> _BUCKET_BITS) + 1, np.uint32), queries.high, ordered.high, ordered.labels
    )
    if not queries.is_exact:
        ordered.rest = queries.rest.take(ordered.labels, axis=2)
    return Ordered(ordered, m / occupied)


@kernel
def _locate(nodes: np.ndarray, queries: np.ndarray, first: int, last: int, buckets: np.ndarray) -> None:
    """Several queries descend together and none branches, so that their loads overlap."""
    reached = scratch(_IN_STEP, np.int64)
    for start in range(first, last, _IN_STEP):
        begin = min(start, queries.shape[1] - _IN_STEP)
        for i in range(_IN_STEP):
            reached[i] = 0
        moving = 1
        while moving:
            moving = 0
            for i in range(_IN_STEP):
                node = nodes[unsigned(reached[i])]
                is_right = queries[node.axis, unsigned(begin + i)] >= node.cut
                reached[i] = max(reached[i], signed(node.child) + is_right)  # children follow their parents
                moving |= node.child
        for i in range(_IN_STEP):
            buckets[unsigned(begin + i)] = nodes[unsigned(reached[i])].start >> _BUCKET_BITS


@kernel
def _counting_sort(
    buckets: np.ndarray, places: np.ndarray, high: np.ndarray, ordered: np.ndarray, labels: np.ndarray
) -> int:
    """Write the points and their labels in order of bucket, and count the buckets in use. `places` starts as 0."""
    for i in range(len(buckets)):
        places[buckets[i]] += 1
    placed = occupied = 0
    for bucket in range(len(places)):
        count = places[bucket]
        places[bucket] = placed
        placed += count
        occupied += count > 0
    for i in range(len(buckets)):
        labels[places[buckets[i]]] = i
        places[buckets[i]] += 1
    for axis in range(len(high)):
        for i in range(len(labels)):
            ordered[axis, i] = high[axis, labels[i]]
    return occupied


# Queries made ready for a tree, and the loop that runs a kernel over them, piece by piece, on threads.

T = TypeVar("T")

PAIRS_AT_ONCE = 1 << 14  # their work fits the second-level cache

_FEW_PAIRS = 256  # more than these, in Python, would take longer than the search that found them
_WORTH_A_CENTRE = 4096  # sites for each query that would otherwise be ranked against a whole crowd
_WORTH_A_TREE = 64  # sites for each query


@dataclass(frozen=True)
class QueryBatch:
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
        sites: SiteStore,
        queries: Points | None,
        job: str,
        workers: int | None,
        ordered: bool = True,
        excluded: np.ndarray = NO_MASK,
    ) -> "QueryBatch":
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

    def take(self, positions: np.ndarray) -> "QueryBatch":
        """Some of the queries. They keep their labels."""
        per_leaf = self.per_leaf * len(positions) / max(1, len(self.queries))
        return replace(self, queries=self.queries.take(positions), per_leaf=per_leaf)

    def recentred(self) -> "QueryBatch | None":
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
        return QueryBatch(self.metric, tree, tree.sites, queries, 0, self.workers, self.excluded)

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
