"""A vertex is called clear just when it is in every H, even if it lies on one or misses by a hair."""

import itertools
import math
from unittest import mock

import numpy as np
from gmpy2 import mpq

from exactann.clarkson.containment import cutting_planes
from exactann.clarkson.containment.polytope import CLEAR, H
from tests.clarkson.polytopes import Cell
from tests.clarkson.stuck import HAIR, HALF, LONG, uncompiled


def violator(cell, vertex, exempt=()):
    return cutting_planes.violator(cell.polytope, cell.rivals, cell.site, np.array(exempt, np.intp), vertex)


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


@uncompiled()
def test_every_violator_is_found():
    check_vertices([[0, 0], [4, 0], [0, 4], [3, 3], [-2, 1]], [1, 2], HALF, HALF / 2)
    check_vertices([[7], [9], [8], [3]], [1], 1, 0)


@uncompiled()
def test_a_listed_site_can_violate_only_if_the_step_exceeds_eps():
    for step in (HALF, 1):
        check_vertices([[0], [2], [-3]], [1, 2], HALF, step)


@uncompiled()
def test_a_vertex_on_an_h_is_clear_and_one_a_hair_outside_is_not():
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
def test_a_tie_that_wide_floats_cannot_hold_is_unknown():
    cell = Cell([[0, 0], [LONG, 0], [0, LONG], [LONG, LONG]], 0, 0)
    cell.add(1, 2)
    on_the_circle = [v for v in cell.alive() if set(cell.polytope.rows.sites[cell.polytope.bases[v]]) > {1, 2}]
    assert cutting_planes.UNKNOWN in [violator(cell, vertex) for vertex in on_the_circle]
    assert cutting_planes.UNKNOWN < 0
    assert cutting_planes.UNKNOWN != CLEAR


@uncompiled()
def test_a_vertex_out_of_the_range_of_doubles_is_unknown():
    cell = Cell([[0], [1]], 1, 0)
    for q, w in ((math.inf, 1.0), (math.nan, 1.0), (1.0, 1.0)):
        cell.polytope.vertices[0] = [(q, 0), (-math.inf if q == 1 else 0, 0), (w, 0)]
        assert violator(cell, 0) == cutting_planes.UNKNOWN


def ball(cell, vertex, scale):
    """The centre, the radius and the centre's error from which `enclosing_ball` takes its reach; or None, if empty."""
    cell.polytope.vertices[0] = vertex
    with mock.patch.object(cutting_planes, "pruning_threshold", lambda square, error, _: (square, error)):
        found = cutting_planes.enclosing_ball(cell.polytope, cell.rivals, 0, 0, scale)
    assert cell.rivals.query[0] == scale * vertex[0][0]
    return (mpq(cell.rivals.centre[0]), *map(mpq, found)) if isinstance(found, tuple) else None


def holds(found, point):
    centre, square, error = found
    return max(abs(point - centre) - error, 0) ** 2 <= square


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
def test_the_reach_allows_for_the_other_sites_high_parts():
    cell = Cell([[0], [1]], 1, 0)
    cell.polytope.vertices[0] = [(1, 0), (0, 0), (1, 0)]
    with mock.patch.object(cutting_planes, "pruning_threshold", lambda square, error, _: error):
        exact, inexact = (
            cutting_planes.enclosing_ball(cell.polytope, cell.rivals._replace(inexact=flag), 0, 0, 1 + 2.0**-48)
            for flag in (False, True)
        )
    assert inexact - exact >= math.ulp(1.0)  # how far a site at the centre may be from its double
