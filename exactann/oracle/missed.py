"""The true neighbours that an answer lacks. A point that ties with the k-th can stand for another such point."""

from dataclasses import dataclass

import numpy as np

from exactann.oracle.lazy import LazySequence
from exactann.oracle.words import spelled_record
from exactann.points.ragged import Ragged
from exactann.runtime.mode import standard_mode


@dataclass(frozen=True, repr=False)
class MissedNeighbour:
    """A true neighbour that was not returned."""

    query: int
    rank: int
    """Its place in the true answer, from 0."""
    index: int
    distance: float
    """Rounded up."""

    __repr__ = spelled_record

    @standard_mode
    def __str__(self) -> str:
        return f"{self.index}, of rank {self.rank}, at {self.distance!r}"


class Missed(LazySequence[MissedNeighbour]):
    """In order of query and true rank."""

    noun = "missed neighbour"

    def __init__(self, truth: Ragged, distances: np.ndarray, is_missed: np.ndarray, judged: np.ndarray | None) -> None:
        """The arrays run beside `truth.indices`, except `judged`, which is a mask of the queries that count."""
        self.truth, self._distances = truth, distances
        self._cells = np.flatnonzero(is_missed)
        self._starts = np.searchsorted(self._cells, truth.starts)
        self.counts = np.diff(self._starts)
        """For each query, how many it missed."""
        self.due = np.diff(truth.starts) * (True if judged is None else judged)
        """For each query, how many there were to find."""

    def __len__(self) -> int:
        return len(self._cells)

    def of_query(self, query: int, limit: int | None = None) -> list[MissedNeighbour]:
        return self.take(np.arange(self._starts[query], self._starts[query + 1])[:limit])

    def worst_queries(self, count: int) -> list[int]:
        """Those that missed the most, and among equals, the nearest neighbour."""
        queries = np.flatnonzero(self.counts)
        first_ranks = self._cells[self._starts[queries]] - self.truth.starts[queries]
        badness = self.counts[queries] + 1 / (2 + first_ranks)
        worst = []
        for _ in range(min(count, len(queries))):
            worst.append(int(queries[badness.argmax()]))
            badness[badness.argmax()] = 0
        return worst

    def _make(self, chosen: np.ndarray) -> list[MissedNeighbour]:
        cells = self._cells[chosen]
        queries = self.truth.rows_of(cells)
        columns = queries, cells - self.truth.starts[queries], self.truth.indices[cells], self._distances[cells]
        return list(map(MissedNeighbour, *(column.tolist() for column in columns)))
