"""The error constants of the scan's two filters. Each holds for any order of summation, with or without FMA.

As in `bounds.py`, the functions use only field operations, so `proofs/` can run symbols through them.
"""

from typing import Any

from exactann.arithmetic.bounds import U32, U, gamma

LEAST_RADIUS, GREATEST_RADIUS = 2.0**-40, 2.0**40
"""Between these, no score overflows float32, and flushing every subnormal moves it by less than one rounding."""

MOST_AXES = 2**21
"""Past this, a float32 sum has too large an error to filter anything."""

FAINT = 2.0**-450
"""Times `product_error`, it outweighs the absolute error in any coordinate of a rescaled query."""


def score_roundings(d: Any) -> Any:
    """The d + 2 of the matrix product, 4 for the two vectors, 2 for the other columns, and 4 for all that is tiny."""
    return d + 12


def score_error(d: Any, u: Any = U32) -> Any:
    """The ε with |score − (κ − εM)| ≤ εM. The term εM is itself summed, so ε solves ε = γ·(1 + ε)."""
    # lemmas: score_brackets_the_key, scores_stay_in_range
    error = gamma(score_roundings(d), u)
    return error / (1 - error)


def length_error(d: Any, u: Any = U) -> Any:
    """The relative error of √Σ(p−q)², with 4 roundings for blurred rows, 4 to form an interval, and 4 to spare."""
    return gamma(d + 14, u)  # lemmas: length_error_is_ample, length_interval_holds


def product_error(d: Any, u: Any = U) -> Any:
    """The error of Σpq over the computed Σ|p|(|q| + FAINT), with 4 roundings for blurred rows and 4 for an interval."""
    return gamma(2 * d + 10, u)  # lemmas: product_error_is_ample, product_interval_holds


def direction_error(d: Any, u: Any = U) -> Any:
    """How far a row, blurred and then normalised in doubles, can lie from the true unit vector."""
    return gamma(d + 12, u)  # lemma: unit_vectors_stray_little
