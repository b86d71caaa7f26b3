"""The k nearest to a query so far away that every site has the same estimate, such as a row of nodata.

Distances from such a query differ by less than their rounding error. So a probe here estimates a site's *excess*: how
much farther it is than a *centre*, which is a point near the nearest sites. `metrics/excess.py` bounds that difference
with no cancellation. A first traversal uses upper bounds, to find a limit that k sites certainly meet. A second uses
lower bounds, to propose every site that may meet it.
"""

import math
from typing import NamedTuple

import numpy as np

from exactann.metrics.excess import ExcessBounds, FarQuery, Interval, clamp, true_range
from exactann.points.cloud import Floats
from exactann.runtime.jit import compiled_methods, inline, kernel, outline, unsigned
from exactann.runtime.simd import Lanes, first_lanes, lesser, load, where
from exactann.search.kdtree.build import HIGH, LOW, TreeArrays
from exactann.search.kdtree.knn_single import (
    TOO_MANY,
    Proposals,
    Question,
    Wanted,
    add_pairs,
    find_nearest,
    new_candidates,
)
from exactann.search.kdtree.traverse import WORK_PER_CALL, Fork, copy_point

_NODE, _ESTIMATE = range(2)  # the places in `FarProbe.nearer`


@compiled_methods
class FarProbe(NamedTuple):
    excess: ExcessBounds
    query: FarQuery
    inexact_sites: bool
    from_above: bool  # whether the estimate of a site is an upper bound; that of a box is always a lower one
    nearer: np.ndarray  # the nearer child at the last fork, and its estimate

    @inline
    def least_estimate(self) -> float:
        return -math.inf

    @inline
    def pruning_threshold(self, estimate: float) -> float:
        return estimate

    @inline
    def to_box(self, tree: TreeArrays, node: int) -> float:
        """`fork` has estimated both children, and the traversal has already tested the farther one by that."""
        return self.nearer[_ESTIMATE] if self.nearer[_NODE] == node else -math.inf

    @inline
    def to_sites(self, tree: TreeArrays, start: int, size: int) -> Lanes:
        sites = tree.sites.high
        total = Interval(load(sites, 0, 0, 0.0), load(sites, 0, 0, 0.0))
        for axis in range(len(self.query.point)):
            highs = load(sites, axis * sites.shape[1] + start, size, 0.0)
            total = self.excess.add_site(total, self.query, axis, true_range(highs, highs, self.inexact_sites))
        return where(first_lanes(size), total.high if self.from_above else total.low, math.inf)

    @inline
    def fork(self, tree: TreeArrays, node: int) -> Fork:
        left = unsigned(tree.nodes[node].child)
        right = left + unsigned(1)
        to_left, to_right = _least_in_box(self, tree, left), _least_in_box(self, tree, right)
        fork = Fork(left, right, to_right) if to_left <= to_right else Fork(right, left, to_left)
        self.nearer[_NODE] = fork.nearer
        self.nearer[_ESTIMATE] = lesser(to_left, to_right)
        return fork


@outline
def _least_in_box(probe: FarProbe, tree: TreeArrays, node: int) -> float:
    """A lower bound on the excess of every site in the box."""
    total = Interval(0.0, 0.0)
    for axis in range(len(probe.query.point)):
        side = true_range(tree.boxes[node, LOW, axis], tree.boxes[node, HIGH, axis], probe.inexact_sites)
        total = probe.excess.add_box(total, probe.query, axis, side)
    return total.low


@inline
def _choose_centre(tree: TreeArrays, probe: FarProbe, k: int) -> None:
    """Descend greedily through nodes of at least k sites, and keep the centre at the nearest point of the box."""
    query, node = probe.query, unsigned(0)
    while True:
        for axis in range(len(query.point)):
            query.centre[axis] = clamp(query.point[axis], tree.boxes[node, LOW, axis], tree.boxes[node, HIGH, axis])
        probe.excess.prepare(query)
        if not tree.nodes[node].child:
            return
        nearer, farther, _ = probe.fork(tree, node)
        node = nearer if tree.nodes[nearer].size >= k else farther
        if tree.nodes[node].size < k:
            return


@kernel
def propose_far(
    dims: tuple,
    tree: TreeArrays,
    excess: ExcessBounds,
    queries: Floats,
    question: Question,
    out: Proposals,
    first: int,
    last: int,
) -> tuple[int, int]:
    """As `knn_single.propose`, but with no regard to the radius or to eps."""
    d = len(dims)
    query = FarQuery(np.empty(d), queries.rest.size > 0, np.empty(d), np.empty(1), np.empty(2 * d))
    candidates = new_candidates(tree, out.most_candidates)
    nearer = np.full(2, -1.0)
    k, copies, _ = question.wanted
    count = work = 0
    while first < last and work < WORK_PER_CALL and count + out.most_candidates <= len(out.site_positions):
        copy_point(dims, queries.high, first, query.point)
        bound, found = math.inf, 0
        for step in range(2):
            probe = FarProbe(excess, query, tree.sites.rest.size > 0, step == 0, nearer)
            if step == 0:
                _choose_centre(tree, probe, k)
            wanted = Wanted(k if step == 0 else len(candidates.positions), copies, 1.0)
            found, bound, seen = find_nearest(tree, probe, wanted, bound, math.inf, candidates)
            work += 16 * seen * d
        out.too_many[first] = found == TOO_MANY
        count = add_pairs(out, count, first, candidates, max(found, 0))
        first += 1
    return first, count
