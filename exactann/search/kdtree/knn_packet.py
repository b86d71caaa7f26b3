"""The k nearest for a *packet*: PACKET nearby queries that traverse the tree together, one to each lane of a vector.

No branch depends on a single query, which makes this about twice as fast as knn_single.py when queries are dense. A
packet enters a node if any lane wants it, and estimates each site there for all lanes at once. It begins with the
*homes*, the leaves in which its queries fall, so that every lane has a close bound before any other node is tried.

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
from exactann.arithmetic.double_double import DoubleDouble, chosen, clearly_less, exact_order, order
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
    keep_branch,
    lane_count,
    lesser,
    load_packet,
    mask_of,
    prefetch,
    spread,
    store,
    where,
)
from exactann.search.kdtree.build import HIGH, LEAF, LOW, TreeArrays
from exactann.search.kdtree.knn_single import Question, tightened
from exactann.search.kdtree.traverse import WORK_PER_CALL, Fork, Probe, Stack, traverse_from

MOST_NEIGHBOURS = 64
MOST_AXES = 4
ALL_LANES = 2**PACKET - 1

EMPTY = sys.float_info.max
"""The tag of no site. That of an estimate that overflowed is NaN or infinite, and is never kept."""

_OVERFLOWING = EMPTY / 4  # a greater bound may admit a site whose estimate has overflowed
_FEW_LANES = 6  # for so few, a leaf is first scanned with a site to each lane
_MOST_TIES = 64  # candidates of one lane, besides k
_MOST_SEEN = 480  # rows of tags that a packet keeps
_LANE_NUMBERS = np.arange(PACKET)
_NO_SITE = -1
_LINK_BITS = 32  # a link holds a site's position in so many bits, and its row of `seen` above them

# The sizes of arrays on the stack
_COORDINATES = MOST_AXES * PACKET
_TAGS = MOST_NEIGHBOURS * PACKET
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
    def on_right(self, tree: TreeArrays, node: int) -> int:
        """The mask of the queries that fall in a node's second child."""
        return mask_of(load_packet(self.coordinates, tree.nodes[node].axis * PACKET) >= tree.nodes[node].cut)

    @inline
    def fork(self, tree: TreeArrays, node: int) -> Fork:
        """Visit first the child that holds most of the queries that want the node."""
        child, voters = unsigned(tree.nodes[node].child), self.wanting[0]
        on_right = self.on_right(tree, node)
        if lane_count(voters & on_right) > lane_count(voters & ~on_right):
            keep_branch()
            return Fork(child + unsigned(1), child, 0.0)
        return Fork(child, child + unsigned(1), 0.0)

    @inline
    def stack_homes(self, tree: TreeArrays, stack: Stack) -> int:
        """Stack the nodes that branch off the paths to the homes, and then the homes. Give their number."""
        homes, starts, followers = scratch(PACKET, np.int64), scratch(PACKET, np.int64), scratch(PACKET, np.int64)
        starts[0], followers[0] = 0, ALL_LANES
        paths, waiting, found = 1, 0, 0
        while paths:
            paths -= 1
            node, lanes = unsigned(starts[unsigned(paths)]), followers[unsigned(paths)]
            while tree.nodes[node].child:
                left = unsigned(tree.nodes[node].child)
                right = left + unsigned(1)
                on_right = lanes & self.on_right(tree, node)
                prefetch(tree.boxes, signed(right) * 2 * len(self.dims))
                if not on_right:
                    keep_branch()
                    node, stack.nodes[unsigned(waiting)] = left, right
                    waiting += 1
                elif on_right == lanes:
                    node, stack.nodes[unsigned(waiting)] = right, left
                    waiting += 1
                else:
                    starts[unsigned(paths)], followers[unsigned(paths)] = right, on_right
                    paths += 1
                    node, lanes = left, lanes & ~on_right
            homes[unsigned(found)] = node
            found += 1
        for i in range(found):
            stack.nodes[unsigned(waiting + i)] = homes[unsigned(found - 1 - i)]
        return waiting + found


@compiled_methods
class PacketVisitor(NamedTuple):
    """The k nearest for each lane. A lane that is *given up* has bounds of NaN, so it wants nothing more."""

    k: int
    eps_factor: float
    radius: float
    position_bits: int  # the mask of a tag's position
    tags: np.ndarray  # the k least, rising
    seen: np.ndarray  # each row of tags that some lane wanted
    seen_count: np.ndarray  # one number
    links: np.ndarray  # beside `seen`: see `link_ties`
    site_bounds: np.ndarray
    box_bounds: np.ndarray

    @inline
    def may_want(self, estimate: float) -> bool:
        return True

    @inline
    def enters(self, tree: TreeArrays, probe: PacketProbe, node: int) -> bool:
        probe.wanting[0] = mask_of(probe.to_box(tree, node) <= load_packet(self.box_bounds, 0))
        return probe.wanting[0] != 0

    @inline
    def copies_wanted(self) -> int:
        return self.k

    @inline
    def visit(self, tree: TreeArrays, probe: PacketProbe, start: int, size: int) -> None:
        if self.seen_count[0] > _MOST_SEEN:
            self.make_room()
        prefetch(tree.labels, start + size // 2)
        first = count = self.seen_count[0]
        bounds = load_packet(self.site_bounds, 0)
        sites = (1 << size) - 1
        if lane_count(probe.wanting[0]) <= _FEW_LANES:
            sites &= probe.sites_within(tree, start, size, self.site_bounds)
        least_tags = load_packet(self.tags, 0)
        while sites:
            position = start + signed(first_lane(sites))
            sites &= sites - 1
            estimates = probe.to_site(tree, position)
            tags = tag(estimates, position, self.position_bits)
            least_tags = lesser(tags, least_tags)
            store(self.seen, count * PACKET, tags)
            count += mask_of(estimates <= bounds) != 0
        if count == first:
            return
        self.seen_count[0] = count
        if self.k == 1:
            store(self.tags, 0, least_tags)
        else:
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
            given_up = (self.keep_under_threshold() > most) | (load_packet(self.site_bounds, 0) >= _OVERFLOWING)
            store(self.site_bounds, 0, where(given_up, math.nan, load_packet(self.site_bounds, 0)))
            store(self.box_bounds, 0, where(given_up, math.nan, load_packet(self.box_bounds, 0)))
            most = most if mask_of(given_up) or self.seen_count[0] <= _MOST_SEEN * 3 // 4 else 0

    @inline
    def greatest_tags(self) -> Lanes:
        """No site within a lane's bound has a greater tag."""
        return ceiling(lesser(EMPTY, load_packet(self.site_bounds, 0)), self.position_bits)

    @inline
    def keep_under_threshold(self) -> Lanes:
        """Keep only the seen tags under the threshold. Give how many each lane has."""
        bounds = self.greatest_tags()
        kept, count = spread(0.0), 0
        for row in range(self.seen_count[0]):
            tags = load_packet(self.seen, row * PACKET)
            store(self.seen, count * PACKET, where(tags <= bounds, tags, math.nan))
            count += mask_of(tags <= bounds) != 0
            kept += where(tags <= bounds, 1.0, 0.0)
        self.seen_count[0] = count
        return kept

    @inline
    def link_ties(self) -> tuple[Lanes, int]:
        """Chain each lane's *ties*: its tags under the threshold, besides the k least.

        Give each lane's first link, and the mask of the lanes that have too many, and so get none.
        """
        kth, bounds = load_packet(self.tags, (self.k - 1) * PACKET), self.greatest_tags()
        links, count = spread(_NO_SITE), spread(0)
        for row in range(self.seen_count[0] - 1, -1, -1):
            tags = load_packet(self.seen, row * PACKET)
            is_tie = (tags > kth) & (tags <= bounds)
            store(self.links, row * PACKET, links)
            links = where(is_tie, position_in(tags, self.position_bits) | row << _LINK_BITS, links)
            count = where(is_tie, count + 1, count)
        return where(count > _MOST_TIES, _NO_SITE, links), mask_of(count > _MOST_TIES)

    @inline
    def follow(self, links: Lanes) -> tuple[Lanes, Lanes]:
        """The positions of the sites that some links hold, and the next links."""
        places = greater(links >> _LINK_BITS, 0) * PACKET + load_packet(_LANE_NUMBERS, 0)
        has_site = links != _NO_SITE
        sites = where(has_site, links & self.position_bits, _NO_SITE)
        return sites, where(has_site, gather(self.links, 0, places), _NO_SITE)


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
    """Rows of PACKET lanes: each lane's best candidates so far, in exact order."""

    highs: np.ndarray
    lows: np.ndarray
    errors: np.ndarray
    positions: np.ndarray  # or _NO_SITE
    labels: np.ndarray


class Row(NamedTuple):
    """A candidate in each lane."""

    key: DoubleDouble
    positions: Lanes
    labels: Lanes


@inline
def _row_at(ranked: Ranked, rank: int) -> Row:
    at = rank * PACKET
    key = DoubleDouble(load_packet(ranked.highs, at), load_packet(ranked.lows, at), load_packet(ranked.errors, at))
    return Row(key, load_packet(ranked.positions, at), load_packet(ranked.labels, at))


@inline
def _put(ranked: Ranked, rank: int, row: Row) -> None:
    store(ranked.highs, rank * PACKET, row.key.high)
    store(ranked.lows, rank * PACKET, row.key.low)
    store(ranked.errors, rank * PACKET, row.key.error)
    store(ranked.positions, rank * PACKET, row.positions)
    store(ranked.labels, rank * PACKET, row.labels)


@inline
def _chosen_row(condition: Lanes, a: Row, b: Row) -> Row:
    positions, labels = where(condition, a.positions, b.positions), where(condition, a.labels, b.labels)
    return Row(chosen(condition, a.key, b.key), positions, labels)


@inline
def insert_row(
    sites: Floats,
    metric: CompiledSpatialMetric,
    queries: Floats,
    run: tuple[int, int],
    ranked: Ranked,
    rank: int,
    row: Row,
) -> int:
    """Put a row of candidates at a rank, and move each up to its place. Give the mask of the lanes that are unsure.

    `run` is the position of the first lane's query, and the number of lanes that have one.
    """
    unsure = 0
    moves = (row.positions != _NO_SITE) & (load_packet(_LANE_NUMBERS, 0) < run[1])
    while rank:
        above = _row_at(ranked, rank - 1)
        if not mask_of(moves) & ~mask_of(clearly_less(above.key, row.key)):
            break
        sides = where(moves, exact_order(row.key, above.key), 1)
        if mask_of(sides == UNSURE):
            sides = where(moves, order(row.key, above.key), 1)
        if mask_of(sides == UNSURE):
            a, b = greater(row.positions, 0), greater(above.positions, 0)
            settled = scratch(PACKET, np.int64)
            store(settled, 0, where(sides == UNSURE, metric.compare_lanes(sites, queries, run, a, b), sides))
            store(ranked.positions, rank * PACKET, a)
            doubts = mask_of(load_packet(settled, 0) == UNSURE)
            while doubts:
                lane = signed(first_lane(doubts))
                site, other = ranked.positions[rank * PACKET + lane], ranked.positions[(rank - 1) * PACKET + lane]
                settled[lane] = break_tie(metric, sites, queries, run[0] + lane, site, other)
                doubts &= doubts - 1
            sides = load_packet(settled, 0)
            unsure |= mask_of(sides == UNSURE)
        moves = (sides < 0) | ((sides == 0) & (row.labels < above.labels))
        _put(ranked, rank, _chosen_row(moves, above, row))
        row = _chosen_row(moves, row, above)
        rank -= 1
    _put(ranked, rank, row)
    return unsure


@inline
def write_rows(
    metric: CompiledSpatialMetric,
    ranked: Ranked,
    k: int,
    unsure: int,
    rows: np.ndarray,
    skips_self: bool,
    answer: Answer,
    run: tuple[int, int],
) -> int:
    """Round the ranked keys into the answer, and count the rows that are left unsettled."""
    for rank in range(k if unsure != ALL_LANES else 0):
        key, positions, _ = _row_at(ranked, rank)
        distances = metric.round_up(key)
        store(ranked.highs, rank * PACKET, distances)
        unsure |= mask_of(is_unsure_value(distances) & (positions != _NO_SITE))
    unsettled = 0
    for lane in range(run[1]):
        row = rows[unsigned(run[0] + lane)]
        if unsure >> lane & 1:
            answer.distances[row, 0] = math.nan
            unsettled += 1
            continue
        column = 0
        for rank in range(k):
            at = unsigned(rank * PACKET + lane)
            if ranked.positions[at] == _NO_SITE:
                break
            if skips_self and (ranked.labels[at] == row or column == answer.indices.shape[1]):
                continue
            answer.distances[row, unsigned(column)] = ranked.highs[at]
            answer.indices[row, unsigned(column)] = ranked.labels[at]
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
    most_waiting = (PACKET + 1) * (tree.depth + 2)  # a path to each home, and one more
    stack = Stack(np.empty(most_waiting, np.intp), np.empty(most_waiting, np.float64))
    coordinates = scratch(_COORDINATES, np.float64)
    visitor = PacketVisitor(
        k,
        question.wanted.eps_factor,
        question.radius,
        bits_for(len(tree.labels)),
        scratch(_TAGS, np.float64),
        scratch(_SEEN, np.float64),
        scratch(1, np.int64),
        scratch(_SEEN, np.int64),
        scratch(PACKET, np.float64),
        scratch(PACKET, np.float64),
    )
    ranked = Ranked(
        scratch(_RANKED, np.float64),
        scratch(_RANKED, np.float64),
        scratch(_RANKED, np.float64),
        scratch(_RANKED, np.int64),
        scratch(_RANKED, np.int64),
    )
    unsettled = work = 0
    while first < last and work < WORK_PER_CALL:
        run = first, lesser(PACKET, last - first)
        _prefetch_rows(answer, rows, run)
        _prefetch_columns(queries.high, first + 2 * PACKET)
        _prefetch_columns(queries.rest, first + PACKET)
        input_error = _fill_packet(dims, queries, run, question.inexact, coordinates)
        probe = PacketProbe(metric, dims, coordinates, input_error, scratch(1, np.int64))
        _reset(visitor, probe.outer_bound(question.radius))
        work += traverse_from(tree, probe, visitor, stack, probe.stack_homes(tree, stack)) * len(dims) * 4
        unsure = _rank(dims, tree, metric, queries, run, visitor, ranked)
        unsettled += write_rows(metric, ranked, k, unsure, rows, question.skips_self, answer, run)
        first += run[1]
    return first, unsettled, work


@inline
def _prefetch_rows(answer: Answer, rows: np.ndarray, run: tuple[int, int]) -> None:
    """The rows are scattered over the answer, and can reach the cache during the search."""
    width = answer.indices.shape[1]
    for position in range(run[0], run[0] + run[1]):
        start = signed(rows[unsigned(position)]) * width
        prefetch(answer.distances, start)
        prefetch(answer.indices, start)
        prefetch(answer.distances, start + width - 1)
        prefetch(answer.indices, start + width - 1)


@inline
def _prefetch_columns(planes: np.ndarray, first: int) -> None:
    """A packet's columns are two cache lines in each row. By itself, the processor reads ahead in only a few rows."""
    for start in range(first, first + planes.size, greater(1, planes.shape[-1])):
        prefetch(planes, start)
        prefetch(planes, start + PACKET // 2)


@inline
def _fill_packet(dims: tuple, queries: Floats, run: tuple[int, int], inexact: bool, coordinates: np.ndarray) -> float:
    """Give each lane a query, repeating the first if there are too few. Return an input error that serves for all."""
    sizes = scratch(MOST_AXES, np.float64)[: len(dims)]
    has_query = load_packet(_LANE_NUMBERS, 0) < run[1]
    for axis in range(len(dims)):
        given = gather(queries.high, axis * queries.high.shape[1], run)
        store(coordinates, axis * PACKET, where(has_query, given, queries.high[axis, unsigned(run[0])]))
        if inexact:
            sizes[axis] = greatest(abs(given))
    return input_error_at(sizes) if inexact else 0.0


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
    run: tuple[int, int],
    found: PacketVisitor,
    ranked: Ranked,
) -> int:
    """Measure every lane's candidates and keep the k best. Give the mask of the lanes that are unsure."""
    ties, unsure = found.link_ties()
    usable = load_packet(found.site_bounds, 0) < _OVERFLOWING
    unsure |= ALL_LANES & ~mask_of(usable)
    ties = where(usable, ties, _NO_SITE)
    rank = 0
    while rank < found.k or mask_of(ties != _NO_SITE):
        if rank < found.k:
            tags = load_packet(found.tags, rank * PACKET)
            positions = where(usable & (tags < EMPTY), position_in(tags, found.position_bits), _NO_SITE)
        else:
            positions, ties = found.follow(ties)
        readable = greater(positions, 0)
        row = Row(metric.measure(dims, tree.sites, queries, readable, run), positions, gather(tree.labels, 0, readable))
        unsure |= insert_row(tree.sites, metric, queries, run, ranked, rank, row)
        rank = lesser(rank + 1, found.k)
    return unsure
