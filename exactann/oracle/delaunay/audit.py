"""Audit a Delaunay triangulation, by exact signs alone. Any choice among points on one sphere is right.

First the simplices must tile the convex hull, which `mesh` decides. By Delaunay's lemma, the circumballs of a tiling
are then all empty if each is empty of its neighbours' vertices. That decides the verdict. If the mesh fails,
`Intruders` searches on for the other balls that are not empty, and grades each by how deep a point lies in it. Every
point that a fault names is inside its ball by an exact sign.
"""

from typing import Any, NamedTuple

import numpy as np

from exactann.arithmetic.bounds import U, square_error
from exactann.arithmetic.numbers import round_up
from exactann.metrics.base import Precision
from exactann.oracle.delaunay.mesh import (
    Couples,
    Facets,
    Mesh,
    Vertices,
    match_facets,
    over_the_first,
    points_beyond,
    recut_polygons,
)
from exactann.oracle.delaunay.report import (
    FLAT,
    NON_EMPTY,
    OUT_OF_RANGE,
    OVERLAP,
    UNMATCHED,
    UNUSED,
    DelaunayFaults,
    DelaunayReport,
    Findings,
)
from exactann.oracle.task import as_integers
from exactann.oracle.tolerance import EXACT, FLOAT32, FLOAT32_ULP, FLOAT64, FLOAT64_ULP, GROSS, precision_named
from exactann.points.convert import as_euclidean, unmasked
from exactann.predicates import formulas
from exactann.runtime.fpmode import standard_mode
from exactann.runtime.reports import counted
from exactann.runtime.threads import share
from exactann.search.tree import KDTree

MAX_PAIRS = 1 << 19
"""Up to so many pairs of a simplex and a point, the search for more non-empty balls is exact."""

_SEARCH_EPS = 2.0**-10  # keeps the search short among points that are nearly on one sphere


@standard_mode
def audit_delaunay(points: Any, simplices: Any, *, tolerance: str | None = None, workers: int = -1) -> DelaunayReport:
    """Judge `simplices` as a Delaunay triangulation of `points`.

    They are right if they tile the convex hull, use every distinct point, and have empty open circumballs.

    Parameters
    ----------
    points : array_like, shape (n, 2) or (n, 3)
        Of the copies of a point, any may be used, or several.
    simplices : array_like of int, shape (m, d + 1)
        Indices from 0, in any order within a row. A flat simplex or a stray index is a fault, not an error.
    tolerance : "float32" or "float64", optional
        Forgive a point that lies no deeper in a circumball than rounding in that precision explains.
    workers : int
        Threads; −1 is one for each core.

    Returns
    -------
    DelaunayReport

    Examples
    --------
    >>> kite = [[0, 0], [2, -1], [4, 0], [2, 1]]
    >>> audit_delaunay(kite, [[0, 1, 3], [1, 2, 3]]).ok
    True
    >>> print(audit_delaunay(kite, [[0, 1, 2], [0, 2, 3]]).faults[0])
    simplex 0 (0, 1, 2): non-empty ball: point 3 is inside its circumsphere, at depth 0.48 (gross)
    """
    sites = as_euclidean(points, "audit_delaunay").bare()
    precision, (n, d) = precision_named(tolerance), sites.shape
    if d not in (2, 3):
        raise ValueError(f"a triangulation is audited in 2-D or 3-D; the points have {counted(d, 'coordinate')}")
    given = _as_simplices(simplices, d)
    vertices = Vertices(sites, workers)

    is_stray = (given < 0) | (given >= n)
    strays = np.flatnonzero(is_stray.any(axis=1))
    rows = np.delete(np.arange(len(given)), strays)
    corners = np.sort(vertices.first_copy[given[rows]], axis=1)
    orientations = vertices.signs(formulas.volume, corners)
    is_used = np.zeros(n, bool)
    is_used[corners] = True
    findings = [
        Findings(OUT_OF_RANGE, strays, points=given[strays, is_stray[strays].argmax(axis=1)]),
        Findings(FLAT, rows[orientations == 0]),
        Findings(UNUSED, points=vertices.distinct[~is_used[vertices.distinct]]),
    ]

    solid = np.flatnonzero(orientations)
    verdict = _Verdict([], recut_polygons=0, complete=True)
    if len(solid):
        mesh = Mesh(vertices, corners[solid], orientations[solid])
        verdict = _judge(mesh, rows[solid], given, precision)
    report = DelaunayReport(
        faults=DelaunayFaults(given, findings + verdict.findings),
        face_to_face=not verdict.recut_polygons,
        complete=verdict.complete,
        task={"points": n, "distinct_points": len(vertices.distinct), "dimension": d, "simplices": len(given)},
        tolerance=tolerance,
    )
    if len(strays) and given.min() == 1 and given.max() == n:
        report.notes.append("The indices run from 1 to the number of points, but they are counted from 0 here.")
    if verdict.recut_polygons:
        polygons = counted(verdict.recut_polygons, "polygon is", "polygons are")
        report.notes.append(f"Not face to face: {polygons} cut differently on the two sides. That is no fault.")
    if not verdict.complete:
        report.notes.append("More balls may be non-empty: in a mesh this large, only the likeliest points are tried.")
    return report


def _as_simplices(simplices: Any, d: int) -> np.ndarray:
    rule = f"simplices in {d}-D must have shape (m, {d + 1})"
    simplices = unmasked(simplices, "simplices")
    try:
        table = np.asarray(simplices)
    except ValueError:
        raise ValueError(f"{rule}; got rows of different lengths") from None
    if table.shape != (0,) and (table.ndim != 2 or table.shape[1] != d + 1):
        raise ValueError(f"{rule}; got {table.shape}")
    return as_integers(table).reshape(-1, d + 1)


class _Verdict(NamedTuple):
    findings: list[Findings]
    recut_polygons: int
    complete: bool


def _judge(mesh: Mesh, rows: np.ndarray, given: np.ndarray, tolerance: Precision) -> _Verdict:
    """Overlaps, unmatched facets and balls that are not empty. Simplex i of the mesh is given[rows[i]]."""
    facets = mesh.facets()
    matching = match_facets(facets)
    single = facets.take(matching.single)
    polygons = recut_polygons(mesh, single)
    is_recut = polygons >= 0

    earlier, later = np.sort(facets.simplices[np.array(matching.stacked)], axis=0)
    overlapped = np.full(len(rows), -1)  # for each simplex, an earlier one that it overlaps
    overlapped[later] = earlier
    overlapped[over_the_first(mesh)] = 0
    overlaps = np.flatnonzero(overlapped >= 0)

    boundary = single.take(np.flatnonzero(~is_recut))
    beyond = points_beyond(mesh, boundary)
    unmatched = boundary.take(np.flatnonzero(beyond >= 0))
    unmatched_rows = rows[unmatched.simplices]
    is_apex = mesh.vertices.first_copy[given[unmatched_rows]] == unmatched.apexes[:, None]

    intruders = Intruders(mesh)
    intruders.test_neighbours(facets, matching.glued)
    intruders.test_polygons(single.take(np.flatnonzero(is_recut)), polygons[is_recut])
    uses_all = np.count_nonzero(np.bincount(mesh.corners.ravel())) == len(mesh.vertices.distinct)
    is_tiling = uses_all and not len(overlaps) and not len(unmatched_rows)
    complete = is_tiling and not len(intruders.simplices)
    # Delaunay's lemma does not hold with a tolerance, so a mesh that could pass by one has all its balls searched.
    may_pass = (
        not complete and is_tiling and tolerance != EXACT and not len(intruders.deepest().beyond(tolerance).points)
    )
    if not complete and (intruders.are_few or may_pass):
        intruders.search_exactly()
        complete = True
    elif not complete:
        intruders.search_roughly()
    inside = intruders.deepest().beyond(tolerance)

    findings = [
        Findings(OVERLAP, rows[overlaps], others=rows[overlapped[overlaps]]),
        Findings(UNMATCHED, unmatched_rows, points=beyond[beyond >= 0], apexes=is_apex.argmax(axis=1)),
        Findings(NON_EMPTY, rows[inside.simplices], points=inside.points, sizes=inside.sizes, depths=inside.depths),
    ]
    return _Verdict(findings, len(np.unique(polygons[is_recut])), bool(complete))


class Intrusions(NamedTuple):
    """For each simplex whose ball is not empty, the deepest point that was found in it."""

    simplices: np.ndarray
    points: np.ndarray
    depths: np.ndarray  # (R² − d²)/2R², rounded up
    sizes: np.ndarray

    def beyond(self, tolerance: Precision) -> "Intrusions":
        """Those that rounding in this precision does not explain."""
        least = {FLOAT64: FLOAT32_ULP, FLOAT32: GROSS}.get(tolerance, FLOAT64_ULP)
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
        """Test neighbours across polygons that are cut into triangles differently on their two sides.

        One facet on each side of a polygon is its leader, and every facet is tested against both leaders. All these
        spheres pass through the polygon's circle, so those on one side are empty only if they equal their leader's.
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

        def nearest_to_centres(start: int, stop: int) -> np.ndarray:
            centres = _circumcentres(self._exact_corners(np.arange(start, stop)))
            return tree.query(np.column_stack(centres), workers=vertices.workers)[1]

        found = np.concatenate(share(nearest_to_centres, len(self.mesh.corners), 1, "searching", least=1024))
        self.test(np.arange(len(found)), vertices.distinct[found])

    def search_roughly(self) -> None:
        """Test each ball that has passed so far against a point near its centre, as floats find them."""
        vertices, simplices = self.mesh.vertices, np.setdiff1d(np.arange(len(self.mesh.corners)), self.simplices)
        with np.errstate(all="ignore"):
            places = vertices.approximate()
            corners = np.ascontiguousarray(places[self.mesh.corners[simplices]].transpose(1, 2, 0))
            centres = np.column_stack(_circumcentres(corners))
        usable = (np.abs(centres) < 2.0**50).all(axis=1)
        _, found = KDTree(places[vertices.distinct]).query(centres[usable], eps=_SEARCH_EPS, workers=vertices.workers)
        simplices, points = simplices[usable], vertices.distinct[found]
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
        inside = list(given.take(points).rationals().T)
        depths = (1 - formulas.squared_distance(inside, centres) / squared_radii) / 2
        parts = [formulas.volume([*corners[:i], inside, *corners[i + 1 :]]) for i in range(len(corners))]
        leverage = 1 + sum(map(abs, parts)) / abs(sum(parts))  # lemma: sphere_is_the_power
        coarseness = leverage**2 * formulas.squared_norm(corners[0]) / squared_radii
        own_rounding = FLOAT32.u if given.is_plain and given.values.dtype == np.float32 else U
        sizes = np.full(len(points), GROSS)
        sizes[_is_rounding(depths, coarseness, given.d, FLOAT32.u, own_rounding)] = FLOAT32_ULP
        sizes[_is_rounding(depths, coarseness, given.d, U, U)] = FLOAT64_ULP
        return np.array([round_up(depth) for depth in depths], float), sizes

    def _exact_corners(self, simplices: np.ndarray) -> np.ndarray:
        """Rationals, by corner, axis and simplex."""
        d = self.mesh.vertices.d
        rationals = self.mesh.vertices.points.take(self.mesh.corners[simplices].ravel()).rationals()
        return rationals.reshape(-1, d + 1, d).transpose(1, 2, 0)


def _is_rounding(depths: np.ndarray, coarseness: np.ndarray, d: int, u: Any, input_u: Any) -> np.ndarray:
    """Whether depths are within the error of a squared distance, plus the effect of the coordinates' own rounding.

    Moving a vertex x moves the sphere, at the point, by that vertex's barycentric weight λ. So the effect is taken as
    2·input_u·(1 + Σ|λ|)·|x|/R, but never as more than √input_u. `coarseness` is the square of (1 + Σ|λ|)·|x|/R.
    """
    excess = depths - square_error(d, u)
    return (excess <= 0) | (excess * excess <= np.minimum(4 * input_u**2 * coarseness, input_u))


def _circumcentres(corners: np.ndarray) -> list[np.ndarray]:
    """By Cramer's rule: the centre c has 2⟨e, c − first corner⟩ = |e|² for each edge e from that corner."""
    first, *others = corners
    edges = [list(corner - first) for corner in others]
    squares, scale = [formulas.squared_norm(edge) for edge in edges], 2 * formulas.determinant(edges)

    def offset(axis: int) -> np.ndarray:
        rows = [[*edge[:axis], square, *edge[axis + 1 :]] for edge, square in zip(edges, squares, strict=True)]
        return formulas.determinant(rows) / scale

    return [first[axis] + offset(axis) for axis in range(len(first))]
