"""Audit k nearest neighbours. Only the indices are believed, and any choice among tied points is right.

An answer is right when, at every rank, its point is within 1 + eps of the true distance there, and no index repeats.
`audit` finds the true neighbours with `knn`, and sets the two (m, k) tables side by side in a `Comparison`. An entry of
such a table is a *cell*, and a returned point that is not among the true k is an *outsider*. A row that equals the
true one is passed over, unless it has distances to check. Each `RowBlock` of the others is judged in four steps:

1. `match` finds the true rank of each returned index.
2. The kernel `screen_ranks` settles most cells. A point whose true rank is no later than its own is not too far, and
   one that is far beyond every allowance is a gross fault.
3. Of the cells that are left, those that tie exactly with the true point are right. `Misses` grades the others.
4. Any distances that came with the answer are checked against their error bounds.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.errorfree import neighbour
from exactann.arithmetic.numbers import fraction, non_negative
from exactann.arithmetic.roots import LEAST_NORMAL
from exactann.metrics.base import EvaluationError, Key, Precision
from exactann.oracle.faults import (
    DISTANCE,
    KIND_OF_PLACE,
    KINDS,
    MISSING,
    NEIGHBOUR,
    ORDER,
    OUTSIDER,
    PADDING,
    RIGHT,
    SECONDS_PER_CELL,
    Fault,
    Faults,
    FaultTable,
    Missed,
    Snapshot,
    match,
)
from exactann.oracle.report import RankFigures, Report
from exactann.oracle.task import Task, as_table, judge_blocks
from exactann.oracle.tolerance import (
    EXACT,
    FLOAT32,
    FLOAT32_ULP,
    GROSS,
    SIZES,
    Allowance,
    GivenDistances,
    MeasuredPairs,
    Misses,
    Side,
    down,
    exact_ratio,
    precision_named,
    up,
)
from exactann.points.ragged import Ragged
from exactann.runtime.arrays import run_kernel
from exactann.runtime.fpmode import standard_mode
from exactann.runtime.jit import kernel
from exactann.runtime.reports import counted, how_many
from exactann.search.api import knn

_CELLS = 1 << 14  # in a block, so that its arrays fit the second-level cache
_VALUES = 1 << 18  # the most coordinates in a block
_EXACT_RATIOS = 8  # of the cells that share the greatest rounded ratio, so many are measured exactly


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
    proved: bool = False,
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
        The distances were computed in this precision, though their array has a longer type.
    workers : int
        Threads; −1 is one for each core.
    proved : bool
        Take the verdict from the checker that is proved in Coq. It is Euclidean, and takes no tolerance.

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
    if proved:
        task.require_provable(tolerance)
    returned = as_table(indices, task.shape)
    m, k = returned.shape
    computed_in = max(precision, precision_named(distance_precision, "distance_precision"))
    given = None if distances is None else GivenDistances.of(distances, task, (m, k), squared, computed_in)

    skipped, judged = task.absent_sites, ~task.absent_queries
    available = max(0, len(task.sites) - how_many(skipped) - task.is_self)
    if judged.any() and available and not k:
        raise ValueError("the answers hold no index")
    depth = min(k, available)
    true_distances, truth = np.empty((m, depth)), np.empty((m, depth), np.intp)
    if m and depth:
        true_distances, truth = knn(*task.search_inputs, depth, metric=task.metric, workers=workers)

    comparison = Comparison(task, returned, truth, true_distances, skipped, exact_eps, precision, given)
    counts = _judge(comparison, judged, workers)
    is_farther = comparison.ratios > 0
    ratios, kinds = comparison.ratios[is_farther], comparison.kinds[is_farther]
    answered = how_many(judged) if depth else 0
    report = Report(
        missed=Missed(Ragged.of_table(truth), true_distances.ravel(), comparison.missed.ravel(), judged),
        faults=RankFaults(comparison),
        worst_ratio=_worst_ratio(comparison),
        forgiven=ratios[(kinds == RIGHT) | (kinds == DISTANCE)],
        task=task.description(tolerance) | {"k": k, "eps": fraction(exact_eps)},
        ranks=RankFigures(
            answered - counts.wrong_first, answered * depth - counts.unmeasured, ratios, counts.displaced
        ),
    )
    report.notes += _notes(comparison, counts, judged)
    if proved:
        from exactann.oracle.proved import prove_ranks  # only then is the checker loaded

        prove_ranks(report, task, returned, given, comparison.kinds, workers)
    return report


@dataclass
class Comparison:
    """An answer beside the truth, and the verdict on each of its cells."""

    task: Task
    returned: np.ndarray  # (m, k)
    truth: np.ndarray  # (m, as many of k as exist)
    true_distances: np.ndarray
    skipped: np.ndarray  # a mask of the absent sites
    eps: mpq
    tolerance: Precision
    given: GivenDistances | None

    def __post_init__(self) -> None:
        self.kinds = np.full(self.returned.shape, RIGHT, np.int8)
        self.sizes = np.full(self.returned.shape, GROSS, np.int8)
        self.ratios = np.zeros(self.returned.shape)  # 0 unless the point is farther than the true one
        self.missed = np.zeros(self.truth.shape, bool)


class CellCounts(NamedTuple):
    """How many cells of some rows there are of each sort that the report mentions."""

    wrong_first: int  # at rank 0, without a nearest point
    unmeasured: int  # without a point, where one is due
    displaced: int  # with a true neighbour that a miss has moved up
    squares: int  # with a wrong distance that would be right as a square
    doubles: int  # or as twice the distance


def _judge(comparison: Comparison, judged: np.ndarray, workers: int) -> CellCounts:
    """Judge the rows in blocks. A row that equals the true one is passed over, unless it has distances to check."""
    k, depth = comparison.returned.shape[1], comparison.truth.shape[1]
    if comparison.given is None and depth == k:
        judged = judged & (comparison.returned != comparison.truth).any(axis=1)
    rows = np.flatnonzero(judged & (k > 0))
    step = max(1, min(_CELLS, _VALUES // comparison.task.sites.d) // max(k, 1))

    def judge(block: int) -> CellCounts:
        return RowBlock(comparison, rows[block * step : (block + 1) * step]).judge()

    counts = judge_blocks(judge, math.ceil(len(rows) / step), workers)
    table = np.array(counts, np.intp).reshape(-1, len(CellCounts._fields))
    return CellCounts(*table.sum(axis=0).tolist())


class RowBlock:
    """Some rows of a comparison. Cells are numbered through their flattened table.

    `tolerance.py` defines a *cost*, and `faults.py` a *place*.
    """

    def __init__(self, comparison: Comparison, rows: np.ndarray) -> None:
        self.comparison, self.task, self.rows = comparison, comparison.task, rows
        self.k, self.depth = comparison.returned.shape[1], comparison.truth.shape[1]
        self.sense = self.task.metric.sense
        returned, truth = comparison.returned.take(rows, axis=0), comparison.truth.take(rows, axis=0)
        lists = Ragged.of_table(returned), Ragged.of_table(truth)
        self.places, omitted = match(*lists, len(self.task.sites), self.task.selves(rows), comparison.skipped)
        self.omitted = omitted.reshape(truth.shape)
        self.queries = np.repeat(rows, self.k)
        self.returned = returned.ravel()
        self.truth = self._padded_flat(truth)
        self.true_costs = self._padded_flat(self.sense * comparison.true_distances.take(rows, axis=0))
        self.costs = np.zeros(len(self.places))  # of the returned points; `screen_ranks` fills in the true neighbours'
        outsiders = np.flatnonzero(self.places == OUTSIDER)
        self.costs[outsiders] = self.sense * self.task.distances(self.queries[outsiders], self.returned[outsiders])

    def judge(self) -> CellCounts:
        """Write the verdicts on these rows into the comparison."""
        comparison, shape = self.comparison, (len(self.rows), self.k)
        coarsest = Allowance.of(
            self.task.metric, self.task.sites.d, comparison.eps, FLOAT32._replace(eta=comparison.tolerance.eta)
        )
        cells = self.places, self.omitted, self.k, self.costs, self.true_costs
        screened = run_kernel(screen_ranks, 2 * SECONDS_PER_CELL * len(self.places), *cells, *coarsest.line())
        self.kinds, self.ratios = screened.kinds, screened.ratios
        self.sizes = np.full(len(self.kinds), GROSS, np.int8)
        if len(screened.close):
            farther = self._settle_ties(screened.close, screened.gaps)
            self._grade(farther)
        squares, doubles = (0, 0) if comparison.given is None else self._judge_distances(comparison.given)
        comparison.kinds[self.rows] = self.kinds.reshape(shape)
        comparison.sizes[self.rows] = self.sizes.reshape(shape)
        comparison.ratios[self.rows] = self.ratios.reshape(shape)
        comparison.missed[self.rows] = self.omitted
        unmeasured = (self.places < OUTSIDER).reshape(shape)[:, : self.depth]
        return CellCounts(
            wrong_first=how_many(unmeasured[:, :1] | (self.ratios[:: self.k, None] > 0)),
            unmeasured=how_many(unmeasured),
            displaced=how_many((self.kinds == NEIGHBOUR) & (self.places >= 0)),
            squares=squares,
            doubles=doubles,
        )

    def _kth_cell(self, cells: np.ndarray) -> np.ndarray:
        """For each cell, the last one of its row."""
        return (cells // self.k + 1) * self.k - 1

    def _padded_flat(self, table: np.ndarray) -> np.ndarray:
        return (table if self.depth == self.k else np.pad(table, ((0, 0), (0, self.k - self.depth)))).ravel()

    def _settle_ties(self, close: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """Clear the cells whose point ties with the true one, and return the others."""
        tied = self._tied(close, close)
        is_outsider = self.places[close] == OUTSIDER
        early = close[is_outsider & ~tied]
        early = early[self._tied(early, self._kth_cell(early))]  # as good as the k-th, but not at their own rank
        self.kinds[early[early % self.k < gaps[early // self.k]]] = ORDER
        self._credit_ties(np.append(close[is_outsider & tied], early))
        self.kinds[close[tied]] = RIGHT
        return close[~tied]

    def _tied(self, cells: np.ndarray, true_cells: np.ndarray) -> np.ndarray:
        """Whether each cell's point is exactly as far as a true one. Unequal reported distances settle most."""
        tied = self.costs[cells] == self.true_costs[true_cells]
        cells, true_cells = cells[tied], true_cells[tied]
        tied[tied] = self.task.tied(self.queries[cells], self.returned[cells], self.truth[true_cells])
        return tied

    def _credit_ties(self, outsiders: np.ndarray) -> None:
        """Let outsiders that tie with the k-th replace omitted points that do, from the last one back."""
        if not len(outsiders):
            return
        cells = np.flatnonzero(self.omitted)
        cells = cells[self.true_costs[cells] == self.true_costs[self._kth_cell(cells)]]
        last = self._kth_cell(cells)
        tied = cells == last
        tied[~tied] = self.task.tied(self.queries[cells[~tied]], self.truth[cells[~tied]], self.truth[last[~tied]])
        cells = cells[tied]
        rows = cells // self.k
        later_in_row = np.searchsorted(rows, rows, "right") - 1 - np.arange(len(rows))
        offered = np.bincount(outsiders // self.k, minlength=len(self.rows))
        self.omitted.flat[cells[later_in_row < offered[rows]]] = False

    def _grade(self, cells: np.ndarray) -> None:
        """Give each cell whose point is too far its ratio, and its size unless it is forgiven."""
        eps, tolerance = self.comparison.eps, self.comparison.tolerance
        misses = Misses(self.task.metric, self.task.sites.d, self._returned_side(cells), self._true_side(cells))
        self.ratios[cells] = misses.ratios()
        wrong = np.ones(len(cells), bool)
        if eps or tolerance != EXACT:
            wrong = misses.exceed(eps, tolerance, np.arange(len(cells)))
        self.kinds[cells[~wrong]] = RIGHT
        self.sizes[cells[wrong]] = misses.sizes(eps, np.flatnonzero(wrong))

    def _returned_side(self, cells: np.ndarray) -> Side:
        return Side.of_pairs(self.task, self.queries[cells], self.returned[cells], self.costs[cells])

    def _true_side(self, cells: np.ndarray) -> Side:
        """The true points at these ranks. Their absolute errors allow for those of the earlier ranks too."""

        def shifts(error: EvaluationError, chosen: np.ndarray) -> np.ndarray:
            if error.pair_shift is None or not len(chosen):
                return np.full(len(chosen), error.shift)
            each = self.task.shifts(error, self.queries, self.truth, self.sense * self.true_costs)
            by_rank = _rank_shifts(self.true_costs.reshape(-1, self.k), each.reshape(-1, self.k))
            return by_rank.ravel()[cells[chosen]]

        side = Side.of_pairs(self.task, self.queries[cells], self.truth[cells], self.true_costs[cells])
        return side._replace(shifts=shifts)

    def _judge_distances(self, given: GivenDistances) -> tuple[int, int]:
        """Record the wrong distances of right indices. Return how many look squared, and how many doubled."""
        cells = np.flatnonzero((self.kinds == RIGHT) & (self.places >= OUTSIDER))
        values = given.values.take(self.rows, axis=0).ravel()[cells]
        pairs = MeasuredPairs(self.task, self.queries[cells], self.returned[cells], self.sense * self.costs[cells])
        wrong = np.flatnonzero(~pairs.agree(values, given.precision, given.squared))
        if not len(wrong):
            return 0, 0
        cells, values, pairs = cells[wrong], values[wrong], pairs.take(wrong)
        coarse = FLOAT32._replace(eta=given.precision.eta)
        self.kinds[cells] = DISTANCE
        self.sizes[cells] = np.where(pairs.agree(values, coarse, given.squared), FLOAT32_ULP, GROSS)
        may_be_squares = self.task.metric.power == 2 and not given.squared
        squares = how_many(pairs.agree(values, coarse, squared=True)) if may_be_squares else 0
        return squares, how_many(pairs.agree(values / 2, coarse, given.squared))


class Screened(NamedTuple):
    """The verdicts of `screen_ranks`. Those on the `close` cells are provisional."""

    kinds: np.ndarray
    ratios: np.ndarray
    close: np.ndarray  # the cells whose verdict is still open, since they are not plainly gross misses
    gaps: np.ndarray  # for each row, the first true rank that it omits. Before that, a true neighbour is out of order


@kernel
def screen_ranks(
    places: np.ndarray,
    omitted: np.ndarray,
    k: int,
    costs: np.ndarray,
    true_costs: np.ndarray,
    factor: float,
    slack: float,
) -> Screened:
    """Give the verdicts that need no exact arithmetic, and list the cells that do.

    A cost beyond factor·(true cost) + slack is a gross fault in any precision: see `Allowance.line`. This also fills in
    `costs` for the returned points that are true neighbours.
    """
    count, depth = omitted.shape
    kinds, ratios = np.empty(len(places), np.int8), np.zeros(len(places))
    close, gaps = np.empty(len(places), np.intp), np.zeros(count, np.intp)
    n_close = 0
    for row in range(count):
        while gaps[row] < depth and not omitted[row, gaps[row]]:
            gaps[row] += 1
        for rank in range(k):
            cell = row * k + rank
            place = places[cell]
            kinds[cell] = KIND_OF_PLACE[max(-place, 0)]
            if place >= 0:
                costs[cell] = true_costs[row * k + place]
            if rank >= depth:  # every point is a true neighbour, so there is no outsider
                kinds[cell] = RIGHT if place == PADDING else ORDER if place >= 0 else kinds[cell]
            elif place > rank or place == OUTSIDER:
                far, near = costs[cell], true_costs[cell]
                kinds[cell] = ORDER if place >= 0 and rank < gaps[row] else NEIGHBOUR
                is_gross = neighbour(far, -1) > neighbour(near * factor, 1) + slack
                has_ratio = (far < math.inf) & ((near >= LEAST_NORMAL) | (near == 0))
                may_tie_with_last = (place < 0) & (far <= true_costs[row * k + k - 1])
                if is_gross & has_ratio & ~may_tie_with_last:
                    ratios[cell] = far / near
                else:
                    close[n_close] = cell
                    n_close += 1
    return Screened(kinds, ratios, close[:n_close], gaps)


def _rank_shifts(costs: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """By how much a search may overrate each rank's true cost. An earlier point counts if its shift takes it past."""
    overrated = np.maximum.accumulate(up(up(costs) + shifts), axis=1)
    greatest = np.maximum.accumulate(shifts, axis=1)  # a bound too, since costs rise; it serves where the sums overflow
    from_earlier = np.zeros(shifts.shape)
    from_earlier[:, 1:] = np.fmin(up(overrated[:, :-1] - down(costs[:, 1:])), greatest[:, :-1])
    return np.maximum(shifts, from_earlier)


def _worst_ratio(comparison: Comparison) -> float:
    """The greatest ratio, rounded up from the exact values of the cells whose ratio is greatest in floating point."""
    top = comparison.ratios.max(initial=0)
    if not top:
        return 1.0
    rows, ranks = np.divmod(np.flatnonzero(comparison.ratios == top)[:_EXACT_RATIOS], comparison.returned.shape[1])
    keys = (comparison.task.keys(rows, table[rows, ranks]) for table in (comparison.returned, comparison.truth))
    return max(exact_ratio(comparison.task.metric, *both).ratio for both in zip(*keys, strict=True))


def _notes(comparison: Comparison, counts: CellCounts, judged: np.ndarray) -> list[str]:
    notes = []
    wrong = how_many(comparison.kinds == DISTANCE)
    if 2 * counts.squares > wrong:
        notes.append(f"The distances look squared: {counted(counts.squares, 'wrong one')} would be right as squares.")
    elif 2 * counts.doubles > wrong:
        notes.append(f"The distances look doubled: {counted(counts.doubles, 'wrong one')} would be right if halved.")
    if comparison.skipped.any() or not judged.all():
        points = counted(how_many(comparison.skipped), "point")
        queries = counted(how_many(~judged), "query", "queries")
        notes.append(f"Skipped as absent or as zero vectors: {points} and {queries}.")
    return notes


class RankFaults(Faults):
    """The faults of a search for k nearest neighbours."""

    def __init__(self, comparison: Comparison) -> None:
        self._returned, self._truth, self._given = comparison.returned, comparison.truth, comparison.given
        self._n, self._skipped = len(comparison.task.sites), np.flatnonzero(comparison.skipped)
        cells = np.flatnonzero(comparison.kinds != RIGHT)
        queries = cells // max(1, comparison.returned.shape[1])
        is_faulty = np.zeros(len(comparison.returned), bool)
        is_faulty[queries] = True
        named = (table if is_faulty.all() else table[is_faulty] for table in (comparison.returned, comparison.truth))
        found = FaultTable(
            queries, cells, comparison.kinds.take(cells), comparison.sizes.take(cells), comparison.ratios.take(cells)
        )
        super().__init__(Snapshot(comparison.task, *named), found)

    def _better(self, query: int, rank: int, kind: int) -> int:
        """A true neighbour that belongs here: one that comes too late in the answer, or else one that it omits."""
        answer, truth = self._returned[query], self._truth[query]
        if kind == DISTANCE or rank >= len(truth):
            return -1
        if truth[rank] not in answer:
            return truth[rank]
        unused = np.flatnonzero(~np.isin(truth, answer if kind == NEIGHBOUR else answer[:rank]))
        return truth[unused[max(0, int(np.searchsorted(unused, rank, "right")) - 1)]]

    def _items_at(self, chosen: np.ndarray) -> list[Fault]:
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

    def _keys(self, rows: np.ndarray, indices: np.ndarray) -> list[Key]:
        present = (indices >= 0) & (indices < self._n) & ~np.isin(indices, self._skipped)
        return self.snapshot.keys(rows, indices, present)
