"""Many lists of indices, of any lengths, stored end to end like the rows of a sparse matrix."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np


class Ragged(NamedTuple):
    """Row i is indices[starts[i]:starts[i + 1]]. If there are distances, each index has one.

    It is a named tuple so that kernels can take it. So `len` and `for` see its fields: use `n_rows` and `rows`.
    """

    starts: np.ndarray
    indices: np.ndarray
    distances: np.ndarray | None = None

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]]) -> "Ragged":
        """From lists of indices that are not negative."""
        return cls(starts_of([len(row) for row in rows]), np.fromiter(chain.from_iterable(rows), np.uint32))

    @classmethod
    def of_table(cls, table: np.ndarray) -> "Ragged":
        return cls(np.arange(len(table) + 1) * table.shape[1], table.ravel())

    @property
    def n_rows(self) -> int:
        return len(self.starts) - 1

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    def row(self, i: int) -> np.ndarray:
        return self.indices[self.starts[i] : self.starts[i + 1]]

    def rows(self) -> Iterator[np.ndarray]:
        return (self.indices[start:stop] for start, stop in pairwise(self.starts.tolist()))

    def tolist(self) -> list[list[int]]:
        return [row.tolist() for row in self.rows()]

    def cells_of(self, rows: np.ndarray) -> np.ndarray:
        """The places in `indices` of these rows' entries, one row after another."""
        return cells_of(self.starts, rows)

    def rows_of(self, cells: np.ndarray) -> np.ndarray:
        """The row that holds each of some places in `indices`."""
        return np.searchsorted(self.starts, cells, "right") - 1

    def take(self, rows: np.ndarray) -> "Ragged":
        return self._part(starts_of(self.starts[rows + 1] - self.starts[rows]), self.cells_of(rows))

    def between(self, first: int, last: int) -> "Ragged":
        """The rows in range(first, last), as a view."""
        starts = self.starts[first : last + 1]
        return self._part(starts - starts[0], slice(starts[0], starts[-1]))

    def where(self, is_kept: np.ndarray) -> "Ragged":
        """The same rows, with only the entries that a mask of `indices` keeps."""
        return self._part(starts_of(is_kept)[self.starts], is_kept)

    def padded(self, values: np.ndarray, filler: float) -> np.ndarray:
        """A table of one value for each entry, with the short rows filled out."""
        sizes = self.sizes
        is_present = np.arange(sizes.max(initial=0)) < sizes[:, None]
        table = np.full(is_present.shape, filler, values.dtype)
        table[is_present] = values
        return table

    def _part(self, starts: np.ndarray, cells: np.ndarray | slice) -> "Ragged":
        return Ragged(starts, self.indices[cells], None if self.distances is None else self.distances[cells])


def cells_of(starts: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The numbers from starts[row] up to starts[row + 1], for one row after another."""
    stops = starts[rows + 1]
    sizes = stops - starts[rows]
    return np.arange(sizes.sum()) + np.repeat(stops - np.cumsum(sizes), sizes)


def starts_of(sizes: np.ndarray | Sequence[int]) -> np.ndarray:
    """Where rows of these sizes start, and then their total."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, dtype=np.int64, out=starts[1:])
    return starts
