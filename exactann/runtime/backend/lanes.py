"""The LLVM instructions for the operators on lanes, and for each function of `runtime/simd.py`."""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from exactann.runtime import simd
from exactann.runtime.numba_internals import array_fields, declare_function, implements
from exactann.runtime.simd import PACKET, WIDTH

_INDEX = ir.IntType(32)
_ELEMENTS = {
    types.float64: ir.DoubleType(),
    types.float32: ir.FloatType(),
    types.int64: ir.IntType(64),
    types.boolean: ir.IntType(1),
}
_SCALARS = types.Number, types.Boolean


class LanesType(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"lanes({dtype}, {width})")


register_model(LanesType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, ir.VectorType(_ELEMENTS[kind.dtype], kind.width))
)


def emit_copies(builder: Any, value: Any, width: int) -> Any:
    """Emit a vector of copies of a scalar."""
    first = builder.insert_element(ir.VectorType(value.type, width)(None), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, width)(None))


def _element(*kinds: Any) -> Any:
    """The type in which operands of these types are combined."""
    if any(isinstance(kind, LanesType) and kind.dtype == types.float32 for kind in kinds):
        return types.float32
    elements = [types.unliteral(getattr(kind, "dtype", kind)) for kind in kinds]
    if any(isinstance(element, types.Float) for element in elements):
        return types.float64
    return types.boolean if all(element == types.boolean for element in elements) else types.int64


def _shaped(element: Any, *kinds: Any) -> Any:
    """Lanes of the element if any operand has lanes, and else the element itself."""
    widths = [kind.width for kind in kinds if isinstance(kind, LanesType)]
    return LanesType(element, widths[0]) if widths else element


def _converted(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    if isinstance(given, LanesType):
        return builder.sitofp(value, context.get_value_type(wanted)) if given.dtype != wanted.dtype else value
    scalar = context.cast(builder, value, given, _element(wanted))
    return emit_copies(builder, scalar, wanted.width) if isinstance(wanted, LanesType) else scalar


def _llvm(builder: Any, name: str, *operands: Any, result: Any = None) -> Any:
    """Call an LLVM function that is overloaded on the type of its last operand."""
    kind = operands[-1].type
    element = kind.element if isinstance(kind, ir.VectorType) else kind
    suffix = (f"v{kind.count}" if isinstance(kind, ir.VectorType) else "") + element.intrinsic_name
    signature = ir.FunctionType(result or kind, [operand.type for operand in operands])
    return builder.call(declare_function(builder.module, signature, f"llvm.{name}.{suffix}"), operands)


def _lanewise(function: Any, arity: int, emit: Callable[..., Any], result: Any = None, scalars: bool = False) -> None:
    """Teach Numba a function of operands that have one type. Unless `scalars`, Numba has its own for those."""

    def typer(*kinds: Any) -> Any:
        numeric = all(isinstance(kind, (LanesType, *_SCALARS)) for kind in kinds)
        if numeric and (scalars or any(isinstance(kind, LanesType) for kind in kinds)):
            return _shaped(result or _element(*kinds), *kinds)
        return None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        common = _shaped(_element(*signature.args), *signature.args)
        operands = [_converted(context, builder, *both, common) for both in zip(args, signature.args, strict=True)]
        return emit(builder, isinstance(_element(common), types.Float), *operands)

    typers = {1: lambda a: typer(a), 2: lambda a, b: typer(a, b), 3: lambda a, b, c: typer(a, b, c)}
    type_callable(function)(lambda _context: typers[arity])
    if scalars:
        lower_builtin(function, *[types.Any] * arity)(lower)
        return
    lower_builtin(function, *[LanesType] * arity)(lower)
    for scalar in _SCALARS if arity == 2 else ():
        lower_builtin(function, LanesType, scalar)(lower)
        lower_builtin(function, scalar, LanesType)(lower)


def _arithmetic(on_floats: str, on_integers: str) -> Callable[..., Any]:
    return lambda builder, floating, *operands: getattr(builder, on_floats if floating else on_integers)(*operands)


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, floating: bool, a: Any, b: Any) -> Any:
        if not floating:
            return builder.icmp_signed(symbol, a, b)
        return builder.fcmp_unordered(symbol, a, b) if symbol == "!=" else builder.fcmp_ordered(symbol, a, b)

    return emit


def _choice(symbol: str) -> Callable[..., Any]:
    return lambda builder, floating, a, b: builder.select(_comparison(symbol)(builder, floating, a, b), a, b)


def _is_finite(builder: Any, _floating: bool, x: Any) -> Any:
    return builder.fcmp_ordered("<", _llvm(builder, "fabs", x), x.type([math.inf] * x.type.count))


for _name, _on_floats, _on_integers in [
    ("add", "fadd", "add"),
    ("sub", "fsub", "sub"),
    ("mul", "fmul", "mul"),
    ("truediv", "fdiv", ""),
    ("and", "", "and_"),
    ("or", "", "or_"),
    ("rshift", "", "ashr"),
]:
    _lanewise(getattr(operator, f"__{_name}__"), 2, _arithmetic(_on_floats, _on_integers))
    _lanewise(getattr(operator, f"__i{_name}__"), 2, _arithmetic(_on_floats, _on_integers))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _lanewise(getattr(operator, _name), 2, _comparison(_symbol), types.boolean)
_lanewise(operator.neg, 1, lambda builder, _, x: builder.fneg(x))
_lanewise(abs, 1, lambda builder, _, x: _llvm(builder, "fabs", x))
_lanewise(math.sqrt, 1, lambda builder, _, x: _llvm(builder, "sqrt", x))
_lanewise(math.isfinite, 1, _is_finite, types.boolean)
_lanewise(simd.lesser, 2, _choice("<"), scalars=True)
_lanewise(simd.greater, 2, _choice(">"), scalars=True)
_lanewise(simd.fma, 3, lambda builder, _, *operands: _llvm(builder, "fma", *operands), scalars=True)
type_callable(simd.where)(lambda _context: lambda condition, a, b: _shaped(_element(a, b), condition, a, b))


@lower_builtin(simd.where, types.Any, types.Any, types.Any)
def _lower_where(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    given = zip(args[1:], signature.args[1:], strict=True)
    return builder.select(args[0], *(_converted(context, builder, *both, signature.return_type) for both in given))


def _reinterpreting(element: Any) -> Any:
    def reinterpret(_context: Any, x: Any) -> Any:
        result = _shaped(element, x)
        return result(x), lambda context, builder, _s, args: builder.bitcast(args[0], context.get_value_type(result))

    return reinterpret


implements(simd.bits_of)(_reinterpreting(types.int64))
implements(simd.from_bits)(_reinterpreting(types.float64))


@implements(simd.spread)
def _lower_spread(_context: Any, x: Any) -> Any:
    result = LanesType(_element(x), PACKET)
    return result(x), lambda context, builder, _s, args: _converted(context, builder, args[0], x, result)


@implements(simd.copies_like)
def _lower_copies_like(_context: Any, model: Any, x: Any) -> Any:
    result = _shaped(_element(x), model)
    return result(model, x), lambda context, builder, _s, args: _converted(context, builder, args[1], x, result)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, pointee: Any) -> Any:
    data = array_fields(context, builder, kind, array).data
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


def _first_lanes(builder: Any, size: Any, width: int) -> Any:
    places = ir.VectorType(_INDEX, width)(list(range(width)))
    return builder.icmp_signed("<", places, emit_copies(builder, size, width))


def _masked(builder: Any, operation: str, vector: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(vector if operation == "load" else ir.VoidType(), [operand.type for operand in operands])
    name = f"llvm.masked.{operation}.v{vector.count}{vector.element.intrinsic_name}.p0"
    return builder.call(declare_function(builder.module, kind, name), operands)


@implements(simd.first_lanes)
def _lower_first_lanes(_context: Any, size: Any) -> Any:
    return LanesType(types.boolean, WIDTH)(types.int32), lambda _c, builder, _s, args: _first_lanes(
        builder, args[0], WIDTH
    )


@implements(simd.load)
def _lower_load(_context: Any, array: Any, start: Any, size: Any, filler: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(array.dtype), WIDTH)
        address = _address(context, builder, array, args[0], args[1], stored)
        rest = emit_copies(builder, context.cast(builder, args[3], types.float64, array.dtype), WIDTH)
        loaded = _masked(builder, "load", stored, address, _INDEX(1), _first_lanes(builder, args[2], WIDTH), rest)
        return builder.fpext(loaded, ir.VectorType(ir.DoubleType(), WIDTH))

    if array.layout != "C" or array.dtype not in (types.float32, types.float64):
        return None
    return LanesType(types.float64, WIDTH)(array, types.intp, types.int32, types.float64), emit


def _load_first_lanes(context: Any, builder: Any, kind: Any, array: Any, start: Any, size: Any) -> Any:
    vector = context.get_value_type(LanesType(kind.dtype, PACKET))
    address = _address(context, builder, kind, array, start, vector)
    return _masked(builder, "load", vector, address, _INDEX(1), _first_lanes(builder, size, PACKET), vector(None))


@implements(simd.load_some)
def _lower_load_some(_context: Any, array: Any, start: Any, size: Any) -> Any:
    signature = LanesType(array.dtype, PACKET)(array, types.intp, types.int32)

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return _load_first_lanes(context, builder, array, *args)

    return (signature, emit) if array.layout == "C" else None


@implements(simd.store_some)
def _lower_store_some(_context: Any, array: Any, start: Any, size: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1], args[3].type)
        with builder.if_else(builder.icmp_signed(">=", args[2], _INDEX(lanes.width))) as (whole, part):
            with whole:  # a masked store is slow on some machines
                builder.store(args[3], address, align=8)
            with part:
                wanted = _first_lanes(builder, args[2], lanes.width)
                _masked(builder, "store", args[3].type, args[3], address, _INDEX(1), wanted)

    fits = (array.layout, array.dtype) == ("C", lanes.dtype)
    return (types.void(array, types.intp, types.int32, lanes), emit) if fits else None


@implements(simd.load_packet)
def _lower_load_packet(_context: Any, array: Any, start: Any) -> Any:
    result = LanesType(array.dtype, PACKET)

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.load(
            _address(context, builder, array, args[0], args[1], context.get_value_type(result)), align=8
        )

    return (result(array, types.intp), emit) if array.layout == "C" else None


@implements(simd.store)
def _lower_store(_context: Any, array: Any, start: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args[0], args[1], args[2].type), align=8)

    return (types.void(array, types.intp, lanes), emit) if (array.layout, array.dtype) == ("C", lanes.dtype) else None


@implements(simd.gather)
def _lower_gather(_context: Any, array: Any, start: Any, offsets: Any) -> Any:
    if isinstance(offsets, types.BaseTuple):
        result = LanesType(array.dtype, PACKET)

        def emit_run(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            first, size = (builder.extract_value(args[2], field) for field in range(2))
            start = builder.add(args[1], first)
            return _load_first_lanes(context, builder, array, args[0], start, builder.trunc(size, _INDEX))

        return (result(array, types.intp, types.UniTuple(types.intp, 2)), emit_run) if array.layout == "C" else None
    result = _shaped(_element(array), offsets)

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        first = _address(context, builder, array, args[0], args[1], context.get_data_type(array.dtype))

        def entry(offset: Any) -> Any:
            return context.cast(builder, builder.load(builder.gep(first, [offset])), array.dtype, _element(array))

        if not isinstance(offsets, LanesType):
            return entry(args[2])
        lanes = context.get_value_type(result)(None)
        for lane in map(_INDEX, range(offsets.width)):
            lanes = builder.insert_element(lanes, entry(builder.extract_element(args[2], lane)), lane)
        return lanes

    return (result(array, types.intp, _shaped(types.int64, offsets)), emit) if array.layout == "C" else None


@implements(simd.shifted)
def _lower_shifted(_context: Any, lanes: Any, filler: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        places = ir.VectorType(_INDEX, lanes.width)(list(range(1, lanes.width + 1)))
        return builder.shuffle_vector(args[0], emit_copies(builder, args[1], lanes.width), places)

    return lanes(lanes, lanes.dtype), emit


def _reduction(combine: Callable[..., Any]) -> Any:
    """Combine the two halves of a vector of floats, until one lane is left."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        lanes = args[0]
        while half := lanes.type.count // 2:
            places = [ir.VectorType(_INDEX, half)(list(range(at, at + half))) for at in (0, half)]
            lanes = combine(builder, True, *(builder.shuffle_vector(lanes, lanes, some) for some in places))
        return builder.extract_element(lanes, _INDEX(0))

    return lambda _context, lanes: (lanes.dtype(lanes), emit)


implements(simd.least)(_reduction(_choice("<")))
implements(simd.greatest)(_reduction(_choice(">")))
implements(simd.total)(_reduction(_arithmetic("fadd", "add")))


@implements(simd.mask_of)
def _lower_mask_of(_context: Any, flags: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(getattr(flags, "width", 1))), ir.IntType(64))

    return types.int64(flags), emit


@implements(simd.first_lane)
def _lower_first_lane(_context: Any, mask: Any) -> Any:
    return types.uintp(types.int64), lambda _c, builder, _s, args: builder.cttz(args[0], ir.IntType(1)(0))


@implements(simd.lane_count)
def _lower_lane_count(_context: Any, mask: Any) -> Any:
    return types.int64(types.int64), lambda _c, builder, _s, args: builder.ctpop(args[0])


@implements(simd.list_lanes)
def _lower_list_lanes(_context: Any, array: Any, start: Any, mask: Any, first: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        word, eight = ir.IntType(64), ir.VectorType(ir.IntType(64), 8)
        lanes_by_byte = b"".join(bytes(i for i in range(8) if byte >> i & 1).ljust(8, b"\0") for byte in range(256))
        table = context.insert_const_bytes(builder.module, lanes_by_byte, "lanes_by_byte")
        table, at = builder.bitcast(table, ir.VectorType(ir.IntType(8), 8).as_pointer()), args[1]
        for lane in map(word, range(0, WIDTH, 8)):
            byte = builder.and_(builder.lshr(args[2], lane), word(255))
            lanes = builder.zext(builder.load(builder.gep(table, [byte]), align=1), eight)
            numbers = builder.add(lanes, emit_copies(builder, builder.add(args[3], lane), 8))
            builder.store(numbers, _address(context, builder, array, args[0], at, eight), align=8)
            at = builder.add(at, builder.ctpop(byte))

    fits = (array.layout, array.dtype) == ("C", types.int64)
    return (types.void(array, types.intp, types.int64, types.int64), emit) if fits else None


@implements(simd.load_singles)
def _lower_load_singles(_context: Any, array: Any, start: Any, places: Any) -> Any:
    result = LanesType(types.float32, len(places))

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        vector = context.get_value_type(result)
        return builder.load(_address(context, builder, array, args[0], args[1], vector), align=4)

    return (result(array, types.intp, places), emit) if (array.layout, array.dtype) == ("C", types.float32) else None


@implements(simd.bits_in_lane)
def _lower_bits_in_lane(_context: Any, singles: Any, lane: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.sext(builder.bitcast(builder.extract_element(*args), _INDEX), ir.IntType(64))

    return (types.int64(singles, types.uintp), emit) if singles.dtype == types.float32 else None


@implements(simd.keep_branch)
def _lower_keep_branch(_context: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, _args: Any) -> None:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)

    return types.void(), emit


@implements(simd.prefetch)
def _lower_prefetch(_context: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1], ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
        for_reading, every_level, as_data = _INDEX(0), _INDEX(3), _INDEX(1)
        function = declare_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, for_reading, every_level, as_data])

    return types.void(array, types.intp), emit
