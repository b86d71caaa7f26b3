"""The true balls of a radius search, and the verdict on a block of another program's answers beside them."""

import math
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import root_up
from exactann.metrics.radii import Radii
from exactann.metrics.rounding import Precision
from exactann.oracle.faults import Found
from exactann.oracle.indices import KIND_OF_PLACE, match
from exactann.oracle.kinds import GROSS, MISSING, NEIGHBOUR, OUT_OF_RANGE, RIGHT
from exactann.oracle.precision import EXACT
from exactann.oracle.task import Task
from exactann.oracle.tolerance import Misses, Side
from exactann.points.ragged import Ragged
from exactann.search.knn import within

_NO_EPS = mpq(0)


class Limits:
    """The radii of an audit, which may be given squared. The methods take rows of queries."""

    def __init__(self, radius: Any, task: Task, squared: bool) -> None:
        self._given, self._metric, self.squared = Radii.of(radius, task.shape), task.metric, squared
        self.searched = self._given
        """Lengths that are no shorter."""
        if squared:
            roots = np.where(self._given.infinite, math.inf, list(map(root_up, self._given.rationals())))
            self.searched = Radii.of(roots, roots.shape)
        self.lengths = self.searched.rounded_up()

    def lengths_of(self, rows: np.ndarray) -> np.ndarray:
        return self.lengths[self._given.places(rows)]

    def are_infinite(self, rows: np.ndarray) -> np.ndarray:
        return self._given.infinite[self._given.places(rows)]

    def keys(self, rows: np.ndarray) -> list[Any]:
        """Of finite radii."""
        named, places = np.unique(self._given.places(rows), return_inverse=True)
        exact = self._given.take(named).rationals()
        keys = exact if self.squared else [self._metric.radius_key(radius) for radius in exact]
        return [keys[place] for place in places.tolist()]

    def side(self, rows: np.ndarray) -> Side:
        return Side(self.lengths_of(rows), lambda chosen: self.keys(rows[chosen]), lambda _, chosen: 0.0 * chosen)


class Judged(NamedTuple):
    """A block of queries."""

    faults: Found
    forgiven: np.ndarray  # the ratios of the misses that the tolerance forgave
    omitted: np.ndarray  # a mask of the true points


class Balls:
    def __init__(self, task: Task, radii: Limits, closed: bool, workers: int) -> None:
        self.task, self.radii, self.closed = task, radii, closed
        starts, indices, self.distances = within(
            *task.search_inputs, radii.searched, metric=task.metric, workers=workers
        )
        self.truth = Ragged(starts, indices)
        if radii.squared or not closed:
            self._trim()

    def _trim(self) -> None:
        """Drop the points that the search took in, but that are on the sphere of an open ball or just beyond it."""
        rows = np.repeat(np.arange(len(self.task.queries)), np.diff(self.truth.starts))
        kept = (self.distances < self.radii.lengths_of(rows)) | self.radii.are_infinite(rows)
        close = np.flatnonzero(~kept)
        keys = zip(self.task.keys(rows[close], self.truth.indices[close]), self.radii.keys(rows[close]), strict=True)
        kept[close] = [key < limit or (self.closed and key == limit) for key, limit in keys]
        self.truth = self.truth.where(kept)
        self.distances = self.distances[kept]

    def judge(self, answers: Ragged, first: int, last: int, precision: Precision, is_padded: bool) -> Judged:
        """The queries from `first` up to `last`."""
        answer, truth = answers.between(first, last), self.truth.between(first, last)
        selves = self.task.selves(np.arange(first, last))
        places, omitted = match(answer, truth, len(self.task.sites), selves, self.task.absent_sites)
        kinds = KIND_OF_PLACE.take(np.maximum(-places, 0))
        kinds[kinds == MISSING] = RIGHT if is_padded else OUT_OF_RANGE
        if self.task.absent_queries[first:last].any():  # their answers are not judged
            kinds[np.repeat(self.task.absent_queries[first:last], np.diff(answer.starts))] = RIGHT
        extra, lost = np.flatnonzero(kinds != RIGHT), np.flatnonzero(omitted)
        count = len(extra) + len(lost)
        found = Found(
            queries=first + np.append(answer.rows_of(extra), truth.rows_of(lost)),
            cells=np.append(answers.starts[first] + extra, self.truth.starts[first] + lost),
            kinds=np.append(kinds[extra], np.full(len(lost), MISSING, np.int8)),
            sizes=np.full(count, GROSS, np.int8),
            ratios=np.zeros(count),
        )
        self._weigh_outside(found, answers, precision)
        self._weigh_inside(found, precision)
        is_forgiven = found.sizes == RIGHT
        order = np.argsort(found.queries, kind="stable")
        order = order[~is_forgiven[order]]
        return Judged(Found(*(column[order] for column in found)), found.ratios[is_forgiven], omitted)

    def _weigh_outside(self, found: Found, answers: Ragged, precision: Precision) -> None:
        """The points that were returned from outside. A computed 0 is in no open ball of radius 0."""
        chosen = np.flatnonzero(found.kinds == NEIGHBOUR)
        rows, indices = found.queries[chosen], answers.indices[found.cells[chosen]]
        points = Side.of_pairs(self.task, rows, indices, self.task.distances(rows, indices))
        self._weigh(found, chosen, points, self.radii.side(rows), precision)
        found.sizes[chosen[points.costs == 0]] = GROSS

    def _weigh_inside(self, found: Found, precision: Precision) -> None:
        """The points that were left out. A computed 0 is in every closed ball."""
        chosen = np.flatnonzero(found.kinds == MISSING)
        is_infinite = self.radii.are_infinite(found.queries[chosen])
        found.ratios[chosen[is_infinite]] = math.inf
        chosen = chosen[~is_infinite]
        rows, cells = found.queries[chosen], found.cells[chosen]
        points = Side.of_pairs(self.task, rows, self.truth.indices[cells], self.distances[cells])
        self._weigh(found, chosen, self.radii.side(rows), points, precision)
        if self.closed:
            found.sizes[chosen[points.costs == 0]] = GROSS

    def _weigh(self, found: Found, chosen: np.ndarray, far: Side, near: Side, precision: Precision) -> None:
        """Give some faults their ratios, and their sizes or RIGHT if they are forgiven."""
        if not len(chosen):
            return
        misses = Misses(self.task.metric, self.task.sites.d, far, near)
        every = np.arange(len(chosen))
        found.ratios[chosen] = misses.ratios()
        close = np.flatnonzero(far.costs == near.costs)
        on_sphere = [a == b for a, b in zip(far.keys(close), near.keys(close), strict=True)]
        found.ratios[chosen[close[on_sphere]]] = 1
        found.sizes[chosen] = misses.sizes(_NO_EPS, every)
        if precision != EXACT:
            found.sizes[chosen[~misses.exceed(_NO_EPS, precision, every)]] = RIGHT
