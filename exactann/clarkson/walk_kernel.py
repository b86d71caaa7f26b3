"""The compiled walk, which `DelaunayWalk` and `ClarksonIndex` share.

A scan bounds the gains of a list's entries in float32, a block at a time. It moves if one entry is certainly a move
and certainly the best, and stops if none can be a move. Otherwise the few entries that the bounds leave in contention
are compared in double-doubles, and then exactly. The queries of a group take turns, one scan each, so that a query's
next record arrives in the cache while the others are scanned.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import INPUT_ERROR_RATE, LEAST_INPUT_ERROR, input_error_at
from exactann.arithmetic.double_double import DoubleDouble, as_double_double, multiply, order
from exactann.arithmetic.errorfree import UNSURE
from exactann.clarkson.formulas import squared_ratio
from exactann.clarkson.packed import (
    ADDRESSES,
    BELOW,
    END,
    GREATEST_SIZE,
    LEAST_LENGTH,
    LENGTHS,
    OFFSETS,
    SITE,
    UNIT_ERROR,
    PackedLists,
    Records,
    ScanConstants,
    distance_bounds,
    gain_bounds,
    needed_gain,
)
from exactann.clarkson.start_grid import StartGrid, cell_of
from exactann.metrics.answer import Answer
from exactann.metrics.euclidean import Squares
from exactann.points.cloud import Floats
from exactann.runtime.jit import inline, kernel, outline, scratch, signed, unsigned
from exactann.runtime.simd import (
    PACKET,
    bits_in_lane,
    first_lane,
    greater,
    greatest,
    lane_count,
    lesser,
    load_singles,
    load_some,
    mask_of,
    prefetch,
    store_some,
    where,
)

UNSETTLED = -1
"""In place of an address or an index: the caller must answer this query another way."""

LONG_LIST = 4
"""In a list of more blocks than this, bisection skips those whose entries are all too short to be a move."""

_GROUP = 64
_MOST_CONTENDERS = 256
_WORDS_IN_A_LINE = 16


class Rule(NamedTuple):
    """When a walk moves, and when it falls back."""

    constants: ScanConstants
    numerator: DoubleDouble  # these two give (1 + step)², and are exact for any plain step
    denominator: DoubleDouble
    most_scans: int  # from its start
    is_exact: bool  # whether the step is 0. Then the answer does not depend on the path

    @classmethod
    def of(cls, d: int, step: mpq, most_scans: int) -> "Rule":
        ratio = squared_ratio(step)
        numerator, denominator = as_double_double(mpq(ratio.numerator)), as_double_double(mpq(ratio.denominator))
        return cls(ScanConstants.of(d, step), numerator, denominator, most_scans, not step)


class _Job(NamedTuple):
    records: Records
    scale: float
    rule: Rule
    metric: Squares
    sites: Floats
    queries: Floats


@inline
def _gap(job: _Job, query: int, address: int, axis: int) -> float:
    return (job.queries.high[axis, unsigned(query)] - job.records.coordinate(address, axis)) * job.scale


@inline
def _distance(job: _Job, query: int, address: int) -> float:
    square = _gap(job, query, address, 0) ** 2
    for axis in range(1, len(job.records.dims)):
        square += _gap(job, query, address, axis) ** 2
    return math.sqrt(square)


@inline
def _row(records: Records, block: int, row: int) -> Any:
    return load_singles(records.singles, (block + row) * len(records.lanes), records.lanes)


@inline
def _gains(job: _Job, query: int, address: int, block: int, size: float) -> tuple[Any, Any]:
    """Lanes of lower and of upper bounds on the gains of a block's entries."""
    records = job.records
    product = _row(records, block, OFFSETS) * _gap(job, query, address, 0)
    for axis in range(1, len(records.dims)):
        product += _row(records, block, OFFSETS + axis) * _gap(job, query, address, axis)
    return gain_bounds(product, _row(records, block, LENGTHS), size, job.rule.constants.error_rate)


@inline
def _first_useful_block(records: Records, first: int, end: int, shortest: float) -> int:
    """The last block that starts below this length, or the first."""
    rows = OFFSETS + len(records.dims)
    count = (end - first) // rows
    while count > 1:
        half = count // 2
        first += half * rows * (records.least_length(first + half * rows) < shortest)
        count -= half
    return first


@inline
def _scan(job: _Job, query: int, address: int, margin: float) -> tuple[int, float]:
    """The record at which a query goes on, or UNSETTLED; and a gain that the best move, or any tie, must reach."""
    records, constants = job.records, job.rule.constants
    distance = _distance(job, query, address)
    size = distance + margin
    below, above = distance_bounds(distance, size)
    rows, block, end = OFFSETS + len(records.dims), records.first_block(address), records.field(address, END)
    if (not job.rule.is_exact) & (end - block > LONG_LIST * rows):
        block = _first_useful_block(records, block, end, constants.shortest * below)  # lemma: only_some_lengths_gain

    # Each lane keeps its greatest lower bound, the entry that has it, and its two greatest upper bounds.
    lowers, uppers = _gains(job, query, address, block, size)
    entries, seconds = _row(records, block, ADDRESSES), lesser(uppers, -math.inf)
    block += rows
    while block < end and records.least_length(block) <= constants.longest * above:
        lower, upper = _gains(job, query, address, block, size)
        entries = where(lower > lowers, _row(records, block, ADDRESSES), entries)
        seconds = greater(seconds, lesser(upper, uppers))
        lowers, uppers = greater(lower, lowers), greater(upper, uppers)
        block += rows

    best = greatest(lowers)
    least_needed, most_needed = needed_gain(constants.share_below, below), needed_gain(constants.share_above, above)
    is_alone = lane_count(mask_of(uppers >= best)) + lane_count(mask_of(seconds >= best)) == 1
    moves = (best > most_needed) & (is_alone | job.rule.is_exact)
    stops = mask_of(uppers >= least_needed) == 0
    last_lane = 1 << len(records.lanes) - 1  # for a NaN, which equals nothing
    move = bits_in_lane(entries, first_lane(mask_of(lowers == best) | last_lane))
    following = where(stops, records.field(address, BELOW), move)
    return where((size <= GREATEST_SIZE) & (moves | stops), following, UNSETTLED), greater(best, least_needed)


@outline
def _list_contenders(job: _Job, query: int, address: int, margin: float, gain: float, found: np.ndarray) -> int:
    """Write the addresses of the entries that may have this gain or more. Count those too that do not fit."""
    records, count = job.records, 0
    size = _distance(job, query, address) + margin
    for block in range(records.first_block(address), records.field(address, END), OFFSETS + len(records.dims)):
        mask = (1 << len(records.lanes)) - 1
        if size <= GREATEST_SIZE:
            mask = mask_of(_gains(job, query, address, block, size)[1] >= gain)
        while mask:
            entry = records.entry(block, signed(first_lane(mask)))
            found[min(count, len(found) - 1)] = entry
            count += entry != address
            mask &= mask - 1
    return count


@outline
def _square(job: _Job, query: int, address: int) -> DoubleDouble:
    return job.metric.measure(job.records.dims, job.sites, job.queries, job.records.field(address, SITE), query)


@inline
def _compare(job: _Job, query: int, address: int, square: DoubleDouble, other: int, other_square: DoubleDouble) -> int:
    """The sign of the first record's squared distance minus the other's, or UNSURE."""
    side = order(square, other_square)
    if side != UNSURE:
        return side
    site, other_site = job.records.field(address, SITE), job.records.field(other, SITE)
    return job.metric.compare_sites(job.sites, job.queries, query, site, other_site)


@outline
def _scan_exactly(job: _Job, query: int, address: int, margin: float, gain: float) -> tuple[int, bool]:
    """For a scan that float32 left open: the record at which the query goes on, and whether its walk ends there.

    Records are in the order of their sites, so a tie goes to the least address. Where the exact walk stops, it looks
    for all the nearest sites. They are the corners of one Delaunay cell, whose edges lead from one to all.
    """
    for axis in range(len(job.records.dims)):
        if not abs(job.queries.high[axis, query]) < math.inf:
            return UNSETTLED, True
    contenders, corners = scratch(_MOST_CONTENDERS, np.int32), scratch(_MOST_CONTENDERS, np.int32)
    own_square = _square(job, query, address)
    nearest, least_square = address, own_square
    corners[0], corner_count, searched, is_nearer = address, 1, 0, False
    while searched < corner_count and not is_nearer:
        count = _list_contenders(job, query, signed(corners[searched]), margin, gain, contenders)
        if count + corner_count >= _MOST_CONTENDERS:
            return UNSETTLED, True
        searched, gain = searched + 1, 0.0
        for i in range(count):
            entry = signed(contenders[i])
            if _holds(corners, corner_count, entry):
                continue
            square = _square(job, query, entry)
            side = _compare(job, query, entry, square, nearest, least_square)
            if side == UNSURE:
                return UNSETTLED, True
            if side < 0 or (side == 0 and entry < nearest):
                nearest, least_square = entry, square
            is_nearer |= side < 0
            if side == 0 and job.rule.is_exact:
                corners[corner_count] = entry
                corner_count += 1
    if job.rule.is_exact:
        return nearest, not is_nearer
    if is_nearer:
        side = order(multiply(least_square, job.rule.numerator), multiply(own_square, job.rule.denominator))
        if side == UNSURE:
            return UNSETTLED, True
        if side < 0:
            return nearest, False
    below = job.records.field(address, BELOW)
    return below, below == address


@inline
def _holds(values: np.ndarray, count: int, value: int) -> bool:
    is_held = False
    for i in range(count):
        is_held |= values[i] == value
    return is_held


@inline
def _fetch(records: Records, address: int) -> None:
    """Ask for a record's header and its first block."""
    width = len(records.lanes)
    words = (records.first_block(0) + OFFSETS + len(records.dims)) * width
    for word in range(0, words + -width % _WORDS_IN_A_LINE, _WORDS_IN_A_LINE):
        prefetch(records.singles, address * width + word)


@inline
def _grid_start(job: _Job, grid: StartGrid, query: int) -> int:
    """The address in a query's cell. Where a (1+ε) walk's query is not a double, its rounding must not matter."""
    dims, columns = job.records.dims, job.queries.high
    if job.rule.is_exact or not job.queries.rest.size:
        return signed(grid.cells[unsigned(cell_of(dims, grid, columns, query, 0.0, 0.0))])
    cell = cell_of(dims, grid, columns, query, INPUT_ERROR_RATE, LEAST_INPUT_ERROR)
    is_sure = cell == cell_of(dims, grid, columns, query, -INPUT_ERROR_RATE, -LEAST_INPUT_ERROR)
    return signed(grid.cells[unsigned(cell)]) if is_sure else UNSETTLED


@inline
def _walk_group(job: _Job, top: int, first: int, count: int, addresses: np.ndarray) -> None:
    """Take some queries from the records at which they start to those at which they end, or to UNSETTLED."""
    walking, margins, left = scratch(_GROUP, np.uint32), scratch(_GROUP, np.float64), 0
    for i in range(count):
        margins[i] = LEAST_LENGTH
        if job.sites.rest.size + job.queries.rest.size:
            margins[i] += input_error_at(job.queries.high[:, first + i]) * job.scale / UNIT_ERROR
        walking[unsigned(left)] = i
        left += addresses[i] != UNSETTLED
    scans = 0
    while left:
        count, left = left, 0
        for turn in range(count):
            i = walking[turn]
            query, address = first + signed(i), addresses[i]
            following, gain = _scan(job, query, address, margins[i])
            is_done = following == address
            if following == UNSETTLED:
                following, is_done = _scan_exactly(job, query, address, margins[i], gain)
            _fetch(job.records, following)
            addresses[i], walking[unsigned(left)] = following, i
            left += not is_done
        scans += 1
        if scans == job.rule.most_scans:
            for turn in range(left):
                addresses[walking[turn]] = UNSETTLED if job.rule.is_exact else top
            left = 0 if job.rule.is_exact else left


@inline
def _report(job: _Job, first: int, count: int, addresses: np.ndarray, answer: Answer) -> int:
    """Write the sites and distances of a group. Give the number whose distances are left as NaN."""
    records, sites, queries, unsettled = job.records, scratch(_GROUP, np.int64), scratch(_GROUP, np.int64), 0
    for i in range(count):
        sites[i], queries[i] = records.field(max(addresses[i], 0), SITE), first + i
    for begin in range(0, count, PACKET):
        size = min(PACKET, count - begin)
        site, query = load_some(sites, begin, size), load_some(queries, begin, size)
        square = job.metric.measure(records.dims, job.sites, job.queries, site, query)
        store_some(answer.distances, first + begin, size, job.metric.round_up(square))
        store_some(answer.indices, first + begin, size, site)
    for i in range(count):
        row = unsigned(first + i)
        if addresses[i] == UNSETTLED:
            answer.distances[row], answer.indices[row] = math.nan, UNSETTLED
        elif math.isnan(answer.distances[row]):
            answer.distances[row] = job.metric.round_exactly(job.sites, job.queries, sites[i], first + i)
        unsettled += math.isnan(answer.distances[row])
    return unsettled


@kernel
def answer_queries(
    dims: tuple,
    lanes: tuple,
    lists: PackedLists,
    grid: StartGrid,
    rule: Rule,
    metric: Squares,
    sites: Floats,
    queries: Floats,
    answer: Answer,
    has_starts: bool,
    first: int,
    last: int,
) -> int:
    """Answer a range of the queries. Give the number that are left with a distance of NaN.

    If `has_starts`, then `answer.indices` holds them on entry. Afterwards an index is UNSETTLED if its walk could not
    be finished, as when the query is not finite or its start is no point's index.
    """
    records = Records(dims, lanes, lists.words, lists.words.view(np.int32), lists.words.view(np.float64))
    job = _Job(records, lists.scale, rule, metric, sites, queries)
    addresses, unsettled = scratch(_GROUP, np.int64), 0
    for begin in range(first, last, _GROUP):
        count = min(_GROUP, last - begin)
        for i in range(count):
            if not has_starts:
                addresses[i] = _grid_start(job, grid, begin + i)
            elif 0 <= answer.indices[unsigned(begin + i)] < len(lists.addresses):
                addresses[i] = lists.addresses[unsigned(answer.indices[unsigned(begin + i)])]
            else:
                addresses[i] = UNSETTLED
            _fetch(records, addresses[i])
        _walk_group(job, lists.top, begin, count, addresses)
        unsettled += _report(job, begin, count, addresses, answer)
    return unsettled
