"""What `runtime/jit.py`, `simd.py` and `direct.py` need from Numba. They reach it through `deferred.backend`."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numba
from numba import types
from numba.extending import overload

from exactann.runtime import jit
from exactann.runtime.backend import lanes
from exactann.runtime.backend.calls import BorrowedType, LinkedType
from exactann.runtime.numba_internals import (
    WITHOUT_REFERENCE_COUNTS,
    PartCompiler,
    compiled_function,
    implements,
    native_code,
    overload_tuple_method,
    stack_array,
)

__all__ = ["BorrowedType", "LinkedType", "compiled_function", "lanes", "native_code"]

_KERNEL = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_OUTLINE = _KERNEL | WITHOUT_REFERENCE_COUNTS
OPTIONS = {"allocating": _KERNEL, "outline": _OUTLINE, "inline": _OUTLINE | {"forceinline": True}}
"""For each kind of part."""


def cached_kernel(function: Callable[..., Any]) -> Any:
    compiled = compiled_function(function, _KERNEL)
    with contextlib.suppress(RuntimeError, OSError):  # no folder is writable: each process compiles for itself
        compiled.enable_caching()
    return compiled


def types_of(*values: Any) -> tuple[Any, ...]:
    return tuple(map(numba.typeof, values))


def declare_part(called: Callable[..., Any], source: Callable[..., Any], kind: str) -> None:
    """Kernels that call the first function get the code of the second."""
    _overload(called, kind)(lambda *_: source)


@functools.cache
def declare_method(name: str) -> None:
    """Kernels may call the part of this name on any named tuple that has one."""

    def source(instance: Any, *_: Any) -> Any:
        return getattr(getattr(instance.instance_class, name, None), "py_func", None)

    overload_tuple_method(name, source)
    _overload(source, "inline")(source)


def _overload(called: Callable[..., Any], kind: str) -> Any:
    return overload(called, jit_options=OPTIONS[kind] | {"pipeline_class": PartCompiler}, strict=False)


@implements(jit.scratch, literals=True)
def _lower_scratch(_context: Any, size: Any, dtype: Any) -> Any:
    if not isinstance(size, types.IntegerLiteral):
        return None
    kind = types.Array(dtype.dtype, 1, "C")

    def emit(context: Any, builder: Any, _signature: Any, _args: Any) -> Any:
        return stack_array(context, builder, kind, size.literal_value)

    return kind(size, dtype), emit
