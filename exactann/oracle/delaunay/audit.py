"""Audit a Delaunay triangulation, by exact signs alone. Any choice among points on one sphere is right."""

from typing import Any, NamedTuple

import numpy as np

from exactann.metrics.rounding import Precision
from exactann.oracle.delaunay import tiling
from exactann.oracle.delaunay.balls import Intruders
from exactann.oracle.delaunay.mesh import Mesh, Vertices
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
from exactann.oracle.indices import as_integers
from exactann.oracle.precision import EXACT, precision_named
from exactann.oracle.words import counted
from exactann.points.intake import as_euclidean
from exactann.points.masks import unmasked
from exactann.predicates import formulas
from exactann.runtime.mode import standard_mode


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
    matching = tiling.match(facets)
    single = facets.take(matching.single)
    polygons = tiling.recut_polygons(mesh, single)
    is_recut = polygons >= 0

    earlier, later = np.sort(facets.simplices[np.array(matching.stacked)], axis=0)
    overlapped = np.full(len(rows), -1)  # for each simplex, an earlier one that it overlaps
    overlapped[later] = earlier
    overlapped[tiling.over_the_first(mesh)] = 0
    overlaps = np.flatnonzero(overlapped >= 0)

    boundary = single.take(np.flatnonzero(~is_recut))
    beyond = tiling.points_beyond(mesh, boundary)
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
