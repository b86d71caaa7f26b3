"""Bounds for a query q so far away that all its estimates are the same double, and the intervals that carry them.

A site's *excess* rises with its distance, and is 0 at a *centre* c near the sites that matter. For Euclidean distance
it is |p − q|² − |c − q|², or Σ (p − c)·((p − q) + (c − q)), in which nothing cancels. Each operation rounds an interval
outward, so the bounds hold for any c, and through underflow and overflow. The other norms are in norm_excess.py.

A metric's excess has these compiled methods:

    prepare(query)                       note what depends only on the query and the centre
    add_site(total, query, axis, site)   take in one more axis of a site, which lies anywhere in its interval
    add_box(total, query, axis, side)    the same for a box; only the low end of the result holds, for all its sites
"""

import math
import sys
from typing import Any, NamedTuple

import numpy as np

from exactann.arithmetic.bounds import FLOOR, U
from exactann.runtime.jit import compiled_methods, inline
from exactann.runtime.lanes import greater, lesser, where

_LARGEST = sys.float_info.max
_OUTWARD = float(4 * U)
_GREATEST_EXPONENT = 400  # of a scaled gap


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


@inline
def plus(a: Interval, b: Interval) -> Interval:
    return outward(a.low + b.low, a.high + b.high)


@inline
def minus(a: Interval, b: Interval) -> Interval:
    return outward(a.low - b.high, a.high - b.low)


@inline
def times(x: Interval, y: Interval) -> Interval:
    a, b = _product(x.low, y.low), _product(x.low, y.high)
    c, d = _product(x.high, y.low), _product(x.high, y.high)
    return padded(lesser(lesser(a, b), lesser(c, d)), greater(greater(a, b), greater(c, d)))


@inline
def true_range(low: Any, high: Any, inexact: bool) -> Interval:
    """Where coordinates with high parts in this range may be."""
    return padded(low, high) if inexact else Interval(low, high)


@inline
def clamp(x: float, low: float, high: float) -> float:
    return lesser(greater(x, low), high)


@compiled_methods
class FarQuery(NamedTuple):
    """A query and its centre, with room for what an excess notes about them."""

    point: np.ndarray  # high parts
    inexact: bool
    centre: np.ndarray
    scale: np.ndarray  # one number
    notes: np.ndarray  # the two ends of an interval for each axis

    @inline
    def coordinate(self, axis: int) -> Interval:
        return true_range(self.point[axis], self.point[axis], self.inexact)

    @inline
    def note(self, axis: int, interval: Interval) -> None:
        self.notes[2 * axis] = interval.low
        self.notes[2 * axis + 1] = interval.high

    @inline
    def noted(self, axis: int) -> Interval:
        return Interval(self.notes[2 * axis], self.notes[2 * axis + 1])


@compiled_methods
class Excess(NamedTuple):
    """For Euclidean distance in open space."""

    scale: float  # a power of two, at most 1, by which the excess is multiplied; a far query may choose a smaller one

    @inline
    def prepare(self, query: FarQuery) -> None:
        size = 0.0
        for axis in range(len(query.point)):
            size = greater(size, greater(abs(query.point[axis]), abs(query.centre[axis])))
        query.scale[0] = lesser(math.ldexp(1.0, min(-3, _GREATEST_EXPONENT - math.frexp(size)[1])), self.scale)

    @inline
    def add_site(self, total: Interval, query: FarQuery, axis: int, site: Interval) -> Interval:
        return Excess(query.scale[0]).add_axis(total, site, query.centre[axis], query.coordinate(axis))

    @inline
    def add_box(self, total: Interval, query: FarQuery, axis: int, side: Interval) -> Interval:
        q = query.coordinate(axis)
        nearest = Interval(clamp(q.low, side.low, side.high), clamp(q.high, side.low, side.high))
        return self.add_site(total, query, axis, nearest)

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
