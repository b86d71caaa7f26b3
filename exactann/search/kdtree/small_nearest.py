"""The k nearest sites to a few points, as a small call: see `small_calls.py`.

The kernel runs `answer_singly`, which writes straight into the arrays that the caller gets. Under a limit on the
distance, it then drops the neighbours that lie beyond it.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from exactann.arithmetic.double_double import DoubleDouble
from exactann.arithmetic.numbers import non_negative
from exactann.arithmetic.unsure import UNSURE, is_unsure_value
from exactann.metrics.answer import Answer
from exactann.metrics.ranking import PairArrays
from exactann.points.cloud import Floats
from exactann.runtime.direct import Borrowed, Linked, direct, linked, run, viewed
from exactann.runtime.jit import inline, kernel, scratch
from exactann.search.kdtree.intake import DECLINED, EXACT, MOST_CELLS, NO_CHART, CompiledChart, Reading
from exactann.search.kdtree.knn_single import Question, Wanted, answer_singly
from exactann.search.kdtree.searches import wanted_of
from exactann.search.kdtree.small_calls import (
    GIVEN_UP,
    INDICES,
    MATRIX,
    NEEDS_RANKING,
    NO_POINTS,
    ROWS,
    UNBOUNDED,
    VECTOR,
    Links,
    Reach,
    Searched,
    SmallCall,
    compare_with_radii,
    index_of,
    length_of,
    writable,
)
from exactann.search.kdtree.store import SiteStore

_MOST_NEIGHBOURS = 1 << 16  # in one answer
_DOUBTS = 64  # neighbours that are compared with their radius at once
_DOUBT_KEYS = 3 * _DOUBTS
_INTP, _empty = np.dtype(np.intp), np.empty  # NumPy's names are slow to look up


class NearestCall(NamedTuple):
    links: Links
    searched: Searched
    positions: np.ndarray  # of the sites, by label; empty until a distance has to be compared with the radius
    chart: CompiledChart
    values: np.ndarray
    rows: np.ndarray  # 0, 1, 2 and so on
    m: int
    k: int
    eps_factor: float
    reach: Reach
    is_closed: bool
    live: int  # how many sites there are
    missing: int  # the label of a missing neighbour
    distances: np.ndarray
    indices: np.ndarray


class SmallNearest(SmallCall):
    positions = ROWS[:0]
    last_eps: tuple[float, float] = 0, 1.0  # and its factor

    def _linked_search(self) -> Linked:
        question, answer = Question(Wanted(1, 1, 1.0), math.inf, False), Answer(MATRIX, MATRIX.astype(np.intp))
        return linked(answer_singly, *writable(self.searched[:3]), question, NO_POINTS, ROWS, answer, 0, 0)

    def _direct_kernel(self, links: Links) -> Callable[[tuple], int]:
        example = NearestCall(
            links,
            self.searched,
            positions=ROWS,
            chart=NO_CHART,
            values=VECTOR,
            rows=ROWS,
            m=0,
            k=0,
            eps_factor=1.0,
            reach=UNBOUNDED,
            is_closed=False,
            live=0,
            missing=0,
            distances=VECTOR,
            indices=INDICES,
        )
        return direct(_fill_nearest, writable(example))

    def answer(self, sites: SiteStore, reading: Reading, question: tuple[int, Any, Any, Any, bool]) -> Any:
        """What `KDTree.query` gives, within an open ball; or, `as_table`, what `knn` gives, within a closed one."""
        values, m, form = reading
        k, eps, radius, exclude, as_table = question
        reach = UNBOUNDED if radius is (None if as_table else math.inf) else self._reach(radius)
        if reach is None or not 0 < k <= _MOST_NEIGHBOURS // m:
            return None
        shape = (m, k) if as_table else k if values.ndim == 1 else m if k == 1 else (m, k)
        distances, indices = _empty(shape), _empty(shape, _INTP)
        searched = self.searched if exclude is None else self._without(sites, exclude)
        outcome = self.kernel(
            (
                self.links,
                searched,
                self.positions,
                form.chart,
                values,
                ROWS,
                m,
                k,
                self._eps_factor(eps) if eps else 1.0,
                reach,
                as_table,
                sites.live,
                sites.count,
                distances,
                indices,
            )
        )
        if outcome >= 0:
            return (
                (distances.item(), indices[0]) if k == 1 and values.ndim == 1 and not as_table else (distances, indices)
            )
        if outcome == GIVEN_UP or not self._links_ranking(can_rank=False):
            return None
        self.positions = sites.positions_in_tree()
        return self.answer(sites, reading, question)

    def _eps_factor(self, eps: float) -> float:
        last = self.last_eps
        if last[0] != eps:
            last = self.last_eps = eps, wanted_of(1, self.metric, non_negative(eps, "eps")).eps_factor
        return last[1]


@kernel
def _fill_nearest(borrowed: Borrowed[NearestCall]) -> int:
    """Give 0 if every row of the answer is certain; or GIVEN_UP, or NEEDS_RANKING."""
    call = borrowed.value
    links, searched, reach, m = call.links, call.searched, call.reach, call.m
    planes = viewed(scratch(MOST_CELLS, np.float64), (searched.planes, len(searched.dims), m))
    state = run(links.place, (searched.embedding, call.chart, viewed(call.values, (m, searched.columns)), planes))
    length = DoubleDouble(math.inf, 0.0, 0.0) if reach.radius == math.inf else length_of(searched, reach, 0)
    if state == DECLINED or not length.error < math.inf:
        return GIVEN_UP
    queries = Floats(planes[0], planes[1 : 1 if state == EXACT else searched.planes])
    inexact = searched.inexact | (state != EXACT) | (length.low != 0) | (length.error != 0)
    distances, indices = viewed(call.distances, (m * call.k,)), viewed(call.indices, (m * call.k,))
    for i in range(len(indices)):
        distances[i], indices[i] = math.inf, call.missing
    k = min(call.k, call.live)
    question = Question(Wanted(k, k, call.eps_factor), length.high, inexact, False)
    answer = Answer(viewed(distances, (m, call.k)), viewed(indices, (m, call.k)))
    done, unsettled, _ = run(
        links.search, (searched.dims, searched.tree, searched.metric, question, queries, call.rows, answer, 0, m)
    )
    if done < m or unsettled:
        return GIVEN_UP
    outcome = 0 if reach.radius == math.inf else _drop_outside(call, queries, length, distances, indices)
    for i in range(len(indices) if searched.skipped else 0):
        indices[i] = index_of(searched, indices[i])
    return outcome


@inline
def _drop_outside(
    call: NearestCall, queries: Floats, length: DoubleDouble, distances: np.ndarray, labels: np.ndarray
) -> int:
    """As `DistanceLimit.drop_outside`, where only a distance that equals the rounded radius is in doubt."""
    tree, radius = call.searched.tree, call.reach.radius
    has_doubts = not (call.is_closed and is_unsure_value(call.reach.length.high))
    parts = scratch(3, np.float64)
    parts[0], parts[1], parts[2] = length
    lengths = Floats(viewed(parts, (1, 1)), viewed(parts[1:], (2, 1, 1)))
    cells, which = scratch(_DOUBTS, np.intp), scratch(_DOUBTS, np.intp)
    their_queries, their_sites = scratch(_DOUBTS, np.intp), scratch(_DOUBTS, np.intp)
    keys, signs = scratch(_DOUBT_KEYS, np.float64), scratch(_DOUBTS, np.int8)
    doubts = 0
    for cell in range(len(labels)):
        if distances[cell] > radius:
            distances[cell], labels[cell] = math.inf, call.missing
        elif distances[cell] == radius and has_doubts:
            if not (call.links.can_compare and len(call.positions)):
                return NEEDS_RANKING
            cells[doubts], which[doubts] = cell, 0
            their_queries[doubts], their_sites[doubts] = cell // call.k, call.positions[labels[cell]]
            doubts += 1
        if doubts == _DOUBTS or (doubts and cell == len(labels) - 1):
            ends = viewed(their_queries, (doubts,)), viewed(their_sites, (doubts,))
            pairs = PairArrays(tree.sites, queries, tree.labels, ends[0], ends[1], viewed(keys, (3, doubts)))
            compare_with_radii(call.links, call.searched, pairs, lengths, which, signs)
            for i in range(doubts):
                if signs[i] == UNSURE:
                    return GIVEN_UP
                if signs[i] > 0 or (signs[i] == 0 and not call.is_closed):
                    distances[cells[i]], labels[cells[i]] = math.inf, call.missing
            doubts = 0
    return 0
