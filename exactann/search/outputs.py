"""Decided pairs in the forms that SciPy's methods return. Each form is made piece by piece, and then put together."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from exactann.metrics.pairs import Pairs
from exactann.points.ragged import Ragged
from exactann.runtime.jit import as_python, kernel, repays_compiling, scratch, signed, unsigned
from exactann.runtime.simd import PACKET, load_packet, spread, store, where
from exactann.search.kdtree.store import SiteStore
from exactann.search.sites import Numbering

MATRIX_TYPES = ("dok_matrix", "coo_matrix", "dok_array", "coo_array", "dict", "ndarray")

_ENTRY = np.dtype([("i", np.intp), ("j", np.intp), ("v", np.float64)])
_SECONDS_PER_PAIR = 1e-6  # to file one, in Python
_SHORT = 10 * PACKET  # NumPy sorts a longer list faster


ListsPiece = tuple[np.ndarray, Ragged]
"""The queries that have any pairs, and the list of each."""


def lists_as_ranked(numbering: Numbering, pairs: Pairs) -> ListsPiece:
    starts = pairs.starts()
    return _asking(pairs, starts), Ragged(starts, numbering.indices(pairs.site_labels))


def sorted_lists(numbering: Numbering, pairs: Pairs) -> ListsPiece:
    starts, labels = pairs.starts(), pairs.site_labels
    _sort_lists(starts, labels[:, None])
    return _asking(pairs, starts), Ragged(starts, numbering.indices(labels))


def _asking(pairs: Pairs, starts: np.ndarray) -> np.ndarray:
    return pairs.queries.labels.take(pairs.query_positions.take(starts[:-1]))


def measured_lists(pairs: Pairs, by_label: bool = False) -> ListsPiece:
    """Lists of labels with their distances, in order of (exact distance, label), or of label."""
    lists = pairs.lists(by_label)
    return _asking(pairs, lists.starts), lists


def joined(pieces: list[ListsPiece], m: int, rows: Numbering, columns: Numbering, skips_self: bool = False) -> Ragged:
    """Measured lists as m rows of indices. It empties `pieces`. With `skips_self`, each list loses its own query."""
    starts = np.zeros(m + 1, np.intp)
    for asking, lists in pieces:
        starts[1:][rows.indices(asking)] = lists.starts[1:] - lists.starts[:-1] - skips_self
    total = int(starts.cumsum(out=starts)[-1])
    labels, distances = np.empty(total, np.intp), np.empty(total)
    copy = _copy_lists if _is_compiled(total) else as_python(_copy_lists)
    while pieces:
        asking, lists = pieces.pop()
        copy(asking, *lists, skips_self, starts.take(rows.indices(asking)), labels, distances)
    return Ragged(starts, columns.indices(labels), distances)


@kernel
def _copy_lists(
    asking: np.ndarray,
    starts: np.ndarray,
    labels: np.ndarray,
    distances: np.ndarray,
    skips_self: bool,
    targets: np.ndarray,
    all_labels: np.ndarray,
    all_distances: np.ndarray,
) -> None:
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


def pair_labels(pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
    return pairs.queries.labels.take(pairs.query_positions), pairs.sites.labels.take(pairs.site_positions)


def pair_array(pieces: list[tuple[np.ndarray, np.ndarray]], n: int) -> np.ndarray:
    """The pairs (i, j) with i < j, in order: by a counting sort on i, and then by a sort of each i's few."""
    total = sum(len(some) for some, _ in pieces)
    found, starts = np.empty((total, 2), np.intp), np.zeros(n + 2, np.intp)
    file_pairs = _file_pairs if _is_compiled(total) else as_python(_file_pairs)
    for piece in pieces:
        file_pairs(*piece, starts[2:], found[:0])
    starts.cumsum(out=starts)
    while pieces:
        file_pairs(*pieces.pop(), starts[1:], found)
    _sort_lists(starts[:-1], found)
    return found


@kernel
def _file_pairs(some: np.ndarray, others: np.ndarray, ends: np.ndarray, found: np.ndarray) -> None:
    """Put each pair at the end of its lesser label's list. If `found` is empty, only move the ends."""
    for pair in range(len(some)):
        i, j = min(some[pair], others[pair]), max(some[pair], others[pair])
        end = unsigned(ends[i])
        ends[i] += 1
        if len(found):
            found[end, 0], found[end, 1] = i, j


def _sort_lists(starts: np.ndarray, table: np.ndarray) -> None:
    """Sort each list in the last column of a table. No list holds a label twice."""
    longest = _SHORT if _is_compiled(len(table)) else 1
    if longest == 1 or _sort_short_lists(starts, table):
        for row in np.flatnonzero(np.diff(starts) > longest).tolist():
            table[starts[row] : starts[row + 1], -1].sort()


@kernel
def _sort_short_lists(starts: np.ndarray, table: np.ndarray) -> int:
    """A label's place is the number of lesser ones, which lanes count with no branch. Give the number of lists left."""
    labels, places = scratch(_SHORT, np.int64), scratch(_SHORT, np.int64)
    column, left = unsigned(table.shape[1] - 1), 0
    for row in range(len(starts) - 1):
        start, size = unsigned(starts[row]), unsigned(starts[row + 1] - starts[row])
        if size > _SHORT:
            left += 1
            continue
        for i in range(size):
            labels[i] = table[start + i, column]
        for first in range(0, signed(size), PACKET):
            some, place = load_packet(labels, first), spread(0)
            for i in range(size):
                place = where(labels[i] < some, place + 1, place)
            store(places, first, place)
        for i in range(size):
            table[start + unsigned(places[i]), column] = labels[i]
    return left


def _is_compiled(pairs: int) -> bool:
    return repays_compiling("outputs", _SECONDS_PER_PAIR * pairs)


def pair_set(pairs: np.ndarray) -> set[tuple[int, int]]:
    return set(zip(*_integer_maker([pairs])(pairs.T), strict=True))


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
