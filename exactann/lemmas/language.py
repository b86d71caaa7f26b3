"""How a lemma is written: variables, hypotheses, steps and conclusions. Nothing here proves.

Each variable is declared with a value. Together those values are *the point*, which must meet the hypotheses.
"""

import enum
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from exactann.lemmas.expressions import Expression, LemmaError, Relation, evaluate, exact, holds, nodes, operand
from exactann.lemmas.surds import Surd, square_root
from exactann.lemmas.vectors import InnerProductSpace, Vector, norm2


class Role(enum.Enum):
    GIVEN = "given"  # a hypothesis
    KNOWN = "known"  # true of all vectors
    HAVE = "have"  # a step
    SHOW = "show"  # a conclusion


class Otherwise(NamedTuple):
    """A hint that holds only if the goal is denied. `otherwise` makes one."""

    relation: Relation
    hints: tuple[Any, ...]


class Line(NamedTuple):
    """A known line names its vectors: one for |v|² ≥ 0, and two for Cauchy–Schwarz."""

    role: Role
    relation: Relation
    hints: tuple[Expression | Otherwise, ...] = ()
    vectors: tuple[Vector, ...] = ()


def known_line(*vectors: Vector) -> Line:
    """That the square of one vector is not negative, or Cauchy–Schwarz for two."""
    v, w = vectors[0], vectors[-1]
    relation = norm2(v) >= 0 if len(vectors) == 1 else (v * w) ** 2 <= norm2(v) * norm2(w)
    return Line(Role.KNOWN, relation, vectors=vectors)


def equal(a: Any, b: Any) -> Relation:
    """The relation a = b. Unlike `a == b`, it is one even if both are plain numbers.

    Parameters
    ----------
    a, b : Expression or rational number

    Returns
    -------
    Relation

    Examples
    --------
    >>> equal("2/4", "0.5")
    1/2 == 1/2
    """
    return Relation(operand(a), "==", operand(b))


def within(x: Any, bound: Any) -> tuple[Relation, Relation]:
    """|x| ≤ bound, as two relations.

    Parameters
    ----------
    x, bound : Expression or rational number

    Returns
    -------
    tuple of Relation

    Examples
    --------
    >>> within(Statement().real(x=0), 1)
    (x <= 1, -x <= 1)
    """
    return operand(x) <= bound, -operand(x) <= bound


def otherwise(relation: Relation, *hints: Any) -> Otherwise:
    """A hint for a proof by contradiction: if the goal were false, this would hold. The lemma does not claim it.

    Parameters
    ----------
    relation : Relation
        It may not divide by a variable.
    *hints
        Its own hints.

    Returns
    -------
    Otherwise

    Examples
    --------
    >>> p = Statement()
    >>> x = p.real(x=1)
    >>> p.given(x**3 > 0)
    >>> p.show(x > 0, otherwise(x**3 <= 0, -x * x**2))
    """
    return Otherwise(_relation(relation), tuple(map(_hint, hints)))


def _relation(relation: Any) -> Relation:
    if isinstance(relation, bool):
        raise LemmaError(f"Python had already decided a relation to be {relation}; put exact(...) around one side")
    if not isinstance(relation, Relation):
        raise LemmaError(f"{relation!r} is not an equation or an inequality")
    return relation


def _hint(hint: Any) -> Expression | Otherwise:
    return hint if isinstance(hint, Otherwise) else operand(hint)


def _one_or_all(items: Sequence[Any]) -> Any:
    return items[0] if len(items) == 1 else tuple(items)


class Statement:
    """What a lemma writes on: the `p` that its function receives.

    Each variable is declared with its value at a point that meets the hypotheses, so no lemma is vacuous. A step or a
    conclusion is proved from the lines above it. docs/lemmas.md describes every method.

    Examples
    --------
    >>> p = Statement()
    >>> x, y = p.positive(x=1, y="1/2")
    >>> p.show(x / y + y / x >= 2, (x - y) ** 2)
    >>> p.of(Role.SHOW)
    [x / y + y / x >= 2]
    """

    def __init__(self) -> None:
        self._variables: dict[str, Expression] = {}
        self._point: dict[str, Any] = {}
        self._roots: dict[str, Expression] = {}
        self.spaces: tuple[InnerProductSpace, ...] = ()
        self.lines: tuple[Line, ...] = ()

    @property
    def variables(self) -> Mapping[str, Expression]:
        """Each variable, by name."""
        return MappingProxyType(self._variables)

    @property
    def point(self) -> Mapping[str, Any]:
        """Each variable's declared value, by name: a `Fraction`, or a `Surd` if it holds a root."""
        return MappingProxyType(self._point)

    @property
    def roots(self) -> Mapping[str, Expression]:
        """The radicand of each variable that `root` or `norm` made, by name."""
        return MappingProxyType(self._roots)

    def variable(self, name: str, value: Any) -> Expression:
        """A new real variable, whose name may be any text."""
        if not name or name in self._point or any(name in space.coordinates for space in self.spaces):
            raise LemmaError(f"each variable needs a name of its own, and {name!r} is taken")
        self._point[name] = self.at(value)
        self._variables[name] = Expression("variable", value=name)
        return self._variables[name]

    def real(self, /, **values: Any) -> Any:
        """New variables: one, or a tuple of several."""
        return self._declare(values, lambda x, value: [])

    def nonnegative(self, /, **values: Any) -> Any:
        """New variables, with the hypothesis that each is at least 0."""
        return self._declare(values, lambda x, value: x >= 0)

    def positive(self, /, **values: Any) -> Any:
        """New variables, with the hypothesis that each is above 0."""
        return self._declare(values, lambda x, value: x > 0)

    def let(self, /, **values: Any) -> Any:
        """Names for expressions."""
        return self._declare(values, equal)

    def vectors(self, /, **values: Sequence[Any]) -> Any:
        """New vectors of any one dimension, whatever that of their values."""
        coordinates = {name: tuple(map(self.at, value)) for name, value in values.items()}
        if len({len(value) for value in coordinates.values()}) != 1:
            raise LemmaError("the values of vectors declared together must have one length")
        if taken := coordinates.keys() & self._point.keys():
            raise LemmaError(f"each variable needs a name of its own, and {min(taken)!r} is taken")
        products = {}
        for (v, x), (w, y) in itertools.combinations_with_replacement(coordinates.items(), 2):
            value = sum(a * b for a, b in zip(x, y, strict=True))
            products[v, w] = products[w, v] = self.variable(f"⟨{v},{w}⟩", value)
        space = InnerProductSpace(MappingProxyType(coordinates), MappingProxyType(products))
        self.spaces += (space,)
        self.lengths(*space.basis())
        return _one_or_all(space.basis())

    def angle(self, name: str, *, cos: Any = None, sin: Any = None) -> tuple[Expression, Expression]:
        """The cosine and the sine of a new angle. A value that is left out is the one that is not negative."""
        if sin is None:
            cos = 1 if cos is None else cos
            sin = self._root_at(1 - self.at(cos) ** 2, f"1 - cos({name})**2")
        elif cos is None:
            cos = self._root_at(1 - self.at(sin) ** 2, f"1 - sin({name})**2")
        if self.at(cos) ** 2 + self.at(sin) ** 2 != 1:
            raise LemmaError(
                f'({cos}, {sin}) is not on the unit circle; give one value, or two such as "3/5" and "4/5"'
            )
        cosine, sine = self.variable(f"cos({name})", cos), self.variable(f"sin({name})", sin)
        self.given(cosine**2 + sine**2 == 1)
        return cosine, sine

    def root(self, x: Any) -> Expression:
        """The square root that is not negative. That x ≥ 0 is a step, to be proved from the lines above."""
        return self._root(f"√({operand(x)})", operand(x))

    def norm(self, v: Vector) -> Expression:
        """The length of a vector."""
        if not isinstance(v, Vector):
            raise LemmaError(f"p.norm takes a vector, and {v} is not one; write |x| as p.root(x**2)")
        self.lengths(v)
        return self._root(f"|{v}|", norm2(v))

    def lengths(self, *vectors: Vector) -> None:
        """Recall that |v|² ≥ 0."""
        for v in vectors:
            self._append(known_line(v))

    def cauchy_schwarz(self, v: Vector, w: Vector) -> None:
        """Recall that ⟨v, w⟩² ≤ |v|²·|w|²."""
        self._append(known_line(v, w))

    def given(self, *relations: Any) -> None:
        """Hypotheses."""
        self._write(Role.GIVEN, relations, ())

    def have(self, relation: Any, *hints: Any) -> None:
        """A step of the proof, or a list of steps."""
        self._write(Role.HAVE, relation, hints)

    def show(self, relation: Any, *hints: Any) -> None:
        """A conclusion, or a list of conclusions."""
        self._write(Role.SHOW, relation, hints)

    def have_product(self, x: Any, a: Any, y: Any, b: Any) -> None:
        """The step from |x| ≤ a and |y| ≤ b to |xy| ≤ ab."""
        x, a, y, b = map(operand, (x, a, y, b))
        self.have(x * y <= a * b, (a - x) * (b + y), (a + x) * (b - y))
        self.have(-x * y <= a * b, (a - x) * (b - y), (a + x) * (b + y))

    def have_roots(self, a: Any, b: Any) -> None:
        """The step from a² ≤ b² and b ≥ 0 to a ≤ b."""
        a, b = operand(a), operand(b)
        self.have(a <= b, (a - b) * (a + b))

    def of(self, role: Role) -> list[Relation]:
        """The relations that were written in this role."""
        return [line.relation for line in self.lines if line.role is role]

    def at(self, expression: Any) -> Any:
        """Its exact value at the point."""
        if isinstance(expression, Surd):
            return expression
        try:
            return evaluate(self._own(exact(expression)), self._point)
        except ZeroDivisionError:
            raise LemmaError(f"{expression} divides by 0 at the declared values") from None

    def holds(self, relation: Relation) -> bool:
        """Whether it is defined and true at the point."""
        try:
            return holds(_relation(relation), self._point)
        except ZeroDivisionError:
            return False

    def _root(self, name: str, radicand: Expression) -> Expression:
        """The step comes first, or else the two hypotheses would assume that the radicand is not negative."""
        value = self._root_at(self.at(radicand), radicand)
        if name not in self._roots or repr(self._roots[name]) != repr(radicand):
            self.have(radicand >= 0)
            root = self.variable(name, value)
            self._roots[name] = radicand
            self.given(root >= 0, root**2 == radicand)
        return self._variables[name]

    def _root_at(self, value: Any, radicand: Any) -> Any:
        if value < 0:
            raise LemmaError(f"{radicand} is negative at the declared values, so it has no root")
        return square_root(value)

    def _declare(self, values: dict[str, Any], hypothesis: Callable[[Expression, Any], Any]) -> Any:
        variables = [self.variable(name, value) for name, value in values.items()]
        self.given(*map(hypothesis, variables, values.values()))
        return _one_or_all(variables)

    def _write(self, role: Role, relations: Any, hints: Sequence[Any]) -> None:
        """A relation among the hints is written first, in the same role: the lemma claims it too."""
        claims = [hint for hint in hints if _is_claim(hint)]
        aids = tuple(_hint(hint) for hint in hints if not _is_claim(hint))
        for claim in claims:
            self._write(role, claim, aids)
        if isinstance(relations, tuple | list) and not isinstance(relations, Otherwise):
            for relation in relations:
                self._write(role, relation, aids)
        else:
            self._append(Line(role, _relation(relations), aids))

    def _append(self, line: Line) -> None:
        self._own(line.relation.left)
        self._own(line.relation.right)
        self.lines += (line,)

    def _own(self, expression: Expression) -> Expression:
        for node in nodes(expression):
            if node.kind == "variable" and self._variables.get(node.value) is not node:
                raise LemmaError(f"the variable {node.value} belongs to another lemma or case")
        return expression


def _is_claim(hint: Any) -> bool:
    return isinstance(hint, Relation | bool | tuple | list) and not isinstance(hint, Otherwise)


class Lemma(NamedTuple):
    """A function that writes a statement, or one statement for each case. `lemma` makes one."""

    write: Callable[..., None]
    cases: tuple[Any, ...]
    scope: str

    def arguments(self) -> list[tuple[Any, ...]]:
        """What follows `p` in each call of the function."""
        return [(case,) for case in self.cases] or [()]

    def statements(self) -> Iterator[Statement]:
        for arguments in self.arguments():
            statement = Statement()
            if self.write(statement, *arguments) is not None:
                raise LemmaError("a lemma's function must return nothing; state the conclusion with p.show")
            yield statement


def lemma(cases: Iterable[Any] = (), scope: str = "all d") -> Callable[[Callable[..., None]], Lemma]:
    """Mark a function as a lemma. It receives a `Statement`, and its docstring says the lemma in words.

    Parameters
    ----------
    cases : iterable, optional
        The function is called once for each, as its second argument, and every case must be proved.
    scope : str, optional
        What follows "proved for" in the status. It is a label, and is not checked.

    Returns
    -------
    callable
        A decorator that returns a `Lemma`.

    Examples
    --------
    >>> @lemma(cases=[2, 4], scope="n = 2 and 4")
    ... def even_powers(p, n):
    ...     p.show(p.real(x=1) ** n >= 0)
    >>> [statement.of(Role.SHOW) for statement in even_powers.statements()]
    [[x**2 >= 0], [x**4 >= 0]]
    """
    if callable(cases):
        raise TypeError("write @lemma(), with its brackets")
    listed = tuple(cases)
    return lambda write: Lemma(write, listed, scope)
