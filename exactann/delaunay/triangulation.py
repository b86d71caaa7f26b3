"""`Delaunay`: SciPy's interface to an exact triangulation, which leaves out no point but exact copies.

This module chooses the first cell, drives the kernels of `insertion.py`, and derives the other tables from theirs.
"""

import functools
import itertools
import operator
from typing import Any, Self

import numpy as np

from exactann.arithmetic.numbers import positive_integer, round_to_nearest
from exactann.delaunay import insertion
from exactann.delaunay.insertion import NEXT_POINT, OUTSIDE, GrowingMesh, Workspace
from exactann.delaunay.order import MAX_POINTS, insertion_order
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.matching import matched_to_index
from exactann.points.cloud import Cloud
from exactann.points.convert import as_batch, as_euclidean
from exactann.points.pointset import Points
from exactann.points.z_order import z_order
from exactann.predicates.api import orientation
from exactann.predicates.simplex import Coordinates, RationalSigns, Signs
from exactann.runtime.fpmode import standard_mode
from exactann.runtime.jit import as_python, repays_compiling
from exactann.runtime.threads import share
from exactann.search.index import MAX_BYTES, State

_MOST_CELLS = 2**31 - 1
_CELLS_PER_POINT = {2: 2, 3: 7}  # exactly in 2-D, and for evenly spread points in 3-D
_SECONDS_IN_RATIONALS = {2: 1e-3, 3: 5e-3}  # to insert or locate one point
_FLATS = ("are all the same", "all lie on one line", "all lie in one plane")


class FlatError(ValueError):
    """The points do not span their space."""


class Delaunay:
    """The exact Delaunay triangulation of points in 2-D or 3-D.

    It stands where `scipy.spatial.Delaunay` stands. Points on one circle or sphere are triangulated by a symbolic
    perturbation in the order of their indices, so the result depends on the points alone.

    Parameters
    ----------
    points : array_like of shape (n, 2) or (n, 3)
        Of any kind of number. If they span fewer dimensions, this raises `ValueError`.
    max_bytes : int
        A triangulation whose simplices would take more is refused. In 3-D, there can be about n² of them.

    Attributes
    ----------
    simplices : ndarray of int32, shape (nsimplex, ndim + 1)
        The indices of each simplex's vertices. It is positively oriented, and is never flat.
    neighbors : ndarray of int32, shape (nsimplex, ndim + 1)
        The simplex opposite each vertex, or −1 across the convex hull.
    npoints, nsimplex, ndim : int

    Examples
    --------
    >>> import exactann as ea
    >>> mesh = ea.Delaunay([[0, 0], [4, 0], [0, 4], [1, 1]])
    >>> sorted(map(sorted, mesh.simplices.tolist()))
    [[0, 1, 3], [0, 2, 3], [1, 2, 3]]
    """

    @standard_mode
    def __init__(self, points: Any, *, max_bytes: int = MAX_BYTES) -> None:
        given = as_euclidean(points, "Delaunay")
        self._meaning, given = given.meaning, given.bare()
        if given.d not in _CELLS_PER_POINT:
            raise ValueError(f"a triangulation takes points in 2-D or 3-D; got {given.d}-D")
        if len(given) > MAX_POINTS:
            raise ValueError(f"{len(given):,} points are past a triangulation's limit of {MAX_POINTS:,}")
        cloud = Cloud.of(given)
        self._adopt(cloud, *triangulate(cloud, first_simplex(given), positive_integer(max_bytes, "max_bytes")))

    def _adopt(self, cloud: Cloud, simplices: np.ndarray, neighbors: np.ndarray, copies: np.ndarray) -> None:
        simplices.flags.writeable = neighbors.flags.writeable = False  # kernels trust the indices in them
        self._cloud, self._simplices, self._neighbors, self._copies = cloud, simplices, neighbors, copies
        self.npoints, self.ndim, self.nsimplex = len(cloud), cloud.d, len(simplices)

    simplices = property(operator.attrgetter("_simplices"))
    neighbors = property(operator.attrgetter("_neighbors"))

    @functools.cached_property
    @standard_mode
    def points(self) -> np.ndarray:
        """The points as a read-only array: float64 if that loses nothing, and otherwise of their exact values."""
        array = self._cloud.points().exact_array()
        array.flags.writeable = False
        return array

    @functools.cached_property
    def convex_hull(self) -> np.ndarray:
        """The vertices of each facet of the convex hull, in shape (facets, ndim)."""
        cells, opposite = np.nonzero(self.neighbors == OUTSIDE)
        return self.simplices[cells][np.arange(self.ndim + 1) != opposite[:, None]].reshape(-1, self.ndim)

    @functools.cached_property
    def vertex_neighbor_vertices(self) -> tuple[np.ndarray, np.ndarray]:
        """`(starts, indices)`: point i shares an edge with `indices[starts[i]:starts[i + 1]]`, in ascending order."""
        from scipy.sparse import csr_array

        rows = np.arange(0, self.simplices.size + 1, self.ndim + 1)
        marks = np.ones(self.simplices.size, bool)
        holds = csr_array((marks, self.simplices.ravel(), rows), (self.nsimplex, self.npoints))
        shares = holds.T.tocsr() @ holds
        shares.data[shares.indices == np.repeat(np.arange(self.npoints), np.diff(shares.indptr))] = False
        shares.eliminate_zeros()
        shares.sort_indices()
        index_type = np.int32 if shares.nnz <= _MOST_CELLS else np.int64
        return shares.indptr.astype(index_type), shares.indices.astype(index_type)

    @functools.cached_property
    def vertex_to_simplex(self) -> np.ndarray:
        """For each point, the first simplex that has it, or the point that it copies, as a vertex."""
        first = np.full(self.npoints, self.nsimplex, np.int32)
        np.minimum.at(first, self.simplices.ravel(), np.arange(self.nsimplex, dtype=np.int32).repeat(self.ndim + 1))
        first[self._copies[:, 0]] = first[self._copies[:, 1]]
        return np.where(first < self.nsimplex, first, OUTSIDE)

    @functools.cached_property
    def coplanar(self) -> np.ndarray:
        """A row for each exact copy of an earlier point: its index, a simplex at that point, and that point's index."""
        copies, originals = self._copies.T
        return np.column_stack([copies, self.vertex_to_simplex[originals] if len(copies) else copies, originals])

    @functools.cached_property
    @standard_mode
    def transform(self) -> np.ndarray:
        """For barycentric coordinates in floats: those of x in simplex i are `T[i, :ndim] @ (x - T[i, ndim])`.

        It is NaN for a simplex that is too flat for floats to invert.
        """
        coordinates = self._coordinates
        low = coordinates.rest[..., 0] if len(coordinates.rest) else np.zeros_like(coordinates.high)
        others, last = self.simplices[:, :-1], self.simplices[:, -1:]
        with np.errstate(all="ignore"):
            high = coordinates.high
            edges = ((high[others] - high[last]) + (low[others] - low[last])).transpose(0, 2, 1)
            is_flat = np.linalg.slogdet(edges).sign == 0
            edges[is_flat] = np.eye(self.ndim)
            inverses = np.linalg.inv(edges) / round_to_nearest(self._cloud.frame.unit)
        transform = np.concatenate([inverses, self._cloud.points().astype(float)[last]], axis=1)
        transform[is_flat] = np.nan
        return transform

    @standard_mode
    def find_simplex(self, xi: Any) -> np.ndarray:
        """Find the simplex that holds each point, exactly.

        Parameters
        ----------
        xi : array_like of shape (..., ndim)

        Returns
        -------
        ndarray of int32, shape (...)
            On a face that simplices share, the least of their indices. Outside the convex hull, −1.

        Examples
        --------
        >>> import exactann as ea
        >>> ea.Delaunay([[0, 0], [3, 0], [0, 1]]).find_simplex([[1, "2/3"], [1, 0.67]]).tolist()
        [0, -1]
        """
        points, shape = as_batch(xi, self.ndim)
        queries = Cloud.of(matched_to_index(points, EUCLIDEAN, self._meaning).bare(), self._cloud.frame)
        order = z_order(queries.high).astype(np.int32)
        found, rationals = (
            np.empty(len(order), np.int32),
            RationalSigns(self.ndim, self._cloud.point, lambda i: queries.point(order[i])),
        )
        is_compiled = repays_kernels("locating", self.ndim, len(order) * self.npoints ** (1 / self.ndim) / 10)
        signs = Signs.of(self._coordinates, Coordinates.of(queries, order)) if is_compiled else None
        tables = self.simplices, self.neighbors, found

        def locate(first: int, stop: int) -> None:
            while first < stop:
                first = insertion.locate(signs, *tables, *self._search_space(), first, stop) if signs else first
                if first < stop:
                    first = as_python(insertion.locate)(rationals, *tables, *self._search_space(), first, first + 1)

        share(locate, len(order), 1, "locating", least=1024)
        answer = np.empty_like(found)
        answer[order] = found
        return answer.reshape(shape)

    def _search_space(self) -> tuple[np.ndarray, np.ndarray]:
        """A queue and marks for all the simplices. The system provides only the pages that are touched."""
        return np.empty(self.nsimplex, np.int32), np.zeros(self.nsimplex, np.int32)

    @functools.cached_property
    def _coordinates(self) -> Coordinates:
        return Coordinates.of(self._cloud, self._cloud.labels)

    def _stored(self) -> tuple[Points, State]:
        return self._cloud.points(), {"simplices": self.simplices, "neighbors": self.neighbors, "copies": self._copies}

    @classmethod
    def _restore(cls, points: Points, state: State) -> Self:
        simplices, neighbors, copies = (
            np.array(state[name], np.int32) for name in ("simplices", "neighbors", "copies")
        )
        has_shape = simplices.shape == neighbors.shape == (len(simplices), points.d + 1) and copies.shape[1:] == (2,)
        ranges = (simplices, 0, len(points)), (copies, 0, len(points)), (neighbors, OUTSIDE, len(simplices))
        in_range = all(((low <= table) & (table < high)).all() for table, low, high in ranges)
        if not (points.d in _CELLS_PER_POINT and len(simplices) and has_shape and in_range):
            raise ValueError("its simplices are not valid")
        restored = cls.__new__(cls)
        restored._meaning = points.meaning
        restored._adopt(Cloud.of(points), simplices, neighbors, copies)
        return restored

    def __reduce__(self) -> tuple[Any, ...]:
        return self._restore, self._stored(), {"_meaning": self._meaning}

    def __repr__(self) -> str:
        return f"<Delaunay triangulation of {self.npoints:,} points in {self.ndim}-D, with {self.nsimplex:,} simplices>"


def repays_kernels(job: str, d: int, points: float) -> bool:
    """Count a job on so many points, and say whether its kind is now worth compiling."""
    return repays_compiling((job, d), points * _SECONDS_IN_RATIONALS[d])


def first_simplex(points: Points) -> list[int]:
    """The earliest d + 1 points that span the space, positively oriented. None is a copy of an earlier point."""
    if len(points) <= points.d:
        raise FlatError(f"a triangulation in {points.d}-D needs {points.d + 1} points or more; got {len(points)}")
    chosen = list(range(points.d + 1))
    if not (turn := orientation(points.take(chosen))):
        chosen = [0]
        for flat in _FLATS[: points.d]:
            if (found := _first_off_the_flat(points, chosen)) is None:
                raise FlatError(
                    f"the points {flat}, so they span fewer than {points.d} dimensions and have no triangulation"
                )
            chosen.append(found)
        turn = orientation(points.take(chosen))
    return chosen if turn > 0 else [chosen[1], chosen[0], *chosen[2:]]


def _first_off_the_flat(points: Points, chosen: list[int]) -> int | None:
    """The first point outside the flat that k chosen ones span: with them, it has a volume on some k of the axes."""
    start, count = chosen[-1] + 1, 1
    while start < len(points):
        candidates = np.arange(start, min(start + count, len(points)))
        simplices = points.take(np.column_stack([np.tile(chosen, (len(candidates), 1)), candidates]).ravel())
        rows = np.arange(len(simplices)).reshape(len(candidates), -1)
        is_off = np.zeros(len(candidates), bool)
        for axes in itertools.combinations(range(points.d), len(chosen)):
            columns = slice(axes[0], axes[-1] + 1, axes[1] - axes[0] if len(axes) > 1 else 1)
            is_off |= orientation(simplices[:, columns][rows]) != 0
        if is_off.any():
            return int(candidates[is_off.argmax()])
        start, count = start + count, min(2 * count, 1 << 16)
    return None


def triangulate(cloud: Cloud, first: list[int], max_bytes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The simplices and their neighbours, and a row for each copy: its index and its original's."""
    order = insertion_order(cloud.high)
    order = np.concatenate([first, order[~np.isin(order, first, kind="sort")]], dtype=np.int32)
    simplices, neighbours, copies = _Builder(cloud, order, max_bytes).run()
    if (copies[:, 0] < copies[:, 1]).any():
        # Copies that are stored unalike can be rounded unalike, and so come out of order. Ties need the earliest.
        earliest = np.arange(len(cloud), dtype=np.int32)
        np.minimum.at(earliest, copies[:, 1], copies[:, 0])
        earliest[copies[:, 0]] = earliest[copies[:, 1]]
        simplices, neighbours, _ = _Builder(cloud, order[earliest[order] == order], max_bytes).run()
        later = np.flatnonzero(earliest != np.arange(len(cloud)))
        copies = np.column_stack([later, earliest[later]]).astype(np.int32)
    return simplices, neighbours, copies[np.argsort(copies[:, 0])]


class _Builder:
    """Runs the insertion, and supplies whatever it stops for: more cells, a larger workspace, or rational signs."""

    def __init__(self, cloud: Cloud, order: np.ndarray, max_bytes: int) -> None:
        self.d, self.n, self.max_bytes = cloud.d, len(order), max_bytes
        self.bytes_per_cell = 4 * (2 * (self.d + 1) + 1)
        self.most_cells = min(max_bytes // self.bytes_per_cell, _MOST_CELLS)
        if self.d == 2:
            self._check_size(2 * self.n)
        capacity = max(self.d + 2, min(_CELLS_PER_POINT[self.d] * self.n, self.most_cells))
        self.mesh, self.work = insertion.first_mesh(self.d, order, capacity), Workspace.for_facets(128)

        def point(vertex: int) -> Any:
            return cloud.point(order[vertex])

        self.rationals, self.signs = RationalSigns(self.d, point, point), None
        if repays_kernels("triangulating", self.d, self.n):
            coordinates = Coordinates.of(cloud, order)
            self.signs = Signs.of(coordinates, coordinates)

    def run(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        share(lambda _, stop: self._insert_up_to(stop), self.n, 1, "triangulating", least=2048)
        mesh = self.mesh
        keep_finite_cells = insertion.keep_finite_cells if self.signs else as_python(insertion.keep_finite_cells)
        count = keep_finite_cells(self.rationals.dims, mesh)
        copies = np.flatnonzero(mesh.originals != np.arange(self.n, dtype=np.int32))
        copies = mesh.indices[np.column_stack([copies, mesh.originals[copies]])]
        return mesh.vertices[:count], mesh.neighbours[:count], copies

    def _insert_up_to(self, stop: int) -> None:
        while self.mesh.progress[NEXT_POINT] < stop:
            status = insertion.NEEDS_RATIONALS
            if self.signs:
                status = insertion.insert_points(self.signs, self.mesh, self.work, stop)
            if status == insertion.NEEDS_RATIONALS:
                one_more = self.mesh.progress[NEXT_POINT] + 1
                status = as_python(insertion.insert_points)(self.rationals, self.mesh, self.work, one_more)
            if status == insertion.NEEDS_WORKSPACE:
                self.work = Workspace.for_facets(4 * len(self.work.cavity))
            elif status == insertion.NEEDS_CELLS:
                self.mesh = self._with_more_cells(self.mesh)

    def _with_more_cells(self, mesh: GrowingMesh) -> GrowingMesh:
        """The points so far are a random sample, so the whole is expected to need at least as many cells for each."""
        needed = len(mesh.vertices) + 1
        self._check_size(needed * self.n // int(mesh.progress[NEXT_POINT] + 1))
        capacity = min(needed * 3 // 2, self.most_cells)
        tables = {name: getattr(mesh, name) for name in ("vertices", "neighbours", "marks")}
        larger = {name: np.zeros((capacity, *table.shape[1:]), table.dtype) for name, table in tables.items()}
        for name, table in tables.items():
            larger[name][: len(table)] = table
        return mesh._replace(**larger)

    def _check_size(self, cells: int) -> None:
        if cells > self.most_cells:
            raise ValueError(
                f"the triangulation of these {self.n:,} points needs about {cells:,} simplices or more, in "
                f"{cells * self.bytes_per_cell:,} bytes. That is past the limit of {self.most_cells:,} simplices, "
                f"or {self.max_bytes:,} bytes (the max_bytes of ea.Delaunay)"
            )
