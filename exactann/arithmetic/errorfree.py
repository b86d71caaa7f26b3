"""Exact sums and products of doubles, in three forms.

*Error-free transformations* return the rounded result of one operation and its exact residual.

An *expansion* is an exact sum of doubles that do not overlap. It is stored as an array of its parts, smallest first,
and ends at the first 0. So its last part has its sign. A function that adds to an expansion takes and returns its
length. An expansion that overflows, underflows or runs out of room is *spoiled*: it holds a NaN or an infinity from
then on, and its sign is UNSURE.

An *accumulator* is one long fixed-point integer, which holds any sum of products of two doubles. Nothing in it can
overflow or underflow, but it cannot be multiplied again. Its limbs have 32 bits each and are stored in 64, so carries
wait until the sign is read.

References: Shewchuk, "Adaptive precision floating-point arithmetic and fast robust geometric predicates" (1997).
Kulisch, "Computer Arithmetic and Validity" (2008).
"""

import math

import numpy as np

from exactann.arithmetic.bounds import FLOOR
from exactann.arithmetic.unsure import UNSURE
from exactann.runtime.jit import inline, outline, unsigned
from exactann.runtime.simd import bits_of, fma, from_bits

LIMBS = 136
"""The length of an accumulator: an int64 array that spans the products from 2^-2148 to 2^2048."""

_LIMB_MASK = 2**32 - 1
_HALF_BITS = 27
_HALF_MASK = 2**_HALF_BITS - 1


@inline
def neighbour(x: float, steps: int) -> float:
    """The double that is that many ulps farther from 0 than x."""
    return from_bits(bits_of(x) + steps)


@inline
def two_sum(a: float, b: float) -> tuple[float, float]:
    """The rounded sum and its residual."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


@inline
def two_product(a: float, b: float) -> tuple[float, float]:
    """The rounded product and its residual, which is exact unless the product `underflows`."""
    product = a * b
    return product, fma(a, b, -product)


@inline
def underflows(a: float, b: float) -> bool:
    return (abs(a * b) < FLOOR) & (a != 0) & (b != 0)


# Expansions


@inline
def copy(parts: np.ndarray, factor: float, out: np.ndarray) -> int:
    """Set `out` to an expansion times 0 or a small power of two, of either sign. Return the original's length."""
    length = 0
    while parts[unsigned(length)] != 0:
        out[unsigned(length)] = parts[unsigned(length)] * factor
        length += 1
    out[unsigned(length)] = 0.0
    return length


@inline
def add_expansion(total: np.ndarray, length: int, a: np.ndarray, direction: float) -> int:
    """Add direction·a to an expansion of this length, for a direction of ±1. Return its new length."""
    i = 0
    while a[unsigned(i)] != 0:
        if length + 1 == len(total):
            return _spoil(total)
        length = _grow(total, length, direction * a[unsigned(i)])
        i += 1
    total[unsigned(length)] = 0.0
    return length


@outline
def add_product(total: np.ndarray, length: int, a: np.ndarray, b: np.ndarray, direction: float) -> int:
    """Add direction·a·b to an expansion of this length, for a direction of ±1. Return its new length."""
    for i in range(len(a)):
        if a[i] == 0:
            break
        for j in range(len(b)):
            if b[j] == 0:
                break
            if underflows(a[i], b[j]) or length + 2 >= len(total):
                return _spoil(total)
            product, residual = two_product(direction * a[i], b[j])
            length = _grow(total, _grow(total, length, residual), product)
            if length and math.isnan(total[length - 1]):  # otherwise every later sum would lengthen it by a NaN
                return _spoil(total)
        if length > 2:
            length = _compress(total, length)
    total[length] = 0.0
    return length


@inline
def expansion_sign(parts: np.ndarray, length: int) -> int:
    """−1, 0, +1, or UNSURE if the expansion is spoiled."""
    if length == 0:
        return 0
    for i in range(length):
        if not math.isfinite(parts[i]):
            return UNSURE
    return 1 if parts[length - 1] > 0 else -1


@inline
def _grow(parts: np.ndarray, length: int, x: float) -> int:
    """Add x to parts[:length], which needs room for one more. Return the new length, and leave the closing 0 unset."""
    if x == 0:
        return length
    kept = 0
    for i in range(length):
        x, parts[kept] = two_sum(x, parts[i])
        kept += parts[kept] != 0
    parts[kept] = x
    return kept + (x != 0)


@inline
def _compress(parts: np.ndarray, length: int) -> int:
    """Shewchuk's compression: the same sum in fewer parts, which still do not overlap."""
    bottom, carried = length - 1, parts[length - 1]
    for i in range(length - 2, -1, -1):
        carried, residual = two_sum(carried, parts[i])
        if residual != 0:
            parts[bottom] = carried
            bottom, carried = bottom - 1, residual
    top = 0
    for i in range(bottom + 1, length):
        carried, residual = two_sum(parts[i], carried)
        if residual != 0:
            parts[top] = residual
            top += 1
    parts[top] = carried
    return top + 1


@inline
def _spoil(parts: np.ndarray) -> int:
    parts[0], parts[1] = math.nan, 0.0
    return 1


# Accumulators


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
def accumulate(limbs: np.ndarray, a: float, b: float, weight: int) -> None:
    """Add weight·a·b, for finite doubles and |weight| ≤ 2. An accumulator can take 2^28 products."""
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
    """−1, 0 or +1."""
    carry = rest = 0
    for i in range(LIMBS):
        carry += limbs[i]
        rest |= carry & _LIMB_MASK
        carry >>= 32
    return -1 if carry < 0 else int(carry > 0 or rest != 0)
