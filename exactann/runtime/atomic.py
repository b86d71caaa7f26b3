"""A file is written whole or not at all: its name holds the old contents or the new, and never a part."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import IO

AnyPath = str | os.PathLike[str]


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
    finally:
        draft.unlink(missing_ok=True)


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
    draft = _draft(target)
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise ValueError(f"{path}: cannot write in {target.parent}: {error.strerror}") from None
    draft.unlink()


def suffix(path: AnyPath) -> str:
    """The extension, in lower case, which names a file's format."""
    return Path(path).suffix.lower()


def _draft(target: Path) -> Path:
    return target.with_name(f".{target.name[:40]}.{secrets.token_hex(6)}.part")
