"""The compiled loop ends with every vertex truly marked, or with a query that truly fails."""

import itertools
import math
from unittest import mock

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.unsure import UNSURE
from exactann.clarkson.containment import cutting_planes, polytope
from exactann.clarkson.containment.cutting_planes import Growth
from exactann.clarkson.containment.polytope import CLEAR, DONE, INSPECTED, VERTICES, G, H
from tests.clarkson.polytopes import Cell, product
from tests.clarkson.reference import fails_at
from tests.clarkson.stuck import HAIR, HALF, LONG, is_contained, is_failure, uncompiled

LINE = [[0], [1], [3], [10], [-2], [-7]]


def check_marks(cell, given=()):
    """Every vertex is in G of each given site, and is clear or is marked with a site whose H it violates."""
    for v in cell.alive():
        assert all(product(cell.site_row(G, t), cell.vertex(v)) >= 0 for t in given)
        assert cell.polytope.marks[v] in (cell.violated(v) or {CLEAR})
    assert all(product(cell.row(row), cell.vertex(v)) >= 0 for row in range(cell.trial) for v in cell.alive())


def violator(cell, vertex, exempt=()):
    """The site whose H is violated, or CLEAR; or None if the kernel is unsure."""
    sign = cutting_planes.side_of_rivals(cell.polytope, cell.rivals, cell.site, np.array(exempt, np.intp), vertex)
    return {-1: cell.polytope.rows.sites[cell.trial], 1: CLEAR, UNSURE: None}[sign]


def check_vertices(points, kept, eps, step, site=0):
    """Each violator of each vertex is found in turn, once those before it are exempt."""
    cell = Cell(points, eps, step, site)
    cell.add(*kept)
    cell.polytope.exact.known[cell.trial :] = False  # rows that were never written may hold anything
    for vertex in cell.alive():
        found = []
        while (b := violator(cell, vertex, found)) != CLEAR:
            assert b not in found
            assert b >= 0
            found.append(b)
        assert set(found) == cell.violated(vertex)


def ball(cell, vertex, scale):
    """The centre, the radius and the centre's error from which `enclosing_ball` takes its bound; or None, if empty."""
    cell.polytope.vertices[0] = vertex
    with mock.patch.object(cutting_planes, "pruning_threshold", lambda square, error, _: (square, error)):
        found = cutting_planes.enclosing_ball(cell.polytope, cell.rivals, 0, 0, scale)
    assert cell.rivals.query[0] == scale * vertex[0][0]
    return (mpq(cell.rivals.centre[0]), *map(mpq, found)) if isinstance(found, tuple) else None


def holds(found, point):
    centre, square, error = found
    return max(abs(point - centre) - error, 0) ** 2 <= square


@uncompiled()
def test_a_list_grows_until_no_vertex_violates():
    plane = [[0, 0], [2, 0], [0, 2], [2, 2], [-1, -3]]
    for points, eps, step in ((LINE, HALF, HALF / 2), (LINE, 0, 0), (plane, 0, 0)):
        cell = Cell(points, eps, step)
        prism_rows = cell.trial
        assert cell.clipper.clip(0, [], Growth(0.45)) is None
        assert not any(map(cell.violated, cell.alive()))
        assert eps or set(cell.polytope.rows.kinds[prism_rows : cell.trial]) == {G}  # a Voronoi cell needs no tangent


@uncompiled()
def test_a_list_grows_even_if_the_choice_of_a_site_is_useless():
    cell = Cell(LINE, HALF, HALF / 2)
    with mock.patch.object(cutting_planes, "promising_site", lambda rivals, site, *_: site):
        assert cell.clipper.clip(0, [], Growth(0.45)) is None
    assert not any(map(cell.violated, cell.alive()))


@uncompiled()
def test_only_the_pool_joins_a_list():
    cell = Cell(LINE, HALF, 0)
    for pool, is_enough in (([1, 4], True), ([2, 4], False)):
        assert cell.clipper.clip(0, [], Growth(0.45, pool)) is None
        assert set(cell.clipper.listed()) <= set(pool)
        assert bool(cell.clipper.violators()) != is_enough
        check_marks(cell)


@uncompiled()
def test_tangents_prove_a_list_that_the_bare_polytope_does_not():
    cell = Cell([[0, 0], [24, 7], [24, -7], [25, 0]], 1, HALF)
    assert cell.clipper.clip(0, [1, 2]) is None
    assert not any(map(cell.violated, cell.alive()))


@uncompiled()
def test_a_vertex_that_nothing_cuts_off_is_marked_with_its_violator():
    cell = Cell([[0], [1], [40], [10]], mpq(1, 10), mpq(1, 20))  # right on Ψ, and not above it
    assert cell.clipper.clip(0, [1, 2]) is None
    assert cell.clipper.violators() == [3]
    check_marks(cell, [1, 2])
    for vertex in cell.alive():
        assert cutting_planes._inspect(cell.polytope, cell.rivals, cell.clipper._task, vertex)[1] < 0


@uncompiled()
def test_a_query_that_is_reported_fails():
    for kept, eps, step in (([4], HALF, 0), ([2, 4], HALF, 0), ([2, 4], 0, 0), ([1, 4], HALF, HALF / 2), ([], 0, 0)):
        failure = Cell(LINE, eps, step).clipper.clip(0, kept)
        assert is_failure(LINE, kept, failure, eps, step)
    points = [[0, 0], [2, 0], [0, 2], [2, 1.5]]  # it fails at a corner of the cell, and not at the last point
    assert is_failure(points, [1, 2], Cell(points, 0, 0).clipper.clip(0, [1, 2]), 0, 0)


@uncompiled()
def test_a_query_on_the_boundary_is_not_reported():
    for scale, (t, eps, step) in itertools.product((1, 2.0**-9), ((4, 0, 0), (3, 1, 1), (5, 1, mpq(1, 3)))):
        for shift in (-HAIR, 0, HAIR, 1):
            points = [[0], [mpq(scale) * (t + shift)], [mpq(scale) * t]] if shift else [[0], [scale * t]]
            cell = Cell(points, eps, step)
            cell.add(1)
            cell.write(H, len(points) - 1)
            edge = float(points[1][0] * (1 + step) / (2 + step))  # where G of the first site ends
            for share, nudge in itertools.product((1 - 2.0**-8, 1 - 2.0**-26), (-1e-10, -1e-16, 0, 2e-16, 1e-10)):
                cell.rivals.query[0] = edge / share * (1 + nudge)
                if cutting_planes._find_failure(cell.polytope, cell.rivals, 0):
                    assert fails_at([mpq(cell.rivals.centre[0])], points[0], points[1:2], points[-1], eps, step)


@uncompiled()
def test_pauses_change_nothing():
    cell = Cell(LINE, HALF, 0)
    with mock.patch.object(cutting_planes, "_WORK_AT_ONCE", 1):
        assert cell.clipper.clip(0, [2, 1, 4]) is None
    check_marks(cell, [2, 1, 4])


@uncompiled()
def test_a_row_that_cuts_off_only_one_vertex_is_kept():
    cell = Cell([[0], [1]], 1, 0)
    for v in range(cell.polytope.counts[VERTICES]):
        with mock.patch.object(cutting_planes, "side", lambda _, row, vertex, v=v: -1 if vertex == v else 0):
            assert cutting_planes._any_outside(cell.polytope)[1] == v
    cell.add(1)
    with mock.patch.object(cutting_planes, "side", return_value=0) as side:
        assert cutting_planes._any_outside(cell.polytope)[1] < 0
    assert sorted(call.args[2] for call in side.call_args_list) == cell.alive()


@uncompiled()
def test_a_new_polytope_takes_no_exact_vertex_from_the_last():
    for vertex in range(4):
        with mock.patch.object(cutting_planes, "side_of_rivals", return_value=1):
            cell = Cell([[0], [1]], 1, 0)
        for row in cell.polytope.bases[vertex]:
            assert polytope.exact_side(cell.polytope, row, vertex) == 0


@uncompiled()
def test_the_loop_is_unsure_of_a_tie_that_double_doubles_cannot_hold():
    cell = Cell([[0, 0], [LONG, 0], [0, LONG], [LONG, LONG]], 0, 0)
    for given, exempt in (([1, 2], []), ([1, 2, 3], [1, 2, 3])):
        assert cell.clipper.clip(0, given, exempt=exempt) == UNSURE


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
    assert isinstance(cell.clipper.clip(0, [1]), cutting_planes.FailingQuery) or cell.clipper.violators() == [1]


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
        with mock.patch.object(cutting_planes, "cut_until_contained", lambda *_: DONE):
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
    with mock.patch.object(cutting_planes, "mark_facets", lambda *_: UNSURE):
        assert cutter.facets() == UNSURE


@uncompiled()
def test_a_polytope_that_outgrows_its_memory_is_cut_afresh():
    for rows, vertices in ((5, 512), (64, 5)):
        cell = Cell(LINE, HALF, 0)
        cell.clipper._allocate(rows, vertices)
        assert cell.clipper.clip(0, [], Growth(0.45)) is None
        assert not any(map(cell.violated, cell.alive()))


@uncompiled()
def test_the_search_finds_every_site_in_a_ball():
    far = 2**60
    for points in ([[k] for k in range(70)], [[far + 100], [far + 400], [far + 399], [0], [1], [2]]):
        cell = Cell(points, 0, 0)
        assert cell.rivals.inexact or cell.sites.tree.sites.is_exact
        for b in (2, len(points) - 1):
            failure = cell.clipper.clip(0, [], exempt=set(range(len(points))) - {b})
            assert failure.better == b


@uncompiled()
def test_every_violator_is_found():
    check_vertices([[0, 0], [4, 0], [0, 4], [3, 3], [-2, 1]], [1, 2], HALF, HALF / 2)
    check_vertices([[7], [9], [8], [3]], [1], 1, 0)


@uncompiled()
def test_a_listed_site_can_violate_only_if_the_step_exceeds_eps():
    for step in (HALF, 1):
        check_vertices([[0], [2], [-3]], [1, 2], HALF, step)


@uncompiled()
def test_a_vertex_on_an_h_is_clear_and_one_just_outside_is_not():
    for shift in (-HAIR, 0, HAIR):
        check_vertices([[0, 0], [2, 0], [0, 2], [2, 2 + shift]], [1, 2], 0, 0)  # on a circle, but for the shift
    check_vertices([[0], [2.0**-9], [2.0**-10]], [1], 0, 0)


@uncompiled()
def test_sites_that_doubles_blur_are_told_apart():
    far = 2**60  # the sites at the origin keep the frame from moving there
    for cluster in ([100, 400, 399, -200], [120, 130, 129, -127]):
        check_vertices([*([far + x] for x in cluster), [0], [1], [2]], [1], 0, 0)


@uncompiled()
def test_a_row_is_measured_from_the_site_s_exact_place():
    cell = Cell([[0], [1]], 0, 0)
    cell.rivals.coordinates[:, 0] = [(1.0, 2.0**-60, 0.0), (1.0, -(2.0**-70), 0.0)]
    cell.write(H, 1)
    high, low, error = cell.polytope.rows.points[cell.trial, 0]
    assert (high + low, error) == (-(2.0**-70) - 2.0**-60, 0)


@uncompiled()
def test_sites_that_share_a_high_part_are_all_found():
    points = [*([x] for x in range(-20, 20)), *([50 + mpq(k, 2**300)] for k in range(33))]  # more than a leaf of them
    search = Cell(points, 0, 0).rivals.search
    assert cutting_planes.find_sites(search, len(points) + 1, math.inf) == len(points)


@uncompiled()
def test_a_vertex_at_infinity_is_tested_against_sites_in_a_flat_or_nearly():
    for lift in (0, HAIR):
        check_vertices([[0, 0], [1, 1], [-2, -2], [3, 3 + lift]], [1], 0, 0)
    check_vertices([[1, 0], [2, 0], [0, 0], [-1, 0]], [], 0, 0, site=2)  # the sites that span the flat are on one side


@uncompiled()
def test_a_finite_vertex_that_ties_with_the_sites_that_span_a_flat_is_tested_against_the_rest():
    cell = Cell([[0, 0], [4, 4], [1, 1]], 0, 0)
    cell.add(1)
    for vertex in cell.alive():
        cutting_planes.exact_side(cell.polytope, 0, vertex)  # so that a y of 0 has no error
        assert violator(cell, vertex) in (cell.violated(vertex) or {CLEAR})


@uncompiled()
def test_a_vertex_that_is_far_out_is_tested_against_the_farthest_site():
    check_vertices([[0, 0], [1, 2.0**-40], [-1, 2.0**-40], [4, 17 * 2.0**-40], [-4, 15 * 2.0**-40]], [1, 2], 0, 0)


@uncompiled()
def test_a_tie_that_double_doubles_cannot_hold_is_unsure():
    cell = Cell([[0, 0], [LONG, 0], [0, LONG], [LONG, LONG]], 0, 0)
    cell.add(1, 2)
    on_the_circle = [v for v in cell.alive() if set(cell.polytope.rows.sites[cell.polytope.bases[v]]) > {1, 2}]
    assert None in [violator(cell, vertex) for vertex in on_the_circle]


@uncompiled()
def test_a_vertex_out_of_the_range_of_doubles_is_unsure():
    cell = Cell([[0], [1]], 1, 0)
    for q, w in ((math.inf, 1.0), (math.nan, 1.0), (1.0, 1.0)):
        cell.polytope.vertices[0] = [(q, 0), (-math.inf if q == 1 else 0, 0), (w, 0)]
        assert violator(cell, 0) is None


@uncompiled()
def test_the_ball_holds_the_violators_wherever_the_site_truly_is():
    cell = Cell([[0], [1]], 1, 0)
    for site, q in itertools.product(((2.0**60, 100.0, 5000.0), (1.0, 0.0, 0.0), (0.0, 0.0, 0.0)), (1e3, -1e3, 1e-20)):
        high, low, error = cell.rivals.coordinates[0, 0] = site
        found = ball(cell, [(q, 0), (0, 0), (1, 0)], 1 + 2.0**-48)
        for place, b in itertools.product((-error, error), (0, 2 * q)):  # at y = 0, all between these violate
            assert holds(found, mpq(high) + mpq(low) + mpq(place) + mpq(b))
    cell.rivals.coordinates[0, 0] = 2.0**20, 0.0, 0.0
    assert not holds(ball(cell, [(1, 0), (0, 0), (1, 0)], 1 + 2.0**-48), 2**20 + 3)
    cell.rivals.coordinates[0, 0] = 0.0, 3.0, 0.0
    assert holds(ball(cell, [(1, 0), (0, 0), (1, 0)], 1 + 2.0**-48), 5)


@uncompiled()
def test_the_ball_holds_the_violators_wherever_the_vertex_truly_is():
    cell = Cell([[0], [8]], 1, 0)
    weight = mpq(cell.polytope.weights[0, H, 0])
    estimates = itertools.product(((3, 0), (3, 1)), ((0, 0), (4, 4), (40, 0)), ((1, 0), (1, 0.5), (0, 0)))
    for vertex, scale in itertools.product(estimates, (2.0**-40, 0.5, 1.25)):
        found = ball(cell, vertex, scale)
        for q, y, w in itertools.product(*({x - error, x + error} for x, error in vertex)):
            for b in range(-8, 9):
                assert -2 * b * q + weight * y + b * b * w >= 0 or holds(found, b)


@uncompiled()
def test_the_pruning_threshold_allows_for_the_other_sites_high_parts():
    cell = Cell([[0], [1]], 1, 0)
    cell.polytope.vertices[0] = [(1, 0), (0, 0), (1, 0)]
    with mock.patch.object(cutting_planes, "pruning_threshold", lambda square, error, _: error):
        exact, inexact = (
            cutting_planes.enclosing_ball(cell.polytope, cell.rivals._replace(inexact=flag), 0, 0, 1 + 2.0**-48)
            for flag in (False, True)
        )
    assert inexact - exact >= math.ulp(1.0)  # how far a site at the centre may be from its double
