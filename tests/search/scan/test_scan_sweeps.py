"""The whole scan gives the exact answer, however its sites, queries and candidates are cut into pieces."""

import contextlib
import itertools
from unittest import mock

import numpy as np
import pytest

from exactann.metrics.angular import INNER_PRODUCT
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.radii import Radii
from exactann.points.convert import as_points
from exactann.runtime.gemm16 import GROUP, TILE
from exactann.search.base import NearestRequest
from exactann.search.scan import scan, sites
from tests import brute

RNG = np.random.default_rng(0)
SCATTERED = RNG.integers(-99, 99, (70, 2))


@contextlib.contextmanager
def limited(**limits):
    with contextlib.ExitStack() as undo:
        for name, size in limits.items():
            undo.enter_context(mock.patch.object(scan if hasattr(scan, name) else sites, name, size))
        yield


def scanned(points, queries, k, metric=EUCLIDEAN, is_index=False, **limits):
    with limited(**limits):
        quantized = sites.QuantizedSites(as_points(points), metric, is_index)
        return scan.scan_nearest(quantized, as_points(queries), NearestRequest(k), 1)


def batch_of(points, queries):
    return scan._Batch(sites.QuantizedSites(points, EUCLIDEAN), queries, np.full(len(queries), np.inf))


def assert_scan(points, queries, k, **limits):
    for is_index, few in ((False, 0), (False, 99), (True, 0)):
        answer = scanned(points, queries, k, EUCLIDEAN, is_index, _FEW_QUERIES=few, **limits)
        brute.assert_neighbours(answer, brute.ranked(points, queries), k, len(points))


@pytest.mark.interpreted
def test_the_nearest_are_found():
    assert_scan(SCATTERED, SCATTERED[:2] + 1, 1, _FEW_PAIRS=0)  # enough sites for a sample to set the thresholds
    assert_scan(SCATTERED[:7], SCATTERED[: GROUP + 1], 1)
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
    near_ties = [[1.0, i * 2.0**-40] for i in RNG.permutation(3 * TILE)]
    assert_scan(near_ties, [[0.0, 0.0], [0.0, 2.0**-36]], 2, _LEAST_ROOM=1)
    assert_scan([[200 - i, 0] for i in range(3 * TILE)], [[0, 0]], 2, _LEAST_ROOM=1)
    radii = 1 + 1e-9 * np.array([*range(124, 0, -1), *range(130, 142)])  # only the fine filter tells these apart
    turns = np.arange(len(radii))
    assert_scan(np.column_stack([radii * np.cos(turns), radii * np.sin(turns)]), [[0.0, 0.0]], 2, _LEAST_ROOM=1)


@pytest.mark.interpreted
def test_a_candidate_is_dropped_only_if_it_is_past_a_bound():
    points = as_points([[0.0]])
    one = scan._NearestSweep(batch_of(points, points), 1)
    one.count, one.found.rows[:] = 4, 0
    one.found.scores[:4], one.found.fine_bounds[:4] = (1, 2, 0, 0), (5, 0, 6, np.nan)
    assert one.undropped(thresholds=np.array([1]), kth_highs=np.array([5])).tolist() == [0, 3]


def test_copies_are_counted_from_call_to_call():
    copies = sites.CopyCounts(EUCLIDEAN)
    assert copies.before(as_points([[1], [2], [1], [1]]), np.arange(4)).tolist() == [0, 0, 1, 2]
    assert copies.before(as_points([[2], [1], [2], [1]]), np.array([0, 2, 3])).tolist() == [1, 2, 3]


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
        batch = batch_of(points, queries)
        sweeps = [scan._NearestSweep(batch, k) for _ in range(2)]
        for one, span in zip(sweeps, (range(6), range(6, 12)), strict=True):
            one.bounds.close_calls[:] = 99
            one.stream(span)
        survivors = set(scan._survivors(sweeps, k)[1].tolist())
        assert set([4, 10, 0, 1][:k]) <= survivors and not survivors & {5, 11}


@pytest.mark.interpreted
def test_a_shortlist_is_exact_in_pieces_of_any_size():
    points, queries = [[5], [2], [2], [7], [2], [1], [2], [3], [0]], [[2], [9], [0]]
    for room, k, asked in itertools.product((1, 5, 99), (1, 3), ([], [0, 1, 2], [1])):
        pairs = np.array([(row, i) for row in asked for i in range(8, row - 1, -1)], int).reshape(-1, 2)
        with limited(_VALUES_AT_ONCE=room, _SUSPICIOUS=0):
            found = sites.QuantizedSites(as_points(points), EUCLIDEAN).best(as_points(queries), *pairs.T, k)
        truth = brute.ranked(points, queries)
        wanted = [(row, i) for row in asked for i in [i for _, i in truth[row] if i >= row][:k]]
        assert list(zip(found.rows, found.indices, strict=True)) == wanted


@pytest.mark.interpreted
@pytest.mark.parametrize("dtype", [int, float])
def test_balls_are_whole_however_they_are_cut(dtype):
    points, queries = np.vstack([SCATTERED] * 3).astype(dtype), SCATTERED[:9]
    squares = ((queries[:, None] - points) ** 2).sum(axis=2)
    radii = np.array([0, 5, 999, 50, 0.5, 999, 100, 13, 65])
    for limits in ({}, {"_LEAST_ROOM": 1, "_MOST_IN_BALLS": 200, "_VALUES_AT_ONCE": 9}):
        with limited(**limits):
            quantized = sites.QuantizedSites(as_points(points), EUCLIDEAN)
            pieces = scan.scan_balls(quantized, as_points(queries), Radii.of(radii, (9,)), lambda pairs: pairs, 1)
        found = np.hstack([[pairs.query_labels, pairs.site_labels] for pairs in pieces])
        assert found.T.tolist() == np.argwhere(squares <= radii[:, None] ** 2).tolist()
        assert sum(len(set(pairs.query_labels)) for pairs in pieces) == 9 and (len(pieces) > 1) == bool(limits)
