"""The pruning threshold of a site's estimate is above the estimate of every nearer site, however the roundings fall."""

import math
import sys
from fractions import Fraction

import numpy as np
import pytest

from exactann.arithmetic import bounds


def estimate(site, query):
    total = 0.0
    for p, q in zip(site, query, strict=True):
        total += (float(p) - float(q)) ** 2
    return total


@pytest.mark.interpreted
def test_near_ties_among_unrelated_fractions():
    reversed_pairs = 0
    for denominator in (3, 7, 11, 13, 17, 19, 23, 29):
        query, gap = 1 + Fraction(1, denominator), Fraction(1, 10**6 + denominator)
        for side in (-1, 1):
            nearer = estimate([query + side * gap], [query])
            farther = estimate([query - side * (gap + Fraction(1, 10**30))], [query])
            input_error = bounds.input_error_at(np.array([float(query)]))
            assert (
                nearer <= bounds.pruning_threshold(farther, input_error, bounds.pruning_slack(1)) < farther * (1 + 1e-7)
            )
            reversed_pairs += nearer > farther * (1 + 1e-12)
    assert reversed_pairs


@pytest.mark.interpreted
def test_small_terms_that_all_round_one_way_in_256_dimensions():
    nearer = [1.0] + [math.sqrt(1.01 * 2.0**-53)] * 255  # each square is just over half a unit of the sum
    farther = [1 + 2.0**-50] + [math.sqrt(0.99 * 2.0**-53)] * 255
    assert sum(Fraction(x) ** 2 for x in nearer) < sum(Fraction(x) ** 2 for x in farther)
    low, high = estimate(farther, [0] * 256), estimate(nearer, [0] * 256)
    assert low * (1 + 400 * 2.0**-53) < high <= bounds.pruning_threshold(low, 0.0, bounds.pruning_slack(256))


@pytest.mark.interpreted
def test_a_square_that_underflows_has_a_threshold_little_greater():
    assert 2.0**-1060 < bounds.pruning_threshold(0.0, 0.0, bounds.pruning_slack(2)) < 2.0**-800


@pytest.mark.interpreted
def test_input_errors_at_the_ends_of_the_range():
    assert 2.0**-1060 < bounds.input_error_at(np.zeros(2)) < 2.0**-1000
    assert bounds.input_error_at(np.array([-sys.float_info.max])) == math.inf


@pytest.mark.interpreted
def test_a_scale_is_a_power_of_two_that_gives_a_length_a_square():
    for length in (0.0, 5e-324, 1e-300, 0.3, 1e200, 2.0**990):
        scale = bounds.scale_for(length)
        assert math.frexp(scale)[0] == 0.5
        assert 2.0**-100 < max(length, 5e-324) * scale < 2.0**410
    assert [bounds.scale_for(length) for length in (bounds.WIDEST, 1e308, math.inf, math.nan)] == [1] * 4


@pytest.mark.interpreted
def test_a_square_is_taken_over_the_first_axes():
    assert bounds.point_square(2, np.array([[9, 9, 9], [4, 6, 9]]), 1, np.array([1, 2, 0])) == 25
