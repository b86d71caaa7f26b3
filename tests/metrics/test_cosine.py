"""The cosine metric's keys, reported values, clouds and copies, against rationals."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.metrics.angular import COSINE
from exactann.points.pointset import Points
from tests import brute
from tests.metrics.truth import mp
from tests.support.effort import in_rationals
from tests.support.reals import may_be, real

HAIR = mpq(1, 2**300)


def key_at(distance):
    """The key of two vectors for which 1 − cos is this rational."""
    cosine = 1 - mpq(distance)
    return -cosine * abs(cosine)


def key_of(p, q):
    product = sum(a * b for a, b in zip(p, q, strict=True))
    return -product * abs(product) / (sum(a * a for a in p) * sum(b * b for b in q))


def are_parallel(p, q):
    return key_of(p, q) == -1


@pytest.mark.interpreted
def test_a_distance_is_reported_as_the_least_double_that_reaches_it():
    for double in (1e-30, 2.0**-60, math.nextafter(2.0**-60, 0), 0.3, math.nextafter(0.5, 0), 0.5, 1.0, 1.25, 1.7):
        assert COSINE.reported(key_at(double)) == double
        assert COSINE.reported(key_at(double) - HAIR) == double
        assert COSINE.reported(key_at(double) + HAIR) == math.nextafter(double, 2)
    assert COSINE.reported(key_at(0)) == 0
    assert COSINE.reported(key_at(2)) == 2


@pytest.mark.interpreted
def test_an_enclosure_closes_in_on_the_distance():
    for key in (mpq(-1, 2), mpq(1, 3), mpq(-1) + mpq(1, 2**70)):
        low, high = COSINE.enclose(key, 100)
        assert key_at(low) < key < key_at(high)
        assert high - low < 2.0**-99
    for distance in (0, mpq(1, 3), 1, mpq(5, 3), 2):
        assert COSINE.enclose(key_at(distance), 100) == (distance, distance)


@pytest.mark.interpreted
def test_keys_are_exact():
    sites, queries = np.array([[3.0, 4], [1, 0.1], [-1, 2]]), np.array([[4.0, 3], [-1e-30, 7], [1, -2]])
    expected = list(map(key_of, brute.rows(sites), brute.rows(queries)))
    assert COSINE.exact_keys(Points(sites), Points(queries)) == expected


@pytest.mark.interpreted
def test_vectors_of_any_size_are_measured_closely():
    vectors = np.array([[1.0, 2, 0], [3e300, -1e300, 0], [-1e-300, -3e-300, 0], [0, 1e-90, 0], [0, 0, -1e90]])
    cloud = COSINE.cloud(Points(vectors))
    metric = COSINE.compiled(cloud, cloud)
    for (a, p), (b, q) in itertools.combinations(enumerate(brute.rows(vectors)), 2):
        measured = metric.measure((0, 0, 0), cloud.floats, cloud.floats, a, b)
        key = real(key_of(p, q))
        assert measured.error < 2.0**-90
        assert may_be(measured, 1 + mp.sign(key) * mp.sqrt(abs(key)))


@pytest.mark.interpreted
def test_a_cloud_keeps_each_direction_and_gives_the_points_back():
    lopsided = np.array([[1.0, 1], [1e300, 1e-300], [1e300, 1e299], [1e-300, 1e-310]])  # scaling would lose 1e-300
    inexact = np.array([[mpq(1), mpq(1)], [mpq(2**300) + 1, mpq(2**301) + 1]], object)  # it has low parts too
    for vectors in (lopsided, inexact):
        with in_rationals():
            cloud = COSINE.cloud(Points(vectors))
        assert brute.rows(cloud.points().rationals()) == brute.rows(vectors)
        for position, vector in enumerate(brute.rows(vectors)):
            triples = [cloud.floats.coordinate(axis, position) for axis in range(2)]
            assert are_parallel([Fraction(x.high) + Fraction(x.low) for x in triples], vector)


@pytest.mark.interpreted
def test_only_the_zero_vector_has_no_cosine():
    values = np.array([[0, 0], [0, 1], [1, 1], [-1, -1], [2, -6]])
    assert np.flatnonzero(COSINE.undefined(Points(values))).tolist() == [0]
    assert np.flatnonzero(COSINE.undefined(Points(values, mpq(1, 2), (mpq(-1), mpq(3))))).tolist() == [4]


def assert_alike_just_if_parallel(points):
    rows = zip(COSINE.likeness(points).tolist(), brute.rows(points.rationals()), strict=True)
    for (likeness, vector), (other_likeness, other) in itertools.combinations(rows, 2):
        assert (likeness == other_likeness) == are_parallel(vector, other)


@pytest.mark.interpreted
def test_vectors_are_alike_just_if_they_are_parallel():
    whole = np.array([row for row in itertools.product((-2, 0, 1, 2, 3, 6), repeat=2) if any(row)])
    assert_alike_just_if_parallel(Points(whole))
    assert_alike_just_if_parallel(Points(np.array([[2**60 + 1, 1], [2**60, 1], [2**61, 2]])))
    last_bits = [[1 + 2.0**-52, 1], [1 - 2.0**-53, 1], [1, 1 + 2.0**-52]]
    sizes = [[1e-300, 0], [2.0**-1070, 2.0**-1069], [2.0**1000, 2.0**1001], [1, 2.0**-1074]]
    assert_alike_just_if_parallel(Points(np.array([*whole, *last_bits, *sizes])))


@pytest.mark.interpreted
def test_rows_that_only_look_parallel_are_not_alike():
    moved = Points(np.array([[1, 2], [2, 4]]), mpq(1), (mpq(1), mpq(0)))
    assert_alike_just_if_parallel(moved)
    same_as_doubles = Points(np.array([[mpq(1), mpq(1)], [mpq(1), 1 + HAIR]], object))
    assert_alike_just_if_parallel(same_as_doubles)
