"""The exact walk has just the edges of the Voronoi cells' facets, in any dimension up to its limit."""

import numpy as np
import pytest

from exactann.clarkson.delaunay_walk import DelaunayWalk
from exactann.points.convert import as_points
from tests.clarkson.reference import z3_contains


def test_ties_go_to_the_least_index_before_and_after_storing(small_jobs):
    points = [[0, 0], [2, 0], [2, 2], [0, 2], [0, 0]]
    queries = [[1, 1], [1, 0], [1 + 2.0**-50, 1], [9, 9], [2, 1], [0, 0]]
    built = DelaunayWalk(points, workers=1)
    assert built.lists == [[1, 3], [0, 2], [1, 3], [0, 2], [1, 3]]
    for index in (built, DelaunayWalk._restore(as_points(points), built._state())):
        assert index.eps == index.step == index.certificate(workers=1).eps == 0
        assert all(index.query(queries, start=start)[1].tolist() == [0, 0, 1, 2, 1, 0] for start in range(5))


def test_lists_hold_the_facets_and_no_more():
    lattices = [np.indices(shape).reshape(len(shape), -1).T for shape in ((4,), (3, 3), (2, 2, 2), (2, 2, 1, 1))]
    for points in (*lattices, np.unique(np.random.default_rng(0).integers(0, 5, (9, 2)), axis=0)):
        for s, members in enumerate(DelaunayWalk(points).lists[:3]):
            assert z3_contains(points[s], points[members], points, 0, 0)
            for t in members:
                assert not z3_contains(points[s], points[[x for x in members if x != t]], points[[t]], 0, 0)


def test_lists_on_skew_lines_are_quadratic():
    k = 12
    lists = DelaunayWalk([[i, 0, 0] for i in range(k)] + [[0, i, 1] for i in range(k)]).lists
    assert sum(map(len, lists)) == 2 * k * k + 4 * (k - 1)


def test_the_walk_on_a_short_line_visits_every_site():
    line = np.outer(np.arange(40), [1, 1])
    assert [step.site for step in DelaunayWalk(line).trace([39, 39]).steps] == list(range(40))


def test_no_containment_is_tested_until_a_certificate_is_asked_for(monkeypatch):
    angles = np.arange(20_000) * 2 * np.pi / 20_000
    monkeypatch.setattr("exactann.clarkson.containment.prover.Prover.__init__", None)
    circle = np.column_stack([np.cos(angles), np.sin(angles), np.ones_like(angles)])
    for points in (circle[:, :2], circle):
        assert DelaunayWalk(points).query(points[7] * 2)[1] == 7


def test_only_more_than_six_dimensions_are_refused():
    assert DelaunayWalk([[0] * 6]).lists == [[]]
    with pytest.raises(ValueError, match="limited to 6"):
        DelaunayWalk([[0] * 7], workers=1)


@pytest.mark.parametrize("option", ["workers", "max_seconds"])
def test_bad_options_are_refused_even_where_they_are_not_needed(option):
    with pytest.raises(ValueError, match=option):
        DelaunayWalk([[0, 0], [1, 1]], **{option: -2})
