"""Wide nodes share out the cells of the binary tree, and the search on them opens only the cells that it must."""

import itertools
import math

import numpy as np
import pytest
from gmpy2 import mpq

import exactann as ea
from exactann.chan import bbd_tree, wide
from exactann.chan.base import for_dtype
from exactann.chan.bbd_tree import CHILD, START, STOP, WALLS
from exactann.chan.wide import BELOW, CELL, NO_CELL, SearchLimits
from exactann.runtime.jit import axes
from exactann.runtime.simd import PACKET
from tests.brute import squared
from tests.chan.interpreted import nests, rationals, uncompiled

LEAF = 2
SITES = [*nests(3, 2, 150, levels=7), *[[2, 1]] * (LEAF + 2)]
QUERIES = [*itertools.product(range(-150, 151, 60), repeat=2), *map(tuple, SITES[:8]), (2, 1), (2, 2)]
EXACT = SearchLimits(eps_factor=1, floor=0, ceiling=math.inf)


def widened(sites):
    return wide.WideTree.over(bbd_tree.grow(rationals(sites), len(sites[0])))


def search(tree, queries, limits, room=999):
    """The labels, their squares, and the subcells opened."""
    log = np.full(room, -1)
    found, squares, opened = wide.nearest_first(queries[0], tree, rationals(queries), limits, log)
    assert opened >= room or log[opened] == -1
    return found.tolist(), squares.tolist(), log[:opened].tolist()


def subcells_below(tree, subcell):
    first = tree.subcells[subcell, BELOW] * PACKET
    return [below for below in range(first, first + PACKET) if tree.subcells[below, CELL] != NO_CELL] if first else []


def tried(tree, subcell):
    start, stop = tree.subcells[subcell, [START, STOP]]
    return tree.columns.T[start : stop if stop - start <= LEAF else start + 1].tolist()


@uncompiled(LEAF)
def test_a_wide_nodes_subcells_are_cells_that_share_out_its_points_in_order():
    def height(subcell):
        cell, below = tree.subcells[subcell, CELL], subcells_below(tree, subcell)
        node, lane = divmod(subcell, PACKET)
        assert bool(below) == bool(cells.links[cell, CHILD])
        assert range(*tree.subcells[subcell, [START, STOP]]) == cells.positions(cell)
        assert tree.boxes[node, ..., lane].tolist() == cells.boxes[cell].tolist()
        assert bool(tree.holed[node] >> lane & 1) == bool(cells.links[cell, WALLS])
        seen.append(subcell)
        if not below:
            return 0
        assert [i for each in below for i in cells.positions(tree.subcells[each, CELL])] == list(cells.positions(cell))
        return 1 + max(map(height, below))

    for sites in ([[5]], [[3]] * 9, [[1], [2], [3]], [[2**i] for i in range(90)], SITES, nests(0, 3, 600, levels=9)):
        tree, seen = widened(sites), []
        cells = tree.cells
        assert height(0) == tree.height
        assert sorted(seen) == np.flatnonzero(tree.subcells[:, CELL] != NO_CELL).tolist()
        assert {subcell // PACKET for subcell in seen} == set(range(len(tree.holed)))
        assert tree.columns.T.tolist() == cells.points.tolist()


@uncompiled(leaf=1)
def test_a_wide_node_holds_four_whole_levels():
    for n, height, nodes in ((2, 1, 1), (16, 1, 1), (32, 2, 3), (256, 2, 17)):
        tree = widened([[i] for i in range(n)])
        assert (tree.height, len(tree.holed) - 1) == (height, nodes)


@uncompiled(LEAF)
def test_a_search_with_no_slack_finds_the_nearest_site_of_least_index():
    found, squares, _ = search(widened(SITES), QUERIES, EXACT, room=3)
    for q, label, square in zip(QUERIES, found, squares, strict=True):
        assert (square, label) == min((squared(p, q), i) for i, p in enumerate(SITES))


@uncompiled(LEAF)
def test_a_search_goes_on_while_any_waiting_cell_may_hold_a_nearer_site():
    """In five dimensions, many cells wait at once."""
    sites, queries = np.random.default_rng(0).integers(-20, 20, (2, 40, 5)).tolist()
    _, squares, _ = search(widened(sites), queries, EXACT)
    assert squares == [min(squared(p, q) for p in sites) for q in queries]


@uncompiled(LEAF)
def test_each_site_finds_itself():
    for sites in ([(5,)], *itertools.permutations([(1,), (2,), (3,)])):
        assert search(widened(sites), sites, EXACT)[0] == list(range(len(sites)))


@uncompiled(LEAF)
def test_ties_go_to_the_least_index_wherever_it_stands():
    circle = [(x, y) for x, y in itertools.product(range(-5, 6), repeat=2) if x * x + y * y == 25]
    for first in range(len(circle)):
        tree = widened(circle[first:] + circle[:first])
        assert search(tree, [(0, 0)], EXACT)[0] == [0]


@uncompiled(LEAF)
def test_a_search_with_slack_opens_cells_nearest_first_and_only_those_that_it_must():
    def to_box(subcell):
        return squared(np.clip(q, *tree.cells.boxes[tree.subcells[subcell, CELL]]), q)

    def to_cell(subcell):
        return bbd_tree.least_square(2, tree.cells, tree.subcells[subcell, CELL], rationals(q))

    tree = widened(SITES)
    assert tree.height > 1
    for q, eps_factor in itertools.product(QUERIES, (1, mpq(1, 4))):
        [label], [square], opened = search(tree, [q], EXACT._replace(eps_factor=eps_factor))
        assert square == squared(SITES[label], q)
        assert eps_factor * square <= min(squared(p, q) for p in SITES)
        dive = 1 + tree.subcells[opened, BELOW].tolist().index(0)
        assert opened[0] == 0
        for above, subcell in itertools.pairwise(opened[:dive]):
            assert subcell == min(subcells_below(tree, above), key=to_box)
        best = min(squared(p, q) for p in tried(tree, opened[dive - 1]))
        for subcell in opened[dive:]:
            assert to_cell(subcell) <= eps_factor * best
            best = min(best, *(squared(p, q) for p in tried(tree, subcell)))
        rising = [to_cell(subcell) for subcell in opened[dive:]]
        assert rising == sorted(rising)
        assert len(set(opened)) == len(opened)


@uncompiled(LEAF)
def test_a_query_inside_nested_holes_does_not_open_them():
    """Square rings about the query, each a quarter the size of the last. Every ring's box holds the query."""
    corners = list(itertools.product((-1, 1), repeat=2))
    tree = widened([[mpq(1, 3) + mpq(x, 4**i), mpq(1, 3) + mpq(y, 4**i)] for i in range(2, 150) for x, y in corners])
    q = (mpq(1, 3), mpq(1, 3))
    without_walls = tree._replace(holed=0 * tree.holed)
    assert len(search(tree, [q], EXACT)[2]) < 12 < len(search(without_walls, [q], EXACT)[2])


@uncompiled(LEAF)
def test_a_search_gives_up_only_below_its_floor_and_beyond_its_ceiling():
    """The dive ends in the leaf whose box holds the query, at a square of 25. The nearest site is at 16."""
    tree = widened([(1, 2), (7, 10), (8, 6), (40, 40)])
    for floor, ceiling, square in ((25, math.inf, 16), (26, math.inf, 25), (0, 16, 16), (0, 15, 25)):
        assert search(tree, [(4, 6)], SearchLimits(1, floor, ceiling))[1] == [square]


@pytest.mark.parametrize("d", [1, 2, 3])
def test_machine_code_and_rationals_open_the_same_subcells(d):
    sites, queries = np.array(nests(d, d, 1500, levels=12)), np.array(nests(d, d, 1540, levels=12)[-40:]) + 1
    results = []
    for convert, eps_factor in ((np.float64, 0.75), (rationals, mpq(3, 4))):
        tree, rows, log = wide.WideTree.over(bbd_tree.grow(convert(sites), d)), convert(queries), np.zeros(999, int)
        limits = SearchLimits(eps_factor, 0.0, math.inf)
        found, squares, _ = for_dtype(wide.nearest_first, rows)(axes(d), tree, rows, limits, log)
        results.append((found.tolist(), squares.tolist(), log.tolist()))
    assert results[0] == results[1]
    assert {type(square) for square in squares} <= {mpq}


@pytest.mark.parametrize("kind", [ea.BBDTree, ea.ConeIndex])
def test_an_answer_does_not_depend_on_the_rest_of_its_batch(kind):
    """On a grid, many sites tie. Half of the queries are far enough from it for their cylinders to be thick."""
    rng = np.random.default_rng(0)
    index = kind(rng.integers(0, 150, (20_000, 2)) / 10, "1/2")
    queries = rng.integers(-30, 330, (3000, 2)) / 20 * rng.choice([1, 3], (3000, 1))
    found = index.query(queries)[1]
    assert index.query(queries[::-7], workers=2)[1].tolist() == found[::-7].tolist()
    assert [index.query(q)[1] for q in queries[:200]] == found[:200].tolist()
