"""Every question under every metric, with points, queries, radii and boxes of any sizes that doubles can have.

Each size is drawn by itself. To try more cases, set EXACTANN_SEEDS to a range such as 100:500.
"""

import functools
import math
import os
import sys
from fractions import Fraction

import gmpy2
import numpy as np
import pytest

import exactann as ea
from tests import brute

LARGEST = sys.float_info.max
SEEDS = range(*map(int, os.environ.get("EXACTANN_SEEDS", "0:8").split(":")))
EDGES = (-1074, -1022, -900, -537, -400, -200, 0, 0, 200, 400, 512, 1000, 1023, 1023)  # where the code changes course
WHOLE = 3 * 2**1074  # times any coordinate here, it is a whole number
PLACES = 7000  # of an irrational number: doubles are under 2^2098 apart in size, and ties may part at the second order


def draw_size(rng):
    exponent = rng.choice(EDGES) + rng.integers(-3, 4) if rng.random() < 0.6 else rng.integers(-1074, 1024)
    mantissa = rng.choice([1, 1 + rng.random(), 2 - 2.0**-52])
    return math.ldexp(mantissa, int(np.clip(exponent, -1074, 1023)))


def draw_points(rng, n, d):
    """Up to three clusters, on a lattice or not, each about the origin or some way from it on each axis."""
    clusters = []
    for _ in range(rng.integers(1, 4)):
        shape = rng.integers(-4, 5, (n, d)) / 4 if rng.random() < 0.4 else rng.uniform(-1, 1, (n, d))
        spread = [draw_size(rng) for _ in range(d if rng.random() < 0.2 else 1)]
        centre = draw_size(rng) * rng.choice([-1, 0, 1], d) * (rng.random() < 0.4)
        with np.errstate(all="ignore"):
            clusters.append(np.clip(centre + shape * spread, -LARGEST, LARGEST))
    return np.array(clusters)[rng.choice(len(clusters), n, p=rng.dirichlet([0.7] * len(clusters))), np.arange(n)]


def sometimes_in_thirds(rng, array):
    """Numbers that no double holds have bounds of their own."""
    return np.frompyfunc(lambda x: Fraction(x) / 3, 1, 1)(array) if rng.random() < 0.15 else array


class Norm:
    """Gives *sizes*: whole numbers that rise with the distance."""

    def __init__(self, p, boxsize=None):
        self.p, self.sides = p, [int(Fraction(side) * WHOLE) for side in boxsize or ()]

    def of_gap(self, gap):
        if self.p == 1.5:
            return gmpy2.isqrt(gap**3 << 2 * PLACES)
        return gap if self.p == math.inf else gap**self.p

    def of_length(self, length):
        return math.inf if length == math.inf else self.of_gap(gmpy2.mpz(int(Fraction(length) * WHOLE)))

    def place(self, point):
        return [gmpy2.mpz(int(x * WHOLE)) for x in point]

    def between(self, a, b):
        gaps = [abs(x - y) for x, y in zip(a, b, strict=True)]
        for axis, side in enumerate(self.sides):
            if side:
                gaps[axis] = min(gaps[axis] % side, -gaps[axis] % side)
        return (max if self.p == math.inf else sum)(map(self.of_gap, gaps))


class Globe:
    """Its sizes are squared chords."""

    def __init__(self, in_degrees):
        self.in_degrees, self.exact = in_degrees, gmpy2.context(precision=PLACES + 1500)

    def of_length(self, length):
        if length == math.inf:
            return math.inf
        with gmpy2.context(self.exact):
            arc = gmpy2.mpfr(gmpy2.mpq(Fraction(length) / (Fraction("6371008.8") if self.in_degrees else 1)))
            return self.rounded(2 - 2 * gmpy2.cos(arc) if arc < gmpy2.const_pi() else 1 + arc)

    def place(self, point):
        with gmpy2.context(self.exact):
            north, east = (gmpy2.mpq(x) * (gmpy2.const_pi() / 180 if self.in_degrees else gmpy2.mpfr(1)) for x in point)
            return gmpy2.cos(north) * gmpy2.cos(east), gmpy2.cos(north) * gmpy2.sin(east), gmpy2.sin(north)

    def between(self, a, b):
        with gmpy2.context(self.exact):
            return self.rounded(sum((x - y) ** 2 for x, y in zip(a, b, strict=True)))

    def rounded(self, square):
        return gmpy2.mpz(gmpy2.rint(gmpy2.mul_2exp(square, PLACES)))


def ranked(truth, points, queries):
    sites = [truth.place(row) for row in brute.rows(points)]
    asked = [truth.place(row) for row in brute.rows(queries)]
    return [sorted((truth.between(site, query), i) for i, site in enumerate(sites)) for query in asked]


def assert_rows(size_of, distances, indices, wanted):
    """Each row has just these neighbours, with their distances rounded up, and then none."""
    for found, named, row in zip(distances, indices, wanted, strict=True):
        assert list(named[: len(row)]) == [i for _, i in row]
        assert all(distance == math.inf for distance in found[len(row) :])
        for distance, (size, _) in zip(map(float, found), row, strict=False):
            assert size <= size_of(distance)
            assert distance == 0 or size > size_of(math.nextafter(distance, 0))


def assert_nearest(rng, tree, queries, rows, size_of, bound):
    k = int(rng.choice([2, 5, 40]))
    distances, indices = tree.query(queries, k)
    assert_rows(size_of, distances, indices, [row[:k] for row in rows])
    in_packets = tree.query(np.tile(queries, (30, 1)), k)
    assert (in_packets[0] == np.tile(distances, (30, 1))).all() and (in_packets[1] == np.tile(indices, (30, 1))).all()
    assert tree.query(queries[0], k)[1].tolist() == indices[0].tolist()
    assert tree.query_ties(queries, 2).tolist() == [[i for size, i in row if size <= row[1][0]] for row in rows]

    nearer = [[pair for pair in row[:k] if pair[0] < size_of(bound)] for row in rows]
    assert_rows(size_of, *tree.query(np.tile(queries, (3, 1)), k, distance_upper_bound=bound), nearer * 3)

    mask = rng.random(tree.n) < 0.6
    left = [[pair for pair in row if not mask[pair[1]]][:k] for row in rows]
    assert_rows(size_of, *tree.query(queries, k, exclude=mask), left)

    rough, named = tree.query(queries, k, eps=1)
    assert (rough / 4 <= distances / 2 + 5e-324).all() and all(len(set(row)) == k for row in named.tolist())
    return distances


def assert_balls(rng, tree, queries, rows, size_of, radii, metric):
    def inside(row, radius):
        return [pair for pair in row if pair[0] <= size_of(radius)]

    def lists(each):
        return [sorted(i for _, i in inside(row, radius)) for row, radius in zip(rows, each, strict=True)]

    other, m = ea.KDTree(queries, **metric), len(queries)
    for radius in radii:
        wanted = lists([radius] * m)
        assert tree.query_ball_point(queries, radius).tolist() == wanted
        assert tree.query_ball_point(queries, radius, return_length=True).tolist() == list(map(len, wanted))
        assert tree.query_ball_point(queries[0], radius) == wanted[0]
    assert other.count_neighbors(tree, radii).tolist() == [sum(map(len, lists([radius] * m))) for radius in radii]

    wanted = lists([radii[0]] * m)
    assert other.query_ball_tree(tree, radii[0]) == wanted
    matrix = other.sparse_distance_matrix(tree, radii[0], output_type="dict")
    assert sorted(matrix) == [(row, i) for row, ball in enumerate(wanted) for i in ball]

    each = [radii[i] for i in rng.integers(len(radii), size=m)]
    wanted = lists(each)
    assert tree.query_ball_point(queries, each, return_length=True).tolist() == list(map(len, wanted))
    starts, indices, distances = ea.within(tree, queries, each)
    found = np.split(distances, starts[1:-1]), np.split(indices, starts[1:-1])
    assert_rows(size_of, *found, list(map(inside, rows, each)))
    assert np.diff(starts).tolist() == list(map(len, wanted))
    return each, wanted


def assert_every_question(rng, points, queries, truth, **metric):
    points, queries = sometimes_in_thirds(rng, points), sometimes_in_thirds(rng, np.vstack([queries, points[:1]]))
    tree, rows, size_of = ea.KDTree(points, **metric), ranked(truth, points, queries), functools.cache(truth.of_length)
    distances = assert_nearest(rng, tree, queries, rows, size_of, draw_size(rng))

    on_a_site = float(rng.choice(distances.ravel()))
    radii = [
        draw_size(rng),
        draw_size(rng),
        on_a_site,
        math.nextafter(on_a_site, 0),
        rng.choice([0, LARGEST, math.inf]),
    ]
    radii = [radius if radius == math.inf or rng.random() < 0.9 else Fraction(radius) / 3 for radius in radii]
    rng.shuffle(radii)
    each, wanted = assert_balls(rng, tree, queries, rows, size_of, radii, metric)
    assert ea.audit_radius(points, queries, each, wanted, **metric).ok
    flipped = [sorted(set(wanted[0]) ^ {0}), *wanted[1:]]
    assert not ea.audit_radius(points, queries, each, flipped, **metric).ok
    nearest = np.array([[i for _, i in row[:2]] for row in rows])
    assert ea.audit(points, queries, nearest, **metric).ok
    farthest = np.array([[row[-1][1]] for row in rows])
    assert ea.audit(points, queries, farthest, **metric).ok == all(row[-1][0] == row[0][0] for row in rows)

    both = np.vstack([points[:30], queries])
    among = ranked(truth, both, both)
    close = {(j, i) for j, row in enumerate(among) for size, i in row if j < i and size <= size_of(radii[0])}
    changed = ea.KDTree(points[:30], **metric)
    changed.insert(queries)
    assert_rows(size_of, *changed.query(queries, 3), [row[:3] for row in among[30:]])
    assert changed.query_pairs(radii[0]) == close


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("in_box", [False, True], ids=["open", "box"])
@pytest.mark.parametrize("p", [1, 1.5, 2, 3, math.inf])
def test_norms(p, in_box, seed):
    rng = np.random.default_rng([seed, in_box, int(min(2 * p, 9))])
    boxsize = [draw_size(rng), draw_size(rng) * rng.integers(2)] if in_box else None
    points, queries = draw_points(rng, rng.choice([70, 70, 400]), 2), draw_points(rng, 4, 2)
    assert_every_question(rng, points, queries, Norm(p, boxsize), metric="minkowski", p=p, boxsize=boxsize)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("metric", ["haversine", "great_circle"])
def test_the_globe(metric, seed):
    rng = np.random.default_rng([seed, len(metric)])
    points, queries = draw_points(rng, 40, 2), draw_points(rng, 1, 2)
    for some in (points, queries) if metric == "great_circle" else ():
        some[:, 0] = np.fmod(some[:, 0], 90)
    assert_every_question(rng, points, queries, Globe(metric == "great_circle"), metric=metric)


def dot(a, b):
    return sum(x * y for x, y in zip(a, b, strict=True))


SCANNED = {
    "euclidean": brute.squared,
    "inner_product": lambda site, query: -dot(site, query),
    "cosine": lambda site, query: -dot(site, query) * abs(dot(site, query)) / dot(site, site),
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("metric", SCANNED)
def test_the_scan(metric, seed, monkeypatch):
    monkeypatch.setattr("exactann.search.dispatch.suits_tree", lambda *_, **__: False)
    rng = np.random.default_rng([seed, len(metric)])
    points, queries = (sometimes_in_thirds(rng, draw_points(rng, n, 5)) for n in (70, 4))
    points, queries = (some[some.any(axis=1).astype(bool)] for some in (points, queries))
    sites, k = brute.rows(points), min(5, len(points))
    wanted = [sorted(range(len(sites)), key=lambda i: SCANNED[metric](sites[i], q))[:k] for q in brute.rows(queries)]
    if k and len(queries):
        assert ea.knn(points, queries, k, metric=metric).indices.tolist() == wanted
        assert ea.audit(points, queries, wanted, metric=metric).ok


@pytest.mark.parametrize("p", [1, 1.5, 2, 3, math.inf])
def test_a_radius_near_overflow_in_the_trees_units_takes_in_no_site_outside_it(p):
    tree = ea.KDTree(np.random.default_rng(0).random((200, 2)) * 1e-305, p=p)
    queries = np.zeros((50, 2)) + np.array([3, 4])
    assert not tree.query_ball_point(queries, 3.9, return_length=True).any()
    assert not any(tree.query_ball_point(queries, 3.9))
    counts = ea.KDTree([[3, 4]], p=p).count_neighbors(ea.KDTree([[1e-308, 0]], p=p), [1, 2, 3.9, 7])
    assert counts.tolist() == [0, 0, 0, 1]


def test_a_side_beyond_the_doubles_shortens_no_gap():
    tree = ea.KDTree([[1.0, 0], [LARGEST, 0], [0.4 * LARGEST, 0]], p=1, boxsize=10**400)
    query, without_the_first = [[-0.45 * LARGEST, 0]], [True, False, False]
    assert tree.query(query, exclude=without_the_first)[1].tolist() == [2]
    assert tree.query_ball_point(query, 0.9 * LARGEST).tolist() == [[0, 2]]


NEAR_INDEXES = {
    "bbd": lambda points: ea.BBDTree(points, "0.1"),
    "cones": lambda points: ea.ConeIndex(points, "0.5"),
    "planes": lambda points: ea.PlaneIndex(points, "0.5"),
    "zorder": ea.ZOrderIndex,
    "clarkson": lambda points: ea.ClarksonIndex(points, "0.5"),
    "delaunay": ea.DelaunayWalk,
}


@pytest.mark.parametrize("seed", SEEDS[::4])
@pytest.mark.parametrize("name", NEAR_INDEXES)
def test_chans_and_clarksons_structures_keep_their_factors(name, seed):
    rng = np.random.default_rng([seed, len(name)])
    points, queries = draw_points(rng, 12, 2), draw_points(rng, 4, 2)
    index = NEAR_INDEXES[name](points)
    for distance, found, row in zip(*index.query(queries), brute.ranked(points, queries), strict=True):
        square = next(square for square, i in row if i == found)
        assert square <= index.squared_factor * row[0][0]
        assert brute.is_rounded_up(distance, square)
