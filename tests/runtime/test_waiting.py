"""When a job waits for the compiler, and what its user is told meanwhile."""

import gc
import io
import math
import os
import subprocess
import sys
import threading
import types
from collections import defaultdict

import pytest

from exactann.runtime import deferred, jit, numba_internals, progress
from exactann.runtime.jit import compiled_or_plain, kernel
from exactann.runtime.threads import share


@pytest.fixture(autouse=True)
def _users_patience(monkeypatch):
    monkeypatch.setattr(jit, "SECONDS", 1.5)
    monkeypatch.setattr(jit, "_spent", defaultdict(float))


def new_kernel():
    """With no cache on disk."""
    return numba_internals.compiled_function(lambda: 1, {})


def route(function, seconds):
    return compiled_or_plain("job", seconds, lambda: function() and "compiled", lambda: "plain")


def test_short_jobs_compile_only_once_they_add_up():
    function = new_kernel()
    assert [route(function, 0.4) for _ in range(6)] == ["plain"] * 4 + ["compiled"] * 2
    assert gc.isenabled()


def test_a_short_job_after_a_long_one_takes_the_kernels_that_exist_and_waits_for_no_other():
    first, second = new_kernel(), new_kernel()
    assert route(first, 2) == "compiled"
    assert [route(first, 1e-6), route(second, 1e-6)] == ["compiled", "plain"]
    assert not second.signatures


def test_jobs_that_find_their_kernels_do_not_keep_the_others_slow():
    first, second = new_kernel(), new_kernel()
    first()
    assert [(route(first, 1), route(second, 1))[1] for _ in range(3)] == ["plain", "plain", "compiled"]


def from_the_cache():
    return len(kernel(jit.any_axes)(1))


def test_a_short_job_loads_from_the_cache_unless_it_is_tiny():
    from_the_cache()
    assert [route(from_the_cache, seconds) for seconds in (0.001, 0.1)] == ["plain", "compiled"]


def test_a_short_job_needs_more_work_to_repay_importing_numba(monkeypatch):
    monkeypatch.delitem(sys.modules, "numba")
    assert [route(lambda: True, 0.07) for _ in range(4)] == ["plain", "plain", "compiled", "compiled"]


def test_another_thread_of_a_short_job_does_not_compile():
    function, has_tried = new_kernel(), threading.Event()

    def task(start, stop):
        if threading.current_thread() is threading.main_thread():
            return has_tried.wait(60)
        try:
            return function()
        finally:
            has_tried.set()

    assert route(lambda: share(task, 2, 2, "", least=1), 1) == "plain"
    assert not function.signatures


@pytest.fixture
def pause(monkeypatch):
    """Compile some kernels, by a clock that gains 0.3 s whenever it is read."""
    ticks = iter(range(10**9))
    monkeypatch.setattr(progress, "time", types.SimpleNamespace(monotonic=lambda: 0.3 * next(ticks)))
    monkeypatch.setattr(progress, "_last_noted", -math.inf)
    monkeypatch.setattr(deferred, "_SECONDS_BETWEEN_CHECKPOINTS", 1e-4)
    return lambda: [new_kernel()() for _ in range(6)]


def written_to(ends, pause, monkeypatch):
    with open(ends[0], "rb", buffering=0) as reader, open(ends[1], "w") as stream:
        monkeypatch.setattr(sys, "stderr", stream)
        pause()
        print("end", file=stream, flush=True)
        return list(iter(lambda: reader.readline().decode().strip(), "end"))


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_a_long_pause_is_one_line_on_a_terminal(pause, monkeypatch):
    assert written_to(os.openpty(), pause, monkeypatch) == [progress._COMPILING]


def test_and_none_in_a_pipe(pause, monkeypatch):
    assert written_to(os.pipe(), pause, monkeypatch) == []


@pytest.fixture
def notebook(monkeypatch):
    """Jupyter's kernel replaces standard error by a stream that is no terminal."""

    def begin():
        monkeypatch.setitem(sys.modules, "ipykernel", types.ModuleType("ipykernel"))
        monkeypatch.setattr(sys, "stderr", io.StringIO())
        return sys.stderr

    return begin


def test_each_long_pause_is_one_line_in_a_notebook(pause, notebook):
    stream = notebook()
    for count in (1, 2):
        pause()
        assert stream.getvalue().splitlines() == [progress._COMPILING] * count
        for _ in range(5):
            progress.time.monotonic()


def test_a_short_pause_and_a_load_from_the_cache_are_silent(pause, notebook):
    from_the_cache()
    stream = notebook()
    progress._last_noted = -math.inf
    for _ in range(3):
        progress.note_compiling()
    for _ in range(6):
        from_the_cache()
    assert stream.getvalue() == ""


def test_a_process_with_no_standard_error_compiles(pause, monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    assert pause() == [1] * 6


def test_a_small_job_does_not_import_numba(tmp_path):
    (tmp_path / "points.csv").write_text("x,y\n0,0\n0.5,1\n3,4\n")
    program = (
        "import sys, exactann as ea; from exactann.cli.main import main\n"
        "main(['knn', 'points.csv']); main(['radius', 'points.csv', '-r', '2'])\n"
        "tree = ea.KDTree([[0.0, 0], [3, 4]]); tree.query([1.0, 1]); tree.query_ball_point([1.0, 1], 2)\n"
        "ea.audit(tree, [[1.0, 1]], [0]); sys.exit('numba' in sys.modules)"
    )
    defaults = {name: value for name, value in os.environ.items() if not name.startswith("EXACTANN_")}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=defaults, check=True, capture_output=True)
