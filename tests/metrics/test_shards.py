"""The merge of shards keeps each query's exact k best, however many reported values tie."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from exactann.metrics.angular import INNER_PRODUCT
from exactann.metrics.answer import Shortlist
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.points.convert import as_points
from exactann.search import dask
from tests import brute
from tests.predicates.reference import inner

QUERIES = [[9.0, 9.0], [3.0, 1.0], [-1.0, 0.5]]
BATCH = range(1, 3)


def merged(metric, points, k, shard_size):
    sites, queries = as_points(points), as_points(QUERIES)
    merge = dask._Merge(SimpleNamespace(fetch=sites.take), SimpleNamespace(fetch=queries.take), BATCH, metric, k)
    for start in range(0, len(points), shard_size):
        shard = range(start, min(start + shard_size, len(points)))
        pairs = metric.pairs(sites, queries, np.repeat(BATCH, len(shard)), np.tile(shard, len(BATCH)))
        pairs.compiled = False
        best = pairs.nearest(k)
        merge.add(Shortlist(best.rows, best.indices, best.distances()))
        assert sum(len(part.rows) for part in merge.parts) < 3 * len(BATCH) * k
    return merge.settled().indices.reshape(len(BATCH), k).tolist()


@pytest.mark.interpreted
def test_the_best_of_all_shards_are_kept():
    rng = np.random.default_rng(0)
    scattered = rng.integers(-5, 5, (12, 2)).tolist()
    look_alikes = [[1.0, i * 2.0**-70] for i in rng.integers(0, 9, 12)]  # their reported values tie
    rising = [[i / 4, 0.0] for i in range(12)]  # one query's best keep changing, and the other's never do
    for metric, key in ((EUCLIDEAN, brute.squared), (INNER_PRODUCT, lambda p, q: -inner(p, q))):
        for points, (k, shard_size) in itertools.product((scattered, look_alikes, rising), ((1, 1), (3, 2), (2, 5))):
            keys = [[key(p, q) for p in brute.rows(points)] for q in brute.rows(QUERIES[1:])]
            assert merged(metric, points, k, shard_size) == np.argsort(keys, kind="stable")[:, :k].tolist()
