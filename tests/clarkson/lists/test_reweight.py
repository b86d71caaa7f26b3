"""Reweighting ends with a right list, and gives up only a guess that is too small."""

import math

import numpy as np

from exactann.clarkson.lists.reweight import reweight
from tests.clarkson.lists.cases import assert_valid, circle, prover_of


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
