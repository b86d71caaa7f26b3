"""A BBD-tree with several levels to a node, so that one vector measures a node's cells, or a leaf's points.

A *wide node* shares out a cell among up to PACKET cells below it, its *subcells*. A subcell is a leaf, or is shared out
by a wide node in turn. Here any cell of at most LEAF points counts as a leaf. Subcell i of wide node j has the number
j·PACKET + i. Wide node 0 has one subcell, the root.

`nearest_first` is the priority search for a (1+ε)-neighbour. It opens cells by the same rule as on the binary tree, and
so has the same bound on their number. Like the rest of the tree, it runs on doubles and on rationals.

References: Arya, Mount, Netanyahu, Silverman and Wu, "An optimal algorithm for approximate nearest neighbor searching
in fixed dimensions" (1998).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from exactann.chan.bbd_tree import CHILD, START, STOP, WALLS, CellTree, least_square
from exactann.metrics.base import least_straight_gap
from exactann.runtime.jit import inline, kernel, signed, unsigned
from exactann.runtime.simd import (
    PACKET,
    WIDTH,
    Lanes,
    first_lane,
    least,
    lesser,
    load,
    load_packet,
    mask_of,
    prefetch,
    spread,
    store,
)

LEAF = WIDTH  # points, which one vector measures

BELOW, CELL = CHILD, WALLS  # with START and STOP, the columns of `subcells`
NO_CELL = -1

_BLOCK = 16  # queries that dive together
_LINE = 8  # doubles in a line of the cache


class WideTree(NamedTuple):
    cells: CellTree
    columns: np.ndarray  # (d, n): the points in the order of the leaves, with a row for each axis
    subcells: np.ndarray  # (nodes·PACKET, 4) int32: the wide node BELOW each or 0, its points, and its CELL or NO_CELL
    boxes: np.ndarray  # (nodes, 2, k, PACKET): those of the subcells' cells. A missing subcell's is infinitely far
    holed: np.ndarray  # (nodes,): the mask of the subcells that have walls
    height: int  # the most wide nodes on the way to a leaf

    @classmethod
    def over(cls, cells: CellTree) -> "WideTree":
        links = cells.links.copy()
        links[links[:, STOP] - links[:, START] <= LEAF, CHILD] = 0
        subcells, holed, height = _widen(links)
        boxes = cells.boxes[subcells[:, CELL]]
        boxes[subcells[:, CELL] == NO_CELL] = [[math.inf], [-math.inf]]
        boxes = np.moveaxis(boxes.reshape(len(holed), PACKET, *boxes.shape[1:]), 1, -1)
        return cls(cells, cells.points.T.copy(), subcells, boxes.copy(), holed, height)

    @property
    def nbytes(self) -> int:
        return sum(field.nbytes for field in (self.cells, self.columns, self.subcells, self.boxes, self.holed))


@kernel
def _widen(links: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """The subcells, holed and height of `WideTree`. A wide node divides the cells that are as high as its own."""
    heights = np.zeros(len(links), np.int32)
    nodes = _find_heights(links, heights, np.empty(len(links), np.int32))
    subcells, holed = np.zeros((nodes * PACKET, 4), np.int32), np.zeros(nodes, np.int64)
    for subcell in range(1, len(subcells)):
        subcells[subcell, CELL] = NO_CELL
    subcells[0, STOP] = links[0, STOP]
    pending = np.empty(PACKET, np.intp)
    node = 0
    for subcell in range(len(subcells)):
        top = signed(subcells[subcell, CELL])
        if top == NO_CELL or not links[top, CHILD]:
            continue
        node += 1
        subcells[subcell, BELOW] = node
        pending[0], waiting, lane = top, 1, 0
        while waiting:
            waiting -= 1
            cell = pending[waiting]
            if heights[cell] == heights[top]:
                pending[waiting], pending[waiting + 1] = links[cell, CHILD] + 1, links[cell, CHILD]
                waiting += 2
            else:
                row = subcells[node * PACKET + lane]
                row[START], row[STOP], row[CELL] = links[cell, START], links[cell, STOP], cell
                holed[node] |= int(links[cell, WALLS] != 0) << lane
                lane += 1
    return subcells, holed, signed(heights[0])


@inline
def _find_heights(links: np.ndarray, heights: np.ndarray, widths: np.ndarray) -> int:
    """Give each cell the fewest levels of wide nodes that reach all its leaves, and count the wide nodes.

    A cell's width is the number of subcells that the first of those levels then needs.
    """
    nodes = 2 if links[0, CHILD] else 1
    for cell in range(len(links) - 1, -1, -1):  # children follow their parents
        first = signed(links[cell, CHILD])
        if first:
            height, width = max(heights[first], heights[first + 1], 1), 0
            for child in (first, first + 1):
                width += widths[child] if heights[child] == height else 1
            heights[cell], widths[cell] = (height, width) if width <= PACKET else (height + 1, 2)
            for child in (first, first + 1):
                nodes += int(0 < heights[child] < heights[cell])
    return nodes


@inline
def box_squares(k: int, boxes: np.ndarray, node: int, q: np.ndarray) -> Lanes:
    """The squared distance from q to each of the PACKET boxes in boxes[node], which is laid out as in `WideTree`."""
    squares = spread(0.0)
    for axis in range(k):
        lows = load_packet(boxes, (2 * node * k + axis) * PACKET)
        highs = load_packet(boxes, ((2 * node + 1) * k + axis) * PACKET)
        gaps = least_straight_gap(None, axis, lows, highs, q[axis], q[axis])
        squares = squares + gaps * gaps if axis else gaps * gaps
    return squares


@inline
def _point_squares(k: int, columns: np.ndarray, start: int, size: int, q: np.ndarray) -> Lanes:
    """The squared distance from q to each of up to LEAF points. The other lanes are infinite."""
    gaps = load(columns, start, size, math.inf) - q[0]
    squares = gaps * gaps
    for axis in range(1, k):
        gaps = load(columns, axis * columns.shape[1] + start, size, math.inf) - q[axis]
        squares = squares + gaps * gaps
    return squares


class SearchLimits(NamedTuple):
    """When a nearest-first search gives up."""

    eps_factor: Any  # on a cell whose square is above this times the best
    floor: Any  # altogether, once the best square is below this
    ceiling: Any  # on a cell whose square is above this


class _Queue(NamedTuple):
    """A binary heap of subcells and their squared distances."""

    squares: np.ndarray
    subcells: np.ndarray


class _Dives(NamedTuple):
    """For each query of a block, the way down to a leaf that takes the nearest subcell of each wide node."""

    subcells: np.ndarray  # (_BLOCK, height + 1): from the root on. A leaf is repeated to the end
    squares: np.ndarray  # (_BLOCK, height + 1, PACKET): from `box_squares`, for the wide node below each


@kernel
def nearest_first(
    dims: tuple, tree: WideTree, queries: np.ndarray, limits: SearchLimits, log: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """For each query a label and its square, with no point's square below `eps_factor` times it; and the cells opened.

    The subcells that are opened go in `log`, if it has room. After one dive to a leaf, cells open strictly nearest
    first and each has a point tried, which bounds their number.
    """
    found, squares = np.empty(len(queries), np.intp), np.empty(len(queries), queries.dtype)
    queue = _Queue(np.empty(len(tree.subcells), queries.dtype), np.empty(len(tree.subcells), np.intp))
    levels = tree.height + 1
    dives = _Dives(np.empty((_BLOCK, levels), np.intp), np.empty((_BLOCK, levels, PACKET), queries.dtype))
    return found, squares, _search_each(dims, tree, queries, limits, log, queue, dives, found, squares)


@inline
def _search_each(
    dims: tuple,
    tree: WideTree,
    queries: np.ndarray,
    limits: SearchLimits,
    log: np.ndarray,
    queue: _Queue,
    dives: _Dives,
    found: np.ndarray,
    squares: np.ndarray,
) -> int:
    k, opened = len(dims), 0
    for query in range(len(queries)):
        if query % _BLOCK == 0:
            _dive(k, tree, queries[query : query + _BLOCK], dives)
        q, path, rows = queries[query], dives.subcells[query % _BLOCK], dives.squares[query % _BLOCK]
        subcell = path[tree.height]
        site, best = _try_points(k, tree, subcell, q, signed(tree.subcells[unsigned(subcell), START]), math.inf)
        bound = lesser(best * limits.eps_factor, limits.ceiling)
        level = size = 0
        while path[unsigned(level)] != subcell:
            opened = _record(log, opened, path[unsigned(level)])
            taken = path[unsigned(level + 1)]
            lanes = mask_of(load_packet(rows, level * PACKET) <= bound) & ~(1 << taken % PACKET)
            size = _push_subcells(k, tree, q, queue, size, taken // PACKET, lanes, rows[unsigned(level)])
            level += 1
        opened = _record(log, opened, subcell)
        while size and queue.squares[0] <= bound and best >= limits.floor:
            subcell = queue.subcells[0]
            size = _pop(queue, size)
            opened = _record(log, opened, subcell)
            site, best = _try_points(k, tree, subcell, q, site, best)
            bound = lesser(best * limits.eps_factor, limits.ceiling)
            node = signed(tree.subcells[unsigned(subcell), BELOW])
            if node:
                to_subcells = box_squares(k, tree.boxes, node, q)
                store(rows, 0, to_subcells)
                size = _push_subcells(k, tree, q, queue, size, node, mask_of(to_subcells <= bound), rows[0])
        found[query], squares[query] = site, best
    for query in range(len(queries)):  # in a loop of their own, these loads overlap
        found[query] = tree.cells.labels[unsigned(found[query])]
    return opened


@inline
def _dive(k: int, tree: WideTree, queries: np.ndarray, dives: _Dives) -> None:
    """The queries go level by level, so that no step waits for the one before it. Then their leaves start to load."""
    for i in range(len(queries)):
        dives.subcells[i, 0] = 0
    for level in range(tree.height):
        for i in range(len(queries)):
            subcell = dives.subcells[i, level]
            node = signed(tree.subcells[unsigned(subcell), BELOW])
            if node:
                to_subcells = box_squares(k, tree.boxes, node, queries[i])
                store(dives.squares[i], level * PACKET, to_subcells)
                subcell = node * PACKET + signed(first_lane(mask_of(to_subcells == least(to_subcells))))
            dives.subcells[i, level + 1] = subcell
    for i in range(len(queries)):
        start = signed(tree.subcells[unsigned(dives.subcells[i, tree.height]), START])
        for axis in range(k):
            for offset in range(0, LEAF, _LINE):
                prefetch(tree.columns, axis * tree.columns.shape[1] + start + offset)


@inline
def _record(log: np.ndarray, opened: int, subcell: int) -> int:
    if opened < len(log):
        log[opened] = subcell
    return opened + 1


@inline
def _try_points(k: int, tree: WideTree, subcell: int, q: np.ndarray, site: int, best: Any) -> tuple[int, Any]:
    """The best position and its square, after trying a leaf's points, or the first point of a larger cell."""
    start = signed(tree.subcells[unsigned(subcell), START])
    size = signed(tree.subcells[unsigned(subcell), STOP]) - start
    size = size if size <= LEAF else 1
    squares = _point_squares(k, tree.columns, start, size, q)
    square = least(squares)
    lanes = mask_of(squares == square) & ((1 << size) - 1)
    site += (start + signed(first_lane(lanes)) - site) * int(square < best)  # with no branch, which is unpredictable
    ties = (lanes & (lanes - int(square < best))) * int(square <= best)
    while ties:
        rival = start + signed(first_lane(ties))
        site = rival if tree.cells.labels[unsigned(rival)] < tree.cells.labels[unsigned(site)] else site
        ties &= ties - 1
    return site, lesser(square, best)


@inline
def _push_subcells(
    k: int, tree: WideTree, q: np.ndarray, queue: _Queue, size: int, node: int, lanes: int, squares: np.ndarray
) -> int:
    """Queue some subcells of a wide node, given their `box_squares`. Return the heap's new size."""
    while lanes:
        lane = signed(first_lane(lanes))
        lanes &= lanes - 1
        place, subcell, square = size, node * PACKET + lane, squares[unsigned(lane)]
        if tree.holed[unsigned(node)] >> lane & 1:
            square = least_square(k, tree.cells, signed(tree.subcells[unsigned(subcell), CELL]), q)
        while place and square < queue.squares[unsigned((place - 1) >> 1)]:
            place = _move(queue, (place - 1) >> 1, place)
        queue.squares[unsigned(place)], queue.subcells[unsigned(place)] = square, subcell
        size += 1
    return size


@inline
def _pop(queue: _Queue, size: int) -> int:
    """Remove the first entry of the heap. Return its new size."""
    size -= 1
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += int(queue.squares[unsigned(child + 1)] < queue.squares[unsigned(child)])
        if queue.squares[unsigned(size)] <= queue.squares[unsigned(child)]:
            break
        place = _move(queue, child, place)
    _move(queue, size, place)
    return size


@inline
def _move(queue: _Queue, source: int, target: int) -> int:
    """Copy an entry, and return the place that it leaves free."""
    queue.squares[unsigned(target)] = queue.squares[unsigned(source)]
    queue.subcells[unsigned(target)] = queue.subcells[unsigned(source)]
    return source
