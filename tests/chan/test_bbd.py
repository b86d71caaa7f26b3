import math
import random
from fractions import Fraction

import numpy as np
import pytest

import exactann as ea
from exactann.chan.bbd_tree import CHILD, LEAF
from exactann.chan.steps import Cell
from tests import brute, hard


def halvings(n):
    """The points 2^-i, on both axes so that no bounding box can shut out the origin."""
    return [[Fraction(i % 2, 2**i), Fraction(1 - i % 2, 2**i)] for i in range(n)]


def spirals(rng, d, n):
    """Nests within nests, about several centres, so that a cell's centroid box is often away from its hole."""
    centres = hard.draw(rng, d, 5, lambda: rng.uniform(-1, 1))
    return [[x + rng.uniform(-1, 1) * 2.0 ** -rng.randrange(45) for x in rng.choice(centres)] for _ in range(n)]


def inside(box, p):
    """Each interval holds its end nearer to 0, and 0 counts as positive."""
    ends = zip(box.low, p, box.high, strict=True)
    return all(low == x == high or (low <= x < high if x >= 0 else low < x <= high) for low, x, high in ends)


def check_invariants(tree, points, exact):
    sites, raw = brute.rows(points), tree._structure(exact)
    cells = [tree._cell(raw, node, 0) for node in range(len(raw.links))]
    counts = [len({tuple(sites[i]) for i in cell.indices}) for cell in cells]
    assert sorted(cells[0].indices) == list(range(len(sites)))
    pending = [(0, [])]
    while pending:
        node, above = pending.pop()
        (outer, hole, _, indices), child = cells[node], raw.links[node, CHILD]
        assert len(above) < 3 or 3 * counts[node] <= 2 * above[-3]
        held = [i for i, p in enumerate(sites) if inside(outer, p) and not (hole and inside(hole, p))]
        assert held == sorted(indices)
        for box in filter(None, (outer, hole)):
            sides = [high - low for low, high in zip(*box, strict=True)]
            assert max(sides) <= 2 * min(sides)
        for axis in range(tree.m if hole else 0):
            gaps = hole.low[axis] - outer.low[axis], outer.high[axis] - hole.high[axis]
            assert all(gap == 0 or gap >= hole.high[axis] - hole.low[axis] for gap in gaps)
        if child:
            assert sorted([*cells[child].indices, *cells[child + 1].indices]) == held
            assert counts[child] > 0 < counts[child + 1]
            pending += [(child + side, [*above, counts[node]]) for side in (0, 1)]
        else:
            assert len(indices) <= LEAF or counts[node] == 1
    return cells


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("d", [1, 2, 3])
def test_invariants(d, exact):
    points = spirals(random.Random(d), d, 350)
    points += points[:10] + [[-0.5] * d] * 20 + [[0.0] * d, [-0.0] * d, [5e-324] * d, [-1.7e308] * d, [1.7e308] * d]
    cells = check_invariants(ea.BBDTree(points, 1), points, exact)
    assert sum(cell.hole is not None for cell in cells) > 10


def test_both_arithmetics_build_one_tree():
    tree = ea.BBDTree(spirals(random.Random(0), 3, 600), 1)
    for part in ("labels", "links", "boxes", "walls", "outlines"):
        assert np.array_equal(getattr(tree._compiled, part), getattr(tree._structure(exact=True), part))


@pytest.mark.parametrize("n", [100, 300, 1000])
def test_depth_and_cost_are_logarithmic_on_the_points_2_to_the_minus_i(n):
    tree = ea.BBDTree(np.array(halvings(n), float), "0.1")
    assert tree.depth <= 2 * math.log2(n)
    assert tree.nodes < n
    for i in range(0, n, n // 10):
        assert tree.range_query([0, 0], Fraction(1, 2**i)).cost <= 4 * math.log2(n) + 2 * LEAF
        assert tree.trace([0.7 * 2.0**-i] * 2).cost <= 20 * math.log2(n)
    assert tree.query([0, 0])[1] == n - 1


def test_cost_is_logarithmic_where_doubles_cannot_tell_the_sites_apart():
    rng = random.Random(0)
    points = [[c + Fraction(rng.getrandbits(30), 10**60) for _ in "xy"] for c in [Fraction(1, 3), 5] * 2000]
    queries = [[Fraction(1, 3) + Fraction(rng.getrandbits(30), 10**60) for _ in "xy"] for _ in range(4)]
    tree = ea.BBDTree(points, "0.1")
    assert max(tree.trace(q).cost for q in queries) < 250
    hard.assert_within(tree.squared_factor, points, queries, tree.query(queries))


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("family", hard.FAMILIES)
def test_hints_and_ranges_meet_their_bounds(family, d):
    points, queries = hard.case(family, d, 100)
    tree = ea.BBDTree(points, 5)
    for q, truth in zip(queries[::2], brute.ranked(points, queries[::2]), strict=True):
        site, square = tree.hint(q)
        assert (square, site) in truth
        assert square <= 4 * truth[0][0]
        for target, _ in truth[:: len(truth) // 2 + 1]:
            step = Fraction(1, 2**64 * target.denominator)
            root = math.isqrt(int(target / step**2)) * step  # the site's distance, or just short of it
            for r in (root, root + step, root / 2):
                found = tree.range_query(q, r).indices.tolist()
                assert len(set(found)) == len(found)
                assert {i for s, i in truth if s <= r * r} <= set(found) <= {i for s, i in truth if s <= 4 * r * r}


@pytest.mark.parametrize("eps", ["1/100", "1/10", "1"])
@pytest.mark.parametrize("unit", [1.0, 2.0**-600])
def test_a_site_just_past_the_factor_is_not_returned(eps, unit):
    """The query is in the box of a leaf whose nearest site is a hair too far. The true one is in the next leaf."""
    near = math.nextafter(1 / float(1 + Fraction(eps)), 0) * (1 - 2.0**-52)
    points = np.array([[0, 2], [0, 4], [1, 3], *[[-near, 3]] * 17]) * unit
    tree = ea.BBDTree(np.vstack([points, [[9, 9]] * 17]), eps)
    assert tree.query([0, 3 * unit])[1] == 3


def test_a_large_range_is_few_cells():
    tree = ea.BBDTree(np.random.default_rng(0).random((50_000, 2)), 1)
    answer = tree.range_query([0.5, 0.5], 0.2)
    assert len(answer.indices) > 6000
    assert answer.cost < 100
    with pytest.raises(ValueError, match="read-only"):
        answer.cells[0].indices[0] = 1


@pytest.mark.parametrize("eps", [0, "1e-30", "1e-8", "0.1", 10**400])
def test_large_batches(eps):
    rng = np.random.default_rng(0)
    points = rng.integers(-30, 30, (5000, 3))
    queries = rng.integers(-70, 70, (3000, 3)) / 2
    tree, exact = ea.BBDTree(points, eps), ea.KDTree(points).query(queries)[1]
    found = tree.query(queries, workers=2)[1]
    squares, least = (((points[indices] - queries) ** 2).sum(axis=1).tolist() for indices in (found, exact))
    assert all(Fraction(a) <= tree.squared_factor * Fraction(b) for a, b in zip(squares, least, strict=True))
    assert eps or np.array_equal(found, exact)
    assert "_rational_copy" not in vars(tree)


def test_exact_ties_among_many_go_to_the_least_index():
    circle = [[Fraction(1 - t * t, 1 + t * t), Fraction(2 * t, 1 + t * t)] for t in range(-100, 100)]
    random.Random(0).shuffle(circle)
    assert ea.BBDTree(circle, 0).query([0, 0]) == (1, 0)


def test_a_trace_is_in_the_callers_coordinates():
    points = [[f"{100 + x / 8}", f"{y}.1"] for x in range(9) for y in range(9)]
    sites, steps = brute.rows(points), ea.BBDTree(points, "0.1").trace([100.3, 4.4]).steps
    assert [type(step) for step in steps] == [Cell] * len(steps)
    assert {step.verdict for step in steps} == {"expanded", "tested"}
    assert all(inside(step.outer, sites[i]) for step in steps for i in step.indices)


def test_bad_calls():
    tree, empty = ea.BBDTree([[0, 0]], 1), ea.BBDTree(np.empty((0, 2)), 1)
    with pytest.raises(ValueError, match="r must not be negative"):
        tree.range_query([0, 0], -1)
    with pytest.raises(ValueError, match="one point"):
        tree.hint([[0, 0]])
    with pytest.raises(ValueError, match="no points"):
        empty.hint([0, 0])
    assert (empty.depth, empty.nodes, len(empty.range_query([0, 0], 1).indices)) == (0, 0, 0)
