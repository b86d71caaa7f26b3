"""Where a command's results go. Every output is checked before the work, so that a refusal loses nothing."""

import os
import re
import sys
from collections.abc import Collection, Iterable
from typing import IO, NamedTuple

from exactann.files.read import POINT_FORMATS
from exactann.files.write import KNN_FORMATS, output_format
from exactann.runtime.atomic import AnyPath, check_output, suffix

FAILED = 1  # the exit status of an audit or a proof that fails
PICTURE_FORMATS = (".png", ".svg", ".pdf")

_BYTES_TO_RECOGNISE = 4096
_OTHER_EXTENSIONS = (*PICTURE_FORMATS, ".xlsx", ".pkl", ".gz", ".bz2", ".xz", ".zip")
_MEANINGLESS_EXTENSIONS = (".bin", ".dat")


class OutputKind(NamedTuple):
    """A kind of output whose format does not follow from its name."""

    name: str
    extensions: tuple[str, ...]  # the usual one first
    start: bytes  # a pattern that the start of such a file matches


INDEX = OutputKind("a stored index", (".index",), rb"exactann index \d")
CERTIFICATE = OutputKind(
    "a certificate", (".cert", ".json"), rb'exactann-certificate \d|\{"format":"exactann-certificate"'
)
PAGE = OutputKind("an HTML page", (".html", ".htm"), rb"(?i)\s*<(!doctype )?html")
RATIONALS = OutputKind("a list of exact points", (".txt", ".csv"), rb"[-0-9/,\n]+\Z")
_KNOWN_EXTENSIONS = {*POINT_FORMATS, *KNN_FORMATS, *_OTHER_EXTENSIONS}.union(
    *(kind.extensions for kind in (INDEX, CERTIFICATE, PAGE, RATIONALS))
)


def output(path: str | None, suffixes: Collection[str], *inputs: str | None) -> str | IO[bytes]:
    """The file of -o, which must be none of the `inputs`; or standard output."""
    if path is None or path == "-":
        return sys.stdout.buffer
    check_output(path, () if output_format(path) in suffixes else suffixes, inputs)
    return path


def check_output_of(kind: OutputKind, path: AnyPath, inputs: Iterable[AnyPath | None]) -> None:
    """As `check_output`, for any name that is not another format's. Only a file of the same kind may be replaced."""
    check_output(path, inputs=inputs)
    if suffix(path) in _KNOWN_EXTENSIONS.difference(kind.extensions, _MEANINGLESS_EXTENSIONS):
        raise ValueError(f"{path}: {kind.name} is not a {suffix(path)} file; end its name in {kind.extensions[0]}")
    if os.path.isfile(path):
        with open(path, "rb") as file:
            start = file.read(_BYTES_TO_RECOGNISE)
        if start and not re.match(kind.start, start):
            raise ValueError(f"{path}: this file is not {kind.name}, and would be lost; remove it, or name another")
