"""Put scattered queries in the order of the leaves near which they fall, so that each finds the tree in cache."""

import numpy as np

from exactann.points.cloud import Cloud
from exactann.runtime.jit import kernel, unsigned
from exactann.runtime.threads import share
from exactann.search.kdtree.build import AXIS, CHILD, START, STOP, Tree

_BUCKET = 512  # queries are grouped by the node of at most this many sites in which they fall
_FEW = 4096
_SAMPLE = 256


def local_order(tree: Tree, queries: Cloud, workers: int) -> np.ndarray | None:
    """A better order for the queries; or None, if they are few or each already follows one near it, as in a scan."""
    m = len(queries)
    if m < _FEW or len(tree.sites) < _FEW:
        return None
    sample, starts = np.arange(0, m - 1, m // _SAMPLE), np.empty(m, np.uint32)
    neighbours = queries.high.take(np.stack([sample, sample + 1], axis=1).ravel(), axis=1)
    _locate(tree.links, tree.cuts, neighbours, 0, 2 * len(sample), starts)
    if np.mean(starts[: 2 * len(sample) : 2] == starts[1 : 2 * len(sample) : 2]) > 0.5:
        return None
    share(lambda a, b: _locate(tree.links, tree.cuts, queries.high, a, b, starts), m, workers, "ordering", _FEW)
    return _counting_sort(starts // (_BUCKET // 4))


@kernel
def _locate(links: np.ndarray, cuts: np.ndarray, queries: np.ndarray, first: int, last: int, out: np.ndarray) -> None:
    """Where each query's bucket starts. Many descend together and none branches, so that their loads overlap."""
    for begin in range(first, last, _SAMPLE):
        nodes, moving = out[begin : min(last, begin + _SAMPLE)], 1
        for t in range(len(nodes)):
            nodes[t] = 0
        while moving:
            moving = 0
            for t in range(len(nodes)):
                node = nodes[t]
                child = links[node, CHILD] + (queries[links[node, AXIS], unsigned(begin + t)] >= cuts[node])
                descend = (links[node, STOP] - links[node, START] > _BUCKET) & (links[node, CHILD] > 0)
                nodes[t] += (child - node) * descend
                moving += descend
        for t in range(len(nodes)):
            nodes[t] = links[nodes[t], START]


@kernel
def _counting_sort(keys: np.ndarray) -> np.ndarray:
    places, order = np.zeros(keys.max() + 2, np.uint32), np.empty(len(keys), np.intp)
    for key in keys:
        places[key + 1] += 1
    for i in range(1, len(places)):
        places[i] += places[i - 1]
    for i in range(len(keys)):
        order[places[keys[i]]] = i
        places[keys[i]] += 1
    return order
