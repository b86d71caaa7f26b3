"""The polytope in rationals is the intersection of its rows, and the containment on it is decided truly."""

import itertools
from unittest import mock

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.clarkson.containment import prover, rational
from exactann.clarkson.containment.cutting_planes import Growth
from tests.clarkson.polytopes import corners, lifted_row, meeting_point, normalised, product, weight_at
from tests.clarkson.stuck import HAIR, HALF, is_contained, is_failure, site_of, sites_of, uncompiled

LINE = [[0], [1], [3], [10], [-2], [-7]]


def rows_of(fan, points, step):
    """The first point is the origin."""
    cap = [0] * len(points[0]) + ([0, 1] if fan.cap is None else [-1, fan.cap])
    listed = [lifted_row(points[t], weight_at(step)) for t in fan.sites]
    return [*listed, *(lifted_row(list(map(mpq, z)), 1) for z in fan.tangents), cap]


def vertices_of(fan, points, step):
    rows = rows_of(fan, points, step)
    return {normalised(meeting_point([rows[row] for row in basis])) for basis in fan.bases}


def violators_of(fan, points, eps, step):
    rivals = [(b, lifted_row(point, weight_at(eps))) for b, point in enumerate(points) if b]
    return {b for b, row in rivals for vertex in vertices_of(fan, points, step) if product(row, vertex) < 0}


def clipper_of(points, eps, step):
    return rational.RationalClipper(sites_of(points), mpq(eps), mpq(step))


@uncompiled()
def test_cuts_leave_the_intersection_of_the_rows():
    square = [[0, 0], [2, 0], [0, 2], [2, 2], [9, 9]]
    for points, eps in ((square, 0), (square, 1), ([[0], [mpq(1, 64)], [-1]], 1), ([[0, 0, 0], [1, 2, 3]], 0)):
        site = site_of(points, eps, mpq(eps, 2))
        polytope, points = rational.RationalPolytope(site), [site.offset(b) for b in range(len(points))]
        rows = rows_of(polytope.fan(), points, site.step)
        for t in range(1, len(points)):
            before, polytope.fresh[:] = set(map(frozenset, polytope.bases.tolist())), False
            polytope.add_site(t)
            rows.append(lifted_row(points[t], weight_at(site.step)))
            assert polytope.fresh.tolist() == [frozenset(basis) not in before for basis in polytope.bases.tolist()]
        polytope.add_tangent([-HALF] * site.d)
        expected = corners([*rows, lifted_row([-HALF] * site.d, 1)])
        assert set(map(normalised, polytope.vertices.tolist())) == expected
        assert (polytope.vertices[:, -2] + polytope.vertices[:, -1] > 0).all()
        assert vertices_of(polytope.fan(), points, site.step) == expected


@uncompiled()
def test_a_row_that_only_touches_is_in_no_basis():
    for shift in (-HAIR, 0):
        polytope = rational.RationalPolytope(site_of([[0, 0], [2, 0], [0, 2], [2, 2 + shift]], 0, 0))
        assert polytope.fresh.all()
        for t in (1, 2, 3):
            polytope.add_site(t)
        assert polytope.fan().sites == ([1, 2, 3] if shift else [1, 2])


@uncompiled()
def test_the_smallest_whole_numbers_have_their_signs():
    polytope = rational.RationalPolytope(site_of([[0], [1]], 1, 0))
    polytope.cut([-1, 0, 0])  # the vertex (1, 0, 2) is outside by 1
    assert (polytope.vertices[:, 0] <= 0).all()
    axes = np.eye(3, dtype=int).astype(object)
    assert rational._meet(axes, np.array([[0, 1], [1, 0]])).tolist() == [[0, 0, 1]] * 2


@uncompiled()
def test_a_polytope_is_refused_only_past_six_dimensions():
    assert len(rational.RationalPolytope(site_of([[0] * 6, [1] * 6], 0, 0)).bases) == 14
    with pytest.raises(ValueError, match="limited to 6"):
        rational.RationalPolytope(site_of([[0] * 7, [1] * 7], 0, 0))


@uncompiled()
def test_a_list_grows_until_no_vertex_violates():
    plane, flat = [[0, 0], [2, 0], [0, 2], [2, 2 - HAIR], [-1, -3]], [[0, 0], [1, 1], [2, 2], [-3, -3]]
    cases = ((LINE, HALF, HALF / 2), (LINE, 0, 0), (plane, 0, 0), (flat, 0, 0), ([[0, 0], [3, 1], [-1, 2]], 3, 1))
    large = 1024 * np.array([[0, 0], [-2, 2], [0, -1], [1, 0], [-1, -1]])  # these two have violators on the floor
    small = np.array([[0, 0], [0, -2], [-1, 2], [-2, 2], [1, 0], [2, 2]]) / 128
    for points, eps, step in (*cases, (large, 1, 0), (small, 1, 0)):
        clipper = clipper_of(points, eps, step)
        assert clipper.clip(0, [], Growth(0.45)) is None
        assert not clipper.violators()
        assert not violators_of(clipper.fan(), [clipper._site.offset(b) for b in range(len(points))], eps, step)


@uncompiled()
def test_tangents_prove_a_list_that_the_bare_polytope_does_not():
    clipper = clipper_of([[0, 0], [-24, 7], [-24, -7], [-25, 0]], 1, HALF)
    assert clipper.clip(0, [1, 2]) is None
    assert not clipper.violators()


@uncompiled()
def test_a_vertex_that_violates_by_the_least_amount_is_found():
    points = [[0], [1], [-3]]
    vertices = [list(v) for v in itertools.product(range(-4, 5), range(3), range(4)) if v[1] + v[2]]
    for eps in (0, 1):
        clipper = clipper_of(points, eps, 0)
        clipper.clip(0, [1, 2])
        found = clipper._violations(vertices, set())
        rows = [lifted_row(point, weight_at(eps)) for point in points]
        assert all(product(rows[b], v) < 0 for v, b in found)
        for v in vertices:
            if v[-1] or not eps:  # with a cap, no vertex is at infinity
                assert any(v == other for other, _ in found) == any(product(row, v) < 0 for row in rows)


@uncompiled()
def test_only_the_pool_joins_a_list():
    clipper = clipper_of(LINE, HALF, 0)
    assert clipper.clip(0, [4], Growth(0.45, [1])) is None
    assert sorted(clipper.listed()) == [1, 4]
    assert is_failure(LINE, [2, 4], clipper.clip(0, [4], Growth(0.45, [2])), HALF, 0)


@uncompiled()
def test_a_violator_is_named_until_it_is_exempt():
    points, eps = [[0], [1], [40], [10], [11]], mpq(1, 10)  # the list is right on Ψ, and not above it
    clipper, exempt = clipper_of(points, eps, eps / 2), []
    assert clipper.clip(0, [1, 2]) is None
    while found := clipper.violators():
        assert not set(found) & set(exempt)
        exempt += found
        assert clipper.recheck_without(exempt) is None
    assert set(exempt) == violators_of(clipper.fan(), points, eps, eps / 2) == {3, 4}
    assert clipper.recheck_without(range(len(points))) is None


@uncompiled()
def test_a_row_that_only_touches_holds_no_facet():
    for shift, expected in ((-HAIR, [1, 2, 3]), (0, [1, 2])):
        clipper = clipper_of([[0, 0], [2, 0], [0, 2], [2, 2 + shift]], 0, 0)
        clipper.clip(0, [3, 1, 2], Growth(0.45))
        assert sorted(clipper.facets()) == expected


@uncompiled()
def test_verdicts_in_rationals_are_true_at_the_boundary():
    with mock.patch.multiple(prover, Clipper=lambda *options: rational.RationalClipper(*options[:3]), _FEW=0):
        for shift, scale in itertools.product((-HAIR, 0), (1, mpq(1, 64))):
            kept, others = [[2 * scale, 0], [0, 2 * scale]], [[2 * scale, (2 + shift) * scale], [5, 5]]
            assert is_contained([0, 0], kept, others, 0, 0) == (shift == 0)
        for shift in (-HAIR, 0):
            assert is_contained([7], [[11]], [[10 + shift], [20]], 1, 0) == (shift == 0)
        assert is_contained([0, 0], [[24, 7], [24, -7]], [[25, 0]], 1, HALF)
        assert not is_contained([0, 0], [[1, 0]], [[2, 0], [3, HAIR]], 0, 0)  # it fails only far out


def test_a_tangent_cuts_off_a_point_that_is_just_far_enough_under_the_surface():
    for q, scale in itertools.product(([1], [-3], [5, -7], [mpq(1, 9), 0, mpq(-2, 3)]), (1, 2**40, mpq(1, 2**40))):
        q = [mpq(x) * scale for x in q]
        for share in (1 - mpq(rational.FINEST_GAP), mpq(1, 100)):
            y = share * sum(x * x for x in q)
            assert product(lifted_row(rational._touching(q, y), 1), [*q, y, 1]) < 0
