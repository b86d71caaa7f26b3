"""A few points a call, answered with one step into machine code.

For one query, checking the input, making a cloud and starting threads would cost many times as much as the search. A
small call does none of that. An `Intake` reads the points, and then one thin kernel places them in the tree's frame,
runs the very kernels that answer a batch, and turns labels into indices. See `runtime/direct.py` for how it calls them.

A small call gives None wherever a filter is unsure, the input is bad, or there is too much work. The points are then
treated as a batch, which gives the same answer.

This module holds what the two kinds share. `small_nearest.py` finds the k nearest, and `small_balls.py` finds balls.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from exactann.arithmetic.double_double import DoubleDouble
from exactann.arithmetic.unsure import is_unsure_value
from exactann.metrics import ranking
from exactann.metrics.base import CompiledSpatialMetric, Embedding, Metric
from exactann.metrics.lists import Lists, fill_lists
from exactann.metrics.radii import Radii
from exactann.metrics.ranking import PairArrays
from exactann.points.cloud import NO_REST, Floats
from exactann.points.pointset import WHOLE_DOUBLES
from exactann.runtime.direct import Linked, linked, run, unlinked, viewed
from exactann.runtime.jit import any_axes, axes, compiled_or_plain, inline, unsigned
from exactann.search.kdtree.build import TreeArrays
from exactann.search.kdtree.intake import MOST_QUERIES, NO_CHART, Reading, place
from exactann.search.kdtree.store import SiteStore

GIVEN_UP, NEEDS_RANKING = -1, -2  # what a kernel gives in place of a count
ROWS = np.arange(MOST_QUERIES, dtype=np.uint32)  # query i writes row i of the answer
UNKNOWN_LENGTH = DoubleDouble(math.nan, 0.0, 0.0)  # of a `Reach` whose length the kernel is to find

# Empty arrays. Each stands for an argument that is not needed, or shows Numba the type of one that is.
VECTOR, MATRIX, INDICES = np.empty(0), np.empty((0, 0)), np.empty(0, np.intp)
NO_POINTS = Floats(MATRIX, NO_REST)

_SECONDS_IN_RATIONALS = 1e-3  # about what a batch takes to rank a few pairs with no compiled code
_FLOATS = (float, np.float64, np.float32)
_EXACT_RADII = (int, np.int64, Fraction, Decimal, str)  # none of them can change

# Numba takes longer to find the types of a tree than to build a small one. So kernels are kept by `SmallCall.types`.
_kernels: dict[tuple, Any] = {}


class Searched(NamedTuple):
    """What is the same for most calls on one tree."""

    dims: tuple
    tree: TreeArrays
    metric: CompiledSpatialMetric
    inexact: bool  # whether the sites are
    kept: np.ndarray  # this and the next are the sites' `Numbering`
    skipped: int
    embedding: Embedding
    planes: int
    columns: int  # of the caller's points


class Links(NamedTuple):
    """The kernels that a call runs. Most need none of `metrics/ranking.py`, so each waits until it repays compiling."""

    place: Linked
    search: Linked
    measure: Linked
    compare_lengths: Linked
    fill_lists: Linked
    can_compare: bool  # whether `measure` and `compare_lengths` are linked
    can_rank: bool  # and `fill_lists`
    dims: np.ndarray  # as `measure` takes them


class Reach(NamedTuple):
    """A caller's radius, or one for each query."""

    radius: float  # rounded up
    radii: np.ndarray  # empty if there is one for all
    length: DoubleDouble  # in the cloud, of a radius that is not a double; otherwise NaN, and the kernel finds it


UNBOUNDED = Reach(math.inf, VECTOR, UNKNOWN_LENGTH)


def writable(example: Any) -> Any:
    """An example of the types that all trees share. The arrays of one that joblib or Dask has loaded are read-only."""
    if isinstance(example, tuple):
        return tuple.__new__(type(example), map(writable, example))
    is_read_only = isinstance(example, np.ndarray) and not example.flags.writeable
    return np.empty((0,) * example.ndim, example.dtype) if is_read_only else example


class SmallCall(ABC):
    """What every call on one tree, under one metric, needs."""

    def __init__(self, metric: Metric, sites: SiteStore) -> None:
        (cloud, tree), (kept, skipped) = sites.tree, sites.numbering
        compiled: Any = metric.compiled(cloud, cloud)
        embedding, columns = metric.embedding(cloud), cloud.d if cloud.source is None else cloud.source.d
        self.metric, self.cloud = metric, cloud
        self.last_reach: tuple[Any, Reach] = None, UNBOUNDED
        self.searched = Searched(
            dims=axes(cloud.d),
            tree=tree,
            metric=compiled,
            inexact=not cloud.is_exact,
            kept=np.ascontiguousarray(kept, np.intp),
            skipped=skipped,
            embedding=embedding,
            planes=1 + len(cloud.rest),
            columns=columns,
        )
        self.types = type(self), place, cloud.d, type(embedding), type(compiled), *map(type, compiled)
        self._link(can_compare=False, can_rank=False)

    @abstractmethod
    def answer(self, sites: SiteStore, reading: Reading, question: Any) -> Any:
        """The answer, or None."""

    @abstractmethod
    def _linked_search(self) -> Linked: ...

    @abstractmethod
    def _direct_kernel(self, links: Links) -> Callable[[tuple], int]: ...

    def _link(self, can_compare: bool, can_rank: bool) -> None:
        key = self.types, can_compare, can_rank
        if key not in _kernels:
            metric, dims, signs = self.searched.metric, any_axes(self.cloud.d), np.empty(0, np.int8)
            pairs = PairArrays(NO_POINTS, NO_POINTS, ROWS, INDICES, INDICES, MATRIX)
            comparing, ordering = linked if can_compare else unlinked, linked if can_rank else unlinked
            links = Links(
                linked(place, self.searched.embedding, NO_CHART, MATRIX, NO_REST),
                self._linked_search(),
                comparing(ranking.measure, dims, metric, pairs),
                comparing(ranking.compare_lengths, metric, pairs, NO_POINTS, INDICES, signs),
                ordering(fill_lists, dims, metric, VECTOR, pairs, INDICES, False, Lists(ROWS, VECTOR)),
                can_compare,
                can_rank,
                dims,
            )
            _kernels[key] = self._direct_kernel(links), links
        self.kernel, self.links = _kernels[key]

    def _links_ranking(self, can_rank: bool) -> bool:
        """Link the kernels that a call has lacked, and tell whether that repays compiling them."""

        def link() -> bool:
            self._link(True, can_rank or self.links.can_rank)
            return True

        return compiled_or_plain(("small ranking", self.types), _SECONDS_IN_RATIONALS, link, lambda: False)

    def _without(self, sites: SiteStore, exclude: Any) -> Searched:
        return self.searched._replace(tree=self.searched.tree._replace(excluded=sites.mask_by_label(exclude)))

    def _reach(self, radius: Any) -> tuple | None:
        """One radius, as a `Reach`."""
        if type(radius) in _FLOATS or (type(radius) is int and 0 <= radius <= WHOLE_DOUBLES):
            return float(radius), VECTOR, UNKNOWN_LENGTH
        if type(radius) not in _EXACT_RADII:
            return None
        last = self.last_reach
        if last[0] is not radius:
            try:
                radii = Radii.of(radius, metric_name=self.metric.name)
            except ValueError:
                return None
            rounded = radii.rounded_up().item()
            if rounded == math.inf:
                return None
            high, rest = self.metric.lengths(radii.column, self.cloud).floats
            length = DoubleDouble(high.item(), *(rest.ravel().tolist() or (0.0, 0.0)))
            last = self.last_reach = radius, Reach(rounded, VECTOR, length)
        return last[1]


@inline
def length_of(searched: Searched, reach: Reach, i: int) -> DoubleDouble:
    """The radius of a query, in the cloud. Its error is infinite if it is bad, or is left to a batch."""
    if not is_unsure_value(reach.length.high):
        return reach.length
    radius = reach.radii[i] if len(reach.radii) else reach.radius
    return searched.embedding.length(radius) if 0 <= radius < math.inf else DoubleDouble(0.0, 0.0, math.inf)


@inline
def index_of(searched: Searched, label: int) -> int:
    return searched.kept[unsigned(label)] if label < len(searched.kept) else label + searched.skipped


@inline
def compare_with_radii(
    links: Links, searched: Searched, pairs: PairArrays, lengths: Floats, which: np.ndarray, signs: np.ndarray
) -> None:
    """The sign of each pair's distance minus the length at the position which[i], or UNSURE."""
    run(links.measure, (links.dims, searched.metric, pairs))
    run(links.compare_lengths, (searched.metric, pairs, lengths, which, viewed(signs, (len(pairs.site_positions),))))
