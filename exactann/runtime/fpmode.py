"""Every error bound assumes rounding to nearest and gradual underflow. Public calls run in that mode, or not at all.

Loading a library built with `-ffast-math` can switch a whole process to flushing subnormals to zero.
"""

import ctypes
import functools
import platform
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


def is_standard(least_normal: float = sys.float_info.min, epsilon: float = sys.float_info.epsilon) -> bool:
    """Whether this thread keeps subnormals and rounds to nearest. The arguments defeat constant folding."""
    return least_normal * 0.5 * 2.0 == least_normal and 1.0 + epsilon * 0.25 == 1.0 < 1.0 + epsilon * 0.75


def standard_mode(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a public call: it runs, with the threads that it starts, in the standard mode, and Ctrl-C can stop it."""

    @functools.wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            if is_standard():
                return function(*args, **kwargs)
            return _switched(functools.partial(function, *args, **kwargs))
        except SystemError as error:  # what Numba makes of a signal that is handled while a kernel returns arrays
            raise _first_cause(error) from None

    return guarded


def _first_cause(error: BaseException) -> BaseException:
    while isinstance(error, SystemError) and error.__cause__:
        error = error.__cause__
    return error


def _switched(call: Callable[[], Any]) -> Any:
    """Make a call in the standard mode, and then give the caller's mode back."""
    if platform.libc_ver()[0] == "glibc":
        libm = ctypes.CDLL("libm.so.6")
        saved = ctypes.create_string_buffer(256)
        libm.fegetenv(saved)
        try:
            libm.fesetenv(ctypes.c_void_p(-1))  # FE_DFL_ENV
            if is_standard():
                return call()
        finally:
            libm.fesetenv(saved)
    raise FloatingPointError(
        "this process flushes subnormals to zero or does not round to nearest, which voids exactann's error bounds; "
        "a library built with -ffast-math is the usual cause"
    )
