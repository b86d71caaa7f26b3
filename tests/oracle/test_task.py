"""What an audit asks about named pairs: exact ties, and how far direct evaluation may shift each value."""

import numpy as np

from exactann.metrics.base import EvaluationError
from exactann.oracle.task import Task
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
