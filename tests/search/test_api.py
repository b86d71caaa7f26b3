"""`knn` within a radius, radii with units, and what `knn` and `within` say to common slips."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse, spatial

import exactann as ea
from exactann.search import dispatch
from tests import brute
from tests.support.effort import in_rationals

GRID = np.indices((7, 7)).reshape(2, -1).T
JUST_UNDER_5 = Fraction(5) - Fraction(1, 10**30)
JUST_OVER_5 = Fraction(5) + Fraction(1, 10**30)


def nearest_within(points, queries, k, radius, key=brute.squared, power=2):
    sites, rows = brute.rows(points), []
    for row, q in enumerate(sites if queries is None else brute.rows(queries)):
        ranked = sorted((key(p, q), i) for i, p in enumerate(sites) if queries is not None or i != row)
        inside = [i for value, i in ranked if value <= Fraction(radius) ** power]
        rows.append((inside + [len(sites)] * k)[:k])
    return rows


@pytest.mark.parametrize("radius", [0, 1, 2.5, 5, JUST_UNDER_5, JUST_OVER_5, "1e400"])
@pytest.mark.parametrize("queries", [None, [[0, 0], [3, 4], [-3, -4], [50, 50]]])
@pytest.mark.parametrize("route", ["tree", "kept tree", "scan", "dask"])
def test_the_k_nearest_within_a_closed_ball(route, queries, radius, small_jobs, monkeypatch):
    points = np.vstack([GRID[::2], GRID[:3]])
    expected, unlimited = nearest_within(points, queries, 16, radius), ea.knn(points, queries, 16)
    if route == "scan":
        monkeypatch.setattr(dispatch, "suits_tree", lambda *_, **__: False)
    if route == "dask":
        points = pytest.importorskip("dask.array").from_array(points, chunks=(11, 2))
    distances, indices = ea.knn(ea.KDTree(points) if route == "kept tree" else points, queries, 16, radius=radius)
    assert indices.tolist() == expected
    assert distances.tolist() == np.where(indices < 28, unlimited.distances, math.inf).tolist()


def test_a_radius_in_packets_and_after_updates():
    queries = np.random.default_rng(0).integers(-4, 20, (400, 2)) / 2
    tree = ea.KDTree(GRID[:40] * 1.0)
    tree.insert(GRID[40:])
    expected = nearest_within(GRID, queries, 6, 1.5)
    assert ea.knn(GRID, queries, 6, radius=1.5).indices.tolist() == expected
    assert ea.knn(tree, queries[:9], 6, radius=1.5).indices.tolist() == expected[:9]


@pytest.mark.parametrize(
    ("options", "radius"),
    [({"p": 1}, 3), ({"p": 3}, 2), ({"p": math.inf}, 1), ({"boxsize": 7}, 2), ({"metric": "great_circle"}, "150km")],
)
def test_a_radius_under_each_metric_keeps_the_first_of_the_ball(options, radius):
    with in_rationals():
        starts, inside, _ = ea.within(GRID, GRID[::9], radius, **options)
        indices = ea.knn(GRID, GRID[::9], 14, radius=radius, **options).indices
    assert indices.tolist() == [(ball.tolist() + [49] * 14)[:14] for ball in np.split(inside, starts[1:-1])]
    assert 49 in indices


@pytest.mark.parametrize(("text", "metres"), [("112km", 112_000), (" 69 MI", "111044.736"), ("60.1nmi", "111305.2")])
def test_a_radius_on_the_globe_may_have_a_unit(text, metres):
    places, globe = [[0, 0], [0, 1]], {"metric": "great_circle"}  # 111,195 m apart
    expected = [0, 1] if Fraction(metres) > 111_196 else [0]
    assert ea.within(places, places[:1], text, **globe).indices.tolist() == expected
    assert ea.within(places, places, [text, "1m"], **globe).indices.tolist() == [*expected, 1]
    assert ea.KDTree(places, **globe).query_ball_point(places[0], text) == expected
    assert ea.audit_radius(places, places[:1], text, [expected], **globe).ok


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ea.knn(GRID, 5), r"write knn\(points, k=5\)"),
        (lambda: ea.knn(GRID, np.int64(5)), r"write knn\(points, k=5\)"),
        (lambda: ea.within(GRID, 0.5), r"write within\(points, radius=0.5\)"),
        (lambda: ea.knn(sparse.csr_matrix(GRID)), r"\.toarray\(\)"),
        (lambda: ea.KDTree(GRID).query(sparse.coo_array(GRID)), r"\.toarray\(\)"),
        (lambda: ea.knn(GRID, boxsize=[[7, 0], [1, 7]]), "skewed cell"),
        (lambda: ea.knn(GRID, metric="sqeuclidean"), 'write metric="euclidean"'),
        (lambda: ea.knn(GRID, metric="ip"), 'write metric="inner_product"'),
        (lambda: ea.knn(GRID, radius=-1), "must not be negative"),
        (lambda: ea.knn(GRID, radius=math.nan), "the radius"),
        (lambda: ea.knn(GRID, radius=[1] * 49), "one number"),
        (lambda: ea.knn(GRID, radius="5km"), "a unit is for great_circle"),
        (lambda: ea.within(GRID, radius="5 furlongs", metric="great_circle"), "m, km, ft, mi, nmi"),
        (lambda: ea.knn(GRID, radius=1, metric="inner_product"), "no radius search"),
    ],
)
def test_a_slip_is_told_what_to_write(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_other_libraries_names_and_cells_are_understood():
    names = {"l2": "euclidean", "L1": "manhattan", "cityblock": "manhattan", "linf": "chebyshev"}
    assert {name: ea.KDTree(GRID, metric=name).metric for name in names} == names
    assert ea.KDTree(np.eye(3), boxsize=np.diag([4.0, 5, 6])).boxsize.tolist() == [4, 5, 6]


def test_the_listed_differences_from_scipy_are_real():
    theirs = spatial.KDTree(GRID)
    assert isinstance(theirs.query_ball_point([0, 0], -1), list)
    assert isinstance(theirs.query_ball_point([0, 0], math.nan), list)
    with pytest.raises(TypeError):
        theirs.query_ball_tree(ea.KDTree(GRID), 1)
