"""The merge keeps each query's exact k best, however many reported values tie."""

import itertools
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from exactann.metrics.angular import INNER_PRODUCT
from exactann.metrics.answer import Shortlist, blank_answer, first_k, run_starts
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.pairs import Pairs
from exactann.points.convert import as_points
from exactann.search import dask
from tests import brute
from tests.predicates.reference import inner
from tests.support.interpreted import stale_memory


@pytest.mark.interpreted
def test_the_merge_asks_for_keys_only_where_equal_values_contest_a_place():
    rng = np.random.default_rng(0)
    for size, k in itertools.product((0, 1, 2, 3, 9, 30, 30), (1, 2, 5)):
        rows, keys, labels = rng.integers(0, 3, size), rng.integers(0, 12, size), rng.permutation(size)
        values = keys // 4 if size > 3 else np.zeros(size)
        exact_keys = mock.Mock(side_effect=keys.take)
        ranked = sorted(range(size), key=lambda i: (rows[i], keys[i], labels[i]))
        wanted = [i for _, run in itertools.groupby(ranked, rows.take) for i in list(run)[:k]]
        assert first_k(rows, values, labels, k, exact_keys).tolist() == wanted
        for (asked,), _ in exact_keys.call_args_list:
            for i in asked:
                rivals = np.flatnonzero((rows == rows[i]) & (values == values[i]))
                assert len(rivals) > 1 and set(rivals) & set(wanted)


@pytest.mark.interpreted
def test_shortlists_are_joined_and_written():
    answer = blank_answer(2, 2, 9, short=True)
    Shortlist.joined([Shortlist(np.array([1, 1]), np.array([4, 3]), np.array([0.5, 1.0]))]).write(answer)
    assert answer.indices.tolist() == [[9, 9], [4, 3]] and answer.distances[1].tolist() == [0.5, 1]


@pytest.mark.interpreted
def test_runs_of_equal_rows_are_found():
    assert [run_starts(np.array(rows)).tolist() for rows in ([], [4], [4, 4, 1])] == [[0], [0, 1], [0, 2, 3]]


QUERIES = [[9.0, 9.0], [3.0, 1.0], [-1.0, 0.5]]
BATCH = range(1, 3)


def merged(metric, points, k, shard_size):
    sites, queries = as_points(points), as_points(QUERIES)
    merge = dask._Merge(SimpleNamespace(fetch=sites.take), SimpleNamespace(fetch=queries.take), BATCH, metric, k)
    for start in range(0, len(points), shard_size):
        shard = range(start, min(start + shard_size, len(points)))
        pairs = Pairs.of(metric, sites, queries, np.repeat(BATCH, len(shard)), np.tile(shard, len(BATCH)))
        pairs.compiled = False
        best = pairs.nearest(k)
        merge.add(Shortlist(best.query_labels, best.site_labels, best.distances()))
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


@pytest.mark.interpreted
def test_an_answer_has_at_most_the_documented_number_of_neighbours():
    with mock.patch.object(np, "empty"):  # there is no room for so many
        blank_answer(2**31, 1, 9)
        with pytest.raises(ValueError, match="past the limit"):
            blank_answer(2**31 + 1, 1, 9)


@pytest.mark.interpreted
def test_an_answer_is_filled_only_where_a_row_may_be_short():
    with stale_memory(others=-1):
        assert [blank_answer(1, k, 2).indices.tolist() for k in (2, 3)] == [[[-1, -1]], [[2, 2, 2]]]
