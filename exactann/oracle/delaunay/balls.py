"""Points inside circumballs. Every one that is named is inside, by an exact sign.

By Delaunay's lemma, the balls of a tiling are all empty if each is empty of its neighbours' vertices. That decides
the verdict. When it is against the mesh, a wider search looks for the other balls that are not empty.
"""

import numpy as np

from exactann.oracle.delaunay.mesh import Facets, Mesh
from exactann.oracle.delaunay.tiling import Couples
from exactann.predicates import formulas
from exactann.search.kdtree.interface import KDTree

MAX_PAIRS = 1 << 19
"""Up to so many pairs of a simplex and a point, the wider search tries them all."""

_SEARCH_EPS = 2.0**-10  # keeps the search short among points that are nearly on one sphere


class Intruders:
    """For each simplex, a point found inside its ball so far, or −1."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        self.points = np.full(len(mesh.corners), -1)

    def test(self, simplices: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Record the points that are inside their simplices' balls, and say which they are."""
        inside = self.mesh.in_ball(simplices, points) > 0
        self.points[simplices[inside]] = points[inside]
        return inside

    def test_neighbours(self, facets: Facets, glued: Couples) -> None:
        """Across a facet, each apex is inside the other's ball or neither is."""
        inside = self.test(facets.simplices[glued.left], facets.apexes[glued.right])
        self.points[facets.simplices[glued.right[inside]]] = facets.apexes[glued.left[inside]]

    def test_polygons(self, facets: Facets, polygons: np.ndarray) -> None:
        """The same across polygons that are cut twice. Each facet meets a leader from each side of its polygon.

        All these spheres hold the polygon's circle. So those on one side pass only if they are the leader's own.
        """
        if not len(polygons):
            return
        _, leaders, group = np.unique(polygons, return_index=True, return_inverse=True)
        led_by = facets.take(leaders[group])
        is_opposite = self.mesh.vertices.side(led_by.corners, facets.apexes) != led_by.sides
        opposite_leaders = leaders.copy()
        opposite_leaders[group[is_opposite]] = np.flatnonzero(is_opposite)
        for leader in (leaders[group], opposite_leaders[group]):
            self.test(facets.simplices, facets.apexes[leader])
            self.test(facets.simplices[leader], facets.apexes)

    def search(self) -> bool:
        """Look inside the balls that have passed so far. Say whether every point was tried."""
        simplices, distinct = np.flatnonzero(self.points < 0), self.mesh.vertices.distinct
        complete = len(simplices) * len(distinct) <= MAX_PAIRS
        if complete:
            simplices, points = np.repeat(simplices, len(distinct)), np.tile(distinct, len(simplices))
        else:
            simplices, points = self._near_centres(simplices)
        is_corner = (self.mesh.corners[simplices] == points[:, None]).any(axis=1)
        self.test(simplices[~is_corner], points[~is_corner])
        return complete

    def _near_centres(self, simplices: np.ndarray) -> Couples:
        """Simplices, each with the point nearest to its circumcentre as floats find it."""
        vertices = self.mesh.vertices
        with np.errstate(all="ignore"):
            places = vertices.approximate()
            centres = _circumcentres(places[self.mesh.corners[simplices]])
        usable = (np.abs(centres) < 2.0**50).all(axis=1)
        tree = KDTree(places[vertices.distinct])
        _, nearest = tree.query(centres[usable], eps=_SEARCH_EPS, workers=vertices.workers)
        return Couples(simplices[usable], vertices.distinct[nearest])


def _circumcentres(simplices: np.ndarray) -> np.ndarray:
    """By Cramer's rule, in floats: the centre c has 2⟨e, c − first corner⟩ = |e|² for each edge e from that corner."""
    first, *others = np.ascontiguousarray(simplices.transpose(1, 2, 0))
    edges = [list(corner - first) for corner in others]
    offsets = [
        formulas.determinant([[*edge[:axis], formulas.squared_norm(edge), *edge[axis + 1 :]] for edge in edges])
        for axis in range(len(first))
    ]
    return (first + np.array(offsets) / (2 * formulas.determinant(edges))).T
