"""The order in which points are inserted or located. Nothing depends on it but speed.

A biased randomised insertion order (Amenta, Choi and Rote, 2003) puts the points at random into rounds, each several
times the size of the last, and sorts each round along a Z-order curve. The randomness bounds the expected work on any
input, and the curve keeps each point near the one before it.
"""

import functools

import numpy as np

_KEY_BITS = 30
_INDEX_BITS = 30
_ROUNDS = 8  # each is eight times the size of the one before
_CROWD = 256  # more points than this in one cell of the grid get a finer grid of their own
_MIXER = np.uint64(0x9E3779B97F4A7C15)

MAX_POINTS = 2**_INDEX_BITS


def insertion_order(columns: np.ndarray) -> np.ndarray:
    """For a (d, n) array. A point's round is a hash of its coordinates, so copies stay in order of index."""
    mixed = np.zeros(columns.shape[1], np.uint64)
    for column in columns:
        mixed ^= (column + 0.0).view(np.uint64)
        for _ in range(2):
            mixed ^= mixed >> np.uint64(32)
            mixed *= _MIXER
    rounds = np.zeros(len(mixed), np.uint8)
    for later in range(1, _ROUNDS):
        rounds += mixed >= np.uint64(2 ** (64 - 3 * later))
    return z_order(columns, rounds)


def z_order(columns: np.ndarray, rounds: np.ndarray | int = 0) -> np.ndarray:
    """The positions in a (d, n) array, by round, then along the curve, and then by position."""
    d, n = columns.shape
    halves = columns / 2  # their differences cannot overflow
    halves -= halves.min(axis=1, keepdims=True, initial=np.inf)
    extent = halves.max(initial=0)
    keys = np.full(n, rounds, np.int64) << _KEY_BITS
    if extent:
        spread = _spread_bits(d)
        for axis, half in enumerate(halves):
            keys |= spread.take((half / extent * (len(spread) - 1)).astype(np.intp)) << axis
    del halves
    keys <<= _INDEX_BITS
    keys |= np.arange(n)
    keys.sort()
    order = (keys & (MAX_POINTS - 1)).astype(np.int32)
    keys >>= _INDEX_BITS
    for crowded in np.unique(keys[_CROWD:][keys[_CROWD:] == keys[:-_CROWD]]) if extent else ():
        run = order[np.searchsorted(keys, crowded) : np.searchsorted(keys, crowded, "right")]
        run[:] = run[z_order(columns.take(run, axis=1))]
    return order


@functools.cache
def _spread_bits(d: int) -> np.ndarray:
    """Each coordinate on the grid, with its bits moved d places apart."""
    cells = np.arange(1 << _KEY_BITS // d)
    return np.sum([(cells >> bit & 1) << bit * d for bit in range(_KEY_BITS // d)], axis=0)
