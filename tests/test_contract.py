"""What every index promises, by its public names, against `Fraction` brute force."""

import pickle
from fractions import Fraction

import numpy as np
import pytest

import exactann as ea
from tests import brute, hard

EPS = {1: Fraction(1, 100), 2: Fraction(1, 10), 3: Fraction(9, 10), 4: Fraction(3)}  # cones multiply with d
ROUGH = {1: 36, 2: 72, 3: 300, 4: 400}

# For each kind: how to build it, the factor that it must state, and how many sites to give it.
KINDS = {
    "kdtree": (lambda p, eps: ea.KDTree(p), lambda d: 1, 80),
    "bbd": (lambda p, eps: ea.BBDTree(p, eps), lambda d: (1 + EPS[d]) ** 2, 160),
    "bbd, exact": (lambda p, eps: ea.BBDTree(p, 0), lambda d: 1, 160),
    "cones": (lambda p, eps: ea.ConeIndex(p, eps), lambda d: (1 + EPS[d]) ** 2, 40),
    "planes": (lambda p, eps: ea.PlaneIndex(p, eps), lambda d: (1 + EPS[d]) ** 2, 160),
    "zorder": (lambda p, eps: ea.ZOrderIndex(p), ROUGH.get, 80),
    "clarkson": (lambda p, eps: ea.ClarksonIndex(p, eps), lambda d: (1 + EPS[d]) ** 2, 120),
    "delaunay": (lambda p, eps: ea.DelaunayWalk(p), lambda d: 1, 120),
}

every_kind = pytest.mark.parametrize("kind", KINDS)


def build(kind, points, d=2):
    return KINDS[kind][0](points, EPS[d])


def same(left, right):
    return all(np.array_equal(a, b) for a, b in zip(left, right, strict=True))


@pytest.fixture
def points():
    return np.random.default_rng(0).random((20, 2))


@pytest.fixture
def queries():
    return np.random.default_rng(1).random((12, 2))


def size(kind, d, family):
    """Lists are slow to prove in 4-D, and where doubles cannot tell the sites apart. See clarkson/test_guarantee.py."""
    if kind in ("clarkson", "delaunay"):
        if family in ("every_scale", "closer_than_doubles"):
            return 3 if family == "every_scale" else 24 // d
        return KINDS[kind][2] // max(1, d - 1)
    return KINDS[kind][2]


@every_kind
@pytest.mark.parametrize("d", EPS)
@pytest.mark.parametrize("family", hard.FAMILIES)
def test_every_answer_is_within_the_stated_factor(kind, d, family):
    points, queries = hard.case(family, d, size(kind, d, family))
    index = build(kind, points, d)
    assert isinstance(index.squared_factor, Fraction)
    assert index.squared_factor == KINDS[kind][1](d)
    answer = index.query(queries)
    hard.assert_within(index.squared_factor, points, queries, answer)
    if kind in ("kdtree", "bbd, exact", "delaunay"):  # these also promise that ties go to the least index
        assert answer[1].tolist() == [truth[0][1] for truth in brute.ranked(points, queries)]


@every_kind
def test_answers_are_shaped_like_the_queries(kind, points, queries):
    index = build(kind, points)
    distances, indices = index.query(queries)
    assert (index.n, index.m, distances.dtype, indices.dtype) == (20, 2, np.float64, np.intp)
    assert same(index.query(queries.reshape(3, 4, 2)), (distances.reshape(3, 4), indices.reshape(3, 4)))
    assert same(index.query(queries, workers=2), (distances, indices))
    assert index.query(queries[5]) == (distances[5], indices[5])
    assert [type(x) for x in index.query(queries[5])] == [float, np.intp if kind == "kdtree" else int]


@every_kind
def test_empty_batches_and_empty_indexes(kind, points):
    assert [x.shape for x in build(kind, points).query(np.empty((0, 2)))] == [(0,), (0,)]
    assert build(kind, np.empty((0, 2))).query([1, 2]) == (np.inf, 0)


@every_kind
def test_an_index_owns_its_data(kind, points, queries):
    kept = points.copy()
    index = build(kind, points)
    points[:] = 7
    hard.assert_within(index.squared_factor, kept, queries, index.query(queries))
    assert np.array_equal(index.data, kept)


@every_kind
@pytest.mark.parametrize("family", ["uniform", "closer_than_doubles", "large_integers"])
def test_pickled_and_stored_indexes_answer_alike(kind, family, tmp_path):
    points, queries = hard.case(family, 2, 12)
    index = build(kind, points)
    answer = index.query(queries)
    ea.save(index, tmp_path / "index")
    for copy in (pickle.loads(pickle.dumps(index)), ea.load(tmp_path / "index")):
        assert (type(copy), copy.squared_factor) == (type(index), index.squared_factor)
        assert same(copy.query(queries), answer)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "kdtree"])
@pytest.mark.parametrize("family", ["uniform", "every_scale", "one_site"])
def test_a_trace_ends_at_the_answer(kind, family):
    points, queries = hard.case(family, 2, min(12, size(kind, 2, family)))
    index = build(kind, points)
    for q in queries[:6]:
        trace = index.trace(q)
        assert (trace.distance, trace.index) == index.query(q)
        assert trace.cost > 0
        assert trace.steps
    with pytest.raises(ValueError, match="one point"):
        index.trace(queries)


@every_kind
def test_bad_input_is_named(kind, points):
    index = build(kind, points)
    with pytest.raises(ValueError, match="2 coordinates"):
        index.query([1, 2, 3])
    with pytest.raises(ValueError, match="row 1"):
        index.query([[0, 0], [np.inf, 0]])
    points[3, 1] = np.nan
    with pytest.raises(ValueError, match="row 3"):
        build(kind, points)


@pytest.mark.parametrize("name", ["BBDTree", "ConeIndex", "PlaneIndex", "ClarksonIndex"])
def test_eps_means_exactly_what_it_is(name, points):
    for eps in ("0.1", 0.1, Fraction(1, 3), 2):
        assert getattr(ea, name)(points[:5], eps).squared_factor == (1 + Fraction(eps)) ** 2
    for eps in (-1, np.nan, np.inf, "wide"):
        with pytest.raises(ValueError, match="eps"):
            getattr(ea, name)(points, eps)


@every_kind
def test_a_process_that_flushes_subnormals_gets_the_same_answers(kind, in_mode):
    points, queries = np.arange(24).reshape(12, 2) ** 2 * 5e-324, np.arange(12).reshape(6, 2) * 35 * 5e-324
    assert same(in_mode(lambda: build(kind, points).query(queries)), build(kind, points).query(queries))
