"""What an audit forgives, and how large a fault is.

A *miss* is a pair of values of which the answer should have had the nearer: a returned point and the true one at its
rank, or a point's distance and the radius. `Misses` decides whether each is beyond what eps and a tolerance allow, and
gives its ratio and its *size*, the finest precision whose rounding could explain it. A tolerance allows what the
metric's error bound for direct evaluation in that precision allows, and no more.

A *cost* is a reported value, negated for inner products so that less is always better. Reported values are rounded up,
so a cost and the next double bracket the true value. That decides nearly every miss. The rest are decided by rational
intervals around the exact keys. `MeasuredPairs` holds the distances that come with an answer to the same bounds.

`proofs/lemmas/oracle.py` proves the lemmas named here, by running symbols through `allowance` and `distance_error`.
"""

import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import U32, UNDERFLOW, UNDERFLOW32, U, gamma, separation
from exactann.arithmetic.irrational import FIRST_BITS, precisions
from exactann.arithmetic.numbers import round_down, round_to_nearest, round_up
from exactann.metrics.base import Enclosure, EvaluationError, Key, Metric, Precision
from exactann.oracle.task import Task
from exactann.points.convert import unmasked

EXACT = Precision(mpq(0), mpq(0))
FLOAT64 = Precision(U, UNDERFLOW)
FLOAT32 = Precision(U32, UNDERFLOW32)
PRECISIONS = {"float64": FLOAT64, "float32": FLOAT32}

SIZES = ("float64 last bit", "float32 last bit", "gross")
FLOAT64_ULP, FLOAT32_ULP, GROSS = range(len(SIZES))

ABOVE_ONE = math.nextafter(1.0, 2.0)

MAX_BITS = 1 << 14
"""An irrational value that agrees with its irrational limit to so many bits is taken to be at that limit."""


def precision_named(name: Any, role: str = "tolerance") -> Precision:
    if name is None:
        return EXACT
    if not isinstance(name, str) or name not in PRECISIONS:
        raise ValueError(f"{role} must be None, 'float32' or 'float64'; got {name!r}")
    return PRECISIONS[name]


def allowance(stretch: Any, error: Any, underflow: Any) -> tuple[Any, Any]:
    """(factor, slack): if values computed with these errors have r ≤ stretch·t, the true have r ≤ factor·t + slack."""
    return stretch * separation(error), (1 + stretch) * underflow / (1 - error)  # lemma: allowance_is_exact


def distance_error(roundings: Any, u: Any) -> Any:
    """How far, relatively, a computed value can be from the true one rounded up, after so many roundings.

    A root divides the roundings of the power by that power, and adds one of its own.
    """
    return gamma(roundings + 3, u)  # lemma: distance_error_covers


def up(x: Any) -> Any:
    """No less than any number that rounds to x."""
    return np.nextafter(x, math.inf)


def down(x: Any) -> Any:
    """No greater than any number that rounds to x."""
    return np.nextafter(x, -math.inf)


@dataclass(frozen=True)
class Allowance:
    """The limit of what eps and a tolerance forgive.

    Shift the two costs of a miss towards each other by their absolute errors, and raise both to the metric's power.
    The miss is forgiven if then far ≤ factor·near + slack.
    """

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

    def is_exceeded(self, far: Key, near: Key, far_shift: float, near_shift: float) -> bool:
        """Whether the miss between two exact keys is beyond the allowance, by intervals of growing precision."""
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

    def _shifted(self, key: Key, shift: mpq, bits: int) -> Enclosure:
        """An interval around (cost + shift) to the metric's power, with its sign kept."""
        power, enclosure = self.metric.power, self.metric.enclose(key, bits)
        if not shift:
            return enclosure
        ends = (end + shift for end in enclosure.root(power, bits))
        return Enclosure(*(end * abs(end) ** (power - 1) for end in ends))


class Side(NamedTuple):
    """The farther members of some misses, or the nearer ones.

    Exact keys and absolute errors are costly, so they are computed on demand, for chosen positions among the misses.
    """

    costs: np.ndarray
    keys: Callable[[np.ndarray], list[Key]]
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
        """The ratio of each miss, right to a few ulps, and always above 1."""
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
    excess: float  # ratio − 1, computed apart so that it keeps its digits when the ratio is near 1


def exact_ratio(metric: Metric, worse: Key, better: Key) -> Ratio:
    """The ratio of two keys' values, the greater in size over the lesser. It is infinite if their signs differ."""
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
        if (ratio.high - ratio.low) * 2**60 <= max(ratio.low - 1, UNDERFLOW):  # a smaller excess rounds to 0
            break
    rounded = max(round_up(ratio.high), ABOVE_ONE)
    return Ratio(rounded, round_to_nearest(ratio.high - 1) if rounded < math.inf else math.inf)


@dataclass
class GivenDistances:
    """The distances that come with an answer. One is right if direct evaluation in its type could have given it."""

    values: np.ndarray  # (m, k), of a float type
    squared: bool
    precision: Precision  # that of their type, or a coarser tolerance. Only a tolerance forgives underflow

    @classmethod
    def of(
        cls, distances: Any, task: Task, shape: tuple[int, ...], squared: bool, tolerance: Precision
    ) -> "GivenDistances":
        values = np.array(unmasked(distances, "distances"))
        m, k = shape
        if values.dtype.kind not in "fiu" or values.size != m * k or (k > 1 and values.shape[-1:] != (k,)):
            raise ValueError(f"distances must be numbers, shaped as the indices; got {values.dtype}, {values.shape}")
        is_short = values.dtype.kind == "f" and values.itemsize < 8
        values = values.reshape(shape) if is_short else values.astype(np.float64).reshape(shape)
        own = FLOAT32 if is_short or _is_float32_in_doubles(values, task) else FLOAT64
        return cls(values, squared, Precision(max(tolerance.u, own.u), tolerance.eta))


def _is_float32_in_doubles(values: np.ndarray, task: Task) -> bool:
    """Whether doubles are the results of float32 arithmetic on float32 points, kept in a float64 array."""
    if not all(points.is_plain and points.values.dtype == np.float32 for points in (task.sites, task.queries)):
        return False
    with np.errstate(all="ignore"):
        return np.array_equal(values.astype(np.float32), values, equal_nan=True)


@dataclass
class MeasuredPairs:
    """Some pairs of an answer, with their true values rounded up."""

    task: Task
    rows: np.ndarray
    indices: np.ndarray
    true: np.ndarray

    def take(self, chosen: np.ndarray) -> "MeasuredPairs":
        return MeasuredPairs(self.task, self.rows[chosen], self.indices[chosen], self.true[chosen])

    def errors(self, precision: Precision) -> tuple[mpq, np.ndarray]:
        """The bounds on the relative error of direct evaluation, and on each pair's absolute error."""
        metric = self.task.metric
        error = metric.evaluation_error(self.task.sites.d, precision)
        relative = distance_error(mpq(error.roundings, metric.power), precision.u)
        underflow = round_up(Enclosure(error.underflow, error.underflow).root(metric.power, 64).high)
        absolute = 2 * underflow + self.task.shifts(error, self.rows, self.indices, self.true)
        if error.inexact_root:  # an exponent that is off by u multiplies x by x^u
            absolute += np.nan_to_num(2 * float(precision.u) * np.abs(self.true * np.log(self.true)), posinf=0)
        return relative, absolute

    def agree(self, given: np.ndarray, precision: Precision, squared: bool) -> np.ndarray:
        """Whether each given value is within the error bound of the true one. Rounding the bounds keeps their order."""
        relative, absolute = self.errors(precision)
        shrink, stretch = round_down(1 - relative), round_up(1 + relative)
        is_positive = self.true > 0
        below = down(self.true) * np.where(is_positive, shrink, stretch) - absolute
        above = self.true * np.where(is_positive, stretch, shrink) + absolute
        if squared:
            below, above = np.maximum(below, 0) ** 2, above**2
        return (below.astype(given.dtype) <= given) & (given <= above.astype(given.dtype))
