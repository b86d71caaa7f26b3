"""Vectors of any dimension. They enter a statement only through their inner products, which are its variables."""

import functools
import itertools
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NoReturn

from exactann.lemmas.expressions import Expression, LemmaError, exact, operand


@dataclass(frozen=True, eq=False)
class InnerProductSpace:
    """The vectors of one call to `Statement.vectors`: their coordinates at the point, and their inner products."""

    coordinates: Mapping[str, tuple[Fraction, ...]]
    products: Mapping[tuple[str, str], Expression]

    def basis(self) -> list["Vector"]:
        return [Vector(self, ((name, exact(1)),)) for name in self.coordinates]


@dataclass(frozen=True, eq=False)
class Vector:
    """A linear combination of a lemma's vectors. `v * w` is an inner product, so `[v]` can stand for a point."""

    space: InnerProductSpace
    weights: tuple[tuple[str, Expression], ...]

    scales_by_expressions = True  # so `x * v` is left to this class

    def __add__(self, other: "Vector") -> "Vector":
        weights = dict(self.weights)
        for name, weight in self._beside(other).weights:
            weights[name] = weights[name] + weight if name in weights else weight
        return Vector(self.space, tuple(weights.items()))

    def __radd__(self, zero: Any) -> "Vector":
        """`sum` starts from 0."""
        return self if isinstance(zero, int) and zero == 0 else self + zero

    def __neg__(self) -> "Vector":
        return Vector(self.space, tuple((name, -weight) for name, weight in self.weights))

    def __sub__(self, other: "Vector") -> "Vector":
        return self + -self._beside(other)

    def __mul__(self, other: Any) -> Any:
        if not isinstance(other, Vector):
            return Vector(self.space, tuple((name, _times(weight, operand(other))) for name, weight in self.weights))
        pairs = itertools.product(self.weights, self._beside(other).weights)
        terms = (_times(_times(x, y), self.space.products[v, w]) for (v, x), (w, y) in pairs)
        return functools.reduce(operator.add, terms)

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> "Vector":
        return self * (1 / operand(other))

    def __eq__(self, other: object = None) -> NoReturn:
        raise LemmaError("vectors cannot be compared or tested; write norm2(v - w) == 0")

    __bool__ = __eq__

    def __abs__(self) -> NoReturn:
        raise LemmaError("write the length of a vector as p.norm(v), or its square as norm2(v)")

    def __str__(self) -> str:
        terms = (
            {"1": name, "-1": f"-{name}"}.get(str(weight), f"({weight}) * {name}") for name, weight in self.weights
        )
        return " + ".join(terms).replace("+ -", "- ")

    def _beside(self, other: Any) -> "Vector":
        if not (isinstance(other, Vector) and other.space is self.space):
            raise LemmaError("a vector can be combined only with those declared in the same call of p.vectors")
        return other


def _times(x: Expression, y: Expression) -> Expression:
    if x.is_number and x.value == 1:
        return y
    return x if y.is_number and y.value == 1 else x * y


def norm2(v: Vector) -> Expression:
    """The squared length of a vector.

    Parameters
    ----------
    v : Vector

    Returns
    -------
    Expression

    Examples
    --------
    >>> from exactann.lemmas import Statement
    >>> norm2(3 * Statement().vectors(v=(1, 2)))
    9 * ⟨v,v⟩
    """
    if not isinstance(v, Vector):
        raise LemmaError(f"norm2 takes a vector, and {v} is not one")
    return v * v
