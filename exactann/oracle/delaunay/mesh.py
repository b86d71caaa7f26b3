"""A mesh as tables of point indices, and whether it tiles the convex hull, decided without building the hull.

Copies of a point all go by one index, and every row of indices is sorted. So equal faces are equal rows. A *facet* is
a simplex without one vertex, its *apex*; a *ridge* is a facet without one more.

Orient every simplex positively. The number of simplices over a point then changes only across the boundary of their
sum: the facets that do not cancel against facets on their other side. Let o be the centroid of the first simplex.
If o is covered once, and is strictly inside every boundary facet, then each ray from o crosses the boundary once.
If the boundary is also convex at every ridge, it bounds a convex body, which is covered once, and nothing else is.

References: Mehlhorn and others, "Checking geometric programs or verification of geometric structures".
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from exactann.points.cloud import Copies
from exactann.points.pointset import Points
from exactann.predicates import formulas
from exactann.predicates.signs import Argument, Doubles, Formula, signs
from exactann.runtime.threads import share

_LEAST_ROWS = 1 << 12  # for one thread


class Vertices:
    """The points, ready to be named by index."""

    def __init__(self, points: Points, workers: int) -> None:
        self.points, self.d, self.workers = points, points.d, workers
        self._doubles = Doubles.of(points)
        self.ranks = np.stack([np.unique(axis, return_inverse=True)[1] for axis in points.values.T], axis=1)
        """Whole numbers that compare, axis by axis, as the coordinates do."""
        copies = Copies.among(row_keys(self.ranks.T)[:, None])  # as stored, 0.0 and −0.0 would differ
        self.distinct = np.sort(copies.firsts)
        """The first index of each distinct point."""
        self.first_copy = copies.originals
        """For each index, the first one that names the same point."""

    def signs(self, formula: Formula, *tables: np.ndarray) -> np.ndarray:
        """The formula's sign on each row. A 1-D table gives it a point, and a 2-D table a list of points."""

        def piece(start: int, stop: int) -> np.ndarray:
            return signs(formula, *(self._argument(table[start:stop]) for table in tables))

        if not len(tables[0]):
            return np.zeros(0, np.int8)
        return np.concatenate(share(piece, len(tables[0]), self.workers, "auditing", _LEAST_ROWS))

    def side(self, facets: np.ndarray, points: np.ndarray) -> np.ndarray:
        """On which side of its facet's hyperplane each point lies, or 0."""
        return self.signs(formulas.volume, np.column_stack([facets, points]))

    def approximate(self) -> np.ndarray:
        """Doubles of size at most 1 with about the shape of the points. They serve only to propose."""
        values = np.nan_to_num(self._doubles.values.reshape(len(self.points), self.d, -1).sum(axis=2))
        return values / (np.abs(values).max() or 1)

    def _argument(self, table: np.ndarray) -> Argument:
        flat = table.ravel()
        points = Points(self.points.values.take(flat, axis=0), self.points.scale, self.points.offset)
        doubles = Doubles(self._doubles.form, self._doubles.values.take(flat, axis=0))
        return Argument(points, table.shape[:1], (*table.shape[1:], self.d), doubles)


class Facets(NamedTuple):
    """Some facets, each as one simplex has it."""

    corners: np.ndarray  # (count, d)
    simplices: np.ndarray  # the row of the mesh
    apexes: np.ndarray  # the vertex of that simplex that the facet lacks
    sides: np.ndarray  # ±1: `Vertices.side` of the apex

    def take(self, chosen: np.ndarray) -> "Facets":
        return Facets(*(column.take(chosen, axis=0) for column in self))


class Mesh(NamedTuple):
    """The simplices that have volume."""

    vertices: Vertices
    corners: np.ndarray  # (m, d + 1)
    orientations: np.ndarray  # ±1

    def facets(self) -> Facets:
        m, width = self.corners.shape
        signs_by_apex = face_signs(width)
        return Facets(
            corners=faces(self.corners),
            simplices=np.repeat(np.arange(m), width),
            apexes=self.corners.ravel(),
            sides=(self.orientations[:, None] * signs_by_apex).ravel(),
        )

    def in_ball(self, simplices: np.ndarray, points: np.ndarray) -> np.ndarray:
        """+1 where a point is inside its simplex's circumsphere, 0 on it and −1 outside."""
        corners = self.corners.take(simplices, axis=0)
        return self.orientations[simplices] * self.vertices.signs(formulas.sphere, corners, points)


def faces(corners: np.ndarray) -> np.ndarray:
    """For each row in turn, the row without its first entry, without its second, and so on."""
    width = corners.shape[1]
    kept = [[column for column in range(width) if column != dropped] for dropped in range(width)]
    return corners.take(kept, axis=1).reshape(-1, width - 1)


def face_signs(width: int) -> np.ndarray:
    """For each of a row's `faces`, the sign of the permutation that moves the dropped entry to the end."""
    return np.array([(-1) ** (width - 1 - dropped) for dropped in range(width)], np.int8)


def row_keys(columns: Iterable[np.ndarray]) -> np.ndarray:
    """One integer under 2⁶² for each row, in the rows' lexical order. The columns hold counts from 0."""
    first, *others = columns
    keys = first.astype(np.int64)
    for column in others:
        size = int(column.max(initial=0)) + 1
        if int(keys.max(initial=0) + 1) * size > 2**62:
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * size + column
    return keys


class Couples(NamedTuple):
    """Two tables of indices, to be read side by side."""

    left: np.ndarray
    right: np.ndarray


class Matching(NamedTuple):
    """Positions among the facets."""

    glued: Couples  # one facet, from its two sides
    stacked: Couples  # one facet, twice from the same side: their simplices overlap
    single: np.ndarray  # the facets that only one simplex has


def match_facets(facets: Facets) -> Matching:
    """Sort the facets, so that those with the same corners are adjacent."""
    keys = 2 * row_keys(facets.corners.T) + (facets.sides > 0)
    order = np.argsort(keys)
    keys = keys[order]
    same_facet = keys[:-1] // 2 == keys[1:] // 2
    same_side = keys[:-1] == keys[1:]
    shared = np.zeros(len(keys), bool)
    shared[:-1] |= same_facet
    shared[1:] |= same_facet
    return Matching(
        glued=_with_next(order, same_facet & ~same_side),
        stacked=_with_next(order, same_side),
        single=np.sort(order[~shared]),
    )


def _with_next(order: np.ndarray, chosen: np.ndarray) -> Couples:
    return Couples(order[:-1][chosen], order[1:][chosen])


class Ridges:
    """The ridges of some facets, sorted so that equal ones are adjacent."""

    def __init__(self, facets: Facets) -> None:
        d = facets.corners.shape[1]
        keys = row_keys(faces(facets.corners).T)
        order = np.argsort(keys)
        self.keys = keys[order]
        self.facets = order // d
        self.far_corners = facets.corners.ravel()[order]  # the corner of the facet that the ridge lacks
        self.signs = (facets.sides[:, None] * face_signs(d)).ravel()[order]

    def couples(self) -> Iterator[Couples]:
        """Every two positions that hold one ridge: those that are adjacent, then those two apart, and so on."""
        left = np.arange(len(self.keys))
        for gap in range(1, len(self.keys)):
            left = left[left + gap < len(self.keys)]
            left = left[self.keys[left] == self.keys[left + gap]]
            if not len(left):
                return
            yield Couples(left, left + gap)


def recut_polygons(mesh: Mesh, facets: Facets) -> np.ndarray:
    """For each facet, the number of a polygon that is cut into triangles one way on each side; or −1.

    Such triangles cancel although no two are equal. In a Delaunay tiling their corners lie on one circle, so facets
    are grouped by that. A group is flat, so it cancels if its edges do. In the plane, no edge can be cut again.
    """
    count, ridges = len(facets.sides), Ridges(facets)
    links = [Couples(np.arange(count), np.arange(count))]
    for left, right in ridges.couples():
        facet, other, corner = ridges.facets[left], ridges.facets[right], ridges.far_corners[right]
        flat = np.flatnonzero(mesh.vertices.side(facets.corners[facet], corner) == 0)
        on_circle = flat[mesh.in_ball(facets.simplices[facet[flat]], corner[flat]) == 0]
        links.append(Couples(facet[on_circle], other[on_circle]))
    ends = np.concatenate(links, axis=1)
    _, groups = connected_components(coo_array((np.ones(ends.shape[1]), tuple(ends)), (count, count)), directed=False)
    edge_groups = groups[ridges.facets]
    _, edges = np.unique(row_keys([ridges.keys, edge_groups]), return_inverse=True)
    uncancelled = np.bincount(edges, ridges.signs)[edges] != 0
    return np.where(np.isin(groups, edge_groups[uncancelled]), -1, groups)


def points_beyond(mesh: Mesh, boundary: Facets) -> np.ndarray:
    """For each boundary facet, a point that shows it not to be on the hull, or −1.

    The points tried are the corners of the first simplex, and those of the facet's neighbours across its ridges.
    """
    count, ridges = len(boundary.sides), Ridges(boundary)
    trials = [Couples(np.arange(count), np.full(count, corner)) for corner in mesh.corners[0]]
    left, right = _with_next(np.arange(len(ridges.keys)), ridges.keys[:-1] == ridges.keys[1:])
    trials.append(Couples(ridges.facets[left], ridges.far_corners[right]))
    trials.append(Couples(ridges.facets[right], ridges.far_corners[left]))
    beyond = np.full(count, -1)
    for facets, points in trials:
        outside = mesh.vertices.side(boundary.corners[facets], points) == -boundary.sides[facets]
        beyond[facets[outside]] = points[outside]
    return beyond


def over_the_first(mesh: Mesh) -> np.ndarray:
    """The other simplices that hold the centroid of the first, and so overlap it."""
    nearby = np.arange(1, len(mesh.corners))
    for ranks in mesh.vertices.ranks.T:
        first, others = ranks[mesh.corners[0]], ranks[mesh.corners[nearby]].T
        nearby = nearby[(np.minimum.reduce(others) < first.max()) & (np.maximum.reduce(others) > first.min())]
    facets = Mesh(mesh.vertices, mesh.corners[nearby], mesh.orientations[nearby]).facets()
    first = np.broadcast_to(mesh.corners[0], (len(facets.sides), mesh.corners.shape[1]))
    outside = mesh.vertices.signs(_side_of_centroid, facets.corners, first) == -facets.sides
    return np.delete(nearby, facets.simplices[outside])


def _side_of_centroid(facet: formulas.Matrix, simplex: formulas.Matrix) -> Any:
    return sum(formulas.volume([*facet, corner]) for corner in simplex)
