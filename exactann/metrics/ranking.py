"""The compiled filters of `Pairs`, for any metric: measure pairs, sort them by (key, label), and round the keys.

Two pairs are compared by their double-double keys. If those cannot tell, copies of a site tie, and other sites are left
to the metric's `compare_sites`. Each result is certain or is unsure, and `pairs.py` settles the unsure ones by exact
keys. The kd-tree's own kernels merge in the same parts.

The pairs of one query are adjacent, and are called a *run*. A run is sorted in two steps. A counting sort on the high
parts puts it nearly in order, with no comparison. Then Shell's sort compares keys, and so is all that has to be right.
"""

from typing import NamedTuple

import numpy as np

from exactann.arithmetic.double_double import DoubleDouble, are_equal, clearly_less, entry, order
from exactann.arithmetic.unsure import UNSURE, is_unsure_value
from exactann.metrics.base import CompiledMetric, CompiledSpatialMetric
from exactann.points.cloud import Floats
from exactann.runtime.jit import inline, kernel, outline, scratch, unsigned
from exactann.runtime.simd import PACKET, load_some, store, store_some

RANKED = 1
"""The verdict on a run whose first k pairs are certain."""

_FEW_PLACES = 32  # for so small a k, the last pass of the sort is quick enough alone


class PairArrays(NamedTuple):
    """Pair i joins the query at query_positions[i] to the site at site_positions[i], and has the key keys[:, i]."""

    sites: Floats
    queries: Floats
    site_labels: np.ndarray
    query_positions: np.ndarray
    site_positions: np.ndarray
    keys: np.ndarray  # (3, capacity): double-doubles


@inline
def measure_pairs(dims: tuple, metric: CompiledMetric, pairs: PairArrays, count: int) -> None:
    """Fill in the keys of the first `count` pairs."""
    capacity = pairs.keys.shape[1]
    for begin in range(0, count, PACKET):
        size = min(PACKET, count - begin)
        site = load_some(pairs.site_positions, begin, size)
        query = load_some(pairs.query_positions, begin, size)
        key = metric.measure(dims, pairs.sites, pairs.queries, site, query)
        for part in range(3):
            store_some(pairs.keys, part * capacity + begin, size, key[part])


@inline
def round_pairs(metric: CompiledMetric, pairs: PairArrays, count: int, values: np.ndarray) -> None:
    """The reported values of the first `count` pairs, or NaN where their keys cannot tell."""
    for begin in range(0, count, PACKET):
        size = min(PACKET, count - begin)
        store_some(values, begin, size, metric.round_up(load_keys(pairs.keys, begin, size)))


@inline
def load_keys(keys: np.ndarray, begin: int, size: int) -> DoubleDouble:
    """Some columns of a (3, n) array, one to a lane."""
    high, low = load_some(keys, begin, size), load_some(keys, keys.shape[1] + begin, size)
    return DoubleDouble(high, low, load_some(keys, 2 * keys.shape[1] + begin, size))


@inline
def rounded_pair(metric: CompiledMetric, pairs: PairArrays, values: np.ndarray, i: int) -> float:
    """A value of `round_pairs`, with a second try if it is NaN."""
    if not is_unsure_value(values[i]):
        return values[i]
    return metric.round_exactly(pairs.sites, pairs.queries, pairs.site_positions[i], pairs.query_positions[i])


@outline
def break_tie(metric: CompiledMetric, sites: Floats, queries: Floats, query: int, a: int, b: int) -> int:
    """The sign of key(a) − key(b) for two sites whose double-double keys cannot tell it, or UNSURE."""
    for axis in range(len(sites.high)):
        if a != b and not are_equal(sites.coordinate(axis, a), sites.coordinate(axis, b)):
            return metric.compare_sites(sites, queries, query, a, b)
    return 0


@inline
def _compare(metric: CompiledMetric, pairs: PairArrays, a: int, b: int) -> int:
    """The sign of key(a) − key(b) for two pairs of one query, or UNSURE."""
    left, right = entry(pairs.keys, a), entry(pairs.keys, b)
    if clearly_less(right, left):
        return 1
    side = order(left, right)
    if side != UNSURE:
        return side
    query = pairs.query_positions[a]
    return break_tie(metric, pairs.sites, pairs.queries, query, pairs.site_positions[a], pairs.site_positions[b])


@inline
def _distribute(highs: np.ndarray, begin: int, row: np.ndarray, counts: np.ndarray) -> int:
    """Put the pairs from `begin` on nearly in order, by a counting sort into buckets. Return the largest size."""
    size = len(row)
    least = greatest = highs[unsigned(begin)]
    for i in range(size):
        least = min(least, highs[unsigned(begin + i)])
        greatest = max(greatest, highs[unsigned(begin + i)])
        counts[unsigned(2 * i)] = counts[unsigned(2 * i + 1)] = 0
    rate = (2 * size - 1) / (greatest - least)
    for i in range(size):
        counts[_bucket(highs[unsigned(begin + i)], least, rate, size)] += 1
    placed = fullest = 0
    for bucket in range(2 * size):
        count = counts[unsigned(bucket)]
        counts[unsigned(bucket)] = placed
        placed += count
        fullest = max(fullest, count)
    for i in range(size):
        bucket = _bucket(highs[unsigned(begin + i)], least, rate, size)
        row[unsigned(counts[bucket])] = begin + i
        counts[bucket] += 1
    return fullest


@inline
def _bucket(high: float, least: float, rate: float, size: int) -> int:
    place = (high - least) * rate
    return unsigned(int(place if 0 <= place < 2 * size else 0.0))


@inline
def rank_run(
    metric: CompiledMetric, pairs: PairArrays, begin: int, row: np.ndarray, k: int, counts: np.ndarray
) -> bool:
    """Put the first k of one query's pairs at the front of `row`, in order. Return whether every step was sure.

    There are len(row) pairs from `begin` on, and `counts` is twice as long. The last pass of the sort drops
    whatever falls past the k-th place.
    """
    if len(row) == 1:
        row[0] = begin
        return True
    fullest = _distribute(pairs.keys[0], begin, row, counts)
    stride = 1
    while k > _FEW_PLACES and 9 * stride < fullest:
        stride = 3 * stride + 1
    while stride:
        for i in range(stride, len(row)):
            a = row[unsigned(i)]
            slot = i if stride > 1 else min(i, k)
            while slot >= stride:
                b = row[unsigned(slot - stride)]
                side = _compare(metric, pairs, a, b)
                if side == UNSURE:
                    return False
                if side > 0 or (side == 0 and _label(pairs, a) >= _label(pairs, b)):
                    break
                row[unsigned(slot)] = b
                slot -= stride
            row[unsigned(slot)] = a
        stride //= 3
    return True


@inline
def _label(pairs: PairArrays, i: int) -> int:
    return pairs.site_labels[unsigned(pairs.site_positions[i])]


@kernel
def measure(dims: tuple, metric: CompiledMetric, pairs: PairArrays) -> None:
    measure_pairs(dims, metric, pairs, len(pairs.site_positions))


@kernel
def round_up(metric: CompiledMetric, pairs: PairArrays, values: np.ndarray) -> None:
    round_pairs(metric, pairs, len(values), values)
    for i in range(len(values)):
        values[i] = rounded_pair(metric, pairs, values, i)


@kernel
def rank(
    metric: CompiledMetric,
    pairs: PairArrays,
    starts: np.ndarray,
    k: int,
    chosen: np.ndarray,
    counts: np.ndarray,
    verdicts: np.ndarray,
) -> None:
    """Write the first k pairs of each run into `chosen`, end to end. The verdict on each run is RANKED or UNSURE."""
    kept = 0
    for run in range(len(verdicts)):
        size = starts[run + 1] - starts[run]
        is_sure = rank_run(metric, pairs, starts[run], chosen[kept : kept + size], k, counts)
        verdicts[run] = RANKED if is_sure else UNSURE
        kept += min(k, size)


@kernel
def compare(metric: CompiledMetric, pairs: PairArrays, left: np.ndarray, right: np.ndarray, signs: np.ndarray) -> None:
    for i in range(len(signs)):
        signs[i] = _compare(metric, pairs, left[i], right[i])


@kernel
def compare_lengths(
    metric: CompiledSpatialMetric, pairs: PairArrays, lengths: Floats, which: np.ndarray, signs: np.ndarray
) -> None:
    """The signs of pair i's distance minus the length at position which[i]."""
    sides = scratch(PACKET, np.int64)
    for begin in range(0, len(signs), PACKET):
        size = min(PACKET, len(signs) - begin)
        limits = metric.key_of(lengths.coordinate(0, load_some(which, begin, size)))
        store(sides, 0, order(load_keys(pairs.keys, begin, size), limits))
        for i in range(begin, begin + size):
            signs[i] = sides[i - begin]
            if signs[i] == UNSURE:
                site, query, length = pairs.site_positions[i], pairs.query_positions[i], lengths.coordinate(0, which[i])
                signs[i] = metric.compare_length(pairs.sites, pairs.queries, site, query, length)
