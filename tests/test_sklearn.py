import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn import neighbors
from sklearn.cluster import DBSCAN
from sklearn.manifold import Isomap
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import exactann as ea
from exactann.sklearn import KNeighborsTransformer, NearestNeighbors, RadiusNeighborsTransformer
from tests import brute

rng = np.random.default_rng(0)
X, Q = rng.random((150, 3)), rng.random((20, 3))
ESTIMATORS = [NearestNeighbors, KNeighborsTransformer, RadiusNeighborsTransformer]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_scikit_learns_own_checks(kind):
    estimator = kind()
    assert getattr(neighbors, kind.__name__)().get_params().items() <= estimator.get_params().items()
    statuses = [result["status"] for result in check_estimator(estimator)]
    assert statuses.count("passed") > 30
    assert "failed" not in statuses


@pytest.mark.parametrize("queries", [None, Q], ids=["own points", "queries"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock", "chebyshev"])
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
@pytest.mark.parametrize("points", [X * 20, rng.integers(0, 26, (900, 3))], ids=["untied", "ties and copies"])
def test_the_radius_graph_gives_dbscans_clusters(points):
    clusters = make_pipeline(RadiusNeighborsTransformer(radius=3), DBSCAN(eps=3, metric="precomputed"))
    labels = clusters.fit_predict(points)
    assert labels.max() > 0
    assert labels.tolist() == DBSCAN(eps=3).fit_predict(points).tolist()


def test_the_radius_graph_gives_dbscans_clusters_on_lidar(data):
    points = ea.read_points(data / "lone-star.laz", dtype=np.float64)[:30_000]
    clusters = make_pipeline(RadiusNeighborsTransformer(radius=0.1), DBSCAN(0.1, min_samples=10, metric="precomputed"))
    labels = clusters.fit_predict(points)
    assert labels.max() > 10
    assert labels.tolist() == DBSCAN(0.1, min_samples=10).fit_predict(points).tolist()


@pytest.mark.filterwarnings("error")
def test_the_nearest_graph_feeds_isomap():
    isomap = make_pipeline(KNeighborsTransformer(n_neighbors=8), Isomap(n_neighbors=8, metric="precomputed"))
    np.testing.assert_allclose(abs(isomap.fit_transform(X)), abs(Isomap(n_neighbors=8).fit_transform(X)), atol=1e-8)


def test_a_frame_of_timestamps_beside_floats_loses_nothing():
    frame = pd.DataFrame({"time": 1_700_000_000 * 10**9 + rng.permutation(40), "x": rng.random(40)})
    exact = list(zip(frame["time"].tolist(), frame["x"].tolist(), strict=True))
    fitted = NearestNeighbors(n_neighbors=3).fit(frame)
    brute.assert_neighbours(fitted.kneighbors(frame), brute.ranked(exact, exact), 3, 40)
    brute.assert_neighbours(fitted.kneighbors(frame[["x", "time"]]), brute.ranked(exact, exact), 3, 40)
    with pytest.raises(ValueError, match="feature names"):
        fitted.kneighbors(frame.rename(columns={"time": "date"}))


def test_high_dimensions_are_scanned_to_the_same_answer():
    points = rng.integers(0, 3, (400, 40))
    fitted = NearestNeighbors().fit(points)
    np.testing.assert_array_equal(fitted.kneighbors(points), fitted.tree_.query(points, 5))


@pytest.mark.parametrize("keywords", [{"p": 1, "boxsize": 10}, {"metric_params": {"p": 1, "boxsize": 10, "w": None}}])
def test_p_and_the_box_reach_the_search(keywords):
    fitted = NearestNeighbors(n_neighbors=2, **keywords).fit([[2, 2], [7, 0]])
    assert (fitted.effective_metric_, fitted.effective_metric_params_) == ("manhattan", {"boxsize": 10})
    assert [part.tolist() for part in fitted.kneighbors([[0, 0]])] == [[[3, 4]], [[1, 0]]]
    assert fitted.radius_neighbors([[0, 0]], 3, return_distance=False)[0].tolist() == [1]


@pytest.mark.parametrize("keywords", [{"metric": "hamming"}, {"metric_params": {"w": [1, 2, 3]}}, {"p": 0.5}])
def test_other_metrics_are_refused(keywords):
    with pytest.raises(ValueError, match="got"):
        NearestNeighbors(**keywords).fit(X)


def test_n_jobs_is_read_as_joblib_reads_it(monkeypatch):
    asked = []
    monkeypatch.setattr("exactann.sklearn.knn", lambda *_, workers, **__: (asked.append(workers), None))
    with joblib.parallel_config(n_jobs=3):
        for n_jobs in (None, 2, -2):
            NearestNeighbors(n_jobs=n_jobs).fit(X).kneighbors(Q)
    assert asked == [3, 2, max(1, joblib.cpu_count() - 1)]


@pytest.mark.parametrize(("d", "p", "kind"), [(15, 2, "KDTree"), (16, 2, "FlatIndex"), (16, 1, "FlatIndex")])
def test_the_index_suits_the_dimension_and_the_metric(d, p, kind):
    assert type(NearestNeighbors(p=p).fit(np.eye(d)).tree_).__name__ == kind


def test_a_small_array_of_queries_is_checked_as_any_other():
    fitted = NearestNeighbors(n_neighbors=1).fit(np.eye(2))
    for queries, words in ((np.array([[0, np.nan]]), "NaN"), (np.ones((1, 3)), "3 features"), (np.ones(2), "2D array")):
        with pytest.raises(ValueError, match=words):
            fitted.kneighbors(queries)
