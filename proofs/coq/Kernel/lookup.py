"""Finds a function, class or constant of the package by name, so that no proof depends on the file that holds it."""

import functools
import importlib
import operator
import re
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[3] / "exactann"


class NotFound(Exception):
    """No module defines a name, or more than one does."""


@functools.cache
def _sources() -> dict[str, str]:
    """The text of each module, by the name that imports it."""
    paths = sorted(PACKAGE.rglob("*.py"))
    return {".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path.read_text() for path in paths}


def _modules_that_define(name: str) -> set[str]:
    definition = re.compile(rf"^(?:(?:def|class) {name}\b|(?:\w+, )*{name}(?:, \w+)*(?:: .+)? = )", re.MULTILINE)
    return {module for module, source in _sources().items() if name in source and definition.search(source)}


def find(name: str, beside: str | None = None) -> Any:
    """The object with a name such as `two_sum` or `Probe.to_box`.

    If several modules define the name, `beside` gives another name that only the wanted module defines with it.
    """
    outer = name.partition(".")[0]
    modules = _modules_that_define(outer)
    if beside:
        modules &= _modules_that_define(beside)
    wanted = f"`{outer}` beside `{beside}`" if beside else f"`{outer}`"
    if not modules:
        raise NotFound(f"no module of {PACKAGE.name} defines {wanted}")
    if len(modules) > 1:
        raise NotFound(f"{wanted} is ambiguous: {' and '.join(sorted(modules))} define it. Choose one with `beside`")
    try:
        return operator.attrgetter(name)(importlib.import_module(modules.pop()))
    except AttributeError as error:
        raise NotFound(f"cannot find `{name}`: {error}") from None
