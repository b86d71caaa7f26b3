"""Progress bars on standard error. The library is silent unless the caller is inside `shown()`."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

_shown = ContextVar("shown", default=False)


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
