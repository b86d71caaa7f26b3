"""Whole lists of neighbours, such as balls, measured, sorted and rounded by one kernel: the filter of `Pairs.lists`.

It takes a *batch* of a few runs at a time, which stays in the first-level cache. Every step but one takes the batch as
a whole, so short runs waste no lanes. That one step sorts: a pair's place in its run is the number of pairs that come
before it, which lanes count with no branch. The order that is counted is certain in one of two ways.

* Pairs are first counted by one word, of their keys' leading bits and their labels. If a run's rounded distances then
  rise, it is in order.
* Once a batch has shown many ties, as a grid or a crystal does, pairs are counted by their exact squared distances from
  `fixed_point.py`, and then their labels.

Any other run, and any long one, is sorted by `ranking.rank_run`.
"""

import math
from typing import NamedTuple

import numpy as np

from exactann.arithmetic.double_double import DoubleDouble, exactly
from exactann.arithmetic.unsure import is_unsure_value
from exactann.metrics.base import CompiledMetric
from exactann.metrics.fixed_point import as_key, exact_square, step_for
from exactann.metrics.ranking import PairArrays, load_keys, rank_run, rounded_pair
from exactann.runtime.jit import inline, kernel, unsigned
from exactann.runtime.simd import (
    PACKET,
    Lanes,
    bits_of,
    gather,
    greater,
    greatest,
    lane_count,
    load_packet,
    load_some,
    mask_of,
    spread,
    store,
    where,
)

_BATCH = 240  # a batch takes runs until it has so many pairs
_LONG = 384  # counting takes quadratic time, so a longer run is not counted
_MANY_TIES = 32  # a batch has many if one pair in so many has the rounded distance of the one before
_INTEGERS = 2.0**52  # this plus an integer has that integer as its lowest bits
_LABEL_BITS = 2**32 - 1


class Lists(NamedTuple):
    """Each query's pairs, in order. A list whose order or distances are unsure has NaN as its first distance."""

    labels: np.ndarray  # of the sites
    distances: np.ndarray


class _Batch(NamedTuple):
    """Arrays with an entry for each pair of a batch, and a packet to spare."""

    labels: np.ndarray
    words: np.ndarray  # the leading half of the rounded distance, or an exact lower word; and then the label
    exact: np.ndarray  # four rows: an exact square's upper and lower words, and then each plus 1
    earlier: np.ndarray  # how many pairs of earlier packets come before each; 0 between runs
    chosen: np.ndarray  # the pair that goes to each place
    values: np.ndarray  # the rounded distances
    places: np.ndarray  # where each pair goes, plus _INTEGERS. Lanes count faster in doubles


@inline
def _packet(pairs: PairArrays, first: int) -> tuple[Lanes, Lanes, int]:
    """The sites and the queries of some pairs, and the mask of the lanes that hold one."""
    size = min(PACKET, len(pairs.site_positions) - first)
    return load_some(pairs.site_positions, first, size), load_some(pairs.query_positions, first, size), (1 << size) - 1


@inline
def _store_key(pairs: PairArrays, first: int, key: DoubleDouble) -> None:
    for part in range(3):
        store(pairs.keys, part * pairs.keys.shape[1] + first, key[part])


@inline
def _measure(dims: tuple, metric: CompiledMetric, pairs: PairArrays) -> float:
    """Fill in the keys. Give the greatest high part of any whole packet."""
    most = spread(0.0)
    for first in range(0, len(pairs.site_positions), PACKET):
        sites, queries, _ = _packet(pairs, first)
        key = metric.measure(dims, pairs.sites, pairs.queries, sites, queries)
        _store_key(pairs, first, key)
        most = greater(key.high, most) if first + PACKET <= len(pairs.site_positions) else most
    return greatest(most)


@inline
def _measure_exactly(halves: np.ndarray, step: float, pairs: PairArrays, exact: np.ndarray) -> bool:
    """Fill in the keys and the exact squares. Tell whether every pair fits."""
    for first in range(0, len(pairs.site_positions), PACKET):
        sites, queries, used = _packet(pairs, first)
        square = exact_square(halves, pairs.sites, pairs.queries, sites, queries, step)
        if used & ~mask_of(square.fits):
            return False
        _store_key(pairs, first, as_key(square, step))
        for row, word in enumerate((square.upper, square.lower, square.upper + 1, square.lower + 1)):
            store(exact, row * exact.shape[1] + first, word)
    return True


@inline
def _round(metric: CompiledMetric, pairs: PairArrays, by_label: bool, batch: _Batch) -> int:
    """Fill in the labels, the values and the words. Give a number that is 0 if every value is sure."""
    unsure = 0
    for first in range(0, len(pairs.site_positions), PACKET):
        sites, _, used = _packet(pairs, first)
        labels, values = gather(pairs.site_labels, 0, sites), metric.round_up(load_keys(pairs.keys, first, PACKET))
        store(batch.labels, first, labels)
        store(batch.values, first, values)
        store(batch.words, first, bits_of(values) & (0 if by_label else ~_LABEL_BITS) | labels)
        unsure |= mask_of(is_unsure_value(values)) & used
        if by_label:  # for `rank_run`
            _store_key(pairs, first, exactly(labels + 0.0))
    return unsure


@inline
def _merge_labels(pairs: PairArrays, batch: _Batch, label_bits: int) -> bool:
    """Make one word of each exact square's lower word and its label. Tell whether all have the bits to spare."""
    clashes = 0
    for first in range(0, len(pairs.site_positions), PACKET):
        lower = (load_packet(batch.exact, batch.exact.shape[1] + first) - 2**59) * 16  # it spans all 64 bits
        labels = load_packet(batch.labels, first)
        store(batch.words, first, lower | labels)
        clashes |= mask_of((lower & label_bits != 0) | (labels > label_bits)) & _packet(pairs, first)[2]
    return not clashes


@inline
def _count_places(batch: _Batch, begin: int, end: int, is_exact: bool, are_merged: bool) -> None:
    """Give each pair of a run another place.

    A packet meets its own pairs and the later ones, and what it tells a later one is kept in `batch.earlier`.
    """
    exact, labels, words, row = batch.exact, batch.labels, batch.words, batch.exact.shape[1]
    for first in range(begin, end, PACKET):
        place = load_packet(batch.earlier, first) + (_INTEGERS + begin)
        if are_merged:  # where the later words are less, a word may be equal: that is, less than the other plus 1
            upper, next_upper = load_packet(exact, first), load_packet(exact, 2 * row + first)
            word = load_packet(words, first)
            for i in range(unsigned(first), unsigned(end)):
                is_before = exact[0, i] < where(words[i] < word, next_upper, upper)
                place = where(is_before, place + 1, place)
                batch.earlier[i] += PACKET - lane_count(mask_of(is_before))
        elif is_exact:
            upper, lower, label = load_packet(exact, first), load_packet(exact, row + first), load_packet(labels, first)
            next_upper, next_lower = load_packet(exact, 2 * row + first), load_packet(exact, 3 * row + first)
            for i in range(unsigned(first), unsigned(end)):
                is_before = exact[1, i] < where(labels[i] < label, next_lower, lower)
                is_before = exact[0, i] < where(is_before, next_upper, upper)
                place = where(is_before, place + 1, place)
                batch.earlier[i] += PACKET - lane_count(mask_of(is_before))
        else:
            word = load_packet(words, first)
            for i in range(unsigned(first), unsigned(end)):
                is_before = words[i] < word
                place = where(is_before, place + 1, place)
                batch.earlier[i] += PACKET - lane_count(mask_of(is_before))
        store(batch.places, first, place)
        store(batch.earlier, first, spread(0))


@inline
def _write(batch: _Batch, count: int, out: Lists) -> None:
    labels, values, places, chosen = batch.labels, batch.values, batch.places, batch.chosen
    for i in range(unsigned(count)):
        place = unsigned(bits_of(places[i]) & _LABEL_BITS)
        chosen[place], out.labels[place], out.distances[place] = i, labels[i], values[i]


@inline
def _count_doubts(queries: np.ndarray, distances: np.ndarray, begin: int, end: int) -> int:
    """How many distances are not greater than the one before them in their run."""
    doubts = 0
    for first in range(begin + 1, end, PACKET):
        size = min(PACKET, end - first)
        rises = load_some(distances, first, size) > load_some(distances, first - 1, size)
        opens_run = load_some(queries, first, size) != load_some(queries, first - 1, size)
        doubts += size - lane_count(mask_of(rises | opens_run))
    return doubts


@kernel
def fill_lists(
    dims: tuple,
    metric: CompiledMetric,
    halves: np.ndarray,
    every: PairArrays,
    starts: np.ndarray,
    by_label: bool,
    out: Lists,
) -> None:
    """Sort each run by (key, label), or by label alone.

    No pair may be given twice, and values must rise with keys. `halves` comes from `halves_for`.
    """
    runs, longest = len(starts) - 1, 0
    for run in range(runs):
        longest = max(longest, starts[run + 1] - starts[run])
    capacity = (_BATCH + longest + 2 * PACKET) & -PACKET
    floats, integers = np.empty((5, capacity), np.float64), np.empty((8, capacity), np.int64)
    batch = _Batch(integers[0], integers[1], integers[2:6], integers[6], integers[7], floats[0], floats[1])
    counts = np.empty(2 * longest, np.int64)
    for i in range(capacity):
        batch.earlier[i] = 0
    may_be_exact = len(halves) > 0 and every.sites.rest.size + every.queries.rest.size == 0
    label_bits = (1 << math.frexp(float(len(every.site_labels)))[1]) - 1
    first, has_ties, step = 0, False, 1.0
    while first < runs:
        offset, last = starts[first], first + 1
        is_long = starts[last] - offset > _LONG
        while last < runs and starts[last] - offset < _BATCH and starts[last + 1] - starts[last] <= _LONG:
            last += 1
        count = starts[last] - offset
        queries, sites = every.query_positions[offset : offset + count], every.site_positions[offset : offset + count]
        pairs = PairArrays(every.sites, every.queries, every.site_labels, queries, sites, floats[2:])
        is_exact = has_ties and _measure_exactly(halves, step, pairs, batch.exact)
        if not is_exact:
            step = step_for(_measure(dims, metric, pairs))
        lacks_values = _round(metric, pairs, by_label, batch)
        some, doubts = Lists(out.labels[offset:], out.distances[offset:]), 0
        if not is_long:
            are_merged = is_exact and _merge_labels(pairs, batch, label_bits)
            for run in range(first, last):
                _count_places(batch, starts[run] - offset, starts[run + 1] - offset, is_exact, are_merged)
            _write(batch, count, some)
            doubts = 0 if is_exact or by_label else _count_doubts(queries, some.distances, 0, count)
        if doubts * _MANY_TIES > count and may_be_exact and not has_ties:
            has_ties = True
            continue
        for run in range(first, last if is_long or doubts or lacks_values else first):
            begin, end, is_sure = starts[run] - offset, starts[run + 1] - offset, True
            if is_long or (doubts and _count_doubts(queries, some.distances, begin, end)):
                is_sure = rank_run(metric, pairs, begin, batch.chosen[begin:end], end - begin, counts)
            for place in range(unsigned(begin), unsigned(end if is_sure else begin)):
                i = unsigned(batch.chosen[place])
                some.labels[place] = batch.labels[i]
                some.distances[place] = rounded_pair(metric, pairs, batch.values, i)
                is_sure &= not is_unsure_value(some.distances[place])
            if not is_sure:
                some.distances[begin] = math.nan
        first = last
