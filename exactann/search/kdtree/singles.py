"""Kernels that search for the k nearest one query at a time, and what they are asked."""

import math
from typing import Any, NamedTuple

import numpy as np

from exactann.arithmetic.pruning import WIDEST
from exactann.metrics.answer import Answer
from exactann.metrics.ranking import PairArrays, measure_pairs, rank_run, round_pairs, rounded_pair
from exactann.points.cloud import Floats
from exactann.runtime.jit import inline, kernel, unsigned
from exactann.search.kdtree.build import TreeArrays
from exactann.search.kdtree.nearest import TOO_MANY, Candidates, Found, Wanted, find_nearest, new_candidates
from exactann.search.kdtree.probe import Probe, copy_point, scale_and_error, span_of_nearest
from exactann.search.kdtree.walk import WORK_PER_CALL

_BLOCK = 256  # pairs that are measured together
_SPARE = 224  # candidates besides 2k for which `answer_singly` has room


class Question(NamedTuple):
    """The k nearest of the sites that may be within a radius."""

    wanted: Wanted
    radius: float  # its high part, or infinity
    inexact: bool  # whether the sites, the queries or the radius are


class Proposals(NamedTuple):
    """Room for pairs, and a mark for each query whose candidates would fill more than a share of it."""

    query_positions: np.ndarray
    site_positions: np.ndarray
    too_many: np.ndarray
    most_candidates: int


@inline
def _search(
    dims: tuple, tree: TreeArrays, metric: Any, point: np.ndarray, question: Question, candidates: Candidates
) -> Found:
    span = span_of_nearest(tree, point, question.wanted.k, question.radius)
    if len(tree.excluded):  # then the nearest may lie beyond that span, so scale only if no gap can overflow
        whole_span = span_of_nearest(tree, point, len(tree.labels) + 1, question.radius)
        span = span if whole_span < WIDEST else whole_span
    scale, input_error = scale_and_error(tree, point, point, span, question.inexact)
    probe = Probe(metric, dims, point, point, scale, input_error)
    limit, inner_bound = probe.outer_bound(question.radius), probe.inner_bound(question.radius)
    return find_nearest(tree, probe, question.wanted, limit, inner_bound, candidates)


@inline
def add_pairs(pairs: Any, count: int, query: int, candidates: Candidates, found: int) -> int:
    """Append a query's candidates to `count` pairs, and give the new count."""
    for i in range(found):
        pairs.query_positions[unsigned(count + i)] = query
        pairs.site_positions[unsigned(count + i)] = candidates.positions[i]
    return count + found


@kernel
def propose(
    dims: tuple,
    tree: TreeArrays,
    metric: Any,
    queries: Floats,
    question: Question,
    out: Proposals,
    first: int,
    last: int,
) -> tuple[int, int]:
    """Propose pairs until time or room runs out. Give the first query that is left, and the number of pairs."""
    point = np.empty(len(dims), np.float64)
    candidates = new_candidates(tree, out.most_candidates)
    count = work = 0
    while first < last and work < WORK_PER_CALL and count + out.most_candidates <= len(out.site_positions):
        copy_point(dims, queries.high, first, point)
        found = _search(dims, tree, metric, point, question, candidates)
        out.too_many[first] = found.size == TOO_MANY
        count = add_pairs(out, count, first, candidates, max(found.size, 0))
        work += found.seen * len(dims)
        first += 1
    return first, count


@kernel
def answer_singly(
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
    """Search, rank and round, until time runs out. The query at a position fills the row rows[position].

    Gives the first query that is left, and how many rows are *unsettled*: given a first distance of NaN, and no answer.
    A query that is not finite is left so.
    """
    most = 2 * question.wanted.k + _SPARE
    capacity = most + (_BLOCK if last - first > 1 else 0)
    candidates = new_candidates(tree, most)
    point, values = np.empty(len(dims), np.float64), np.empty(capacity, np.float64)
    keys = np.empty(3 * capacity, np.float64).reshape((3, capacity))
    pairs = PairArrays(tree.sites, queries, tree.labels, np.empty(capacity, np.intp), np.empty(capacity, np.intp), keys)
    order, counts = np.empty(most, np.intp).view(np.uintp), np.empty(2 * most, np.intp)
    unsettled = work = 0
    while first < last and work < WORK_PER_CALL:
        count = 0
        while first < last and work < WORK_PER_CALL and count + most <= capacity:
            copy_point(dims, queries.high, first, point)
            found = Found(TOO_MANY, 0.0, 0)
            if _is_finite(dims, point):
                found = _search(dims, tree, metric, point, question, candidates)
            if found.size == TOO_MANY:
                answer.distances[rows[first], 0] = math.nan
                unsettled += 1
            count = add_pairs(pairs, count, first, candidates, max(found.size, 0))
            work += found.seen * len(dims)
            first += 1
        measure_pairs(dims, metric, pairs, count)
        round_pairs(metric, pairs, count, values)
        unsettled += _write_runs(metric, pairs, count, values, rows, answer, order, counts)
    return first, unsettled


@inline
def _is_finite(dims: tuple, point: np.ndarray) -> bool:
    finite = True
    for axis in range(len(dims)):
        finite &= abs(point[axis]) < math.inf
    return finite


@inline
def _write_runs(
    metric: Any,
    pairs: PairArrays,
    count: int,
    values: np.ndarray,
    rows: np.ndarray,
    answer: Answer,
    order: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Rank each query's pairs into its row of the answer, and count the rows that are left unsettled."""
    k = answer.indices.shape[1]
    begin = unsettled = 0
    while begin < count:
        query = pairs.query_positions[unsigned(begin)]
        size = 1
        while begin + size < count and pairs.query_positions[unsigned(begin + size)] == query:
            size += 1
        row = rows[unsigned(query)]
        sure = rank_run(metric, pairs, begin, order[:size], k, counts)
        for rank in range(min(k, size) if sure else 0):
            answer.distances[row, rank] = distance = rounded_pair(metric, pairs, values, order[rank])
            answer.indices[row, rank] = pairs.site_labels[unsigned(pairs.site_positions[order[rank]])]
            sure &= not math.isnan(distance)
        if not sure:
            answer.distances[row, 0] = math.nan
            unsettled += 1
        begin += size
    return unsettled
