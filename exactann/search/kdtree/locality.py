"""Put queries in the order of the leaves in which they fall, so that each finds the tree in cache, beside its like."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from exactann.points.cloud import Cloud
from exactann.runtime.jit import kernel, scratch, signed, unsigned
from exactann.runtime.threads import share
from exactann.search.kdtree.build import Tree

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
