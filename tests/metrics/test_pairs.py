"""`Pairs` gives the exact order, signs and distances, whether kernels go first or not."""

import itertools
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest

from exactann.metrics import pairs as pairs_module
from exactann.metrics.answer import Answer, Shortlist, blank_answer, first_k, leave_out_selves, run_starts
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.radii import Lengths, Radii
from exactann.points.convert import as_points
from tests import brute
from tests.predicates.reference import sign

THIRD, HAIR = Fraction(1, 3), Fraction(1, 3**90)
POINTS = [[1 + HAIR], [2], [THIRD], [1], [-THIRD], [1 - HAIR], [1], [-1]]
QUERIES = [[0], [8], [2 * THIRD]]
TRUTH = brute.ranked(POINTS, QUERIES)


def all_pairs():
    """With kernels and without."""
    for compiled in (True, False):
        pairs = EUCLIDEAN.pairs(as_points(POINTS), as_points(QUERIES), *np.indices((3, len(POINTS))).reshape(2, -1))
        pairs.compiled = compiled
        yield pairs


def squares_of(pairs):
    sites, queries = brute.rows(POINTS), brute.rows(QUERIES)
    return [brute.squared(sites[index], queries[row]) for row, index in zip(pairs.rows, pairs.indices, strict=True)]


@pytest.mark.interpreted
def test_the_nearest_come_in_exact_order():
    for pairs, k in itertools.product(all_pairs(), (1, 4, 9)):
        answer = blank_answer(3, k, len(POINTS))
        pairs.write_nearest(answer)
        brute.assert_neighbours(answer, TRUTH, k, len(POINTS))
    for pairs in all_pairs():
        assert len(pairs.take(np.arange(0)).nearest(1)) == 0
        others = pairs.others()
        assert len(others) == len(pairs) - 3 and (others.rows != others.indices).all()


@pytest.mark.interpreted
def test_two_pairs_or_a_pair_and_a_radius_are_compared_exactly():
    left, right = np.indices((8, 8)).reshape(2, -1)
    radii = [1, THIRD, 7 + HAIR]
    for pairs in all_pairs():
        squares = squares_of(pairs)
        assert pairs.compare(left, right).tolist() == [
            sign(squares[a] - squares[b]) for a, b in zip(left, right, strict=True)
        ]
        given = Radii.of(radii, (3,))
        lengths = Lengths(given, EUCLIDEAN.lengths(given.column, pairs.sites)).take(np.array([0, 2, 1]))
        wanted = [sign(square - radii[(0, 2, 1)[row]] ** 2) for square, row in zip(squares, pairs.rows, strict=True)]
        assert pairs.compare_radii(lengths, pairs.rows).tolist() == wanted


@pytest.mark.interpreted
def test_keys_are_exact_when_copies_share_them_and_when_they_come_in_pieces():
    pairs = next(all_pairs())
    for limit in (("_WORTH_GROUPING", 1), ("_RATIONALS_AT_ONCE", 5), ("_RATIONALS_AT_ONCE", 0)):
        with mock.patch.object(pairs_module, *limit):
            assert pairs.exact_keys(np.arange(len(pairs))) == squares_of(pairs)


def test_the_merge_asks_for_keys_only_where_equal_values_contest_a_place():
    rng = np.random.default_rng(0)
    for size, k in itertools.product((0, 1, 2, 3, 9, 30, 30), (1, 2, 5)):
        rows, keys, labels = rng.integers(0, 3, size), rng.integers(0, 12, size), rng.permutation(size)
        values = keys // 4 if size > 3 else np.zeros(size)
        exact_keys = mock.Mock(side_effect=keys.take)
        ranked = sorted(range(size), key=lambda i: (rows[i], keys[i], labels[i]))
        wanted = [i for _, run in itertools.groupby(ranked, rows.take) for i in list(run)[:k]]
        assert first_k(rows, values, labels, k, exact_keys).tolist() == wanted
        for (asked,), _ in exact_keys.call_args_list:
            for i in asked:
                rivals = np.flatnonzero((rows == rows[i]) & (values == values[i]))
                assert len(rivals) > 1 and set(rivals) & set(wanted)


def test_shortlists_are_joined_and_written():
    answer = blank_answer(2, 2, 9, short=True)
    Shortlist.joined([Shortlist(np.array([1, 1]), np.array([4, 3]), np.array([0.5, 1.0]))]).write(answer)
    assert answer.indices.tolist() == [[9, 9], [4, 3]] and answer.distances[1].tolist() == [0.5, 1]


def test_each_site_is_left_out_of_its_own_neighbours():
    indices = np.array([[0, 1, 2], [0, 1, 2], [0, 1, 2], [0, 1, 2], [4, 0, 1], [1, 5, 0]])
    others = leave_out_selves(Answer(indices / 2, indices))
    assert others.indices.tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1], [1, 0]]
    assert others.distances.tolist() == (others.indices / 2).tolist()


def test_runs_of_equal_rows_are_found():
    assert [run_starts(np.array(rows)).tolist() for rows in ([], [4], [4, 4, 1])] == [[0], [0, 1], [0, 2, 3]]
