"""A pause of Python's garbage collector."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def without_collection() -> Iterator[None]:
    """For work that makes millions of objects and few cycles. The collector would visit each of them many times.

    Only a block that finds the collector on turns it off, and on again. So threads that overlap never leave it off.
    """
    is_collecting = gc.isenabled()
    try:
        if is_collecting:
            gc.disable()
        yield
    finally:
        if is_collecting:
            gc.enable()
