"""Which source each module of the package was imported from, though an upgrade may since have replaced its file.

The package imports this first. From then on, the file of each of its modules is stamped just before Python reads it.
"""

import os
import sys

PACKAGE = __name__.partition(".")[0]

_ROOT = os.path.abspath(os.path.join(os.path.dirname(__file__), os.pardir, os.pardir))


def path_of(module: str) -> str:
    stem = os.path.join(_ROOT, *module.split("."))
    return os.path.join(stem, "__init__.py") if os.path.isdir(stem) else f"{stem}.py"


def is_as_imported(module: str) -> bool:
    """Whether the module's file is still the one that was imported. False for a module from outside the package."""
    stamp = _stamps.get(module)
    return stamp is not None and stamp == _stamp(module)


def _stamp(module: str) -> tuple[int, ...] | None:
    """Any write or replacement changes this, even one that keeps the size and the time of modification."""
    try:
        status = os.stat(path_of(module))
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class _Stamper:
    """A finder that finds nothing, and so leaves each import to Python's own."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name.startswith(f"{PACKAGE}."):
            _stamps.setdefault(name, _stamp(name))  # after a reload, other modules still hold the first code


_stamps = {module: _stamp(module) for module in (PACKAGE, __name__.rpartition(".")[0], __name__)}
sys.meta_path.insert(0, _Stamper())
