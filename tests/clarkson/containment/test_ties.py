"""The machine code of the whole containment test, on input that is all ties."""

import random
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
import sympy
from gmpy2 import mpq

from exactann.arithmetic import cofactors
from exactann.arithmetic.unsure import UNSURE
from exactann.checker import verify
from exactann.clarkson.containment import cutting_planes
from exactann.clarkson.containment.cutting_planes import Clipper, Growth
from exactann.clarkson.containment.polytope import WORK
from exactann.clarkson.containment.prover import Prover
from exactann.clarkson.containment.sites import Sites
from exactann.clarkson.delaunay_walk import DelaunayWalk
from exactann.clarkson.index import ClarksonIndex
from exactann.points.convert import as_points
from tests.brute import rows


def grid(d, side):
    return np.indices((side,) * d).reshape(d, -1).T


def degenerate(d, side):
    rng, n = np.random.default_rng(d), side**d
    directions = rng.normal(size=(n, d))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    plane = rng.integers(0, 10**6, (n, d))
    plane[:, -1] = plane[:, :-1].sum(axis=1)
    return {
        "grid": grid(d, side),
        "grid of tenths": grid(d, side) * 0.1,
        "grid on a map": grid(d, side) * 0.1 + 4.9e6,
        "grid of 20 digits": grid(d, side).astype(object) * (10**19 + 1),
        "sphere": directions,
        "lattice sphere": np.array([p for p in product(range(-5, 6), repeat=d) if np.dot(p, p) == [25, 9, 2][d - 2]]),
        "plane": np.unique(plane, axis=0),
        "spread 1e12": directions * 10 ** rng.uniform(0, 12, (n, 1)),
        "tiny": directions * 1e-40,
    }


def sites_of(points):
    return Sites(as_points(points), np.arange(len(points)))


@pytest.fixture
def no_rationals(monkeypatch):
    monkeypatch.setattr("exactann.clarkson.containment.prover.RationalClipper", None)


@pytest.mark.parametrize(("d", "side"), [(2, 6), (3, 3), (4, 2)])
@pytest.mark.parametrize("name", degenerate(2, 2))
def test_degenerate_input_is_certified_in_compiled_code(name, d, side, no_rationals, tmp_path):
    points = degenerate(d, side)[name][: 7 if d == 4 else None]  # the checker is slow in 4-D
    for index in (ClarksonIndex(points, 0.3, workers=1), DelaunayWalk(points, workers=1)):
        index.certificate().save(tmp_path / "p")
        assert verify(points, tmp_path / "p", workers=1).lists == index.lists


@pytest.mark.parametrize(("d", "side"), [(2, 40), (3, 12), (4, 6)])
def test_ties_and_spread_cost_little_work_for_each_basis(d, side, no_rationals):
    def work_for_each_basis(points):
        prover = Prover(sites_of(points), mpq(1, 2), mpq(1, 4))
        bases = len(prover.grow(len(points) // 3).fan.bases)
        return prover._compiled._polytope.counts[WORK] / bases

    even = work_for_each_basis(np.random.default_rng(0).random((side**d, d)))
    for name, points in degenerate(d, side).items():
        assert work_for_each_basis(points) < 5 * even, name


def test_voronoi_cells_of_a_flat_do_not_test_every_site(no_rationals):
    points = degenerate(3, 16)["plane"]
    prover = Prover(sites_of(points), mpq(0), mpq(0))
    prover.facets(len(points) // 2)
    assert prover._compiled._polytope.counts[WORK] < len(points) * 2


@pytest.mark.parametrize("name", ["grid", "grid of tenths", "lattice sphere", "plane"])
def test_rationals_find_the_same_voronoi_facets(name, monkeypatch):
    points = degenerate(3, 3)[name][:18]

    def facets():
        prover = Prover(sites_of(points), mpq(0), mpq(0))
        return [sorted(prover.facets(s).kept) for s in range(len(prover.sites))]

    compiled = facets()

    def give_up(*_, **__):
        return UNSURE

    monkeypatch.setattr(Clipper, "clip", give_up)
    assert facets() == compiled


def test_running_out_of_room_changes_nothing(monkeypatch):
    sites = sites_of(grid(3, 5))

    def fan():
        cutter = Clipper(sites, mpq(1, 2), mpq(1, 4))
        cutter.clip(62, [0, 1], Growth(0.3))
        found = cutter.fan()
        return found.sites, found.tangents.tolist(), found.bases.tolist()

    roomy = fan()
    for room in (9, 10, 11):
        monkeypatch.setattr(cutting_planes, "_FIRST_ROWS", room)
        monkeypatch.setattr(cutting_planes, "_FIRST_VERTICES", room)
        assert fan() == roomy


def test_numbers_that_doubles_cannot_hold_are_not_guessed_at():
    outcome = Clipper(sites_of([[0, 0], [1e-200, 0], [0, 1e-200], [1e200, 0]]), mpq(1), mpq(0)).clip(0, [], Growth(0.3))
    assert outcome == UNSURE


@pytest.mark.parametrize("width", [3, 4, 6])
def test_cofactors_are_exact_and_their_estimates_hold(width):
    r, plan, chosen = random.Random(width), cofactors.Minors.of_width(width), np.arange(width - 1)
    for trial in range(12):
        matrix = np.array([[r.randint(-9, 9) * r.choice([0.1, 1e9 / 7, 1.0]) for _ in range(width)] for _ in chosen])
        matrix[-1] = matrix[0] * [2, 0.3, 0][trial % 3] + matrix[-1] * (trial % 3 == 2)  # dependent, nearly so, or not
        exact, estimated = np.zeros((width, cofactors.PARTS)), np.zeros((1, width, 2))
        cofactors.expand_cofactors.py_func(plan, np.pad(matrix[:, :, None], ((0, 0), (0, 0), (0, 1))), chosen, exact)
        cofactors.approximate_cofactors.py_func(plan, np.stack([matrix, 0 * matrix], axis=2), chosen, estimated, 0)
        for unit, parts, (value, error) in zip(np.eye(width, dtype=int).tolist(), exact, estimated[0], strict=True):
            truth = Fraction(sympy.Matrix([*rows(matrix), unit]).det(method="bareiss"))
            parts = parts[: np.argmax(parts == 0)]
            assert sum(map(Fraction, parts)) == truth
            assert all(abs(sum(map(Fraction, parts[:i]))) < abs(parts[i]) for i in range(len(parts)))
            assert abs(Fraction(value) - truth) <= Fraction(error)


def test_a_spoiled_expansion_stays_short():
    total = np.zeros(cofactors.PARTS)
    length = cofactors.add_product.py_func(total, 0, np.array([np.nan, 1.0, 0]), np.array([2.0**-60, 1.0, 0]), 1.0)
    assert length == 1 and np.isnan(total[0]) and total[1] == 0
