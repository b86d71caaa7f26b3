"""What both walking indexes share, and `ClarksonIndex`.

Every list of its skip list has passed the exact test, so each walk ends at a (1+eps)-neighbour. A list depends on the
points, the seed, its site and its level, and never on which worker built it.
"""

import math
from functools import partial
from typing import Any, Self

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import fraction, non_negative
from exactann.clarkson.certificate import Certificate, factors
from exactann.clarkson.certify import GivenLists, Judge, time_limit
from exactann.clarkson.containment.prover import ListProof, Prover, has_fans, pair_seconds
from exactann.clarkson.formulas import default_step
from exactann.clarkson.lists.build import Recipe, build
from exactann.clarkson.lists.reweight import reweight
from exactann.clarkson.lists.slices import sliced
from exactann.clarkson.skiplist import SkipList
from exactann.clarkson.walk import FEW_QUERIES, Walk
from exactann.metrics.answer import blank_answer
from exactann.points.cloud import Cloud, Copies
from exactann.points.convert import as_euclidean, unmasked
from exactann.points.pointset import Points
from exactann.points.ragged import Ragged
from exactann.runtime.executor import MAX_SECONDS, Executor
from exactann.runtime.fpmode import standard_mode
from exactann.search.index import Index, State, Trace, shaped
from exactann.search.kdtree.intake import plain_doubles
from exactann.search.sites import present

METHODS = ("greedy", "reweight", "slices")

_PLAIN_INDICES = (int, np.intp)
_PLAIN_WORKERS = (1, -1, None)


class WalkIndex(Index):
    """A skip list over the first copy of each point, the walk over it, and the proof of its bottom level."""

    @standard_mode
    def query(self, x: Any, workers: int = 1, *, start: Any = None) -> tuple[Any, Any]:
        """Find a near neighbour of each point, within the index's guarantee.

        Parameters
        ----------
        x : array_like of shape (..., m)
        workers : int
            The number of threads, or −1 for all cores.
        start : int, or array_like of int of shape (...), optional
            The point at which each walk begins, such as its answer in the last round of a registration. By default,
            one near the query. An exact answer does not depend on it, and a (1+ε) answer depends only on the query and
            its start.

        Returns
        -------
        distances, indices : ndarray of shape (...)
            Distances are rounded up. In an empty index, the neighbour is (inf, 0).

        Examples
        --------
        >>> import exactann as ea
        >>> ea.DelaunayWalk([[3, 4], [90, 0], [9, 9]]).query([[0, 0]], start=1)
        (array([5.]), array([0]))
        """
        if workers in _PLAIN_WORKERS and (found := self._query_directly(plain_doubles(x, self._meaning), start)):
            return found
        given, shape = self._as_batch(x)
        points, rows = present(given)
        starts = None if start is None else self._checked_starts(start, given, shape)
        if self.n:
            distances, indices = self._walk.answer(Cloud.of(points, self._sites.frame), starts, workers)
        else:
            distances, indices = blank_answer(len(points), 1, 0)
        return shaped(rows.by_index(distances, math.inf), rows.by_index(indices, self.n), shape)

    @standard_mode
    def trace(self, q: Any, start: int | None = None) -> Trace:
        """Record the steps that `query` takes for one point.

        Parameters
        ----------
        q : array_like of shape (m,)
        start : int, optional
            As in `query`.

        Returns
        -------
        Trace
            Each step is a `Scan`. Where a walk falls back, a step begins elsewhere than the last one moved to.

        Examples
        --------
        >>> import exactann as ea
        >>> [scan.site for scan in ea.DelaunayWalk([[0], [1], [2]]).trace([0], start=2).steps]
        [2, 1, 0]
        """
        point = self._as_point(q, "trace takes one point")
        distance, index = self.query(q, start=start)
        scans = tuple(self._walk.scans(point.row(0), start)) if self.n else ()
        return Trace(index, distance, sum(1 + scan.tested for scan in scans), scans)

    def _query_directly(self, x: np.ndarray, start: Any) -> tuple[Any, Any] | None:
        """The answer for a few plain doubles with plain starts; or None, if they need the general way."""
        d, n = self._sites.high.shape
        if type(start) is np.ndarray:
            is_plain = start.dtype == np.intp and start.shape == x.shape[:-1]
        else:
            is_plain = start is None or (type(start) in _PLAIN_INDICES and 0 <= start < n)
        if not (is_plain and n):
            return None
        if x.shape == (d,):
            found = self._walk.answer_directly(x[:, None].copy(), start)
            return found and (found[0].item(), found[1].item())
        if x.shape[1:] == (d,) and len(x) <= FEW_QUERIES:
            return self._walk.answer_directly(x.T.copy(), start)
        return None

    def _checked_starts(self, start: Any, queries: Points, shape: tuple[int, ...]) -> np.ndarray:
        """A start for each query that is not absent. The others had no answer in the last round, so may have any."""
        starts = np.asarray(unmasked(start, "start"))
        if starts.shape not in ((), shape):
            raise ValueError(f"start must be one index, or have the queries' shape {shape}; got shape {starts.shape}")
        starts = np.broadcast_to(starts.reshape(-1), len(queries))
        starts = starts[~queries.absent] if queries.has_absent_rows else starts
        if self.n and len(starts) and (starts.dtype.kind not in "iu" or starts.min() < 0 or starts.max() >= self.n):
            raise ValueError(f"start must hold the indices of points, which are integers from 0 to {self.n - 1}")
        return starts

    @property
    def lists(self) -> list[list[int]]:
        """Each point's list on the bottom level, as indices into `points`. Copies share the list of the first."""
        return self._bottom_lists().tolist()

    @property
    def levels(self) -> list[np.ndarray]:
        """The indices of the sites on each level, from the bottom up."""
        heights = self._walk.graph.heights
        return [np.flatnonzero(heights > level) for level in range(heights.max(initial=0))]

    @standard_mode
    def certificate(self, *, workers: int = -1, scheduler: Any = None, max_seconds: Any = math.inf) -> Certificate:
        """The proof that `lists` are right for every query.

        It is made now, unless the index was built in this process by the containment test, which writes it anyway.

        Parameters
        ----------
        workers, scheduler, max_seconds
            Who makes it, and the longest job to try, as for `certify_lists`.

        Returns
        -------
        Certificate

        Examples
        --------
        >>> import exactann as ea
        >>> ea.DelaunayWalk([[0], [1], [5]]).certificate().lists
        [[1], [0, 2], [1]]
        """
        if self._certificate is not None:
            return self._certificate
        graph = GivenLists(self._sites.points(), self._bottom_lists())
        executor = Executor(workers, scheduler, time_limit(max_seconds))
        verdict = Judge(graph, self._eps, self._step, executor).verdict()
        if verdict.certificate is None:
            raise ValueError(f"the stored index is damaged: the list of point {verdict.site} fails")
        return verdict.certificate

    def __getstate__(self) -> dict[str, Any]:
        """Without the certificate, which is many times as large as the rest."""
        return vars(self) | {"_certificate": None}

    def _begin(self, points: Points, eps: mpq) -> np.ndarray:
        """Take the points, and give the indices of the distinct ones."""
        self._sites, self._copies, self._step = Cloud.of(points), Copies.of(points), default_step(eps)
        self._eps, self.eps, self.step = eps, fraction(eps), fraction(self._step)
        self.squared_factor = (1 + self.eps) ** 2
        self._certificate: Certificate | None = None
        return self._copies.firsts

    def _build(self, points: Points, heights: np.ndarray, recipe: Recipe, executor: Executor) -> None:
        graph, self._certificate = build(points, self._copies, heights, recipe, executor)
        self._walk = Walk(self._sites, self._copies, graph, self._step)

    def _bottom_lists(self) -> Ragged:
        return self._walk.graph.lists.take(self._walk.graph.nodes[self._copies.originals])

    def _state(self) -> State:
        graph = self._walk.graph
        return {"heights": graph.heights, "starts": graph.lists.starts, "members": graph.lists.indices}

    def _load(self, points: Points, eps: mpq, state: State) -> None:
        distinct = self._begin(points, eps)
        graph = SkipList.checked(state.get("heights"), state.get("starts"), state.get("members"))
        if len(graph.heights) != len(points) or not np.array_equal(graph.heights.nonzero()[0], distinct):
            raise ValueError("the lists do not match the points")
        self._walk = Walk(self._sites, self._copies, graph, self._step)


class ClarksonIndex(WalkIndex):
    """(1+eps)-neighbours by a walk over short lists, with a certificate that covers every query in space.

    Parameters
    ----------
    points : (n, d) points
    eps : number or str
        Greater than 0.
    method : str
        How the lists are chosen. "greedy" is quick and short, and "reweight" is near the shortest list by a proved
        factor. "slices" meets the size bound.
    seed : int
        Fixes the levels and the samples.
    workers : int
        How many cores to use; −1 is all.
    scheduler : str or distributed.Client, optional
        A Dask cluster to use in their place.
    max_seconds : number
        A build that is estimated to take longer is refused.

    Examples
    --------
    >>> import exactann as ea
    >>> index = ea.ClarksonIndex([[0, 0], [4, 0], [0, 3]], "1/2")
    >>> index.query([4, 1])
    (1.0, 1)
    >>> index.certificate().lists
    [[1, 2], [0, 2], [0, 1]]
    """

    @standard_mode
    def __init__(
        self,
        points: Any,
        eps: Any,
        *,
        method: str = "greedy",
        seed: int = 0,
        workers: int = -1,
        scheduler: Any = None,
        max_seconds: Any = MAX_SECONDS,
    ) -> None:
        points = self._adopt(as_euclidean(points, "ClarksonIndex"))
        eps = self._configure(eps, method, seed)
        distinct = self._begin(points, eps)
        n, d = len(distinct), points.d
        heights = np.zeros(len(points), np.intp)
        heights[distinct] = np.random.default_rng(self.seed).geometric(1 / 2, n)
        heights = np.minimum(heights, np.sort(heights)[-2] if n > 1 else 1)  # a level of one site has nothing to scan
        choose: dict[str, Any] = {"greedy": Prover.grow, "reweight": partial(_reweighted, self.seed), "slices": sliced}
        recipe = Recipe(eps, self._step, choose[method], holds_gil=method != "greedy" or not has_fans(d, eps))
        executor = Executor(workers, scheduler, time_limit(max_seconds))
        if not has_fans(d, eps):
            executor.check_time_limit(pair_seconds(n * (n - 1), d))
        self._build(points, heights, recipe, executor)

    def _configure(self, eps: Any, method: Any, seed: Any) -> mpq:
        """Check and keep the options, and give eps exactly."""
        eps, whole = factors(eps)[0], non_negative(seed, "seed")
        if not eps:
            raise ValueError("eps must be positive; DelaunayWalk is the exact walk")
        if not isinstance(method, str) or method not in METHODS:
            raise ValueError(f"method must be one of {', '.join(METHODS)}; got {method!r}")
        if whole.denominator != 1:
            raise ValueError(f"seed must be a whole number; got {seed}")
        self.method, self.seed = method, int(whole)
        return eps

    def _state(self) -> State:
        return super()._state() | {"eps": str(self.eps), "method": self.method, "seed": str(self.seed)}

    @classmethod
    def _restore(cls, points: Points, state: State) -> Self:
        index = cls.__new__(cls)
        index._load(points, index._configure(state.get("eps"), state.get("method"), state.get("seed")), state)
        return index


def _reweighted(seed: int, prover: Prover, index: int) -> ListProof:
    return reweight(prover, index, np.random.default_rng([seed, len(prover.sites), index]))[0]
