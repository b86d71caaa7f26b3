"""`KDTree`: SciPy's interface, with every answer exact and every tie broken by index."""

import math
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np

from exactann.arithmetic.numbers import non_negative, positive_integer
from exactann.metrics.pairs import Pairs
from exactann.points.cloud import Cloud
from exactann.points.intake import as_batch, as_points
from exactann.points.pointset import Points
from exactann.runtime.mode import standard_mode
from exactann.search.index import Index, shaped
from exactann.search.kdtree.batch import Batch, nearest_to_one
from exactann.search.kdtree.build import Tree
from exactann.search.radii import as_radii, is_infinite

_ENTRY = np.dtype([("i", np.intp), ("j", np.intp), ("v", np.float64)])


class KDTree(Index):
    """Exact Euclidean neighbours of n points in m dimensions. It can stand where `scipy.spatial.KDTree` stands.

    The tuning arguments are SciPy's and change nothing here: the tree always copies its data and picks its own shape.
    """

    squared_factor = Fraction(1)
    boxsize = None

    @standard_mode
    def __init__(
        self,
        data: Any,
        leafsize: int = 10,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: Any = None,
    ) -> None:
        if boxsize is not None:
            raise NotImplementedError("periodic boxes (boxsize) are not supported")
        self.leafsize = positive_integer(leafsize, "leafsize")
        self._tree = Tree.over(Cloud.of(as_points(data)))
        self._sites = self._tree.sites

    @property
    def mins(self) -> np.ndarray:
        """The least value of each coordinate."""
        return self.data.min(axis=0) if self.n else np.zeros(self.m)

    @property
    def maxes(self) -> np.ndarray:
        """The greatest value of each coordinate."""
        return self.data.max(axis=0) if self.n else np.zeros(self.m)

    @standard_mode
    def query(
        self, x: Any, k: Any = 1, eps: Any = 0, p: float = 2, distance_upper_bound: Any = math.inf, workers: int = 1
    ) -> tuple[Any, Any]:
        """(distances, indices) of the k nearest points, in order of (exact distance, index).

        k may list the ranks wanted, counted from 1; the scalar 1 drops the last axis. Distances are rounded up.
        Only points strictly nearer than `distance_upper_bound` count, and a missing neighbour is (inf, n).
        With eps > 0, the answer at each rank is within 1 + eps of the true distance at that rank.
        """
        eps = _euclidean(p, eps)
        queries, shape = as_batch(x, self.m)
        below = None
        if not is_infinite(distance_upper_bound):
            below = self._radii(distance_upper_bound, (), queries, "distance_upper_bound")
        if type(k) is int or np.ndim(k) == 0:
            k = positive_integer(k, "k")
            alone = shape in ((), (1,)) and below is None and workers in (1, -1)
            answer = nearest_to_one(self._tree, queries, k) if alone else None
            answer = answer or Batch(self._tree, queries, workers).nearest(k, eps, below)
            return shaped(*answer, shape if k == 1 else (*shape, k))
        columns = [min(positive_integer(rank, "k") - 1, self.n) for rank in k]
        distances, indices = Batch(self._tree, queries, workers).nearest(max(columns, default=0) + 1, eps, below)
        return shaped(distances[:, columns], indices[:, columns], (*shape, len(columns)))

    @standard_mode
    def query_ties(self, x: Any, k: int = 1, workers: int = 1) -> Any:
        """The indices of the k nearest points and of every further one tied with the k-th, by (distance, index).

        One point gets a list, and an array of points an object array of lists.
        """
        queries, shape = as_batch(x, self.m)
        pieces = Batch(self._tree, queries, workers).ties(positive_integer(k, "k"), lambda ties: _lists(ties, False))
        return _gathered(pieces, shape)

    @standard_mode
    def query_ball_point(
        self,
        x: Any,
        r: Any,
        p: float = 2.0,
        eps: Any = 0,
        workers: int = 1,
        return_sorted: bool | None = None,
        return_length: bool = False,
    ) -> Any:
        """The indices in the closed ball of radius r about each point of x; or, with `return_length`, their number.

        One point gets a list, and an array of points an object array of lists. Lists are always exact and sorted.
        """
        _euclidean(p, eps)
        queries, shape = as_batch(x, self.m)
        batch, radii = Batch(self._tree, queries, workers), self._radii(r, shape, queries)
        if return_length:
            return batch.count(radii).reshape(shape)[()]
        return _gathered(batch.inside(radii, _lists), shape)

    def query_ball_tree(self, other: "KDTree", r: Any, p: float = 2.0, eps: Any = 0) -> list[list[int]]:
        """For each point of this tree, the sorted indices of the other tree's points within r of it."""
        return self._partner(other).query_ball_point(self._sites.points(), _scalar(r), p, eps).tolist()

    @standard_mode
    def query_pairs(self, r: Any, p: float = 2.0, eps: Any = 0, output_type: str = "set") -> Any:
        """The pairs i < j of points within r of each other: a "set" of tuples, or a sorted "ndarray"."""
        _euclidean(p, eps)
        if output_type not in ("set", "ndarray"):
            raise ValueError(f"output_type must be 'set' or 'ndarray'; got {output_type!r}")

        def ascending(pairs: Pairs) -> np.ndarray:
            rows, indices = pairs.rows, pairs.indices
            return (rows.astype(np.uint64) << 32 | indices.astype(np.uint64))[rows < indices]

        pieces = Batch(self._tree, None, 1).inside(self._radii(r, (), self._corners()), ascending)
        keys = np.sort(np.concatenate([np.empty(0, np.uint64), *pieces]))
        found = np.stack([keys >> 32, keys & 0xFFFFFFFF], axis=1).astype(np.intp)
        return found if output_type == "ndarray" else set(zip(*found.T.tolist(), strict=True))

    @standard_mode
    def count_neighbors(
        self, other: "KDTree", r: Any, p: float = 2.0, weights: Any = None, cumulative: bool = True
    ) -> Any:
        """How many pairs, one point from each tree, lie within r; or within each r of a list.

        Without `cumulative`, each radius leaves out the pairs of the one before. With `weights` (one array for a tree
        against itself, or a tuple of two), a pair counts as the product of its weights, summed in floating point.
        """
        _euclidean(p)
        if np.ndim(r) > 1:
            raise ValueError("r must be one radius or a list of them")
        own = self._sites.points()
        batch = Batch(self._partner(other)._tree, own, 1)
        radii = other._radii(r, np.shape(r), own)
        if not cumulative and (radii.values[1:] < radii.values[:-1]).any():
            raise ValueError("r must not decrease when cumulative is False")
        if isinstance(weights, tuple) and all(weight is None for weight in weights):
            weights = None
        if weights is None:
            totals = np.array([batch.count(radii.take([i])).sum() for i in range(len(radii))], np.intp)
        else:
            both = self._weights(other, weights)
            totals = np.array([_weighted(batch, radii.take([i]), *both) for i in range(len(radii))])
        totals = totals if cumulative else np.diff(totals, prepend=0)
        return totals if np.ndim(r) else totals.item() if weights is None else totals[0]

    @standard_mode
    def sparse_distance_matrix(
        self, other: "KDTree", max_distance: Any, p: float = 2.0, output_type: str = "dok_matrix"
    ) -> Any:
        """The distances, rounded up, from this tree's points (rows) to the other's (columns), up to `max_distance`.

        `output_type` is "dok_matrix", "coo_matrix", "dok_array", "coo_array", "dict" or "ndarray" (fields i, j, v).
        """
        _euclidean(p)
        if output_type not in ("dok_matrix", "coo_matrix", "dok_array", "coo_array", "dict", "ndarray"):
            raise ValueError(f"unknown output_type {output_type!r}")
        own = self._sites.points()
        pieces = Batch(self._partner(other)._tree, own, 1).inside(
            other._radii(max_distance, (), own),
            lambda pairs: np.rec.fromarrays([pairs.rows, pairs.indices, pairs.distances()], dtype=_ENTRY),
        )
        entries = np.concatenate([np.empty(0, _ENTRY), *pieces]).view(_ENTRY, np.ndarray)
        entries = entries[np.lexsort((entries["j"], entries["i"]))]
        if output_type == "ndarray":
            return entries
        if output_type == "dict":
            return {(i, j): v for i, j, v in entries.tolist()}
        from scipy import sparse

        build = sparse.coo_matrix if output_type.endswith("matrix") else sparse.coo_array
        return build((entries["v"], (entries["i"], entries["j"])), shape=(self.n, other.n)).asformat(output_type[:3])

    def _radii(self, r: Any, shape: tuple[int, ...], queries: Points, name: str = "the radius") -> Points:
        return as_radii(r, shape, (self._corners(), queries), name)

    def _corners(self) -> Points:
        frame = self._sites.frame
        return Points(self._tree.boxes[0, : 2 if self.n else 0], frame.unit, frame.origin)

    def _partner(self, other: "KDTree") -> "KDTree":
        if not isinstance(other, KDTree):
            raise TypeError(f"the other tree must be an exactann.KDTree, not {type(other).__name__}")
        if other.m != self.m:
            raise ValueError(f"the trees have different dimensions, {self.m} and {other.m}")
        return other

    def _weights(self, other: "KDTree", weights: Any) -> list[np.ndarray]:
        if not isinstance(weights, tuple):
            if other is not self:
                raise ValueError("two different trees need a tuple of two arrays of weights")
            weights = weights, weights
        both = []
        for tree, given in zip((self, other), weights, strict=True):
            both.append(np.ones(tree.n) if given is None else np.asarray(given, np.float64))
            if both[-1].shape != (tree.n,):
                raise ValueError(f"weights of shape {both[-1].shape} do not match a tree of {tree.n} points")
        return both


def _euclidean(p: float, eps: Any = 0) -> Any:
    """Refuse any other metric, and give eps exactly."""
    if p != 2:
        raise NotImplementedError(f"only the Euclidean metric, p = 2, is supported; got p = {p}")
    return 0 if type(eps) is int and not eps else non_negative(eps, "eps")


def _scalar(r: Any) -> Any:
    if np.ndim(r):
        raise ValueError("r must be one radius")
    return r


def _lists(pairs: Pairs, by_index: bool = True) -> tuple[np.ndarray, list[list[int]]]:
    """The queries that have pairs, and the list of indices of each."""
    starts, indices = pairs.starts(), pairs.indices
    if by_index:
        indices = np.sort(pairs.owners.view(np.uint64) << 32 | indices.view(np.uint64)) & 0xFFFFFFFF
    flat = indices.tolist()
    return pairs.rows[starts[:-1]], [flat[start:stop] for start, stop in pairwise(starts.tolist())]


def _gathered(pieces: list[tuple[np.ndarray, list[list[int]]]], shape: tuple[int, ...]) -> Any:
    lists, missing = np.empty(math.prod(shape), object), np.ones(math.prod(shape), bool)
    for rows, found in pieces:
        lists[rows], missing[rows] = np.fromiter(found, object, len(found)), False
    for row in np.flatnonzero(missing).tolist():
        lists[row] = []
    return lists.reshape(shape)[()]


def _weighted(batch: Batch, radius: Points, own: np.ndarray, other: np.ndarray) -> float:
    around = np.zeros(len(own))
    batch.inside(radius, lambda pairs: np.add.at(around, pairs.rows, other[pairs.indices]))
    return math.fsum(own * around)
