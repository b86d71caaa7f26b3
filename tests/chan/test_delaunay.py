"""The triangulation fills the hull with triangles whose circles are empty, however many sites are on a line."""

import itertools

from gmpy2 import mpq

from exactann.chan import voronoi
from tests.brute import squared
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
