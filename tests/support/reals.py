"""Real numbers in mpmath, far more precise than double-doubles, which must enclose them."""

import numpy as np

from exactann.arithmetic.double_double import DoubleDouble
from tests import brute
from tests.metrics.truth import mp
from tests.support.enclosures import ends


def real(number):
    ratio = brute.exact(number)
    return mp.mpf(ratio.numerator) / ratio.denominator


def from_parts(high, low=0.0, error=0.0):
    """In NumPy's doubles, which overflow and divide by 0 as a kernel's do."""
    return DoubleDouble(*np.array([high, low, error], float))


def extremes(number):
    """The least and the greatest real that a double-double may stand for."""
    return tuple(map(real, ends(number)))


def may_be(number, truth):
    """Whether a double-double may stand for a real. One whose error is not finite says nothing, and so may."""
    if not np.isfinite(number[2]):
        return True
    least, greatest = extremes(number)
    return least <= truth <= greatest


def lanes_of(triples):
    """Double-doubles side by side, as one whose parts are lanes."""
    return DoubleDouble(*np.array(triples, float).T.copy())


def each_lane(lanes):
    return [DoubleDouble(*parts) for parts in zip(*np.broadcast_arrays(*lanes), strict=True)]
