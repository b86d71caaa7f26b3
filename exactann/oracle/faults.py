"""The faults of an answer, and the true neighbours that it missed.

The kernel `match` looks up each returned index in its query's true list. That alone finds the faults that need no
arithmetic, such as repeats and indices out of range. An audit collects all its faults in a `FaultTable` of arrays, so
that counts are ready at once and millions of faults cost little. A `Fault` or a `MissedNeighbour`, with its exact
numbers, is made only when it is read.
"""

import operator
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple, TypeVar

import numpy as np

from exactann.metrics.base import Key
from exactann.oracle.task import Task
from exactann.points.pointset import Points
from exactann.points.ragged import Ragged
from exactann.runtime.arrays import run_kernel
from exactann.runtime.fpmode import standard_mode
from exactann.runtime.jit import inline, kernel, unsigned
from exactann.runtime.reports import counted, format_ratio, format_record

KINDS = (
    "wrong neighbour",
    "wrong order",
    "repeated index",
    "index out of range",
    "missing",
    "wrong distance",
    "query itself",
    "skipped point",
)
NEIGHBOUR, ORDER, REPEATED, OUT_OF_RANGE, MISSING, DISTANCE, QUERY_ITSELF, SKIPPED_POINT = range(len(KINDS))
RIGHT = -1  # no fault

# The *place* of a returned index is its rank in the true list, or else one of these negative codes.
OUTSIDER = -1  # a point that is not in the true list
REPEAT = -2
STRAY = -3  # neither a point nor padding
PADDING = -4
ITSELF = -5  # the query's own index
SKIPPED = -6  # an absent point

# At −place, the kind of fault that such a code suggests.
KIND_OF_PLACE = np.array([RIGHT, NEIGHBOUR, REPEATED, OUT_OF_RANGE, MISSING, QUERY_ITSELF, SKIPPED_POINT], np.int8)

LAST_UINT32 = 2**32 - 1  # −1 in 32 unsigned bits, which is padding

SECONDS_PER_CELL = 5e-6  # for a kernel of an audit, in Python

_AT_ONCE = 1024  # items that are made together
_SCANNED_AT_ONCE = 1 << 13
_COPY_ALL = 16  # up to so many coordinates for each index named, copying every site costs less than choosing

T = TypeVar("T")


class Matched(NamedTuple):
    places: np.ndarray  # for each returned index, its rank in its true list, or why it has none
    omitted: np.ndarray  # for each true index, whether it was left out


def match(answer: Ragged, truth: Ragged, n: int, selves: np.ndarray, skipped: np.ndarray) -> Matched:
    seconds = SECONDS_PER_CELL * (len(answer.indices) + len(truth.indices))
    return run_kernel(_match, seconds, answer, truth, n, selves, skipped)


@kernel
def _match(answer: Ragged, truth: Ragged, n: int, selves: np.ndarray, skipped: np.ndarray) -> Matched:
    """Look up each returned index in its query's true list, with a hash table that is refilled for each query.

    `selves` holds the index that each query may not return, or n. `skipped` is a mask of the sites, or empty.
    """
    places = np.empty(len(answer.indices), np.intp)
    omitted = np.ones(len(truth.indices), np.bool_)
    longest = 1
    for row in range(len(selves)):
        longest = max(longest, answer.starts[row + 1] - answer.starts[row] + truth.starts[row + 1] - truth.starts[row])
    keys, ranks = np.empty(6 * longest, np.int64), np.empty(6 * longest, np.intp)  # the table, from index to rank
    for row in range(len(selves)):
        first = truth.starts[row]
        depth = truth.starts[row + 1] - first
        size = 1
        while size < 3 * (answer.starts[row + 1] - answer.starts[row] + depth):
            size *= 2
        for slot in range(size):
            keys[slot] = -1
        for rank in range(depth):
            slot = _slot(keys, size, truth.indices[first + rank])
            keys[slot], ranks[slot] = truth.indices[first + rank], rank
        for cell in range(answer.starts[row], answer.starts[row + 1]):
            index = answer.indices[cell]
            if index < 0 or index >= n:
                places[cell] = PADDING if (index == n) | (index == -1) | (index == LAST_UINT32) else STRAY
            elif index == selves[row]:
                places[cell] = ITSELF
            elif len(skipped) and skipped[index]:
                places[cell] = SKIPPED
            else:
                slot = _slot(keys, size, index)
                places[cell] = ranks[slot] if keys[slot] == index else OUTSIDER
                keys[slot], ranks[slot] = index, REPEAT
                if places[cell] >= 0:
                    omitted[first + places[cell]] = False
    return Matched(places, omitted)


@inline
def _slot(keys: np.ndarray, size: int, index: int) -> int:
    """Where an index is, or belongs, in a hash table with linear probing whose size is a power of two."""
    mask = unsigned(size - 1)
    slot = (unsigned(index) * unsigned(0x9E3779B97F4A7C15) >> unsigned(32)) & mask
    while keys[slot] != index and keys[slot] >= 0:
        slot = (slot + unsigned(1)) & mask
    return slot


@dataclass(frozen=True, repr=False)
class Fault:
    """One wrong entry of an answer. What does not apply is None."""

    query: int
    rank: int | None
    """The place in the query's answer, from 0; None for a point that a radius search left out."""
    kind: str
    size: str
    """The finest precision whose rounding could explain the fault, or "gross"."""
    returned: int | None
    better: int | None
    """A point that should have been returned here, if there is one."""
    returned_distance: float | None = None
    better_distance: float | None = None
    returned_exact: Fraction | None = None
    """The rational from which the distance is rounded up, if the metric has one: for Euclidean, the square."""
    better_exact: Fraction | None = None
    true_distance: float | None = None
    """The distance that belongs at this rank, if the returned point is too far."""
    ratio: float | None = None
    """The returned distance over the true one at this rank, or a distance's ratio to the radius; rounded up."""
    excess: float | None = None
    """ratio − 1, which keeps its digits where the ratio is within an ulp of 1."""
    given: float | None = None
    """The distance that came with the answer."""
    radius: float | None = None
    true_rank: int | None = None
    """Where the returned point belongs, if it is among the k nearest."""

    __repr__ = format_record

    @standard_mode
    def __str__(self) -> str:
        facts = []
        if self.returned is not None:
            belongs = "" if self.true_rank in (None, self.rank) else f", which belongs at rank {self.true_rank}"
            facts.append(f"returned {self.returned}{_at(self.returned_distance)}{belongs}")
        if self.kind == KINDS[DISTANCE]:
            facts.append(f"given as {self.given!r}")
        if self.better is not None:
            verb = "left out" if self.radius is not None else "better is"
            facts.append(f"{verb} {self.better}{_at(self.better_distance)}")
        if self.true_distance not in (None, self.better_distance):
            facts.append(f"the true distance at this rank is {self.true_distance!r}")
        if self.radius is not None and self.ratio is not None:
            facts.append(f"radius {self.radius!r}")
        if self.ratio is not None and self.excess is not None:
            facts.append(f"ratio {format_ratio(self.ratio, self.excess)}")
        rank = "" if self.rank is None else f", rank {self.rank}"
        return f"query {self.query}{rank}: {self.kind} ({self.size}): {'; '.join(facts) or 'padding'}"


def _at(distance: float | None) -> str:
    return "" if distance is None else f" at {distance!r}"


@dataclass(frozen=True, repr=False)
class MissedNeighbour:
    """A true neighbour that was not returned."""

    query: int
    rank: int
    """Its place in the true answer, from 0."""
    index: int
    distance: float
    """Rounded up."""

    __repr__ = format_record

    @standard_mode
    def __str__(self) -> str:
        return f"{self.index}, of rank {self.rank}, at {self.distance!r}"


class LazySequence(Sequence[T]):
    """A sequence whose items are kept in arrays, and made into objects only when they are read."""

    noun = "fault"

    @abstractmethod
    def _items_at(self, chosen: np.ndarray) -> list[T]:
        """The items at some positions."""

    @standard_mode
    def take(self, chosen: np.ndarray) -> list[T]:
        return [item for at in range(0, len(chosen), _AT_ONCE) for item in self._items_at(chosen[at : at + _AT_ONCE])]

    def __getitem__(self, key: Key) -> Any:
        if isinstance(key, slice):
            return self.take(np.arange(*key.indices(len(self))))
        return self.take(np.array([range(len(self))[key]]))[0]

    def __iter__(self) -> Iterator[T]:
        for start in range(0, len(self), _AT_ONCE):
            yield from self[start : start + _AT_ONCE]

    @standard_mode
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and len(self) == len(other) and all(map(operator.eq, self, other))

    def __repr__(self) -> str:
        return f"<{counted(len(self), self.noun)}>"


class Missed(LazySequence[MissedNeighbour]):
    """The true neighbours that an answer lacks, in order of query and true rank.

    A returned point that ties with the k-th can stand for another such point.
    """

    noun = "missed neighbour"

    def __init__(self, truth: Ragged, distances: np.ndarray, is_missed: np.ndarray, judged: np.ndarray | None) -> None:
        """`distances` and `is_missed` parallel `truth.indices`. `judged` is a mask of the queries that count."""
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
        """The queries that missed the most. Among equals, first the one that missed the earliest rank."""
        queries = np.flatnonzero(self.counts)
        first_ranks = self._cells[self._starts[queries]] - self.truth.starts[queries]
        badness = self.counts[queries] + 1 / (2 + first_ranks)
        worst = []
        for _ in range(min(count, len(queries))):
            worst.append(int(queries[badness.argmax()]))
            badness[badness.argmax()] = 0
        return worst

    def _items_at(self, chosen: np.ndarray) -> list[MissedNeighbour]:
        cells = self._cells[chosen]
        queries = self.truth.rows_of(cells)
        columns = queries, cells - self.truth.starts[queries], self.truth.indices[cells], self._distances[cells]
        return list(map(MissedNeighbour, *(column.tolist() for column in columns)))


class Snapshot:
    """A copy of the queries and of the sites that faults may name, since the caller may change its arrays."""

    def __init__(self, task: Task, *named: np.ndarray) -> None:
        n, d = task.sites.shape
        self.metric = task.metric
        self.queries = task.queries.copy()
        self._indices: np.ndarray | None = None
        if n * d <= _COPY_ALL * sum(some.size for some in named):
            self._sites = task.sites.copy()
            return
        is_named = np.zeros(n, bool)
        for some in named:
            is_named[some[(some >= 0) & (some < n)]] = True
        self._indices = np.flatnonzero(is_named)
        self._sites = task.sites.take(self._indices)

    def sites(self, indices: np.ndarray) -> Points:
        return self._sites.take(indices if self._indices is None else np.searchsorted(self._indices, indices))

    def keys(self, rows: np.ndarray, indices: np.ndarray, present: np.ndarray) -> list[Key]:
        """The exact key of each pair that is `present`, and None for the others."""
        if not present.any():
            return [None] * len(rows)
        keys = iter(self.metric.exact_keys(self.sites(indices[present]), self.queries.take(rows[present])))
        return [next(keys) if is_present else None for is_present in present]

    def facts(self, role: str, key: Key) -> dict[str, Any]:
        """The distance and the exact value of a `Fault`'s returned or better point."""
        if key is None:
            return {}
        return {f"{role}_distance": self.metric.reported(key), f"{role}_exact": self.metric.exact_value(key)}


class FaultTable(NamedTuple):
    """One entry for each fault, in order of query and rank."""

    queries: np.ndarray
    cells: np.ndarray  # its place among the returned indices; for a ball that lacks a point, among the true ones
    kinds: np.ndarray
    sizes: np.ndarray
    ratios: np.ndarray  # right to a few ulps; 0 where a fault has none


class Faults(LazySequence[Fault]):
    """The faults of an audit, in order of query and rank. A subclass makes the `Fault`s of its kind of search."""

    def __init__(self, snapshot: Snapshot, found: FaultTable) -> None:
        self.snapshot = snapshot
        self.queries, self.cells, self.kinds, self.sizes, self.ratios = found

    def __len__(self) -> int:
        return len(self.queries)

    def worst(self, count: int) -> np.ndarray:
        """The positions of the worst fault of each kind, and then of the worst of the rest: by size, then by ratio.

        The faults are scanned in pieces, and only those that beat the worst so far are sorted.
        """
        if count < 0:
            raise ValueError(f"the number of faults must not be negative; got {count}")
        worst = np.empty(0, np.intp)
        floors = np.full(len(KINDS), -np.inf)  # what a fault of each kind must beat
        for start in range(0, len(self) if count else 0, _SCANNED_AT_ONCE):
            some = slice(start, start + _SCANNED_AT_ONCE)
            candidates = np.flatnonzero(self._badness(some) > floors.take(self.kinds[some]))
            if not len(candidates):
                continue
            worst = np.append(worst, start + candidates)
            worst = worst[np.argsort(-self._badness(worst), kind="stable")]
            firsts = np.sort(np.unique(self.kinds[worst], return_index=True)[1])
            leaders, others = worst[firsts], np.delete(worst, firsts)
            worst = np.append(leaders, others)[:count]
            if len(worst) == count:
                weakest = self._badness(worst[len(leaders) :]).min(initial=np.inf)
                floors[self.kinds[leaders[:count]]] = np.minimum(self._badness(leaders[:count]), weakest)
        return worst

    def worst_of_different_queries(self, count: int) -> np.ndarray:
        """Like `worst`, but no two faults are of one query."""
        badness = self._badness(slice(None))
        kinds = list(self.kinds[self.worst(len(KINDS))])
        chosen: list[int] = []
        for kind in [*dict.fromkeys(kinds), *[None] * count]:
            candidates = badness if kind is None else np.where(self.kinds == kind, badness, -np.inf)
            if len(chosen) < count and candidates.max(initial=-np.inf) > -np.inf:
                chosen.append(int(candidates.argmax()))
                badness[self.queries == self.queries[chosen[-1]]] = -np.inf
        return np.array(chosen, np.intp)

    def _badness(self, chosen: slice | np.ndarray) -> np.ndarray:
        """One number that orders faults by size, and then by ratio."""
        return 2 * self.sizes[chosen] - 1 / (1 + self.ratios[chosen])
