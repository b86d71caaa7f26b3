"""The walk down a hierarchy ends at a nearest site, in few steps, in doubles and in rationals."""

import itertools
import math

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.delaunay import hierarchy
from exactann.delaunay.hierarchy import EXTENT, HUB, Hierarchy
from exactann.runtime.jit import as_python
from tests import brute
from tests.delaunay.planar import point_sets


def whole(points):
    return np.frompyfunc(int, 1, 1)(np.array(points, float))


def walks(sites, queries, exact=False, groups=None):
    """Check each group's answer to each query against Python's integers, and give the costs."""
    sites, queries, groups = whole(sites), whole(queries), groups or [np.arange(len(sites))]
    places, asked = (rows * mpq(1) if exact else rows.astype(float) for rows in (sites, queries))
    built, tops = Hierarchy.over(places, groups)
    walk, signs = as_python(hierarchy.nearest_site) if exact else hierarchy.nearest_site, built.signs_for(asked)
    costs = []
    for (group, top), (i, q) in itertools.product(zip(groups, tops.tolist(), strict=True), enumerate(queries)):
        site, cost = walk(signs, built, top, asked[i], i)
        assert site in group
        assert brute.squared(sites[site], q) == ((sites[group] - q) ** 2).sum(axis=1).min()
        costs.append(cost)
    return costs


def circle(n, radius=2.0**50, turn=2 * math.pi):
    angles = np.arange(n) * turn / n
    return np.rint(radius * np.c_[np.cos(angles), np.sin(angles)])


def lattice_circle():
    """The 108 whole points at distance 1105 from the origin."""
    xs = [(x, math.isqrt(1105**2 - x * x)) for x in range(-1105, 1106)]
    return sorted({(x, sign * y) for x, y in xs if x * x + y * y == 1105**2 for sign in (1, -1)})


@pytest.mark.parametrize("exact", [False, True])
def test_small_sets_on_lines_circles_and_grids(exact):
    queries = list(itertools.product(range(-21, 22, 7 if exact else 3), repeat=2))
    for points in point_sets((1, 2, 3, 9) if exact else (1, 2, 3, 4, 9, 16)):
        walks(2 * np.array(points + points[:2]), queries, exact)


def test_each_group_has_its_own_nearest_site():
    rng = np.random.default_rng(0)
    sites = rng.integers(-40, 40, (3000, 2))  # with many copies and ties
    groups = [np.arange(3000), np.arange(5, 6), np.arange(0, 3000, 7), np.arange(100, 140)]
    walks(2 * sites, rng.integers(-100, 100, (150, 2)), groups=groups)


@pytest.mark.parametrize("exact", [False, True])
def test_the_largest_and_the_least_coordinates_stand_together(exact):
    values = [-EXTENT, -(2**100), -1, 0, 1, 3, 2**60, EXTENT]
    points = list(itertools.product(values, repeat=2))
    walks(points[::3], points, exact)


def test_a_step_too_small_for_doubles_is_taken():
    """Each site's computed square is that of the next."""
    sites = [[0, y] for y in range(200)]
    walks(sites, [[2.0**90, y] for y in (-5, 0, 77, 199, 300)])


@pytest.mark.parametrize("exact", [False, True])
def test_a_hub_is_left_by_its_exit(exact):
    """The spokes of the second hub all lie to one side, and the third lies on a circle with its own."""
    rng, rim = np.random.default_rng(1), lattice_circle()
    for sites in ([(0, 0), *rim], [(0, 0), *circle(150, 1105, turn=2)], rim):
        near_walls = np.array(sites)[rng.integers(len(sites), size=40)] + rng.integers(-1, 2, (40, 2))
        walks(2 * np.array(sites), [[0, 0], *near_walls, *rng.integers(-3000, 3000, (40, 2))], exact)


def test_hubs_beside_hubs():
    rng = np.random.default_rng(2)
    centres = rng.integers(-(2**30), 2**30, (6, 2))
    sites = np.vstack([centres, *(centre + circle(700, 2**27) for centre in centres)])
    assert (np.diff(Hierarchy.over(sites, [np.arange(len(sites))])[0].starts) > HUB).sum() > 6
    walks(sites, centres.repeat(40, axis=0) + rng.integers(-(2**27), 2**27, (240, 2)))


def test_a_hubs_degree_does_not_show_in_the_cost():
    queries = circle(37, 2.0**49 - 2.0**20)
    small, large = (np.mean(walks([[0, 0], *circle(n)], queries)) for n in (150, 150**2))
    assert large < 3 * small < 300


@pytest.mark.parametrize("shape", ["square", "line", "parabola"])
def test_the_cost_is_logarithmic(shape):
    rng, costs = np.random.default_rng(3), []
    for n in (150, 150**2):
        xs, ys = rng.integers(-(2**26), 2**26, (2, n + 40))
        points = np.c_[xs * 2**26, {"square": ys * 2**26, "line": 0 * ys, "parabola": xs * xs}[shape]]
        costs.append(np.mean(walks(points[:n], points[n:])))
    assert costs[1] < 4 * costs[0]


def test_doubles_that_are_not_whole_are_refused_where_a_sign_is_unsure():
    with pytest.raises(ValueError, match="whole numbers"):
        Hierarchy.over(np.array([[0, 0], [1e-90, 0], [3e-90, 0]]), [np.arange(3)])
