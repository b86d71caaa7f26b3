"""Decided pairs in the forms that SciPy's methods return. Each form is made piece by piece, and then put together."""

import math
import threading
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from exactann.metrics.pairs import Pairs
from exactann.points.ragged import Ragged
from exactann.runtime.arrays import run_kernel
from exactann.runtime.garbage import without_collection
from exactann.runtime.jit import as_python, compiled_or_plain, kernel, repays_compiling, scratch, signed, unsigned
from exactann.runtime.simd import PACKET, load_packet, spread, store, where
from exactann.search.kdtree.store import SiteStore
from exactann.search.sites import Numbering

MATRIX_TYPES = ("dok_matrix", "coo_matrix", "dok_array", "coo_array", "dict", "ndarray")

_ENTRY = np.dtype([("i", np.intp), ("j", np.intp), ("v", np.float64)])
_SECONDS_PER_PAIR = 1e-6  # to file one, in Python
_SECONDS_PER_LIST = 2e-6  # to sort one, in NumPy
_FEW_WORDS, _BLOCK_WORDS = 1 << 18, 3 << 20  # of 8 bytes
_SHORT = 10 * PACKET  # NumPy sorts a longer list faster


ListsPiece = tuple[np.ndarray, Ragged]
"""The queries that have any pairs, and the list of each."""


class Arena:
    """Memory for the pieces of one answer. Those of a large answer are cut from large blocks.

    NumPy asks for huge pages for such a block. Touching as much in small pages takes a quarter of a search's time.
    """

    def __init__(self) -> None:
        self._free, self._given, self._lock = np.empty(0), 0, threading.Lock()

    def empty(self, size: int, dtype: DTypeLike) -> np.ndarray:
        """`np.empty`, for a type of at most 8 bytes."""
        words = -(-size * np.dtype(dtype).itemsize // 8)
        with self._lock:
            self._given += words
            if words > len(self._free):
                self._free = np.empty(words if self._given < _FEW_WORDS else max(words, _BLOCK_WORDS))
            taken, self._free = self._free[:words], self._free[words:]
        return taken.view(dtype)[:size]


def lists_as_ranked(numbering: Numbering, pairs: Pairs) -> ListsPiece:
    starts = pairs.starts()
    return _asking(pairs, starts), Ragged(starts, numbering.indices(pairs.site_labels))


def sorted_lists(numbering: Numbering, pairs: Pairs) -> ListsPiece:
    starts, labels = pairs.starts(), pairs.site_labels
    _sort_lists(starts, labels[:, None])
    return _asking(pairs, starts), Ragged(starts, numbering.indices(labels))


def _asking(pairs: Pairs, starts: np.ndarray) -> np.ndarray:
    return pairs.queries.labels.take(pairs.query_positions.take(starts[:-1]))


def measured_lists(arena: Arena, pairs: Pairs, by_label: bool = False) -> ListsPiece:
    """Lists of labels with their distances, in order of (exact distance, label), or of label."""
    lists = pairs.lists(by_label, arena.empty)
    return _asking(pairs, lists.starts), lists


def joined(
    pieces: list[ListsPiece], m: int, rows: Numbering, columns: Numbering, skips_self: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Measured lists as the starts of m rows, their indices and their distances. It empties `pieces`.

    With `skips_self`, each list loses its own query, which it must hold.
    """
    starts = np.zeros(m + 1, np.intp)
    for asking, lists in pieces:
        starts[1:][rows.indices(asking)] = lists.starts[1:] - lists.starts[:-1] - skips_self
    total = int(starts.cumsum(out=starts)[-1])
    labels, distances = np.empty(total, np.intp), np.empty(total)
    copy = _copy_lists if repays_compiling("lists", _SECONDS_PER_PAIR * total) else as_python(_copy_lists)
    while pieces:
        asking, lists = pieces.pop()
        copy(asking, lists, skips_self, starts.take(rows.indices(asking)), labels, distances)
    return starts, columns.indices(labels), distances


@kernel
def _copy_lists(
    asking: np.ndarray,
    lists: Any,  # a `Ragged` with distances
    skips_self: bool,
    targets: np.ndarray,
    all_labels: np.ndarray,
    all_distances: np.ndarray,
) -> None:
    starts, labels, distances = lists
    for row in range(len(asking)):
        target = targets[row]
        for i in range(unsigned(starts[row]), unsigned(starts[row + 1])):
            if not (skips_self and labels[i] == asking[row]):
                all_labels[unsigned(target)], all_distances[unsigned(target)] = labels[i], distances[i]
                target += 1


def _integer_maker(pieces: list[np.ndarray]) -> Callable[[np.ndarray], list]:
    """A function from indices to a list. If they repeat, sharing one Python integer for each saves time and memory."""
    limit = 1 + max((int(indices.max(initial=0)) for indices in pieces), default=0)
    if sum(indices.size for indices in pieces) < 2 * limit:
        return np.ndarray.tolist
    integers = np.arange(limit).astype(object)
    return lambda indices: integers.take(indices).tolist()


@without_collection()
def gathered(pieces: list[ListsPiece], shape: tuple[int, ...]) -> Any:
    """An object array with a list for each query; for a single query, its list."""
    lists = np.empty(math.prod(shape), object)
    missing = np.ones(len(lists), bool)
    as_integers = _integer_maker([piece.indices for _, piece in pieces])
    for rows, piece in pieces:
        flat, spans = as_integers(piece.indices), pairwise(piece.starts.tolist())
        lists[rows] = np.fromiter([flat[start:stop] for start, stop in spans], object, len(rows))
        missing[rows] = False
    for row in np.flatnonzero(missing).tolist():
        lists[row] = []
    return lists.reshape(shape)[()]


class SortedPairs:
    """The pairs (i, j) of n labels with i < j, in order: by a counting sort on i, and then a sort of each i's few."""

    def __init__(self, n: int) -> None:
        self._starts = np.zeros(n + 2, np.intp)  # until `array` sums them, entry i + 2 is how many pairs i has
        self._arena, self._pieces = Arena(), list[np.ndarray]()

    def add(self, pairs: Pairs) -> None:
        """Only one thread may add."""
        piece = self._arena.empty(2 * len(pairs), np.uint32).reshape(-1, 2)
        positions = pairs.query_positions, pairs.site_positions
        seconds = _SECONDS_PER_PAIR * len(pairs)
        run_kernel(_count_pairs, seconds, pairs.sites.labels, *positions, self._starts[2:], piece)
        self._pieces.append(piece)

    def array(self) -> np.ndarray:
        starts = self._starts.cumsum(out=self._starts)
        found = np.empty((starts[-1], 2), np.intp)
        while self._pieces:
            piece = self._pieces.pop()
            run_kernel(_file_pairs, _SECONDS_PER_PAIR * len(piece), piece, starts[1:], found)
        _sort_lists(starts[:-1], found)
        return found


@kernel
def _count_pairs(labels: np.ndarray, some: np.ndarray, others: np.ndarray, sizes: np.ndarray, out: np.ndarray) -> None:
    """Write the two labels at each two positions, the lesser first, and count the pair for that one."""
    for pair in range(len(some)):
        a, b = labels[unsigned(some[pair])], labels[unsigned(others[pair])]
        out[pair, 0], out[pair, 1] = min(a, b), max(a, b)
        sizes[min(a, b)] += 1


@kernel
def _file_pairs(pairs: np.ndarray, ends: np.ndarray, found: np.ndarray) -> None:
    """Put each pair at the end of its first label's list."""
    for pair in range(len(pairs)):
        i, j = pairs[pair, 0], pairs[pair, 1]
        end = unsigned(ends[i])
        found[end, 0], found[end, 1], ends[i] = i, j, ends[i] + 1


def _sort_lists(starts: np.ndarray, table: np.ndarray) -> None:
    """Sort each list in the last column of a table. No list holds a label twice."""

    def sort_longer(longest: int) -> None:
        for row in np.flatnonzero(np.diff(starts) > longest).tolist():
            table[starts[row] : starts[row + 1], -1].sort()

    def compiled() -> None:
        if _sort_short_lists(starts, table):
            sort_longer(_SHORT)

    seconds = _SECONDS_PER_LIST * min(len(starts), len(table))
    compiled_or_plain(_sort_short_lists, seconds, compiled, lambda: sort_longer(1))


@kernel
def _sort_short_lists(starts: np.ndarray, table: np.ndarray) -> int:
    """A label's place is the number of lesser ones, which lanes count with no branch. Give the number of lists left."""
    labels, places = scratch(_SHORT, np.int64), scratch(_SHORT, np.float64)  # lanes count faster in doubles
    column, left = unsigned(table.shape[1] - 1), 0
    for row in range(len(starts) - 1):
        start, size = unsigned(starts[row]), unsigned(starts[row + 1] - starts[row])
        if size > _SHORT:
            left += 1
            continue
        for i in range(size):
            labels[i] = table[start + i, column]
        for first in range(0, signed(size), PACKET):
            some, place = load_packet(labels, first), spread(0.0)
            for i in range(size):
                place = where(labels[i] < some, place + 1, place)
            store(places, first, place)
        for i in range(size):
            table[start + unsigned(signed(places[i])), column] = labels[i]
    return left


@without_collection()
def pair_set(pairs: np.ndarray) -> set[tuple[int, int]]:
    return set(zip(*_integer_maker([pairs])(pairs.T), strict=True))


@without_collection()
def matrix(pieces: list[ListsPiece], rows: SiteStore, columns: SiteStore, output_type: str) -> Any:
    starts, j, v = joined(pieces, rows.n, rows.numbering, columns.numbering)
    i = np.repeat(np.arange(rows.n), np.diff(starts))
    if output_type == "ndarray":
        return np.rec.fromarrays([i, j, v], dtype=_ENTRY).view(_ENTRY, np.ndarray)
    if output_type == "dict":
        return dict(zip(zip(i.tolist(), j.tolist(), strict=True), v.tolist(), strict=True))
    from scipy import sparse

    build = sparse.coo_matrix if output_type.endswith("matrix") else sparse.coo_array
    return build((v, (i, j)), shape=(rows.n, columns.n)).asformat(output_type[:3])
