"""The types and the LLVM instructions behind `runtime/direct.py`."""

import ctypes
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import NativeValue, make_attribute_wrapper, models, register_model, typeof_impl, unbox

from exactann.runtime import direct
from exactann.runtime.numba_internals import array_at, array_fields, call_native, implements


@implements(direct.run)
def _lower_run(_context: Any, link: Any, arguments: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, given: Any) -> Any:
        values = [
            context.cast(builder, builder.extract_value(given[1], i), kind, wanted)
            for i, (kind, wanted) in enumerate(zip(arguments, link.types, strict=True))
        ]
        return call_native(context, builder, given[0], link.returned, link.types, values)

    return link.returned(link, arguments), emit


@implements(direct.viewed)
def _lower_viewed(_context: Any, array: Any, shape: Any) -> Any:
    kind = types.Array(array.dtype, len(shape), "C")

    def emit(context: Any, builder: Any, _signature: Any, given: Any) -> Any:
        sizes = [builder.extract_value(given[1], axis) for axis in range(kind.ndim)]
        return array_at(context, builder, kind, array_fields(context, builder, array, given[0]).data, sizes)

    return kind(array, types.UniTuple(types.intp, kind.ndim)), emit


class LinkedType(types.Type):
    def __init__(self, returned: types.Type, parameters: tuple[types.Type, ...]) -> None:
        self.returned, self.types = returned, parameters  # the cache follows `types` to the source of named tuples
        super().__init__(f"Linked({returned}, {parameters})")

    @property
    def key(self) -> Any:
        return self.returned, self.types


class BorrowedType(types.Type):
    def __init__(self, value: types.Type) -> None:
        self.types = (value,)
        super().__init__(f"Borrowed({value})")

    @property
    def key(self) -> Any:
        return self.types


@register_model(BorrowedType)
class _BorrowedModel(models.StructModel):
    def __init__(self, manager: Any, kind: BorrowedType) -> None:
        super().__init__(manager, kind, [("value", kind.types[0])])


make_attribute_wrapper(BorrowedType, "value", "value")
register_model(LinkedType)(models.OpaqueModel)
typeof_impl.register(direct.Linked)(lambda link, _: link.kind)


@unbox(LinkedType)
def _unbox_linked(_kind: LinkedType, link: Any, unboxer: Any) -> NativeValue:
    return NativeValue(unboxer.pyapi.long_as_voidptr(link))


@unbox(BorrowedType)
def _unbox_borrowed(kind: BorrowedType, given: Any, unboxer: Any) -> NativeValue:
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
