"""A square in fixed point is the true one, or says that it does not fit."""

import math
from fractions import Fraction

import numpy as np
import pytest

from exactann.metrics import fixed_point, periodic
from exactann.points.cloud import NO_REST, Floats

HALF = 6.075
COORDINATES = [0.0, 2.025, -4.05, HALF, -HALF, 0.1, 2.0**-57, 2.0**-58, -(2.0**-56), 5e-324, math.nextafter(HALF, 0)]


def true_gap(p, q, half):
    gap = abs(Fraction(p) - Fraction(q))
    return gap if half == math.inf else min(gap, 2 * Fraction(half) - gap)


@pytest.mark.interpreted
def test_the_gap_to_the_nearest_image_is_exact():
    p, q = np.array(np.meshgrid(COORDINATES, COORDINATES)).reshape(2, -1)
    for half in (HALF, math.inf):
        highs, lows, errors = periodic.shortest_gap(p, q, half)
        assert (highs + lows == highs).all() and not errors.any()
        gaps = [abs(Fraction(high) + Fraction(low)) for high, low in zip(highs, lows, strict=True)]
        assert gaps == [true_gap(a, b, half) for a, b in zip(p, q, strict=True)]


@pytest.mark.interpreted
def test_a_square_is_exact_just_where_its_gaps_fit():
    rng, halves = np.random.default_rng(0), np.array([HALF, HALF, math.inf, math.inf])
    points = np.hstack([rng.choice(COORDINATES, (4, 300)), rng.choice(COORDINATES[:5], (4, 100)), np.zeros((4, 2))])
    points[2:, -1] = 8  # the longest gap that fits
    floats, step = Floats(points, NO_REST), fixed_point.step_for(36.0)
    sites, queries = np.arange(402), np.roll(np.arange(402), 1)
    square = fixed_point.exact_square(halves, floats, floats, sites, queries, step)
    key = fixed_point.as_key(square, step)
    assert step == 2.0**-57 and 100 < square.fits.sum() < 400 and square.fits[-1]
    for i, (site, query) in enumerate(zip(sites, queries, strict=True)):
        gaps = list(map(true_gap, points[:, site], points[:, query], halves))
        assert square.fits[i] == all(gap <= 8 and gap % Fraction(step) == 0 for gap in gaps)
        if square.fits[i]:
            truth = sum(gap * gap for gap in gaps)
            assert divmod(truth / Fraction(step) ** 2, 2**60) == (int(square.upper[i]), int(square.lower[i]))
            assert abs(Fraction(key.high[i]) + Fraction(key.low[i]) - truth) <= key.error[i] <= truth / 2**100
