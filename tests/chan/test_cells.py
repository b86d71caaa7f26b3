"""Each cell of a BBD-tree holds just its own points, its box and walls fit them, and the tree is balanced."""

import functools
import itertools
import math
from typing import NamedTuple
from unittest import mock

import numpy as np
from gmpy2 import mpq

from exactann.chan import bbd_tree, morton
from exactann.chan.bbd_tree import CHILD, INNER, NO_BOX, OUTER, START, STOP, WALLS
from tests.chan.twins import nests, uncompiled

LEAF = 2
POINT_SETS = [[[5, 5]], [[1], [2]], [[3], [3], [3]], [[2**i] for i in range(20)], [[-(2**i), 1] for i in range(20)]]
POINT_SETS += [nests(seed, d, 40, levels=9) for seed, d in ((0, 1), (1, 2), (2, 2), (3, 3))]
POINT_SETS += [nests(4, 2, 30, levels=2) + [[0, 0]] * 4]


class Box(NamedTuple):
    lows: list
    highs: list

    def spans(self, axis, x):
        """Each interval holds its end nearer to 0, and 0 counts as positive."""
        low, high = self.lows[axis], self.highs[axis]
        return low == x == high or (low <= x < high if x >= 0 else low < x <= high)

    def holds(self, p):
        return all(self.spans(axis, x) for axis, x in enumerate(p))


@functools.cache
def trees():
    return [bbd_tree.grow(np.array(points, object), len(points[0])) for points in POINT_SETS]


def nodes():
    return [(tree, node) for tree in trees() for node in range(len(tree.links))]


def points_of(tree, node):
    return [tuple(tree.points[i]) for i in tree.positions(node)]


def outline(tree, node, which):
    position, rank = tree.outlines[node, which].tolist()
    return None if position == NO_BOX else Box(*morton.corners(list(tree.points[position]), rank, mpq(2**30)))


@uncompiled(LEAF)
def test_the_children_share_out_their_parents_points():
    for tree, points in zip(trees(), POINT_SETS, strict=True):
        assert sorted(tree.labels) == list(tree.positions(0)) == list(range(len(points)))
        assert tree.points.tolist() == [points[label] for label in tree.labels]
    for tree, node in nodes():
        positions = tree.positions(node)
        assert positions
        if child := tree.links[node, CHILD]:
            assert [*tree.positions(child), *tree.positions(child + 1)] == list(positions)
        assert bool(child) == (len(positions) > LEAF and len(set(points_of(tree, node))) > 1)
        assert child or len(positions) <= LEAF or (np.diff(tree.labels[positions]) > 0).all()


@uncompiled(LEAF)
def test_a_cell_is_a_dyadic_box_less_at_most_one_and_holds_just_its_points():
    for tree, node in nodes():
        outer, hole = outline(tree, node, OUTER), outline(tree, node, INNER)
        held = [i for i, p in enumerate(tree.points) if outer.holds(p) and not (hole and hole.holds(p))]
        assert held == list(tree.positions(node))
        assert bool(tree.links[node, WALLS]) == bool(hole and tree.links[node, CHILD])


@uncompiled(LEAF)
def test_boxes_and_walls_fit_the_points():
    for tree, node in nodes():
        for axis, values in enumerate(zip(*points_of(tree, node), strict=True)):
            assert tree.boxes[node, :, axis].tolist() == [min(values), max(values)]
            if row := tree.links[node, WALLS]:
                hole = outline(tree, node, INNER)
                beside = [x for x in values if not hole.spans(axis, x)]
                below = max((x for x in beside if x <= hole.lows[axis]), default=-math.inf)
                above = min((x for x in beside if x >= hole.highs[axis]), default=math.inf)
                assert tree.walls[row, :, axis].tolist() == [below, above]


def carved_tries():
    """Any order of the ranks is the trie of some points. A drifting one has long chains, and so many holes."""
    rng = np.random.default_rng(0)
    for drift in (0, 0.2, -0.2, 0.5, -0.5) * 4:
        ranks = np.argsort(np.argsort(rng.normal(drift, 1, 40).cumsum()))
        trie = bbd_tree._trie(ranks)
        yield trie, bbd_tree._carve(trie, np.arange(len(ranks) + 2))


@uncompiled(leaf=1)
def test_a_cell_is_parted_evenly_unless_its_hole_lies_off_the_heavier_side():
    for trie, carved in carved_tries():
        held = [set(range(*span)) for span in trie.spans]
        for outer, hole in carved.boxes[carved.links[:, CHILD] > 0]:
            box = bbd_tree._divide(trie.halves, trie.spans, outer, hole)
            inner = set() if hole == NO_BOX else held[hole]
            part, whole = len(held[box] - inner), len(held[outer] - inner)
            assert inner < held[box] < held[outer]
            if 3 * part > 2 * whole:  # it shrinks to where the way to the centroid leaves the hole
                [other_half] = [held[half] for half in trie.halves[box] if not inner <= held[half]]
                assert 2 * len(other_half) >= part
            elif 3 * part < whole:  # the way leaves it at once, so the cell is split
                assert inner
                assert box in trie.halves[outer]


@uncompiled(leaf=1)
def test_three_levels_leave_at_most_two_thirds_of_the_locations():
    for _, carved in carved_tries():
        links = carved.links
        sizes = links[:, STOP] - links[:, START]
        for node, size in enumerate(sizes):
            level = [node]
            for _ in range(3):
                level = [child + side for child in links[level, CHILD] if child for side in (0, 1)]
            assert size > 0
            assert all(3 * sizes[descendant] <= 2 * size for descendant in level)


@uncompiled()
def test_a_cell_counts_the_locations_of_its_box_that_are_not_in_its_hole():
    spans = bbd_tree._trie(np.array([1, 5, 2, 3, 0, 9, 4, 6])).spans
    for box, hole in itertools.product(range(len(spans)), repeat=2):
        outer, inner = set(range(*spans[box])), set(range(*spans[hole]))
        assert bbd_tree._holds(spans, box, hole) == (inner <= outer)
        assert outer < inner or bbd_tree._locations(spans, box, hole) == len(outer - inner)


@uncompiled()
def test_a_leaf_holds_no_more_than_the_16_points_that_the_docs_state():
    assert len(bbd_tree.grow(np.arange(17.0)[:, None], 1).links) > 1


@uncompiled(LEAF)
def test_a_tree_is_refused_just_past_its_limit():
    with mock.patch.object(bbd_tree, "MAX_POINTS", 3):
        assert len(bbd_tree.grow(np.ones((3, 1)), 1).labels) == 3
        try:
            bbd_tree.grow(np.ones((4, 1)), 1)
        except ValueError:
            return
    raise AssertionError("the tree was built")


def test_the_nodes_of_the_largest_tree_can_be_numbered():
    assert np.iinfo(np.int32).max >= 2 * bbd_tree.MAX_POINTS - 1
