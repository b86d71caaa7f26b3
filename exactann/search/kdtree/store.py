"""The sites of a kd-tree: their points, their numbering, and the trees that have been built over them.

The tree is built at once if its kernel is ready or the sites are very many, and otherwise when a search first needs it.
"""

import functools
import math
import sys
from typing import Any

import numpy as np

from exactann.metrics.base import Metric
from exactann.points.cloud import Cloud
from exactann.points.convert import unmasked
from exactann.points.frame import Frame
from exactann.points.pointset import Points
from exactann.runtime.jit import compiled_or_plain, loading_seconds
from exactann.search.kdtree.build import NO_MASK, Tree
from exactann.search.kdtree.intake import Intake
from exactann.search.sites import UNBROKEN, Numbering

# What it costs, for each coordinate, not to build at once.
_BUILD_SECONDS = 3e-6  # brute force for some hundred queries. This may repay loading the kernel, but not compiling it
_COPY_SECONDS = 1e-7  # a charge for the copy that a later build needs, so that a huge cloud is always built at once


class SiteStore:
    """Sites that never change. `update.ChangingSites` are those that do."""

    is_changing = False
    is_lopsided = False  # whether updates have left the tree in need of a build
    as_array: np.ndarray | None = None  # `KDTree.data`, once it has been asked for
    outermost: np.ndarray | None = None  # and the points that give `mins` and `maxes`
    quantized: Any = None  # what the scan has prepared, if it has answered in the tree's place
    intake: Intake | None = None  # for small calls
    _reframed: Tree | None = None

    def __init__(self, cloud: Cloud, numbering: Numbering = UNBROKEN) -> None:
        """It takes over the cloud, which must be in the order of its labels, and may reorder it, but only now."""
        self.count = self.live = n = len(cloud.labels)  # the labels given, and those whose points are not deleted
        seconds = min(_BUILD_SECONDS * cloud.high.size, loading_seconds()) + _COPY_SECONDS * cloud.high.size
        is_due = n and compiled_or_plain(
            ("build", cloud.d), seconds, lambda: _can_build(cloud.d), lambda: False, counts=False
        )
        self._hold(cloud, numbering, Tree.over(cloud) if is_due else None)

    def _hold(self, cloud: Cloud, numbering: Numbering, tree: Tree | None) -> None:
        self.cloud = cloud
        self.numbering = numbering
        self._tree = tree
        self.small_calls: dict[tuple[type, Any], Any] = {}  # those of small_calls.py, by their class and the caller's p

    # Points, labels and indices

    @property
    def n(self) -> int:
        """The number of indices given. It is also the index of a missing neighbour, whose label is `count`."""
        return self.count + self.numbering.skipped

    @property
    def d(self) -> int:
        return self.cloud.d

    def live_labels(self) -> np.ndarray:
        return np.arange(self.count)

    def live_indices(self) -> np.ndarray:
        return self.numbering.indices(self.live_labels())

    def are_live(self, labels: np.ndarray) -> np.ndarray:
        return labels >= 0

    def labels_of(self, indices: np.ndarray) -> np.ndarray:
        """Raise ValueError for an index that names no point."""
        if (unknown := indices[(indices < 0) | (indices >= self.n)]).size:
            raise ValueError(f"index {unknown[0]} is unknown: it must be at least 0, and under n = {self.n}")
        labels = self.numbering.labels(indices.astype(np.intp))
        if (gone := indices[~self.are_live(labels)]).size:
            raise ValueError(f"index {gone[0]} has been deleted")
        return labels

    def indices_of(self, labels: np.ndarray) -> np.ndarray:
        """For the labels in an answer, where a missing neighbour may have any that has not been given."""
        return self.numbering.indices(np.minimum(labels, self.count) if self.is_changing else labels)

    def mask_by_label(self, exclude: Any) -> np.ndarray:
        """A caller's `exclude`, or None, as `TreeArrays.excluded`."""
        if exclude is None:
            return NO_MASK
        mask = exclude if type(exclude) is np.ndarray else np.asarray(unmasked(exclude, "exclude"))
        if mask.shape != (self.n,) or (mask.size and mask.dtype != bool):
            raise ValueError(f"exclude must be a mask of n = {self.n} booleans; got {mask.dtype} of shape {mask.shape}")
        mask = self.numbering.by_label(mask)
        return mask if mask.size and mask.flags.carray else mask.astype(bool)

    def points(self, labels: np.ndarray) -> Points:
        cloud = self.cloud
        if cloud.source is not None:
            return cloud.source.take(labels)
        return Points(cloud.high.take(self._positions_of(labels), axis=1).T, cloud.frame.unit, cloud.frame.origin)

    def live_points(self) -> Points:
        """In order of label. They are not to be written to."""
        return self.points(self.live_labels()) if self.is_changing else self.cloud.points()

    def _positions_of(self, labels: np.ndarray) -> np.ndarray:
        return self._positions[labels]

    @functools.cached_property
    def _positions(self) -> np.ndarray:
        return self.cloud.positions()

    def positions_in_tree(self) -> np.ndarray:
        """By label, as uint32. Updates keep them right."""
        return self.tree.sites.positions().astype(np.uint32)

    def extremes(self, metric: Metric | None = None) -> Points:
        """A few of the points, among which each coordinate takes its least and its greatest value."""
        cloud = self.cloud
        if self.is_changing or not (metric is None or metric.keeps_coordinates):
            points = self.live_points()
            return points.take(np.concatenate([points.values.argmin(axis=0), points.values.argmax(axis=0)]))
        positions = []
        for column in cloud.high if len(cloud) else ():
            if cloud.is_exact:
                positions += [column.argmin(), column.argmax()]
            else:  # high parts may be out of order by a few ulps
                for end in (column.min(), column.max()):
                    with np.errstate(over="ignore"):
                        positions += np.flatnonzero(abs(column - end) <= 16 * np.spacing(abs(end) / 2)).tolist()
        return cloud.points(np.unique(np.array(positions, np.intp)))

    # Trees

    @property
    def tree(self) -> Tree:
        if self._tree is None:
            build = functools.partial(Tree.over, self.cloud.take(np.arange(len(self.cloud))))
            self._tree = compiled_or_plain(("build", self.d), math.inf, build, build)  # later trees are built at once
        return self._tree

    def tree_in(self, frame: Frame, metric: Metric) -> Tree:
        """A tree over the same points in another frame. The last one is kept."""
        tree = self._reframed
        if tree is None or tree.sites.frame != frame:
            cloud = metric.cloud_in(self.cloud.points(), frame)
            if overflows(cloud):
                return self.tree
            tree = self._reframed = Tree.over(cloud)
        return tree

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_reframed": None, "small_calls": {}, "intake": None, "as_array": None, "quantized": None}


@functools.cache
def _can_build(d: int) -> bool:
    """Get the kernel on a point of no importance, since a build that is abandoned leaves its cloud in disorder."""
    return bool(Tree.over(Cloud.of(Points(np.zeros((1, d))))))


def overflows(cloud: Cloud) -> bool:
    """Whether a point may be beyond the doubles in this frame. A query can be, but no bound allows for such a site."""
    return not cloud.is_exact and bool((np.abs(cloud.high) == sys.float_info.max).any())
