"""`Pairs` gives the exact order, signs and distances, with its filter or without."""

import itertools
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest

from exactann.metrics import pairs as pairs_module
from exactann.metrics.answer import blank_answer
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.pairs import Pairs
from exactann.metrics.radii import Lengths, Radii
from exactann.points.convert import as_points
from tests import brute
from tests.predicates.reference import sign

THIRD, TINY = Fraction(1, 3), Fraction(1, 3**90)
POINTS = [[1 + TINY], [2], [THIRD], [1], [-THIRD], [1 - TINY], [1], [-1]]
QUERIES = [[0], [8], [2 * THIRD]]
TRUTH = brute.ranked(POINTS, QUERIES)


def all_pairs():
    """With kernels and without."""
    for compiled in (True, False):
        pairs = Pairs.of(EUCLIDEAN, as_points(POINTS), as_points(QUERIES), *np.indices((3, len(POINTS))).reshape(2, -1))
        pairs.compiled = compiled
        yield pairs


def squares_of(pairs):
    sites, queries = brute.rows(POINTS), brute.rows(QUERIES)
    return [
        brute.squared(sites[index], queries[row])
        for row, index in zip(pairs.query_labels, pairs.site_labels, strict=True)
    ]


@pytest.mark.interpreted
def test_the_nearest_come_in_exact_order():
    for pairs, k in itertools.product(all_pairs(), (1, 4, 9)):
        answer = blank_answer(3, k, len(POINTS))
        pairs.write_nearest(answer)
        brute.assert_neighbours(answer, TRUTH, k, len(POINTS))
    for pairs in all_pairs():
        assert len(pairs.take(np.arange(0)).nearest(1)) == 0
        others = pairs.others()
        assert len(others) == len(pairs) - 3 and (others.query_labels != others.site_labels).all()


@pytest.mark.interpreted
def test_whole_lists_come_in_exact_order_or_in_order_of_label():
    for pairs, by_label in itertools.product(all_pairs(), (False, True)):
        lists = pairs.take(np.arange(len(pairs))[::-1].copy()).lists(by_label)
        wanted = [sorted(row, key=lambda pair: pair[1]) if by_label else row for row in TRUTH[::-1]]
        assert lists.tolist() == [[i for _, i in row] for row in wanted]
        assert all(map(brute.is_rounded_up, lists.distances, [square for row in wanted for square, _ in row]))
        assert pairs.take(np.arange(0)).lists(by_label).tolist() == []


@pytest.mark.interpreted
def test_two_pairs_or_a_pair_and_a_radius_are_compared_exactly():
    left, right = np.indices((8, 8)).reshape(2, -1)
    radii = [1, THIRD, 7 + TINY]
    for pairs in all_pairs():
        squares = squares_of(pairs)
        assert pairs.compare(left, right).tolist() == [
            sign(squares[a] - squares[b]) for a, b in zip(left, right, strict=True)
        ]
        given = Radii.of(radii, (3,))
        lengths = Lengths(given, EUCLIDEAN.lengths(given.column, pairs.sites)).take(np.array([0, 2, 1]))
        wanted = [
            sign(square - radii[(0, 2, 1)[row]] ** 2) for square, row in zip(squares, pairs.query_labels, strict=True)
        ]
        assert pairs.compare_radii(lengths, pairs.query_labels).tolist() == wanted


@pytest.mark.interpreted
def test_keys_are_exact_when_copies_share_them_and_when_they_come_in_pieces():
    pairs = next(all_pairs())
    for limit in (("_WORTH_GROUPING", 1), ("_RATIONALS_AT_ONCE", 5), ("_RATIONALS_AT_ONCE", 0)):
        with mock.patch.object(pairs_module, *limit):
            assert pairs.exact_keys(np.arange(len(pairs))) == squares_of(pairs)


@pytest.mark.interpreted
def test_every_distance_is_less_than_an_infinite_radius():
    radii = Radii.of(np.inf)
    for pairs in all_pairs():
        lengths = Lengths(radii, EUCLIDEAN.lengths(radii.column, pairs.sites))
        assert set(pairs.compare_radii(lengths, np.zeros(len(pairs), int))) == {-1}
