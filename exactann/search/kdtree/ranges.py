"""A batch's closed balls: their pairs, or how many there are. Kernels propose, and `Pairs` decides each doubt."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from exactann.metrics.metric import Metric
from exactann.metrics.pairs import Pairs
from exactann.metrics.radii import Lengths, Radii
from exactann.search.kdtree.balls import SINGLE_QUERIES, BallPairs, Runs, propose_balls
from exactann.search.kdtree.batch import PAIRS_AT_ONCE, Batch
from exactann.search.kdtree.build import Tree
from exactann.search.kdtree.histogram import Doubts, Weights, count_pairs, sum_by_node
from exactann.search.kdtree.numbering import Numbering
from exactann.search.kdtree.sites import Sites

T = TypeVar("T")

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


def in_balls(batch: Batch, radii: Radii, use: Callable[[Pairs], T]) -> list[T]:
    """Call `use` on the pairs within a radius (one for all, or one for each query), some queries at a time."""
    lengths = batch.lengths(radii)
    if len(radii) != 1:
        lengths = lengths.take(batch.queries.labels)
    return _in_balls(batch, lengths, SINGLE_QUERIES, False, use)


def close_pairs(batch: Batch, radius: Radii, use: Callable[[Pairs], T]) -> list[T]:
    """For sites that ask themselves, call `use` on each two within the radius, once, and in no order."""
    runs = SINGLE_QUERIES if batch.tree is None else leaf_runs(batch.tree)
    return _in_balls(batch, batch.lengths(radius), runs, True, use)


def _in_balls(
    batch: Batch, lengths: Lengths, starts: np.ndarray, later_only: bool, use: Callable[[Pairs], T]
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


def ball_sizes(batch: Batch, radii: Radii) -> np.ndarray:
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


def histogram(metric: Metric, asking: Sites, sites: Sites, radii: Radii, weights: PointWeights | None) -> np.ndarray:
    """For radii that rise, the pairs within each but not the one before: their number, or their weights' products."""
    queries = None if asking is sites else asking.cloud.points()
    batch = Batch.of(metric, sites, queries, "count", 1, ordered=False)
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
    batch: Batch,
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


def _weights(batch: Batch, given: PointWeights | None) -> Weights:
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
