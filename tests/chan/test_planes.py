"""`PlaneIndex` searches slabs of the right width, and each gives a site that is nearest within its plane."""

import itertools
import math
import sys
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq

import exactann as ea
from exactann.chan import planes
from exactann.chan.directions import SquaredRadii
from exactann.chan.steps import ExactSearch, Hint, Plane
from tests import brute, hard
from tests.chan.interpreted import assert_within, nests, rationals


@pytest.fixture(autouse=True)
def small_leaves(monkeypatch):
    """Even small sets then have hierarchies below the root."""
    monkeypatch.setattr(planes, "LEAF", 16)


def parts(v, axis):
    """The squares of the parts of v within the plane of `axis` and the last coordinate axis, and across it."""
    within = mpq(sum(x * u for x, u in zip(v[:-1], axis, strict=True))) ** 2 / sum(u * u for u in axis) + v[-1] ** 2
    return within, sum(x * x for x in v) - within


def is_by_the_planes(index, q):
    return [type(step) for step in index.trace(q).steps] == [Hint, *[Plane] * len(index.axes)]


@pytest.mark.parametrize("exact", [False, True])
def test_a_slab_offers_a_site_as_near_within_the_plane_as_any_that_it_keeps(exact):
    """The frame is exact, so sites lie on the very edge of the slab."""
    sites = np.array(nests(0, 3, 200, levels=6))
    numbers = rationals if exact else lambda values: np.array(values, float)
    slabs = planes.Slabs.over(numbers(sites.tolist()), np.arange(200), numbers(np.eye(3, dtype=int).tolist()))
    assert 3 < (slabs.tops >= 0).sum() < (slabs.tree.links[:, 0] > 0).sum()
    for q, radius in itertools.product(sites[:30] + np.array([1, 9, -7]), (1, 2, 5, 20, 60)):
        found, radii = np.array([-1]), SquaredRadii(numbers([radius**2]), numbers([3 * radius**2]))
        slabs.improve(numbers([q.tolist()]), radii, found, np.array([math.inf], object if exact else float))
        kept = ((sites - q)[abs(sites - q)[:, 0] <= radius] ** 2)[:, 1:].sum(axis=1)
        assert found[0] >= 0
        assert ((sites[found[0]] - q) ** 2).sum() <= kept.min() + 3 * radius**2


def test_every_direction_is_near_some_plane():
    index = ea.PlaneIndex(np.zeros((0, 3)), "1/2")
    assert all(axis[-1] == 0 for axis in index.axes)
    for v in itertools.product(range(-4, 5), range(5), [0]):
        assert min(parts(v, axis[:-1])[1] for axis in index.axes) <= index._sine2 * brute.squared(v, (0, 0, 0))


@pytest.mark.parametrize("family", ["grid", "fractions", "lines_and_cone_boundaries", "closer_than_doubles"])
def test_each_plane_is_within_the_factor_of_a_nearest_site_near_it(family):
    points, queries = hard.case(family, 3, 130)
    index, sites, tried = ea.PlaneIndex(points, "1/2"), brute.rows(points), 0
    for q, truth in zip(brute.rows(queries), brute.ranked(points, queries), strict=True):
        least, nearest = truth[0]
        v = [mpq(a - b) for a, b in zip(sites[nearest], q, strict=True)]
        for step in index.trace(q).steps:
            if isinstance(step, Plane) and parts(v, step.axis[:2])[1] <= step.squared_sine * least:
                assert brute.squared(sites[step.candidate], q) <= index.squared_factor * least
                tried += 1
    assert tried


SHAPES = {
    "uniform": lambda rows: rows,
    "flat": lambda rows: rows * [1, 1, 0],
    "upright": lambda rows: rows * [0, 1, 1],
    "a line": lambda rows: rows[:, :1] * [1, 2, -3],
    "the last axis": lambda rows: rows * [0, 0, 1],
    "copies": lambda rows: np.floor(rows * 3),
    "one place": lambda rows: rows * 0 + 0.3,
    "a sphere": lambda rows: (rows - 0.5) / np.linalg.norm(rows - 0.5, axis=1, keepdims=True) + 0.5,
    "vanishing heights": lambda rows: np.c_[rows[:, :2], np.exp(-700 * rows[:, 2])],
    "two scales": lambda rows: rows * np.where(np.arange(len(rows)) % 3, 1, 1e-12)[:, None],
    "nodata": lambda rows: np.where(rows > 0.97, sys.float_info.max, np.where(rows < 0.03, -3.4e38, rows)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_degenerate_projections_are_answered_by_the_planes_in_doubles(shape):
    rng = np.random.default_rng(0)
    points, queries = SHAPES[shape](rng.random((400, 3))), rng.normal(0.5, [[0.01], [0.3], [30]] * 8, (24, 3))
    index = ea.PlaneIndex(points, "1/20")
    hard.assert_within(index.squared_factor, points, queries, index.query(queries))
    assert all(is_by_the_planes(index, q) for q in queries[:6])
    assert index._rational_copy is index._kdtree is None


@pytest.mark.parametrize(("unit", "offset"), [(1e-300, 0), (1e300, 0), (1e-3, 5e6)])
def test_the_scale_and_an_offset_cost_nothing(unit, offset):
    points, queries = np.split(np.random.default_rng(1).random((220, 3)) * unit + offset, [200])
    index = ea.PlaneIndex(points, "1/20")
    hard.assert_within(index.squared_factor, points, queries, index.query(queries))
    assert all(is_by_the_planes(index, q) for q in queries[:4])


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("n", [1, 2, 3, 60])
def test_queries_at_every_distance_from_a_site(d, n):
    rng = np.random.default_rng(n)
    points = rng.random((n, d)) * (np.arange(n) > 0)[:, None]
    queries = np.vstack([points[-1] + rng.normal(size=d) * 10.0**power for power in range(-18, 308, 3)] + [points])
    queries = np.vstack([queries, np.full(d, 5e-324), np.full(d, 1e-70)])
    index = ea.PlaneIndex(points, "1/100")
    assert_within(index.squared_factor if d > 2 else 1, points, queries, index.query(queries)[1])


def test_a_query_that_the_grid_is_too_coarse_for_is_not_trusted():
    """The far site stretches the grid, and the others are about the centre, where doubles project them well."""
    fine = np.random.default_rng(2).integers(-500, 500, (70, 3)) * 2.0**-170
    points, queries = np.vstack([fine[:50], [[0, 0, 0]] * 600, np.tile(np.eye(3), (200, 1))]), fine[50:]
    index = ea.PlaneIndex(points, "1/20")
    hard.assert_within(index.squared_factor, points, queries, index.query(queries))
    assert not any(is_by_the_planes(index, q) for q in queries[:3])


def test_a_cluster_finer_than_doubles_is_answered_by_the_planes_in_rationals():
    rows = np.random.default_rng(3).integers(10**6, size=(105, 3)).tolist()
    rows = [[Fraction(1, 3) + Fraction(x, 10**60) for x in row] for row in rows]
    points, queries = [*rows[:100], *([x, 5, x * x] for x in range(110))], rows[100:]
    index = ea.PlaneIndex(points, 1)
    hard.assert_within(index.squared_factor, points, queries, index.query(queries))
    assert is_by_the_planes(index, queries[0])
    assert index._rational_copy is not None


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("shift", [Fraction(1, 2), Fraction(1, 3), Fraction(1, 2) + Fraction(1, 10**40)])
def test_on_a_line_or_in_a_plane_the_answer_is_a_nearest_site(d, shift):
    sites, queries = nests(d, d, 100), [[x + shift for x in q] for q in nests(d, d, 160)[100:]]
    index = ea.PlaneIndex(sites, 9)
    assert_within(1, sites, queries, index.query(queries)[1])
    assert (index.axes, index.squared_sine) == (((1, 0)[-d:],), 1)
    assert is_by_the_planes(index, queries[0]) == (shift == Fraction(1, 2))


def test_in_a_plane_sites_that_the_grid_would_merge_are_told_apart():
    sites, queries = [[1, 1], [2, 5], [3, 0], [3, 1e-80], [3, -1e-80]] * 5, [[3, 2], [3, -2], [4, 0]]
    assert_within(1, sites, queries, ea.PlaneIndex(sites, 9).query(queries)[1])


def test_only_a_query_that_dwarfs_the_sites_is_left_to_the_kd_tree():
    index = ea.PlaneIndex([[0, 0], [8, 1], [8, 2]], 9)
    assert is_by_the_planes(index, [2**15 - 1, 3])
    assert index.trace([2**15, 3]).steps[-1] == ExactSearch(2)


def test_the_estimate_of_memory_is_near_the_truth(monkeypatch):
    monkeypatch.undo()
    for n, d in ((10, 3), (5000, 2), (5000, 3)):
        index = ea.PlaneIndex(np.random.default_rng(0).random((n, d)), 3)
        assert 0.7 < index.nbytes / len(index.axes) / index._bytes_for_one(n, d) < 1.4
