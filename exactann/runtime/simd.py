"""Vectors for kernels, which LLVM maps to whatever SIMD registers the machine has.

Operators, `abs`, `math.sqrt` and `math.isfinite` act lane by lane, with the rounding of plain doubles, and a scalar
stands for a vector of its copies. A comparison gives lanes of booleans. The functions here take scalars as well, so
code that chooses with `where`, and not with `if`, runs on both. A mask is an integer with one bit for each lane.

Lanes that come from `load_singles` hold float32. They round as float32 does, and so does a scalar that meets them.

Each function here says what it means in Python, with an array for the lanes. A kernel runs the instructions of
`backend/lanes.py` in its place.
"""

from typing import Any

import numpy as np
from gmpy2 import ieee

WIDTH = 32
"""The lanes of `load`: one for each site of a leaf."""

PACKET = 16
"""The lanes of `load_packet` and `spread`: one for each query of a packet."""

Lanes = Any
"""In an annotation: one number, or a vector that has one in each lane. The same source serves for both."""


# Lane by lane


def lesser(a: Any, b: Any) -> Any:
    """a if a < b, and else b: so b if either is NaN."""
    return where(a < b, a, b)


def greater(a: Any, b: Any) -> Any:
    """a if a > b, and else b: so b if either is NaN."""
    return where(a > b, a, b)


def fma(a: Any, b: Any, c: Any) -> Any:
    """a·b + c, rounded once."""
    return float(ieee(64).fma(a, b, c))


def where(condition: Any, a: Any, b: Any) -> Any:
    """a where the condition holds, and b elsewhere. Both are evaluated."""
    return np.where(condition, a, b) if type(condition) is np.ndarray else a if condition else b


def bits_of(x: Lanes) -> Lanes:
    """The 64 bits of a double, as an integer. Doubles that are not negative are ordered as their bits are."""
    return np.asarray(x, np.float64).view(np.int64)[()]


def from_bits(bits: Lanes) -> Lanes:
    """The double that has these bits."""
    return np.asarray(bits, np.int64).view(np.float64)[()]


# Across the lanes


def spread(x: Any) -> Lanes:
    """PACKET copies of a scalar."""
    return np.full(PACKET, x)


def copies_like(model: Lanes, x: Any) -> Lanes:
    """As many copies of the scalar x as the model has lanes; for a scalar model, x itself."""
    return np.full(np.shape(model), x)[()]


def first_lanes(size: int) -> Lanes:
    """WIDTH booleans, of which the first `size` are true."""
    return np.arange(WIDTH) < size


def shifted(lanes: Lanes, filler: Any) -> Lanes:
    """Each lane takes the next one's value, and the last takes `filler`."""
    return np.append(lanes[1:], filler)


def least(lanes: Lanes) -> Any:
    """The least lane, of floats."""
    return np.min(lanes)


def greatest(lanes: Lanes) -> Any:
    """The greatest lane, of floats."""
    return np.max(lanes)


def total(lanes: Lanes) -> Any:
    """The sum of the lanes, of floats, in some order."""
    return np.sum(lanes)


def bits_in_lane(singles: Lanes, lane: int) -> int:
    """The 32 bits of one float32 lane, as a signed integer. `where` moves such bits without changing them."""
    return int(np.float32(singles[lane]).view(np.int32))


# Masks


def mask_of(flags: Lanes) -> int:
    """The lanes in which a condition holds. For a scalar, that is 1 or 0."""
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def first_lane(mask: int) -> int:
    """The number of the lowest lane in a mask, or 64 if it is empty."""
    return (int(mask) & -int(mask)).bit_length() - 1 if mask else 64


def lane_count(mask: int) -> int:
    """How many lanes a mask holds."""
    return int(mask).bit_count()


def list_lanes(array: np.ndarray, start: int, mask: int, first: int) -> None:
    """Write first + lane for each lane in a mask, from `start` on, with no branch. It may spoil WIDTH entries."""
    store(array, start, [first + lane for lane in range(WIDTH) if mask >> lane & 1])


# Memory. In Python, a load leaves out the lanes that it would only fill, so that the array may hold rationals.


def load(array: np.ndarray, start: int, size: int, filler: float) -> Lanes:
    """WIDTH doubles: `size` floats of a contiguous array from the flat index `start`, and then `filler`."""
    return array.flat[start : start + min(size, WIDTH)]


def load_packet(array: np.ndarray, start: int) -> Lanes:
    """PACKET entries of a contiguous array of float64 or int64, from the flat index `start`. All must exist."""
    return array.flat[start : start + PACKET]


def load_some(array: np.ndarray, start: int, size: int) -> Lanes:
    """Like `load_packet`, where only the first `size` entries need exist. The other lanes are 0."""
    return array.flat[start : start + min(size, PACKET)]


def load_singles(array: np.ndarray, start: int, places: tuple) -> Lanes:
    """A lane for each item of the tuple `places`, from a contiguous array of float32 at the flat index `start`."""
    return array.flat[start : start + len(places)]


def gather(array: np.ndarray, start: int, offsets: Lanes) -> Lanes:
    """The entries of a contiguous array at the flat indices start + offsets, as doubles or as int64.

    A tuple (first, size) stands for that many consecutive offsets, which one load reads. The other lanes are then 0.
    """
    return (
        load_some(array, start + offsets[0], offsets[1]) if isinstance(offsets, tuple) else array.take(start + offsets)
    )


def store(array: np.ndarray, start: int, lanes: Lanes) -> None:
    """Write all the lanes into a contiguous array of their type, from the flat index `start`."""
    array.put(range(start, start + len(lanes)), lanes)


def store_some(array: np.ndarray, start: int, size: int, lanes: Lanes) -> None:
    """Like `store`, for the first `size` lanes."""
    store(array, start, lanes[:size])


# Hints to the processor


def prefetch(array: np.ndarray, index: int) -> None:
    """Start to bring an entry of a contiguous array into the cache. The flat index need not exist."""


def keep_branch() -> None:
    """Do nothing, but keep the compiler from replacing this arm of an `if` by a choice of values.

    The processor runs on past a branch, on a guess. It has to wait for the condition of a choice.
    """
