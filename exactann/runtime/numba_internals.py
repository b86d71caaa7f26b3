"""Every use of Numba beyond `numba`, `numba.types` and `numba.extending`. A new release can break this file alone.

tests/runtime holds Numba to what is assumed here, and CI runs it on the oldest and the newest release that we allow.
"""

import contextlib
import importlib
import pickle
import queue
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
from numba import types
from numba.core import cgutils, config, event
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import TypingError
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.core.typing.templates import infer_getattr, make_overload_method_template
from numba.np.arrayobj import populate_array

from exactann.runtime.cache import Entries, fingerprint
from exactann.runtime.threads import checkpoint, stopping_when

_SECONDS_BETWEEN_CHECKPOINTS = 0.05

# Compiled functions


class CompiledFunction(CPUDispatcher):
    """What `numba.njit` returns, with a cache that is never stale, and safe from Ctrl-C while it compiles."""

    def enable_caching(self) -> None:
        """Raise RuntimeError if no folder can be written."""
        self._cache = _KernelCache(self.py_func)

    def entry_point(self, signature: tuple[Any, ...]) -> Callable[..., Any]:
        """The machine code for these types. Once it exists, this takes no lock."""
        compiled = self.overloads.get(signature)
        return self.compile(signature) if compiled is None else compiled.entry_point

    def compile(self, signature: Any) -> Any:
        """Compile for these types, or load from the cache."""
        compile_here = super().compile
        if global_compiler_lock.is_locked():  # by this thread, which is compiling a caller
            return compile_here(signature)

        def compile_until_stopped() -> Any:
            with global_compiler_lock, _jit_enabled(), on_start_of("numba:run_pass", checkpoint):
                return compile_here(signature)

        return _away_from_signals(compile_until_stopped)


def compiled_function(function: Any, options: dict[str, Any], compiler: type = Compiler) -> CompiledFunction:
    """As `numba.njit(**options, pipeline_class=compiler)(function)`."""
    return CompiledFunction(function, locals={}, targetoptions={"nopython": True, **options}, pipeline_class=compiler)


def _away_from_signals(task: Callable[[], Any]) -> Any:
    """Run a task on a thread of its own, where Ctrl-C can stop it only at a `checkpoint`.

    In the main thread, a signal's handler can raise between any two steps. Numba and llvmlite take their locks in one
    step and arrange to release them in another, so a lock could stay held, and other threads would wait for ever.
    """
    outcome: queue.SimpleQueue[tuple[Any, BaseException | None]] = queue.SimpleQueue()  # a signal cannot lock it
    is_abandoned = False

    def work() -> None:
        try:
            with stopping_when(lambda: is_abandoned):
                outcome.put((task(), None))
        except BaseException as error:
            outcome.put((None, error))

    thread = threading.Thread(target=work, name="exactann compiler")
    try:
        thread.start()
        while True:
            checkpoint()  # asked on the caller's thread, since its time limit may read that thread's clock
            with contextlib.suppress(queue.Empty):
                result, error = outcome.get(timeout=_SECONDS_BETWEEN_CHECKPOINTS)
                break
    finally:
        is_abandoned = True
        if thread.is_alive():
            thread.join()
    if error is not None:
        raise error
    return result


@contextlib.contextmanager
def _jit_enabled() -> Iterator[None]:
    """Suspend NUMBA_DISABLE_JIT, which is meant for the user's own functions. Ours use SIMD types that Python lacks."""
    config.reload_config()  # or the compiler would do so, and could undo the next line
    setting, config.DISABLE_JIT = config.DISABLE_JIT, 0
    try:
        yield
    finally:
        config.DISABLE_JIT = setting


def on_start_of(kind: str, notify: Callable[[], None]) -> contextlib.AbstractContextManager[Any]:
    """Inside this block, any thread calls `notify` when it starts one of Numba's events of this kind."""

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            notify()

        def on_end(self, _: Any) -> None:
            pass

    return event.install_listener(kind, Listener())


# The cache


class _KernelCache(FunctionCache):
    """Numba watches only the file that defines a kernel. This also watches every file whose code may be merged in."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._entries = Entries(Path(self.cache_path), self._impl.filename_base)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own cache refreshes the context here, which imports all that compiling needs, SciPy's BLAS included.

        Machine code needs only the runtime that allocates its arrays, and the symbols that `hashing` declares.
        """
        rtsys.initialize(context)
        importlib.import_module("numba.cpython.hashing")
        key = self._key(signature, context.codegen())
        contents = None if key is None else self._entries.read(key)
        return None if contents is None else self._impl.rebuild(context, pickle.loads(contents))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        key = self._key(signature, compiled.codegen)
        with contextlib.suppress(Exception):  # a full disk, or a class that cannot be pickled
            if key is not None and self._impl.check_cachable(compiled):
                self._impl.locator.ensure_cache_path()
                self._entries.write(key, dumps(self._impl.reduce(compiled)))

    def _key(self, signature: Any, codegen: Any) -> str | None:
        source = fingerprint([self._py_func.__module__, *_modules_of_types(signature)])
        return None if source is None else repr((self._index_key(signature, codegen), numba.__version__, source))


def _modules_of_types(kinds: Any) -> Iterator[str]:
    """Where the named tuples among some argument types are defined, since their methods become part of the kernel."""
    for kind in kinds:
        if hasattr(kind, "instance_class"):
            yield from (base.__module__ for base in kind.instance_class.__mro__)
        yield from _modules_of_types(getattr(kind, "types", ()))


# Parts of kernels


class CheckedCompiler(Compiler):
    """Refuses a function that counts no references and returns an array. Its caller would free that array twice."""

    def compile_extra(self, function: Any) -> Any:
        compiled = super().compile_extra(function)
        returned = compiled.signature.return_type
        if not self.state.flags.nrt and self.state.targetctx.data_model_manager[returned].contains_nrt_meminfo():
            raise TypingError(
                f"{function.__qualname__} counts no references, so it must not return an array, even inside a tuple; "
                f"it returns {returned}. Let its caller build that value, or mark it @allocating"
            )
        return compiled


class PartCompiler(CheckedCompiler):
    """Types and lowers a part, which is optimised and turned into machine code only inside its kernel.

    Numba would do both for each part as well, at every level of nesting, which doubles the time to compile.
    """

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _PartLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _PartLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        return _WithoutEnvironments(self._codegen)


class _WithoutEnvironments:
    """With no machine code, there is nowhere to store the address of a function's Python environment."""

    def __init__(self, codegen: Any) -> None:
        self._codegen = codegen

    def set_env(self, name: str, environment: Any) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(self._codegen, name)


WITHOUT_REFERENCE_COUNTS = {"_nrt": False}
"""An option of `njit`. Counting the references to a kernel's arrays at every call of a part costs a factor of ten."""


def overload_tuple_method(name: str, source: Callable[..., Any]) -> None:
    """Let kernels call `source(instance, ...)`, which must be overloaded, as a method of named tuples.

    The public `overload_method` would give the name to every named tuple, and one list of parameters to all of them.
    Here `source` returns None for a tuple that has no such method, and each class's method has its own parameters.
    """
    template: Any = make_overload_method_template(types.BaseNamedTuple, name, source, inline="never")

    @infer_getattr
    class Method(template):
        def _resolve(self, instance: Any, attribute: str) -> Any:
            bound: Any = super()._resolve(instance, attribute)
            if bound is None or source(instance) is None:  # in other tuples, the name may be that of a field
                return None

            class Positional(bound.template):
                _overload_func = None  # or Numba would confuse this with the template that it extends

                def generic(self, arguments: Any, keywords: Any) -> Any:
                    return super().generic(arguments, keywords).replace(pysig=None)

            return types.BoundFunction(Positional, instance)


# For intrinsics, which emit LLVM's instructions

declare_function = cgutils.get_or_insert_function
stack_variable = cgutils.alloca_once_value
for_range = cgutils.for_range
for_range_slice = cgutils.for_range_slice


def array_fields(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    """An array's `data`, `shape` and `nitems`."""
    return context.make_array(kind)(context, builder, array)


def stack_array(context: Any, builder: Any, kind: Any, size: int) -> Any:
    """Emit a vector of a constant size on the stack, aligned to a cache line."""
    item = context.get_data_type(kind.dtype)
    with builder.goto_entry_block():
        data = builder.alloca(item, size)
        data.align = 64
    return array_at(context, builder, kind, data, [cgutils.intp_t(size)])


def array_at(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """Emit an array in C order over memory that it does not own."""
    strides = [cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for size in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], size))
    array = context.make_array(kind)(context, builder)
    populate_array(array, data, shape, strides, strides[-1], meminfo=None)
    return array._getvalue()


def native_code(kernel: Any, parameters: tuple[Any, ...]) -> tuple[int, Any]:
    """The address of a kernel's machine code for these types, without its wrapper for Python; and its signature."""
    kernel.entry_point(parameters)
    compiled = kernel.overloads[parameters]
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name), compiled.signature


def call_native(context: Any, builder: Any, address: Any, returned: Any, parameters: Any, arguments: Any) -> Any:
    """Emit a call of such code. An exception in it passes on to the caller."""
    convention = context.call_conv
    function = builder.bitcast(address, convention.get_function_type(returned, parameters).as_pointer())
    status, result = convention.call_function(builder, function, returned, parameters, arguments)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return result


def has_cpu_feature(context: Any, feature: str) -> bool:
    return f"+{feature}" in context.codegen().magic_tuple()[2].split(",")
