"""Sets of exactly tied points, under any metric, and the rule that a tie goes to the lower index."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from exactann.search.knn import knn
from exactann.testing.spaces import Space


class TiedSet(NamedTuple):
    members: np.ndarray  # all the points at one exact distance from a query, in order of index
    distance: float  # rounded up


def tied_sets(points: np.ndarray, queries: np.ndarray, k: int, space: Space) -> Iterator[list[TiedSet]]:
    """For each query, the sets that hold its k nearest points, nearest first. The last set is whole.

    `knn` orders by (exact distance, index). So two points are tied just if they swap when the points are reversed.
    """
    n = len(points)
    k = min(k, n)
    depth = min(n, 2 * k + 8)
    while True:
        distances, forward = knn(points, queries, depth, workers=1, **space.options)
        if depth == n or (distances[:, -1] != distances[:, k - 1]).all():
            break
        depth = min(n, 8 * depth)
    backward = n - 1 - knn(points[::-1], queries, depth, workers=1, **space.options)[1]
    for row, order in enumerate(forward):
        rank_backward = np.full(n, depth)
        rank_backward[backward[row]] = np.arange(depth)
        starts = [0, *(1 + np.flatnonzero(np.diff(rank_backward[order]) >= 0)).tolist()]
        spans = zip(starts, [*starts[1:], depth], strict=True)
        yield [TiedSet(order[start:stop], float(distances[row, start])) for start, stop in spans if start < k]


def broken_tie(
    points: np.ndarray, queries: np.ndarray, table: np.ndarray, tolerance: str | None, space: Space
) -> str | None:
    """Words for the first tie that went to the higher index, in a table of neighbours that is otherwise right."""
    k = min(table.shape[1], len(points))
    table = table[:, :k]
    rows = np.flatnonzero((table != knn(points, queries, k, workers=1, **space.options)[1]).any(axis=1))
    if not len(rows):
        return None
    for row, sets in zip(rows, tied_sets(points, queries[rows], k, space), strict=True):
        rank = np.full(len(points), k)
        rank[table[row]] = np.arange(k)
        for tied in sets:
            if len(tied.members) == 1 or (np.diff(rank[tied.members]) >= 0).all():
                continue
            for group in _computed_ties(points, queries[row], tied, tolerance, space):
                for place in np.flatnonzero(np.diff(rank[group]) < 0):
                    lower, higher = group[place : place + 2]
                    return (
                        f"query {row}, rank {rank[higher]}: wrong side of a tie: returned {higher}, "
                        f"but {lower} is at the same distance, {tied.distance!r}, and has the lower index"
                    )
    return None


def _computed_ties(
    points: np.ndarray, query: np.ndarray, tied: TiedSet, tolerance: str | None, space: Space
) -> Iterator[np.ndarray]:
    """The parts of a tied set that rounding cannot separate: copies, and points whose distances have no rounding."""
    if tolerance is None:
        yield tied.members
        return
    members = points[tied.members]
    yield tied.members[_is_unrounded(members, query, tied.distance, np.finfo(tolerance), space)]
    _, place, counts = np.unique(members, axis=0, return_inverse=True, return_counts=True)
    yield from (tied.members[place.ravel() == copied] for copied in np.flatnonzero(counts > 1))


def _is_unrounded(members: np.ndarray, query: np.ndarray, distance: float, form: np.finfo, space: Space) -> np.ndarray:
    """Whether all coordinates are multiples of a power of two so large that each difference, power and sum is a whole
    number of units, under 2^bits.
    """
    none = np.zeros(len(members), bool)
    if space.power not in (1, 2) or not math.isfinite(distance):
        return none
    power, bits = int(space.power), form.nmant + 1
    sides = space.sides(len(query))
    exponent = math.frexp(distance)[1] - bits // power
    if sides.any():  # a difference is as long as a side before it is wrapped
        exponent = max(exponent, math.frexp(sides.max())[1] + 1 - bits)
    if not form.minexp <= power * exponent <= form.maxexp - bits:
        return none
    if members.dtype.kind != "f" and abs(np.vstack([members, query]).astype(float)).max() >= 2**bits:
        return none
    unit = np.float64(2.0**exponent)
    if np.fmod(query, unit).any() or np.fmod(sides, unit).any():
        return none
    return ~np.fmod(members, unit).any(axis=1)
