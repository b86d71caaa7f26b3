"""The answer to a search for the k nearest, and the exact merge of candidates into it.

`first_k` picks each query's k best among candidates from anywhere, such as a scan's blocks or Dask's shards, whose
reported values are known. Rounding up keeps order, so unequal values decide a comparison. Exact keys are computed only
for candidates with equal values that compete for one of the k places.
"""

import heapq
import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

MAX_ANSWER = 2**31


class Answer(NamedTuple):
    """Each query's neighbours, nearest first, in two arrays of shape (m, k). It unpacks as `distances, indices`.

    Attributes
    ----------
    distances : ndarray of float64
        The true values rounded up. A missing neighbour is at infinity.
    indices : ndarray of intp
        The rows of the points. A missing neighbour has the index n.
    """

    distances: np.ndarray
    indices: np.ndarray


def blank_answer(m: int, k: int, n: int, missing: float = math.inf, short: bool = False) -> Answer:
    """Room for k of n sites for m queries. If rows may be `short`, or k > n, it is filled with (missing, n)."""
    if m * k > MAX_ANSWER:
        raise ValueError(f"{m:,} queries with k = {k:,} are past the limit of {MAX_ANSWER:,} neighbours in one answer")
    if short or k > n:
        return Answer(np.full((m, k), missing), np.full((m, k), n, np.intp))
    return Answer(np.empty((m, k)), np.empty((m, k), np.intp))


class Shortlist(NamedTuple):
    """Candidate neighbours whose reported values are known."""

    rows: np.ndarray  # of the queries
    indices: np.ndarray  # of the sites
    values: np.ndarray

    @classmethod
    def joined(cls, parts: list["Shortlist"]) -> "Shortlist":
        nothing = cls(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))
        return cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))

    def take(self, chosen: np.ndarray) -> "Shortlist":
        return Shortlist(self.rows[chosen], self.indices[chosen], self.values[chosen])

    def write(self, answer: Answer) -> None:
        """Put each query's candidates, which must be adjacent and in order, in its row of the answer."""
        cells = self.rows, ranks_in_runs(self.rows)
        answer.distances[cells] = self.values
        answer.indices[cells] = self.indices


def first_k(
    rows: np.ndarray, values: np.ndarray, labels: np.ndarray, k: int, exact_keys: Callable[[np.ndarray], list[Any]]
) -> np.ndarray:
    """The places of the candidates that win, in order of (row, exact key, label).

    Candidate i belongs to the query `rows[i]`, and a smaller value is better. `exact_keys` is called at most once.
    """
    order = np.lexsort((labels, values, rows))
    rows, values = rows[order], values[order]
    ranks = ranks_in_runs(rows)
    opens = (ranks == 0) | (values != np.roll(values, 1))
    tie_starts = np.maximum.accumulate(np.arange(len(rows)) * opens)
    is_alone = opens & np.roll(opens, -1)
    contested = np.flatnonzero(~is_alone & (ranks[tie_starts] < k))
    if len(contested):
        places = order[contested]
        keys, starts = exact_keys(places), run_starts(tie_starts[contested])
        rooms = k - ranks[contested[starts[:-1]]]
        ranked = list(range(len(places)))
        for (begin, end), room in zip(itertools.pairwise(starts.tolist()), rooms.tolist(), strict=True):
            winners = heapq.nsmallest(room, range(begin, end), key=keys.__getitem__)  # it is stable
            ranked[begin : begin + len(winners)] = winners
        order[contested] = places[ranked]
    return order[ranks < k]


def run_starts(rows: np.ndarray) -> np.ndarray:
    """Where each run of equal entries starts, and then their total."""
    if not len(rows):
        return np.zeros(1, np.intp)
    return np.flatnonzero(np.concatenate([[True], rows[1:] != rows[:-1], [True]]))


def ranks_in_runs(rows: np.ndarray) -> np.ndarray:
    """How many equal entries come just before each one."""
    starts = run_starts(rows)
    return np.arange(len(rows)) - np.repeat(starts[:-1], np.diff(starts))
