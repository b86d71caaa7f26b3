"""What an audit asks about named pairs, and indices in each form that libraries return."""

import itertools

import numpy as np
import pytest

from exactann.metrics.base import EvaluationError
from exactann.oracle.task import Task, as_lists, as_table, from_starts
from exactann.points.ragged import Ragged
from tests.support.effort import in_rationals


def test_only_exactly_equal_distances_tie():
    task = Task.of([[3, 4], [5, 0], [5, 2.0**-40]], [[0, 0], [4, 2]], "euclidean", None, None)
    rows, left, right = np.array([(0, 0, 1), (0, 1, 2), (0, 2, 1), (1, 1, 0), (1, 2, 0)]).T
    with in_rationals():
        assert task.tied(rows, left, right).tolist() == [True, False, False, True, False]
        assert task.tied(rows[:0], left[:0], right[:0]).tolist() == []


def test_each_pair_has_its_own_shift_unless_it_overflows():
    task = Task.of([[2], [3], [2**1100]], [[5]], "inner_product", None, None)
    rows, indices = np.zeros(3, int), np.arange(3)
    by_pair = EvaluationError(shift=0.5, pair_shift=lambda sites, queries, _: (sites * queries)[:, 0])
    assert task.shifts(by_pair, rows, indices, None).tolist() == [10.5, 15.5, 0]
    assert task.shifts(EvaluationError(shift=0.5), rows, indices, None).tolist() == [0.5] * 3


def rows_in(lists):
    return [lists.row(i).tolist() for i in range(len(lists.starts) - 1)]


def objects(*rows):
    array = np.empty(len(rows), object)
    array[:] = rows
    return array


@pytest.mark.interpreted
def test_lists_are_cut_and_searched():
    rows = [[4], [], [5, 6], [7], []]
    lists = Ragged.of(rows)
    assert lists.rows_of(np.arange(4)).tolist() == [0, 2, 2, 3]
    for first, last in itertools.combinations_with_replacement(range(6), 2):
        between = lists.between(first, last)
        assert rows_in(between) == rows[first:last]
        assert between.indices.tolist() == list(itertools.chain(*rows[first:last]))
    assert rows_in(Ragged.of_table(np.arange(6).reshape(3, 2))) == [[0, 1], [2, 3], [4, 5]]


@pytest.mark.interpreted
def test_a_table_has_a_row_for_each_query():
    def table(given, shape):
        return as_table(given, shape).tolist()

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
        [full, short] = as_table(rows, (2,)).tolist()
        assert (full, short) == ([1, 2], [3, -1])


@pytest.mark.interpreted
def test_a_table_of_another_shape_or_type_is_refused():
    wrong = [([1, 2], (3,)), ([[1], [2]], ()), ([[[1]]], ()), ([[[1]]], (1,)), ([[[1]], [[2]]], (2,)), ([1.0], (1,))]
    wrong += [([[[1], [2], [3]], [[4]]], (2, 2)), ([{1, 2}, {3, 4}], (2,)), (np.array(3, object), (1,))]
    wrong += [([[1, 2], [3]], ()), ([[[1], [2]], [[3]]], (2, 2)), (3, (1,)), (np.ones((2, 0, 1), int), (2,))]
    for arguments in wrong:
        with pytest.raises(ValueError):
            as_table(*arguments)


@pytest.mark.interpreted
def test_lists_come_in_the_shape_of_the_queries():
    rows = [[1, 2], [], [3], [4]]
    assert rows_in(as_lists(rows, (4,))) == rows
    assert rows_in(as_lists([rows[:2], rows[2:]], (2, 2))) == rows
    assert rows_in(as_lists([[rows[:2], rows[2:]]], (1, 2, 2))) == rows
    assert rows_in(as_lists(list(map(np.array, rows)), (4,))) == rows  # the empty one holds floats
    assert rows_in(as_lists([np.array([]), np.array([])], (2,))) == [[], []]
    assert rows_in(as_lists([{1}, {2}], (2,))) == [[1], [2]]
    assert rows_in(as_lists([], (0,))) == []
    assert rows_in(as_lists([1, 2], ())) == [[1, 2]]
    for wrong in ([[1]], [1, 2], [[[1]], [[2]]]):
        with pytest.raises(ValueError):
            as_lists(wrong, (2,))


@pytest.mark.interpreted
def test_starts_must_rise_through_one_flat_list():
    assert rows_in(from_starts([0, 2, 2, 3], [5, 6, 7], 3)) == [[5, 6], [], [7]]
    for starts in ([0, 2, 3], [1, 2, 2, 3], [0, 1, 2, 2], [0, 2, 1, 3]):
        with pytest.raises(ValueError):
            from_starts(starts, [5, 6, 7], 3)
    with pytest.raises(ValueError):
        from_starts([0, 1], [[5]], 1)
