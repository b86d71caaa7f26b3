"""Whether one point is farther than another by more than eps and a tolerance allow, and by what ratio.

A *cost* is a reported value times the metric's sense, so that less is better. Costs bracket the true values and decide
nearly every case; the metric's enclosures of the exact keys decide the rest.
"""

import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import UNDERFLOW, gamma
from exactann.arithmetic.irrational import FIRST_BITS, precisions
from exactann.arithmetic.numbers import round_down, round_to_nearest, round_up
from exactann.metrics.base import Enclosure, EvaluationError, Metric, Precision
from exactann.oracle.kinds import FLOAT32_ULP, FLOAT64_ULP, GROSS
from exactann.oracle.task import FLOAT32, FLOAT64, Task, allowance

ABOVE_ONE = math.nextafter(1.0, 2.0)

MAX_BITS = 1 << 14
"""An irrational value that agrees with its irrational limit to so many bits is taken to be at that limit."""


def up(x: Any) -> Any:
    """No less than any number that rounds to x."""
    return np.nextafter(x, math.inf)


def down(x: Any) -> Any:
    return np.nextafter(x, -math.inf)


@dataclass(frozen=True)
class Allowance:
    """A miss is forgiven if far ≤ factor·near + slack, for the powers of the two costs shifted towards each other."""

    metric: Metric
    error: EvaluationError
    factor: mpq
    slack: mpq
    root_factor: float  # rounded up
    root_slack: float  # rounded up
    root_excess: float  # the root of the factor, less 1, rounded down

    @staticmethod
    @functools.lru_cache
    def of(metric: Metric, d: int, eps: mpq, precision: Precision) -> "Allowance":
        error = metric.evaluation_error(d, precision) if precision.u else EvaluationError()
        factor, slack = allowance((1 + eps) ** metric.power, gamma(error.roundings, precision.u), error.underflow)
        root_factor, root_slack = (Enclosure(x, x).root(metric.power, FIRST_BITS) for x in (factor, slack))
        roots = round_up(root_factor.high), round_up(root_slack.high), round_down(root_factor.low - 1)
        return Allowance(metric, error, factor, slack, *roots)

    def line(self) -> tuple[float, float]:
        """(a, b): a positive cost beyond a·near + b is never forgiven. They are NaN if no one line serves all pairs."""
        if self.error.pair_shift is not None or self.metric.sense < 0:
            return math.nan, math.nan
        return self.root_factor, float(up(self.root_slack + up(self.error.shift * up(1 + self.root_factor))))

    def is_exceeded(self, far: Any, near: Any, far_shift: float, near_shift: float) -> bool:
        """For two keys."""
        for bits in itertools.takewhile(lambda bits: bits <= MAX_BITS, precisions()):
            worse = self._shifted(far, -mpq(far_shift), bits)
            better = self._shifted(near, mpq(near_shift), bits)
            if worse.low > self.factor * better.high + self.slack:
                return True
            if worse.high <= self.factor * better.low + self.slack:
                return False
            if self.factor == 1 and not (self.slack or far_shift or near_shift):
                return bool(near < far)
        return False

    def _shifted(self, key: Any, shift: mpq, bits: int) -> Enclosure:
        power, enclosure = self.metric.power, self.metric.enclose(key, bits)
        if not shift:
            return enclosure
        ends = (end + shift for end in enclosure.root(power, bits))
        return Enclosure(*(end * abs(end) ** (power - 1) for end in ends))


class Side(NamedTuple):
    """The farther or the nearer member of some misses. The functions take positions among those misses."""

    costs: np.ndarray
    keys: Callable[[np.ndarray], list[Any]]
    shifts: Callable[[EvaluationError, np.ndarray], np.ndarray]

    @classmethod
    def of_pairs(cls, task: Task, rows: np.ndarray, indices: np.ndarray, costs: np.ndarray) -> "Side":
        def shifts(error: EvaluationError, chosen: np.ndarray) -> np.ndarray:
            return task.shifts(error, rows[chosen], indices[chosen], task.metric.sense * costs[chosen])

        return cls(costs, lambda chosen: task.keys(rows[chosen], indices[chosen]), shifts)


@dataclass
class Misses:
    """Pairs of costs, of which the far one is no smaller."""

    metric: Metric
    d: int
    far: Side
    near: Side

    def exceed(self, eps: mpq, precision: Precision, chosen: np.ndarray) -> np.ndarray:
        """For each chosen miss, whether a (1+eps)-search in this precision could not have made it."""
        limit = Allowance.of(self.metric, self.d, eps, precision)
        far, near = self.far.costs[chosen], self.near.costs[chosen]
        far_shifts, near_shifts = self.far.shifts(limit.error, chosen), self.near.shifts(limit.error, chosen)
        # lemma: reported_distances_decide
        most = up(up(limit.root_factor * up(self._ceiling(near) + near_shifts)) + limit.root_slack)
        beyond = self._floor(far) - far_shifts > most  # rounding is monotone, so the true difference is beyond too
        rest = np.flatnonzero(~beyond)
        near_floor = self._floor(near[rest])
        least_gap = down(down(near_floor * limit.root_excess) + down(far_shifts[rest] + near_shifts[rest]))
        unsure = rest[~(self._ceiling(far[rest]) - near_floor < least_gap)]
        keys = self.far.keys(chosen[unsure]), self.near.keys(chosen[unsure])
        beyond[unsure] = list(map(limit.is_exceeded, *keys, far_shifts[unsure].tolist(), near_shifts[unsure].tolist()))
        return beyond

    def sizes(self, eps: mpq, chosen: np.ndarray) -> np.ndarray:
        """The size of each chosen miss: the finest precision that explains it by rounding alone, or else GROSS."""
        sizes = np.full(len(chosen), GROSS, np.int8)
        explained = np.arange(len(chosen))
        for size, precision in ((FLOAT32_ULP, FLOAT32), (FLOAT64_ULP, FLOAT64)):
            explained = explained[~self.exceed(eps, precision._replace(eta=mpq(0)), chosen[explained])]
            sizes[explained] = size
        return sizes

    def ratios(self) -> np.ndarray:
        """To a few last bits, and above 1."""
        far, near = self.far.costs, self.near.costs
        ratios = np.where(near >= 0, np.abs(far / near), np.where(far < 0, near / far, math.inf))
        lesser = np.minimum(np.abs(far), np.abs(near))
        is_rough = np.isinf(far) | np.isinf(near) | ((lesser < np.finfo(float).tiny) & (lesser != 0))
        if self.metric.sense < 0:  # a negative value is rounded up to 0 if it is tiny, and stays finite if it is huge
            is_rough |= (near == 0) | (far == np.finfo(float).max)
        rough = np.flatnonzero(is_rough)
        keys = zip(self.far.keys(rough), self.near.keys(rough), strict=True)
        ratios[rough] = [exact_ratio(self.metric, *both).ratio for both in keys]
        return np.fmax(ratios, ABOVE_ONE)

    def _floor(self, costs: np.ndarray) -> np.ndarray:
        """No more than the true costs, whose values were rounded up."""
        return down(costs) if self.metric.sense > 0 else costs

    def _ceiling(self, costs: np.ndarray) -> np.ndarray:
        return costs if self.metric.sense > 0 else up(costs)


class Ratio(NamedTuple):
    ratio: float  # rounded up
    excess: float  # ratio − 1, with digits of its own


def exact_ratio(metric: Metric, worse: Any, better: Any) -> Ratio:
    """Of the values that two keys stand for, the greater size over the lesser; infinite unless they have one sign."""
    if worse == better:
        return Ratio(1.0, 0.0)
    for bits in precisions():  # with no limit: the values differ, and one that is 0 is enclosed exactly
        far, near = metric.enclose(worse, bits), metric.enclose(better, bits)
        if near.high <= 0 <= far.low:
            return Ratio(math.inf, math.inf)
        if near.low <= 0 <= far.high:
            continue
        least, most = sorted([far.low / near.high, far.high / near.low])
        ratio = (Enclosure(least, most) if near.low > 0 else Enclosure(1 / most, 1 / least)).root(metric.power, bits)
        if (ratio.high - ratio.low) * 2**60 <= max(ratio.low - 1, UNDERFLOW):  # a smaller excess has no digits
            break
    rounded = max(round_up(ratio.high), ABOVE_ONE)
    return Ratio(rounded, round_to_nearest(ratio.high - 1) if rounded < math.inf else math.inf)
