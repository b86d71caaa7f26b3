"""The sites in the balls about a few points, as a small call: see `small_calls.py`.

The kernel runs `propose_balls`, compares each doubtful pair with its radius, and writes the form of answer that is
wanted. The size of that is not known in advance, so it works in a `Room`, from which Python copies the answer.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from exactann.arithmetic.unsure import UNSURE, is_unsure_value
from exactann.metrics.base import Metric
from exactann.metrics.fixed_point import halves_for
from exactann.metrics.lists import Lists
from exactann.metrics.ranking import PairArrays
from exactann.points.cloud import Floats
from exactann.points.frame import IDENTITY
from exactann.runtime.direct import Borrowed, Linked, direct, linked, run, viewed
from exactann.runtime.jit import inline, kernel, scratch, signed, unsigned
from exactann.search.kdtree.intake import (
    DECLINED,
    EXACT,
    MOST_CELLS,
    MOST_QUERIES,
    NO_CHART,
    CompiledChart,
    Reading,
    ValueForm,
    plain_doubles,
)
from exactann.search.kdtree.radius import SINGLE_QUERIES, BallPairs, Runs, propose_balls
from exactann.search.kdtree.small_calls import (
    GIVEN_UP,
    NEEDS_RANKING,
    NO_POINTS,
    UNBOUNDED,
    UNKNOWN_LENGTH,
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

LISTS, SIZES, RANKED, TOTAL, PAIRS = range(5)
"""The forms of balls: sorted indices; their numbers; or indices and distances, with the nearest first. Where the sites
of a tree ask: the number of pairs; or, among its own sites, the sorted pairs i < j of labels."""

MOST_SITES_ASKING = 1024

_MOST_PAIRS = 1 << 16
_MOST_SORTED = 256  # a longer list is left to NumPy, since the kernel's sort takes quadratic time
_RADIUS_CELLS = 3 * MOST_QUERIES
_AS_PLACED = ValueForm(IDENTITY, NO_CHART)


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
        runs = Runs(NO_POINTS, SINGLE_QUERIES, VECTOR, False)
        return linked(propose_balls, *writable(self.searched[:3]), runs, False, BallPairs.with_room(0), 0, 0)

    def _direct_kernel(self, links: Links) -> Callable[[tuple], int]:
        example = BallCall(links, self.searched, NO_CHART, VECTOR, NO_POINTS, 0, UNBOUNDED, LISTS, Room.new(), VECTOR)
        return direct(_fill_balls, writable(example))

    def answer(
        self, sites: SiteStore, reading: Reading, question: tuple[Any, Any, int], placed: Floats = NO_POINTS
    ) -> Any:
        """What `KDTree.query_ball_point` gives, as LISTS or SIZES; or, RANKED, the arrays that `within` gives."""
        values, m, given = reading
        radius, exclude, form = question
        reach = (radius, VECTOR, UNKNOWN_LENGTH) if type(radius) is float else self._reach(radius)
        if reach is None:
            radii = plain_doubles(radius)
            if values.ndim == 1 or radii.shape != (m,):
                return None
            reach = 0.0, np.ascontiguousarray(radii), UNKNOWN_LENGTH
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
        if total == NEEDS_RANKING and self._links_ranking(can_rank=form == RANKED):
            return self.answer(sites, reading, question, placed)
        return found

    def answer_sites(self, sites: SiteStore, asking: SiteStore, radius: Any, form: int) -> Any:
        """The TOTAL for the sites of a tree in the same frame, or the PAIRS of these sites themselves."""
        return self.answer(sites, (VECTOR, asking.live, _AS_PLACED), (radius, None, form), asking.tree.arrays.sites)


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
    """Give the number of pairs in the balls, or GIVEN_UP; or NEEDS_RANKING, if a needed kernel is not linked."""
    call = borrowed.value
    searched, room, m, links = call.searched, call.room, call.m, call.links
    if call.form == RANKED and not links.can_rank:
        return NEEDS_RANKING
    queries = call.placed
    if not queries.high.size:
        planes = viewed(scratch(MOST_CELLS, np.float64), (searched.planes, len(searched.dims), m))
        state = run(links.place, (searched.embedding, call.chart, viewed(call.values, (m, searched.columns)), planes))
        if state == DECLINED:
            return GIVEN_UP
        queries = Floats(planes[0], planes[1 : 1 if state == EXACT else searched.planes])
    inexact = searched.inexact | (queries.rest.size > 0)
    lengths = viewed(scratch(_RADIUS_CELLS, np.float64), (3, 1, max(1, len(call.reach.radii))))
    for i in range(lengths.shape[2]):
        length = length_of(searched, call.reach, i)
        if not length.error < math.inf:
            return GIVEN_UP
        lengths[0, 0, i], lengths[1, 0, i], lengths[2, 0, i] = length
        inexact |= (length.low != 0) | (length.error != 0)
    runs = Runs(queries, viewed(room.starts, (0,)), viewed(lengths, (lengths.shape[2],)), inexact)
    done, count, doubts, _ = run(
        links.search, (searched.dims, searched.tree, searched.metric, runs, call.form == PAIRS, room.proposed, 0, m)
    )
    if done < m:
        return GIVEN_UP
    if doubts:
        if not links.can_compare:
            return NEEDS_RANKING
        count = _keep_inside(call, queries, Floats(lengths[0], lengths[1:]), count)
        if count == GIVEN_UP:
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
        return count if _write_ranked(call, queries, count) else GIVEN_UP
    if call.form == LISTS:
        for i in range(count):
            room.spare[i] = index_of(searched, labels[unsigned(site_positions[i])])
        for query in range(m):
            _sort_if_short(room.spare, room.starts[query], room.starts[query + 1], room.indices)
    return count


@inline
def _keep_inside(call: BallCall, queries: Floats, lengths: Floats, count: int) -> int:
    """Drop the doubtful pairs that are outside their balls. Give how many pairs are left, or GIVEN_UP."""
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
    compare_with_radii(links, searched, pairs, lengths, which, room.signs)
    kept = doubts = 0
    for i in range(count):
        sign = room.signs[unsigned(doubts)] if doubtful[i] else -1
        if sign == UNSURE:
            return GIVEN_UP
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
        room.indices[i] = index_of(searched, room.labels[i])
    return True


@inline
def _sort_if_short(numbers: np.ndarray, start: int, stop: int, out: np.ndarray) -> None:
    """Copy a run of distinct numbers. Each one's place is how many are less, which is counted with no branch."""
    for i in range(unsigned(start), unsigned(stop)):
        less = 0
        for j in range(unsigned(start), unsigned(stop if stop - start <= _MOST_SORTED else start)):
            less += numbers[j] < numbers[i]
        out[unsigned(start + less) if stop - start <= _MOST_SORTED else i] = numbers[i]
