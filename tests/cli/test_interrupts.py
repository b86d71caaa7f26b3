import os
import signal
import subprocess
import sys
import time

import pytest

from exactann.cli.commands import search as handlers
from exactann.cli.main import main


def disguised(_):
    try:
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(30)
    except KeyboardInterrupt:
        raise SystemError from None


def swallowed(_):
    class Finalized:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    Finalized()
    for _ in range(3000):
        time.sleep(0.01)
    print("went on")


@pytest.mark.parametrize("run", [disguised, swallowed])
def test_ctrl_c_is_status_130_whatever_becomes_of_it(capsys, monkeypatch, run):
    monkeypatch.setattr(handlers, "run_knn", run)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert (main(["knn", "plane.csv"]), *capsys.readouterr()) == (130, "", "exactann: interrupted\n")
    finally:
        signal.signal(signal.SIGINT, usual)


def test_ctrl_c_does_not_wait_for_the_compiler():
    program = """
import signal, sys, threading
from concurrent.futures import ThreadPoolExecutor
from numba import extending, njit
from exactann.cli import main
from exactann.cli.commands import search as handlers

def endless(): ...

@extending.overload(endless)
def compile_for_ever():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    threading.Event().wait()

def run(_):
    with ThreadPoolExecutor() as pool:
        pool.submit(njit(lambda: endless())).result()

signal.signal(signal.SIGINT, signal.default_int_handler)
handlers.run_knn = run
sys.exit(main.main())
"""
    done = subprocess.run([sys.executable, "-c", program, "knn", "a"], capture_output=True, text=True, timeout=100)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (130, "exactann: interrupted")
