"""For a query too far away for plain estimates, the two traversals propose the true k nearest and little else."""

import itertools
import sys
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest

from exactann.metrics.excess import Excess, FarQuery
from exactann.search.kdtree import extremes
from exactann.search.kdtree.knn_single import Proposals, Question, Wanted
from tests import brute
from tests.support.records import with_records
from tests.support.trees import cloud_of, tree_over

LARGEST = sys.float_info.max


def proposed(points, queries, k, most=60, room=None):
    """For each query that was finished: the set of proposed indices, or None if they were too many."""
    tree, asked = tree_over(points), cloud_of(queries)
    out = Proposals(*np.zeros((2, room or most * len(queries)), int), np.zeros(len(queries), bool), most)
    question = Question(Wanted(k, k, 1.0), np.inf, False)
    done, count = extremes.propose_far(
        (0,) * asked.d, tree.arrays, Excess(1.0), asked.floats, question, out, 0, len(queries)
    )
    labels = tree.sites.labels[out.site_positions[:count]]
    found = [set(labels[out.query_positions[:count] == query].tolist()) for query in range(done)]
    assert sum(map(len, found)) == count and not out.too_many[out.query_positions[:count]].any()
    return [None if out.too_many[query] else some for query, some in enumerate(found)]


def assert_nearest_are_proposed(points, queries, k, spare=0):
    for found, truth in zip(proposed(points, queries, k), brute.ranked(points, queries), strict=True):
        assert found >= {index for square, index in truth if square <= truth[k - 1][0]}
        assert len(found) <= k + spare


@pytest.mark.interpreted
def test_just_the_nearest_are_proposed():
    points = np.random.default_rng(0).random((90, 2))
    queries = [[1e30, 1e30], [-3e38, 0.5], [LARGEST, -LARGEST], [0.3, 0.4], [-1e200, 1e200]]
    assert_nearest_are_proposed(points, queries, 1)
    assert_nearest_are_proposed(points * 1e10, queries[1:3], 3)  # unscaled, these excesses would overflow
    assert_nearest_are_proposed(points, queries[:1], 40, spare=3)


@pytest.mark.interpreted
def test_the_centre_is_near_enough_to_tell_close_sites_apart():
    """The nearest few differ in their last places, where the excess over any other site cannot tell them apart."""
    crowd = [[i * 2.0**-80] for i in range(40)]
    others = [[1.0 + i] for i in range(80)]
    for k in (1, 20):
        assert_nearest_are_proposed(crowd + others, [[-1e30]], k)
        assert_nearest_are_proposed(-np.array(crowd + others), [[1e30]], k)


@pytest.mark.interpreted
def test_ties_are_all_proposed_or_refused():
    line = [[i, -i] for i in range(20)] + [[-i, i] for i in range(1, 20)] + [[-1, -1]]
    assert proposed(line, [[1e30, -1e30], [-1e30, -1e30]], 1, most=4) == [{19}, {39}]
    ring = list(itertools.product((-1, 1), repeat=4))
    assert proposed(ring, [[1e30, 0, 0, 0]], 1, most=8) == [set(range(8, 16))]
    assert proposed(ring, [[1e30, 0, 0, 0], [1e30] * 4], 1, most=7) == [None, {15}]


@pytest.mark.interpreted
def test_each_estimate_is_on_its_side_of_the_excess():
    points = np.random.default_rng(0).random((70, 2)) * 1e-9
    tree, query, centre = with_records(tree_over(points).arrays), np.array([3e-9, -1e-9]), points[0]
    to_centre = brute.squared(*brute.rows([centre, query]))
    excesses = [brute.squared(site, brute.rows([query])[0]) - to_centre for site in brute.rows(tree.sites.high.T)]
    lower = extremes.FarProbe(
        Excess(1.0), FarQuery(query, False, centre, np.ones(1), np.empty(4)), False, False, np.full(2, -1.0)
    )
    lows, highs = (probe.to_sites(tree, 0, 32) for probe in (lower, lower._replace(from_above=True)))
    for low, excess, high in zip(lows, excesses[:32], highs, strict=True):
        assert high - 1e-30 < low <= excess <= high
    least = [min(excesses[node.start :][: node.size]) for node in tree.nodes]
    for parent in np.flatnonzero(tree.nodes["child"]):
        fork = lower.fork(tree, parent)
        assert -1e-16 < lower.to_box(tree, fork.nearer) <= fork.estimate <= least[fork.farther]
        assert all(lower.to_box(tree, node) <= least[node] for node in range(len(least)))


@pytest.mark.interpreted
def test_high_parts_that_mislead_lose_no_neighbour():
    u, step = Fraction(1, 2**53), Fraction(1, 2**70)
    # The high parts are (1 + 2u, 1) and (1, 1), so by them the first site is the nearer.
    sites = [[1 + u + step, 1 - u / 2 + step], [1 + u - step, 1 + u - step]]
    assert_nearest_are_proposed(sites, [[1e30, 1e30]], 1, spare=1)
    # The high parts of this query are equal, and by them the first site is the nearer.
    query = [[2**100, 2**100 + 2**46]]
    assert_nearest_are_proposed([[0.0, 0.0], [-(2.0**44), 2.0**44]], query, 1, spare=1)


@pytest.mark.interpreted
def test_a_query_is_left_when_room_or_time_runs_out():
    points, queries = [[0.0], [1.0]], [[1e30], [-1e30]]
    assert proposed(points, queries, 1, most=4, room=5) == [{1}, {0}]
    assert proposed(points, queries, 1, most=4, room=4) == [{1}]
    with mock.patch.object(extremes, "WORK_PER_CALL", 1):
        assert proposed(points, queries, 1) == [{1}]
