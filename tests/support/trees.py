"""Real trees, in the caller's own coordinates. Call these inside `interpreted`."""

import numpy as np

from exactann.metrics.euclidean import EUCLIDEAN
from exactann.points.cloud import Cloud
from exactann.points.convert import as_points
from exactann.points.frame import IDENTITY
from exactann.search.brute import BruteForce
from exactann.search.kdtree.build import NO_MASK, Tree
from exactann.search.kdtree.searches import TreeSearch


def cloud_of(points):
    return Cloud.of(as_points(points), IDENTITY)


def tree_over(points):
    return Tree.over(cloud_of(points))


def batch_of(points, queries, excluded=()):
    tree = tree_over(points)
    mask = np.isin(range(len(points)), excluded) if excluded else NO_MASK
    return TreeSearch(EUCLIDEAN, tree.sites, cloud_of(queries), mask, tree, workers=1)


def by_brute_force(search):
    return BruteForce(search.metric, search.sites, search.queries, search.excluded)
