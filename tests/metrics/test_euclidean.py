"""The Euclidean metric's compiled answers about single pairs, against rationals."""

import itertools
import math
import sys
from unittest import mock

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.arithmetic.bounds import gamma
from exactann.arithmetic.double_double import DoubleDouble
from exactann.arithmetic.roots import Unit
from exactann.arithmetic.unsure import UNSURE
from exactann.metrics import base, euclidean, excess
from exactann.metrics.base import Precision
from exactann.metrics.excess import Interval
from exactann.points.cloud import NO_REST, Floats
from tests.predicates.reference import sign

LOW = 2.0**-70
LARGEST = sys.float_info.max
METRIC = euclidean.Squares(1.0, Unit.of(mpq(1)))


def floats(*points):
    """Each coordinate is a double, or (high, low, error)."""
    triples = np.array([[x if isinstance(x, tuple) else (x, 0, 0) for x in point] for point in points], float).T.copy()
    return Floats(triples[0], triples[1:] if triples[1:].any() else NO_REST)


def gaps(site, query):
    values = [[sum(map(mpq, x)) if isinstance(x, tuple) else mpq(x) for x in point] for point in (site, query)]
    return sorted(abs(p - q) for p, q in zip(*values, strict=True))


def square(site, query):
    return sum(gap**2 for gap in gaps(site, query))


SITES = [(3, 4), (-4, 3), (5, 0), (3, 3), (0.5, (1, LOW, 0)), ((-1, -LOW, 0), -0.5), (0.5, (-1, LOW, 0))]
SITES += [((0.5, LOW, 0), 0), (0, (-0.5, -LOW, 0)), (0, (-0.5, LOW, 0))]


@pytest.mark.interpreted
def test_two_sites_are_compared_exactly():
    sites = floats(*SITES)
    for query in ((0, 0), ((1, LOW, 0), 2)):
        for (a, first), (b, second) in itertools.combinations(enumerate(SITES), 2):
            arguments = sites, floats(query), 0, a, b
            assert base.have_same_gaps(*arguments) == (gaps(first, query) == gaps(second, query))
            if b - a < 3:
                assert METRIC.compare_sites(*arguments) == sign(square(first, query) - square(second, query))


@pytest.mark.interpreted
def test_each_gap_is_matched_once_in_any_dimension():
    for d in (1, 3, 7, 8, 9, 10):
        rising = tuple(range(1, d + 1))
        sites, origin = floats(rising, rising[::-1], (d,) * d), floats((0,) * d)
        assert base.have_same_gaps(sites, origin, 0, 0, 1) or d > 4
        assert base.have_same_gaps(sites, origin, 0, 0, 2) == (d == 1)
    with mock.patch.object(base, "scratch", np.zeros):  # what is left on the stack is no gap
        assert not base.have_same_gaps(floats((1, 2), (0, 2)), floats((0, 0)), 0, 0, 1)


@pytest.mark.interpreted
def test_a_coordinate_with_an_error_decides_nothing():
    origin = floats((0,))
    for error in (LOW, 1.0):
        sites = floats(((4, 0, error),), (4,))
        assert METRIC.compare_sites(sites, origin, 0, 0, 1) == METRIC.compare_sites(sites, origin, 0, 1, 0) == UNSURE
        assert METRIC.compare_length(sites, origin, 0, 0, DoubleDouble(4.0, 0.0, 0.0)) == UNSURE
        assert METRIC.compare_length(sites, origin, 1, 0, DoubleDouble(4.0, 0.0, error)) == UNSURE
        assert math.isnan(METRIC.round_exactly(sites, origin, 0, 0))


@pytest.mark.interpreted
def test_a_pair_is_measured_and_compared_with_a_length():
    sites, origin = floats((3, 4)), floats((0, 0))
    assert METRIC.measure((0, 0), sites, origin, 0, 0) == (25, 0, 0)
    assert METRIC.measure((), sites, origin, 0, 0) == (0, 0, 0)
    for low in (-LOW, 0.0, LOW):
        assert METRIC.compare_length(sites, origin, 0, 0, DoubleDouble(5.0, low, 0.0)) == -sign(low)


@pytest.mark.interpreted
def test_a_distance_is_rounded_up_exactly():
    rng = np.random.default_rng(0)
    pairs = [((3, 4), (0, 0)), ((0,), (0,)), ((LARGEST,), (0,)), ((1,), (-LOW,))]
    pairs += [((1,), (LOW,)), *((tuple(rng.random(3) * 1e-200), (0, 0, 0)) for _ in range(4))]
    pairs += [((1.0, *[math.sqrt(share * 2.0**-52)] * 9), (0,) * 10) for share in (0.9, 1.1)]  # guesses that drift
    for site, query in pairs:
        distance = float(METRIC.round_exactly(floats(site), floats(query), 0, 0))
        assert square(site, query) <= mpq(distance) ** 2
        assert distance == 0 or mpq(math.nextafter(distance, 0)) ** 2 < square(site, query)
    assert METRIC.round_exactly(floats((LARGEST,)), floats((-LARGEST,)), 0, 0) == math.inf


@pytest.mark.interpreted
def test_gaps_between_intervals():
    intervals = list(itertools.combinations_with_replacement((-1.0, 0.0, 2.0), 2))
    for a, b in itertools.product(intervals, repeat=2):
        sizes = [abs(x - y) for x in a for y in b]
        assert METRIC.least_gap(0, *a, *b) == (0 if a[0] <= b[1] and b[0] <= a[1] else min(sizes))
        assert METRIC.greatest_gap(0, *a, *b) == max(sizes)


@pytest.mark.interpreted
def test_differences_and_their_sizes():
    assert base.difference(floats((1,)), floats((LOW,)), 0, 0, 0) == (1, -LOW, 0)
    for high in (0.5, -0.5):
        assert base.absolute(DoubleDouble(high, high * LOW, 0.0)) == (0.5, LOW / 2, 0)


@pytest.mark.interpreted
def test_the_excess_is_within_its_interval():
    for p, centre, q in itertools.product((0.1, 1.0, 1e-200), (0.3, 1.0, 0.0), (1e30, -1e-200, LARGEST)):
        low, high = excess.Excess(1.0).add_axis(Interval(0.0, 0.0), Interval(p, p), centre, Interval(q, q))
        assert float(low) <= (mpq(p) - mpq(q)) ** 2 - (mpq(centre) - mpq(q)) ** 2 <= float(high)
    assert excess._product(0.0, math.inf) == 0
    for x in (1.0, -1.0, 1.5, -1.5, 2 - 2.0**-52, 2.0**-52 - 2, 2.0**-1021 + 3 * 2.0**-1073):
        assert float(excess.below(x)) <= mpq(x) - abs(mpq(x)) / 2**52


def test_an_audit_forgives_the_worst_roundings_of_a_sum_of_squares():
    """A difference is rounded, which its square doubles; then come the product and d − 1 sums."""
    u = mpq(1, 2**53)
    for d in (1, 2, 7):
        forgiven = gamma(euclidean.EUCLIDEAN.evaluation_error(d, Precision(u, mpq(0))).roundings, u)
        assert (1 + u) ** 2 * (1 + u) * (1 + u) ** (d - 1) - 1 <= forgiven
