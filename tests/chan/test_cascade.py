"""One cone's lists, and the sites that it tries, against sorting and exhaustive search."""

import itertools
import math
from unittest import mock

import numpy as np

from exactann.chan import bbd_tree, cones
from exactann.chan.bbd_tree import REPORTED, RUN, TESTED
from tests.brute import squared
from tests.chan.twins import uncompiled

LEAF = 2


def upright(n, d):
    """A cone about the last axis, over n whole points at distinct, even heights."""
    rng = np.random.default_rng(n)
    points = np.column_stack([rng.integers(-9, 10, (n, d - 1)), 2 * rng.permutation(n)])
    return cones.Cylinders.over(points.astype(float), np.eye(d))


def tried(cone, q, keep, report):
    """The positions of the sites that a query is to try: next to it in a reported cell, or kept in a tested one."""
    points = cone.tree.points.tolist()
    for node, _, verdict in bbd_tree.visits_in_range(len(q) - 1, cone.tree, q, keep, report):
        rising = sorted(cone.tree.positions(node), key=lambda i: points[i][-1])
        if verdict == REPORTED:
            yield from [i for i in rising if points[i][-1] < q[-1]][-1:]
            yield from [i for i in rising if points[i][-1] >= q[-1]][:1]
        elif verdict == TESTED:
            yield from (i for i in rising if squared(points[i][:-1], q[:-1]) <= keep)


@uncompiled(LEAF)
def test_each_node_lists_its_sites_by_height():
    for n in (1, 3, 2 * RUN + 5):
        _, tree, lists = upright(n, 2)
        for node in range(len(tree.links)):
            start, positions = lists.offsets[node, 0], tree.positions(node)
            entries = lists.entries[start : start + len(positions)]
            assert entries.tolist() == sorted(positions, key=lambda i: tree.points[i, -1])


@uncompiled(LEAF)
def test_the_tree_is_across_the_axis_so_that_a_column_of_sites_is_one_cell():
    column = np.array([[1.0, 2.0, height] for height in range(9)])
    assert len(cones.Cylinders.over(column, np.eye(3)).tree.links) == 1


@uncompiled(LEAF)
def test_a_rank_at_the_root_becomes_the_rank_in_each_node():
    """At a whole number of runs, the rank above all sites needs a word of its own."""
    for n in (2 * RUN, 2 * RUN + 5):
        _, tree, (heights, offsets, _, left) = upright(n, 2)
        visits = np.zeros((len(tree.links) + 1, 3), int)
        for rank in (0, 1, 17, RUN - 1, RUN, RUN + 1, 50, n - 1, n):
            count = bbd_tree.cover(1, tree, [0], math.inf, -1, offsets, left, rank, visits)
            below = np.isin(tree.points[:, -1], heights[:rank])
            assert count == len(tree.links)
            for node, found, _ in visits[:count]:
                assert found == below[tree.positions(node)].sum()


@uncompiled()
def test_a_rank_counts_the_heights_below_in_logarithmic_steps():
    for n in range(1, 10):
        heights = np.arange(n) // 2 * 2.0
        queries = np.array([[-9, height] for height in range(-1, n + 1)])
        ranks = np.zeros(len(queries), int)
        cost = cones._rank(heights, queries, ranks)
        assert ranks.tolist() == [(heights < height).sum() for _, height in queries]
        assert cost == len(queries) * math.ceil(math.log2(n + 1))


@uncompiled(LEAF)
def test_a_cone_gives_the_nearest_of_the_sites_that_its_cylinder_offers():
    rng = np.random.default_rng(0)
    for (n, d), waiting in itertools.product(((1, 2), (12, 1), (20, 2), (20, 3)), (3, 999)):
        cone = upright(n, d)
        queries = np.column_stack([rng.integers(-9, 10, (24, d - 1)), rng.integers(-3, 2 * n + 3, 24)]).astype(float)
        keeps = rng.integers(0, 7, len(queries)) ** 2
        radii = cones.SquaredRadii(keeps, report=2 * keeps)
        found, squares = np.full(len(queries), -1), np.full(len(queries), math.inf)
        with mock.patch.object(cones, "_WAITING", waiting):
            cone.improve(queries, radii, found, squares)
        sites = dict(zip(cone.tree.labels, cone.tree.points, strict=True))
        for q, keep, report, label, square in zip(queries, *radii, found, squares, strict=True):
            offered = [squared(cone.tree.points[i], q) for i in tried(cone, q, keep, report)]
            assert square == min(offered, default=math.inf)
            assert squared(sites[label], q) == square if offered else label == -1


@uncompiled(LEAF)
def test_a_site_on_the_cylinder_is_tried_and_must_be_nearer_to_replace_the_one_found():
    """The leaf is reported whole in the wider cylinder, and tested in the narrower. Its nearer site is at 25."""
    cone = cones.Cylinders.over(np.array([[3.0, 4.0], [9.0, -9.0]]), np.eye(2))
    for report, before in itertools.product((9, 81), (25.0, 26.0)):
        found, squares = np.array([-1]), np.array([before])
        cost = cone.improve(np.zeros((1, 2)), cones.SquaredRadii([9], [report]), found, squares)
        assert (found[0], squares[0]) == (0 if before > 25 else -1, 25)
        assert cost == 2 + 1 + 2  # steps of the binary search, the node, and its sites
