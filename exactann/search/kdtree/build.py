"""Building the kd-tree. A node is a run of positions with a tight box; its cut sends smaller coordinates left.

A leaf holds at most LEAF points, unless it is a pile: points whose high parts are all the same.
"""

import math
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from exactann.points.cloud import Cloud
from exactann.points.frame import SAFE_MAGNITUDE
from exactann.runtime.jit import axes, inline, kernel, signed, unsigned
from exactann.runtime.progress import bar

LEAF = 32
CHILD, AXIS, START, STOP = range(4)  # the columns of `links`; the children are CHILD and CHILD + 1, and a leaf has 0

_MIDPOINT_DEPTH = 48  # below this, cuts follow the points and not the box, so a huge spread cannot deepen the tree
_WORK_PER_STEP = 1 << 24  # coordinates moved between two chances to hear Ctrl-C


@dataclass(slots=True)
class Tree:
    sites: Cloud  # in the order of the leaves
    links: np.ndarray  # (nodes, 4) uint32
    cuts: np.ndarray  # (nodes,)
    boxes: np.ndarray  # (nodes, 2, d): the least and greatest high parts
    copies: np.ndarray  # (n,) uint32, or empty without piles: in a pile, at the first of equal sites, their number
    depth: int
    wild: bool  # whether some coordinates are so large or small that a query must choose its own zoom

    @classmethod
    def over(cls, sites: Cloud) -> "Tree":
        """Build the tree. It takes over `sites`, which must be in the caller's order."""
        links, cuts, boxes, depth = _grow(sites)
        if not sites.is_exact:
            sites.rest = sites.rest.take(sites.labels, axis=2)
        wild = _tighten(axes(sites.d), sites.high, links, boxes)
        return cls(sites, links, cuts, boxes, _sort_piles(sites, links), depth, wild)

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        return self.sites.high, self.links, self.cuts, self.boxes, self.copies

    def refined(self, factor: int) -> "Tree":
        """The same tree in `sites.refined(factor)`. Whole numbers scale exactly, and no cut is rounded past one."""
        return replace(self, sites=self.sites.refined(factor), cuts=self.cuts * factor, boxes=self.boxes * factor)


def _grow(sites: Cloud) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    n, room = len(sites), len(sites) // 10 + 2
    links, cuts, boxes = np.zeros((room, 4), np.uint32), np.zeros(room), np.zeros((room, 2, sites.d))
    links[0, STOP] = n
    pending = np.zeros((40, 2), np.intp)  # (node, depth); the smaller child goes first, so 33 rows are enough
    nodes, waiting, depth = 1, int(n > LEAF), 0
    with bar(n, "building") as advance:
        while waiting:
            if nodes + 2 > len(links):
                for array in (links, cuts, boxes):
                    array.resize((nodes + nodes // 4 + 64, *array.shape[1:]), refcheck=False)
            state = _split(axes(sites.d), sites.high, sites.labels, links, cuts, boxes, pending, nodes, waiting, depth)
            nodes, waiting, depth, placed = state
            advance(placed)
    return links[:nodes], cuts[:nodes], boxes[:nodes], depth


@inline
def _enclose(dims: tuple, high: np.ndarray, start: int, stop: int, box: np.ndarray) -> None:
    for axis in range(len(dims)):
        least, greatest = math.inf, -math.inf
        for x in high[axis, start:stop]:
            least, greatest = min(least, x), max(greatest, x)
        box[0, axis], box[1, axis] = least, greatest


@inline
def _widest(dims: tuple, box: np.ndarray) -> int:
    widest = 0
    for axis in range(1, len(dims)):
        if box[1, axis] - box[0, axis] > box[1, widest] - box[0, widest]:
            widest = axis
    return widest


@inline
def _partition(dims: tuple, high: np.ndarray, labels: np.ndarray, start: int, stop: int, axis: int, cut: float) -> int:
    """Move the points below the cut to the front, with no branch to mispredict, and return where they end."""
    front = unsigned(start)
    for i in range(unsigned(start), unsigned(stop)):
        below = high[axis, i] < cut
        for j in range(len(dims)):
            high[j, i], high[j, front] = high[j, front], high[j, i]
        labels[i], labels[front] = labels[front], labels[i]
        front += unsigned(below)
    return signed(front)


@kernel
def _split(
    dims: tuple,
    high: np.ndarray,
    labels: np.ndarray,
    links: np.ndarray,
    cuts: np.ndarray,
    boxes: np.ndarray,
    pending: np.ndarray,
    nodes: int,
    waiting: int,
    deepest: int,
) -> tuple[int, int, int, int]:
    """Split pending nodes until time or room runs out. A box here only encloses its points, and may be loose."""
    work = placed = 0
    while waiting and nodes + 2 <= len(links) and work < _WORK_PER_STEP:
        waiting -= 1
        node, depth = pending[waiting, 0], pending[waiting, 1]
        start, stop, box = signed(links[node, START]), signed(links[node, STOP]), boxes[node]
        work += (stop - start) * len(dims)
        middle, tighten = start, node == 0 or depth > _MIDPOINT_DEPTH
        while not start < middle < stop:
            if tighten:
                _enclose(dims, high, start, stop, box)
            axis = _widest(dims, box)
            least, greatest = box[0, axis], box[1, axis]
            if least == greatest:
                break
            cut = least / 2 + greatest / 2
            if depth > _MIDPOINT_DEPTH:
                cut = high[axis, start + (node * 2654435761 >> 7) % (stop - start)]  # a pivot as good as random
            if not least < cut <= greatest:
                cut = np.nextafter(least, greatest)
            middle, tighten = _partition(dims, high, labels, start, stop, axis, cut), True
        if least == greatest:
            placed += stop - start
            continue
        links[node, CHILD], links[node, AXIS], cuts[node] = nodes, axis, cut
        larger = signed(stop - middle > middle - start)
        for side in (larger, 1 - larger):
            child = nodes + side
            first, last = (middle, stop) if side else (start, middle)
            links[child, START], links[child, STOP] = first, last
            for j in range(len(dims)):
                boxes[child, 0, j], boxes[child, 1, j] = box[0, j], box[1, j]
            boxes[child, 1 - side, axis] = cut
            if last - first > LEAF:
                pending[waiting, 0], pending[waiting, 1] = child, depth + 1
                waiting += 1
            else:
                placed += last - first
        nodes, deepest = nodes + 2, max(deepest, depth + 1)
    return nodes, waiting, deepest, placed


@kernel
def _tighten(dims: tuple, high: np.ndarray, links: np.ndarray, boxes: np.ndarray) -> bool:
    """Shrink each box to its points, children first, and tell whether any corner is outside the tame range."""
    wild = False
    for node in range(len(links) - 1, -1, -1):
        child = signed(links[node, CHILD])
        if not child:
            _enclose(dims, high, links[node, START], links[node, STOP], boxes[node])
        for axis in range(len(dims)):
            if child:
                boxes[node, 0, axis] = min(boxes[child, 0, axis], boxes[child + 1, 0, axis])
                boxes[node, 1, axis] = max(boxes[child, 1, axis], boxes[child + 1, 1, axis])
            size = max(abs(boxes[node, 0, axis]), abs(boxes[node, 1, axis]))
            wild |= size > SAFE_MAGNITUDE or 0 < size < 1 / SAFE_MAGNITUDE
    return wild


def _sort_piles(sites: Cloud, links: np.ndarray) -> np.ndarray:
    """Put each pile's equal sites together in order of label, so that a query reads only as many as it needs."""
    piles = links[(links[:, CHILD] == 0) & (links[:, STOP] - links[:, START] > LEAF)][:, [START, STOP]].tolist()
    copies = np.zeros(len(sites) if piles else 0, np.uint32)
    for start, stop in piles:
        if sites.is_exact:
            sites.labels[start:stop].sort()
            copies[start] = stop - start
            continue
        values = sites.points(np.arange(start, stop)).values.tolist()
        ranked = sorted(zip(values, sites.labels[start:stop].tolist(), range(start, stop), strict=True))
        order = [position for _, _, position in ranked]
        sites.labels[start:stop], sites.rest[:, :, start:stop] = sites.labels[order], sites.rest[:, :, order]
        sizes = [len(list(equal)) for _, equal in groupby(value for value, _, _ in ranked)]
        copies[start + np.cumsum(sizes) - sizes] = sizes
    return copies
