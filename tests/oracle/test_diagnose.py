"""Likely causes of a failed audit."""

import itertools
import math

import numpy as np
import pytest

from exactann.oracle import diagnose
from exactann.oracle.task import Task
from tests.support.effort import in_rationals


def look_doubled(sites, queries, indices, given):
    with in_rationals():
        return diagnose.look_doubled(Task.of(sites, queries, "cosine", None, None), np.array(indices), np.array(given))


@pytest.mark.interpreted
def test_distances_look_doubled_if_more_are_right_when_halved():
    true = 0.4
    for doubled, plain in itertools.product(range(3), repeat=2):
        given = [[2 * true]] * doubled + [[true]] * plain + [[7.0]]
        assert look_doubled([[3, 4]], [[1, 0]] * len(given), [[0]] * len(given), given) == (doubled > plain)
    assert look_doubled([[3, 4]], [[1, 0]] * 3, [[0]] * 3, [[2 * true], [2 * true], [true]])


@pytest.mark.interpreted
def test_small_distances_tell_unless_rounding_could_double_them():
    assert look_doubled([[100, 1]], [[1, 0]], [[0]], [[2 - 200 / math.hypot(100, 1)]])
    assert not look_doubled([[10**4, 1]], [[1, 0]], [[0]], [[2 - 2e4 / math.hypot(10**4, 1)]])


@pytest.mark.interpreted
def test_padding_and_zero_vectors_do_not_tell():
    sites = [[3, 4], [0, 0], [0, 1]]
    assert look_doubled(sites, [[1, 0], [0, 0]], [[0, 1, 3, -1], [0] * 4], [[0.8, 1, 1, 1], [1] * 4])
