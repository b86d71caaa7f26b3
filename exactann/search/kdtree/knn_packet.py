"""The k nearest for a *packet*: PACKET nearby queries that traverse the tree together, one to each lane of a vector.

No branch depends on a single query, which makes this about twice as fast as knn_single.py when queries are dense. A
packet enters a node if any lane wants it, and estimates each site there for all lanes at once.

A *tag* is an estimate with the site's position in its lowest bits, so that one minimum carries both. Each lane keeps
its k least tags, in a network of minima and maxima, and the packet keeps every tag that some lane wanted. At the end, a
lane's candidates are the tags within the pruning threshold of its k-th.

The candidates are ranked as in `metrics/ranking.py`, but with the loop over queries innermost: by double-double keys
first, and then by the metric's own tie-break. A lane with too many ties, an overflow or an undecided order is left
unsettled, for the next stage.

Arrays here are rows of PACKET lanes, stored end to end.

References:
    I. Wald, P. Slusallek, C. Benthin and M. Wagner, "Interactive rendering with coherent ray tracing", Eurographics
    2001, which traverses a kd-tree with packets of rays.
"""

import math
import sys
from typing import NamedTuple

import numpy as np

from exactann.arithmetic.bounds import FLOOR, input_error_at
from exactann.arithmetic.double_double import DoubleDouble, chosen, clearly_less, order
from exactann.arithmetic.unsure import UNSURE, is_unsure_value
from exactann.metrics.answer import Answer
from exactann.metrics.base import CompiledSpatialMetric
from exactann.metrics.ranking import break_tie
from exactann.points.cloud import Floats
from exactann.runtime.jit import compiled_methods, inline, kernel, scratch, signed, unsigned
from exactann.runtime.simd import (
    PACKET,
    Lanes,
    bits_of,
    first_lane,
    from_bits,
    gather,
    greater,
    greatest,
    lane_count,
    lesser,
    load_packet,
    mask_of,
    spread,
    store,
    where,
)
from exactann.search.kdtree.build import HIGH, LEAF, LOW, TreeArrays
from exactann.search.kdtree.knn_single import Question, tightened
from exactann.search.kdtree.traverse import WORK_PER_CALL, Fork, Probe, copy_point, new_stack, traverse

MOST_NEIGHBOURS = 64
MOST_AXES = 4
ALL_LANES = 2**PACKET - 1

EMPTY = sys.float_info.max
"""The tag of no site. That of an estimate that overflowed is NaN or infinite, and is never kept."""

_OVERFLOWING = EMPTY / 4  # a greater bound may admit a site whose estimate has overflowed
_FEW_LANES = 6  # for so few, a leaf is first scanned with a site to each lane
_MOST_TIES = 64  # candidates of one lane, besides k
_MOST_SEEN = 480  # rows of tags that a packet keeps

# The sizes of arrays on the stack
_COORDINATES = MOST_AXES * PACKET
_TAGS = (MOST_NEIGHBOURS + _MOST_TIES) * PACKET
_SEEN = (_MOST_SEEN + LEAF) * PACKET
_RANKED = (MOST_NEIGHBOURS + 1) * PACKET


@inline
def bits_for(positions: int) -> int:
    """The mask of the lowest bits, enough to hold any of so many positions."""
    bits = 1
    while bits < positions:
        bits = 2 * bits + 1
    return bits


@inline
def tag(estimate: Lanes, position: int, position_bits: int) -> Lanes:
    return from_bits(bits_of(estimate) & ~position_bits | position)


@inline
def ceiling(x: Lanes, position_bits: int) -> Lanes:
    """The greatest tag that x could have.

    Doubles that are not negative are ordered as their bits are. So a site's tag is at most the ceiling of any bound on
    its estimate, and its estimate is at most the ceiling of any bound on its tag. proofs/coq/Kernel/Tags.v proves both.
    """
    return from_bits(bits_of(x) | position_bits)


@inline
def position_in(tags: Lanes, position_bits: int) -> Lanes:
    return bits_of(tags) & position_bits


@compiled_methods
class PacketProbe(NamedTuple):
    """A probe whose estimates are lanes. Gaps are not scaled: a lane that needs that is left unsettled."""

    metric: CompiledSpatialMetric
    dims: tuple
    coordinates: np.ndarray  # a row of lanes for each axis
    input_error: float  # the greatest of any lane
    wanting: np.ndarray  # one mask: the lanes that wanted the last node to be entered

    @inline
    def least_estimate(self) -> float:
        return 0.0

    @inline
    def pruning_threshold(self, estimate: Lanes) -> Lanes:
        return self.metric.pruning_threshold(estimate, self.input_error)

    @inline
    def outer_bound(self, radius: float) -> Lanes:
        return self.pruning_threshold(self.metric.start(spread(radius)))

    @inline
    def to_box(self, tree: TreeArrays, node: int) -> Lanes:
        estimates = spread(0.0)
        for axis in range(len(self.dims)):
            q = load_packet(self.coordinates, axis * PACKET)
            gaps = self.metric.least_gap(axis, tree.boxes[node, LOW, axis], tree.boxes[node, HIGH, axis], q, q)
            estimates = self.metric.add(estimates, gaps) if axis else self.metric.start(gaps)
        return estimates

    @inline
    def to_site(self, tree: TreeArrays, position: int) -> Lanes:
        estimates = spread(0.0)
        for axis in range(len(self.dims)):
            q = load_packet(self.coordinates, axis * PACKET)
            gaps = self.metric.gap(axis, tree.sites.high[axis, unsigned(position)], q)
            estimates = self.metric.add(estimates, gaps) if axis else self.metric.start(gaps)
        return estimates

    @inline
    def sites_within(self, tree: TreeArrays, start: int, size: int, bounds: np.ndarray) -> int:
        """The mask of the sites in a leaf that are within the bound of any lane that wants it, found lane by lane."""
        point = scratch(MOST_AXES, np.float64)
        single = Probe(self.metric, self.dims, point, point, 1.0, self.input_error)
        lanes, sites = self.wanting[0], 0
        while lanes:
            lane = signed(first_lane(lanes))
            lanes &= lanes - 1
            for axis in range(len(self.dims)):
                point[axis] = self.coordinates[unsigned(axis * PACKET + lane)]
            sites |= mask_of(single.to_sites(tree, start, size) <= bounds[unsigned(lane)])
        return sites

    @inline
    def fork(self, tree: TreeArrays, node: int) -> Fork:
        """Visit first the child that holds most of the queries that want the node."""
        child, voters = unsigned(tree.nodes[node].child), self.wanting[0]
        on_right = mask_of(load_packet(self.coordinates, tree.nodes[node].axis * PACKET) >= tree.nodes[node].cut)
        is_right = lane_count(voters & on_right) > lane_count(voters & ~on_right)
        return Fork(child + unsigned(is_right), child + unsigned(not is_right), 0.0)


@compiled_methods
class PacketVisitor(NamedTuple):
    """The k nearest for each lane. A lane that is *given up* has bounds of NaN, so it wants nothing more."""

    k: int
    eps_factor: float
    radius: float
    position_bits: int  # the mask of a tag's position
    tags: np.ndarray  # the k least, rising; `add_ties` appends more
    seen: np.ndarray  # each row of tags that some lane wanted
    seen_count: np.ndarray  # one number
    site_bounds: np.ndarray
    box_bounds: np.ndarray

    @inline
    def may_want(self, estimate: float) -> bool:
        return True

    @inline
    def enters(self, tree: TreeArrays, probe: PacketProbe, node: int) -> bool:
        if self.seen_count[0] == 0 and self.box_bounds[0] == math.inf:
            probe.wanting[0] = ALL_LANES
            return True
        probe.wanting[0] = mask_of(probe.to_box(tree, node) <= load_packet(self.box_bounds, 0))
        return probe.wanting[0] != 0

    @inline
    def copies_wanted(self) -> int:
        return self.k

    @inline
    def visit(self, tree: TreeArrays, probe: PacketProbe, start: int, size: int) -> None:
        if self.seen_count[0] > _MOST_SEEN:
            self.make_room()
        first = count = self.seen_count[0]
        bounds = load_packet(self.site_bounds, 0)
        sites = (1 << size) - 1
        if lane_count(probe.wanting[0]) <= _FEW_LANES:
            sites &= probe.sites_within(tree, start, size, self.site_bounds)
        while sites:
            position = start + signed(first_lane(sites))
            sites &= sites - 1
            estimates = probe.to_site(tree, position)
            store(self.seen, count * PACKET, tag(estimates, position, self.position_bits))
            count += mask_of(estimates <= bounds) != 0
        if count == first:
            return
        self.seen_count[0] = count
        _merge(self.tags, self.k, self.seen, first, count)
        kth_tags = load_packet(self.tags, (self.k - 1) * PACKET)
        site_bounds, box_bounds = self.bounds_after(probe, kth_tags, bounds, load_packet(self.box_bounds, 0))
        store(self.site_bounds, 0, site_bounds)
        store(self.box_bounds, 0, box_bounds)

    @inline
    def bounds_after(
        self, probe: PacketProbe, kth_tags: Lanes, site_bounds: Lanes, box_bounds: Lanes
    ) -> tuple[Lanes, Lanes]:
        """Each lane's bounds on sites and on boxes, once its k-th least tag is known."""
        kth = ceiling(kth_tags, self.position_bits)
        kth = greater(kth, FLOOR)  # the tag of an estimate of 0 is subnormal, and slow to multiply
        return tightened(probe, kth, self.eps_factor, probe.metric.start(self.radius), site_bounds, box_bounds)

    @inline
    def make_room(self) -> None:
        """Forget the tags past the threshold, and give up on the lanes that have too many; if need be, on all."""
        most = self.k + _MOST_TIES
        while self.seen_count[0] > _MOST_SEEN * 3 // 4:
            given_up = (self.keep_under_threshold(spread(-1.0)) > most) | (
                load_packet(self.site_bounds, 0) >= _OVERFLOWING
            )
            store(self.site_bounds, 0, where(given_up, math.nan, load_packet(self.site_bounds, 0)))
            store(self.box_bounds, 0, where(given_up, math.nan, load_packet(self.box_bounds, 0)))
            most = most if mask_of(given_up) or self.seen_count[0] <= _MOST_SEEN * 3 // 4 else 0

    @inline
    def keep_under_threshold(self, after: Lanes) -> Lanes:
        """Keep only the seen tags under the threshold and greater than `after`. Give how many each lane has."""
        site_bounds = load_packet(self.site_bounds, 0)
        bounds = ceiling(lesser(EMPTY, site_bounds), self.position_bits)
        kept, count = spread(0.0), 0
        for row in range(self.seen_count[0]):
            tags = load_packet(self.seen, row * PACKET)
            is_kept = (tags > after) & (tags <= bounds)
            store(self.seen, count * PACKET, where(is_kept, tags, math.nan))
            count += mask_of(is_kept) != 0
            kept += where(is_kept, 1.0, 0.0)
        self.seen_count[0] = count
        return kept

    @inline
    def add_ties(self) -> tuple[int, int]:
        """Append to each lane the other tags under the threshold. Give the rows in use, and the lanes out of room."""
        ties = self.keep_under_threshold(load_packet(self.tags, (self.k - 1) * PACKET))
        crowded = ties > _MOST_TIES
        added = int(greatest(where(crowded, 0.0, ties)))
        for rank in range(self.k, self.k + added):
            store(self.tags, rank * PACKET, spread(EMPTY))
        _merge(self.tags[self.k * PACKET :], added, self.seen, 0, self.seen_count[0])
        return self.k + added, mask_of(crowded)


@inline
def _merge(tags: np.ndarray, k: int, seen: np.ndarray, first: int, last: int) -> None:
    """Merge some rows of `seen` into each lane's k least tags, two rows to a pass."""
    for row in range(first, last, 2):
        a = lesser(load_packet(seen, row * PACKET), EMPTY)
        b = lesser(load_packet(seen, (row + 1) * PACKET), EMPTY) if row + 1 < last else spread(EMPTY)
        smaller, larger = lesser(a, b), greater(a, b)
        previous = before_that = spread(0.0)
        for rank in range(k):
            held = load_packet(tags, rank * PACKET)
            merged = lesser(lesser(held, greater(previous, smaller)), greater(before_that, larger))
            store(tags, rank * PACKET, merged)
            before_that, previous = previous, held


class Ranked(NamedTuple):
    """Rows of PACKET lanes: each lane's best candidates so far, in exact order. No site has the position −1."""

    highs: np.ndarray
    lows: np.ndarray
    errors: np.ndarray
    positions: np.ndarray


@inline
def _key_at(ranked: Ranked, rank: int) -> DoubleDouble:
    at = rank * PACKET
    return DoubleDouble(load_packet(ranked.highs, at), load_packet(ranked.lows, at), load_packet(ranked.errors, at))


@inline
def _put(ranked: Ranked, rank: int, key: DoubleDouble, positions: Lanes) -> None:
    store(ranked.highs, rank * PACKET, key.high)
    store(ranked.lows, rank * PACKET, key.low)
    store(ranked.errors, rank * PACKET, key.error)
    store(ranked.positions, rank * PACKET, positions)


@inline
def insert_row(
    tree: TreeArrays,
    metric: CompiledSpatialMetric,
    queries: Floats,
    query_positions: np.ndarray,
    ranked: Ranked,
    rank: int,
    key: DoubleDouble,
    sites: Lanes,
) -> int:
    """Put a row of candidates at a rank, and move each up to its place. Give the mask of the lanes that are unsure."""
    unsure = 0
    moves = sites >= 0
    while rank:
        above, above_sites = _key_at(ranked, rank - 1), load_packet(ranked.positions, (rank - 1) * PACKET)
        if not mask_of(moves) & ~mask_of(clearly_less(above, key)):
            break
        sides = where(moves, order(key, above), 1)
        if mask_of(sides == UNSURE):
            asking = load_packet(query_positions, 0)
            second_try = metric.compare_lanes(tree.sites, queries, asking, greater(sites, 0), greater(above_sites, 0))
            sides = where(sides == UNSURE, second_try, sides)
        doubts = mask_of(sides == UNSURE)
        if doubts:
            settled = scratch(PACKET, np.int64)
            store(settled, 0, sides)
            store(ranked.positions, rank * PACKET, sites)
            while doubts:
                lane = signed(first_lane(doubts))
                a, b = ranked.positions[rank * PACKET + lane], ranked.positions[(rank - 1) * PACKET + lane]
                settled[lane] = break_tie(metric, tree.sites, queries, query_positions[lane], a, b)
                doubts &= doubts - 1
            sides = load_packet(settled, 0)
            unsure |= mask_of(sides == UNSURE)
        moves = sides < 0
        if mask_of(sides == 0):
            labels = gather(tree.labels, 0, greater(sites, 0))
            moves |= (sides == 0) & (labels < gather(tree.labels, 0, greater(above_sites, 0)))
        if not mask_of(moves):
            break
        _put(ranked, rank, chosen(moves, above, key), where(moves, above_sites, sites))
        key, sites = chosen(moves, key, above), where(moves, sites, above_sites)
        rank -= 1
    _put(ranked, rank, key, sites)
    return unsure


@inline
def write_rows(
    tree: TreeArrays,
    metric: CompiledSpatialMetric,
    ranked: Ranked,
    k: int,
    unsure: int,
    rows: np.ndarray,
    skips_self: bool,
    answer: Answer,
    first: int,
    size: int,
) -> int:
    """Round the ranked keys into the answer, and count the rows that are left unsettled."""
    for rank in range(k if unsure != ALL_LANES else 0):
        distances = metric.round_up(_key_at(ranked, rank))
        store(ranked.highs, rank * PACKET, distances)
        unsure |= mask_of(is_unsure_value(distances) & (load_packet(ranked.positions, rank * PACKET) >= 0))
    unsettled = 0
    for lane in range(size):
        row = rows[unsigned(first + lane)]
        if unsure >> lane & 1:
            answer.distances[row, 0] = math.nan
            unsettled += 1
            continue
        column = 0
        for rank in range(k):
            position = ranked.positions[unsigned(rank * PACKET + lane)]
            if position < 0:
                continue
            label = tree.labels[unsigned(position)]
            if skips_self and (label == row or column == answer.indices.shape[1]):
                continue
            answer.distances[row, unsigned(column)] = ranked.highs[unsigned(rank * PACKET + lane)]
            answer.indices[row, unsigned(column)] = label
            column += 1
    return unsettled


@kernel
def answer_in_packets(
    dims: tuple,
    tree: TreeArrays,
    metric: CompiledSpatialMetric,
    question: Question,
    queries: Floats,
    rows: np.ndarray,
    answer: Answer,
    first: int,
    last: int,
) -> tuple[int, int, int]:
    """`knn_single.answer_singly`, for k ≤ MOST_NEIGHBOURS in up to MOST_AXES dimensions."""
    k = question.wanted.k
    stack = new_stack(tree)
    query_positions, coordinates = scratch(PACKET, np.int64), scratch(_COORDINATES, np.float64)
    visitor = PacketVisitor(
        k,
        question.wanted.eps_factor,
        question.radius,
        bits_for(len(tree.labels)),
        scratch(_TAGS, np.float64),
        scratch(_SEEN, np.float64),
        scratch(1, np.int64),
        scratch(PACKET, np.float64),
        scratch(PACKET, np.float64),
    )
    ranked = Ranked(
        scratch(_RANKED, np.float64),
        scratch(_RANKED, np.float64),
        scratch(_RANKED, np.float64),
        scratch(_RANKED, np.int64),
    )
    unsettled = work = 0
    while first < last and work < WORK_PER_CALL:
        size = min(PACKET, last - first)
        input_error = _fill_packet(dims, queries, first, size, question.inexact, query_positions, coordinates)
        probe = PacketProbe(metric, dims, coordinates, input_error, scratch(1, np.int64))
        _reset(visitor, probe.outer_bound(question.radius))
        work += traverse(tree, probe, visitor, stack) * len(dims) * 4
        unsure = _rank(dims, tree, metric, queries, query_positions, visitor, ranked)
        unsettled += write_rows(tree, metric, ranked, k, unsure, rows, question.skips_self, answer, first, size)
        first += size
    return first, unsettled, work


@inline
def _fill_packet(
    dims: tuple,
    queries: Floats,
    first: int,
    size: int,
    inexact: bool,
    query_positions: np.ndarray,
    coordinates: np.ndarray,
) -> float:
    """Give each lane a query, repeating the last if there are too few. Return their greatest input error."""
    for lane in range(PACKET):
        query_positions[lane] = first + min(lane, size - 1)
    for axis in range(len(dims)):
        store(
            coordinates,
            axis * PACKET,
            gather(queries.high, axis * queries.high.shape[1], load_packet(query_positions, 0)),
        )
    input_error = 0.0
    point = scratch(MOST_AXES, np.float64)[: len(dims)]
    for lane in range(size if inexact else 0):
        copy_point(dims, queries.high, first + lane, point)
        input_error = greater(input_error, input_error_at(point))
    return input_error


@inline
def _reset(visitor: PacketVisitor, limit: Lanes) -> None:
    """Make the visitor ready for a new packet."""
    for rank in range(visitor.k):
        store(visitor.tags, rank * PACKET, spread(EMPTY))
    visitor.seen_count[0] = 0
    store(visitor.site_bounds, 0, limit)
    store(visitor.box_bounds, 0, limit)


@inline
def _rank(
    dims: tuple,
    tree: TreeArrays,
    metric: CompiledSpatialMetric,
    queries: Floats,
    query_positions: np.ndarray,
    found: PacketVisitor,
    ranked: Ranked,
) -> int:
    """Measure every lane's candidates and keep the k best. Give the mask of the lanes that are unsure."""
    rows, unsure = found.add_ties()
    usable = load_packet(found.site_bounds, 0) < _OVERFLOWING
    unsure |= ALL_LANES & ~mask_of(usable)
    for row in range(rows):
        tags = load_packet(found.tags, row * PACKET)
        sites = where(usable & (tags < EMPTY), position_in(tags, found.position_bits), -1)
        key = metric.measure(dims, tree.sites, queries, greater(sites, 0), load_packet(query_positions, 0))
        unsure |= insert_row(tree, metric, queries, query_positions, ranked, min(row, found.k), key, sites)
    return unsure
