"""The cache of machine code, in new processes, on a copy of `runtime/` with a small kernel beside it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import exactann

FILES = {
    "__init__.py": Path(exactann.__file__).read_text(),
    "__init__.pyi": "",
    "constants.py": "STEP = 1\n",
    "plain.py": "from exactann.runtime.jit import inline\n@inline\ndef double(x):\n    return 2 * x\n",
    "shape.py": (
        "from typing import NamedTuple\nfrom exactann.runtime.jit import compiled_methods, inline\n"
        "@compiled_methods\nclass Shape(NamedTuple):\n    side: int\n"
        "    @inline\n    def area(self):\n        return self.side * 100\n"
    ),
    "job.py": (
        "from exactann import (\n    constants,\n)\nfrom exactann.plain import double\n"
        "from exactann.runtime.jit import kernel\n"
        "@kernel\ndef job(shape):\n    return double(constants.STEP) + shape.area()\n"
    ),
}
PROGRAM = """
from exactann.job import job
from exactann.shape import Shape
print(job(Shape(1)), sum(job.compiled.stats.cache_hits.values()))
"""


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "exactann"
    shutil.copytree(
        Path(exactann.__file__).parent / "runtime", folder / "runtime", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name, source in FILES.items():
        (folder / name).write_text(source)
    return folder


def run(package, prelude="", **settings):
    """The kernel's result, and whether it came from the cache."""
    settings |= {"NUMBA_CACHE_DIR": str(package.parent / "cache"), "PYTHONPATH": str(package.parent)}
    command = [sys.executable, "-B", "-c", prelude + PROGRAM]
    done = subprocess.run(command, cwd=package.parent, env=os.environ | settings, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return tuple(map(int, done.stdout.split()))


def test_an_edit_to_any_file_that_is_merged_in_recompiles(package):
    assert [run(package), run(package)] == [(102, 0), (102, 1)]
    for name, old, new, result in [
        ("constants", "1", "3", 106),
        ("plain", "2", "4", 112),
        ("shape", "100", "200", 212),
    ]:
        path = package / f"{name}.py"
        path.write_text(path.read_text().replace(old, new))
        assert run(package) == (result, 0)


UPGRADE = """
import importlib, os, pathlib
def rewrite(name, old, new):
    path = pathlib.Path("exactann", name + ".py")
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
"""


@pytest.mark.parametrize(
    ("history", "live", "later"),
    [
        ("import exactann.job; rewrite('plain', '2', '4')", 102, 104),
        ("import exactann.constants; rewrite('constants', '1', '3')", 102, 106),  # before Numba is imported
        ("import exactann.shape; rewrite('shape', '100', '200'); rewrite('plain', '2', '4')", 104, 204),
        ("import exactann; rewrite('plain', '2', '4'); import exactann.job; rewrite('plain', '4', '2')", 104, 102),
        ("import exactann.job; rewrite('plain', '2', '4'); importlib.reload(exactann.plain)", 102, 104),
    ],
)
def test_an_upgrade_under_a_live_process_leaves_no_old_code_to_later_ones(package, history, live, later):
    assert run(package, UPGRADE + history) == (live, 0)
    assert run(package) == (later, 0)


def test_a_live_process_takes_no_code_from_the_next_release(package):
    compile_next = f"import subprocess, sys; subprocess.run([sys.executable, '-Bc', {PROGRAM!r}], capture_output=True)"
    assert run(package, f"{UPGRADE}import exactann.job; rewrite('plain', '2', '4'); {compile_next}") == (102, 0)
    assert run(package) == (104, 1)


def test_kernels_are_compiled_though_numba_is_told_not_to(package):
    own_function = "import atexit, numba; atexit.register(lambda: print(int(numba.njit(run := lambda: 0) is run)))"
    assert run(package, own_function, NUMBA_DISABLE_JIT="1") == (102, 0, 1)


def test_a_damaged_entry_is_replaced(package):
    run(package)
    [entry] = (package.parent / "cache").rglob("*.nb?")
    whole = entry.read_bytes()
    for damaged in (b"", whole[:-9], whole[:999] + bytes([whole[999] ^ 1]) + whole[1000:]):
        entry.write_bytes(damaged)
        assert run(package) == (102, 0)
    assert run(package) == (102, 1)


def test_a_full_disk_costs_only_the_cache(package):
    pytest.importorskip("resource")
    assert run(package, "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))") == (102, 0)
    assert [path for path in (package.parent / "cache").rglob("*") if path.is_file()] == []
