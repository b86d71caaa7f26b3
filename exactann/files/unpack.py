"""Standard input and compressed files. Each is copied to a plain temporary file, which any reader can open again."""

import contextlib
import importlib
import os
import sys
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from exactann.files.source import decoding
from exactann.runtime.atomic import AnyPath, suffix

STANDARD_INPUT = "-"

_MODULES = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".lzma": "lzma", ".zip": "zipfile"}


class Unpacked(os.PathLike[str]):
    """A path that opens as a temporary file and prints as the user's own. The file lasts as long as this object."""

    def __init__(self, name: str, kind: str) -> None:
        handle, self.path = tempfile.mkstemp(kind, "exactann-")
        weakref.finalize(self, Path(self.path).unlink, missing_ok=True)
        os.close(handle)
        self.name = name

    def __fspath__(self) -> str:
        return self.path

    def __str__(self) -> str:
        return self.name


def unpacked(path: AnyPath, format: str | None = None) -> tuple[AnyPath, str]:
    """A plain file with the same contents, and the extension that names its format. Standard input is a table."""
    is_piped = path == STANDARD_INPUT
    stated = "" if format is None else "." + format.lower().removeprefix(".")
    name = "input.csv" if is_piped else os.fspath(path).lower()
    packing = next((ending for ending in _MODULES if stated.endswith(ending) or name.endswith(ending)), "")
    kind = stated.removesuffix(packing) or suffix(name.removesuffix(packing))
    if not is_piped and not packing:
        return path, kind
    if is_piped and (sys.stdin is None or sys.stdin.closed):
        raise ValueError("standard input is closed, or has been read already: only one file can be -")
    name = "standard input" if is_piped else str(path)
    with sys.stdin.buffer if is_piped else open(path, "rb") as file:
        try:
            with _decompressed(file, packing) as (stream, member):
                kind = kind or suffix(member)
                copy = Unpacked(name, suffix("copy" + kind))
                _copy(stream, copy, packing)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    return copy, kind


@contextlib.contextmanager
def _decompressed(file: IO[bytes], packing: str) -> Iterator[tuple[IO[bytes], str]]:
    """The contents, and the name that an archive gives them."""
    if not packing:
        yield file, ""
    elif packing != ".zip":
        with importlib.import_module(_MODULES[packing]).open(file) as stream:
            yield stream, ""
    else:
        with decoding(packing):
            archive = importlib.import_module("zipfile").ZipFile(file)
            members = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX/" not in name]
            stream = archive.open(members[0])
        with archive, stream:
            if len(members) > 1:
                raise ValueError(f"the archive holds {len(members):,} files: unzip the one to read")
            yield stream, members[0]


def _copy(stream: IO[bytes], path: AnyPath, packing: str) -> None:
    """Only the reading is blamed on the file, so that a full disk is not called damage."""
    with open(path, "wb") as target:
        while True:
            with decoding(packing or "readable"):
                piece = stream.read(1 << 20)
            if not piece:
                return
            target.write(piece)
