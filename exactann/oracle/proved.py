"""Put an audit's answers before the checker that is proved in Coq, and take the verdict from it.

The checker gets the caller's own points, queries and indices, and nothing that our search found. The ordinary audit
still runs, to describe the faults.
"""

import math
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.checker.proved import AnswersJob, BallQuestion, NearestQuestion, SquareBetween, judge
from exactann.checker.shards import process_count
from exactann.oracle.faults import DISTANCE, LAST_UINT32
from exactann.oracle.report import Report
from exactann.oracle.task import Task
from exactann.oracle.tolerance import GivenDistances, MeasuredPairs
from exactann.points.ragged import Ragged

_NO_POINT = -2  # an index that is never right, and is not padding
_INDICES_PER_PROCESS = 200_000  # each process builds a tree of its own, which fewer would not repay


def prove_ranks(
    report: Report, task: Task, table: np.ndarray, given: GivenDistances | None, kinds: np.ndarray, workers: int
) -> None:
    """`kinds` holds the ordinary audit's verdict on each cell. Only the padding at the end of a row is dropped."""
    is_kept = np.logical_or.accumulate(~_is_padding(table, task)[:, ::-1], axis=1)[:, ::-1]
    answer = Ragged.of_table(table).where(is_kept.ravel())
    distances = None if given is None else _distance_claims(task, answer, given, is_kept, kinds[is_kept] == DISTANCE)
    _prove(report, task, NearestQuestion(table.shape[1], mpq(report.task["eps"])), answer, distances, workers)


def prove_balls(report: Report, task: Task, squares: list, answer: Ragged, is_padded: bool, workers: int) -> None:
    """`squares` holds the squared radius of each query that is present, or None where it is infinite."""
    answer = answer.where(~_is_padding(answer.indices, task)) if is_padded else answer
    _prove(report, task, BallQuestion(squares, report.task["closed"]), answer, None, workers)


def _is_padding(indices: np.ndarray, task: Task) -> np.ndarray:
    return np.isin(indices, (-1, len(task.sites), LAST_UINT32))


def _prove(
    report: Report, task: Task, question: NearestQuestion | BallQuestion, answer: Ragged, distances: Any, workers: int
) -> None:
    """Absent points and queries are left out, and the other points are numbered afresh."""
    sites, rows = np.flatnonzero(~task.absent_sites), np.flatnonzero(~task.absent_queries)
    renumbered = np.where(np.isin(answer.indices, sites), np.searchsorted(sites, answer.indices), _NO_POINT)
    job = AnswersJob(
        points=task.sites.take(sites).rationals().tolist(),
        queries=None if task.is_self else task.queries.take(rows).rationals().tolist(),
        question=question,
        found=Ragged(answer.starts, renumbered).take(rows).tolist(),
        distances=None if distances is None else [distances[answer.starts[i] : answer.starts[i + 1]] for i in rows],
    )
    processes = min(process_count(workers), 1 + len(renumbered) // _INDICES_PER_PROCESS)
    report.checker, refused = judge(job, processes)
    report.proved = refused is None
    if refused is None:
        report.notes.append(f"Proved right by {report.checker}.")
    else:
        report.notes.append(f"Not proved: {report.checker} refuses the answer to query {rows[refused]}.")
    if report.proved == bool(len(report.faults)):
        report.notes.append("The ordinary audit, whose figures these are, disagrees. That is a bug in exactann.")


def _distance_claims(
    task: Task, answer: Ragged, given: GivenDistances, is_kept: np.ndarray, is_faulty: np.ndarray
) -> list[float | SquareBetween]:
    """What the checker is to prove of each given distance: that it is the true one rounded up, or else near it.

    The bounds are wider than the ordinary audit's, so they refuse no value that it allows. A value that it does not
    allow is refused outright, by bounds that nothing meets.
    """
    values, rows = given.values[is_kept], np.repeat(np.arange(answer.n_rows), answer.sizes)
    is_point = (answer.indices >= 0) & (answer.indices < len(task.sites))
    true = np.full(len(values), math.nan)
    true[is_point] = task.distances(rows[is_point], answer.indices[is_point])
    relative, absolute = MeasuredPairs(task, rows, answer.indices, true).errors(given.precision)
    with np.errstate(all="ignore"):
        below, above = (np.nextafter(values, values.dtype.type(end)).astype(float) for end in (-math.inf, math.inf))
        below, above = (np.maximum(end, 0) ** (0.5 if given.squared else 1) for end in (below, above))
        room = absolute + 4 * math.ulp(0)
        lows = np.maximum(below - room, 0) * (1 - 4 * float(relative))
        highs = (above + room) * (1 + 4 * float(relative))
    claims: list[float | SquareBetween] = []
    for value, rounded_up, low, high, faulty in zip(values.tolist(), true, lows, highs, is_faulty, strict=True):
        if value == rounded_up and not given.squared:
            claims.append(value)
        elif faulty or math.isnan(value):
            claims.append(SquareBetween(mpq(1), mpq(0)))
        else:
            claims.append(SquareBetween(mpq(low) ** 2, None if high == math.inf else mpq(high) ** 2))
    return claims
