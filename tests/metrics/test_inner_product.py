"""The inner product's keys, its rounding, and what an audit forgives it, against rationals."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.arithmetic.double_double import DoubleDouble
from exactann.arithmetic.errorfree import UNSURE
from exactann.metrics.angular import INNER_PRODUCT, WholeRows
from exactann.metrics.base import Precision
from exactann.points.cloud import Cloud
from exactann.points.frame import Frame
from exactann.points.pointset import Points
from exactann.runtime.simd import PACKET
from tests import brute
from tests.support.enclosures import LARGEST, LEAST, LOW, UNSEEN, U, ends, floats_of, is_rounded_up, points_of, wide_of

INEXACT_UNITS = [Fraction(3, 2), Fraction(1, 10), 1 + LOW, 1 + UNSEEN]


def dot(p, q):
    return sum(brute.exact(x) * brute.exact(y) for x, y in zip(p, q, strict=True))


def products(unit=1):
    sites, queries = (Cloud.of(Points(np.zeros((1, 1)), mpq(x)), Frame((), mpq(x))) for x in (unit, 1))
    return INNER_PRODUCT.compiled(sites, queries)


def rounded(product, unit=1):
    """From a double-double key, in every lane."""
    key = DoubleDouble(*(np.full(PACKET, part) for part in wide_of(-product)))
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
def test_a_wide_key_is_the_product_negated():
    site, query = (3, 1 + LOW, -7), (5, 2, 11)
    least, greatest = ends(products().measure((0, 0, 0), floats_of(site), floats_of(query), 0, 0))
    assert least <= -dot(site, query) <= greatest < least + LOW


@pytest.mark.interpreted
def test_a_wide_key_is_rounded_up_in_any_unit():
    for product, unit in itertools.product((Fraction(1, 7), Fraction(-1, 7), 0), (1, Fraction(1, 8), *INEXACT_UNITS)):
        assert is_rounded_up(rounded(product, unit), product * unit)
    assert rounded(1) == 1


@pytest.mark.interpreted
def test_a_wide_key_is_rounded_rightly_or_not_at_all():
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
