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
LARGER = "def f(a, b):\n    return a if a > b else b\n"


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


def test_signs_and_extremes_are_swapped():
    source = "def f(a, b):\n    a -= b\n    return min(a, b) * (a + b) - a.max()\n"
    assert {mutant.after for mutant in mutants(source)} == {
        "a += b",
        "return min(a, b) * (a + b) + a.max()",
        "return max(a, b) * (a + b) - a.max()",
        "return min(a, b) * (a - b) - a.max()",
        "return min(a, b) * (a + b) - a.min()",
    }


def run_on(folder, toy, check, explained=()):
    """Mutate the one function of a toy project. Give the exit status and all that is printed."""
    (folder / "proofs" / "targets").mkdir(parents=True, exist_ok=True)
    (folder / "toy.py").write_text(toy)
    (folder / "test_toy.py").write_text(f"import resource\nfrom toy import f\n\ndef test():\n    assert {check}\n")
    (folder / "proofs" / "targets" / "toy.toml").write_text(
        '[[target]]\nfile = "toy.py"\ntests = ["test_toy.py"]\n'
        f'equivalent = [{{ function = "f", mutants = {list(explained)}, reason = "A tie." }}]'
    )
    outcome = run_tool(folder)
    assert (folder / "toy.py").read_text() == toy
    return outcome


def run_tool(folder, *names):
    if not hasattr(os, "fork"):
        pytest.skip("the tool needs fork")
    script = (
        "import sys, pathlib, proofs.mutate as m; m.PRELOADED = ();"
        "sys.exit(m.main(sys.argv[2:], pathlib.Path(sys.argv[1])))"
    )
    command = [sys.executable, "-c", script, folder, *names]
    done = subprocess.run(command, cwd=mutate.ROOT, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_outside_trusted_code_a_survivor_is_only_reported(tmp_path):
    for name, text in {
        "exactann/__init__.py": "",
        "exactann/toy.py": LARGER,
        "tests/test_toy.py": "from exactann.toy import f\n\ndef test():\n    assert f(1, 2) == 2\n",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    status, out = run_tool(tmp_path, "toy")
    assert status == 0 and "+ return a if a >= b else b" in out and out.endswith("\n1 caught, 1 survived\n")


def test_a_survivor_fails_the_run_unless_it_is_explained(tmp_path):
    status, out = run_on(tmp_path, LARGER, "f(1, 2) == 2", ["a >= b"])  # a part of the line is not enough
    assert status == 1 and "+ return a if a >= b else b" in out and "no survivor in f is 'a >= b'" in out
    status, out = run_on(tmp_path, LARGER, "f(1, 2) == 2", ["return a if a >= b else b"])
    assert status == 0 and out.endswith("\n1 caught, 1 equivalent\n")


def test_an_endless_mutant_is_counted_apart(tmp_path):
    status, out = run_on(tmp_path, "def f():\n    while False:\n        pass\n", "f() is None")
    assert status == 0 and out.endswith("\n1 out of time\n")


def test_a_test_that_fails_under_the_limits_alone_catches_nothing(tmp_path):
    status, out = run_on(tmp_path, LARGER, "resource.getrlimit(resource.RLIMIT_DATA)[0] != 3 << 30")
    assert status == 1 and "fail with no mistake planted" in out
