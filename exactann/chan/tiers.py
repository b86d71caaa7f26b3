"""One source, two arithmetics. A query runs compiled, on doubles; its answer stands if a proved bound says so.

Otherwise the same kernels run it again, interpreted, on a twin of the structure that is built in rationals.
"""

import functools
import types
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from exactann.chan.morton import rough_order
from exactann.metrics.pairs import Pairs
from exactann.points.cloud import Cloud
from exactann.points.pointset import Points
from exactann.search.index import NearIndex

F = TypeVar("F")
Proposal = tuple[np.ndarray, np.ndarray]  # (owners, members)

_FEW = 1024  # queries that are not worth ordering


def suited(function: F, numbers: np.ndarray) -> F:
    """A kernel as it is, for doubles; or interpreted, for rationals. Such a kernel computes with no float literal."""
    return _interpreted(function) if numbers.dtype == object else function


@functools.cache
def _interpreted(function: Any) -> Any:
    source = function.py_func
    scope = source.__globals__ | {"signed": int, "unsigned": int, "lane_count": int.bit_count}
    scope |= {
        name: _interpreted(scope[name]) for name in source.__code__.co_names if hasattr(scope.get(name), "py_func")
    }
    return types.FunctionType(source.__code__, scope)


def coordinates(cloud: Cloud, exact: bool, positions: np.ndarray | None = None) -> np.ndarray:
    """Frame coordinates, a row for each point: as rationals, or as the cloud's doubles."""
    if not exact:
        return np.stack(list(cloud.high if positions is None else cloud.high.take(positions, axis=1)), axis=1)
    points = cloud.points(np.arange(len(cloud)) if positions is None else positions)
    shifts, factor = cloud.frame.chart(points)
    return np.ascontiguousarray(Points(points.values, factor, tuple(shifts)).rationals())


@dataclass
class Journal:
    """What a traced query has done so far."""

    cost: int = 0
    steps: list[Any] = field(default_factory=list)


class TieredIndex(NearIndex):
    """An index with both arithmetics. Its sites stay in the caller's order, so a position is an index."""

    @abstractmethod
    def _attempt(
        self, queries: Cloud, asked: np.ndarray, exact: bool, journal: Journal | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """A site for each query at the positions `asked`, and whether it is sure to meet the guarantee."""

    @abstractmethod
    def _isolate(self, queries: Cloud, asked: np.ndarray, found: np.ndarray, journal: Journal | None) -> Proposal:
        """Candidates for those doubtful queries that have few sites about as near as the one found."""

    def _place(self, queries: Points, workers: int) -> Cloud:
        placed = super()._place(queries, workers)
        return placed if len(placed) < _FEW else placed.take(rough_order(coordinates(placed, False), self.m))

    def _propose(self, queries: Cloud, first: int, last: int) -> Proposal:
        return self._decide(self._attempt, queries, np.arange(first, last), None)

    def _decide(
        self, attempt: Callable[..., Any], queries: Cloud, asked: np.ndarray, journal: Journal | None
    ) -> Proposal:
        """Doubles first. A doubtful query may then lie on its site, or have few rivals; the rest take rationals."""
        found, sure = attempt(queries, asked, False, journal)
        if not sure.all():
            sure[~sure] = Pairs(self._sites, queries, asked[~sure], found[~sure]).distances() == 0
        if sure.all():
            return asked, found
        owners, members = self._isolate(queries, asked[~sure], found[~sure], journal)
        kept = ~np.isin(asked, owners)
        if (left := kept & ~sure).any():
            if journal:
                journal.steps.clear()
            found[left] = attempt(queries, asked[left], True, journal)[0]
        return np.concatenate([asked[kept], owners]), np.concatenate([found[kept], members])

    def _trace(self, query: Cloud) -> tuple[int, list[Any]]:
        journal = Journal()
        self._decide(self._attempt, query, np.arange(1), journal)
        return journal.cost, journal.steps
