"""No process outlives a run, however the run ends, and no output fills the memory."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from exactann.testing import check_knn
from exactann.testing.contracts import Garbage
from exactann.testing.programs import Program
from exactann.testing.sandbox import Crash, Hang, Sandbox
from tests.testing.searches import exact, failure, paste

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt its descendants")

ONE = np.zeros((1, 1))

# Leaves a grandchild in a session of its own, which holds the standard output open, and writes down both ids.
DAEMON = """
import os, sys, time
ready, done = os.pipe()
if not os.fork():
    os.setsid()
    if not (daemon := os.fork()):
        time.sleep(60)
    else:
        open(sys.argv[1] + ".new", "w").write(f"{os.getppid()} {daemon}")
        os.rename(sys.argv[1] + ".new", sys.argv[1])
    os._exit(0)
os.wait()
print(0, flush=True)
time.sleep(float(sys.argv[2]))
"""


def python(code, *arguments):
    return [sys.executable, "-IS", "-c", code, *map(str, arguments)]


def alive(ids):
    return [pid for pid in ids.read_text().split() if Path("/proc", pid).exists()]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_sandbox_keeps_state_and_recovers_from_a_crash_a_hang_and_an_exception():
    calls = []

    def counted(action):
        calls.append(action)
        exec(action)
        return len(calls)

    with Sandbox(counted) as sandbox:
        assert [sandbox("pass"), sandbox("pass")] == [1, 2]
        with pytest.raises(ZeroDivisionError):
            sandbox("1 / 0")
        with pytest.raises(Crash, match=r"signal 6[\s\S]*last words"):
            sandbox("print('last words'); os.abort()")
        with pytest.raises(Crash, match="exit status 3"):
            sandbox("os._exit(3)")
        assert sandbox("pass") == 1
        sandbox.timeout = 0.2
        with pytest.raises(Hang) as caught:
            sandbox("while True: print('\\x1b' * 1000)")
    assert calls == []
    [note] = caught.value.__notes__
    assert len(note) < 5000
    assert "\x1b" not in note


def test_an_isolated_crash_is_shrunk_and_printed_as_a_test_that_survives_it():
    def search(points, queries, k):
        return exact(points, queries, k) if len(points) < 3 else os.abort()

    message = failure(check_knn, search, isolate=True, families="lattice", dimensions=1)
    assert "points = np.array([[0.0], [0.0], [0.0]]" in message
    with pytest.raises(AssertionError, match="CRASHED"):
        paste(message, search=search)


def test_a_daemon_ends_with_the_program_that_started_it(tmp_path):
    with Sandbox(Program(python(DAEMON, tmp_path / "ids", 0), tmp_path), timeout=50) as sandbox:
        assert sandbox(ONE, ONE, 1) == [[0]]
        assert alive(tmp_path / "ids") == []


def test_a_daemon_ends_with_a_hang(tmp_path):
    with Sandbox(Program(python(DAEMON, tmp_path / "ids", 60), tmp_path), timeout=3) as sandbox:
        with pytest.raises(Hang):
            sandbox(ONE, ONE, 1)
        assert alive(tmp_path / "ids") == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda ending: ending.name)
def test_a_daemon_ends_with_the_command(ending, tmp_path):
    ids = tmp_path / "ids"
    command = [sys.executable, "-m", "exactann", "check", "--timeout", "60", "--", *python(DAEMON, ids, 60)]
    with subprocess.Popen(
        command,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_until(ids.exists)
        assert len(alive(ids)) == 2
        process.send_signal(ending)
    if ending == signal.SIGINT:
        assert (process.returncode, alive(ids), os.listdir(tmp_path)) == (130, [], ["ids"])
    wait_until(lambda: not alive(ids))


def test_a_flood_of_output_is_cut_short(tmp_path):
    flood = Program(python("while True: print('1 ' * 1000)"), tmp_path)
    with Sandbox(flood, timeout=50) as sandbox, pytest.raises(Garbage, match="over 65,936 bytes"):
        sandbox(ONE, ONE, 1)
