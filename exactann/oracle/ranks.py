"""Judge some rows of an answer against the true rows, all cells at once.

A point at a later true rank, or at none, is at least as far as this rank's. So only those cells need any arithmetic.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.errorfree import neighbour
from exactann.arithmetic.roots import LEAST_NORMAL
from exactann.metrics.rounding import EvaluationError, Precision
from exactann.oracle.distances import Given, Measured
from exactann.oracle.indices import KIND_OF_PLACE, OUTSIDER, PADDING, match
from exactann.oracle.kinds import DISTANCE, FLOAT32_LAST_BIT, GROSS, NEIGHBOUR, ORDER, RIGHT
from exactann.oracle.precision import EXACT, FLOAT32
from exactann.oracle.task import Task
from exactann.oracle.tolerance import Allowance, Misses, Side, down, up
from exactann.oracle.words import how_many
from exactann.points.ragged import Ragged
from exactann.runtime.jit import kernel


@dataclass
class Trial:
    """An answer beside the truth, and the verdict on each of its cells."""

    task: Task
    returned: np.ndarray  # (m, k)
    truth: np.ndarray  # (m, as many of k as exist)
    true_distances: np.ndarray
    skipped: np.ndarray  # see `match`
    eps: mpq
    tolerance: Precision
    given: Given | None

    def __post_init__(self) -> None:
        self.kinds = np.full(self.returned.shape, RIGHT, np.int8)
        self.sizes = np.full(self.returned.shape, GROSS, np.int8)
        self.ratios = np.zeros(self.returned.shape)  # 0 unless the point is farther than the true one
        self.missed = np.zeros(self.truth.shape, bool)


class Counts(NamedTuple):
    """Of the cells of some rows."""

    wrong_first: int  # at rank 0, without a nearest point
    unmeasured: int  # without a point, where one is due
    displaced: int  # see `Ranks`
    squares: int  # with a wrong distance that would be right as a square
    doubles: int  # or as twice the distance


class Screened(NamedTuple):
    kinds: np.ndarray
    ratios: np.ndarray
    close: np.ndarray  # the cells whose verdict is still open, since they are not plainly gross misses
    gaps: np.ndarray  # for each row, the first true rank that it omits. Before that, a true neighbour is out of order


class Block:
    """Some rows of a trial. A cell is a place in their flattened (rows, k) table. Costs are as in `tolerance`."""

    def __init__(self, trial: Trial, rows: np.ndarray) -> None:
        self.trial, self.task, self.rows = trial, trial.task, rows
        self.k, self.depth = trial.returned.shape[1], trial.truth.shape[1]
        self.sense = self.task.metric.sense
        returned, truth = trial.returned.take(rows, axis=0), trial.truth.take(rows, axis=0)
        lists = Ragged.of_table(returned), Ragged.of_table(truth)
        self.places, omitted = match(*lists, len(self.task.sites), self.task.selves(rows), trial.skipped)
        self.omitted = omitted.reshape(truth.shape)
        self.queries = np.repeat(rows, self.k)
        self.returned = returned.ravel()
        self.truth = self._widened(truth)
        self.true_costs = self._widened(self.sense * trial.true_distances.take(rows, axis=0))
        self.costs = np.zeros(len(self.places))  # of the returned points; `_screen` fills in the true neighbours'
        outsiders = np.flatnonzero(self.places == OUTSIDER)
        self.costs[outsiders] = self.sense * self.task.distances(self.queries[outsiders], self.returned[outsiders])

    def judge(self) -> Counts:
        """File the verdicts in the trial."""
        trial, shape = self.trial, (len(self.rows), self.k)
        coarsest = Allowance.of(
            self.task.metric, self.task.sites.d, trial.eps, FLOAT32._replace(eta=trial.tolerance.eta)
        )
        screened = _screen(self.places, self.omitted, self.k, self.costs, self.true_costs, *coarsest.line())
        self.kinds, self.ratios = screened.kinds, screened.ratios
        self.sizes = np.full(len(self.kinds), GROSS, np.int8)
        if len(screened.close):
            farther = self._settle_ties(screened.close, screened.gaps)
            self._weigh(farther)
        squares, doubles = (0, 0) if trial.given is None else self._judge_distances(trial.given)
        trial.kinds[self.rows] = self.kinds.reshape(shape)
        trial.sizes[self.rows] = self.sizes.reshape(shape)
        trial.ratios[self.rows] = self.ratios.reshape(shape)
        trial.missed[self.rows] = self.omitted
        unmeasured = (self.places < OUTSIDER).reshape(shape)[:, : self.depth]
        return Counts(
            wrong_first=how_many(unmeasured[:, :1] | (self.ratios[:: self.k, None] > 0)),
            unmeasured=how_many(unmeasured),
            displaced=how_many((self.kinds == NEIGHBOUR) & (self.places >= 0)),
            squares=squares,
            doubles=doubles,
        )

    def _last(self, cells: np.ndarray) -> np.ndarray:
        return (cells // self.k + 1) * self.k - 1

    def _widened(self, table: np.ndarray) -> np.ndarray:
        return (table if self.depth == self.k else np.pad(table, ((0, 0), (0, self.k - self.depth)))).ravel()

    def _settle_ties(self, close: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """Clear the cells whose point ties with the true one, and return the others."""
        tied = self._tied(close, close)
        is_outsider = self.places[close] == OUTSIDER
        early = close[is_outsider & ~tied]
        early = early[self._tied(early, self._last(early))]  # as good as the k-th, but not at their own rank
        self.kinds[early[early % self.k < gaps[early // self.k]]] = ORDER
        self._stand_in(np.append(close[is_outsider & tied], early))
        self.kinds[close[tied]] = RIGHT
        return close[~tied]

    def _tied(self, cells: np.ndarray, true_cells: np.ndarray) -> np.ndarray:
        """Whether each cell's point is exactly as far as a true one. Unequal reported distances settle most."""
        tied = self.costs[cells] == self.true_costs[true_cells]
        cells, true_cells = cells[tied], true_cells[tied]
        tied[tied] = self.task.tied(self.queries[cells], self.returned[cells], self.truth[true_cells])
        return tied

    def _stand_in(self, outsiders: np.ndarray) -> None:
        """Let outsiders that tie with the k-th replace omitted points that do, from the last one back."""
        if not len(outsiders):
            return
        cells = np.flatnonzero(self.omitted)
        cells = cells[self.true_costs[cells] == self.true_costs[self._last(cells)]]
        last = self._last(cells)
        tied = cells == last
        tied[~tied] = self.task.tied(self.queries[cells[~tied]], self.truth[cells[~tied]], self.truth[last[~tied]])
        cells = cells[tied]
        rows = cells // self.k
        later_in_row = np.searchsorted(rows, rows, "right") - 1 - np.arange(len(rows))
        offered = np.bincount(outsiders // self.k, minlength=len(self.rows))
        self.omitted.flat[cells[later_in_row < offered[rows]]] = False

    def _weigh(self, cells: np.ndarray) -> None:
        """Give each cell whose point is too far its ratio, and its size unless it is forgiven."""
        eps, tolerance = self.trial.eps, self.trial.tolerance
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
        def shifts(error: EvaluationError, chosen: np.ndarray) -> np.ndarray:
            if error.pair_shift is None or not len(chosen):
                return np.full(len(chosen), error.shift)
            each = self.task.shifts(error, self.queries, self.truth, self.sense * self.true_costs)
            by_rank = _rank_shifts(self.true_costs.reshape(-1, self.k), each.reshape(-1, self.k))
            return by_rank.ravel()[cells[chosen]]

        side = Side.of_pairs(self.task, self.queries[cells], self.truth[cells], self.true_costs[cells])
        return side._replace(shifts=shifts)

    def _judge_distances(self, given: Given) -> tuple[int, int]:
        """File the wrong distances of right indices. Give how many look squared, and how many doubled."""
        cells = np.flatnonzero((self.kinds == RIGHT) & (self.places >= OUTSIDER))
        values = given.values.take(self.rows, axis=0).ravel()[cells]
        pairs = Measured(self.task, self.queries[cells], self.returned[cells], self.sense * self.costs[cells])
        wrong = np.flatnonzero(~pairs.agree(values, given.precision, given.squared))
        if not len(wrong):
            return 0, 0
        cells, values, pairs = cells[wrong], values[wrong], pairs.take(wrong)
        coarse = FLOAT32._replace(eta=given.precision.eta)
        self.kinds[cells] = DISTANCE
        self.sizes[cells] = np.where(pairs.agree(values, coarse, given.squared), FLOAT32_LAST_BIT, GROSS)
        may_be_squares = self.task.metric.power == 2 and not given.squared
        squares = how_many(pairs.agree(values, coarse, squared=True)) if may_be_squares else 0
        return squares, how_many(pairs.agree(values / 2, coarse, given.squared))


def _rank_shifts(costs: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """By how much a search may overrate each rank's true cost. An earlier point counts if its shift takes it past."""
    overrated = np.maximum.accumulate(up(up(costs) + shifts), axis=1)
    greatest = np.maximum.accumulate(shifts, axis=1)  # a bound too, since costs rise; it serves where the sums overflow
    from_earlier = np.zeros(shifts.shape)
    from_earlier[:, 1:] = np.fmin(up(overrated[:, :-1] - down(costs[:, 1:])), greatest[:, :-1])
    return np.maximum(shifts, from_earlier)


@kernel
def _screen(
    places: np.ndarray,
    omitted: np.ndarray,
    k: int,
    costs: np.ndarray,
    true_costs: np.ndarray,
    factor: float,
    slack: float,
) -> Screened:
    """The verdicts that need no arithmetic, and the misses that are beyond `Allowance.line` in any precision."""
    count, depth = omitted.shape
    kinds, ratios = np.empty(len(places), np.int8), np.zeros(len(places))
    close, gaps = np.empty(len(places), np.intp), np.zeros(count, np.intp)
    doubts = 0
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
                may_stand_in = (place < 0) & (far <= true_costs[row * k + k - 1])
                if is_gross & has_ratio & ~may_stand_in:
                    ratios[cell] = far / near
                else:
                    close[doubts] = cell
                    doubts += 1
    return Screened(kinds, ratios, close[:doubts], gaps)
