"""What an audit states of a graph is true: who is stuck, and the bounds on its eps. A repaired graph is right."""

import itertools
import math
from unittest import mock

import numpy as np
from gmpy2 import mpq

from exactann.clarkson import certify
from exactann.clarkson.containment import all_pairs, prover
from exactann.clarkson.verdict import Verdict
from exactann.graphs import audit, repair
from exactann.runtime.executor import Executor
from tests.brute import exact, rows, squared
from tests.clarkson.covers import covering_of, open_pairs
from tests.clarkson.reference import fails_at
from tests.clarkson.stuck import HAIR, HALF, graph_of, uncompiled

ALONE = Executor(workers=1, max_seconds=math.inf)


def worst_ratio(points, lists):
    """The greatest |t−b|²/|s−b|², with the best t for each pair."""
    points = rows(points)
    return max(
        min(squared(points[t], b) for t in members if points[t] != s) / squared(s, b)
        for s, members in zip(points, lists, strict=True)
        for b in points
        if b != s
    )


@uncompiled()
def test_reach_counts_who_is_stuck_and_understates_the_reachability_by_a_hair():
    line, chain = [[0], [1], [3], [10], [10]], [[1], [0, 2], [1, 3], [2], [2]]
    graphs = [(line, chain), (line, [[1], [0], [1, 3], [2], [2]]), (line, [[3], [2], [3], [0], [0]])]
    graphs += [([[0], [2], [1]], [[1], [2], [0, 1]]), ([[0], [1], [1000], [999], [30]], [[4], [4], [3], [2], [0, 2]])]
    graphs += [([[0], [1], [1 + 2.0**-40]], [[1], [0, 2], [0, 1]])]  # every move all but arrives
    for (points, lists), tile in itertools.product(graphs, (1, 256)):
        with mock.patch.object(all_pairs, "_TILE_WITH_BOX", tile):
            found = audit.navigability(covering_of(points, lists))
        stuck = open_pairs(points, lists, None, 0)
        assert found.stuck.tolist() == [sum(s == site for s, _ in stuck) for site in range(len(points))]
        assert found.dead_end in (stuck or {None})
        assert 1 - 1e-8 < exact(found.reachability) ** 2 * worst_ratio(points, lists) < 1
    assert audit.navigability(covering_of([[0], [1]], [[1], [0]])).reachability == math.inf
    assert audit.navigability(covering_of([[0], [1]], [[1], []])).reachability == 0


def line_with_least_eps(eps):
    """The list of point 0 skips the rival at 10, and is stuck up to halfway to its entry. The others are complete."""
    halfway = 10 * (1 + eps) / mpq(2 + eps)
    return [[0], [2 * halfway], [10]], [[1], [0, 2], [0, 1]]


def check_bounds(found, points, lists, eps):
    assert found.low <= eps <= found.high
    if found.low:
        worst, below = found.worst, found.low - HAIR
        kept = [points[t] for t in lists[worst.site]]
        assert fails_at(worst.witness, points[worst.site], kept, points[worst.better], below, worst.step)


@uncompiled()
def test_bisection_brackets_the_least_eps_closely():
    for eps, sample in ((0, 200), (mpq(1, 300), 200), (mpq(1, 10), 200), (mpq(7, 3), 1), (mpq(1234567, 1000), 200)):
        points, lists = line_with_least_eps(eps) if eps else ([[0], [1]], [[1], [0]])
        with mock.patch.object(audit, "_SAMPLE", sample):
            found = audit.by_bisection(graph_of(points, lists), mpq(0), ALONE)
        check_bounds(found, points, lists, eps)
        assert 1 + found.high <= mpq(101, 100) * (1 + found.low)
        assert found.high == 0 or eps


@uncompiled()
def test_one_multiplier_and_a_hard_query_bracket_the_least_eps():
    for eps in (mpq(1), 1 + HAIR, mpq(7, 3), mpq(1, 300), mpq(2**60), 0):
        points, lists = line_with_least_eps(eps) if eps else ([[0], [1]], [[1], [0]])
        found = audit.by_one_multiplier(graph_of(points, lists), covering_of(points, lists), mpq(0))
        check_bounds(found, points, lists, eps)
        assert not open_pairs(points, lists, found.high, 0)
        assert eps > 3 or 1 + found.high <= mpq(101, 100) * (1 + found.low)  # on a line, both are sharp


@uncompiled()
def test_a_graph_with_no_rivals_is_right_at_eps_0():
    assert audit.by_bisection(graph_of(np.zeros((0, 1)), []), mpq(0), ALONE) == (0, 0, None)
    assert audit.by_one_multiplier(graph_of([[0]], [[]]), covering_of([[0]], []), mpq(0)) == (0, 0, None)


@uncompiled()
def test_the_low_bound_comes_from_the_worst_query():
    graph, nothing = graph_of([[0], [12]], [[], []]), audit.EpsBounds(mpq(0), mpq(9), None)
    failures = {q: Verdict(0, 0, witness=(q,), site=0, better=1) for q in (6 + HAIR, 8, 9)}  # at eps up to 0, 1 and 2
    for order in itertools.permutations(failures.values()):
        assert audit._raised(graph, nothing, order) == (2, 9, failures[9])
    assert audit._raised(graph, nothing, [failures[6 + HAIR]]) == (0, 9, failures[6 + HAIR])


def test_short_numbers_are_fine_enough_for_a_bisection_to_close():
    for value in (mpq(100001, 100000) * 2**k for k in range(0, 300, 7)):
        low, high = (audit._shortened(value, rounded) for rounded in (math.floor, math.ceil))
        assert low <= value <= high
        assert (high / low) ** 4 < audit.CLOSENESS


@uncompiled()
def test_a_site_that_is_stuck_at_a_stored_point_fails_at_every_eps():
    points, lists = [[1], [1], [0], [5]], [[2], [2], [0], [0]]
    found = audit.unbounded(graph_of(points, lists), mpq(0), 1, 3)
    assert (found.low, found.high) == (math.inf, math.inf)
    assert (found.worst.site, found.worst.better, found.worst.witness) == (1, 3, (5,))


def check_repair(points, lists, eps, step):
    repaired = repair.repair_lists(points, lists, eps, step=step, workers=1)
    for s, (old, new) in enumerate(zip(lists, repaired, strict=True)):
        assert new[: len(old)] == old
        assert all(points[t] != points[s] for t in new[len(old) :])
    if eps is None:
        assert not open_pairs(points, repaired, None, step)
    elif open_pairs(points, repaired, eps, step):
        assert not certify.Judge(graph_of(points, repaired), mpq(eps), mpq(step), ALONE).failures()
    return repaired


@uncompiled()
def test_a_repaired_graph_keeps_its_edges_and_is_right():
    places, lists = [0, 4, 3, 2, 0, -1, 9], [[4], [0, 2, 6], [], [5], [1], [0], [1]]
    for d, eps, step in ((1, None, 0), (1, None, HALF), (5, 1, 0), (5, HALF, HALF)):
        points = [[x, *[0] * (d - 1)] for x in places]
        with mock.patch.object(prover, "find_multipliers", side_effect=AssertionError("a program for each pair")):
            check_repair(points, lists, eps, step)
        with mock.patch.multiple(repair, _BATCH_PAIRS=5, _CANDIDATES=1, _SOLVER_SECONDS=0):
            check_repair(points, lists, eps, step)
    assert check_repair([[0], [1], [5]], [[1], [0], [1]], HALF, 0) == [[1], [0, 2], [1]]
    navigable = [[1], [0, 2], [1]]  # for the greedy walk, which is the default, and not at any large step
    for options in ({}, {"step": None}):
        assert repair.repair_lists([[0], [1], [5]], navigable, **options) == navigable
    assert repair.repair_lists(np.zeros((0, 2)), []) == []


@uncompiled()
def test_a_step_larger_than_eps_is_refused():
    with np.testing.assert_raises_regex(ValueError, "larger than eps"):
        repair.repair_lists([[0] * 5, [1] * 5], [[], []], HALF, step=HALF + HAIR, workers=1)
