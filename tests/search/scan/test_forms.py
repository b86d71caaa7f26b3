"""No row's grade claims more than is true, and the scan's intervals hold the true values."""

import math
import sys
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.metrics.angular import COSINE, INNER_PRODUCT
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.minkowski import CHEBYSHEV, MANHATTAN
from exactann.metrics.radii import Radii
from exactann.points.convert import as_points
from exactann.points.frame import IDENTITY, Frame
from exactann.search.scan import forms
from exactann.search.scan.forms import EXACT, FAINT, INEXACT, WHOLE, Rows


@pytest.mark.interpreted
def test_sums_along_rows_of_any_length():
    rng = np.random.default_rng(0)
    for d in (1, 31, 32, 33, 70):
        sites, queries = rng.integers(-9, 9, (2, 3, d)) / 1.0
        p, q = sites[1], queries[2]
        assert forms.squared_gap(Rows(sites, None, [0, 3]), 1, queries, 2, 0.5) == ((3 * p - q) ** 2).sum() / 4
        assert [forms.gap_norm(sites, 1, queries, 2, adds) for adds in (True, False)] == [
            sum(abs(p - q)),
            max(abs(p - q)),
        ]
        product, size = forms.product_and_size(sites, 1, queries, 2)
        assert (product, size) == (p @ q, abs(p) @ abs(q))
        assert forms.product_and_size(sites, 1, 0 * queries, 2) == (0, abs(p).sum() * FAINT)
        assert forms.product_and_size(0 * sites, 1, queries, 2) == (0, 0)


@pytest.mark.interpreted
def test_rows_are_disjoint_only_if_no_axis_has_both():
    table = np.array([[1.0, 0, 0], [0, -1, 0], [1, -1, 0], [0, 0, 0], [1e-300, 0, 5]])
    for a, b in np.ndindex(5, 5):
        assert forms.are_disjoint(table, a, table, b) == (not set(table[a].nonzero()[0]) & set(table[b].nonzero()[0]))


@pytest.mark.interpreted
def test_grades():
    step = Fraction(1, 2**80)
    graded = Rows.of(as_points([[1, -2], [0.5, 2], [1, 2.5], [1, 2 + step], [1 + step / 3, 2]]), IDENTITY)
    forms.mark_whole(graded)
    assert graded.values.tolist() == [[1, -2], [0.5, 2], [1, 2.5], [1, 2], [1, 2]]
    assert graded.grades.tolist()[3:] == [INEXACT, INEXACT]
    plain = Rows.of(as_points([[1, -2], [0.5, 2], [1, 2.5]]), IDENTITY)
    forms.mark_whole(plain)
    assert plain.grades.tolist() == [WHOLE, EXACT, EXACT]


@pytest.mark.interpreted
def test_rows_lose_nothing_to_float32_and_never_write_to_the_points():
    for dtype in (np.float64, np.float32, np.int32):
        given = np.array([[2**24 + 1, 3]]).astype(dtype)
        for make in (Rows.of, Rows.viewing):
            values = make(as_points(given), IDENTITY).values
            assert values.tolist() == given.tolist()
            assert not (values.flags.writeable and np.shares_memory(values, given))
        assert Rows.of(as_points(given), IDENTITY).values.dtype == np.float64


def rescaled(row, grade, normalise):
    some = Rows(np.array([row], float), np.array([grade]), np.ones(1))
    forms.rescale(some, normalise)
    return some.values[0], some.grades[0]


@pytest.mark.interpreted
def test_a_row_of_any_size_keeps_its_direction():
    for size in (5e-324, 1e-200, 1e-20, 1e-12, 1.0, 1e12, 1e20, 1e200, 3e307):
        values, grade = rescaled([3 * size, -4 * size], EXACT, normalise=False)
        assert values[0] / values[1] == 3 * size / (-4 * size) and 2.0**-52 < values[0] < 2.0**52
        assert grade == INEXACT or values[0] == 3 * size
        values, _ = rescaled([3 * size, -4 * size], EXACT, normalise=True)
        assert abs(values - [0.6, -0.8]).max() < 1e-15
    values, grade = rescaled([0, 0], EXACT, normalise=False)
    assert (values.tolist(), grade) == ([0, 0], EXACT)


@pytest.mark.interpreted
def test_an_inexact_row_that_may_have_underflowed_or_saturated_has_no_direction():
    for size, is_known in ((0.0, False), (5e-324, False), (1e-100, True), (1e200, True), (1.7e308, False)):
        assert math.isnan(rescaled([size, 0], INEXACT, normalise=True)[0][0]) != is_known


@pytest.mark.interpreted
def test_a_unit_vector_is_exact_only_if_its_zeros_are():
    assert rescaled([4, 0, 1, -1], EXACT, normalise=True)[1] == EXACT
    assert rescaled([3, 4, 5e-324], EXACT, normalise=True)[1] == INEXACT


LARGEST = sys.float_info.max


def interval(metric, site, query, site_grade=EXACT, query_grade=EXACT, input_error=0.0):
    sites = Rows(np.array([site], float), np.array([site_grade]), np.ones(1))
    queries = forms.QueryRows(np.array([query], float), np.array([query_grade]), np.ones(1), np.array([input_error]))
    return tuple(map(float, forms.form_for(metric, len(site)).interval(sites, 0, queries, 0)))


def holds_distance(ends, site, query):
    low, high = ends
    square = sum((mpq(p) - mpq(q)) ** 2 for p, q in zip(site, query, strict=True))
    return (low <= 0 or mpq(low) ** 2 <= square) and (high == math.inf or (high >= 0 and square <= mpq(high) ** 2))


@pytest.mark.interpreted
def test_integer_rows_that_differ_by_1_on_another_axis_do_not_tie():
    for size in (3, 2**24, 2**25 - 1, 2**25, 2**26, 2**26 + 1, 3 * 2**25, 2**27):
        nearer, farther = (interval(EUCLIDEAN, (size, other), (0, 0), WHOLE, WHOLE) for other in (0, 1))
        assert nearer[0] < farther[1]  # or the nearer one is dropped, if it comes second
    assert interval(EUCLIDEAN, (3, 4), (0, 0), WHOLE, WHOLE) == (5, 5)


@pytest.mark.interpreted
def test_distances_of_every_size():
    for size in (5e-324, 1e-310, 1e-200, 1e-160, 1e-125, 1e-100, 0.3, 1e100, 1e152, 1e200, 1e300, 1e305, LARGEST):
        site, query = (size, size / 3, 0), (0, 0, -size)
        low, high = ends = interval(EUCLIDEAN, site, query, WHOLE, EXACT, 1.0)
        assert holds_distance(ends, site, query)
        assert high - low < size * 1e-13 + 1e-307 or (size > 1e301 and low > 1e300)


@pytest.mark.interpreted
def test_inexact_and_saturated_rows():
    assert holds_distance(interval(EUCLIDEAN, (1,), (0,), INEXACT, WHOLE, 0.5), (1.4,), (0,))
    assert holds_distance(interval(EUCLIDEAN, (LARGEST,), (0,), INEXACT), (10**400,), (0,))
    assert holds_distance(interval(EUCLIDEAN, (2.0**1000 * 1.01,), (0,)), (2.0**1000 * 1.01,), (0,))


@pytest.mark.interpreted
def test_only_rows_with_no_axis_in_common_are_at_right_angles():
    assert interval(COSINE, (0.6, 0.8, 0), (0, 0, 1)) == (math.sqrt(2),) * 2
    for site, grade in (((1, 1e-30), EXACT), ((1, 0), INEXACT), ((0.6, 0.8), EXACT)):
        low, high = ends = interval(COSINE, site, (0, 1), grade)
        assert holds_distance(ends, site, (0, 1)) and 0 < high - low < 1e-13


@pytest.mark.interpreted
def test_products():
    for site, query, grade in [((3, 4), (1, 2), WHOLE), ((0.1, 0), (0, 0.3), EXACT)]:
        assert interval(INNER_PRODUCT, site, query, grade, grade) == (-np.dot(site, query),) * 2
    rows = [((2**53, 1), (1, 1), WHOLE), ((0.1, 0.7), (3, 5), EXACT), ((1e-200, 0), (1e-200, 1), EXACT)]
    for site, query, grade in [*rows, ((1, 0), (0, 1), INEXACT), ((1e200, 1), (0.3, 1), EXACT)]:
        low, high = interval(INNER_PRODUCT, site, query, grade, grade)
        assert low < -sum(mpq(p) * mpq(q) for p, q in zip(site, query, strict=True)) < high < math.inf
    for query in (0.0, 1.0):  # the site may be far beyond its row
        assert interval(INNER_PRODUCT, (LARGEST,), (query,), INEXACT) == (-math.inf, math.inf)
    assert interval(INNER_PRODUCT, (1,), (0.5,), INEXACT)[1] < 0


@pytest.mark.interpreted
def test_the_rows_that_each_form_reads():
    points = as_points(np.array([[3.0, 4.0], [0.0, 2.0]]))
    frame = IDENTITY
    chords, products = forms.form_for(COSINE, 2), forms.form_for(INNER_PRODUCT, 2)
    for size in (1, 1e-310, 1e-100, 1e100, 1e300):
        values, _, factors = chords.sites(as_points(points.values * size), frame)
        assert np.allclose(values * factors[:, None], [[0.6, 0.8], [0, 1]])
    assert products.queries(Rows.of(points, frame)).values.tolist() == [[3, 4], [0, 2]]
    assert (
        chords.queries(Rows.of(points, frame)).input_errors >= 2 * chords.direction_error
    ).all()  # both rows are off
    assert all(chords.row_errors(np.ones((1, 2)))[grade] >= chords.direction_error for grade in (INEXACT, EXACT, WHOLE))
    errors = products.row_errors(np.ones((1, 2)))
    assert errors[INEXACT] >= 4 * 2.0**-53 and errors[EXACT] == errors[WHOLE] == 0


def test_only_distances_let_a_query_move_with_the_sites():
    assert all(forms.form_for(metric, 2).moves_queries for metric in (EUCLIDEAN, MANHATTAN, COSINE))
    assert not forms.form_for(INNER_PRODUCT, 2).moves_queries


@pytest.mark.interpreted
def test_sums_and_maxima_of_gaps():
    for metric, norm in ((MANHATTAN, sum), (CHEBYSHEV, max)):
        assert interval(metric, (3, -4), (0, 0), WHOLE, WHOLE) == (norm([3, 4]),) * 2
        for size, grade in ((5e-324, EXACT), (0.1, EXACT), (2.0**53, WHOLE), (1e305, WHOLE), (LARGEST, WHOLE)):
            site, query = (size, size, 0), (-1 if grade == WHOLE else 0, -size, size)
            low, high = interval(metric, site, query, grade, grade)
            assert low < norm(abs(mpq(p) - mpq(q)) for p, q in zip(site, query, strict=True)) < high
            assert high - low < size * 1e-13 + 1e-307 or low > 1e300
        low, high = interval(metric, (1,), (0,), INEXACT, WHOLE, 0.5)
        assert low < 0.5 and high > 1.5


def test_the_measure_on_a_radius_is_enclosed():
    radii = Radii.of([0, Fraction(1, 10**400), 5e-324, Fraction(1, 3), 2, 1e308, 10**400, math.inf], (8,))
    exact = [*radii.rationals()[:-1], mpq(10**999)]
    with np.errstate(all="ignore"):
        for unit in (mpq(1), mpq(1, 10), mpq(3, 10**400), mpq(10**400)):
            lows, highs = forms.form_for(EUCLIDEAN, 2).measures_at(radii, Frame((), unit))
            assert all(
                low <= r / unit <= high for low, r, high in zip(lows.tolist(), exact, highs.tolist(), strict=True)
            )
        lows, highs = forms.form_for(COSINE, 2).measures_at(radii, IDENTITY)
    for low, r, high in zip(map(mpq, lows), exact, map(mpq, highs), strict=True):
        assert low * abs(low) <= 2 * r and 2 * min(r, 2) <= high**2 and high - low < 1e-14
