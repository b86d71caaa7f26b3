import itertools
import json
import pickle
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.spatial import ConvexHull, Delaunay

import exactann as ea
from exactann.cli.main import main
from exactann.oracle.delaunay import audit
from exactann.oracle.delaunay.mesh import row_keys
from tests.brute import rows

SQUARE = [[0, 0], [1, 0], [1, 1], [0, 1]]
CUBE = list(itertools.product([0, 1], repeat=3))
EVEN_FIVE = [[0, 3, 5, 6], [1, 0, 3, 5], [2, 0, 3, 6], [4, 0, 5, 6], [7, 3, 5, 6]]
ODD_FIVE = (np.array(EVEN_FIVE) ^ 1).tolist()  # the mirror image, which shares no facet with it


def det(matrix):
    if not matrix:
        return 1
    minors = ([row[:j] + row[j + 1 :] for row in matrix[1:]] for j in range(len(matrix)))
    return sum((-1) ** j * matrix[0][j] * det(minor) for j, minor in enumerate(minors))


def volume(corners):
    return det([[1, *corner] for corner in corners])


def is_inside(corners, point):
    lifted = [[*p, sum(x * x for x in p)] for p in (*corners, point)]
    return volume(lifted) * volume(corners) < 0


def overlap(a, b):
    """Whether a point has positive weights in both simplices. Their small integers make a wide margin."""
    size = len(a)
    equal = np.block([[np.array(a).T, -np.array(b).T], [np.kron(np.eye(2), np.ones(size))]])
    return linprog(np.zeros(2 * size), A_eq=equal, b_eq=[0] * (size - 1) + [1, 1], bounds=(1e-4, None)).success


def is_right(points, simplices):
    """The definition, for small integers."""
    cells = [[points[i] for i in simplex] for simplex in simplices]
    scale = 2 if len(points[0]) == 2 else 6
    return (
        all(map(volume, cells))
        and {tuple(p) for cell in cells for p in cell} == set(map(tuple, points))
        and sum(abs(volume(cell)) for cell in cells) == round(scale * ConvexHull(points).volume)
        and not any(is_inside(cell, p) for cell in cells for p in points)
        and not any(overlap(a, b) for a, b in itertools.combinations(cells, 2))
    )


def solid(points, simplices):
    return [simplex for simplex in simplices.tolist() if volume([points[i] for i in simplex])]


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
        assert overlap(corners, [points[i] for i in simplices[fault.other]])
    elif fault.kind == "unmatched facet":
        [apex], facet = set(fault.vertices) - set(fault.facet), [points[i] for i in fault.facet]
        assert volume([*facet, points[apex]]) * volume([*facet, points[fault.point]]) < 0
    elif fault.kind == "flat simplex":
        assert not volume(corners)
    else:
        assert all(points[i] != points[fault.point] for simplex in simplices for i in simplex)


@pytest.mark.parametrize(
    ("points", "simplices", "kinds"),
    [
        (SQUARE, [[0, 1, 2], [3, 2, 0]], {}),
        (SQUARE, [[0, 1, 3], [1, 2, 3]], {}),
        (SQUARE + SQUARE, [[0, 1, 2], [4, 6, 3]], {}),
        ([[0.0, 0.0], [1, 0], [0, 1], [-0.0, 0.0]], [[3, 1, 2]], {}),
        (CUBE, EVEN_FIVE, {}),
        (SQUARE, [[0, 1, 2], [0, 1, 3]], {"overlap": 1, "unmatched facet": 2}),
        (SQUARE, [[0, 1, 2], [0, 2, 3], [2, 1, 0]], {"overlap": 1}),
        (SQUARE, [[0, 1, 2], [0, 2, 3], [0, 1, 3], [1, 2, 3]], {"overlap": 2}),
        (SQUARE, [[0, 1, 2]], {"unused point": 1}),
        (SQUARE, [[0, 1, 2], [0, 2, 3], [0, 0, 1]], {"flat simplex": 1}),
        (SQUARE, [[0, 1, 2], [0, 2, 3], [0, 1, 4], [-1, 1, 2]], {"index out of range": 2}),
        (SQUARE, [], {"unused point": 4}),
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


def test_keys_of_wide_rows_do_not_overflow():
    columns = np.random.default_rng(2).choice([0, 1, 2**31], size=(4, 200))
    ranks = np.unique(columns.T, axis=0, return_inverse=True)[1].ravel()
    assert np.array_equal(np.unique(row_keys(columns), return_inverse=True)[1], ranks)


@pytest.mark.parametrize(
    ("points", "simplices", "message"),
    [
        ([[0], [1]], [[0, 1]], "2-D or 3-D"),
        (SQUARE, [[0, 1, 2, 3]], r"shape \(m, 3\)"),
        (SQUARE, [[0, 1, 2], [0, 1]], "different lengths"),
        (SQUARE, [[0, 1, 2.5]], "integers"),
    ],
)
def test_bad_input(points, simplices, message):
    with pytest.raises(ValueError, match=message):
        ea.audit_delaunay(points, simplices)


@pytest.mark.parametrize(
    ("mesh", "options", "status", "words"),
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
def test_the_command(mesh, options, status, words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("p.csv").write_text("0,0\n1,0\n1,1.00000000000000000001\n0,1\n")
    Path("t.txt").write_text(mesh)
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
