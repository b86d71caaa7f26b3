"""Points inside circumballs, and how deep they lie. Every one that is named is inside, by an exact sign.

By Delaunay's lemma, the balls of a tiling are all empty if each is empty of its neighbours' vertices. That decides
the verdict. When it is against the mesh, a wider search looks for the other balls that are not empty.
"""

from typing import Any, NamedTuple

import numpy as np

from exactann.arithmetic.bounds import U, square_error
from exactann.arithmetic.numbers import round_up
from exactann.metrics.rounding import Precision
from exactann.oracle.delaunay.mesh import Facets, Mesh
from exactann.oracle.delaunay.tiling import Couples
from exactann.oracle.kinds import FLOAT32_LAST_BIT, FLOAT64_LAST_BIT, GROSS
from exactann.oracle.precision import FLOAT32, FLOAT64
from exactann.predicates import formulas
from exactann.runtime.threads import share
from exactann.search.kdtree.interface import KDTree

MAX_PAIRS = 1 << 19
"""Up to so many pairs of a simplex and a point, the wider search is exact."""

_SEARCH_EPS = 2.0**-10  # keeps the search short among points that are nearly on one sphere


class Intrusions(NamedTuple):
    """For each simplex whose ball is not empty, the deepest point that was found in it."""

    simplices: np.ndarray
    points: np.ndarray
    depths: np.ndarray  # (R² − d²)/2R², rounded up
    sizes: np.ndarray

    def beyond(self, tolerance: Precision) -> "Intrusions":
        """Those that rounding in this precision does not explain."""
        least = {FLOAT64: FLOAT32_LAST_BIT, FLOAT32: GROSS}.get(tolerance, FLOAT64_LAST_BIT)
        return Intrusions(*(column[self.sizes >= least] for column in self))


class Intruders:
    """The points found inside simplices' balls so far."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        self._found = [Couples(np.zeros(0, np.intp), np.zeros(0, np.intp))]

    @property
    def simplices(self) -> np.ndarray:
        """Those with a point in their balls, once for each such point."""
        return np.concatenate([found.left for found in self._found])

    @property
    def are_few(self) -> bool:
        """Whether an exact search is quick even if all the points are nearly on one sphere."""
        return len(self.mesh.corners) * len(self.mesh.vertices.distinct) <= MAX_PAIRS

    def test(self, simplices: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Record the points that are inside their simplices' balls, and say which they are."""
        inside = self.mesh.in_ball(simplices, points) > 0
        self._found.append(Couples(simplices[inside], points[inside]))
        return inside

    def test_neighbours(self, facets: Facets, glued: Couples) -> None:
        """Across a facet, each apex is inside the other's ball or neither is."""
        inside = self.test(facets.simplices[glued.left], facets.apexes[glued.right])
        self._found.append(Couples(facets.simplices[glued.right[inside]], facets.apexes[glued.left[inside]]))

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

    def search_exactly(self) -> None:
        """Test every ball against the point that is nearest to its centre, and so deepest in it."""
        vertices = self.mesh.vertices
        tree = KDTree(vertices.points.take(vertices.distinct))

        def nearest(start: int, stop: int) -> np.ndarray:
            centres = _circumcentres(self._exact_corners(np.arange(start, stop)))
            return tree.query(np.column_stack(centres), workers=vertices.workers)[1]

        found = np.concatenate(share(nearest, len(self.mesh.corners), 1, "searching", least=1024))
        self.test(np.arange(len(found)), vertices.distinct[found])

    def search_roughly(self) -> None:
        """Test each ball that has passed so far against a point near its centre, as floats find them."""
        vertices, simplices = self.mesh.vertices, np.setdiff1d(np.arange(len(self.mesh.corners)), self.simplices)
        with np.errstate(all="ignore"):
            places = vertices.approximate()
            corners = np.ascontiguousarray(places[self.mesh.corners[simplices]].transpose(1, 2, 0))
            centres = np.column_stack(_circumcentres(corners))
        usable = (np.abs(centres) < 2.0**50).all(axis=1)
        _, nearest = KDTree(places[vertices.distinct]).query(centres[usable], eps=_SEARCH_EPS, workers=vertices.workers)
        simplices, points = simplices[usable], vertices.distinct[nearest]
        is_corner = (self.mesh.corners[simplices] == points[:, None]).any(axis=1)
        self.test(simplices[~is_corner], points[~is_corner])

    def deepest(self) -> Intrusions:
        """Measure and grade what has been found, in rationals."""
        simplices, points = np.concatenate(self._found, axis=1)

        def grade(start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
            return self._graded(simplices[start:stop], points[start:stop])

        depths, sizes = map(np.concatenate, zip(*share(grade, len(points), 1, "grading", least=1024), strict=True))
        order = np.lexsort((points, -depths, -sizes, simplices))
        firsts = order[np.unique(simplices[order], return_index=True)[1]]
        return Intrusions(simplices[firsts], points[firsts], depths[firsts], sizes[firsts])

    def _graded(self, simplices: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        given, corners = self.mesh.vertices.points, self._exact_corners(simplices)
        centres = _circumcentres(corners)
        squared_radii = formulas.squared_distance(corners[0], centres)
        depths = (1 - formulas.squared_distance(list(given.take(points).rationals().T), centres) / squared_radii) / 2
        coarseness = formulas.squared_norm(corners[0]) / squared_radii
        own_rounding = FLOAT32.u if given.is_plain and given.values.dtype == np.float32 else U
        sizes = np.full(len(points), GROSS)
        sizes[_is_rounding(depths, coarseness, given.d, FLOAT32.u, own_rounding)] = FLOAT32_LAST_BIT
        sizes[_is_rounding(depths, coarseness, given.d, U, U)] = FLOAT64_LAST_BIT
        return np.array([round_up(depth) for depth in depths], float), sizes

    def _exact_corners(self, simplices: np.ndarray) -> np.ndarray:
        """Rationals, by corner, axis and simplex."""
        d = self.mesh.vertices.d
        rationals = self.mesh.vertices.points.take(self.mesh.corners[simplices].ravel()).rationals()
        return rationals.reshape(-1, d + 1, d).transpose(1, 2, 0)


def _is_rounding(depths: np.ndarray, coarseness: np.ndarray, d: int, u: Any, input_u: Any) -> np.ndarray:
    """Whether depths are within the error of a squared distance, plus the effect of the coordinates' own last bits.

    That effect is taken as 8·input_u·|x|/R, where `coarseness` is |x|²/R², but never as more than √input_u.
    """
    excess = depths - square_error(d, u)
    return (excess <= 0) | (excess * excess <= np.minimum(64 * input_u**2 * coarseness, input_u))


def _circumcentres(corners: np.ndarray) -> list[np.ndarray]:
    """By Cramer's rule: the centre c has 2⟨e, c − first corner⟩ = |e|² for each edge e from that corner."""
    first, *others = corners
    edges = [list(corner - first) for corner in others]
    squares, scale = [formulas.squared_norm(edge) for edge in edges], 2 * formulas.determinant(edges)

    def offset(axis: int) -> np.ndarray:
        rows = [[*edge[:axis], square, *edge[axis + 1 :]] for edge, square in zip(edges, squares, strict=True)]
        return formulas.determinant(rows) / scale

    return [first[axis] + offset(axis) for axis in range(len(first))]
