"""The compiled walk, which `DelaunayWalk` and `ClarksonIndex` share.

A scan bounds the gains of a list's entries in float32, a block at a time. It moves if one entry is certainly a move
and certainly the best, and stops if none can be a move. Otherwise the few entries that the bounds leave in contention
are compared in double-doubles, and then exactly.

`packed.py` describes a site's *record*, which holds its list: a header and some blocks, found by an *address*.
A scan reads a header, then some blocks, and then the address of its move, and each of these may miss the cache. So the
queries of a group go through each stage in turn, and each stage starts to fetch what the next will read.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import INPUT_ERROR_RATE, LEAST_INPUT_ERROR, input_error_at
from exactann.arithmetic.double_double import DoubleDouble, as_double_double, multiply, order
from exactann.arithmetic.unsure import UNSURE, is_unsure_value
from exactann.clarkson.formulas import squared_ratio
from exactann.clarkson.packed import (
    BELOW,
    FAR,
    GREATEST_SIZE,
    LEAST_LENGTH,
    LINE,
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
    load_some,
    mask_of,
    prefetch,
    store_some,
    where,
)

UNSETTLED = -1
"""In place of an address or an index: the caller must answer this query another way."""

_STOP, _OPEN, _ENDED = -1, -2, -3  # a scan found no move; float32 could not tell; the walk is over
_GROUP = 64
_ZERO_IN_BITS, _FRACTION_BITS = 2.0**23, 2**23 - 1  # the float32 2^23 + k has the integer k in its low bits
_MOST_CONTENDERS = 256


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
    """What all the queries of a call share."""

    records: Records
    scale: float
    rule: Rule
    metric: Squares
    sites: Floats
    headers: Floats  # the high parts again, where a walk has brought them into the cache
    queries: Floats


class _Group(NamedTuple):
    """The state of some consecutive queries. Each array has a place for each of them."""

    first_query: int
    addresses: np.ndarray  # of the record that each is at, or UNSETTLED
    margins: np.ndarray  # what each adds to a distance to make a scan's size, which scales its error bounds
    distances: np.ndarray  # these three are the plan of the next scan
    first_blocks: np.ndarray
    last_blocks: np.ndarray
    outcomes: np.ndarray  # of the last scan: the entry to move to, _STOP, _OPEN, or _ENDED
    gains: np.ndarray  # what the best move, or any tie, must reach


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
def _gains(job: _Job, query: int, address: int, block: int, size: float) -> tuple[Any, Any]:
    """Lanes of lower and of upper bounds on the gains of a block's entries."""
    records = job.records
    offsets = records.offsets(block, 0)
    product, square = offsets * _gap(job, query, address, 0), offsets * offsets
    for axis in range(1, len(records.dims)):
        offsets = records.offsets(block, axis)
        product += offsets * _gap(job, query, address, axis)
        square += offsets * offsets
    return gain_bounds(product, square, size, job.rule.constants.error_rate)


@inline
def _filled(singles: Any, x: float) -> Any:
    """As many lanes of float32, with x in each."""
    return where(False, singles, x)


@inline
def _plan(job: _Job, group: _Group, i: int) -> None:
    """Find the blocks that a query's scan must read, and start to fetch them."""
    records, constants, address = job.records, job.rule.constants, group.addresses[i]
    distance = _distance(job, group.first_query + signed(i), address)
    below, above = distance_bounds(distance, distance + group.margins[i])
    shortest, longest = constants.shortest * below, constants.longest * above  # lemma: only_some_lengths_gain
    first, last = records.blocks_between(address, lesser(shortest, FAR), lesser(longest, FAR))
    group.distances[i], group.first_blocks[i], group.last_blocks[i] = distance, first, last
    records.fetch_block(first)  # three blocks are nearly always enough, and a loop's end would be mispredicted
    records.fetch_block(min(first + records.block_size(), last))
    records.fetch_block(last)


@inline
def _scan(job: _Job, group: _Group, i: int) -> None:
    """Decide a query's move by the bounds in float32, and start to fetch its address."""
    records, constants = job.records, job.rule.constants
    query, address, first = group.first_query + signed(i), group.addresses[i], group.first_blocks[i]
    size = group.distances[i] + group.margins[i]
    below, above = distance_bounds(group.distances[i], size)

    # Each lane keeps its greatest lower bound, the block that has it, and its two greatest upper bounds.
    lowers, uppers = _gains(job, query, address, first, size)
    numbers, seconds = _filled(uppers, _ZERO_IN_BITS), _filled(uppers, -math.inf)
    block, number = first, _ZERO_IN_BITS
    while block < group.last_blocks[i]:
        block, number = block + records.block_size(), number + 1
        lower, upper = _gains(job, query, address, block, size)
        numbers = where(lower > lowers, number, numbers)
        seconds = greater(seconds, lesser(upper, uppers))
        lowers, uppers = greater(lower, lowers), greater(upper, uppers)

    best = greatest(lowers)
    least_needed, most_needed = needed_gain(constants.share_below, below), needed_gain(constants.share_above, above)
    is_alone = lane_count(mask_of(uppers >= best)) + lane_count(mask_of(seconds >= best)) == 1
    moves = (best > most_needed) & (is_alone | job.rule.is_exact)
    stops = mask_of(uppers >= least_needed) == 0
    last_lane = 1 << len(records.lanes) - 1  # for a NaN, which equals nothing
    lane = first_lane(mask_of(lowers == best) | last_lane)
    block = first + (bits_in_lane(numbers, lane) & _FRACTION_BITS) * records.block_size()
    entry = records.entry(block, signed(lane))
    outcome = where(stops, where(records.field(address, BELOW) == address, _ENDED, _STOP), entry)
    group.outcomes[i] = where((size <= GREATEST_SIZE) & (moves | stops), outcome, _OPEN)
    group.gains[i] = greater(best, least_needed)
    prefetch(records.targets, where(stops, 0, entry))


@inline
def _list_contenders(job: _Job, query: int, address: int, margin: float, gain: float, found: np.ndarray) -> int:
    """Write the addresses of the entries that may have this gain or more. Count those too that do not fit."""
    records, count = job.records, 0
    size = _distance(job, query, address) + margin
    first, last = records.blocks_between(address, 0.0, FAR)
    for block in range(first, last + 1, records.block_size()):
        mask = (1 << len(records.lanes)) - 1
        if size <= GREATEST_SIZE:
            mask = mask_of(_gains(job, query, address, block, size)[1] >= gain)
        while mask:
            entry = records.targets[unsigned(records.entry(block, signed(first_lane(mask))))]
            found[min(count, len(found) - 1)] = entry
            records.fetch_short_record(entry)
            count += entry != address
            mask &= mask - 1
    return count


@inline
def _square(job: _Job, query: int, address: int) -> DoubleDouble:
    sites, position = job.headers, address * (LINE // 2)
    if job.sites.rest.size or math.isnan(job.records.coordinate(address, 0)):
        sites, position = job.sites, job.records.field(address, SITE)
    return job.metric.measure(job.records.dims, sites, job.queries, position, query)


@inline
def _compare(job: _Job, query: int, address: int, square: DoubleDouble, other: int, other_square: DoubleDouble) -> int:
    """The sign of the first record's squared distance minus the other's, or UNSURE."""
    side = order(square, other_square)
    if side != UNSURE:
        return side
    site, other_site = job.records.field(address, SITE), job.records.field(other, SITE)
    return job.metric.compare_sites(job.sites, job.queries, query, site, other_site)


@inline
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
def _grid_start(job: _Job, grid: StartGrid, query: int) -> int:
    """The address in a query's cell. Where a (1+ε) walk's query is not a double, its rounding must not matter."""
    dims, columns = job.records.dims, job.queries.high
    if job.rule.is_exact or not job.queries.rest.size:
        return signed(grid.cells[unsigned(cell_of(dims, grid, columns, query, 0.0, 0.0))])
    cell = cell_of(dims, grid, columns, query, INPUT_ERROR_RATE, LEAST_INPUT_ERROR)
    is_sure = cell == cell_of(dims, grid, columns, query, -INPUT_ERROR_RATE, -LEAST_INPUT_ERROR)
    return signed(grid.cells[unsigned(cell)]) if is_sure else UNSETTLED


@outline
def _settle_open_scans(job: _Job, group: _Group, walking: np.ndarray, count: int) -> None:
    """Take each query whose scan was left open to its next record. Its outcome stays _OPEN unless its walk ends."""
    for turn in range(count):
        i = walking[turn]
        if group.outcomes[i] == _OPEN:
            query = group.first_query + signed(i)
            group.addresses[i], ends = _scan_exactly(job, query, group.addresses[i], group.margins[i], group.gains[i])
            group.outcomes[i] = _ENDED if ends else _OPEN


@inline
def _walk_group(job: _Job, top: int, group: _Group, count: int) -> None:
    """Take some queries from the records at which they start to those at which they end, or to UNSETTLED."""
    records, addresses, outcomes = job.records, group.addresses, group.outcomes
    walking, left, scans = scratch(_GROUP, np.uint32), 0, 0
    for i in range(count):
        group.margins[i] = LEAST_LENGTH
        if job.sites.rest.size + job.queries.rest.size:
            group.margins[i] += input_error_at(job.queries.high[:, group.first_query + i]) * job.scale / UNIT_ERROR
        walking[unsigned(left)] = i
        left += addresses[i] != UNSETTLED
    while left:
        count, left, any_open = left, 0, False
        for turn in range(count):
            _plan(job, group, walking[turn])
        for turn in range(count):
            i = walking[unsigned(left)] = walking[turn]
            _scan(job, group, i)
            left += outcomes[i] != _ENDED
            any_open |= outcomes[i] == _OPEN
        if any_open:
            _settle_open_scans(job, group, walking, left)
        count, left, scans = left, 0, scans + 1
        for turn in range(count):
            i = walking[unsigned(left)] = walking[turn]
            if outcomes[i] >= 0:
                addresses[i] = records.targets[unsigned(outcomes[i])]
            elif outcomes[i] == _STOP:
                addresses[i] = records.field(addresses[i], BELOW)
            records.fetch_header(addresses[i])
            left += outcomes[i] != _ENDED
        if scans == job.rule.most_scans:
            for turn in range(left):
                addresses[walking[turn]] = UNSETTLED if job.rule.is_exact else top
            left = 0 if job.rule.is_exact else left


@inline
def _report(job: _Job, first: int, count: int, addresses: np.ndarray, answer: Answer) -> int:
    """Write the sites and distances of a group. Give the number whose distances are left as NaN."""
    records, unsettled, is_exact = job.records, 0, not job.sites.rest.size
    positions, queries = scratch(_GROUP, np.int64), scratch(_GROUP, np.int64)
    for i in range(count):
        address = max(addresses[i], 0)
        answer.indices[unsigned(first + i)] = index = records.field(address, SITE)
        positions[i], queries[i] = address * (LINE // 2) if is_exact else index, first + i
    for begin in range(0, count, PACKET):
        size = min(PACKET, count - begin)
        site, query = load_some(positions, begin, size), load_some(queries, begin, size)
        square = job.metric.measure(records.dims, job.headers if is_exact else job.sites, job.queries, site, query)
        store_some(answer.distances, first + begin, size, job.metric.round_up(square))
    for i in range(count):
        row = unsigned(first + i)
        if addresses[i] == UNSETTLED:
            answer.distances[row], answer.indices[row] = math.nan, UNSETTLED
        elif is_unsure_value(answer.distances[row]):
            answer.distances[row] = job.metric.round_exactly(job.sites, job.queries, answer.indices[row], first + i)
        unsettled += is_unsure_value(answer.distances[row])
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
    records = Records(dims, lanes, lists.words, lists.words.view(np.int32), lists.words.view(np.float64), lists.targets)
    headers = Floats(records.doubles.reshape((-1, 1)), sites.rest)  # with one column, a point's axes are adjacent
    job = _Job(records, lists.scale, rule, metric, sites, headers, queries)
    addresses, outcomes = scratch(_GROUP, np.int64), scratch(_GROUP, np.int64)
    first_blocks, last_blocks = scratch(_GROUP, np.int64), scratch(_GROUP, np.int64)
    margins, distances, gains = scratch(_GROUP, np.float64), scratch(_GROUP, np.float64), scratch(_GROUP, np.float64)
    unsettled = 0
    for begin in range(first, last, _GROUP):
        count = min(_GROUP, last - begin)
        for i in range(count):
            if not has_starts:
                addresses[i] = _grid_start(job, grid, begin + i)
            elif 0 <= answer.indices[unsigned(begin + i)] < len(lists.addresses):
                addresses[i] = lists.addresses[unsigned(answer.indices[unsigned(begin + i)])]
            else:
                addresses[i] = UNSETTLED
            records.fetch_header(addresses[i])
        group = _Group(begin, addresses, margins, distances, first_blocks, last_blocks, outcomes, gains)
        _walk_group(job, lists.top, group, count)
        unsettled += _report(job, begin, count, addresses, answer)
    return unsettled
