"""Point location finds a nearest site, also on the walls of the slabs and on either side of them."""

import itertools
import math

import numpy as np
from gmpy2 import mpq

from exactann.chan import voronoi
from tests.chan.planar import point_sets
from tests.chan.twins import uncompiled

HAIR = mpq(1, 10**9)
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


def test_each_cell_is_given_its_true_extent():
    for points, weight in zip(point_sets((1, 2, 3, 4, 6, 11)), itertools.cycle((1, 1, 13))):
        starts, ends = voronoi._extents([(x, y, x * x + weight * y * y) for x, y in points])
        assert list(zip(starts, ends, strict=True)) == [extent(site, points, weight) for site in points]


def ranks_in(nodes, node, height):
    if not node or not height:
        return [nodes[node, voronoi._LEAST]] if node else []
    return ranks_in(nodes, nodes[node, 0], height - 1) + ranks_in(nodes, nodes[node, 1], height - 1)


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
        for x, y in itertools.product([wall + step for wall in walls for step in (-HAIR, 0)], HEIGHTS):
            squares = [(x - u) ** 2 + weight * (y - v) ** 2 for u, v in points]
            label, steps = diagram.locate(x, y)
            assert squares[label] == min(squares)
            assert math.log2(len(points)) <= steps <= 2 * math.log2(len(points)) + 3
