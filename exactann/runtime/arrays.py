"""Run parts of kernels with no compiling, with NumPy arrays for lanes. They give the same doubles as machine code does.

So a job that is too short to repay compiling uses the very formulas and bounds that the lemmas are about. Such a part
must choose with `where`, not with `if`, and use only those functions of `simd.py` that have a stand-in here.

Reference: Boldo and Melquiond, "Emulation of FMA and correctly rounded sums: proved algorithms using rounding to odd",
IEEE Transactions on Computers 57 (2008).
"""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from types import FunctionType, SimpleNamespace
from typing import Any, TypeVar

import numpy as np

from exactann.runtime import simd
from exactann.runtime.jit import compiled_or_plain, interpreter

T = TypeVar("T")

_SAFE = 2.0**800  # between this and its inverse, no step of `fma` overflows or loses a bit to underflow


@contextlib.contextmanager
def in_numpy() -> Iterator[None]:
    """Inside this block, a part that Python calls runs on arrays of any shape. Overflow is silent, as in a kernel."""
    token = interpreter.set(functools.cache(_on_arrays))
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        interpreter.reset(token)


def run_kernel(kernel: Callable[..., T], seconds: float, *arguments: Any) -> T:
    """Call a kernel that uses no lanes. Its source, which takes about that long in Python, may run in its place."""

    def plain() -> T:
        with in_numpy():
            return _on_arrays(getattr(kernel, "py_func", kernel))(*arguments)

    return compiled_or_plain(kernel, seconds, lambda: kernel(*arguments), plain)


def _on_arrays(source: Any) -> FunctionType:
    return FunctionType(source.__code__, source.__globals__ | _STAND_INS, closure=source.__closure__)


def fma(a: Any, b: Any, c: Any) -> np.ndarray:
    """a·b + c, rounded once. The two low parts are summed with rounding to odd, which a later rounding cannot spoil."""
    if np.ndim(a) == 0 and a in (0, 1):
        return a * b + c
    product = np.multiply(a, b)
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    residual = ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low  # Dekker's
    high, low = _two_sum(product, c)
    lows, dropped = _two_sum(low, residual)
    bits = np.asarray(lows).view(np.int64)
    odd = (bits - ((dropped != 0) & ((dropped < 0) != (lows < 0)))) | (dropped != 0)
    result = np.asarray(high + odd.view(np.float64))
    is_safe = np.isfinite(result) & (_is_safe(product) | (a == 0) | (b == 0)) & (_is_safe(c) | (c == 0))
    if not is_safe.all():
        operands = (np.broadcast_to(x, result.shape)[~is_safe].tolist() for x in (a, b, c))
        result[~is_safe] = list(map(simd.fma, *operands))
    return result


def _halves(x: Any) -> tuple[Any, Any]:
    """Two doubles of 26 bits that sum to x, or NaN if x is huge."""
    spread = (2.0**27 + 1) * x
    high = spread - (spread - x)
    return high, x - high


def _two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    total = a + b
    share = total - a
    return total, (a - (total - share)) + (b - share)


def _is_safe(x: Any) -> Any:
    size = np.abs(x)
    return (size > 1 / _SAFE) & (size < _SAFE)


_STAND_INS = {
    "fma": fma,
    "greater": lambda a, b: np.maximum(np.fmax(a, b), b),  # b if either is NaN, and much faster than `np.where`
    "lesser": lambda a, b: np.minimum(np.fmin(a, b), b),
    "mask_of": np.any,  # enough to tell whether it is empty
    "math": SimpleNamespace(inf=math.inf, nan=math.nan, isfinite=np.isfinite, sqrt=np.sqrt),
    "where": np.where,
}
