"""Every use of Numba beyond `numba`, `numba.types` and `numba.extending`. A new release can break this file alone.

tests/runtime holds Numba to what is assumed here, and CI runs it on the oldest and the newest release that we allow.
"""

import contextlib
import graphlib
import importlib
import pickle
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar

import numba
from numba import types
from numba.core import cgutils, config, event, ir, typed_passes, untyped_passes
from numba.core.analysis import compute_cfg_from_blocks, compute_use_defs
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import register_pass
from numba.core.datamodel import default_manager
from numba.core.datamodel.models import TupleModel
from numba.core.errors import TypingError
from numba.core.lowering import Lower
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.core.typing.templates import (
    infer,
    infer_getattr,
    infer_global,
    make_intrinsic_template,
    make_overload_method_template,
)
from numba.np.arrayobj import populate_array

from exactann.runtime.cache import Entries, fingerprint
from exactann.runtime.deferred import BACKEND, NotCompiled, away_from_signals, make_declarations, may_compile
from exactann.runtime.garbage import without_collection
from exactann.runtime.progress import note_compiling
from exactann.runtime.sources import PACKAGE
from exactann.runtime.threads import checkpoint

# Compiled functions


class CompiledFunction(CPUDispatcher):
    """What `numba.njit` returns, with a cache that is never stale, and safe from Ctrl-C while it compiles."""

    _absent: frozenset[Any] = frozenset()  # the signatures for which the cache has been searched in vain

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

        is_allowed, is_compiling = may_compile.get(), False
        if not is_allowed and signature in self._absent:
            raise NotCompiled

        def compile_until_stopped() -> Any:
            nonlocal is_compiling
            with global_compiler_lock, _jit_enabled(), _quickly(), _on_start_of("numba:run_pass", checkpoint):
                if not self._has_machine_code(signature):
                    if not is_allowed:
                        self._absent |= {signature}
                        raise NotCompiled
                    is_compiling = True
                return compile_here(signature)

        return away_from_signals(compile_until_stopped, lambda: note_compiling() if is_compiling else None)

    def _has_machine_code(self, signature: Any) -> bool:
        is_stored = isinstance(self._cache, _KernelCache) and self._cache.read(signature, self.targetctx) is not None
        return is_stored or signature in self.overloads


def compiled_function(function: Any, options: dict[str, Any]) -> CompiledFunction:
    """As `numba.njit(**options)(function)`."""
    options = {"nopython": True, **options}
    return CompiledFunction(function, locals={}, targetoptions=options, pipeline_class=KernelCompiler)


@contextlib.contextmanager
def _jit_enabled() -> Iterator[None]:
    """Suspend NUMBA_DISABLE_JIT, which is meant for the user's own functions. Ours use SIMD types that Python lacks."""
    config.reload_config()  # or the compiler would do so, and could undo the next line
    setting, config.DISABLE_JIT = config.DISABLE_JIT, 0
    try:
        yield
    finally:
        config.DISABLE_JIT = setting


@contextlib.contextmanager
def _quickly() -> Iterator[None]:
    """Around one kernel: see `_Remembering`."""
    try:
        with without_collection():
            yield
    finally:
        _Remembering.answers.clear()


def _on_start_of(kind: str, notify: Callable[[], None]) -> contextlib.AbstractContextManager[Any]:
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

    def read(self, signature: Any, context: Any) -> bytes | None:
        key = self._key(signature, context.codegen())
        return None if key is None else self._entries.read(key)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own cache refreshes the context here, which imports all that compiling needs, SciPy's BLAS included.

        Machine code needs only the runtime that allocates its arrays, and the symbols that `hashing` declares.
        """
        contents = self.read(signature, context)
        if contents is None:
            return None
        rtsys.initialize(context)
        importlib.import_module("numba.cpython.hashing")
        return self._impl.rebuild(context, pickle.loads(contents))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        key = self._key(signature, compiled.codegen)
        with contextlib.suppress(Exception):  # a full disk, or a class that cannot be pickled
            if key is not None and self._impl.check_cachable(compiled):
                self._impl.locator.ensure_cache_path()
                self._entries.write(key, dumps(self._impl.reduce(compiled)))

    def _key(self, signature: Any, codegen: Any) -> str | None:
        source = fingerprint([BACKEND, self._py_func.__module__, *_modules_of_types(signature)])
        return None if source is None else repr((self._index_key(signature, codegen), numba.__version__, source))


def _modules_of_types(kinds: Any) -> Iterator[str]:
    """Where the named tuples among some argument types are defined, since their methods become part of the kernel."""
    for kind in kinds:
        if hasattr(kind, "instance_class"):
            yield from (base.__module__ for base in kind.instance_class.__mro__)
        yield from _modules_of_types(getattr(kind, "types", ()))


# A shorter way through the compiler


class KernelCompiler(Compiler):
    """Numba's compiler, without the passes for what no kernel uses: `with`, inner functions and `literal_unroll`.

    It refuses a function that counts no references and returns an array. Its caller would free that array twice.
    """

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        make_declarations()
        super().__init__(*arguments, **keywords)

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        needless = _NEEDLESS_PASSES if self.state.flags.nrt else _NEEDLESS_PASSES + _PASSES_FOR_REFERENCES
        ours = {typed_passes.NativeLowering: _Lowering}
        pipeline.passes = [(ours.get(step, step), name) for step, name in pipeline.passes if step not in needless]
        pipeline._ENFORCING = False  # or it would work out every variable's lifetime again after each pass
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        self.state.typingctx = _Remembering(self.state.typingctx, self.state.flags.nrt)
        compiled = super().compile_extra(function)
        returned = compiled.signature.return_type
        if not self.state.flags.nrt and self.state.targetctx.data_model_manager[returned].contains_nrt_meminfo():
            raise TypingError(
                f"{function.__qualname__} counts no references, so it must not return an array, even inside a tuple; "
                f"it returns {returned}. Let its caller build that value, or mark it @allocating"
            )
        return compiled


_NEEDLESS_PASSES = (
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.InlineInlinables,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    untyped_passes.LiteralPropagationSubPipelinePass,
    typed_passes.DumpParforDiagnostics,
)
# These serve code that makes objects: the first two fuse expressions of arrays and such, and the last frees variables.
_PASSES_FOR_REFERENCES = typed_passes.NopythonRewrites, typed_passes.InlineOverloads, typed_passes.IRLegalization


class _Remembering:
    """A typing context that works out the type of each call or attribute once for a whole kernel.

    It forgets them then, since Numba also notes which code it last chose for a call, and a user's function may differ.
    """

    answers: ClassVar[dict[Any, Any]] = {}

    def __init__(self, context: Any, counts_references: bool) -> None:
        self._context, self._counts_references = context, counts_references

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        key = function, tuple(arguments), tuple(dict(keywords).items()), self._counts_references
        return self._answer(key, self._context.resolve_function_type, function, arguments, keywords)

    def resolve_getattr(self, owner: Any, name: str) -> Any:
        return self._answer((owner, name), self._context.resolve_getattr, owner, name)

    def _answer(self, key: Any, resolve: Callable[..., Any], *question: Any) -> Any:
        if key not in self.answers:
            self.answers[key] = resolve(*question)
        return self.answers[key]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)


class _Lower(Lower):
    """Emits far fewer instructions for tuples of arrays, which LLVM would otherwise take apart at every use.

    Numba keeps a variable on the stack if two blocks use it, and clears it after its last use. Here one that is
    assigned once is a plain value, if it owns no reference. An argument owns none: the caller's outlasts the call.
    """

    def _find_singly_assigned_variable(self) -> None:
        assignments = [(label, x) for label, block in self.blocks.items() for x in block.find_insts(ir.Assign)]
        counts = Counter(x.target.name for _, x in assignments)
        once = [(label, x.target.name, x.value) for label, x in assignments if counts[x.target.name] == 1]
        dominators = compute_cfg_from_blocks(self.func_ir.blocks).dominators()
        users: dict[str, list[int]] = {}
        for label, names in compute_use_defs(self.func_ir.blocks).usemap.items():
            for name in names:
                users.setdefault(name, []).append(label)
        self.borrowed = {name for _, name, value in once if isinstance(value, ir.Arg)}
        self._blk_local_varmap: dict[str, Any] = {}
        self._singly_assigned_vars = {
            name
            for label, name, _ in once  # blocks are lowered in the order of their labels
            if name not in users
            or (not self._owns(name) and all(label < user and label in dominators[user] for user in users[name]))
        }

    def lower_binop(self, kind: Any, expression: Any, operation: Any) -> Any:
        """Numba would type each operation afresh. Only a power, whose operand may be a constant, needs that."""
        if expression.static_rhs is not ir.UNDEFINED or expression.static_lhs is not ir.UNDEFINED:
            return super().lower_binop(kind, expression, operation)
        signature, context = self.fndesc.calltypes[expression], self.context
        operands = zip((expression.lhs, expression.rhs), signature.args, strict=True)
        values = tuple(context.cast(self.builder, self.loadvar(x.name), self.typeof(x.name), to) for x, to in operands)
        typing = _Remembering(context.typing_context, context.enable_nrt)
        function = typing.resolve_value_type(operation)
        emit = context.get_function(function, typing.resolve_function_type(function, signature.args, {}))
        return context.cast(self.builder, emit(self.builder, values), signature.return_type, kind)

    def lower_assign(self, kind: Any, assignment: Any) -> Any:
        value = super().lower_assign(kind, assignment)
        if assignment.target.name in self.borrowed:
            self.decref(kind, value)
        return value

    def delvar(self, name: str) -> None:
        if self._owns(name):
            super().delvar(name)

    def _owns(self, name: str) -> bool:
        model = self.context.data_model_manager[self.typeof(name)]
        return self.context.enable_nrt and name not in self.borrowed and model.contains_nrt_meminfo()


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "native_lowering_for_exactann"
    lowering_class = _Lower


class _WholeTuple(TupleModel):
    """One of our named tuples is passed as one value. Numba would pass each field of each of its arrays apart."""

    def get_argument_type(self) -> Any:
        return self.get_value_type()

    def as_argument(self, builder: Any, value: Any) -> Any:
        return value

    from_argument = as_argument


def _tuple_model(manager: Any, kind: Any) -> Any:
    is_ours = kind.instance_class.__module__.startswith(f"{PACKAGE}.")
    return (_WholeTuple if is_ours else TupleModel)(manager, kind)


default_manager.register(types.NamedTuple, _tuple_model)


# Parts of kernels


class PartCompiler(KernelCompiler):
    """Types and lowers a part, which is optimised and turned into machine code only inside its kernel.

    Numba would do both for each part as well, at every level of nesting, and again for each kind of caller.
    """

    _compiled: ClassVar[dict[Any, Any]] = {}

    def compile_extra(self, function: Any) -> Any:
        key = function, self.state.args, self.state.flags
        if key not in self._compiled:
            self.state.library = _PartLibrary(self.state.targetctx.codegen(), function.__qualname__)
            self._compiled[key] = super().compile_extra(function)._replace(type_annotation=None)  # which is large
        return self._compiled[key]._replace(metadata=None)  # in which each caller would note its timings


class _PartLibrary(JITCodeLibrary):
    """A part's own instructions. Those of the parts that it calls are copied in only when a kernel asks for them."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        callees, unseen = {}, [self]
        while unseen:
            library = unseen.pop()
            callees[library] = library._linking_libraries if isinstance(library, _PartLibrary) else []
            unseen += [callee for callee in callees[library] if callee not in callees]
        *others, _ = graphlib.TopologicalSorter(callees).static_order()
        merged = super()._get_module_for_linking().clone()
        for library in reversed(others):  # callers first, since the linker drops a function that nothing calls yet
            merged.link_in(JITCodeLibrary._get_module_for_linking(library), preserve=True)
        return merged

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


def implements(function: Callable[..., Any], literals: bool = False) -> Callable[[Callable[..., Any]], None]:
    """As `numba.extending.intrinsic`, for a function that exists already: kernels run the instructions in its place."""

    def register(definition: Callable[..., Any]) -> None:
        template = make_intrinsic_template(function, definition, function.__name__, prefer_literal=literals, kwargs={})
        infer_global(function, types.Function(infer(template)))

    return register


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
