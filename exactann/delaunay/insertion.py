"""Bowyer and Watson's algorithm: a Delaunay triangulation, built one point at a time.

To insert a point, walk to the cell that holds it. From there, gather the *cavity*: the cells whose circumspheres hold
the point. Then replace them with cells that join the point to the cavity's boundary.

A cell is a row of `GrowingMesh.vertices`, positively oriented. `neighbours[t, j]` is the cell across *facet* j, the
one opposite vertex j. Each facet of the convex hull is joined to a vertex at INFINITY, so every cell has all its
neighbours, and a point outside the hull needs no special case. Vertices are numbered in the order of insertion.

Ties are broken by symbolic perturbation: each point is lifted above the paraboloid by an infinitesimal, which is
vastly larger for a greater index. So the triangulation is unique, and none of its cells is flat.

The kernels take their `signs` as an argument. Compiled, they stop at a sign that is UNSURE, having changed nothing. The
caller then interprets the same source for that one point, with signs in rationals.

References: Bowyer (1981); Watson (1981); Devillers and Teillaud, "Perturbations for Delaunay and weighted Delaunay 3D
triangulations" (2011).
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from exactann.arithmetic.unsure import UNSURE
from exactann.predicates.simplex import Corners
from exactann.runtime.jit import inline, kernel, outline, signed, unsigned

INFINITY = -1
OUTSIDE = -1
"""In a finished triangulation, the neighbour across a facet of the hull."""

DONE, NEEDS_RATIONALS, NEEDS_CELLS, NEEDS_WORKSPACE = range(4)
"""Why a kernel returned."""

NEXT_POINT, CELLS_USED, FIRST_FREE, LAST_CELL, LAST_MARK = range(5)
"""The entries of `GrowingMesh.progress`."""

_FREE = -2  # the first vertex of an unused cell, whose first neighbour is the next such cell
_NO_CELL = -1
_OUTER_CELL, _OUTER_FACET, _NEW_CELL = 0, 4, 5  # the columns of `Workspace.boundary`, around the facet's vertices
_SLOTS_PER_FACET = 16
_LEAST_SLOTS = 512


class GrowingMesh(NamedTuple):
    vertices: np.ndarray  # (capacity, d + 1)
    neighbours: np.ndarray  # (capacity, d + 1)
    marks: np.ndarray  # (capacity,): whether the current point has tested a cell, and with what result
    indices: np.ndarray  # (n,): the caller's index of each vertex
    originals: np.ndarray  # (n,): each vertex itself or, if it is a copy, the earlier one that it equals
    progress: np.ndarray


class Workspace(NamedTuple):
    """What one insertion needs. Its hash table pairs up the new cells, by the directed edge that each pair shares."""

    cavity: np.ndarray
    boundary: np.ndarray  # a row for each facet of the cavity
    edges: np.ndarray  # the table's keys, with 0 for an empty slot
    owners: np.ndarray  # its values
    filled: np.ndarray  # the slots to empty afterwards

    @classmethod
    def for_facets(cls, count: int) -> "Workspace":
        slots = max(_LEAST_SLOTS, 2 * _SLOTS_PER_FACET * count)
        cavity, boundary, filled = (np.empty(shape, np.int32) for shape in (count, (count, 6), 3 * count))
        return cls(cavity, boundary, np.zeros(slots, np.int64), np.empty(slots, np.int32), filled)


@inline
def _corners(d: int, vertices: np.ndarray, cell: int) -> Corners:
    row = unsigned(cell)
    return signed(vertices[row, 0]), signed(vertices[row, 1]), signed(vertices[row, 2]), signed(vertices[row, d])


@inline
def _facet(d: int, vertices: np.ndarray, cell: int, j: int) -> Corners:
    """The vertices of facet j, in such an order that vertex j before them is an even permutation of the cell."""
    row = unsigned(cell)
    if d == 2:
        return (
            signed(vertices[row, unsigned(0 if j == 2 else j + 1)]),
            signed(vertices[row, unsigned(j - 1 if j else 2)]),
            0,
            0,
        )
    return (
        signed(vertices[row, unsigned(j ^ 1)]),
        signed(vertices[row, unsigned(j ^ 2)]),
        signed(vertices[row, unsigned(j ^ 3)]),
        0,
    )


@inline
def _is_infinite(corners: Corners) -> bool:
    return (corners[0] | corners[1] | corners[2] | corners[3]) < 0


@inline
def _place_of(d: int, table: np.ndarray, cell: int, value: int) -> int:
    """Where a value stands in a cell's row, which holds it once."""
    place = 0
    for j in range(1, d + 1):
        place += j * signed(table[unsigned(cell), j] == value)
    return place


@inline
def _walk(signs: Any, vertices: np.ndarray, neighbours: np.ndarray, cell: int, point: int) -> tuple[int, int]:
    """From a finite cell, cross any facet that has the point beyond it, until none has or the hull is crossed.

    Give the last cell and a mask of its facets that hold the point; or, for an unsure sign, a mask of −1. In a Delaunay
    triangulation this walk cannot go round in a circle (Edelsbrunner, 1990).
    """
    d, came_from, j, touched = len(signs.dims), -2, 0, 0
    while j <= d:
        beyond = signed(neighbours[unsigned(cell), unsigned(j)])
        side = 1 if beyond == came_from else signs.orientation(_facet(d, vertices, cell, j), point)
        if side == UNSURE:
            return cell, -1
        touched |= signed(side == 0) << j
        j += 1
        if side < 0:
            if beyond == OUTSIDE or _is_infinite(_corners(d, vertices, beyond)):
                return beyond, 0
            came_from, cell, j, touched = cell, beyond, 0, 0
    return cell, touched


@outline
def _break_tie(signs: Any, mesh: GrowingMesh, cell: int, point: int) -> int:
    """The perturbed side of a point that is on a cell's circumsphere.

    Raising the point itself puts it outside. Raising vertex j moves the sphere's plane up or down under the point, by
    the point's side of facet j (lemma: sphere_is_the_power). The greatest index that has any effect decides.
    """
    d, side, greatest = len(signs.dims), -1, mesh.indices[unsigned(point)]
    for j in range(d + 1):
        index = mesh.indices[unsigned(mesh.vertices[unsigned(cell), j])]
        if index > greatest:
            effect = signs.orientation(_facet(d, mesh.vertices, cell, j), point)
            if effect:
                side, greatest = effect, index
    return side


@inline
def _conflict(signs: Any, mesh: GrowingMesh, cell: int, point: int) -> int:
    """+1 if a cell's circumsphere holds the point, −1 if not, or UNSURE. An infinite cell's is a half-space."""
    d = len(signs.dims)
    corners = _corners(d, mesh.vertices, cell)
    if _is_infinite(corners):
        j = _place_of(d, mesh.vertices, cell, INFINITY)
        side = signs.orientation(_facet(d, mesh.vertices, cell, j), point)
        if side:
            return side
        cell = signed(mesh.neighbours[unsigned(cell), unsigned(j)])  # in the facet's plane, the two cells agree
        corners = _corners(d, mesh.vertices, cell)
    side = signs.in_sphere(corners, point)
    return side if side else _break_tie(signs, mesh, cell, point)


@inline
def _gather_cavity(signs: Any, mesh: GrowingMesh, work: Workspace, first: int, point: int) -> tuple[int, int, int]:
    """Search outward from a cell in conflict. Give the status, the number of cells, and the number of facets."""
    d = len(signs.dims)
    mesh.progress[LAST_MARK] += 2
    inside = signed(mesh.progress[LAST_MARK])
    outside = inside - 1
    work.cavity[0], mesh.marks[unsigned(first)] = first, inside
    cells, searched, facets = 1, 0, 0
    while searched < cells:
        if max(cells, facets) + d + 1 > len(work.cavity):
            return NEEDS_WORKSPACE, 0, 0
        cell = signed(work.cavity[unsigned(searched)])
        searched += 1
        for j in range(d + 1):
            beyond = signed(mesh.neighbours[unsigned(cell), j])
            mark = signed(mesh.marks[unsigned(beyond)])
            if mark < outside:
                side = _conflict(signs, mesh, beyond, point)
                if side == UNSURE:
                    return NEEDS_RATIONALS, 0, 0
                mark = outside + signed(side > 0)
                mesh.marks[unsigned(beyond)], work.cavity[unsigned(cells)] = mark, beyond
                cells += mark - outside
            # The row is written in any case, and kept only for a facet of the boundary. That saves a branch.
            row, facet = unsigned(facets), _facet(d, mesh.vertices, cell, j)
            work.boundary[row, _OUTER_CELL] = beyond
            for i in range(d):
                work.boundary[row, i + 1] = facet[i]
            work.boundary[row, _OUTER_FACET] = _place_of(d, mesh.neighbours, beyond, cell)
            facets += inside - mark
    return DONE, cells, facets


@inline
def _edge(d: int, corners: Corners, j: int) -> tuple[int, int]:
    """The directed edge that names facet j of a new cell. The cell across that facet has the reverse edge."""
    if d == 2:
        return corners[(j + 1) % 3], corners[(j + 2) % 3]
    return corners[j % 3 + 1], corners[(j + 1) % 3 + 1]


@inline
def _slot(edges: np.ndarray, mask: int, tail: int, head: int, held: int) -> int:
    """The first slot from an edge's hash that holds this key."""
    slot = (tail * 0x61C88647 + head * 0x2545F491) >> 20 & mask
    while edges[unsigned(slot)] != held:
        slot = (slot + 1) & mask
    return slot


@inline
def _key(tail: int, head: int) -> int:
    return (tail << 32) + head


@inline
def _fill_cavity(d: int, mesh: GrowingMesh, work: Workspace, cells: int, facets: int, point: int) -> None:
    """Join the point to each facet of the boundary, in the cavity's own cells as far as they go."""
    mask = _LEAST_SLOTS - 1
    while mask < _SLOTS_PER_FACET * facets:
        mask = 2 * mask + 1
    for i in range(facets, cells):
        cell = unsigned(work.cavity[unsigned(i)])
        mesh.vertices[cell, 0], mesh.neighbours[cell, 0] = _FREE, mesh.progress[FIRST_FREE]
        mesh.progress[FIRST_FREE] = cell
    for i in range(facets):
        row = unsigned(i)
        cell = unsigned(work.cavity[row] if i < cells else _unused_cell(mesh))
        work.boundary[row, _NEW_CELL] = cell
        mesh.vertices[cell, 0] = point
        for j in range(1, d + 1):
            mesh.vertices[cell, j] = work.boundary[row, j]
        outer = work.boundary[row, _OUTER_CELL]
        mesh.neighbours[cell, 0] = outer
        mesh.neighbours[unsigned(outer), unsigned(work.boundary[row, _OUTER_FACET])] = cell
        corners = _corners(d, mesh.vertices, cell)
        for j in range(1, d + 1):
            tail, head = _edge(d, corners, j)
            slot = unsigned(_slot(work.edges, mask, tail, head, 0))
            work.edges[slot], work.owners[slot], work.filled[unsigned(d * i + j - 1)] = _key(tail, head), cell, slot
    for i in range(facets):
        cell = unsigned(work.boundary[unsigned(i), _NEW_CELL])
        corners = _corners(d, mesh.vertices, cell)
        for j in range(1, d + 1):
            tail, head = _edge(d, corners, j)
            mesh.neighbours[cell, j] = work.owners[unsigned(_slot(work.edges, mask, head, tail, _key(head, tail)))]
    for i in range(d * facets):
        work.edges[unsigned(work.filled[unsigned(i)])] = 0
    mesh.progress[LAST_CELL] = work.boundary[unsigned(facets - 1), _NEW_CELL]


@inline
def _unused_cell(mesh: GrowingMesh) -> int:
    cell = signed(mesh.progress[FIRST_FREE])
    if cell != _NO_CELL:
        mesh.progress[FIRST_FREE] = mesh.neighbours[unsigned(cell), 0]
        return cell
    mesh.progress[CELLS_USED] += 1
    return signed(mesh.progress[CELLS_USED]) - 1


@inline
def _insert(signs: Any, mesh: GrowingMesh, work: Workspace, point: int) -> int:
    d, start = len(signs.dims), signed(mesh.progress[LAST_CELL])
    if _is_infinite(_corners(d, mesh.vertices, start)):
        start = signed(mesh.neighbours[unsigned(start), unsigned(_place_of(d, mesh.vertices, start, INFINITY))])
    cell, touched = _walk(signs, mesh.vertices, mesh.neighbours, start, point)
    if touched < 0:
        return NEEDS_RATIONALS
    for j in range(d + 1 if touched else 0):
        if touched == (2 << d) - 1 - (1 << j):  # on every facet but one: it is the vertex opposite that one
            mesh.originals[unsigned(point)], mesh.progress[LAST_CELL] = mesh.vertices[unsigned(cell), j], cell
            return DONE
    status, cells, facets = _gather_cavity(signs, mesh, work, cell, point)
    if status != DONE:
        return status
    if mesh.progress[CELLS_USED] + facets - cells > len(mesh.vertices):
        return NEEDS_CELLS
    _fill_cavity(d, mesh, work, cells, facets, point)
    return DONE


@kernel
def insert_points(signs: Any, mesh: GrowingMesh, work: Workspace, stop: int) -> int:
    """Insert the points from the next one up to `stop`, or until one needs something. Give the status."""
    for point in range(mesh.progress[NEXT_POINT], stop):
        status = _insert(signs, mesh, work, point)
        if status != DONE:
            return status
        mesh.progress[NEXT_POINT] = point + 1
    return DONE


@functools.cache
def _first_cells(d: int) -> np.ndarray:
    """The vertices, and the neighbours, of a cell on the first d + 1 vertices and of an infinite cell on each facet."""
    cells = [list(range(d + 1))]
    for j in range(d + 1):
        cell = [INFINITY if i == j else i for i in range(d + 1)]
        cells.append([cell[1], cell[0], *cell[2:]])  # infinity is on the other side of the facet
    lacking = {({INFINITY, *range(d + 1)} - set(cell)).pop(): t for t, cell in enumerate(cells)}
    return np.array([cells, [[lacking[vertex] for vertex in cell] for cell in cells]], np.int32)


def first_mesh(d: int, indices: np.ndarray, capacity: int) -> GrowingMesh:
    """The triangulation of the first d + 1 vertices, which must be positively oriented."""
    vertices, neighbours = np.empty((capacity, d + 1), np.int32), np.empty((capacity, d + 1), np.int32)
    vertices[: d + 2], neighbours[: d + 2] = _first_cells(d)
    originals, progress = np.arange(len(indices), dtype=np.int32), np.array([d + 1, d + 2, _NO_CELL, 0, 0])
    return GrowingMesh(vertices, neighbours, np.zeros(capacity, np.uint32), indices, originals, progress)


@kernel
def keep_finite_cells(dims: tuple, mesh: GrowingMesh) -> int:
    """Move the finite cells to the front, name their vertices by the caller's indices, and give their number."""
    d, used, count = len(dims), mesh.progress[CELLS_USED], 0
    for cell in range(used):  # `marks` becomes one more than each cell's new place, or 0 if it has none
        is_kept = signed(not _is_infinite(_corners(d, mesh.vertices, cell)))
        count += is_kept
        mesh.marks[unsigned(cell)] = count * is_kept
    for cell in range(used):
        old, new = unsigned(cell), signed(mesh.marks[unsigned(cell)]) - 1
        for j in range(d + 1 if new >= 0 else 0):
            mesh.vertices[unsigned(new), j] = mesh.indices[unsigned(mesh.vertices[old, j])]
            mesh.neighbours[unsigned(new), j] = signed(mesh.marks[unsigned(mesh.neighbours[old, j])]) - 1
    return count


@kernel
def locate(
    signs: Any,
    vertices: np.ndarray,
    neighbours: np.ndarray,
    found: np.ndarray,
    around: np.ndarray,
    seen: np.ndarray,
    first: int,
    stop: int,
) -> int:
    """In a finished triangulation, set `found` to the least cell that holds each query, or to OUTSIDE.

    Each walk starts where the last one ended. Give the first query that is left undone, by an unsure sign.
    `around` and `seen` have an entry for each cell, and `seen` must be 0.
    """
    d, start = len(signs.dims), max(0, signed(found[first - 1])) if first else 0
    for query in range(first, stop):
        cell, touched = _walk(signs, vertices, neighbours, start, query)
        if touched < 0:
            return query
        found[query], start = cell, start if cell == OUTSIDE else cell
        count, searched = signed(touched > 0), 0
        around[0], seen[unsigned(start)] = start, query + 1
        while searched < count:  # the cells that share the point are joined by facets that hold it
            cell = signed(around[searched])
            found[query], searched = min(found[query], cell), searched + 1
            for j in range(d + 1):
                beyond = signed(neighbours[cell, j])
                if beyond != OUTSIDE and seen[beyond] <= query:
                    side = signs.orientation(_facet(d, vertices, cell, j), query)
                    if side == UNSURE:
                        return query
                    if side == 0:
                        around[count], seen[beyond], count = beyond, query + 1, count + 1
    return stop
