"""Insertion and deletion. Small updates change a copy of the tree in place; large ones build a new tree.

`inserted` and `deleted` give the sites that result, which may be the same object. They leave any other as they last saw
it, whole, so an interrupted update has been made for some of its points and not for the rest.
"""

import math
from dataclasses import dataclass

import numpy as np

from exactann.metrics.metric import Metric
from exactann.points.cloud import NO_REST, Cloud, Floats
from exactann.points.frame import IDENTITY, SAFE_MAGNITUDE, Frame
from exactann.points.mixed import MixedPoints, joined
from exactann.points.pointset import Points
from exactann.runtime.jit import any_axes, axes, entry_point
from exactann.runtime.patience import repays_compiling
from exactann.search.kdtree import edits
from exactann.search.kdtree.build import LEAF, NO_MASK, NODE, Tree, TreeArrays
from exactann.search.kdtree.edits import DELETED, LABELS, LIVE, NODES, NOTHING, POSITIONS, WHOLE_TREE, Extent, Ledger
from exactann.search.kdtree.numbering import present
from exactann.search.kdtree.sites import Sites, overflows

_MOST_POINTS = 2**29  # with its room to grow, a tree of so many still has 32-bit positions
_SPARE_DEPTH = 128  # more than any one build reaches
_SPARE_LEAVES = 4
_QUERIES_PER_POINT = 4  # so many since the last update make the cost of a build slight
_NO_LABELS = np.empty(0, np.uint32)


def inserted(sites: Sites, points: Points, metric: Metric) -> Sites:
    while len(points):
        if len(points) > sites.live or not _repays_editing(sites) or sites.is_lopsided:
            return rebuilt(sites, metric, adding=points)
        new = metric.cloud(points, sites.cloud)
        if overflows(new):
            return rebuilt(sites, metric, adding=points)
        if not (isinstance(sites, ChangingSites) and sites.can_take(new)):
            sites = ChangingSites(sites, metric, new)
        points = points.take(slice(sites.insert(points, new), None))
    return sites


def deleted(sites: Sites, labels: np.ndarray, metric: Metric) -> Sites:
    """The labels must be distinct, and of points that are there. Once a quarter are gone, their memory is freed."""
    if len(labels) and 4 * (sites.live - len(labels)) >= 3 * sites.count and _repays_editing(sites):
        sites = sites if isinstance(sites, ChangingSites) else ChangingSites(sites, metric, None)
        labels = sites.delete(labels)
    return rebuilt(sites, metric, without=labels) if len(labels) else sites


def rebuilt(sites: Sites, metric: Metric, adding: Points | None = None, without: np.ndarray | None = None) -> Sites:
    """Sites that never change, in a frame of their own, with no gap among their labels.

    An absent row of `adding` takes an index, as if it were added and then deleted.
    """
    labels, count = sites.live_labels(), sites.count
    if without is not None:
        labels = np.delete(labels, np.searchsorted(labels, without))
    points = sites.points(labels)
    if adding is not None:
        points = joined(points, present(adding)[0])
        labels, count = np.append(labels, count + np.flatnonzero(~adding.absent)), count + len(adding)
    return Sites(metric.cloud(points), sites.numbering.keeping(labels, count))


def _repays_editing(sites: Sites) -> bool:
    rebuild_seconds = 2e-4 + 2e-7 * sites.live
    return sites.live < _MOST_POINTS and repays_compiling(("update", sites.cloud.d), rebuild_seconds)


@dataclass(slots=True)
class _SparseCloud(Cloud):
    """A cloud in which some positions are not in use."""

    known_positions: np.ndarray

    def positions(self) -> np.ndarray:
        return self.known_positions.astype(np.intp)


class ChangingSites(Sites):
    """A tree that is changed in place, within arrays of a fixed size. Whoever uses it must hold its owner's lock."""

    is_changing = True

    def __init__(self, old: Sites, metric: Metric, new: Cloud | None) -> None:
        """A copy of some sites, with no garbage. Given `new` points, it has room for such as them."""
        source, may_grow = old.tree.arrays, new is not None
        extent = Extent(*edits.survey(source, 0, may_grow, _NO_LABELS))
        nodes, positions, labels = extent.nodes, extent.positions, old.count
        if new is not None:
            nodes += nodes + 2 * _SPARE_LEAVES
            positions += positions + 2 * LEAF * _SPARE_LEAVES
            labels += labels + len(new) + LEAF
        self.dims = axes(old.cloud.d)
        self.arrays = _blank_tree(source, new, nodes, positions, extent.depth + _SPARE_DEPTH)
        self.ledger = Ledger(
            positions=np.full(labels, DELETED, np.uint32),
            stops=np.empty(nodes, np.uint32),
            built_sizes=np.empty(nodes, np.uint32),
            counts=np.array([old.count, old.live, 1, 0]),
            path=np.empty(self.arrays.depth + 1, np.intp),
        )
        built_sizes = old.ledger.built_sizes if isinstance(old, ChangingSites) else source.nodes["size"].copy()
        edits.graft(any_axes(len(self.dims)), source, built_sizes, self.arrays, self.ledger, 0, may_grow)

        self.exact_points = None  # by label; needed unless the high parts are the points themselves
        if old.cloud.source is not None or (new is not None and not (new.is_exact and metric.keeps_coordinates)):
            live = old.live_labels()
            points = old.points(live)
            self.exact_points = MixedPoints.blank(labels, points)
            self.exact_points.put(live, points)
        frame = old.cloud.frame
        cloud = _SparseCloud(frame, *self.arrays.sites, self.arrays.labels, self.exact_points, self.ledger.positions)
        self._hold(cloud, old.numbering, Tree(cloud, self.arrays))
        self.is_full = not may_grow
        self.takes_doubles = may_grow and self.exact_points is None and frame == IDENTITY
        self.queries_since_update: float = 0
        if may_grow:
            example = Floats(self.arrays.sites.high, NO_REST)
            self._insert_points = entry_point(edits.insert_points, self.dims, self.arrays, self.ledger, example, 0)

    @property
    def count(self) -> int:  # type: ignore[override]
        return self.ledger.counts.item(LABELS)

    @property
    def live(self) -> int:  # type: ignore[override]
        return self.ledger.counts.item(LIVE)

    def live_labels(self) -> np.ndarray:
        return np.flatnonzero(self.ledger.positions != DELETED)

    def are_live(self, labels: np.ndarray) -> np.ndarray:
        return (labels >= 0) & (self.ledger.positions.take(labels, mode="clip") != DELETED)

    def _positions_of(self, labels: np.ndarray) -> np.ndarray:
        return self.ledger.positions[labels]

    def tree_for(self, metric: Metric, job: str, queries: int) -> Tree:
        return self.tree

    def tree_in(self, frame: Frame, metric: Metric) -> Tree:
        """Another frame would only save time, and the next update would undo that."""
        return self.tree

    def repays_rebuilding(self, queries: float) -> bool:
        """Count some queries. A new tree is a little faster, and threads can search it side by side."""
        self.queries_since_update += queries
        return self.queries_since_update > _QUERIES_PER_POINT * self.live

    def can_take(self, new: Cloud) -> bool:
        has_room = not self.is_full and self.count + len(new) <= len(self.ledger.positions)
        has_digits = new.is_exact or not self.cloud.is_exact
        return has_room and has_digits

    def insert(self, points: Points, new: Cloud) -> int:
        """Insert points, given with their cloud, until the tree is full or lopsided. Give how many were inserted."""
        if self.exact_points is not None:
            self.exact_points.put(self.count + np.arange(len(points)), points)
        return self._insert(np.ascontiguousarray(new.high), np.ascontiguousarray(new.rest))

    def insert_double(self, x: np.ndarray) -> bool:
        """The short way for one point, in an array of float64. Tell whether it was inserted."""
        d = len(self.dims)
        if not self.takes_doubles or x.shape not in ((d,), (1, d)) or not math.isfinite(sum(x.ravel().tolist())):
            return False
        return self._insert(x.reshape(d, 1).copy(), NO_REST) == 1

    def delete(self, labels: np.ndarray) -> np.ndarray:
        """Give the labels that are left for a build to drop."""
        self.as_array = self.outermost = None
        self.queries_since_update = 0
        labels = labels[np.argsort(self.ledger.positions[labels])]  # so that neighbours share their way down
        return labels[edits.delete_labels(self.dims, self.arrays, self.ledger, labels) :]

    def _insert(self, high: np.ndarray, rest: np.ndarray) -> int:
        self.as_array = self.outermost = None
        self.queries_since_update = 0
        done = 0
        while not self.is_full:
            done, node, depth = self._insert_points(self.dims, self.arrays, self.ledger, (high, rest), done)
            if node == NOTHING:
                break
            self.is_full = node == WHOLE_TREE or not self._rebuild(node, depth)
        return done

    def _rebuild(self, node: int, depth: int) -> bool:
        """Replace a subtree by a new one over the same points, and tell whether there was room."""
        arrays, cloud, counts = self.arrays, self.cloud, self.ledger.counts
        labels = np.empty(arrays.nodes["size"][node], np.uint32)
        if counts[POSITIONS] + len(labels) <= len(cloud):
            edits.survey(arrays, node, True, labels)
            labels.sort()
            part = cloud.take(self.ledger.positions[labels])
            part.labels = np.arange(len(labels), dtype=np.uint32)
            part.source = None if self.exact_points is None else self.exact_points.take(labels)
            subtree = Tree.over(part).arrays
            subtree.labels[:] = labels[subtree.labels]
            extent = Extent(*edits.survey(subtree, 0, True, _NO_LABELS))
            fits = counts[NODES] + extent.nodes <= len(arrays.nodes) and depth + extent.depth < arrays.depth
            if fits and counts[POSITIONS] + extent.positions <= len(cloud):
                edits.graft(any_axes(cloud.d), subtree, subtree.nodes["size"].copy(), arrays, self.ledger, node, True)
                return True
        self.is_lopsided = 8 * len(labels) > self.live  # then not even a roomier copy may have room for it
        return False


def _blank_tree(like: TreeArrays, new: Cloud | None, nodes: int, positions: int, depth: int) -> TreeArrays:
    """Arrays for a tree's sites and for such as `new`."""
    d = len(like.sites.high)
    rest, needs_scaling = like.sites.rest, like.needs_scaling
    if new is not None:
        rest = rest if new.is_exact else new.rest
        sizes = np.abs(new.high)
        needs_scaling |= bool(((sizes > SAFE_MAGNITUDE) | ((sizes > 0) & (sizes < 1 / SAFE_MAGNITUDE))).any())
    return TreeArrays(
        sites=Floats(np.zeros((d, positions)), np.zeros((len(rest), d, positions)) if rest.size else NO_REST),
        labels=np.zeros(positions, np.uint32),
        nodes=np.empty(nodes, NODE),
        boxes=np.empty((nodes, 2, d)),
        copies=np.zeros(positions, np.uint32),
        depth=depth,
        needs_scaling=needs_scaling,
        excluded=NO_MASK,
    )
