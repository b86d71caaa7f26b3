"""A batch of queries in the kd-tree: which kernels run for each question, and the one loop that drives them.

The k nearest are found in stages. Each answers the queries that it can, and leaves the rest to the next:

1. `knn_packet.answer_in_packets`, if many queries fall in each leaf.
2. `knn_single.answer_singly`. Like the first stage, it ranks and rounds in compiled code.
3. The same in a tree with another origin, if the queries that are left cluster too far out for doubles to part them.
4. `knn_single.propose`, and `extremes.propose_far` for a query with too many candidates. `Pairs` ranks what they find.

Balls are listed by `radius.propose_balls` and counted by `count.count_pairs`, and `Pairs` decides each doubtful pair.

Every kernel is *resumable*. It takes a range of queries, returns when it has done a bounded amount of work or has
filled its output, and tells where it stopped. `TreeSearch._drive` calls it until the range is done, so Ctrl-C takes
effect and memory is bounded. Queries are taken in the order of the leaves, and answers are filed by label.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar, cast

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import round_up
from exactann.arithmetic.unsure import is_unsure_value
from exactann.metrics.answer import Answer, blank_answer
from exactann.metrics.base import CompiledSpatialMetric, Metric
from exactann.metrics.pairs import Pairs
from exactann.metrics.radii import Lengths, Radii
from exactann.points.cloud import Cloud, Copies
from exactann.points.frame import Frame
from exactann.points.pointset import Points
from exactann.runtime.jit import any_axes, axes, kernel, scratch, signed, unsigned
from exactann.runtime.simd import PACKET, greater, keep_branch, lesser, load_packet, mask_of, store
from exactann.runtime.threads import checkpoint, share
from exactann.search.base import NearestRequest, PointWeights, Search, add_to_bins, are_inside, write_nearest
from exactann.search.kdtree.build import Tree, TreeArrays, permute
from exactann.search.kdtree.count import Doubts, Weights, count_pairs, sum_by_node
from exactann.search.kdtree.extremes import propose_far
from exactann.search.kdtree.knn_packet import ALL_LANES, MOST_AXES, MOST_NEIGHBOURS, answer_in_packets
from exactann.search.kdtree.knn_single import Proposals, Question, Wanted, answer_singly, propose
from exactann.search.kdtree.radius import SINGLE_QUERIES, BallPairs, Runs, drop_outside, propose_balls
from exactann.search.kdtree.store import SiteStore, overflows

T = TypeVar("T")

PAIRS_AT_ONCE = 1 << 14  # the work on so many fits the second-level cache

_GREATEST_EPS = 2**20
_PACKETS_FROM = 3.0  # the mean number of queries in a leaf from which packets are used
_FEW_TIES = 256  # candidates besides 2k for which stage 4 has room at first
_FEW_PAIRS = 256  # more than these, in Python, would take longer than the search that found them
_WORTH_A_CENTRE = 4096  # stage 3 builds its tree only if over one query is left for so many sites
_WORTH_A_TREE = 64  # over one query for so many sites may repay a tree in a frame that suits the queries
_LONGEST_RUN = 1024
_RUNS_AT_ONCE = 1 << 10  # so few runs hold under 2^53 pairs, which doubles count exactly
_UNIT_WEIGHTS = np.empty(0)

_FEW_QUERIES = 256  # fewer are not worth sorting
_QUICK_QUERIES = 1 << 16  # so many take only milliseconds to order, or to answer in packets
_BUCKET_BITS = 3  # leaves whose starts differ only in so many bits count as one


@dataclass(frozen=True)
class TreeSearch(Search):
    tree: Tree  # whose cloud is `sites`
    workers: int
    per_leaf: float = 0  # the mean number of queries in the leaves that have any; 0 if they are not sorted
    query_tree: Tree | None = None  # if the queries are the sites of a tree, in its order
    has_gaps: bool = False  # whether updates have left positions that hold no site

    @classmethod
    def of(
        cls, metric: Metric, sites: SiteStore, queries: Points | SiteStore, excluded: np.ndarray, workers: int
    ) -> "TreeSearch":
        """The queries may be the sites themselves, or those of another tree."""
        tree = sites.tree
        if queries is sites:
            per_leaf = 2 * len(tree.sites) / len(tree.arrays.nodes)
            return cls(metric, tree.sites, tree.sites, excluded, tree, workers, per_leaf, tree)
        points = queries.live_points() if isinstance(queries, SiteStore) else queries
        frame = metric.shared_frame(tree.sites.frame, points, many=len(points) * _WORTH_A_TREE > len(tree.sites))
        if frame != tree.sites.frame:
            tree = sites.tree_in(frame, metric)
        request = metric.cloud(points, tree.sites)
        if isinstance(queries, SiteStore):
            request = request.take(queries.tree.sites.labels)
            return cls(metric, tree.sites, request, excluded, tree, workers, query_tree=queries.tree)
        request, per_leaf = sorted_by_leaf(tree, request, workers)
        return cls(metric, tree.sites, request, excluded, tree, workers, per_leaf, has_gaps=sites.is_changing)

    def take(self, positions: np.ndarray) -> "TreeSearch":
        """Some of the queries. They keep their labels."""
        per_leaf = self.per_leaf * len(positions) / max(1, len(self.queries))
        return replace(self, queries=self.queries.take(positions), per_leaf=per_leaf, query_tree=None)

    def pairs(self, query_positions: np.ndarray, site_positions: np.ndarray) -> Pairs:
        compiled = True if len(site_positions) > _FEW_PAIRS else None
        return Pairs(self.metric, self.sites, self.queries, query_positions, site_positions, compiled)

    def kernel_arguments(self) -> tuple[tuple, TreeArrays, CompiledSpatialMetric]:
        """The first three of every kernel that traverses the tree: the axes, the tree and the compiled metric."""
        tree = self.tree.arrays._replace(excluded=self.excluded)
        return axes(self.sites.d), tree, cast(CompiledSpatialMetric, self.metric.compiled(self.sites, self.queries))

    def _drive(
        self,
        step: Callable[[int, int, int], tuple[int, T]],
        starts: np.ndarray = SINGLE_QUERIES,
        most_room: int = 0,
        least: int = 0,
    ) -> list[T]:
        """Run a resumable kernel on threads, over all the queries, or over the runs of them that have these starts.

        `step(first, last, room)` calls the kernel once, with room for that many pairs. It gives the first query or run
        that is left, and a result. The room grows whenever it is too small for even one. A thread takes at least
        `least` queries at a time, if that is given.
        """

        def piece(first: int, last: int) -> list[T]:
            results, room = [], min(most_room or PAIRS_AT_ONCE, 1024 * (last - first))
            while first < last:
                done, result = step(first, last, room)
                checkpoint()
                results.append(result)
                if done == first:
                    room *= 4
                first = done
            return results

        total = len(starts) - 1 if len(starts) else len(self.queries)
        least = least or (32 if self.workers > 1 and (self.per_leaf < 1 or len(starts)) else 1024)
        return [result for results in share(piece, total, self.workers, "searching", least) for result in results]

    @property
    def _may_lack_sites(self) -> bool:
        return self.has_gaps or len(self.excluded) > 0

    def _is_inexact(self, lengths: Lengths | None) -> bool:
        return not (self.sites.is_exact and self.queries.is_exact and (lengths is None or lengths.cloud.is_exact))

    # The k nearest

    def _fill(self, answer: Answer, request: NearestRequest) -> None:
        """Run the four stages. Of the copies of an unsettled query, such as a grid has at a pole, only one goes on."""
        suits_packets = request.searched <= MOST_NEIGHBOURS and self.sites.d <= MOST_AXES
        in_packets = suits_packets and self.per_leaf >= _PACKETS_FROM
        unsettled = self._answer_by(answer_in_packets if in_packets else answer_singly, self._question(request), answer)
        if not len(unsettled):
            return
        left = self.take(unsettled)
        if request.skips_self:  # then copies of a query have different answers
            left._fill_unsettled(answer, request, singly=in_packets)
            return
        copies, rows = _evident_copies(left.queries), left.queries.labels
        left.take(np.sort(copies.firsts))._fill_unsettled(answer, request, singly=in_packets)
        for part in answer:
            part[rows] = part[rows[copies.originals]]

    def _fill_unsettled(self, answer: Answer, request: NearestRequest, singly: bool) -> None:
        """Run the later stages, from the second if `singly`, and otherwise from the third."""
        question, left = self._question(request), self
        if singly:
            left = left.take(left._answer_by(answer_singly, question, answer))
            if not len(left.queries):
                return
        if recentred := left._recentred():
            unsettled = recentred._answer_by(answer_singly, recentred._question(request)._replace(inexact=True), answer)
            left = left.take(unsettled)
        left._propose(question, partial(write_nearest, answer=answer, skips_self=request.skips_self))

    def _propose_with_ties(self, k: int, use: Callable[[Pairs], T]) -> list[T]:
        wanted = Wanted(k, copies=len(self.sites), eps_factor=1.0)
        return self._propose(Question(wanted, math.inf, self._is_inexact(None)), use)

    def _question(self, request: NearestRequest) -> Question:
        """What is asked, as kernels read it."""
        k = min(request.searched, len(self.sites))
        lengths = None if request.limit is None else self._lengths(request.limit.radii)
        radius = math.inf if lengths is None else float(lengths.highs()[0])
        return Question(wanted_of(k, self.metric, request.eps), radius, self._is_inexact(lengths), request.skips_self)

    def _answer_by(self, kernel: Callable[..., tuple[int, ...]], question: Question, answer: Answer) -> np.ndarray:
        """Run a kernel that fills rows of the answer, and give the positions of the queries that it left unsettled."""
        labels = self.queries.labels
        search = partial(kernel, *self.kernel_arguments(), question, self.queries.floats, labels, answer)

        def step(first: int, last: int, _room: int) -> tuple[int, np.ndarray]:
            done, unsettled, _ = search(first, last)
            if not unsettled:
                return done, np.empty(0, np.intp)
            rows = labels[first:done]
            left = np.flatnonzero(is_unsure_value(answer.distances[rows, 0]))
            answer.distances[rows[left]] = math.inf
            answer.indices[rows[left]] = len(self.sites)
            return done, first + left

        is_quick = kernel is answer_in_packets and self.workers == 1
        return np.concatenate(self._drive(step, least=_QUICK_QUERIES if is_quick else 0))

    def _recentred(self) -> "TreeSearch | None":
        """The search in a new tree, about a place where these queries crowd too closely for doubles, if there is one.

        Rows that hold a huge decimal in place of missing data are an example. There must be enough to repay the tree.
        """
        source = self.queries.source
        is_worth_it = len(self.queries) * _WORTH_A_CENTRE > len(self.sites)
        if source is None or self.has_gaps or not self.metric.keeps_coordinates or not is_worth_it:
            return None
        frame = Frame.fit(source.take(self.queries.labels))
        if self.sites.is_exact or frame.origin == self.sites.frame.origin:
            return None
        sites = Cloud.of(self.sites.points(), frame)
        if overflows(sites):
            return None
        tree = Tree.over(sites)
        queries = Cloud.of(source, frame).take(self.queries.labels)
        return TreeSearch(self.metric, tree.sites, queries, self.excluded, tree, self.workers)

    def _propose(self, question: Question, use: Callable[[Pairs], T]) -> list[T]:
        """Call `use` on the candidates of every query.

        A query with too many is far away or has many ties. The kernel for far queries tries it, and then both kernels
        try again with more room.
        """
        _, tree, metric = self.kernel_arguments()
        dims, excess = any_axes(self.sites.d), self.metric.excess(self.sites)
        results, ties, left = [], _FEW_TIES, self
        while len(left.queries):
            most = min(2 * question.wanted.k + ties, len(self.sites) + 1)
            more, left = left._propose_up_to(most, partial(propose, dims, tree, metric), question, use)
            results += more
            if len(left.queries) and excess is not None:
                far = partial(propose_far, dims, tree, excess)
                more, left = left._propose_up_to(most + 3 * ties, far, question, use)
                results += more
            ties *= 16
        return results

    def _propose_up_to(
        self, most: int, kernel: Callable[..., tuple[int, int]], question: Question, use: Callable[[Pairs], T]
    ) -> tuple[list[T], "TreeSearch"]:
        """The results for the queries that have at most that many candidates, and the other queries."""
        too_many = np.zeros(len(self.queries), bool)

        def step(first: int, last: int, room: int) -> tuple[int, T]:
            capacity = most + min(room, most * (last - first - 1))
            out = Proposals(np.empty(capacity, np.intp), np.empty(capacity, np.intp), too_many, most)
            done, count = kernel(self.queries.floats, question, out, first, last)
            return done, use(self.pairs(out.query_positions[:count], out.site_positions[:count]))

        results = self._drive(step)
        return results, self.take(np.flatnonzero(too_many))

    def work_for_nearest(self, request: NearestRequest) -> float:
        """How many coordinates a query reads, on average over the first few."""
        m = len(self.queries)
        rows, answer = np.arange(m, dtype=np.uint32), blank_answer(m, request.k, len(self.sites))
        question = self._question(request)
        done, _, work = answer_singly(*self.kernel_arguments(), question, self.queries.floats, rows, answer, 0, m)
        return work / done

    # Balls

    def in_balls(self, radii: Radii, use: Callable[[Pairs], T]) -> list[T]:
        return self._in_balls(self._lengths_by_position(radii), False, use)

    def close_pairs(self, radius: Radii, use: Callable[[Pairs], T]) -> list[T]:
        return self._in_balls(self._lengths(radius), True, use)

    def _in_balls(self, lengths: Lengths, later_only: bool, use: Callable[[Pairs], T]) -> list[T]:
        search = partial(propose_balls, *self.kernel_arguments(), self._runs(SINGLE_QUERIES, lengths), later_only)

        def step(first: int, last: int, room: int) -> tuple[int, T]:
            out = BallPairs.with_room(room)
            done, count, doubts, _ = search(out, first, last)
            if doubts:
                doubtful = np.flatnonzero(out.doubtful[:count])
                pairs = self.pairs(out.query_positions.take(doubtful), out.site_positions.take(doubtful))
                count = drop_outside(out, count, doubtful, are_inside(pairs, lengths))
            return done, use(self.pairs(out.query_positions[:count], out.site_positions[:count]))

        return self._drive(step, most_room=4 * PAIRS_AT_ONCE)

    def _runs(self, starts: np.ndarray, lengths: Lengths) -> Runs:
        return Runs(self.queries.floats, starts, lengths.highs(), self._is_inexact(lengths))

    def work_for_balls(self, radii: Radii) -> tuple[float, float]:
        """How many coordinates a query reads, and how many sites it finds, on average over the first few."""
        runs, out = self._runs(SINGLE_QUERIES, self._lengths_by_position(radii)), BallPairs.with_room(PAIRS_AT_ONCE)
        done, count, _, work = propose_balls(*self.kernel_arguments(), runs, False, out, 0, len(self.queries))
        return work / max(done, 1), count / done if done else math.inf

    # Counts

    def ball_sizes(self, radii: Radii) -> np.ndarray:
        if len(self.excluded):  # then no node can be counted whole
            return super().ball_sizes(radii)
        lengths = self._lengths(radii).take(radii.places(self.queries.labels))
        by_position = np.zeros(len(self.queries))

        def add(totals: np.ndarray, pairs: Pairs, weights: np.ndarray, _bins: np.ndarray) -> None:
            inside = are_inside(pairs, lengths)
            np.add.at(totals, pairs.query_positions[inside], weights[inside])

        self._count(lengths, SINGLE_QUERIES, None, lambda: by_position, add)
        sizes = np.empty(len(self.queries), np.intp)
        sizes[self.queries.labels] = by_position
        return sizes

    def histogram(self, radii: Radii, weights: PointWeights | None) -> np.ndarray:
        assert self.query_tree is not None, "the queries must be the sites of a tree"
        lengths = self._lengths(radii)

        def add(totals: np.ndarray, pairs: Pairs, products: np.ndarray, bins: np.ndarray) -> None:
            add_to_bins(totals, lengths, pairs, products, bins)

        total = np.zeros(len(radii), np.intp if weights is None else np.float64)
        if len(radii):
            for part in self._count(lengths, _leaf_runs(self.query_tree), weights, lambda: np.zeros(len(radii)), add):
                total += part.astype(total.dtype)
        return total

    def _count(
        self,
        lengths: Lengths,
        starts: np.ndarray,
        given: PointWeights | None,
        new_totals: Callable[[], np.ndarray],
        add_doubts: Callable[[np.ndarray, Pairs, np.ndarray, np.ndarray], None],
    ) -> list[np.ndarray]:
        """Count pairs into arrays from `new_totals`. `add_doubts` gets one, and pairs with their weights and bins."""
        weights, copies = self._weights(given), self.tree.arrays.copies
        search = partial(count_pairs, *self.kernel_arguments(), self._runs(starts, lengths), weights)

        def weights_of(pairs: Pairs) -> np.ndarray:
            if given is not None:
                return weights.queries[pairs.query_positions] * weights.sites[pairs.site_positions]
            return np.maximum(copies[pairs.site_positions], 1.0) if len(copies) else np.ones(len(pairs))

        def step(first: int, last: int, room: int) -> tuple[int, np.ndarray]:
            totals, doubts = new_totals(), Doubts(*np.empty((3, room), np.intp))
            done, count = search(totals, doubts, first, min(last, first + _RUNS_AT_ONCE) if len(starts) else last)
            if count:
                pairs = self.pairs(doubts.query_positions[:count], doubts.site_positions[:count])
                add_doubts(totals, pairs, weights_of(pairs), doubts.bins[:count])
            return done, totals

        return self._drive(step, starts)

    def _weights(self, given: PointWeights | None) -> Weights:
        if given is None:
            return Weights(_UNIT_WEIGHTS, _UNIT_WEIGHTS, _UNIT_WEIGHTS)
        queries, sites = given.queries[self.queries.labels], given.sites[self.sites.labels]
        nodes, copies = np.empty(len(self.tree.arrays.nodes)), self.tree.arrays.copies
        sum_by_node(self.tree.arrays.nodes, sites, nodes)
        firsts = np.flatnonzero(copies)
        if len(firsts):
            groups = np.column_stack([firsts, firsts + copies[firsts]]).ravel()
            sites[firsts] = np.add.reduceat(np.append(sites, 0), groups)[::2]
        return Weights(queries, sites, nodes)


def _evident_copies(cloud: Cloud) -> Copies:
    """The points whose double-doubles show them to be equal. One with an error is in a group of its own."""
    if cloud.is_exact:
        return Copies.among(cloud.high.T)
    lows, errors = cloud.rest[:2]
    return Copies.among(np.vstack([cloud.high, lows, errors.any(axis=0) * np.arange(1, len(cloud) + 1)]).T)


def _leaf_runs(tree: Tree) -> np.ndarray:
    """The starts of runs of a tree's positions that lie close together, and then their total."""
    n = len(tree.sites)
    return np.unique(np.concatenate([tree.leaves()["start"], np.arange(0, n, _LONGEST_RUN), [n]]).astype(np.intp))


class Ordered(NamedTuple):
    queries: Cloud
    per_leaf: float  # the mean number of queries in the leaves that have any; 0 if they are too few to order


def sorted_by_leaf(tree: Tree, queries: Cloud, workers: int | None) -> Ordered:
    """Sort queries, given in the caller's order, by the leaf in which each falls. It takes over the cloud.

    Then each finds its part of the tree in the cache, and the queries of a packet are near each other.
    """
    m, n = len(queries), len(tree.sites)
    if m < _FEW_QUERIES or m < n // _FEW_QUERIES:
        return Ordered(queries, 0)
    buckets = np.empty(m, np.uint32)

    def locate(first: int, last: int) -> None:
        _locate(tree.arrays.nodes, queries.high, first, last, np.empty(queries.d * PACKET), buckets)

    share(locate, m, workers, "ordering", _QUICK_QUERIES)
    occupied = _counting_sort(buckets, np.zeros((n >> _BUCKET_BITS) + 1, np.uint32), queries.labels)
    permute(queries.labels, queries.high, *queries.rest)
    return Ordered(queries, m / occupied)


@kernel
def _locate(
    nodes: np.ndarray, queries: np.ndarray, first: int, last: int, coordinates: np.ndarray, buckets: np.ndarray
) -> None:
    """A packet of queries descends as one until they part. Then none branches, so that their loads overlap.

    `coordinates` is room for one packet.
    """
    reached = scratch(PACKET, np.int64)
    for start in range(first, last, PACKET):
        begin = lesser(start, queries.shape[1] - PACKET)
        for axis in range(len(queries)):
            store(coordinates, axis * PACKET, load_packet(queries, axis * queries.shape[1] + begin))
        shared = unsigned(0)
        while nodes[shared].child:
            on_right = mask_of(load_packet(coordinates, nodes[shared].axis * PACKET) >= nodes[shared].cut)
            if not on_right:
                keep_branch()
                shared = unsigned(nodes[shared].child)
            elif on_right == ALL_LANES:
                shared = unsigned(nodes[shared].child) + unsigned(1)
            else:
                break
        for i in range(PACKET):
            reached[i] = shared
        moving = nodes[shared].child
        while moving:
            moving = 0
            for i in range(PACKET):
                node = nodes[unsigned(reached[i])]
                is_right = coordinates[unsigned(node.axis * PACKET + i)] >= node.cut
                reached[i] = greater(reached[i], signed(node.child) + is_right)  # children follow their parents
                moving |= node.child
        for i in range(PACKET):
            buckets[unsigned(begin + i)] = nodes[unsigned(reached[i])].start >> _BUCKET_BITS


@kernel
def _counting_sort(buckets: np.ndarray, places: np.ndarray, labels: np.ndarray) -> int:
    """Write the labels in order of bucket, and count the buckets in use. `places` starts as 0."""
    for i in range(len(buckets)):
        places[buckets[i]] += 1
    placed = occupied = 0
    for bucket in range(len(places)):
        count = places[bucket]
        places[bucket] = placed
        placed += count
        occupied += count > 0
    for i in range(len(buckets)):
        labels[places[buckets[i]]] = i
        places[buckets[i]] += 1
    return occupied


def wanted_of(k: int, metric: Metric, eps: mpq | int) -> Wanted:
    return Wanted(k, k, _rounded_eps_factor(metric, eps))


def _rounded_eps_factor(metric: Metric, eps: mpq | int) -> float:
    """`Wanted.eps_factor`. It is a function of its own because the kernel's proofs translate it."""
    return min(1.0, round_up(metric.eps_factor(mpq(min(eps, _GREATEST_EPS))))) if eps else 1.0
