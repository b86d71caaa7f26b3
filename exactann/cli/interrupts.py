"""Ctrl-C ends a command with status 130, within a second, and leaves no part of a file behind."""

import _thread
import contextlib
import os
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from typing import Any

from exactann.cli.parsers import note

INTERRUPTED = 130

_GRACE_SECONDS = 0.3


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """After Ctrl-C this block ends in KeyboardInterrupt, whatever the code inside makes of it.

    Compiled code may turn it into another exception. A callback from LLVM swallows it, and then it is sent again.
    """
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    pressed = threading.Event()
    repeats: list[threading.Timer] = []
    usual_hook = sys.unraisablehook

    def on_signal(*_: Any) -> None:
        pressed.set()
        raise KeyboardInterrupt

    def on_swallowed(swallowed: Any) -> None:
        if swallowed.exc_type is not KeyboardInterrupt:
            usual_hook(swallowed)
            return
        repeats.append(threading.Timer(0.05, _thread.interrupt_main))
        repeats[-1].start()

    signal.signal(signal.SIGINT, on_signal)
    sys.unraisablehook = on_swallowed
    try:
        yield
    finally:
        for timer in repeats:
            timer.cancel()
        sys.unraisablehook = usual_hook
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if pressed.is_set():
            raise KeyboardInterrupt


def exit_if_interrupted_while_compiling() -> None:
    """For a process that is the command. Compiling cannot be stopped, and would hold it up for seconds.

    Nothing is compiled while a result is being written, so there is then no draft to remove.
    """
    receiver, sender = socket.socketpair()  # Python's own handlers wait for the main thread; this is written at once
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.fileno())

    def watch() -> None:
        with receiver, sender:
            while receiver.recv(1)[0] != signal.SIGINT:
                pass
            time.sleep(_GRACE_SECONDS)
            while not _is_compiling():
                time.sleep(_GRACE_SECONDS)
            note("interrupted")
            os._exit(INTERRUPTED)

    threading.Thread(target=watch, daemon=True).start()


def _is_compiling() -> bool:
    frames = (frame for top in sys._current_frames().values() for frame, _ in traceback.walk_stack(top))
    return any(frame.f_globals.get("__name__", "").startswith("numba.") for frame in frames)
