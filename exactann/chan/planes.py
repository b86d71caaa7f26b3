"""`PlaneIndex`: a (1+ε)-neighbour from O(ε^(−(d−2)/2)) planes, each searched in O(log² n), all in rationals.

Given a hint r, some plane through the query passes within δr of the nearest site p. Of the sites that a range query
finds that near it, the nearest within the plane is no farther than p there, and within 2δr across it.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import fraction, rational
from exactann.chan import formulas
from exactann.chan.bbd import HINT_EPS, BBDTree
from exactann.chan.cells import LEAF, START, STOP, grow
from exactann.chan.directions import MAX_BYTES, Axis, Budget, directions, grid_size, positive_eps, rotation
from exactann.chan.steps import Plane
from exactann.chan.tiers import Journal, Proposal, coordinates, suited
from exactann.chan.voronoi import Diagram
from exactann.chan.walks import REPORTED, point_square, visits_in_range
from exactann.points.cloud import Cloud
from exactann.points.intake import as_points, from_rationals
from exactann.predicates.formulas import dot, squared_distance, squared_norm
from exactann.runtime.mode import standard_mode
from exactann.runtime.progress import bar
from exactann.search.index import NearIndex, State

_FRAME_BITS = 8  # rows this near to unit length leave report_radius within RANGE_FACTOR
_OVERHEAD = 4096  # bytes for each plane
_PLACE = 256  # and for each site in it, apart from the diagrams


class Slabs:
    """One plane: a BBD-tree across it, with the Voronoi diagram, within it, of each node larger than a leaf."""

    def __init__(self, sites: np.ndarray, axis: Axis) -> None:
        self.axis, self.across = axis, rotation(axis, _FRAME_BITS)[:-1].T
        self.tree = grow(sites[:, :-1] @ self.across, len(axis) - 1)
        places = [
            (self._place(row), label)
            for row, label in zip(sites[self.tree.labels], self.tree.labels.tolist(), strict=True)
        ]
        self.diagrams = {
            node: Diagram(dict(places[start:stop]), squared_norm(axis))
            for node, (start, stop) in enumerate(self.tree.links[:, [START, STOP]].tolist())
            if stop - start > LEAF
        }

    def _place(self, point: np.ndarray) -> tuple[Any, Any]:
        return dot(self.axis, point[:-1].tolist()), point[-1]

    def candidates(self, q: np.ndarray, keep: mpq, report: mpq, journal: Journal) -> Iterator[int]:
        tree, k, offset, place = self.tree, len(self.axis) - 1, q[:-1] @ self.across, self._place(q)
        for node, _, verdict in suited(visits_in_range, q)(k, tree, offset, keep, report).tolist():
            journal.cost += 1
            if verdict == REPORTED and node in self.diagrams:
                site, steps = self.diagrams[node].locate(*place)
                journal.cost += steps + 1
                yield site
            elif verdict >= REPORTED:
                for i in range(tree.links[node, START], tree.links[node, STOP]):
                    journal.cost += 1
                    if suited(point_square, q)(k, tree.points, i, offset) <= keep:
                        yield int(tree.labels[i])


class PlaneIndex(NearIndex):
    """Chan's planes, for a few thousand points. A build that would take more than `max_bytes` is refused."""

    @standard_mode
    def __init__(self, points: Any, eps: Any, *, max_bytes: int = MAX_BYTES) -> None:
        self._promise(positive_eps(eps, "PlaneIndex"))
        sites = as_points(points)
        (n, d), sine2 = sites.shape, formulas.widest_sine2(self._eps)
        k = max(1, d - 1)  # a line is treated as a plane
        m, levels = grid_size(sine2, k), max(1, n.bit_length() - 4) if k > 1 else 1
        each = _OVERHEAD + _PLACE * d * d + n * (_PLACE * k + levels * (320 + 20 * n.bit_length()))
        budget = Budget.plan("planes", m, k, each, max_bytes)
        self._max_bytes, self._sine2 = budget.max_bytes, min(sine2, mpq(1))
        self.squared_sine = fraction(self._sine2)
        """δ²: every direction is within this squared sine of some plane."""
        self.axes = tuple((*u, 0)[-d:] for u in directions(m, k))
        """With the last coordinate axis, each of these spans one plane."""
        self._hints = BBDTree(sites, HINT_EPS)
        self._sites, self._planes = self._hints._sites, []
        if n:
            lattice = from_rationals(coordinates(self._sites, True).ravel().tolist(), d)  # integers are quicker
            self._rows, self._step = _in_a_plane(lattice.values.astype(object)), lattice.scale
            with bar(budget.count, "building planes") as advance:
                for axis in directions(m, k):
                    self._planes.append(plane := Slabs(self._rows, axis))
                    budget.spend(
                        _OVERHEAD + n * _PLACE * k + sum(diagram.nbytes for diagram in plane.diagrams.values())
                    )
                    advance(1)
        self.nbytes = budget.spent
        """About the memory that the planes take."""

    def _state(self) -> State:
        return {"eps": str(self._eps), "max_bytes": self._max_bytes}

    def _search(self, queries: Cloud, position: int, journal: Journal, traced: bool) -> list[int]:
        """The hint's site, and each plane's best."""
        hint = self._hints._hint(queries, position, journal if traced else None)
        journal.steps[:], found = [hint], [hint.site]
        q = _in_a_plane(coordinates(queries, True, np.array([position])) / self._step)[0]
        square = self._sine2 * rational(hint.squared_radius) / (self._sites.frame.unit * self._step) ** 2
        keep, report = square, square * formulas.report_radius(mpq(1)) ** 2
        for axis, plane in zip(self.axes, self._planes, strict=True):
            spent, candidates = journal.cost, plane.candidates(q, keep, report, journal)
            best = min(candidates, key=lambda site: squared_distance(self._rows[site], q.tolist()), default=None)
            journal.steps.append(Plane(axis, self.squared_sine, best, journal.cost - spent))
            found += [] if best is None else [best]
        return sorted(set(found))

    def _propose(self, queries: Cloud, first: int, last: int) -> Proposal:
        found = [self._search(queries, position, Journal(), False) for position in range(first, last)]
        return np.repeat(np.arange(first, last), [len(sites) for sites in found]), np.concatenate(found)

    def _trace(self, query: Cloud) -> tuple[int, list[Any]]:
        self._search(query, 0, journal := Journal(), True)
        return journal.cost, journal.steps


def _in_a_plane(rows: np.ndarray) -> np.ndarray:
    return rows if rows.shape[1] > 1 else np.hstack([rows * 0, rows])
