"""Bounds on |p − q|² − |c − q|², for a query q so far away that its squared distances are all the same double.

With c a point near the sites that matter, that excess is Σ (p − c)·((p − q) + (c − q)), in which nothing cancels. Each
operation rounds an interval outward, so the bounds hold for any c, and through underflow and overflow.
"""

import sys
from typing import Any, NamedTuple

from exactann.arithmetic.bounds import FLOOR, U
from exactann.runtime.jit import compiled_methods, inline
from exactann.runtime.lanes import greater, lesser, where

_LARGEST = sys.float_info.max
_OUTWARD = float(4 * U)


class Interval(NamedTuple):
    """Two doubles, or two vectors of lanes."""

    low: Any
    high: Any


@inline
def below(x: Any) -> Any:
    """No greater than any number within 2u·|x| of x, or that rounds to x."""
    x = lesser(_LARGEST, x)
    return x - abs(x) * _OUTWARD


@inline
def outward(low: Any, high: Any) -> Interval:
    """An interval that holds the true ends of a sum or a difference, given the computed ones."""
    return Interval(below(low), -below(-high))


@inline
def padded(low: Any, high: Any) -> Interval:
    """The same for a product, which may have underflowed; and for the high parts of inexact coordinates."""
    return outward(low - FLOOR, high + FLOOR)


@inline
def _product(a: Any, b: Any) -> Any:
    """An infinite end stands for a finite number, so 0 times it is 0."""
    product = a * b
    return where(product == product, product, 0.0)


@compiled_methods
class Excess(NamedTuple):
    scale: float  # a power of two, at most 1, by which the excess is multiplied

    @inline
    def scaled(self, scale: float) -> "Excess":
        return Excess(scale)

    @inline
    def add_axis(self, total: Interval, p: Interval, centre: float, q: Interval) -> Interval:
        """Add one axis's share of the excess, for a site and a query that lie anywhere in their intervals."""
        along = outward(p.low - centre, p.high - centre)
        scaled_p = padded(p.low * self.scale, p.high * self.scale)
        scaled_q = padded(q.low * self.scale, q.high * self.scale)
        scaled_centre = padded(centre * self.scale, centre * self.scale)
        site_gap = outward(scaled_p.low - scaled_q.high, scaled_p.high - scaled_q.low)
        centre_gap = outward(scaled_centre.low - scaled_q.high, scaled_centre.high - scaled_q.low)
        across = outward(site_gap.low + centre_gap.low, site_gap.high + centre_gap.high)
        a, b = _product(along.low, across.low), _product(along.low, across.high)
        c, d = _product(along.high, across.low), _product(along.high, across.high)
        term = padded(lesser(lesser(a, b), lesser(c, d)), greater(greater(a, b), greater(c, d)))
        return outward(total.low + term.low, total.high + term.high)
