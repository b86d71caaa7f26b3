"""The decorators for compiled code, and the rule for when a job is worth compiling.

A *kernel* is a compiled function that Python calls. A *part* is a function that is merged into kernels. Nothing
compiles at import, and no arithmetic is reordered.

A kernel that takes a named tuple with compiled methods is compiled anew for each class of tuple, with the methods
merged in. That is how a traversal, a metric and a visitor become one loop.
"""

import contextlib
import functools
import operator
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np

from exactann.runtime.deferred import NotCompiled, backend, before_compiling, may_compile
from exactann.runtime.threads import checkpoint

F = TypeVar("F", bound=Callable[..., Any])
C = TypeVar("C", bound=type)
T = TypeVar("T")

# Casts for kernels. Numba tests only a signed index for being negative. Beware that unsigned + signed is a float.
signed: Callable[[Any], int] = cast(Any, np.intp)
unsigned: Callable[[Any], int] = cast(Any, np.uintp)

SECONDS = float(os.environ.get("EXACTANN_SECONDS_BEFORE_COMPILING", "1.5"))
"""How long one kind of job may run without its kernels, in all. At 0, every job is compiled."""

_LOADING_SHARE = 0.03  # of those seconds: less work than this does not repay even loading kernels from the cache
_IMPORTING_SHARE = 0.12  # takes the place of that share while Numba has yet to be imported
_SMALL_SHARE = 0.2  # this much work repays compiling a step of a job that is long anyway

interpreter: ContextVar[Callable[[Any], Any] | None] = ContextVar("interpreter", default=None)
"""If it is set, it turns a part's source into the function that Python calls in place of machine code."""

_patience = ContextVar("patience", default=1.0)  # the share of SECONDS that holds for a job begun now
_spent: defaultdict[Hashable, float] = defaultdict(float)


class Kernel:
    """A function whose machine code is made, or loaded from the cache, on its first call."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self.py_func = function

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled(*arguments)

    @functools.cached_property
    def compiled(self) -> Any:
        """Numba's dispatcher."""
        return backend().cached_kernel(self.py_func)

    @property
    def _numba_type_(self) -> Any:
        """Numba asks for this when one kernel calls another."""
        return self.compiled._numba_type_

    def __reduce__(self) -> str:
        return self.py_func.__qualname__


def kernel(function: F) -> F:
    """Compile on the first call, release the GIL, and keep the machine code on disk."""
    return cast(F, Kernel(function))


def require_cache() -> None:
    """Raise OSError unless machine code can be kept on disk."""
    try:
        backend().compiled_function(require_cache, {}).enable_caching()
    except RuntimeError:
        raise OSError("no folder for compiled code can be written: set NUMBA_CACHE_DIR to one") from None


def inline(function: F) -> F:
    """A part of a kernel: it allocates nothing, counts no references, and is merged into its caller.

    It does not compile if it returns an array, even inside a tuple, since a kernel would free that array twice.
    """
    return _part(function, "inline")


def outline(function: F) -> F:
    """Like `inline`, for a part that is large and rarely run: its callers share one copy, which compiles faster."""
    return _part(function, "outline")


def allocating(function: F) -> F:
    """A part of a kernel that makes arrays."""
    return _part(function, "allocating")


def _part(function: F, kind: str) -> F:
    """Kernels get the function with no wrapper for Python, which is slow to compile. A call from Python adds one."""
    wrapped = functools.cache(lambda: backend().compiled_function(function, backend().OPTIONS[kind]))

    @functools.wraps(function)
    def part(*arguments: Any) -> Any:
        interpret = interpreter.get()
        return (wrapped() if interpret is None else interpret(function))(*arguments)

    before_compiling(lambda loaded: loaded.declare_part(part, function, kind))
    cast(Any, part).py_func = function
    return cast(F, part)


def compiled_methods(kind: C) -> C:
    """Let kernels call the `inline` methods of a named tuple, and those that it inherits."""
    for name in dir(kind):
        if hasattr(getattr(kind, name), "py_func"):
            before_compiling(operator.methodcaller("declare_method", name))
    return kind


def entry_point(function: Callable[..., Any], *arguments: Any) -> Callable[..., Any]:
    """A kernel's machine code for arguments of these very types. It checks no types, and so saves microseconds."""
    return cast(Kernel, function).compiled.entry_point(backend().types_of(*arguments))


def axes(d: int) -> Any:
    """Something of length d. Inside a kernel that length is a constant in 2-D and 3-D, so loops over it unroll."""
    return (0,) * d if d in (2, 3) else any_axes(d)


def any_axes(d: int) -> Any:
    """Something of length d, for a kernel that is compiled once for all dimensions."""
    return np.empty(d, np.uint8)


def scratch(size: int, dtype: Any) -> np.ndarray:
    """An array of a constant size on the stack, not cleared. It must not outlive the function that asks for it."""
    return np.empty(size, dtype)


def compiled_variant(function: Callable[..., Any]) -> Callable[[F], F]:
    """Kernels that call `function` run the decorated one in its place, merged into them as an `inline` part is."""

    def register(variant: F) -> F:
        before_compiling(lambda loaded: loaded.declare_part(function, variant, "inline"))
        return variant

    return register


@functools.cache
def as_python(function: Any) -> Any:
    """A kernel as plain Python, with its parts, so that it can run on rationals. Its lanes become arrays."""
    source = function.py_func
    scope = source.__globals__ | {"signed": int, "unsigned": int, "range": _checked_range}
    callees = [name for name in source.__code__.co_names if hasattr(scope.get(name), "py_func")]
    scope |= {name: as_python(scope[name]) for name in callees}
    return FunctionType(source.__code__, scope)


def _checked_range(*ends: int) -> range:
    """An interpreted kernel may run for minutes, so each of its loops begins with a check for Ctrl-C."""
    checkpoint()
    return range(*ends)


def loading_seconds() -> float:
    """How much work repays loading kernels from the cache now."""
    return SECONDS * (_LOADING_SHARE if "numba" in sys.modules else _IMPORTING_SHARE)


def compiled_or_plain(
    kind: Hashable, seconds: float, compiled: Callable[[], T], plain: Callable[[], T], counts: bool = True
) -> T:
    """Do a job by its kernels, or else without them, which would take about that long. The answers are the same.

    A short job uses kernels only if their machine code exists already. So `compiled` may be abandoned at any kernel,
    and must be safe to begin again. Once the short jobs of one kind add up to a long one, the next is compiled.
    The seconds come from counting the job's work, not from a clock. A first guess, after which `plain` asks again, is
    not one that `counts`.
    """
    compiling = _patience.get() * SECONDS
    if seconds < compiling:
        if _spent[kind] + seconds >= loading_seconds():
            token = may_compile.set(False)
            try:
                result = compiled()
                _spent[kind] = max(_spent[kind], loading_seconds())
                return result
            except NotCompiled:
                pass
            finally:
                may_compile.reset(token)
        if _spent[kind] < compiling:
            _spent[kind] += seconds * counts
            return plain()
    patience = _patience.set(min(_patience.get(), _SMALL_SHARE))
    try:
        result = compiled()
    finally:
        _patience.reset(patience)
    _spent[kind] = loading_seconds()  # the next job of this kind may need other kernels
    return result


def repays_compiling(kind: Hashable, seconds: float) -> bool:
    """Whether to compile a job that cannot begin again, and so cannot try the cache. Once a kind does, it stays so."""
    _spent[kind] += seconds
    return _spent[kind] >= min(_patience.get(), _SMALL_SHARE) * SECONDS


@contextlib.contextmanager
def always_compile() -> Iterator[None]:
    """Inside this block, every job is compiled. Later jobs of the same kinds try their kernels first, however short."""
    token = _patience.set(0.0)
    try:
        yield
    finally:
        _patience.reset(token)
