"""`ClarksonIndex`: a skip list whose every list has passed the exact test, so each walk ends at a (1+eps)-neighbour.

A list depends on the points, the seed, its site and its level, and never on which process built it.
"""

import functools
from typing import Any, Self

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import non_negative
from exactann.clarkson.certificate import factors
from exactann.clarkson.estimate import MAX_SECONDS, afford, build_seconds
from exactann.clarkson.graph import Built, WalkIndex, built
from exactann.clarkson.prover import greedy
from exactann.clarkson.reweight import reweight
from exactann.clarkson.sites import Site, Sites, first_copies
from exactann.clarkson.slices import sliced
from exactann.points.intake import as_points
from exactann.points.pointset import Points
from exactann.runtime.mode import standard_mode
from exactann.search.index import State

METHODS = ("greedy", "reweight", "slices")


class ClarksonIndex(WalkIndex):
    """(1+eps)-neighbours by a walk over short lists, with a certificate that covers every query in space.

    `method` chooses the lists: "greedy" is quick and short, "reweight" is near the shortest list by a proved factor,
    and "slices" meets the size bound. A build that is estimated to take over `max_seconds` is refused.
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
        max_seconds: Any = MAX_SECONDS,
    ) -> None:
        points = as_points(points)
        eps, self.method, self.seed = _checked(eps, method, seed)
        distinct = self._begin(points, eps)
        afford(build_seconds(method, len(distinct), points.d, eps), workers, max_seconds)
        heights = np.zeros(len(points), np.intp)
        heights[distinct] = np.random.default_rng(self.seed).geometric(1 / 2, len(distinct))
        # A level of one site has nothing to scan.
        heights = np.minimum(heights, np.sort(heights)[-2] if len(distinct) > 1 else 1)
        prepare = functools.partial(_Builder, points, heights, eps, self._step, method, self.seed)
        self._build(points, heights, prepare, workers)

    def _state(self) -> State:
        return super()._state() | {"eps": str(self.eps), "method": self.method, "seed": str(self.seed)}

    @classmethod
    def _restore(cls, points: Points, state: State) -> Self:
        eps, method, seed = _checked(state.get("eps"), state.get("method"), state.get("seed"))
        index = cls._stored(points, eps, state)
        index.method, index.seed = method, seed
        return index


def _checked(eps: Any, method: Any, seed: Any) -> tuple[mpq, str, int]:
    eps, whole = factors(eps)[0], non_negative(seed, "seed")
    if not eps:
        raise ValueError("eps must be positive; DelaunayWalk is the exact walk")
    if not isinstance(method, str) or method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}; got {method!r}")
    if whole.denominator != 1:
        raise ValueError(f"seed must be a whole number; got {seed}")
    return eps, method, int(whole)


class _Builder:
    def __init__(self, points: Points, heights: np.ndarray, eps: mpq, step: mpq, method: str, seed: int) -> None:
        self.eps, self.step, self.method, self.seed = eps, step, method, seed
        self.levels = [Sites(points, np.flatnonzero(heights > level)) for level in range(heights.max())]
        self.ends = np.cumsum(heights)
        self.places = np.searchsorted(self.levels[0].labels, first_copies(points))

    def __call__(self, node: int) -> Built:
        s = int(np.searchsorted(self.ends, node, "right"))
        level = node - int(self.ends[s - 1] if s else 0)
        sites = self.levels[level]
        site = Site(sites, int(np.searchsorted(sites.labels, s)), self.eps, self.step)
        if self.method == "reweight":
            proof = reweight(site, np.random.default_rng([self.seed, node]))[0]
        else:
            proof = greedy(site) if self.method == "greedy" else sliced(site)
        return built(proof, sites, site.index, None if level else self.places)
