"""Whether simplices tile the convex hull of their vertices, decided without building the hull.

Orient every simplex positively. The number of simplices over a point then changes only across the boundary of their
sum: the facets that do not cancel against facets on their other side. Let o be the centroid of the first simplex.
If o is covered once, and is strictly inside every boundary facet, then each ray from o crosses the boundary once.
If the boundary is also convex at every ridge, it bounds a convex body, which is covered once, and nothing else is.
This is the test of Mehlhorn and others, in "Checking geometric programs or verification of geometric structures".
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from exactann.oracle.delaunay.mesh import Facets, Mesh, face_signs, faces, row_keys
from exactann.predicates import formulas


class Couples(NamedTuple):
    """Two tables of indices, to be read side by side."""

    left: np.ndarray
    right: np.ndarray


class Matching(NamedTuple):
    """Positions among the facets."""

    glued: Couples  # one facet, from its two sides
    stacked: Couples  # one facet, twice from the same side: their simplices overlap
    single: np.ndarray  # the facets that only one simplex has


def match(facets: Facets) -> Matching:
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
