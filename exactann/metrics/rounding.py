"""What another program's direct evaluation of a metric in floats can get wrong, which an audit may forgive.

The model is that of `arithmetic.bounds`, and does not cover overflow. `proofs/` runs symbols through the formulas.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import iroot, mpq

from exactann.arithmetic.bounds import gamma
from exactann.arithmetic.numbers import binary_exponent


class Precision(NamedTuple):
    u: mpq
    eta: mpq  # the absolute error of one underflow


class EvaluationError(NamedTuple):
    """A program ranks the metric's value to its `power`. It computes that as if the value were off by the shifts."""

    roundings: int = 0  # in a row: the power then has a relative error of γ(roundings)
    underflow: Any = 0  # and this absolute error
    shift: float = 0.0
    pair_shift: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray] | None = None
    """A shift for each pair, from its site and its query as doubles and from its reported value."""
    inexact_root: bool = False  # the value is taken from the power by pow(), with a rounded exponent


class Enclosure(NamedTuple):
    """Rationals around a real number."""

    low: mpq
    high: mpq

    def root(self, power: int, bits: int) -> "Enclosure":
        """Around its root. An end is exact where its root is rational, and otherwise has that many bits."""
        if power == 1:
            return self
        return Enclosure(_root(self.low, power, bits).low, _root(self.high, power, bits).high)


def _root(x: mpq, power: int, bits: int) -> Enclosure:
    (top, is_top_whole), (bottom, is_bottom_whole) = iroot(x.numerator, power), iroot(x.denominator, power)
    if is_top_whole and is_bottom_whole:
        return Enclosure(mpq(top, bottom), mpq(top, bottom))
    last_place = mpq(2) ** (binary_exponent(x) // power - bits)
    scaled = x / last_place**power
    floor, _ = iroot(scaled.numerator // scaled.denominator, power)
    return Enclosure(floor * last_place, (floor + 1) * last_place)


def underflow_error(d: Any, roundings: Any, u: Any, eta: Any) -> Any:
    """The absolute error that underflow adds to a sum of d products. Sums and differences never underflow."""
    return d * eta * (1 + gamma(roundings, u))


def cosine_error(d: Any, u: Any) -> Any:
    """The absolute error of 1 − cos, with the vectors normalised before or after their product, without underflow."""
    return gamma(2 * d + 8, u)  # lemma: cosine_error_covers


def product_error(d: Any, u: Any) -> Any:
    """The error of ⟨p, q⟩ as a share of Σ|p·q|, apart from underflow."""
    return gamma(d, u)  # lemma: product_share_covers
