"""An exact planar Delaunay triangulation, by Guibas and Stolfi's divide and conquer, in O(n log n) on any input.

A site is (x, y, z), where z is its squared norm in the plane's metric. Edges are directed, and e ^ 1 is e reversed.
"""

from typing import Any

Site = tuple[Any, Any, Any]


def turn(p: Site, q: Site, r: Site) -> Any:
    """Positive where p, q, r run counter-clockwise."""
    return (q[0] - p[0]) * (r[1] - p[1]) - (q[1] - p[1]) * (r[0] - p[0])


def encircles(p: Site, q: Site, r: Site, s: Site) -> bool:
    """Whether s is strictly inside the circle through the counter-clockwise p, q, r."""
    x, y, z = s
    px, py, qx, qy, rx, ry = p[0] - x, p[1] - y, q[0] - x, q[1] - y, r[0] - x, r[1] - y
    return (p[2] - z) * (qx * ry - qy * rx) + (q[2] - z) * (rx * py - ry * px) + (r[2] - z) * (px * qy - py * qx) > 0


class Triangulation:
    """Of sites that are distinct and sorted."""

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
