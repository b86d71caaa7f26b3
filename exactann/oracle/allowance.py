"""Whether one point is farther than another by more than eps and a tolerance allow. Every verdict is exact.

Reported distances bracket the true ones and decide nearly all. Wide floats go next, and rationals last.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from gmpy2 import mpq, sign

from exactann.arithmetic.bounds import U
from exactann.arithmetic.errorfree import UNSURE, neighbour
from exactann.arithmetic.numbers import root_up, round_down, round_up
from exactann.arithmetic.wide import Wide, add, entry, multiply, order, widen
from exactann.metrics.cosine import COSINE
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.metric import Metric
from exactann.metrics.pairs import Pairs
from exactann.oracle.precision import (
    PRECISIONS,
    Precision,
    cosine_allowance,
    product_error,
    square_allowance,
    underflow_error,
)
from exactann.oracle.report import GROSS
from exactann.oracle.ruler import Ruler
from exactann.runtime.jit import kernel


@dataclass
class Misses:
    """Pairs of distances, of which the first is no smaller. They are reported values, negated for inner products."""

    metric: Metric
    d: int
    far: np.ndarray
    near: np.ndarray
    pairs: Callable[[np.ndarray], tuple]  # for some of the misses, the two `Pairs` that were measured, in one unit
    magnitudes: np.ndarray | None = None  # for inner products, the sum of the two that scale their errors

    def exceed(self, eps: mpq, precision: Precision, chosen: np.ndarray | None = None) -> np.ndarray:
        """For each miss, or each chosen one, whether a (1+eps)-search in this precision could not have made it."""
        far, near = (self.far, self.near) if chosen is None else (self.far[chosen], self.near[chosen])
        if self.magnitudes is None:
            (factor, slack), most, least = terms(self.metric, self.d, eps, precision)
        else:
            errors = product_errors(
                self.magnitudes if chosen is None else self.magnitudes[chosen], self.d, precision, 2
            )
            most = least = 1.0, errors
        if not len(far):
            return np.zeros(0, bool)
        beyond = _next(far, -1) > _next(near * most[0], 1) + most[1]
        if beyond.all():
            return beyond
        unsure = np.flatnonzero(~beyond & ~(_next(far, 1) < _next(_next(near, -1) * least[0], -1) + least[1]))
        if not len(unsure):
            return beyond
        worse, better = self.pairs(unsure if chosen is None else chosen[unsure])
        if self.metric == EUCLIDEAN:
            beyond[unsure] = _squares_exceed(worse, better, factor, slack)
            return beyond
        keys = [pairs.exact_keys(np.arange(len(unsure))) for pairs in (worse, better)]
        if self.metric == COSINE:  # 1 − cos is 1 + the signed root of the key
            sides = [_sign_of_roots(1 - factor - slack, a, -(factor**2) * b) for a, b in zip(*keys, strict=True)]
        else:
            sides = [sign(a - b - mpq(s)) for a, b, s in zip(*keys, errors[unsure].tolist(), strict=True)]
        beyond[unsure] = np.array(sides) > 0
        return beyond

    def sizes(self, eps: mpq, chosen: np.ndarray) -> np.ndarray:
        """The size of each chosen miss: the finest precision that explains it by rounding alone, or else GROSS."""
        sizes, left = np.full(len(chosen), GROSS, np.int8), np.arange(len(chosen))
        for size, precision in reversed(list(enumerate(PRECISIONS.values()))):
            left = left[~self.exceed(eps, Precision(precision.u, mpq(0)), chosen[left])]
            sizes[left] = size
        return sizes


@functools.lru_cache
def terms(metric: Metric, d: int, eps: mpq, precision: Precision) -> tuple[tuple, tuple, tuple]:
    """A Euclidean or cosine allowance as (factor, slack): exactly; then for reported values, at most and at least."""
    if metric == EUCLIDEAN:
        factor, slack = square_allowance(d, eps, *precision)
        return (factor, slack), (root_up(factor), root_up(slack)), (math.nextafter(root_up(factor), 0), 0.0)
    factor, slack = cosine_allowance(d, eps, precision.u)
    return (factor, slack), (round_up(factor), round_up(slack)), (round_down(factor), round_down(slack))


def measured(ruler: Ruler, rows: np.ndarray, worse: np.ndarray, better: np.ndarray, chosen: np.ndarray) -> tuple:
    """What `Misses.pairs` gives, when both distances are from a query to a point."""
    both = ruler.pairs(np.tile(rows[chosen], 2), np.concatenate([worse[chosen], better[chosen]]))
    return tuple(both.take(half) for half in np.arange(len(both)).reshape(2, -1))


def product_errors(magnitudes: np.ndarray, d: int, precision: Precision, products: int = 1) -> np.ndarray:
    """The total error of that many inner products, from the sum of their magnitudes as doubles evaluate it."""
    share = product_error(d, precision.u) / (1 - product_error(d + 6, U))
    return magnitudes * round_up(share) + round_up(products * underflow_error(d, *precision))


@kernel
def _next(values: np.ndarray, side: int) -> np.ndarray:
    """The double above (+1) or below (−1) each value, several times faster than `np.nextafter` if it is positive."""
    moved = np.empty(len(values))
    for i, x in enumerate(values):
        moved[i] = neighbour(x, side) if 0 < x < math.inf else np.nextafter(x, side * math.inf)
    return moved


def _squares_exceed(worse: Pairs, better: Pairs, factor: mpq, slack: mpq) -> np.ndarray:
    sides = _sides(worse.wide_keys, better.wide_keys, widen(factor), widen(slack / worse.sites.frame.unit**2))
    if len(unsure := np.flatnonzero(sides == UNSURE)):
        both = zip(worse.exact_keys(unsure), better.exact_keys(unsure), strict=True)
        sides[unsure] = [sign(a - factor * b - slack) for a, b in both]
    return sides > 0


@kernel
def _sides(worse: np.ndarray, better: np.ndarray, factor: Wide, slack: Wide) -> np.ndarray:
    """The signs of worse − (factor·better + slack)."""
    sides = np.empty(worse.shape[1], np.int8)
    for i in range(len(sides)):
        sides[i] = order(entry(worse, i), add(multiply(factor, entry(better, i)), slack))
    return sides


def _sign_of_roots(a: mpq, x: mpq, y: mpq) -> int:
    """The sign of a + √x + √y, where the root of a negative number is minus the root of its size."""
    first, second = sign(a * abs(a) + x), sign(y)
    if first * second >= 0:
        return first or second
    rest = a * a + abs(x) - abs(y)  # (a + √x)² − |y| is rest + 2a√x
    return first * sign(rest * abs(rest) + 4 * a * abs(a) * x)
