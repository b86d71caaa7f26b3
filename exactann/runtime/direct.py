"""Calls that cost a fraction of a microsecond: from Python to a kernel, and from one kernel to another.

Numba's own way in tests each argument's type, and allocates a record that counts the references to each array. For one
query in a kd-tree, that takes longer than the search. A *direct* kernel has one parameter, a `Borrowed` tuple, whose
arrays it reads in place. It must keep none of them, and return none.

Numba merges a kernel into any other that calls it, and so compiles it again. A `Linked` kernel is instead `run` at the
address of its machine code, so a thin kernel can join several large ones and still compile quickly.

Neither kind of call tests a type. Each argument must have the very type of the example that it was compiled for, but a
plain tuple may stand for a named one, and an array of any shape for a vector that is only `viewed`.
"""

import ctypes
from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeVar

import numba
from llvmlite import ir
from numba import types
from numba.extending import NativeValue, intrinsic, make_attribute_wrapper, models, register_model, typeof_impl, unbox

from exactann.runtime.numba_internals import array_at, array_fields, call_native, native_code

T_co = TypeVar("T_co", covariant=True)


class Borrowed(Protocol, Generic[T_co]):
    """The parameter of a direct kernel."""

    @property
    def value(self) -> T_co: ...


def direct(function: Callable[[Borrowed[Any]], Any], example: tuple) -> Callable[[tuple], Any]:
    """A kernel's machine code for tuples like this one. Their arrays must be contiguous, and in C order."""
    kernel: Any = function
    return kernel.entry_point((_BorrowedType(numba.typeof(example)),))


class Linked(int):
    """The address of a kernel's machine code."""

    kind: types.Type


def linked(function: Callable[..., Any], *examples: Any) -> Linked:
    """A kernel, for other kernels to `run` on arguments like these. It must return no array."""
    address, signature = native_code(function, tuple(map(numba.typeof, examples)))
    link = Linked(address)
    link.kind = _LinkedType(signature.return_type, signature.args)
    return link


def unlinked(_function: Callable[..., None], *examples: Any) -> Linked:
    """Stands for `linked` where a kernel that returns nothing is not compiled yet. It must not be run."""
    link = Linked(0)
    link.kind = _LinkedType(types.none, tuple(map(numba.typeof, examples)))
    return link


@intrinsic
def run(_context: Any, link: Any, arguments: Any) -> Any:
    """Call a `Linked` kernel on a tuple of arguments."""

    def emit(context: Any, builder: Any, _signature: Any, given: Any) -> Any:
        values = [
            context.cast(builder, builder.extract_value(given[1], i), kind, wanted)
            for i, (kind, wanted) in enumerate(zip(arguments, link.types, strict=True))
        ]
        return call_native(context, builder, given[0], link.returned, link.types, values)

    return link.returned(link, arguments), emit


@intrinsic
def viewed(_context: Any, array: Any, shape: Any) -> Any:
    """The first entries of a borrowed or a `scratch` array, in this shape. There must be enough of them."""
    kind = types.Array(array.dtype, len(shape), "C")

    def emit(context: Any, builder: Any, _signature: Any, given: Any) -> Any:
        sizes = [builder.extract_value(given[1], axis) for axis in range(kind.ndim)]
        return array_at(context, builder, kind, array_fields(context, builder, array, given[0]).data, sizes)

    return kind(array, types.UniTuple(types.intp, kind.ndim)), emit


class _LinkedType(types.Type):
    def __init__(self, returned: types.Type, parameters: tuple[types.Type, ...]) -> None:
        self.returned, self.types = returned, parameters  # the cache follows `types` to the source of named tuples
        super().__init__(f"Linked({returned}, {parameters})")

    @property
    def key(self) -> Any:
        return self.returned, self.types


class _BorrowedType(types.Type):
    def __init__(self, value: types.Type) -> None:
        self.types = (value,)
        super().__init__(f"Borrowed({value})")

    @property
    def key(self) -> Any:
        return self.types


@register_model(_BorrowedType)
class _BorrowedModel(models.StructModel):
    def __init__(self, manager: Any, kind: _BorrowedType) -> None:
        super().__init__(manager, kind, [("value", kind.types[0])])


make_attribute_wrapper(_BorrowedType, "value", "value")
register_model(_LinkedType)(models.OpaqueModel)
typeof_impl.register(Linked)(lambda link, _: link.kind)


@unbox(_LinkedType)
def _unbox_linked(_kind: _LinkedType, link: Any, unboxer: Any) -> NativeValue:
    return NativeValue(unboxer.pyapi.long_as_voidptr(link))


@unbox(_BorrowedType)
def _unbox_borrowed(kind: _BorrowedType, given: Any, unboxer: Any) -> NativeValue:
    value = _read(kind.types[0], given, unboxer)
    return NativeValue(unboxer.builder.insert_value(ir.LiteralStructType([value.type])(ir.Undefined), value, 0))


class _ArrayObject(ctypes.Structure):
    """How NumPy's C interface lays out the start of an array."""

    _fields_ = (
        ("head", ctypes.c_byte * object.__basicsize__),
        ("data", ctypes.c_void_p),
        ("ndim", ctypes.c_int),
        ("shape", ctypes.c_void_p),
    )


def _read(kind: types.Type, given: Any, unboxer: Any) -> Any:
    """Emit the instructions that read a Python object of this type."""
    context, builder, python = unboxer.context, unboxer.builder, unboxer.pyapi
    word = context.get_value_type(types.intp)

    def pointer(offset: int, pointer_type: ir.Type) -> Any:
        field = builder.add(builder.ptrtoint(given, word), word(offset))
        return builder.load(builder.inttoptr(field, pointer_type.as_pointer()))

    if isinstance(kind, types.BaseTuple):
        items = [pointer(tuple.__basicsize__ + i * tuple.__itemsize__, given.type) for i in range(len(kind))]
        return context.make_tuple(builder, kind, [_read(*item, unboxer) for item in zip(kind, items, strict=True)])
    if isinstance(kind, types.Array):
        data = pointer(_ArrayObject.data.offset, context.get_data_type(kind.dtype).as_pointer())
        shape = pointer(_ArrayObject.shape.offset, word.as_pointer())
        sizes = [builder.load(builder.gep(shape, [word(axis)])) for axis in range(kind.ndim)]
        return array_at(context, builder, kind, data, sizes)
    readers = {types.float64: python.float_as_double, types.int64: python.long_as_longlong}
    return readers[kind](given) if kind in readers else unboxer.unbox(kind, given).value
