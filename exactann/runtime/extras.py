"""Optional dependencies, imported on use and named when they are missing."""

import importlib
from types import ModuleType


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import `module`, or say which extra of exactann brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{purpose} needs {error.name or module}: install the extra exactann[{extra}] "
            f'(in a checkout, pip install ".[{extra}]")',
            name=error.name,
        ) from error
