"""Sums and products of doubles with nothing lost: each returns the rounded result and its exact residual.

An expansion is an exact sum kept as doubles that do not overlap, smallest first, so the last one has its sign.
Overflow shows as infinity or NaN, which no caller takes for a decision.
"""

import math

import numpy as np

from exactann.arithmetic.bounds import FLOOR
from exactann.runtime.jit import inline
from exactann.runtime.lanes import bits_of, fma, from_bits

UNSURE = 2
"""What a compiled sign is when floats cannot tell. It is never taken for zero."""


@inline
def neighbour(x: float, steps: int) -> float:
    """The double that many places farther from 0 than x."""
    return from_bits(bits_of(x) + steps)


@inline
def two_sum(a: float, b: float) -> tuple[float, float]:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


@inline
def two_product(a: float, b: float) -> tuple[float, float]:
    """Exact unless the product `underflows`."""
    product = a * b
    return product, fma(a, b, -product)


@inline
def underflows(a: float, b: float) -> bool:
    return (abs(a * b) < FLOOR) & (a != 0) & (b != 0)


@inline
def grow(parts: np.ndarray, count: int, x: float) -> int:
    """Add x to the expansion parts[:count], which needs room for one more, and return its new length."""
    if x == 0:
        return count
    kept = 0
    for i in range(count):
        x, parts[kept] = two_sum(x, parts[i])
        kept += parts[kept] != 0
    parts[kept] = x
    return kept + (x != 0)


@inline
def grow_by_product(parts: np.ndarray, count: int, a: float, b: float) -> int:
    """Add a·b to an expansion. One that underflows or runs out of room is spoiled with NaN."""
    if underflows(a, b) or count + 2 > len(parts):
        parts[0] = math.nan
        return 1
    product, residual = two_product(a, b)
    return grow(parts, grow(parts, count, residual), product)


@inline
def expansion_sign(parts: np.ndarray, count: int) -> int:
    if count == 0:
        return 0
    for i in range(count):
        if not math.isfinite(parts[i]):
            return UNSURE
    return 1 if parts[count - 1] > 0 else -1
