"""Degenerate (points, queries) for the indexes that promise a factor, in any dimension."""

import itertools
import math
import random
from fractions import Fraction

import numpy as np

from tests import brute

FAMILIES = {}


def family(make):
    FAMILIES[make.__name__] = make
    return make


def case(name, d, n):
    return FAMILIES[name](random.Random(f"{name} {d}"), d, n)


def draw(rng, d, n, value):
    return [[value() for _ in range(d)] for _ in range(n)]


def around(rng, points, count=4):
    """Queries on sites, on bisectors, and a hair's breadth from both."""
    sites = brute.rows(points)
    queries = rng.choices(sites, k=count)
    queries += [[(a + b) / 2 for a, b in zip(*rng.choices(sites, k=2), strict=True)] for _ in range(count)]
    return queries + [[x * (1 + Fraction(rng.randint(-2, 2), 2**53)) for x in q] for q in queries[::count]]


def doubles(queries):
    return [[float(x) for x in q] for q in queries]


@family
def uniform(rng, d, n):
    points = draw(rng, d, n, rng.random)
    return points, doubles(around(rng, points)) + draw(rng, d, 12, lambda: rng.uniform(-1, 2))


@family
def grid(rng, d, n):
    side = max(2, int(n ** (1 / d)))
    points = [list(p) for p in itertools.product(range(side), repeat=d)][:n]
    return points, draw(rng, d, 16, lambda: rng.randint(-2, 2 * side) / 2)


@family
def duplicates(rng, d, n):
    points = rng.choices(draw(rng, d, 3, lambda: rng.randint(-5, 5) * 0.1), k=n)
    return points, doubles(around(rng, points)) + draw(rng, d, 4, rng.random)


@family
def one_site(rng, d, n):
    return [[Fraction(1, 3)] * d], [[Fraction(1, 3)] * d, [1 / 3] * d, [0] * d, [-1e300] * d]


@family
def lines_and_cone_boundaries(rng, d, n):
    """Cones have small integer axes and edges, so these sites coincide in projection, and the origin sees edges."""
    rays = draw(rng, d, n // 6, lambda: rng.randint(-4, 4))
    points = [[x * t for x in ray] for ray in rays for t in (-2, 1, 2)] + [
        [t] + [0] * (d - 1) for t in range(3, n // 2)
    ]
    points = [p for p in points if any(p)]
    return points, [[0] * d, *doubles(around(rng, points)), *rays]


@family
def far_outside(rng, d, n):
    queries = [[rng.uniform(-1, 1) * size for _ in range(d)] for size in (10, 1e3, 1e9, 1e17, 1e100, 1e200, 1.7e308)]
    return draw(rng, d, n, rng.random), queries


@family
def offset(rng, d, n):
    points = draw(rng, d, n + 8, lambda: 1e9 + rng.randint(0, 40) * math.ulp(1e9))
    return points[8:], points[:8] + around(rng, points[8:])


@family
def two_offsets(rng, d, n):
    points = [[sign * 1e9 + rng.randint(0, 40) * math.ulp(1e9) for _ in range(d)] for sign in [-1, 1] * (n // 2 + 4)]
    return points[8:], points[:8]


@family
def huge(rng, d, n):
    points = np.array(draw(rng, d, n + 8, lambda: rng.uniform(-1, 1) * 1e200))
    return points[8:], points[:10]


@family
def tiny(rng, d, n):
    points = np.array(draw(rng, d, n + 8, lambda: rng.uniform(-1, 1) * 1e-200))
    return points[8:], points[:10]


@family
def every_scale(rng, d, n):
    sizes = itertools.cycle([5e-324, 1e-200, 1, 1e200, 8e306])
    points = [[rng.randint(-20, 20) * size for _ in range(d)] for size in itertools.islice(sizes, n + 10)]
    return points[10:], points[:12]


@family
def fractions(rng, d, n):
    points = draw(rng, d, n + 6, lambda: Fraction(rng.randint(-999, 999), rng.randint(1, 999)))
    return points[6:], points[:6] + around(rng, points[6:])


@family
def closer_than_doubles(rng, d, n):
    centres = itertools.cycle([Fraction(1, 3), Fraction(-5, 7)])
    points = [[c + Fraction(rng.randint(0, 99), 10**40) for _ in range(d)] for c in itertools.islice(centres, n + 8)]
    return points[8:], [*points[:10], [0] * d]


@family
def large_integers(rng, d, n):
    points = np.array([[sign * 2**62 + rng.randint(0, 99) for _ in range(d)] for sign in [-1, 1] * (n // 2 + 4)])
    return points[8:], points[:10]


@family
def halvings(rng, d, n):
    points = [[2.0**-i * (axis == i % d) for axis in range(d)] for i in range(n)]
    return points, [[0] * d, *([0.7 * 2.0**-i] * d for i in range(0, n, 4))]


def assert_within(factor2, points, queries, answer):
    for truth, distance, index in zip(brute.ranked(points, queries), *answer, strict=True):
        square = next(square for square, i in truth if i == index)
        assert square <= factor2 * truth[0][0]
        assert brute.is_rounded_up(distance, square)
