"""The walk moves just where a site is nearer by more than 1 + step, and floats say so only where they can tell."""

import itertools
import math
import sys

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.arithmetic.bounds import pruning_slack
from exactann.clarkson import walk
from exactann.clarkson.skiplist import SkipList
from exactann.clarkson.walk import SliceLists
from exactann.points.cloud import Cloud
from exactann.points.convert import as_points
from exactann.points.frame import Frame
from exactann.points.ragged import Ragged
from tests.brute import rows, squared
from tests.clarkson.reference import beats

HALF = mpq(1, 2)


def cloud(points, unit=1):
    return Cloud.of(as_points(points), Frame((), mpq(unit)))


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


def walk_over(points, levels, step, sliced=False, unit=1):
    lists = Ragged.of([level[s] for s in range(len(points)) for level in levels if s in level])
    heights = np.array([sum(s in level for level in levels) for s in range(len(points))])
    return walk.Walk(cloud(points, unit), SkipList.checked(heights, lists.starts, lists.indices), mpq(step), sliced)


def left_to_rationals(points, levels, step, queries, sliced=False, unit=1):
    """Check every step and every end, and count the queries that floats did not settle."""
    walker = walk_over(points, levels, step, sliced, unit)
    expected = [true_moves(rows(points), levels, step, q) for q in rows(queries)]
    for q, moves in zip(rows(queries), expected, strict=True):
        assert [(scan.level, scan.site, scan.move) for scan in walker.scans(list(map(mpq, q)))] == moves
    asked, scans = [], walker.scans
    walker.scans = lambda q: asked.append(q) or scans(q)
    ends = walker.ends(cloud([points[0], *queries], unit), 1, 1 + len(queries))
    assert ends.tolist() == [moves[-1][1] for moves in expected]
    return len(asked)


def star(*members):
    """One level, on which only point 0 has a list."""
    return [{0: list(members)} | {t: [] for t in members}]


@pytest.mark.interpreted
def test_floats_settle_a_clear_walk_at_any_scale_and_place():
    rng = np.random.default_rng(0)
    levels = [{s: [t for t in range(8) if (s + t) % 3 and t != s] for s in range(8)}, {0: [5], 5: [0, 2], 2: []}]
    for scale, far in ((1, 0), (2.0**-40, 0), (2.0**22, 2.0**100)):
        points, queries = (np.column_stack([scale * rng.random((8, 2)), np.full(8, far)]) for _ in range(2))
        for step, sliced in ((0, False), (mpq(1, 8), False), (mpq(1, 8), True)):
            assert left_to_rationals(points, levels, step, queries, sliced) == 0


@pytest.mark.interpreted
def test_a_gain_of_just_the_factor_is_no_move():
    around = [[math.nextafter(3, 0)], [3], [math.nextafter(3, 4)]]
    for sliced in (False, True):
        left_to_rationals([[0], [5]], star(1), HALF, around, sliced)
    assert left_to_rationals([[0], [6]], star(1), 0, around) == 0


@pytest.mark.interpreted
def test_rounding_decides_no_move():
    for step, angle in itertools.product((HALF, mpq(1, 3)), np.linspace(0, 3, 12)):
        q = [0.1, 0.7]
        ratio = float(1 + step)
        points = [[q[0] + ratio, q[1]], [q[0] + math.cos(angle), q[1] + math.sin(angle)]]
        left_to_rationals(points, star(1), step, [q])


@pytest.mark.interpreted
def test_the_nearest_member_is_taken_and_ties_go_to_the_least_index():
    for members in itertools.permutations((1, 2, 3)):
        for last in ([0, 5], [2.0**-30, 5], [0, math.nextafter(5, 0)]):
            points = [[20, 20], [3, 4], [-4, 3], last]
            assert left_to_rationals(points, star(*members), HALF, [[0, 0]]) == 0


@pytest.mark.interpreted
def test_a_tie_on_one_level_leads_to_the_list_on_the_next():
    for first, members in (([5, 0], [0, 2]), ([5, 0], [2, 0]), ([0, 1], [3, 2])):  # point 0 ties, or is not listed
        points = [first, [20, 20], [-4, 3], [3, 4], [-20, 20]]
        levels = [{0: [], 1: members, 2: [], 3: [], 4: []}, {1: [4], 4: []}]
        assert left_to_rationals(points, levels, 0, [[0, 0]]) == 0


@pytest.mark.interpreted
def test_a_query_that_floats_give_up_on_reads_no_other_list():
    assert left_to_rationals([[0], [5], [3], [9]], [{0: [1], 1: [], 2: [], 3: [2]}], HALF, [[3]]) == 1


@pytest.mark.interpreted
def test_squares_that_underflow_or_overflow_decide_nothing():
    for scale in (2.0**-600, 2.0**600):
        points, queries = scale * np.array([[0], [5], [4]]), scale * np.array([[1], [2], [3], [4.5], [5]])
        for step, sliced in ((0, False), (HALF, False), (HALF, True)):
            left_to_rationals(points, star(1, 2), step, queries, sliced)
    left_to_rationals([[2.0**-100], [2.0**-540]], star(1), 2**450, [[0], [2.0**-540]])  # the step magnifies underflow


@pytest.mark.interpreted
def test_coordinates_that_doubles_blur_decide_nothing():
    big = 2**53  # doubles are 2 apart from here on
    for step, sliced in ((0, False), (HALF, False), (HALF, True)):
        for third in (mpq(1, 4), mpq(1, 3)):  # two doubles hold the first, and not the second
            blurred = [[big + k * third] for k in range(0, 24, 2)]
            left_to_rationals([[big], [big + 6], [big + 4]], star(1, 2), step, blurred, sliced)
            points = [[big + 3 * third], [big + 13 * third], [big + 11 * third]]
            left_to_rationals(points, star(1, 2), step, [[big], [big + 2], [big + 4]], sliced)
    left_to_rationals([[big + 500], [big + HALF]], star(1), 1000, [[big]])  # the step magnifies the blur


@pytest.mark.interpreted
def test_a_tie_that_wide_floats_cannot_see_is_left_to_rationals():
    third, hair = mpq(1, 3), mpq(1, 2**200)
    for members in ((1, 2), (2, 1)):
        for shift in (-hair, 0, hair):
            left_to_rationals([[9], [third], [shift - third]], star(*members), 0, [[0]])
            left_to_rationals([[third], [9], [shift - third]], star(*members), 0, [[0]])


@pytest.mark.interpreted
def test_a_sliced_walk_reads_only_the_sites_that_matter_in_any_unit():
    points = [[0], *([4**k] for k in range(6))]
    queries = [[0], *([mpq(x * 4**k, 8)] for k in range(6) for x in (6, 8, 11, 22))]
    for unit in (1, 8):
        left_to_rationals(points, star(*range(1, 7)), HALF, queries, sliced=True, unit=unit)
    walker = walk_over(points, star(*range(1, 7)), HALF, sliced=True)
    assert [next(walker.scans([mpq(x)])).tested for x in (0, 24, 10**6)] == [0, 1, 0]


@pytest.mark.interpreted
def test_a_slice_is_chosen_only_if_the_true_height_is_in_it():
    exponents = np.arange(-1100, 1100)
    slices = SliceLists(None, exponents[:1], np.array([0, len(exponents)]), np.column_stack([exponents, exponents]))
    graph, whole = walk._Graph(None, np.array([7, 9]), None, slices, 0, 0), (7, 9)
    rounding, underflow = mpq(3, 2**53), mpq(1, 2**1075)
    edges = [0.0, 2.0**-1074, math.nextafter(4, 0), 4.0, math.nextafter(4, 5), 4.1, 7.9, sys.float_info.max]
    for here, input_error in itertools.product(edges, (0.0, 0.1)):
        run = walk._run(graph, 0, here, input_error, pruning_slack(1))
        blur = rounding * here + underflow + 2 * mpq(input_error) * mpq(math.sqrt(here))
        assert run == whole or mpq(2) ** int(run[0]) <= mpq(here) - blur < mpq(here) + blur < mpq(2) ** int(run[0] + 1)
    assert walk._run(graph, 0, math.inf, 0.0, pruning_slack(1)) == whole
    assert walk._run(graph, 0, 4.1, 0.0, pruning_slack(1)) == (2, 2)
