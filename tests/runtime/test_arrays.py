"""Parts that run on NumPy arrays give the doubles that their machine code gives."""

import math
from fractions import Fraction

import numpy as np
import pytest

from exactann.arithmetic import double_double
from exactann.metrics import sphere
from exactann.points.pointset import Points
from exactann.runtime import arrays, simd
from tests.support.effort import choosing

POOL = [0.0, 1.0, -3.0, 0.1, 1 + 2.0**-52, 2.0**-53, 1e308, -1e300, 2.0**-520, 5e-324, 3e-310, math.inf, math.nan]


def test_fma_rounds_once_where_the_sum_is_near_a_midpoint_or_cancels():
    rng = np.random.default_rng(0)
    a, b = 1 + rng.integers(-4, 5, (2, 20_000)) * 2.0 ** -rng.choice([1, 26, 27, 30, 52], (2, 20_000))
    c = rng.choice([-1, 1], len(a)) * np.where(
        rng.random(len(a)) < 0.3, a * b, 2.0 ** rng.choice([53, 54, -53, -110], len(a))
    )
    c += np.spacing(c) * rng.integers(-2, 3, len(c))
    expected = [float(Fraction(x) * Fraction(y) + Fraction(z)) for x, y, z in zip(a, b, c, strict=True)]
    assert (a * b + c != expected).sum() > 1000
    np.testing.assert_array_equal(arrays.fma(a, b, c), expected)


@pytest.mark.parametrize(("name", "arity"), [("fma", 3), ("lesser", 2), ("greater", 2)])
def test_the_stand_ins_agree_at_every_magnitude(name, arity):
    operands = np.reshape(np.meshgrid(*[POOL] * arity), (arity, -1))
    with arrays.in_numpy():
        found = arrays._STAND_INS[name](*operands)
    np.testing.assert_array_equal(found, list(map(getattr(simd, name), *operands.tolist())))


@pytest.mark.parametrize("metric", [sphere.GREAT_CIRCLE, sphere.HAVERSINE])
def test_unit_vectors_are_those_of_the_kernel(metric):
    places = np.random.default_rng(0).uniform((-90, -400), (90, 400), (300, 2))
    places[:4] = [[0, 0], [90, 1], [1e-300, 5e-324], [45, 1e300]]
    clouds = []
    for compiled in (True, False):
        with choosing(sphere, compiled):
            clouds.append(metric.cloud(Points(places)))
    np.testing.assert_array_equal(clouds[0].high, clouds[1].high)
    np.testing.assert_array_equal(clouds[0].rest, clouds[1].rest)


@pytest.mark.parametrize("scale", [1, Fraction(1, 1000), Fraction(1, 3 * 10**320), Fraction(10**300, 7)])
def test_double_doubles_enclose_their_numbers_and_are_exact_where_they_can_be(scale):
    values = np.random.default_rng(0).integers(-(2**62), 2**62, (200, 1)) >> np.arange(200)[:, None] % 63
    points = Points(values, scale, (5,))
    with choosing(double_double, compiled=False):
        triples = points.double_doubles(points.offset, points.scale)[:, 0].T.tolist()
    for (high, low, error), value in zip(triples, values[:, 0].tolist(), strict=True):
        assert error == math.inf or abs(Fraction(high) + Fraction(low) - 5 - value * scale) <= error
        assert error == 0 or scale != 1
