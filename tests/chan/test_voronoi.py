"""The triangulation is Delaunay, and point location finds a nearest site, even on the walls of the slabs."""

import itertools
import math
import random
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.chan import voronoi
from exactann.chan.voronoi import Diagram
from tests.brute import squared
from tests.chan.interpreted import uncompiled
from tests.chan.planar import point_sets


def shrunk(points):
    """So that no area is as large as 1, and only its sign can tell."""
    return [(mpq(x, 100), mpq(y, 100)) for x, y in points]


def lifted(points):
    return [(x, y, x * x + y * y) for x, y in points]


def area(*corners):
    """Twice the signed area of a polygon, by the shoelace formula."""
    return sum(p[0] * q[1] - p[1] * q[0] for p, q in itertools.pairwise([*corners, corners[0]]))


def centre(p, q, r):
    """Of the circle through three points, from its barycentric weights."""
    a, b, c = squared(q, r), squared(r, p), squared(p, q)
    weights = a * (b + c - a), b * (c + a - b), c * (a + b - c)
    return [mpq(sum(w * x for w, x in zip(weights, xs, strict=True)), sum(weights)) for xs in zip(p, q, r, strict=True)]


def faces(mesh):
    """The corners of the face on the left of each edge, once for each face."""
    edges = {e for e, start in enumerate(mesh.origin) if start != -1}
    while edges:
        e, corners = min(edges), []
        while e in edges:
            edges.remove(e)
            assert mesh.after[mesh.before[e]] == e
            corners.append(mesh.origin[e])
            e = mesh.before[e ^ 1]
        yield corners


TINY = mpq(1, 10**9)
HEIGHTS = (-(10**12), -9, -4, mpq(-3, 2), 0, 1, mpq(5, 2), 6, 10**12)


def extent(site, others, weight):
    """The least and greatest x of a site's cell: y is eliminated from the half-planes a·x + b·y ≤ c that bound it."""
    x, y = site
    planes = [(2 * (u - x), 2 * weight * (v - y), u * u - x * x + weight * (v * v - y * y)) for u, v in others]
    bounds = [(a, c) for a, b, c in planes if b == 0]
    for (a, b, c), (d, e, f) in itertools.product(planes, repeat=2):
        if b > 0 > e:
            bounds.append((d * b - a * e, f * b - c * e))
    least = max((mpq(c, a) for a, c in bounds if a < 0), default=-math.inf)
    return least, min((mpq(c, a) for a, c in bounds if a > 0), default=math.inf)


def ranks_in(nodes, node, height):
    if not node or not height:
        return [nodes[node, voronoi._LEAST]] if node else []
    return ranks_in(nodes, nodes[node, 0], height - 1) + ranks_in(nodes, nodes[node, 1], height - 1)


SHAPES = {
    "scatter": lambda rng: (rng.randint(-30, 30), rng.randint(-30, 30)),
    "grid": lambda rng: (rng.randint(-3, 3), rng.randint(-3, 3)),
    "row": lambda rng: (rng.randint(-30, 30), 2),
    "column": lambda rng: (2, rng.randint(-30, 30)),
    "slope": lambda rng: (t := rng.randint(-15, 15), -2 * t),
    "cross": lambda rng: rng.choice([(rng.randint(-30, 30), 0), (0, rng.randint(-30, 30))]),
    "circle": lambda rng: (mpq(1 - (t := mpq(rng.randint(-20, 20), 7)) ** 2, 1 + t * t), 2 * t / (1 + t * t)),
}


def test_a_turn_is_an_area_and_a_circle_holds_only_what_is_strictly_inside():
    points = shrunk([(0, 5), (3, 4), (-4, 3), (5, 0), (1, 1), (6, -2)])
    for p, q, r, s in itertools.permutations(points, 4):
        assert voronoi.turn(*lifted([p, q, r])) == area(p, q, r)
        if area(p, q, r) > 0:
            middle = centre(p, q, r)
            assert voronoi.encircles(*lifted([p, q, r, s])) == (squared(s, middle) < squared(p, middle))


def test_triangles_with_empty_circles_fill_the_hull():
    assert voronoi.Triangulation(lifted([(0, 0)])).origin == []
    for points in map(shrunk, point_sets((2, 3, 4, 5, 6, 7, 9, 12, 16))):
        polygons = [[points[i] for i in corners] for corners in faces(voronoi.Triangulation(lifted(points)))]
        [outside] = [corners for corners in polygons if area(*corners) <= 0]
        assert {p for corners in polygons for p in corners} == set(points)
        for p, q in itertools.pairwise([*outside, outside[0]]):
            assert all(area(p, q, r) <= 0 for r in points)
            assert not any(area(p, q, r) == 0 and min(p, q) < r < max(p, q) for r in points)
        for triangle in [corners for corners in polygons if corners is not outside]:
            middle = centre(*triangle)
            assert min(squared(p, middle) for p in points) == squared(triangle[0], middle)


def test_each_cell_is_given_its_true_extent():
    for points, weight in zip(point_sets((1, 2, 3, 4, 6, 11)), itertools.cycle((1, 1, 13))):
        starts, ends = voronoi._extents([(x, y, x * x + weight * y * y) for x, y in points])
        assert list(zip(starts, ends, strict=True)) == [extent(site, points, weight) for site in points]


@uncompiled()
def test_each_version_holds_the_ranks_that_have_entered_and_not_left():
    height, present, events, expected = 3, set(), [], []
    for rank in (5, 0, 7, 4, 5, 1, 0, 7, 6, 4, 1, 6):
        present ^= {rank}
        events.append((rank, int(rank in present)))
        expected.append(sorted(present))
    nodes = voronoi._versions(np.array(events, object), height)
    assert [ranks_in(nodes, (i + 1) * (height + 1), height) for i in range(len(events))] == expected


@uncompiled()
def test_location_finds_a_nearest_site_in_logarithmic_steps():
    for points, weight in zip(point_sets((1, 2, 5, 9)), itertools.cycle((1, 1, 13))):
        diagram = voronoi.Diagram({site: i for i, site in enumerate(points)}, weight)
        walls = {0, *diagram._walls} - {-math.inf}
        for x, y in itertools.product([wall + step for wall in walls for step in (-TINY, 0)], HEIGHTS):
            squares = [(x - u) ** 2 + weight * (y - v) ** 2 for u, v in points]
            label, steps = diagram.locate(x, y)
            assert squares[label] == min(squares)
            assert math.log2(len(points)) <= steps <= 2 * math.log2(len(points)) + 3


@pytest.mark.parametrize("weight", [1, 13])
@pytest.mark.parametrize("shape", SHAPES)
def test_location_among_many_sites_is_right_and_logarithmic(shape, weight):
    rng = random.Random(shape)
    for n in (1, 2, 3, 4, 5, 6, 7, 9, 20, 70):
        sites = [SHAPES[shape](rng) for _ in range(n)]
        diagram = Diagram({site: i for i, site in enumerate(sites)}, weight)
        walls = [x for x in diagram._walls if x > -math.inf]
        queries = [(0, 0), *((mpq(rng.randint(-70, 70), 2), mpq(rng.randint(-70, 70), 2)) for _ in range(30))]
        queries += [(mpq(rng.randint(-8, 8), 2), mpq(rng.randint(-8, 8), 2)) for _ in range(20)]
        queries += [(x, rng.randint(-9, 9)) for x in walls[:20]] + [(x * 10**6, y * 10**6) for x, y in queries[:10]]
        for x, y in queries:
            squares = [Fraction((x - a) ** 2 + weight * (y - b) ** 2) for a, b in sites]
            label, steps = diagram.locate(x, y)
            assert squares[label] == min(squares)
            assert steps <= 2 * math.log2(n) + 3
