"""Audit a radius search. An answer is right when it names each point of the ball once, in any order, and no other.

`TrueBalls` finds the exact balls with `within`, and judges the answer in blocks of queries. The kernel `match` finds
the points that were returned from outside a ball and those that were left out. `Misses` then grades each by its
distance against the radius.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import root_up
from exactann.metrics.base import Key, Precision
from exactann.metrics.radii import Radii
from exactann.oracle.faults import (
    KIND_OF_PLACE,
    KINDS,
    MISSING,
    NEIGHBOUR,
    OUT_OF_RANGE,
    RIGHT,
    SKIPPED_POINT,
    Fault,
    Faults,
    FaultTable,
    Missed,
    Snapshot,
    match,
)
from exactann.oracle.report import Report
from exactann.oracle.task import Task, as_lists, from_starts, judge_blocks
from exactann.oracle.tolerance import EXACT, GROSS, SIZES, Misses, Ratio, Side, exact_ratio, precision_named
from exactann.points.ragged import Ragged
from exactann.runtime.fpmode import standard_mode
from exactann.search.api import within

_BLOCK_INDICES = 1 << 15  # indices in a block, the returned and the true together
_NO_EPS = mpq(0)


@standard_mode
def audit_radius(
    points: Any,
    queries: Any,
    radius: Any,
    results: Any,
    *,
    metric: str | None = None,
    p: Any = None,
    boxsize: Any = None,
    closed: bool = True,
    tolerance: str | None = None,
    squared: bool = False,
    starts: Any = None,
    workers: int = -1,
    proved: bool = False,
) -> Report:
    """Judge `results` as the points within a radius of each query.

    Parameters
    ----------
    points : array_like of shape (n, d), or the index that was asked
    queries : array_like, shape (m, d), or None
        With None, each point asks and must leave itself out.
    radius : number, or one for each query
    results : lists of int
        One for each query, in any order. The rows of a 2-D array may be padded.
    metric, p, boxsize
        As for `within`.
    closed : bool
        Whether a point at exactly the radius is inside.
    tolerance : {"float32", "float64"}, optional
        As for `audit`.
    squared : bool
        The radius is Euclidean, and given squared.
    starts : array_like of int, optional
        With these, `results` is flat and query i has results[starts[i]:starts[i + 1]].
    workers : int
        Threads; −1 is one for each core.
    proved : bool
        Take the verdict from the checker that is proved in Coq. It is Euclidean, and takes no tolerance.

    Returns
    -------
    Report

    Examples
    --------
    >>> report = audit_radius([[0, 0], [3, 4], [6, 8]], [[0, 0]], 5, [[0]])
    >>> report.kinds, report.missed[0].index
    ({'missing': 1}, 1)
    """
    task = Task.of(points, queries, metric, p, boxsize)
    precision = precision_named(tolerance)
    if task.metric.sense < 0:
        raise ValueError(f"there is no radius search under the {task.metric.name} metric")
    if squared and task.metric.power != 2:
        raise ValueError("only a Euclidean radius can be squared")
    if proved:
        task.require_provable(tolerance)
    m = len(task.queries)
    radii = RadiusLimits(radius, task, squared)
    answer = as_lists(results, task.shape) if starts is None else from_starts(starts, results, m)
    is_padded = len(task.shape) == 1 and isinstance(results, np.ndarray) and results.ndim == 2
    balls = TrueBalls(task, radii, bool(closed), workers)
    load = answer.starts + balls.truth.starts + np.arange(m + 1)
    cuts = np.append(np.flatnonzero(np.diff(load[:-1] // _BLOCK_INDICES, prepend=-1)), m) if m else np.zeros(2, np.intp)

    def judge(block: int) -> JudgedBlock:
        return balls.judge(answer, cuts[block], cuts[block + 1], precision, is_padded)

    blocks = judge_blocks(judge, len(cuts) - 1, workers)
    found = FaultTable(*map(np.concatenate, zip(*(block.faults for block in blocks), strict=True)))
    forgiven = np.concatenate([block.forgiven for block in blocks])
    is_missed = np.concatenate([block.omitted for block in blocks])
    length = None if np.ndim(radius) else float(radii.lengths[0])
    report = Report(
        missed=Missed(balls.truth, balls.distances, is_missed, judged=None),
        faults=BallFaults(balls, answer, found),
        worst_ratio=float(max(found.ratios.max(initial=1), forgiven.max(initial=1))),
        forgiven=forgiven,
        task=task.description(tolerance) | {"radius": length, "closed": bool(closed)},
    )
    if proved:
        from exactann.oracle.proved import prove_balls  # only then is the checker loaded

        prove_balls(report, task, radii.keys_or_none(np.flatnonzero(~task.absent_queries)), answer, is_padded, workers)
    return report


class RadiusLimits:
    """The radii of an audit, which may be given squared. The methods take rows of queries."""

    def __init__(self, radius: Any, task: Task, squared: bool) -> None:
        given = Radii.of(radius, task.shape, metric_name=task.metric.name)
        self._given, self._metric, self.squared = given, task.metric, squared
        self.searched = self._given
        """The radii to search with. The root of a squared radius is rounded up."""
        if squared:
            roots = np.where(self._given.infinite, math.inf, list(map(root_up, self._given.rationals())))
            self.searched = Radii.of(roots, roots.shape)
        self.lengths = self.searched.rounded_up()

    def lengths_of(self, rows: np.ndarray) -> np.ndarray:
        return self.lengths[self._given.places(rows)]

    def are_infinite(self, rows: np.ndarray) -> np.ndarray:
        return self._given.infinite[self._given.places(rows)]

    def keys(self, rows: np.ndarray) -> list[Key]:
        """The exact keys of these queries' radii, which must be finite."""
        named, places = np.unique(self._given.places(rows), return_inverse=True)
        exact = self._given.take(named).rationals()
        keys = exact if self.squared else [self._metric.radius_key(radius) for radius in exact]
        return [keys[place] for place in places.tolist()]

    def keys_or_none(self, rows: np.ndarray) -> list[Key | None]:
        """The same, with None for an infinite radius."""
        is_finite, keys = ~self.are_infinite(rows), np.full(len(rows), None)
        keys[is_finite] = self.keys(rows[is_finite])
        return keys.tolist()

    def side(self, rows: np.ndarray) -> Side:
        """The radii as one side of some misses. A radius is given, not computed, so it has no error."""
        return Side(self.lengths_of(rows), lambda chosen: self.keys(rows[chosen]), lambda _, chosen: 0.0 * chosen)


class JudgedBlock(NamedTuple):
    """The verdict on a block of queries."""

    faults: FaultTable
    forgiven: np.ndarray  # the ratios of the misses that the tolerance forgave
    omitted: np.ndarray  # a mask of the true points


class TrueBalls:
    """The exact answer to each query, against which a program's lists are judged."""

    def __init__(self, task: Task, radii: RadiusLimits, closed: bool, workers: int) -> None:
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

    def judge(self, answers: Ragged, first: int, last: int, precision: Precision, is_padded: bool) -> JudgedBlock:
        """Judge the answers to the queries from `first` up to `last`."""
        answer, truth = answers.between(first, last), self.truth.between(first, last)
        selves = self.task.selves(np.arange(first, last))
        places, omitted = match(answer, truth, len(self.task.sites), selves, self.task.absent_sites)
        kinds = KIND_OF_PLACE.take(np.maximum(-places, 0))
        kinds[kinds == MISSING] = RIGHT if is_padded else OUT_OF_RANGE
        if self.task.absent_queries[first:last].any():  # their answers are not judged
            kinds[np.repeat(self.task.absent_queries[first:last], np.diff(answer.starts))] = RIGHT
        extra, lost = np.flatnonzero(kinds != RIGHT), np.flatnonzero(omitted)
        count = len(extra) + len(lost)
        found = FaultTable(
            queries=first + np.append(answer.rows_of(extra), truth.rows_of(lost)),
            cells=np.append(answers.starts[first] + extra, self.truth.starts[first] + lost),
            kinds=np.append(kinds[extra], np.full(len(lost), MISSING, np.int8)),
            sizes=np.full(count, GROSS, np.int8),
            ratios=np.zeros(count),
        )
        self._grade_outside(found, answers, precision)
        self._grade_omitted(found, precision)
        is_forgiven = found.sizes == RIGHT
        order = np.argsort(found.queries, kind="stable")
        order = order[~is_forgiven[order]]
        return JudgedBlock(FaultTable(*(column[order] for column in found)), found.ratios[is_forgiven], omitted)

    def _grade_outside(self, found: FaultTable, answers: Ragged, precision: Precision) -> None:
        """Grade the points that were returned from outside.

        A distance of 0 is computed exactly, so no rounding puts it in an open ball of radius 0.
        """
        chosen = np.flatnonzero(found.kinds == NEIGHBOUR)
        rows, indices = found.queries[chosen], answers.indices[found.cells[chosen]]
        points = Side.of_pairs(self.task, rows, indices, self.task.distances(rows, indices))
        self._grade(found, chosen, points, self.radii.side(rows), precision)
        found.sizes[chosen[self._are_computed_as_zero(points)]] = GROSS

    def _grade_omitted(self, found: FaultTable, precision: Precision) -> None:
        """Grade the points that were left out. No rounding takes a distance of 0 out of a closed ball."""
        chosen = np.flatnonzero(found.kinds == MISSING)
        is_infinite = self.radii.are_infinite(found.queries[chosen])
        found.ratios[chosen[is_infinite]] = math.inf
        chosen = chosen[~is_infinite]
        rows, cells = found.queries[chosen], found.cells[chosen]
        points = Side.of_pairs(self.task, rows, self.truth.indices[cells], self.distances[cells])
        self._grade(found, chosen, self.radii.side(rows), points, precision)
        if self.closed:
            found.sizes[chosen[self._are_computed_as_zero(points)]] = GROSS

    def _are_computed_as_zero(self, points: Side) -> np.ndarray:
        """Floats get a distance of 0 right, but 1 − cos may come out on either side of it."""
        return (points.costs == 0) & self.task.metric.is_spatial

    def _grade(self, found: FaultTable, chosen: np.ndarray, far: Side, near: Side, precision: Precision) -> None:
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


class BallFaults(Faults):
    """The faults of a radius search."""

    def __init__(self, balls: TrueBalls, answer: Ragged, found: FaultTable) -> None:
        self._radii, self._truth, self._answer = balls.radii, balls.truth, answer
        named = (answer.indices, balls.truth.indices) if len(found.cells) else ()
        super().__init__(Snapshot(balls.task, *named), found)

    def _items_at(self, chosen: np.ndarray) -> list[Fault]:
        rows, cells, kinds = self.queries[chosen], self.cells[chosen], self.kinds[chosen]
        lists = [self._truth if kind == MISSING else self._answer for kind in kinds]
        indices = np.array([some.indices[cell] for some, cell in zip(lists, cells, strict=True)])
        keys = self.snapshot.keys(rows, indices, present=~np.isin(kinds, (OUT_OF_RANGE, SKIPPED_POINT)))
        lengths = self._radii.lengths_of(rows).tolist()
        faults = []
        for i, (query, kind) in enumerate(zip(rows.tolist(), kinds, strict=True)):
            role = "better" if kind == MISSING else "returned"
            facts: dict[str, Any] = {"returned": None, "better": None, role: int(indices[i])}
            facts |= self.snapshot.facts(role, keys[i])
            if kind in (NEIGHBOUR, MISSING):
                facts |= self._ratio(query, keys[i])._asdict()
            rank = None if kind == MISSING else int(cells[i] - self._answer.starts[query])
            faults.append(Fault(query, rank, KINDS[kind], SIZES[self.sizes[chosen[i]]], radius=lengths[i], **facts))
        return faults

    def _ratio(self, query: int, key: Key) -> Ratio:
        rows = np.array([query])
        if self._radii.are_infinite(rows)[0]:
            return Ratio(math.inf, math.inf)
        near, far = sorted([key, *self._radii.keys(rows)])
        return exact_ratio(self.snapshot.metric, far, near)
