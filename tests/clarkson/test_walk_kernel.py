"""The walk moves just where a site is nearer by more than 1 + step, and floats say so only where they can tell."""

import itertools
import math

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.clarkson import walk, walk_kernel
from exactann.clarkson.skiplist import SkipList
from exactann.metrics.answer import Answer
from exactann.points.cloud import Cloud, Copies
from exactann.points.convert import as_points
from exactann.points.frame import IDENTITY
from exactann.points.ragged import Ragged
from tests.brute import rows, squared
from tests.clarkson.reference import beats

pytestmark = pytest.mark.usefixtures("kernels")

HALF = mpq(1, 2)


def cloud(points):
    return Cloud.of(as_points(points), IDENTITY)


def true_moves(points, levels, step, q):
    """Each (level, site, move) of the walk. `levels` has a dict of lists for each, from the bottom up."""
    s, moves = min(levels[-1]), []
    for level in reversed(range(len(levels))):
        while better := [t for t in levels[level][s] if beats(q, points[s], points[t], step)]:
            nearest = min(better, key=lambda t: (squared(q, points[t]), t))
            moves.append((level, s, nearest))
            s = nearest
        moves.append((level, s, None))
    return moves


def left_open(points, levels, step, queries):
    """Check every step in rationals and every end that the kernel gives, and count the queries that it leaves."""
    lists = Ragged.of([level[s] for s in range(len(points)) for level in levels if s in level])
    heights = np.array([sum(s in level for level in levels) for s in range(len(points))])
    graph = SkipList.checked(heights, lists.starts, lists.indices)
    walker = walk.Walk(cloud(points), Copies.of(as_points(points)), graph, mpq(step))
    m, sites = len(queries), rows(points)
    answer, asked = Answer(np.empty(1 + m), np.empty(1 + m, np.intp)), cloud([points[0], *queries])
    walk_kernel.answer_queries(*walker._arguments, asked.floats, answer, False, 1, 1 + m)
    for q, found in zip(rows(queries), answer.indices[1:], strict=True):
        moves = true_moves(sites, levels, step, q)
        assert [(scan.level, scan.site, scan.move) for scan in walker.scans(list(map(mpq, q)))] == moves
        end = moves[-1][1] if step else min(range(len(sites)), key=lambda t: squared(q, sites[t]))
        assert found in (end, walk_kernel.UNSETTLED)
    return np.count_nonzero(answer.indices[1:] == walk_kernel.UNSETTLED)


def complete(n):
    return [{s: [t for t in range(n) if t != s] for s in range(n)}]


def star(*members):
    """One level, on which only point 0 has a list."""
    return [{0: list(members)} | {t: [] for t in members}]


def test_floats_settle_a_clear_walk_at_any_scale_and_place(kernels, monkeypatch):
    if kernels == "interpreted":
        monkeypatch.setattr(walk_kernel, "_scan_exactly", None)
    rng = np.random.default_rng(0)
    levels = [{s: [t for t in range(8) if (s + t) % 3 and t != s] for s in range(8)}, {0: [5], 5: [0, 2], 2: []}]
    for scale, far in ((1, 0), (2.0**-600, 0), (2.0**600, 0), (2.0**22, 2.0**100)):
        points, queries = (np.column_stack([scale * rng.random((8, 2)), np.full(8, far)]) for _ in range(2))
        assert left_open(points, levels, mpq(1, 8), queries) == left_open(points, complete(8), 0, queries) == 0


def test_a_gain_of_just_the_factor_is_no_move():
    around = [[math.nextafter(3, 0)], [3], [math.nextafter(3, 4)]]
    assert left_open([[0], [5]], star(1), HALF, around) == left_open([[0], [6]], complete(2), 0, around) == 0


def test_rounding_decides_no_move():
    for step, angle, miss in itertools.product((HALF, mpq(1, 3)), np.linspace(0, 3, 8), (0, 1e-8, -1e-8)):
        q = [0.1, 0.7]
        points = [[q[0] + float(1 + step) + miss, q[1]], [q[0] + math.cos(angle), q[1] + math.sin(angle)]]
        assert left_open(points, star(1), step, [q]) == 0


def test_the_nearest_member_is_taken_and_ties_go_to_the_least_index():
    for members in itertools.permutations((1, 2, 3)):
        for last in ([0, 5], [2.0**-30, 5], [0, math.nextafter(5, 0)]):
            assert left_open([[20, 20], [3, 4], [-4, 3], last], star(*members), HALF, [[0, 0]]) == 0


def test_a_near_tie_is_seen_in_any_two_blocks_and_lanes():
    """The entries are one long list, so the directory skips some. Each query is all but midway between two of them."""
    rng = np.random.default_rng(1)
    points = np.vstack([[0, 0], rng.normal(size=(60, 2)) * 2.0 ** rng.integers(-3, 4, (60, 1))])
    nearest = np.argsort(((points[:, None] - points) ** 2).sum(axis=2))[:, 1]
    queries = (points + points[nearest]) / 2 + rng.normal(size=points.shape) * 1e-12
    assert left_open(points, star(*range(1, 61)), mpq(1, 4), queries) == 0


def test_a_tie_is_seen_between_the_same_lane_of_two_blocks():
    between = [[0, -8 - k / 2] for k in range(7)]
    for tied in itertools.permutations(([0, 7], [0, 13])):
        assert left_open([[0, 0], *tied, *between], star(*range(1, 10)), HALF, [[0, 10]]) == 0


def test_no_block_is_skipped_that_holds_a_move():
    """At this step, a move is between 2 and 18 along the axis. It is last in its block, or else first."""
    for length, others in ((2.001, [*np.linspace(1, 1.9, 7), 2.002]), (17.999, np.linspace(1, 17, 8))):
        points = [[0, 0], [length, 0], *([-x, 0] for x in others)]
        assert left_open(points, star(*range(1, 10)), mpq(1, 4), [[10, 0]]) == 0


def test_a_tie_on_one_level_leads_to_the_list_on_the_next():
    for first, members in (([5, 0], [0, 2]), ([5, 0], [2, 0]), ([0, 1], [3, 2])):  # point 0 ties, or is not listed
        points = [first, [20, 20], [-4, 3], [3, 4], [-20, 20]]
        levels = [{0: [], 1: members, 2: [], 3: [], 4: []}, {1: [4], 4: []}]
        assert left_open(points, levels, HALF, [[0, 0]]) == 0


def test_the_exact_walk_goes_round_a_cell_to_its_least_corner():
    circle = [[5, 0], [4, 3], [3, 4], [0, 5], [-3, 4], [-5, 0], [0, -5]]
    for turn in range(7):
        names = np.roll([1, 5, 4, 0, 6, 3, 2], turn).tolist()
        ring = {names[i]: [names[i - 1], names[(i + 1) % 7]] for i in range(7)}
        points = [circle[names.index(s)] for s in range(7)]
        assert left_open(points, [ring, {1: []}], 0, [[0, 0]]) == 0


def test_lengths_beyond_the_range_of_float32_decide_nothing():
    for odd in (2.0**-140, 2.0**-70, 2.0**-51, 2.0**59, 2.0**61, 2.0**130, 2.0**600, 1.7e308):
        points = [[0], [odd], [1], [3], [-2], [-odd]]
        queries = [[odd * share] for share in (0, 0.25, 0.5, 0.6, 0.75, -1)] + [[0.75]]
        assert left_open(points, complete(6), 0, queries) == 0
        assert left_open(points, complete(6), HALF, queries) == 0 or odd > 2.0**500
    left_open([[2.0**-100], [2.0**-540]], star(1), 2**450, [[0], [2.0**-540]])  # the step magnifies underflow
    left_open([[0], [2]], star(1), mpq(1, 2**1100), [[1], [math.nextafter(1, 2)]])


def test_coordinates_that_doubles_blur_decide_nothing():
    for big, step in itertools.product((2**53, 2**33), (0, HALF)):  # from the first on, doubles are 2 apart
        for third in (mpq(1, 4), mpq(1, 3)):  # two doubles hold the first, and not the second
            left_open([[big], [big + 6], [big + 4]], complete(3), step, [[big + k * third] for k in range(0, 24, 2)])
            points = [[big + 3 * third], [big + 13 * third], [big + 11 * third]]
            left_open(points, complete(3), step, [[big], [big + 2], [big + 4]])
    left_open([[2**53 + 500], [2**53 + HALF]], star(1), 1000, [[2**53]])  # the step magnifies the blur


def test_a_tie_that_double_doubles_cannot_see_is_left_open():
    third, hair = mpq(1, 3), mpq(1, 2**200)
    for shift, step in itertools.product((-hair, 0, hair), (0, HALF)):
        assert left_open([[9], [third], [shift - third]], complete(3), step, [[0]]) == 1
