"""The kd-tree, as the compiled containment asks it: for the sites whose computed square is within a bound."""

from typing import NamedTuple

import numpy as np

from exactann.runtime.jit import inline, signed, unsigned
from exactann.search.kdtree.build import Tree


class Nearby(NamedTuple):
    high: np.ndarray
    labels: np.ndarray
    nodes: np.ndarray
    boxes: np.ndarray
    pending: np.ndarray
    gaps: np.ndarray

    @classmethod
    def of(cls, tree: Tree) -> "Nearby":
        arrays, room = tree.arrays, tree.arrays.depth + 2
        return cls(tree.sites.high, arrays.labels, arrays.nodes, arrays.boxes, np.empty(room, np.intp), np.empty(room))


@inline
def gather(tree: Nearby, centre: np.ndarray, bound: float, only_nearest: bool, found: np.ndarray) -> int:
    """Put those sites in `found`, or only the nearest of them, and return how many."""
    count, waiting = 0, 1
    tree.pending[0], tree.gaps[0] = 0, 0.0
    while waiting:
        waiting -= 1
        node = unsigned(tree.pending[waiting])
        if tree.gaps[waiting] > bound:
            continue
        near = signed(tree.nodes[node].child)
        if near:
            far = near + 1
            near_gap, far_gap = _gap(tree, near, centre), _gap(tree, far, centre)
            if far_gap < near_gap:
                near, far, near_gap, far_gap = far, near, far_gap, near_gap
            tree.pending[waiting], tree.gaps[waiting] = far, far_gap
            tree.pending[waiting + 1], tree.gaps[waiting + 1] = near, near_gap
            waiting += 2
            continue
        for position in range(tree.nodes[node].start, tree.nodes[node].start + tree.nodes[node].size):
            square = 0.0
            for axis in range(len(centre)):
                square += (tree.high[axis, position] - centre[axis]) ** 2
            if square <= bound:
                if only_nearest:
                    count, bound = 0, square
                found[count] = tree.labels[position]
                count += 1
    return count


@inline
def _gap(tree: Nearby, node: int, centre: np.ndarray) -> float:
    square = 0.0
    for axis in range(len(centre)):
        low, high = tree.boxes[unsigned(node), 0, axis], tree.boxes[unsigned(node), 1, axis]
        square += max(low - centre[axis], centre[axis] - high, 0.0) ** 2
    return square
