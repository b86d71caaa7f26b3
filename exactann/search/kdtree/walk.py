"""One walk through the kd-tree serves every query. It decides nothing: it proposes each site that might be an answer.

A site or a box is dropped only when its computed square is beyond `reach`, of the radius or of the k-th best so far.
"""

import math
from typing import Any

import numpy as np

from exactann.arithmetic.pruning import input_error_at, reach, scale_for
from exactann.points.frame import SAFE_MAGNITUDE
from exactann.runtime.jit import inline, kernel, signed, unsigned
from exactann.runtime.lanes import WIDTH, at_most, first_lane, greater, least, lesser, load, shifted, store
from exactann.search.kdtree.build import AXIS, CHILD, LEAF, START, STOP


@inline
def _box_square(dims: tuple, boxes: np.ndarray, node: int, q: np.ndarray, zoom: float) -> float:
    square = 0.0
    for axis in range(len(dims)):
        gap = max(boxes[node, 0, axis] - q[axis], q[axis] - boxes[node, 1, axis], 0.0) * zoom
        square += gap * gap
    return square


@inline
def _corner_gap(boxes: np.ndarray, node: int, axis: int, q: np.ndarray) -> float:
    return max(q[axis] - boxes[node, 0, axis], boxes[node, 1, axis] - q[axis])


@inline
def _corner_square(dims: tuple, boxes: np.ndarray, node: int, q: np.ndarray, zoom: float) -> float:
    square = 0.0
    for axis in range(len(dims)):
        gap = _corner_gap(boxes, node, axis, q) * zoom
        square += gap * gap
    return square


@inline
def _fork(links: np.ndarray, cuts: np.ndarray, node: Any, q: np.ndarray, zoom: float) -> tuple[Any, Any, float]:
    """The child on q's side of the cut, the other child, and the computed square from q to the cut."""
    x, child = q[links[node, AXIS]], unsigned(links[node, CHILD])
    gap = (x - cuts[node]) * zoom
    return child + unsigned(x >= cuts[node]), child + unsigned(x < cuts[node]), gap * gap


@inline
def _span_of_nearest(links: np.ndarray, cuts: np.ndarray, boxes: np.ndarray, q: np.ndarray, k: int) -> float:
    """Half the side of a cube about q that holds k sites, or all of them."""
    node: Any = unsigned(0)
    while links[node, CHILD]:
        child = _fork(links, cuts, node, q, 1.0)[0]
        if links[child, STOP] - links[child, START] < k:
            break
        node = child
    span = 0.0
    for axis in range(len(q)):
        span = max(span, _corner_gap(boxes, node, axis, q))
    return span


@inline
def _leaf_squares(dims: tuple, high: np.ndarray, start: int, size: int, q: np.ndarray, zoom: float) -> Any:
    """The computed squares of a run of sites, one to a lane. The other lanes are infinite."""
    gaps = (load(high, start, size, math.inf) - q[0]) * zoom
    squares = gaps * gaps
    for axis in range(1, len(dims)):
        gaps = (load(high, axis * high.shape[1] + start, size, 0.0) - q[axis]) * zoom
        squares = squares + gaps * gaps
    return squares


@inline
def _sift(heap: np.ndarray, k: int, square: float) -> None:
    slot = 0
    while 2 * slot + 1 < k:
        child = 2 * slot + 1 + (heap[2 * slot + 2] > heap[2 * slot + 1])
        if heap[child] <= square:
            break
        heap[slot], slot = heap[child], child
    heap[slot] = min(heap[slot], square)


@inline
def _admit(best: np.ndarray, k: int, leaf: np.ndarray, mask: int) -> None:
    """Merge some lanes of a leaf into the k least squares, of which best[0] is the greatest. best[k:] is 0."""
    if k > WIDTH:
        while mask:
            _sift(best, k, leaf[first_lane(mask)])
            mask &= mask - 1
        return
    descending = load(best, 0, WIDTH, 0.0)
    while mask:
        descending = greater(shifted(descending), lesser(descending, leaf[first_lane(mask)]))
        mask &= mask - 1
    store(best, descending)


@kernel
def propose(
    dims: tuple,
    tree: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    rules: tuple[int, int, float, float, bool, bool, int],
    queries: np.ndarray,
    radii: np.ndarray,
    counts: np.ndarray,
    first: int,
    last: int,
    room: int,
) -> tuple[int, np.ndarray, np.ndarray]:
    """Candidates (owners, members) for the queries from `first` on, and the first query for which there was no room.

    There is one radius for all, or one for each query. If `counts` has entries, sites certainly inside are counted
    there and not proposed. The rules are:

    k         stop looking beyond the k-th nearest; 0 to look as far as the radius
    per_pile  how many copies of one site to propose
    slack     bounds.pruning_slack(d)
    eps_factor     at least 1/(1+eps)²: a box is skipped beyond this share of the reach
    blurred   whether the sites, queries or radii are inexact
    wild, depth   the tree's own
    """
    high, links, cuts, boxes, copies = tree
    k, per_pile, slack, eps_factor, blurred, wild, depth = rules
    owners, members, squares = np.empty(room, np.intp), np.empty(room, np.intp), np.empty(room)
    q, leaf, best = np.empty(len(dims)), np.empty(LEAF), np.zeros(k + WIDTH)
    far_nodes, far_squares = np.empty(depth + 1, np.uintp), np.empty(depth + 1)
    path, known = np.zeros(depth + 2, np.uintp), 0
    counting, kept = len(counts) > 0, 0
    for query in range(first, last):
        for axis in range(len(dims)):
            q[axis] = queries[axis, query]
        for i in range(k):
            best[i] = math.inf
        radius, blur, zoom = radii[query if len(radii) > 1 else 0], input_error_at(q) if blurred else 0.0, 1.0
        if wild or SAFE_MAGNITUDE < radius < math.inf:
            zoom = scale_for(blur + (min(radius, _span_of_nearest(links, cuts, boxes, q, k)) if k else radius))
        blur, ball = blur * zoom, (radius * zoom) * (radius * zoom)
        bound = box_bound = limit = reach(ball, blur, slack)
        # Follow the last query's first descent for as long as this one agrees: those loads need not wait in line.
        found, inside, waiting = kept, 0, 0
        while waiting < known:
            near, far, square = _fork(links, cuts, path[unsigned(waiting)], q, zoom)
            if near != path[unsigned(waiting + 1)]:
                break
            far_nodes[unsigned(waiting)], far_squares[unsigned(waiting)] = far, square
            waiting += 1
        far_nodes[waiting], far_squares[waiting] = path[waiting], 0.0
        known, waiting, first_descent = waiting, waiting + 1, not counting
        while waiting:
            waiting -= 1
            if far_squares[unsigned(waiting)] > box_bound:
                continue
            node = far_nodes[unsigned(waiting)]
            if _box_square(dims, boxes, node, q, zoom) > box_bound:
                first_descent = False
                continue
            if counting and reach(_corner_square(dims, boxes, node, q, zoom), blur, slack) < ball:
                inside += signed(links[node, STOP]) - signed(links[node, START])
                continue
            while links[node, CHILD]:
                node, far, square = _fork(links, cuts, node, q, zoom)
                far_nodes[unsigned(waiting)], far_squares[unsigned(waiting)] = far, square
                waiting += square <= box_bound
                path[unsigned(known + 1)] = node
                known += first_descent
            first_descent = False
            start, stop = signed(links[node, START]), signed(links[node, STOP])
            if stop - start > LEAF:
                leaf[0] = square = _box_square(dims, boxes, node, q, zoom)
                while start < stop and square <= bound:
                    wanted = min(signed(copies[start]), per_pile)
                    if found + wanted > room:
                        return query, owners[:kept], members[:kept]
                    for position in range(start, start + wanted):
                        members[found], squares[found] = position, square
                        found += 1
                        _admit(best, k, leaf, 1)
                    start += signed(copies[start])
                mask = 0
            else:
                lanes, real = _leaf_squares(dims, high, start, stop - start, q, zoom), (1 << (stop - start)) - 1
                mask = at_most(lanes, bound) & real
                if not mask:
                    continue
                store(leaf, lanes)
                if k == 1:
                    best[0] = min(best[0], least(lanes))
                elif k:
                    _admit(best, k, leaf, mask)
            if k:
                nearest = reach(best[0], blur, slack)
                bound, box_bound = min(limit, nearest), min(limit, nearest * eps_factor)  # lemma: eps_factor_is_safe
            if found + LEAF > room:
                return query, owners[:kept], members[:kept]
            mask &= at_most(load(leaf, 0, WIDTH, 0.0), bound)
            while mask:
                members[unsigned(found)], squares[unsigned(found)] = (
                    start + signed(first_lane(mask)),
                    leaf[first_lane(mask)],
                )
                found += 1
                mask &= mask - 1
        for i in range(kept, found):
            owners[kept], members[kept] = query, members[i]
            kept += squares[i] <= bound
        if counting:
            counts[query] = inside
    return last, owners[:kept], members[:kept]
