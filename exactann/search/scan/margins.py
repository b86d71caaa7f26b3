"""The error constants of the scan's two filters. Each holds for any order of summation, with or without FMA.

As in `bounds.py`, the functions use only field operations, so `proofs/` can run symbols through them.
"""

from typing import Any

from exactann.arithmetic.bounds import U32, U, gamma

LEAST_RADIUS, GREATEST_RADIUS = 2.0**-40, 2.0**40
"""Between these, no score overflows float32, and flushing every subnormal moves it by less than one rounding."""

STEPS = 2**15 - 1
"""A vector is rounded to a grid on which its radius is this many steps, so that each entry fits 16 bits."""

MOST_AXES = 2**21
"""Past this, that grid is too coarse to filter anything."""

FAINT = 2.0**-450
"""Times `product_error`, it outweighs the absolute error in any coordinate of a rescaled query."""


def grid_error(root: Any, u: Any = U32) -> Any:
    """How far, as a share of its radius, a vector moves: half a step on each of root² axes, and smaller errors."""
    return root / (2 * STEPS) + 2 * u  # lemma: the_grid_is_near


def cross_margin(root: Any, u: Any = U32) -> Any:
    """The β with which βr covers the error of a score's product term: the grid's, and 10 roundings."""
    a = grid_error(root, u)
    return 2 * a + a * a + 10 * u  # lemmas: moved_vectors, score_brackets_the_key


def square_margin(u: Any = U32) -> Any:
    """The λ with which λsr² covers the error of a score's square term."""
    return 10 * u  # lemma: score_brackets_the_key


def length_error(d: Any, u: Any = U) -> Any:
    """The relative error of √Σ(p−q)², with 4 roundings for inexact rows, 4 to form an interval, and 4 to spare."""
    return gamma(d + 14, u)  # lemmas: length_error_is_ample, length_interval_holds


def product_error(d: Any, u: Any = U) -> Any:
    """The error of Σpq over the computed Σ|p|(|q| + FAINT), with 4 roundings for inexact rows and 4 for an interval."""
    return gamma(2 * d + 10, u)  # lemmas: product_error_is_ample, product_interval_holds


def direction_error(d: Any, u: Any = U) -> Any:
    """How far a row, inexact and then normalised in doubles, can lie from the true unit vector."""
    return gamma(d + 12, u)  # lemma: unit_vectors_stray_little
