"""The reference for every test: `Fraction` arithmetic and exhaustive search, sharing no code with the package."""

import math
from fractions import Fraction

import numpy as np


def exact(value):
    if isinstance(value, str):
        return Fraction(value)
    if hasattr(value, "numerator"):
        return Fraction(int(value.numerator), int(value.denominator))
    return Fraction(*value.as_integer_ratio())


def rows(points):
    return [[exact(value) for value in row] for row in (points.tolist() if isinstance(points, np.ndarray) else points)]


def squared(p, q):
    return sum((a - b) ** 2 for a, b in zip(p, q, strict=True))


def ranked(points, queries):
    """For each query, every (squared distance, index), in order."""
    sites = rows(points)
    return [sorted((squared(p, q), i) for i, p in enumerate(sites)) for q in rows(queries)]


def is_rounded_up(distance, square):
    """Whether `distance` is the least double whose square is at least `square`."""
    distance = float(distance)
    reaches = distance == math.inf or Fraction(distance) ** 2 >= square
    return reaches and (distance == 0 or Fraction(math.nextafter(distance, 0)) ** 2 < square)


def assert_neighbours(answer, expected, k, n):
    """Check (distances, indices), both (m, k), against `ranked`, padding included."""
    for distances, indices, truth in zip(*answer, expected, strict=True):
        missing = max(0, k - len(truth))
        assert indices.tolist() == [i for _, i in truth[:k]] + [n] * missing
        assert all(is_rounded_up(found, square) for found, (square, _) in zip(distances, truth[:k], strict=False))
        assert distances[len(truth) :].tolist() == [math.inf] * missing
