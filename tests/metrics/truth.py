"""Brute force for norms, boxes and the globe: in `Fraction`s where a power of the distance is one, else in mpmath."""

import functools
import math
from fractions import Fraction

import mpmath
import numpy as np

import exactann as ea
from tests import brute

RADIUS = Fraction("6371008.8")

mp = mpmath.MPContext()
mp.prec = 700
_TIED = mp.mpf(2) ** -330  # irrational values that agree so far are equal; an arc near the antipode keeps half its bits


def _real(x):
    return mp.mpf(x.numerator) / x.denominator


def _gaps(a, b, boxsize):
    sides = np.broadcast_to(np.array(boxsize or 0, object), len(a))
    gaps = [abs(x - y) for x, y in zip(a, b, strict=True)]
    for axis, side in enumerate(sides):
        if side not in (0, math.inf):
            rest = gaps[axis] % Fraction(side)
            gaps[axis] = min(rest, Fraction(side) - rest)
    return gaps


@functools.cache
def _unit_vector(point, degrees):
    if degrees:
        latitude, longitude = (_real(x % 360 / 180) for x in point)
        return mp.cospi(latitude) * mp.cospi(longitude), mp.cospi(latitude) * mp.sinpi(longitude), mp.sinpi(latitude)
    latitude, longitude = map(_real, point)
    return mp.cos(latitude) * mp.cos(longitude), mp.cos(latitude) * mp.sin(longitude), mp.sin(latitude)


@functools.lru_cache(4096)
def _power(x, p):
    return _real(x) ** _real(p)


class Truth:
    """A metric as `knn` takes it. A *size* is a number that rises with the distance."""

    def __init__(self, metric=None, p=None, boxsize=None):
        self.name, self.boxsize = metric, boxsize
        p = {"manhattan": 1, "chebyshev": math.inf}.get(metric, p or 2)
        self.p = p if p == math.inf else Fraction(p)
        self.is_globe = metric in ("great_circle", "haversine")

    def size(self, a, b):
        if self.is_globe:
            ends = (_unit_vector(tuple(point), self.name == "great_circle") for point in (a, b))
            chord = mp.norm([x - y for x, y in zip(*ends, strict=True)])
            return 2 * mp.asin(min(chord / 2, 1)) if chord > _TIED**2 else mp.mpf(0)
        gaps = _gaps(a, b, self.boxsize)
        return max(gaps) if self.p == math.inf else sum(map(self.size_of, gaps))

    def size_of(self, length):
        if self.is_globe:
            return _real(length / RADIUS if self.name == "great_circle" else length)
        if self.p == math.inf:
            return length
        return length**self.p if self.p.denominator == 1 else _power(length, self.p)

    @staticmethod
    def compare(a, b):
        if not isinstance(a, Fraction) and abs(a - b) <= _TIED * abs(a):
            return 0
        return (a > b) - (a < b)

    def is_within(self, size, radius):
        return radius == math.inf or (radius >= 0 and self.compare(size, self.size_of(Fraction(radius))) <= 0)

    def ranked(self, points, queries):
        """For each query, every (size, index) in order."""
        sites = brute.rows(points)
        order = functools.cmp_to_key(lambda a, b: self.compare(a[0], b[0]))
        return [sorted(((self.size(s, q), i) for i, s in enumerate(sites)), key=order) for q in brute.rows(queries)]

    def assert_row(self, distances, indices, wanted):
        assert list(indices) == [i for _, i in wanted]
        for distance, (size, _) in zip(map(float, distances), wanted, strict=True):
            assert self.is_within(size, distance)
            assert not self.is_within(size, math.nextafter(distance, -math.inf))


def assert_searches(points, queries, k=6, copies=None, **metric):
    """`knn`, and `within` at radii that are its reported distances, or an ulp less."""
    truth = Truth(**metric)
    ranked = truth.ranked(points, queries)
    distances, indices = ea.knn(points, queries, k, **metric)
    for row, wanted in enumerate(ranked):
        truth.assert_row(distances[row], indices[row], wanted[:k])
    radii = distances[:, -1].copy()
    radii[::2] = np.nextafter(radii[::2], 0)
    balls = ea.within(points, queries, radii, **metric)
    for row, wanted in enumerate(ranked):
        run = slice(*balls.starts[row : row + 2])
        inside = [pair for pair in wanted if truth.is_within(pair[0], float(radii[row]))]
        truth.assert_row(balls.distances[run], balls.indices[run], inside)
    many = np.concatenate([queries] * (copies or 300 // len(queries) + 1))  # enough to be searched in packets
    for packed, single in zip(ea.knn(points, many, k, **metric), (distances, indices), strict=True):
        assert (packed.reshape(-1, *single.shape) == single).all()
