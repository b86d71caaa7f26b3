"""Parts of kernels are typed and lowered, but are optimised and turned into machine code only inside their kernels.

Numba would do both for each part as well, at every level of nesting, which doubles the time to compile. This module
builds on private parts of Numba, and tests/runtime/test_jit.py holds them to what it assumes.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from exactann.runtime.threads import checkpoint


class PartCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        checkpoint()  # a thread other than the caller's may be the one that compiles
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
