"""Vectors for kernels, which LLVM maps to whatever SIMD registers the machine has.

Operators, `abs`, `math.sqrt` and `math.isfinite` act lane by lane, with the rounding of plain doubles, and a scalar
stands for a vector of its copies. A comparison gives lanes of booleans. The functions here take scalars as well, so
code that chooses with `where`, and not with `if`, runs on both. A mask is an integer with one bit for each lane.

Lanes that come from `load_singles` hold float32. They round as float32 does, and so does a scalar that meets them.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from gmpy2 import ieee
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from exactann.runtime.numba_internals import array_fields, declare_function

WIDTH = 32
"""The lanes of `load`: one for each site of a leaf."""

PACKET = 16
"""The lanes of `load_packet` and `spread`: one for each query of a packet."""

_INDEX = ir.IntType(32)
_ELEMENTS = {
    types.float64: ir.DoubleType(),
    types.float32: ir.FloatType(),
    types.int64: ir.IntType(64),
    types.boolean: ir.IntType(1),
}
_SCALARS = types.Number, types.Boolean


Lanes = Any
"""In an annotation: one number, or a vector that has one in each lane. The same source serves for both."""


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


def lesser(a: Any, b: Any) -> Any:
    """a if a < b, and else b: so b if either is NaN."""
    return a if a < b else b


def greater(a: Any, b: Any) -> Any:
    """a if a > b, and else b: so b if either is NaN."""
    return a if a > b else b


def fma(a: Any, b: Any, c: Any) -> Any:
    """a·b + c, rounded once."""
    return float(ieee(64).fma(a, b, c))


def where(condition: Any, a: Any, b: Any) -> Any:
    """a where the condition holds, and b elsewhere. Both are evaluated."""
    return a if condition else b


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
_lanewise(lesser, 2, _choice("<"), scalars=True)
_lanewise(greater, 2, _choice(">"), scalars=True)
_lanewise(fma, 3, lambda builder, _, *operands: _llvm(builder, "fma", *operands), scalars=True)
type_callable(where)(lambda _context: lambda condition, a, b: _shaped(_element(a, b), condition, a, b))


@lower_builtin(where, types.Any, types.Any, types.Any)
def _lower_where(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    given = zip(args[1:], signature.args[1:], strict=True)
    return builder.select(args[0], *(_converted(context, builder, *both, signature.return_type) for both in given))


def _reinterpreting(element: Any) -> Any:
    @intrinsic
    def reinterpret(_context: Any, x: Any) -> Any:
        result = _shaped(element, x)
        return result(x), lambda context, builder, _s, args: builder.bitcast(args[0], context.get_value_type(result))

    return reinterpret


bits_of = _reinterpreting(types.int64)
"""The 64 bits of a double, as an integer. Doubles that are not negative are ordered as their bits are."""

from_bits = _reinterpreting(types.float64)


@intrinsic
def spread(_context: Any, x: Any) -> Any:
    """PACKET copies of a scalar."""
    result = LanesType(_element(x), PACKET)
    return result(x), lambda context, builder, _s, args: _converted(context, builder, args[0], x, result)


@intrinsic
def copies_like(_context: Any, model: Any, x: Any) -> Any:
    """As many copies of the scalar x as the model has lanes; for a scalar model, x itself."""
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


@intrinsic
def first_lanes(_context: Any, size: Any) -> Any:
    """WIDTH booleans, of which the first `size` are true."""
    return LanesType(types.boolean, WIDTH)(types.int32), lambda _c, builder, _s, args: _first_lanes(
        builder, args[0], WIDTH
    )


@intrinsic
def load(_context: Any, array: Any, start: Any, size: Any, filler: Any) -> Any:
    """WIDTH doubles: `size` floats of a contiguous array from the flat index `start`, and then `filler`."""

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


@intrinsic
def load_some(_context: Any, array: Any, start: Any, size: Any) -> Any:
    """Like `load_packet`, where only the first `size` entries need exist. The other lanes are 0."""
    signature = LanesType(array.dtype, PACKET)(array, types.intp, types.int32)

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return _load_first_lanes(context, builder, array, *args)

    return (signature, emit) if array.layout == "C" else None


@intrinsic
def store_some(_context: Any, array: Any, start: Any, size: Any, lanes: Any) -> Any:
    """Like `store`, for the first `size` lanes."""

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


@intrinsic
def load_packet(_context: Any, array: Any, start: Any) -> Any:
    """PACKET entries of a contiguous array of float64 or int64, from the flat index `start`. All must exist."""
    result = LanesType(array.dtype, PACKET)

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.load(
            _address(context, builder, array, args[0], args[1], context.get_value_type(result)), align=8
        )

    return (result(array, types.intp), emit) if array.layout == "C" else None


@intrinsic
def store(_context: Any, array: Any, start: Any, lanes: Any) -> Any:
    """Write all the lanes into a contiguous array of their type, from the flat index `start`."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args[0], args[1], args[2].type), align=8)

    return (types.void(array, types.intp, lanes), emit) if (array.layout, array.dtype) == ("C", lanes.dtype) else None


@intrinsic
def gather(_context: Any, array: Any, start: Any, offsets: Any) -> Any:
    """The entries of a contiguous array at the flat indices start + offsets, as doubles or as int64.

    A tuple (first, size) stands for that many consecutive offsets, which one load reads. The other lanes are then 0.
    """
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


@intrinsic
def shifted(_context: Any, lanes: Any, filler: Any) -> Any:
    """Each lane takes the next one's value, and the last takes `filler`."""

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

    return intrinsic(lambda _context, lanes: (lanes.dtype(lanes), emit))


least = _reduction(_choice("<"))
greatest = _reduction(_choice(">"))
total = _reduction(_arithmetic("fadd", "add"))


@intrinsic
def mask_of(_context: Any, flags: Any) -> Any:
    """The lanes in which a condition holds. For a scalar, that is 1 or 0."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(getattr(flags, "width", 1))), ir.IntType(64))

    return types.int64(flags), emit


@intrinsic
def first_lane(_context: Any, mask: Any) -> Any:
    """The number of the lowest lane in a mask, or 64 if it is empty."""
    return types.uintp(types.int64), lambda _c, builder, _s, args: builder.cttz(args[0], ir.IntType(1)(0))


@intrinsic
def lane_count(_context: Any, mask: Any) -> Any:
    """How many lanes a mask holds."""
    return types.int64(types.int64), lambda _c, builder, _s, args: builder.ctpop(args[0])


@intrinsic
def list_lanes(_context: Any, array: Any, start: Any, mask: Any, first: Any) -> Any:
    """Write first + lane for each lane in a mask, from `start` on, with no branch. It may spoil WIDTH entries."""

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


@intrinsic
def load_singles(_context: Any, array: Any, start: Any, places: Any) -> Any:
    """A lane for each item of the tuple `places`, from a contiguous array of float32 at the flat index `start`."""
    result = LanesType(types.float32, len(places))

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        vector = context.get_value_type(result)
        return builder.load(_address(context, builder, array, args[0], args[1], vector), align=4)

    return (result(array, types.intp, places), emit) if (array.layout, array.dtype) == ("C", types.float32) else None


@intrinsic
def bits_in_lane(_context: Any, singles: Any, lane: Any) -> Any:
    """The 32 bits of one float32 lane, as a signed integer. `where` moves such bits without changing them."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.sext(builder.bitcast(builder.extract_element(*args), _INDEX), ir.IntType(64))

    return (types.int64(singles, types.uintp), emit) if singles.dtype == types.float32 else None


@intrinsic
def keep_branch(_context: Any) -> Any:
    """Do nothing, but keep the compiler from replacing this arm of an `if` by a choice of values.

    The processor runs on past a branch, on a guess. It has to wait for the condition of a choice.
    """

    def emit(_context: Any, builder: Any, _signature: Any, _args: Any) -> None:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)

    return types.void(), emit


@intrinsic
def prefetch(_context: Any, array: Any, index: Any) -> Any:
    """Start to bring an entry of a contiguous array into the cache. The flat index need not exist."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1], ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
        for_reading, every_level, as_data = _INDEX(0), _INDEX(3), _INDEX(1)
        function = declare_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, for_reading, every_level, as_data])

    return types.void(array, types.intp), emit


ON_ARRAYS: dict[str, Callable[..., Any]] = {
    "first_lane": lambda mask: int(mask & -mask).bit_length() - 1,
    "greater": lambda a, b: np.where(a > b, a, b) if type(a) is np.ndarray else a if a > b else b,
    "lane_count": int.bit_count,
    "least": min,
    "load": lambda array, start, size, filler: array.flat[start : start + size],
    "load_packet": lambda array, start: array.flat[start : start + PACKET],
    "load_some": lambda array, start, size: array.flat[start : start + size],
    "mask_of": lambda flags: int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little"),
    "prefetch": lambda array, index: None,
    "spread": lambda x: np.full(PACKET, x),
    "store": lambda array, start, lanes: array.put(range(start, start + len(lanes)), lanes),
}
"""The functions on lanes that `jit.as_python` can run. An array stands for the lanes, and may hold rationals.

It leaves out the lanes that a load would only fill, so a kernel must not rely on those.
"""
