"""Call a function in another process, so that a crash or a hang is a finding, and leave no process behind.

The caller forks a supervisor, and that forks the worker. The supervisor runs no code of the user's and has a session of
its own, so it is there to end the worker and all its descendants, even when the caller is killed outright.
"""

import contextlib
import ctypes
import faulthandler
import math
import os
import pickle
import signal
import sys
import time
import traceback
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import Any, NamedTuple, Self

TIMEOUT = 10.0  # seconds for one call
POLL = 0.05  # seconds between checks on a process that has sent nothing

_KEPT_OUTPUT = 4000  # bytes
_PR_SET_CHILD_SUBREAPER = 36


class Crash(AssertionError):
    """The code under test was ended by a signal, exited early, or exited with a status other than 0."""


class Hang(AssertionError):
    """The code under test gave no answer in time."""


class _Children(NamedTuple):
    """The caller's connections to a supervisor and its worker."""

    supervisor: int
    control: Connection  # any message stops the supervisor, which replies with the worker's exit code
    calls: Connection
    output: int  # what the worker prints


class Sandbox:
    """`function`, called in one worker, which keeps its state from call to call and is replaced when it dies."""

    def __init__(self, function: Callable[..., Any], timeout: float = TIMEOUT) -> None:
        if not hasattr(os, "fork"):
            raise NotImplementedError("isolating a search needs fork, which this system lacks")
        if not 0 < timeout < math.inf:
            raise ValueError(f"timeout must be a positive number of seconds; got {timeout!r}")
        self.function = function
        self.timeout = timeout
        self.slowest: float | None = None  # seconds, of the calls that ended
        self._children: _Children | None = None
        self._printed = b""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __call__(self, *arguments: Any) -> Any:
        children = self._children = self._children or _start(self.function)
        self._printed = b""
        began = time.monotonic()
        try:
            children.calls.send(arguments)
            self._await_reply(children, began + self.timeout)
            error, result = children.calls.recv()
        except (EOFError, ConnectionError):
            error = Crash(f"CRASHED: {describe_exit(self.close())}")
        except TimeoutError:
            self.close()
            error = Hang(f"HUNG: no answer within {self.timeout:g} s")
        else:
            self.slowest = max(self.slowest or 0, time.monotonic() - began)
            self._read_output(children)
        if error is None:
            return result
        if self._printed:
            text = self._printed.decode(errors="replace").rstrip()
            error.add_note("It printed:\n" + "".join(c if c.isprintable() or c in "\n\t" else "?" for c in text))
        raise error

    def close(self) -> int | None:
        """End the worker and its descendants, and return its exit code. A later call starts afresh."""
        children, self._children = self._children, None
        if children is None:
            return None
        with children.control, children.calls:
            with contextlib.suppress(ConnectionError):
                children.control.send(None)
            os.waitpid(children.supervisor, 0)
            self._read_output(children)
            os.close(children.output)
            with contextlib.suppress(EOFError, ConnectionError):
                return children.control.recv()
        return None

    def _await_reply(self, children: _Children, deadline: float) -> None:
        sources: list[Any] = [children.calls, children.control, children.output]
        while True:
            left = deadline - time.monotonic()
            ready = wait(sources, min(max(left, 0), 3600))
            if children.calls in ready:
                return
            if children.control in ready:
                raise EOFError
            if left <= 0:
                raise TimeoutError
            if ready and not self._read_output(children):
                sources.remove(children.output)

    def _read_output(self, children: _Children) -> bool:
        """Keep the end of what waits in the pipe. False once nothing can write to it."""
        try:
            chunk = os.read(children.output, 1 << 20)
        except BlockingIOError:
            return True
        self._printed = (self._printed + chunk)[-_KEPT_OUTPUT:]
        return bool(chunk)


def sandboxed(function: Callable[..., Any], isolate: bool, timeout: float) -> contextlib.AbstractContextManager:
    """A context that gives the function in a `Sandbox` if `isolate` is true, and otherwise as it is."""
    return Sandbox(function, timeout) if isolate else contextlib.nullcontext(function)


def describe_exit(code: int | None) -> str:
    """Describe an exit code, which is minus the signal's number if a signal ended the process."""
    if code is None:
        return "ended from outside"
    return f"exit status {code}" if code >= 0 else f"ended by signal {-code} ({signal.strsignal(-code)})"


def adopt_orphans() -> None:
    """Make this process the parent of any descendant that loses its own. Only Linux can."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def end_children() -> None:
    """Kill and reap this process's children, and then those that it adopts from them, until it has none."""
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            if not (children := _children()):
                return
            for child in children:
                os.kill(child, signal.SIGKILL)
            for child in children:
                os.waitpid(child, 0)


def _children() -> list[int]:
    found = []
    for status in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # it has just ended
            parent = (status / "stat").read_bytes().rpartition(b")")[2].split()[1]
            if int(parent) == os.getpid():
                found.append(int(status.name))
    return found


def _fork(task: Callable[[], None]) -> int:
    """Run `task` in a child, which never returns to the caller's code."""
    parent = os.getpid()
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # about the parent's idle threads
            child = os.fork()
        if not child:
            task()
    finally:
        if os.getpid() != parent:
            os._exit(1)
    return child


def _start(function: Callable[..., Any]) -> _Children:
    """Fork the supervisor, which forks the worker. Each process closes the ends of the pipes that are not its own."""
    control, their_control = Pipe()
    calls, their_calls = Pipe()
    output, their_output = os.pipe()
    caller = os.getpid()

    def work() -> None:
        their_control.close()
        _work(function, their_calls, their_output)

    def supervise() -> None:
        os.setsid()
        adopt_orphans()
        control.close()
        calls.close()
        os.close(output)
        worker = _fork(work)
        their_calls.close()
        os.close(their_output)
        their_control.send(_supervise_worker(worker, caller, their_control))

    supervisor = _fork(supervise)
    their_control.close()
    their_calls.close()
    os.close(their_output)
    os.set_blocking(output, False)
    return _Children(supervisor, control, calls, output)


def _supervise_worker(worker: int, caller: int, control: Connection) -> int:
    """Wait until the worker or the caller is done, end every descendant, and return the worker's exit code."""
    ended, status = 0, 0
    try:
        while not ended and not control.poll(POLL) and os.getppid() == caller:
            ended, status = os.waitpid(worker, os.WNOHANG)
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(worker, signal.SIGKILL)
        if not ended:
            os.kill(worker, signal.SIGKILL)  # it may not have its group yet
            status = os.waitpid(worker, 0)[1]
        end_children()
    if control.poll():
        with contextlib.suppress(EOFError, ConnectionError):
            control.recv()  # left unread, it would reset the connection
    return os.waitstatus_to_exitcode(status)


def _work(function: Callable[..., Any], calls: Connection, output: int) -> None:
    """Answer calls until the process is killed."""
    import resource  # Windows has no such module

    os.setpgid(0, 0)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # shrinking a crash repeats it hundreds of times
    faulthandler.disable()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(output, 1)
    os.dup2(output, 2)
    with (
        open(output, "w", buffering=1) as stream,
        contextlib.redirect_stdout(stream),
        contextlib.redirect_stderr(stream),
    ):
        while True:
            arguments = calls.recv()
            try:
                calls.send((None, function(*arguments)))
            except Exception as error:
                calls.send((_portable(error), None))


def _portable(error: Exception) -> Exception:
    """The error in a form that survives the pipe, with its traceback as a note."""
    try:
        copy = pickle.loads(pickle.dumps(error))
    except Exception:
        copy = RuntimeError(repr(error))
    if not isinstance(error, AssertionError):
        copy.add_note("".join(traceback.format_tb(error.__traceback__, limit=-3)).rstrip())
    return copy
