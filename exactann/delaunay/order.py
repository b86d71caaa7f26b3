"""The order in which points are inserted. Nothing depends on it but speed.

A biased randomised insertion order (Amenta, Choi and Rote, 2003) puts the points at random into rounds, each several
times the size of the last, and sorts each round along a Z-order curve. The randomness bounds the expected work on any
input, and the curve keeps each point near the one before it.
"""

import numpy as np

from exactann.points.z_order import ROUND_BITS, z_order

MAX_POINTS = 2**30

_ROUNDS = 2**ROUND_BITS  # each is eight times the size of the one before
_MIXER = np.uint64(0x9E3779B97F4A7C15)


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
    return z_order(columns, rounds).astype(np.int32)
