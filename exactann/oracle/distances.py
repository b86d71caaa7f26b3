"""The distances that come with an answer. One is right if direct evaluation in its own type could have given it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import round_down, round_up
from exactann.metrics.rounding import Enclosure, Precision
from exactann.oracle.precision import FLOAT32, FLOAT64, distance_error
from exactann.oracle.task import Task
from exactann.oracle.tolerance import down
from exactann.oracle.words import how_many
from exactann.points.masks import unmasked

_SAMPLE = 64  # queries


@dataclass
class Given:
    values: np.ndarray  # (m, k), of a float type
    squared: bool
    precision: Precision  # their type's, or a coarser one that was asked for, which alone forgives underflow

    @classmethod
    def of(cls, distances: Any, task: Task, shape: tuple[int, ...], squared: bool, asked: Precision) -> "Given":
        values = np.array(unmasked(distances, "distances"))
        m, k = shape
        if values.dtype.kind not in "fiu" or values.size != m * k or (k > 1 and values.shape[-1:] != (k,)):
            raise ValueError(f"distances must be numbers, shaped as the indices; got {values.dtype}, {values.shape}")
        is_narrow = values.dtype.kind == "f" and values.itemsize < 8
        values = values.reshape(shape) if is_narrow else values.astype(np.float64).reshape(shape)
        own = FLOAT32 if is_narrow or _is_widened(values, task) else FLOAT64
        return cls(values, squared, Precision(max(asked.u, own.u), asked.eta))


def _is_widened(values: np.ndarray, task: Task) -> bool:
    """Whether doubles are the results of float32 arithmetic on float32 points, kept in a wider array."""
    if not all(points.is_plain and points.values.dtype == np.float32 for points in (task.sites, task.queries)):
        return False
    with np.errstate(all="ignore"):
        return np.array_equal(values.astype(np.float32), values, equal_nan=True)


@dataclass
class Measured:
    """Some pairs of an answer, with their true values rounded up."""

    task: Task
    rows: np.ndarray
    indices: np.ndarray
    true: np.ndarray

    def take(self, chosen: np.ndarray) -> "Measured":
        return Measured(self.task, self.rows[chosen], self.indices[chosen], self.true[chosen])

    def agree(self, given: np.ndarray, precision: Precision, squared: bool) -> np.ndarray:
        """Whether each given value is within the error bound of the true one. Rounding the bounds keeps their order."""
        metric = self.task.metric
        error = metric.evaluation_error(self.task.sites.d, precision)
        relative = distance_error(mpq(error.roundings, metric.power), precision.u)
        underflow = round_up(Enclosure(error.underflow, error.underflow).root(metric.power, 64).high)
        absolute = 2 * underflow + self.task.shifts(error, self.rows, self.indices, self.true)
        if error.inexact_root:  # an exponent that is off by u multiplies x by x^u
            absolute += np.nan_to_num(2 * float(precision.u) * np.abs(self.true * np.log(self.true)), posinf=0)
        shrink, stretch = round_down(1 - relative), round_up(1 + relative)
        is_positive = self.true > 0
        below = down(self.true) * np.where(is_positive, shrink, stretch) - absolute
        above = self.true * np.where(is_positive, stretch, shrink) + absolute
        if squared:
            below, above = np.maximum(below, 0) ** 2, above**2
        return (below.astype(given.dtype) <= given) & (given <= above.astype(given.dtype))


def look_doubled(task: Task, indices: np.ndarray, distances: np.ndarray) -> bool:
    """Whether, in a sample of rows, more distances are right in float32 when halved than as they are."""
    sample = np.arange(0, len(indices), 1 + len(indices) // _SAMPLE)
    places, ranks = np.nonzero((indices[sample] >= 0) & (indices[sample] < len(task.sites)))
    rows = sample[places]
    sites, given = indices[rows, ranks], distances[rows, ranks]
    defined = ~task.metric.undefined(task.sites.take(sites)) & ~task.metric.undefined(task.queries.take(rows))
    rows, sites, given = rows[defined], sites[defined], given[defined]
    pairs = Measured(task, rows, sites, task.distances(rows, sites))
    with np.errstate(all="ignore"):
        halved, as_given = (how_many(pairs.agree(values, FLOAT32, squared=False)) for values in (given / 2, given))
    return halved > as_given
