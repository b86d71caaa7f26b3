"""Outputs whose format does not follow from their name. None may take the extension or the place of another kind."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from exactann.runtime.atomic import AnyPath, check_output, suffix

_BYTES_TO_RECOGNISE = 4096
_OTHER_EXTENSIONS = (".png", ".svg", ".pdf", ".parquet", ".xlsx", ".pkl", ".gz", ".bz2", ".xz", ".zip")
_MEANINGLESS_EXTENSIONS = (".bin", ".dat")


class Kind(NamedTuple):
    name: str
    extensions: tuple[str, ...]  # the usual one first
    start: bytes  # a pattern that the start of such a file matches


INDEX = Kind("a stored index", (".index",), rb"exactann index \d")
CERTIFICATE = Kind("a certificate", (".cert", ".json"), rb'exactann-certificate \d|\{"format":"exactann-certificate"')
PAGE = Kind("an HTML page", (".html", ".htm"), rb"(?i)\s*<(!doctype )?html")
RATIONALS = Kind("a list of exact points", (".txt", ".csv"), rb"[-0-9/,\n]+\Z")


def check_output_of(kind: Kind, path: AnyPath, inputs: Iterable[AnyPath | None]) -> None:
    """As `check_output`, for any name that is not another format's. Only a file of the same kind may be replaced."""
    check_output(path, inputs=inputs)
    if suffix(path) in _known_extensions().difference(kind.extensions, _MEANINGLESS_EXTENSIONS):
        raise ValueError(f"{path}: {kind.name} is not a {suffix(path)} file; end its name in {kind.extensions[0]}")
    if os.path.isfile(path):
        with open(path, "rb") as file:
            start = file.read(_BYTES_TO_RECOGNISE)
        if start and not re.match(kind.start, start):
            raise ValueError(f"{path}: this file is not {kind.name}, and would be lost; remove it, or name another")


def _known_extensions() -> set[str]:
    from exactann.files.read import POINT_FORMATS  # only now, so that help loads no NumPy
    from exactann.files.write import KNN_FORMATS

    ours = (extension for kind in (INDEX, CERTIFICATE, PAGE, RATIONALS) for extension in kind.extensions)
    return {*ours, *POINT_FORMATS, *KNN_FORMATS, *_OTHER_EXTENSIONS}
