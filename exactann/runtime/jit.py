"""The two decorators for compiled code. Nothing compiles at import, and no arithmetic is reordered."""

import contextlib
import functools
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

# Casts for kernels. An unsigned index skips the test for a negative one; mixed with a signed integer it makes a float.
signed: Callable[[Any], int] = cast(Any, np.intp)
unsigned: Callable[[Any], int] = cast(Any, np.uintp)

_ROOT = Path(__file__).parents[2]
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile on the first call, release the GIL, and keep the machine code on disk."""
    # Numba names its cache after the function and watches that file alone, so a changed callee must change the name.
    function.__qualname__ += f"_{_fingerprint(function.__module__):08x}"
    compiled = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable: each process compiles for itself
        compiled.enable_caching()
    return cast(F, compiled)


def inline(function: F) -> F:
    """A part of a kernel: it allocates nothing, counts no references, and is merged into its caller."""
    return cast(F, numba.njit(forceinline=True, _nrt=False, **_OPTIONS)(function))


def axes(d: int) -> Any:
    """Something of length d. Inside a kernel that length is a constant in 2-D and 3-D, so loops over it unroll."""
    return (0,) * d if d in (2, 3) else np.empty(d, np.uint8)


@functools.cache
def _fingerprint(module: str) -> int:
    """A checksum of a module of this package and of all that it imports from the package."""
    checksum = 0
    found = [module]
    for name in found:
        path = _ROOT.joinpath(*name.split(".")).with_suffix(".py")
        source = path.read_bytes() if path.is_file() else b""
        checksum = zlib.crc32(source, checksum)
        imported = {match.decode() for match in re.findall(rb"^from (exactann[\w.]+) import", source, re.MULTILINE)}
        found += sorted(imported - set(found))
    return checksum
