"""Whole lists of neighbours, such as balls, measured, sorted and rounded by one kernel.

It is the filter of `Pairs.lists`, and does what the filters of `ranking.py` do in turn, on a *batch* of a few runs that
stays in the first-level cache. Every step but one takes the batch as a whole, so short runs waste no lanes.

That one step proposes an order. A pair's place in its run is the number of pairs that come before it, which lanes count
with no branch, whatever the ties. Then each key is compared with the next, and a pair that is not certainly in order is
moved by insertion. Only those comparisons have to be right.
"""

import math
from typing import NamedTuple

import numpy as np

from exactann.arithmetic.double_double import exactly, order
from exactann.arithmetic.unsure import is_unsure_value
from exactann.metrics.base import CompiledMetric
from exactann.metrics.ranking import PairArrays, insert, load_keys, rank_run, rounded_pair
from exactann.runtime.jit import inline, kernel, unsigned
from exactann.runtime.simd import (
    PACKET,
    Lanes,
    bits_of,
    gather,
    lane_count,
    lesser,
    load_packet,
    load_some,
    mask_of,
    spread,
    store,
    where,
)

_BATCH = 240  # a batch takes runs until it has so many pairs
_LONG = 384  # counting takes quadratic time, so a longer run is left to `rank_run`
_LABEL_BITS = 2**32 - 1
_ALL_BUT_SIGN = 2**63 - 1


class Lists(NamedTuple):
    """Each query's pairs, in order. A list whose order or distances are unsure has NaN as its first distance."""

    labels: np.ndarray  # of the sites
    distances: np.ndarray


class _Batch(NamedTuple):
    """Arrays with an entry for each pair of a batch, and a packet to spare."""

    labels: np.ndarray
    values: np.ndarray  # the rounded distances
    highs: np.ndarray  # the parts of the keys, as integers that rise with them
    lows: np.ndarray
    next_highs: np.ndarray  # those plus 1. Choosing between two vectors is quicker than adding a condition
    next_lows: np.ndarray
    places: np.ndarray  # where each pair goes, as a double for the same reason
    chosen: np.ndarray  # the pair that goes to each place
    placed_keys: np.ndarray  # (3, capacity)
    placed_labels: np.ndarray
    rises: np.ndarray  # by place: 1 if the pair certainly comes after the one before it


@inline
def _as_integer(x: Lanes) -> Lanes:
    """An integer that rises with x, and to which 1 can be added."""
    size = lesser(bits_of(x) & _ALL_BUT_SIGN, _ALL_BUT_SIGN - 1)
    return where(x < 0, 0 - size, size)


@inline
def _measure(dims: tuple, metric: CompiledMetric, pairs: PairArrays, by_label: bool, batch: _Batch) -> int:
    """Fill in the keys, the labels and the values. Give a number that is 0 if every value is sure."""
    count, capacity, unsure = len(pairs.site_positions), pairs.keys.shape[1], 0
    for first in range(0, count, PACKET):
        size = min(PACKET, count - first)
        sites, queries = load_some(pairs.site_positions, first, size), load_some(pairs.query_positions, first, size)
        key = metric.measure(dims, pairs.sites, pairs.queries, sites, queries)
        for part in range(3):
            store(pairs.keys, part * capacity + first, key[part])
        store(batch.labels, first, gather(pairs.site_labels, 0, sites))
    for first in range(0, count, PACKET):
        key = load_keys(pairs.keys, first, PACKET)
        values = metric.round_up(key)
        store(batch.values, first, values)
        unsure |= mask_of(is_unsure_value(values)) & ((1 << min(PACKET, count - first)) - 1)
        if by_label:
            key = exactly(load_packet(batch.labels, first) + 0.0)
            for part in range(3):
                store(pairs.keys, part * capacity + first, key[part])
        high, low = _as_integer(key.high), _as_integer(key.low)
        store(batch.highs, first, high)
        store(batch.lows, first, low)
        store(batch.next_highs, first, high + 1)
        store(batch.next_lows, first, low + 1)
    return unsure


@inline
def _count_places(batch: _Batch, begin: int, end: int, has_near_ties: bool) -> None:
    """Give each pair of a run another place: in order of (high part, low part, label), if there are near ties.

    Otherwise the leading half of the high part and the label, which fit one word, are nearly always enough.
    """
    highs, lows, labels = batch.highs, batch.lows, batch.labels
    for first in range(begin, end, PACKET):
        high, low, label = load_packet(highs, first), load_packet(lows, first), load_packet(labels, first)
        place = spread(begin + 0.0)
        if has_near_ties:
            next_high, next_low = load_packet(batch.next_highs, first), load_packet(batch.next_lows, first)
            for i in range(unsigned(begin), unsigned(end)):
                is_before = lows[i] < where(labels[i] < label, next_low, low)
                place = where(highs[i] < where(is_before, next_high, high), place + 1, place)
        else:
            word = high & ~_LABEL_BITS | label
            for i in range(unsigned(begin), unsigned(end)):
                place = where(highs[i] & ~_LABEL_BITS | labels[i] < word, place + 1, place)
        store(batch.places, first, place)


@inline
def _check_places(pairs: PairArrays, batch: _Batch) -> int:
    """Put the pairs in their places, and count those that do not certainly come after the one before."""
    count, doubts = len(pairs.site_positions), 0
    for i in range(unsigned(count)):
        place = unsigned(int(batch.places[i]))
        batch.chosen[place], batch.placed_labels[place] = i, batch.labels[i]
        for part in range(3):
            batch.placed_keys[part, place] = pairs.keys[part, i]
    for first in range(1, count, PACKET):
        sides = order(load_keys(batch.placed_keys, first, PACKET), load_keys(batch.placed_keys, first - 1, PACKET))
        is_later = load_packet(batch.placed_labels, first) > load_packet(batch.placed_labels, first - 1)
        size = min(PACKET, count - first)
        opens_run = load_some(pairs.query_positions, first, size) != load_some(pairs.query_positions, first - 1, size)
        sides = where(opens_run | ((sides == 0) & is_later), 1, sides)
        store(batch.rises, first, sides)
        doubts += lane_count(mask_of(sides != 1) & ((1 << size) - 1))
    return doubts


@inline
def _mend(metric: CompiledMetric, pairs: PairArrays, batch: _Batch, begin: int, end: int) -> bool:
    """Sort a run that is nearly in order. Return whether every step was sure."""
    has_moved = False  # whether the pair before this one is another than it was compared with
    for i in range(1, end - begin):
        if has_moved or batch.rises[unsigned(begin + i)] != 1:
            slot = insert(metric, pairs, batch.chosen[begin:end], i, i, 1)
            if slot < 0:
                return False
            has_moved = slot < i
    return True


@kernel
def fill_lists(
    dims: tuple, metric: CompiledMetric, every: PairArrays, starts: np.ndarray, by_label: bool, out: Lists
) -> int:
    """Sort each run by (key, label), or by label alone, and count those that are unsure. No pair may be given twice."""
    longest = 0
    for run in range(len(starts) - 1):
        longest = max(longest, starts[run + 1] - starts[run])
    capacity = (_BATCH + longest + 2 * PACKET) & -PACKET
    floats, words = np.zeros((8, capacity), np.float64), np.zeros((8, capacity), np.int64)
    batch = _Batch(
        words[0],
        floats[0],
        words[1],
        words[2],
        words[3],
        words[4],
        floats[1],
        words[5],
        floats[2:5],
        words[6],
        words[7],
    )
    keys, counts = floats[5:], np.empty(2 * longest, np.int64)
    first = unsure = 0
    has_near_ties = False
    while first < len(starts) - 1:
        offset, last = starts[first], first + 1
        is_long = starts[last] - offset > _LONG
        while last < len(starts) - 1 and starts[last] - offset < _BATCH and starts[last + 1] - starts[last] <= _LONG:
            last += 1
        count = starts[last] - offset
        queries, sites = every.query_positions[offset : offset + count], every.site_positions[offset : offset + count]
        pairs = PairArrays(every.sites, every.queries, every.site_labels, queries, sites, keys)
        lacks_values = _measure(dims, metric, pairs, by_label, batch)
        doubts = 0
        while not is_long:
            for run in range(first, last):
                _count_places(batch, starts[run] - offset, starts[run + 1] - offset, has_near_ties)
            doubts = _check_places(pairs, batch)
            if has_near_ties or doubts * PACKET < count:
                break
            has_near_ties = True
        for run in range(first, last if is_long or doubts or lacks_values else first):
            begin, end = starts[run] - offset, starts[run + 1] - offset
            if is_long:
                is_sure = rank_run(metric, pairs, 0, batch.chosen[:count], count, counts)
            else:
                is_sure = _mend(metric, pairs, batch, begin, end)
            for i in range(begin, end if lacks_values else begin):
                batch.values[i] = rounded_pair(metric, pairs, batch.values, i)
                is_sure &= not is_unsure_value(batch.values[i])
            if not is_sure:
                batch.values[batch.chosen[begin]] = math.nan
                unsure += 1
        for i in range(unsigned(count)):
            pair, at = unsigned(batch.chosen[i]), unsigned(offset) + i
            out.labels[at], out.distances[at] = batch.labels[pair], batch.values[pair]
        first = last
    return unsure
