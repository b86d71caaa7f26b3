"""The accumulator holds the very sum, from the least product to the greatest."""

import itertools
import sys

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.arithmetic import errorfree

DOUBLES = 0.0, 1.0, -1.0, 5e-324, 1e-323, -(2.0**-1022), 0.1, -1 / 3, sys.float_info.max


def cleared():
    limbs = np.full(errorfree.LIMBS, 9, np.int64)
    errorfree.clear(limbs)
    return limbs


@pytest.mark.interpreted
def test_each_product():
    for (a, b), weight in zip(itertools.product(DOUBLES, repeat=2), itertools.cycle((1, -2, 2, -1, 1))):
        limbs = cleared()
        errorfree.add_product(limbs, a, b, weight)
        product = weight * mpq(a) * mpq(b)
        assert sum(int(limbs[i]) << 32 * int(i) for i in np.flatnonzero(limbs)) == product * 2**2148
        assert errorfree.accumulated_sign(limbs.tolist()) == (product > 0) - (product < 0)


@pytest.mark.interpreted
def test_carries_that_cancel_or_pass_the_last_limb():
    for place, lower, upper in itertools.product((0, errorfree.LIMBS - 2), (0, 2**32, -(2**32)), (0, 1, -1, 2**32)):
        limbs = cleared().tolist()
        limbs[place : place + 2] = lower, upper
        total = lower + (upper << 32)
        assert errorfree.accumulated_sign(limbs) == (total > 0) - (total < 0)
