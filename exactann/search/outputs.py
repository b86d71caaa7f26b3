"""Decided pairs in the forms that SciPy's methods return. Each form is made piece by piece, and then put together."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from exactann.metrics.pairs import Pairs
from exactann.points.ragged import Ragged
from exactann.search.kdtree.store import SiteStore
from exactann.search.sites import Numbering

MATRIX_TYPES = ("dok_matrix", "coo_matrix", "dok_array", "coo_array", "dict", "ndarray")

_ENTRY = np.dtype([("i", np.intp), ("j", np.intp), ("v", np.float64)])
_LOW_HALF = 2**32 - 1


ListsPiece = tuple[np.ndarray, Ragged]
"""The queries that have any pairs, and the list of each."""


def lists_as_ranked(numbering: Numbering, pairs: Pairs) -> ListsPiece:
    return _lists(pairs, numbering.indices(pairs.site_labels))


def sorted_lists(numbering: Numbering, pairs: Pairs) -> ListsPiece:
    labels = np.sort(_codes(pairs.query_positions, pairs.site_labels)) & _LOW_HALF
    return _lists(pairs, numbering.indices(labels.view(np.int64)))


def _lists(pairs: Pairs, indices: np.ndarray) -> ListsPiece:
    starts = pairs.starts()
    return pairs.queries.labels[pairs.query_positions[starts[:-1]]], Ragged(starts, indices)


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


def _codes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Each pair of 32-bit labels as one integer, which sorts as the pair does."""
    codes = first.astype(np.uint64)
    codes <<= 32
    codes |= second.astype(np.uint32, copy=False)
    return codes


def pair_codes(pairs: Pairs) -> np.ndarray:
    a, b = pairs.queries.labels.take(pairs.query_positions), pairs.sites.labels.take(pairs.site_positions)
    return _codes(np.minimum(a, b), np.maximum(a, b))


def pair_array(pieces: list[np.ndarray]) -> np.ndarray:
    codes = np.concatenate([np.empty(0, np.uint64), *pieces])
    codes.sort()
    found = np.empty((len(codes), 2), np.intp)
    np.right_shift(codes, 32, out=found[:, 0], casting="unsafe")
    np.bitwise_and(codes, _LOW_HALF, out=found[:, 1], casting="unsafe")
    return found


def pair_set(pairs: np.ndarray) -> set[tuple[int, int]]:
    return set(zip(*_integer_maker([pairs])(pairs.T), strict=True))


def entries(pairs: Pairs) -> np.ndarray:
    return np.rec.fromarrays([pairs.query_labels, pairs.site_labels, pairs.distances()], dtype=_ENTRY)


def matrix(pieces: list[np.ndarray], rows: SiteStore, columns: SiteStore, output_type: str) -> Any:
    found = np.concatenate([np.empty(0, _ENTRY), *pieces]).view(_ENTRY, np.ndarray)
    found = found[np.argsort(_codes(found["i"], found["j"]))]
    found["i"], found["j"] = rows.indices_of(found["i"]), columns.indices_of(found["j"])
    if output_type == "ndarray":
        return found
    if output_type == "dict":
        return {(i, j): v for i, j, v in found.tolist()}
    from scipy import sparse

    build = sparse.coo_matrix if output_type.endswith("matrix") else sparse.coo_array
    return build((found["v"], (found["i"], found["j"])), shape=(rows.n, columns.n)).asformat(output_type[:3])
