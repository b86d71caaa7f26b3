"""A file is written whole or not at all: its name holds the old contents or the new, and never a part."""

import contextlib
import os
import secrets
import shutil
import signal
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import IO

AnyPath = str | os.PathLike[str]

_TERMINATING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_clean_ups: list[tuple[int, Callable[[], object]]] = []  # each with its process's id, since a fork inherits the list


@contextlib.contextmanager
def replacing(path: AnyPath) -> Iterator[IO[bytes]]:
    """Give a binary file that takes the name `path` when the block ends, and vanishes if the block fails."""
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device has no contents to keep
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))  # a link keeps pointing at the result
    draft = _draft(target)
    try:
        with cleaning_up(lambda: draft.unlink(missing_ok=True)):
            with open(draft, "x+b") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            error.filename = os.fspath(path)
        raise


@contextlib.contextmanager
def cleaning_up(clean_up: Callable[[], object]) -> Iterator[None]:
    """Call `clean_up` when this block ends, even if SIGTERM or SIGHUP ends the process inside it.

    A signal that the program ignores or handles itself is left alone. Only the main thread can set a handler.
    """
    in_main_thread = threading.current_thread() is threading.main_thread()
    caught = [number for number in _TERMINATING if in_main_thread and signal.getsignal(number) == signal.SIG_DFL]
    entry = os.getpid(), clean_up
    with contextlib.ExitStack() as undo:
        _clean_ups.append(entry)
        undo.callback(_clean_ups.remove, entry)
        for number in caught:
            undo.callback(signal.signal, number, signal.SIG_DFL)
            signal.signal(number, _clean_up_and_terminate)
        undo.callback(clean_up)
        yield


def _clean_up_and_terminate(number: int, _frame: object) -> None:
    try:
        for process, clean_up in _clean_ups[::-1]:
            if process == os.getpid():
                clean_up()
    finally:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        os._exit(128 + number)  # the first process of a container survives a signal that it does not handle


def check_output(path: AnyPath, suffixes: Collection[str] = (), inputs: Iterable[AnyPath | None] = ()) -> None:
    """Refuse, before any work, an output that is one of `inputs`, has none of `suffixes`, or cannot be written."""
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise ValueError(f"{path}: the output is a folder")
    if target.exists() and any(source and os.path.exists(source) and target.samefile(source) for source in inputs):
        raise ValueError(f"{path}: the output would overwrite an input")
    if suffixes and suffix(path) not in suffixes:
        raise ValueError(f"{path}: the output's name must end in one of {', '.join(suffixes)}")
    if target.exists() and not os.access(target, os.W_OK):
        raise ValueError(f"{path}: the output is read-only")
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device needs no draft
        return
    draft = _draft(target)
    try:
        with cleaning_up(lambda: draft.unlink(missing_ok=True)):
            draft.touch(exist_ok=False)
    except OSError as error:
        raise ValueError(f"{path}: cannot write in {target.parent}: {error.strerror}") from None


def suffix(path: AnyPath) -> str:
    """The extension, in lower case, which names a file's format."""
    return Path(path).suffix.lower()


def _draft(target: Path) -> Path:
    return target.with_name(f".{target.name[:40]}.{secrets.token_hex(6)}.part")
