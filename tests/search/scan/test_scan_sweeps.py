"""The whole scan gives the exact answer, however its sites, queries and candidates are cut into pieces."""

import contextlib
import itertools
from unittest import mock

import numpy as np
import pytest

from exactann.metrics.angular import INNER_PRODUCT
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.points.convert import as_points
from exactann.runtime.gemm16 import STRIP
from exactann.search.base import NearestRequest
from exactann.search.scan import scan
from tests import brute

RNG = np.random.default_rng(0)
SCATTERED = RNG.integers(-99, 99, (70, 2))


def scanned(points, queries, k, metric=EUCLIDEAN, **limits):
    with mock.patch.multiple(scan, **limits) if limits else contextlib.nullcontext():
        return scan.scan_nearest(
            scan.QuantizedSites(as_points(points), metric), as_points(queries), NearestRequest(k), 1
        )


def assert_scan(points, queries, k, **limits):
    brute.assert_neighbours(scanned(points, queries, k, **limits), brute.ranked(points, queries), k, len(points))


@pytest.mark.interpreted
def test_the_nearest_are_found():
    assert_scan(SCATTERED, SCATTERED[:2] + 1, 1)  # enough sites for a sample to set the thresholds
    assert_scan(SCATTERED[:7], SCATTERED[: STRIP + 1], 1)
    assert_scan(SCATTERED[:7], SCATTERED[:3], 9, _BATCH_NEIGHBOURS=1)
    assert_scan(SCATTERED[:0], SCATTERED[:1], 1)
    assert_scan(SCATTERED, SCATTERED[:0], 1)


@pytest.mark.interpreted
def test_ties_and_copies_go_to_the_least_indices():
    ring = [[3, 4], [5, 0], [-4, 3], [0, -5]]
    for points in (
        [[9, 9]] * 3 + ring * 25,
        [*SCATTERED[:40], *[[1, 0]] * 60, [0, 0]],
        [*[[0, 0]] * 48, *SCATTERED[:9]],
    ):
        assert_scan(points, [[0, 0], [5, 0]], 3, _BLOCK_SITES=1)


@pytest.mark.interpreted
def test_candidates_that_fill_their_room_are_thinned_exactly():
    near_ties = [[1.0, i * 2.0**-40] for i in RNG.permutation(40)]
    assert_scan(near_ties, [[0.0, 0.0], [0.0, 2.0**-36]], 2, _LEAST_ROOM=1)
    assert_scan([[100 - i, 0] for i in range(60)], [[0, 0]], 2, _LEAST_ROOM=1)
    radii = 1 + 1e-9 * np.array([*range(24, 0, -1), *range(30, 42)])  # only the fine filter tells these apart
    turns = np.arange(len(radii))
    assert_scan(np.column_stack([radii * np.cos(turns), radii * np.sin(turns)]), [[0.0, 0.0]], 2, _LEAST_ROOM=1)


@pytest.mark.interpreted
def test_a_candidate_is_dropped_only_if_it_is_past_a_bound():
    points = as_points([[0.0]])
    one = scan._Sweep(scan._Batch(scan.QuantizedSites(points, EUCLIDEAN), points, 1), None, 4)
    one.count, one.found.rows[:] = 4, 0
    one.found.coarse_lows[:], one.found.fine_lows[:] = (1, 2, 0, 0), (5, 0, 6, np.nan)
    assert one.undropped(thresholds=np.array([1]), kth_highs=np.array([5])).tolist() == [0, 3]


def test_a_site_is_needed_until_k_copies_have_come_before_it():
    copies = scan.CopyCounts(EUCLIDEAN, 2)
    assert copies.needed(as_points([[1], [2], [1], [1]])).tolist() == [True, True, True, False]
    assert copies.needed(as_points([[2], [2], [1]])).tolist() == [True, False, False]


@pytest.mark.interpreted
def test_a_zero_query_ties_with_every_site_under_the_inner_product():
    points, queries = [*SCATTERED[:9], [1e300, 1e300]], [[0, 0], [1, -2], [0, 0]]
    wanted = np.argsort(-np.array(queries) @ np.array(points).T, axis=1, kind="stable")[:, :3]
    assert scanned(points, queries, 3, INNER_PRODUCT).indices.tolist() == wanted.tolist()


@pytest.mark.interpreted
def test_sweeps_of_separate_sites_pool_their_bounds():
    """Each is a thread's. They meet ties that the fine filter measures exactly, in either order."""
    points, queries = as_points([[3, 4], [0, 5], [5, 0], [4, 3], [1, 0], [9, 9]] * 2), as_points([[0, 0]])
    for k in (1, 3, 4):
        batch = scan._Batch(scan.QuantizedSites(points, EUCLIDEAN), queries, k)
        sweeps = [scan._Sweep(batch, batch._first_thresholds(), 999) for _ in range(2)]
        for one, sites in zip(sweeps, (range(6), range(6, 12)), strict=True):
            one.bounds.close_calls[:] = 99
            one.feed(sites)
        survivors = set(batch._survivors(sweeps)[1].tolist())
        assert set([4, 10, 0, 1][:k]) <= survivors and not survivors & {5, 11}


@pytest.mark.interpreted
def test_a_shortlist_is_exact_in_pieces_of_any_size():
    points, queries = [[5], [2], [2], [7], [2], [1], [2], [3], [0]], [[2], [9], [0]]
    for room, k, asked in itertools.product((1, 5, 99), (1, 3), ([], [0, 1, 2], [1])):
        pairs = np.array([(row, i) for row in asked for i in range(8, row - 1, -1)], int).reshape(-1, 2)
        with mock.patch.object(scan, "_VALUES_AT_ONCE", room):
            found = scan.best(EUCLIDEAN, as_points(points), as_points(queries), *pairs.T, k)
        truth = brute.ranked(points, queries)
        wanted = [(row, i) for row in asked for i in [i for _, i in truth[row] if i >= row][:k]]
        assert list(zip(found.rows, found.indices, strict=True)) == wanted
