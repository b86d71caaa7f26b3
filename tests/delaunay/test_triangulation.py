import itertools
import pickle
from fractions import Fraction

import numpy as np
import pytest
import scipy.spatial

import exactann as ea
from exactann.delaunay import triangulation
from exactann.testing import families, generate


def as_set(simplices):
    return set(map(tuple, np.sort(simplices, axis=1).tolist()))


def exactly(points):
    return [[Fraction(x) for x in row] for row in np.array(points, object).tolist()]


def lattice(side, d):
    return np.indices((side,) * d).reshape(d, -1).T


def determinant(rows):
    if not rows:
        return 1
    return sum((-1) ** j * x * determinant([r[:j] + r[j + 1 :] for r in rows[1:]]) for j, x in enumerate(rows[0]) if x)


def volume(simplex):
    return determinant([[a - b for a, b in zip(v, simplex[0], strict=True)] for v in simplex[1:]])


def by_definition(points):
    """The lower hull of the lifted points, each raised by a tiny amount that grows with its index."""
    points = exactly(points)
    distinct = [i for i, point in enumerate(points) if point not in points[:i]]
    lifted = {
        i: [*points[i], sum(x * x for x in points[i]) + Fraction(1, 10**6) ** (len(points) - i)] for i in distinct
    }
    found = set()
    for simplex in itertools.combinations(distinct, len(points[0]) + 1):
        turn = volume([points[i] for i in simplex])
        others = (i for i in distinct if i not in simplex)
        if turn and all(turn * volume([*(lifted[v] for v in simplex), lifted[i]]) > 0 for i in others):
            found.add(simplex)
    return found


def assert_sound(mesh, points):
    report = ea.audit_delaunay(points, mesh.simplices)
    assert report.ok and report.face_to_face, report
    assert (ea.predicates.orientation(ea.KDTree(points).points[mesh.simplices]) == 1).all()
    cells, opposite = np.nonzero(mesh.neighbors >= 0)
    shared = mesh.simplices[cells][:, :, None] == mesh.simplices[mesh.neighbors[cells, opposite]][:, None]
    assert np.array_equal(shared.any(axis=2), np.arange(mesh.ndim + 1) != opposite[:, None])


@pytest.mark.parametrize("d", [2, 3])
def test_ties_are_broken_as_the_lifted_heights_say(d, small_jobs):
    rng = np.random.default_rng(d)
    for _ in range(12):
        points = rng.integers(3, size=(12 - d, d))
        if np.linalg.matrix_rank(points - points[0]) == d:
            assert as_set(ea.Delaunay(points).simplices) == by_definition(points)


@pytest.mark.parametrize("d", [2, 3])
def test_in_general_position_every_member_is_scipys(d):
    rng = np.random.default_rng(0)
    points, queries = rng.random((500, d)), rng.random((20, 30, d)) * 1.2 - 0.1
    ours, theirs = ea.Delaunay(points), scipy.spatial.Delaunay(points)
    assert (ours.npoints, ours.nsimplex, ours.ndim) == (theirs.npoints, theirs.nsimplex, theirs.ndim)
    assert as_set(ours.simplices) == as_set(theirs.simplices) and as_set(ours.convex_hull) == as_set(theirs.convex_hull)
    assert np.array_equal(ours.points, points) and ours.coplanar.shape == (0, 3)
    (starts, indices), (their_starts, their_indices) = ours.vertex_neighbor_vertices, theirs.vertex_neighbor_vertices
    assert np.array_equal(starts, their_starts)
    assert indices.tolist() == [i for row in np.split(their_indices, starts[1:-1]) for i in sorted(row)]
    assert (ours.simplices[ours.vertex_to_simplex] == np.arange(500)[:, None]).any(axis=1).all()
    found, their_found = ours.find_simplex(queries), theirs.find_simplex(queries)
    inside = found >= 0
    assert np.array_equal(inside, their_found >= 0) and 0 < inside.sum() < inside.size
    assert np.array_equal(np.sort(ours.simplices[found[inside]]), np.sort(theirs.simplices[their_found[inside]]))
    transform = ours.transform[found[inside]]
    weights = np.einsum("ijk,ik->ij", transform[:, :d], queries[inside] - transform[:, d])
    weights = np.column_stack([weights, 1 - weights.sum(axis=1)])
    assert np.allclose(np.einsum("ij,ijk->ik", weights, points[ours.simplices[found[inside]]]), queries[inside])
    assert_sound(ours, points)


def awkward(d):
    rng = np.random.default_rng(d)
    grid, uniform, normal = lattice(14 if d == 2 else 6, d), rng.random((200, d)), rng.normal(size=(200, d))
    yield "lattice", grid
    yield "tenths", grid * 0.1
    yield "turned lattice", grid @ np.linalg.qr(normal[:d])[0]
    yield "sphere", normal / np.linalg.norm(normal, axis=1, keepdims=True)
    yield "whole sphere", [p for p in lattice(51, d) - 25 if p @ p == 625]
    yield "copies", rng.integers(4, size=(200, d)) * [-1.0, *[1.0] * (d - 1)]
    yield "nearly flat", np.column_stack([uniform[:, 1:], uniform[:, 1] / 3])
    yield "huge offset", grid + 2.0**52
    yield "past the doubles", grid * (2**56 + 1) + rng.integers(2, size=grid.shape)
    yield "huge", grid * 1e307
    yield "subnormal", grid * 5e-324
    yield "nodata", np.vstack([grid * 0.1, np.full(d, -3.4e38), np.full(d, 1.7e308)])
    yield "every size", normal[:40] * 2.0 ** rng.integers(-1000, 1000, (40, 1))
    yield "fractions", [[Fraction(int(x), int(rng.integers(1, 500))) for x in row] for row in grid[:: d + 1]]
    yield "big integers", grid[:: d + 1].astype(object) * 10**40 + 1
    yield "long doubles", grid[:: d + 1].astype(np.longdouble) / 3


@pytest.mark.parametrize("points", [pytest.param(p, id=f"{d}-D {name}") for d in (2, 3) for name, p in awkward(d)])
def test_awkward_points_in_any_order_of_insertion(points, monkeypatch):
    mesh = ea.Delaunay(points)
    assert_sound(mesh, points)
    shuffled = np.random.default_rng(0).permutation(len(points)).astype(np.int32)
    monkeypatch.setattr(triangulation, "insertion_order", lambda _: shuffled)
    again = ea.Delaunay(points)
    assert as_set(again.simplices) == as_set(mesh.simplices)
    assert np.array_equal(again.coplanar[:, ::2], mesh.coplanar[:, ::2])


@pytest.mark.parametrize("d", [2, 3])
def test_the_generators_of_degenerate_inputs(d):
    triangulated = 0
    for family in families.FAMILIES:
        points = generate(family, 60, d, seed=1).points
        try:
            mesh = ea.Delaunay(points)
        except ValueError as error:
            rows = exactly(points)
            gram = [[sum((p[a] - rows[0][a]) * (p[b] - rows[0][b]) for p in rows) for b in range(d)] for a in range(d)]
            assert determinant(gram) == 0, error
        else:
            assert_sound(mesh, points)
            triangulated += 1
    assert triangulated > 12


def test_small_jobs_give_the_very_arrays_of_compiled_ones(small_jobs):
    mesh = ea.Delaunay([[0, 0], [1, 0], [0, 1], [1, 1], [1, 0], [-0.0, 0]])
    assert mesh.simplices.tolist() == [[0, 1, 2], [3, 2, 1]] and mesh.neighbors.tolist() == [[1, -1, -1], [0, -1, -1]]
    assert mesh.coplanar.tolist() == [[4, 0, 1], [5, 0, 0]] and mesh.vertex_to_simplex.tolist() == [0, 0, 0, 1, 0, 0]


@pytest.mark.parametrize("d", [2, 3])
def test_a_point_on_a_shared_face_gets_the_least_simplex(d, small_jobs):
    points = lattice(3, d)[:: d - 1]
    mesh, corners = ea.Delaunay(points), exactly(points)
    queries = [[Fraction(int(x) - 1, 3) for x in row] for row in lattice(9, d)[:: 1 if d == 2 else 11]]
    queries += [[Fraction(int(x), 2) for x in row] for row in lattice(5, d)[:: d - 1]]

    def holds(simplex, query):
        return all(volume([query if j == i else corners[v] for j, v in enumerate(simplex)]) >= 0 for i in range(d + 1))

    wanted = [next((i for i, s in enumerate(mesh.simplices) if holds(s, query)), -1) for query in queries]
    assert mesh.find_simplex(queries).tolist() == wanted
    assert mesh.find_simplex(queries[-1]) == wanted[-1] and mesh.find_simplex(np.empty((0, d))).shape == (0,)


def test_a_vertex_of_high_degree_outgrows_the_workspace():
    angles = np.arange(3000) * 2 * np.pi / 3000
    points = np.vstack([np.column_stack([np.cos(angles), np.sin(angles)]), [0, 0]])
    mesh = ea.Delaunay(points)
    assert (mesh.simplices == 3000).any(axis=1).all() and mesh.nsimplex == 3000 and mesh.find_simplex([0, 0]) == 0


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ([[0], [1]], "2-D or 3-D"),
        ([[0, 0], [1, 1]], "3 points or more"),
        ([[1, 2]] * 5, "all the same, so they span fewer"),
        (np.arange(3000)[:, None] * [1, 3], "one line, so they span fewer than 2"),
        (np.arange(30)[:, None] * [1, 3, 0], "one line"),
        (lattice(40, 2) @ [[1, 0, 2], [0, 1, 5]], "one plane, so they span fewer than 3"),
    ],
)
def test_points_that_span_fewer_dimensions_are_refused(points, message):
    with pytest.raises(ValueError, match=message):
        ea.Delaunay(points)


def skew_lines(n):
    along = np.arange(n)[:, None]
    return np.vstack([along * [1, 0, 0], along * [0, 1, 0] + [0, 0, 1]])


def test_two_skew_lines_have_a_simplex_for_each_pair_of_edges():
    assert ea.Delaunay(skew_lines(100)).nsimplex == 99 * 99


def test_a_quadratic_mesh_is_refused_long_before_it_fills_the_limit(monkeypatch):
    capacities = []
    grow = triangulation._Builder._with_more_cells
    monkeypatch.setattr(
        triangulation._Builder, "_with_more_cells", lambda self, m: capacities.append(len(m.vertices)) or grow(self, m)
    )
    with pytest.raises(ValueError, match="max_bytes"):
        ea.Delaunay(skew_lines(200_000))
    assert max(capacities) * 36 < triangulation.MAX_BYTES / 20
    with pytest.raises(ValueError, match="max_bytes"):
        ea.Delaunay(lattice(30, 2), max_bytes=10_000)


def test_it_is_pickled_and_stored(tmp_path):
    mesh = ea.Delaunay([["0.1", 0], [1, 0], [0, "1/3"], [1, 1], [1, 0]])
    ea.save(mesh, tmp_path / "mesh.index")
    for again in (pickle.loads(pickle.dumps(mesh)), ea.load(tmp_path / "mesh.index")):
        for member in ("simplices", "neighbors", "coplanar", "points"):
            assert np.array_equal(getattr(again, member), getattr(mesh, member))
        assert again.find_simplex([["0.1", 0], [0.1, -1e-300]]).tolist() == [0, -1]


def test_no_point_of_a_lidar_tile_is_left_out(data):
    points = ea.read_points(data / "lone-star.laz")[:100_000, :2]
    mesh = ea.Delaunay(points)
    assert ea.audit_delaunay(points, mesh.simplices).ok
    assert len(np.unique(mesh.simplices)) == len(np.unique(points.values, axis=0)) == 100_000 - len(mesh.coplanar)
