"""Audit k nearest neighbours. Only the indices are believed, and any choice among tied points is right.

An answer is right when, at every rank, its point is within 1 + eps of the true distance there, and no index repeats.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import fraction, non_negative
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.inner_product import INNER_PRODUCT
from exactann.metrics.names import metric_named
from exactann.oracle.distances import Given
from exactann.oracle.indices import as_table
from exactann.oracle.precision import MAX_DIMENSION, precision_named
from exactann.oracle.ranks import Block, Trial
from exactann.oracle.report import (
    DISTANCE,
    KINDS,
    MISSING,
    NEIGHBOUR,
    ORDER,
    RIGHT,
    SIZES,
    Fault,
    Faults,
    Report,
    counted,
)
from exactann.oracle.ruler import Ruler, ratio
from exactann.points.intake import as_batch, as_points
from exactann.points.pointset import Points
from exactann.runtime.mode import standard_mode
from exactann.runtime.threads import share
from exactann.search.knn import knn

_CELLS = 1 << 14  # in a block: its work fits the second-level cache
_VALUES = 1 << 18  # and at most so many coordinates
_CONTENDERS = 8


@standard_mode
def audit(
    points: Any,
    queries: Any,
    indices: Any,
    *,
    eps: Any = 0,
    metric: str = "euclidean",
    distances: Any = None,
    tolerance: str | None = None,
    squared: bool = False,
    workers: int = -1,
) -> Report:
    """Judge `indices`, of shape (m, k) or (m,), as the nearest points to each query, nearest first.

    With `queries=None`, each point asks and must leave itself out. Ranks past the last point hold padding: n, −1 or
    2³²−1. `tolerance`, "float32" or "float64", forgives what direct evaluation in that precision could confuse.
    `distances`, which may be `squared`, are checked against the points that they came with.
    """
    measure, exact_eps, precision = metric_named(metric), non_negative(eps, "eps"), precision_named(tolerance)
    if exact_eps and measure == INNER_PRODUCT:
        raise ValueError("eps is a ratio of distances, so it has no meaning for inner products")
    if squared and measure != EUCLIDEAN:
        raise ValueError("only Euclidean distances can be squared")
    sites, asked, shape = inputs(points, queries)
    returned = as_table(indices, shape)
    (m, k), n = returned.shape, len(sites)
    depth = max(0, min(k, n - (queries is None)))
    if m and not k and n > (queries is None):
        raise ValueError("the answers hold no index")
    given = None if distances is None else Given.of(distances, (m, k), squared, precision)
    true_distances, truth = np.empty((m, depth)), np.empty((m, depth), np.intp)
    if m and depth:
        true_distances, truth = knn(sites, None if queries is None else asked, depth, metric=metric, workers=workers)

    selves = np.arange(m) if queries is None else np.full(m, n)
    trial = Trial(Ruler(measure, sites, asked), returned, truth, true_distances, selves, exact_eps, precision, given)
    lost, squares = _judge(trial, workers)
    task = {"points": n, "queries": m, "dimension": sites.d, "metric": metric, "tolerance": tolerance}
    report = Report(
        RankFaults(trial),
        1 - Fraction(lost, truth.size or 1),
        _worst_ratio(trial),
        trial.ratios[(trial.ratios > 0) & ((trial.kinds == RIGHT) | (trial.kinds == DISTANCE))],
        task | {"k": k, "eps": fraction(exact_eps)},
    )
    if 2 * squares > report.kinds.get(KINDS[DISTANCE], 0):
        report.notes.append(f"The distances look squared: {counted(squares, 'wrong one')} would be right as squares.")
    return report


def inputs(points: Any, queries: Any) -> tuple[Points, Points, tuple[int, ...]]:
    """The points, the queries, and the shape of the batch."""
    sites = as_points(points)
    if sites.d > MAX_DIMENSION:
        raise ValueError(f"{sites.d:,} dimensions are past an audit's limit of {MAX_DIMENSION:,}")
    return (sites, sites, (len(sites),)) if queries is None else (sites, *as_batch(queries, sites.d))


def _judge(trial: Trial, workers: int) -> tuple[int, int]:
    """`Block.judge` over every row that needs it: a row that is the truth itself needs only its distances checked."""
    (m, k), depth = trial.returned.shape, trial.truth.shape[1]
    differing = trial.returned[:, :depth] != trial.truth
    rows = np.flatnonzero(differing.any(axis=1)) if trial.given is None and depth == k else np.arange(m if k else 0)
    trial.ruler.ready_for(int(np.count_nonzero(differing)))
    step = max(1, min(_CELLS, _VALUES // trial.ruler.sites.d) // max(k, 1))

    def piece(first: int, last: int) -> list[tuple[int, int]]:
        with np.errstate(all="ignore"):
            return [Block(trial, rows[i * step : (i + 1) * step]).judge() for i in range(first, last)]

    totals = [both for some in share(piece, math.ceil(len(rows) / step), workers, "auditing", least=1) for both in some]
    return sum(lost for lost, _ in totals), sum(squares for _, squares in totals)


def _worst_ratio(trial: Trial) -> float:
    """Exact for the cells that lead in floating point."""
    if not (top := trial.ratios.max(initial=0)):
        return 1.0
    rows, ranks = np.divmod(np.flatnonzero(trial.ratios == top)[:_CONTENDERS], trial.returned.shape[1])
    keys = (trial.ruler.keys(rows, table[rows, ranks]) for table in (trial.returned, trial.truth))
    return max(ratio(trial.ruler.metric, *both)[0] for both in zip(*keys, strict=True))


class RankFaults(Faults):
    def __init__(self, trial: Trial) -> None:
        faulty = trial.kinds != RIGHT
        counts = np.count_nonzero(faulty, axis=1) if faulty.any() else np.zeros(len(faulty), np.intp)
        queries, rows = np.repeat(np.arange(len(counts)), counts), np.flatnonzero(counts)
        self._cells = np.flatnonzero(faulty)
        self._returned, self._truth, self._given = trial.returned, trial.truth, trial.given
        self._n = len(trial.ruler.sites)
        ruler = trial.ruler.kept(*(t if len(rows) == len(t) else t[rows] for t in (trial.returned, trial.truth)))
        super().__init__(ruler, queries, *(t.take(self._cells) for t in (trial.kinds, trial.sizes, trial.ratios)))

    def around(self, query: int) -> np.ndarray:
        return self._truth[query]

    def _better(self, query: int, rank: int, kind: int) -> int:
        """A true neighbour that belongs here: one that comes too late in the answer, or else one that it omits."""
        answer, truth = self._returned[query], self._truth[query]
        if kind == DISTANCE or rank >= len(truth):
            return -1
        if truth[rank] not in answer:
            return truth[rank]
        unused = np.flatnonzero(~np.isin(truth, answer if kind == NEIGHBOUR else answer[:rank]))
        return truth[unused[max(0, int(np.searchsorted(unused, rank, "right")) - 1)]]

    def _make(self, chosen: np.ndarray) -> list[Fault]:
        rows, ranks, kinds = self.queries[chosen], self._cells[chosen] % self._returned.shape[1], self.kinds[chosen]
        returned, metric = self._returned[rows, ranks], self.ruler.metric
        better = np.array([self._better(*cell) for cell in zip(rows, ranks, kinds, strict=True)], np.intp)
        true = np.full(len(chosen), -1)
        farther = (self.ratios[chosen] > 0) & np.isin(kinds, (NEIGHBOUR, ORDER))
        true[farther] = self._truth[rows[farther], ranks[farther]]
        keys = [self._keys(rows, indices) for indices in (returned, better, true)]
        sense, faults = 1 if metric == EUCLIDEAN else -1, []
        for i, (far, near, due) in enumerate(zip(*keys, strict=True)):
            times, excess = (None, None) if due is None else ratio(metric, far, due)
            faults.append(
                Fault(
                    query=int(rows[i]),
                    rank=int(ranks[i]),
                    kind=KINDS[kinds[i]],
                    size=SIZES[self.sizes[chosen[i]]],
                    returned=None if kinds[i] == MISSING else int(returned[i]),
                    better=None if near is None else int(better[i]),
                    returned_distance=None if far is None else metric.reported(far),
                    better_distance=None if near is None else metric.reported(near),
                    returned_exact=None if far is None else fraction(sense * far),
                    better_exact=None if near is None else fraction(sense * near),
                    true_distance=None if due is None else metric.reported(due),
                    ratio=times,
                    excess=excess,
                    given=None if self._given is None else float(self._given.values[rows[i], ranks[i]]),
                )
            )
        return faults

    def _keys(self, rows: np.ndarray, indices: np.ndarray) -> list[mpq | None]:
        real = (indices >= 0) & (indices < self._n)
        keys = iter(self.ruler.keys(rows[real], indices[real]))
        return [next(keys) if present else None for present in real]
