"""`PlaneIndex`: a (1+ε)-neighbour from O(ε^(−(d−2)/2)) planes, each searched in O(log² n), all in rationals.

Given a hint r, some plane through the query passes within δr of the nearest site p. Of the sites that a range query
finds that near it, the nearest within the plane is no farther than p there, and within 2δr across it.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import point_square
from exactann.arithmetic.numbers import rational
from exactann.chan import formulas
from exactann.chan.base import Journal, Proposal, coordinates, for_dtype
from exactann.chan.bbd_tree import LEAF, REPORTED, START, STOP, grow, visits_in_range
from exactann.chan.directions import Axis, DirectionalIndex, rotation
from exactann.chan.steps import Plane
from exactann.chan.voronoi import Diagram
from exactann.points.cloud import Cloud
from exactann.points.convert import from_rationals
from exactann.predicates.formulas import dot, squared_distance, squared_norm
from exactann.runtime.progress import bar

_FRAME_BITS = 8  # rows this near to unit length leave report_radius within RANGE_FACTOR
_OVERHEAD = 4096  # bytes for each plane
_PLACE = 256  # and for each site in it, apart from the diagrams


class Slabs:
    """One plane: a BBD-tree across it, with the Voronoi diagram, within it, of each node larger than a leaf."""

    def __init__(self, sites: np.ndarray, axis: Axis) -> None:
        self.axis = axis
        self.across = rotation(axis, _FRAME_BITS)[:-1].T
        self.tree = grow(sites[:, :-1] @ self.across, len(axis) - 1)
        places = [(self._place(sites[label]), label) for label in self.tree.labels.tolist()]
        self.diagrams = {
            node: Diagram(dict(places[start:stop]), squared_norm(axis))
            for node, (start, stop) in enumerate(self.tree.links[:, [START, STOP]].tolist())
            if stop - start > LEAF
        }

    @property
    def nbytes(self) -> int:
        places = len(self.tree.labels) * _PLACE * len(self.axis)
        return _OVERHEAD + places + sum(diagram.nbytes for diagram in self.diagrams.values())

    def _place(self, point: np.ndarray) -> tuple[Any, Any]:
        """A point's two coordinates within the plane."""
        return dot(self.axis, point[:-1].tolist()), point[-1]

    def candidates(self, q: np.ndarray, keep: mpq, report: mpq, journal: Journal) -> Iterator[int]:
        """Of the sites that a range query finds across the plane, the nearest within it from each cell."""
        tree, k = self.tree, len(self.axis) - 1
        across, within = q[:-1] @ self.across, self._place(q)
        for node, _, verdict in for_dtype(visits_in_range, q)(k, tree, across, keep, report).tolist():
            journal.cost += 1
            if verdict == REPORTED and node in self.diagrams:
                site, steps = self.diagrams[node].locate(*within)
                journal.cost += steps + 1
                yield site
            elif verdict >= REPORTED:
                for i in tree.positions(node):
                    journal.cost += 1
                    if for_dtype(point_square, q)(k, tree.points, i, across) <= keep:
                        yield int(tree.labels[i])


class PlaneIndex(DirectionalIndex):
    """Chan's planes, for a few thousand points: a neighbour within 1 + eps, in O(ε^(−(d−2)/2) log² n) steps.

    Parameters
    ----------
    points : array_like, shape (n, d)
    eps : number
        Above 0.
    max_bytes : int
        A build that would take more raises `ValueError`.
    metric, p, boxsize
        Anything but the plain Euclidean distance raises `ValueError`.

    Examples
    --------
    >>> index = PlaneIndex([[0, 0, 0], [1, 2, 2], [30, 40, 0]], "0.5")
    >>> index.query([3, 3, 4]), len(index.axes)
    ((3.0, 1), 8)
    """

    _plural = "planes"

    @staticmethod
    def _direction_dimension(d: int) -> int:
        """Each plane is spanned by a direction and the last coordinate axis. A line is treated as a plane."""
        return max(1, d - 1)

    @staticmethod
    def _bytes_for_one(n: int, d: int) -> int:
        k = max(1, d - 1)
        levels = max(1, n.bit_length() - 4) if k > 1 else 1
        return _OVERHEAD + _PLACE * d * d + n * (_PLACE * k + levels * (320 + 20 * n.bit_length()))

    def _build(self, axes: tuple[Axis, ...]) -> None:
        self.axes = tuple((*axis, 0)[-self.m :] for axis in axes)
        self._planes: list[Slabs] = []
        if not self.n:
            return
        lattice = from_rationals(coordinates(self._sites, True).ravel().tolist(), self.m)  # integers are quicker
        self._rows = _in_a_plane(lattice.values.astype(object))
        self._lattice_step = lattice.scale
        with bar(len(axes), "building planes") as advance:
            for axis in axes:
                plane = Slabs(self._rows, axis)
                self._spend(plane.nbytes)
                self._planes.append(plane)
                advance(1)

    def _search(self, queries: Cloud, position: int, journal: Journal, traced: bool) -> list[int]:
        """The hint's site, and each plane's best."""
        hint = self._hint_tree._hint(queries, position, journal if traced else None)
        journal.steps[:] = [hint]
        q = _in_a_plane(coordinates(queries, True, np.array([position])) / self._lattice_step)[0]
        keep = self._sine2 * rational(hint.squared_radius) / (self._sites.frame.unit * self._lattice_step) ** 2
        report = keep * formulas.report_radius(mpq(1)) ** 2
        found = {hint.site}
        for axis, plane in zip(self.axes, self._planes, strict=True):
            spent = journal.cost
            candidates = plane.candidates(q, keep, report, journal)
            best = min(candidates, key=lambda site: squared_distance(self._rows[site], q.tolist()), default=None)
            journal.steps.append(Plane(axis, self.squared_sine, best, journal.cost - spent))
            if best is not None:
                found.add(best)
        return sorted(found)

    def _propose(self, queries: Cloud, first: int, last: int) -> Proposal:
        found = [self._search(queries, position, Journal(), traced=False) for position in range(first, last)]
        return Proposal(np.repeat(np.arange(first, last), [len(sites) for sites in found]), np.concatenate(found))

    def _trace(self, query: Cloud) -> tuple[int, list[Any]]:
        journal = Journal()
        self._search(query, 0, journal, traced=True)
        return journal.cost, journal.steps


def _in_a_plane(rows: np.ndarray) -> np.ndarray:
    return rows if rows.shape[1] > 1 else np.hstack([rows * 0, rows])
