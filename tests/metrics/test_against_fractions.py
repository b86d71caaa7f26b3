import types

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.metrics import ranking
from exactann.metrics.pairs import Pairs
from exactann.metrics.registry import metric_named
from exactann.points.convert import as_points
from exactann.points.pointset import Points
from tests import brute
from tests.search.truth import FAMILIES, METRICS, is_reported, key, sample


def assert_pairs(name, points, queries):
    metric, rng = metric_named(name), np.random.default_rng(0)
    rows, indices = np.repeat([3, 0, 1], 20), rng.integers(0, len(points), 60)
    pairs = Pairs.of(metric, as_points(points), as_points(queries), rows, indices)
    sites, asked = brute.rows(points), brute.rows(queries)
    keys = [key(name, sites[i], asked[row]) for row, i in zip(rows, indices, strict=True)]
    assert (pairs.query_labels.tolist(), pairs.site_labels.tolist()) == (rows.tolist(), indices.tolist())
    assert pairs.exact_keys(np.arange(60)) == keys
    assert all(is_reported(name, *both) for both in zip(pairs.distances().tolist(), keys, strict=True))
    assert np.array([metric.reported(mpq(x)) for x in keys]).tobytes() == pairs.distances().tobytes()
    left, right = np.nonzero(rows[:, None] == rows)
    signs = [(keys[a] > keys[b]) - (keys[a] < keys[b]) for a, b in zip(left, right, strict=True)]
    assert pairs.compare(left, right).tolist() == signs
    best = [i for at in (0, 20, 40) for _, i in sorted(zip(keys[at : at + 20], indices[at:], strict=False))[:7]]
    assert pairs.nearest(7).site_labels.tolist() == best


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("family", FAMILIES)
def test_pairs_agree_with_fractions(name, family):
    assert_pairs(name, *sample(family, 25, 4, 5))


@pytest.mark.parametrize("name", METRICS)
def test_a_lattice_with_an_offset_is_taken_at_its_true_place(name):
    points, queries = sample("int8 ties", 25, 4, 3)
    assert_pairs(name, Points(points, mpq(1, 100), (mpq(5), mpq(1, 3), mpq(0))), queries)


@pytest.mark.parametrize("name", METRICS)
def test_no_pairs(name):
    points, none = as_points(np.eye(3)), np.empty(0, np.intp)
    pairs = Pairs.of(metric_named(name), points, points, none, none)
    assert len(pairs.nearest(2)) == len(pairs.distances()) == len(pairs.compare(none, none)) == 0


@pytest.mark.parametrize("name", ["cosine", "inner_product"])
@pytest.mark.parametrize("family", ["float32", "float64", "uint8", "int8 ties", "duplicates", "tiny"])
def test_common_data_needs_few_rationals(name, family, monkeypatch):
    points, queries = sample(family, 3000, 3, 6)
    queries = queries * 1e300 if family == "tiny" else queries
    made, exact_keys = [], Pairs.exact_keys

    def counted(*arguments):
        made.extend(keys := exact_keys(*arguments))
        return keys

    monkeypatch.setattr(Pairs, "exact_keys", counted)
    rows, indices = np.divmod(np.arange(9000), 3000)
    assert len(Pairs.of(metric_named(name), as_points(points), as_points(queries), rows, indices).nearest(3000)) == 9000
    assert len(set(map(id, made))) < 2700


def test_a_zero_vector_has_no_cosine():
    cosine, points = metric_named("cosine"), as_points([[1.0, 2.0], [3.0, 0.0], [0.0, -0.0]])
    assert len(Pairs.of(cosine, points, points, [0], [1])) == 1
    with pytest.raises(ValueError, match="points, row 2: a zero vector"):
        Pairs.of(cosine, points, points, [0], [2])
    with pytest.raises(ValueError, match="queries, row 2: a zero vector"):
        Pairs.of(cosine, points, points, [2], [0])
    with pytest.raises(ValueError, match="points, row 1: a zero vector"):
        cosine.check(Points(np.array([[0, 0], [-10, 20]]), mpq(1, 10), (mpq(1), mpq(-2))), "points")


def test_an_unknown_metric_is_refused():
    with pytest.raises(ValueError, match=r"euclidean, manhattan, .* minkowski; got 'canberra'"):
        metric_named("canberra")


@pytest.mark.parametrize("k", [10, 40, 3000])
def test_ranking_keys_that_look_alike_is_not_quadratic(k):
    n, compared = 3000, []
    true_order = np.random.default_rng(0).permutation(n)
    names = vars(ranking) | {
        "unsigned": int,
        "_compare": lambda _m, _p, a, b: compared.append(0) or np.sign(true_order[a] - true_order[b]),
    }
    names["_distribute"] = lambda _highs, _begin, row, _counts: len(row)  # all fall in one bucket
    rank_run = types.FunctionType(ranking.rank_run.py_func.__code__, names)
    row = np.arange(n)
    assert rank_run(None, types.SimpleNamespace(keys=[None]), 0, row, k, None)
    assert true_order[row[:k]].tolist() == list(range(k))
    assert len(compared) < 25 * n
