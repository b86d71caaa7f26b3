"""Exact arithmetic on the numbers that rationals and square roots make. They are the declared values of roots."""

import functools
import itertools
import math
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

_ORDER = itertools.count()


@dataclass(frozen=True, eq=False)
class _Root:
    """A square root. It is later in order than any root in its radicand."""

    radicand: Any
    order: int = field(default_factory=lambda: next(_ORDER))


@functools.total_ordering
@dataclass(frozen=True, eq=False, repr=False)
class Surd:
    """a + b·root, where a and b are rational or hold only earlier roots."""

    a: Any
    b: Any
    root: _Root

    def __add__(self, other: Any) -> Any:
        root, (a, b), (c, d) = _in_latest_root(self, other)
        return _surd(a + c, b + d, root)

    def __mul__(self, other: Any) -> Any:
        root, (a, b), (c, d) = _in_latest_root(self, other)
        return _surd(a * c + b * d * root.radicand, a * d + b * c, root)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Surd":
        return Surd(-self.a, -self.b, self.root)

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __truediv__(self, other: Any) -> Any:
        return self * (Fraction(1) / other)

    def __rtruediv__(self, other: Any) -> Any:
        norm = self._times_conjugate()
        if norm == 0:  # then b·root is a or −a, so this number is 2a or 0
            return other / (2 * self.a if self != 0 else Fraction(0))
        return Surd(self.a / norm, -self.b / norm, self.root) * other

    def __pow__(self, exponent: int) -> Any:
        return math.prod([self] * exponent, start=Fraction(1))

    def __eq__(self, other: Any) -> bool:
        return _sign(self - other) == 0

    def __lt__(self, other: Any) -> bool:
        return _sign(self - other) < 0

    def __float__(self) -> float:
        return float(self.a) + float(self.b) * math.sqrt(max(float(self.root.radicand), 0))

    def __repr__(self) -> str:
        multiple = f"√({self.root.radicand})" if self.b == 1 else f"({self.b})·√({self.root.radicand})"
        return multiple if self.a == 0 else f"{self.a} + {multiple}"

    def _times_conjugate(self) -> Any:
        return self.a * self.a - self.b * self.b * self.root.radicand


def _surd(a: Any, b: Any, root: _Root) -> Any:
    return Surd(a, b, root) if isinstance(b, Surd) or b != 0 else a


def _in_latest_root(x: Surd, y: Any) -> tuple[_Root, Any, Any]:
    """The latest root in either number, and the parts a and b of each for that root."""
    root = y.root if isinstance(y, Surd) and y.root.order > x.root.order else x.root
    first, second = ((z.a, z.b) if isinstance(z, Surd) and z.root is root else (z, Fraction(0)) for z in (x, y))
    return root, first, second


def _sign(x: Any) -> int:
    if not isinstance(x, Surd):
        return (x > 0) - (x < 0)
    first, second = _sign(x.a), _sign(x.b)
    if first * second >= 0:
        return first or second
    return first * _sign(x._times_conjugate())  # the terms have opposite signs, and the larger square decides


def square_root(x: Any) -> Any:
    """The root that is not negative, as a `Fraction` if x is the square of one. Raise ValueError if x is negative."""
    if x < 0:
        raise ValueError(f"{x} has no square root")
    if x == 0:
        return Fraction(0)
    if not isinstance(x, Surd):
        root = Fraction(math.isqrt(x.numerator), math.isqrt(x.denominator))
        if root * root == x:
            return root
    return Surd(Fraction(0), Fraction(1), _Root(x))
