"""Make a failing case small. Every step keeps it failing, and at the end no single step would."""

import itertools
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from exactann.search.knn import knn

_MOST_TRIES = 3000


@dataclass(frozen=True)
class Case:
    """One call of a search: with a k, or else with a radius."""

    family: str
    points: np.ndarray
    queries: np.ndarray
    k: int | None = None
    radius: float | None = None

    @property
    def argument(self) -> int | float | None:
        return self.radius if self.k is None else self.k


def shrink(case: Case, fails: Callable[[Case], bool], dimensions: Collection[int]) -> Case:
    """Drop queries, points and axes, lower k, and shorten numbers, for as long as the case fails."""
    tries, stuck = 0, False
    while not stuck:
        stuck = True
        for moves in (_fewer_queries, _lower_k, _fewer_points, _fewer_axes, _shorter_numbers):
            moved = True
            while moved:
                moved = False
                for smaller in moves(case):
                    if smaller.points.shape[1] not in dimensions:
                        continue
                    if (tries := tries + 1) > _MOST_TRIES:
                        return case
                    if fails(smaller):
                        case, moved, stuck = smaller, True, False
                        break
    return case


def _without_runs(count: int) -> Iterator[np.ndarray]:
    """range(count) without a half, then without a quarter, and so on; never empty."""
    size = count // 2
    while size:
        for start in range(0, count, size):
            yield np.delete(np.arange(count), slice(start, start + size))
        size //= 2


def _fewer_queries(case: Case) -> Iterator[Case]:
    return (replace(case, queries=case.queries[kept]) for kept in _without_runs(len(case.queries)))


def _lower_k(case: Case) -> Iterator[Case]:
    if case.k is not None:
        yield from (replace(case, k=k) for k in sorted({1, 2, case.k // 2, case.k - 1}) if 0 < k < case.k)


def _fewer_points(case: Case) -> Iterator[Case]:
    """k exceeds n by no more than it did, so that a wrong answer never turns into a quarrel about padding."""
    order = knn(case.points, case.queries[:1], len(case.points), workers=1)[1][0]
    balls = (np.sort(order[:count]) for count in range(1, len(order)))  # these keep a tree's split by the query
    for kept in itertools.chain(_without_runs(len(order)), balls):
        k = case.k and min(case.k, len(kept) + max(0, case.k - len(case.points)))
        yield replace(case, points=case.points[kept], k=k)


def _fewer_axes(case: Case) -> Iterator[Case]:
    for kept in _without_runs(case.points.shape[1]):
        yield replace(case, points=case.points[:, kept], queries=case.queries[:, kept])


def _shorter_numbers(case: Case) -> Iterator[Case]:
    """Zero for a whole axis, and then each number as 0 or with fewer digits."""
    n, both = len(case.points), np.vstack([case.points, case.queries])

    def with_value(place: tuple, value: float) -> Case:
        changed = both.copy()
        changed[place] = value
        return replace(case, points=changed[:n], queries=changed[n:])

    yield from (with_value(np.s_[:, axis], 0) for axis in np.flatnonzero(both.any(axis=0)))
    for place in map(tuple, np.argwhere(both)[:32]):
        yield with_value(place, 0)
        if both.dtype.kind == "f":
            for digits in (1, 3):
                rounded = float(f"{both[place]:.{digits}g}")
                if abs(rounded) <= float(np.finfo(both.dtype).max) and both.dtype.type(rounded) != both[place]:
                    yield with_value(place, rounded)
