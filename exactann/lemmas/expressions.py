"""Expressions and relations, kept exactly as they were written.

Nothing is simplified except arithmetic on two rational numbers, so the checker sees every divisor. Whatever Python
would decide or round on its own, such as a float, a root or the truth of a comparison, raises `LemmaError`.
"""

import numbers
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any, NoReturn

ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
_ON_VARIABLE_EXPONENTS = "write one case for each whole exponent, with @lemma(cases=[…]), or a variable for the power"


class LemmaError(ValueError):
    """A lemma that is not written in the language."""


def _operator(sign: str, reflected: bool = False) -> Callable[["Expression", Any], Any]:
    def apply(self: "Expression", other: Any) -> Any:
        if getattr(other, "scales_by_expressions", False):
            return NotImplemented
        left, right = (operand(other), self) if reflected else (self, operand(other))
        if sign == "/" and right.is_number and right.value == 0:
            raise LemmaError(f"{left} is divided by 0")
        if left.is_number and right.is_number:
            return number(ARITHMETIC[sign](left.value, right.value))
        return Expression(sign, (left, right))

    return apply


def _comparison(sign: str) -> Callable[["Expression", Any], Any]:
    return lambda self, other: Relation(self, sign, operand(other))


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Expression:
    """A rational function of a lemma's variables, built with `+`, `-`, `*`, `/` and whole powers.

    Attributes
    ----------
    kind : str
        "number", "variable", "negative", "power", or one of "+", "-", "*" and "/".
    parts : tuple of Expression
        The operands.
    value : Fraction, str, int or None
        The number, the variable's name, or the exponent, which is not negative.
    """

    kind: str
    parts: tuple["Expression", ...] = ()
    value: Any = None

    __add__, __radd__ = _operator("+"), _operator("+", reflected=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", reflected=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", reflected=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", reflected=True)
    __lt__, __le__, __gt__, __ge__ = _comparison("<"), _comparison("<="), _comparison(">"), _comparison(">=")
    __eq__, __ne__ = _comparison("=="), _comparison("!=")  # so there is no hash, and `x in {0, 1}` is refused

    @property
    def is_number(self) -> bool:
        return self.kind == "number"

    def __pos__(self) -> "Expression":
        return self

    def __neg__(self) -> "Expression":
        return number(-self.value) if self.is_number else Expression("negative", (self,))

    def __pow__(self, exponent: Any) -> "Expression":
        power = None if isinstance(exponent, float) else operand(exponent)
        if power is None or not power.is_number or power.value.denominator != 1:
            advice = "write √x as p.root(x)" if power is None or power.is_number else _ON_VARIABLE_EXPONENTS
            raise LemmaError(f"the exponent {exponent} is not an integer; {advice}")
        if power.value < 0:
            return 1 / self**-power
        return number(self.value**power.value) if self.is_number else Expression("power", (self,), int(power.value))

    def __rpow__(self, base: Any) -> "Expression":
        return operand(base) ** self

    def __abs__(self) -> "Expression":
        if not self.is_number:
            raise LemmaError(
                f"abs({self}) is not a rational function; write |x| ≤ b as within(x, b), or |x| as p.root(x**2)"
            )
        return number(abs(self.value))

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __repr__(self) -> str:
        return formatted(self)


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Relation:
    """A comparison of two expressions. It has no truth value, unless both are numbers."""

    left: Expression
    sign: str
    right: Expression

    def __bool__(self) -> bool:
        if not (self.left.is_number and self.right.is_number):
            raise LemmaError(
                f"Python asked whether {self}, which depends on the variables. A lemma cannot use if, and, or, not, "
                "min, max or a chain such as a < b < c; pass several relations as a list"
            )
        return COMPARISONS[self.sign](self.left.value, self.right.value)

    def __eq__(self, other: object) -> NoReturn:
        raise LemmaError(f"the relation {self} cannot be compared; state each direction as a lemma")

    def __repr__(self) -> str:
        return f"{self.left} {self.sign} {self.right}"


def number(value: Fraction) -> Expression:
    return Expression("number", value=value)


def operand(value: Any) -> Expression:
    """An expression, or a number that Python cannot have rounded."""
    if isinstance(value, Expression):
        return value
    if isinstance(value, str):
        return number(Fraction(value))
    if isinstance(value, numbers.Rational) and not isinstance(value, bool):
        return number(Fraction(int(value.numerator), int(value.denominator)))
    if isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool):
        raise LemmaError(f'{value} is a float, and may have been rounded; write a fraction, as in exact("1/10")')
    raise LemmaError(f"{value!r} is not a rational number or an expression in the lemma's variables")


def exact(value: Any) -> Expression:
    """A number as a constant of the language.

    Parameters
    ----------
    value : int, Fraction, str, float, Decimal or Expression
        A float stands for its own binary value, so `exact(0.1)` is not `exact("0.1")`.

    Returns
    -------
    Expression

    Examples
    --------
    >>> exact("0.1") + exact(2.0**-2)
    7/20
    """
    if hasattr(value, "as_integer_ratio") and not isinstance(value, numbers.Rational):
        return number(Fraction(*map(int, value.as_integer_ratio())))
    return operand(value)


def nodes(*expressions: Expression) -> Iterator[Expression]:
    """Every subexpression once, each after its parts."""
    seen = set()
    stack = [(expression, False) for expression in reversed(expressions)]
    while stack:
        node, parts_are_done = stack.pop()
        if parts_are_done:
            yield node
        elif id(node) not in seen:
            seen.add(id(node))
            stack.append((node, True))
            stack.extend((part, False) for part in reversed(node.parts))


def fold(expression: Expression, combine: Callable[..., Any]) -> Any:
    """Call `combine(node, *results of its parts)` from the leaves up."""
    results: dict[int, Any] = {}
    for node in nodes(expression):
        results[id(node)] = combine(node, *(results[id(part)] for part in node.parts))
    return results[id(expression)]


def operate(node: Expression, parts: Sequence[Any]) -> Any:
    """A node's operation, on values of any arithmetic."""
    if node.kind == "negative":
        return -parts[0]
    return parts[0] ** node.value if node.kind == "power" else ARITHMETIC[node.kind](*parts)


def evaluate(expression: Expression, point: Mapping[str, Any]) -> Any:
    """Its value, given each variable's by name."""

    def combine(node: Expression, *parts: Any) -> Any:
        if parts:
            return operate(node, parts)
        return node.value if node.is_number else point[node.value]

    return fold(expression, combine)


def holds(relation: Relation, point: Mapping[str, Any]) -> bool:
    """Whether it is true at exact values. It raises `ZeroDivisionError` where it is undefined."""
    return COMPARISONS[relation.sign](evaluate(relation.left, point), evaluate(relation.right, point))


def divisors(relation: Relation) -> list[Expression]:
    """All that it divides by, other than numbers, the innermost first."""
    quotients = (node for node in nodes(relation.left, relation.right) if node.kind == "/")
    return [node.parts[1] for node in quotients if not node.parts[1].is_number]


_SUM, _PRODUCT, _POWER, _ATOM = range(4)  # how tightly each binds


def formatted(expression: Expression, leaf: Callable[[Any], str] = str, power: str = "**") -> str:
    """As text, with the brackets that keep its shape. `leaf` formats a number or a variable's name."""

    def bracketed(part: tuple[str, int], least: int) -> str:
        text, binding = part
        return text if binding >= least else f"({text})"

    def combine(node: Expression, *parts: tuple[str, int]) -> tuple[str, int]:
        if not parts:
            text = leaf(node.value)
            return text, _SUM if text[0] == "-" or "/" in text or " " in text else _ATOM
        if node.kind == "negative":
            return f"-{bracketed(parts[0], _ATOM)}", _SUM
        if node.kind == "power":
            return f"{bracketed(parts[0], _ATOM)}{power}{node.value}", _POWER
        binding = _SUM if node.kind in "+-" else _PRODUCT
        return f"{bracketed(parts[0], binding)} {node.kind} {bracketed(parts[1], binding + 1)}", binding

    return fold(expression, combine)[0]
