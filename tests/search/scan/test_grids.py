"""A score and its margin hold the pair's key, and no score in a ball is past the ball's threshold."""

from fractions import Fraction
from unittest import mock

import numpy as np
import pytest

from exactann.metrics.angular import INNER_PRODUCT
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.minkowski import CHEBYSHEV, MANHATTAN
from exactann.points.convert import as_points
from exactann.runtime.gemm16 import GROUP, TILE
from exactann.search.scan import grids
from exactann.search.scan.grids import Quantizer
from tests import brute
from tests.search.truth import key
from tests.support.interpreted import stale_memory


def scored(metric, points, queries, reach=np.inf):
    """The quantizer, both blocks, and a row of scores for each query."""
    quantizer = Quantizer.fit(as_points(points), metric)
    with stale_memory():
        sites = quantizer.sites(as_points(points), np.arange(len(points)))
        asked = quantizer.queries(as_points(queries), np.full(len(queries), reach))
    scores = np.zeros((len(queries), len(sites.tiles), GROUP, TILE), np.float32)
    for query, tile in np.ndindex(scores.shape[:2]):
        quantizer.grid.score(sites.tiles[tile], asked.words[query:], asked.thresholds[query:], 1, scores[query, tile])
    return quantizer, sites, asked, scores[:, :, 0].reshape(len(queries), -1)[:, : len(points)].astype(float)


def brackets(metric, points, queries):
    """For each query: each site's score, its score plus its margin, and the scale s."""
    quantizer, sites, asked, lows = scored(metric, points, queries)
    assert not np.isnan(lows).any()
    margins = sites.radii * (sites.radii * asked.square_margins[:, None] + asked.cross_margins[:, None])
    weights = asked.words[:, sites.tiles.shape[1] - 2].view(np.float32)
    return lows, lows + margins, weights.astype(float) * quantizer.grid.scale**2


def assert_order_is_kept(metric, points, queries):
    """No site is put behind one that is no better. Gives the share of each two sites that the filter tells apart."""
    lows, highs, _ = brackets(metric, points, queries)
    keys = np.array([[key(metric.name, p, q) for p in brute.rows(points)] for q in brute.rows(queries)])
    is_behind = lows[:, :, None] > highs[:, None, :]
    assert (keys[:, :, None] > keys[:, None, :])[is_behind].all()
    return 2 * is_behind.mean() / (1 - 1 / len(points))


@pytest.mark.interpreted
def test_ordinary_sites_are_told_apart_at_any_scale():
    rng = np.random.default_rng(0)
    for metric in (EUCLIDEAN, INNER_PRODUCT, MANHATTAN, CHEBYSHEV):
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
    for metric in (EUCLIDEAN, INNER_PRODUCT, MANHATTAN, CHEBYSHEV):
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
    with mock.patch.object(grids, "MOST_AXES", 1):
        assert (brackets(EUCLIDEAN, [[0.0, 1.0], [2.0, 3.0]], [[1.0, 1.0]])[0] == -np.inf).all()


@pytest.mark.interpreted
def test_only_zero_queries_are_indifferent_and_only_to_products():
    points = as_points([[0.0, 1.0], [0.0, 0.0]])
    for metric, rows in ((INNER_PRODUCT, [1]), (EUCLIDEAN, [])):
        quantizer = Quantizer.fit(points, metric)
        assert quantizer.indifferent(quantizer.queries(points, np.zeros(2))).tolist() == rows


@pytest.mark.interpreted
def test_a_ball_passes_the_sites_on_its_radius_and_few_beyond():
    circle = np.array([(x, y) for x in range(-65, 66) for y in range(-65, 66) if x * x + y * y == 65**2])
    diamond = np.array([(x, sign * (65 - abs(x))) for x in range(-65, 66, 5) for sign in (1, -1)])
    square = np.array([(x, 65) for x in range(-65, 66, 5)])
    for metric, sphere in ((EUCLIDEAN, circle), (MANHATTAN, diamond), (CHEBYSHEV, square)):
        for centre in ([0, 0], [7, 11], [300, -100]):
            points = np.vstack([sphere + centre, 2 * sphere + centre, np.zeros((2 * len(sphere) + 1, 2))])
            _, _, asked, scores = scored(metric, points, [centre], reach=65.0)
            on, beyond = np.split(scores[0, : 2 * len(sphere)], 2)
            assert on.max() <= asked.thresholds[0] < beyond.min()
    _, _, asked, scores = scored(EUCLIDEAN, circle, [[0, 2.0**60]], reach=2.0**60)
    assert scores[0, circle[:, 1] > 0].max() <= asked.thresholds[0]


@pytest.mark.interpreted
def test_the_slack_holds_when_every_gap_rounds_the_same_way():
    step = 2.0**-9  # as the rows of ±1 set it
    points = np.outer([0, 0, 0, 0, 0, 1, 1, -1, -1, 0.499 * step, 0.501 * step], np.ones(32))
    queries = -points[-2:]
    for metric in (MANHATTAN, CHEBYSHEV):
        quantizer, _, asked, scores = scored(metric, points, queries)
        assert quantizer.grid.scale == 1 / step
        keys = np.array([[key(metric.name, p, q) / step for p in points] for q in queries])
        used = (keys - scores) / asked.cross_margins[:, None]
        assert 0 <= used.min() < (0.05 if metric is MANHATTAN else 0.3) < 0.7 < used.max() <= 1


@pytest.mark.interpreted
def test_too_many_gaps_are_not_added_up():
    with mock.patch.object(grids, "MOST_GAPS", 1):
        lows, highs, _ = brackets(MANHATTAN, [[0.0, 1.0], [2.0, 3.0]], [[1.0, 1.0]])
    assert not lows.any() and not (highs < np.inf).any()
