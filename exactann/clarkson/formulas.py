"""Every formula that a lemma about Clarkson's structure speaks of, in field operations alone.

The site is the origin, and a query q is lifted to (q, y). The docstring of the package `containment` defines Ψ, G, H,
tangents and the cap. `weight` is α = alpha(eps), and `step_weight` is α′, the same at the walk's step. A row (a, b, c)
stands for the half-space ⟨a,q⟩ + b·y + c ≥ 0.
"""

from collections.abc import Sequence
from typing import Any

from exactann.predicates.formulas import Matrix, Vector, dot, squared_distance, squared_norm

# The walk


def default_step(eps: Any) -> Any:
    """Two moves at this step gain at least 1 + eps."""
    return eps / 2  # lemma: two_moves_gain


def squared_ratio(step: Any) -> Any:
    return (1 + step) ** 2


def gain(q: Vector, s: Vector, t: Vector, step: Any) -> Any:
    """Positive where t is nearer to q than s is, by more than the factor 1 + step."""
    return squared_distance(q, s) - squared_ratio(step) * squared_distance(q, t)


def scan_bound(levels: Any, closer: Sequence[Any]) -> Any:
    """The most lists that one query scans. closer[j] counts the sites of level j nearer than all of the level above."""
    return 2 * levels + sum(closer)


# Rows


def halfspace(b: Vector, weight: Any) -> list[Any]:
    """H(b) at the weight α, and G(b) at α′. On Ψ, it holds where b does not beat the site by more than the factor."""
    return [*(-2 * x for x in b), weight, squared_norm(b)]  # lemma: lifting_is_exact


def tangent(z: Vector) -> list[Any]:
    """The plane that touches Ψ over z. All of Ψ is on or above it."""
    return halfspace(z, 1)  # lemma: tangent_holds


def slack(row: Vector, q: Vector, y: Any) -> Any:
    """Positive where (q, y) is strictly inside the row."""
    return dot(row, [*q, y, 1])


def cap_height(farthest: Any, weight: Any) -> Any:
    """From this height up, Ψ lies in H(b) for every b with |b|² ≤ `farthest`."""
    return 4 * farthest / weight**2  # lemma: cap_is_safe


def apollonius(b: Vector, weight: Any) -> tuple[list[Any], Any]:
    """The centre and squared radius of the open ball of queries at which H(b) fails on Ψ."""
    return [x / weight for x in b], squared_norm(b) * (1 - weight) / weight**2  # lemma: apollonius_ball


# Multipliers


def multiplier_terms(
    b: Vector, kept: Matrix, multipliers: Vector, weight: Any, step_weight: Any
) -> tuple[Any, Any, Any]:
    """(μ, ν, μν − |b − Σλt|²). If these and the multipliers λ are all at least 0, then ∩G ∩ Ψ ⊆ H(b)."""
    # lemmas: multipliers_prove, multiplier_terms_are_those
    mu = weight - step_weight * sum(multipliers)
    nu = squared_norm(b) - dot(multipliers, [squared_norm(t) for t in kept])
    rest = [x - dot(multipliers, [t[axis] for t in kept]) for axis, x in enumerate(b)]
    return mu, nu, mu * nu - squared_norm(rest)


def boundary_height(q: Vector, b: Vector, weight: Any) -> Any:
    """The y at which (q, y) is on the boundary of H(b)."""
    return (2 * dot(q, b) - squared_norm(b)) / weight


def boundary_row(t: Vector, b: Vector, weight: Any, step_weight: Any) -> tuple[list[Any], Any]:
    """(a, c) such that, on the boundary of H(b), G(t) says ⟨a,q⟩ ≤ c."""
    # lemma: boundary_test_is_a_projection
    ratio = step_weight / weight
    return [x - ratio * z for x, z in zip(t, b, strict=True)], (squared_norm(t) - ratio * squared_norm(b)) / 2


# Fans


def vertex_square(q: Vector, y: Any, weight: Any) -> Any:
    """(q, y) is in H(b) just when |q − b|² is at least this. So the nearest site to q decides for all."""
    return squared_norm(q) - weight * y  # lemma: vertex_test_is_a_query


# Slices


def matters_between(square: Any, eps: Any) -> tuple[Any, Any]:
    """The open interval of heights at which Ψ can leave H(b), for |b|² = `square`."""
    return ((1 + eps) / (2 + eps)) ** 2 * square, ((1 + eps) / eps) ** 2 * square  # lemma: site_matters_between


def first_height(nearest: Any) -> Any:
    """Up to this height, Ψ lies in H(b) for every b with |b|² ≥ `nearest`."""
    return nearest / 4  # lemma: slices_span_what_matters


def slice_ratio(weight: Any, step_weight: Any) -> Any:
    """The top of a slice over its bottom. It leaves a gap at every eps, and tends to 3/2."""
    return (1 + weight / step_weight) / 2  # lemma: slice_has_a_gap


def slice_gap(bottom: Any, top: Any, weight: Any, step_weight: Any) -> Any:
    """By how much G at the top of a slice is tighter than H at its bottom."""
    return weight * bottom - step_weight * top


def slice_span(nearest: Any, farthest: Any, weight: Any) -> Any:
    """The slices number at most 1 + the logarithm of this, to the base `slice_ratio`."""
    return cap_height(farthest, weight) / first_height(nearest)  # lemma: slice_count


def cells_squared(d: Any, radius: Any, gap: Any) -> Any:
    """The least m² for which m cells along each edge of the cube [−2·radius, 2·radius]^d are fine enough."""
    return 8 * (d - 1) * radius**2 / gap  # lemmas: slice_cells_are_fine, dudley_step


def slice_size_bound(d: Any, m: Any) -> Any:
    """The most sites that one slice keeps: d for each cell of the cube's 2d faces."""
    return 2 * d * d * m ** (d - 1)


# Reweighting


def sample_size(c: Any, d: Any, log_2c: Any) -> Any:
    """How many sites to draw, if the shortest list has c. The logarithm is to the base 2."""
    return 4 * c * d * log_2c


def guard(violators: Any, total: Any, c: Any) -> Any:
    """At least 0 where the violators weigh little enough to be doubled."""
    return total - 2 * c * violators  # lemma: guarded_doubling_is_slow


def doubling_bound(c: Any, log_n: Any) -> Any:
    """More guarded doublings than this prove that no list of c sites exists. The logarithm is natural."""
    return 26 * c * log_n / 5  # lemma: doublings_are_few
