"""Reweighting ends with a right list, and gives up only a guess that is too small."""

import math
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.clarkson.containment.cutting_planes import ball_search
from exactann.clarkson.containment.sites import FailingQuery
from exactann.clarkson.lists import reweight as reweighting
from exactann.clarkson.lists.reweight import reweight
from tests.brute import rows, squared
from tests.clarkson.lists.cases import SITES, assert_valid, circle, prover_of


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


@pytest.mark.parametrize("name", SITES)
def test_a_reweighted_list_is_right_on_ties_and_at_any_spread(name, tmp_path):
    proof, guesses = reweight(prover_of(SITES[name]), 0, np.random.default_rng(0))
    assert len(proof.kept) <= guesses[-1].sample
    assert_valid(SITES[name], proof.kept, "1/2", tmp_path / "p")


@pytest.mark.parametrize("scale", [1, Fraction(1, 3), 1 + Fraction(1, 2**200)])
@pytest.mark.parametrize("far", [0, 2**70, 2**700])
def test_a_demand_is_just_the_sites_in_an_open_ball(scale, far):
    """At step 1/4, G(t) fails at (q, y) where |t − q|² < |q|² − 9y/25. Many sites lie on that circle."""
    grid = [[x * scale + far, y * scale] for x in range(12) for y in range(-6, 7)]
    points = [grid.pop(6), *grid, [-1, -1]]
    site = prover_of(points).site(0)
    search, unit = ball_search(site.sites.tree, np.empty(2)), site.sites.frame.unit
    for x, height in ((5, 0), (5, Fraction(175, 9)), (2**1100, 0)):
        failure = FailingQuery([mpq(x * scale) / unit, mpq(0)], 1, mpq(height * scale**2) / unit**2)
        square = (x * x - Fraction(9, 25) * (x * x + height)) * scale**2
        expected = [t for t, p in enumerate(rows(points)) if squared(p, [x * scale + far, 0]) < square]
        assert sorted(reweighting._demand(site, search, failure)) == expected


@pytest.mark.parametrize("n", [1, 2, 7, 8, 9])
def test_sites_are_drawn_in_proportion_to_their_weights(n, kernels):
    weights = reweighting._Weights(np.zeros(n, np.int64), np.zeros(n + 1), np.array([0.0, 0.0, n]))
    expected = np.ones(n, int)
    for sites in np.random.default_rng(n).integers(0, n, (9, 1)):
        reweighting._double_if_light(weights, sites, 1)
        expected[sites] *= 2 if 2 * expected[sites].sum() < expected.sum() else 1
        drawn = [reweighting._site_at(weights.sums, x + 0.5) for x in range(int(weights.tallies[-1]))]
        assert drawn == np.repeat(range(n), expected).tolist()


def test_the_first_demand_that_a_sample_misses_is_found(kernels):
    demands = reweighting._Demands(np.zeros(1, np.intp), np.empty(0, np.intp), np.empty((70, 0), np.uint32))
    for count in range(1, 67):
        demands = demands.extended(np.array([count - 1, 69]))
        assert reweighting._first_missed(demands, np.array([69])) == count
        assert reweighting._first_missed(demands, np.delete(np.arange(69), count // 2)) == count // 2


def test_the_convex_test_fails_at_a_point_over_the_surface_with_no_solver(monkeypatch):
    """This list is right on Ψ."""
    monkeypatch.setattr("exactann.clarkson.containment.prover.decide_one", None)
    prover = prover_of([[0], [1], [40], [10], [11], [12]], "1/10").convex_variant
    (q,), better, height = vars(prover.decide(0, [1, 2])).values()
    site, point = prover.site(0), np.array([q, q * q + height, 1])
    assert height > 0
    assert point @ site.h(better) < 0 <= min(point @ site.g(1), point @ site.g(2))
