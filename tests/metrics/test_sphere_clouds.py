"""Latitudes and longitudes as unit vectors, and arcs as chords, against mpmath."""

import itertools
import math
from unittest import mock

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.metrics import sphere
from exactann.metrics.sphere import LATITUDE, LONGITUDE, MOST_ERROR, Angles
from exactann.points.frame import Frame
from exactann.points.pointset import Points
from exactann.runtime.jit import always_compile
from tests.metrics.truth import mp
from tests.support.effort import in_rationals
from tests.support.reals import extremes, may_be, real

TINY = mpq(1, 2**1200)  # no double holds it
PLACES = np.array([[0, 0], [60, 90], [-30, 180], [12.5, -77.1], [89.9999, 400], [1e-300, -1e-20]])
THIRDS = np.array([[mpq(1, 3), mpq(-200, 7)], [mpq(-80, 3), mpq(5)], [mpq(1), mpq(1, 11)]], object)


def cloud_of(points, in_degrees):
    return sphere.sphere_cloud(points, Frame((), points.scale), in_degrees)


def true_vector(place, in_degrees):
    latitude, longitude = (real(x) / (180 if in_degrees else mp.pi) for x in place)
    return mp.cospi(latitude) * mp.cospi(longitude), mp.cospi(latitude) * mp.sinpi(longitude), mp.sinpi(latitude)


def assert_vectors(points, in_degrees):
    cloud = cloud_of(points, in_degrees)
    for position, place in enumerate(points.rationals()):
        for axis, truth in enumerate(true_vector(place, in_degrees)):
            coordinate = cloud.floats.coordinate(axis, position)
            assert coordinate.error < MOST_ERROR
            assert may_be(coordinate, truth)


@pytest.mark.interpreted
def test_rationals_give_each_vector_within_its_error():
    for values, in_degrees in itertools.product((PLACES, THIRDS), (True, False)):
        with in_rationals():
            assert_vectors(Points(values), in_degrees)


@pytest.mark.interpreted
def test_the_kernel_gives_ordinary_vectors_without_rationals():
    tenths = Points(np.arange(-17, 17).reshape(17, 2) * 50, mpq(1, 10))  # one more than a packet
    for points, in_degrees in ((Points(PLACES), True), (Points(THIRDS), False), (tenths, True)):
        with always_compile(), mock.patch.object(sphere, "_vector", None):
            assert_vectors(points, in_degrees)


@pytest.mark.interpreted
def test_only_the_very_same_latitudes_are_taken_over_from_the_packet_before():
    latitudes = [mpq(40)] * 47 + [40 + mpq(1, 2**60)] + [mpq(40)] * 3
    places = Points(np.array([[latitude, mpq(i)] for i, latitude in enumerate(latitudes)], object))
    with always_compile(), mock.patch.object(sphere, "cosine_and_sine", wraps=sphere.cosine_and_sine) as computed:
        assert_vectors(places, in_degrees=True)
    assert computed.call_count == 2 * 4 - 1


@pytest.mark.interpreted
def test_angles_too_large_for_the_kernel_still_give_close_vectors():
    with always_compile():
        assert_vectors(Points(np.array([[1, 2], [1, 3e9], [0.5, 1e40], [3, 4]])), in_degrees=False)


@pytest.mark.interpreted
def test_a_cloud_keeps_its_angles_and_its_points():
    for values in (PLACES, THIRDS):
        with in_rationals():
            cloud = cloud_of(Points(values), in_degrees=True)
        assert cloud.points().rationals().tolist() == Points(values).rationals().tolist()
        for position, axis in itertools.product(range(len(values)), (LATITUDE, LONGITUDE)):
            angle = Angles(*cloud.floats).coordinate(axis, position)
            assert angle.error < 2.0**-90
            assert may_be(angle, real(values[position, axis]))


@pytest.mark.interpreted
def test_a_pole_is_exactly_one_point():
    with in_rationals():
        cloud = cloud_of(Points(np.array([[90, 10], [-90, 20], [90, -170]])), in_degrees=True)
        assert_vectors(Points(np.array([[90, 10]])), in_degrees=False)
    for position, height in enumerate((1, -1, 1)):
        assert [cloud.floats.coordinate(axis, position) for axis in range(3)] == [(0, 0, 0), (0, 0, 0), (height, 0, 0)]
        assert Angles(*cloud.floats).coordinate(LONGITUDE, position) == (0, 0, 0)
        assert Angles(*cloud.floats).coordinate(LATITUDE, position) == (90 * height, 0, 0)


@pytest.mark.interpreted
def test_latitudes_are_compared_with_a_right_angle_exactly():
    sizes = (0, mpq(89.999), 90 - TINY, 90, 90 + TINY, mpq(181, 2), 200)
    rationals = Points(np.array([[sign * mpq(size), mpq(100)] for size in sizes for sign in (1, -1)], object))
    doubles = Points(np.array([[math.nextafter(90, 0), 100], [-90, 0], [math.nextafter(-90, -91), 0]]))
    long_doubles = Points(np.array([[np.nextafter(np.longdouble(90), 91), 0]]))
    moved = Points(np.array([[19, 0], [20, 0], [21, 0], [-340, 0]]), mpq(1, 2), (mpq(80), mpq(0)))
    for points in (rationals, doubles, long_doubles, moved):
        expected = [(abs(x) > 90) - (abs(x) < 90) for x in points.rationals()[:, LATITUDE]]
        with in_rationals():
            assert sphere.beyond_poles(points).tolist() == expected


def chords_of(arcs, radius):
    with in_rationals():
        cloud = sphere.chords(arcs, mpq(radius))
    assert cloud.d == 1
    return [cloud.floats.coordinate(0, position) for position in range(len(arcs))]


@pytest.mark.interpreted
def test_an_arc_has_its_chord_within_its_error():
    nearly_half = [math.pi - 10.0**-digits for digits in (10, 12, 13, 14)]
    doubles = Points(np.array([1e-200, 1, 2, 3, *nearly_half])[:, None])
    moved = Points(np.array([[0], [7]]), mpq(1, 10), (mpq(5),))
    for arcs, radius in ((doubles, 1), (moved, 3), (Points(np.array([[TINY]], object)), 1)):
        for chord, [arc] in zip(chords_of(arcs, radius), arcs.rationals(), strict=True):
            assert chord.error < 2.0**-70
            assert may_be(chord, 2 * mp.sin(real(arc) / radius / 2))


@pytest.mark.interpreted
def test_only_an_arc_of_no_length_has_an_exact_chord():
    none, *long = chords_of(Points(np.array([[0], [math.pi], [3.2], [7], [1e300]])), 1)
    assert none == (0, 0, 0)
    for chord in long:  # neither certainly short of the antipode nor certainly as far
        least, greatest = extremes(chord)
        assert least < 2 < greatest
        assert greatest - least < 2.0**-70
