"""Real trees, in the caller's own coordinates. Call these inside `interpreted`."""

import numpy as np

from exactann.metrics.euclidean import EUCLIDEAN
from exactann.points.cloud import Cloud
from exactann.points.convert import as_points
from exactann.points.frame import IDENTITY
from exactann.search.kdtree.batch import QueryBatch
from exactann.search.kdtree.build import NO_MASK, Tree


def cloud_of(points):
    return Cloud.of(as_points(points), IDENTITY)


def tree_over(points):
    return Tree.over(cloud_of(points))


def batch_of(points, queries, excluded=()):
    tree = tree_over(points)
    mask = np.isin(range(len(points)), excluded) if excluded else NO_MASK
    return QueryBatch(EUCLIDEAN, tree, tree.sites, cloud_of(queries), per_leaf=0, workers=1, excluded=mask)
