"""Point sets in every kind of storage, with their exact values."""

from fractions import Fraction

import numpy as np
from gmpy2 import mpq

import exactann as ea
from exactann.points.pointset import Points
from exactann.points.storage import from_decimals
from tests import brute
from tests.support.enclosures import LEAST, points_of

TENTH = mpq(1, 10)


def column(values, dtype=None, scale=1, offset=0):
    return Points(np.array(values, dtype)[:, None], mpq(scale), (mpq(offset),))


def exact_rows(points):
    offsets = [brute.exact(x) for x in points.offset or [0] * points.d]
    scale = brute.exact(points.scale)
    return [[offset + scale * x for offset, x in zip(offsets, row, strict=True)] for row in brute.rows(points.values)]


def some_points():
    """Among the integers are the ends of each type, and the first that one double or two cannot hold."""
    sets = [column([0, 3, -10]), column([5, 15], np.uint8, TENTH), column([20, 40], scale=TENTH, offset=mpq(1, 2))]
    sets += [column([x, 1]) for x in (2**53 + 1, 2**63 - 1, -(2**63), 2**62, -(2**62) - 1)]
    sets += [column([x], object) for x in (2**106 - 1, 2**107 - 1)]
    sets += [column([2**64 - 1], np.uint64), column([0.1, 1.0]), column([3 * LEAST]), column([0.1], np.float32)]
    sets += [
        Points(np.array([[1]], np.longdouble) / 3),
        column([], float),
        column([], int),
        points_of([Fraction(1, 3)], [2]),
    ]
    return [*sets, column([1], scale=2)]


rng = np.random.default_rng(6)
STEPS = rng.integers(-(2**31), 2**31, (9, 3), np.int32)
DIGITS = rng.integers(0, 10**19, (9, 3), np.uint64)
EXPONENTS = rng.choice(np.array([-19, -3, 0, 19, -60], np.int16), (9, 3))


def lattice(scale, offset):
    exact = STEPS.astype(object) * Fraction(scale) + np.array(list(map(Fraction, offset)))
    return ea.Points(STEPS, mpq(Fraction(scale)), tuple(mpq(Fraction(x)) for x in offset)), exact


def decimals(others):
    exact = np.sign(STEPS) * DIGITS.astype(object) * np.frompyfunc(Fraction(10).__pow__, 1, 1)(EXPONENTS.tolist())
    for cell, value in others.items():
        exact.flat[cell] = Fraction(value)
    return from_decimals(STEPS < 0, DIGITS, EXPONENTS, {i: mpq(Fraction(x)) for i, x in others.items()}), exact


SETS = {
    "lidar": lattice("0.00025", ["515384.8225", "4918360", "0"]),
    "a long offset": lattice("0.01", ["0.1234567890123456789", "1e7", "-1/3"]),
    "halfway": lattice(Fraction(1, 2**60), [1 + Fraction(1, 2**24), 1 + Fraction(1, 2**53), 0]),
    "decimals": decimals({}),
    "decimals and others": decimals({4: "1/3", 7: "1" * 30, 8: "1/3"}),
}
