"""The verdict on a triangulation, and the witness of each fault, against brute force."""

import itertools
import math
import types
from unittest import mock

import numpy as np
import pytest
import scipy.spatial

from exactann.oracle.delaunay import audit, mesh
from exactann.points.pointset import Points
from exactann.predicates import formulas, signs
from tests.oracle.meshes import Triangulation, is_in_ball, overlap, volume
from tests.support.refusals import is_refused

KITE = [(0, 0), (2, -1), (4, 0), (2, 1)]
SQUARE = [(0, 0, 0), (2, 0, 0), (2, 2, 0), (0, 2, 0)]


def audited(points, simplices):
    with mock.patch.object(signs, "_FEW_NUMBERS", math.inf):  # every sign is taken in rationals
        return audit.audit_delaunay(points, simplices)


def assert_witness(given, fault):
    if fault.kind == "index out of range":
        assert fault.point in fault.vertices
        assert fault.point not in range(len(given.points))
    elif fault.kind == "overlap":
        assert fault.other in set(given.solid) - {fault.simplex}
        assert overlap(given.corners(fault.simplex), given.corners(fault.other))
    elif fault.kind == "unmatched facet":
        assert min(fault.point, fault.simplex) >= 0
        facet = [given.points[i] for i in fault.facet]
        [apex] = set(given.corners(fault.simplex)) - set(facet)
        assert volume(*facet, apex) * volume(*facet, given.points[fault.point]) < 0
        assert sum(set(facet) <= set(given.corners(row)) for row in given.solid) == 1
    elif fault.kind == "non-empty ball":
        assert fault.point >= 0
        assert is_in_ball(given.corners(fault.simplex), given.points[fault.point])


def assert_judged(points, simplices):
    given, report = Triangulation(points, simplices), audited(points, simplices)
    faults = list(report.faults)

    def rows(kind):
        return [fault.simplex for fault in faults if fault.kind == kind]

    assert rows("index out of range") == [row for row in range(len(simplices)) if row not in given.in_range]
    assert rows("flat simplex") == [row for row in given.in_range if row not in given.solid]
    assert [fault.point for fault in faults if fault.kind == "unused point"] == given.unused
    assert sorted(rows("non-empty ball")) == given.non_empty
    assert report.complete
    if given.is_tiling:
        assert not rows("overlap")
    else:
        assert rows("overlap") or rows("unmatched facet")
    assert report.ok == (given.is_tiling and len(given.solid) == len(simplices) and not given.unused + given.non_empty)
    for fault in faults:
        assert_witness(given, fault)
    return report


def rotations(simplices):
    """Each simplex in turn comes first."""
    return [simplices[i:] + simplices[:i] for i in range(len(simplices))]


@pytest.mark.interpreted
def test_each_diagonal_of_a_kite_and_of_a_square():
    assert assert_judged(KITE, [(0, 1, 3), (3, 2, 1)]).face_to_face
    assert assert_judged(KITE, [(0, 1, 2), (0, 2, 3)]).kinds == {"non-empty ball": 2}
    assert assert_judged(KITE[:3], [(0, 1, 2)]).ok
    square = [point[:2] for point in SQUARE]
    assert assert_judged(square, [(0, 1, 2), (0, 2, 3)]).ok
    assert assert_judged(square, [(0, 1, 3), (1, 2, 3)]).ok


@pytest.mark.interpreted
def test_random_triangulations_with_a_simplex_dropped_doubled_or_changed():
    rng = np.random.default_rng(0)
    for d, n in ((2, 6), (2, 7), (2, 7), (3, 6), (3, 6)):
        points = list(map(tuple, rng.integers(0, 9, (n, d)).tolist()))
        right = list(map(tuple, rng.permuted(scipy.spatial.Delaunay(points).simplices, axis=1).tolist()))
        assert assert_judged(points, right).ok
        other = tuple(rng.permutation(n)[: d + 1].tolist())
        for simplices in (right[1:], [*right, right[-1]], [other, *right[1:]], [*right, other]):
            assert_judged(points, simplices)


@pytest.mark.interpreted
def test_strays_flat_simplices_copies_and_unused_points():
    points = [*KITE, (2, 1), (6, 1), (6, 1)]
    assert_judged(points, [(0, 1, 7), (1, 2, 5), (0, 1, 4), (1, -1, 0), (3, 2, 1), (3, 4, 0)])
    assert assert_judged(points[:5], [(0, 1, 4), (3, 2, 1)]).ok
    assert assert_judged(KITE, []).face_to_face
    assert assert_judged([*KITE, (1, 0)], [(0, 1, 3), (3, 2, 1)]).kinds == {"unused point": 1, "non-empty ball": 1}


@pytest.mark.interpreted
def test_a_dent_or_a_hole_is_found_though_every_ball_is_empty():
    points = [(0, 0), (8, 0), (4, 7), (4, 2)]
    for simplices in itertools.permutations([(0, 1, 3), (1, 2, 3), (2, 0, 3)], 2):
        assert set(assert_judged(points, list(simplices)).kinds) == {"unmatched facet"}
    ring = [(0, 3, 4), (0, 1, 4), (1, 4, 5), (1, 2, 5), (2, 5, 3), (2, 0, 3)]
    assert not assert_judged([(0, 0), (20, 0), (10, 18), (7, 7), (10, 3), (13, 7)], ring).ok


@pytest.mark.interpreted
def test_a_dent_that_the_first_simplex_cannot_see_is_found_however_the_points_are_numbered():
    points = [(0, 0), (10, 1), (20, 0), (20, 10), (10, 20), (0, 10)]
    simplices = np.array([(3, 4, 5), (1, 3, 5), (0, 1, 5), (1, 2, 3)])
    for numbers in ((0, 1, 2, 3, 4, 5), (0, 5, 1, 3, 2, 4), (2, 0, 4, 5, 1, 3)):
        renumbered = [points[i] for i in np.argsort(numbers)]
        assert "unmatched facet" in assert_judged(renumbered, np.take(numbers, simplices).tolist()).kinds


@pytest.mark.interpreted
def test_a_double_cover_is_found_from_a_simplex_that_is_covered_once():
    """A pentagram's fan, cut so that the first simplex is in a tip and the last is inside every edge."""
    points = [(0, 100), (-95, 31), (-59, -81), (59, -81), (95, 31), (0, 0), (-1, 90), (-8, -8), (-6, -3)]
    tip = [(0, 2, 6), (2, 5, 6), (5, 0, 6)]
    middle = [(1, 3, 7), (3, 5, 7), (1, 7, 8), (5, 1, 8), (5, 7, 8)]
    assert not assert_judged(points, [*tip, (2, 4, 5), (3, 0, 5), (4, 1, 5), *middle]).ok


@pytest.mark.interpreted
def test_indices_that_count_from_one_are_remarked_on():
    assert "from 1" in audited(KITE, [(1, 2, 4), (2, 3, 4)]).notes[0]
    assert not any(audited(KITE, [simplex]).notes for simplex in ((0, 2, 4), (2, 3, 4), (1, 2, 5)))


@pytest.mark.interpreted
def test_separate_pieces_are_found_though_each_is_convex():
    points = [(0, 0), (1, 0), (0, 1), (9, 9), (8, 9), (9, 8)]
    for simplices in rotations([(0, 1, 2), (3, 4, 5)]):
        assert set(assert_judged(points, simplices).kinds) == {"unmatched facet"}


@pytest.mark.interpreted
def test_a_double_cover_is_found_though_no_facet_shows_it():
    circle = [(5, 0), (3, 4), (-3, 4), (-5, 0), (-3, -4), (3, -4)]
    assert "overlap" in assert_judged(circle, [(0, 2, 4), (1, 3, 5)]).kinds
    pentagram = [(0, 10), (-9, 3), (-6, -8), (6, -8), (9, 3), (0, 0)]
    assert "overlap" in assert_judged(pentagram, [(i, (i + 2) % 5, 5) for i in range(5)]).kinds
    nested = [(0, 0), (9, 0), (0, 9), (2, 2), (5, 2), (2, 5)]
    for simplices in rotations([(0, 1, 2), (3, 4, 5)]):
        assert "overlap" in assert_judged(nested, simplices).kinds


@pytest.mark.interpreted
def test_a_centroid_on_a_facet_of_another_simplex_is_in_it():
    points = [(0, 0), (9, 0), (0, 9), (3, -20), (3, 30), (40, 3), (-40, 3)]
    assert assert_judged(points, [(0, 1, 2), (3, 4, 5), (3, 4, 6)]).kinds["overlap"] == 2


@pytest.mark.interpreted
def test_a_simplex_that_is_given_twice_overlaps_itself():
    for doubled in ((0, 1, 3), (1, 2, 3)):
        assert assert_judged(KITE, [(0, 1, 3), (1, 2, 3), doubled]).kinds == {"overlap": 1}


@pytest.mark.interpreted
def test_a_vertex_in_the_middle_of_an_edge_is_no_recut():
    assert not assert_judged([(0, 0), (4, 0), (2, 0), (2, 9), (2, -9)], [(0, 1, 3), (0, 2, 4), (2, 1, 4)]).ok


def pyramids(above, below, base=SQUARE):
    """Two pyramids on one base, which each cuts along another diagonal."""
    return [*base, above, below], [(0, 1, 2, 4), (0, 2, 3, 4), (0, 1, 3, 5), (1, 2, 3, 5)]


@pytest.mark.interpreted
def test_a_polygon_on_a_circle_may_be_cut_differently_on_its_two_sides():
    points, simplices = pyramids((1, 1, 2), (1, 1, -2))
    for order in rotations(simplices):
        report = assert_judged(points, order)
        assert report.ok
        assert not report.face_to_face
    assert assert_judged(points, [*simplices[:2], (0, 1, 2, 5), (0, 2, 3, 5)]).face_to_face
    assert not assert_judged(points, simplices[:3]).ok


@pytest.mark.interpreted
def test_balls_are_tested_across_a_polygon_that_is_cut_twice():
    points, simplices = pyramids((1, 1, 1), (1, 1, -1))
    for order in rotations(simplices):
        assert assert_judged(points, order).kinds == {"non-empty ball": 4}


@pytest.mark.interpreted
def test_a_quadrilateral_off_a_circle_or_off_a_plane_may_not_be_cut_twice():
    for corner in ((3, 3, 0), (2, 2, 2)):  # the second is on a sphere with the others
        base = [*SQUARE[:2], corner, SQUARE[3]]
        report = assert_judged(*pyramids((0, 0, 2), (1, 1, -9), base))
        assert not report.ok
        assert report.face_to_face


@pytest.mark.interpreted
def test_a_grid_of_cubes_that_are_cut_independently():
    points = list(itertools.product(range(3), range(2), range(2)))
    simplices = []
    for origin, steps in (((0, 0, 0), np.diag([1, 1, 1])), ((1, 1, 0), np.diag([1, -1, 1]))):
        for path in itertools.permutations(steps):
            simplices.append(tuple(points.index(tuple(corner)) for corner in np.cumsum([origin, *path], axis=0)))
    report = assert_judged(points, simplices)
    assert report.ok
    assert "1 polygon is" in report.notes[0]


def float_tree(points):
    tree = scipy.spatial.KDTree(points)
    return types.SimpleNamespace(query=lambda centres, **_: tree.query(centres))


@pytest.mark.interpreted
def test_a_mesh_too_large_to_search_has_the_same_verdict_and_says_so():
    points, simplices = [*KITE, (9, 0)], [(0, 1, 2), (0, 2, 3), (1, 2, 4), (2, 3, 4)]
    with mock.patch.multiple(audit, MAX_PAIRS=0, KDTree=float_tree):
        assert assert_judged(KITE, [(0, 1, 3), (3, 2, 1)]).ok
        assert assert_judged(*pyramids((1, 1, 2), (1, 1, -2))).ok
        report = audited(points, simplices)
    assert not report.complete
    assert [fault.simplex for fault in report.faults] == Triangulation(points, simplices).non_empty
    for fault in report.faults:
        assert_witness(Triangulation(points, simplices), fault)


@pytest.mark.interpreted
def test_the_search_is_exact_up_to_its_limit():
    points, simplices = [(2, -1), (0, 0), (4, 0), (2, 1), (9, 0)], [(1, 0, 2), (1, 2, 3), (0, 2, 4), (2, 3, 4)]
    with mock.patch.multiple(audit, MAX_PAIRS=len(simplices) * len(points)):
        assert audited(points, simplices).complete


@pytest.mark.interpreted
def test_other_shapes_are_refused():
    assert all(is_refused(audited, np.eye(5, d), np.zeros((0, d + 1), int)) for d in (1, 4))
    assert all(is_refused(audited, KITE, wrong) for wrong in ([0, 1, 2], [[0, 1]] * 3, [[[0], [1], [2]]], [[0], []]))


@pytest.mark.interpreted
def test_signs_are_the_same_from_doubles_and_in_pieces():
    points = np.random.default_rng(0).integers(0, 9, (6, 2))
    triples = np.array(list(itertools.combinations(range(6), 3)))
    expected = [np.sign(volume(*map(tuple, points[triple]))) for triple in triples]
    vertices = mesh.Vertices(Points(points), workers=1)
    assert vertices.signs(formulas.volume, triples).tolist() == expected
    with mock.patch.object(mesh, "_LEAST_ROWS", 19):
        assert vertices.signs(formulas.volume, triples).tolist() == expected


@pytest.mark.interpreted
def test_row_keys_keep_the_order_of_rows_and_leave_a_bit_spare():
    for sizes in ((3, 3), (2**31 - 1, 2**31 - 1), (2**31, 2**31 - 1), (2**31 - 1, 2**31), (2**21, 2**21, 2**21)):
        rows = np.array(list(itertools.product(*((0, 1, size) for size in sizes))))
        keys = mesh.row_keys(rows.T).tolist()
        assert all(0 <= a < b < 2**62 for a, b in itertools.pairwise(keys))
