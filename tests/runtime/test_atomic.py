"""A process that is told to end while it writes a file leaves the old file, and no draft."""

import signal
import subprocess
import sys

import pytest

from exactann.runtime.atomic import check_output, replacing

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

PROGRAM = """
import os, signal, sys
from exactann.runtime.atomic import replacing
number = signal.Signals[sys.argv[2]]
signal.signal(number, {handler})
with replacing(sys.argv[1]) as file, replacing(sys.argv[1] + ".other"):
    file.write(b"new")
    {event}
"""


def run(folder, name, handler="signal.SIG_DFL", event="signal.raise_signal(number)"):
    """The exit status, and the files that are left."""
    (folder / "result").write_text("old")
    program = PROGRAM.format(handler=handler, event=event)
    status = subprocess.run([sys.executable, "-c", program, folder / "result", name]).returncode
    return status, {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_ends_the_process_and_leaves_no_draft(tmp_path, name):
    assert run(tmp_path, name) == (-signal.Signals[name], {"result": "old"})


@pytest.mark.parametrize("handler", ["signal.SIG_IGN", "lambda *_: None"])
def test_a_signal_that_the_program_ignores_or_handles_stops_nothing(tmp_path, handler):
    assert run(tmp_path, "SIGHUP", handler) == (0, {"result": "new", "result.other": ""})


def test_a_child_that_is_terminated_leaves_the_drafts_of_its_parent(tmp_path):
    event = "os.wait() if os.fork() else signal.raise_signal(number)"
    assert run(tmp_path, "SIGTERM", event=event) == (0, {"result": "new", "result.other": ""})


def test_the_handlers_are_put_back(tmp_path):
    before = signal.getsignal(signal.SIGTERM)
    with replacing(tmp_path / "result"):
        pass
    assert signal.getsignal(signal.SIGTERM) == before


def test_a_device_is_an_output_though_its_folder_cannot_be_written(monkeypatch):
    monkeypatch.delattr("pathlib.Path.touch")
    assert check_output("/dev/null") is None
