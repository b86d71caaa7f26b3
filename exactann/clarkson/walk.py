"""The walk over a skip list of neighbour lists. It moves to a list's nearest site while that is a strict improvement.

Among equally near sites it takes the least index. The compiled walk takes the steps of the exact one, or says that it
is unsure and leaves that query to it.
"""

import functools
import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import input_error_at, point_square, pruning_slack, pruning_threshold
from exactann.arithmetic.errorfree import UNSURE
from exactann.arithmetic.numbers import binary_exponent, round_down, round_up
from exactann.clarkson.formulas import gain, matters_between, ratio_above, ratio_below, squared_ratio
from exactann.clarkson.skiplist import SkipList
from exactann.metrics.euclidean import compare_squares
from exactann.points.cloud import Cloud, Floats
from exactann.points.ragged import Ragged
from exactann.predicates.formulas import Vector, squared_distance
from exactann.runtime.jit import axes, inline, kernel, signed, unsigned

# A list for each slice of heights, so that a step of the walk reads no more sites however great the spread is.
#
# A site t can be an improvement only while |q − s|² is within a fixed ratio of |t − s|². So once a list is sorted by
# length, those of its sites that matter for 2^e ≤ |q − s|² < 2^(e+1) are one run of it. The walk's moves are unchanged.


class SliceLists(NamedTuple):
    """List i has the slices starts[i]:starts[i + 1], for e = lowest[i] and up. At other heights no site matters."""

    by_length: np.ndarray
    """The members of all the lists, with each list's nearest first."""
    lowest: np.ndarray
    starts: np.ndarray
    runs: np.ndarray
    """(slices, 2): where each begins and ends in `by_length`."""

    @classmethod
    def of(cls, lists: Ragged, list_sites: Iterable[int], point: Callable[[int], Vector], step: mpq) -> "SliceLists":
        """`list_sites` names each list's site, and `point` gives any site in the unit of the heights."""
        by_length, lowest, starts, runs = list[int](), [], [0], []
        for s, members in zip(list_sites, lists.rows(), strict=True):
            ranked = sorted((squared_distance(point(s), point(t)), t) for t in members.tolist() if t != s)
            spans = [matters_between(square, step) for square, _ in ranked]
            bottoms, tops = [bottom for bottom, _ in spans], [top for _, top in spans]
            exponents = range(binary_exponent(bottoms[0]), binary_exponent(tops[-1]) + 1) if spans else range(0)
            for e in exponents:
                run = bisect_right(tops, mpq(2) ** e), bisect_left(bottoms, mpq(2) ** (e + 1))
                runs.append([len(by_length) + end for end in run])
            by_length += [t for _, t in ranked] + [s] * (len(members) - len(ranked))
            lowest.append(exponents.start)
            starts.append(len(runs))
        return cls(
            np.array(by_length, np.uint32),
            np.array(lowest, np.intp),
            np.array(starts, np.intp),
            np.array(runs, np.intp).reshape(-1, 2),
        )


def run_of(slices: SliceLists, node: int, exponent: int) -> tuple[int, int]:
    """Where in `by_length` a list's slice for 2^exponent ≤ |q − s|² < 2^(exponent + 1) begins and ends."""
    place = slices.starts[node] + exponent - slices.lowest[node]
    if slices.starts[node] <= place < slices.starts[node + 1]:
        return slices.runs[place, 0], slices.runs[place, 1]
    return 0, 0


# The walk over a skip list of neighbour lists. It moves to a list's nearest site while that is a strict improvement.

_LARGEST_STEP = 2**40  # up to here, FLOOR outweighs a square's underflow even after it is multiplied by the ratio

_run_of = inline(run_of)


class Scan(NamedTuple):
    """One step of a walk's trace: on `level`, it tested so many sites on the list of `site`.

    `move` is the one that it moved to; or None, if it went down a level or stopped.

    Examples
    --------
    >>> import exactann as ea
    >>> ea.DelaunayWalk([[0], [1]]).trace([1]).steps
    (Scan(level=0, site=0, tested=1, move=1), Scan(level=0, site=1, tested=1, move=None))
    """

    level: int
    site: int
    tested: int
    move: int | None


class _Graph(NamedTuple):
    nodes: np.ndarray
    starts: np.ndarray
    members: np.ndarray
    slices: SliceLists  # empty if each list is read whole
    entry: int
    top_level: int


class _Bounds(NamedTuple):
    ratio_above: float  # these two bracket (1 + step)²
    ratio_below: float
    input_error_factor: float  # 1 + step, by which a distance's input error is multiplied too; 0 for exact input
    slack: float


class Walk:
    """Over these sites and their lists. If `sliced`, each step reads only the slice of a list that its query is in."""

    def __init__(self, sites: Cloud, graph: SkipList, step: mpq, sliced: bool) -> None:
        self.sites, self.graph, self.step, self.sliced = sites, graph, step, sliced
        lists = graph.lists if sliced else Ragged.of([])
        list_sites = np.repeat(np.arange(len(sites)), graph.heights).tolist() if sliced else []
        in_units = functools.cache(lambda s: [x / sites.frame.unit for x in sites.point(s)])
        self.slices = SliceLists.of(lists, list_sites, in_units, step)

    def scans(self, q: Vector) -> Iterator[Scan]:
        """The walk in rationals."""
        s, point = self.graph.entry, functools.cache(self.sites.point)
        for level in reversed(range(self.graph.heights[s])):
            while True:
                members = self._to_test(self.graph.nodes[s] + level, squared_distance(q, point(s)))
                t = min(members, key=lambda t: (squared_distance(q, point(t)), t), default=s)
                moves = gain(q, point(s), point(t), self.step) > 0
                yield Scan(level, s, len(members), t if moves else None)
                if not moves:
                    break
                s = t

    def ends(self, queries: Cloud, first: int, last: int) -> np.ndarray:
        """Where the walk ends for each query in the range."""
        ends = np.full(last - first, -1)
        if self.step <= _LARGEST_STEP:
            graph, sites = self._compiled_graph(), self.sites
            _descend(axes(sites.d), sites.floats, queries.floats, graph, self._bounds(queries), first, ends)
        for i in np.flatnonzero(ends < 0).tolist():
            *_, final = self.scans(queries.point(first + i))
            ends[i] = final.site
        return ends

    def _to_test(self, node: int, height: mpq) -> list[int]:
        if not self.sliced:
            return self.graph.lists.row(node).tolist()
        begin, end = run_of(self.slices, node, binary_exponent(height / self.sites.frame.unit**2)) if height else (0, 0)
        return self.slices.by_length[begin:end].tolist()

    def _compiled_graph(self) -> _Graph:
        graph = self.graph
        members = self.slices.by_length if self.sliced else graph.lists.indices
        top_level = int(graph.heights[graph.entry]) - 1
        return _Graph(graph.nodes, graph.lists.starts, members, self.slices, graph.entry, top_level)

    def _bounds(self, queries: Cloud) -> _Bounds:
        ratio, exact = squared_ratio(self.step), self.sites.is_exact and queries.is_exact
        return _Bounds(
            ratio_above=round_up(ratio_above(ratio)) if self.step else 1.0,
            ratio_below=round_down(ratio_below(ratio)) if self.step else 1.0,
            input_error_factor=0.0 if exact else round_up(ratio_above(1 + self.step)),
            slack=pruning_slack(self.sites.d),
        )


@inline
def _run(graph: _Graph, node: int, here: float, input_error: float, slack: float) -> tuple[int, int]:
    """The members to test: the query's slice, if it is certain which that is, and otherwise the whole list."""
    if len(graph.slices.lowest):
        exponent = math.frexp(here)[1] - 1
        bottom = math.ldexp(1.0, exponent)
        if here > pruning_threshold(bottom, input_error, slack) and math.inf > 2 * bottom > pruning_threshold(
            here, input_error, slack
        ):
            return _run_of(graph.slices, node, exponent)  # lemma: threshold_is_safe
    return graph.starts[node], graph.starts[node + 1]


@kernel
def _descend(
    dimension: Any, sites: Floats, queries: Floats, graph: _Graph, bounds: _Bounds, first: int, ends: np.ndarray
) -> None:
    """Set where the walk ends for each query from `first` on, or −1 where floats cannot tell."""
    d, rows, members, slack = len(dimension), sites[0].T, graph.members, bounds.slack
    q = np.empty(d)
    for i in range(first, first + len(ends)):
        for axis in range(d):
            q[axis] = queries[0][axis, i]
        input_error = input_error_at(q) * bounds.input_error_factor if bounds.input_error_factor else 0.0
        s, level = graph.entry, graph.top_level
        here = point_square(d, rows, s, q)
        while level >= 0 and s >= 0:
            begin, end = _run(graph, graph.nodes[s] + level, here, input_error, slack)
            t, least, second = -1, math.inf, math.inf
            for k in range(begin, end):
                square = point_square(d, rows, members[unsigned(k)], q)
                t = members[unsigned(k)] if square < least else t
                second = min(second, max(least, square))
                least = min(least, square)
            if begin == end or least * bounds.ratio_below > pruning_threshold(here, input_error, slack):
                level -= 1
                continue
            limit, sure = pruning_threshold(least, input_error, slack), True
            if not second > limit:  # others may be as near
                t = -1
                for k in range(begin, end):
                    other = signed(members[k])
                    if not point_square(d, rows, other, q) > limit:
                        side = -1 if t < 0 else compare_squares(sites, queries, i, other, t)
                        sure &= side != UNSURE
                        t = other if side < 0 or (side == 0 and other < t) else t
            there = point_square(d, rows, t, q)
            side = -1 if here > pruning_threshold(there * bounds.ratio_above, input_error, slack) else UNSURE
            if side == UNSURE and bounds.ratio_above == 1:
                side = compare_squares(sites, queries, i, t, s)
            if side == UNSURE or not sure:
                s = -1
            elif side < 0:
                s, here = t, there
            else:
                level -= 1
        ends[i - first] = s
