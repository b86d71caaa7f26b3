"""A batch's k nearest. Each stage answers the queries that it can, and leaves the rest to the next.

Packets go first, then single queries, both of which rank in compiled code. What is left is proposed to `Pairs`.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import round_up
from exactann.metrics.answer import Answer, blank_answer
from exactann.metrics.metric import Metric
from exactann.metrics.pairs import Pairs
from exactann.metrics.radii import Lengths, Radii
from exactann.runtime.jit import any_axes
from exactann.search.kdtree import packets
from exactann.search.kdtree.batch import PAIRS_AT_ONCE, Batch
from exactann.search.kdtree.far import propose_far
from exactann.search.kdtree.nearest import Wanted
from exactann.search.kdtree.singles import Proposals, Question, answer_singly, propose

T = TypeVar("T")

_GREATEST_EPS = 2**20
_PACKETS_FROM = 3.0  # queries in a leaf
_FEW_TIES = 256


def nearest(batch: Batch, k: int, eps: mpq | int = 0, below: Radii | None = None) -> Answer:
    """Each query's k nearest sites; with `below`, only those strictly nearer than that."""
    n = len(batch.sites)
    answer = blank_answer(len(batch.queries), k, n, short=below is not None or batch.may_come_short)
    radius = None if below is None else batch.lengths(below)
    question = _question(batch, min(k, n), min(k, n), eps, radius)
    left = batch
    if batch.tree is not None:
        if batch.per_leaf >= _PACKETS_FROM and k <= packets.MOST_NEIGHBOURS and batch.sites.d <= packets.MOST_AXES:
            left = _answer(packets.answer_in_packets, left, question, answer)
        left = _answer(answer_singly, left, question, answer)
        if radius is None and (recentred := left.recentred()):
            unsettled = _answer(answer_singly, recentred, question._replace(inexact=True), answer)
            left = left.take(np.flatnonzero(np.isin(left.queries.labels, unsettled.queries.labels)))
    _propose(left, question, lambda pairs: pairs.write_nearest(answer))
    if radius is not None:
        _drop_beyond(batch, radius, answer)
    return answer


def with_ties(batch: Batch, k: int, use: Callable[[Pairs], T]) -> list[T]:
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


def _question(batch: Batch, k: int, copies: int, eps: mpq | int, radius: Lengths | None) -> Question:
    length = math.inf if radius is None else float(radius.highs()[0])
    return Question(Wanted(k, copies, _rounded_eps_factor(batch.metric, eps)), length, batch.is_inexact(radius))


def _rounded_eps_factor(metric: Metric, eps: mpq | int) -> float:
    return min(1.0, round_up(metric.eps_factor(mpq(min(eps, _GREATEST_EPS))))) if eps else 1.0


def _answer(kernel: Callable[..., tuple[int, int]], batch: Batch, question: Question, answer: Answer) -> Batch:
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


def _propose(batch: Batch, question: Question, use: Callable[[Pairs], T]) -> list[T]:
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
    most: int, kernel: Any, arguments: tuple, batch: Batch, question: Question, use: Callable[[Pairs], T]
) -> tuple[list[T], Batch]:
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


def _drop_beyond(batch: Batch, radius: Lengths, answer: Answer) -> None:
    """Make each neighbour that is not strictly within the radius a missing one. Its reported distance mostly tells."""
    limit = radius.radii.rounded_up()[0]
    n = len(batch.sites)
    beyond = answer.distances > limit
    rows, ranks = np.nonzero((answer.distances == limit) & (answer.indices < n))
    if len(rows):
        pairs = batch.pairs(batch.queries.positions()[rows], batch.sites.positions()[answer.indices[rows, ranks]])
        beyond[rows, ranks] = pairs.compare_radii(radius, np.zeros(len(rows), np.intp)) >= 0
    answer.distances[beyond] = math.inf
    answer.indices[beyond] = n
