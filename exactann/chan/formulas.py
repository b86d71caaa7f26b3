"""Every formula and constant on which a guarantee of this package rests, in field operations alone.

Rationals, arrays and symbols all run through them. `sine2` is δ², the squared sine of a cone's half-angle.
A length is *trusted* at tolerance τ when its relative error is at most τ, and its input error at most τ times it.
The input error bounds how far the doubles of inexact points can misplace a distance.
"""

from typing import Any

from exactann.arithmetic.bounds import U, gamma, pruning_error
from exactann.predicates.formulas import Vector, squared_norm

HINT_FACTOR = 2  # a hint r has D ≤ r ≤ HINT_FACTOR·D
RANGE_FACTOR = 2  # a range query of radius r reports nothing beyond RANGE_FACTOR·r


# The nearest-first search, for 0 ≤ eps ≤ 1. The hint is that search at eps = HINT_FACTOR − 1.


def search_factor(eps: Any) -> Any:
    """The search stops once no cell is this much nearer than its best site. The rest of eps is left for rounding."""
    return 1 + eps * 7 / 8


def search_tolerance(eps: Any) -> Any:
    return eps / 128


def search_eps_factor(eps: Any, u: Any = U) -> Any:
    """A cell is skipped when its square exceeds the best square times this, a product that is rounded once."""
    return 1 / ((1 - u) * search_factor(eps) ** 2)  # lemma: search_eps_factor_is_safe


def longest(tolerance: Any) -> Any:
    """A true length is at most this times its trusted, computed value."""
    return (1 + tolerance) / (1 - tolerance)


def search_stretch(eps: Any) -> Any:
    """A bound on longest(τ)·(computed best)/D for a trusted search. It is at most 1 + eps."""
    # lemma: search_is_within_eps
    tolerance = search_tolerance(eps)
    return longest(tolerance) * (1 + tolerance) / (1 / search_factor(eps) - tolerance)


def remote_margin(far: Any, size: Any, d: Any, eps: Any) -> Any:
    """At least 0 where any site will do: their coordinates are at most `size`, and the query has one of `far`."""
    return eps * far - 8 * d * (size + 1)  # lemma: remote_query_takes_any_site


# The range query


def keep_radius(r: Any) -> Any:
    """A cell or a site computed to be farther than this is dropped."""
    return r * 33 / 32


def report_radius(r: Any) -> Any:
    """A cell computed to lie within this is reported whole."""
    return r * RANGE_FACTOR * 15 / 16


def range_tolerance(one: Any) -> Any:
    """At this tolerance, keep_radius is truly at least r, and report_radius at most RANGE_FACTOR·r."""
    return one / 128  # lemma: range_query_is_right


# Cones and planes


def widest_sine2(eps: Any) -> Any:
    """The greatest δ² for which `cylinder_stretch2` is at most (1 + eps)²."""
    return (2 * eps + eps**2) / (HINT_FACTOR * RANGE_FACTOR) ** 2  # lemma: widest_cone


def cylinder_stretch2(sine2: Any) -> Any:
    """A bound on |s − q|²/D², for an s no farther than the nearest site along the axis or plane, and 2δr across it."""
    return 1 + (HINT_FACTOR * RANGE_FACTOR) ** 2 * sine2  # lemmas: error_chain, planes_inequality


def covering_margin(m: Any, sine2: Any, d: Any) -> Any:
    """At least 0 where cones about the m^(d−1) cell centres on each face of a cube cover every direction."""
    return m**2 * sine2 - (d - 1)  # lemma: cones_cover


def cone_count(m: Any, d: Any) -> Any:
    """One cone serves +u and −u, so d faces of the cube are enough."""
    return d * m ** (d - 1)


def frame_vectors(u: Vector) -> list[list[Any]]:
    """d − 1 vectors orthogonal to u and to each other. None is zero if u[0] is not."""
    # lemmas: frame_step, frame_is_orthogonal
    d = len(u)
    return [[*(x * u[k] for x in u[:k]), -squared_norm(u[:k]), *[0] * (d - k - 1)] for k in range(1, d)]


def projection_error(d: Any, u: Any = U) -> Any:
    """The relative error of a length measured in a cone's frame.

    Each of d coordinates is rounded d times in its product, once in centring, and three times in the frame's entries.
    The rest is the error of the cloud and of the square.
    """
    return d * gamma(d + 4, u) + 2 * pruning_error(d, u)  # lemma: projection_is_measured


def projection_input_error(error: Any, size: Any, input_error: Any) -> Any:
    """Its absolute error, for a query within `size` of the centre of projection, whose own input error is given."""
    return 3 * error * size + 2 * input_error


def grid_error(step: Any, d: Any) -> Any:
    """How much a length can change when the planes round each of its ends' d coordinates to a multiple of `step`."""
    return d * step  # lemma: plane_grid_is_measured


def held_size(limit: Any, d: Any) -> Any:
    """No site beyond this size is nearest to a query of size up to `limit`, if some site's size is up to that too."""
    return 4 * d * limit  # lemma: planes_hold_the_nearest_site


def plane_extent(limit: Any, d: Any) -> Any:
    """A bound on the projected coordinates of points up to `held_size`, about a centre of that size."""
    return 3 * d * held_size(limit, d)  # lemma: places_are_in_the_square


def cone_tolerance(sine2: Any) -> Any:
    """For δ² ≤ 1."""
    return sine2 / 1024  # lemma: cone_keeps_the_site


def hint_discount(sine2: Any) -> Any:
    """The cones look for squares below the hint's times this, so that they seldom find the hint's own site again."""
    return 1 - cone_tolerance(sine2) / 4  # lemma: discounted_hint_is_measured


def cone_stretch2(sine2: Any) -> Any:
    """A bound on |s − q|²/|p − q|² for a trusted conic query. For δ² ≤ 1 it is at most `cylinder_stretch2`.

    Lengths are in units of |p − q|, so the input error is at most HINT_FACTOR·τ.
    """
    # lemmas: cone_answer_is_bounded, cone_is_within_eps
    tolerance = cone_tolerance(sine2)
    input_error = HINT_FACTOR * tolerance
    along = 1 + tolerance + input_error
    across = report_radius(HINT_FACTOR + 0 * sine2) * (1 + tolerance)
    return (along**2 + across**2 * sine2) * ((1 + tolerance) * (1 + input_error) / (1 - tolerance)) ** 2


# Shifted Z-orders. The sites lie in a cube of side 1/4, and `rms` is a length divided by √d.


def shift_count(d: int) -> int:
    """M, the least odd number above d."""
    return d + 1 + d % 2


def shift(j: Any, shifts: Any) -> Any:
    """What the j-th order adds to every coordinate."""
    return 1 + j / shifts


def zorder_factor2(shifts: Any, d: Any) -> Any:
    return 4 * shifts**2 * d  # lemma: zorder_factor


def zorder_error(d: Any, size: Any, u: Any = U) -> Any:
    """β: the error of a shifted coordinate, and half that of an rms below 1. Inexact coordinates are below `size`."""
    return 3 * u * size + 16 * u * (d + 2)  # lemma: zorder_error_covers


def empty_side(rms: Any, error: Any) -> Any:
    """If no neighbour is computed to be nearer than `rms`, no site shares with the query a cell up to this side."""
    return rms - 6 * error  # lemma: zorder_cell_is_empty


def zorder_margin(rms: Any, side: Any, error: Any, shifts: Any) -> Any:
    """At least 0 where a site at this computed rms meets the factor, given that D > side/M − 2β."""
    return 2 * side - (rms + (4 * shifts + 4) * error)  # lemma: zorder_answer_is_sure


def far_margin(rms: Any, error: Any) -> Any:
    """At least 0 where the query is so far from the sites' cube that every site is within 2D."""
    return rms - (3 + 64 * error) / 4  # lemma: zorder_answer_is_sure
