"""The k nearest for PACKET nearby queries at once, one query to a lane, so that no branch depends on a single query.

Each lane keeps its k least tags (tags.py) in a network of minima and maxima, and the packet keeps every tag that some
lane wanted. A lane's candidates are the tags within the reach of its k-th, as in nearest.py. lockstep.py ranks them.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from exactann.arithmetic.bounds import FLOOR
from exactann.arithmetic.pruning import input_error_at
from exactann.metrics.answer import Answer
from exactann.points.cloud import Floats
from exactann.runtime.jit import compiled_methods, inline, kernel, scratch, signed, unsigned
from exactann.runtime.lanes import (
    PACKET,
    first_lane,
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
from exactann.search.kdtree.lockstep import ALL_LANES, Ranked, insert_row, write_rows
from exactann.search.kdtree.nearest import tightened
from exactann.search.kdtree.probe import Fork, Probe, copy_point
from exactann.search.kdtree.singles import Question
from exactann.search.kdtree.tags import EMPTY, bits_for, ceiling, position_in, tag
from exactann.search.kdtree.walk import WORK_PER_CALL, new_stack, walk

MOST_NEIGHBOURS = 64
MOST_AXES = 4

_OVERFLOWING = EMPTY / 4  # under a bound past this, an estimate that is in reach may have overflowed
_FEW_LANES = 6  # for so few, a leaf is first scanned with a site to each lane
_MOST_TIES = 64  # candidates of one lane, besides k
_MOST_SEEN = 480  # rows of tags that a packet keeps

_COORDINATES = MOST_AXES * PACKET
_TAGS = (MOST_NEIGHBOURS + _MOST_TIES) * PACKET
_SEEN = (_MOST_SEEN + LEAF) * PACKET
_RANKED = (MOST_NEIGHBOURS + 1) * PACKET


@compiled_methods
class PacketProbe(NamedTuple):
    """A probe whose estimates are lanes. Gaps are not scaled: a lane that needs that is left unsettled."""

    metric: Any
    dims: tuple
    coordinates: np.ndarray  # a row of lanes for each axis
    input_error: float  # the greatest of any lane
    wanting: np.ndarray  # one mask: the lanes that wanted the last node to be entered

    @inline
    def least_estimate(self) -> float:
        return 0.0

    @inline
    def reach(self, estimate: Any) -> Any:
        return self.metric.reach(estimate, self.input_error)

    @inline
    def outer_bound(self, radius: float) -> Any:
        return self.reach(self.metric.start(spread(radius)))

    @inline
    def to_box(self, tree: TreeArrays, node: int) -> Any:
        estimates = spread(0.0)
        for axis in range(len(self.dims)):
            q = load_packet(self.coordinates, axis * PACKET)
            gaps = self.metric.least_gap(axis, tree.boxes[node, LOW, axis], tree.boxes[node, HIGH, axis], q, q)
            estimates = self.metric.add(estimates, gaps) if axis else self.metric.start(gaps)
        return estimates

    @inline
    def to_site(self, tree: TreeArrays, position: int) -> Any:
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
        """The lanes that want the node vote."""
        child, voters = unsigned(tree.nodes[node].child), self.wanting[0]
        on_right = mask_of(load_packet(self.coordinates, tree.nodes[node].axis * PACKET) >= tree.nodes[node].cut)
        is_right = lane_count(voters & on_right) > lane_count(voters & ~on_right)
        return Fork(child + unsigned(is_right), child + unsigned(not is_right), 0.0)


@compiled_methods
class PacketNearest(NamedTuple):
    """A collector. Its arrays are rows of PACKET lanes."""

    k: int
    eps_factor: float
    radius: float
    position_bits: int  # the mask of a tag's position
    tags: np.ndarray  # the k least, rising; `add_ties` appends more
    seen: np.ndarray
    seen_count: np.ndarray  # one number
    site_bounds: np.ndarray  # NaN in a lane that has been given up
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
    def bounds_after(self, probe: PacketProbe, kth_tags: Any, site_bounds: Any, box_bounds: Any) -> tuple[Any, Any]:
        """Each lane's bounds on sites and on boxes, once its k-th least tag is known."""
        kth = ceiling(kth_tags, self.position_bits)
        kth = greater(kth, FLOOR)  # the tag of an estimate of 0 is subnormal, and slow to multiply
        return tightened(probe, kth, self.eps_factor, probe.metric.start(self.radius), site_bounds, box_bounds)

    @inline
    def make_room(self) -> None:
        """Forget the tags that are out of reach, and give up on the lanes that have too many; if need be, on all."""
        most = self.k + _MOST_TIES
        while self.seen_count[0] > _MOST_SEEN * 3 // 4:
            given_up = (self.keep_in_reach(spread(-1.0)) > most) | (load_packet(self.site_bounds, 0) >= _OVERFLOWING)
            store(self.site_bounds, 0, where(given_up, math.nan, load_packet(self.site_bounds, 0)))
            store(self.box_bounds, 0, where(given_up, math.nan, load_packet(self.box_bounds, 0)))
            most = most if mask_of(given_up) or self.seen_count[0] <= _MOST_SEEN * 3 // 4 else 0

    @inline
    def keep_in_reach(self, after: Any) -> Any:
        """Keep only the seen tags that are in reach and greater than `after`. Give how many each lane has."""
        site_bounds = load_packet(self.site_bounds, 0)
        bounds = ceiling(lesser(EMPTY, site_bounds), self.position_bits)
        kept, count = spread(0.0), 0
        for row in range(self.seen_count[0]):
            tags = load_packet(self.seen, row * PACKET)
            in_reach = (tags > after) & (tags <= bounds)
            store(self.seen, count * PACKET, where(in_reach, tags, math.nan))
            count += mask_of(in_reach) != 0
            kept += where(in_reach, 1.0, 0.0)
        self.seen_count[0] = count
        return kept

    @inline
    def add_ties(self) -> tuple[int, int]:
        """Append to each lane the other tags that are in reach. Give the rows in use, and the lanes out of room."""
        ties = self.keep_in_reach(load_packet(self.tags, (self.k - 1) * PACKET))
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


@kernel
def answer_in_packets(
    dims: tuple,
    tree: TreeArrays,
    metric: Any,
    question: Question,
    queries: Floats,
    rows: np.ndarray,
    answer: Answer,
    first: int,
    last: int,
) -> tuple[int, int]:
    """`singles.answer_singly`, for k ≤ MOST_NEIGHBOURS in up to MOST_AXES dimensions."""
    k = question.wanted.k
    stack = new_stack(tree)
    asked, coordinates = scratch(PACKET, np.int64), scratch(_COORDINATES, np.float64)
    collector = PacketNearest(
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
        input_error = _fill_packet(dims, queries, first, size, question.inexact, asked, coordinates)
        probe = PacketProbe(metric, dims, coordinates, input_error, scratch(1, np.int64))
        _reset(collector, probe.outer_bound(question.radius))
        work += walk(tree, probe, collector, stack) * len(dims) * 4
        unsure = _rank(dims, tree, metric, queries, asked, collector, ranked)
        unsettled += write_rows(tree, metric, ranked, k, unsure, rows, answer, first, size)
        first += size
    return first, unsettled


@inline
def _fill_packet(
    dims: tuple, queries: Floats, first: int, size: int, inexact: bool, asked: np.ndarray, coordinates: np.ndarray
) -> float:
    """Give each lane a query, repeating the last if there are too few. Return their greatest input error."""
    for lane in range(PACKET):
        asked[lane] = first + min(lane, size - 1)
    for axis in range(len(dims)):
        store(coordinates, axis * PACKET, gather(queries.high, axis * queries.high.shape[1], load_packet(asked, 0)))
    input_error = 0.0
    point = scratch(MOST_AXES, np.float64)[: len(dims)]
    for lane in range(size if inexact else 0):
        copy_point(dims, queries.high, first + lane, point)
        input_error = greater(input_error, input_error_at(point))
    return input_error


@inline
def _reset(collector: PacketNearest, limit: Any) -> None:
    for rank in range(collector.k):
        store(collector.tags, rank * PACKET, spread(EMPTY))
    collector.seen_count[0] = 0
    store(collector.site_bounds, 0, limit)
    store(collector.box_bounds, 0, limit)


@inline
def _rank(
    dims: tuple, tree: TreeArrays, metric: Any, queries: Floats, asked: np.ndarray, found: PacketNearest, ranked: Ranked
) -> int:
    """Measure every lane's candidates and keep the k best. Give the mask of the lanes that are unsure."""
    rows, unsure = found.add_ties()
    usable = load_packet(found.site_bounds, 0) < _OVERFLOWING
    unsure |= ALL_LANES & ~mask_of(usable)
    for row in range(rows):
        tags = load_packet(found.tags, row * PACKET)
        sites = where(usable & (tags < EMPTY), position_in(tags, found.position_bits), -1)
        key = metric.measure(dims, tree.sites, queries, greater(sites, 0), load_packet(asked, 0))
        unsure |= insert_row(tree, metric, queries, asked, ranked, min(row, found.k), key, sites)
    return unsure
