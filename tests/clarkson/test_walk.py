"""Where a walk starts, how long it goes on, and that the kernel ends where the definition in rationals does."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

from exactann.clarkson import walk
from exactann.clarkson.delaunay_walk import DelaunayWalk
from exactann.clarkson.formulas import scan_bound
from exactann.clarkson.index import ClarksonIndex
from exactann.clarkson.walk import MOST_EXACT_SCANS, MOST_SCANS, Walk
from tests import brute, hard
from tests.clarkson.reference import beats
from tests.support.effort import in_rationals

RANDOM = np.random.default_rng(0)
LATTICE = np.indices((12, 12)).reshape(2, -1).T
SITES = {
    "uniform": RANDOM.random((150, 2)),
    "lattice": LATTICE,
    "decimals": [[f"{x / 10 + 500000:.1f}", f"{y / 10:.1f}"] for x, y in LATTICE],
    "thirds and sevenths": [[Fraction(int(x), 3) + Fraction(1, int(y) + 7), int(y)] for x, y in LATTICE[:80]],
    "clusters and an outlier": np.vstack([RANDOM.normal(size=(80, 2)) * 1e-6, RANDOM.random((20, 2)), [[1e25, 0]]]),
    "copies": np.vstack([LATTICE[:70], LATTICE[:70]])[::-1],
    "3-D": RANDOM.integers(0, 9, (90, 3)),
    "1-D": RANDOM.random((80, 1)),
}


def queries_for(points):
    """On sites, on bisectors, near both, and far away."""
    rng, floats = np.random.default_rng(1), np.array(brute.rows(points), float)
    a, b = floats[rng.integers(0, len(floats), (2, 12))]
    return np.vstack([a, (a + b) / 2, a + (b - a) * rng.random(a.shape), a + rng.normal(size=a.shape) * 1e9])


@pytest.mark.parametrize("name", SITES)
def test_an_exact_answer_does_not_depend_on_its_start(name, small_jobs):
    points, queries = SITES[name], queries_for(SITES[name])
    index, expected = DelaunayWalk(points), [order[0][1] for order in brute.ranked(points, queries)]
    for start in (None, 0, index.n - 1, np.arange(len(queries))):
        answer = index.query(queries, start=start)
        assert answer[1].tolist() == expected
    hard.assert_within(1, points, queries, answer)


@pytest.mark.parametrize("name", SITES)
def test_an_approximate_answer_depends_only_on_its_query_and_start(name):
    points, queries = SITES[name], queries_for(SITES[name])
    index, m = ClarksonIndex(points, "1/2", workers=1), len(queries)
    for starts in (None, np.arange(m)):
        answer, each = index.query(queries, start=starts), [None] * m if starts is None else starts
        hard.assert_within(index.squared_factor, points, queries, answer)
        assert [index.trace(q, s).steps[-1].site for q, s in zip(queries, each, strict=True)] == answer[1].tolist()
        assert [index.query(q, start=s) for q, s in zip(queries, each, strict=True)] == list(zip(*answer, strict=True))

        among_others = [*brute.rows(queries), [Fraction(1, 3)] * index.m]  # which makes the whole batch inexact
        found = index.query(among_others, start=None if starts is None else np.append(starts, 0))
        assert np.array_equal(np.array(found)[:, :-1], answer)
        with in_rationals():
            assert np.array_equal(
                index.query(queries.reshape(1, m, -1), start=starts if starts is None else [starts]),
                np.array(answer)[:, None],
            )


def test_a_query_on_the_side_of_a_cell_has_the_start_of_its_rounded_value():
    index = ClarksonIndex(SITES["uniform"], 10, workers=1)
    grid, queries = index._walk._grid, []
    for y in np.linspace(0, 1, 20):
        left, right = 0.4, 0.6
        while left < (middle := (left + right) / 2) < right:
            left, right = (middle, right) if grid.cell([middle, y]) == grid.cell([left, y]) else (left, middle)
        queries += [[Fraction(left) + Fraction(right - left) * Fraction(k, 3), y] for k in range(4)]
    traces = [index.trace(q) for q in queries]
    assert any(before.index != after.index for before, after in zip(traces[1::4], traces[2::4], strict=True))
    assert index.query(queries)[1].tolist() == [trace.steps[-1].site for trace in traces]


def test_ties_are_settled_in_compiled_code(monkeypatch):
    queries = np.indices((45, 45)).reshape(2, -1).T / 2 - 5
    exact, rough = DelaunayWalk(LATTICE), ClarksonIndex(LATTICE, "1/2", workers=1)
    monkeypatch.setattr(Walk, "_settle", None)
    squares = ((queries[:, None] - LATTICE) ** 2).sum(axis=2)
    for start in (None, 0):
        assert np.array_equal(exact.query(queries, 2, start=start)[1], squares.argmin(axis=1))
        found = rough.query(queries, 2, start=start)[1]
        assert (squares[np.arange(len(queries)), found] <= 2.25 * squares.min(axis=1)).all()


def test_walks_are_short_among_clusters_and_outliers():
    rng = np.random.default_rng(2)
    clusters = (rng.random((4, 1, 2)) + rng.normal(size=(4, 2000, 2)) * 1e-5).reshape(-1, 2)
    index = DelaunayWalk(np.vstack([clusters, [[1e30, 0], [-9999, -9999]]]))
    queries = clusters[::100] + rng.normal(size=(80, 2)) * 1e-6
    assert np.mean([len(index.trace(q).steps) for q in queries]) < 3


def test_a_long_exact_walk_is_finished_by_the_tree():
    index = DelaunayWalk(np.outer(np.arange(2000), [1, 1]))
    trace = index.trace([1999, 1999], start=0)
    assert [step.site for step in trace.steps] == [*range(MOST_EXACT_SCANS), 1999] and trace.index == 1999
    assert len(index.trace([1999, 1999]).steps) < MOST_EXACT_SCANS


@pytest.mark.parametrize("most_scans", [1, 3, MOST_SCANS])
def test_scans_are_logarithmic_from_any_start(most_scans, monkeypatch):
    monkeypatch.setattr(walk, "MOST_SCANS", most_scans)
    n = 2000
    index = ClarksonIndex(np.arange(n)[:, None], Fraction(1, 10**4), seed=5, workers=1)
    levels, lists, counts = index.levels, index.lists, []
    assert all(set(upper) <= set(lower) for lower, upper in pairwise(levels))
    for q in np.random.default_rng(3).integers(400, 2 * n, 40) / 2:
        distances = [abs(level - q) for level in levels]
        closer = [np.sum(here < min(above)) for here, above in pairwise([*distances, [np.inf]])]
        trace = index.trace([q], start=0)
        counts.append(len(trace.steps))
        assert len(trace.steps) <= most_scans + scan_bound(len(levels), closer)
        assert trace.cost == sum(1 + step.tested for step in trace.steps)
        assert all(step.level == len(levels) - 1 for step in trace.steps[most_scans:][:1])
        assert (trace.steps[-1].level, trace.steps[-1].site) == (0, trace.index)
        for step, then in pairwise(trace.steps[most_scans:]):
            following = (step.level - 1, step.site) if step.move is None else (step.level, step.move)
            assert (then.level, then.site) == following
            assert step.move is None or beats([q], [step.site], [step.move], index.step)
        assert not any(beats([q], [trace.index], [t], index.step) for t in lists[trace.index])
    assert np.mean(counts) < most_scans + 3 * np.log2(n) and (max(counts) > most_scans or most_scans == MOST_SCANS)


def test_a_scan_reads_no_more_as_the_spread_grows():
    def longest_list_and_scan(doublings):
        ring = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
        points = np.vstack([[[0, 0]], *(ring * 2.0**k for k in range(doublings))])
        index = ClarksonIndex(points, "1/2", workers=1)
        return len(index.lists[0]), max(index.trace(q * 1.2, start=0).steps[0].tested for q in points[::3])

    (short, few), (long, as_few) = longest_list_and_scan(20), longest_list_and_scan(45)
    assert long > 2 * short and max(few, as_few) <= 32
