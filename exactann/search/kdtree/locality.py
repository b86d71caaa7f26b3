"""Put queries in the order of the leaves in which they fall, so that each finds the tree in cache, beside its like."""

from typing import NamedTuple

import numpy as np

from exactann.points.cloud import Cloud
from exactann.runtime.jit import kernel, scratch, unsigned
from exactann.runtime.threads import share
from exactann.search.kdtree.build import Tree

_FEW = 256
_IN_STEP = 16  # queries that descend together
_BUCKET_BITS = 3  # leaves whose starts differ only in so many bits count as one


class Ordered(NamedTuple):
    queries: Cloud
    per_leaf: float  # the mean number of queries in the leaves that have any; 0 if they are too few to order


def by_leaf(tree: Tree, queries: Cloud, workers: int | None) -> Ordered:
    m, n = len(queries), len(tree.sites)
    if m < _FEW or m < n // _FEW:
        return Ordered(queries, 0)
    buckets = np.empty(m, np.uint32)
    nodes = tree.arrays.nodes
    share(lambda first, last: _locate(nodes, queries.high, first, last, buckets), m, workers, "ordering", 16 * _FEW)
    order = np.empty(m, np.uint32)
    occupied = _counting_sort(buckets, np.zeros((n >> _BUCKET_BITS) + 1, np.uint32), order)
    return Ordered(queries.take(order), m / occupied)


@kernel
def _locate(nodes: np.ndarray, queries: np.ndarray, first: int, last: int, buckets: np.ndarray) -> None:
    """Several queries descend together and none branches, so that their loads overlap."""
    reached = scratch(_IN_STEP, np.uint32)
    for begin in range(first, last, _IN_STEP):
        size = min(_IN_STEP, last - begin)
        for i in range(size):
            reached[i] = 0
        moving = 1
        while moving:
            moving = 0
            for i in range(size):
                node = nodes[reached[i]]
                child = node.child + (queries[node.axis, unsigned(begin + i)] >= node.cut)
                reached[i] += (child - reached[i]) * (node.child > 0)
                moving |= node.child
        for i in range(size):
            buckets[unsigned(begin + i)] = nodes[reached[i]].start >> _BUCKET_BITS


@kernel
def _counting_sort(buckets: np.ndarray, places: np.ndarray, order: np.ndarray) -> int:
    """Write the positions in order of bucket, and give the number of buckets that have any. `places` starts as 0."""
    for i in range(len(buckets)):
        places[buckets[i]] += 1
    placed = occupied = 0
    for bucket in range(len(places)):
        count = places[bucket]
        places[bucket] = placed
        placed += count
        occupied += count > 0
    for i in range(len(buckets)):
        order[places[buckets[i]]] = i
        places[buckets[i]] += 1
    return occupied
