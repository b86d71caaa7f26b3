"""A pair is called covered just when some entry meets the rule, even at equality, and no box hides one that is not."""

import itertools
import math
from unittest import mock

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.clarkson.containment import all_pairs
from exactann.points.convert import as_points
from tests.brute import rows, squared
from tests.clarkson.covers import covering_of, covers, open_pairs
from tests.clarkson.stuck import HAIR, HALF


def checked_table(points):
    distances, exact, everyone = all_pairs.DistanceTable(as_points(points)), rows(points), np.arange(len(points))
    table, error = distances.table(everyone, everyone), mpq(all_pairs.ERROR)
    for i, j in itertools.product(everyone, repeat=2):
        assert distances.square(i, j) == squared(exact[i], exact[j])
        square = distances.square(i, j) / distances._unit_square
        assert (1 - error) ** 2 * square <= mpq(table[i, j]) ** 2 <= (1 + error) ** 2 * square
    assert np.array_equal(distances.between(everyone, everyone[::-1]), table[everyone, everyone[::-1]])
    return distances, table


def rule_of(eps, step):
    return all_pairs.CoveringRule(None if eps is None else mpq(eps), mpq(step))


def check(points, lists, eps, step):
    graph, rule, sites = covering_of(points, lists), rule_of(eps, step), np.arange(len(lists))
    expected, exact = open_pairs(points, lists, eps, step), rows(points)
    found = [pair for tile in graph.open_pairs(rule, sites) for pair in zip(*tile, strict=True)]
    assert sorted(found) == sorted(expected)
    counts = [sum(s == site for s, _ in expected) for site in range(len(points))]
    assert graph.open_counts(rule, sites).tolist() == counts
    for tile, cover in graph.sweep_covers(lambda *both: both, rule, sites, "covering"):
        for (i, s), (j, b) in itertools.product(enumerate(tile.sites), enumerate(tile.rivals)):
            if hint := cover.entries[i, j]:
                assert hint > 0
                assert covers(exact[s], exact[lists[s][hint - 1]], exact[b], eps, step)
            else:
                assert (s, b) in expected or exact[s] == exact[b]


def is_kept(site, entry, low, high, ratio=1.0, error=0.0):
    floats, lists = np.array([site, entry], float), (np.array([0, 1]), np.array([1]))
    box = np.array(low, float), np.array(high, float)
    return all_pairs._near_box(floats, np.array([0]), *lists, *box, ratio, error)[0]


@pytest.mark.interpreted
def test_entries_are_near_at_every_scale():
    for scale in (1, 2.0**-20, 2.0**-530, 2.0**-600, 2.0**520):
        checked_table([[1, 1], [0, 0], [0.3 * scale, 0.7 * scale], [0, 0], [-0.9 * scale, 0], [2.0**-900, 0]])
    checked_table([[1, 0], [1, 2.0**-600]])


@pytest.mark.interpreted
def test_entries_are_in_the_unit_of_the_frame():
    distances, table = checked_table([[mpq(k, 3)] for k in (0, 1, 2, 2**700)])
    assert mpq(table[0, 1]) ** 2 * distances._unit_square == mpq(1, 9)


@pytest.mark.interpreted
def test_entries_are_near_where_doubles_blur_the_points():
    for far in (2**60, 2**110):
        gaps = [far // 2**shift + far // 2**53 - 1 for shift in (55, 40, 23, 22, 21, 20, 19, 10)]
        checked_table([[0, 1], *([0, far + gap] for gap in (0, *gaps)), [0, -far], [0, -far - 1], [0, 2], [0, 3]])


@pytest.mark.interpreted
def test_a_distance_past_the_range_of_doubles_is_refused():
    for points in ([[1], [0], [2.0**-1070]], [[1], [1.7e308], [-1.7e308]]):
        with pytest.raises(ValueError, match="past the range"):
            checked_table(points)


@pytest.mark.interpreted
def test_entries_that_are_said_to_keep_order_do():
    cases = [[[0, 0], [2**k, 0], [2**k, 1]] for k in (3, 24, 26, 27)]  # the last two roots round to one double
    cases += [[[0, 0], [1, 0], [1, 2.0**-30]], [[0, 0], [2**60, 0], [2**60, 1], [2**60 + 1, 0], [1, 0], [2, 0]]]
    cases += [[[mpq(1, 2**300) + 1, 0], [1, 0], [3, 0], [0, 5]]]
    for points in cases:
        distances, table = checked_table(points)
        assert not distances.keeps_order or table[0, 1] < table[0, 2]
    assert checked_table(cases[0])[0].keeps_order


@pytest.mark.interpreted
def test_more_dimensions_than_the_error_allows_for_are_refused():
    most = all_pairs.MAX_DIMENSION
    with pytest.raises(ValueError, match="past the limit"):
        all_pairs.DistanceTable(as_points(np.zeros((1, most + 1))))
    assert all_pairs.DistanceTable(as_points(np.zeros((1, most)))).floats.shape == (1, most)


@pytest.mark.interpreted
def test_the_rule_is_exact_on_a_line():
    for eps, step in ((None, 0), (None, HALF), (1, 0), (1, HALF), (0, 0)):
        for b, t in itertools.product(range(-3, 7), (1, 2, 3, 6)):
            spare = mpq(abs(b)) / (1 + step) - abs(b - t)
            expected = spare > 0 if eps is None else spare >= mpq(t, 1 + eps)
            for unit in (1, mpq(1, 100)):
                assert rule_of(eps, step).holds(*(mpq(unit * x) ** 2 for x in (b, t, b - t))) == expected


@pytest.mark.interpreted
def test_pairs_are_judged_truly_among_ties_and_copies():
    points = [[0, 0], [4, 0], [3, 0], [2, 0], [0, 0], [2, 3], [6, 0], [-1, 0], [4, 0]]
    lists = [[4, 7, 1], [8, 0], [], [0, 4, 1], [0], [3]]
    for scale, (eps, step) in itertools.product((1, 2.0**-40), ((None, 0), (None, HALF), (1, 0), (1, HALF), (0, 0))):
        check(scale * np.array(points), lists, eps, step)


@pytest.mark.interpreted
def test_rationals_decide_where_floats_cannot():
    for shift, (b, eps, step) in itertools.product((-HAIR, 0, HAIR), ((2, None, 0), (3, 1, 0), (mpq(18, 5), 1, HALF))):
        for members in ([1], [3, 1], [1, 3], [4, 1], [3, 4, 1, 4]):  # floats cannot tell points 1 and 3 apart
            check([[0], [4], [b + shift], [4 + 4 * HAIR], [0]], [members], eps, step)


@pytest.mark.interpreted
def test_what_floats_surely_cover_is_covered():
    rule, rivals = rule_of(1, 0), np.array([2, 3 - 1e-12, 3, 3.1, 9])
    table = abs(rivals - 4)[None] * (1 - all_pairs.ERROR)
    found = all_pairs.surely_covered(rule, table, np.array([4 * (1 - all_pairs.ERROR)]), rivals * (1 + all_pairs.ERROR))
    assert found.tolist() == [[False, False, False, True, True]]


@pytest.mark.interpreted
def test_a_step_so_large_that_its_factor_could_underflow_is_refused():
    assert rule_of(None, 10**100).floats()[1] == 1e-100
    with pytest.raises(ValueError, match="1e100"):
        rule_of(None, 10**100 + 1).floats()


@pytest.mark.interpreted
def test_small_tiles_and_their_boxes_hide_no_pair():
    rng = np.random.default_rng(0)
    with mock.patch.multiple(all_pairs, _TILE=3, _TILE_WITH_BOX=2):
        for d, step in ((1, 0), (2, HALF), (5, 0)):
            check(rng.integers(0, 9, (7, d)), rng.integers(0, 7, (7, 2)).tolist(), None, step)
        check([[0], [4], [3], [2.5], [2.25], [2.125]], [[1]], 1, 0)  # the entry is nearer to each, but by too little


@pytest.mark.interpreted
def test_an_entry_at_the_site_s_own_place_is_no_help():
    graph = covering_of([[0], [0], [1]], [[1]])
    (costs,) = graph.sweep_covers(lambda _, cover: cover.costs, rule_of(1, 0), np.array([0]), "covering")
    assert (costs == math.inf).all()


@pytest.mark.interpreted
def test_a_box_hides_no_rival_that_doubles_blur():
    far = 2**60  # doubles are 256 apart from here on
    with mock.patch.object(all_pairs, "_TILE_WITH_BOX", 1):
        for step, (s, t, b) in ((0, (127, 641, 383)), (0, (127, 895, 385)), (1, (127, 1151, 641)), (HALF, (0, 5, 3))):
            check([[far + s], [far + t], [far + b], [0], [1], [2], [3]], [[1]], None, step)
        for step in (0, HALF, 1):  # on the edge of the rule, in each case
            check([[0], [2 + step], [1 + step]], [[1]], None, step)


@pytest.mark.interpreted
def test_a_box_allows_for_the_errors_of_both_points():
    top = 2**61 - 2**20  # here a high part may be nearly 512 from its coordinate
    highs, errors = np.array([top, top + 2304, top + 2048]), np.array([510, 510, -510])
    graph = covering_of([*(highs + errors)[:, None].tolist(), [0], [1], [2], [3]], [[1]])
    graph.distances.floats[:3, 0] = highs
    with mock.patch.object(all_pairs, "_TILE_WITH_BOX", 1):
        assert graph.open_counts(rule_of(None, 0), np.array([0]))[0] == 5  # all but the entry itself


@pytest.mark.interpreted
def test_a_box_is_left_out_only_if_all_of_it_is_covered():
    for low, high in itertools.combinations_with_replacement((-1, 2, 3, 5, 8, 9), 2):
        for ratio in (1.0, 0.5):
            is_covered = all(abs(x - 4) < ratio * abs(x) for x in (low, high))
            assert is_kept([0], [4], [low], [high], ratio) != is_covered
    assert is_kept([0], [4], [3], [3], error=1.0)
    small = 2.0**-40  # on the first axis, the entry may be that far from the box while the site is in it
    assert is_kept([0, 3.2 * small], [0, small], [0, 0], [0, 0], error=small)
    assert is_kept([0, 0], [1, 0], [0.5, 0], [0.5, 0])
    assert is_kept([0, 0], [2.0**-40, 0], [0, 0], [0, 0])


@pytest.mark.interpreted
def test_squares_out_of_range_leave_no_box_out():
    tiny, huge = math.sqrt(2.0**-1074), 1.3e154
    assert is_kept([0.8 * tiny, 0, 0], [0, 0.7 * tiny, 0.7 * tiny], [0] * 3, [0] * 3)  # 0.64 rounds up, and 0.49 down
    assert is_kept([1.1 * huge, 0, 0], [0, huge, huge], [0] * 3, [0] * 3)  # one square overflows
    assert is_kept([9e153] * 3 + [0] * 3, [0] * 3 + [9e153] * 3, [0] * 6, [0] * 6)  # a partial sum does
    assert is_kept([0], [4], [3], [1e200], ratio=0.99)  # both squares do, at the far end


@pytest.mark.interpreted
def test_the_hardest_rival_sets_the_least_eps():
    points = [[0], [4], [3], [9], [0], [-2], [-3]]
    for step, tile in itertools.product((0, mpq(1, 8)), (2, 64)):
        with mock.patch.object(all_pairs, "_TILE", tile):
            factors, rivals = covering_of(points, [[4, 1, 5], [2]]).hardest(mpq(step))
        for s, b in enumerate(rivals[:2]):
            gaps = [abs(points[b][0] - points[t][0]) for t in (s, *([1], [2])[s])]
            length = (4, 1)[s]
            assert math.isclose(factors[s], (gaps[0] / (1 + step) - gaps[1]) / length)
        assert rivals[:2].tolist() == [2, 3]
