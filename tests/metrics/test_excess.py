"""The excess under a p-norm holds the true one, and closely; and it orders sites whose keys cannot tell."""

import itertools
import math
import sys

import gmpy2
import numpy as np
import pytest
from gmpy2 import mpfr, mpq

from exactann.arithmetic.double_double import DoubleDouble
from exactann.arithmetic.unsure import UNSURE
from exactann.metrics import excess, minkowski
from exactann.metrics.excess import FarQuery, Interval
from exactann.points.cloud import NO_REST, Floats

LARGEST = sys.float_info.max
POWERS = mpq(1), mpq(101, 100), mpq(4, 3), mpq(3, 2), mpq(3), mpq(1001, 7)
PRECISE = gmpy2.context(precision=2500)


@pytest.mark.interpreted
def test_a_weight_is_closely_enclosed():
    for p, gap in itertools.product(POWERS, (0.3, 1.0, 7.5)):
        low, high = excess.weight(excess.Exponent.of(p), Interval(gap, gap), 2.0)
        with gmpy2.context(PRECISE):
            assert low <= (mpfr(gap) / 4) ** mpfr(p - 1) <= high < low * (1 + 1e-9)


def gap_between(x, q, half):
    straight = abs(mpq(x) - mpq(q))
    return straight if half == math.inf else min(straight, 2 * mpq(half) - straight)


def excess_of(p, site, point, centre, halves):
    """The interval for a site, and the truth."""
    bounds = excess.norm_excess(p, np.array(halves))
    query = FarQuery(np.array(point), False, np.array(centre), np.empty(1), np.empty(4))
    bounds.prepare(query)
    total = Interval(0.0, 0.0)
    for axis, x in enumerate(site):
        total = bounds.add_site(total, query, axis, Interval(x, x))
    gaps = [gap_between(*three) / 8 for three in zip(site, point, halves, strict=True)]
    if p == math.inf:
        return total, max(gaps) - mpq(max(map(abs, point))) / 8
    from_centre = [gap_between(c, q, math.inf) / 8 for c, q in zip(centre, point, strict=True)]
    with gmpy2.context(PRECISE):
        difference = sum(mpfr(g) ** mpfr(p) - mpfr(h) ** mpfr(p) for g, h in zip(gaps, from_centre, strict=True))
        return total, difference / mpfr(float(query.scale[0])) ** mpfr(2 * (p - 1))


@pytest.mark.interpreted
def test_the_excess_is_closely_enclosed():
    rng = np.random.default_rng(0)
    for p, far, half in itertools.product((*POWERS, math.inf), (3.0, -1e38, LARGEST), (math.inf, 1.0)):
        site, centre = rng.uniform(-1, 1, (2, 2)).tolist()
        for point in ([far, 0.9], [far, -far if half == math.inf else -0.9]):
            (low, high), truth = excess_of(p, site, point, centre, [math.inf, half])
            assert low <= truth <= high
            assert far == 3 or high - low < 1e-3


@pytest.mark.interpreted
def test_far_sites_and_lengths_are_ordered():
    sites = Floats(np.array([[0.0, 0.0, -1e-9, 2.0, 1.0], [3.0, 2.0, 99.0, 0.0, 1.0]]), NO_REST)
    queries = Floats(np.array([[-LARGEST, -LARGEST], [0.0, -LARGEST]]), NO_REST)
    for p in (mpq(4, 3), mpq(3)):
        metric = minkowski._powers(p, 2, mpq(1))
        for query, order in enumerate(([2, 1, 0, 4, 3], [3, 0, 2])):
            for a, b in itertools.combinations(order, 2):
                assert metric.compare_sites(sites, queries, query, a, b) == -1
                assert metric.compare_sites(sites, queries, query, b, a) == 1
        assert metric.compare_sites(sites, queries, 1, 3, 4) == UNSURE  # they differ only at the second order
        sides = [metric.compare_length(sites, queries, site, 0, DoubleDouble(LARGEST, 0.0, 0.0)) for site in range(4)]
        assert sides == [1, 1, -1, 1]
        assert metric.compare_length(sites, queries, 0, 0, DoubleDouble(LARGEST, 0.0, math.inf)) == UNSURE
