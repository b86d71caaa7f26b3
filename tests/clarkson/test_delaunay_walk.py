"""The exact walk has just the Delaunay edges, and proposes every nearest site."""

import numpy as np

from exactann.clarkson import delaunay_walk
from exactann.points.cloud import Cloud
from exactann.points.convert import as_points
from tests.brute import ranked
from tests.clarkson.stuck import uncompiled


@uncompiled()
def test_every_nearest_site_is_proposed_before_and_after_storing():
    points = [[0, 0], [2, 0], [2, 2], [0, 2], [0, 0]]
    queries = [[1, 1], [1, 0], [1 + 2.0**-50, 1], [9, 9], [2, 1]]
    built = delaunay_walk.DelaunayWalk(points, workers=1)
    assert built.lists == [[1, 3], [0, 2], [1, 3], [0, 2], [1, 3]]
    for index in (built, delaunay_walk.DelaunayWalk._restore(as_points(points), built._state())):
        assert index.eps == index.step == index.certificate(workers=1).eps == 0
        asking, found = index._propose(Cloud.of(as_points(queries), index._sites.frame), 0, len(queries))
        for i, order in enumerate(ranked(points[:4], queries)):
            assert found[asking == i].tolist() == [site for square, site in order if square == order[0][0]]


@uncompiled()
def test_only_more_than_six_dimensions_are_refused():
    assert delaunay_walk.DelaunayWalk([[0] * 6]).lists == [[]]
    with np.testing.assert_raises_regex(ValueError, "limited to 6"):
        delaunay_walk.DelaunayWalk([[0] * 7], workers=1)
