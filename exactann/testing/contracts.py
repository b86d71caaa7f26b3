"""What a search promises, and the judgement of one answer against that promise.

`Contract.judge` passes the answer to the oracle's `audit` or `audit_radius`, and raises `WrongAnswer` or `Garbage`. The
oracle accepts any choice among tied points, so the optional rule that a tie goes to the lower index is checked here.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from exactann.arithmetic.numbers import non_negative
from exactann.oracle.knn import audit
from exactann.oracle.radius import audit_radius
from exactann.oracle.report import Report
from exactann.oracle.task import as_table
from exactann.oracle.tolerance import FLOAT32_ULP, FLOAT64_ULP, GROSS
from exactann.search.api import knn
from exactann.testing.cases import Case, MetricSpace

_OBVIOUS_RATIO = 1.01


class Severity(IntEnum):
    """How bad a failure looks: the size of its worst fault, with one more grade above "gross"."""

    FLOAT64_ROUNDING = FLOAT64_ULP  # or a tie that went to the wrong index
    FLOAT32_ROUNDING = FLOAT32_ULP
    SLIGHT = GROSS  # more than rounding explains, but at a ratio so near 1 that a reader may dismiss it
    OBVIOUS = GROSS + 1

    @classmethod
    def of(cls, report: Report) -> "Severity":
        sizes, ratios = report.faults.sizes, report.faults.ratios
        # A gross fault with no ratio above 1, such as a repeated index or a wrong ball of radius 0, is obvious too.
        is_slight = (ratios > 1) & (ratios < _OBVIOUS_RATIO)
        return cls.OBVIOUS if ((sizes == GROSS) & ~is_slight).any() else cls(sizes.max())


class WrongAnswer(AssertionError):
    """What the search gave back has the form of an answer, but is not a right one."""

    def __init__(self, message: Report | str, severity: Severity = Severity.OBVIOUS) -> None:
        super().__init__(message)  # a report is put into words only if someone reads it
        self.severity = severity


class Garbage(AssertionError):
    """What the search gave back does not have the form of an answer."""


@dataclass(frozen=True)
class Contract:
    """The keywords of `check_knn` and `check_radius` that say which answers are right."""

    space: MetricSpace = field(default_factory=MetricSpace)
    eps: Any = 0
    closed: bool = True
    ties: str = "any"
    squared: bool = False
    tolerance: str | None = None
    workers: int = 1

    @classmethod
    def of(cls, metric: str = "euclidean", p: Any = None, boxsize: Any = None, **terms: Any) -> "Contract":
        return cls(MetricSpace(metric, p, boxsize), **terms)

    @property
    def options(self) -> dict[str, Any]:
        """The keywords that differ from their defaults."""
        terms = {name: getattr(self, name) for name in ("eps", "closed", "ties", "squared", "tolerance")}
        return {name: value for name, value in terms.items() if value != getattr(Contract, name)} | self.space.options

    def validate(self, d: int, is_radius: bool) -> None:
        """Raise `ValueError` for terms that make no sense, so that they are never blamed on the search."""
        if self.ties not in ("any", "index"):
            raise ValueError(f"ties must be 'any' or 'index'; got {self.ties!r}")
        is_approximate = non_negative(self.eps, "eps") > 0
        if self.ties == "index" and is_approximate:
            raise ValueError("an approximate search cannot promise a rule for ties")
        if is_radius and (is_approximate or self.ties == "index"):
            raise ValueError("a radius search is exact and in any order: it takes no eps and no rule for ties")
        if not is_radius and not self.closed:
            raise ValueError("only a radius search can be open")
        point = np.ones((1, d))
        audit(point, point, [[0]], eps=self.eps, squared=self.squared, **self._audit_options)
        if is_radius:
            audit_radius(point, point, 1, [[0]], **self._audit_options)

    def judge(self, case: Case, answer: Any) -> None:
        """Raise `AssertionError` unless `answer`, indices or (distances, indices), is right for the case."""
        __tracebackhide__ = True
        distances, indices = answer if _has_distances(answer) else (None, answer)
        try:
            if case.k is None:
                self._judge_radius(case, distances, indices)
            else:
                self._judge_knn(case, case.k, distances, indices)
        except (ValueError, TypeError) as error:
            raise Garbage(f"GARBAGE: a search returns indices, or (distances, indices): {error}") from None

    @property
    def _audit_options(self) -> dict[str, Any]:
        return {"tolerance": self.tolerance, "workers": self.workers} | self.space.options

    def _judge_knn(self, case: Case, k: int, distances: Any, indices: Any) -> None:
        __tracebackhide__ = True
        table = as_table(indices, (len(case.queries),))
        if table.shape[1] > k:
            raise WrongAnswer(f"FAILED: the search returned {table.shape[1]} neighbours for k = {k}")
        table = np.pad(table, ((0, 0), (0, k - table.shape[1])), constant_values=-1)
        given = None if distances is None else _distance_table(distances, indices, k)
        report = audit(
            case.points, case.queries, table, eps=self.eps, distances=given, squared=self.squared, **self._audit_options
        )
        if not report.ok:
            raise WrongAnswer(report, Severity.of(report))
        if self.ties == "index" and (tie := broken_tie(case.points, case.queries, table, self.tolerance, self.space)):
            message = f"FAILED: the neighbours are right, but ties must go to the lower index\n  {tie}"
            raise WrongAnswer(message, Severity.FLOAT64_ROUNDING)

    def _judge_radius(self, case: Case, distances: Any, indices: Any) -> None:
        __tracebackhide__ = True
        report = audit_radius(
            case.points, case.queries, case.radius, indices, closed=self.closed, **self._audit_options
        )
        if not report.ok:
            raise WrongAnswer(report, Severity.of(report))
        if distances is None or not (width := max(map(len, indices))):
            return
        given = _distance_table(distances, indices, width)
        for row, ball in enumerate(as_table(indices, (len(case.queries),))):
            inside = (ball >= 0) & (ball < len(case.points))
            if inside.any():
                self._judge_ball_distances(case, row, ball[inside], given[row, inside])

    def _judge_ball_distances(self, case: Case, row: int, ball: np.ndarray, given: np.ndarray) -> None:
        """Sorted by distance, a ball is a list of nearest neighbours among its own points, for `audit` to judge."""
        __tracebackhide__ = True
        points, query = case.points[ball], case.queries[[row]]
        true, order = knn(points, query, len(ball), workers=1, **self.space.options)
        report = audit(points, query, order, distances=given[order], squared=self.squared, **self._audit_options)
        if not report.ok:
            rank = report.worst(1)[0].rank
            place = order[0, rank]
            fault = f"query {row}: wrong distance: {ball[place]} is at {true[0, rank]}, given as {given[place]}"
            lines = ["FAILED: the balls are right, but not their distances", f"  {fault}", *report.notes]
            raise WrongAnswer("\n".join(lines), Severity.of(report))


def _has_distances(answer: Any) -> bool:
    """Whether a pair is (distances, indices), and not the rows of indices for two queries."""
    if not isinstance(answer, tuple) or len(answer) != 2 or not np.iterable(answer[0]):
        return False
    return any(np.iterable(item) or isinstance(item, float | np.floating) for item in itertools.islice(answer[0], 1))


def _distance_table(distances: Any, indices: Any, width: int) -> np.ndarray:
    """Rows of distances, in their own type, padded with infinity."""
    rows = [np.atleast_1d(row) for row in distances]
    if [len(row) for row in rows] != [np.size(row) for row in indices]:
        raise ValueError("there must be one distance for each index")
    is_narrow = any(row.dtype == np.float32 for row in rows)
    table = np.full((len(rows), width), np.inf, np.float32 if is_narrow else np.float64)
    for place, row in enumerate(rows):
        table[place, : len(row)] = row
    return table


class TiedSet(NamedTuple):
    members: np.ndarray  # all the points at one exact distance from a query, in order of index
    distance: float  # rounded up


def tied_sets(points: np.ndarray, queries: np.ndarray, k: int, space: MetricSpace) -> Iterator[list[TiedSet]]:
    """For each query, the sets that hold its k nearest points, nearest first. The last set is whole.

    `knn` orders by (exact distance, index). So two points are tied exactly if they swap when the input is reversed.
    """
    n = len(points)
    k = min(k, n)
    depth = min(n, 2 * k + 8)
    while True:
        distances, forward = knn(points, queries, depth, workers=1, **space.options)
        if depth == n or (distances[:, -1] != distances[:, k - 1]).all():
            break
        depth = min(n, 8 * depth)
    backward = n - 1 - knn(points[::-1], queries, depth, workers=1, **space.options)[1]
    for row, order in enumerate(forward):
        rank_backward = np.full(n, depth)
        rank_backward[backward[row]] = np.arange(depth)
        starts = [0, *(1 + np.flatnonzero(np.diff(rank_backward[order]) >= 0)).tolist()]
        spans = zip(starts, [*starts[1:], depth], strict=True)
        yield [TiedSet(order[start:stop], float(distances[row, start])) for start, stop in spans if start < k]


def broken_tie(
    points: np.ndarray, queries: np.ndarray, table: np.ndarray, tolerance: str | None, space: MetricSpace
) -> str | None:
    """Describe the first tie that went to the higher index, in a table of neighbours that is otherwise right."""
    k = min(table.shape[1], len(points))
    table = table[:, :k]
    rows = np.flatnonzero((table != knn(points, queries, k, workers=1, **space.options)[1]).any(axis=1))
    if not len(rows):
        return None
    for row, sets in zip(rows, tied_sets(points, queries[rows], k, space), strict=True):
        rank = np.full(len(points), k)
        rank[table[row]] = np.arange(k)
        for tied in sets:
            if len(tied.members) == 1 or (np.diff(rank[tied.members]) >= 0).all():
                continue
            for group in _computed_ties(points, queries[row], tied, tolerance, space):
                for place in np.flatnonzero(np.diff(rank[group]) < 0):
                    lower, higher = group[place : place + 2]
                    return (
                        f"query {row}, rank {rank[higher]}: wrong side of a tie: returned {higher}, "
                        f"but {lower} is at the same distance, {tied.distance!r}, and has the lower index"
                    )
    return None


def _computed_ties(
    points: np.ndarray, query: np.ndarray, tied: TiedSet, tolerance: str | None, space: MetricSpace
) -> Iterator[np.ndarray]:
    """The parts of a tied set that rounding cannot separate: copies, and points whose distances have no rounding."""
    if tolerance is None:
        yield tied.members
        return
    members = points[tied.members]
    yield tied.members[_is_unrounded(members, query, tied.distance, np.finfo(tolerance), space)]
    _, place, counts = np.unique(members, axis=0, return_inverse=True, return_counts=True)
    yield from (tied.members[place.ravel() == copied] for copied in np.flatnonzero(counts > 1))


def _is_unrounded(
    members: np.ndarray, query: np.ndarray, distance: float, form: np.finfo, space: MetricSpace
) -> np.ndarray:
    """For each member, whether this float type computes its distance from the query with no rounding.

    That is so if all coordinates are multiples of a unit, a power of two, that is large enough for every difference,
    power and sum to be a whole number of units below 2^bits.
    """
    none = np.zeros(len(members), bool)
    if space.power not in (1, 2) or not math.isfinite(distance):
        return none
    power, bits = int(space.power), form.nmant + 1
    sides = space.sides(len(query))
    exponent = math.frexp(distance)[1] - bits // power
    if sides.any():  # a difference is as long as a side before it is wrapped
        exponent = max(exponent, math.frexp(sides.max())[1] + 1 - bits)
    if not form.minexp <= power * exponent <= form.maxexp - bits:
        return none
    if members.dtype.kind != "f" and abs(np.vstack([members, query]).astype(float)).max() >= 2**bits:
        return none
    unit = np.float64(2.0**exponent)
    if np.fmod(query, unit).any() or np.fmod(sides, unit).any():
        return none
    return ~np.fmod(members, unit).any(axis=1)
