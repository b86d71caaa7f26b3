"""A small call gives the exact answer, or declines."""

import math
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest

from exactann.metrics.euclidean import EUCLIDEAN
from exactann.runtime.jit import always_compile
from exactann.search.kdtree import knn_single, small_calls
from exactann.search.kdtree.store import SiteStore
from exactann.search.sites import Numbering
from tests.support.trees import cloud_of

POINTS = [[3.0, 4.0], [0.0, 2.0], [6.0, 8.0]]
ORIGIN = np.zeros(2)


def asking(kind, points=POINTS, skipped=0):
    sites = SiteStore(cloud_of(points), Numbering(np.empty(0, int), skipped))
    way = kind(EUCLIDEAN, sites.tree)

    def ask(x, size, exclude=None):
        found = way.answer(sites, np.array(x, float), size, exclude)
        return [np.asarray(part).tolist() for part in found] if isinstance(found, tuple) else found

    return ask


def test_only_numbers_that_doubles_hold_are_plain():
    for plain in (np.array([0.1]), np.array([0.1], np.float32), np.array([2**32 - 1], np.uint32), [0.1], (0.1,)):
        doubles = small_calls.plain_doubles(plain)
        assert doubles.dtype == np.float64 and doubles.tolist() == [float(plain[0])]
    for other in (
        np.array([2**53 + 1]),
        [2**53 + 1],
        [0.5, Fraction(1, 3)],
        ["0.1"],
        0.5,
        np.ma.array([0.5], mask=True),
    ):
        assert small_calls.plain_doubles(other).shape == (0, 0, 0)


@pytest.mark.interpreted
@always_compile()
def test_the_nearest_come_in_the_shape_that_was_asked_for():
    for skipped in (0, 5):
        nearest, (a, b, c) = asking(small_calls.SmallNearest, skipped=skipped), np.arange(3) + skipped
        assert nearest(ORIGIN, 1) == [2, b]
        assert nearest(ORIGIN, 3) == [[2, 5, 10], [b, a, c]]
        assert nearest([ORIGIN, [6, 7]], 1) == [[2, 1], [b, c]]
        assert nearest([ORIGIN], 2) == [[[2, 5]], [[b, a]]]
    assert asking(small_calls.SmallNearest)(ORIGIN, 3, exclude=np.array([False, True, False])) == [
        [5, 10, math.inf],
        [0, 2, 3],
    ]


@pytest.mark.interpreted
@always_compile()
def test_the_nearest_are_exact_across_leaves_and_for_inexact_sites():
    assert asking(small_calls.SmallNearest, [[-5.0 - i / 64] for i in range(32)] + [[4.0 + i / 8] for i in range(32)])(
        [0], 1
    ) == [4, 32]
    u, step = Fraction(1, 2**53), Fraction(1, 2**80)
    assert asking(small_calls.SmallNearest, [[1 + u + step], [1 - u - 2 * step]])([1], 1) == [u + step, 0]


@pytest.mark.interpreted
@always_compile()
def test_what_the_kernel_cannot_answer_is_declined():
    nearest = asking(small_calls.SmallNearest)
    for x, k in ((ORIGIN, 0), (ORIGIN, 4), ([0], 1), ([[0]], 1), (np.zeros((1, 2, 2)), 1), ([math.nan, 0], 1)):
        assert nearest(x, k) is None
    assert nearest(np.zeros((small_calls.MOST_QUERIES + 1, 2)), 1) is None
    with mock.patch.object(knn_single, "WORK_PER_CALL", 1):
        assert nearest([ORIGIN, ORIGIN], 1) is None


@pytest.mark.interpreted
@always_compile()
def test_a_ball_is_given_only_if_nothing_is_in_doubt():
    ball = asking(small_calls.SmallBall)
    assert [ball(ORIGIN, radius) for radius in (0, 3, 6.5)] == [[], [1], [0, 1]]
    assert ball([6, 7], 2) == [2] and ball(ORIGIN, 6, exclude=np.array([False, True, False])) == [0]
    for x, radius in (
        (ORIGIN, 5),
        (ORIGIN, -1),
        (ORIGIN, -0.5),
        (ORIGIN, 2**53 + 1),
        (ORIGIN, "3"),
        ([0], 3),
        ([math.nan, 0], 3),
    ):
        assert ball(x, radius) is None
    with mock.patch.object(small_calls, "_BALL_CAPACITY", 33):
        assert asking(small_calls.SmallBall)(ORIGIN, 99) is None
