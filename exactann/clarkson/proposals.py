"""What floating point suggests for one other site: HiGHS's multipliers, and the supports of a projection.

Nothing here is trusted. A solver may fail or lie, and that costs time only.
"""

import functools
import math
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import numpy as np
from gmpy2 import mpq
from scipy.optimize import linprog, nnls

from exactann.arithmetic.numbers import rational
from exactann.clarkson.formulas import cap_height, halfspace
from exactann.clarkson.sites import Site

P = ParamSpec("P")
R = TypeVar("R")

_ROUNDS = 10


def untrusted(function: Callable[P, R | None]) -> Callable[P, R | None]:
    """A failure of any kind becomes None: no proposal."""

    @functools.wraps(function)
    def attempt(*args: P.args, **kwargs: P.kwargs) -> R | None:
        try:
            with np.errstate(all="ignore"):
                return function(*args, **kwargs)
        except Exception:
            return None

    return attempt


@untrusted
def multipliers(site: Site, kept: list[int], b: int) -> dict[int, mpq] | None:
    """Maximise H(b)'s violation over ∩G, with a new tangent while the optimum is under Ψ, and read the duals."""
    offsets, _ = site.scaled_offsets([b, *kept])
    goal, rows = _rows(offsets[:1], float(site.weight))[0], _rows(offsets[1:], float(site.step_weight))
    cap = float(cap_height(mpq(4), site.weight)) if site.eps else math.inf
    bounds = [(-math.sqrt(cap), math.sqrt(cap))] * site.d + [(0, cap)]
    for _ in range(_ROUNDS):
        result = linprog(goal[:-1], A_ub=-rows[:, :-1], b_ub=rows[:, -1], bounds=bounds, method="highs")
        if result.fun + goal[-1] >= 0:
            return {t: rational(-x) for t, x in zip(kept, result.ineqlin.marginals, strict=False) if x < 0}
        q, y = result.x[:-1], result.x[-1]
        if goal @ [*q, max(y, q @ q), 1] < 0:  # it violates on Ψ or above, where no tangent reaches
            break
        rows = np.vstack([rows, _rows(_touching(q, y)[None], 1.0)])
    return None


@untrusted
def supports(normals: np.ndarray, offsets: np.ndarray, x: np.ndarray) -> list[int] | None:
    """The rows of {normals·z ≤ offsets} that carry the projection of x onto it: at most d of them."""
    weights, _ = nnls(np.vstack([normals.T, offsets - normals @ x]), np.append(np.zeros(len(x)), -1))
    return np.flatnonzero(weights)[: len(x)].tolist()


def _rows(points: np.ndarray, weight: float) -> np.ndarray:
    return np.array(halfspace(list(points.T), np.full(len(points), weight))).T


def _touching(q: np.ndarray, y: float) -> np.ndarray:
    """Where to put a tangent that cuts off (q, y): towards q, at about its height."""
    return q * np.sqrt(max(y, 1 / 16) / (q @ q))
