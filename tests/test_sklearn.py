import numpy as np
import pandas as pd
import pytest
from sklearn import neighbors
from sklearn.cluster import DBSCAN
from sklearn.manifold import Isomap
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from exactann.sklearn import KNeighborsTransformer, NearestNeighbors
from tests import brute

rng = np.random.default_rng(0)
X, Q = rng.random((150, 3)), rng.random((20, 3))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [NearestNeighbors(), KNeighborsTransformer()], ids=repr)
def test_scikit_learns_own_checks(estimator):
    statuses = [result["status"] for result in check_estimator(estimator)]
    assert statuses.count("passed") > 30
    assert "failed" not in statuses


@pytest.mark.parametrize("queries", [None, Q], ids=["own points", "queries"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_untied_answers_are_scikit_learns(queries, metric):
    ours, theirs = (kind(metric=metric).fit(X) for kind in (NearestNeighbors, neighbors.NearestNeighbors))
    np.testing.assert_allclose(ours.kneighbors(queries), theirs.kneighbors(queries), atol=1e-14)
    assert (ours.kneighbors_graph(queries, 3) != theirs.kneighbors_graph(queries, 3)).nnz == 0


@pytest.mark.parametrize("queries", [None, Q], ids=["own points", "queries"])
def test_balls_are_scikit_learns(queries):
    ours, theirs = (kind(radius=0.2).fit(X) for kind in (NearestNeighbors, neighbors.NearestNeighbors))
    for found, expected in zip(
        *(nn.radius_neighbors(queries, sort_results=True) for nn in (ours, theirs)), strict=True
    ):
        assert found.dtype == object
        assert list(map(len, found)) == list(map(len, expected))
        np.testing.assert_allclose(np.concatenate(found), np.concatenate(expected))


@pytest.mark.filterwarnings("error")
def test_the_graph_feeds_dbscan_and_isomap():
    clusters = make_pipeline(KNeighborsTransformer(n_neighbors=40), DBSCAN(eps=0.15, metric="precomputed"))
    labels = clusters.fit_predict(X)
    assert labels.max() > 0
    assert labels.tolist() == DBSCAN(eps=0.15).fit_predict(X).tolist()
    isomap = make_pipeline(KNeighborsTransformer(n_neighbors=8), Isomap(n_neighbors=8, metric="precomputed"))
    np.testing.assert_allclose(abs(isomap.fit_transform(X)), abs(Isomap(n_neighbors=8).fit_transform(X)), atol=1e-8)


def test_a_frame_of_timestamps_beside_floats_loses_nothing():
    frame = pd.DataFrame({"time": 1_700_000_000 * 10**9 + rng.permutation(40), "x": rng.random(40)})
    exact = list(zip(frame["time"].tolist(), frame["x"].tolist(), strict=True))
    fitted = NearestNeighbors(n_neighbors=3).fit(frame)
    brute.assert_neighbours(fitted.kneighbors(frame), brute.ranked(exact, exact), 3, 40)
    with pytest.raises(ValueError, match="feature names"):
        fitted.kneighbors(frame[["x", "time"]])


def test_high_dimensions_are_scanned_to_the_same_answer():
    points = rng.integers(0, 3, (400, 40))
    fitted = NearestNeighbors().fit(points)
    np.testing.assert_array_equal(fitted.kneighbors(points), fitted.tree_.query(points, 5))


def test_other_metrics_are_refused():
    with pytest.raises(ValueError, match="Euclidean or cosine"):
        NearestNeighbors(p=1).fit(X)
