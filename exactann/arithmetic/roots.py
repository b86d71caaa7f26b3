"""Squared distances to reported ones, in compiled code. Each root is the least double ≥ the true one, or is NaN."""

import math

import numpy as np

from exactann.arithmetic.bounds import FLOOR, root_reach
from exactann.arithmetic.errorfree import fma, neighbour, two_product
from exactann.arithmetic.numbers import round_down
from exactann.arithmetic.wide import Wide, entry, multiply
from exactann.runtime.jit import inline, kernel

Units = tuple[Wide, float, float, float]  # see Frame.units

ROOT_REACH = round_down(root_reach())
LEAST_NORMAL = 2.0**-1022


@inline
def _root_up(square: Wide) -> float:
    """The least double ≥ √square, or NaN. It is the rounded root r or the next double, as square − r² is ≤ or > 0."""
    high, low, error = square
    root = math.sqrt(high)
    excess = fma(-root, root, high) + low
    other = neighbour(root, 1 if excess > 0 else -1)
    signed = (abs(excess) > 2 * error) | (error == 0)
    adjacent = abs(excess) + error <= ROOT_REACH * root * abs(other - root)  # lemma: root_is_rounded_up
    if (high == 0) & (error == 0):
        return 0.0
    return (other if excess > 0 else root) if signed & adjacent & (high > FLOOR) else math.nan


@kernel
def roots_up(squares: np.ndarray, units: Units) -> tuple[np.ndarray, int]:
    """The least doubles ≥ unit·√square, and how many are NaN."""
    factor, numerator, denominator, power = units
    roots = np.empty(squares.shape[1])
    if numerator == denominator:
        for i in range(len(roots)):
            roots[i] = _root_up(entry(squares, i))
    else:
        for i in range(len(roots)):
            roots[i] = _root_up(multiply(entry(squares, i), factor))
    doubts = 0
    for i in range(len(roots)):
        root = roots[i]
        if math.isnan(root) and squares[1, i] == 0 and squares[2, i] == 0 and squares[0, i] >= 1:
            # On a decimal lattice a distance may be a double, such as 0.5, although the unit is not.
            steps = math.sqrt(squares[0, i])
            guess = math.sqrt(multiply(entry(squares, i), factor)[0])
            if fma(steps, steps, -squares[0, i]) == 0 and two_product(guess, denominator) == two_product(
                steps, numerator
            ):
                root = guess  # lemma: lattice_root_is_exact
        roots[i] = root * power if root == 0 or root * power > LEAST_NORMAL else math.nan
        doubts += math.isnan(roots[i])
    return roots, doubts
