"""Many lists of indices in two arrays, and the forms in which callers give them."""

import reprlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Lists:
    """List i is members[starts[i]:starts[i + 1]]."""

    starts: np.ndarray
    members: np.ndarray

    @classmethod
    def of(cls, lists: Sequence[Sequence[int]]) -> "Lists":
        return cls(np.cumsum([0, *map(len, lists)]), np.fromiter(chain.from_iterable(lists), np.uint32))

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, i: int) -> np.ndarray:
        return self.members[self.starts[i] : self.starts[i + 1]]

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self.members[start:stop] for start, stop in pairwise(self.starts.tolist()))

    def entries(self, chosen: np.ndarray) -> np.ndarray:
        """Where in `members` the chosen lists are, one after another."""
        starts, stops = self.starts[chosen], self.starts[chosen + 1]
        sizes = stops - starts
        return np.arange(sizes.sum()) + np.repeat(stops - np.cumsum(sizes), sizes)

    def take(self, chosen: np.ndarray) -> "Lists":
        sizes = self.starts[chosen + 1] - self.starts[chosen]
        return Lists(np.append(0, np.cumsum(sizes)), self.members[self.entries(chosen)])


def as_lists(lists: Any, n: int) -> list[list[int]]:
    """n lists of indices, without their padding. A sparse matrix lists its entries that are not 0."""
    if sparse.issparse(lists):
        if lists.shape != (n, n):
            raise ValueError(f"a sparse matrix of lists must have shape ({n}, {n}); got {lists.shape}")
        lists = sparse.csr_array(lists != 0).tolil().rows
    try:
        rows = [list(row) for row in (np.asanyarray(lists).tolist() if hasattr(lists, "__array__") else lists)]
    except TypeError:
        raise ValueError("lists must hold one list of indices for each point") from None
    if len(rows) != n:
        raise ValueError(f"there are {len(rows):,} lists for {n:,} points")
    for s, row in enumerate(rows):
        if set(map(type, row)) == {int} and min(row) >= -1 and max(row) < n:
            continue
        for t in row:
            if type(t) is bool or not (isinstance(t, int | float | np.integer | np.floating) and -1 <= t < n) or t % 1:
                raise ValueError(
                    f"list {s}: {reprlib.repr(t)} is neither an index from 0 to {n - 1} nor the padding −1"
                )
    return [[int(t) for t in row if t >= 0] for row in rows]
