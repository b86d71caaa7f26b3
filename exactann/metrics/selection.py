"""Each query's nearest candidates by (distance, label), in compiled code. A row is right, or is reported unsure."""

import math

import numpy as np

from exactann.arithmetic.errorfree import UNSURE
from exactann.arithmetic.roots import Units, roots_up
from exactann.arithmetic.wide import entry
from exactann.metrics.squares import PARTS, Floats, clearly_less, measure, order, side_by_expansion
from exactann.runtime.jit import inline, kernel, unsigned
from exactann.runtime.lanes import WIDTH, at_most, lane_count, load


@inline
def _presort(row: np.ndarray, squares: np.ndarray, names: np.ndarray, keys: np.ndarray) -> bool:
    """Put a short row nearly in order with no branch, by counting the keys below each; tell whether it is in order.

    A key is the leading bits of the square, then the label, then the lane, so no two are equal.
    """
    begin = row[0]
    for t in range(len(row)):
        high = squares[0, begin + unsigned(t)]
        leading = np.float64(high if high < math.inf else 0.0).view(np.int64) >> 37 << 37
        keys[t] = np.int64(leading | np.int64(names[begin + unsigned(t)]) << 5 | t).view(np.float64)
    lanes = load(keys, 0, len(row), math.inf)
    for t in range(len(row)):
        row[unsigned(lane_count(at_most(lanes, keys[t])) - 1)] = begin + unsigned(t)
    in_order = True
    for t in range(1, len(row)):
        a, b = entry(squares, row[t - 1]), entry(squares, row[t])
        tied = (a[0] == b[0]) & (a[1] == b[1]) & (a[2] + b[2] == 0)  # then the keys went by label
        in_order &= clearly_less(a, b) | tied
    return in_order


@kernel
def select(
    sites: Floats,
    queries: Floats,
    labels: np.ndarray,
    owners: np.ndarray,
    members: np.ndarray,
    squares: np.ndarray,
    k: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Each owner's first k pairs, and the first pair of each owner whose order is unsure."""
    total = len(owners)
    chosen, unsure, names = np.empty(total, np.uintp), np.empty(total, np.intp), np.empty(total, np.uint32)
    keys, parts = np.empty(WIDTH), np.empty(PARTS)
    for i in range(total):
        names[i] = labels[unsigned(members[i])]
    begin = kept = doubts = 0
    while begin < total:
        size = 0
        while begin + size < total and owners[unsigned(begin + size)] == owners[unsigned(begin)]:
            chosen[unsigned(kept + size)] = begin + size
            size += 1
        if size > 1 and not (size <= WIDTH and _presort(chosen[kept : kept + size], squares, names, keys)):
            row = chosen[kept : kept + size]
            unsure[doubts] = begin
            doubts += not _sort(sites, queries, owners[begin], members, names, squares, row, k, parts)
        kept += min(k, size)
        begin += size
    return chosen[:kept].view(np.intp), unsure[:doubts]


@inline
def _sort(
    sites: Floats,
    queries: Floats,
    query: int,
    members: np.ndarray,
    names: np.ndarray,
    squares: np.ndarray,
    row: np.ndarray,
    k: int,
    parts: np.ndarray,
) -> bool:
    """Shellsort, whose last pass lets go of whatever falls past the k-th place. Tell whether every step was sure."""
    sure, stride = True, 1
    while k > WIDTH and 9 * stride < len(row):
        stride = 3 * stride + 1
    while stride:
        for i in range(stride, len(row)):
            a, slot = row[i], i if stride > 1 else min(i, k)
            while slot >= stride:
                b = row[unsigned(slot - stride)]
                side = order(entry(squares, a), entry(squares, b))
                if side == UNSURE and members[a] != members[b]:
                    side = side_by_expansion(sites, queries, query, members[a], members[b], parts)
                    sure &= side != UNSURE
                if side > 0 or (side == 0 and names[a] >= names[b]):
                    break
                row[unsigned(slot)] = b
                slot -= stride
            row[unsigned(slot)] = a
        stride //= 3
    return sure


@kernel
def settle(
    sites: Floats,
    queries: Floats,
    labels: tuple[np.ndarray, np.ndarray],
    owners: np.ndarray,
    members: np.ndarray,
    units: Units,
    answer: tuple[np.ndarray, np.ndarray],
) -> np.ndarray:
    """Measure, select and round in one call, filling the owners' rows of `answer`; give the owners left unsure."""
    (site_labels, query_labels), (distances, indices) = labels, answer
    squares = measure(sites, queries, owners, members)
    chosen, unsure = select(sites, queries, site_labels, owners, members, squares, indices.shape[1])
    roots, _ = roots_up(squares, units)
    left = np.empty(len(unsure) + len(chosen), np.intp)
    for i in range(len(unsure)):
        left[i] = owners[unsure[i]]
    doubts, previous, rank = len(unsure), -1, 0
    for pair in chosen.view(np.uintp):
        owner = owners[pair]
        rank, previous = (rank + 1) * (owner == previous), owner
        place = query_labels[unsigned(owner)], unsigned(rank)
        distances[place], indices[place] = roots[pair], site_labels[unsigned(members[pair])]
        if math.isnan(roots[pair]):
            left[doubts] = owner
            doubts += 1
    return left[:doubts]
