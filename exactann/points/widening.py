"""Exact numbers to wide floats, many at a time: shift + factor·x, with error 0 wherever two doubles hold it."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import U
from exactann.arithmetic.errorfree import two_sum
from exactann.arithmetic.wide import Wide, add, entry, exactly, multiply, set_entry, widen
from exactann.runtime.jit import inline, kernel
from exactann.runtime.patience import repays_compiling
from exactann.runtime.threads import checkpoint

_U = float(U)
_SECONDS_IN_RATIONALS = 8e-6
_NONE = np.empty(0)
_ONE_KIND = np.empty(0, np.intp)


class Terms(NamedTuple):
    """A column of numbers. Number i is (uppers[i] + lowers[i])·factors[kinds[i]], or is unknown if that is NaN."""

    uppers: np.ndarray
    lowers: np.ndarray = _NONE  # empty if all are 0
    kinds: np.ndarray = _ONE_KIND  # empty if all are 0

    @classmethod
    def of_integers(cls, integers: np.ndarray, kinds: np.ndarray = _ONE_KIND) -> "Terms":
        """For integers of any type, under 2^106 in size."""
        uppers = (integers >> 53).astype(np.float64) * 2.0**53
        return cls(uppers, (integers & (2**53 - 1)).astype(np.float64), kinds)


def widen_column(
    wides: np.ndarray, terms: Terms, factors: Sequence[mpq], shift: mpq, exact: Callable[[np.ndarray], Sequence[mpq]]
) -> None:
    """Fill a (3, n) array with shift + terms. `exact` gives the terms at some rows, for those that floats cannot do.

    Each high part is within 2u·|high| + 2^-1074 of its number, or is the largest double and falls short.
    """
    if repays_compiling("widening", _SECONDS_IN_RATIONALS * len(terms.uppers)):
        _widen(wides, terms, np.array([widen(factor) for factor in factors]).T.copy(), widen(shift))
    else:
        wides[2] = math.inf
    left = np.flatnonzero(wides[2] == math.inf)
    widened = functools.lru_cache(64)(lambda term: widen(shift + term))
    for start in range(0, len(left), 4096):
        checkpoint()
        rows = left[start : start + 4096]
        wides[:, rows] = np.array([widened(term) for term in exact(rows)]).T


@kernel
def _widen(wides: np.ndarray, terms: Terms, factors: np.ndarray, shift: Wide) -> None:
    """Products are taken one double by one double, since only those are known to lose nothing."""
    for i in range(len(terms.uppers)):
        factor = entry(factors, terms.kinds[i] if len(terms.kinds) else 0)
        high, low = two_sum(terms.uppers[i], terms.lowers[i] if len(terms.lowers) else 0.0)
        total = add(shift, multiply(exactly(high), exactly(factor.high)))
        if low != 0:
            total = add(total, multiply(exactly(low), exactly(factor.high)))
        if factor.low != 0 or factor.error != 0:
            total = add(total, multiply(Wide(high, low, 0.0), Wide(factor.low, 0.0, factor.error)))
        set_entry(wides, i, Wide(total.high, total.low, usable_error(total)))


@inline
def usable_error(x: Wide) -> float:
    """The error, or infinity if the number has overflowed or has cancelled to noise. Lemma: high_parts_are_near."""
    return x.error if 2 * x.error <= _U * abs(x.high) < math.inf else math.inf
