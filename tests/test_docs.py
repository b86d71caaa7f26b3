"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

import exactann as ea
from exactann.cli.main import main
from exactann.cli.parsers import make_parser

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}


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
    targets = re.findall(r"\]\(([\w./-]+\.\w+)(?:#[\w-]*)?\)", PAGES[name].read_text())
    assert [target for target in targets if not (PAGES[name].parent / target).exists()] == []


def test_the_reference_is_whole():
    reference, readme = PAGES["reference.md"].read_text(), PAGES["README.md"].read_text()
    commands = [f"exactann {name} " for name in re.findall(r"(?m)^    ([a-z-]+)", make_parser().format_help())]
    assert len(commands) > 10
    assert [name for name in (*ea.__all__, *commands) if name not in reference] == []
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []
