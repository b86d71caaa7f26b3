"""Exact point location in a planar Voronoi diagram, in O(log n) steps in the worst case.

A vertical line meets cells in the order of their sites' y. So a slab is just the set of sites whose cells span it,
and the slabs are the versions of one path-copying tree over the sites, sorted by y.
"""

import math
from bisect import bisect_right
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.chan.delaunay import Site, Triangulation, turn
from exactann.chan.formulas import plane_square
from exactann.runtime.jit import kernel

_LEAST, _GREATEST = 2, 3  # a tree node's columns, after its two children. Node 0 is the empty tree
_RATIONAL = 160  # bytes, about


class _Event(NamedTuple):
    """A vertical line that sweeps to the right enters or leaves a cell."""

    x: Any
    rank: int  # of the cell's site, by y
    enters: bool


class Diagram:
    """Of labelled points (x, y), in the metric x² + weight·y². Of points that coincide, one is kept."""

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
