import math
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.checker import verify_containment
from exactann.clarkson import formulas
from exactann.clarkson.containment import single_rival
from exactann.clarkson.containment.polytope import WORK
from exactann.clarkson.containment.prover import Prover
from exactann.clarkson.lists.reweight import reweight
from exactann.clarkson.lists.slices import cells, sliced, slices
from exactann.clarkson.sites import Sites
from exactann.clarkson.verdict import check_containment
from exactann.points.convert import as_points
from tests.checker.parsed import records_of


def prover_of(points, eps="1/2"):
    return Prover(Sites(as_points(points), np.arange(len(points))), mpq(eps), mpq(eps) / 2)


def circle(n):
    """A site at the centre of n others."""
    angles = np.arange(n) * 2 * np.pi / n
    return np.vstack([[0, 0], np.round(1e6 * np.column_stack([np.cos(angles), np.sin(angles)]))]).astype(int)


def assert_valid(points, kept, eps, path):
    check_containment(points[0], points[kept], points, eps).certificate.save(path)
    assert verify_containment(points[0], points[kept], points, path).eps == Fraction(eps)


def test_reweighting_succeeds_with_a_small_sample_and_within_its_rounds(tmp_path):
    points = np.random.default_rng(0).normal(size=(5000, 2))
    proof, guesses = reweight(prover_of(points), 0, np.random.default_rng(0))
    assert len(proof.kept) <= guesses[-1].sample <= len(points) / 15
    assert [guess.c for guess in guesses] == [2**k for k in range(len(guesses))] and len(guesses) > 1
    assert 0 < guesses[-1].doublings <= guesses[-1].bound <= 5.2 * guesses[-1].c * math.log(len(points))
    assert all(guess.doublings == guess.bound + 1 for guess in guesses[:-1])  # each was proved too small
    assert len(prover_of(points).grow(0).kept) > guesses[-2].c
    assert_valid(points, proof.kept, "1/2", tmp_path / "p")


def test_reweighting_keeps_all_where_a_sample_would_be_as_large():
    proof, guesses = reweight(prover_of(circle(6)), 0, np.random.default_rng(0))
    assert (proof.kept, guesses) == ([1, 2, 3, 4, 5, 6], [])


def test_greedy_work_does_not_grow_like_a_scan():
    """Count the vertices that are made, and the sites that are tested against them."""
    work = []
    for n in (1000, 100_000):
        prover = prover_of(np.vstack([[0.5, 0.5], np.random.default_rng(1).random((n, 2))]))
        prover.grow(0)
        work.append(prover._compiled._polytope.counts[WORK])
    assert work[1] < 3 * work[0] < 10_000


@pytest.mark.parametrize("eps", ["1/2", "3"])
def test_slices_meet_their_bounds(eps, tmp_path):
    points = circle(600)
    site = prover_of(points, eps).site(0)
    parts = list(slices(site, exactly=False))
    span = formulas.slice_span(mpq(10**12 - 10**7), mpq(10**12 + 10**7), site.weight)
    assert len(parts) <= 1 + math.log(span, formulas.slice_ratio(site.weight, site.step_weight))
    assert all(len(part.kept) <= part.bound < part.candidates for part in parts)
    kept = sliced(prover_of(points, eps), 0).kept
    assert set(kept) < set().union(*(part.kept for part in parts))
    assert len(kept) < 1.5 * len(prover_of(points, eps).grow(0).kept)
    assert_valid(points, kept, eps, tmp_path / "p")


@pytest.mark.parametrize("supports", [lambda *_: None, lambda *_: [0]], ids=["fails", "lies"])
def test_slices_fall_back_on_exact_projections(supports, monkeypatch, tmp_path):
    points, asked = circle(100), []
    monkeypatch.setattr(single_rival, "supports", lambda *arguments: asked.append(1) or supports(*arguments))
    assert_valid(points, sliced(prover_of(points), 0).kept, "1/2", tmp_path / "p")
    assert asked


def test_cells_are_the_fewest_allowed():
    assert [cells(2, mpq(1), mpq(8, x)) for x in (1, 2, 100, 101)] == [1, 2, 10, 11]
    assert cells(1, mpq(1), mpq(1)) == 1


def test_a_tiny_eps_does_not_tile_the_surface_with_tangents(tmp_path):
    points = np.random.default_rng(3).random((300, 2))
    proof = prover_of(points, "1/100000").grow(0)
    assert len(proof.fan.tangents) < 200
    assert_valid(points, proof.kept, "1/100000", tmp_path / "p")
    assert len(records_of(tmp_path / "p")[0].cover.tangents) < 200
