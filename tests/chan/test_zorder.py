import itertools
import math
import random
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq

import exactann as ea
from exactann.chan.morton import z_sort
from tests import hard


def interleaved(point):
    """The Morton key, bit by bit, with the negative half-line as the mirror image of the positive."""
    whole = [int(abs(Fraction(x)) * 2**1074) for x in point]
    words = [f"{2**2100 + (w if x >= 0 else -1 - w):02101b}" for x, w in zip(point, whole, strict=True)]
    return "".join(itertools.chain(*zip(*words, strict=True)))


@pytest.mark.parametrize("d", [1, 2, 3, 40])
def test_the_order_is_that_of_interleaved_bits_at_any_spread(d):
    rng = random.Random(d)
    points = hard.draw(rng, d, 120, lambda: rng.randint(-4, 4) * rng.choice([5e-324, 2.0**-1023, 0.1, 1, 1, 4e307]))
    expected = sorted(range(len(points)), key=lambda i: interleaved(points[i]))
    doubles, rationals = z_sort(np.array(points), d), z_sort(np.frompyfunc(mpq, 1, 1)(np.array(points)), d)
    assert doubles[0].tolist() == rationals[0].tolist() == expected
    assert doubles[1].tolist() == rationals[1].tolist()


def test_fifty_dimensions():
    """A site is planted so near each query that no other is within the factor."""
    rng = np.random.default_rng(0)
    points = rng.random((1500, 50))
    queries = points[:200] + rng.normal(size=(200, 50)) * 10.0 ** rng.uniform(-16, -3.7, (200, 1))
    index = ea.ZOrderIndex(points)
    assert (index.shifts, index.squared_factor) == (51, 4 * 51**2 * 50)
    assert index.query(queries)[1].tolist() == list(range(200))
    assert len((trace := index.trace(queries[0] + 0.01)).steps) == 51
    assert trace.cost <= 51 * (math.log2(1500) + 3)
    assert "_rational_copy" not in vars(index)


def test_the_shifts_are_needed():
    """Each query's site is just across a cut that one of the orders makes early."""
    rng = np.random.default_rng(0)
    points, queries = rng.random((20_000, 2)), rng.random((4000, 2))
    points = np.vstack([points, queries + rng.normal(size=(4000, 2)) * 1e-4])
    index, least = ea.ZOrderIndex(points), ea.KDTree(points).query(queries)[0]
    assert (index.query(queries)[0] ** 2 <= 72 * least**2).all()
    alone = [index.trace(q).steps[0][1:] for q in queries[:600]]
    squares = [min(((points[i] - q) ** 2).sum() for i in pair if i) for pair, q in zip(alone, queries, strict=False)]
    assert (squares > 72 * least[:600] ** 2).any()


def test_a_grids_ties_stay_in_doubles():
    points = np.array(list(itertools.product(range(17), repeat=2)))
    index = ea.ZOrderIndex(points)
    hard.assert_within(72, points, points[::9] + 0.5, index.query(points[::9] + 0.5))
    assert "_rational_copy" not in vars(index)
