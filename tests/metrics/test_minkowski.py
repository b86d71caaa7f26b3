"""The p-norms: their estimates, keys and rounding, and what an audit forgives them, against rationals and mpmath."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.arithmetic.bounds import gamma
from exactann.arithmetic.double_double import DoubleDouble
from exactann.arithmetic.unsure import UNSURE
from exactann.metrics import base, minkowski
from exactann.metrics.base import Precision
from exactann.metrics.minkowski import CHEBYSHEV, MANHATTAN, Minkowski, Polygon
from exactann.points.cloud import Cloud
from exactann.points.frame import IDENTITY
from exactann.points.pointset import Points
from tests import brute
from tests.metrics.truth import Truth
from tests.support.enclosures import (
    LEAST,
    LOW,
    U,
    double_double_of,
    encloses,
    ends,
    floats_of,
    is_rounded_up,
    points_of,
)
from tests.support.reals import real

NORMS = [(MANHATTAN, sum), (CHEBYSHEV, max)]
SITES = [(3, -4, 1), (0, 0, 0), (1, -1 - LOW, 1 - LOW), (-5, 0.5, LOW)]


def steps(metric, d):
    cloud = Cloud.of(Points(floats_of([0] * d).high.T), IDENTITY)
    return metric.compiled(cloud, cloud)


def sizes(site):
    return [abs(Fraction(x)) for x in site]


@pytest.mark.interpreted
def test_an_exact_key_is_the_distance():
    origins = points_of(*[(0, 0, 0)] * len(SITES))
    for metric, fold in NORMS:
        keys = metric.exact_keys(points_of(*SITES), origins)
        assert keys == [fold(sizes(site)) for site in SITES]
        assert all(is_rounded_up(metric.reported(key), key) for key in keys)
        assert all(metric.enclose(key, 128) == (key, key) for key in keys)


@pytest.mark.interpreted
def test_a_distance_that_two_doubles_hold_is_measured_exactly():
    for (metric, fold), site in itertools.product(NORMS, SITES):
        key = steps(metric, 3).measure((0, 0, 0), floats_of(site), floats_of((0, 0, 0)), 0, 0)
        assert ends(key) == (fold(sizes(site)),) * 2
    assert steps(MANHATTAN, 1).measure((), floats_of((1,)), floats_of((0,)), 0, 0) == (0, 0, 0)


@pytest.mark.interpreted
def test_an_estimate_is_the_distance():
    for metric, fold in NORMS:
        plain = steps(metric, 3)
        assert plain.add(plain.add(plain.start(-3.0), -4.0), 1.0) == fold([3, 4, 1])


@pytest.mark.interpreted
def test_an_audit_forgives_the_roundings_of_a_direct_evaluation_and_no_more():
    """Each difference and each sum below is a tie that rounds down, to 1."""
    for (metric, fold), d in itertools.product(NORMS, (1, 2, 5)):
        site, query = [1.0, *[float(U)] * (d - 1)], [-float(U), *[0.0] * (d - 1)]
        computed = 0.0
        for p, q in zip(site, query, strict=True):
            computed = fold([computed, abs(p - q)])
        true = fold(abs(Fraction(p) - Fraction(q)) for p, q in zip(site, query, strict=True))
        roundings = metric.evaluation_error(d, Precision(mpq(U), mpq(0))).roundings
        assert gamma(roundings - 1) < 1 - Fraction(computed) / true <= gamma(roundings)


@pytest.mark.interpreted
def test_reach_takes_in_a_site_that_input_errors_may_have_put_second():
    """Two sites at 1 may be estimated at 1 − error and at 1 + error."""
    for error in (0.0, 0.25):
        assert 1 + error <= steps(MANHATTAN, 2).pruning_threshold(1 - error, error) < 1.001 + 2 * error


@pytest.mark.interpreted
def test_the_eps_factor_gives_a_length_1_plus_eps_times_shorter_though_it_is_rounded():
    for eps in (mpq(1, 10), mpq(3)):
        shortened = MANHATTAN.eps_factor(eps) * (1 + eps)
        assert 1 <= shortened * (1 - mpq(U)) < 1.001


@pytest.mark.interpreted
def test_only_sites_with_the_same_gaps_are_known_to_tie():
    sites, origin = floats_of((3, 4), (-4, 3), (3, 5)), floats_of((0, 0))
    assert steps(MANHATTAN, 2).compare_sites(sites, origin, 0, 0, 1) == 0
    assert steps(MANHATTAN, 2).compare_sites(sites, origin, 0, 0, 2) == UNSURE


@pytest.mark.interpreted
def test_the_larger_of_two_double_doubles_encloses_the_larger_number():
    numbers = [1 - LOW, 1, 1 + LOW, 2 - LOW, DoubleDouble(1.0, 0.0, 0.25)]
    for a, b in itertools.product(map(double_double_of, numbers), repeat=2):
        larger = base.larger(a, b)
        assert all(encloses(larger, max(x, y)) for x, y in itertools.product(ends(a), ends(b)))
        assert brute.exact(larger.error) <= a.error + b.error


@pytest.mark.interpreted
def test_a_gap_that_has_overflowed_is_not_lost_in_the_larger():
    overflowed, one = double_double_of(DoubleDouble(math.nan, math.nan, 0.0)), double_double_of(1)
    assert base.larger(overflowed, one).error == base.larger(one, overflowed).error == math.inf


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
def test_a_double_double_distance_closely_encloses_the_true_one():
    for gaps, p in (([3, -4, 0], 3), ([1 + LOW, Fraction(1, 3)], THREE_HALVES), ([2.0**600, 2.0**599], 50)):
        least, greatest = map(real, ends(measured(gaps, p)))
        assert least <= norm(map(real, gaps), p) <= greatest < least * (1 + real(LOW))


@pytest.mark.interpreted
def test_a_distance_along_one_axis_is_measured_exactly():
    assert measured([0, -1 - LOW, 0], 3) == (1, LOW, 0)
    assert measured([0, 0], 3) == (0, 0, 0)


@pytest.mark.interpreted
def test_a_double_double_distance_allows_for_the_errors_of_its_gaps():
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
