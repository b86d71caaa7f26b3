"""A closed ball holds exactly the sites that are no farther than its radius, whether they are listed or counted."""

import itertools
import math
from dataclasses import replace
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest

from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.radii import Radii
from exactann.points.cloud import MAX_POINTS
from exactann.runtime.jit import always_compile
from exactann.search import dispatch
from exactann.search.brute import PointWeights
from exactann.search.kdtree import count, radius, searches
from exactann.search.kdtree.store import SiteStore
from tests import brute
from tests.support.interpreted import stale_memory
from tests.support.trees import batch_of, by_brute_force, cloud_of, tree_over

HAIR = Fraction(1, 2**80)
POINTS = [[3, 4], [0, 0], [5, 0], [1, 1], [5, 2.0**-40], [-6, 0], [0, 0]]
CROWDED = POINTS + [[8, 6]] * 33 + [[-9, 0]] * 34
QUERIES = [[0, 0], [8, 1], [30, 30]]


def column(radii):
    return Radii.of(radii, (len(radii),))


def listed(pieces):
    return sorted((row, index) for pairs in pieces for row, index in zip(pairs.rows, pairs.indices, strict=True))


def inside(points, queries, radii):
    rows = enumerate(zip(brute.ranked(points, queries), itertools.cycle(radii), strict=False))
    return sorted((row, i) for row, (truth, radius) in rows for square, i in truth if square <= Fraction(radius) ** 2)


def histogram(asking, sites, radii, weights):
    return dispatch.tree_or_brute_force(sites, asking, EUCLIDEAN, "count").histogram(radii, weights)


def with_and_without_a_tree(points, queries, excluded=()):
    batch = batch_of(points, queries, excluded)
    return batch, by_brute_force(batch)


@pytest.mark.interpreted
def test_balls_are_listed_and_counted():
    for radii in ([5], [5 - HAIR], [0], [5, 5 - HAIR, 99], [1, 5, 0]):
        for points, excluded in ((CROWDED, ()), (POINTS, [1, 2])):
            wanted = [pair for pair in inside(points, QUERIES, radii) if pair[1] not in excluded]
            sizes = [sum(row == query for row, _ in wanted) for query in range(len(QUERIES))]
            batch, plain = with_and_without_a_tree(points, QUERIES, excluded)
            for some in (batch.take(np.array([2, 0, 1])), plain):
                assert listed(some.in_balls(column(radii), lambda pairs: pairs)) == wanted
            assert batch.ball_sizes(column(radii)).tolist() == sizes
    assert by_brute_force(batch_of(POINTS, QUERIES)).ball_sizes(column([5])).tolist() == [5, 2, 0]


@pytest.mark.interpreted
def test_each_query_has_its_own_radius_in_an_inexact_cloud():
    points, queries, radii = [[1 + HAIR], [2]], [[0], [0]], [1, 2]
    with stale_memory():
        batch = batch_of(points, queries)
        assert listed(batch.in_balls(column(radii), lambda pairs: pairs)) == inside(points, queries, radii)
        assert batch.ball_sizes(column(radii)).tolist() == [0, 2]


@pytest.mark.interpreted
def test_a_radius_that_rounds_far_down_loses_no_site():
    least = 5e-324
    batch = batch_of([[least, least]], [[0.0, 0.0]])
    assert batch.ball_sizes(column([Fraction(least) * Fraction(149, 100)])).tolist() == [1]


@pytest.mark.interpreted
def test_each_close_pair_is_given_once():
    points = np.random.default_rng(0).integers(0, 30, (70, 2))
    wanted = [pair for pair in inside(points, points, [5]) if pair[0] < pair[1]]
    for batch in with_and_without_a_tree(points, QUERIES):
        pieces = replace(batch, queries=batch.sites).close_pairs(column([5]), lambda pairs: pairs)
        assert sorted(tuple(sorted(pair)) for pair in listed(pieces)) == wanted


@pytest.mark.interpreted
def test_each_pair_falls_in_the_first_bin_that_holds_it():
    radii, rng = [0, 5 - HAIR, 5, 5 + HAIR, 6, 11], np.random.default_rng(0)
    with always_compile():
        asking, sites = SiteStore(cloud_of(QUERIES + POINTS[:2])), SiteStore(cloud_of(CROWDED))
        given = PointWeights(rng.integers(1, 9, 5) / 4, rng.integers(1, 9, len(CROWDED)) / 4)
        for weights in (None, given):
            queries, factors = weights or (np.ones(5), np.ones(len(CROWDED)))
            within = [
                sum(queries[q] * factors[p] for q, p in inside(CROWDED, QUERIES + POINTS[:2], [r])) for r in radii
            ]
            assert np.cumsum(histogram(asking, sites, column(radii), weights)).tolist() == within
        itself = histogram(asking, asking, column([5]), None)
        assert itself.tolist() == [len(inside(QUERIES + POINTS[:2], QUERIES + POINTS[:2], [5]))]
        assert histogram(SiteStore(cloud_of(np.empty((0, 2)))), sites, column([5]), None).tolist() == [0]
        assert histogram(asking, sites, column([]), None).tolist() == []


@pytest.mark.interpreted
def test_a_node_weighs_as_much_as_its_sites():
    nodes, weights = tree_over(np.arange(70.0)[:, None]).arrays.nodes, np.arange(70.0)
    sums = np.full(len(nodes), np.nan)
    count.sum_by_node(nodes, weights, sums)
    assert sums.tolist() == [weights[start : start + size].sum() for start, size in nodes[["start", "size"]].tolist()]


def test_doubles_count_the_pairs_of_one_call_exactly():
    assert 0 < searches._RUNS_AT_ONCE * searches._LONGEST_RUN * MAX_POINTS <= 2**53


@pytest.mark.interpreted
def test_a_search_goes_on_when_room_or_time_runs_out():
    points = [[5, i * 2.0**-40] for i in range(-20, 21)]  # all are in doubt
    for limit in ((searches, "PAIRS_AT_ONCE", 9), (radius, "WORK_PER_CALL", 1), (count, "WORK_PER_CALL", 1)):
        with mock.patch.object(*limit):
            batch = batch_of(points, [[0, 0]] * 2)
            assert listed(batch.in_balls(column([5]), lambda pairs: pairs)) == [(0, 20), (1, 20)]
            assert batch.ball_sizes(column([5])).tolist() == [1, 1]


@pytest.mark.interpreted
def test_an_infinite_radius_holds_sites_whose_estimates_overflow():
    for batch in with_and_without_a_tree([[1e308, 1e308], [0, 0]], [[-1e308, -1e308]] * 2):
        radii = column([math.inf, 1e308])
        assert listed(batch.in_balls(radii, lambda pairs: pairs)) == [(0, 0), (0, 1)]
        assert batch.ball_sizes(radii).tolist() == [2, 0]


def test_infinity_is_the_last_of_the_distinct_radii():
    distinct, places = column([math.inf, "1/3", 0, "inf", Fraction(1, 3)]).distinct()
    assert distinct.rounded_up().tolist() == [0, math.nextafter(1 / 3, 1), math.inf]
    assert places.tolist() == [2, 1, 0, 2, 1]
