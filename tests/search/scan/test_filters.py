"""A score and its margin hold the pair's key, and a site is dropped only when k others certainly come before it."""

import math
from fractions import Fraction
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from exactann.metrics.angular import INNER_PRODUCT
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.points.convert import as_points
from exactann.runtime.gemm16 import STRIP, TILE
from exactann.search.scan import filters
from exactann.search.scan.filters import Quantizer
from tests import brute
from tests.predicates.reference import inner
from tests.support.interpreted import score_tile, stale_memory


def brackets(metric, points, queries):
    """For each query: each site's score, its score plus its margin, and the scale s."""
    quantizer = Quantizer.fit(as_points(points), metric)
    with stale_memory():
        sites, asked = quantizer.sites(as_points(points), np.arange(len(points))), quantizer.queries(as_points(queries))
    scores = np.zeros((len(sites.tiles), TILE, STRIP), np.float32)
    for tile, out in zip(sites.tiles, scores, strict=True):
        score_tile(tile, asked.strips[0], asked.bias, np.zeros(STRIP), len(queries), out)
    lows = scores.reshape(-1, STRIP)[: len(points), : len(queries)].T.astype(float)
    assert not np.isnan(lows).any()
    margins = sites.radii * (sites.radii * asked.square_margins[:, None] + asked.cross_margins[:, None])
    return lows, lows + margins, asked.strips[0, -1].view(np.float32).astype(float) * quantizer.scale**2


def assert_order_is_kept(metric, points, queries):
    """No site is put behind one that is no better. Gives the share of each two sites that the filter tells apart."""
    lows, highs, _ = brackets(metric, points, queries)
    measure = brute.squared if metric is EUCLIDEAN else lambda p, q: -inner(p, q)
    keys = np.array([[measure(p, q) for p in brute.rows(points)] for q in brute.rows(queries)])
    is_behind = lows[:, :, None] > highs[:, None, :]
    assert (keys[:, :, None] > keys[:, None, :])[is_behind].all()
    return 2 * is_behind.mean() / (1 - 1 / len(points))


@pytest.mark.interpreted
def test_ordinary_sites_are_told_apart_at_any_scale():
    rng = np.random.default_rng(0)
    for metric in (EUCLIDEAN, INNER_PRODUCT):
        for d, scale, shift in ((1, 1, 0), (2, 1e-50, 0), (3, 1e50, 1e55), (4, 1e-300, 0)):
            points, queries = rng.normal(size=(13, d)) * scale + shift, rng.normal(size=(3, d)) * scale + shift
            assert assert_order_is_kept(metric, points, queries) > 0.95


@pytest.mark.interpreted
def test_sites_that_tie_are_never_told_apart():
    """Their own rounding to the grid differs, and so does the query's along each."""
    circle = np.array([(x, y) for x in range(-65, 66) for y in range(-65, 66) if x * x + y * y == 65**2])
    for centre in ([0, 0], [7, 11], [1000, 300]):
        others = np.zeros((len(circle) + 1, 2))  # they keep the grid's centre at the origin
        assert_order_is_kept(EUCLIDEAN, np.vstack([circle + centre, others]), [centre])
    line = [[3 * i, -7 * i] for i in range(-20, 21)]
    assert assert_order_is_kept(INNER_PRODUCT, line, [[7, 3], [-7, -3], [0, 0]]) == 0


@pytest.mark.interpreted
def test_outliers_and_rounded_rows_are_never_put_in_a_wrong_order():
    rng = np.random.default_rng(0)
    ordinary = rng.normal(size=(9, 2)).tolist()
    outliers = [[1e11, 0], [-1e11, 1], [1e13, 0], [1e30, 1e30], [-1.7e308, 1.7e308], [1e-30, 0]]
    u = Fraction(1, 2**53)
    rounded = [[1 + i * u / 3, 1 + (9 - i) * u / 2] for i in range(9)]
    for metric in (EUCLIDEAN, INNER_PRODUCT):
        assert assert_order_is_kept(metric, ordinary + outliers, ordinary[:1] + outliers) > 0.1
        assert_order_is_kept(metric, ordinary, [[2**1100, 2**1090], [Fraction(1, 2**1100), 0], [1, 1]])
        assert_order_is_kept(metric, [[0, 0]] * 3, [[0, 0], [1, 1]])
        assert_order_is_kept(metric, rounded, rounded[::2])
        assert_order_is_kept(metric, [[1.0 + i * 2.0**-52, 1.0] for i in range(9)], rounded)


@pytest.mark.interpreted
def test_a_query_at_the_centre_brackets_each_square():
    """Then the square term is all of the score, and its own margin must cover it."""
    points = np.vstack([np.random.default_rng(0).normal(size=(20, 2)), np.zeros((21, 2))])
    lows, highs, scales = brackets(EUCLIDEAN, points, [[0.0, 0.0]])
    scaled_keys = scales[0] * (points**2).sum(axis=1)
    assert (lows <= scaled_keys).all() and (scaled_keys <= highs).all()


@pytest.mark.interpreted
def test_a_site_off_the_grid_passes_every_threshold():
    d = 10_010  # a diagonal query is rounded outward by nearly half a step on every axis
    points = np.zeros((3, d))
    points[1:, 0] = 1e-30, 1e30
    assert brackets(INNER_PRODUCT, np.vstack([points, -points[1]]), [[1.0] * d, [-1.0] * d])[0][:, 2].max() == -np.inf
    with mock.patch.object(filters, "MOST_AXES", 1):
        assert (brackets(EUCLIDEAN, [[0.0, 1.0], [2.0, 3.0]], [[1.0, 1.0]])[0] == -np.inf).all()


@pytest.mark.interpreted
def test_only_zero_queries_are_indifferent_and_only_to_products():
    points = as_points([[0.0, 1.0], [0.0, 0.0]])
    for metric, rows in ((INNER_PRODUCT, [1]), (EUCLIDEAN, [])):
        quantizer = Quantizer.fit(points, metric)
        assert quantizer.indifferent(quantizer.queries(points)).tolist() == rows


@pytest.mark.interpreted
def test_a_heap_has_the_kth_least_bound_on_top():
    rng = np.random.default_rng(0)
    for k in (1, 2, 5, 257, 258):
        heaps, offered = np.full((1, k), math.inf), [math.inf] * k
        for bound in [*rng.integers(0, 3 * k, 2 * k + 9).tolist(), math.nan]:
            assert filters._offer(heaps, 0, bound) == (bound < offered[-1])
            if bound < offered[-1]:
                offered = sorted([*offered[:-1], bound])
            assert heaps[0, 0] == offered[-1]
        assert sorted(heaps[0]) == offered


def considering(fine):
    """For k = 2, a function that takes in a site with a score and an interval; and the bounds that it keeps."""
    bounds = filters.Thresholds(np.array([math.inf]), np.full((1, 2), math.inf), np.full((1, 2), math.inf), np.zeros(1))
    sites = SimpleNamespace(radii=[2.0], rows=None)
    queries = SimpleNamespace(square_margins=[1.0], cross_margins=[3.0], rows=None)  # so the margin is 10

    def consider(score, low, high):
        form = SimpleNamespace(interval=lambda *_: (low, high))
        return filters._consider(form, sites, 0, queries, 0, score, bounds, fine)

    return consider, bounds


@pytest.mark.interpreted
def test_the_threshold_is_the_kth_score_and_its_margin():
    consider, bounds = considering(fine=False)
    for score, threshold in ((5, math.inf), (1, 15), (7, 15), (2, 12)):
        assert not consider(score, 0, 0)[0]
        assert bounds.thresholds[0] == threshold


@pytest.mark.interpreted
def test_a_site_is_dropped_only_behind_k_upper_bounds():
    consider, _ = considering(fine=True)
    assert consider(0, 1, 1) == consider(0, 1, 1) == (True, -math.inf)  # clear enough to go unmeasured
    for low, high, kept in ((1, 2, True), (5, 6, True), (6, 6, False), (7, 8, False), (5, 9, True), (3, 4, True)):
        assert consider(0, low, high) == (kept, low)
    assert consider(0, math.nan, math.nan)[0]
    for _ in range(20):
        assert consider(0, 4, 4) == (False, 4)
    assert consider(-1, 4, 4) == (False, 4)  # after so many close calls, even a clear site is measured
