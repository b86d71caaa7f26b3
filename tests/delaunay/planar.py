"""Small sets of distinct points in the plane, most of them with many points on a line or a circle."""

import itertools
import random

CIRCLE = [(x, y) for x, y in itertools.product(range(-8, 9), repeat=2) if x * x + y * y == 65]
SHAPES = (
    list(itertools.product(range(-12, 13), repeat=2)),
    list(itertools.product(range(-2, 2), repeat=2)),
    [(t, 2) for t in range(-8, 8)],
    [(2, t) for t in range(-8, 8)],
    [(t, -2 * t) for t in range(-8, 8)],
    [(t, 0) for t in range(-5, 5)] + [(0, t) for t in (-7, -3, -1, 2, 3, 6)],
    CIRCLE,
)


def point_sets(sizes):
    rng = random.Random(0)
    return [sorted(rng.sample(shape, n)) for n in sizes for shape in SHAPES]
