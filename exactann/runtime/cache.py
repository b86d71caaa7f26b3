"""Machine code on disk. The cache only ever saves time: an entry that is stale, damaged or unwritable is passed over.

An entry is filed under a digest of all the source that went into it. A process whose source has been replaced since it
was imported cannot compute that digest, so it neither reads nor writes the entry.
"""

import ast
import functools
import hashlib
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from exactann.runtime import sources
from exactann.runtime.atomic import replacing

_IMPORT = re.compile(rb"(?m)^(?:from [\w.]+ import (?:\([^)]*\)|.*)|import [\w.]+(?: as \w+)?(?= *(?:#|\r?$)))")


class Entries:
    """A file for each key, which opens with its own checksum. There is no shared index for processes to race on."""

    def __init__(self, folder: Path, stem: str) -> None:
        self.folder, self.stem = folder, stem

    def read(self, key: str) -> bytes | None:
        try:
            checksum, _, contents = self._path(key).read_bytes().partition(b"\n")
        except OSError:
            return None
        return contents if checksum == _checksum(contents) else None

    def write(self, key: str, contents: bytes) -> None:
        with replacing(self._path(key)) as file:
            file.write(_checksum(contents) + b"\n" + contents)

    def _path(self, key: str) -> Path:
        return self.folder / f"{self.stem}.{_checksum(key.encode()).decode()}.nbc"


def _checksum(contents: bytes) -> bytes:
    return hashlib.sha256(contents).hexdigest()[:32].encode()


def fingerprint(modules: Iterable[str]) -> str | None:
    """A digest of some imported modules, and of all that they import from the package, however indirectly.

    It is None if the source that any of them was imported from is not known.
    """
    digest = hashlib.sha256()
    found = sorted({module for module in modules if module.partition(".")[0] not in sys.stdlib_module_names})
    for module in found:
        try:
            source, names = _read(module)
        except (OSError, SyntaxError):  # an upgrade is under way
            return None
        if not sources.is_as_imported(module):  # asked after the read, so that it vouches for what was read
            _read.cache_clear()
            return None
        digest.update(source)
        found += sorted(name for name in names.difference(found) if name in sys.modules)
    return digest.hexdigest()


@functools.cache
def _read(module: str) -> tuple[bytes, set[str]]:
    """A module's source, and the names in the package that it imports. Some of those are modules."""
    source = Path(sources.path_of(module)).read_bytes()
    names: set[str] = set()
    for statement in ast.parse(b"\n".join(_IMPORT.findall(source))).body:  # parsing it all would slow every start
        if isinstance(statement, ast.Import):
            names.update(alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom) and statement.module:
            names.add(statement.module)
            names.update(f"{statement.module}.{alias.name}" for alias in statement.names)
    return source, {name for name in names if name.startswith(f"{sources.PACKAGE}.")}
