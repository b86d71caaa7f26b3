"""Whichever way a list is judged, grown or pruned, the checker agrees with the result."""

import itertools
from unittest import mock

from gmpy2 import mpq

from exactann.clarkson.containment import prover
from tests.clarkson.reference import fails_at
from tests.clarkson.stuck import HAIR, HALF, LONG, exact_rows, is_contained, sites_of, uncompiled

LINE = [[0], [1], [3], [10], [-2], [-7]]
PADDED = [[*point, 0, 0, 0, 0] for point in LINE]  # too many dimensions for a fan


def prover_of(points, eps, step):
    return prover.Prover(sites_of(points), mpq(eps), mpq(step))


def is_right(kept, eps, step):
    """For the first point of the line."""
    return is_contained(LINE[0], [LINE[t] for t in kept], LINE[1:], eps, step)


@uncompiled()
def test_a_list_is_judged_by_a_fan_or_one_rival_at_a_time():
    for others in ([[20]], [[20], [30], [40], [50]]):
        for shift in (-HAIR, 0):  # at 3, the ball of the rival just fits
            assert is_contained([0], [[4]], [*others, [3 + shift], [4], [0]], 1, 0) == (shift == 0)
    assert is_contained([0], [], [[0]], 1, 0)
    assert not is_contained([0], [[0]], [[0], [1]], 1, 0)


@uncompiled()
def test_a_listed_site_is_a_rival_only_if_it_is_named_as_one():
    for step in (HALF, HALF + HAIR):
        assert is_contained([0], [[4]], [[4]], HALF, step) == (step == HALF)
        assert is_contained([0], [[4]], [], HALF, step)
    assert is_contained([0], [[4], [-1], [6], [12], [20]], [[8], [9], [10]], HALF, 1)


@uncompiled()
def test_what_a_fan_leaves_open_is_judged_by_itself():
    for last in (40, 42, 60):
        expected = not fails_at([mpq(41, 2) + 1], [0], [[1], [last]], [10], mpq(1, 10), mpq(1, 20))
        assert is_contained([0], [[1], [last]], [[10], [11], [12]], mpq(1, 10), mpq(1, 20)) == expected
    for shift in (-HAIR, 0):  # the one query 6 is stuck, which floats cannot show
        assert is_contained([0], [[2], [10 + shift]], [[5], [6], [7]], 1, HALF) == (shift < 0)


@uncompiled()
def test_rationals_take_over_from_doubles():
    assert is_contained([0, 0], [[LONG, 0], [0, LONG]], [[LONG, LONG], [5, 5], [6, 7]], 0, 0)


@uncompiled()
def test_grown_and_mended_lists_are_right():
    for points in (LINE, PADDED):
        judge = prover_of(points, HALF, HALF / 2)
        proof = judge.grow(0)
        assert is_right(proof.kept, HALF, HALF / 2)
        assert proof.fan is not None or sorted([*proof.kept, *proof.singles]) == [1, 2, 3, 4, 5]
        added = judge.additions(0, [3, 5])
        assert not {3, 5} & set(added)
        assert is_right([3, 5, *added], HALF, HALF / 2)
    assert prover_of(PADDED, HALF, 0).decide(0, [1, 4]).fan is None
    assert prover_of([[0]], 1, 0).grow(0).kept == []


@uncompiled()
def test_a_pruned_list_is_right_or_is_the_whole_pool():
    judge = prover_of(LINE, HALF, 0)
    assert sorted(judge.pruned(0, [5, 3, 2, 1, 4])) == [1, 4]
    assert judge.pruned(0, [2, 3, 5]) == [2, 3, 5]
    assert judge.pruned(0, [], [2]) == []


@uncompiled()
def test_the_facets_of_a_cell_leave_out_its_diagonals():
    square = exact_rows([[0, 0], [2, 2], [2, 0], [0, 2]])
    for points in ([square[0], *others] for others in itertools.permutations(square[1:], 3)):
        assert sorted(points[t] for t in prover_of(points, 0, 0).facets(0).kept) == [[0, 2], [2, 0]]
    grown = prover._grown
    with mock.patch.object(prover, "_grown", lambda c, i, given, gap: grown(c, i, given or [1, 2, 3], gap)):
        assert sorted(prover_of(square, 0, 0).facets(0).kept) == [2, 3]  # the diagonal is cut first, and stays
    assert prover_of([[0], [1]], 0, 0).facets(0).kept == [1]
    assert prover_of([[0]], 0, 0).facets(0).kept == []
    assert prover.has_fans(6, mpq(0))
