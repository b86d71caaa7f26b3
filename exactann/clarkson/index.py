"""`ClarksonIndex`: a skip list whose every list has passed the exact test, so each walk ends at a (1+eps)-neighbour.

A list depends on the points, the seed, its site and its level, and never on which worker built it.
"""

from functools import partial
from typing import Any, Self

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import non_negative
from exactann.clarkson.building import Recipe
from exactann.clarkson.certificate import factors
from exactann.clarkson.cost import pair_seconds, time_limit
from exactann.clarkson.graph import WalkIndex
from exactann.clarkson.prover import Proof, Prover, has_fans
from exactann.clarkson.reweight import reweight
from exactann.clarkson.slices import sliced
from exactann.points.intake import as_euclidean
from exactann.points.pointset import Points
from exactann.runtime.executor import MAX_SECONDS, Executor
from exactann.runtime.mode import standard_mode
from exactann.search.index import State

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


def _reweighted(seed: int, prover: Prover, index: int) -> Proof:
    return reweight(prover, index, np.random.default_rng([seed, len(prover.sites), index]))[0]
