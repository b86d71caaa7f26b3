"""Audit k nearest neighbours. Only the indices are believed, and any choice among tied points is right.

An answer is right when, at every rank, its point is within 1 + eps of the true distance there, and no index repeats.
"""

import math
from typing import Any

import numpy as np

from exactann.arithmetic.numbers import fraction, non_negative
from exactann.oracle.distances import Given
from exactann.oracle.faults import Fault, Faults, Found, Snapshot
from exactann.oracle.indices import as_table
from exactann.oracle.kinds import DISTANCE, KINDS, MISSING, NEIGHBOUR, ORDER, RIGHT, SIZES
from exactann.oracle.missed import Missed
from exactann.oracle.precision import precision_named
from exactann.oracle.ranks import Block, Counts, Trial
from exactann.oracle.report import Report
from exactann.oracle.summary import Ranks
from exactann.oracle.task import Task
from exactann.oracle.tolerance import exact_ratio
from exactann.oracle.words import counted, how_many
from exactann.points.ragged import Ragged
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
    metric: str | None = None,
    p: Any = None,
    boxsize: Any = None,
    skip_zeros: bool = False,
    distances: Any = None,
    tolerance: str | None = None,
    squared: bool = False,
    distance_precision: str | None = None,
    workers: int = -1,
) -> Report:
    """Judge `indices` as the nearest points to each query, nearest first.

    Parameters
    ----------
    points : array_like of shape (n, d), or the index that was asked
    queries : array_like, shape (m, d), or None
        With None, each point asks and must leave itself out.
    indices : array_like of int, shape (m, k) or (m,)
        Ranks past the last point hold padding: n, −1 or 2³²−1.
    eps : number
        Allow 1 + eps times the true distance at each rank.
    metric, p, boxsize
        As for `knn`.
    skip_zeros : bool
        Under cosine, a zero vector is no neighbour, and the answer to a zero query is not judged.
    distances : array_like, shaped as `indices`, optional
        They are checked against the points that they came with.
    tolerance : {"float32", "float64"}, optional
        Forgive what direct evaluation in that precision could confuse.
    squared : bool
        The distances are Euclidean, and given squared.
    distance_precision : {"float32", "float64"}, optional
        The distances were computed in this precision, though their array is wider.
    workers : int
        Threads; −1 is one for each core.

    Returns
    -------
    Report

    Examples
    --------
    >>> points = [[0, 1], [3, 4], [5, 0]]
    >>> audit(points, [[0, 0]], [[0, 2]]).ok  # 1 and 2 tie
    True
    >>> print(audit(points, [[0, 0]], [2]).faults[0])
    query 0, rank 0: wrong neighbour (gross): returned 2 at 5.0; better is 0 at 1.0; ratio 5
    """
    task = Task.of(points, queries, metric, p, boxsize, skip_zeros)
    exact_eps, precision = non_negative(eps, "eps"), precision_named(tolerance)
    if exact_eps and task.metric.sense < 0:
        raise ValueError("eps is a ratio of distances, so it has no meaning for inner products")
    if squared and task.metric.power != 2:
        raise ValueError("only Euclidean distances can be squared")
    returned = as_table(indices, task.shape)
    m, k = returned.shape
    computed_in = max(precision, precision_named(distance_precision, "distance_precision"))
    given = None if distances is None else Given.of(distances, task, (m, k), squared, computed_in)

    skipped, judged = task.absent_sites, ~task.absent_queries
    available = max(0, len(task.sites) - how_many(skipped) - task.is_self)
    if judged.any() and available and not k:
        raise ValueError("the answers hold no index")
    depth = min(k, available)
    true_distances, truth = np.empty((m, depth)), np.empty((m, depth), np.intp)
    if m and depth:
        true_distances, truth = knn(*task.search_inputs, depth, metric=task.metric, workers=workers)

    trial = Trial(task, returned, truth, true_distances, skipped, exact_eps, precision, given)
    counts = _judge(trial, judged, workers)
    is_farther = trial.ratios > 0
    ratios, kinds = trial.ratios[is_farther], trial.kinds[is_farther]
    answered = how_many(judged) if depth else 0
    report = Report(
        missed=Missed(Ragged.of_table(truth), true_distances.ravel(), trial.missed.ravel(), judged),
        faults=RankFaults(trial),
        worst_ratio=_worst_ratio(trial),
        forgiven=ratios[(kinds == RIGHT) | (kinds == DISTANCE)],
        task=task.description(tolerance) | {"k": k, "eps": fraction(exact_eps)},
        ranks=Ranks(answered - counts.wrong_first, answered * depth - counts.unmeasured, ratios, counts.displaced),
    )
    report.notes += _notes(trial, counts, judged)
    return report


def _judge(trial: Trial, judged: np.ndarray, workers: int) -> Counts:
    """`Block.judge` over every row that needs it: a row that is the truth itself needs only its distances checked."""
    k, depth = trial.returned.shape[1], trial.truth.shape[1]
    if trial.given is None and depth == k:
        judged = judged & (trial.returned != trial.truth).any(axis=1)
    rows = np.flatnonzero(judged & (k > 0))
    step = max(1, min(_CELLS, _VALUES // trial.task.sites.d) // max(k, 1))

    def piece(first: int, last: int) -> list[Counts]:
        with np.errstate(all="ignore"):
            return [Block(trial, rows[i * step : (i + 1) * step]).judge() for i in range(first, last)]

    pieces = share(piece, math.ceil(len(rows) / step), workers, "auditing", least=1)
    table = np.array([counts for some in pieces for counts in some], np.intp).reshape(-1, len(Counts._fields))
    return Counts(*table.sum(axis=0).tolist())


def _worst_ratio(trial: Trial) -> float:
    """Exact for the cells that lead in floating point."""
    top = trial.ratios.max(initial=0)
    if not top:
        return 1.0
    rows, ranks = np.divmod(np.flatnonzero(trial.ratios == top)[:_CONTENDERS], trial.returned.shape[1])
    keys = (trial.task.keys(rows, table[rows, ranks]) for table in (trial.returned, trial.truth))
    return max(exact_ratio(trial.task.metric, *both).ratio for both in zip(*keys, strict=True))


def _notes(trial: Trial, counts: Counts, judged: np.ndarray) -> list[str]:
    notes = []
    wrong = how_many(trial.kinds == DISTANCE)
    if 2 * counts.squares > wrong:
        notes.append(f"The distances look squared: {counted(counts.squares, 'wrong one')} would be right as squares.")
    elif 2 * counts.doubles > wrong:
        notes.append(f"The distances look doubled: {counted(counts.doubles, 'wrong one')} would be right if halved.")
    if trial.skipped.any() or not judged.all():
        points = counted(how_many(trial.skipped), "point")
        queries = counted(how_many(~judged), "query", "queries")
        notes.append(f"Skipped as absent or as zero vectors: {points} and {queries}.")
    return notes


class RankFaults(Faults):
    def __init__(self, trial: Trial) -> None:
        self._returned, self._truth, self._given = trial.returned, trial.truth, trial.given
        self._n, self._skipped = len(trial.task.sites), np.flatnonzero(trial.skipped)
        cells = np.flatnonzero(trial.kinds != RIGHT)
        queries = cells // max(1, trial.returned.shape[1])
        is_faulty = np.zeros(len(trial.returned), bool)
        is_faulty[queries] = True
        named = (table if is_faulty.all() else table[is_faulty] for table in (trial.returned, trial.truth))
        found = Found(queries, cells, trial.kinds.take(cells), trial.sizes.take(cells), trial.ratios.take(cells))
        super().__init__(Snapshot(trial.task, *named), found)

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
        rows, kinds = self.queries[chosen], self.kinds[chosen]
        ranks = self.cells[chosen] % self._returned.shape[1]
        returned = self._returned[rows, ranks]
        better = np.array([self._better(*cell) for cell in zip(rows, ranks, kinds, strict=True)], np.intp)
        is_farther = (self.ratios[chosen] > 0) & np.isin(kinds, (NEIGHBOUR, ORDER))
        true = np.full(len(chosen), -1)
        true[is_farther] = self._truth[rows[is_farther], ranks[is_farther]]
        returned_keys, better_keys, true_keys = (self._keys(rows, indices) for indices in (returned, better, true))
        metric, faults = self.snapshot.metric, []
        for i, (query, rank) in enumerate(zip(rows.tolist(), ranks.tolist(), strict=True)):
            facts = self.snapshot.facts("returned", returned_keys[i]) | self.snapshot.facts("better", better_keys[i])
            if is_farther[i]:
                facts["true_distance"] = metric.reported(true_keys[i])
                facts |= exact_ratio(metric, returned_keys[i], true_keys[i])._asdict()
            true_ranks = np.flatnonzero(self._truth[query] == returned[i])
            fault = Fault(
                query=query,
                rank=rank,
                kind=KINDS[kinds[i]],
                size=SIZES[self.sizes[chosen[i]]],
                returned=None if kinds[i] == MISSING else int(returned[i]),
                better=None if better[i] < 0 else int(better[i]),
                given=None if self._given is None else float(self._given.values[query, rank]),
                true_rank=int(true_ranks[0]) if len(true_ranks) else None,
                **facts,
            )
            faults.append(fault)
        return faults

    def _keys(self, rows: np.ndarray, indices: np.ndarray) -> list[Any]:
        present = (indices >= 0) & (indices < self._n) & ~np.isin(indices, self._skipped)
        return self.snapshot.keys(rows, indices, present)
