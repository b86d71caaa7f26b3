"""Indices as libraries return them, brought to int64 with none changed but an unsigned −1, and matched to the truth."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from exactann.oracle.kinds import MISSING, NEIGHBOUR, OUT_OF_RANGE, QUERY_ITSELF, REPEATED, RIGHT, SKIPPED_POINT
from exactann.points.convert import unmasked
from exactann.points.ragged import Ragged, starts_of
from exactann.runtime.jit import inline, kernel, unsigned

# What `match` says of an index that is not in the true answer; and by minus that, the kind of fault that it suggests.
OUTSIDER, REPEAT, STRAY, PADDING, ITSELF, SKIPPED = -1, -2, -3, -4, -5, -6
KIND_OF_PLACE = np.array([RIGHT, NEIGHBOUR, REPEATED, OUT_OF_RANGE, MISSING, QUERY_ITSELF, SKIPPED_POINT], np.int8)

LAST_UINT32 = 2**32 - 1


class Matched(NamedTuple):
    places: np.ndarray  # for each returned index, its rank in its true list, or why it has none
    omitted: np.ndarray  # for each true index, whether it was left out


def as_table(indices: Any, shape: tuple[int, ...]) -> np.ndarray:
    """(m, k) indices for queries of that shape. The axis of ranks may be absent, and short rows are padded."""
    m, indices = math.prod(shape), unmasked(indices, "indices")
    if len(shape) == 1 and _is_ragged(indices):
        lists = as_lists(indices, shape)
        return lists.padded(lists.indices, -1)
    table = as_integers(np.asarray(indices))
    if table.shape[: len(shape)] != shape or table.ndim > max(len(shape) + 1, 2 * (table.shape[:1] == (1,))):
        raise ValueError(f"indices of shape {table.shape} do not match queries of shape {shape}")
    return np.ascontiguousarray(table.reshape(m, math.prod(table.shape[len(shape) :])))


def as_lists(results: Any, shape: tuple[int, ...]) -> Ragged:
    """From one list of indices for each query."""
    results = unmasked(results, "results")
    try:
        lists = list(results) if shape else [results]
        for _ in shape[1:]:
            lists = list(itertools.chain.from_iterable(lists))
        starts = starts_of(np.fromiter(map(len, lists), np.int64, len(lists)))
    except TypeError:
        raise ValueError("the results must hold a list of indices for each query") from None
    if len(lists) != math.prod(shape):
        raise ValueError(f"the results hold {len(lists):,} lists, but there are {math.prod(shape):,} queries")
    if starts[-1] and all(isinstance(row, np.ndarray) for row in lists):
        flat = np.concatenate([row for row in lists if len(row)])
    else:
        flat = np.array(list(itertools.chain.from_iterable(lists)))
    if flat.ndim != 1:
        raise ValueError("the results must hold a flat list of indices for each query")
    return Ragged(starts, as_integers(flat))


def from_starts(starts: Any, indices: Any, m: int) -> Ragged:
    starts, indices = unmasked(starts, "starts"), unmasked(indices, "results")
    starts, flat = as_integers(np.asarray(starts)), as_integers(np.asarray(indices))
    if (
        flat.ndim != 1
        or starts.shape != (m + 1,)
        or starts[0]
        or starts[-1] != len(flat)
        or (np.diff(starts) < 0).any()
    ):
        raise ValueError(f"starts must be {m + 1:,} numbers that rise from 0 to the length of one flat list of indices")
    return Ragged(starts, flat)


def _is_ragged(indices: Any) -> bool:
    if isinstance(indices, np.ndarray) and (indices.dtype != object or indices.ndim != 1):
        return False
    if not isinstance(indices, list | tuple | np.ndarray) or not all(np.iterable(row) for row in indices):
        return False
    return len(set(map(len, indices))) > 1


def as_integers(array: np.ndarray) -> np.ndarray:
    """A copy, as int64."""
    if array.dtype == object:
        array = np.array(array.tolist())
    if array.size and array.dtype.kind not in "iu":
        raise ValueError(f"indices must be integers, not {array.dtype}")
    return array.astype(np.int64)


@inline
def _slot(names: np.ndarray, size: int, index: int) -> int:
    """Where an index is, or belongs, in an open table whose size is a power of two."""
    mask = unsigned(size - 1)
    slot = (unsigned(index) * unsigned(0x9E3779B97F4A7C15) >> unsigned(32)) & mask
    while names[slot] != index and names[slot] >= 0:
        slot = (slot + unsigned(1)) & mask
    return slot


@kernel
def match(answer: Ragged, truth: Ragged, n: int, selves: np.ndarray, skipped: np.ndarray) -> Matched:
    """`selves` holds the index that each query may not return, or n. `skipped` is a mask of the sites, or empty."""
    places = np.empty(len(answer.indices), np.intp)
    omitted = np.ones(len(truth.indices), np.bool_)
    longest = 1
    for row in range(len(selves)):
        longest = max(longest, answer.starts[row + 1] - answer.starts[row] + truth.starts[row + 1] - truth.starts[row])
    names, ranks = np.empty(6 * longest, np.int64), np.empty(6 * longest, np.intp)  # a hash table, for one row
    for row in range(len(selves)):
        first = truth.starts[row]
        depth = truth.starts[row + 1] - first
        size = 1
        while size < 3 * (answer.starts[row + 1] - answer.starts[row] + depth):
            size *= 2
        for slot in range(size):
            names[slot] = -1
        for rank in range(depth):
            slot = _slot(names, size, truth.indices[first + rank])
            names[slot], ranks[slot] = truth.indices[first + rank], rank
        for cell in range(answer.starts[row], answer.starts[row + 1]):
            index = answer.indices[cell]
            if index < 0 or index >= n:
                places[cell] = PADDING if (index == n) | (index == -1) | (index == LAST_UINT32) else STRAY
            elif index == selves[row]:
                places[cell] = ITSELF
            elif len(skipped) and skipped[index]:
                places[cell] = SKIPPED
            else:
                slot = _slot(names, size, index)
                places[cell] = ranks[slot] if names[slot] == index else OUTSIDER
                names[slot], ranks[slot] = index, REPEAT
                if places[cell] >= 0:
                    omitted[first + places[cell]] = False
    return Matched(places, omitted)
