"""scikit-learn's neighbour estimators, with exact answers: input is never cast, and ties go to the lower index."""

from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import Any, Self

import numpy as np
from scipy import sparse

from exactann.arithmetic.numbers import positive_integer
from exactann.metrics.matching import chosen_metric
from exactann.metrics.registry import SYNONYMS
from exactann.points.convert import as_points
from exactann.points.meaning import NO_MEANING, order_by_name
from exactann.points.pointset import Points
from exactann.runtime.extras import require
from exactann.runtime.fpmode import standard_mode
from exactann.search.api import Balls, knn, within
from exactann.search.flat import FlatIndex
from exactann.search.tree import KDTree

require("sklearn", "sklearn", "exactann.sklearn")

from joblib import effective_n_jobs  # noqa: E402
from sklearn import get_config  # noqa: E402
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin  # noqa: E402
from sklearn.utils.validation import check_array, check_is_fitted, validate_data  # noqa: E402

__all__ = ["KNeighborsTransformer", "NearestNeighbors", "RadiusNeighborsTransformer"]

_MODES = ("connectivity", "distance")
_FEW_VALUES = 1 << 16
_FEW_AXES = 15  # as in scikit-learn, a tree is built for points with no more than this


@dataclass(repr=False, eq=False)
class _Neighbors(BaseEstimator):
    algorithm: str
    leaf_size: int
    metric: str
    p: Any
    metric_params: dict[str, Any] | None
    boxsize: Any
    n_jobs: int | None

    @standard_mode
    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep an exact copy of X in a `KDTree`; or in a `FlatIndex`, for many axes or a metric with no tree."""
        name, parameters = self._metric_and_parameters()
        points = self._points(X, reset=True)
        is_default = name == "minkowski" and parameters.get("p") == 2
        self._measure = metric = chosen_metric(
            points.meaning,
            NO_MEANING,
            None if is_default else name,
            None if is_default else parameters.get("p"),
            parameters.get("boxsize"),
        )
        if getattr(self, "mode", None) == "distance":
            self._check_gives_distances()
        if not metric.is_spatial:
            metric.check(points, "X")
        is_flat = not metric.is_spatial or (metric.can_scan and points.d > _FEW_AXES)
        self.tree_ = (FlatIndex if is_flat else KDTree)(points, metric=metric)
        self.effective_metric_ = metric.name
        if metric.name != "minkowski":
            parameters.pop("p", None)
        if isinstance(self.tree_, KDTree) and metric.boxsize is not None:
            parameters.setdefault("boxsize", self.tree_.boxsize)
        self.effective_metric_params_ = parameters
        self.n_samples_fit_ = self._n_features_out = self.tree_.n
        return self

    def _metric_and_parameters(self) -> tuple[str, dict[str, Any]]:
        """As in scikit-learn, only the Minkowski distance looks at p, and `metric_params` overrides it."""
        name = SYNONYMS.get(self.metric, self.metric)
        given = {"p": self.p, "boxsize": self.boxsize} | (self.metric_params or {})
        if name != "minkowski":
            del given["p"]
        parameters = {key: value for key, value in given.items() if value is not None}
        if unknown := parameters.keys() - {"p", "boxsize"}:
            raise ValueError(f"metric_params may hold p and boxsize; got {', '.join(sorted(unknown))}")
        return name, parameters

    def _check_gives_distances(self) -> None:
        if self._measure.sense < 0:
            raise ValueError(
                f"the {self._measure.name} metric gives similarities, which scikit-learn would take for distances: use "
                'mode="connectivity" or return_distance=False, metric="cosine", or exactann.knn'
            )

    def _graph(self, starts: np.ndarray, indices: np.ndarray, distances: np.ndarray, mode: str) -> Any:
        if mode not in _MODES:
            raise ValueError(f"mode must be 'connectivity' or 'distance'; got {mode!r}")
        values = distances if mode == "distance" else np.ones(len(indices))
        build = sparse.csr_array if get_config().get("sparse_interface") == "sparray" else sparse.csr_matrix
        return build((values, indices, starts), shape=(len(starts) - 1, self.n_samples_fit_))

    def _queries(self, X: Any) -> Points | np.ndarray | None:
        is_plain = type(X) is np.ndarray and X.dtype.kind == "f" and 0 < X.size <= _FEW_VALUES and X.ndim == 2
        is_fitted_alike = is_plain and hasattr(self, "tree_") and not hasattr(self, "feature_names_in_")
        if is_fitted_alike and X.shape[1] == self.n_features_in_ and np.isfinite(X).all():
            return X  # scikit-learn's checks would all pass, and take longer than a search
        check_is_fitted(self)
        return None if X is None else self._points(X, reset=False)

    def _points(self, X: Any, reset: bool) -> Points:
        try:
            points = as_points(X, "X")
        except ValueError:
            if not isinstance(X, Points):
                check_array(X, input_name="X", estimator=self)  # scikit-learn's own words, where it has them
            raise
        if not len(points):
            raise ValueError("X has 0 samples; at least 1 is needed")
        # scikit-learn refuses a frame whose columns are in another order, which the search matches by name.
        if reset or order_by_name(points.meaning.names, self.tree_._meaning.names) is None:
            is_foreign = isinstance(X, Points) or getattr(getattr(X, "dtype", None), "names", None)
            validate_data(
                self, np.broadcast_to(0, points.shape) if is_foreign else X, reset=reset, skip_check_array=True
            )
        return points


class _KNeighbors(_Neighbors):
    n_neighbors: int

    @standard_mode
    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """(distances, indices) of the nearest fitted points. Without X, each fitted point leaves itself out."""
        queries = self._queries(X)
        k = positive_integer(self.n_neighbors if n_neighbors is None else n_neighbors, "n_neighbors")
        if k > self.n_samples_fit_ - (X is None):
            raise ValueError(f"{k} neighbours are needed, but n_samples = {self.n_samples_fit_} were fitted")
        if return_distance:
            self._check_gives_distances()
        distances, indices = knn(self.tree_, queries, k, workers=effective_n_jobs(self.n_jobs))
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity") -> Any:
        """A CSR matrix with a row for each query, nearest first, of ones or of distances."""
        if mode == "distance":
            distances, indices = self.kneighbors(X, n_neighbors)
        else:
            distances = indices = self.kneighbors(X, n_neighbors, return_distance=False)
        starts = np.arange(0, indices.size + 1, indices.shape[1])
        return self._graph(starts, indices.ravel(), distances.ravel(), mode)


class _RadiusNeighbors(_Neighbors):
    radius: Any

    def radius_neighbors(
        self, X: Any = None, radius: Any = None, return_distance: bool = True, sort_results: bool = False
    ) -> Any:
        """(distances, indices) in each closed ball, as object arrays of arrays. They are always nearest first."""
        starts, indices, distances = self._balls(X, radius)
        spans = list(starmap(slice, pairwise(starts.tolist())))

        def split(flat: np.ndarray) -> np.ndarray:
            return np.fromiter(map(flat.__getitem__, spans), object, len(spans))

        return (split(distances), split(indices)) if return_distance else split(indices)

    def radius_neighbors_graph(
        self, X: Any = None, radius: Any = None, mode: str = "connectivity", sort_results: bool = False
    ) -> Any:
        """A CSR matrix with a row for each closed ball, nearest first, of ones or of distances."""
        return self._graph(*self._balls(X, radius), mode)

    @standard_mode
    def _balls(self, X: Any, radius: Any) -> Balls:
        queries = self._queries(X)
        return within(
            self.tree_, queries, self.radius if radius is None else radius, workers=effective_n_jobs(self.n_jobs)
        )


class NearestNeighbors(_KNeighbors, _RadiusNeighbors):
    """Stands where `sklearn.neighbors.NearestNeighbors` stands.

    Parameters
    ----------
    n_neighbors : int
    radius : number
    algorithm, leaf_size
        These change nothing.
    metric, p, boxsize
        As in `exactann.knn`. scikit-learn's "l1", "cityblock", "l2", "infinity" and "p" are understood too.
    metric_params : dict, optional
        May hold `p` and `boxsize`, which then override the parameters of those names.
    n_jobs : int, optional
        The number of threads, as joblib reads it: None follows `joblib.parallel_config`, and −2 is all cores but one.

    Examples
    --------
    >>> from exactann.sklearn import NearestNeighbors
    >>> NearestNeighbors(n_neighbors=1, p=1).fit([[2, 2], [3, 0]]).kneighbors([[0, 0]])
    (array([[3.]]), array([[1]]))
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: Any = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: Any = 2,
        metric_params: dict[str, Any] | None = None,
        boxsize: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, boxsize, n_jobs)
        self.n_neighbors = n_neighbors
        self.radius = radius


class KNeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _KNeighbors):
    """Points to the exact graph of their k nearest, for estimators with `metric="precomputed"`, such as Isomap.

    Parameters
    ----------
    mode : "distance" or "connectivity"
        As in scikit-learn, a fitted point is its own neighbour, so "distance" finds one more than `n_neighbors`.
    n_neighbors, algorithm, leaf_size, metric, p, metric_params, boxsize, n_jobs
        As in `NearestNeighbors`.

    Examples
    --------
    >>> from exactann.sklearn import KNeighborsTransformer
    >>> KNeighborsTransformer(n_neighbors=1).fit_transform([[0], [1], [3]]).toarray().tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 2.0, 0.0]]
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: Any = 2,
        metric_params: dict[str, Any] | None = None,
        boxsize: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, boxsize, n_jobs)
        self.mode = mode
        self.n_neighbors = n_neighbors

    def transform(self, X: Any) -> Any:
        """The CSR graph from X to the fitted points."""
        k = positive_integer(self.n_neighbors, "n_neighbors") + (self.mode == "distance")
        return self.kneighbors_graph(X, k, self.mode)


class RadiusNeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _RadiusNeighbors):
    """Points to the exact graph of their closed balls, for estimators with `metric="precomputed"`, such as DBSCAN.

    Parameters
    ----------
    mode : "distance" or "connectivity"
    radius, algorithm, leaf_size, metric, p, metric_params, boxsize, n_jobs
        As in `NearestNeighbors`.

    Examples
    --------
    >>> from exactann.sklearn import RadiusNeighborsTransformer
    >>> RadiusNeighborsTransformer(radius=2).fit_transform([[0], [1], [3]]).toarray().tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 2.0], [0.0, 2.0, 0.0]]
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        radius: Any = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: Any = 2,
        metric_params: dict[str, Any] | None = None,
        boxsize: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, boxsize, n_jobs)
        self.mode = mode
        self.radius = radius

    def transform(self, X: Any) -> Any:
        """The CSR graph from X to the fitted points."""
        return self.radius_neighbors_graph(X, mode=self.mode)
