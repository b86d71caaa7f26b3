"""Arcs on the globe: their exact keys, their enclosures and the compiled steps, against mpmath."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.arithmetic.errorfree import UNSURE
from exactann.metrics import sphere
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.sphere import GREAT_CIRCLE, HAVERSINE
from exactann.points.pointset import Points
from tests import brute
from tests.metrics.truth import RADIUS, Truth, mp
from tests.support.effort import in_rationals
from tests.support.enclosures import points_of
from tests.support.reals import may_be, real
from tests.support.refusals import is_refused

HAIR = mpq(1, 2**200)  # beside 1 + LOW, it is only in the error
LOW = mpq(1, 2**70)
PI_BELOW = mpq(int(mp.pi * 2**300), 2**300)
PI_ABOVE = PI_BELOW + mpq(1, 2**300)


def key_of(metric, site, query):
    return metric.exact_keys(points_of(site), points_of(query))[0]


def true_angle(metric, site, query):
    return Truth(metric.name).size(*brute.rows([site, query]))


def true_distance(metric, site, query):
    return true_angle(metric, site, query) * (real(RADIUS) if metric is GREAT_CIRCLE else 1)


def is_rounded_up(double, truth):
    return real(math.nextafter(double, -1)) < truth - 2.0**-300 <= real(double)


def compiled(metric, sites, query):
    """The compiled metric, and the floats of the sites and of the query."""
    with in_rationals():
        site_cloud = metric.cloud(points_of(*sites))
        query_cloud = metric.cloud(points_of(query), site_cloud)
    return metric.compiled(site_cloud, query_cloud), site_cloud.floats, query_cloud.floats


@pytest.mark.interpreted
def test_an_arc_is_enclosed_and_rounded_up():
    pairs = [((0.5, 1), (-0.25, 3)), ((1, 2), (1, 2 + 2.0**-50)), ((0, 0), (1, 0)), ((0, 0), (0, 180))]
    for metric, (site, query) in itertools.product((GREAT_CIRCLE, HAVERSINE), pairs):
        key, truth = key_of(metric, site, query), true_distance(metric, site, query)
        assert is_rounded_up(metric.reported(key), truth)
        for bits in (8, 9, 10, 11, 12, 128):
            low, high = map(real, metric.enclose(key, bits))
            assert low <= truth <= high
        assert high - low < 2.0**-30


@pytest.mark.interpreted
def test_an_arccosine_is_rounded_in_its_direction():
    for x in (mpq(n, 23) for n in range(-22, 23)):
        assert real(sphere._arccosine(x, 10, -1)) < mp.acos(real(x)) < real(sphere._arccosine(x, 10, 1))
    assert sphere._arccosine(mpq(3, 2), 10, 1) == 0
    assert 3.1 < sphere._arccosine(mpq(-3, 2), 10, -1) < PI_BELOW


@pytest.mark.interpreted
def test_only_one_place_is_at_no_distance():
    for site, query in (((10, 20), (10, 380)), ((90, 1), (90, 2))):
        assert GREAT_CIRCLE.enclose(key_of(GREAT_CIRCLE, site, query), 128) == (0, 0)
    low, high = HAVERSINE.enclose(key_of(HAVERSINE, (1, HAIR), (1, 0)), 128)
    assert low == 0 < high


@pytest.mark.interpreted
def test_a_radius_is_compared_with_an_arc_exactly():
    key = key_of(HAVERSINE, (0, 1), (0, 3))
    assert HAVERSINE.radius_key(2 - HAIR) < key == HAVERSINE.radius_key(mpq(2)) < HAVERSINE.radius_key(2 + HAIR)
    assert HAVERSINE.enclose(HAVERSINE.radius_key(mpq(7, 3)), 128) == (mpq(7, 3), mpq(7, 3))


@pytest.mark.interpreted
def test_radii_keep_their_order_past_the_antipode():
    antipode = key_of(GREAT_CIRCLE, (10, 20), (-10, 200))
    short = [GREAT_CIRCLE.radius_key(mpq(RADIUS) * angle) for angle in (0, 3, PI_BELOW)]
    long = [GREAT_CIRCLE.radius_key(mpq(RADIUS) * angle) for angle in (PI_ABOVE, 4, 7)]
    assert all(a < b for a, b in itertools.pairwise([*short, antipode, *long]))


@pytest.mark.interpreted
def test_an_angle_is_compared_with_pi_exactly():
    for bits in (1, 126, 127, 254, 255, 300, 600, 1200, 2400, 4800):  # some are the very bounds that are tried
        with mp.workprec(5000):
            below = mpq(int(mp.pi * 2**bits), 2**bits)
        assert not sphere._exceeds_pi(below)
        assert sphere._exceeds_pi(below + mpq(1, 2**bits))


@pytest.mark.interpreted
def test_a_place_has_two_angles_and_is_not_beyond_a_pole():
    places = Points(np.array([[0, 500], [90, 0], [-90.5, 0]]))
    assert GREAT_CIRCLE.undefined(places).tolist() == [False, False, True]
    assert not HAVERSINE.undefined(places).any()
    assert all(is_refused(HAVERSINE.undefined, Points(np.zeros((1, d)))) for d in (1, 3))


@pytest.mark.interpreted
def test_queries_take_the_frame_of_the_sites():
    with in_rationals():
        sites = HAVERSINE.cloud(Points(np.array([[5, 0]]), mpq(1, 10)))
        queries = HAVERSINE.cloud(Points(np.array([[2, 0]])), sites)
    assert HAVERSINE.compiled(sites, queries).round_exactly(sites.floats, queries.floats, 0, 0) == 1.5


@pytest.mark.interpreted
def test_a_chord_is_measured_and_its_arc_rounded_up():
    query = (0.25, 1)
    sites = [(0.5, 1.5), (-1, 3), (0.25, 1 + LOW), (0.25 + LOW, 1), query]
    for metric in (GREAT_CIRCLE, HAVERSINE):
        chords, *floats = compiled(metric, sites, query)
        squares = [chords.measure((0, 0, 0), *floats, position, 0) for position in range(len(sites))]
        for square, site in zip(squares, sites, strict=True):
            assert may_be(square, (2 * mp.sin(true_angle(metric, site, query) / 2)) ** 2)
        assert squares[-1] == (0, 0, 0)
        for square, site in zip(squares[:2], sites, strict=False):
            assert is_rounded_up(float(chords.round_up(square)), true_distance(metric, site, query))


@pytest.mark.interpreted
def test_a_walk_reaches_as_far_as_is_proved_safe_for_the_unit_vectors():
    with in_rationals():
        cloud = HAVERSINE.cloud(points_of((1, 2)))
    assert HAVERSINE.compiled(cloud, cloud).pruning_threshold(1.0, 0.0) >= EUCLIDEAN.compiled(
        cloud, cloud
    ).pruning_threshold(1.0, 0.0)


def compared(metric, a, b, query):
    chords, *floats = compiled(metric, [a, b], query)
    return chords.compare_sites(*floats, 0, 0, 1)


@pytest.mark.interpreted
def test_mirrored_sites_tie():
    assert compared(GREAT_CIRCLE, (20, 3), (20, 7), (10, 5)) == 0
    assert compared(GREAT_CIRCLE, (20, 3), (-20, 7), (0, 5)) == 0
    assert compared(GREAT_CIRCLE, (20, 5), (0, 5), (10, 5)) == 0
    assert compared(GREAT_CIRCLE, (20, 3), (20, 100), (90, 5)) == 0


@pytest.mark.interpreted
def test_sites_that_are_nearly_mirrored_are_left_unsure():
    assert compared(GREAT_CIRCLE, (20, 3), (0, 7), (10, 5)) == UNSURE  # the same gaps, at different widths
    assert compared(GREAT_CIRCLE, (20, 3), (21, 3), (90, 5)) == UNSURE
    for more in (1, LOW):
        assert compared(GREAT_CIRCLE, (20, 3), (20, 7 + more), (10, 5)) == UNSURE
        assert compared(GREAT_CIRCLE, (20, 5), (-more, 5), (10, 5)) == UNSURE
    assert compared(GREAT_CIRCLE, (20, 3 - LOW), (20, 7 + LOW + HAIR), (10, 5)) == UNSURE


@pytest.mark.interpreted
def test_a_query_is_a_pole_only_if_two_coordinates_are_zero():
    chords, sites, queries = compiled(GREAT_CIRCLE, [(20, 3), (20, 100)], (10, 5))
    for axis in (0, 1):
        level = queries._replace(high=queries.high.copy(), rest=queries.rest.copy())
        level.high[axis] = level.rest[:2, axis] = 0
        assert chords.compare_sites(sites, level, 0, 0, 1) == UNSURE


def rounded_exactly(metric, site, query):
    chords, *floats = compiled(metric, [site], query)
    return float(chords.round_exactly(*floats, 0, 0))


@pytest.mark.interpreted
def test_an_arc_along_a_meridian_or_the_equator_is_a_difference_of_angles():
    assert rounded_exactly(HAVERSINE, (1, 2), (-0.5, 2)) == 1.5
    assert rounded_exactly(HAVERSINE, (0, 2), (0, -0.5)) == 2.5
    assert rounded_exactly(HAVERSINE, (0, math.pi), (0, 0)) == math.pi


@pytest.mark.interpreted
def test_no_other_arc_is_taken_for_a_difference_of_angles():
    unseen = Fraction(1, 2**1200)  # its high part is 0
    pairs = [((1, 2), (1, 3)), ((0, 2), (1, 3)), ((0, 0), (0, 4)), ((unseen, 0), (0, 1)), ((1, unseen), (0, 0))]
    assert all(math.isnan(rounded_exactly(HAVERSINE, site, query)) for site, query in pairs)
    assert math.isnan(rounded_exactly(GREAT_CIRCLE, (1, 2), (-0.5, 2)))
