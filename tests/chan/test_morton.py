"""Levels, the Z-order and its boxes, against intervals that are found by halving."""

import itertools
import math
import random
import sys
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.chan import morton
from exactann.chan.morton import z_sort
from tests import hard
from tests.chan.interpreted import LEVEL_OF_RATIONALS, rationals, uncompiled

LEAST = 5e-324
NORMAL = sys.float_info.min
SIZES = [LEAST, 2 * LEAST, 3 * LEAST, NORMAL - LEAST, NORMAL, NORMAL + LEAST, 2 * NORMAL, 0.1, 0.5, 0.75, 1.0, 1.5, 2.0]
SIZES += [math.nextafter(1, 2), math.nextafter(2, 1), 3.0, 2.0**1023, sys.float_info.max]
DOUBLES = [0.0, -0.0, *SIZES, *(-x for x in SIZES[::2])]
EIGHTHS = [mpq(i, 8) for i in range(-20, 21)]


def interval(x, exponent):
    """Which interval of length 2^exponent holds x."""
    return x < 0, abs(mpq(x)) // mpq(2) ** exponent


def halvings(point):
    """The side taken at each cut, from the cube between −4 and 4 down to eighths, the axes taking turns."""
    sides = [x >= 0 for x in point]
    for exponent in range(1, -4, -1):
        sides += [(interval(x, exponent)[1] % 2 == 1) == (x >= 0) for x in point]
    return sides


def box_after(sides, d):
    """The corners of what is left of that cube."""
    lows, highs = [mpq(-4)] * d, [mpq(4)] * d
    for axis, upper in zip(itertools.cycle(range(d)), sides):
        (lows if upper else highs)[axis] = (lows[axis] + highs[axis]) / 2
    return lows, highs


def draw(rng, n, d):
    return [[rng.choice(EIGHTHS[:: rng.choice((1, 10))]) for _ in range(d)] for _ in range(n)]


def morton_key(point):
    """The Morton key, bit by bit, with the negative half-line as the mirror image of the positive."""
    whole = [int(abs(Fraction(x)) * 2**1074) for x in point]
    words = [f"{2**2100 + (w if x >= 0 else -1 - w):02101b}" for x, w in zip(point, whole, strict=True)]
    return "".join(itertools.chain(*zip(*words, strict=True)))


@uncompiled()
def test_a_level_is_that_of_the_least_interval_that_holds_both():
    for x, y in itertools.product(DOUBLES, repeat=2):
        level = LEVEL_OF_RATIONALS(mpq(x), mpq(y))
        assert morton._level_of_doubles(x, y) == level
        if x == y:
            assert level == morton.SAME
        elif (x < 0) != (y < 0):
            assert level == morton.OPPOSITE
        else:
            assert interval(x, level) == interval(y, level)
            assert interval(x, level - 1) != interval(y, level - 1)


def test_equal_and_opposite_numbers_are_beyond_every_level():
    huge = mpq(2) ** 100_000
    assert morton.SAME < morton.level(0 * huge, 1 / huge) < morton.level(0 * huge, huge) < morton.OPPOSITE


@uncompiled()
def test_points_compare_as_the_first_cut_between_them_says():
    for d in (0, 1, 2, 3):
        for p, q in itertools.product(draw(random.Random(d), 12, d), repeat=2):
            assert morton.z_compare(d, p, q) == (halvings(p) > halvings(q)) - (halvings(p) < halvings(q))


@uncompiled()
def test_a_sort_is_by_z_order_and_then_by_index_however_bad_the_guess():
    rng = random.Random(0)
    for n, d in ((1, 2), (2, 1), (3, 2), (5, 1), (8, 2), (9, 3), (17, 1), (22, 2)):
        points = draw(rng, n, d)
        expected = sorted(range(n), key=lambda i: halvings(points[i]))
        for guess in (expected, expected[::-1], rng.sample(expected, n), [*expected[1:], expected[0]]):
            with mock.patch.object(morton, "rough_order", return_value=np.array(guess)):
                assert morton.z_sort(rationals(points), d).order.tolist() == expected


@uncompiled()
def test_a_rank_names_the_least_box_about_two_adjacent_points():
    for d in (0, 1, 2, 3):  # a cone on a line has a tree in no dimensions
        points = draw(random.Random(d), 20, d) + [[mpq(0)] * d] * 2
        order, ranks = morton.z_sort(rationals(points), d)
        for (i, j), rank in zip(itertools.pairwise(order), ranks, strict=True):
            p, q = points[i], points[j]
            lows, highs = morton.corners(p, int(rank), bound=mpq(5, 2))
            assert (rank == morton.point_rank(d)) == (p == q) == (lows == highs)
            if p != q:
                shared = np.not_equal(halvings(p), halvings(q)).argmax()
                assert (lows, highs) == box_after(halvings(p)[:shared], d)


@pytest.mark.parametrize("d", [1, 2, 3, 40])
def test_the_order_is_that_of_interleaved_bits_at_any_spread(d):
    rng = random.Random(d)
    points = hard.draw(rng, d, 120, lambda: rng.randint(-4, 4) * rng.choice([5e-324, 2.0**-1023, 0.1, 1, 1, 4e307]))
    expected = sorted(range(len(points)), key=lambda i: morton_key(points[i]))
    doubles, rationals = z_sort(np.array(points), d), z_sort(np.frompyfunc(mpq, 1, 1)(np.array(points)), d)
    assert doubles[0].tolist() == rationals[0].tolist() == expected
    assert doubles[1].tolist() == rationals[1].tolist()
