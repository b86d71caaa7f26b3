"""Vectors of WIDTH doubles for kernels, which LLVM maps to whatever SIMD registers the machine has.

`+`, `-` and `*` act lane by lane, with the rounding of plain doubles; a scalar stands for WIDTH copies of itself.
A mask is an integer with one bit for each lane.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 32

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_PLACES = ir.VectorType(ir.IntType(32), WIDTH)


class LanesType(types.Type):
    pass


_LANES = LanesType("lanes")
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def spread(builder: Any, value: Any, width: int = WIDTH) -> Any:
    """Emit a vector of copies of a scalar. A vector stays as it is."""
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(ir.VectorType(value.type, width)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), width)(None))


def _lanewise(emit: Callable[..., Any], result: Any = _LANES) -> Any:
    @intrinsic
    def operation(_context: Any, a: Any, b: Any) -> Any:
        signature = result(*(kind if kind == _LANES else types.float64 for kind in (a, b)))
        return signature, lambda _c, builder, _s, args: emit(builder, *(spread(builder, x) for x in args))

    return operation


def _overload(symbol: Any, operation: Any) -> None:
    overload(symbol)(lambda a, b: (lambda a, b: operation(a, b)) if _LANES in (a, b) else None)


def _mask(builder: Any, a: Any, b: Any) -> Any:
    return builder.zext(builder.bitcast(builder.fcmp_ordered("<=", a, b), ir.IntType(WIDTH)), ir.IntType(64))


_overload(operator.add, _lanewise(ir.IRBuilder.fadd))
_overload(operator.sub, _lanewise(ir.IRBuilder.fsub))
_overload(operator.mul, _lanewise(ir.IRBuilder.fmul))
lesser = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
greater = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
at_most = _lanewise(_mask, types.int64)  # the mask of a ≤ b


@intrinsic
def load(_context: Any, array: Any, start: Any, size: Any, filler: Any) -> Any:
    """`size` floats of a contiguous array, as doubles, from the flat index `start`; the other lanes hold `filler`."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        address = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        wanted = builder.icmp_signed("<", _PLACES(list(range(WIDTH))), spread(builder, args[2]))
        stored = ir.VectorType(context.get_data_type(array.dtype), WIDTH)
        rest = spread(builder, context.cast(builder, args[3], types.float64, array.dtype))
        operands = builder.bitcast(address, stored.as_pointer()), ir.IntType(32)(1), wanted, rest
        kind = ir.FunctionType(stored, [operand.type for operand in operands])
        name = f"llvm.masked.load.v{WIDTH}f{array.dtype.bitwidth}.p0"
        return builder.fpext(
            builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands), _VECTOR
        )

    fits = array.layout == "C" and array.dtype in (types.float32, types.float64)
    return (_LANES(array, types.intp, types.int32, types.float64), emit) if fits else None


@intrinsic
def store(_context: Any, array: Any, lanes: Any) -> Any:
    """Write the lanes at the front of a contiguous array of at least WIDTH doubles."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        address = context.make_array(array)(context, builder, args[0]).data
        builder.store(args[1], builder.bitcast(address, _VECTOR.as_pointer()), align=8)

    return types.void(array, _LANES), emit


@intrinsic
def shifted(_context: Any, lanes: Any) -> Any:
    """Each lane takes the next one's value, and the last takes 0."""
    places = _PLACES(list(range(1, WIDTH + 1)))
    return _LANES(_LANES), lambda _c, builder, _s, args: builder.shuffle_vector(args[0], _VECTOR(None), places)


@intrinsic
def front(_context: Any, lanes: Any) -> Any:
    return types.float64(_LANES), lambda _c, builder, _s, args: builder.extract_element(args[0], ir.IntType(32)(0))


@intrinsic
def least(_context: Any, lanes: Any) -> Any:
    """The least of lanes that are neither negative nor NaN. Such doubles are ordered as their bits are."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], ir.VectorType(ir.IntType(64), WIDTH))
        kind = ir.FunctionType(ir.IntType(64), [bits.type])
        reduce = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.smin.v{WIDTH}i64")
        return builder.bitcast(builder.call(reduce, [bits]), ir.DoubleType())

    return types.float64(_LANES), emit


@intrinsic
def first_lane(_context: Any, mask: Any) -> Any:
    return types.uintp(types.int64), lambda _c, builder, _s, args: builder.cttz(args[0], ir.IntType(1)(0))


@intrinsic
def lane_count(_context: Any, mask: Any) -> Any:
    return types.int64(types.int64), lambda _c, builder, _s, args: builder.ctpop(args[0])
