"""`ConeIndex` searches cylinders of the right width, and leaves to rationals what doubles cannot project."""

import itertools
import math
import random
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from gmpy2 import mpq

import exactann as ea
from exactann.chan import bbd_tree, cones, formulas
from exactann.chan.bbd import HINT_EPS
from exactann.chan.bbd_tree import CHILD, PER_WORD, START, STOP, rank_in_first_child
from exactann.chan.steps import Cone, Hint
from exactann.points.convert import as_points
from exactann.runtime.simd import PACKET
from tests import brute, hard
from tests.chan.interpreted import assert_within, plain_index, uncompiled


def in_cone(p, q, axis, sine2):
    v = [a - b for a, b in zip(p, q, strict=True)]
    height = sum(a * b for a, b in zip(v, axis, strict=True))
    return height**2 >= (1 - sine2) * sum(x * x for x in axis) * brute.squared(p, q)


LEAF = 2
# The origin is in the box of a leaf whose sites are at 100, and so its hint is. Site 2 is much nearer.
POOR_HINT = [[0, -100], [0, 100], [-54, 0], [-900, 0]]
RAISED = np.array([0, 300])  # keeps that leaf on one side of 0


def attempt(index, q, exact):
    return index._attempt(index._hint_tree._one(q), np.arange(1), exact, None)


def upright(n, d, width=9):
    """A cone about the last axis, over n whole points at distinct, even heights."""
    rng = np.random.default_rng(n)
    points = np.column_stack([rng.integers(-width, width + 1, (n, d - 1)), 2 * rng.permutation(n)])
    return cones.Cylinders.over(points.astype(float), np.eye(d))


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
def test_a_site_on_the_cones_very_edge_is_found_on_either_side(sign, outlier, small_jobs):
    """δ = 3/5 exactly, and the site is at the edge of both the cone and the cylinder. Outliers force rationals."""
    index = ea.ConeIndex([[11 * sign, 2 * sign], *outlier], "8/5")
    assert (index.squared_sine, index.axes[0]) == (Fraction(9, 25), (2, -1))
    assert in_cone([11 * sign, 2 * sign], [0, 0], (2, -1), Fraction(9, 25))
    assert index.conic_query([0, 0], 0, 125) == 0
    assert index.conic_query([0, 0], 0, 30) is None


def test_lists_are_sorted_and_cascade():
    _, tree, lists = ea.ConeIndex(np.random.default_rng(0).integers(0, 30, (6000, 3)), 9)._compiled[1]
    links, heights = tree.cells.links, tree.columns[-1]
    entries = [
        [cones._entry(links, lists, node, rank) for rank in range(stop - start)]
        for node, (start, stop) in enumerate(links[:, [START, STOP]])
    ]
    assert len(lists.entries)
    assert lists.heights.tolist() == heights[entries[0]].tolist()
    for node, child in enumerate(links[:, CHILD]):
        assert sorted(entries[node]) == list(range(*links[node, [START, STOP]]))
        assert (np.diff(heights[entries[node]]) >= 0).all()
        for rank in [*range(0, len(entries[node]), 37), len(entries[node])] if child else ():
            left = rank_in_first_child(lists.offsets, lists.left, node, rank)
            assert {*entries[child][:left], *entries[child + 1][: rank - left]} == set(entries[node][:rank])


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


@plain_index(LEAF)
def test_the_cones_improve_on_a_poor_hint():
    index = cones.ConeIndex(POOR_HINT + RAISED, "1/2")
    assert index._hint_tree.hint(RAISED).site != 2
    for exact in (False, True):
        found = attempt(index, RAISED, exact)
        assert (found.sites[0], found.sure[0]) == (2, True)
        assert (index._rational_copy is not None) == exact


@plain_index(LEAF)
def test_a_cylinder_holds_the_nearest_site_and_nothing_that_breaks_the_factor():
    """The hint is as poor as can be in the first case, and is the nearest site itself in the second."""
    index = cones.ConeIndex(POOR_HINT + RAISED, "1/2")
    for (q, nearest), exact in itertools.product(((RAISED, 54), ([-900, 301], 1)), (False, True)):
        with mock.patch.object(cones.Cylinders, "improve") as improve:
            attempt(index, q, exact)
        [keep], [report] = improve.call_args.args[1]
        assert isinstance(keep, mpq if exact else float)
        assert index.squared_sine * nearest**2 <= brute.exact(keep) <= brute.exact(report)
        assert nearest**2 + brute.exact(report) <= index.squared_factor * nearest**2


def test_the_margin_makes_a_hint_of_any_trusted_square():
    """The site's length is computed to be 1, and is as much longer as is trusted."""
    tolerance = formulas.search_tolerance(HINT_EPS)
    assert ((1 + tolerance) / (1 - tolerance)) ** 2 <= cones.HINT_MARGIN


@plain_index(LEAF)
def test_a_conic_query_finds_a_site_on_the_rim_and_no_decoy_past_the_factor():
    """The one cone is made to lie about the x axis, with a sine of 3/5. Site 0 is on its rim, 5 units away."""
    for unit in (1.0, 2.0**-600):
        index = cones.ConeIndex([[4 * unit, 3 * unit], [0, 14 * unit], [-9, 9], [9, 9], [9, -9]], "1.6")
        assert index.squared_sine == Fraction(3, 5) ** 2
        with mock.patch.object(index, "axes", ((1, 0),)):
            index._compiled = list(index._built(exact=False))
            for r in (5, 10):
                assert index.conic_query([0, 0], 0, (r * Fraction(unit)) ** 2) == 0
            assert index.conic_query([0, 0], 0, Fraction(unit) ** 2) is None
        assert (index._rational_copy is None) == (unit == 1)


@plain_index(LEAF)
def test_a_conic_query_is_in_the_callers_units_and_names_a_cone():
    index = cones.ConeIndex([["0.1", "0.9"], ["0.7", "0.1"]], 9)
    upward = index.axes.index((0, 1))
    assert index.squared_sine == 1
    assert index.conic_query(["0.1", 0], upward, "0.0625") == 0
    assert index.conic_query(["0.1", 0], upward, "0.49") == 1
    for cone in (-1, len(index.axes)):
        with pytest.raises(ValueError, match="cone must be"):
            index.conic_query([0, 0], cone, 1)


@plain_index(LEAF)
def test_a_query_is_not_trusted_where_projection_would_blur_its_neighbours():
    """Doubles hold these sites exactly, but one apart at 2^52 from the median is within a rounding of a projection."""
    for most, stray in (([0, 0], [2**52, 0]), ([0, -(2**52)], [0, 0])):
        sites = [*np.add(most, [[0, 0], [1, 2], [2, 1], [3, 3]]), stray]
        index = cones.ConeIndex(np.array(sites, float), 9)
        queries = index._place(as_points(np.add([most, stray, most], [[0, 1], [1, 1], [1, 1]])), 1)
        assert index._attempt(queries, np.arange(3), False, None).sure.tolist() == [True, False, True]


@plain_index(LEAF)
def test_sites_at_the_ends_of_the_doubles_spoil_no_ordinary_query():
    huge = 1.7e308
    sites = [*(POOR_HINT + RAISED).tolist(), [huge, huge], [-huge, huge], [1e-300, -huge]]
    index = cones.ConeIndex(sites, "1/2")
    assert all(np.isfinite(cone.tree.columns).all() for cone in index._compiled)
    assert_within(index.squared_factor, sites, [RAISED.tolist()], [index.query(RAISED)[1]])


@plain_index(LEAF)
def test_a_frames_rows_are_of_unit_length_to_within_a_rounding():
    for eps in (mpq(1, 20), mpq(9)):
        index = cones.ConeIndex(np.zeros((0, 2)), eps)
        for row in index._rotation(1):
            assert 0 <= 1 - row @ row <= index._sine2 * math.ulp(1) / 2


@plain_index(LEAF)
def test_a_trace_shows_the_hint_and_each_cones_site():
    sites = (POOR_HINT + RAISED).tolist()
    index = cones.ConeIndex(sites, "1/2")
    trace = index.trace(RAISED)
    hint, *steps = trace.steps
    assert hint.squared_radius == brute.squared(sites[hint.site], RAISED.tolist())
    assert [step.axis for step in steps] == list(index.axes)
    assert 2 in [step.candidate for step in steps]
    assert trace.cost == index._hint_tree.trace(RAISED).cost + sum(step.cost for step in steps)


@uncompiled(LEAF)
@pytest.mark.parametrize("listed_levels", [1, 2, 8])
def test_each_node_lists_its_sites_by_height(listed_levels, monkeypatch):
    monkeypatch.setattr(cones, "_LISTED_LEVELS", listed_levels)
    for n in (1, 3, 2 * PER_WORD + 5):
        _, (tree, columns, *_), lists = upright(n, 2)
        for node in range(len(tree.links)):
            positions = tree.positions(node)
            entries = [cones._entry(tree.links, lists, node, rank) for rank in range(len(positions))]
            assert entries == sorted(positions, key=lambda i: columns[-1, i])


@uncompiled(LEAF)
def test_the_tree_is_across_the_axis_so_that_a_column_of_sites_is_one_cell():
    column = np.array([[1.0, 2.0, height] for height in range(9)])
    assert len(cones.Cylinders.over(column, np.eye(3)).tree.cells.links) == 1


@uncompiled(LEAF)
def test_a_rank_at_the_root_becomes_the_rank_in_each_node():
    """At a whole number of words, the rank above all sites needs a word of its own."""
    for n in (2 * PER_WORD, 2 * PER_WORD + 5):
        _, (tree, columns, *_), (heights, offsets, _, left, _) = upright(n, 2)
        visits = np.zeros((len(tree.links) + 1, 3), int)
        for rank in (0, 1, 17, PER_WORD - 1, PER_WORD, PER_WORD + 1, 50, n - 1, n):
            count = bbd_tree.range_search(1, tree, [0], math.inf, -1, offsets, left, rank, visits)
            below = np.isin(columns[-1], heights[:rank])
            assert count == len(tree.links)
            for node, found, _ in visits[:count]:
                assert found == below[tree.positions(node)].sum()


@uncompiled()
def test_a_rank_counts_the_heights_below_in_logarithmic_steps():
    for n in range(1, 10):
        heights = np.arange(n) // 2 * 2.0
        queries = np.array([[-9, height] for height in range(-1, n + 1)])
        ranks = np.zeros(len(queries), int)
        cost = cones._rank(heights, queries, np.arange(len(queries)), ranks)
        assert ranks.tolist() == [(heights < height).sum() for _, height in queries]
        assert cost == len(queries) * math.ceil(math.log2(n + 1))


def check_cylinders(cone, queries, keeps):
    """A site within `keep` of the axis is matched in height by one within `report`, unless the one given is nearer."""
    sites = cone.tree.columns.T[np.argsort(cone.tree.cells.labels)]
    for given in (math.inf, 40.0):
        found, squares = np.full(len(queries), -1), np.full(len(queries), given)
        cone.improve(queries, cones.SquaredRadii(keeps, report=2 * keeps), found, squares)
        for q, keep, label, square in zip(queries, keeps, found, squares, strict=True):
            across, along = ((sites - q)[:, :-1] ** 2).sum(axis=1), (sites[:, -1] - q[-1]) ** 2
            assert square <= min(given, along[across <= keep].min(initial=math.inf) + 2 * keep)
            assert square == (across[label] + along[label] if label >= 0 else given)
            assert label < 0 or across[label] <= 2 * keep


@uncompiled(LEAF)
@pytest.mark.parametrize("thin", [1, 4, 99])
def test_a_cylinder_gives_a_site_as_near_in_height_as_any_that_it_keeps(thin, monkeypatch):
    monkeypatch.setattr(cones, "THIN", thin)
    rng = np.random.default_rng(0)
    for n, d in ((1, 2), (12, 1), (20, 2), (20, 3), (90, 2), (90, 3)):
        queries = np.column_stack([rng.integers(-9, 10, (24, d - 1)), rng.integers(-3, 2 * n + 3, 24)]).astype(float)
        check_cylinders(upright(n, d), queries, rng.integers(0, 7, len(queries)) ** 2.0)


@pytest.mark.parametrize(
    ("n", "d", "width"), [(200, 1, 0), (900, 1, 0), (9000, 2, 12), (9000, 2, 900), (60_000, 2, 9000), (9000, 3, 60)]
)
def test_so_do_the_compiled_cylinders_of_every_width(n, d, width):
    """A width of 12 puts more sites on each line along the axis than a leaf has runs for."""
    rng = np.random.default_rng(0)
    queries = np.column_stack([rng.integers(-width, width + 1, (200, d - 1)), rng.integers(-3, 2 * n + 3, 200)])
    keeps = np.floor(width * 2 ** rng.uniform(-9, 0, 200)) ** 2
    check_cylinders(upright(n, d, width), queries.astype(float), keeps)


@uncompiled()
def test_a_leaf_tests_only_the_runs_that_its_heights_do_not_rule_out():
    """One leaf has 10 runs. Its sites stand in two columns, at the heights 0 to 159, and the query is at 40."""
    cone = cones.Cylinders.over(np.array([[10.0 * (i % 2), i] for i in range(160)]), np.eye(2))
    for given, report, runs in ((64, 99, 1), (65, 99, 2), (82, 99, 3), (math.inf, 99, 10), (math.inf, 100, 1)):
        found, squares = np.array([-1]), np.array([given + 0.0])
        radii = cones.SquaredRadii(np.ones(1), np.array([report]))
        # The runs on each side end at 31, which is 9 away, and start at 48, which is 8 away.
        cost = cone.improve(np.array([[0, 40.0]]), radii, found, squares)
        assert (found[0], squares[0]) == (40, 0)
        assert cost == 2 * PACKET + runs * PACKET  # the boxes of the root and of the runs, and the sites


@uncompiled(LEAF)
def test_a_site_on_the_cylinder_is_tried_and_must_be_nearer_to_replace_the_one_found():
    cone = cones.Cylinders.over(np.array([[3.0, 4.0], [9.0, -9.0]]), np.eye(2))
    for before in (25.0, 26.0):
        found, squares = np.array([-1]), np.array([before])
        cone.improve(np.zeros((1, 2)), cones.SquaredRadii([9], [9]), found, squares)
        assert (found[0], squares[0]) == (0 if before > 25 else -1, 25)


def test_a_cone_takes_about_40_bytes_for_each_site_in_the_plane():
    index = ea.ConeIndex(np.random.default_rng(0).random((100_000, 2)), 3)
    assert index.nbytes < 42 * 100_000 * len(index.axes)
    assert 0.9 < index.nbytes / len(index.axes) / index._bytes_for_one(100_000, 2) < 1.1
