"""`BBDTree` takes an answer from doubles only where its bounds hold, and reports cells that hold their sites."""

import itertools
import math
import random
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from gmpy2 import mpq

import exactann as ea
from exactann.arithmetic.bounds import FLOOR
from exactann.chan import bbd, bbd_tree, wide
from exactann.chan.bbd_tree import CHILD
from exactann.chan.steps import Cell
from exactann.points.convert import as_points
from exactann.points.frame import SAFE_MAGNITUDE
from tests import brute, hard
from tests.chan.interpreted import assert_within, nests, plain_index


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
    sites, raw = brute.rows(points), tree._structure(exact).cells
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
            assert len(indices) <= bbd_tree.LEAF or counts[node] == 1
    return cells


LEAF = 2
TINY = Fraction(1, 2**80)
SITES = nests(3, 2, 16, levels=3)


def is_trusted(square, input_error=0.0, error=0):
    return bbd.trusted(np.array([square]), np.array([input_error]), mpq(error), tolerance=mpq(1, 128))[0]


def attempt(tree, q):
    """What doubles make of one query."""
    return tree._attempt(tree._one(q), np.arange(1), False, None)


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
        assert np.array_equal(getattr(tree._compiled.cells, part), getattr(tree._structure(exact=True).cells, part))


@pytest.mark.parametrize("n", [100, 300, 1000])
def test_depth_and_cost_are_logarithmic_on_the_points_2_to_the_minus_i(n):
    tree = ea.BBDTree(np.array(halvings(n), float), "0.1")
    assert tree.depth <= 2 * math.log2(n)
    assert tree.nodes < n
    for i in range(0, n, n // 10):
        assert tree.range_query([0, 0], Fraction(1, 2**i)).cost <= 4 * math.log2(n) + 2 * bbd_tree.LEAF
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
def test_a_site_just_past_the_factor_is_not_returned_from_a_full_leaf(eps, unit):
    """The query is in the box of a leaf whose nearest site is just too far. The true one is in the next leaf."""
    near = math.nextafter(1 / float(1 + Fraction(eps)), 0) * (1 - 2.0**-52)
    points = np.array([[0, 2], [0, 4], [1, 3], *[[-near, 3]] * (wide.LEAF + 1)]) * unit
    tree = ea.BBDTree(np.vstack([points, [[9, 9]] * (wide.LEAF + 1)]), eps)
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


def test_exact_ties_among_many_go_to_the_least_index(small_jobs):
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


def test_a_length_is_trusted_only_if_both_errors_are_within_the_tolerance():
    for length in (2.0**-300, 1.0, SAFE_MAGNITUDE):
        assert is_trusted(length**2, length / 512, error=mpq(1, 128))
        assert not is_trusted(length**2, length / 128)
        assert not is_trusted(length**2, error=mpq(1, 127))


def test_a_square_at_which_a_search_may_have_given_up_is_not_trusted():
    for square in (0.0, FLOOR, math.nextafter(SAFE_MAGNITUDE**2, math.inf), math.inf):
        assert not is_trusted(square)


@plain_index(LEAF)
def test_a_site_just_past_the_factor_is_not_returned():
    """The query is in the box of a leaf whose sites are at 1. The nearest is in the next, just within 1/(1 + eps)."""
    epsilons = (0, Fraction(1, 2**40), Fraction(1, 100), Fraction(1, 2), 1)
    for eps, unit in itertools.product(epsilons, (2.0**-600, 2.0**-300, 1.0, 2.0**300, 2.0**450)):
        near = float(1 / Fraction(1 + eps)) * (1 - 2.0**-51)
        sites = [[9.0, 9.0], *(np.array([[0, 2], [0, 4], [-near, 3]]) * unit), [-9 * unit, 3 * unit]]
        tree = bbd.BBDTree(np.array(sites), eps)
        assert_within((1 + eps) ** 2, sites, [[0, 3 * unit]], [tree.query([0, 3 * unit])[1]])


@plain_index(LEAF)
def test_the_rational_copy_skips_no_site_that_is_past_the_factor():
    for eps, unit in itertools.product((0, Fraction(1, 100), Fraction(1, 2), 1, 9), (2.0**-150, 1.0)):
        near = float(1 / Fraction(1 + min(eps, 1))) * (1 - 2.0**-51)
        tree = bbd.BBDTree([[x * unit, y * unit] for x, y in ((0, 2), (0, 4), (-near, 3), (-9, 3))], eps)
        found = tree._attempt(tree._one([0, 3 * unit]), np.arange(1), True, None)
        assert (found.sites[0], found.sure[0]) == (2, True)


@plain_index(LEAF)
def test_with_no_slack_ties_go_to_the_least_index():
    for q, sites in (([0, 0], [[3, 4], [-5, 0], [0, -5], [-4, 3]]), ([1, 1], [[1, 1], [1, 1], [0, 1], [1, 1]])):
        assert bbd.BBDTree(sites, 0).query(q)[1] == 0


@plain_index(LEAF)
def test_a_hint_is_within_twice_the_nearest_distance_at_any_eps():
    for eps, unit in itertools.product((0, 9), (1, Fraction(1, 2**600))):
        sites = [[9, 9], *([x * unit, y * unit] for x, y in ((0, 2), (0, 4), (TINY - Fraction(1, 2), 3), (-9, 3)))]
        assert bbd.BBDTree(sites, eps).hint([0, 3 * unit]) == (3, ((Fraction(1, 2) - TINY) * unit) ** 2)


@plain_index(LEAF)
def test_sites_or_queries_that_doubles_misplace_are_told_apart():
    """Near 1, all that differs by a few times TINY has one double."""
    blurred = [[0], [-7], [5], [-3], [9], *([1 + step * TINY] for step in (9, 1, 3))]
    assert bbd.BBDTree(blurred, 1).query([1])[1] == 6
    ulp = Fraction(1, 2**52)
    for offset in (Fraction(1, 2) - TINY, Fraction(1, 2) + TINY):
        tree = bbd.BBDTree([[1.0], [float(1 + ulp)], [-3.0]], 0)
        assert tree.query([1 + offset * ulp])[1] == round(offset)
    for sites, q in ((blurred, [float(1 + 2 * ulp)]), ([[1.0], [-3.0]], [1 + 2 * ulp + TINY])):
        assert not attempt(bbd.BBDTree(sites, 1), q).sure[0]


@plain_index(LEAF)
def test_input_errors_are_taken_from_doubles():
    """That kernel is never interpreted, so it would refuse rationals if it were compiled."""
    with mock.patch.object(bbd, "input_errors", wraps=bbd.input_errors) as input_errors:
        attempt(bbd.BBDTree([[1.0], [-3.0]], 1), [Fraction(1, 3)])
    assert input_errors.call_args.args[0].dtype == float


@plain_index(LEAF)
def test_ordinary_queries_are_answered_in_doubles():
    queries = [[x + 0.5, y] for x, y in itertools.product((-9, 0, 5), repeat=2)]
    for eps in (0, Fraction(1, 10**8), Fraction(1, 2)):
        tree = bbd.BBDTree(SITES, eps)
        assert_within((1 + eps) ** 2, SITES, queries, tree.query(queries)[1])
        assert not eps or attempt(tree, queries[0]).sure[0]
        assert tree._compiled.columns.dtype == float
        assert tree._rational_copy is None


@plain_index(LEAF)
def test_any_site_is_taken_only_for_a_query_so_remote_that_all_meet_the_factor():
    """The largest coordinate is the least of its box, or the greatest, and is in either child of the root."""
    eps = Fraction(1, 10)
    for sign, large in itertools.product((1, -1), ([[1000, 0]], [[0, 1000], [1, 1000], [2, 1000]])):
        sites = (sign * np.array([[-1, 0], [-2, 1], *large])).tolist()
        tree = bbd.BBDTree(sites, eps)
        queries = [[0, sign * 2**power] for power in range(24)] + [[sign * 2**power, 0] for power in range(24)]
        unsure = bbd.Attempt(np.zeros(len(queries), int), np.zeros(len(queries), bool))
        placed = tree._place(as_points(queries), 1)
        sure = tree._with_remote(unsure, placed, np.arange(len(queries)), mpq(eps)).sure
        assert sure[-1]
        for ranking in brute.ranked(sites, np.array(queries)[sure]):
            assert ranking[-1][0] <= (1 + eps) ** 2 * ranking[0][0]


@plain_index(LEAF)
def test_a_range_holds_each_site_within_r_and_none_beyond_2r():
    """Sites lie at r, and just beyond 2r, so closely that doubles cannot tell at the small units."""
    ring = [(1, 0), (0, -1), (Fraction(3, 5), Fraction(4, 5)), (0, 0), (Fraction(-1, 2), 0)]
    beyond = [(-2 - TINY, 0), (0, 2 + TINY), (2, TINY), (5, 5)]
    for centre, unit in ((0, Fraction(1, 8)), (0, 8), (0, Fraction(1, 2**600)), (1, Fraction(1, 2**55))):
        sites = [[centre + x * unit, y * unit] for x, y in ring + beyond] + [[-99 * i, 99] for i in range(12)]
        tree = bbd.BBDTree(sites, 1)
        assert tree.range_query([centre, 0], unit).indices.tolist() == list(range(len(ring)))
        assert (tree._rational_copy is None) == (unit > 0.1)
    assert tree.range_query([centre, 0], 0).indices.tolist() == [ring.index((0, 0))]


@plain_index(LEAF)
def test_a_radius_whose_square_underflows_is_not_left_to_doubles():
    for r in (2.0**-600, 2.0**-420, 2.0**600):
        assert bbd.BBDTree([[1.0], [r], [-2.5 * r]], 1).range_query([0], r).indices.tolist() == [0, 1][r < 1 :]


@plain_index(LEAF)
def test_a_range_is_shared_out_among_cells_that_are_not_empty():
    tree = bbd.BBDTree(SITES, 1)
    for q, r in itertools.product(SITES[:4], (1, 3, 6)):
        answer = tree.range_query(q, r)
        squares = [brute.squared(p, q) for p in SITES]
        assert all(len(cell.indices) for cell in answer.cells)
        assert all(squares[i] <= 4 * r * r for i in answer.indices)
        assert sum(squares[i] <= r * r for i in set(answer.indices)) == sum(square <= r * r for square in squares)
        leaves = [cell for cell in answer.visited if cell.verdict == "tested"]
        assert len(answer.visited) + len(leaves) <= answer.cost <= len(answer.visited) + LEAF * len(leaves)
    assert bbd.BBDTree([[-5, 0], [5, 0]], 1).range_query([0, 0], 1).cells == ()  # in the leaf's box, but near no site
    assert tree.range_query([99, 99], 1).indices.tolist() == []
    assert bbd.BBDTree(np.zeros((0, 2)), 1).range_query([0, 0], 1) == ((), 0)


@plain_index(LEAF)
def test_a_cell_holds_just_its_sites_in_the_callers_coordinates():
    lopsided = [*SITES, [-100, 1]]
    for sites in (lopsided, [[-x, y] for x, y in lopsided], [[f"{10**20 + x}.1", f"{y}.3"] for x, y in SITES]):
        tree = bbd.BBDTree(sites, 1)
        shown = [tree._cell(tree._compiled.cells, node, 0) for node in range(tree.nodes)]
        assert any(cell.hole for cell in shown)
        for outer, hole, _, indices in shown:
            assert not indices.flags.writeable
            for i, p in enumerate(brute.rows(sites)):
                within = all(low <= x <= high for low, x, high in zip(outer.low, p, outer.high, strict=True))
                assert within or i not in indices
                if not tree._sites.frame.origin:
                    assert (i in indices) == (inside(outer, p) and not (hole and inside(hole, p)))


@plain_index(LEAF)
def test_the_depth_is_that_of_the_deepest_leaf():
    def depth_below(node):
        child = tree._compiled.cells.links[node, CHILD]
        return 1 + max(depth_below(child), depth_below(child + 1)) if child else 0

    for n in range(1, len(SITES)):
        tree = bbd.BBDTree(SITES[:n], 1)
        assert tree.depth == depth_below(0)
    empty = bbd.BBDTree(np.zeros((0, 2)), 1)
    assert (empty.depth, empty.nodes) == (0, 0)
