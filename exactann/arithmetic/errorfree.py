"""Sums and products of doubles with nothing lost: each returns the rounded result and its exact residual.

An expansion is an exact sum kept as doubles that do not overlap, smallest first, so the last one has its sign.
Overflow shows as infinity or NaN, which no caller takes for a decision.
"""

import math

import numpy as np

from exactann.arithmetic.bounds import FLOOR
from exactann.runtime.jit import inline, outline, unsigned
from exactann.runtime.simd import bits_of, fma, from_bits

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


# The exact sign of a sum of products of doubles, of any sizes: nothing can overflow or underflow.
#
# The sum is one long fixed-point integer (Kulisch's accumulator). Its limbs have 32 bits each but are stored in 64, so
# carries wait until the sign is read.

LIMBS = 136
"""The length of an accumulator: an int64 array that spans the products from 2^-2148 to 2^2048."""

_LIMB_MASK = 2**32 - 1
_HALF_BITS = 27
_HALF_MASK = 2**_HALF_BITS - 1


@inline
def clear(limbs: np.ndarray) -> None:
    for i in range(LIMBS):
        limbs[i] = 0


@inline
def _decode(x: float) -> tuple[int, int]:
    """The signed integer m and the e ≥ 0 for which a finite x is m·2^(e − 1074)."""
    bits = bits_of(x)
    biased = bits >> 52 & 0x7FF
    size = bits & (2**52 - 1) | (2**52 if biased else 0)
    return -size if bits < 0 else size, max(biased - 1, 0)


@inline
def _deposit(limbs: np.ndarray, value: int, place: int) -> None:
    """Add value·2^place, for |value| < 2^62."""
    limb = place >> 5
    lower = (value & _LIMB_MASK) << (place & 31)
    upper = (value >> 32) << (place & 31)
    limbs[unsigned(limb)] += lower & _LIMB_MASK
    limbs[unsigned(limb + 1)] += (lower >> 32) + (upper & _LIMB_MASK)
    limbs[unsigned(limb + 2)] += upper >> 32


@outline
def add_product(limbs: np.ndarray, a: float, b: float, weight: int) -> None:
    """Add weight·a·b, for finite doubles and |weight| ≤ 2. An accumulator takes 2^28 products."""
    if a == 0 or b == 0:
        return
    a_mantissa, a_exponent = _decode(a)
    b_mantissa, b_exponent = _decode(b)
    a_upper, a_lower = weight * (a_mantissa >> _HALF_BITS), weight * (a_mantissa & _HALF_MASK)
    b_upper, b_lower = b_mantissa >> _HALF_BITS, b_mantissa & _HALF_MASK
    place = a_exponent + b_exponent
    _deposit(limbs, a_lower * b_lower, place)
    _deposit(limbs, a_lower * b_upper + a_upper * b_lower, place + _HALF_BITS)
    _deposit(limbs, a_upper * b_upper, place + 2 * _HALF_BITS)


@outline
def accumulated_sign(limbs: np.ndarray) -> int:
    carry = rest = 0
    for i in range(LIMBS):
        carry += limbs[i]
        rest |= carry & _LIMB_MASK
        carry >>= 32
    return -1 if carry < 0 else int(carry > 0 or rest != 0)
