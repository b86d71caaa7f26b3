"""The compiled containment ends with every vertex truly marked, or with a query that truly fails."""

import itertools
from unittest import mock

import numpy as np
from gmpy2 import mpq

from exactann.clarkson.containment import clipper, cutting_planes, polytope
from exactann.clarkson.containment.clipper import Growth
from exactann.clarkson.containment.polytope import CLEAR, VERTICES, G, H
from tests.clarkson.polytopes import Cell, product
from tests.clarkson.reference import fails_at
from tests.clarkson.stuck import HAIR, HALF, LONG, is_failure, uncompiled

LINE = [[0], [1], [3], [10], [-2], [-7]]


def check_marks(cell, given=()):
    """Every vertex is in G of each given site, and is clear or is marked with a site whose H it violates."""
    for v in cell.alive():
        assert all(product(cell.site_row(G, t), cell.vertex(v)) >= 0 for t in given)
        assert cell.polytope.marks[v] in (cell.violated(v) or {CLEAR})
    assert all(product(cell.row(row), cell.vertex(v)) >= 0 for row in range(cell.trial) for v in cell.alive())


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
                if cutting_planes._find_failure(cell.polytope, cell.rivals):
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
        with mock.patch.object(cutting_planes, "violator", return_value=CLEAR):
            cell = Cell([[0], [1]], 1, 0)
        for row in cell.polytope.bases[vertex]:
            assert polytope.exact_side(cell.polytope, row, vertex) == 0


@uncompiled()
def test_a_tie_that_wide_floats_cannot_hold_is_out_of_range():
    cell = Cell([[0, 0], [LONG, 0], [0, LONG], [LONG, LONG]], 0, 0)
    for given, exempt in (([1, 2], []), ([1, 2, 3], [1, 2, 3])):
        with np.testing.assert_raises(clipper.OutOfRange):
            cell.clipper.clip(0, given, exempt=exempt)
