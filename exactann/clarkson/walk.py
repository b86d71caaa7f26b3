"""The walk over a skip list of neighbour lists. It moves to a list's nearest site while that is a strict improvement.

The compiled walk takes the steps of the exact one, or says that it is unsure and leaves that query to it.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import pruning_slack
from exactann.arithmetic.errorfree import UNSURE
from exactann.arithmetic.numbers import round_down, round_up
from exactann.arithmetic.pruning import input_error_at, reach
from exactann.clarkson.formulas import gain, ratio_above, ratio_below, squared_ratio
from exactann.metrics.squares import PARTS, Floats, side_by_expansion
from exactann.points.cloud import Cloud
from exactann.predicates.formulas import Vector, squared_distance
from exactann.runtime.jit import axes, inline, kernel, signed, unsigned

_LARGEST_STEP = 2**40  # up to here, FLOOR outweighs a square's underflow even after it is multiplied by the ratio


class Scan(NamedTuple):
    """The walk tested so many sites on the list of `site`, and moved to one; or, with None, went down or stopped."""

    level: int
    site: int
    tested: int
    move: int | None


@dataclass(frozen=True)
class SkipList:
    """Point s is on each level j < heights[s], with the list members[starts[i]:starts[i + 1]], i = nodes[s] + j."""

    heights: np.ndarray
    nodes: np.ndarray
    starts: np.ndarray
    members: np.ndarray
    entry: int

    @classmethod
    def of(cls, heights: np.ndarray, lists: list[list[int]]) -> "SkipList":
        """From the lists in the order of (point, level)."""
        starts = np.cumsum([0, *map(len, lists)])
        return cls.checked(heights, starts, np.fromiter(chain.from_iterable(lists), np.uint32))

    @classmethod
    def checked(cls, heights: Any, starts: Any, members: Any) -> "SkipList":
        """From arrays of any origin. No walk over the result can leave them."""
        arrays = heights, starts, members
        if not all(isinstance(x, np.ndarray) and x.ndim == 1 and x.dtype.kind in "iu" for x in arrays):
            raise ValueError("the lists must be arrays of integers")
        heights, starts, members = (x.astype(np.intp) for x in arrays)
        sizes = np.diff(starts)
        if (
            not _within(heights, len(starts))
            or len(starts) != heights.sum() + 1
            or not _within(starts, len(members) + 1)
        ):
            raise ValueError("the lists do not match the levels")
        if starts[0] != 0 or starts[-1] != len(members) or (sizes < 0).any():
            raise ValueError("the lists do not match their starts")
        nodes = np.cumsum(heights) - heights
        levels = np.repeat(np.arange(len(sizes)) - np.repeat(nodes, heights), sizes)
        if not _within(members, len(heights)) or (heights[members] <= levels).any():
            raise ValueError("a list names a point that is not on its level")
        return cls(heights, nodes, starts, members.astype(np.uint32), int(heights.argmax()) if len(heights) else 0)

    def list_of(self, s: int, level: int = 0) -> list[int]:
        node = self.nodes[s] + level
        return self.members[self.starts[node] : self.starts[node + 1]].tolist()

    def scans(self, point: Callable[[int], Vector], q: Vector, step: mpq) -> Iterator[Scan]:
        """The walk in rationals. Among a list's nearest sites, it takes the first."""
        s = self.entry
        for level in reversed(range(self.heights[s])):
            while True:
                members = self.list_of(s, level)
                t = min(members, key=lambda t: squared_distance(q, point(t)), default=s)
                moves = gain(q, point(s), point(t), step) > 0
                yield Scan(level, s, len(members), t if moves else None)
                if not moves:
                    break
                s = t

    def ends(self, sites: Cloud, queries: Cloud, first: int, last: int, step: mpq) -> np.ndarray:
        """Where the walk ends for each query in the range, or −1 where floats cannot tell."""
        if step > _LARGEST_STEP:
            return np.full(last - first, -1)
        ratio = squared_ratio(step)
        ratios = (round_up(ratio_above(ratio)), round_down(ratio_below(ratio))) if step else (1.0, 1.0)
        blur = 0.0 if sites.is_exact and queries.is_exact else round_up(ratio_above(1 + step))
        rules = (*ratios, blur, pruning_slack(sites.d), self.entry, int(self.heights[self.entry]))
        lists = self.nodes, self.starts, self.members
        return _descend(axes(sites.d), sites.floats, queries.floats, lists, rules, first, last)


def _within(values: np.ndarray, limit: int) -> bool:
    return bool(((values >= 0) & (values < limit)).all())


@inline
def _square(dimension: Any, high: np.ndarray, s: int, q: np.ndarray) -> float:
    total = 0.0
    for axis in range(len(dimension)):
        gap = high[axis, unsigned(s)] - q[axis]
        total += gap * gap
    return total


@kernel
def _descend(
    dimension: Any,
    sites: Floats,
    queries: Floats,
    lists: tuple[np.ndarray, np.ndarray, np.ndarray],
    rules: tuple[float, float, float, float, int, int],
    first: int,
    last: int,
) -> np.ndarray:
    """A distance that is multiplied by 1 + step has its blur multiplied too, so `blur_factor` is that, or 0."""
    (nodes, starts, members), (above, below, blur_factor, slack, entry, height) = lists, rules
    high, ends, q, parts = sites[0], np.empty(last - first, np.intp), np.empty(len(dimension)), np.empty(PARTS)
    for i in range(first, last):
        for axis in range(len(dimension)):
            q[axis] = queries[0][axis, i]
        blur = input_error_at(q) * blur_factor if blur_factor else 0.0
        s, level, here = entry, height - 1, _square(dimension, high, entry, q)
        while level >= 0 and s >= 0:
            begin, end = starts[nodes[s] + level], starts[nodes[s] + level + 1]
            t, least, second = -1, math.inf, math.inf
            for k in range(begin, end):
                square = _square(dimension, high, members[unsigned(k)], q)
                t = members[unsigned(k)] if square < least else t
                least, second = min(least, square), min(second, max(least, square))
            if begin == end or least * below > reach(here, blur, slack):
                level -= 1
                continue
            limit, sure = reach(least, blur, slack), True
            if not second > limit:  # others may be as near
                t = -1
                for k in range(begin, end):
                    other = signed(members[k])
                    if not _square(dimension, high, other, q) > limit:
                        side = -1 if t < 0 else side_by_expansion(sites, queries, i, other, t, parts)
                        t, sure = other if side < 0 else t, sure and side != UNSURE
            there = _square(dimension, high, t, q)
            side = -1 if here > reach(there * above, blur, slack) else UNSURE
            if side == UNSURE and above == 1:
                side = side_by_expansion(sites, queries, i, t, s, parts)
            if side == UNSURE or not sure:
                s = -1
            elif side < 0:
                s, here = t, there
            else:
                level -= 1
        ends[i - first] = s
    return ends
