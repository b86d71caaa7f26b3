"""Exact point location in a planar Voronoi diagram, in O(log n) steps in the worst case.

Vertical lines through the ends of the cells cut the plane into slabs. A vertical line meets cells in the order of their
sites' y, so a slab is just the set of sites whose cells span it. The slabs are the versions of one path-copying search
tree over the sites, sorted by y. The ends of the cells come from the Delaunay triangulation.

References: Sarnak and Tarjan, "Planar point location using persistent search trees" (1986). Guibas and Stolfi,
"Primitives for the manipulation of general subdivisions and the computation of Voronoi diagrams" (1985).
"""

import math
from bisect import bisect_right
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.chan.formulas import plane_square
from exactann.runtime.jit import kernel

Site = tuple[Any, Any, Any]  # (x, y, z), where z is the squared norm of (x, y) in the plane's metric

_LEAST, _GREATEST = 2, 3  # a tree node's columns, after its two children. Node 0 is the empty tree
_RATIONAL = 160  # bytes, about


class _Event(NamedTuple):
    """A vertical line that sweeps to the right enters or leaves a cell."""

    x: Any
    rank: int  # of the cell's site, by y
    enters: bool


class Diagram:
    """The Voronoi diagram of labelled points (x, y) in the metric x² + weight·y². Of coinciding points, one is kept."""

    def __init__(self, labels: dict[tuple[Any, Any], int], weight: int) -> None:
        places = sorted(labels)
        starts, ends = _extents([(x, y, plane_square(x, y, weight)) for x, y in places])
        upward = sorted(range(len(places)), key=lambda i: places[i][1])
        events = [_Event(starts[i], rank, enters=True) for rank, i in enumerate(upward)]
        events += [_Event(ends[i], rank, enters=False) for rank, i in enumerate(upward) if ends[i] < math.inf]
        events.sort()
        self._weight = weight
        self._places = [places[i] for i in upward]
        self._labels = [labels[place] for place in self._places]
        self._walls = [event.x for event in events]
        self._height = (len(places) - 1).bit_length()
        self._nodes = _versions(np.array([(event.rank, event.enters) for event in events]), self._height)

    @property
    def nbytes(self) -> int:
        return self._nodes.nbytes + _RATIONAL * len(self._walls)

    def locate(self, x: Any, y: Any) -> tuple[int, int]:
        """The label of a nearest point, and the number of steps taken."""
        nodes, height = self._nodes, self._height
        node = bisect_right(self._walls, x) * (height + 1)
        for _ in range(height):
            lower, upper = nodes[node, 0], nodes[node, 1]
            if lower and upper:  # these two cells are adjacent in the slab
                (a, b), (c, d) = self._places[nodes[lower, _GREATEST]], self._places[nodes[upper, _LEAST]]
                below = plane_square(x - a, y - b, self._weight) <= plane_square(x - c, y - d, self._weight)
                node = lower if below else upper
            else:
                node = lower or upper
        return self._labels[nodes[node, _LEAST]], len(self._walls).bit_length() + height


def _extents(sites: list[Site]) -> tuple[list[Any], list[Any]]:
    """The least and the greatest x in each site's cell."""
    mesh = Triangulation(sites)
    reached: list[list[Any]] = [[] for _ in sites]
    reached[0].append(-math.inf)
    reached[-1].append(math.inf)
    for e, i in enumerate(mesh.origin):
        if i < 0:
            continue
        j, k = mesh.origin[e ^ 1], mesh.origin[mesh.after[e] ^ 1]
        p, q, r = sites[i], sites[j], sites[k]
        if (area := turn(p, q, r)) <= 0:  # the outside is on the left, where the dual edge runs off
            x = mpq(p[0] + q[0], 2) if p[1] == q[1] else -math.inf if p[1] < q[1] else math.inf
            reached[i].append(x)
            reached[j].append(x)
        elif i < j and i < k:
            x = mpq((q[2] - p[2]) * (r[1] - p[1]) - (r[2] - p[2]) * (q[1] - p[1]), 2 * area)
            for corner in (i, j, k):
                reached[corner].append(x)
    return [min(xs) for xs in reached], [max(xs) for xs in reached]


@kernel
def _versions(events: np.ndarray, height: int) -> np.ndarray:
    """Each event (rank, enters) copies one path. The root after i events is node i·(height + 1)."""
    nodes, path = np.zeros((len(events) * (height + 1) + 1, 4), np.int32), np.zeros(height + 1, np.intp)
    for event in range(len(events)):
        rank = events[event, 0]
        base = event * (height + 1)
        path[height] = base
        for level in range(height, 0, -1):
            path[level - 1] = nodes[path[level], rank >> (level - 1) & 1]
        nodes[base + 1, _LEAST] = nodes[base + 1, _GREATEST] = rank
        below = (base + 1) * events[event, 1]
        for level in range(1, height + 1):
            node = base + 1 + level
            side = rank >> (level - 1) & 1
            nodes[node, side], nodes[node, 1 - side] = below, nodes[path[level], 1 - side]
            lower, upper = nodes[node, 0], nodes[node, 1]
            nodes[node, _LEAST] = nodes[lower if lower else upper, _LEAST]
            nodes[node, _GREATEST] = nodes[upper if upper else lower, _GREATEST]
            below = node if lower + upper else 0
    return nodes


def turn(p: Site, q: Site, r: Site) -> Any:
    """Positive where p, q, r run counter-clockwise."""
    return (q[0] - p[0]) * (r[1] - p[1]) - (q[1] - p[1]) * (r[0] - p[0])


def encircles(p: Site, q: Site, r: Site, s: Site) -> bool:
    """Whether s is strictly inside the circle through the counter-clockwise p, q, r."""
    x, y, z = s
    px, py, qx, qy, rx, ry = p[0] - x, p[1] - y, q[0] - x, q[1] - y, r[0] - x, r[1] - y
    return (p[2] - z) * (qx * ry - qy * rx) + (q[2] - z) * (rx * py - ry * px) + (r[2] - z) * (px * qy - py * qx) > 0


class Triangulation:
    """The Delaunay triangulation of distinct, sorted sites, by divide and conquer, in O(n log n) on any input.

    Edges are directed, and e ^ 1 is the edge e reversed.
    """

    def __init__(self, sites: list[Site]) -> None:
        self.sites = sites
        self.origin: list[int] = []  # −1 once the edge is removed
        self.after: list[int] = []  # the next edge counter-clockwise about the origin
        self.before: list[int] = []
        if len(sites) > 1:
            self._triangulate(0, len(sites))

    def _edge(self, start: int, end: int) -> int:
        e = len(self.origin)
        self.origin += start, end
        self.after += e, e + 1
        self.before += e, e + 1
        return e

    def _splice(self, a: int, b: int) -> None:
        after, before = self.after, self.before
        after[a], after[b] = after[b], after[a]
        before[after[a]], before[after[b]] = a, b

    def _join(self, a: int, b: int) -> int:
        """A new edge from the end of a to the start of b."""
        e = self._edge(self.origin[a ^ 1], self.origin[b])
        self._splice(e, self.before[a ^ 1])
        self._splice(e ^ 1, b)
        return e

    def _triangulate(self, start: int, stop: int) -> tuple[int, int]:
        """The hull's counter-clockwise edge out of the first site, and its clockwise edge out of the last."""
        if stop - start > 3:
            middle = (start + stop) // 2
            return self._merge(*self._triangulate(start, middle), *self._triangulate(middle, stop))
        a = self._edge(start, start + 1)
        if stop - start == 2:
            return a, a ^ 1
        b = self._edge(start + 1, start + 2)
        self._splice(a ^ 1, b)
        if not (bend := turn(*self.sites[start:stop])):
            return a, b ^ 1
        c = self._join(b, a)
        return (a, b ^ 1) if bend > 0 else (c ^ 1, c)

    def _merge(self, first: int, left: int, right: int, last: int) -> tuple[int, int]:
        sites, origin, after, before = self.sites, self.origin, self.after, self.before
        while True:  # down to the lower common tangent
            if turn(sites[origin[right]], sites[origin[left]], sites[origin[left ^ 1]]) > 0:
                left = before[left ^ 1]
            elif turn(sites[origin[left]], sites[origin[right ^ 1]], sites[origin[right]]) > 0:
                right = after[right ^ 1]
            else:
                break
        base = self._join(right ^ 1, left)
        first = base ^ 1 if origin[left] == origin[first] else first
        last = base if origin[right] == origin[last] else last
        while True:  # and up again, one cross edge at a time
            p, q = sites[origin[base ^ 1]], sites[origin[base]]
            left, r = self._candidate(after[base ^ 1], after, p, q)
            right, s = self._candidate(before[base], before, p, q)
            if s and (not r or encircles(p, q, r, s)):
                base = self._join(right, base ^ 1)
            elif r:
                base = self._join(base ^ 1, left ^ 1)
            else:
                return first, last

    def _candidate(self, e: int, ring: list[int], p: Site, q: Site) -> tuple[int, Site | None]:
        """Remove edges about one end of pq until one may stay. Give it, and its far end if that is above pq."""
        sites, origin = self.sites, self.origin
        if turn(p, q, end := sites[origin[e ^ 1]]) <= 0:
            return e, None
        while encircles(p, q, end, beyond := sites[origin[ring[e] ^ 1]]):
            gone, e, end = e, ring[e], beyond
            for half in (gone, gone ^ 1):
                self._splice(half, self.before[half])
                origin[half] = -1
        return e, end  # still above pq: on and below its line, each circle tried lies within pq's empty one
