"""Audit radius search. An answer is right when it names each point of the ball once, in any order, and no other."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import fraction, root_up, round_up
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.pairs import Pairs
from exactann.oracle.allowance import Misses
from exactann.oracle.audit import inputs
from exactann.oracle.indices import KIND_OF_PLACE, Lists, as_lists, from_starts, match
from exactann.oracle.precision import EXACT, Precision, precision_named
from exactann.oracle.report import GROSS, KINDS, MISSING, NEIGHBOUR, OUT_OF_RANGE, RIGHT, SIZES, Fault, Faults, Report
from exactann.oracle.ruler import ABOVE_ONE, Ruler, ratio
from exactann.points.cloud import Cloud
from exactann.points.frame import Frame
from exactann.points.pointset import Points
from exactann.runtime.mode import standard_mode
from exactann.runtime.threads import share
from exactann.search.knn import within
from exactann.search.radii import as_radii, is_infinite

_CELLS = 1 << 15  # in a block, the returned and the true together


@standard_mode
def audit_radius(
    points: Any,
    queries: Any,
    radius: Any,
    results: Any,
    *,
    closed: bool = True,
    tolerance: str | None = None,
    starts: Any = None,
    workers: int = -1,
) -> Report:
    """Judge `results`, a list of indices for each query, as the points within one radius, or within one for each query.

    With `starts`, `results` is flat and query i has results[starts[i]:starts[i + 1]]. The rows of a 2-D array may be
    padded. With `queries=None`, each point asks and must leave itself out. `tolerance` is as for `audit`.
    """
    precision = precision_named(tolerance)
    sites, asked, shape = inputs(points, queries)
    n, m, radii = len(sites), len(asked), as_radii(radius, shape, (sites, asked)).copy()
    answer = as_lists(results, shape) if starts is None else from_starts(starts, results, m)
    lengths = radii[0, 0] if len(radii) == 1 else radii[:, 0]
    true_starts, true, true_distances = within(sites, None if queries is None else asked, lengths, workers=workers)
    selves = np.arange(m) if queries is None else np.full(m, n)
    padded = len(shape) == 1 and isinstance(results, np.ndarray) and results.ndim == 2
    balls = Balls(Ruler(EUCLIDEAN, sites, asked), radii, (true_starts, true), true_distances, selves, bool(closed))
    balls.ruler.ready_for(len(answer[1]))
    load = answer[0] + balls.truth[0] + np.arange(m + 1)
    cuts = np.append(np.flatnonzero(np.diff(load[:-1] // _CELLS, prepend=-1)), m) if m else np.zeros(2, np.intp)

    def piece(first: int, last: int) -> list[tuple[Found, np.ndarray, int]]:
        with np.errstate(all="ignore"):
            return [balls.judge(answer, cuts[i], cuts[i + 1], precision, padded) for i in range(first, last)]

    blocks = [block for some in share(piece, len(cuts) - 1, workers, "auditing", least=1) for block in some]
    found = Found(*map(np.concatenate, zip(*(block[0] for block in blocks), strict=True)))
    forgiven = np.concatenate([block[1] for block in blocks])
    length = None if np.ndim(radius) else math.inf if is_infinite(radius) else round_up(radii.row(0)[0])
    task = {"points": n, "queries": m, "dimension": sites.d, "metric": EUCLIDEAN.name, "tolerance": tolerance}
    return Report(
        BallFaults(balls, answer, found),
        1 - Fraction(sum(block[2] for block in blocks), len(balls.truth[1]) or 1),
        float(max(found.ratios.max(initial=1), forgiven.max(initial=1))),
        forgiven,
        task | {"radius": length, "closed": bool(closed)},
    )


class Found(NamedTuple):
    """One entry for each fault."""

    queries: np.ndarray
    cells: np.ndarray  # its place among the returned indices, or among the true ones if it is missing
    kinds: np.ndarray
    sizes: np.ndarray
    ratios: np.ndarray


@dataclass
class Balls:
    """The true answer, to which blocks of another are compared."""

    ruler: Ruler
    radii: Points
    truth: Lists
    distances: np.ndarray
    selves: np.ndarray  # see `match`
    closed: bool

    def __post_init__(self) -> None:
        lengths = _as_pairs(self.radii, np.arange(len(self.radii)), Frame((), mpq(1))).distances()
        self.lengths = np.broadcast_to(lengths, len(self.selves))
        if not self.closed:
            self._open()

    def _open(self) -> None:
        """Drop the points that lie on the spheres."""
        starts, indices = self.truth
        rows = np.repeat(np.arange(len(self.selves)), np.diff(starts))
        kept = self.distances < self.lengths[rows]
        close = np.flatnonzero(~kept)
        with np.errstate(all="ignore"):
            kept[close] = self._misses(rows[close], indices[close], self.distances[close]).exceed(mpq(0), EXACT)
        self.truth, self.distances = (np.append(0, np.cumsum(kept))[starts], indices[kept]), self.distances[kept]

    def judge(
        self, answer: Lists, first: int, last: int, precision: Precision, padded: bool
    ) -> tuple[Found, np.ndarray, int]:
        """For a range of queries: the faults, the ratios of the misses forgiven, and the number of points left out."""
        given, true = ((s[first : last + 1] - s[first], flat[s[first] : s[last]]) for s, flat in (answer, self.truth))
        places, omitted = match(given, true, len(self.ruler.sites), self.selves[first:last])
        kinds = KIND_OF_PLACE.take(np.maximum(-places, 0))
        kinds[kinds == MISSING] = RIGHT if padded else OUT_OF_RANGE
        extra, lost = np.flatnonzero(kinds != RIGHT), np.flatnonzero(omitted)
        rows = [
            np.repeat(np.arange(first, last), np.diff(s))[cells] for s, cells in ((given[0], extra), (true[0], lost))
        ]
        kinds = np.append(kinds[extra], np.full(len(lost), MISSING, np.int8))
        cells = np.append(extra + answer[0][first], lost + self.truth[0][first])
        found = Found(np.concatenate(rows), cells, kinds, np.full(len(cells), GROSS, np.int8), np.zeros(len(cells)))
        if len(outside := np.flatnonzero(kinds == NEIGHBOUR)):
            misses = self._misses(found.queries[outside], answer[1][cells[outside]])
            found.sizes[outside], found.ratios[outside] = _weighed(misses, precision, misses.far == 0)
        if len(lost):
            inside = slice(len(extra), None)
            misses = self._misses(rows[1], true[1][lost], self.distances[cells[inside]])
            found.sizes[inside], found.ratios[inside] = _weighed(misses, precision, (misses.near == 0) & self.closed)
        order, forgiven = np.argsort(found.queries, kind="stable"), found.sizes == RIGHT
        order = order[~forgiven[order]] if forgiven.any() else order
        return Found(*(column[order] for column in found)), found.ratios[forgiven], len(lost)

    def _misses(self, rows: np.ndarray, indices: np.ndarray, inside: np.ndarray | None = None) -> Misses:
        """Points outside the balls against their radii; or the radii against points `inside`, at those distances."""

        def pairs(chosen: np.ndarray) -> tuple:
            points: Any = self.ruler.pairs(rows[chosen], indices[chosen])
            limits = _as_pairs(self.radii, rows[chosen], Frame((), points.sites.frame.unit))
            return (points, limits) if inside is None else (limits, points)

        if inside is None:
            return Misses(
                EUCLIDEAN, self.ruler.sites.d, self.ruler.pairs(rows, indices).distances(), self.lengths[rows], pairs
            )
        return Misses(EUCLIDEAN, self.ruler.sites.d, self.lengths[rows], inside, pairs)


def _weighed(misses: Misses, precision: Precision, certain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The size of each miss, or RIGHT if it is forgiven; and its ratio.

    Some are `certain` in any precision: a computed 0 is in every closed ball, and in no open one of radius 0.
    """
    ratios, close = np.fmax(misses.far / misses.near, ABOVE_ONE), np.flatnonzero(misses.far == misses.near)
    ratios[close[~misses.exceed(mpq(0), EXACT, close)]] = 1
    sizes = misses.sizes(mpq(0), np.arange(len(ratios)))
    if precision != EXACT:
        sizes[~misses.exceed(mpq(0), precision)] = RIGHT
    sizes[certain] = GROSS
    return sizes, ratios


def _as_pairs(radii: Points, rows: np.ndarray, frame: Frame) -> Pairs:
    """The radii of some queries, as distances from 0 on a line."""
    zeros = np.zeros(len(rows), np.intp)
    ends, members = (radii, zeros) if len(radii) == 1 else (radii.take(rows), np.arange(len(rows)))
    return Pairs(
        EUCLIDEAN, Cloud.of(ends, frame), Cloud.of(Points(np.zeros((1, 1)), frame.unit), frame), zeros, members
    )


class BallFaults(Faults):
    def __init__(self, balls: Balls, answer: Lists, found: Found) -> None:
        self._radii, self._truth, self._answer, self._cells = balls.radii, balls.truth, answer, found.cells
        ruler = balls.ruler.kept(*((answer[1], balls.truth[1]) if len(found.cells) else ()))
        super().__init__(ruler, found.queries, found.kinds, found.sizes, found.ratios)

    def around(self, query: int) -> np.ndarray:
        starts, indices = self._truth
        return indices[starts[query] : starts[query + 1]]

    def _make(self, chosen: np.ndarray) -> list[Fault]:
        kinds = self.kinds[chosen]
        lists = [self._truth if kind == MISSING else self._answer for kind in kinds]
        indices = np.array([flat[cell] for (_, flat), cell in zip(lists, self._cells[chosen], strict=True)])
        real = kinds != OUT_OF_RANGE
        squares, faults = iter(self.ruler.keys(self.queries[chosen[real]], indices[real])), []
        for i, index, kind in zip(chosen, indices.tolist(), kinds, strict=True):
            query = int(self.queries[i])
            [radius], side = self._radii.row(query % len(self._radii)), "better" if kind == MISSING else "returned"
            facts: dict[str, Any] = {"returned": None, "better": None, side: index, "radius": round_up(radius)}
            if kind != OUT_OF_RANGE:
                square = next(squares)
                facts |= {f"{side}_distance": root_up(square), f"{side}_exact": fraction(square)}
                if kind in (NEIGHBOUR, MISSING):
                    facts["ratio"], facts["excess"] = ratio(EUCLIDEAN, *sorted([square, radius**2], reverse=True))
            rank = None if kind == MISSING else int(self._cells[i] - self._answer[0][query])
            faults.append(Fault(query, rank, KINDS[kind], SIZES[self.sizes[i]], **facts))
        return faults
