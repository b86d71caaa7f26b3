"""Keep objects whole when they are copied while other threads use them, by `fork` or by `pickle`."""

import os
import threading
import weakref
from typing import Any

_watched: "weakref.WeakSet[threading.Lock]" = weakref.WeakSet()
_held: list[threading.Lock] = []
_watching = threading.Lock()


def wait_for_at_fork(lock: threading.Lock) -> None:
    """Make `fork` wait for this lock, so that the child inherits no half-done work. The caller must not hold it."""
    with _watching:
        _watched.add(lock)


def _hold_all() -> None:
    _watching.acquire()
    for lock in _watched:
        lock.acquire()
        _held.append(lock)


def _release_all() -> None:
    while _held:
        _held.pop().release()
    _watching.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_hold_all, after_in_parent=_release_all, after_in_child=_release_all)


class CachesAttributes:
    """A base for classes that add attributes on first use, which another thread may do while one is being pickled."""

    def __getstate__(self) -> dict[str, Any]:
        """A copy, since `pickle` would iterate over the object's own dictionary."""
        return vars(self).copy()
