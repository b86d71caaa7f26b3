"""scikit-learn's neighbour estimators, with exact answers: input is never cast, and ties go to the lower index."""

import numbers
from typing import Any, Self

import numpy as np
from scipy import sparse

from exactann.arithmetic.numbers import positive_integer
from exactann.points.intake import as_points
from exactann.points.pointset import Points
from exactann.runtime.extras import require
from exactann.runtime.mode import standard_mode
from exactann.search.kdtree.interface import KDTree
from exactann.search.knn import knn, within

require("sklearn", "sklearn", "exactann.sklearn")

from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin  # noqa: E402
from sklearn.utils.validation import check_array, check_is_fitted, validate_data  # noqa: E402

__all__ = ["KNeighborsTransformer", "NearestNeighbors"]

_METRICS = {"euclidean": "euclidean", "l2": "euclidean", "minkowski": "euclidean", "cosine": "cosine"}
_MODES = ("connectivity", "distance")


class _Neighbors(BaseEstimator):
    n_neighbors: int
    metric: str
    p: float
    n_jobs: int | None

    @standard_mode
    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep an exact copy of X, in a kd-tree."""
        if self.metric not in _METRICS or (self.metric == "minkowski" and self.p != 2):
            raise ValueError(f"the metric must be Euclidean or cosine; got metric={self.metric!r}, p={self.p!r}")
        self.tree_ = KDTree(self._points(X, reset=True))
        self.effective_metric_ = _METRICS[self.metric]
        self.n_samples_fit_ = self._n_features_out = self.tree_.n
        return self

    @standard_mode
    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """(distances, indices) of the nearest fitted points. Without X, each fitted point leaves itself out."""
        queries = self._queries(X)
        k = positive_integer(self.n_neighbors if n_neighbors is None else n_neighbors, "n_neighbors")
        if k > self.n_samples_fit_ - (X is None):
            raise ValueError(f"{k} neighbours are needed, but n_samples = {self.n_samples_fit_} were fitted")
        distances, indices = knn(self.tree_, queries, k, metric=self.effective_metric_, workers=self._workers())
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity") -> Any:
        """A CSR matrix with a row for each query, nearest first, of ones or of distances."""
        distances, indices = self.kneighbors(X, n_neighbors)
        starts = np.arange(0, indices.size + 1, indices.shape[1])
        return self._graph(starts, indices.ravel(), distances.ravel(), mode)

    def _graph(self, starts: np.ndarray, indices: np.ndarray, distances: np.ndarray, mode: str) -> Any:
        if mode not in _MODES:
            raise ValueError(f"mode must be 'connectivity' or 'distance'; got {mode!r}")
        values = distances if mode == "distance" else np.ones(len(indices))
        return sparse.csr_matrix((values, indices, starts), shape=(len(starts) - 1, self.n_samples_fit_))

    def _queries(self, X: Any) -> Points | None:
        check_is_fitted(self)
        return None if X is None else self._points(X, reset=False)

    def _points(self, X: Any, reset: bool) -> Points:
        try:
            points = as_points(X, "X")
        except ValueError:
            check_array(X, input_name="X", estimator=self)  # scikit-learn's own words, where it has them
            raise
        if not len(points):
            raise ValueError("X has 0 samples; at least 1 is needed")
        validate_data(self, points.values if isinstance(X, Points) else X, reset=reset, skip_check_array=True)
        return points

    def _workers(self) -> int:
        return -1 if isinstance(self.n_jobs, numbers.Integral) and self.n_jobs < 0 else self.n_jobs or 1


class NearestNeighbors(_Neighbors):
    """Stands where `sklearn.neighbors.NearestNeighbors` stands. `algorithm` and `leaf_size` change nothing."""

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: Any = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors, self.radius, self.metric, self.p, self.n_jobs = n_neighbors, radius, metric, p, n_jobs
        self.algorithm, self.leaf_size = algorithm, leaf_size

    def radius_neighbors(
        self, X: Any = None, radius: Any = None, return_distance: bool = True, sort_results: bool = False
    ) -> Any:
        """(distances, indices) in each closed ball, as object arrays of arrays. They are always nearest first."""
        starts, indices, distances = self._balls(X, radius)
        found = [np.fromiter(np.split(flat, starts[1:-1]), object) for flat in (distances, indices)]
        return tuple(found) if return_distance else found[1]

    def radius_neighbors_graph(
        self, X: Any = None, radius: Any = None, mode: str = "connectivity", sort_results: bool = False
    ) -> Any:
        """A CSR matrix with a row for each closed ball, nearest first, of ones or of distances."""
        return self._graph(*self._balls(X, radius), mode)

    @standard_mode
    def _balls(self, X: Any, radius: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        queries = self._queries(X)
        if self.effective_metric_ != "euclidean":
            raise NotImplementedError("radius search is for the Euclidean metric only")
        return within(self.tree_, queries, self.radius if radius is None else radius, workers=self._workers())


class KNeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Neighbors):
    """Points to their exact neighbour graph, for estimators with `metric="precomputed"`.

    As in scikit-learn, a fitted point is its own neighbour, so the "distance" mode finds one more than `n_neighbors`.
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        n_jobs: int | None = None,
    ) -> None:
        self.mode, self.n_neighbors, self.metric, self.p, self.n_jobs = mode, n_neighbors, metric, p, n_jobs
        self.algorithm, self.leaf_size = algorithm, leaf_size

    def transform(self, X: Any) -> Any:
        """The CSR graph from X to the fitted points."""
        k = positive_integer(self.n_neighbors, "n_neighbors") + (self.mode == "distance")
        return self.kneighbors_graph(X, k, self.mode)
