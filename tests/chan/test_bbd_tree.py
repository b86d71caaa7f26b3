"""Each cell holds just its own points, the tree is balanced, and its searches are right on every boundary."""

import functools
import itertools
import math
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.chan import bbd_tree, morton
from exactann.chan.bbd_tree import (
    CHILD,
    DROPPED,
    EXPANDED,
    INNER,
    NO_BOX,
    NO_LEFT,
    NO_OFFSETS,
    OUTER,
    REPORTED,
    START,
    STOP,
    TESTED,
    WALLS,
)
from tests.brute import squared
from tests.chan.interpreted import nests, rationals, uncompiled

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


def carved_tries():
    """Any order of the ranks is the trie of some points. A drifting one has long chains, and so many holes."""
    rng = np.random.default_rng(0)
    for drift in (0, 0.2, -0.2, 0.5, -0.5) * 4:
        ranks = np.argsort(np.argsort(rng.normal(drift, 1, 40).cumsum()))
        trie = bbd_tree._trie(ranks)
        yield trie, bbd_tree._divide_cells(trie, np.arange(len(ranks) + 2), 1)


SITES = [*nests(3, 2, 26, levels=3), *[[2, 1]] * (LEAF + 2)]
QUERIES = [*itertools.product(range(-12, 13, 4), repeat=2), *map(tuple, SITES[:8]), (2, 1), (2, 2)]


@functools.cache
def the_tree():
    return bbd_tree.grow(np.array(SITES, object), 2)


def whole_points_of(tree, node):
    """Those in the cell's box, and not strictly between the walls of its hole."""
    box = itertools.product(*(range(low, high + 1) for low, high in tree.boxes[node].T))
    if not (hole := tree.links[node, WALLS]):
        return list(box)
    return [p for p in box if not all(low < x < high for low, high, x in zip(*tree.walls[hole], p, strict=True))]


def least_square(tree, node, q):
    return bbd_tree.least_square(len(q), tree, node, np.array(q, object))


def crowds(tree, queries, rivals, inexact=False):
    """The labels for each query that has any. The threshold is just the rival's square."""
    with mock.patch.object(bbd_tree, "pruning_threshold", lambda square, *_: square):
        crowded, labels, _ = bbd_tree.crowds(tree, np.array(queries), np.array(rivals), [0] * len(queries), 1, inexact)
    return {query: sorted(labels[crowded == query]) for query in set(crowded)}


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
        assert bool(tree.links[node, WALLS]) == bool(hole)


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
def test_a_leaf_holds_no_more_than_16_points_unless_more_are_asked_for():
    points = np.arange(17.0)[:, None]
    assert len(bbd_tree.grow(points, 1).links) > 1 == len(bbd_tree.grow(points, 1, leaf=17).links)


@uncompiled(LEAF)
def test_a_tree_is_refused_just_past_its_limit():
    with mock.patch.object(bbd_tree, "MAX_POINTS", 3):
        assert len(bbd_tree.grow(np.ones((3, 1)), 1).labels) == 3
        with pytest.raises(ValueError, match="limit of 3"):
            bbd_tree.grow(np.ones((4, 1)), 1)


def test_the_nodes_of_the_largest_tree_can_be_numbered():
    assert np.iinfo(np.int32).max >= 2 * bbd_tree.MAX_POINTS - 1


@uncompiled(LEAF)
def test_a_cells_squares_are_the_least_and_greatest_over_its_shape():
    tree = the_tree()
    assert (tree.links[:, WALLS] > 0).sum() >= 3
    for node in range(len(tree.links)):
        shape = np.array(whole_points_of(tree, node))
        for q in QUERIES:
            assert least_square(tree, node, q) == ((shape - q) ** 2).sum(axis=1).min()
            corners = itertools.product(*tree.boxes[node].T)
            assert bbd_tree.greatest_square(2, tree.boxes, node, q) == max(squared(corner, q) for corner in corners)


@uncompiled(LEAF)
def test_a_query_in_a_hole_is_as_far_as_the_nearest_wall():
    """The root is made a square ring, of which each wall in turn is the nearest, or is missing."""
    tree = bbd_tree.grow(rationals([[-1, -1], [1, 1]]), 2)
    tree.links[0, WALLS] = 1
    ring = tree._replace(walls=rationals([[[0, 0], [0, 0]], [[-1, -1], [1, 1]]]))
    for q in itertools.product((mpq(-3, 4), 0, mpq(1, 2), 1), repeat=2):
        assert least_square(ring, 0, q) == (1 - max(map(abs, q))) ** 2
    ring.walls[1, 1] = math.inf
    assert least_square(ring, 0, (1, 1)) == 4


@uncompiled(LEAF)
def test_a_range_query_judges_each_cell_by_closed_bounds():
    tree = the_tree()
    for q, (keep, report) in itertools.product(QUERIES[::3], ((0, 0), (5, 5), (16, 50), (25, 100))):
        visits = bbd_tree.visits_in_range(2, tree, np.array(q, object), keep, report)
        ends = [node for node, _, verdict in visits if verdict != EXPANDED]
        assert sorted(i for node in ends for i in tree.positions(node)) == list(range(len(SITES)))
        for node, _, verdict in visits:
            farthest = max(squared(corner, q) for corner in itertools.product(*tree.boxes[node].T))
            assert (verdict == DROPPED) == (least_square(tree, node, q) > keep)
            assert verdict == DROPPED or (verdict == REPORTED) == (farthest <= report)
            assert verdict != TESTED or not tree.links[node, CHILD]


@uncompiled(LEAF)
def test_a_range_query_says_when_its_rows_run_out():
    tree, q = the_tree(), np.array([2, 2], object)
    needed = len(bbd_tree.visits_in_range(2, tree, q, 30, 30))
    for rows, count in ((needed, needed), (needed - 1, 0)):
        assert bbd_tree.range_search(2, tree, q, 30, 30, NO_OFFSETS, NO_LEFT, 0, np.empty((rows, 3), int)) == count


@uncompiled(LEAF)
def test_a_crowd_is_every_site_as_near_as_the_rival():
    queries = QUERIES[::3]
    rivals = SITES[: len(queries)]
    later_copies = [i for i, p in enumerate(SITES) if p == SITES[-1]][1:]
    for inexact in (False, True):
        found = crowds(the_tree(), queries, rivals, inexact)
        for query, (q, rival) in enumerate(zip(queries, rivals, strict=True)):
            as_near = {i for i, p in enumerate(SITES) if squared(p, q) <= squared(rival, q)}
            assert len(set(found[query])) == len(found[query])
            assert as_near - set(() if inexact else later_copies) <= set(found[query]) <= as_near


@uncompiled()
def test_a_crowd_is_whole_or_is_left_out():
    """The docs allow a crowd 64 sites. Up to the rival at x, there are x + 1."""
    tree = bbd_tree.grow(np.arange(70.0)[:, None], 1)
    assert crowds(tree, [[0]] * 4, [[63], [64], [69], [2]]) == {0: list(range(64)), 3: [0, 1, 2]}
    assert crowds(tree, [[0]] * 2, [[63], [69]]) == {0: list(range(64))}
    with mock.patch.object(bbd_tree, "_CROWD_VISITS", 2):
        assert crowds(tree, [[0]], [[2]]) == {}


@uncompiled()
def test_a_crowd_costs_the_nodes_visited_and_the_sites_tested():
    tree = bbd_tree.grow(np.array([[1.0], [2.0], [9.0]]), 1)
    *_, cost = bbd_tree.crowds(tree, np.zeros((1, 1)), np.ones((1, 1)), [0], 1, False)
    assert cost == len(tree.links) + len(tree.points)


@uncompiled(LEAF)
def test_exact_copies_that_overfill_a_leaf_count_as_their_first():
    tree = bbd_tree.grow(np.array([[5.0]] * 70 + [[9.0]]), 1)
    assert crowds(tree, [[0]], [[5]]) == {0: [0]}


@uncompiled()
def test_a_rank_is_handed_to_the_first_child():
    goes_left = np.random.default_rng(0).integers(0, 2, 3 * bbd_tree.PER_WORD).tolist()
    words = []
    for start in range(0, len(goes_left), bbd_tree.PER_WORD):
        bits = sum(bit << place for place, bit in enumerate(goes_left[start : start + bbd_tree.PER_WORD]))
        words.append(sum(goes_left[:start]) << bbd_tree.PER_WORD | bits)
    offsets, left = np.array([[0, 0], [9, 1]]), np.array([-1, *words])
    for rank in range(len(goes_left)):
        assert bbd_tree.rank_in_first_child(offsets, left, 1, rank) == sum(goes_left[:rank])
