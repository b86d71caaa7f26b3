"""Judge some rows of an answer against the true rows, all cells at once.

A point at a later true rank, or at none, is at least as far as this rank's. So only those cells need any arithmetic.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.errorfree import neighbour
from exactann.arithmetic.roots import LEAST_NORMAL
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.inner_product import INNER_PRODUCT
from exactann.oracle.allowance import Misses, measured, terms
from exactann.oracle.distances import Given, agree
from exactann.oracle.indices import KIND_OF_PLACE, OUTSIDER, PADDING, match
from exactann.oracle.precision import EXACT, PRECISIONS, Precision
from exactann.oracle.report import DISTANCE, FLOAT32, GROSS, NEIGHBOUR, ORDER, RIGHT
from exactann.oracle.ruler import ABOVE_ONE, Ruler, ratio
from exactann.runtime.jit import kernel


@dataclass
class Trial:
    """An answer beside the truth, and the room for the verdict on each of its cells."""

    ruler: Ruler
    returned: np.ndarray  # (m, k)
    truth: np.ndarray  # (m, as many of k as exist)
    true_distances: np.ndarray
    selves: np.ndarray  # (m,): see `match`
    eps: mpq
    tolerance: Precision
    given: Given | None

    def __post_init__(self) -> None:
        self.kinds = np.full(self.returned.shape, RIGHT, np.int8)
        self.sizes = np.full(self.returned.shape, GROSS, np.int8)
        self.ratios = np.zeros(self.returned.shape)  # 0 unless the point is farther than the true one


class Block:
    """Some rows of a trial. A cell is a place in their flattened (rows, k) table."""

    def __init__(self, trial: Trial, rows: np.ndarray) -> None:
        self.trial, self.rows, self.ruler, self.k = trial, rows, trial.ruler, trial.returned.shape[1]
        self.metric, self.d, self.depth = trial.ruler.metric, trial.ruler.sites.d, trial.truth.shape[1]
        self.sense = -1 if self.metric == INNER_PRODUCT else 1
        returned, truth = trial.returned.take(rows, axis=0), trial.truth.take(rows, axis=0)
        answer, true = ((np.arange(len(rows) + 1) * table.shape[1], table.ravel()) for table in (returned, truth))
        self.places, omitted = match(answer, true, len(self.ruler.sites), trial.selves[rows])
        self.returned, self.asker, self.omitted = (
            returned.ravel(),
            np.repeat(rows, self.k),
            omitted.reshape(truth.shape),
        )
        self.truth, self.due = self._widened(truth), self._widened(self.sense * trial.true_distances.take(rows, axis=0))
        self.got = np.zeros(len(self.places))  # the distance of each returned point; `_screen` fills in the true ones
        if len(outsiders := np.flatnonzero(self.places == OUTSIDER)):
            self.got[outsiders] = (
                self.sense * self.ruler.pairs(self.asker[outsiders], self.returned[outsiders]).distances()
            )

    def judge(self) -> tuple[int, int]:
        """File the verdicts. Give the number of true neighbours lost, and of wrong distances that look squared."""
        trial, shape = self.trial, (len(self.rows), self.k)
        coarsest = Precision(PRECISIONS["float32"].u, trial.tolerance.eta)
        gross = terms(self.metric, self.d, trial.eps, coarsest)[1] if self.sense > 0 else (math.nan, math.nan)
        kinds, ratios, close, gaps = _screen(self.places, self.omitted, self.k, self.got, self.due, gross)
        sizes, lost = np.full(len(kinds), GROSS, np.int8), int(np.count_nonzero(self.omitted))
        if len(close):
            tied, outsiders = self._tied(close, close), np.flatnonzero(self.places[close] == OUTSIDER)
            early = outsiders[~tied[outsiders]]  # an outsider that ties at its own rank ties with the k-th too
            early = close[early][self._tied(close[early], self._last(close[early]))]
            kinds[early[early % self.k < gaps[early // self.k]]] = ORDER
            lost -= self._stand_ins(np.append(close[outsiders[tied[outsiders]]], early))
            kinds[close[tied]] = RIGHT
            if len(farther := close[~tied]):
                ratios[farther] = self._ratios(farther)
                misses, wrong = self._misses(farther), np.ones(len(farther), bool)
                if trial.eps or trial.tolerance != EXACT:
                    wrong = misses.exceed(trial.eps, trial.tolerance)
                kinds[farther[~wrong]] = RIGHT
                sizes[farther[wrong]] = misses.sizes(trial.eps, np.flatnonzero(wrong))
        squares = 0 if trial.given is None else self._judge_distances(trial.given, kinds, sizes)
        trial.kinds[self.rows], trial.sizes[self.rows] = kinds.reshape(shape), sizes.reshape(shape)
        trial.ratios[self.rows] = ratios.reshape(shape)
        return lost, squares

    def _last(self, cells: np.ndarray) -> np.ndarray:
        return (cells // self.k + 1) * self.k - 1

    def _widened(self, table: np.ndarray) -> np.ndarray:
        return (table if self.depth == self.k else np.pad(table, ((0, 0), (0, self.k - self.depth)))).ravel()

    def _tied(self, cells: np.ndarray, true_cells: np.ndarray) -> np.ndarray:
        """Whether each cell's point is exactly as far as a true one. Unequal reported distances settle most."""
        tied = self.got[cells] == self.due[true_cells]
        close = np.flatnonzero(tied)
        tied[close] = self.ruler.tied(
            self.asker[cells[close]], self.returned[cells[close]], self.truth[true_cells[close]]
        )
        return tied

    def _stand_ins(self, in_tie: np.ndarray) -> int:
        """How many omitted points an outsider replaces. Both must tie with the k-th."""
        if not len(in_tie):
            return 0
        offered = np.bincount(in_tie // self.k, minlength=len(self.rows))
        cells = np.flatnonzero(self.omitted)
        last = self._last(cells)
        level = np.flatnonzero(self.due[cells] == self.due[last])
        cells, last = cells[level], last[level]
        tied = cells == last
        tied[~tied] = self.ruler.tied(self.asker[cells[~tied]], self.truth[cells[~tied]], self.truth[last[~tied]])
        return int(np.minimum(offered, np.bincount(cells[tied] // self.k, minlength=len(self.rows))).sum())

    def _ratios(self, cells: np.ndarray) -> np.ndarray:
        got, due = self.got[cells], self.due[cells]
        ratios = got / due if self.sense > 0 else np.where(got < 0, due / got, np.inf)
        blurred = np.flatnonzero(np.isinf(got) | np.isinf(due) | ((np.abs(due) < LEAST_NORMAL) & (due != 0)))
        keys = (
            self.ruler.keys(self.asker[cells[blurred]], side[cells[blurred]]) for side in (self.returned, self.truth)
        )
        ratios[blurred] = [ratio(self.metric, *both)[0] for both in zip(*keys, strict=True)]
        return np.maximum(ratios, ABOVE_ONE)

    def _misses(self, cells: np.ndarray) -> Misses:
        magnitudes = None
        if self.metric == INNER_PRODUCT:  # a search may have underrated any true point up to this rank
            true = self.ruler.magnitudes(self.asker, self.truth).reshape(-1, self.k)
            magnitudes = np.maximum.accumulate(true, axis=1).ravel()[cells] + self._magnitudes(cells)
        pairs = functools.partial(measured, self.ruler, self.asker[cells], self.returned[cells], self.truth[cells])
        return Misses(self.metric, self.d, self.got[cells], self.due[cells], pairs, magnitudes)

    def _magnitudes(self, cells: np.ndarray) -> np.ndarray | None:
        return self.ruler.magnitudes(self.asker[cells], self.returned[cells]) if self.sense < 0 else None

    def _judge_distances(self, given: Given, kinds: np.ndarray, sizes: np.ndarray) -> int:
        values = given.values.take(self.rows, axis=0).ravel()

        def agreeing(cells: np.ndarray, precision: Precision, squared: bool) -> np.ndarray:
            true = self.sense * self.got[cells]
            return agree(values[cells], true, self.metric, self.d, precision, squared, self._magnitudes(cells))

        cells = np.flatnonzero((kinds == RIGHT) & (self.places >= OUTSIDER))
        if not len(wrong := cells[~agreeing(cells, given.precision, given.squared)]):
            return 0
        coarse = Precision(PRECISIONS["float32"].u, given.precision.eta)
        kinds[wrong], sizes[wrong] = DISTANCE, np.where(agreeing(wrong, coarse, given.squared), FLOAT32, GROSS)
        return int(agreeing(wrong, coarse, True).sum()) if self.metric == EUCLIDEAN and not given.squared else 0


@kernel
def _screen(
    places: np.ndarray, omitted: np.ndarray, k: int, got: np.ndarray, due: np.ndarray, gross: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """(kinds, ratios, close, gaps). A cell's verdict stands unless it is `close`: not plainly a gross miss.

    A row's gap is the first true rank that it omits. Before that, a true neighbour can only be out of order.
    """
    (count, depth), (factor, slack), doubts = omitted.shape, gross, 0
    kinds, ratios = np.empty(len(places), np.int8), np.zeros(len(places))
    close, gaps = np.empty(len(places), np.intp), np.zeros(count, np.intp)
    for row in range(count):
        while gaps[row] < depth and not omitted[row, gaps[row]]:
            gaps[row] += 1
        for rank in range(k):
            cell = row * k + rank
            place = places[cell]
            kinds[cell] = KIND_OF_PLACE[max(-place, 0)]
            if place >= 0:
                got[cell] = due[row * k + place]
            if rank >= depth:  # every point is a true neighbour, so there is no outsider
                kinds[cell] = RIGHT if place == PADDING else ORDER if place >= 0 else kinds[cell]
            elif place > rank or place == OUTSIDER:
                far, near = got[cell], due[cell]
                kinds[cell] = ORDER if place >= 0 and rank < gaps[row] else NEIGHBOUR
                plain = (neighbour(far, -1) > neighbour(near * factor, 1) + slack) & (far < math.inf)
                if plain & ((near >= LEAST_NORMAL) | (near == 0)) & ((place >= 0) | (far > due[row * k + k - 1])):
                    ratios[cell] = far / near
                else:
                    close[doubts] = cell
                    doubts += 1
    return kinds, ratios, close[:doubts], gaps
