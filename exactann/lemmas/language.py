"""How a lemma is written: variables with a rational point, hypotheses, steps and conclusions. Nothing here proves.

Vectors enter only through their inner products, so a lemma about them holds in every dimension.
"""

import enum
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import sympy


class Role(enum.Enum):
    GIVEN = "given"
    HAVE = "have"
    SHOW = "show"


class Line(NamedTuple):
    role: Role
    relation: Any
    hints: tuple[Any, ...]


def exact(value: Any) -> Any:
    """An expression, or the rational that a float, a fraction or "1/3" is."""
    if isinstance(value, sympy.Basic):
        return value
    return sympy.Rational(value if isinstance(value, str | float) else str(value))


def equal(a: Any, b: Any) -> Any:
    return sympy.Eq(exact(a), exact(b), evaluate=False)


def within(x: Any, bound: Any) -> tuple[Any, Any]:
    """|x| ≤ bound."""
    return exact(x) <= bound, -exact(x) <= bound


class Vector:
    """A linear combination of a lemma's vectors. `v * w` is an inner product, so `[v]` can stand for a point."""

    def __init__(self, gram: dict[tuple[str, str], Any], weights: dict[str, Any]) -> None:
        self.gram, self.weights = gram, weights

    def __add__(self, other: "Vector") -> "Vector":
        names = self.weights | other.weights
        return Vector(self.gram, {name: self.weights.get(name, 0) + other.weights.get(name, 0) for name in names})

    def __radd__(self, zero: int) -> "Vector":
        return self if zero == 0 else NotImplemented

    def __sub__(self, other: "Vector") -> "Vector":
        return self + other * -1

    def __mul__(self, other: Any) -> Any:
        if not isinstance(other, Vector):
            return Vector(self.gram, {name: weight * exact(other) for name, weight in self.weights.items()})
        pairs = itertools.product(self.weights.items(), other.weights.items())
        return sympy.Add(*(x * y * self.gram[v, w] for (v, x), (w, y) in pairs))

    def __truediv__(self, other: Any) -> Any:
        return self * (1 / exact(other))

    __rmul__ = __mul__


def norm2(v: Vector) -> Any:
    return v * v


class Statement:
    """What a lemma writes on. Each variable is declared with its value at a point that meets the hypotheses.

    A hint to `have` or `show` is a product whose factors are squares or are evidently not negative; or a relation
    to prove first, alone or in a tuple with its own hints. Hints may use the denial of the goal.
    """

    def __init__(self) -> None:
        self.point: dict[Any, Any] = {}
        self.lines: list[Line] = []

    def variable(self, name: str, value: Any) -> Any:
        symbol = sympy.Symbol(name)
        if symbol in self.point or not self.at(value).is_Rational:
            raise ValueError(f"{name} needs a name of its own and a rational value")
        self.point[symbol] = self.at(value)
        return symbol

    def real(self, **values: Any) -> Any:
        """New variables: one, or a tuple of several."""
        symbols = tuple(self.variable(name, value) for name, value in values.items())
        return symbols if len(symbols) > 1 else symbols[0]

    def nonnegative(self, **values: Any) -> Any:
        self.given(*(sympy.Symbol(name) >= 0 for name in values))
        return self.real(**values)

    def positive(self, **values: Any) -> Any:
        self.given(*(sympy.Symbol(name) > 0 for name in values))
        return self.real(**values)

    def let(self, **values: Any) -> Any:
        """Names for expressions."""
        self.given(*(equal(sympy.Symbol(name), value) for name, value in values.items()))
        return self.real(**values)

    def vectors(self, **values: Sequence[Any]) -> Any:
        """Vectors of any one dimension. The variables are their inner products."""
        gram = {}
        for (v, x), (w, y) in itertools.combinations_with_replacement(values.items(), 2):
            product = sum(exact(a) * exact(b) for a, b in zip(x, y, strict=True))
            gram[v, w] = gram[w, v] = self.variable(f"⟨{v},{w}⟩", product)
        vectors = tuple(Vector(gram, {name: 1}) for name in values)
        self.lengths(*vectors)
        return vectors if len(vectors) > 1 else vectors[0]

    def lengths(self, *vectors: Vector) -> None:
        """Recall that |v|² ≥ 0."""
        self.given(*(norm2(v) >= 0 for v in vectors))

    def cauchy_schwarz(self, v: Vector, w: Vector) -> None:
        self.given((v * w) ** 2 <= norm2(v) * norm2(w))

    def given(self, *relations: Any) -> None:
        """Hypotheses."""
        self._write(Role.GIVEN, relations, ())

    def have(self, relation: Any, *hints: Any) -> None:
        """A step of the proof."""
        self._write(Role.HAVE, relation, hints)

    def show(self, relation: Any, *hints: Any) -> None:
        """A conclusion."""
        self._write(Role.SHOW, relation, hints)

    def have_product(self, x: Any, a: Any, y: Any, b: Any) -> None:
        """The step from |x| ≤ a and |y| ≤ b to |xy| ≤ ab."""
        self.have(x * y <= a * b, (a - x) * (b + y), (a + x) * (b - y))
        self.have(-x * y <= a * b, (a - x) * (b - y), (a + x) * (b + y))

    def have_roots(self, a: Any, b: Any) -> None:
        """The step from a² ≤ b² and b ≥ 0 to a ≤ b."""
        self.have(a <= b, (a - b) * (a + b))

    def of(self, role: Role) -> list[Any]:
        return [line.relation for line in self.lines if line.role is role]

    def at(self, expression: Any) -> Any:
        """Its value at the point."""
        return exact(expression).xreplace(self.point)

    def holds(self, relation: Any) -> bool:
        return self.at(relation).doit() is sympy.true

    def _write(self, role: Role, relations: Any, hints: tuple[Any, ...]) -> None:
        if isinstance(relations, tuple | list):
            for relation in relations:
                self._write(role, relation, hints)
        else:
            self.lines.append(Line(role, sympy.sympify(relations, strict=True), hints))


class Lemma(NamedTuple):
    """A function that writes a statement, or one statement for each case. Its docstring says it in words."""

    write: Callable[..., None]
    cases: Sequence[Any]
    scope: str

    def statements(self) -> Iterator[Statement]:
        for arguments in [(case,) for case in self.cases] or [()]:
            statement = Statement()
            self.write(statement, *arguments)
            yield statement


def lemma(cases: Sequence[Any] = (), scope: str = "all d") -> Callable[[Callable[..., None]], Lemma]:
    return lambda write: Lemma(write, cases, scope)


class Counterexample(NamedTuple):
    """A function that yields exact comparisons, all of which must hold."""

    comparisons: Callable[[], Iterator[bool]]
