"""Every public call says what it takes and what it gives, with an example that runs."""

import doctest
import importlib
import inspect
from pathlib import Path

import pytest

import exactann as ea
from exactann.search.index import Index

PUBLIC_MODULES = ["", ".predicates", ".testing", ".checker", ".plots", ".sklearn", ".lemmas"]
PACKAGE = Path(ea.__file__).parent
WITH_EXAMPLES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


def public_calls():
    calls = {}
    for module in (importlib.import_module(f"exactann{name}") for name in PUBLIC_MODULES):
        for name in module.__all__:
            member = getattr(module, name)
            if inspect.isfunction(member):
                calls[f"{module.__name__}.{name}"] = member
            elif inspect.isclass(member) and issubclass(member, Index):
                calls[name] = member
                methods = inspect.getmembers(member, inspect.isfunction)
                calls |= {method.__qualname__: method for name, method in methods if not name.startswith("_")}
    return calls


@pytest.mark.parametrize(("name", "call"), public_calls().items(), ids=public_calls())
def test_a_public_call_is_documented(name, call):
    sections = ["Examples"]
    if set(inspect.signature(call).parameters) - {"self"}:
        sections.append("Parameters")
    if inspect.isfunction(call) and inspect.signature(call).return_annotation not in (None, "None"):
        sections.append("Returns")
    assert [section for section in sections if f"{section}\n---" not in inspect.getdoc(call)] == []


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = doctest.testmod(importlib.import_module(name), optionflags=doctest.ELLIPSIS)
    assert results.attempted > 0
    assert results.failed == 0
