"""Straight-line machine code for a polynomial that is written in Python, on doubles or on multi-word integers.

A polynomial here is a function `(d, numbers)` that uses only +, − and ×. It is run once, while a kernel is being
compiled, on stand-ins that emit an instruction for each operation. So a formula needs no second copy for kernels.
"""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from exactann.runtime.numba_internals import array_fields

Polynomial = Callable[[int, Sequence[Any]], Any]

LIMB_BITS = 61
"""An integer is given as limbs: signed 64-bit digits in the base 2^LIMB_BITS, the most significant first."""

_WORD = ir.IntType(64)


class StandIn:
    """A number that a polynomial can run on. Subclasses add, negate and multiply; 0 and ±1 cost nothing."""

    def plus(self, other: Any) -> Any:
        raise NotImplementedError

    def times(self, other: Any) -> Any:
        raise NotImplementedError

    def __neg__(self) -> Any:
        raise NotImplementedError

    def __add__(self, other: Any) -> Any:
        return {0: self}[other] if isinstance(other, int) else self.plus(other)

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __mul__(self, other: Any) -> Any:
        return {1: self, -1: -self}[other] if isinstance(other, int) else self.times(other)

    __radd__ = __add__
    __rmul__ = __mul__


class _Double(StandIn):
    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    def plus(self, other: "_Double") -> "_Double":
        return _Double(self.builder, self.builder.fadd(self.value, other.value))

    def times(self, other: "_Double") -> "_Double":
        return _Double(self.builder, self.builder.fmul(self.value, other.value))

    def __neg__(self) -> "_Double":
        return _Double(self.builder, self.builder.fneg(self.value))


class _Integer(StandIn):
    """An integer of absolute value at most `most`, in as many words as that needs, so that nothing overflows."""

    def __init__(self, builder: Any, value: Any, most: int) -> None:
        self.builder, self.value, self.most = builder, value, most

    def plus(self, other: "_Integer") -> "_Integer":
        return self._combined(self.builder.add, other, self.most + other.most)

    def times(self, other: "_Integer") -> "_Integer":
        return self._combined(self.builder.mul, other, self.most * other.most)

    def __neg__(self) -> "_Integer":
        return _Integer(self.builder, self.builder.neg(self.value), self.most)

    def _combined(self, emit: Callable[[Any, Any], Any], other: "_Integer", most: int) -> "_Integer":
        operands = (self.builder.sext(operand.value, _type_for(most)) for operand in (self, other))
        return _Integer(self.builder, emit(*operands), most)


def _type_for(most: int) -> Any:
    return ir.IntType(64 * (most.bit_length() // 64 + 1))


def _entries(context: Any, builder: Any, kind: Any, array: Any, count: int) -> list[Any]:
    data = array_fields(context, builder, kind, array).data
    return [builder.load(builder.gep(data, [_WORD(i)])) for i in range(count)]


def on_doubles(polynomial: Polynomial, inputs: Callable[[int], int]) -> Any:
    """For kernels, `f(dims, doubles)`: the polynomial of the first `inputs(d)` doubles, with each step rounded."""

    @intrinsic
    def evaluate(_context: Any, dims: Any, doubles: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            values = _entries(context, builder, doubles, arguments[1], inputs(len(dims)))
            return polynomial(len(dims), [_Double(builder, value) for value in values]).value

        return types.float64(dims, doubles), emit

    return evaluate


def sign_on_integers(polynomial: Polynomial, inputs: Callable[[int], int]) -> Any:
    """For kernels, `f(dims, places, limbs)`: the polynomial's exact sign, on integers of `len(places)` limbs each.

    Each integer must be at most 2^(LIMB_BITS·len(places) + 1) in absolute value. `places` is a tuple, so that its
    length is known to the compiler.
    """

    @intrinsic
    def exact_sign(_context: Any, dims: Any, places: Any, limbs: Any) -> Any:
        most = 2 ** (LIMB_BITS * len(places) + 1)
        kind = _type_for(most)

        def joined(builder: Any, digits: list[Any]) -> _Integer:
            value = kind(0)
            for digit in digits:
                value = builder.add(builder.shl(value, kind(LIMB_BITS)), builder.sext(digit, kind))
            return _Integer(builder, value, most)

        def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            digits = _entries(context, builder, limbs, arguments[2], inputs(len(dims)) * len(places))
            numbers = [joined(builder, digits[i : i + len(places)]) for i in range(0, len(digits), len(places))]
            value = polynomial(len(dims), numbers).value
            above, below = (builder.zext(builder.icmp_signed(test, value, value.type(0)), _WORD) for test in "><")
            return builder.sub(above, below)

        return types.int64(dims, places, limbs), emit

    return exact_sign
