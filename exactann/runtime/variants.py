"""A function with one body for Python's numbers and another for compiled code."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba.extending import overload

from exactann.runtime.numba_internals import WITHOUT_REFERENCE_COUNTS, CheckedCompiler

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"forceinline": True, "pipeline_class": CheckedCompiler, **WITHOUT_REFERENCE_COUNTS}


def compiled_variant(function: Callable[..., Any]) -> Callable[[F], F]:
    """Kernels that call `function` run the decorated one in its place, merged into them as an `inline` part is."""

    def register(variant: F) -> F:
        overload(function, jit_options=_OPTIONS, strict=False)(lambda *_: variant)
        return variant

    return register
