"""A batch's closed balls: their pairs, or how many there are. Kernels propose, and `Pairs` decides each doubt."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import round_up
from exactann.metrics.answer import Answer, blank_answer
from exactann.metrics.base import Metric
from exactann.metrics.pairs import Pairs
from exactann.metrics.radii import Lengths, Radii
from exactann.runtime.jit import any_axes
from exactann.search.kdtree import knn_packet
from exactann.search.kdtree.batch import PAIRS_AT_ONCE, QueryBatch
from exactann.search.kdtree.build import Tree
from exactann.search.kdtree.count import Doubts, Weights, count_pairs, sum_by_node
from exactann.search.kdtree.extremes import propose_far
from exactann.search.kdtree.knn_single import Proposals, Question, Wanted, answer_singly, propose
from exactann.search.kdtree.radius import SINGLE_QUERIES, BallPairs, Runs, propose_balls
from exactann.search.kdtree.store import Numbering, SiteStore

# A batch's k nearest. Each stage answers the queries that it can, and leaves the rest to the next.
#
# Packets go first, then single queries, both of which rank in compiled code. What is left is proposed to `Pairs`.

T = TypeVar("T")

_GREATEST_EPS = 2**20
_PACKETS_FROM = 3.0  # queries in a leaf
_FEW_TIES = 256


def k_nearest_in_tree(
    batch: QueryBatch, k: int, eps: mpq | int = 0, below: Radii | None = None, is_closed: bool = False
) -> Answer:
    """Each query's k nearest sites; with `below`, only those in the ball of that radius, which may be closed."""
    n = len(batch.sites)
    answer = blank_answer(len(batch.queries), k, n, short=below is not None or batch.may_come_short)
    radius = None if below is None else batch.lengths(below)
    question = _question(batch, min(k, n), min(k, n), eps, radius)
    left = batch
    if batch.tree is not None:
        if (
            batch.per_leaf >= _PACKETS_FROM
            and k <= knn_packet.MOST_NEIGHBOURS
            and batch.sites.d <= knn_packet.MOST_AXES
        ):
            left = _answer(knn_packet.answer_in_packets, left, question, answer)
        left = _answer(answer_singly, left, question, answer)
        if recentred := left.recentred():
            restated_radius = None if below is None else recentred.lengths(below)
            restated = _question(recentred, min(k, n), min(k, n), eps, restated_radius)
            unsettled = _answer(answer_singly, recentred, restated._replace(inexact=True), answer)
            left = left.take(np.flatnonzero(np.isin(left.queries.labels, unsettled.queries.labels)))
    _propose(left, question, lambda pairs: pairs.write_nearest(answer))
    if below is not None:

        def pairs_at(rows: np.ndarray, labels: np.ndarray) -> Pairs:
            return batch.pairs(batch.queries.positions()[rows], batch.sites.positions()[labels])

        drop_outside(answer, n, below, is_closed, pairs_at)
    return answer


def with_ties(batch: QueryBatch, k: int, use: Callable[[Pairs], T]) -> list[T]:
    """Call `use` on each query's k nearest and all that tie with the k-th, in order, some queries at a time."""
    n = len(batch.sites)

    def decide(pairs: Pairs) -> T:
        ranked = pairs.nearest(n)
        starts = ranked.starts()
        kth = np.repeat(starts[:-1], np.diff(starts)) + min(k, n) - 1
        later = np.flatnonzero(np.arange(len(ranked)) > kth)
        kept = np.ones(len(ranked), bool)
        kept[later] = ranked.compare(later, kth[later]) == 0
        return use(ranked.take(np.flatnonzero(kept)))

    return _propose(batch, _question(batch, min(k, n), n, 0, None), decide)


def _question(batch: QueryBatch, k: int, copies: int, eps: mpq | int, radius: Lengths | None) -> Question:
    length = math.inf if radius is None else float(radius.highs()[0])
    return Question(Wanted(k, copies, _rounded_eps_factor(batch.metric, eps)), length, batch.is_inexact(radius))


def _rounded_eps_factor(metric: Metric, eps: mpq | int) -> float:
    return min(1.0, round_up(metric.eps_factor(mpq(min(eps, _GREATEST_EPS))))) if eps else 1.0


def _answer(
    kernel: Callable[..., tuple[int, int]], batch: QueryBatch, question: Question, answer: Answer
) -> QueryBatch:
    """Run a kernel that fills rows of the answer, and give the queries that it left unsettled."""
    queries = batch.queries
    if not len(queries):
        return batch
    arguments = *batch.kernel_arguments(), question, queries.floats, queries.labels, answer

    def steps(first: int, last: int) -> Iterator[np.ndarray]:
        while first < last:
            done, unsettled = kernel(*arguments, first, last)
            rows = queries.labels[first : done if unsettled else first]
            left = np.flatnonzero(np.isnan(answer.distances[rows, 0]))
            answer.distances[rows[left]] = math.inf
            answer.indices[rows[left]] = len(batch.sites)
            yield first + left
            first = done

    return batch.take(np.concatenate(batch.run(steps)))


def _propose(batch: QueryBatch, question: Question, use: Callable[[Pairs], T]) -> list[T]:
    """Call `use` on the candidates of every query, some queries at a time.

    A query with too many is far away or has many ties. The far walk tries it, and then both walks get more room.
    """
    if not len(batch.queries) or not len(batch.sites):
        return []
    if batch.tree is None:
        return [use(batch.all_pairs())]
    _, tree, metric = batch.kernel_arguments()
    dims, excess = any_axes(batch.sites.d), batch.metric.excess(batch.sites)
    results, ties = [], _FEW_TIES
    while len(batch.queries):
        most = min(2 * question.wanted.k + ties, len(batch.sites) + 1)
        more, batch = _propose_up_to(most, propose, (dims, tree, metric), batch, question, use)
        results += more
        if len(batch.queries) and excess is not None:
            more, batch = _propose_up_to(most + 3 * ties, propose_far, (dims, tree, excess), batch, question, use)
            results += more
        ties *= 16
    return results


def _propose_up_to(
    most: int, kernel: Any, arguments: tuple, batch: QueryBatch, question: Question, use: Callable[[Pairs], T]
) -> tuple[list[T], QueryBatch]:
    """The results for the queries that have at most that many candidates, and the other queries."""
    too_many = np.zeros(len(batch.queries), bool)

    def steps(first: int, last: int) -> Iterator[T]:
        while first < last:
            capacity = most + min(PAIRS_AT_ONCE, most * (last - first - 1))
            out = Proposals(np.empty(capacity, np.intp), np.empty(capacity, np.intp), too_many, most)
            first, count = kernel(*arguments, batch.queries.floats, question, out, first, last)
            yield use(batch.pairs(out.query_positions[:count], out.site_positions[:count]))

    results = batch.run(steps)
    return results, batch.take(np.flatnonzero(too_many))


def drop_outside(
    answer: Answer, n: int, radius: Radii, is_closed: bool, pairs_at: Callable[[np.ndarray, np.ndarray], Pairs]
) -> None:
    """Make each neighbour outside the ball a missing one. `pairs_at` gives the pairs of some rows and site labels.

    Distances are rounded up, so only one that equals the rounded radius is in doubt. If the radius is a double, a
    closed ball holds those too.
    """
    limit, k = radius.rounded_up()[0], answer.indices.shape[1]
    distances, labels = answer.distances.reshape(-1), answer.indices.reshape(-1)
    outside = distances > limit
    if not (is_closed and limit == radius.rationals()[0]):
        doubtful = np.flatnonzero((distances == limit) & (labels < n))
        if len(doubtful):
            pairs = pairs_at(doubtful // k, labels[doubtful])
            lengths = Lengths(radius, pairs.metric.lengths(radius.column, pairs.sites))
            signs = pairs.compare_radii(lengths, np.zeros(len(pairs), np.intp))
            outside[doubtful] = signs > 0 if is_closed else signs >= 0
    np.copyto(distances, math.inf, where=outside)
    np.copyto(labels, n, where=outside)


# A batch's closed balls: their pairs, or how many there are. Kernels propose, and `Pairs` decides each doubt.


_ONES = np.empty(0)
_LONGEST_RUN = 1024
_RUNS_AT_ONCE = 1 << 10  # so few hold under 2^53 pairs, which doubles count exactly


class PointWeights(NamedTuple):
    """A weight for each index."""

    queries: np.ndarray
    sites: np.ndarray


def leaf_runs(tree: Tree) -> np.ndarray:
    """The starts of runs of a tree's positions that lie close together, and then their total."""
    n = len(tree.sites)
    return np.unique(np.concatenate([tree.leaves()["start"], np.arange(0, n, _LONGEST_RUN), [n]]).astype(np.intp))


def without_absent(radii: Radii, queries: Numbering) -> Radii:
    """Without the radii of absent queries."""
    return radii.take(queries.by_label(np.arange(len(radii)))) if queries.skipped and len(radii) > 1 else radii


def in_balls(batch: QueryBatch, radii: Radii, use: Callable[[Pairs], T]) -> list[T]:
    """Call `use` on the pairs within a radius (one for all, or one for each query), some queries at a time."""
    lengths = batch.lengths(radii)
    if len(radii) != 1:
        lengths = lengths.take(batch.queries.labels)
    return _in_balls(batch, lengths, SINGLE_QUERIES, False, use)


def close_pairs(batch: QueryBatch, radius: Radii, use: Callable[[Pairs], T]) -> list[T]:
    """For sites that ask themselves, call `use` on each two within the radius, once, and in no order."""
    runs = SINGLE_QUERIES if batch.tree is None else leaf_runs(batch.tree)
    return _in_balls(batch, batch.lengths(radius), runs, True, use)


def _in_balls(
    batch: QueryBatch, lengths: Lengths, starts: np.ndarray, later_only: bool, use: Callable[[Pairs], T]
) -> list[T]:
    def is_inside(pairs: Pairs) -> np.ndarray:
        return pairs.compare_radii(lengths, pairs.query_positions % max(1, len(lengths))) <= 0

    if batch.tree is None:
        pairs = batch.all_pairs()
        if later_only:
            pairs = pairs.take(np.flatnonzero(pairs.query_positions < pairs.site_positions))
        return [use(pairs.take(np.flatnonzero(is_inside(pairs))))]

    runs = Runs(batch.queries.floats, starts, lengths.highs(), batch.is_inexact(lengths))
    arguments = *batch.kernel_arguments(), runs, later_only

    def steps(first: int, last: int) -> Iterator[T]:
        capacity = min(4 * PAIRS_AT_ONCE, 1024 * (last - first))
        while first < last:
            out = BallPairs.with_room(capacity)
            done, count, doubts = propose_balls(*arguments, out, first, last)
            if done == first:
                capacity *= 4
            pairs = batch.pairs(out.query_positions[:count], out.site_positions[:count])
            if doubts:
                doubtful = np.flatnonzero(out.doubtful[:count])
                kept = np.ones(count, bool)
                kept[doubtful] = is_inside(pairs.take(doubtful))
                pairs = pairs.take(np.flatnonzero(kept))
            yield use(pairs)
            first = done

    return batch.run(steps, len(starts) - 1 if len(starts) else None)


def ball_sizes(batch: QueryBatch, radii: Radii) -> np.ndarray:
    """How many sites each query's ball holds, with one radius for all or one for each."""
    m = len(batch.queries)
    if len(batch.excluded):  # then no node can be counted whole
        sizes = np.zeros(m, np.intp)
        in_balls(batch, radii, lambda pairs: np.put(sizes, *np.unique(pairs.rows, return_counts=True)))
        return sizes
    lengths = batch.lengths(radii).take(radii.places(batch.queries.labels))
    totals = np.zeros(m)

    def add(pairs: Pairs, weights: np.ndarray, _bins: np.ndarray) -> None:
        inside = pairs.compare_radii(lengths, pairs.query_positions) <= 0
        np.add.at(totals, pairs.query_positions[inside], weights[inside])

    _count(batch, lengths, SINGLE_QUERIES, None, lambda: totals, lambda _, *doubts: add(*doubts))
    sizes = np.empty(m, np.intp)
    sizes[batch.queries.labels] = totals
    return sizes


def histogram(
    metric: Metric, asking: SiteStore, sites: SiteStore, radii: Radii, weights: PointWeights | None
) -> np.ndarray:
    """For radii that rise, the pairs within each but not the one before: their number, or their weights' products."""
    queries = None if asking is sites else asking.cloud.points()
    batch = QueryBatch.of(metric, sites, queries, "count", 1, ordered=False)
    starts = SINGLE_QUERIES
    if batch.tree is not None and len(asking.cloud):
        tree = asking.tree
        starts = leaf_runs(tree)
        batch = batch if queries is None else batch.take(tree.sites.labels)
    lengths = batch.lengths(radii)

    def add(totals: np.ndarray, pairs: Pairs, products: np.ndarray, bins: np.ndarray) -> None:
        while len(left := np.flatnonzero(bins < len(lengths))):
            pairs, products, bins = pairs.take(left), products[left], bins[left]
            inside = pairs.compare_radii(lengths, bins) <= 0
            np.add.at(totals, bins[inside], products[inside])
            bins = np.where(inside, len(lengths), bins + 1)

    total = np.zeros(len(radii), np.intp if weights is None else np.float64)
    if len(radii) and len(batch.queries):
        for part in _count(batch, lengths, starts, weights, lambda: np.zeros(len(radii)), add):
            total += part.astype(total.dtype)
    return total


def _count(
    batch: QueryBatch,
    lengths: Lengths,
    starts: np.ndarray,
    given: PointWeights | None,
    new_totals: Callable[[], np.ndarray],
    add_doubts: Callable[[np.ndarray, Pairs, np.ndarray, np.ndarray], None],
) -> list[np.ndarray]:
    """Count pairs into arrays from `new_totals`. `add_doubts` gets one, with pairs, their weights and first bins."""
    weights = _weights(batch, given)

    def settled(totals: np.ndarray, pairs: Pairs, bins: np.ndarray) -> np.ndarray:
        products = np.ones(len(pairs))
        for factors, positions in ((weights.queries, pairs.query_positions), (weights.sites, pairs.site_positions)):
            if len(factors):
                products *= factors[positions]
        if given is None and batch.tree is not None and len(batch.tree.arrays.copies):
            products *= np.maximum(batch.tree.arrays.copies[pairs.site_positions], 1)
        if len(pairs):
            add_doubts(totals, pairs, products, bins)
        return totals

    if batch.tree is None:
        pairs = batch.all_pairs()
        return [settled(new_totals(), pairs, np.zeros(len(pairs), np.intp))]

    runs = Runs(batch.queries.floats, starts, lengths.highs(), batch.is_inexact(lengths))
    arguments = *batch.kernel_arguments(), runs, weights

    def steps(first: int, last: int) -> Iterator[np.ndarray]:
        capacity = min(PAIRS_AT_ONCE, 1024 * (last - first))
        while first < last:
            totals, doubts = new_totals(), Doubts(*np.empty((3, capacity), np.intp))
            stop = min(last, first + _RUNS_AT_ONCE) if len(starts) else last
            done, count = count_pairs(*arguments, totals, doubts, first, stop)
            if done == first:
                capacity *= 4
            pairs = batch.pairs(doubts.query_positions[:count], doubts.site_positions[:count])
            yield settled(totals, pairs, doubts.bins[:count])
            first = done

    return batch.run(steps, len(starts) - 1 if len(starts) else None)


def _weights(batch: QueryBatch, given: PointWeights | None) -> Weights:
    if given is None:
        return Weights(_ONES, _ONES, _ONES)
    queries, sites = given.queries[batch.queries.labels], given.sites[batch.sites.labels]
    if batch.tree is None:
        return Weights(queries, sites, _ONES)
    nodes = np.empty(len(batch.tree.arrays.nodes))
    sum_by_node(batch.tree.arrays.nodes, sites, nodes)
    copies = batch.tree.arrays.copies
    firsts = np.flatnonzero(copies)
    if len(firsts):
        groups = np.column_stack([firsts, firsts + copies[firsts]]).ravel()
        sites[firsts] = np.add.reduceat(np.append(sites, 0), groups)[::2]
    return Weights(queries, sites, nodes)
