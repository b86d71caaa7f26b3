"""The exact sign of a sum of products of doubles, of any sizes: nothing can overflow or underflow.

The sum is one long fixed-point integer (Kulisch's accumulator). Its limbs have 32 bits each but are stored in 64, so
carries wait until the sign is read.
"""

import numpy as np

from exactann.runtime.jit import inline, outline, unsigned
from exactann.runtime.lanes import bits_of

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
