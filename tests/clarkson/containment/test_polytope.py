"""After each cut, the compiled polytope is the intersection of its rows, whatever the ties."""

import itertools
import math

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.unsure import UNSURE
from exactann.clarkson.containment import cutting_planes, polytope
from exactann.clarkson.containment.polytope import DONE, FULL, ROWS, TANGENT, VERTICES, G, H, first_tangents
from exactann.clarkson.containment.sites import MAX_DIMENSION
from tests.clarkson.polytopes import Cell, corners, lifted_row, normalised, product
from tests.clarkson.stuck import HAIR, HALF, LONG, uncompiled
from tests.predicates.reference import sign


def check_whole(cell):
    """The vertices are those of the rows, each in the right order, and each edge leads to the one across it."""
    bases, beside = cell.polytope.bases, cell.polytope.adjacent
    vertices = {v: cell.vertex(v) for v in cell.alive()}
    assert set(map(normalised, vertices.values())) == corners([cell.row(row) for row in range(cell.trial)])
    for v, vertex in vertices.items():
        assert vertex[-2] + vertex[-1] > 0
        for row, other in zip(bases[v], beside[v], strict=True):
            assert other in vertices
            assert set(bases[v]) - set(bases[other]) == {row}


def check_sides(cell, rivals):
    for kind, b in itertools.product((G, H), rivals):
        cell.write(kind, b)
        for v in cell.alive():
            assert polytope.side(cell.polytope, cell.trial, v) == sign(product(cell.site_row(kind, b), cell.vertex(v)))


def facets(cell):
    holds = np.zeros(cell.trial, bool)
    status = polytope.mark_facets(cell.polytope, np.array(cell.alive()), holds)
    return status, sorted(cell.polytope.rows.sites[: cell.trial][holds])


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
            for row, other in zip(bases[v], cell.polytope.adjacent[v], strict=True):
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
        for basis in polytope._prism_bases(d)[0]:
            assert np.linalg.det([*rows[basis], [0] * d + [1, 1]]) > 0.5  # it is y + w, and a whole number


def test_the_weights_keep_their_ratios():
    for weights in ([mpq(5, 9), mpq(3, 4), mpq(1), mpq(-1)], [mpq(0), 1 - mpq(1, 3**50), mpq(1)]):
        (estimates,), expansions = polytope._scaled_weights(weights)
        scaled = [sum(map(mpq, parts)) for parts in expansions]
        assert 1 <= scaled[2] < 2
        assert scaled == [scaled[2] * weight for weight in weights]
        assert all(abs(mpq(value) - x) <= error for (value, error), x in zip(estimates, scaled, strict=True))
        assert all(list(abs(parts[parts != 0])) == sorted(abs(parts[parts != 0])) for parts in expansions)
    for tiny in (mpq(1, 2**1100), 1 + mpq(1, 2**1100)):  # a part underflows
        parts = polytope._scaled_weights([tiny, mpq(1)])[1][0]
        assert any(map(math.isnan, itertools.takewhile(bool, parts)))


def test_marks_counts_and_endings_are_distinct():
    marks = [polytope.CLEAR, polytope.CUT_OFF]
    assert len(set(marks)) == len(marks)
    assert max(marks) < 0  # the others are sites
    endings = [DONE, FULL, UNSURE, cutting_planes.PAUSED, cutting_planes.FAILED]
    assert len(set(endings)) == len(endings)


@uncompiled()
def test_cuts_leave_the_intersection_of_the_rows():
    cell = Cell([[0, 0], [4, 0], [0, 3], [-2, -2]], 1, HALF)
    assert cell.add(1, 2, 3) == DONE
    check_whole(cell)
    check_sides(cell, [1])


@uncompiled()
def test_a_vertex_on_a_new_row_stays_and_one_just_outside_goes():
    for shift in (-HAIR, 0, HAIR):
        cell = Cell([[0, 0], [2, 0], [0, 2], [2, 2 + shift]], 0, 0)
        assert cell.add(1, 3) == DONE
        before = {v: cell.vertex(v) for v in cell.alive()}
        assert cell.add(2) == DONE
        for v, vertex in before.items():
            assert (v in cell.alive()) == (product(cell.site_row(G, 2), vertex) >= 0)
        check_whole(cell)


@uncompiled()
def test_expansions_give_every_side_and_a_sharp_estimate():
    for points, eps in (([[0], [3 + HAIR], [-2], [3]], mpq(1, 7)), ([[0, 0], [1, 2], [2, -1]], 1)):
        cell = Cell(points, eps, eps / mpq(3))
        cell.add(1)
        for v in cell.alive():
            cell.write(H, len(points) - 1)
            cell.polytope.vertices[v, :, 1] = math.inf
            for row in (cell.trial, cell.trial - 1):
                assert polytope.side(cell.polytope, row, v) == sign(product(cell.row(row), cell.vertex(v)))
            values, errors = cell.polytope.vertices[v].T
            assert (errors <= 1e-12 * abs(values)).all()
            assert np.sign(values).tolist() == list(map(sign, cell.vertex(v)))
            *q, _, w = cell.vertex(v)
            assert np.allclose(values[:-2] / values[-1], [float(x / w) for x in q], rtol=1e-12, atol=0)


@uncompiled()
def test_expansions_take_nothing_small_for_0():
    cell = Cell([[0], [1]], 1, 0)
    row, exact = cell.trial, cell.polytope.exact
    cell.polytope.rows.points[row, 0] = 0.0, 0.0, 2.0**-200
    polytope.write_row(cell.polytope, row, G, 1)
    assert polytope.exact_side(cell.polytope, row, 0) == UNSURE
    exact.rows[row] = exact.vertex[:] = 0
    exact.rows[row, 1, 0], exact.vertex[1, 0] = 2.0**-1074, 2.0**500  # the product is all that there is
    assert polytope.exact_side(cell.polytope, row, 0) == 1


@uncompiled()
def test_an_estimated_row_holds_the_true_one():
    cell = Cell([[0], [1]], 1, 0)
    for high, low, error in ((1.0, 0.0, 0.25), (1.0, -0.5, 0.0), (3.0, 0.5, 0.25)):
        cell.polytope.rows.points[cell.trial, 0] = high, low, error
        polytope.write_row(cell.polytope, cell.trial, H, 1)
        (normal, normal_error), _, (square, square_error) = cell.polytope.rows.approximations[cell.trial]
        for x in (high + low - error, high + low + error):
            assert abs(-2 * x - normal) <= normal_error
            assert abs(x * x - square) <= square_error


@uncompiled()
def test_a_tie_between_coordinates_with_errors_is_not_decided():
    points = [[0, 0], [LONG, 0], [LONG, LONG], [0, LONG]]
    cell = Cell(points, 0, 0)
    cell.add(1, 2)
    cell.write(G, 3)
    truths = {v: sign(product(cell.site_row(G, 3), cell.vertex(v))) for v in cell.alive()}
    estimates = cell.polytope.vertices.copy()
    sides = {v: polytope.side(cell.polytope, cell.trial, v) for v in truths}
    assert {truths[v] for v in truths if sides[v] != truths[v]} == {0}
    assert all(sides[v] in (truths[v], UNSURE) for v in truths)
    assert np.isfinite(cell.polytope.vertices).all() == np.isfinite(estimates).all()
    assert polytope.cut(cell.polytope, min(truths, key=truths.get)) == UNSURE


@uncompiled()
def test_a_cut_leaves_room_for_a_trial_or_says_that_it_is_full():
    points = [[0], [4]]
    roomy = Cell(points, 1, 0)
    roomy.add(1)
    rows, vertices = roomy.polytope.counts[[ROWS, VERTICES]]
    for spare_rows, spare_vertices in ((1, 1), (0, 1), (1, 0)):
        cell = Cell(points, 1, 0)
        cell.clipper._allocate(rows + spare_rows, vertices + spare_vertices)
        cell.clipper.clip(0, [], exempt=[1])
        assert cell.add(1) == (DONE if spare_rows and spare_vertices else FULL)


@uncompiled()
def test_a_row_that_only_touches_holds_no_facet():
    for shift, expected in ((-HAIR, [1, 2, 3]), (0, [1, 2]), (HAIR, [1, 2])):
        cell = Cell([[0, 0], [2, 0], [0, 2], [2, 2 + shift]], 0, 0)
        cell.add(3, 1, 2)
        assert facets(cell) == (DONE, expected)
    cell = Cell([[0], [2], [1], [-1]], 0, 0)
    cell.add(1, 2, 3)
    assert facets(cell) == (DONE, [2, 3])


@uncompiled()
def test_a_row_touches_at_a_corner_whose_basis_lacks_the_other_row():
    cell = Cell([[0, 0], [10, 0], [8, 4], [9, 3], [1, 3], [1, -3]], 0, 0)  # on one circle, about (5, 0)
    cell.add(1, 3, 2, 4, 5)
    assert facets(cell) == (DONE, [4, 5])
    cell.polytope.exact.known[:] = False
    cell.polytope.rows.points[:, :, 2] = 2.0**-200
    assert facets(cell)[0] == UNSURE
