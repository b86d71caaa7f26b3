"""A set of sites, and the trees over it. A tree is built only when the work asked of it repays compiling."""

from typing import Any, TypeVar

import numpy as np
from gmpy2 import mpq

from exactann.metrics.metric import Metric
from exactann.points.cloud import Cloud
from exactann.points.frame import Frame
from exactann.points.pointset import Points
from exactann.runtime.patience import repays_compiling
from exactann.search.kdtree.build import Tree
from exactann.search.kdtree.direct import Direct

D = TypeVar("D", bound=Direct)

_IDENTITY = Frame((), mpq(1))
_BUILD_SECONDS = 2e-5  # for each coordinate: as if a few queries were to be answered in Python


class Sites:
    def __init__(self, cloud: Cloud) -> None:
        """It takes over the cloud, which must be in the caller's order. `cloud` then stays as it is."""
        self.cloud = cloud
        self._tree: Tree | None = None
        self._reframed: Tree | None = None
        self._direct: dict[tuple[type, Metric], Any] = {}
        if len(cloud) and repays_compiling(("build", cloud.d), _BUILD_SECONDS * cloud.high.size):
            self._tree = Tree.over(cloud)

    @property
    def tree(self) -> Tree:
        if self._tree is None:
            self._tree = Tree.over(self.cloud.take(np.arange(len(self.cloud))))
        return self._tree

    def tree_for(self, metric: Metric, job: str, queries: int) -> Tree | None:
        """The tree; or None if it is cheaper to judge every pair of that many queries in Python."""
        cloud = self.cloud
        seconds = (queries + 1) * cloud.high.size * metric.seconds_per_coordinate
        if not len(cloud) or not repays_compiling((job, type(metric), cloud.d), seconds):
            return None
        return self.tree

    def tree_in(self, frame: Frame, metric: Metric) -> Tree:
        """A tree over the same points in another frame. The last one is kept."""
        tree = self._reframed
        if tree is None or tree.sites.frame != frame:
            tree = self._reframed = Tree.over(metric.cloud_in(self.cloud.points(), frame))
        return tree

    def direct(self, kind: type[D], metric: Metric) -> D | None:
        """The way for a few plain doubles, once there is a tree in their own coordinates and its kernel is due."""
        direct = self._direct.get((kind, metric))
        if direct is None and metric.keeps_coordinates and self.cloud.frame == _IDENTITY:
            tree = self.tree_for(metric, kind.job, 0)
            if tree is not None:
                direct = self._direct[kind, metric] = kind(metric, tree)
        return direct

    def extremes(self, metric: Metric | None = None) -> Points:
        """A few of the points, among which each coordinate takes its least and its greatest value."""
        cloud = self.cloud
        if metric is not None and not metric.keeps_coordinates:
            points = cloud.points()
            return points.take(np.concatenate([points.values.argmin(axis=0), points.values.argmax(axis=0)]))
        positions = []
        for column in cloud.high if len(cloud) else ():
            if cloud.is_exact:
                positions += [column.argmin(), column.argmax()]
            else:  # high parts may be out of order by a few places
                for end in (column.min(), column.max()):
                    with np.errstate(over="ignore"):
                        positions += np.flatnonzero(abs(column - end) <= 16 * np.spacing(abs(end) / 2)).tolist()
        return cloud.points(np.unique(np.array(positions, np.intp)))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_reframed": None, "_direct": {}}
