"""A query at which the walk is stuck at a site, and which is as near to one rival as floats can find. Any dimension.

The queries with |q| ≥ ratio·|q−b| form a ball. So the stuck query nearest to its centre has a ratio at least as large,
if any has, and that step is repeated. For a step above 0, the stuck region is replaced by a polyhedron inside it.
"""

import numpy as np
from gmpy2 import mpq
from scipy.optimize import nnls

from exactann.arithmetic.numbers import nearest
from exactann.clarkson.sites import Site
from exactann.predicates.formulas import Vector

_ROUNDS = 8
_INSIDE = 1 - 1e-6  # proposals keep clear of the boundary, where rounding could carry them over it
_LEAST_RATIO = 1.01


def hard_query(site: Site, kept: list[int], b: int) -> Vector:
    """Measured from the site. It is exactly stuck: at worst, it is the site itself."""

    def is_stuck(q: Vector) -> bool:
        return not any(site.beats(t, q, site.step) for t in kept)

    if is_stuck(site.offset(b)):
        return site.offset(b)
    floats, unit = site.scaled_offsets([b, *kept])
    with np.errstate(all="ignore"):
        proposal = _proposal(floats[0], floats[1:], nearest(site.step_weight))
    query = [mpq(x) * unit for x in proposal.tolist()]
    return query if is_stuck(query) else [mpq(0)] * site.d


def _proposal(rival: np.ndarray, entries: np.ndarray, step_weight: float) -> np.ndarray:
    query, ratio = np.zeros_like(rival), 0.0
    for _ in range(_ROUNDS):
        centre = rival / (1 - 1 / max(ratio, _LEAST_RATIO) ** 2) if ratio else rival
        normals = 2 * (entries - step_weight * query)  # G(t), with |q|² replaced by its tangent at the last query
        bounds = _INSIDE * np.square(entries).sum(axis=1) - step_weight * (query @ query)
        try:
            found = centre + _shortest(-normals, normals @ centre - bounds)
        except (ValueError, RuntimeError):  # an overflow, or no convergence
            break
        better = float(np.linalg.norm(found) / np.linalg.norm(found - rival))
        if not ratio < better < np.inf:
            break
        query, ratio = found, better
    return query


def _shortest(normals: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The shortest x with normals·x ≥ bounds, by Lawson and Hanson's reduction to non-negative least squares."""
    matrix = np.vstack([normals.T, bounds])
    target = np.eye(1, len(matrix), len(matrix) - 1)[0]
    residual = matrix @ nnls(matrix, target)[0] - target
    return -residual[:-1] / residual[-1]
