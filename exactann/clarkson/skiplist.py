"""The levels of sites and their neighbour lists, in arrays that no walk can leave."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from exactann.points.ragged import Ragged

_LISTS_AT_ONCE = 1 << 16  # while they are checked


@dataclass(frozen=True)
class SkipList:
    """Point s is on each level j < heights[s], with the list lists.row(nodes[s] + j). Walks begin at `entry`."""

    heights: np.ndarray
    nodes: np.ndarray
    lists: Ragged
    entry: int

    @classmethod
    def of(cls, heights: np.ndarray, parts: list[tuple[np.ndarray, Ragged]]) -> "SkipList":
        """From parts that each hold some nodes and their lists."""
        sizes = np.zeros(1 + heights.sum(), np.intp)
        for nodes, part in parts:
            sizes[1 + nodes] = part.sizes
        lists = Ragged(np.cumsum(sizes), np.empty(sizes.sum(), np.uint32))
        for nodes, part in parts:
            lists.indices[lists.cells_of(nodes)] = part.indices
        return cls.checked(heights, lists.starts, lists.indices)

    @classmethod
    def checked(cls, heights: Any, starts: Any, members: Any) -> "SkipList":
        """From arrays of any origin."""
        if not all(
            isinstance(x, np.ndarray) and x.ndim == 1 and x.dtype.kind in "iu" for x in (heights, starts, members)
        ):
            raise ValueError("the lists must be arrays of integers")
        if not _within(heights, len(starts)) or len(starts) != heights.sum() + 1:
            raise ValueError("the lists do not match the levels")
        heights, starts = heights.astype(np.intp), starts.astype(np.intp)
        sizes = np.diff(starts)
        if not _within(starts, len(members) + 1) or starts[0] != 0 or starts[-1] != len(members) or (sizes < 0).any():
            raise ValueError("the lists do not match their starts")
        nodes = np.cumsum(heights) - heights
        levels = np.arange(len(sizes)) - np.repeat(nodes, heights)
        for first in range(0, len(sizes), _LISTS_AT_ONCE):
            last = min(first + _LISTS_AT_ONCE, len(sizes))
            named, on = members[starts[first] : starts[last]], np.repeat(levels[first:last], sizes[first:last])
            if not _within(named, len(heights)) or (heights[named] <= on).any():
                raise ValueError("a list names a point that is not on its level")
        lists = Ragged(starts, np.require(members, np.uint32, ["C", "W"]))
        return cls(heights, nodes, lists, int(heights.argmax()) if len(heights) else 0)


def _within(values: np.ndarray, limit: int) -> bool:
    return not len(values) or bool(values.min() >= 0 and values.max() < limit)
