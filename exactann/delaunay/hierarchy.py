"""The exactly nearest site in the plane, in O(log n) expected steps: a walk down a hierarchy of Delaunay graphs.

Each *level* is the Delaunay graph of a sample of the level below. A site that is not nearest to the query has a nearer
neighbour, so a walk finds the nearest site of a level. The next walk starts there, and visits only nearer sites. None
of those was sampled, so O(1) are expected.

A vertex's *ring* is its neighbours in counter-clockwise order. A *hub* has too long a ring to scan. Every hub joins the
sample, so a walk can meet one only at its start. There it tries only the *exit*: the neighbour whose bisector is the
first that the ray from the hub to the query crosses. Inverted about the hub, the ring is a convex polygon, and the exit
is its extreme vertex, which can be found by climbing. A *finger* leads from the exit of the level above to the place in
the ring that has the same direction. The climb from there also passes only sites that were not sampled.

Every level has three far *corners* about the sites. So every ring is closed, and sites on a line need no special case.

The coordinates are rationals, or doubles that are whole numbers. Either way, no sign is ever unsure.

References: Devillers, "The Delaunay hierarchy" (2002). Dobkin and Kirkpatrick, "Determining the separation of
preprocessed polyhedra" (1990).
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq, sign

from exactann.arithmetic.bounds import Number, point_square, pruning_slack
from exactann.delaunay import insertion
from exactann.delaunay.order import insertion_order
from exactann.points.ragged import starts_of
from exactann.predicates.formulas import dot, squared_norm
from exactann.predicates.simplex import Coordinates, Corners, RationalSigns, Signs, compiled_sign
from exactann.runtime.jit import as_python, compiled_methods, inline, kernel, outline, signed, unsigned
from exactann.runtime.simd import lesser
from exactann.runtime.threads import checkpoint

EXTENT = 2**178
"""The greatest size of a coordinate. Whole numbers up to the corners' size fit in the three limbs of `Signs`."""

CORNERS = (-4, -4), (8, -4), (-4, 8)
"""In units of EXTENT. Each is farther from any query than any site is. Lemma: corners_are_never_nearest."""

HUB = 32  # a longer ring is not scanned
SAMPLING = 16  # one site in this many joins the level above
SLACK = pruning_slack(2)
BYTES_PER_SITE = 41  # about, in each group that holds it

_MOST_VERTICES = 2**31 - 1
_NO_REST = np.empty((0, 2, 2))


def nearness(_d: int, spokes: Sequence[Number]) -> Number:
    """Of two sites, as seen from the query: positive if the first is nearer."""
    return squared_norm(spokes[2:4]) - squared_norm(spokes[:2])


def earliness(_d: int, spokes: Sequence[Number]) -> Number:
    """Of two sites and a hub, as seen from the query: positive if the first is the better exit."""
    # lemma: exit_is_the_way_out
    hub = spokes[4:6]
    first, second = ([spokes[start + axis] - hub[axis] for axis in range(2)] for start in (0, 2))
    return dot(hub, second) * squared_norm(first) - dot(hub, first) * squared_norm(second)


_nearness, _earliness = compiled_sign(nearness, extra_sites=0), compiled_sign(earliness, extra_sites=1)


@compiled_methods
class WalkSigns(Signs):
    @inline
    def nearness(self, corners: Corners, query: int) -> int:
        return _nearness(self, corners, query)

    @inline
    def earliness(self, corners: Corners, query: int) -> int:
        return _earliness(self, corners, query)


class RationalWalkSigns(NamedTuple):
    sites: np.ndarray
    queries: np.ndarray

    def nearness(self, corners: Corners, query: int) -> int:
        return sign(nearness(2, (self.sites[list(corners)] - self.queries[query]).ravel()))

    def earliness(self, corners: Corners, query: int) -> int:
        return sign(earliness(2, (self.sites[list(corners)] - self.queries[query]).ravel()))


class Hierarchy(NamedTuple):
    """The hierarchies of several groups of sites. A *vertex* is a site on one level of one group.

    The first three vertices are the corners. Those of the lowest levels follow, and then the *upper* vertices.
    """

    places: np.ndarray  # (sites + 3, 2): the sites' coordinates, and then the corners'
    sites: np.ndarray  # (vertices,): rows of `places`
    starts: np.ndarray  # (vertices + 1,): where each ring starts. Of copies, only one has a ring
    rings: np.ndarray  # (edges,): vertices
    below: np.ndarray  # (upper vertices,): the same site's vertex on the next level down
    fingers: np.ndarray  # (edges of upper vertices,): a place in the ring below, if that is a hub's
    slack: Any  # a computed square is truly the greater if it exceeds another times this

    @classmethod
    def over(cls, places: np.ndarray, groups: Iterable[np.ndarray]) -> tuple["Hierarchy", np.ndarray]:
        """For groups of one or more rows of `places`, the hierarchy and each group's top vertex."""
        is_exact, corners = places.dtype == object, len(places) + np.arange(3)
        ranks = np.argsort(insertion_order(places.T.astype(np.float64)))
        ordered = [group[np.argsort(ranks[group])] for group in groups]
        places = np.vstack([places, np.array(CORNERS) * (mpq(EXTENT) if is_exact else float(EXTENT))])
        levels, tops = list(_levels(places, corners, ordered)), np.empty(len(ordered), np.int32)
        for level in levels:
            tops[level.group] = level.first
        starts = starts_of(np.concatenate([[0, 0, 0], *(level.degrees for level in levels)]))
        below = np.concatenate([level.below for level in levels], dtype=np.int32)
        hierarchy = cls(
            places=places,
            sites=np.concatenate([corners, *(level.sites for level in levels)], dtype=np.int32),
            starts=starts,
            rings=np.concatenate([level.rings for level in levels]),
            below=below,
            fingers=np.zeros(starts[-1] - starts[-1 - len(below)], np.int32),
            slack=1 if is_exact else SLACK,
        )
        _in_arithmetic_of(places, _aim_fingers)(_signs_among(places), hierarchy)
        return hierarchy, tops

    def signs_for(self, queries: np.ndarray) -> WalkSigns | RationalWalkSigns:
        """What `nearest_site` needs for some queries, of shape (m, 2)."""
        if queries.dtype == object:
            return RationalWalkSigns(self.places, queries)
        return WalkSigns(*Signs.of(_coordinates(self.places), _coordinates(np.ascontiguousarray(queries))))

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self[:-1])


def _in_arithmetic_of(places: np.ndarray, function: Any) -> Any:
    return as_python(function) if places.dtype == object else function


def _coordinates(places: np.ndarray) -> Coordinates:
    return Coordinates(places, _NO_REST, 0.0)


def _signs_among(places: np.ndarray) -> Signs | RationalSigns:
    if places.dtype == object:
        rows = places.tolist()
        return RationalSigns(2, rows.__getitem__, rows.__getitem__)
    return Signs.of(_coordinates(places), _coordinates(places))


class _Level(NamedTuple):
    """One level of one group. Its arrays are its share of those of `Hierarchy`."""

    group: int
    first: int  # its first vertex
    sites: np.ndarray
    degrees: np.ndarray
    rings: np.ndarray
    below: np.ndarray


def _levels(places: np.ndarray, corners: np.ndarray, groups: list[np.ndarray]) -> Iterator[_Level]:
    """Each group's lowest level, and then those above. A group's sites are in the order in which to insert them."""
    work, rng = insertion.Workspace.for_facets(len(places) + 8), np.random.default_rng(0)
    pending = deque((group, sites, np.empty(0, np.intp)) for group, sites in enumerate(groups))
    first = len(corners)
    while pending:
        checkpoint()
        group, sites, below = pending.popleft()
        if first + len(sites) > _MOST_VERTICES:
            raise ValueError(f"these points are past a hierarchy's limit of {_MOST_VERTICES:,} vertices")
        degrees, rings = _graph(places[np.append(corners, sites)], work, first)
        yield _Level(group, first, sites, degrees, rings, below)
        is_drawn = (degrees > 0) & (rng.random(len(sites)) < 1 / SAMPLING)
        sample = np.flatnonzero(is_drawn | (degrees > HUB))
        if len(sample) and len(sites) - 1 + len(corners) > HUB:  # a smaller level has no hub, and can be the top
            pending.append((group, sites[sample], first + sample))
        first += len(sites)


def _graph(places: np.ndarray, work: insertion.Workspace, first: int) -> tuple[np.ndarray, np.ndarray]:
    """The lengths and the entries of the rings of the places after the corners, which are numbered from `first`."""
    n = len(places)
    mesh = insertion.first_mesh(2, np.arange(n, dtype=np.int32), 2 * n)
    if _in_arithmetic_of(places, insertion.insert_points)(_signs_among(places), mesh, work, n) != insertion.DONE:
        raise ValueError("a hierarchy's doubles must be whole numbers within its extent")
    return _read_rings(mesh.vertices[: mesh.progress[insertion.CELLS_USED]], mesh.neighbours, n, first)


@kernel
def _read_rings(vertices: np.ndarray, neighbours: np.ndarray, n: int, first: int) -> tuple[np.ndarray, np.ndarray]:
    """Turn about each vertex of a mesh. In the plane, insertion leaves no cell unused."""
    cells = np.full(n + 1, -1)  # one at each vertex; the last is for the vertex at infinity
    for cell in range(len(vertices)):
        for j in range(3):
            cells[vertices[cell, j]] = cell
    degrees, rings, edges = np.zeros(n - 3, np.int32), np.empty(6 * (n - 3), np.int32), 0
    for vertex in range(3, n):
        cell = cells[vertex]
        while cell >= 0:
            j = 1 if vertices[cell, 0] == vertex else 2 if vertices[cell, 1] == vertex else 0
            neighbour = vertices[cell, j]
            rings[edges] = neighbour if neighbour < 3 else neighbour - 3 + first
            edges += 1
            degrees[vertex - 3] += 1
            cell = -1 if neighbours[cell, j] == cells[vertex] else neighbours[cell, j]
    return degrees, rings[:edges]


@inline
def _ring(hierarchy: Hierarchy, vertex: int) -> tuple[int, int]:
    return signed(hierarchy.starts[unsigned(vertex)]), signed(hierarchy.starts[unsigned(vertex + 1)])


@inline
def _site(hierarchy: Hierarchy, vertex: int) -> int:
    return signed(hierarchy.sites[unsigned(vertex)])


@inline
def _end(hierarchy: Hierarchy, edge: int) -> int:
    """The site to which an edge leads."""
    return _site(hierarchy, hierarchy.rings[unsigned(edge)])


@inline
def _turned(start: int, stop: int, edge: int, turn: int) -> int:
    """The edge after or before this one in a ring, for a turn of +1 or −1."""
    return start + (edge + turn - start) % (stop - start)


@kernel
def _aim_fingers(signs: Any, hierarchy: Hierarchy) -> None:
    """Merge each hub's ring with its ring above. An upper edge lies between its finger and the edge after that.

    The upper vertices and their edges come last, so `below` and `fingers` are indexed from their ends.
    """
    for upper in range(-len(hierarchy.below), 0):
        vertex = len(hierarchy.sites) + upper
        start, stop = _ring(hierarchy, hierarchy.below[upper])
        if stop - start > HUB:
            hub, finger = _site(hierarchy, vertex), start
            first, last = _ring(hierarchy, vertex)
            for edge in range(first, last):
                while True:
                    after, end = _turned(start, stop, finger, 1), _end(hierarchy, edge)
                    is_past = signs.orientation((_end(hierarchy, finger), end, 0, 0), hub) >= 0
                    if is_past and signs.orientation((end, _end(hierarchy, after), 0, 0), hub) >= 0:
                        break
                    finger = after
                hierarchy.fingers[edge - len(hierarchy.rings)] = finger - start


@outline
def _is_better_exit(signs: Any, hierarchy: Hierarchy, vertex: int, edge: int, other: int, query: int) -> bool:
    return signs.earliness((_end(hierarchy, edge), _end(hierarchy, other), _site(hierarchy, vertex), 0), query) > 0


@outline
def _nearer_end(signs: Any, hierarchy: Hierarchy, vertex: int, start: int, stop: int, query: int) -> int:
    """The first vertex on some edges that is exactly nearer than this one; or else this one."""
    for edge in range(start, stop):
        if signs.nearness((_end(hierarchy, edge), _site(hierarchy, vertex), 0, 0), query) > 0:
            return signed(hierarchy.rings[edge])
    return vertex


@outline
def _exit_below(signs: Any, hierarchy: Hierarchy, upper: int, hub: int, edge: int, query: int) -> tuple[int, int]:
    """A hub's exit, and the cost, given its vertex above. If that is a hub too, `edge` is its exit."""
    start, stop = _ring(hierarchy, upper)
    cost = 0
    if stop - start <= HUB:
        edge, cost = start, stop - start
        for other in range(start + 1, stop):
            edge = other if _is_better_exit(signs, hierarchy, upper, other, edge, query) else edge
    start, stop = _ring(hierarchy, hub)
    edge = start + signed(hierarchy.fingers[edge - len(hierarchy.rings)])
    for turn in (1, -1):
        cost += 1
        while _is_better_exit(signs, hierarchy, hub, _turned(start, stop, edge, turn), edge, query):
            edge = _turned(start, stop, edge, turn)
            cost += 1
    return edge, cost


@inline
def _move(signs: Any, hierarchy: Hierarchy, vertex: int, square: Any, q: np.ndarray, query: int) -> tuple[int, Any]:
    """A nearer neighbour, or the vertex itself if it has none; and its computed square."""
    start, stop = _ring(hierarchy, vertex)
    best, least = start, point_square(2, hierarchy.places, _end(hierarchy, start), q)
    for edge in range(start + 1, stop):
        other = point_square(2, hierarchy.places, _end(hierarchy, edge), q)
        best += (edge - best) * int(other < least)  # with no branch, since this test is unpredictable
        least = lesser(other, least)
    # lemma: walk_slack_is_ample
    if square > least * hierarchy.slack:
        return signed(hierarchy.rings[unsigned(best)]), least
    if least > square * hierarchy.slack:
        return vertex, square
    vertex = _nearer_end(signs, hierarchy, vertex, start, stop, query)
    return vertex, point_square(2, hierarchy.places, _site(hierarchy, vertex), q)


@inline
def nearest_site(signs: Any, hierarchy: Hierarchy, top: int, q: np.ndarray, query: int) -> tuple[int, int]:
    """A site of one group that is nearest to q, which is that row of the queries in `signs`; and the sites tested."""
    vertex, exit_edge, cost = top, 0, 1
    square = point_square(2, hierarchy.places, _site(hierarchy, vertex), q)
    first_upper = len(hierarchy.sites) - len(hierarchy.below)
    upper = vertex
    while True:
        start, stop = _ring(hierarchy, vertex)
        if stop - start > HUB:
            exit_edge, steps = _exit_below(signs, hierarchy, upper, vertex, exit_edge, query)
            nearer = _nearer_end(signs, hierarchy, vertex, exit_edge, exit_edge + 1, query)
            square = point_square(2, hierarchy.places, _site(hierarchy, nearer), q)
            cost += steps + 1
        else:
            nearer, square = _move(signs, hierarchy, vertex, square, q, query)
            cost += stop - start
        if nearer != vertex:
            vertex = nearer
        elif vertex >= first_upper:
            upper, vertex = vertex, signed(hierarchy.below[unsigned(vertex - first_upper)])
        else:
            return _site(hierarchy, vertex), cost
