"""The compiled containment is set up with true numbers, and its polytope is read out as it stands."""

import itertools
import math
from unittest import mock

import numpy as np
from gmpy2 import mpq

from exactann.clarkson.containment import clipper
from exactann.clarkson.containment.clipper import Growth
from exactann.clarkson.containment.fans import first_tangents
from exactann.clarkson.containment.polytope import DONE, INSPECTED, OUT_OF_RANGE, TANGENT
from exactann.clarkson.sites import MAX_DIMENSION
from tests.clarkson.polytopes import Cell, corners, lifted_row, normalised
from tests.clarkson.stuck import HAIR, HALF, LONG, is_contained, is_failure, uncompiled

LINE = [[0], [1], [3], [10], [-2], [-7]]


@uncompiled()
def test_the_prism_is_whole_and_holds_every_query_that_can_fail():
    for points, eps in (
        ([[0], [5 / 1024]], HALF),
        ([[0], [7]], mpq(1, 50)),
        ([[0, 0], [3, 4]], 1),
        ([[0, 0], [3, 4]], 0),
    ):
        cell = Cell(points, eps, 0)
        bases, vertices = cell.polytope.bases, {v: cell.vertex(v) for v in cell.alive()}
        assert set(map(normalised, vertices.values())) == corners([cell.row(row) for row in range(cell.trial)])
        for v, vertex in vertices.items():
            assert vertex[-2] + vertex[-1] > 0
            for row, other in zip(bases[v], cell.polytope.beside[v], strict=True):
                assert set(bases[v]) - set(bases[other]) == {row}
        top = max(y / w if w else math.inf for *_, y, w in vertices.values())
        assert top == (cell.clipper.fan().cap or math.inf)
        assert not eps or top >= cell.sites.diameter_squared * ((1 + eps) / mpq(eps)) ** 2
        for v, vertex in vertices.items():
            estimate = cell.polytope.vertices[v, :, 0].copy()
            estimate[-2] *= cell.polytope.weights[0, TANGENT, 0]  # by which each y is divided
            assert np.allclose(np.array(normalised(estimate), float), np.array(normalised(vertex), float), atol=0)


def test_the_prism_s_bases_are_in_order_in_every_dimension():
    for d in range(1, MAX_DIMENSION + 1):
        rows = np.array([*(lifted_row(z, 1) for z in first_tangents(d)), [0] * d + [-1, 1]])
        for basis in clipper._prism_bases(d)[0]:
            assert np.linalg.det([*rows[basis], [0] * d + [1, 1]]) > 0.5  # it is y + w, and a whole number


def test_the_weights_keep_their_ratios():
    for weights in ([mpq(5, 9), mpq(3, 4), mpq(1), mpq(-1)], [mpq(0), 1 - mpq(1, 3**50), mpq(1)]):
        (estimates,), expansions = clipper._scaled_weights(weights)
        scaled = [sum(map(mpq, parts)) for parts in expansions]
        assert 1 <= scaled[2] < 2
        assert scaled == [scaled[2] * weight for weight in weights]
        assert all(abs(mpq(value) - x) <= error for (value, error), x in zip(estimates, scaled, strict=True))
        assert all(list(abs(parts[parts != 0])) == sorted(abs(parts[parts != 0])) for parts in expansions)
    for tiny in (mpq(1, 2**1100), 1 + mpq(1, 2**1100)):  # a part underflows
        parts = clipper._scaled_weights([tiny, mpq(1)])[1][0]
        assert any(map(math.isnan, itertools.takewhile(bool, parts)))


@uncompiled()
def test_a_fan_is_a_proof_and_a_failure_fails():
    for shift in (-HAIR, 0):
        others = [[2, 2 + shift], [5, 5], [3, 9]]
        assert is_contained([0, 0], [[2, 0], [0, 2]], others, 0, 0) == (shift == 0)
    assert is_contained([0, 0], [[24, 7], [24, -7]], [[25, 0], [26, 0], [27, 1]], 1, HALF)
    assert is_contained([0], [[1], [-1]], [[2], [3], [-9]], HALF, 0)
    assert is_failure(LINE, [2, 4], Cell(LINE, HALF, 0).clipper.clip(0, [2, 4]), HALF, 0)


@uncompiled()
def test_a_listed_site_is_a_rival_only_if_the_step_exceeds_eps():
    assert Cell([[0], [2]], HALF, HALF).clipper.clip(0, [1]) is None
    cell = Cell([[0], [2]], HALF, 1)
    assert cell.clipper.clip(0, [1]) or cell.clipper.violators() == [1]


@uncompiled()
def test_a_violator_is_named_until_it_is_exempt():
    eps = mpq(1, 10)  # the list is right on Ψ, and not above it
    for points in ([[10], [0], [1], [40]], [[10], [0], [1], [40], [11]]):
        cutter, exempt = Cell(points, eps, eps / 2).clipper, []
        assert cutter.clip(1, [2, 3]) is None
        while found := cutter.violators():
            assert not set(found) & set(exempt)
            exempt += found
            assert cutter.recheck_without(exempt) is None
        assert sorted(exempt) == [0, 4][: len(points) - 3]


@uncompiled()
def test_every_vertex_is_tested_again_when_a_site_stops_being_exempt():
    for points in ([[0], [1]], [[0], [-1]]):
        cell = Cell(points, 0, 0)
        with mock.patch.object(clipper, "cut_until_contained", lambda polytope, *_: DONE):
            cell.clipper.recheck_without([])
        assert cell.polytope.counts[INSPECTED] == 0
        assert is_failure(points, [], cell.clipper.recheck_without([]), 0, 0)


@uncompiled()
def test_the_list_and_its_facets_are_read_out():
    cutter = Cell([[1], [0], [-1], [3]], HALF, 0).clipper
    cutter.clip(1, [3, 0, 2])
    assert sorted(cutter.listed()) == sorted(cutter.fan().sites) == [0, 2]
    cutter = Cell([[2, 0], [0, 0], [0, 2], [2, 2]], 0, 0).clipper
    cutter.clip(1, [3, 0, 2])
    assert sorted(cutter.facets()) == [0, 2]
    with mock.patch.object(clipper.polytope, "mark_facets", lambda *_: OUT_OF_RANGE):
        np.testing.assert_raises(clipper.OutOfRange, cutter.facets)


@uncompiled()
def test_a_polytope_that_outgrows_its_memory_is_cut_afresh():
    for rows, vertices in ((5, 512), (64, 5)):
        cell = Cell(LINE, HALF, 0)
        cell.clipper._allocate(rows, vertices)
        assert cell.clipper.clip(0, [], Growth(0.45)) is None
        assert not any(map(cell.violated, cell.alive()))


@uncompiled()
def test_a_tie_that_wide_floats_cannot_hold_is_out_of_range():
    cell = Cell([[0, 0], [LONG, 0], [0, LONG], [LONG, LONG]], 0, 0)
    np.testing.assert_raises(clipper.OutOfRange, cell.clipper.clip, 0, [1, 2])


@uncompiled()
def test_the_search_finds_every_site_in_a_ball():
    far = 2**60
    for points in ([[k] for k in range(70)], [[far + 100], [far + 400], [far + 399], [0], [1], [2]]):
        cell = Cell(points, 0, 0)
        assert cell.rivals.inexact or cell.sites.tree.sites.is_exact
        for b in (2, len(points) - 1):
            failure = cell.clipper.clip(0, [], exempt=set(range(len(points))) - {b})
            assert failure.better == b
