"""Audit radius search. An answer is right when it names each point of the ball once, in any order, and no other."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.cloud import Cloud
from exactann.arithmetic.frame import Frame
from exactann.arithmetic.numbers import fraction, root_up, round_up
from exactann.arithmetic.points import Points
from exactann.arithmetic.ranking import Pairs
from exactann.oracle.allowance import Misses
from exactann.oracle.audit import inputs
from exactann.oracle.indices import as_lists, from_starts, is_padding
from exactann.oracle.precision import EXACT, PRECISIONS, Precision, precision_named
from exactann.oracle.report import (
    GROSS,
    KINDS,
    MISSING,
    NEIGHBOUR,
    OUT_OF_RANGE,
    QUERY_ITSELF,
    REPEATED,
    SIZES,
    Fault,
    Faults,
    Report,
)
from exactann.oracle.ruler import ABOVE_ONE, Ruler, ratio
from exactann.runtime.mode import standard_mode
from exactann.runtime.threads import share
from exactann.search.batch import Batch
from exactann.search.metrics import EUCLIDEAN
from exactann.search.radii import as_radii, is_infinite
from exactann.search.tree import Tree

_RIGHT = _FORGIVEN = -1  # in place of a kind, and of a size
_AT_ONCE = 1 << 14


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
    starts, returned = as_lists(results, shape) if starts is None else from_starts(starts, results, m)
    rows = np.repeat(np.arange(m), np.diff(starts))

    def names(pairs: Pairs) -> np.ndarray:
        pairs = pairs.others() if queries is None else pairs
        return _joined(pairs.rows, pairs.indices)

    batch = Batch(Tree.over(Cloud.of(sites)), None if queries is None else asked, workers)
    truth = np.sort(np.concatenate([np.empty(0, np.uint64), *batch.inside(radii, names, closed)]))
    kinds = np.where((returned < 0) | (returned >= n), OUT_OF_RANGE, _RIGHT).astype(np.int8)
    if queries is None:
        kinds[returned == rows] = QUERY_ITSELF
    real = np.flatnonzero(kinds == _RIGHT)
    kinds[real], omitted = _match(_joined(rows[real], returned[real]), truth)
    if len(shape) == 1 and isinstance(results, np.ndarray) and results.ndim == 2:
        kinds[is_padding(returned, n)] = _RIGHT

    cells, (lost_rows, lost) = np.flatnonzero(kinds != _RIGHT), _parted(truth[omitted])
    order = np.argsort(np.concatenate([rows[cells], lost_rows]), kind="stable")
    ranks = np.concatenate([cells - starts[rows[cells]], np.full(len(lost), -1)])[order]
    kinds = np.concatenate([kinds[cells], np.full(len(lost), MISSING, np.int8)])[order]
    rows, indices = np.concatenate([rows[cells], lost_rows])[order], np.concatenate([returned[cells], lost])[order]
    ruler = Ruler(EUCLIDEAN, sites, asked)
    sizes, ratios = _weigh(ruler, radii, rows, indices, kinds, precision, workers)

    wrong = sizes != _FORGIVEN
    kept = ruler.kept(indices, _parted(truth)[1]) if wrong.any() else ruler.kept(indices[:0])
    faults = BallFaults(kept, rows[wrong], kinds[wrong], sizes[wrong], ratios[wrong])
    faults.ranks, faults.indices, faults.radii, faults.truth = ranks[wrong], indices[wrong], radii, truth
    length = None if np.ndim(radius) else math.inf if is_infinite(radius) else round_up(radii.row(0)[0])
    task = {"points": n, "queries": m, "dimension": sites.d, "metric": EUCLIDEAN.name, "tolerance": tolerance}
    return Report(
        faults,
        1 - Fraction(len(lost), len(truth) or 1),
        float(ratios.max(initial=1)),
        ratios[~wrong],
        task | {"radius": length, "closed": bool(closed)},
    )


def _joined(rows: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return rows.view(np.uint64) << 32 | indices.view(np.uint64)


def _parted(names: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (names >> 32).view(np.int64), (names & 0xFFFFFFFF).view(np.int64)


def _match(names: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The kind of each returned (query, point), and which of the true ones are left out."""
    kinds, omitted, ordered = np.full(len(names), _RIGHT, np.int8), np.zeros(len(truth) + 1, bool), np.sort(names)
    if not np.array_equal(ordered, truth):
        places = np.searchsorted(truth, names)
        found = np.append(truth, np.uint64(2**64 - 1))[places] == names
        kinds[~found], omitted[:] = NEIGHBOUR, True
        omitted[places[found]] = False
        if len(again := np.flatnonzero(ordered[1:] == ordered[:-1])):
            kinds[np.argsort(names, kind="stable")[again + 1]] = REPEATED
    return kinds, omitted[:-1]


def _weigh(
    ruler: Ruler,
    radii: Points,
    rows: np.ndarray,
    indices: np.ndarray,
    kinds: np.ndarray,
    precision: Precision,
    workers: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The size of each discrepancy, unless it is forgiven, and its ratio to the radius."""
    sizes, ratios = np.full(len(rows), GROSS, np.int8), np.zeros(len(rows))
    ruler.ready_for(len(rows))

    def weigh(cells: np.ndarray, outside: bool) -> None:
        pairs = ruler.pairs(rows[cells], indices[cells])
        assert isinstance(pairs, Pairs)
        limits = _as_pairs(radii, rows[cells], Frame((), pairs.sites.frame.unit))
        far, near = (pairs, limits) if outside else (limits, pairs)
        misses = Misses(
            EUCLIDEAN, ruler.sites.d, far.distances(), near.distances(), lambda i: (far.take(i), near.take(i))
        )
        on_sphere = misses.far == misses.near
        ratios[cells] = np.where(on_sphere, 1, np.maximum(misses.far / misses.near, ABOVE_ONE))
        if on_sphere.any():
            close = np.flatnonzero(on_sphere)
            ratios[cells[close[misses.exceed(mpq(0), EXACT, close)]]] = ABOVE_ONE
        sizes[cells] = misses.sizes(mpq(0), list(PRECISIONS.values()), np.arange(len(cells)))
        if precision != EXACT:
            sizes[cells[~misses.exceed(mpq(0), precision)]] = _FORGIVEN
        sizes[cells[(misses.far if outside else misses.near) == 0]] = GROSS  # no rounding moves a distance of 0

    def piece(first: int, last: int) -> None:
        for start in range(first * _AT_ONCE, last * _AT_ONCE, _AT_ONCE):
            for kind in (NEIGHBOUR, MISSING):
                if len(cells := start + np.flatnonzero(kinds[start : start + _AT_ONCE] == kind)):
                    with np.errstate(all="ignore"):
                        weigh(cells, kind == NEIGHBOUR)

    share(piece, math.ceil(len(rows) / _AT_ONCE), workers, "auditing", least=1)
    return sizes, ratios


def _as_pairs(radii: Points, rows: np.ndarray, frame: Frame) -> Pairs:
    """The radii of some queries, as distances from 0 on a line."""
    zeros = np.zeros(len(rows), np.intp)
    ends, members = (radii, zeros) if len(radii) == 1 else (radii.take(rows), np.arange(len(rows)))
    return Pairs(Cloud.of(ends, frame), Cloud.of(Points(np.zeros((1, 1)), frame.unit), frame), zeros, members)


class BallFaults(Faults):
    ranks: np.ndarray  # −1 for a point that was left out
    indices: np.ndarray
    radii: Points
    truth: np.ndarray

    def around(self, query: int) -> np.ndarray:
        first, last = np.searchsorted(self.truth, np.array([query << 32, (query + 1) << 32], np.uint64))
        return _parted(self.truth[first:last])[1]

    def _make(self, chosen: np.ndarray) -> list[Fault]:
        real = chosen[self.kinds[chosen] != OUT_OF_RANGE]
        squares, faults = iter(self.ruler.keys(self.queries[real], self.indices[real])), []
        for i in chosen:
            query, index, kind = int(self.queries[i]), int(self.indices[i]), self.kinds[i]
            [radius], side = self.radii.row(query % len(self.radii)), "better" if kind == MISSING else "returned"
            facts: dict[str, Any] = {"returned": None, "better": None, side: index, "radius": round_up(radius)}
            if kind != OUT_OF_RANGE:
                square = next(squares)
                facts |= {f"{side}_distance": root_up(square), f"{side}_exact": fraction(square)}
                if kind in (NEIGHBOUR, MISSING):
                    facts["ratio"], facts["excess"] = ratio(EUCLIDEAN, *sorted([square, radius**2], reverse=True))
            rank = None if kind == MISSING else int(self.ranks[i])
            faults.append(Fault(query, rank, KINDS[kind], SIZES[self.sizes[i]], **facts))
        return faults
