"""A few points a call, answered with one step into machine code.

For one query, checking the input, making a cloud and starting threads would cost many times as much as the search. A
small call does none of that. An `Intake` reads the points, and then one thin kernel places them in the tree's frame,
runs the very kernels that answer a batch, and turns labels into indices. See `runtime/direct.py` for how it calls them.

A small call gives None wherever a filter is unsure, the input is bad, or there is too much work. The points are then
treated as a batch, which gives the same answer.
"""

import functools
import math
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np

from exactann.arithmetic.double_double import DoubleDouble
from exactann.arithmetic.numbers import non_negative
from exactann.arithmetic.unsure import UNSURE, is_unsure_value
from exactann.metrics import ranking
from exactann.metrics.answer import Answer
from exactann.metrics.base import CompiledSpatialMetric, Embedding, Metric
from exactann.metrics.radii import Radii
from exactann.metrics.ranking import PairArrays
from exactann.points.cloud import NO_REST, Floats
from exactann.points.pointset import WHOLE_DOUBLES
from exactann.runtime.direct import Borrowed, Linked, direct, linked, run, unlinked, viewed
from exactann.runtime.jit import any_axes, axes, inline, kernel, repays_compiling, scratch, unsigned
from exactann.search.kdtree.build import TreeArrays
from exactann.search.kdtree.intake import (
    DECLINED,
    EXACT,
    MOST_CELLS,
    MOST_QUERIES,
    NO_CHART,
    CompiledChart,
    Reading,
    place,
    plain_doubles,
)
from exactann.search.kdtree.knn_single import Question, Wanted, answer_singly
from exactann.search.kdtree.radius import SINGLE_QUERIES, BallPairs, Runs, propose_balls
from exactann.search.kdtree.searches import wanted_of
from exactann.search.kdtree.store import SiteStore

LISTS, SIZES, RANKED = range(3)
"""The forms of balls: sorted indices; their numbers; or indices and distances, with the nearest first."""

_ROWS = np.arange(MOST_QUERIES, dtype=np.uint32)
_MOST_NEIGHBOURS = 1 << 16  # in one answer
_MOST_PAIRS = 1 << 14
_MOST_SORTED = 256  # a longer list is left to NumPy, since the kernel's sort takes quadratic time
_RADIUS_CELLS = 3 * MOST_QUERIES
_GIVEN_UP, _NEEDS_RANKING = -1, -2  # what a kernel gives in place of a count
_SECONDS_IN_RATIONALS = 1e-3  # about what a batch takes to rank a few pairs with no compiled code
_FLOATS = (float, np.float64, np.float32)
_EXACT_RADII = (int, np.int64, Fraction, Decimal, str)  # none of them can change
_INTP = np.dtype(np.intp)
_VECTOR, _INDICES = np.empty(0), np.empty(0, np.intp)
_UNKNOWN = DoubleDouble(math.nan, 0.0, 0.0)
_MATRICES = Floats(np.empty((0, 0)), NO_REST)

_kernels: dict[tuple, Any] = {}  # by the types that they were compiled for, which take too long to find for each tree


class Searched(NamedTuple):
    """What is the same for every call on one tree."""

    dims: tuple
    tree: TreeArrays
    metric: CompiledSpatialMetric
    inexact: bool  # whether the sites are
    kept: np.ndarray  # this and the next are the sites' `Numbering`
    skipped: int
    embedding: Embedding
    planes: int
    columns: int  # of the caller's points


class Reach(NamedTuple):
    """A caller's radius, or one for each query."""

    radius: float  # rounded up
    radii: np.ndarray  # empty if there is one for all
    length: DoubleDouble  # in the cloud, of a radius that is not a double; otherwise NaN, and the kernel finds it


_UNBOUNDED = Reach(math.inf, _VECTOR, _UNKNOWN)


class SmallCall:
    """What every call on one tree, under one metric, needs."""

    job: ClassVar[str]  # the name of its kernel, for `dispatch.py`

    def __init__(self, metric: Metric, sites: SiteStore) -> None:
        cloud, (kept, skipped) = sites.tree.sites, sites.numbering
        self.metric, self.cloud = metric, cloud
        self.last_reach: tuple[Any, Reach] = None, _UNBOUNDED
        compiled: Any = metric.compiled(cloud, cloud)
        embedding = metric.embedding(cloud)
        self.searched = Searched(
            axes(cloud.d),
            sites.tree.arrays,
            compiled,
            not cloud.is_exact,
            np.ascontiguousarray(kept, np.intp),
            int(skipped),
            embedding,
            1 + len(cloud.rest),
            cloud.d if cloud.source is None else cloud.source.d,
        )
        self.types = cloud.d, type(compiled), *map(type, compiled), type(embedding)

    def _compiled(self, function: Callable[..., Any], make: Callable[[], Any]) -> Any:
        key = function, self.types
        return _kernels.get(key) or _kernels.setdefault(key, make())

    def _linked_place(self) -> Linked:
        return linked(place, self.searched.embedding, NO_CHART, _MATRICES.high, NO_REST)

    def _without(self, sites: SiteStore, exclude: Any) -> Searched:
        return self.searched._replace(tree=self.searched.tree._replace(excluded=sites.mask_by_label(exclude)))

    def _reach(self, radius: Any) -> tuple | None:
        """One radius, as a `Reach`."""
        if type(radius) in _FLOATS or (type(radius) is int and 0 <= radius <= WHOLE_DOUBLES):
            return float(radius), _VECTOR, _UNKNOWN
        if type(radius) not in _EXACT_RADII:
            return None
        last = self.last_reach
        if last[0] is not radius:
            try:
                radii = Radii.of(radius, metric_name=self.metric.name)
            except ValueError:
                return None
            if radii.infinite[0]:
                return None
            high, rest = self.metric.lengths(radii.column, self.cloud).floats
            length = DoubleDouble(high.item(), *(rest.ravel().tolist() or (0.0, 0.0)))
            last = self.last_reach = radius, Reach(radii.rounded_up().item(), _VECTOR, length)
        return last[1]


@inline
def _length(searched: Searched, reach: Reach, i: int) -> DoubleDouble:
    """The radius of a query, in the cloud. Its error is infinite if it is bad, or is left to a batch."""
    if not is_unsure_value(reach.length.high):
        return reach.length
    radius = reach.radii[i] if len(reach.radii) else reach.radius
    return searched.embedding.length(radius) if 0 <= radius < math.inf else DoubleDouble(0.0, 0.0, math.inf)


@inline
def _index(searched: Searched, label: int) -> int:
    return searched.kept[unsigned(label)] if label < len(searched.kept) else label + searched.skipped


# The k nearest


class NearestLinks(NamedTuple):
    place: Linked
    answer_singly: Linked
    rows: np.ndarray  # 0, 1, 2 and so on


class NearestCall(NamedTuple):
    links: NearestLinks
    searched: Searched
    chart: CompiledChart
    values: np.ndarray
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
    job = "nearest"

    def __init__(self, metric: Metric, sites: SiteStore) -> None:
        super().__init__(metric, sites)
        self.kernel, self.links = self._compiled(_fill_nearest, self._compile)

    def _compile(self) -> tuple[Callable[[tuple], bool], NearestLinks]:
        wanted, answer = Wanted(1, 1, 1.0), Answer(np.empty((0, 0)), np.empty((0, 0), np.intp))
        question = Question(wanted, math.inf, False)
        search = linked(answer_singly, *self.searched[:3], question, _MATRICES, _ROWS, answer, 0, 0)
        links = NearestLinks(self._linked_place(), search, _ROWS)
        example = NearestCall(
            links, self.searched, NO_CHART, _VECTOR, 0, 0, 1.0, _UNBOUNDED, False, 0, 0, _VECTOR, _INDICES
        )
        return direct(_fill_nearest, example), links

    def answer(self, sites: SiteStore, reading: Reading, question: tuple[int, Any, Any, Any, bool]) -> Any:
        """What `KDTree.query` gives, within an open ball; or, `as_table`, what `knn` gives, within a closed one."""
        values, m, form = reading
        k, eps, radius, exclude, as_table = question
        reach = _UNBOUNDED if radius is math.inf else self._reach(radius)
        if reach is None or not 0 < m * k <= _MOST_NEIGHBOURS:
            return None
        is_one = values.ndim == 1 and not as_table
        shape = k if is_one else m if k == 1 and not as_table else (m, k)
        distances, indices = np.empty(shape), np.empty(shape, _INTP)
        searched = self.searched if exclude is None else self._without(sites, exclude)
        factor = _eps_factor(self.metric, eps) if eps else 1.0
        live, missing = sites.live, sites.count
        if not self.kernel(
            (self.links, searched, form.chart, values, m, k, factor, reach, as_table, live, missing, distances, indices)
        ):
            return None
        return (distances.item(), indices[0]) if is_one and k == 1 else (distances, indices)


@functools.lru_cache(16)
def _eps_factor(metric: Metric, eps: float) -> float:
    return wanted_of(1, metric, non_negative(eps, "eps")).eps_factor


@kernel
def _fill_nearest(borrowed: Borrowed[NearestCall]) -> bool:
    """Tell whether every row of the answer is certain."""
    call = borrowed.value
    links, searched, reach, m = call.links, call.searched, call.reach, call.m
    planes = viewed(scratch(MOST_CELLS, np.float64), (searched.planes, len(searched.dims), m))
    state = run(links.place, (searched.embedding, call.chart, viewed(call.values, (m, searched.columns)), planes))
    length = DoubleDouble(math.inf, 0.0, 0.0) if reach.radius == math.inf else _length(searched, reach, 0)
    if state == DECLINED or not length.error < math.inf:
        return False
    queries = Floats(planes[0], planes[1 : 1 if state == EXACT else searched.planes])
    inexact = searched.inexact | (state != EXACT) | (length.low != 0) | (length.error != 0)
    distances, indices = viewed(call.distances, (m * call.k,)), viewed(call.indices, (m * call.k,))
    for i in range(len(indices)):
        distances[i] = math.inf
        indices[i] = call.missing
    k = min(call.k, call.live)
    question = Question(Wanted(k, k, call.eps_factor), length.high, inexact, False)
    answer = Answer(viewed(distances, (m, call.k)), viewed(indices, (m, call.k)))
    done, unsettled, _ = run(
        links.answer_singly,
        (searched.dims, searched.tree, searched.metric, question, queries, links.rows, answer, 0, m),
    )
    # As in `DistanceLimit.drop_outside`, only a distance that equals the rounded radius is in doubt.
    holds_equal = call.is_closed & is_unsure_value(reach.length.high)
    for i in range(len(indices)):
        if distances[i] > reach.radius:
            distances[i] = math.inf
            indices[i] = call.missing
        unsettled += (distances[i] == reach.radius) & (indices[i] != call.missing) & (not holds_equal)
        indices[i] = _index(searched, indices[i])
    return done == m and not unsettled


# Balls


class Room(NamedTuple):
    """The arrays in which one call finds its balls. The kernel leaves its answer in the last four."""

    proposed: BallPairs
    keys: np.ndarray
    signs: np.ndarray
    order: np.ndarray
    spare: np.ndarray
    rounded: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray
    indices: np.ndarray
    distances: np.ndarray

    @classmethod
    def new(cls) -> "Room":
        n = _MOST_PAIRS
        work = np.empty(3 * n), np.empty(n, np.int8), np.empty(n, np.uintp), np.empty(2 * n, np.intp), np.empty(n)
        starts, sizes = np.empty((2, MOST_QUERIES + 1), np.intp)
        return cls(BallPairs.with_room(n), *work, starts, sizes, np.empty(n, np.intp), np.empty(n))


_spare_rooms: list[Room] = []  # those that no thread is using


class BallLinks(NamedTuple):
    """Most balls need none of the kernels of `metrics/ranking.py`, so those are compiled only when that is repaid."""

    place: Linked
    propose_balls: Linked
    measure: Linked
    compare_lengths: Linked
    rank: Linked
    round_up: Linked
    can_compare: bool
    can_rank: bool
    dims: np.ndarray


class BallCall(NamedTuple):
    links: BallLinks
    searched: Searched
    chart: CompiledChart
    values: np.ndarray
    m: int
    reach: Reach
    form: int
    room: Room


class SmallBall(SmallCall):
    job = "balls"

    def __init__(self, metric: Metric, sites: SiteStore) -> None:
        super().__init__(metric, sites)
        self.kernel, self.links = self._compiled(_fill_balls, self._compile)

    def _compile(self) -> tuple[Callable[[tuple], int], BallLinks]:
        links = self._links(False, False)
        example = BallCall(links, self.searched, NO_CHART, _VECTOR, 0, _UNBOUNDED, LISTS, Room.new())
        return direct(_fill_balls, example), links

    def _links(self, can_compare: bool, can_rank: bool) -> BallLinks:
        runs = Runs(_MATRICES, SINGLE_QUERIES, _VECTOR, False)
        metric, dims, signs = self.searched.metric, any_axes(self.cloud.d), np.empty(0, np.int8)
        pairs = PairArrays(_MATRICES, _MATRICES, _ROWS, _INDICES, _INDICES, _MATRICES.high)
        comparing, ordering = linked if can_compare else unlinked, linked if can_rank else unlinked
        return BallLinks(
            self._linked_place(),
            linked(propose_balls, *self.searched[:3], runs, False, BallPairs.with_room(0), 0, 0),
            comparing(ranking.measure, dims, metric, pairs),
            comparing(ranking.compare_lengths, metric, pairs, _MATRICES, _INDICES, signs),
            ordering(ranking.rank, metric, pairs, _INDICES, 0, _INDICES.view(np.uintp), _INDICES, signs),
            ordering(ranking.round_up, metric, pairs, _VECTOR),
            can_compare,
            can_rank,
            dims,
        )

    def answer(self, sites: SiteStore, reading: Reading, question: tuple[Any, Any, int]) -> Any:
        """What `KDTree.query_ball_point` gives, as LISTS or SIZES; or, RANKED, the arrays that `within` gives."""
        values, m, given = reading
        radius, exclude, form = question
        reach = (radius, _VECTOR, _UNKNOWN) if type(radius) is float else self._reach(radius)
        if reach is None:
            radii = plain_doubles(radius)
            if values.ndim == 1 or radii.shape != (m,):
                return None
            reach = 0.0, np.ascontiguousarray(radii), _UNKNOWN
        searched = self.searched if exclude is None else self._without(sites, exclude)
        try:
            room = _spare_rooms.pop()
        except IndexError:
            room = Room.new()
        total = self.kernel((self.links, searched, given.chart, values, m, reach, form, room))
        found: Any = None
        if total < 0:
            pass
        elif values.ndim == 2 or form == RANKED:
            found = _taken_from(room, m, total, form)
        elif form == SIZES:
            found = room.sizes[0]
        else:
            found = (room.indices[:total] if total <= _MOST_SORTED else np.sort(room.indices[:total])).tolist()
        _spare_rooms.append(room)
        if total == _NEEDS_RANKING and repays_compiling(("pairs", type(self.metric)), _SECONDS_IN_RATIONALS):
            needed = ranking.rank if form == RANKED else ranking.compare_lengths
            self.links = self._compiled(needed, functools.partial(self._links, True, form == RANKED))
            return self.answer(sites, reading, question)
        return found


def _taken_from(room: Room, m: int, total: int, form: int) -> Any:
    if form == SIZES:
        return room.sizes[:m].copy()
    if form == RANKED:
        return room.starts[: m + 1].copy(), room.indices[:total].copy(), room.distances[:total].copy()
    starts = room.starts[: m + 1].tolist()
    for row in (room.sizes[:m] > _MOST_SORTED).nonzero()[0].tolist() if total > _MOST_SORTED else ():
        room.indices[starts[row] : starts[row + 1]].sort()
    flat = room.indices[:total].tolist()
    return np.fromiter([flat[start:stop] for start, stop in pairwise(starts)], object, m)


@kernel
def _fill_balls(borrowed: Borrowed[BallCall]) -> int:
    """Give the number of pairs in the balls, or _GIVEN_UP; or _NEEDS_RANKING, if a needed kernel is not linked."""
    call = borrowed.value
    searched, room, m, links = call.searched, call.room, call.m, call.links
    if call.form == RANKED and not links.can_rank:
        return _NEEDS_RANKING
    planes = viewed(scratch(MOST_CELLS, np.float64), (searched.planes, len(searched.dims), m))
    state = run(links.place, (searched.embedding, call.chart, viewed(call.values, (m, searched.columns)), planes))
    if state == DECLINED:
        return _GIVEN_UP
    queries = Floats(planes[0], planes[1 : 1 if state == EXACT else searched.planes])
    inexact = searched.inexact | (state != EXACT)
    lengths = viewed(scratch(_RADIUS_CELLS, np.float64), (3, 1, max(1, len(call.reach.radii))))
    for i in range(lengths.shape[2]):
        length = _length(searched, call.reach, i)
        if not length.error < math.inf:
            return _GIVEN_UP
        lengths[0, 0, i], lengths[1, 0, i], lengths[2, 0, i] = length
        inexact |= (length.low != 0) | (length.error != 0)
    runs = Runs(queries, viewed(room.starts, (0,)), viewed(lengths, (lengths.shape[2],)), inexact)
    done, count, doubts, _ = run(
        links.propose_balls, (searched.dims, searched.tree, searched.metric, runs, False, room.proposed, 0, m)
    )
    if done < m:
        return _GIVEN_UP
    if doubts:
        if not links.can_compare:
            return _NEEDS_RANKING
        count = _keep_inside(call, queries, Floats(lengths[0], lengths[1:]), count)
        if count == _GIVEN_UP:
            return count
    query_positions, site_positions, _ = room.proposed
    end = room.starts[0] = 0
    for query in range(m):
        while end < count and query_positions[unsigned(end)] == query:
            end += 1
        room.starts[query + 1] = end
        room.sizes[query] = end - room.starts[query]
    if call.form == RANKED:
        return count if _write_ranked(call, queries, count) else _GIVEN_UP
    if call.form == LISTS:
        for i in range(count):
            room.spare[i] = _index(searched, searched.tree.labels[unsigned(site_positions[i])])
        for query in range(m):
            _sort_if_short(room.spare, room.starts[query], room.starts[query + 1], room.indices)
    return count


@inline
def _keep_inside(call: BallCall, queries: Floats, lengths: Floats, count: int) -> int:
    """Drop the doubtful pairs that are outside their balls. Give how many pairs are left, or _GIVEN_UP."""
    searched, room, links = call.searched, call.room, call.links
    query_positions, site_positions, doubtful = room.proposed
    their_queries, their_sites, which = room.spare, room.spare[count:], room.indices
    doubts = 0
    for i in range(count):
        their_queries[unsigned(doubts)], their_sites[unsigned(doubts)] = query_positions[i], site_positions[i]
        which[unsigned(doubts)] = query_positions[i] if lengths.high.size > 1 else 0
        doubts += doubtful[i]
    size, tree = (doubts,), searched.tree
    keys = viewed(room.keys, (3, doubts))
    pairs = PairArrays(tree.sites, queries, tree.labels, viewed(their_queries, size), viewed(their_sites, size), keys)
    run(links.measure, (links.dims, searched.metric, pairs))
    run(links.compare_lengths, (searched.metric, pairs, lengths, viewed(which, size), viewed(room.signs, size)))
    kept = doubts = 0
    for i in range(count):
        sign = room.signs[unsigned(doubts)] if doubtful[i] else -1
        if sign == UNSURE:
            return _GIVEN_UP
        query_positions[unsigned(kept)], site_positions[unsigned(kept)] = query_positions[i], site_positions[i]
        doubts += doubtful[i]
        kept += sign <= 0
    return kept


@inline
def _write_ranked(call: BallCall, queries: Floats, count: int) -> bool:
    """Write each ball's indices and distances, in order of (exact distance, index). Tell whether all are certain."""
    searched, room, links = call.searched, call.room, call.links
    size, tree, metric = (count,), searched.tree, searched.metric
    query_positions, site_positions = viewed(room.proposed[0], size), viewed(room.proposed[1], size)
    pairs = PairArrays(tree.sites, queries, tree.labels, query_positions, site_positions, viewed(room.keys, (3, count)))
    runs = room.sizes[0] = 0
    for query in range(call.m):  # `rank` takes the starts of the runs that are not empty
        runs += room.starts[query + 1] > room.starts[query]
        room.sizes[unsigned(runs)] = room.starts[query + 1]
    run(links.measure, (links.dims, metric, pairs))
    run(links.rank, (metric, pairs, room.sizes, count, room.order, room.spare, viewed(room.signs, (runs,))))
    run(links.round_up, (metric, pairs, viewed(room.rounded, size)))
    for i in range(runs):
        if room.signs[i] != ranking.RANKED:
            return False
    for i in range(count):
        room.indices[i] = _index(searched, tree.labels[unsigned(site_positions[room.order[i]])])
        room.distances[i] = room.rounded[room.order[i]]
        if is_unsure_value(room.distances[i]):
            return False
    return True


@inline
def _sort_if_short(numbers: np.ndarray, start: int, stop: int, out: np.ndarray) -> None:
    """Copy a run of distinct numbers. Each one's place is how many are less, which is counted with no branch."""
    for i in range(unsigned(start), unsigned(stop)):
        less = 0
        for j in range(unsigned(start), unsigned(stop if stop - start <= _MOST_SORTED else start)):
            less += numbers[j] < numbers[i]
        out[unsigned(start + less) if stop - start <= _MOST_SORTED else i] = numbers[i]
