"""Simplices and their facets as tables of point indices, and the exact signs of formulas on such tables.

Copies of a point all go by one index, and every row of indices is sorted. So equal faces are equal rows.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from exactann.points.copies import Copies
from exactann.points.pointset import Points
from exactann.predicates import formulas
from exactann.predicates.signs import Argument, Doubles, Formula, signs
from exactann.runtime.threads import share

_LEAST_ROWS = 1 << 12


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
