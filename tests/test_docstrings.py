"""Every public call says what it takes and what it gives, with an example that runs."""

import doctest
import importlib
import inspect
import pkgutil

import pytest

import exactann as ea
from exactann.search.index import Index

PUBLIC_MODULES = ["", ".predicates", ".testing", ".checker", ".plots", ".sklearn", ".lemmas"]
MODULES = [found.name for found in pkgutil.walk_packages(ea.__path__, "exactann.") if "__main__" not in found.name]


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


@pytest.mark.parametrize("name", MODULES)
def test_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert doctest.testmod(importlib.import_module(name), optionflags=doctest.ELLIPSIS).failed == 0
