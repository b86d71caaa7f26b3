"""Judge some rows of an answer against the true rows, all cells at once.

A point at a later true rank, or at none, is at least as far as this rank's. So only those cells need any arithmetic.
"""

import functools
import sys
from dataclasses import dataclass

import numpy as np
from gmpy2 import mpq

from exactann.oracle.allowance import Misses, measured
from exactann.oracle.distances import Given, agree
from exactann.oracle.indices import ITSELF, OUTSIDER, PADDING, REPEAT, STRAY, match
from exactann.oracle.precision import EXACT, PRECISIONS, Precision
from exactann.oracle.report import (
    DISTANCE,
    FLOAT32,
    GROSS,
    MISSING,
    NEIGHBOUR,
    ORDER,
    OUT_OF_RANGE,
    QUERY_ITSELF,
    REPEATED,
)
from exactann.oracle.ruler import ABOVE_ONE, Ruler, ratio
from exactann.search.metrics import EUCLIDEAN, INNER_PRODUCT

RIGHT = -1

_KIND_OF_PLACE = np.full(1 - ITSELF, RIGHT, np.int8)
_KIND_OF_PLACE[[-REPEAT, -STRAY, -PADDING, -ITSELF]] = REPEATED, OUT_OF_RANGE, MISSING, QUERY_ITSELF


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
        places, self.omitted = match(returned, truth, len(self.ruler.sites), trial.selves[rows])
        self.returned, self.places = returned.ravel(), places.ravel()
        self.asker, self.rank = np.repeat(rows, self.k), np.tile(np.arange(self.k), len(rows))
        self.truth, self.due = self._widened(truth), self._widened(self.sense * trial.true_distances.take(rows, axis=0))
        # The distance of each returned point. With k past n there is no outsider, so every cell has one to take.
        self.got = self.due.take(np.arange(len(self.rank)) - self.rank + np.maximum(self.places, 0))
        self.outsiders = np.flatnonzero(self.places == OUTSIDER)
        if len(self.outsiders):
            pairs = self.ruler.pairs(self.asker[self.outsiders], self.returned[self.outsiders])
            self.got[self.outsiders] = self.sense * pairs.distances()

    def judge(self) -> tuple[int, int]:
        """File the verdicts. Give the number of true neighbours lost, and of wrong distances that look squared."""
        trial, shape = self.trial, (len(self.rows), self.k)
        kinds = _KIND_OF_PLACE.take(np.maximum(-self.places, 0))
        if self.depth < self.k:
            spare = self.rank >= self.depth
            kinds[spare & (self.places == PADDING)] = RIGHT
            kinds[spare & (self.places >= 0)] = ORDER
        sizes, ratios = np.full(len(kinds), GROSS, np.int8), np.zeros(len(kinds))
        last = self.outsiders - self.rank[self.outsiders] + self.k - 1
        in_tie = self.outsiders[self._tied(self.outsiders, last)]
        suspects = np.flatnonzero((self.places > self.rank) | (self.places == OUTSIDER))
        farther = suspects[~self._tied(suspects, suspects)]
        if len(farther):
            ratios[farther] = self._ratios(farther)
            misses, chosen = self._misses(farther), np.arange(len(farther))
            if trial.eps or trial.tolerance != EXACT:
                chosen = np.flatnonzero(misses.exceed(trial.eps, trial.tolerance))
            wrong = farther[chosen]
            sizes[wrong] = misses.sizes(trial.eps, list(PRECISIONS.values()), chosen)
            belongs = self.places >= 0
            belongs[in_tie] = True
            kinds[wrong] = np.where((belongs & self._none_omitted_so_far())[wrong], ORDER, NEIGHBOUR)
        squares = 0 if trial.given is None else self._judge_distances(trial.given, kinds, sizes)
        trial.kinds[self.rows], trial.sizes[self.rows] = kinds.reshape(shape), sizes.reshape(shape)
        trial.ratios[self.rows] = ratios.reshape(shape)
        return int(np.count_nonzero(self.omitted)) - self._stand_ins(in_tie), squares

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

    def _none_omitted_so_far(self) -> np.ndarray:
        first = np.where(self.omitted.any(axis=1), self.omitted.argmax(axis=1), self.k)
        return self.rank < np.repeat(first, self.k)

    def _stand_ins(self, in_tie: np.ndarray) -> int:
        """How many omitted points an outsider replaces. Both must tie with the k-th."""
        if not len(in_tie):
            return 0
        offered = np.bincount(in_tie // self.k, minlength=len(self.rows))
        due = self.due.reshape(-1, self.k)
        cells = np.flatnonzero(self.omitted & (offered > 0)[:, None] & (due == due[:, -1:]))
        last = cells - self.rank[cells] + self.k - 1
        tied = cells == last
        tied[~tied] = self.ruler.tied(self.asker[cells[~tied]], self.truth[cells[~tied]], self.truth[last[~tied]])
        return int(np.minimum(offered, np.bincount(cells[tied] // self.k, minlength=len(self.rows))).sum())

    def _ratios(self, cells: np.ndarray) -> np.ndarray:
        got, due = self.got[cells], self.due[cells]
        ratios = got / due if self.sense > 0 else np.where(got < 0, due / got, np.inf)
        blurred = np.flatnonzero(np.isinf(got) | np.isinf(due) | ((np.abs(due) < sys.float_info.min) & (due != 0)))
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
