"""A function with one body for Python's numbers and another for compiled code."""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

from numba.extending import overload

from exactann.runtime.numba_internals import WITHOUT_REFERENCE_COUNTS, CheckedCompiler
from exactann.runtime.threads import checkpoint

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"forceinline": True, "pipeline_class": CheckedCompiler, **WITHOUT_REFERENCE_COUNTS}


def compiled_variant(function: Callable[..., Any]) -> Callable[[F], F]:
    """Kernels that call `function` run the decorated one in its place, merged into them as an `inline` part is."""

    def register(variant: F) -> F:
        overload(function, jit_options=_OPTIONS, strict=False)(lambda *_: variant)
        return variant

    return register


@functools.cache
def as_python(function: Any) -> Any:
    """A kernel as plain Python, with its parts, so that it can run on rationals. It must use no lanes."""
    source = function.py_func
    scope = source.__globals__ | {"signed": int, "unsigned": int, "lane_count": int.bit_count, "range": _checked_range}
    callees = [name for name in source.__code__.co_names if hasattr(scope.get(name), "py_func")]
    scope |= {name: as_python(scope[name]) for name in callees}
    return FunctionType(source.__code__, scope)


def _checked_range(*ends: int) -> range:
    """An interpreted kernel may run for minutes, so each of its loops begins by listening for Ctrl-C."""
    checkpoint()
    return range(*ends)
