import os
import subprocess
import sys

import pytest

from proofs import mutate
from proofs.mutants import mutants

SOURCE = '''LIMIT = 2.0


def small(x: "é", y: int = 0) -> bool:
    """0 < 1."""
    require("é" and x, f"{1 < 2}")
    return x < y
'''


def test_each_mutant_changes_one_thing():
    found = [(mutant.function, mutant.after) for mutant in mutants(SOURCE)]
    assert [after for function, after in found if function == "<module>"] == ["LIMIT = (4.0)", "LIMIT = (1.0)"]
    assert [after for function, after in found if function == "small"] == [
        'def small(x: "é", y: int = 1) -> bool:',
        'def small(x: "é", y: int = (-1)) -> bool:',
        'require(True, f"{1 < 2}")',
        'require(True and x, f"{1 < 2}")',
        'require("é" and True, f"{1 < 2}")',
        "return x <= y",
        "return x >= y",
    ]
    assert all(m.source == SOURCE.replace(m.before, m.after) for m in mutants(SOURCE))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the tool needs fork")
def test_a_survivor_fails_the_run_unless_it_is_explained(tmp_path):
    (tmp_path / "proofs" / "targets").mkdir(parents=True)
    (tmp_path / "toy.py").write_text(toy := "def larger(a, b):\n    return a if a > b else b\n")
    (tmp_path / "test_toy.py").write_text("from toy import larger\n\ndef test():\n    assert larger(1, 2) == 2\n")
    target = '[[target]]\nfile = "toy.py"\ntests = ["test_toy.py"]\n'
    script = (
        "import sys, pathlib, proofs.mutate as m; m.PRELOADED = (); sys.exit(m.main([], pathlib.Path(sys.argv[1])))"
    )

    def run(*texts):
        explained = f'equivalent = [{{ function = "larger", mutants = {list(texts)}, reason = "A tie." }}]'
        (tmp_path / "proofs" / "targets" / "toy.toml").write_text(target + explained)
        environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        options = {"cwd": mutate.ROOT, "env": environment, "capture_output": True, "text": True}
        done = subprocess.run([sys.executable, "-c", script, tmp_path], **options)
        return done.returncode, done.stdout

    status, out = run("a <= b")
    assert status == 1 and "+ return a if a >= b else b" in out and "no survivor in larger has 'a <= b'" in out
    status, out = run("a >= b")
    assert status == 0 and "1 caught, 1 equivalent, 0 survived" in out
    assert (tmp_path / "toy.py").read_text() == toy


def test_every_explanation_names_a_mutant():
    for target in mutate.targets(mutate.ROOT):
        named = set().union(*map(target.explanations, target.mutants(mutate.ROOT)))
        assert named == {(entry.function, text) for entry in target.equivalent for text in entry.mutants}, target.file


def test_no_mutant_is_in_two_targets():
    seen = set()
    for target in mutate.targets(mutate.ROOT):
        functions = {(target.file, mutant.function) for mutant in target.mutants(mutate.ROOT)}
        assert not functions & seen
        seen |= functions
