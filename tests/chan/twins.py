"""Run Chan's kernels as plain Python in both of their arithmetics, on trees that are deep although they are small."""

import contextlib
import random
import sys
from unittest import mock

import numpy as np
from gmpy2 import mpq

from exactann.chan import arithmetics, morton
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
        stack.enter_context(mock.patch.object(arithmetics, "as_python", lambda function: function))
        stack.enter_context(mock.patch.object(morton, "level", level))
        for module in [module for name, module in sys.modules.items() if name.startswith("exactann.chan.")]:
            if leaf and hasattr(module, "LEAF"):
                stack.enter_context(mock.patch.object(module, "LEAF", leaf))
        yield


def rationals(points):
    return np.frompyfunc(mpq, 1, 1)(np.array(points, object))


def nests(seed, d, n, levels=5):
    """Whole points that crowd about three centres at every scale up to 2^levels, so that many cells have holes."""
    rng = random.Random(seed)
    centres = [[rng.randint(-(2**levels), 2**levels) for _ in range(d)] for _ in range(3)]
    spreads = [2 ** rng.randint(0, levels) for _ in range(n)]
    return [[x + rng.randint(-spread, spread) for x in rng.choice(centres)] for spread in spreads]
