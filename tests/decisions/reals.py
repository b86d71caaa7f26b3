"""Real numbers in mpmath, far more precise than wide floats, which must enclose them."""

import numpy as np

from exactann.arithmetic.wide import Wide
from tests import brute
from tests.decisions.enclosures import ends
from tests.metrics.truth import mp


def real(number):
    ratio = brute.exact(number)
    return mp.mpf(ratio.numerator) / ratio.denominator


def wide(high, low=0.0, error=0.0):
    """In NumPy's doubles, which overflow and divide by 0 as a kernel's do."""
    return Wide(*np.array([high, low, error], float))


def extremes(number):
    """The least and the greatest real that a wide float may stand for."""
    return tuple(map(real, ends(number)))


def may_be(number, truth):
    """Whether a wide float may stand for a real. One whose error is not finite says nothing, and so may."""
    if not np.isfinite(number[2]):
        return True
    least, greatest = extremes(number)
    return least <= truth <= greatest


def lanes_of(wides):
    """Wide floats side by side, as one whose parts are lanes."""
    return Wide(*np.array(wides, float).T.copy())


def each_lane(lanes):
    return [Wide(*parts) for parts in zip(*np.broadcast_arrays(*lanes), strict=True)]
