"""What a `KDTree` holds: its points and metric, their updates, and their stored form. The searches are in interface.py.

Sites that never change are read with no lock. Those that do are read and written under the tree's.
"""

import contextlib
import math
import threading
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, Self

import numpy as np

from exactann.arithmetic.numbers import fraction, nearest
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.metric import Metric
from exactann.metrics.names import adjusted, spelling
from exactann.points.masks import unmasked
from exactann.points.pointset import Points
from exactann.runtime.locks import wait_for_at_fork
from exactann.runtime.mode import standard_mode
from exactann.search.index import Index, State
from exactann.search.kdtree import changing
from exactann.search.kdtree.direct import plain_doubles
from exactann.search.kdtree.numbering import Numbering, present
from exactann.search.kdtree.sites import Sites


class TreeBase(Index):
    squared_factor = Fraction(1)

    def __init__(self, points: Points, metric: Metric) -> None:
        if metric is not EUCLIDEAN:
            metric.check(points, "points")
        self._own_metric = metric
        self._m = points.d
        self._meaning = points.meaning
        live, numbering = present(points)
        self._searched = Sites(metric.cloud(live), numbering)
        self._lock = threading.Lock()

    @property
    def n(self) -> int:
        """The number of indices given so far. Deleted points count too."""
        sites = self._searched
        if not sites.is_changing:
            return sites.n
        with self._lock:
            return self._searched.n

    @property
    def m(self) -> int:
        """The dimension of the points."""
        return self._m

    @property
    def metric(self) -> str:
        """The name of the metric."""
        return self._own_metric.name

    @property
    @standard_mode
    def boxsize(self) -> np.ndarray | None:
        """The side of the periodic box on each axis, with 0 for an open one, as floats or else `Fraction`s; or None."""
        sizes = self._own_metric.boxsize
        if sizes is None:
            return None
        are_doubles = all(size == nearest(size) for size in sizes)
        return np.resize(np.array([nearest(size) if are_doubles else fraction(size) for size in sizes]), self.m)

    @property
    def deleted(self) -> np.ndarray:
        """n booleans, True for each point that has been deleted, or whose row was absent from the start."""
        with self._reading() as sites:
            mask = np.ones(sites.n, bool)
            mask[sites.live_indices()] = False
        return mask

    @property
    @standard_mode
    def data(self) -> np.ndarray:
        """The points as a read-only array: float64 if that loses nothing, else exact. A deleted point's row is NaN."""
        with self._reading() as sites:
            if sites.as_array is None:
                array = live = self._as_array(sites.live_points())
                if sites.live < sites.n:
                    array = np.full((sites.n, self.m), math.nan, live.dtype if live.dtype.kind == "f" else object)
                    array[sites.live_indices()] = live
                array.flags.writeable = False
                sites.as_array = array
            return sites.as_array

    def _described_points(self) -> Points:
        """With a row for each index. That of a deleted point is absent."""
        with self._reading() as sites:
            points, absent = sites.live_points(), None
            if sites.live < sites.n:
                rows = np.full(sites.n, -1)
                rows[sites.live_indices()] = np.arange(sites.live)
                points, absent = points.take(rows) if sites.live else Points(np.zeros((sites.n, self.m))), rows < 0
        return points.described(self._own_meaning(), absent)

    @property
    @standard_mode
    def mins(self) -> np.ndarray:
        """The least value of each coordinate, in the type of `data`."""
        return self._extremes().min(axis=0)

    @property
    @standard_mode
    def maxes(self) -> np.ndarray:
        """The greatest value of each coordinate, in the type of `data`."""
        return self._extremes().max(axis=0)

    def _extremes(self) -> np.ndarray:
        with self._reading() as sites:
            if sites.outermost is None and sites.live:
                sites.outermost = self._as_array(sites.extremes(self._own_metric))
            return np.zeros((1, self.m)) if sites.outermost is None else sites.outermost

    @property
    @standard_mode
    def size(self) -> int:
        """The number of nodes."""
        return len(self._settled().tree.arrays.nodes)

    @property
    @standard_mode
    def indices(self) -> np.ndarray:
        """The indices of the points, in the order of the leaves."""
        sites = self._settled()
        return sites.numbering.indices(sites.tree.sites.labels.astype(np.intp))

    @standard_mode
    def insert(self, points: Any) -> Any:
        """Add points to the tree.

        Parameters
        ----------
        points : array_like of shape (..., m)
            Of any kind of number, whatever the tree holds so far.

        Returns
        -------
        ndarray of shape (...)
            Their indices, which continue from `n`.

        Examples
        --------
        >>> import exactann as ea
        >>> tree = ea.KDTree([[0, 0], [9, 9]])
        >>> tree.insert([[5, 5], ["1/3", 2**70]])
        array([2, 3])
        >>> tree.query([[5, 6]])
        (array([1.]), array([2]))
        """
        with self._lock:
            sites = self._searched
            if isinstance(sites, changing.ChangingSites) and sites.insert_double(
                x := plain_doubles(points, self._meaning)
            ):
                return np.intp(sites.n - 1) if x.ndim == 1 else np.array([sites.n - 1])
        new, shape = self._as_batch(points, "points")
        wait_for_at_fork(self._lock)
        with self._lock:
            sites, first = self._searched, self._searched.n
            if new.has_absent_rows:
                self._searched = changing.rebuilt(sites, self._own_metric, adding=new)
            else:
                self._searched = changing.inserted(sites, new.bare(), self._own_metric)
        return np.arange(first, first + len(new)).reshape(shape)[()]

    @standard_mode
    def delete(self, indices: Any) -> None:
        """Remove points for good. No index is used again, and `n` does not fall.

        Parameters
        ----------
        indices : int or array_like of int
            If one is unknown, deleted already or given twice, this raises `ValueError` and removes nothing.

        Examples
        --------
        >>> import exactann as ea
        >>> tree = ea.KDTree([[0], [1], [5]])
        >>> tree.delete([1])
        >>> tree.query([1], k=3)
        (array([ 1.,  4., inf]), array([0, 2, 3]))
        """
        given = np.asarray(list(indices) if isinstance(indices, set | frozenset) else unmasked(indices, "indices"))
        if given.size and given.dtype.kind not in "iu":
            raise ValueError(f"indices must be integers; got {given.dtype}")
        given = np.sort(given, axis=None)
        if (repeats := given[1:][given[1:] == given[:-1]]).size:
            raise ValueError(f"index {repeats[0]} is given twice")
        wait_for_at_fork(self._lock)
        with self._lock:
            sites = self._searched
            self._searched = changing.deleted(sites, sites.labels_of(given), self._own_metric)

    def _metric(self, p: Any) -> Metric:
        return self._own_metric if p is None else adjusted(self._own_metric, p=p)

    def _as_batch(self, x: Any, name: str = "queries") -> tuple[Points, tuple[int, ...]]:
        """As in SciPy, a bare number is a point in one dimension."""
        is_number = self._m == 1 and not isinstance(x, list | tuple | Points) and np.ndim(x) == 0
        points, shape = super()._as_batch([x] if is_number else x, name)
        if self._own_metric is not EUCLIDEAN:
            self._own_metric.check(points, name)
        return points, shape

    @contextlib.contextmanager
    def _reading(self, queries: float = 0) -> Iterator[Sites]:
        """The sites, which no update changes inside this block, for a job of so many queries."""
        sites = self._searched
        if sites.is_changing:
            with self._lock:
                sites = self._searched
                if isinstance(sites, changing.ChangingSites):
                    if not sites.repays_rebuilding(queries):
                        yield sites
                        return
                    sites = self._searched = changing.rebuilt(sites, self._own_metric)
        yield sites

    def _settled(self) -> Sites:
        """The points as sites that never change, and whose labels are all live. After an update, that takes a build."""
        with self._reading(math.inf) as sites:
            return sites

    def _points_at(self, indices: np.ndarray) -> Points:
        with self._reading() as sites:
            return sites.points(sites.labels_of(indices))

    def _euclidean_metric(self) -> Metric:
        if self._own_metric.p != 2:
            raise ValueError(f"squared distances are Euclidean, and this tree's metric is {self.metric}")
        return self._own_metric

    def _stored(self) -> tuple[Points, State]:
        words = spelling(self._own_metric)
        state: State = {"metric": words.pop("name"), **words}
        with self._reading() as sites:
            if sites.live < sites.n:
                state |= {"n": sites.n, "indices": sites.live_indices().astype(np.int64)}
            return sites.live_points(), state

    @classmethod
    def _restore(cls, points: Points, state: State) -> Self:
        tree = super()._restore(points, {key: word for key, word in state.items() if key not in ("n", "indices")})
        if "indices" in state:
            n, kept = state["n"], np.asarray(state["indices"])
            is_valid = type(n) is int and kept.dtype.kind == "i" and kept.shape == (len(points),)
            if not (is_valid and (np.diff(kept, prepend=-1, append=n) > 0).all()):
                raise ValueError("its indices are not valid")
            tree._searched.numbering = Numbering(kept.astype(np.intp), int(n) - len(kept))
        return tree

    @standard_mode
    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_searched": self._settled(), "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self._searched.live:,} points in {self.m}-D>"
