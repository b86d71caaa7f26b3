"""The p-norm's polygon, its wide and exact distances, and what an audit forgives it, against mpmath."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.arithmetic.bounds import gamma
from exactann.arithmetic.double_double import DoubleDouble
from exactann.metrics import minkowski
from exactann.metrics.base import Precision
from exactann.metrics.minkowski import Minkowski, Polygon
from tests.metrics.truth import Truth
from tests.support.enclosures import LEAST, LOW, U, ends, floats_of, points_of
from tests.support.reals import real

THREE_HALVES = mpq(3, 2)


def norm(gaps, p):
    return sum(abs(gap) ** real(p) for gap in gaps) ** real(1 / mpq(p))


def is_rounded_distance(distance, gaps, p):
    truth = Truth(p=p)
    size = truth.size([Fraction(gap) for gap in gaps], [0] * len(gaps))
    return truth.is_within(size, distance) and not truth.is_within(size, math.nextafter(distance, -math.inf))


def compiled(p, d, unit=1):
    return minkowski._powers(mpq(p), d, mpq(unit))


def key_of(gaps, p):
    return Minkowski(mpq(p)).exact_keys(points_of(gaps), points_of([0] * len(gaps)))[0]


def measured(gaps, p):
    d = len(gaps)
    return compiled(p, d).measure((0,) * d, floats_of(gaps), floats_of([0] * d), 0, 0)


def rounded_exactly(gaps, p, unit=1):
    d = len(gaps)
    return float(compiled(p, d, unit).round_exactly(floats_of(gaps), floats_of([0] * d), 0, 0))


@pytest.mark.interpreted
def test_a_distance_is_reported_rounded_up():
    """The first is exactly 6, and the second is a little more than a double."""
    for gaps in ([3, -4, 5], [1, LOW**3], [1, 1], [0, 0]):
        for p in (3, THREE_HALVES):
            assert is_rounded_distance(Minkowski(mpq(p)).reported(key_of(gaps, p)), gaps, p)


@pytest.mark.interpreted
def test_an_enclosure_closes_in_on_the_distance():
    for bits in (128, 256):
        low, high = Minkowski(THREE_HALVES).enclose(key_of([1, -2], THREE_HALVES), bits)
        assert real(low) < norm([1, 2], THREE_HALVES) < real(high)
        assert high - low < mpq(2) ** (8 - bits)


@pytest.mark.interpreted
def test_the_sum_of_powers_is_stated_only_where_it_is_a_short_rational():
    gaps = [2, -2, Fraction(1, 3)]
    assert Minkowski(mpq(3)).exact_value(key_of(gaps, 3)) == 16 + Fraction(1, 27)
    for p in (THREE_HALVES, mpq(1000)):
        assert Minkowski(p).exact_value(key_of(gaps, p)) is None


def worst_stretch(p, d):
    """Of a direct evaluation in which all rounds up. A call of pow() is within one place, which is two roundings."""
    up = 1 + real(U)
    power = up ** real(p) * up ** real(max(p, 2))  # by pow(), or by p products
    total = power * up ** (d - 1)
    return total ** real(1 / mpq(p)) * up**2


@pytest.mark.interpreted
def test_an_audit_forgives_the_worst_roundings_of_a_direct_evaluation():
    for p, d in itertools.product((mpq(101, 100), THREE_HALVES, mpq(3), mpq(64)), (1, 2, 7, 100)):
        error = Minkowski(p).evaluation_error(d, Precision(mpq(U), mpq(0)))
        assert worst_stretch(p, d) <= 1 + real(gamma(error.roundings))
        assert error.inexact_root  # no double is 1/3


@pytest.mark.interpreted
def test_for_a_large_p_an_audit_forgives_no_rounding_more():
    for p, d in ((4, 2), (64, 3), (10, 18)):
        error = Minkowski(mpq(p)).evaluation_error(d, Precision(mpq(U), mpq(0)))
        assert worst_stretch(p, d) > 1 + real(gamma(error.roundings - 1))


@pytest.mark.interpreted
def test_an_audit_forgives_the_distance_that_vanishes_if_each_power_underflows():
    """pow() may give 0 for anything under the least double. With no other rounding, the bound has nothing to spare."""
    only_underflow = Precision(mpq(0), mpq(LEAST) / 2)
    for p, d in itertools.product((mpq(4), mpq(3), mpq(7), mpq(11, 10)), range(1, 8)):
        vanished = (d * real(LEAST)) ** real(1 / p)
        forgiven = real(Minkowski(p).evaluation_error(d, only_underflow).underflow)
        assert vanished <= forgiven < 1.000001 * vanished


def slopes_to_try(polygon, p):
    """Values of y/x at the likely knots, near 0, and where each side is farthest outside the norm."""
    farthest = [(real(b) / real(a)) ** real(1 / (p - 1)) for a, b in polygon.sides]
    return [real(t) for t in (*np.linspace(0, 1, 9), 5e-10)] + [t for t in farthest if t <= 1]


@pytest.mark.interpreted
def test_a_polygon_is_within_its_stated_ratios_of_the_norm():
    for p, count in itertools.product((mpq(101, 100), THREE_HALVES, mpq(3), mpq(7), mpq(10**20)), (1, 4)):
        polygon = Polygon.near(p, count)
        assert (polygon.sides >= 0).all()
        for t in slopes_to_try(polygon, p):
            folded = max(1, *(real(a) + real(b) * t for a, b in polygon.sides))
            length = norm([1, t], p)
            assert length / real(polygon.under) <= folded <= length * real(polygon.over)
        assert polygon.under * polygon.over < 1 + 0.2 / count


@pytest.mark.interpreted
def test_an_estimate_folds_the_gaps_with_the_polygon():
    metric = compiled(3, 2)
    for gaps in ((1.0, 0.0), (0.25, -1.0), (-1.0, 0.75), (1.0, 1.0)):
        estimate = metric.add(metric.start(gaps[0]), gaps[1])
        assert 1 / metric.slack < real(float(estimate)) / norm(gaps, 3) < metric.slack < 1.1


@pytest.mark.interpreted
def test_the_slack_is_what_reach_of_length_is_safe_asks_for():
    """A gap is rounded once. Each axis after the first adds the polygon's ratios, and two roundings."""
    cases = [(mpq(3), 1), (THREE_HALVES, 2), (mpq(3), 3), *((mpq(p), 1000) for p in (3, 5, 6, 7))]
    for p, d in cases:
        metric = compiled(p, d)
        polygon = Polygon.near(p, len(metric.sides))
        u = real(U)
        low = (1 - u) * ((1 - 2 * u) / real(polygon.under)) ** (d - 1)
        high = (1 + u) * ((1 + u) ** 2 * real(polygon.over)) ** (d - 1)
        assert metric.slack * low * (1 - 26 * u) >= high


@pytest.mark.interpreted
def test_a_wide_distance_closely_encloses_the_true_one():
    for gaps, p in (([3, -4, 0], 3), ([1 + LOW, Fraction(1, 3)], THREE_HALVES), ([2.0**600, 2.0**599], 50)):
        least, greatest = map(real, ends(measured(gaps, p)))
        assert least <= norm(map(real, gaps), p) <= greatest < least * (1 + real(LOW))


@pytest.mark.interpreted
def test_a_distance_along_one_axis_is_measured_exactly():
    assert measured([0, -1 - LOW, 0], 3) == (1, LOW, 0)
    assert measured([0, 0], 3) == (0, 0, 0)


@pytest.mark.interpreted
def test_a_wide_distance_allows_for_the_errors_of_its_gaps():
    least, greatest = map(
        real, ends(measured([DoubleDouble(1.0, 0.0, 0.25), DoubleDouble(0.0, 0.0, 0.5)], THREE_HALVES))
    )
    assert least <= 0.75
    assert norm([1.25, 0.5], THREE_HALVES) <= greatest


@pytest.mark.interpreted
def test_negligible_gaps_add_less_than_the_last_place():
    """For the greatest p, the share is so near 1 that it matters which way it was rounded."""
    for p, d in itertools.product((mpq(101, 100), mpq(3), mpq(2**70)), (2, 7)):
        share = real(compiled(p, d).negligible) / real(minkowski.negligible_margin())
        assert d * share ** real(p) < real(U)


@pytest.mark.interpreted
def test_a_distance_just_past_its_greatest_gap_is_rounded_up():
    for gaps in ([0.5, 2.0**-40], [0, LOW, -3, LOW], [1, 0], [1 - LOW, 2.0**-40], [1 + LOW, 2.0**-40]):
        assert is_rounded_distance(rounded_exactly(gaps, 3), gaps, 3)


@pytest.mark.interpreted
def test_no_other_distance_is_taken_for_one_just_past_its_greatest_gap():
    assert math.isnan(rounded_exactly([1, 0.5], 3))
    for error in (2.0**-60, 1.0):
        assert math.isnan(rounded_exactly([DoubleDouble(1.0, 0.0, error), 2.0**-40], 3))
    # A limit of 0.58 of the least double would be rounded up to the whole of it.
    assert math.isnan(rounded_exactly([5 * LEAST, LEAST], 20, unit=2**1000))
