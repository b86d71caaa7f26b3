"""Cones and planes: each does the work that its proof says it does."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest

import exactann as ea
from exactann.chan.bbd_tree import CHILD, START, STOP, rank_in_first_child
from exactann.chan.steps import Cone, Hint
from tests import brute, hard


def in_cone(p, q, axis, sine2):
    v = [a - b for a, b in zip(p, q, strict=True)]
    height = sum(a * b for a, b in zip(v, axis, strict=True))
    return height**2 >= (1 - sine2) * sum(x * x for x in axis) * brute.squared(p, q)


@pytest.mark.parametrize(("d", "eps"), [(1, "1/10"), (2, "1/4"), (3, "1")])
@pytest.mark.parametrize("family", hard.FAMILIES)
def test_a_conic_query_is_within_the_factor_of_any_site_in_its_cone(family, d, eps):
    points, queries = hard.case(family, d, 30)
    index, sites, rng = ea.ConeIndex(points, eps), brute.rows(points), random.Random(0)
    for q in brute.rows(queries)[:6]:
        for p in (rng.choice(sites), min(sites, key=lambda p: brute.squared(p, q))):
            cone = next(i for i, axis in enumerate(index.axes) if in_cone(p, q, axis, index.squared_sine))
            for hint in (1, 4):
                found = index.conic_query(q, cone, hint * brute.squared(p, q))
                assert brute.squared(sites[found], q) <= index.squared_factor * brute.squared(p, q)


@pytest.mark.parametrize("outlier", [[], [[10**300, 0]] * 9])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_site_on_the_cones_very_edge_is_found_on_either_side(sign, outlier):
    """δ = 3/5 exactly, and the site is at the edge of both the cone and the cylinder. Outliers force rationals."""
    index = ea.ConeIndex([[11 * sign, 2 * sign], *outlier], "8/5")
    assert (index.squared_sine, index.axes[0]) == (Fraction(9, 25), (2, -1))
    assert in_cone([11 * sign, 2 * sign], [0, 0], (2, -1), Fraction(9, 25))
    assert index.conic_query([0, 0], 0, 125) == 0
    assert index.conic_query([0, 0], 0, 30) is None


def test_lists_are_sorted_and_cascade():
    _, tree, lists = ea.ConeIndex(np.random.default_rng(0).integers(0, 9, (400, 3)), 3)._compiled[1]

    def entries(node):
        return lists.entries[lists.offsets[node, 0] :][: tree.links[node, STOP] - tree.links[node, START]].tolist()

    assert lists.heights.tolist() == tree.points[entries(0), -1].tolist()
    for node, child in enumerate(tree.links[:, CHILD]):
        assert sorted(entries(node)) == list(range(*tree.links[node, [START, STOP]]))
        assert (np.diff(tree.points[entries(node), -1]) >= 0).all()
        for rank in range(len(entries(node)) + 1 if child else 0):
            left = rank_in_first_child(lists.offsets, lists.left, node, rank)
            assert {*entries(child)[:left], *entries(child + 1)[: rank - left]} == set(entries(node)[:rank])


@pytest.mark.parametrize(
    ("kind", "d", "eps", "n"),
    [
        ("ConeIndex", 2, "1/100", 2000),
        ("ConeIndex", 3, "1/10", 500),
        ("PlaneIndex", 2, "1/100", 500),
        ("PlaneIndex", 3, "1/10", 150),
        ("PlaneIndex", 4, "1/3", 60),
    ],
)
def test_the_answer_is_right_where_the_hint_is_not(kind, d, eps, n):
    rng = np.random.default_rng(d)
    points, queries = rng.integers(0, 10**6, (n, d)), rng.integers(0, 10**6, (3000, d))
    index, hints = getattr(ea, kind)(points, eps), ea.BBDTree(points, 1)
    least = ((points[None] - queries[:, None]) ** 2).sum(axis=2).min(axis=1)
    hinted = ((points[hints.query(queries)[1]] - queries) ** 2).sum(axis=1)
    misled = queries[hinted > least * float(index.squared_factor) + 1][:8]
    assert len(misled) >= 3
    hard.assert_within(index.squared_factor, points, misled, index.query(misled))
    hint, *steps = (trace := index.trace(misled[0])).steps
    assert hint == hints.hint(misled[0])
    assert [step.axis for step in steps] == list(index.axes)
    assert hint.site != trace.index in [step.candidate for step in steps]


def test_cones_in_rationals_do_the_work_where_doubles_see_one_point():
    rng = np.random.default_rng(0)
    points, queries = rng.integers(0, 500, (300, 2)), rng.integers(0, 500, (60, 2))
    points, queries = np.vstack([points + 2**62, np.full((301, 2), -(2**62)), [[0, 0]] * 301]), queries + 2**62
    index = ea.ConeIndex(points, "1/20")
    traces = [index.trace(q) for q in queries]
    assert all([type(step) for step in trace.steps] == [Hint] + [Cone] * len(index.axes) for trace in traces)
    assert "_rational_copy" in vars(index)
    hints = [trace.steps[0].squared_radius for trace in traces]
    assert any(r2 > index.squared_factor * Fraction(t.distance) ** 2 for r2, t in zip(hints, traces, strict=True))
    hard.assert_within(index.squared_factor, points[:300], queries, index.query(queries))


@pytest.mark.parametrize(("kind", "sizes"), [("ConeIndex", (200, 40_000)), ("PlaneIndex", (50, 2500))])
def test_cost_is_logarithmic_at_the_centre_of_a_circle(kind, sizes):
    costs = []
    for n in sizes:
        angles = np.arange(n) * 2 * math.pi / n
        costs.append(getattr(ea, kind)(np.c_[np.cos(angles), np.sin(angles)], "0.1").trace([1e-7, 2e-7]).cost)
    assert costs[1] < 2 * costs[0]


@pytest.mark.parametrize("family", ["grid", "fractions", "lines_and_cone_boundaries", "closer_than_doubles"])
def test_each_plane_is_within_the_factor_of_a_nearest_site_near_it(family):
    points, queries = hard.case(family, 3, 130)
    index, sites = ea.PlaneIndex(points, "1/2"), brute.rows(points)
    for q, truth in zip(brute.rows(queries), brute.ranked(points, queries), strict=True):
        v = [a - b for a, b in zip(sites[truth[0][1]], q, strict=True)]
        planes = [s for s in index.trace(q).steps[1:] if in_cone(v[:2], [0, 0], s.axis[:2], s.squared_sine)]
        assert planes
        assert all(brute.squared(sites[s.candidate], q) <= index.squared_factor * truth[0][0] for s in planes)


def test_ordinary_data_never_needs_rationals():
    rng = np.random.default_rng(0)
    points = np.vstack([1e9 + rng.integers(0, 999, (3000, 2)) * 2.0**-23, [[1e300, -1e300]]])
    queries = np.vstack([points[:1000], points[:1000] + 2.0**-23, points[:1000] - 50])
    index, near = ea.ConeIndex(points, "0.1"), ea.ConeIndex(points[:-1], "0.1")
    assert near.query([1e200, 0])[0] == 1e200
    assert (index.query(queries)[0] <= 1.1 * ea.KDTree(points).query(queries)[0]).all()
    assert "_rational_copy" not in vars(index) | vars(index._hint_tree) | vars(near) | vars(near._hint_tree)


def test_bad_conic_queries():
    index = ea.ConeIndex([[0, 0]], 1)
    with pytest.raises(ValueError, match="from 0 to 5"):
        index.conic_query([0, 0], 6, 1)
    with pytest.raises(ValueError, match="squared_radius"):
        index.conic_query([0, 0], 0, -1)
