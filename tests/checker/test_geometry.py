import random
from fractions import Fraction
from itertools import combinations, permutations

import pytest
import sympy

from exactann.checker import InvalidCertificate, boxes, fans
from tests.brute import squared


def test_a_fan_that_is_accepted_holds_the_whole_body():
    """Every subset of the bases of random rows is tried, those whose vertices are outside the body too."""
    r, accepted = random.Random(1), 0
    for _ in range(12):
        rows = [[r.randint(-4, 4), r.randint(-3, 3), r.randint(1, 9)] for _ in range(2)]
        rows += [[0, 1, 0], [-2, -1, 9], [3, -1, 9]]
        body = [(q, y) for q in range(-4, 6) for y in range(10) if all(a * q + b * y + c >= 0 for a, b, c in rows)]
        for bases in (x for size in (2, 3, 4, 5) for x in combinations(combinations(range(5), 2), size)):
            try:
                vertices = fans.vertices(rows, bases)
            except InvalidCertificate:
                continue
            accepted += 1
            for u, v in [(r.randint(-9, 9), r.randint(-9, 9)) for _ in range(20)]:
                top = max(u * q + v * y for q, y in body)
                assert any(u * q + v * y >= top * w for q, y, w in vertices)
    assert accepted > 12


def test_the_least_vertex_keeps_its_signs():
    hair, bases = Fraction(1, 10**9), [(0, 1), (1, 2), (0, 2)]
    for order in permutations([(hair, 0, 0), (0, hair, 0), (-hair, -hair, hair)]):
        assert all(min(vertex) >= 0 < sum(vertex) for vertex in fans.vertices(order, bases))
    for row in ((0, 1, hair), (0, hair, 1)):
        with pytest.raises(InvalidCertificate, match="y < 0 or w < 0"):
            fans.vertices([(1, 0, 0), row], bases[:1])


@pytest.mark.parametrize("d", [1, 2, 3, 4])
def test_the_cofactors_are_sympys(d):
    r = random.Random(d)
    rows = [[r.randint(-9, 9) for _ in range(d + 2)] for _ in range(d + 1)]
    square = sympy.Matrix([*rows, [0] * (d + 2)])
    assert list(fans._cofactors(rows, [range(d + 1)])) == [tuple(square.cofactor(d + 1, j) for j in range(d + 2))]


@pytest.mark.parametrize("scale", [1, Fraction(1, 7)])
def test_the_tree_finds_what_a_scan_finds(scale):
    r = random.Random(2)
    points = list({(r.randint(-9, 9) * scale, r.randint(-9, 9) * scale) for _ in range(60)})
    tree = boxes.build(points)
    for _ in range(100):
        centre, radius = [r.randint(-12, 12) * scale for _ in range(2)], r.randint(1, 6) * scale
        assert set(boxes.in_ball(tree, centre, radius)) == {p for p in points if squared(p, centre) < radius**2}
        heights = {p: centre[0] * p[0] + centre[1] * p[1] for p in points}
        bound = r.choice(list(heights.values()))
        assert set(boxes.in_halfspace(tree, centre, bound)) == {p for p in points if heights[p] > bound}
