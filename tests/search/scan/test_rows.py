"""The scan's rows: their sums are right at any length, and no grade claims more than is true."""

import math
from fractions import Fraction

import numpy as np
import pytest

from exactann.points.convert import as_points
from exactann.points.frame import IDENTITY
from exactann.search.scan import forms
from exactann.search.scan.forms import EXACT, FAINT, INEXACT, WHOLE, Rows


@pytest.mark.interpreted
def test_sums_along_rows_of_any_length():
    rng = np.random.default_rng(0)
    for d in (1, 31, 32, 33, 70):
        sites, queries = rng.integers(-9, 9, (2, 3, d)) / 1.0
        p, q = sites[1], queries[2]
        assert forms.squared_gap(sites, 1, queries, 2, 0.5) == ((p - q) ** 2).sum() / 4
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
    hair = Fraction(1, 2**80)
    graded = Rows.of(as_points([[1, -2], [0.5, 2], [1, 2.5], [1, 2 + hair], [1 + hair / 3, 2]]), IDENTITY)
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
        for narrow in (True, False):
            values = Rows.of(as_points(given), IDENTITY, narrow).values
            assert values.tolist() == given.tolist()
            assert not (values.flags.writeable and np.shares_memory(values, given))
        assert Rows.of(as_points(given), IDENTITY).values.dtype == np.float64


def rescaled(row, grade, normalise):
    some = Rows(np.array([row], float), np.array([grade]))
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
