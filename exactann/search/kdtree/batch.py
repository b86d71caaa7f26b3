"""A batch of queries against a kd-tree: the traversal proposes, piece by piece, and `Pairs` decides.

Queries are taken in an order that keeps the tree in cache. Answers are filed by label, so that order never shows.
"""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import eps_factor, pruning_slack
from exactann.arithmetic.numbers import round_up
from exactann.metrics.pairs import Answer, Pairs, blank_answer
from exactann.points.cloud import Cloud
from exactann.points.frame import Frame
from exactann.points.pointset import Points
from exactann.runtime.jit import axes
from exactann.runtime.threads import share
from exactann.search.kdtree.build import Tree
from exactann.search.kdtree.locality import local_order
from exactann.search.kdtree.walk import propose

T = TypeVar("T")

_ROOM = 1 << 14  # pairs in a piece: their work fits the second-level cache
_ROOM_FOR_ONE = 512
_EVERYWHERE = np.array([math.inf])
_NO_COUNTS = np.empty(0, np.intp)
_WORTH_REFINING = 256  # sites for each query


def nearest_to_one(tree: Tree, query: Points, k: int) -> Answer | None:
    """`Batch.nearest` without the scheduling, which costs more than one search; None if this query needs the rest."""
    sites = tree.sites
    if k > _ROOM_FOR_ONE // 4 or k > len(sites.labels):
        return None
    queries, d = Cloud.of(query, sites.frame), len(sites.high)
    rules = k, k, pruning_slack(d), 1.0, sites.rest.size + queries.rest.size > 0, tree.wild, tree.depth
    done, *found = propose(axes(d), tree.arrays, rules, queries.high, _EVERYWHERE, _NO_COUNTS, 0, 1, _ROOM_FOR_ONE)
    if not done:
        return None
    answer = np.empty((1, k)), np.empty((1, k), np.intp)
    Pairs(sites, queries, *found).write_nearest(answer)
    return answer


class Batch:
    """Queries made ready for a tree. With no queries given, the tree's own sites ask."""

    __slots__ = ("queries", "tree", "workers")

    def __init__(self, tree: Tree, queries: Points | None, workers: int) -> None:
        self.tree, self.queries, self.workers = tree, tree.sites, workers
        if queries is None:
            return
        if len(queries) * _WORTH_REFINING > len(tree.sites) and (factor := tree.sites.refinement(queries)) > 1:
            self.tree = tree.refined(factor)
        self.queries = Cloud.of(queries, self.tree.sites.frame)
        if (order := local_order(self.tree, self.queries, workers)) is not None:
            self.queries = self.queries.take(order)

    def nearest(self, k: int, eps: mpq | int = 0, below: Points | None = None, others: bool = False) -> Answer:
        """Each query's k nearest sites; only those strictly nearer than `below`; with `others`, never its own."""
        n, radius = len(self.tree.sites), self._lengths(below) if below else None
        answer = blank_answer(len(self.queries), k, n, short=below is not None or k + others > n)

        def decide(pairs: Pairs) -> None:
            if others:
                pairs = pairs.others()
            (pairs if radius is None else pairs.inside(radius, closed=False)).write_nearest(answer)

        self._run(decide, min(k + others, n), k + others, radius, eps)
        return answer

    def ties(self, k: int, use: Callable[[Pairs], T]) -> list[T]:
        """Call `use` on each query's k nearest and all that tie with the k-th, in order, some queries at a time."""
        n = len(self.tree.sites)

        def decide(pairs: Pairs) -> T:
            ranked = pairs.nearest(n)
            kth = np.searchsorted(ranked.owners, ranked.owners) + min(k, n) - 1
            return use(ranked.take(np.flatnonzero(ranked.compare(np.arange(len(ranked)), kth) <= 0)))

        return self._run(decide, min(k, n), n)

    def inside(self, radii: Points, use: Callable[[Pairs], T], closed: bool = True) -> list[T]:
        """Call `use` on the pairs within a radius (one for all, or one for each query), some queries at a time."""
        lengths = self._lengths(radii)
        return self._run(lambda pairs: use(pairs.inside(lengths, closed)), 0, len(self.tree.sites), lengths)

    def count(self, radii: Points) -> np.ndarray:
        """How many sites each closed ball holds. Boxes and piles are counted whole."""
        lengths, copies = self._lengths(radii), self.tree.copies
        counts = np.zeros(len(self.queries), np.intp)

        def decide(pairs: Pairs) -> None:
            pairs = pairs.inside(lengths)
            np.add.at(counts, pairs.owners, np.maximum(copies[pairs.members], 1) if len(copies) else 1)

        self._run(decide, 0, 1, lengths, counts=counts)
        return counts[self.queries.positions()]

    def _lengths(self, radii: Points) -> Cloud:
        lengths = Cloud.of(radii, Frame((), self.tree.sites.frame.unit))
        return lengths if len(radii) == 1 else lengths.take(self.queries.labels)

    def _run(
        self,
        use: Callable[[Pairs], T],
        k: int,
        per_pile: int,
        radii: Cloud | None = None,
        eps: mpq | int = 0,
        counts: np.ndarray = _NO_COUNTS,
    ) -> list[T]:
        tree, sites, queries = self.tree, self.tree.sites, self.queries
        blurred = not (sites.is_exact and queries.is_exact and (radii is None or radii.is_exact))
        share_of_reach = round_up(eps_factor(mpq(min(eps, 2**20)))) if eps and not blurred else 1.0
        dims, arrays = axes(sites.d), tree.arrays
        rules = k, per_pile, pruning_slack(sites.d), share_of_reach, blurred, tree.wild, tree.depth
        reaches = _EVERYWHERE if radii is None else radii.high[0]

        def piece(first: int, last: int) -> list[T]:
            results, room = [], min(_ROOM, (last - first + 1) * 128)
            while first < last:
                done, *found = propose(dims, arrays, rules, queries.high, reaches, counts, first, last, room)
                if done == first:
                    room *= 4
                else:
                    results.append(use(Pairs(sites, queries, *found)))
                first = done
            return results

        pieces = share(piece, len(queries) if len(sites) else 0, self.workers, "searching")
        return [result for results in pieces for result in results]
