"""A site is dropped only when k others certainly come before it, or when it is certainly outside the ball."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from exactann.runtime.gemm16 import GROUP
from exactann.search.scan import filters


@pytest.mark.interpreted
def test_a_heap_has_the_kth_least_bound_on_top():
    rng = np.random.default_rng(0)
    for k in (1, 2, 5, 257, 258):
        heaps, offered = np.full((1, k), math.inf), [math.inf] * k
        for bound in [*rng.integers(0, 3 * k, 2 * k + 9).tolist(), math.nan]:
            assert filters._offer(heaps, 0, bound) == (bound < offered[-1])
            if bound < offered[-1]:
                offered = sorted([*offered[:-1], bound])
            assert heaps[0, 0] == offered[-1]
        assert sorted(heaps[0]) == offered


def considering(fine, earlier_copies=0):
    """For k = 2, a function that takes in a site with a score and an interval; and the bounds that it keeps."""
    bounds = filters.NearestBounds.under(np.full(1 + GROUP, math.inf), 2, keeps_pairs=fine)
    sites = SimpleNamespace(radii=[2.0], rows=None, earlier_copies=[earlier_copies])
    queries = SimpleNamespace(square_margins=[1.0], cross_margins=[3.0], rows=None)  # so the margin is 10

    def consider(score, low, high):
        form = SimpleNamespace(interval=lambda *_: (low, high))
        return bounds.consider(form, sites, 0, queries, 0, score)

    return consider, bounds


@pytest.mark.interpreted
def test_the_threshold_is_the_kth_score_and_its_margin():
    consider, bounds = considering(fine=False)
    for score, threshold in ((5, math.inf), (1, 15), (7, 15), (2, 12)):
        assert not consider(score, 0, 0)[0]
        assert bounds.thresholds[0] == threshold


@pytest.mark.interpreted
def test_a_site_is_dropped_only_behind_k_upper_bounds():
    consider, _ = considering(fine=True)
    assert consider(0, 1, 1) == consider(0, 1, 1) == (True, -math.inf)  # clear enough to go unmeasured
    for low, high, kept in ((1, 2, True), (5, 6, True), (6, 6, False), (7, 8, False), (5, 9, True), (3, 4, True)):
        assert consider(0, low, high) == (kept, low)
    assert consider(0, math.nan, math.nan)[0]
    for _ in range(20):
        assert consider(0, 4, 4) == (False, 4)
    assert consider(-1, 4, 4) == (False, 4)  # after so many close calls, even a clear site is measured


@pytest.mark.interpreted
def test_a_site_is_dropped_behind_k_copies():
    assert [considering(True, copies)[0](0, 1, 1)[0] for copies in (1, 2)] == [True, False]


@pytest.mark.interpreted
def test_a_site_is_dropped_only_if_it_is_past_the_ball():
    bounds, nothing = filters.BallBounds(None, [5.0]), SimpleNamespace(rows=None)
    for low, kept in ((4, True), (5, True), (6, False), (math.nan, True)):
        form = SimpleNamespace(interval=lambda *_, low=low: (low, 7))
        assert bounds.consider(form, nothing, 0, nothing, 0, 0) == (kept, 7)
