"""Indices in each form that libraries return, and their places in the true lists."""

import itertools

import numpy as np
import pytest

from exactann.oracle import indices
from exactann.oracle.indices import ITSELF, OUTSIDER, PADDING, REPEAT, SKIPPED, STRAY
from exactann.points.ragged import Ragged
from tests.support.refusals import is_refused

NONE_SKIPPED = np.zeros(0, bool)


def lists_of(rows):
    return Ragged(np.cumsum([0, *map(len, rows)]), np.array(list(itertools.chain(*rows)), np.int64))


def rows_in(lists):
    return [lists.row(i).tolist() for i in range(len(lists.starts) - 1)]


def objects(*rows):
    array = np.empty(len(rows), object)
    array[:] = rows
    return array


def place_of(answer, cell, truth, n, itself, skipped):
    index = answer[cell]
    if index not in range(n):
        return PADDING if index in (-1, n, 2**32 - 1) else STRAY
    if index == itself:
        return ITSELF
    if index in skipped:
        return SKIPPED
    if index in answer[:cell]:
        return REPEAT
    return truth.index(index) if index in truth else OUTSIDER


@pytest.mark.interpreted
def test_each_index_is_found_in_its_true_list():
    rng = np.random.default_rng(0)
    for n, skipped, longest in ((3, [], 2), (12, [5], 6), (400, [], 40)):
        symbols = [*rng.permutation(n)[:60].tolist(), 0, 1, -1, -2, n, n + 1, 2**32 - 1, 2**32, 2**32 - 2]
        answers = [rng.choice(symbols, rng.integers(0, 2 * longest)).tolist() for _ in range(20)]
        truths = [rng.permutation(n)[: rng.integers(0, longest)].tolist() for _ in answers]
        selves = rng.integers(0, n + 1, len(answers))
        mask = np.isin(np.arange(n), skipped) if skipped else NONE_SKIPPED
        places, omitted = indices.match(lists_of(answers), lists_of(truths), n, selves, mask)
        expected = [
            [place_of(answer, cell, truth, n, itself, skipped) for cell in range(len(answer))]
            for answer, truth, itself in zip(answers, truths, selves, strict=True)
        ]
        assert places.tolist() == list(itertools.chain(*expected))
        is_omitted = [
            rank not in found for found, row in zip(expected, truths, strict=True) for rank in range(len(row))
        ]
        assert omitted.tolist() == is_omitted


@pytest.mark.interpreted
def test_the_table_has_room_for_a_row_of_any_length():
    for returned, true in itertools.product((0, 1, 2, 3, 6, 11), repeat=2):
        answer, truth = lists_of([range(20, 20 + returned)]), lists_of([range(true)])
        places, omitted = indices.match(answer, truth, 99, np.array([99]), NONE_SKIPPED)
        assert places.tolist() == [OUTSIDER] * returned
        assert omitted.all()


@pytest.mark.interpreted
def test_indices_that_share_a_slot_are_told_apart():
    """Each table is small, so some of these meet in one slot."""
    for known in (0, 1):
        rows = [[known, other] for other in range(2, 60)]
        places, _ = indices.match(lists_of(rows), lists_of(rows), 99, np.full(len(rows), 99), NONE_SKIPPED)
        assert places.tolist() == [0, 1] * len(rows)


@pytest.mark.interpreted
def test_lists_are_cut_and_searched():
    rows = [[4], [], [5, 6], [7], []]
    lists = lists_of(rows)
    assert lists.rows_of(np.arange(4)).tolist() == [0, 2, 2, 3]
    for first, last in itertools.combinations_with_replacement(range(6), 2):
        between = lists.between(first, last)
        assert rows_in(between) == rows[first:last]
        assert between.indices.tolist() == list(itertools.chain(*rows[first:last]))
    assert rows_in(Ragged.of_table(np.arange(6).reshape(3, 2))) == [[0, 1], [2, 3], [4, 5]]


@pytest.mark.interpreted
def test_a_table_has_a_row_for_each_query():
    def table(given, shape):
        return indices.as_table(given, shape).tolist()

    assert table([1, 2], (2,)) == table([[1], [2]], (2,)) == table(np.array([1, 2], object), (2,)) == [[1], [2]]
    assert table([[1, 2]], (1, 2)) == table([[[1], [2]]], (1, 2)) == [[1], [2]]
    assert table([1, 2], ()) == table([[1, 2]], ()) == table([[1, 2]], (1,)) == [[1, 2]]
    assert table(3, ()) == [[3]]
    assert table(np.array([[1, 2]], object), (1,)) == table(objects([1, 2]), (1,)) == [[1, 2]]
    assert table(np.array([[2**64 - 1]], np.uint64), (1,)) == [[-1]]
    assert table([], (0,)) == table(objects(), (0,)) == []


@pytest.mark.interpreted
def test_short_rows_are_padded():
    for rows in ([[1, 2], [3]], ((1, 2), (3,)), objects(np.array([1, 2]), np.array([3]))):
        [full, short] = indices.as_table(rows, (2,)).tolist()
        assert (full, short) == ([1, 2], [3, -1])


@pytest.mark.interpreted
def test_a_table_of_another_shape_or_type_is_refused():
    wrong = [([1, 2], (3,)), ([[1], [2]], ()), ([[[1]]], ()), ([[[1]]], (1,)), ([[[1]], [[2]]], (2,)), ([1.0], (1,))]
    wrong += [([[[1], [2], [3]], [[4]]], (2, 2)), ([{1, 2}, {3, 4}], (2,)), (np.array(3, object), (1,))]
    wrong += [([[1, 2], [3]], ()), ([[[1], [2]], [[3]]], (2, 2)), (3, (1,)), (np.ones((2, 0, 1), int), (2,))]
    assert all(is_refused(indices.as_table, *arguments) for arguments in wrong)


@pytest.mark.interpreted
def test_lists_come_in_the_shape_of_the_queries():
    rows = [[1, 2], [], [3], [4]]
    assert rows_in(indices.as_lists(rows, (4,))) == rows
    assert rows_in(indices.as_lists([rows[:2], rows[2:]], (2, 2))) == rows
    assert rows_in(indices.as_lists([[rows[:2], rows[2:]]], (1, 2, 2))) == rows
    assert rows_in(indices.as_lists(list(map(np.array, rows)), (4,))) == rows  # the empty one holds floats
    assert rows_in(indices.as_lists([np.array([]), np.array([])], (2,))) == [[], []]
    assert rows_in(indices.as_lists([{1}, {2}], (2,))) == [[1], [2]]
    assert rows_in(indices.as_lists([], (0,))) == []
    assert rows_in(indices.as_lists([1, 2], ())) == [[1, 2]]
    assert all(is_refused(indices.as_lists, wrong, (2,)) for wrong in ([[1]], [1, 2], [[[1]], [[2]]]))


@pytest.mark.interpreted
def test_starts_must_rise_through_one_flat_list():
    assert rows_in(indices.from_starts([0, 2, 2, 3], [5, 6, 7], 3)) == [[5, 6], [], [7]]
    for starts in ([0, 2, 3], [1, 2, 2, 3], [0, 1, 2, 2], [0, 2, 1, 3]):
        assert is_refused(indices.from_starts, starts, [5, 6, 7], 3)
    assert is_refused(indices.from_starts, [0, 1], [[5]], 1)
