"""How floating-point code says that it cannot tell, and how exact arithmetic then takes over.

A *filter* computes a result in floats, with a bound on its error. It returns the result only if the bound shows that it
is right. Otherwise it is unsure, and says so in one of two ways, by the type of the result:

* A sign or a verdict is `UNSURE`.
* A result that is itself a double, such as a distance that is rounded up, is NaN. `is_unsure_value` tests for that.

A filter never guesses and never raises. Overflow makes its bound infinite or NaN, so that it is unsure.

References: Brönnimann, Burnikel and Pion, "Interval arithmetic yields efficient dynamic filters for computational
geometry" (2001).
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from exactann.runtime.jit import compiled_variant
from exactann.runtime.simd import Lanes

UNSURE = 2
"""It differs from −1, 0 and +1. Test for it before asking whether a sign is positive."""


def is_unsure_value(value: Lanes) -> Lanes:
    """Whether a filter gave up on a double. It takes a double, lanes or an array, in Python or in a kernel."""
    return value != value


compiled_variant(is_unsure_value)(is_unsure_value)


def filter_then_exact(
    count: int, dtype: DTypeLike, filter: Callable[[np.ndarray], object], exact: Callable[[np.ndarray], ArrayLike]
) -> np.ndarray:
    """An array of certain results: doubles, signs or verdicts.

    All start as unsure. `filter(results)` overwrites those that it can tell, and may tell none. `exact(places)` gives
    those that are left, and is not called if none is.
    """
    are_doubles = np.dtype(dtype).kind == "f"
    results = np.full(count, math.nan if are_doubles else UNSURE, dtype)
    filter(results)
    places = np.flatnonzero(is_unsure_value(results) if are_doubles else results == UNSURE)
    if len(places):
        results[places] = exact(places)
    return results
