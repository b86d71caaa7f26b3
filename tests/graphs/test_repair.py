"""A repaired graph keeps its edges, gains few, and is right."""

import math
from unittest import mock

import numpy as np
import pytest
from gmpy2 import mpq

import exactann as ea
from exactann.checker import verify
from exactann.clarkson import certify
from exactann.clarkson.containment import prover
from exactann.graphs import repair
from exactann.runtime.executor import Executor
from tests.clarkson.covers import open_pairs
from tests.clarkson.stuck import HAIR, HALF, graph_of, uncompiled
from tests.graphs import brute

ALONE = Executor(workers=1, max_seconds=math.inf)


@pytest.mark.parametrize(
    ("d", "eps", "step"), [(2, "1/10", 0), (3, 1, "1/2"), (3, 0, 0), (7, 2, 0), (7, 1, 1), (8, 0, 0)]
)
@pytest.mark.parametrize("kind", ["lattice", "tenths", "fractions"])
def test_a_repaired_graph_keeps_its_edges_and_is_certified(kind, d, eps, step, tmp_path, monkeypatch):
    monkeypatch.setattr(repair, "_BATCH_PAIRS", 20)
    monkeypatch.setattr(repair, "_CANDIDATES", 2)
    points, lists = brute.graph(kind, 12, d, 3)
    repaired = ea.repair_lists(points, lists, eps, step=step)
    assert [row[: len(given)] for row, given in zip(repaired, lists, strict=True)] == lists
    ea.certify_lists(points, repaired, eps, step).certificate.save(tmp_path / "p")
    assert verify(points, tmp_path / "p", eps=eps, step=step).lists == repaired
    assert ea.repair_lists(points, repaired, eps, step=step) == repaired


def test_only_dead_ends_gain_edges_and_they_gain_few():
    points = np.random.default_rng(0).normal(size=(400, 12))
    lists = ea.knn(points, k=12)[1]
    stuck = ea.audit_graph(points, lists).stuck
    repaired = ea.repair_lists(points, lists)
    added = np.array([len(row) - 12 for row in repaired])
    assert np.array_equal(added > 0, stuck > 0) and added.sum() < stuck.sum()
    assert max(map(len, ea.repair_lists(points, [[]] * 400))) < 40
    assert ea.audit_graph(points, repaired).navigable and repaired == ea.repair_lists(points, lists, workers=1)


def test_a_list_that_needs_two_multipliers_is_left_alone(tmp_path):
    points = np.pad([[0, 0], [24, 7], [24, -7], [25, 0]], ((0, 0), (0, 4)))
    lists = [[1, 2], [0, 2, 3], [0, 1, 3], [0, 1, 2]]
    assert ea.repair_lists(points, lists, "1/10") == lists
    ea.certify_lists(points, lists, "1/10", 0).certificate.save(tmp_path / "p")
    assert verify(points, tmp_path / "p").lists == lists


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
    with pytest.raises(ValueError, match="larger than eps"):
        repair.repair_lists([[0] * 5, [1] * 5], [[], []], HALF, step=HALF + HAIR, workers=1)
