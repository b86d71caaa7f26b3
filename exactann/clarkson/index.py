"""`ClarksonIndex`: a skip list whose every list has passed the exact test, so each walk ends at a (1+eps)-neighbour.

A list depends on the points, the seed, its site and its level, and never on which worker built it.
"""

import math
from functools import partial
from typing import Any, Self

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import fraction, non_negative
from exactann.clarkson.certificate import Certificate, factors
from exactann.clarkson.certify import GivenLists, Judge
from exactann.clarkson.containment.prover import ListProof, Prover, has_fans
from exactann.clarkson.cost import pair_seconds, time_limit
from exactann.clarkson.formulas import default_step
from exactann.clarkson.lists.build import Recipe, build
from exactann.clarkson.lists.reweight import reweight
from exactann.clarkson.lists.slices import sliced
from exactann.clarkson.skiplist import SkipList
from exactann.clarkson.walk import Scan, Walk
from exactann.points.cloud import Cloud, Copies
from exactann.points.convert import as_euclidean
from exactann.points.pointset import Points
from exactann.points.ragged import Ragged
from exactann.runtime.executor import MAX_SECONDS, Executor
from exactann.runtime.fpmode import standard_mode
from exactann.search.index import NearIndex, State

# What both walking indexes share: a skip list over each point's first copy, and the proof of its bottom level.


class WalkIndex(NearIndex):
    _sliced = False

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
    def certificate(self, *, workers: int = -1, scheduler: Any = None) -> Certificate:
        """The proof that `lists` are right for every query. An index that was loaded or unpickled proves them afresh.

        Parameters
        ----------
        workers, scheduler
            Who proves them, as for `certify_lists`.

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
        verdict = Judge(graph, self._eps, self._step, Executor(workers, scheduler, math.inf)).verdict()
        if verdict.certificate is None:
            raise ValueError(f"the stored index is damaged: the list of point {verdict.site} fails")
        return verdict.certificate

    def __getstate__(self) -> dict[str, Any]:
        """Without the certificate, which is many times as large as the rest."""
        return vars(self) | {"_certificate": None}

    def _begin(self, points: Points, eps: mpq) -> np.ndarray:
        """Take the points, and give the indices of the distinct ones."""
        self._sites, self._copies, self._step = Cloud.of(points), Copies.of(points), default_step(eps)
        self._promise(eps)
        self.step = fraction(self._step)
        self._certificate: Certificate | None = None
        return self._copies.firsts

    def _build(self, points: Points, heights: np.ndarray, recipe: Recipe, executor: Executor) -> None:
        graph, self._certificate = build(points, self._copies, heights, recipe, executor)
        self._walk = Walk(self._sites, graph, self._step, self._sliced)

    def _bottom_lists(self) -> Ragged:
        return self._walk.graph.lists.take(self._walk.graph.nodes[self._copies.originals])

    def _propose(self, queries: Cloud, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
        return np.arange(first, last), self._walk.ends(queries, first, last)

    def _trace(self, query: Cloud) -> tuple[int, list[Scan]]:
        scans = list(self._walk.scans(query.point(0)))
        return sum(1 + scan.tested for scan in scans), scans

    def _state(self) -> State:
        graph = self._walk.graph
        return {"heights": graph.heights, "starts": graph.lists.starts, "members": graph.lists.indices}

    def _load(self, points: Points, eps: mpq, state: State) -> None:
        distinct = self._begin(points, eps)
        graph = SkipList.checked(state.get("heights"), state.get("starts"), state.get("members"))
        if len(graph.heights) != len(points) or not np.array_equal(graph.heights.nonzero()[0], distinct):
            raise ValueError("the lists do not match the points")
        self._walk = Walk(self._sites, graph, self._step, self._sliced)


# `ClarksonIndex`: a skip list whose every list has passed the exact test, so each walk ends at a (1+eps)-neighbour.

METHODS = ("greedy", "reweight", "slices")


class ClarksonIndex(WalkIndex):
    """(1+eps)-neighbours by a walk over short lists, with a certificate that covers every query in space.

    Parameters
    ----------
    points : (n, d) points
    eps : number or str
        Greater than 0.
    method : str
        How the lists are chosen. "greedy" is quick and short, and "reweight" is near the shortest list by a proved
        factor. "slices" meets the size bound, and a step of its walk costs the same at any spread.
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
        self.method, self.seed, self._sliced = method, int(whole), method == "slices"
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
