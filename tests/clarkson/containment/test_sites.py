"""Sites keep their exact places in their frame, and say truly who beats whom."""

import itertools

import numpy as np
from gmpy2 import mpq

from exactann.clarkson.containment import single_rival, sites
from exactann.clarkson.containment.sites import NormalFan
from exactann.points.cloud import Copies
from exactann.points.convert import as_points
from tests.brute import rows, squared
from tests.clarkson.reference import beats, fails_at
from tests.clarkson.stuck import HAIR, HALF, LONG, site_of, sites_of, uncompiled


@uncompiled()
def test_copies_are_points_at_one_place():
    for kind in (np.float32, np.float64, np.longdouble):
        values = np.array([[0.0, 1], [2, 1], [-0.0, 1], [2, 1], [1e-30, 1], [1, 1]], kind)
        assert Copies.of(as_points(values)).originals.tolist() == [0, 1, 0, 1, 4, 5]
    assert Copies.of(as_points([[LONG], [1], [LONG]])).originals.tolist() == [0, 1, 0]


@uncompiled()
def test_the_frame_keeps_every_distance_and_the_box_bounds_them():
    for scale in (1, mpq(1, 3), 2.0**150, 2.0**-150):
        points = [[scale * x for x in point] for point in ([1, 7], [4, 3], [2, 5])]
        framed, exact = sites_of(points), rows(points)
        squares = {(a, b): squared(framed[a], framed[b]) for a, b in itertools.combinations(range(3), 2)}
        assert all(x * framed.frame.unit**2 == squared(exact[a], exact[b]) for (a, b), x in squares.items())
        assert framed.diameter_squared == max(squares.values())  # two of the sites are opposite corners
        assert 2.0**-30 < framed.diameter_squared < 2.0**200  # so that a determinant in 4-D is in range


@uncompiled()
def test_double_doubles_hold_the_sites_and_have_no_error_if_two_doubles_are_enough():
    for points in ([[1, 2], [3, 5]], [[1 + HAIR, 2], [3, 5 - HAIR], [0, 7]], [[LONG, 2], [3, 5 - HAIR], [0, 7]]):
        framed = sites_of(points)
        for i, axis in itertools.product(range(len(points)), range(2)):
            high, low, error = map(mpq, framed.coordinates[i, axis])
            assert abs(high + low - framed[i][axis]) <= error <= abs(high) / 2**100
            assert error == 0 or points[i][axis] == LONG
    assert sites_of([[1, 2, LONG], [3, 5, 0]]).coordinates[0, 2, 2] > 0  # more axes than sites


@uncompiled()
def test_sites_in_a_flat_are_spanned():
    line = [[k, 2 * k, 5] for k in range(1, 300)]
    for points in (line[:1], line[:3], [*line, [0, 0, 6]], [[1, 1, 0], [1, 1, 1], [1, 1, 2], [1, 2, 0], [1, 0, 7]]):
        spanning, offsets = sites._spanning(as_points(points)), np.subtract(points, points[0])
        assert spanning[0] == 0
        assert len(spanning) - 1 == np.linalg.matrix_rank(offsets[spanning]) == np.linalg.matrix_rank(offsets)
    assert sites_of([[0, 0], [1, 1], [2, 2 + HAIR]]).spanning == []
    assert sites_of([[0] * 6, [1] * 6]).spanning == [0, 1]


@uncompiled()
def test_neighbours_are_the_nearest_other_sites():
    site = site_of([[0], [5], [-1], [3]], 1, 0)
    assert [site.neighbours(count) for count in (1, 2, 3, 9)] == [[2], [2, 3], [2, 3, 1], [2, 3, 1]]


@uncompiled()
def test_nothing_fails_above_the_cap():
    for length, eps in itertools.product((4, 5, 7, 2.0**-9), (mpq(1, 100), HALF, 1)):
        farthest_failure = mpq(length) * (1 + eps) / mpq(eps)  # on a line, where |q| = (1 + eps)·|q − b| beyond b
        assert site_of([[0], [length]], eps, 0).cap >= farthest_failure**2
    assert site_of([[0], [1]], 0, 0).cap is None


@uncompiled()
def test_a_query_fails_only_strictly():
    points, eps, step = [[1], [6], [4]], 1, HALF
    site = site_of(points, eps, step)
    for x, shift in itertools.product((2, 3, 6, 15), (-HAIR, 0, HAIR)):  # the ends of both balls
        q = [mpq(x) + shift]
        assert site.beats(1, q, step) == beats([q[0] + 1], points[0], points[1], step)
        assert site.fails_at(q, [1], 2) == fails_at([q[0] + 1], points[0], points[1:2], points[2], eps, step)


@uncompiled()
def test_near_is_just_under_the_distance_to_the_nearest_site():
    for length in (2.0**-8, 1, 7, 1000):
        site = site_of([[0], [-9 * length], [length]], 1, 0)
        assert length / 2 < site.near <= length


@uncompiled()
def test_a_list_is_judged_on_the_surface_unless_more_is_asked():
    points, eps = [[0], [1], [40], [10]], mpq(1, 10)  # the list is right on Ψ, and not above it
    assert isinstance(single_rival.decide_one(site_of(points, eps, eps / 2), [1, 2], 3), NormalFan)
