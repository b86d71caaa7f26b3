"""The verdict on a triangulation, and the witness of each fault, against brute force."""

import itertools
import json
import math
import pickle
import types
from fractions import Fraction
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import scipy.spatial
from scipy.optimize import linprog
from scipy.spatial import ConvexHull, Delaunay

import exactann as ea
from exactann.cli.main import main
from exactann.oracle.delaunay import audit
from exactann.predicates import signs
from tests.brute import rows
from tests.oracle.delaunay.brute import Triangulation, is_in_ball, overlap, volume

KITE = [(0, 0), (2, -1), (4, 0), (2, 1)]
UNIT_SQUARE = [[0, 0], [1, 0], [1, 1], [0, 1]]
SQUARE = [(0, 0, 0), (2, 0, 0), (2, 2, 0), (0, 2, 0)]
CUBE = list(itertools.product([0, 1], repeat=3))
EVEN_FIVE = [[0, 3, 5, 6], [1, 0, 3, 5], [2, 0, 3, 6], [4, 0, 5, 6], [7, 3, 5, 6]]
ODD_FIVE = (np.array(EVEN_FIVE) ^ 1).tolist()  # the mirror image, which shares no facet with it


def det(matrix):
    if not matrix:
        return 1
    minors = ([row[:j] + row[j + 1 :] for row in matrix[1:]] for j in range(len(matrix)))
    return sum((-1) ** j * matrix[0][j] * det(minor) for j, minor in enumerate(minors))


def exact_volume(corners):
    return det([[1, *corner] for corner in corners])


def is_inside(corners, point):
    lifted = [[*p, sum(x * x for x in p)] for p in (*corners, point)]
    return exact_volume(lifted) * exact_volume(corners) < 0


def share_a_point(a, b):
    """Whether a point has positive weights in both simplices. Their small integers make a wide margin."""
    size = len(a)
    equal = np.block([[np.array(a).T, -np.array(b).T], [np.kron(np.eye(2), np.ones(size))]])
    return linprog(np.zeros(2 * size), A_eq=equal, b_eq=[0] * (size - 1) + [1, 1], bounds=(1e-4, None)).success


def is_right(points, simplices):
    """The definition, for small integers."""
    cells = [[points[i] for i in simplex] for simplex in simplices]
    scale = 2 if len(points[0]) == 2 else 6
    return (
        all(map(exact_volume, cells))
        and {tuple(p) for cell in cells for p in cell} == set(map(tuple, points))
        and sum(abs(exact_volume(cell)) for cell in cells) == round(scale * ConvexHull(points).volume)
        and not any(is_inside(cell, p) for cell in cells for p in points)
        and not any(share_a_point(a, b) for a, b in itertools.combinations(cells, 2))
    )


def solid(points, simplices):
    return [simplex for simplex in simplices.tolist() if exact_volume([points[i] for i in simplex])]


@pytest.mark.parametrize("d", [2, 3])
def test_verdicts_agree_with_the_definition(d):
    rng, verdicts = np.random.default_rng(d), []
    for _ in range(60):
        points = rng.integers(5 - d + rng.integers(2), size=(rng.integers(d + 2, 10), d)).tolist()
        if np.linalg.matrix_rank(np.array(points) - points[0]) < d:
            continue
        right, other = (
            solid(points, Delaunay(points + rng.normal(size=np.shape(points)) * 1e-6).simplices) for _ in "ab"
        )
        stretched = solid(points, Delaunay(points * np.arange(1, 3 * d, 3)).simplices)
        random = [rng.permutation(len(points))[: d + 1].tolist()]
        mixed = right[: len(right) // 2] + other[len(other) // 2 :]
        for simplices in (right, right[1:], right + other, right[1:] + random, stretched, mixed):
            report = ea.audit_delaunay(points, simplices)
            verdicts.append(report.ok)
            assert report.ok == is_right(points, simplices), (points, simplices)
            for fault in report.faults:
                assert_true(fault, points, simplices)
            cells = [[points[i] for i in simplex] for simplex in simplices]
            non_empty = [i for i, cell in enumerate(cells) if any(is_inside(cell, p) for p in points)]
            assert sorted(fault.simplex for fault in report.faults if fault.kind == "non-empty ball") == non_empty
    assert 60 < sum(verdicts) < len(verdicts) - 60


def assert_true(fault, points, simplices):
    corners = [points[i] for i in fault.vertices or ()]
    if fault.kind == "non-empty ball":
        assert is_inside(corners, points[fault.point])
    elif fault.kind == "overlap":
        assert fault.other < fault.simplex
        assert share_a_point(corners, [points[i] for i in simplices[fault.other]])
    elif fault.kind == "unmatched facet":
        [apex], facet = set(fault.vertices) - set(fault.facet), [points[i] for i in fault.facet]
        assert exact_volume([*facet, points[apex]]) * exact_volume([*facet, points[fault.point]]) < 0
    elif fault.kind == "flat simplex":
        assert not exact_volume(corners)
    else:
        assert all(points[i] != points[fault.point] for simplex in simplices for i in simplex)


@pytest.mark.parametrize(
    ("points", "simplices", "kinds"),
    [
        (UNIT_SQUARE, [[0, 1, 2], [3, 2, 0]], {}),
        (UNIT_SQUARE, [[0, 1, 3], [1, 2, 3]], {}),
        (UNIT_SQUARE + UNIT_SQUARE, [[0, 1, 2], [4, 6, 3]], {}),
        ([[0.0, 0.0], [1, 0], [0, 1], [-0.0, 0.0]], [[3, 1, 2]], {}),
        (CUBE, EVEN_FIVE, {}),
        (UNIT_SQUARE, [[0, 1, 2], [0, 1, 3]], {"overlap": 1, "unmatched facet": 2}),
        (UNIT_SQUARE, [[0, 1, 2], [0, 2, 3], [2, 1, 0]], {"overlap": 1}),
        (UNIT_SQUARE, [[0, 1, 2], [0, 2, 3], [0, 1, 3], [1, 2, 3]], {"overlap": 2}),
        (UNIT_SQUARE, [[0, 1, 2]], {"unused point": 1}),
        (UNIT_SQUARE, [[0, 1, 2], [0, 2, 3], [0, 0, 1]], {"flat simplex": 1}),
        (UNIT_SQUARE, [[0, 1, 2], [0, 2, 3], [0, 1, 4], [-1, 1, 2]], {"index out of range": 2}),
        (UNIT_SQUARE, [], {"unused point": 4}),
        ([[0, 0], [1, 1], [2, 2]], [[0, 1, 2]], {"flat simplex": 1}),
        (np.empty((0, 3)), [], {}),
        (CUBE, EVEN_FIVE + ODD_FIVE, {"overlap": 1}),
        (CUBE, EVEN_FIVE[1:], {"unmatched facet": 4}),
        ([[0, 0], [1, 0], [0, 1], [9, 0], [8, 0], [9, 1]], [[0, 1, 2], [3, 4, 5]], {"unmatched facet": 1}),
    ],
)
def test_each_kind_of_fault(points, simplices, kinds):
    report = pickle.loads(pickle.dumps(ea.audit_delaunay(points, simplices)))
    assert (report.kinds, bool(report), report.complete) == (kinds, not kinds, True)
    assert str(report).startswith("FAILED" if kinds else "PASSED")
    assert len(json.loads(report.to_json())["faults"]) == sum(kinds.values())


def test_a_fan_that_winds_twice_is_caught_though_every_edge_is_matched():
    star = [[0, 0], [10, 0], [-8, 6], [3, -9], [3, 9], [-8, -6]]
    assert "overlap" in ea.audit_delaunay(star, [[0, i, i % 5 + 1] for i in range(1, 6)]).kinds


@pytest.mark.parametrize(("height", "ok"), [(1, True), (Fraction(1, 2), False)])
def test_a_square_may_be_cut_differently_on_its_two_sides(height, ok):
    points = [[1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0], [0, 0, 1], [0, 0, -height]]
    report = ea.audit_delaunay(points, [[0, 1, 2, 4], [0, 2, 3, 4], [0, 1, 3, 5], [1, 2, 3, 5]])
    assert (report.kinds, report.face_to_face) == ({} if ok else {"non-empty ball": 4}, False)


def test_scipy_on_a_grid_has_flat_tetrahedra_and_no_other_fault():
    points = np.mgrid[:5, :5, :5].reshape(3, -1).T
    simplices = Delaunay(points).simplices
    kept = solid(points.tolist(), simplices)
    assert ea.audit_delaunay(points, simplices).kinds == {"flat simplex": len(simplices) - len(kept)}
    assert ea.audit_delaunay(points, kept).ok


def test_every_non_empty_circle_of_a_regular_polygon_is_named():
    angles = 2 * np.pi * np.arange(40) / 40
    points = np.column_stack([np.cos(angles), np.sin(angles)])
    simplices, exact = Delaunay(points).simplices, rows(points)
    wrong = [i for i, row in enumerate(simplices) if any(is_inside([exact[j] for j in row], p) for p in exact)]
    assert sorted(fault.simplex for fault in ea.audit_delaunay(points, simplices).faults) == wrong
    assert len(wrong) > 30


@pytest.mark.parametrize("d", [2, 3])
def test_a_large_mesh_is_searched_near_its_centres(d, monkeypatch):
    points = np.random.default_rng(0).random((300, d))
    assert ea.audit_delaunay(points, Delaunay(points).simplices, workers=2).ok
    simplices = Delaunay(points * np.arange(1, 2 * d, 2)).simplices
    every = [fault.simplex for fault in ea.audit_delaunay(points, simplices).faults]
    monkeypatch.setattr(audit, "MAX_PAIRS", 0)
    report = ea.audit_delaunay(points, simplices)
    assert (sorted(fault.simplex for fault in report.faults), report.complete) == (sorted(every), False)


@pytest.mark.parametrize("unit", [Fraction(1, 3), 2**62, 10**30, 2.0**-1070, 2.0**1000])
def test_any_number_type(unit):
    points = np.random.default_rng(1).integers(2, size=(40, 3))
    points = [[x * unit + type(unit)(unit == 2**62) for x in row] for row in [*CUBE, *points.tolist()]]
    assert ea.audit_delaunay(points, EVEN_FIVE).ok
    assert not ea.audit_delaunay(points, EVEN_FIVE + ODD_FIVE).ok


@pytest.mark.parametrize(
    ("points", "simplices", "message"),
    [
        ([[0], [1]], [[0, 1]], "2-D or 3-D"),
        (UNIT_SQUARE, [[0, 1, 2, 3]], r"shape \(m, 3\)"),
        (UNIT_SQUARE, [[0, 1, 2], [0, 1]], "different lengths"),
        (UNIT_SQUARE, [[0, 1, 2.5]], "integers"),
    ],
)
def test_bad_input(points, simplices, message):
    with pytest.raises(ValueError, match=message):
        ea.audit_delaunay(points, simplices)


@pytest.mark.parametrize(
    ("simplices", "options", "status", "words"),
    [
        ("0 1 3\n1 2 3\n", [], 0, "PASSED"),
        ("2\n0 1 3\n1 2 3\n", [], 0, "PASSED"),
        ("a,b,c\n0,1,3\n1,2,3\n", ["--json"], 0, '"ok": true'),
        ("1 2 4\n2 3 4\n", ["--one-based"], 0, "PASSED"),
        ("1 2 4\n2 3 4\n", [], 1, "run from 1"),
        ("0 1 2\n0 2 3\n", [], 1, "vanish under --as float64"),
        ("0 1 2 3\n", [], 2, "a simplex in 2-D has 3"),
    ],
)
def test_the_command(simplices, options, status, words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("p.csv").write_text("0,0\n1,0\n1,1.00000000000000000001\n0,1\n")
    Path("t.txt").write_text(simplices)
    assert main(["audit-delaunay", "p.csv", "t.txt", *options]) == status
    assert words in "".join(capsys.readouterr())


def turned_lattice(side):
    return np.mgrid[:side, :side].reshape(2, -1).T @ [[np.cos(0.3), np.sin(0.3)], [-np.sin(0.3), np.cos(0.3)]]


def test_a_depth_is_exact_and_the_worst_ball_comes_first():
    """The kite is cut along its long diagonal, so R = 5/2 and d = 1/2."""
    kite = [[0, 0], [2, -1], [4, 0], [2, 1]]
    [fault, _] = ea.audit_delaunay(kite, [[0, 1, 2], [0, 2, 3]]).faults
    assert (fault.depth, fault.size) == (0.48000000000000004, "gross")  # 12/25, rounded up
    for gap, size, passes in [(1e-17, "float64 last bit", 2), (1e-8, "float32 last bit", 1), (1e-5, "gross", 0)]:
        square, halves = [[gap, 0], [1, 0], [1, 1], [0, 1]], [[0, 1, 3], [1, 2, 3]]
        assert ea.audit_delaunay(square, halves).sizes == {size: 2}
        assert sum(ea.audit_delaunay(square, halves, tolerance=t).ok for t in ("float64", "float32")) == passes


@pytest.mark.parametrize("side", [8, 30])
def test_one_gross_ball_is_not_hidden_among_last_bit_ones(side):
    points = turned_lattice(side)
    simplices = ea.Delaunay(np.mgrid[:side, :side].reshape(2, -1).T).simplices
    assert set(ea.audit_delaunay(points, simplices).sizes) == {"float64 last bit"}
    points[3 * side + 3] += 0.1
    report = ea.audit_delaunay(points, simplices)
    depths = [fault.depth for fault in report.faults if fault.kind == "non-empty ball"]
    assert depths == sorted(depths, reverse=True) and depths[0] > 0.01
    assert ea.audit_delaunay(points, simplices, tolerance="float32").sizes == {"gross": report.sizes["gross"]}


def test_shallow_faults_between_neighbours_do_not_add_up_unseen(monkeypatch):
    """A fan on an ellipse: each ball is just over its neighbours' vertices, and far over more distant ones."""
    monkeypatch.setattr(audit, "MAX_PAIRS", 0)
    angles = np.arange(2000) * 2 * np.pi / 2000
    points = np.column_stack([np.cos(angles), (1 + 1e-4) * np.sin(angles)])
    report = ea.audit_delaunay(points, [[0, i, i + 1] for i in range(1, 1999)], tolerance="float32")
    assert not report.ok and report.complete


def test_scipys_faults_on_a_lidar_tile_are_gross(data):
    points = ea.read_points(data / "autzen_trim.laz", dtype=float)[:, :2]
    assert set(ea.audit_delaunay(points, Delaunay(points).simplices).sizes) == {"gross"}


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
        right = list(map(tuple, rng.permuted(Delaunay(points).simplices, axis=1).tolist()))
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
    for d in (1, 4):
        with pytest.raises(ValueError):
            audited(np.eye(5, d), np.zeros((0, d + 1), int))
    for wrong in ([0, 1, 2], [[0, 1]] * 3, [[[0], [1], [2]]], [[0], []]):
        with pytest.raises(ValueError):
            audited(KITE, wrong)
