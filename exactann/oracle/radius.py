"""Audit radius search. An answer is right when it names each point of the ball once, in any order, and no other."""

import math
from typing import Any

import numpy as np

from exactann.oracle.balls import Balls, Judged, Limits
from exactann.oracle.faults import Fault, Faults, Found, Snapshot
from exactann.oracle.indices import as_lists, from_starts
from exactann.oracle.kinds import KINDS, MISSING, NEIGHBOUR, OUT_OF_RANGE, SIZES, SKIPPED_POINT
from exactann.oracle.missed import Missed
from exactann.oracle.precision import precision_named
from exactann.oracle.report import Report
from exactann.oracle.task import Task
from exactann.oracle.tolerance import Ratio, exact_ratio
from exactann.points.ragged import Ragged
from exactann.runtime.mode import standard_mode
from exactann.runtime.threads import share

_CELLS = 1 << 15  # in a block, the returned and the true together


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
    if not task.metric.is_spatial:
        raise ValueError(f"there is no radius search under the {task.metric.name} metric")
    if squared and task.metric.power != 2:
        raise ValueError("only a Euclidean radius can be squared")
    m = len(task.queries)
    radii = Limits(radius, task, squared)
    answer = as_lists(results, task.shape) if starts is None else from_starts(starts, results, m)
    is_padded = len(task.shape) == 1 and isinstance(results, np.ndarray) and results.ndim == 2
    balls = Balls(task, radii, bool(closed), workers)
    load = answer.starts + balls.truth.starts + np.arange(m + 1)
    cuts = np.append(np.flatnonzero(np.diff(load[:-1] // _CELLS, prepend=-1)), m) if m else np.zeros(2, np.intp)

    def piece(first: int, last: int) -> list[Judged]:
        with np.errstate(all="ignore"):
            return [balls.judge(answer, cuts[i], cuts[i + 1], precision, is_padded) for i in range(first, last)]

    blocks = [block for some in share(piece, len(cuts) - 1, workers, "auditing", least=1) for block in some]
    found = Found(*map(np.concatenate, zip(*(block.faults for block in blocks), strict=True)))
    forgiven = np.concatenate([block.forgiven for block in blocks])
    is_missed = np.concatenate([block.omitted for block in blocks])
    length = None if np.ndim(radius) else float(radii.lengths[0])
    return Report(
        missed=Missed(balls.truth, balls.distances, is_missed, judged=None),
        faults=BallFaults(balls, answer, found),
        worst_ratio=float(max(found.ratios.max(initial=1), forgiven.max(initial=1))),
        forgiven=forgiven,
        task=task.description(tolerance) | {"radius": length, "closed": bool(closed)},
    )


class BallFaults(Faults):
    def __init__(self, balls: Balls, answer: Ragged, found: Found) -> None:
        self._radii, self._truth, self._answer = balls.radii, balls.truth, answer
        named = (answer.indices, balls.truth.indices) if len(found.cells) else ()
        super().__init__(Snapshot(balls.task, *named), found)

    def _make(self, chosen: np.ndarray) -> list[Fault]:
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

    def _ratio(self, query: int, key: Any) -> Ratio:
        rows = np.array([query])
        if self._radii.are_infinite(rows)[0]:
            return Ratio(math.inf, math.inf)
        near, far = sorted([key, *self._radii.keys(rows)])
        return exact_ratio(self.snapshot.metric, far, near)
