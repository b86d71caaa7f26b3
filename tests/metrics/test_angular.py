"""The keys, reported values and clouds of cosine distance and of the inner product, against rationals."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.arithmetic.double_double import DoubleDouble
from exactann.arithmetic.unsure import UNSURE
from exactann.metrics import angular
from exactann.metrics.angular import COSINE, INNER_PRODUCT, WholeRows
from exactann.metrics.base import Precision
from exactann.points.cloud import Cloud
from exactann.points.frame import Frame
from exactann.points.pointset import Points
from exactann.runtime.simd import PACKET
from tests import brute
from tests.metrics.truth import mp
from tests.support.effort import in_rationals
from tests.support.enclosures import (
    LARGEST,
    LEAST,
    LOW,
    UNSEEN,
    U,
    double_double_of,
    ends,
    floats_of,
    is_rounded_up,
    points_of,
)
from tests.support.reals import may_be, real

TINY = mpq(1, 2**300)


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
        assert COSINE.reported(key_at(double) - TINY) == double
        assert COSINE.reported(key_at(double) + TINY) == math.nextafter(double, 2)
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
def test_the_terms_of_a_cosine_are_enclosed_and_exact_if_nothing_was_rounded():
    rng = np.random.default_rng(0)
    rounded = [rng.normal(size=(2, 200)), rng.normal(size=(2, 9)) * 10.0 ** rng.integers(-30, 30, (2, 9))]
    exact = [rng.integers(-99, 99, (2, 50)) / 1.0, np.array([[0.1, 0], [0, 0.7]])]
    for vectors in (*rounded, np.array([[1, 1e-200, 0], [0, 1e-200, 1]]), *exact):
        floats, (p, q) = COSINE.cloud(Points(vectors)).floats, brute.rows(vectors)
        terms = angular.cosine_terms(p, floats, floats, 0, 1)
        for term, truth in zip(terms, (dot(p, q), dot(p, p), dot(q, q)), strict=True):
            least, greatest = ends(term)
            assert least <= truth <= greatest and term.error < 2.0**-90 * np.abs(vectors).max() ** 2
        assert (terms[0].error == 0) == any(vectors is some for some in exact)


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
    same_as_doubles = Points(np.array([[mpq(1), mpq(1)], [mpq(1), 1 + TINY]], object))
    assert_alike_just_if_parallel(same_as_doubles)


INEXACT_UNITS = [Fraction(3, 2), Fraction(1, 10), 1 + LOW, 1 + UNSEEN]


def dot(p, q):
    return sum(brute.exact(x) * brute.exact(y) for x, y in zip(p, q, strict=True))


def products(unit=1):
    sites, queries = (Cloud.of(Points(np.zeros((1, 1)), mpq(x)), Frame((), mpq(x))) for x in (unit, 1))
    return INNER_PRODUCT.compiled(sites, queries)


def rounded(product, unit=1):
    """From a double-double key, in every lane."""
    key = DoubleDouble(*(np.full(PACKET, part) for part in double_double_of(-product)))
    return float(products(unit).round_up(key)[0])


def rounded_exactly(site, query, unit=1):
    return float(products(unit).round_exactly(floats_of(site), floats_of(query), 0, 0))


def some_points():
    """Of each kind that is stored. Sums of products of the largest integers just fit 64 bits, or just fail to."""
    arrays = [np.array([[size, size], [-3, 0]]) for size in (5, 2**31 - 1, 2**31, 2**62)]
    arrays += [np.array([[2.0, -3.0], [0.0, 1.0]]), np.array([[2.0, -3.5], [0.0, 1.0]])]
    arrays += [np.array([[0.1, 1 + 2.0**-52], [1e300, LEAST]]), np.array([[10**30, 1], [2, 3]], object)]
    points = [Points(array, mpq(3, 7)) for array in arrays]
    return [*points, Points(arrays[0], mpq(1, 10), (mpq(1), mpq(2))), points_of((Fraction(1, 3), 2), (0, 1))]


@pytest.mark.interpreted
def test_an_exact_key_is_the_product_negated():
    for sites, queries in itertools.product(some_points(), repeat=2):
        true = list(map(dot, sites.rationals(), queries.rationals()))
        keys = INNER_PRODUCT.exact_keys(sites, queries)
        assert [INNER_PRODUCT.sense * key for key in keys] == true
        assert list(map(INNER_PRODUCT.exact_value, keys)) == true


@pytest.mark.interpreted
def test_small_whole_numbers_are_multiplied_in_machine_integers():
    for values in (np.array([[2**31 - 1, 5]]), np.array([[3.0, 4.0]]), np.array([[3, 4]], object)):
        assert WholeRows.of(Points(values)).numbers.dtype == np.int64


@pytest.mark.interpreted
def test_a_product_is_reported_rounded_up_and_never_as_minus_zero():
    for product in (mpq(1, 3), mpq(-1, 3), mpq(2)):
        assert is_rounded_up(INNER_PRODUCT.reported(-product), product)
    assert str(INNER_PRODUCT.reported(mpq(UNSEEN))) == "0.0"


@pytest.mark.interpreted
def test_a_tree_is_not_offered_the_inner_product():
    assert INNER_PRODUCT.is_spatial == hasattr(products(), "pruning_threshold")
    assert INNER_PRODUCT.can_scan or INNER_PRODUCT.is_spatial


@pytest.mark.interpreted
def test_queries_do_not_pass_for_points_in_the_frame_of_the_sites():
    sites = INNER_PRODUCT.cloud(Points(np.ones((1, 1))))
    queries = INNER_PRODUCT.cloud(Points(np.ones((1, 1)), mpq(1, 10)), sites)
    assert INNER_PRODUCT.keeps_coordinates == (queries.frame == sites.frame)


@pytest.mark.interpreted
def test_an_audit_forgives_a_rounding_of_each_term_though_it_sums_their_sizes_in_doubles():
    """In that sum, every product rounds down by u."""
    site, query = 1 + 2.0**-26, 1 + 2.0**-27
    for d, u in itertools.product((1, 4), (mpq(U), mpq(1, 2**24))):
        error = INNER_PRODUCT.evaluation_error(d, Precision(u, mpq(0)))
        forgiven = error.pair_shift(np.full((1, d), site), np.full((1, d), -query), None)[0]
        assert (1 + u) ** d - 1 <= mpq(forgiven) / (d * mpq(site) * mpq(query)) < (1 + u) ** (d + 1) - 1


@pytest.mark.interpreted
def test_an_audit_forgives_an_underflow_of_each_term():
    u, eta = mpq(1, 2**24), mpq(1, 2**150)
    for d in (1, 4):
        forgiven = INNER_PRODUCT.evaluation_error(d, Precision(u, eta)).shift
        assert d * eta * (1 + u) ** (d - 1) <= forgiven < (d + 1) * eta


@pytest.mark.interpreted
def test_a_double_double_key_is_the_product_negated():
    site, query = (3, 1 + LOW, -7), (5, 2, 11)
    least, greatest = ends(products().measure((0, 0, 0), floats_of(site), floats_of(query), 0, 0))
    assert least <= -dot(site, query) <= greatest < least + LOW


@pytest.mark.interpreted
def test_a_double_double_key_is_rounded_up_in_any_unit():
    for product, unit in itertools.product((Fraction(1, 7), Fraction(-1, 7), 0), (1, Fraction(1, 8), *INEXACT_UNITS)):
        assert is_rounded_up(rounded(product, unit), product * unit)
    assert rounded(1) == 1


@pytest.mark.interpreted
def test_a_double_double_key_is_rounded_rightly_or_not_at_all():
    cases = [(1, unit) for unit in INEXACT_UNITS]
    cases += [(sign, Fraction(2) ** exponent) for sign in (1, -1) for exponent in (-3000, 999, 1001, 1002, 3000)]
    cases += [(-(2**100), 2**1000), (Fraction(1, 2**100), Fraction(1, 2**1000))]  # scaling overflows, or underflows
    cases += [((U - 1) / 2**22, Fraction(1, 2**1000))]  # scaling rounds it down, to the least normal size
    for product, unit in cases:
        value = rounded(product, unit)
        assert math.isnan(value) or is_rounded_up(value, Fraction(product) * unit)


@pytest.mark.interpreted
def test_products_that_a_huge_term_hides_are_compared_exactly():
    sites, query = [(1e300, 1, 2), (1e300, 2, 1.5), (1e300, 3, 0), (1e300, 1, 1.5)], (1e300, 1, 2)
    for a, b in itertools.permutations(range(len(sites)), 2):
        lead = dot(sites[b], query) - dot(sites[a], query)
        assert products().compare_sites(floats_of(*sites), floats_of(query), 0, a, b) == np.sign(lead)
    assert products().compare_sites(floats_of([1], [1 + LOW]), floats_of([1]), 0, 0, 1) == UNSURE


@pytest.mark.interpreted
def test_a_product_is_rounded_up_exactly():
    step = 2.0**-52
    sums = [[3, 4], [0, 0], [1, 2.0**-200], [1, -(2.0**-200)], [LARGEST, 1], [LARGEST, -1], [LARGEST, LARGEST]]
    sums += [[1, *[share * step] * 9] for share in (0.4, 0.6)]  # guesses that drift down, and up
    pairs = [(terms, [sign] * len(terms)) for terms in sums for sign in (1, -1)]
    pairs += [([LEAST], [-0.25]), ([LEAST], [-0.75]), ([LEAST], [0.25]), ([LARGEST], [-1])]
    for site, query in pairs:
        value = rounded_exactly(site, query)
        assert is_rounded_up(value, dot(site, query))
        assert str(value) != "-0.0"


@pytest.mark.interpreted
def test_exact_rounding_gives_up_unless_the_coordinates_are_the_doubles_themselves():
    for unit in (2, Fraction(1, 2), 2**1001, *INEXACT_UNITS):
        assert math.isnan(rounded_exactly([1], [1], unit))
    assert math.isnan(rounded_exactly([1 + LOW], [1]))
    assert math.isnan(rounded_exactly([LARGEST, LARGEST], [2, -2]))
