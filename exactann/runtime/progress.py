"""What a waiting user sees on standard error: progress bars inside `shown()`, and a line when compiling takes long."""

import contextlib
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar

_shown = ContextVar("shown", default=False)

_COMPILING = "exactann: compiling for this machine and this kind of input; later runs skip this step"
_NOTEBOOKS = "ipykernel", "marimo"
_LONG_SECONDS = 1.0
_due = _last_noted = -math.inf  # when the present pause is to be reported, and when it was last seen to go on


def note_compiling() -> None:
    """Called many times a second while a kernel compiles. Kernels that follow each other closely make one pause."""
    global _due, _last_noted
    now = time.monotonic()
    if now - _last_noted > _LONG_SECONDS:
        _due = now + _LONG_SECONDS
    _last_noted = now
    if now >= _due:
        _due = math.inf
        with contextlib.suppress(AttributeError, OSError, ValueError):  # there may be no stream, or a closed one
            is_notebook = sys.stderr is not sys.__stderr__ and any(name in sys.modules for name in _NOTEBOOKS)
            if sys.stderr.isatty() or is_notebook:
                from tqdm import tqdm

                tqdm.write(_COMPILING, file=sys.stderr, nolock=True)  # above any bar
                sys.stderr.flush()


@contextlib.contextmanager
def shown(show: bool = True) -> Iterator[None]:
    """Inside this block, work that lasts over a second draws a bar."""
    token = _shown.set(show)
    try:
        yield
    finally:
        _shown.reset(token)


@contextlib.contextmanager
def bar(total: int, label: str) -> Iterator[Callable[[int], object]]:
    """Give the function to call with each amount of work done. Work nested inside draws no bar of its own."""
    if not _shown.get():
        yield lambda _: None
        return
    from tqdm import tqdm

    with shown(False), tqdm(total=total, desc=label, unit="", unit_scale=True, delay=1, mininterval=0.5) as meter:
        yield meter.update
