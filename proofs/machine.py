"""Runs the package's floating-point source on symbols, in the standard model with underflow and without overflow.

Each operation makes a new variable, with hypotheses that say only how far rounding can move it. A branch goes the
way that it goes at the lemma's point, and its condition becomes a hypothesis; `paths.py` checks that the lemma has a
case for each way.
"""

import functools
import inspect
import math
import sys
import types
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import sympy

from exactann.arithmetic.double_double import DoubleDouble
from exactann.lemmas import Expression, LemmaError, Relation, Statement, equal, exact, otherwise, within
from exactann.lemmas.expressions import evaluate, nodes
from proofs.paths import Branch, Excluded, Trial

u = exact(Fraction(1, 2**53))
η = exact(Fraction(1, 2**1075))
u32 = exact(Fraction(1, 2**24))
η32 = exact(Fraction(1, 2**150))


class Condition:
    """A comparison of doubles, or several joined. It is decided, from left to right, when Python asks for its truth."""

    def __init__(self, decide: Callable[[], bool]) -> None:
        self._decide = functools.cache(decide)

    def __bool__(self) -> bool:
        return self._decide()

    def __invert__(self) -> "Condition":
        return Condition(lambda: not self)

    def __and__(self, other: "Condition | bool") -> "Condition":
        return Condition(lambda: bool(self) and bool(other))

    def __or__(self, other: "Condition | bool") -> "Condition":
        return Condition(lambda: bool(self) or bool(other))

    def __rand__(self, other: bool) -> "Condition":
        return Condition(lambda: bool(other) and bool(self))

    def __ror__(self, other: bool) -> "Condition":
        return Condition(lambda: bool(other) or bool(self))

    def __sub__(self, other: "Condition") -> int:
        return bool(self) - bool(other)

    def __eq__(self, other: object) -> bool:
        return bool(self) == (bool(other) if isinstance(other, Condition) else other)


def _place() -> str:
    """Where the comparison that is being made stands in the source."""
    frame = inspect.currentframe()
    while frame.f_code.co_filename == __file__:  # type: ignore[union-attr]
        frame = frame.f_back  # type: ignore[union-attr]
    info = inspect.getframeinfo(frame, context=0)  # type: ignore[arg-type]
    return f"{info.function}:{info.lineno}:{info.positions and info.positions.col_offset}"


def identical(a: Any, b: Any) -> bool:
    """Whether two polynomials are the same."""
    gap = exact(a) - exact(b)
    names = {node.value: sympy.Symbol(node.value) for node in nodes(gap) if node.kind == "variable"}
    return sympy.expand(evaluate(gap, names)) == 0


class Double:
    """A finite double. `size` stands for its absolute value."""

    def __init__(self, machine: "Machine", value: Any, size: Any) -> None:
        self.machine, self.value, self.size = machine, value, size

    @property
    def is_nonnegative(self) -> bool:
        return identical(self.value, self.size)

    @property
    def is_zero(self) -> bool:
        return identical(self.value, 0)

    def __neg__(self) -> "Double":
        return Double(self.machine, -self.value, self.size)

    def __abs__(self) -> "Double":
        return Double(self.machine, self.size, self.size)

    def __add__(self, other: Any) -> "Double":
        return self.machine.add(self, self.machine.load(other))

    def __sub__(self, other: Any) -> "Double":
        return self + -self.machine.load(other)

    def __rsub__(self, other: Any) -> "Double":
        return -self + other

    def __mul__(self, other: Any) -> "Double":
        return self.machine.multiply(self, self.machine.load(other))

    def __truediv__(self, constant: float) -> "Double":
        return self * (1 / exact(constant))

    def __lt__(self, other: Any) -> Condition:
        a, b = self.value, self.machine.load(other).value
        return self.machine.condition(a < b, if_true=[a + self.machine.least <= b], if_false=[a >= b])

    def __gt__(self, other: Any) -> Condition:
        return self.machine.load(other) < self

    def __ge__(self, other: Any) -> Condition:
        return ~(self < other)

    def __le__(self, other: Any) -> Condition:
        return ~(self > other)

    def __eq__(self, other: Any) -> Any:
        same = equal(self.value, self.machine.load(other).value)
        return self.machine.condition(same, if_true=[same], if_false=[])

    def __ne__(self, other: Any) -> Any:
        return ~(self == other)

    def __bool__(self) -> bool:
        return bool(self != 0)

    __radd__, __rmul__ = __add__, __mul__


class Machine:
    """Floating-point arithmetic that writes its hypotheses on a statement.

    Without `branches`, no condition is assumed, so the lemma covers all inputs that meet the same arithmetic.
    `paths_unchecked` gives the reason why a lemma's cases need not take every path, and the table shows it.
    """

    least = 2 * η  # any two doubles differ by a multiple of this

    def __init__(self, p: Statement, underflow: Any = η, branches: bool = True, paths_unchecked: str = "") -> None:
        self.p, self.η, self.branches = p, underflow, branches
        self.results: list[Double] = []  # of each rounding so far
        self.powers_of_two: list[Expression] = []
        if isinstance(p, Trial) and paths_unchecked:
            p.waiver = paths_unchecked

    def condition(self, relation: Relation, if_true: list[Relation], if_false: list[Relation]) -> Condition:
        """A comparison, with the hypotheses that each outcome brings."""
        p, place = self.p, _place()

        def decide() -> bool:
            outcome = p.holds(relation)
            if isinstance(p, Trial):
                outcome = p.decide(Branch(place, outcome, relation.left.is_number and relation.right.is_number))
            if self.branches:
                p.given(if_true if outcome else if_false)
            if isinstance(p, Trial):
                p.decided()
            return outcome

        return Condition(decide)

    def assume(self, condition: Condition | bool) -> None:
        """The lemma speaks only of the paths on which this is true, such as those where a kernel gives an answer."""
        if condition:
            return
        if isinstance(self.p, Trial) and self.p.forced is not None:
            raise Excluded
        raise LemmaError("the point does not meet a condition that the lemma assumes")

    def load(self, x: Any) -> Double:
        """A constant of the source as a double; or an expression, which is then proved not to be negative."""
        if isinstance(x, Double):
            return x
        x = exact(2**1024 if isinstance(x, float) and x == math.inf else x)
        if x.is_number:
            return Double(self, x, abs(x))
        if not any(line.relation.left is x and repr(line.relation) == f"{x} >= 0" for line in self.p.lines):
            self.p.have(x >= 0)
        return Double(self, x, x)

    def double(self, name: str, value: Any) -> Double:
        """A new double of either sign."""
        return self._sized(self.p.variable(name, value), name)

    def power_of_two(self, name: str, value: Any) -> Double:
        symbol = self.p.positive(**{name: value})
        self.powers_of_two.append(symbol)
        return self.load(symbol)

    def wide(self, name: str, high: Any, low: Any, error: Any) -> tuple[Any, DoubleDouble]:
        """A real number and a double-double for it. A low part or an error that is None is exactly 0."""
        upper = self.double(f"{name}₀", high)
        lower = self.load(0) if low is None else self.double(f"{name}₁", low)
        bound = self.load(0 if error is None else self.p.nonnegative(**{f"{name}₂": error}))
        miss = 0 if error is None else self.p.variable(f"{name}ₑ", 0)
        self.p.given(lower.size <= u * upper.size, within(miss, bound.value))
        return upper.value + lower.value + miss, DoubleDouble(upper, lower, bound)

    def _sized(self, value: Any, name: str) -> Double:
        size = self.p.nonnegative(**{f"|{name}|": abs(self.p.at(value))})
        self.p.given(within(value, size))
        return Double(self, value, size)

    def _nearest(self, value: Any) -> float:
        """The finite double nearest to its value at the point, which a forced path may take out of range."""
        largest = Fraction(sys.float_info.max)
        return float(min(max(self.p.at(value), -largest), largest))

    def _fresh(self, value: Any, nonnegative: bool) -> Double:
        """A new double which, at the point, is the one nearest to a value."""
        name, near = f"r{len(self.p.point)}", self._nearest(value)
        self.results.append(self.load(self.p.nonnegative(**{name: near})) if nonnegative else self.double(name, near))
        return self.results[-1]

    def rounded(self, value: Any, size: Any, underflow: Any) -> Double:
        """The double nearest to a real number whose absolute value is at most `size`."""
        nonnegative = identical(value, size)
        result = self._fresh(value, nonnegative)
        self.p.given(within(result.value - value, u * size + underflow))
        if not nonnegative:
            self.p.given(within(result.value - value, u * result.size + underflow))
            self.p.given(result.size <= (1 + u) * size + underflow)
        return result

    def add(self, a: Double, b: Double) -> Double:
        """A sum that underflows is exact."""
        if a.is_zero or b.is_zero:
            return b if a.is_zero else a
        return self.rounded(a.value + b.value, a.size + b.size, 0)

    def multiply(self, a: Double, b: Double) -> Double:
        """A product by 0, 1, 2 or 4 is exact. So is one by any power of two, unless it underflows."""
        if any(x.size.is_number and x.size.value in (0, 1, 2, 4) for x in (a, b)):
            zero = a.is_zero or b.is_zero
            return self.load(0) if zero else Double(self, a.value * b.value, a.size * b.size)
        if any(x.size is power for x in (a, b) for power in self.powers_of_two):
            result = self._fresh(a.value * b.value, a.is_nonnegative and b.is_nonnegative)
            self.p.given(within(result.value - a.value * b.value, self.η))
            return result
        size = a.value**2 if identical(a.value, b.value) else a.size * b.size
        result = self.rounded(a.value * b.value, size, self.η)
        if not result.is_nonnegative:
            self.p.given(result.size >= (1 - u) * a.size * b.size - self.η)
        return result

    def fma(self, *operands: Any) -> Double:
        a, b, c = map(self.load, operands)
        value = a.value * b.value + c.value
        return self.load(0) if identical(value, 0) else self.rounded(value, a.size * b.size + c.size, self.η)

    def sqrt(self, x: Double) -> Double:
        root = self._fresh(math.sqrt(abs(self._nearest(x.value))), True)
        self.p.given((1 - u) ** 2 * x.value <= root.value**2, root.value**2 <= (1 + u) ** 2 * x.value)
        return root

    def two_sum(self, *operands: Any) -> tuple[Double, Double]:
        """Knuth's theorem: the residual is exact."""
        a, b = map(self.load, operands)
        if a.is_zero or b.is_zero:
            return a + b, self.load(0)
        high = self._fresh(a.value + b.value, False)
        low = self._sized(a.value + b.value - high.value, f"{high.value}′")
        self.p.given(low.size <= u * high.size)
        return high, low

    def two_product(self, a: Double, b: Double) -> tuple[Double, Double]:
        """The residual is exact, apart from its own underflow."""
        if a.is_zero or b.is_zero:
            return self.load(0), self.load(0)
        high = self._fresh(a.value * b.value, False)
        low = self._fresh(a.value * b.value - high.value, False)
        self.p.given(within(high.value + low.value - a.value * b.value, self.η))
        return high, low

    def have_sign(self, double: Double) -> None:
        """The steps that a double has the sign that it has at the point, which fixes its size."""
        x, size = double.value if self.p.holds(double.value > 0) else -double.value, double.size
        self.p.given(equal(size**2, x**2))
        self.p.have(x >= 0, otherwise(size <= -x, (size + x) * (size - x)))
        self.p.have_roots(size, x)

    def run(self, function: Any, *arguments: Any, **models: Any) -> Any:
        """Call a function's own source, and that of the compiled functions that it calls, unless they have models."""
        library = {**vars(math), "sqrt": self.sqrt, "isfinite": lambda _: True, "isnan": lambda x: x is math.nan}
        names = {"math": types.SimpleNamespace(**library), "fma": self.fma, "copies_like": lambda _, x: self.load(x)}
        names |= {"two_sum": self.two_sum, "two_product": self.two_product, **models}
        source = getattr(function, "py_func", function)
        for name, callee in source.__globals__.items():
            if name not in names and hasattr(callee, "py_func"):
                names[name] = lambda *values, callee=callee: self.run(callee, *values, **models)
        return types.FunctionType(source.__code__, source.__globals__ | names, None, source.__defaults__)(*arguments)
