"""Run Chan's kernels and indexes as plain Python, on trees that are deep although they are small."""

import contextlib
import random
import sys
from unittest import mock

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import fraction
from exactann.chan import base, morton
from exactann.metrics import pairs
from tests import brute
from tests.support.effort import choosing
from tests.support.interpreted import interpreted, stale_memory

LEVEL_OF_RATIONALS = morton.level


def level(x, y):
    """What compiled code would run for doubles, and the plain function for rationals."""
    return int(morton._level_of_doubles(x, y)) if isinstance(x, float) else LEVEL_OF_RATIONALS(x, y)


@contextlib.contextmanager
def uncompiled(leaf=None):
    """`interpreted`, for kernels that `for_dtype` picks. A leaf holds at most `leaf` points, if that is given."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(interpreted())
        stack.enter_context(stale_memory(77, 77))
        stack.enter_context(mock.patch.object(base, "as_python", lambda function: function))
        stack.enter_context(mock.patch.object(morton, "level", level))
        for module in [module for name, module in sys.modules.items() if name.startswith("exactann.chan.")]:
            if leaf and hasattr(module, "LEAF"):
                stack.enter_context(mock.patch.object(module, "LEAF", leaf))
        yield


class WorstKDTree:
    """Stands in for the kd-tree, and gives the farthest site that its eps allows."""

    def __init__(self, points):
        self.sites = points.rationals()

    def query(self, queries, eps):
        assert eps >= 0
        found = []
        for ranking in brute.ranked(self.sites, queries.rationals()):
            allowed = (1 + fraction(eps)) ** 2 * ranking[0][0]
            found.append(max(entry for entry in ranking if entry[0] <= allowed)[1])
        return None, np.array(found)


@contextlib.contextmanager
def plain_index(leaf=None):
    """`uncompiled`, with distances ranked by their exact keys, and with the worst kd-tree that keeps its promise."""
    with (
        uncompiled(leaf),
        choosing(pairs, compiled=False),
        mock.patch.object(base, "KDTree", WorstKDTree),
    ):
        yield


def assert_within(squared_factor, sites, queries, found):
    for ranking, index in zip(brute.ranked(sites, queries), found, strict=True):
        squares = {i: square for square, i in ranking}
        assert squares[index] <= squared_factor * ranking[0][0]


def rationals(points):
    return np.frompyfunc(mpq, 1, 1)(np.array(points, object))


def nests(seed, d, n, levels=5):
    """Whole points that crowd about three centres at every scale up to 2^levels, so that many cells have holes."""
    rng = random.Random(seed)
    centres = [[rng.randint(-(2**levels), 2**levels) for _ in range(d)] for _ in range(3)]
    spreads = [2 ** rng.randint(0, levels) for _ in range(n)]
    return [[x + rng.randint(-spread, spread) for x in rng.choice(centres)] for spread in spreads]
