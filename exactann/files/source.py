"""What lies beneath the reader of every format: a plain file to open, and the `Source` that a reader makes of it.

Standard input and compressed files are copied to a plain temporary file, so that any reader can seek in it and open it
again. A `Source` offers the file's columns by name, before any of them is read.
"""

import contextlib
import importlib
import os
import sys
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np
from gmpy2 import mpq

from exactann.files.columns import coordinates, named_axes, unclear
from exactann.points.convert import side_by_side
from exactann.points.pointset import Points
from exactann.runtime.atomic import AnyPath, suffix

STANDARD_INPUT = "-"
_LONGEST_LABEL = 256  # bytes. Every label takes the room of the longest

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".lzma": "lzma", ".zip": "zipfile"}
"""The module of the standard library that reads each."""


class Source(ABC):
    """A file whose header has been read. Whatever the header announces is checked against the data."""

    path: AnyPath
    names: list[str]  # empty if the columns have none
    width: int
    metric: str | None = None  # the one that the file says it is meant for
    boxsize: tuple[mpq, ...] | None = None  # the periodic box that it states, along x, y and z; 0 does not wrap
    system: object | None = None  # the coordinate system that it states. Files in unequal systems are not matched
    absent: np.ndarray | None = None  # after a reading, a mask of the rows that keep their indices but are no points
    skips_missing = False  # set before a reading, to make absent each row with an empty or non-finite coordinate
    id_column: int | None = None  # set before the coordinates are chosen, so that it is not taken for one
    skipped = 0  # the rows that the last reading passed over

    @cached_property
    def sample(self) -> list[list[str]]:
        """The first cells of each column, as text. A format that says what its columns are need give none."""
        return [[]] * self.width

    def coordinates(self) -> list[int]:
        """The columns that are read when the caller picks none."""
        if named_axes(self.names):
            return coordinates(self.names, self.sample, self.id_column)
        raise unclear("no columns are named x and y", self.names, self.width)

    def points(self, chosen: list[int]) -> np.ndarray | Points:
        """These columns, exactly, as rows."""
        return self._present(side_by_side(self.fields(chosen)))

    def labels(self, column: int) -> np.ndarray:
        """One column as strings of UTF-8 bytes, with a cell for each row that takes an index."""
        [values] = self.fields([column])
        return values.astype("S")

    def _present(self, values: np.ndarray | Points) -> np.ndarray | Points:
        """Under `skips_missing`, mark as absent each row that is not finite, and put zeros in its place."""
        if not self.skips_missing or isinstance(values, Points) or values.dtype.kind not in "fO":
            return values
        missing = ((values != values) | (values == np.inf) | (values == -np.inf)).any(axis=1)
        self.absent = missing if missing.any() else None
        return values if self.absent is None else np.where(missing[:, None], 0, values)

    @abstractmethod
    def fields(self, chosen: list[int]) -> list[np.ndarray]:
        """These columns, each in a NumPy type of its own, to be written to another file. They may hold NaN."""


def as_labels(texts: list[bytes]) -> np.ndarray:
    """Labels as an array of fixed width, which takes a fraction of their room and can be written in bulk."""
    if len(longest := max(texts, key=len, default=b"")) > _LONGEST_LABEL:
        raise ValueError(f"the id {longest[:30].decode(errors='replace')!r}… is over {_LONGEST_LABEL} bytes long")
    return np.array(texts, f"S{max(1, len(longest))}")


@contextlib.contextmanager
def decoding(kind: str) -> Iterator[None]:
    """Around a call to another library's decoder, which may answer a damaged file with an exception of any class."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in Rust is no Exception
        cause = str(error)[:200] or type(error).__name__
        raise ValueError(f"the file is cut short, damaged or not {kind} ({cause})") from None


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


def format_of(path: AnyPath) -> str:
    """The extension that names a file's format: .csv for both a.csv and a.csv.gz."""
    return suffix(Path(path).stem) if suffix(path) in COMPRESSIONS else suffix(path)


def unpacked(path: AnyPath, format: str | None = None) -> tuple[AnyPath, str]:
    """A plain file with the same contents, and the extension that names its format. Standard input is a table."""
    is_piped = path == STANDARD_INPUT
    stated = "" if format is None else "." + format.lower().removeprefix(".")
    name = "input.csv" if is_piped else os.fspath(path).lower()
    packing = next((ending for ending in COMPRESSIONS if stated.endswith(ending) or name.endswith(ending)), "")
    kind = stated.removesuffix(packing) or format_of(name)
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
        with importlib.import_module(COMPRESSIONS[packing]).open(file) as stream:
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
