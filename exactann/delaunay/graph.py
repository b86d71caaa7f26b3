"""The Delaunay graph: the pairs of sites whose Voronoi cells share a facet. It is read off the triangulation.

Where more than d + 1 sites lie on an empty sphere, their convex hull is one cell of the Delaunay subdivision, and the
triangulation cuts it up along diagonals that are not in the graph. Call a facet of a simplex a *wall* if it parts two
cells of the subdivision, or is on the convex hull. In 2-D, the edges are the walls. In 3-D, an edge is where three
walls or more meet, or where the hull bends.
"""

import itertools
from typing import Any

import numpy as np

from exactann.arithmetic.unsure import UNSURE
from exactann.delaunay.insertion import OUTSIDE
from exactann.delaunay.triangulation import FlatError, first_simplex, repays_kernels, triangulate
from exactann.points.cloud import Cloud
from exactann.points.pointset import Points
from exactann.points.ragged import Ragged, starts_of
from exactann.points.storage import joined
from exactann.predicates.simplex import Coordinates, RationalSigns, Signs
from exactann.runtime.jit import as_python, kernel, signed
from exactann.runtime.threads import share
from exactann.search.index import MAX_BYTES

_LOW_HALF = 2**32 - 1
_ROWS_AT_ONCE = 1 << 10


def delaunay_graph(points: Points) -> Ragged:
    """Each point's neighbours, in ascending order. It takes one or more distinct points, in 2-D or 3-D."""
    spanning, first = _with_apexes(points)
    cloud = Cloud.of(spanning)
    simplices, neighbours, _ = triangulate(cloud, first, MAX_BYTES)
    tester = _Tester(cloud)

    def walls_of(first: int, last: int) -> np.ndarray:
        rows = _inner_facets(simplices, neighbours, first, last)
        return _edges_of(rows[~tester.are_degenerate(rows), : cloud.d])

    cells, opposite = np.nonzero(neighbours == OUTSIDE)
    hull = _facets(simplices, cells, opposite)
    edges = [*share(walls_of, len(simplices), 1, "finding edges", _ROWS_AT_ONCE), _edges_of(hull)]
    if cloud.d == 3:
        hinges = _hinges(hull)
        edges.append(_edges_of(hinges[~tester.are_degenerate(hinges), :2]))  # a bend counts as a third wall
    keys = np.concatenate(edges)
    if cloud.d == 3:  # keep, once each, the edges that were found three times or more
        keys.sort()
        keys = keys[2:][keys[2:] == keys[:-2]]
        keys = keys[np.diff(keys, prepend=-1) != 0]
    keys = keys[keys & _LOW_HALF < len(points)]  # drop the edges to the points that `_with_apexes` added
    keys = np.concatenate([keys, (keys & _LOW_HALF) << 32 | keys >> 32])
    keys.sort()
    return Ragged(starts_of(np.bincount(keys >> 32, minlength=len(points))), keys.astype(np.uint32))


def _with_apexes(points: Points) -> tuple[Points, list[int]]:
    """The points, followed by as few others as make them span the space; and a simplex to begin with.

    The others change no edge between the given points, since an empty sphere can be tilted away from them.
    """
    try:
        return points, first_simplex(points)
    except FlatError:
        values, n = points.values, len(points)
    apexes = values[[0] * points.d]
    other = values.max() or values.min() or values[0, 0] + 1
    np.fill_diagonal(apexes, [x - x if x else other for x in values[0]])  # the first point, moved along each axis
    extended = joined(points, Points(apexes, points.scale, points.offset))
    spanning = extended.take(np.union1d(np.arange(n), first_simplex(extended)))
    return spanning, first_simplex(spanning)


def _facets(simplices: np.ndarray, cells: np.ndarray, opposite: np.ndarray) -> np.ndarray:
    """The vertices of some cells, each without one."""
    size = simplices.shape[1]
    others = (np.arange(size)[:, None] + np.arange(1, size)) % size
    return simplices.take((cells * size)[:, None] + others.take(opposite, axis=0))


def _inner_facets(simplices: np.ndarray, neighbours: np.ndarray, first: int, last: int) -> np.ndarray:
    """A row for each facet between a cell in the range and a later one: its vertices, and the two opposite it."""
    cells, opposite = np.nonzero(neighbours[first:last] > np.arange(first, last)[:, None])
    cells += first
    facets, beyond = _facets(simplices, cells, opposite), simplices.take(neighbours[cells, opposite], axis=0)
    far_vertex = np.bitwise_xor.reduce([*facets.T, *beyond.T])  # the shared vertices cancel
    return np.column_stack([facets, simplices[cells, opposite], far_vertex])


def _edges_of(facets: np.ndarray) -> np.ndarray:
    """Each pair of vertices of each row as one number, with the lesser in its upper half."""
    pairs = itertools.combinations(facets.T.astype(np.int64), 2)
    return np.concatenate([np.minimum(a, b) << 32 | np.maximum(a, b) for a, b in pairs])


def _hinges(triangles: np.ndarray) -> np.ndarray:
    """A row for each edge of a closed surface: its ends, and the third vertices of the two triangles that share it."""
    edges, thirds = _edges_of(triangles), triangles.T[::-1].ravel()
    order = np.argsort(edges)
    shared = edges[order[::2]]
    return np.column_stack([shared >> 32, shared & _LOW_HALF, thirds[order].reshape(-1, 2)]).astype(np.int32)


class _Tester:
    """Tells exactly whether d + 1 points lie in one plane, or d + 2 on one sphere."""

    def __init__(self, cloud: Cloud) -> None:
        self.rationals, self.signs = RationalSigns(cloud.d, cloud.point, cloud.point), None
        if repays_kernels("triangulating", cloud.d, 0):
            coordinates = Coordinates.of(cloud, cloud.labels)
            self.signs = Signs.of(coordinates, coordinates)

    def are_degenerate(self, rows: np.ndarray) -> np.ndarray:
        found = np.full(len(rows), UNSURE, np.int8)
        if self.signs:
            _find_signs(self.signs, np.ascontiguousarray(rows), found)
        for i in np.flatnonzero(found == UNSURE):
            as_python(_find_signs)(self.rationals, rows[i : i + 1], found[i : i + 1])
        return found == 0


@kernel
def _find_signs(signs: Any, rows: np.ndarray, found: np.ndarray) -> None:
    """`orientation` or `in_sphere`, whichever takes as many points as a row has."""
    d = len(signs.dims)
    for i in range(len(rows)):
        corners = signed(rows[i, 0]), signed(rows[i, 1]), signed(rows[i, 2]), signed(rows[i, d])
        last = signed(rows[i, -1])
        found[i] = signs.in_sphere(corners, last) if rows.shape[1] == d + 2 else signs.orientation(corners, last)
