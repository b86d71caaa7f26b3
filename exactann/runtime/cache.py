"""Machine code on disk. The cache only ever saves time: an entry that is stale, damaged or unwritable is passed over.

This module builds on private parts of Numba, and tests/runtime/test_cache.py holds them to what it assumes.
"""

import ast
import contextlib
import functools
import hashlib
import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from exactann.runtime.atomic import replacing

_PACKAGE = __name__.partition(".")[0]
_ROOT = Path(__file__).parents[2]


class KernelCache(FunctionCache):
    """Numba watches only the file that defines a kernel. This also watches every file whose code may be merged in."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _Entries(Path(self.cache_path), self._impl.filename_base)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(Exception):  # a full disk, or a class that cannot be pickled
            super().save_overload(signature, compiled)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        modules = frozenset({self._py_func.__module__, *_modules_of_types(signature)})
        source = _checksum(Path(self._py_func.__code__.co_filename).read_bytes())
        return super()._index_key(signature, codegen), source, numba.__version__, fingerprint(modules)


class _Entries:
    """A file for each key, which opens with its own checksum. With no index to share, processes cannot cross them."""

    def __init__(self, folder: Path, stem: str) -> None:
        self.folder, self.stem = folder, stem

    def load(self, key: Any) -> Any:
        try:
            checksum, _, contents = self._path(key).read_bytes().partition(b"\n")
        except OSError:
            return None
        return pickle.loads(contents) if checksum == _checksum(contents) else None

    def save(self, key: Any, entry: Any) -> None:
        contents = dumps(entry)
        with replacing(self._path(key)) as file:
            file.write(_checksum(contents) + b"\n" + contents)

    def _path(self, key: Any) -> Path:
        return self.folder / f"{self.stem}.{_checksum(repr(key).encode()).decode()}.nbc"


def _checksum(contents: bytes) -> bytes:
    return hashlib.sha256(contents).hexdigest()[:32].encode()


def _modules_of_types(kinds: Any) -> Iterator[str]:
    """Where the named tuples among some argument types are defined, since their methods become part of the kernel."""
    for kind in kinds:
        if hasattr(kind, "instance_class"):
            yield from (base.__module__ for base in kind.instance_class.__mro__)
        yield from _modules_of_types(getattr(kind, "types", ()))


@functools.cache
def fingerprint(modules: frozenset[str]) -> str:
    """A digest of the source of some modules, and of all that they import from the package, however indirectly."""
    digest = hashlib.sha256()
    found = sorted(modules)
    for module in found:
        source, imported = _read(module)
        digest.update(source)
        found += sorted(imported.difference(found))
    return digest.hexdigest()


@functools.cache
def _read(module: str) -> tuple[bytes, set[str]]:
    """A module's source, and the names in the package that it imports. A name that is no module has no source."""
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_bytes() if path.is_file() else b""
    names: set[str] = set()
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Import):
            names.update(alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom) and statement.module:
            names.add(statement.module)
            names.update(f"{statement.module}.{alias.name}" for alias in statement.names)
    return source, {name for name in names if name.startswith(f"{_PACKAGE}.")}
