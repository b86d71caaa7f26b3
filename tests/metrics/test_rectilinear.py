"""Manhattan and Chebyshev distance, and the compiled steps that norms share, against rationals."""

import itertools
import math
from fractions import Fraction

import pytest
from gmpy2 import mpq

from exactann.arithmetic.bounds import gamma
from exactann.arithmetic.double_double import DoubleDouble
from exactann.arithmetic.errorfree import UNSURE
from exactann.metrics import base
from exactann.metrics.base import Precision
from exactann.metrics.minkowski import CHEBYSHEV, MANHATTAN
from exactann.points.cloud import Cloud
from exactann.points.frame import IDENTITY
from exactann.points.pointset import Points
from tests import brute
from tests.support.enclosures import LOW, U, encloses, ends, floats_of, is_rounded_up, points_of, wide_of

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
def test_the_larger_of_two_wide_floats_encloses_the_larger_number():
    numbers = [1 - LOW, 1, 1 + LOW, 2 - LOW, DoubleDouble(1.0, 0.0, 0.25)]
    for a, b in itertools.product(map(wide_of, numbers), repeat=2):
        larger = base.larger(a, b)
        assert all(encloses(larger, max(x, y)) for x, y in itertools.product(ends(a), ends(b)))
        assert brute.exact(larger.error) <= a.error + b.error


@pytest.mark.interpreted
def test_a_gap_that_has_overflowed_is_not_lost_in_the_larger():
    overflowed, one = wide_of(DoubleDouble(math.nan, math.nan, 0.0)), wide_of(1)
    assert base.larger(overflowed, one).error == base.larger(one, overflowed).error == math.inf
