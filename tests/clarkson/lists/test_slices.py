"""A slice holds every site that matters in it, and its grid is as fine as the size bound's proof needs."""

import itertools
import math
from unittest import mock

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.clarkson import formulas
from exactann.clarkson.containment import prover
from exactann.clarkson.containment.cutting_planes import ball_search
from exactann.clarkson.containment.single_rival import onto_polyhedron
from exactann.clarkson.lists import slices
from exactann.clarkson.lists.slices import cells, sliced
from tests.brute import squared
from tests.clarkson.lists.cases import SITES, assert_valid, circle, prover_of
from tests.clarkson.stuck import HALF, is_contained, site_of, sites_of, uncompiled


def wins_between(x, factor, bottom, top):
    """Whether a site at x on a line beats the origin by more than 1 + factor at some q with bottom ≤ q² ≤ top."""
    nearest, farthest = x * (1 + factor) / mpq(2 + factor), x * (1 + factor) / mpq(factor)
    return nearest**2 < top and bottom < farthest**2


@pytest.mark.parametrize("eps", ["1/2", "3"])
def test_slices_meet_their_bounds(eps, tmp_path):
    points = circle(600)
    site = prover_of(points, eps).site(0)
    parts = list(slices.exact_slices(site))
    span = formulas.slice_span(mpq(10**12 - 10**7), mpq(10**12 + 10**7), site.weight)
    assert len(parts) <= 1 + math.log(span, formulas.slice_ratio(site.weight, site.step_weight))
    assert all(len(part.kept) <= part.bound < part.candidates for part in parts)
    kept = sliced(prover_of(points, eps), 0).kept
    assert set(kept) < set(slices.proposed_union(site))
    assert len(kept) < 1.5 * len(prover_of(points, eps).grow(0).kept)
    assert_valid(points, kept, eps, tmp_path / "p")


@pytest.mark.parametrize("union", [[], [1]])
def test_slices_fall_back_on_exact_projections(union, monkeypatch, tmp_path):
    monkeypatch.setattr(slices, "proposed_union", lambda _: union)
    assert_valid(circle(100), sliced(prover_of(circle(100)), 0).kept, "1/2", tmp_path / "p")


@pytest.mark.parametrize("d", [1, 2, 3, 4])
def test_the_kernel_finds_the_exact_projection_and_its_carriers(d):
    rng = np.random.default_rng(d)
    site = prover_of(rng.normal(size=(30, d))).site(0)
    search = ball_search(site.sites.tree, np.empty(d))
    for centre, top in zip(rng.normal(size=(25, 1, d)) * 2, rng.choice([1 / 16, 1, 4], 25), strict=True):
        projection, is_kept = slices._Projection.start(d, 0), np.zeros(30, bool)
        slices._mark_carriers(projection, search, site.sites.coordinates, 0, centre, np.array([top]), 0.25, is_kept)
        rows = [(t, (squared(t, [0] * d) + mpq(top) / 4) / 2) for t in map(site.offset, range(1, 30))]
        carriers, _, point = onto_polyhedron(rows, [mpq(x) for x in centre[0] * math.sqrt(top)])
        assert np.flatnonzero(is_kept).tolist() == sorted(i + 1 for i in carriers)
        assert np.allclose(projection.point, np.array(point, float))


@pytest.mark.parametrize("eps", ["1/10", "1/2", "3"])
@pytest.mark.parametrize("name", SITES)
def test_the_union_from_doubles_is_right_and_leaves_sites_out(name, eps):
    judge = prover_of(SITES[name], eps)
    for index in (0, 333):
        site = judge.site(index)
        union = slices.proposed_union(site)
        assert isinstance(judge.decide(index, union), prover.ListProof)
        assert len(union) < len(SITES[name]) - 1


def test_cells_are_the_fewest_allowed():
    assert [cells(2, mpq(1), mpq(8, x)) for x in (1, 2, 100, 101)] == [1, 2, 10, 11]
    assert cells(1, mpq(1), mpq(1)) == 1


@uncompiled()
def test_the_slices_hold_every_height_at_which_a_site_matters():
    places = [0, 3, -300, 400]
    found = list(slices.exact_slices(site_of([[x] for x in places], 1, HALF)))
    for part in found:
        assert part.candidates == sum(wins_between(x, 1, part.bottom, part.top) for x in places) > 0
    for x, share in itertools.product(places[1:], (mpq(2, 3) + mpq(1, 10**9), 1, 2 - mpq(1, 10**9))):
        assert any(part.bottom <= (share * x) ** 2 <= part.top for part in found)
    assert not list(slices.exact_slices(site_of([[0]], 1, HALF)))


def test_the_cells_are_the_fewest_that_are_fine_enough():
    for d, gap in itertools.product((1, 2, 3), (mpq(1, 2), mpq(8, 17), mpq(16, 33), mpq(16, 31), mpq(8), mpq(99))):
        least = next(m for m in itertools.count(1) if m * m >= formulas.cells_squared(d, 1, gap))
        assert slices.cells(d, mpq(1), gap) == least


def test_each_cell_on_the_cube_has_one_centre():
    for d, m in ((1, 1), (2, 1), (2, 3), (3, 2)):
        middles = [np.mean(ends) for ends in itertools.pairwise(np.linspace(-2 * m, 2 * m, m + 1))]
        points = itertools.product([-2 * m, *middles, 2 * m], repeat=d)
        on_one_face = [point for point in points if sum(abs(x) == 2 * m for x in point) == 1]
        assert sorted(map(tuple, slices._centres(d, m).tolist())) == on_one_face


@uncompiled()
def test_the_cube_holds_the_slice_and_little_more():
    site = site_of([[0], [3]], 1, HALF)
    for top in (mpq(4), mpq(5), mpq(63, 4), mpq(2) ** -200, mpq(2) ** 200):
        with mock.patch.object(slices, "cells", wraps=slices.cells) as cells:
            slices._dudley(site, [1], top * 9 / 10, top)
        assert top <= cells.call_args.args[1] ** 2 <= 2 * top  # as slice_cells_are_few assumes


@uncompiled()
def test_a_slice_keeps_the_sites_that_bound_the_cross_section():
    places = [0, 20, 21, 22, -23, -24, 15]
    for top, unit in itertools.product((mpq(200), mpq(400), mpq(900)), (1, 2.0**-8)):
        site, scaled = site_of([[x * unit] for x in places], 1, HALF), top * mpq(unit) ** 2
        ends = {t: (places[t] ** 2 + top * 5 / 9) / (2 * places[t]) for t in range(1, 7)}  # of G(t), at the top
        expected = {min((t for t in ends if side * ends[t] > 0), key=lambda t: abs(ends[t])) for side in (1, -1)}
        assert slices._dudley(site, list(ends), scaled * 9 / 10, scaled).kept == expected


@uncompiled()
def test_the_list_is_right_even_if_floats_project_wrongly():
    points = [[0], [20], [21], [22], [-23], [-24], [-25]]
    with mock.patch.object(slices, "proposed_union", return_value=[]):
        kept = slices.sliced(prover.Prover(sites_of(points), mpq(1), HALF), 0).kept
    assert is_contained(points[0], [points[t] for t in kept], points[1:], 1, HALF)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("power", [-300, 300])
def test_heights_past_the_range_of_doubles_spoil_no_proposal(power):
    points = [*np.random.default_rng(0).random((70, 2)).tolist(), [10.0**power, 0], [0, 0]]
    site = prover_of(points, 1).site(71)
    union = slices.proposed_union(site)
    assert union
    assert 71 not in union
