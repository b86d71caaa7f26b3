"""A few points a call, answered with one step into machine code.

For one query, checking the input, making a cloud and starting threads would cost many times as much as the search. A
small call does none of that. An `Intake` reads the points, and then one thin kernel places them in the tree's frame,
runs the very kernels that answer a batch, and turns labels into indices. See `runtime/direct.py` for how it calls them.

A small call gives None wherever a filter is unsure, the input is bad, or there is too much work. The points are then
treated as a batch, which gives the same answer.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from exactann.arithmetic.double_double import DoubleDouble
from exactann.arithmetic.numbers import non_negative
from exactann.arithmetic.unsure import UNSURE, is_unsure_value
from exactann.metrics import ranking
from exactann.metrics.answer import Answer
from exactann.metrics.base import CompiledSpatialMetric, Embedding, Metric
from exactann.metrics.fixed_point import halves_for
from exactann.metrics.lists import Lists, fill_lists
from exactann.metrics.radii import Radii
from exactann.metrics.ranking import PairArrays
from exactann.points.cloud import NO_REST, Floats
from exactann.points.frame import IDENTITY
from exactann.points.pointset import WHOLE_DOUBLES
from exactann.runtime.direct import Borrowed, Linked, direct, linked, run, unlinked, viewed
from exactann.runtime.jit import any_axes, axes, compiled_or_plain, inline, kernel, scratch, signed, unsigned
from exactann.search.kdtree.build import TreeArrays
from exactann.search.kdtree.intake import (
    DECLINED,
    EXACT,
    MOST_CELLS,
    MOST_QUERIES,
    NO_CHART,
    CompiledChart,
    Reading,
    ValueForm,
    place,
    plain_doubles,
)
from exactann.search.kdtree.knn_single import Question, Wanted, answer_singly
from exactann.search.kdtree.radius import SINGLE_QUERIES, BallPairs, Runs, propose_balls
from exactann.search.kdtree.searches import wanted_of
from exactann.search.kdtree.store import SiteStore

LISTS, SIZES, RANKED, TOTAL, PAIRS = range(5)
"""The forms of balls: sorted indices; their numbers; or indices and distances, with the nearest first. Where the sites
of a tree ask: the number of pairs; or, among its own sites, the sorted pairs i < j of labels."""

MOST_SITES_ASKING = 1024

_ROWS = np.arange(MOST_QUERIES, dtype=np.uint32)
_MOST_NEIGHBOURS = 1 << 16  # in one answer
_MOST_PAIRS = 1 << 16
_MOST_SORTED = 256  # a longer list is left to NumPy, since the kernel's sort takes quadratic time
_DOUBTS = 64  # neighbours that are compared with their radius at once
_DOUBT_KEYS = 3 * _DOUBTS
_RADIUS_CELLS = 3 * MOST_QUERIES
_GIVEN_UP, _NEEDS_RANKING = -1, -2  # what a kernel gives in place of a count
_SECONDS_IN_RATIONALS = 1e-3  # about what a batch takes to rank a few pairs with no compiled code
_FLOATS = (float, np.float64, np.float32)
_EXACT_RADII = (int, np.int64, Fraction, Decimal, str)  # none of them can change
_INTP, _empty = np.dtype(np.intp), np.empty  # NumPy's names are slow to look up
_VECTOR, _INDICES = np.empty(0), np.empty(0, np.intp)
_UNKNOWN = DoubleDouble(math.nan, 0.0, 0.0)
_MATRIX = np.empty((0, 0))
_NO_POINTS = Floats(_MATRIX, NO_REST)
_AS_PLACED = ValueForm(IDENTITY, NO_CHART)

# Numba takes longer to find the types of a tree than to build a small one. So kernels are kept by `SmallCall.types`.
_kernels: dict[tuple, Any] = {}


class Searched(NamedTuple):
    """What is the same for most calls on one tree."""

    dims: tuple
    tree: TreeArrays
    metric: CompiledSpatialMetric
    inexact: bool  # whether the sites are
    kept: np.ndarray  # this and the next are the sites' `Numbering`
    skipped: int
    embedding: Embedding
    planes: int
    columns: int  # of the caller's points


class Links(NamedTuple):
    """The kernels that a call runs. Most need none of `metrics/ranking.py`, so each waits until it repays compiling."""

    place: Linked
    search: Linked
    measure: Linked
    compare_lengths: Linked
    fill_lists: Linked
    can_compare: bool  # whether `measure` and `compare_lengths` are linked
    can_rank: bool  # and `fill_lists`
    dims: np.ndarray  # as `measure` takes them


class Reach(NamedTuple):
    """A caller's radius, or one for each query."""

    radius: float  # rounded up
    radii: np.ndarray  # empty if there is one for all
    length: DoubleDouble  # in the cloud, of a radius that is not a double; otherwise NaN, and the kernel finds it


_UNBOUNDED = Reach(math.inf, _VECTOR, _UNKNOWN)


def _writable(example: Any) -> Any:
    """An example of the types that all trees share. The arrays of one that joblib or Dask has loaded are read-only."""
    if isinstance(example, tuple):
        return tuple.__new__(type(example), map(_writable, example))
    is_read_only = isinstance(example, np.ndarray) and not example.flags.writeable
    return np.empty((0,) * example.ndim, example.dtype) if is_read_only else example


class SmallCall(ABC):
    """What every call on one tree, under one metric, needs."""

    def __init__(self, metric: Metric, sites: SiteStore) -> None:
        (cloud, tree), (kept, skipped) = sites.tree, sites.numbering
        compiled: Any = metric.compiled(cloud, cloud)
        embedding, columns = metric.embedding(cloud), cloud.d if cloud.source is None else cloud.source.d
        self.metric, self.cloud = metric, cloud
        self.last_reach: tuple[Any, Reach] = None, _UNBOUNDED
        self.searched = Searched(
            dims=axes(cloud.d),
            tree=tree,
            metric=compiled,
            inexact=not cloud.is_exact,
            kept=np.ascontiguousarray(kept, np.intp),
            skipped=skipped,
            embedding=embedding,
            planes=1 + len(cloud.rest),
            columns=columns,
        )
        self.types = type(self), place, cloud.d, type(embedding), type(compiled), *map(type, compiled)
        self._link(can_compare=False, can_rank=False)

    @abstractmethod
    def answer(self, sites: SiteStore, reading: Reading, question: Any) -> Any:
        """The answer, or None."""

    @abstractmethod
    def _linked_search(self) -> Linked: ...

    @abstractmethod
    def _direct_kernel(self, links: Links) -> Callable[[tuple], int]: ...

    def _link(self, can_compare: bool, can_rank: bool) -> None:
        key = self.types, can_compare, can_rank
        if key not in _kernels:
            metric, dims, signs = self.searched.metric, any_axes(self.cloud.d), np.empty(0, np.int8)
            pairs = PairArrays(_NO_POINTS, _NO_POINTS, _ROWS, _INDICES, _INDICES, _MATRIX)
            comparing, ordering = linked if can_compare else unlinked, linked if can_rank else unlinked
            links = Links(
                linked(place, self.searched.embedding, NO_CHART, _MATRIX, NO_REST),
                self._linked_search(),
                comparing(ranking.measure, dims, metric, pairs),
                comparing(ranking.compare_lengths, metric, pairs, _NO_POINTS, _INDICES, signs),
                ordering(fill_lists, dims, metric, _VECTOR, pairs, _INDICES, False, Lists(_ROWS, _VECTOR)),
                can_compare,
                can_rank,
                dims,
            )
            _kernels[key] = self._direct_kernel(links), links
        self.kernel, self.links = _kernels[key]

    def _links_ranking(self, can_rank: bool) -> bool:
        """Link the kernels that a call has lacked, and tell whether that repays compiling them."""

        def link() -> bool:
            self._link(True, can_rank or self.links.can_rank)
            return True

        return compiled_or_plain(("small ranking", self.types), _SECONDS_IN_RATIONALS, link, lambda: False)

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
            rounded = radii.rounded_up().item()
            if rounded == math.inf:
                return None
            high, rest = self.metric.lengths(radii.column, self.cloud).floats
            length = DoubleDouble(high.item(), *(rest.ravel().tolist() or (0.0, 0.0)))
            last = self.last_reach = radius, Reach(rounded, _VECTOR, length)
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


@inline
def _compare_with_radii(
    links: Links, searched: Searched, pairs: PairArrays, lengths: Floats, which: np.ndarray, signs: np.ndarray
) -> None:
    """The sign of each pair's distance minus the length at the position which[i], or UNSURE."""
    run(links.measure, (links.dims, searched.metric, pairs))
    run(links.compare_lengths, (searched.metric, pairs, lengths, which, viewed(signs, (len(pairs.site_positions),))))


# The k nearest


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
    positions = _ROWS[:0]
    last_eps: tuple[float, float] = 0, 1.0  # and its factor

    def _linked_search(self) -> Linked:
        question, answer = Question(Wanted(1, 1, 1.0), math.inf, False), Answer(_MATRIX, _MATRIX.astype(np.intp))
        return linked(answer_singly, *_writable(self.searched[:3]), question, _NO_POINTS, _ROWS, answer, 0, 0)

    def _direct_kernel(self, links: Links) -> Callable[[tuple], int]:
        example = NearestCall(
            links,
            self.searched,
            positions=_ROWS,
            chart=NO_CHART,
            values=_VECTOR,
            rows=_ROWS,
            m=0,
            k=0,
            eps_factor=1.0,
            reach=_UNBOUNDED,
            is_closed=False,
            live=0,
            missing=0,
            distances=_VECTOR,
            indices=_INDICES,
        )
        return direct(_fill_nearest, _writable(example))

    def answer(self, sites: SiteStore, reading: Reading, question: tuple[int, Any, Any, Any, bool]) -> Any:
        """What `KDTree.query` gives, within an open ball; or, `as_table`, what `knn` gives, within a closed one."""
        values, m, form = reading
        k, eps, radius, exclude, as_table = question
        reach = _UNBOUNDED if radius is (None if as_table else math.inf) else self._reach(radius)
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
                _ROWS,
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
        if outcome == _GIVEN_UP or not self._links_ranking(can_rank=False):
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
    """Give 0 if every row of the answer is certain; or _GIVEN_UP, or _NEEDS_RANKING."""
    call = borrowed.value
    links, searched, reach, m = call.links, call.searched, call.reach, call.m
    planes = viewed(scratch(MOST_CELLS, np.float64), (searched.planes, len(searched.dims), m))
    state = run(links.place, (searched.embedding, call.chart, viewed(call.values, (m, searched.columns)), planes))
    length = DoubleDouble(math.inf, 0.0, 0.0) if reach.radius == math.inf else _length(searched, reach, 0)
    if state == DECLINED or not length.error < math.inf:
        return _GIVEN_UP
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
        return _GIVEN_UP
    outcome = 0 if reach.radius == math.inf else _drop_outside(call, queries, length, distances, indices)
    for i in range(len(indices) if searched.skipped else 0):
        indices[i] = _index(searched, indices[i])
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
                return _NEEDS_RANKING
            cells[doubts], which[doubts] = cell, 0
            their_queries[doubts], their_sites[doubts] = cell // call.k, call.positions[labels[cell]]
            doubts += 1
        if doubts == _DOUBTS or (doubts and cell == len(labels) - 1):
            ends = viewed(their_queries, (doubts,)), viewed(their_sites, (doubts,))
            pairs = PairArrays(tree.sites, queries, tree.labels, ends[0], ends[1], viewed(keys, (3, doubts)))
            _compare_with_radii(call.links, call.searched, pairs, lengths, which, signs)
            for i in range(doubts):
                if signs[i] == UNSURE:
                    return _GIVEN_UP
                if signs[i] > 0 or (signs[i] == 0 and not call.is_closed):
                    distances[cells[i]], labels[cells[i]] = math.inf, call.missing
            doubts = 0
    return 0


# Balls


class Room(NamedTuple):
    """The arrays in which one call finds its balls. The kernel leaves its answer in the last four."""

    proposed: BallPairs
    keys: np.ndarray
    signs: np.ndarray
    spare: np.ndarray
    labels: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray
    indices: np.ndarray
    distances: np.ndarray

    @classmethod
    def new(cls) -> "Room":
        n = _MOST_PAIRS
        work = np.empty(3 * n), np.empty(n, np.int8), np.empty(2 * n, np.intp), np.empty(n, np.uint32)
        starts, sizes = np.empty((2, MOST_QUERIES + 1), np.intp)
        return cls(BallPairs.with_room(n), *work, starts, sizes, np.empty(n, np.intp), np.empty(n))


_spare_rooms: list[Room] = []  # those that no thread is using


class BallCall(NamedTuple):
    links: Links
    searched: Searched
    chart: CompiledChart
    values: np.ndarray
    placed: Floats  # the queries, if they are the sites of a tree; otherwise empty
    m: int
    reach: Reach
    form: int
    room: Room
    halves: np.ndarray  # as `fill_lists` takes them


class SmallBall(SmallCall):
    def __init__(self, metric: Metric, sites: SiteStore) -> None:
        super().__init__(metric, sites)
        self.halves = halves_for(metric, self.cloud)

    def _linked_search(self) -> Linked:
        runs = Runs(_NO_POINTS, SINGLE_QUERIES, _VECTOR, False)
        return linked(propose_balls, *_writable(self.searched[:3]), runs, False, BallPairs.with_room(0), 0, 0)

    def _direct_kernel(self, links: Links) -> Callable[[tuple], int]:
        example = BallCall(
            links, self.searched, NO_CHART, _VECTOR, _NO_POINTS, 0, _UNBOUNDED, LISTS, Room.new(), _VECTOR
        )
        return direct(_fill_balls, _writable(example))

    def answer(
        self, sites: SiteStore, reading: Reading, question: tuple[Any, Any, int], placed: Floats = _NO_POINTS
    ) -> Any:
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
        total = self.kernel((self.links, searched, given.chart, values, placed, m, reach, form, room, self.halves))
        if form == LISTS and values.ndim == 1 and 0 <= total <= _MOST_SORTED:
            found = room.indices[:total].tolist()
        else:
            found = None if total < 0 else _taken_from(room, m, total, form, is_one=values.ndim == 1)
        _spare_rooms.append(room)
        if total == _NEEDS_RANKING and self._links_ranking(can_rank=form == RANKED):
            return self.answer(sites, reading, question, placed)
        return found

    def answer_sites(self, sites: SiteStore, asking: SiteStore, radius: Any, form: int) -> Any:
        """The TOTAL for the sites of a tree in the same frame, or the PAIRS of these sites themselves."""
        return self.answer(sites, (_VECTOR, asking.live, _AS_PLACED), (radius, None, form), asking.tree.arrays.sites)


def _taken_from(room: Room, m: int, total: int, form: int, is_one: bool) -> Any:
    if form == SIZES:
        return room.sizes[0] if is_one else room.sizes[:m].copy()
    if form == RANKED:
        return room.starts[: m + 1].copy(), room.indices[:total].copy(), room.distances[:total].copy()
    if form == TOTAL:
        return total
    if form == PAIRS:
        codes, pairs = room.indices[:total], np.empty((total, 2), np.intp)
        codes.sort()
        pairs[:, 0], pairs[:, 1] = codes // MOST_SITES_ASKING, codes & (MOST_SITES_ASKING - 1)
        return pairs
    starts = room.starts[: m + 1].tolist()
    for row in (room.sizes[:m] > _MOST_SORTED).nonzero()[0].tolist() if total > _MOST_SORTED else ():
        room.indices[starts[row] : starts[row + 1]].sort()
    flat = room.indices[:total].tolist()
    return flat if is_one else np.fromiter([flat[start:stop] for start, stop in pairwise(starts)], object, m)


@kernel
def _fill_balls(borrowed: Borrowed[BallCall]) -> int:
    """Give the number of pairs in the balls, or _GIVEN_UP; or _NEEDS_RANKING, if a needed kernel is not linked."""
    call = borrowed.value
    searched, room, m, links = call.searched, call.room, call.m, call.links
    if call.form == RANKED and not links.can_rank:
        return _NEEDS_RANKING
    queries = call.placed
    if not queries.high.size:
        planes = viewed(scratch(MOST_CELLS, np.float64), (searched.planes, len(searched.dims), m))
        state = run(links.place, (searched.embedding, call.chart, viewed(call.values, (m, searched.columns)), planes))
        if state == DECLINED:
            return _GIVEN_UP
        queries = Floats(planes[0], planes[1 : 1 if state == EXACT else searched.planes])
    inexact = searched.inexact | (queries.rest.size > 0)
    lengths = viewed(scratch(_RADIUS_CELLS, np.float64), (3, 1, max(1, len(call.reach.radii))))
    for i in range(lengths.shape[2]):
        length = _length(searched, call.reach, i)
        if not length.error < math.inf:
            return _GIVEN_UP
        lengths[0, 0, i], lengths[1, 0, i], lengths[2, 0, i] = length
        inexact |= (length.low != 0) | (length.error != 0)
    runs = Runs(queries, viewed(room.starts, (0,)), viewed(lengths, (lengths.shape[2],)), inexact)
    done, count, doubts, _ = run(
        links.search, (searched.dims, searched.tree, searched.metric, runs, call.form == PAIRS, room.proposed, 0, m)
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
    labels = searched.tree.labels
    for i in range(count if call.form == PAIRS else 0):
        a, b = signed(labels[unsigned(query_positions[i])]), signed(labels[unsigned(site_positions[i])])
        room.indices[i] = min(a, b) * MOST_SITES_ASKING + max(a, b)
    if call.form >= TOTAL:
        return count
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
            room.spare[i] = _index(searched, labels[unsigned(site_positions[i])])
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
    _compare_with_radii(links, searched, pairs, lengths, which, room.signs)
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
    pairs = PairArrays(tree.sites, queries, tree.labels, query_positions, site_positions, viewed(room.keys, (3, 0)))
    runs = room.sizes[0] = 0
    for query in range(call.m):  # `fill_lists` takes the starts of the runs that are not empty
        runs += room.starts[query + 1] > room.starts[query]
        room.sizes[unsigned(runs)] = room.starts[query + 1]
    starts, found = viewed(room.sizes, (runs + 1,)), Lists(room.labels, room.distances)
    run(links.fill_lists, (links.dims, metric, call.halves, pairs, starts, False, found))
    for i in range(count):
        if is_unsure_value(room.distances[i]):
            return False
        room.indices[i] = _index(searched, room.labels[i])
    return True


@inline
def _sort_if_short(numbers: np.ndarray, start: int, stop: int, out: np.ndarray) -> None:
    """Copy a run of distinct numbers. Each one's place is how many are less, which is counted with no branch."""
    for i in range(unsigned(start), unsigned(stop)):
        less = 0
        for j in range(unsigned(start), unsigned(stop if stop - start <= _MOST_SORTED else start)):
            less += numbers[j] < numbers[i]
        out[unsigned(start + less) if stop - start <= _MOST_SORTED else i] = numbers[i]
