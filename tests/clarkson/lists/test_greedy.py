"""The work and the proof of a greedy list stay small."""

import numpy as np

from exactann.clarkson.containment.polytope import WORK
from tests.checker.parsed import records_of
from tests.clarkson.lists.cases import assert_valid, prover_of


def test_greedy_work_does_not_grow_like_a_scan():
    """Count the vertices that are made, and the sites that are tested against them."""
    work = []
    for n in (1000, 100_000):
        prover = prover_of(np.vstack([[0.5, 0.5], np.random.default_rng(1).random((n, 2))]))
        prover.grow(0)
        work.append(prover._compiled._polytope.counts[WORK])
    assert work[1] < 3 * work[0] < 10_000


def test_a_tiny_eps_does_not_tile_the_surface_with_tangents(tmp_path):
    points = np.random.default_rng(3).random((300, 2))
    proof = prover_of(points, "1/100000").grow(0)
    assert len(proof.fan.tangents) < 200
    assert_valid(points, proof.kept, "1/100000", tmp_path / "p")
    assert len(records_of(tmp_path / "p")[0].cover.tangents) < 200
