"""One site's list and proof as a record of format 2, which docs/certificates.md specifies.

A record is plain bytes that depend on its site alone, so any thread or machine may make it.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import bit_scan1, lcm, mpq, mpz

from exactann.checker.format2 import BY_FAN, BY_MULTIPLIERS, COPY, WITH_FAN, WITH_HINTS
from exactann.runtime.jit import inline, kernel

_MOST_BYTES = 10  # in a 64-bit number


class FanProof(NamedTuple):
    """Its rows are G of the whole list, then the tangents, then the cap, and in a single's fan, −H(b)."""

    tangents: Any
    """A (k, d) array of doubles or small integers, or rows of dyadic rationals. From the site, in the file's unit."""
    cap: float | mpq | None
    bases: np.ndarray
    """(count, d + 1) row numbers, in any order."""
    exponents: np.ndarray | None = None
    """For an array of tangents: each is multiplied by 2 to this power."""


def record(
    s: int,
    members: Sequence[int] | np.ndarray,
    *,
    fan: FanProof | None = None,
    singles: Mapping[int, FanProof | Mapping[int, mpq]] | None = None,
    hints: Sequence[int] | np.ndarray | None = None,
) -> bytes:
    """The record of the site s, with a fan or else a hint for each rival. Multipliers go by list position."""
    parts = [naturals([WITH_HINTS if fan is None else WITH_FAN]), _list_bytes(s, np.asarray(members, np.int64))]
    parts.append(naturals([len(singles or ())]))
    for b, proof in (singles or {}).items():
        if isinstance(proof, FanProof):
            parts += naturals([b, BY_FAN]), _fan(proof)
        else:
            parts += naturals([b, BY_MULTIPLIERS]), _multipliers(proof)
    parts.append(_array_bytes(np.asarray(hints, np.int64)) if fan is None else _fan(fan))
    return _sized(b"".join(parts))


def copy_record(original: int) -> bytes:
    """The record of a site that has the place and the list of an earlier one."""
    return _sized(naturals([COPY, original]))


def naturals(numbers: Sequence[Any]) -> bytes:
    """Numbers of any size, in LEB128."""
    if max(numbers, default=0) < 128:
        return bytes(numbers)
    whole = [int(number) for number in numbers]
    out, size = bytearray(sum(number.bit_length() // 7 + 1 for number in whole)), 0
    for number in whole:
        size = _put_leb128(out, size, number)
    return bytes(out[:size])


def _put_leb128(out: Any, size: int, number: int) -> int:
    """Append a natural number to out[:size], seven bits to a byte and the lowest first. Return the new size."""
    while number >= 128:
        out[size] = number & 127 | 128
        number >>= 7
        size += 1
    out[size] = number
    return size + 1


def _zigzag(number: int) -> int:
    """The natural number that stands for an integer."""
    return 2 * number if number >= 0 else -2 * number - 1


# The same two functions, compiled for 64-bit numbers.
_put, _as_natural = inline(_put_leb128), inline(_zigzag)


def _sized(body: bytes) -> bytes:
    return naturals([len(body)]) + body


def _multipliers(multipliers: Mapping[int, mpq]) -> bytes:
    common = lcm(1, *(x.denominator for x in multipliers.values()))
    numbers = [common, len(multipliers)]
    for position, x in multipliers.items():
        numbers += position, mpz(x * common)
    return naturals(numbers)


def _fan(fan: FanProof) -> bytes:
    if isinstance(fan.tangents, np.ndarray) and fan.tangents.dtype != object:
        exponents = np.zeros(len(fan.tangents), np.int64) if fan.exponents is None else fan.exponents
        tangents = bytes(_tangent_bytes(np.ascontiguousarray(fan.tangents, float), exponents.astype(np.int64)))
    else:
        tangents = b"".join(_dyadic(x) for z in fan.tangents for x in z)
    bases = _basis_bytes(np.array(fan.bases, np.int64, order="C"))
    return b"".join([naturals([len(fan.tangents)]), tangents, _dyadic(fan.cap or 0), bases])


def _dyadic(value: Any) -> bytes:
    x = mpq(value)
    if x.denominator.bit_count() != 1:
        raise ValueError(f"a tangent or a cap must be an integer times a power of two; got {x}")
    zeros = bit_scan1(x.numerator) or 0
    mantissa, exponent = x.numerator >> zeros, zeros - bit_scan1(x.denominator)
    return naturals([_zigzag(mantissa), _zigzag(exponent)])


@kernel
def _array_bytes(numbers: np.ndarray) -> Any:
    out, size = np.empty(_MOST_BYTES * len(numbers), np.uint8), 0
    for number in numbers:
        size = _put(out, size, number)
    return out[:size]


@kernel
def _list_bytes(s: int, members: np.ndarray) -> Any:
    out = np.empty(_MOST_BYTES * (1 + len(members)), np.uint8)
    size, previous = _put(out, 0, len(members)), s
    for t in members:
        size = _put(out, size, _as_natural(t - previous))
        previous = t
    return out[:size]


@kernel
def _tangent_bytes(tangents: np.ndarray, exponents: np.ndarray) -> Any:
    out, size = np.empty(2 * _MOST_BYTES * tangents.size, np.uint8), 0
    for i in range(len(tangents)):
        for x in tangents[i]:
            fraction, exponent = math.frexp(x)
            while fraction != math.floor(fraction):
                fraction *= 2
                exponent -= 1
            size = _put(out, size, _as_natural(int(fraction)))
            size = _put(out, size, _as_natural(exponent + exponents[i] if x else 0))
    return out[:size]


@kernel
def _basis_bytes(bases: np.ndarray) -> Any:
    """It sorts each basis in place."""
    out = np.empty(_MOST_BYTES * (1 + bases.size), np.uint8)
    size = _put(out, 0, len(bases))
    for basis in bases:
        previous = -1
        for k in range(len(basis)):
            for later in range(k + 1, len(basis)):
                basis[k], basis[later] = min(basis[k], basis[later]), max(basis[k], basis[later])
            size = _put(out, size, basis[k] - previous - 1)
            previous = basis[k]
    return out[:size]
