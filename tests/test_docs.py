"""The manual's examples run, and its links, paths and names lead somewhere."""

import ast
import pkgutil
import re
import shlex
from pathlib import Path

import pytest

import exactann as ea
from exactann.cli.main import main
from exactann.cli.parsers import make_parser

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
SOURCES = [
    path
    for folder in ("exactann", "proofs", "benchmarks", "examples", "tests")
    for path in sorted((ROOT / folder).rglob("*"))
    if path.suffix in (".py", ".v", ".ml", ".toml", ".awk") and "_build" not in path.parts
]
BUILT = ("proofs/coq/_build/", "proofs/coq/Lemmas/Generated/")


def prose(path):
    return re.sub(r"^```.*?^```", "", path.read_text(), flags=re.MULTILINE | re.DOTALL)


def resolves(target, page):
    """Whether a link on this page leads to a file, and to one of its headings as GitHub names them."""
    name, _, anchor = target.partition("#")
    path = page.parent / name if name else page
    if not (path.is_file() and anchor):
        return path.is_file()
    headings = re.findall(r"(?m)^#+ (.*)", prose(path))
    return anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def exists(name):
    """Whether some file or folder of the project has a path that ends so."""
    return any(f"/{name.rstrip('/')}/" in f"/{path.relative_to(ROOT)}/" for path in SOURCES) or (ROOT / name).exists()


def can_import(name):
    try:
        pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        return False
    return True


def definitions(path):
    """The functions and classes of a file. A method is there by itself, and with its class."""
    nodes = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    methods = {f"{node.name}.{child.name}" for node in nodes for child in node.body if child in nodes}
    return methods | {node.name for node in nodes}


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[name].read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("name", [name for name in PAGES if blocks(name, "python")])
def test_python_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks(name, "python"):
        exec(compile(block, name, "exec"), names)


def test_the_readmes_first_command_prints_what_it_shows(capfd, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert main(shlex.split(blocks("README.md", "sh")[0].partition("bin/exactann")[2])) == 0
    assert capfd.readouterr().out.startswith(blocks("README.md", "csv")[0].removesuffix("...\n"))


@pytest.mark.parametrize("name", PAGES)
def test_links(name):
    targets = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(PAGES[name]))
    assert [target for target in targets if not resolves(target, PAGES[name])] == []


def test_the_source_names_only_pages_that_exist():
    targets = {target for path in SOURCES for target in re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", path.read_text())}
    assert targets and [target for target in targets if not resolves(target, PAGES["README.md"])] == []


@pytest.mark.parametrize("name", PAGES)
def test_paths_and_modules(name):
    text = prose(PAGES[name])
    files = re.findall(r"`([\w/]+(?:\.(?:py|v|ml|toml|awk)|/)|(?:proofs|tests|\.ci)/[\w/-]+)`", text)
    assert [file for file in files if not (exists(file) or file.startswith(BUILT))] == []
    dotted = re.findall(r"`(?:python -m )?((?:ea|exactann|proofs)(?:\.\w+)+)", text)
    assert [path for path in dotted if not can_import(re.sub(r"^ea\.", "exactann.", path))] == []
    assert set(re.findall(r"\bbenchmarks\.([a-z_]+)`", text)) <= {path.stem for path in ROOT.glob("benchmarks/*")}


def test_each_step_of_a_trail_names_what_its_file_defines():
    steps = re.findall(
        r"(?m)([^|\n]*)\| `([\w/]+\.py)` \|$", prose(PAGES["architecture.md"]).split("## How the rest")[0]
    )
    assert len(steps) > 30
    for names, file in steps:
        assert set(re.findall(r"`(.*?)`", names)) <= definitions(ROOT / "exactann" / file), file


def test_each_benchmark_has_its_section():
    modules = {path.stem for path in ROOT.glob("benchmarks/[a-z]*")} - {"measure", "peers"}
    assert [name for name in modules if f"`benchmarks.{name}`" not in PAGES["benchmarks.md"].read_text()] == []


def test_the_reference_is_whole():
    reference, readme = PAGES["reference.md"].read_text(), PAGES["README.md"].read_text()
    commands = [f"exactann {name} " for name in re.findall(r"(?m)^    ([a-z-]+)", make_parser().format_help())]
    assert len(commands) > 10
    assert [name for name in (*(f"`ea.{name}`" for name in ea.__all__), *commands) if name not in reference] == []
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []
