import numpy as np
import pytest

import exactann as ea
from exactann.checker import verify
from exactann.graphs import repair
from tests.graphs import brute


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


def test_a_step_past_eps_is_refused():
    with pytest.raises(ValueError, match="larger than eps"):
        ea.repair_lists(np.eye(6), [[]] * 6, 1, step=2)
