"""Whole lists of neighbours, such as balls, measured, sorted and rounded by one kernel.

It is the filter of `Pairs.lists`, and does what the filters of `ranking.py` do in turn, on a *batch* of a few runs that
stays in the first-level cache. Every step but one takes the batch as a whole, so short runs waste no lanes.

That one step proposes an order. A pair's place in its run is the number of pairs that come before it, which lanes count
with no branch, whatever the ties. Then each key is compared with the next, and a pair that is not certainly in order is
moved by insertion. Where there are near ties and `fixed_point.py` can measure the pairs exactly, the order that is
counted is exact already.
"""

import math
from typing import NamedTuple

import numpy as np

from exactann.arithmetic.double_double import DoubleDouble, entry, exactly, order
from exactann.arithmetic.unsure import is_unsure_value
from exactann.metrics.base import CompiledMetric
from exactann.metrics.fixed_point import as_key, exact_square, step_for
from exactann.metrics.ranking import PairArrays, insert, load_keys, rank_run, rounded_pair
from exactann.runtime.jit import inline, kernel, unsigned
from exactann.runtime.simd import (
    PACKET,
    Lanes,
    bits_of,
    gather,
    greater,
    greatest,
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
_INTEGERS = 2.0**52  # this plus an integer has that integer as its lowest bits
_LABEL_BITS = 2**32 - 1
_ALL_BUT_SIGN = 2**63 - 1


class Lists(NamedTuple):
    """Each query's pairs, in order. A list whose order or distances are unsure has NaN as its first distance."""

    labels: np.ndarray  # of the sites
    distances: np.ndarray


class _Batch(NamedTuple):
    """Arrays with an entry for each pair of a batch, and a packet to spare."""

    labels: np.ndarray
    highs: np.ndarray  # a key as two integers, its high and its low word, which rise with it
    lows: np.ndarray
    next_highs: np.ndarray  # those plus 1. Choosing between two vectors is quicker than adding a condition
    next_lows: np.ndarray
    words: np.ndarray  # the leading half of the high word, and then the label
    earlier: np.ndarray  # how many pairs of earlier packets come before each; 0 between runs
    chosen: np.ndarray  # the pair that goes to each place
    placed_labels: np.ndarray
    rises: np.ndarray  # by place: 1 if the pair certainly comes after the one before it
    values: np.ndarray  # the rounded distances
    places: np.ndarray  # where each pair goes, plus _INTEGERS. Lanes count faster in doubles
    placed_keys: np.ndarray  # (3, capacity)


@inline
def _as_integer(x: Lanes) -> Lanes:
    """An integer that rises with x, and to which 1 can be added."""
    size = lesser(bits_of(x) & _ALL_BUT_SIGN, _ALL_BUT_SIGN - 1)
    return where(x < 0, 0 - size, size)


@inline
def _packet(pairs: PairArrays, first: int) -> tuple[Lanes, Lanes, int]:
    """The sites and the queries of some pairs, and the mask of the lanes that hold one."""
    size = min(PACKET, len(pairs.site_positions) - first)
    return load_some(pairs.site_positions, first, size), load_some(pairs.query_positions, first, size), (1 << size) - 1


@inline
def _store_key(pairs: PairArrays, batch: _Batch, first: int, key: DoubleDouble, high: Lanes, low: Lanes) -> None:
    for part in range(3):
        store(pairs.keys, part * pairs.keys.shape[1] + first, key[part])
    store(batch.highs, first, high)
    store(batch.lows, first, low)
    store(batch.next_highs, first, high + 1)
    store(batch.next_lows, first, low + 1)


@inline
def _measure(dims: tuple, metric: CompiledMetric, pairs: PairArrays, batch: _Batch) -> float:
    """Fill in the keys. Give about the greatest."""
    most = spread(0.0)
    for first in range(0, len(pairs.site_positions), PACKET):
        sites, queries, _ = _packet(pairs, first)
        key = metric.measure(dims, pairs.sites, pairs.queries, sites, queries)
        _store_key(pairs, batch, first, key, _as_integer(key.high), _as_integer(key.low))
        most = greater(key.high, most) if first + PACKET <= len(pairs.site_positions) else most
    return greatest(most)


@inline
def _measure_exactly(halves: np.ndarray, step: float, pairs: PairArrays, batch: _Batch) -> bool:
    """The same in fixed point, so that the words are exact. Tell whether every pair fits."""
    for first in range(0, len(pairs.site_positions), PACKET):
        sites, queries, used = _packet(pairs, first)
        square = exact_square(halves, pairs.sites, pairs.queries, sites, queries, step)
        if used & ~mask_of(square.fits):
            return False
        _store_key(pairs, batch, first, as_key(square, step), square.upper, square.lower)
    return True


@inline
def _round(metric: CompiledMetric, pairs: PairArrays, by_label: bool, batch: _Batch) -> int:
    """Fill in the labels and the values. Give a number that is 0 if every value is sure."""
    unsure = 0
    for first in range(0, len(pairs.site_positions), PACKET):
        sites, _, used = _packet(pairs, first)
        labels, values = gather(pairs.site_labels, 0, sites), metric.round_up(load_keys(pairs.keys, first, PACKET))
        store(batch.labels, first, labels)
        store(batch.values, first, values)
        unsure |= mask_of(is_unsure_value(values)) & used
        if by_label:  # the labels take the keys' place
            _store_key(pairs, batch, first, exactly(labels + 0.0), spread(0), spread(0))
        store(batch.words, first, load_packet(batch.highs, first) & ~_LABEL_BITS | labels)
    return unsure


@inline
def _count_places(batch: _Batch, begin: int, end: int, has_near_ties: bool) -> None:
    """Give each pair of a run another place: in order of (high word, low word, label), if there are near ties.

    Otherwise the leading half of the high word and the label, which fit one word, are nearly always enough. Each
    packet meets its own pairs and the later ones, and what it tells a later one is kept in `batch.earlier`.
    """
    highs, lows, labels, words = batch.highs, batch.lows, batch.labels, batch.words
    for first in range(begin, end, PACKET):
        place = load_packet(batch.earlier, first) + (_INTEGERS + begin)
        if has_near_ties:
            high, low, label = load_packet(highs, first), load_packet(lows, first), load_packet(labels, first)
            next_high, next_low = load_packet(batch.next_highs, first), load_packet(batch.next_lows, first)
            for i in range(unsigned(first), unsigned(end)):
                is_before = lows[i] < where(labels[i] < label, next_low, low)
                is_before = highs[i] < where(is_before, next_high, high)
                place = where(is_before, place + 1, place)
                batch.earlier[i] += PACKET - lane_count(mask_of(is_before))
        else:
            word = load_packet(words, first)
            for i in range(unsigned(first), unsigned(end)):
                place = where(words[i] < word, place + 1, place)
                batch.earlier[i] += PACKET - lane_count(mask_of(words[i] < word))
        store(batch.places, first, place)
        store(batch.earlier, first, spread(0))


@inline
def _opens_run(pairs: PairArrays, first: int, size: int) -> Lanes:
    return load_some(pairs.query_positions, first, size) != load_some(pairs.query_positions, first - 1, size)


@inline
def _write(pairs: PairArrays, batch: _Batch, out: Lists) -> bool:
    """Put the pairs in their places. Tell whether each run's distances rise, which shows that it is in order."""
    count, doubts = len(pairs.site_positions), 0
    for i in range(unsigned(count)):
        place = unsigned(bits_of(batch.places[i]) & _LABEL_BITS)
        batch.chosen[place], out.labels[place], out.distances[place] = i, batch.labels[i], batch.values[i]
    for first in range(1, count, PACKET):
        size = min(PACKET, count - first)
        rises = load_some(out.distances, first, size) > load_some(out.distances, first - 1, size)
        doubts = ~mask_of(rises | _opens_run(pairs, first, size)) & ((1 << size) - 1)
        if doubts:
            break
    return not doubts


@inline
def _check_keys(pairs: PairArrays, batch: _Batch) -> int:
    """Count the pairs that do not certainly come after the one before."""
    count, doubts = len(pairs.site_positions), 0
    highs, lows, errors = batch.placed_keys[0], batch.placed_keys[1], batch.placed_keys[2]
    for place in range(unsigned(count)):
        i = unsigned(batch.chosen[place])
        highs[place], lows[place], errors[place] = entry(pairs.keys, i)
        batch.placed_labels[place] = batch.labels[i]
    for first in range(1, count, PACKET):
        size = min(PACKET, count - first)
        sides = order(load_keys(batch.placed_keys, first, PACKET), load_keys(batch.placed_keys, first - 1, PACKET))
        is_later = load_packet(batch.placed_labels, first) > load_packet(batch.placed_labels, first - 1)
        sides = where(_opens_run(pairs, first, size) | ((sides == 0) & is_later), 1, sides)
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
    dims: tuple,
    metric: CompiledMetric,
    halves: np.ndarray,
    every: PairArrays,
    starts: np.ndarray,
    by_label: bool,
    out: Lists,
) -> int:
    """Sort each run by (key, label), or by label alone, and count those that are unsure. No pair may be given twice.

    `halves` is as in `exact_square`, or is empty if the keys are not those that it gives.
    """
    longest = 0
    for run in range(len(starts) - 1):
        longest = max(longest, starts[run + 1] - starts[run])
    capacity = (_BATCH + longest + 2 * PACKET) & -PACKET
    x, n = np.zeros((8, capacity), np.float64), np.zeros((10, capacity), np.int64)
    batch = _Batch(n[0], n[1], n[2], n[3], n[4], n[5], n[6], n[7], n[8], n[9], x[0], x[1], x[2:5])
    keys, counts = x[5:], np.empty(2 * longest, np.int64)
    first = unsure = 0
    has_near_ties, step = False, 1.0
    while first < len(starts) - 1:
        offset, last = starts[first], first + 1
        is_long = starts[last] - offset > _LONG
        while last < len(starts) - 1 and starts[last] - offset < _BATCH and starts[last + 1] - starts[last] <= _LONG:
            last += 1
        count = starts[last] - offset
        queries, sites = every.query_positions[offset : offset + count], every.site_positions[offset : offset + count]
        pairs = PairArrays(every.sites, every.queries, every.site_labels, queries, sites, keys)
        is_exact = has_near_ties and len(halves) > 0 and _measure_exactly(halves, step, pairs, batch)
        if not is_exact:
            step = step_for(_measure(dims, metric, pairs, batch))
        lacks_values = _round(metric, pairs, by_label, batch)
        some, doubts = Lists(out.labels[offset:], out.distances[offset:]), 0
        while not is_long:
            for run in range(first, last):
                _count_places(batch, starts[run] - offset, starts[run + 1] - offset, has_near_ties)
            if _write(pairs, batch, some) or is_exact or by_label:
                doubts = 0
                break
            doubts = _check_keys(pairs, batch)
            if has_near_ties or doubts * PACKET < count:
                break
            has_near_ties = True
        for run in range(first, last if is_long or doubts or lacks_values else first):
            begin, end = starts[run] - offset, starts[run + 1] - offset
            if is_long:
                is_sure = rank_run(metric, pairs, 0, batch.chosen[:count], count, counts)
            else:
                is_sure = not doubts or _mend(metric, pairs, batch, begin, end)
            for place in range(unsigned(begin), unsigned(end)):
                i = unsigned(batch.chosen[place])
                some.labels[place], some.distances[place] = (
                    batch.labels[i],
                    rounded_pair(metric, pairs, batch.values, i),
                )
                is_sure &= not is_unsure_value(some.distances[place])
            if not is_sure:
                some.distances[begin] = math.nan
                unsure += 1
        first = last
    return unsure
