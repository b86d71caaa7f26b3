"""Runs the package's floating-point source on symbols, in the standard model with underflow and without overflow.

Each operation makes a new variable, with hypotheses that say only how far rounding can move it. A branch goes the
way that it goes at the lemma's point, and its condition becomes a hypothesis; a lemma has a case for each way.
"""

import math
import types
from typing import Any

import sympy

from exactann.lemmas.language import Statement, equal, exact, within

u = sympy.Rational(1, 2**53)
η = sympy.Rational(1, 2**1075)
u32 = sympy.Rational(1, 2**24)
η32 = sympy.Rational(1, 2**150)


class Condition:
    """A comparison of doubles, with its truth at the point and the hypotheses that make it so."""

    def __init__(self, machine: "Machine", truth: bool, reasons: list[Any]) -> None:
        self.machine, self.truth, self.reasons = machine, truth, reasons

    def __bool__(self) -> bool:
        if self.machine.branches:
            self.machine.p.given(*self.reasons)
        return self.truth

    def _joined(self, other: "Condition | bool", decisive: bool) -> "Condition":
        parts = [self, other if isinstance(other, Condition) else Condition(self.machine, other, [])]
        both = Condition(self.machine, not decisive, parts[0].reasons + parts[1].reasons)
        return next((part for part in parts if part.truth == decisive), both)

    def __and__(self, other: "Condition | bool") -> "Condition":
        return self._joined(other, False)

    def __or__(self, other: "Condition | bool") -> "Condition":
        return self._joined(other, True)

    def __sub__(self, other: "Condition") -> int:
        return bool(self) - bool(other)

    __rand__, __ror__ = __and__, __or__


class Double:
    """A finite double. `size` stands for its absolute value."""

    def __init__(self, machine: "Machine", value: Any, size: Any) -> None:
        self.machine, self.value, self.size = machine, value, size

    @property
    def is_nonnegative(self) -> bool:
        return self.value == self.size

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
        a, b, machine = self.value, self.machine.load(other).value, self.machine
        truth = machine.p.holds(a < b)
        return Condition(machine, truth, [a + machine.least <= b if truth else a >= b])

    def __gt__(self, other: Any) -> Condition:
        return self.machine.load(other) < self

    def __ge__(self, other: Any) -> Condition:
        less = self < other
        return Condition(self.machine, not less.truth, less.reasons)

    def __le__(self, other: Any) -> Condition:
        return self.machine.load(other) >= self

    def __eq__(self, other: Any) -> Any:
        same = equal(self.value, self.machine.load(other).value)
        truth = self.machine.p.at(same.lhs - same.rhs) == 0
        return Condition(self.machine, truth, [same] if truth else [])

    def __ne__(self, other: Any) -> Any:
        same = self == other
        return Condition(self.machine, not same.truth, same.reasons)

    __radd__, __rmul__ = __add__, __mul__


class Machine:
    """Without `branches`, no condition is assumed, so the lemma covers all inputs that meet the same arithmetic."""

    least = 2 * η  # any two doubles differ by a multiple of this

    def __init__(self, p: Statement, underflow: Any = η, branches: bool = True) -> None:
        self.p, self.η, self.branches = p, underflow, branches
        self.results: list[Double] = []  # of each rounding so far
        self.powers_of_two: set[Any] = set()

    def load(self, x: Any) -> Double:
        """A constant of the source, or an expression that is not negative, as a double."""
        if isinstance(x, Double):
            return x
        x = exact(2**1024 if x == math.inf else x)
        return Double(self, x, abs(x) if x.is_Rational else x)

    def double(self, name: str, value: Any) -> Double:
        """A new double of either sign."""
        return self._sized(self.p.variable(name, value), name)

    def power_of_two(self, name: str, value: Any) -> Double:
        symbol = self.p.positive(**{name: value})
        self.powers_of_two.add(symbol)
        return self.load(symbol)

    def wide(self, name: str, high: Any, low: Any, error: Any) -> tuple[Any, tuple[Double, Double, Double]]:
        """A real number and a wide float for it. A low part or an error that is None is exactly 0."""
        upper = self.double(f"{name}₀", high)
        lower = self.load(0) if low is None else self.double(f"{name}₁", low)
        bound = self.load(0 if error is None else self.p.nonnegative(**{f"{name}₂": error}))
        miss = 0 if error is None else self.p.variable(f"{name}ₑ", 0)
        self.p.given(lower.size <= u * upper.size, within(miss, bound.value))
        return upper.value + lower.value + miss, (upper, lower, bound)

    def _sized(self, value: Any, name: str) -> Double:
        size = self.p.nonnegative(**{f"|{name}|": abs(self.p.at(value))})
        self.p.given(within(value, size))
        return Double(self, value, size)

    def _fresh(self, value: Any, nonnegative: bool) -> Double:
        """A new double which, at the point, is the one nearest to a value."""
        name, near = f"r{len(self.p.point)}", self.p.at(value).p / self.p.at(value).q
        self.results.append(self.load(self.p.nonnegative(**{name: near})) if nonnegative else self.double(name, near))
        return self.results[-1]

    def rounded(self, value: Any, size: Any, underflow: Any) -> Double:
        """The double nearest to a real number whose absolute value is at most `size`."""
        result = self._fresh(value, value == size)
        self.p.given(within(result.value - value, u * size + underflow))
        if value != size:
            self.p.given(within(result.value - value, u * result.size + underflow))
            self.p.given(result.size <= (1 + u) * size + underflow)
        return result

    def add(self, a: Double, b: Double) -> Double:
        """A sum that underflows is exact."""
        if a.value == 0 or b.value == 0:
            return b if a.value == 0 else a
        return self.rounded(a.value + b.value, a.size + b.size, 0)

    def multiply(self, a: Double, b: Double) -> Double:
        """A product by 0, 1, 2 or 4 is exact. So is one by any power of two, unless it underflows."""
        if {a.size, b.size} & {0, 1, 2, 4}:
            return Double(self, a.value * b.value, a.size * b.size)
        if {a.size, b.size} & self.powers_of_two:
            result = self._fresh(a.value * b.value, a.is_nonnegative and b.is_nonnegative)
            self.p.given(within(result.value - a.value * b.value, self.η))
            return result
        result = self.rounded(a.value * b.value, a.value**2 if a.value == b.value else a.size * b.size, self.η)
        if not result.is_nonnegative:
            self.p.given(result.size >= (1 - u) * a.size * b.size - self.η)
        return result

    def fma(self, *operands: Any) -> Double:
        a, b, c = map(self.load, operands)
        value = a.value * b.value + c.value
        return self.load(0) if value == 0 else self.rounded(value, a.size * b.size + c.size, self.η)

    def sqrt(self, x: Double) -> Double:
        root = self._fresh(math.sqrt(self.p.at(x.value)), True)
        self.p.given((1 - u) ** 2 * x.value <= root.value**2, root.value**2 <= (1 + u) ** 2 * x.value)
        return root

    def two_sum(self, *operands: Any) -> tuple[Double, Double]:
        """Knuth's theorem: the residual is exact."""
        a, b = map(self.load, operands)
        if a.value == 0 or b.value == 0:
            return a + b, self.load(0)
        high = self._fresh(a.value + b.value, False)
        low = self._sized(a.value + b.value - high.value, f"{high.value}′")
        self.p.given(low.size <= u * high.size)
        return high, low

    def two_product(self, a: Double, b: Double) -> tuple[Double, Double]:
        """The residual is exact, apart from its own underflow."""
        if a.value == 0 or b.value == 0:
            return self.load(0), self.load(0)
        high = self._fresh(a.value * b.value, False)
        low = self._fresh(a.value * b.value - high.value, False)
        self.p.given(within(high.value + low.value - a.value * b.value, self.η))
        return high, low

    def have_sign(self, double: Double) -> None:
        """The steps that a double has the sign that it has at the point, which fixes its size."""
        x, size = double.value if self.p.holds(double.value > 0) else -double.value, double.size
        self.p.given(equal(size**2, x**2))
        self.p.have(x >= 0, (size <= -x, (size + x) * (size - x)))
        self.p.have_roots(size, x)

    def run(self, function: Any, *arguments: Any, **models: Any) -> Any:
        """Call a function's own source, and that of the compiled functions that it calls, unless they have models."""
        library = {**vars(math), "sqrt": self.sqrt, "isfinite": lambda _: True, "isnan": lambda x: x is math.nan}
        names = {"math": types.SimpleNamespace(**library), "fma": self.fma}
        names |= {"two_sum": self.two_sum, "two_product": self.two_product, **models}
        source = getattr(function, "py_func", function)
        for name, callee in source.__globals__.items():
            if name not in names and hasattr(callee, "py_func"):
                names[name] = lambda *values, callee=callee: self.run(callee, *values, **models)
        return types.FunctionType(source.__code__, source.__globals__ | names, None, source.__defaults__)(*arguments)
