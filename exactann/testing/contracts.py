"""What a search promises, and the judgement of one answer against that. The oracle decides; nothing here is inexact."""

import itertools
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from exactann.arithmetic.numbers import non_negative
from exactann.oracle.audit import audit
from exactann.oracle.indices import as_table
from exactann.oracle.radius import audit_radius
from exactann.search.knn import knn
from exactann.testing.cases import Case
from exactann.testing.spaces import Space
from exactann.testing.ties import broken_tie


class Garbage(AssertionError):
    """What the search gave back has not the form of an answer."""


@dataclass(frozen=True)
class Contract:
    """The keywords of `check_knn` and `check_radius` that say which answers are right."""

    space: Space = field(default_factory=Space)
    eps: Any = 0
    closed: bool = True
    ties: str = "any"
    squared: bool = False
    tolerance: str | None = None
    workers: int = 1

    @classmethod
    def of(cls, metric: str = "euclidean", p: Any = None, boxsize: Any = None, **terms: Any) -> "Contract":
        return cls(Space(metric, p, boxsize), **terms)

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
        audit(point, point, [[0]], eps=self.eps, squared=self.squared, **self._shared)
        if is_radius:
            audit_radius(point, point, 1, [[0]], **self._shared)

    def judge(self, case: Case, answer: Any) -> None:
        """Raise `AssertionError` unless `answer`, indices or (distances, indices), is right for the case."""
        __tracebackhide__ = True
        distances, indices = answer if _has_distances(answer) else (None, answer)
        try:
            if case.k is None:
                fault = self._fault_in_balls(case, distances, indices)
            else:
                fault = self._fault_in_ranks(case, case.k, distances, indices)
        except (ValueError, TypeError) as error:
            raise Garbage(f"GARBAGE: a search returns indices, or (distances, indices): {error}") from None
        if fault is not None:
            raise AssertionError(fault)

    @property
    def _shared(self) -> dict[str, Any]:
        return {"tolerance": self.tolerance, "workers": self.workers} | self.space.options

    def _fault_in_ranks(self, case: Case, k: int, distances: Any, indices: Any) -> object:
        table = as_table(indices, (len(case.queries),))
        if table.shape[1] > k:
            return f"FAILED: the search returned {table.shape[1]} neighbours for k = {k}"
        table = np.pad(table, ((0, 0), (0, k - table.shape[1])), constant_values=-1)
        given = None if distances is None else _distance_table(distances, indices, k)
        report = audit(
            case.points, case.queries, table, eps=self.eps, distances=given, squared=self.squared, **self._shared
        )
        if not report.ok:
            return report
        if self.ties == "index" and (tie := broken_tie(case.points, case.queries, table, self.tolerance, self.space)):
            return f"FAILED: the neighbours are right, but ties must go to the lower index\n  {tie}"
        return None

    def _fault_in_balls(self, case: Case, distances: Any, indices: Any) -> object:
        report = audit_radius(case.points, case.queries, case.radius, indices, closed=self.closed, **self._shared)
        if not report.ok:
            return report
        if distances is None or not (width := max(map(len, indices))):
            return None
        given = _distance_table(distances, indices, width)
        table = as_table(indices, (len(case.queries),))
        for row, ball in enumerate(table):
            inside = (ball >= 0) & (ball < len(case.points))
            if inside.any() and (fault := self._wrong_distance(case, row, ball[inside], given[row, inside])):
                return fault
        return None

    def _wrong_distance(self, case: Case, row: int, ball: np.ndarray, given: np.ndarray) -> str | None:
        """Among its own points, a ball in order is a list of nearest neighbours, whose distances `audit` judges."""
        points, query = case.points[ball], case.queries[[row]]
        true, order = knn(points, query, len(ball), workers=1, **self.space.options)
        report = audit(points, query, order, distances=given[order], squared=self.squared, **self._shared)
        if report.ok:
            return None
        rank = report.faults[0].rank
        place = order[0, rank]
        fault = f"query {row}: wrong distance: {ball[place]} is at {true[0, rank]}, given as {given[place]}"
        return "\n".join([f"FAILED: the balls are right, but not their distances\n  {fault}", *report.notes])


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
