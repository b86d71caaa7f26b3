"""Each stage of a search in the tree gives the exact answer or leaves the query to the next, and brute force agrees."""

import itertools
import math
from dataclasses import replace
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.metrics.answer import blank_answer
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.radii import Radii
from exactann.metrics.registry import metric_named
from exactann.points.cloud import MAX_POINTS
from exactann.runtime.jit import always_compile
from exactann.search import dispatch
from exactann.search.base import DistanceLimit, NearestRequest, PointWeights
from exactann.search.kdtree import count, knn_packet, knn_single, radius, searches
from exactann.search.kdtree.store import SiteStore
from tests import brute
from tests.support.interpreted import stale_memory
from tests.support.trees import batch_of, by_brute_force, cloud_of, tree_over

TINY_STEP = Fraction(1, 2**80)
GRID = np.random.default_rng(0).permutation(list(itertools.product(range(7), repeat=2))) / 1.0
SINGLY = knn_single, "answer_singly"
STAGES = (knn_packet, "answer_in_packets"), SINGLY


def staged(stage, batch, k, radius=math.inf):
    """One stage's answer, and the rows that it left."""
    answer = blank_answer(len(batch.queries), k, len(batch.sites), short=True)
    question = batch._question(NearestRequest(k))._replace(radius=radius)
    left = batch.take(batch._answer_by(getattr(*stage), question, answer))
    assert (answer.indices[left.queries.labels] == len(batch.sites)).all()
    return answer, left.queries.labels.tolist()


def assert_each_stage(points, queries, k, left=()):
    truth = brute.ranked(points, queries)
    for stage in STAGES:
        answer, unsettled = staged(stage, batch_of(points, queries), k)
        assert unsettled == list(left), stage
        brute.assert_neighbours(answer, [[] if row in left else some for row, some in enumerate(truth)], k, len(points))


def assert_nearest(points, queries, k, below=None, excluded=()):
    truth = [
        [(square, i) for square, i in row if i not in excluded and (below is None or square < Fraction(below) ** 2)]
        for row in brute.ranked(points, queries)
    ]
    singly = batch_of(points, queries, excluded)
    for batch in (singly, replace(singly, per_leaf=99), by_brute_force(singly)):
        with stale_memory():
            answer = batch.k_nearest(
                NearestRequest(k, None if below is None else DistanceLimit(Radii.of(below), False))
            )
        brute.assert_neighbours(answer, truth, k, len(points))


@pytest.mark.interpreted
def test_the_kernels_settle_ordinary_queries_and_exact_ties():
    assert_each_stage(GRID, GRID[:17] + np.array([0.5, 0]), 3)
    assert_each_stage(GRID[:9, :1], [[2.5]], 9)
    assert_each_stage(np.eye(knn_packet.MOST_AXES), [[0.0, 0, 0, 1]], 1)
    assert_each_stage(np.arange(70.0)[:, None], [[34.0]], knn_packet.MOST_NEIGHBOURS)  # with a tie for the last place
    with stale_memory():
        assert_each_stage(GRID[:3], GRID[:1], 3)


@pytest.mark.interpreted
def test_single_queries_are_answered_in_blocks_that_fit():
    line = np.arange(130.0)[:, None]
    for points, queries, k in ((line, line[:9], 70), (line * 2.0**-70, [[1.0]], 1)):
        answer, _ = staged(SINGLY, batch_of(points, queries), k)
        brute.assert_neighbours(answer, brute.ranked(points, queries), k, len(points))


@pytest.mark.interpreted
def test_the_kernels_leave_what_they_cannot_decide():
    third = Fraction(1, 3)
    queries = [[3, 1], [1 + third / 2, 1], [third, 1], [9, 1]]  # the second has a tie, and the third a distance of 1
    assert_each_stage([[third, 0], [2, 0], [8, 0]], queries, 1, left=[1, 2])
    crowd = [[i * 2.0**-70] for i in range(300)]
    assert_each_stage([*crowd, [9.0]], [[8.0], [1.0]], 1, left=[1])


@pytest.mark.interpreted
def test_a_query_that_is_not_finite_is_left():
    batch = batch_of([[0.0, 0.0]], [[1.0, 0.0]] * 3)
    batch.queries.high[1, :2] = math.inf, math.nan
    assert staged(SINGLY, batch, 1)[1] == [0, 1]


def proposed(batch, most, room):
    """The number of queries that one call finishes, the query of each pair, and the queries with too many."""
    m = len(batch.queries)
    question = batch._question(NearestRequest(1))
    out = knn_single.Proposals(*np.zeros((2, room), int), np.zeros(m, bool), most)
    done, count = knn_single.propose(*batch.kernel_arguments(), batch.queries.floats, question, out, 0, m)
    return done, out.query_positions[:count].tolist(), np.flatnonzero(out.too_many).tolist()


@pytest.mark.interpreted
def test_a_query_proposes_all_its_candidates_or_none():
    batch = batch_of([[0.0], [1.0]], [[0.0], [0.5], [1.0]])
    assert proposed(batch, most=1, room=9) == (3, [0, 2], [1])
    assert proposed(batch, most=2, room=4) == (2, [0, 1, 1], [])
    with mock.patch.object(knn_single, "WORK_PER_CALL", 1):
        assert proposed(batch, most=2, room=9) == (1, [0], [])


@pytest.mark.interpreted
def test_the_kernels_go_on_where_they_paused():
    with mock.patch.object(knn_single, "WORK_PER_CALL", 1), mock.patch.object(knn_packet, "WORK_PER_CALL", 1):
        assert_each_stage(GRID[:5], GRID[:18], 2)
        batch = batch_of(GRID[:5], GRID[:18])
        question, answer = batch._question(NearestRequest(1)), blank_answer(18, 1, 5)
        arguments = *batch.kernel_arguments(), question, batch.queries.floats, batch.queries.labels, answer, 0, 18
        assert [getattr(*stage)(*arguments)[:2] for stage in STAGES] == [(16, 0), (1, 0)]


@pytest.mark.interpreted
def test_high_parts_that_mislead_lose_no_neighbour():
    u = Fraction(1, 2**53)
    # The high parts are 1 + 2u and 1 − u. The first site is the nearer, though by them it is twice as far.
    sites = [[1 + u + TINY_STEP], [1 - u - 2 * TINY_STEP]]
    assert_each_stage(sites, [[0], [1]], 1)
    assert_each_stage([[1 + 2 * u], [1 - u]], [[1 + u - TINY_STEP], [0]], 1)


@pytest.mark.interpreted
def test_every_query_gets_its_exact_answer_at_some_stage():
    third = Fraction(1, 3)
    assert_nearest([[third], [2], [4]], [[1 + third / 2], [third], [3]], 4)
    assert_nearest([[i * 2.0**-70] for i in range(300)], [[1.0]], 2)
    assert_nearest([[1e200], [-1e200], [1e300], [1e-200], [2e-200]], [[0.0], [1e308]], 2)
    assert_nearest([[0.0]], [[0.0]], 1, excluded=[0])
    assert_nearest([[0.0]] * 40 + [[1.0]], [[0.25]], 3, excluded=[0, 2])
    assert_nearest([[0.0], [1e-200], [2e-200], [1e200], [-1e200]], [[0.0]], 3, excluded=[0, 1, 2])
    assert_nearest(np.eye(knn_packet.MOST_AXES + 1), np.eye(knn_packet.MOST_AXES + 1)[-1:], 1)
    assert_nearest(np.arange(70.0)[:, None], [[34.5]], knn_packet.MOST_NEIGHBOURS + 1)


@pytest.mark.interpreted
def test_a_gap_that_overflows_beyond_the_excluded_sites_is_not_taken_for_the_greatest():
    excluded = [[1e308, 1e290 * i] for i in range(33)]
    overflowing, farther = [-0.9e308, 0.0], [-0.7e308, 1.7e308]
    assert_nearest([*excluded, farther, overflowing], [[1e308, 0.0]], 1, excluded=range(33))


@pytest.mark.interpreted
def test_a_metric_with_no_excess_proposes_a_whole_crowd():
    crowd = batch_of([[i * 2.0**-70] for i in range(270)], [[1.0]])
    assert replace(crowd, metric=metric_named(None, 2**50)).k_nearest(NearestRequest(1)).indices.item() == 269


@pytest.mark.interpreted
def test_queries_in_a_distant_crowd_are_searched_about_their_own_centre():
    u, far = Fraction(1, 2**53), 3**200
    # About the centre, the high parts are 1 + 2u and 1 − u, and the first site is the nearer to 1.
    sites, queries = (
        [[far + 1 + u + TINY_STEP, 0], [far + 1 - u - 2 * TINY_STEP, 0]],
        [[far, 0], [far, 0], [far + 1, 0]],
    )
    assert_nearest(sites, queries, 1)
    crowded = [[far + Fraction(i, 2**300), 0] for i in range(3)]  # their own frame has another unit than the bound's
    assert_nearest(sites, crowded, 1, below=5)


@pytest.mark.interpreted
def test_with_no_sites_every_neighbour_is_missing():
    batch = replace(by_brute_force(batch_of([[0.0]], [[0.0]])), sites=cloud_of(np.empty((0, 1))))
    brute.assert_neighbours(batch.k_nearest(NearestRequest(1)), [[]], 1, 0)


@pytest.mark.interpreted
def test_only_sites_strictly_within_the_bound_count():
    points, queries = [[3.0, 4.0], [1.0, 1.0], [0.0, 0.0], [6.0, 0.0]], [[0.0, 0.0], [0.0, 2.0**-60], [-9.0, 0.0]]
    for below in (5, 5 + TINY_STEP, 5 - TINY_STEP, 5 - Fraction(1, 2**62), 0, math.sqrt(2), 2**2000):
        assert_nearest(points, queries, 4, below)


@pytest.mark.interpreted
def test_a_missing_neighbour_is_not_compared_with_a_bound_beyond_the_doubles():
    assert_nearest([[0.0]], [[1.0]], 2, below=2**2000)


@pytest.mark.interpreted
def test_an_approximate_answer_is_within_its_factor():
    """The query's own leaf has a site at 5, and the other leaf one at 4."""
    points = [[-5.0 - i / 64] for i in range(32)] + [[4.0 + i / 8] for i in range(32)]
    assert batch_of(points, [[0.0]]).k_nearest(NearestRequest(1)).distances.item() == 4
    for eps, distance in ((mpq(1, 4) - mpq(TINY_STEP), 4), (mpq(26, 100), 5), (mpq(2**2000), 5)):
        assert batch_of(points, [[0.0]]).k_nearest(NearestRequest(1, eps=eps)).distances.item() == distance


@pytest.mark.interpreted
def test_all_that_tie_with_the_kth_are_kept():
    points = [[0.0, 5.0], [1.0, 0.0], [3.0, 4.0], [5.0, 2.0**-40], *[[5.0, 0.0]] * 40, [9.0, 9.0]]
    queries = [[0.0, 0.0], [9.0, 9.0]]
    for k in (1, 2, 43, 44, 99):
        pieces = batch_of(points, queries).with_ties(
            k, lambda pairs: zip(pairs.query_labels, pairs.site_labels, strict=True)
        )
        rows = enumerate(brute.ranked(points, queries))
        wanted = [(row, i) for row, truth in rows for square, i in truth if square <= truth[:k][-1][0]]
        assert list(itertools.chain(*pieces)) == wanted


@pytest.mark.interpreted
@pytest.mark.parametrize("k", [1, 2, 6, 7, 9])
def test_each_site_leaves_itself_out_at_every_stage(k):
    """Among copies, a site's own label comes first, in the middle, last, or after all that are kept."""
    third = Fraction(1, 3)
    for points in ([[0.0], [0.0], [1.0], [0.0], [0.0], [3.0], [1.0]], [[third], [third + 1], [third + 2], [third]]):
        truth = [[pair for pair in row if pair[1] != i] for i, row in enumerate(brute.ranked(points, points))]
        singly = batch_of(points, points)
        for batch in (singly, replace(singly, per_leaf=99), by_brute_force(singly)):
            with stale_memory():
                answer = batch.k_nearest(NearestRequest(k, skips_self=True))
            brute.assert_neighbours(answer, truth, k, len(points))


POINTS = [[3, 4], [0, 0], [5, 0], [1, 1], [5, 2.0**-40], [-6, 0], [0, 0]]
CROWDED = POINTS + [[8, 6]] * 33 + [[-9, 0]] * 34
QUERIES = [[0, 0], [8, 1], [30, 30]]


def column(radii):
    return Radii.of(radii, (len(radii),))


def listed(pieces):
    return sorted(
        (row, index) for pairs in pieces for row, index in zip(pairs.query_labels, pairs.site_labels, strict=True)
    )


def inside(points, queries, radii):
    rows = enumerate(zip(brute.ranked(points, queries), itertools.cycle(radii), strict=False))
    return sorted((row, i) for row, (truth, radius) in rows for square, i in truth if square <= Fraction(radius) ** 2)


def histogram(asking, sites, radii, weights):
    return dispatch.tree_search(sites, asking, EUCLIDEAN).histogram(radii, weights)


def with_and_without_a_tree(points, queries, excluded=()):
    batch = batch_of(points, queries, excluded)
    return batch, by_brute_force(batch)


@pytest.mark.interpreted
def test_balls_are_listed_and_counted():
    for radii in ([5], [5 - TINY_STEP], [0], [5, 5 - TINY_STEP, 99], [1, 5, 0]):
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
    points, queries, radii = [[1 + TINY_STEP], [2]], [[0], [0]], [1, 2]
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
    radii, rng = [0, 5 - TINY_STEP, 5, 5 + TINY_STEP, 6, 11], np.random.default_rng(0)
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
