"""Ctrl-C is a KeyboardInterrupt, whichever thread is working, and little more work is done after it."""

import itertools
import signal
import threading

import numba
import numpy as np
import pytest
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

import exactann as ea
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.runtime.fpmode import standard_mode
from exactann.runtime.jit import entry_point, inline, kernel
from exactann.runtime.threads import Stopped, checkpoint, share, stopping_when
from exactann.search import dispatch
from exactann.search.base import NearestRequest
from exactann.search.kdtree import searches, traverse
from exactann.search.kdtree.store import SiteStore


def interrupt():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


def test_a_signal_while_a_kernel_returns_arrays():
    @numba.njit(nogil=True)
    def wait(flags):
        flags[0] = 1
        while not flags.sum() > 1:
            flags[2:] = np.zeros(1)
        return np.zeros(1), np.zeros(1)

    def press(flags):
        while not flags[0]:
            pass
        interrupt()
        flags[1] = 1

    wait(np.ones(3))
    flags = np.zeros(3)
    thread = threading.Thread(target=press, args=[flags])
    thread.start()
    with pytest.raises(KeyboardInterrupt):
        standard_mode(wait)(flags)
    thread.join()


def test_a_piece_that_would_never_end_is_abandoned():
    helping, running = threading.Event(), threading.active_count()

    def task(first, last):
        if threading.current_thread() is threading.main_thread():
            helping.wait()
            return
        helping.set()
        interrupt()
        while True:
            checkpoint()

    with pytest.raises(KeyboardInterrupt):
        share(task, 64, 2, "")
    assert threading.active_count() == running


def test_a_failure_on_another_thread_reaches_the_caller():
    helping = threading.Event()

    def task(first, last):
        if threading.current_thread() is threading.main_thread():
            return helping.wait()
        helping.set()
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        share(task, 64, 2, "")


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_stops_a_long_search(monkeypatch, workers):
    search, calls, done = searches.answer_singly, itertools.count(), []

    def interrupted(*arguments):
        if next(calls) == 3:
            interrupt()
        progress = search(*arguments)
        done.append(progress[0] - arguments[-2])
        return progress

    monkeypatch.setattr(searches, "answer_singly", interrupted)
    rng = np.random.default_rng(0)
    with pytest.raises(KeyboardInterrupt):
        ea.KDTree(rng.random((200, 5))).query(rng.random((10**6, 5)), workers=workers)
    assert sum(done) < 10**6 / 2


def test_a_kernel_returns_before_costly_queries_add_up():
    rng = np.random.default_rng(0)
    sphere = rng.normal(size=(20_000, 5))
    sites = SiteStore(EUCLIDEAN.cloud(ea.Points(sphere / np.linalg.norm(sphere, axis=1, keepdims=True))))
    batch = dispatch.tree_search(sites, ea.Points(np.zeros((4000, 5)) + 1e-6), EUCLIDEAN)
    answer = ea.Answer(np.empty((4000, 1)), np.empty((4000, 1), np.intp))
    question, queries = batch._question(NearestRequest(1)), batch.queries
    done, *_ = searches.answer_singly(
        *batch.kernel_arguments(), question, queries.floats, queries.labels, answer, 0, 4000
    )
    assert 0 < done <= 2 * traverse.WORK_PER_CALL / sphere.size


def test_compiling_can_be_stopped_and_begun_again():
    @inline
    def part(x):
        return x + 1

    whole = kernel(lambda x: part(x))
    with pytest.raises(Stopped), stopping_when(lambda: True):
        whole(1)
    assert whole(1) == 2


def test_the_caller_is_asked_whether_to_stop_on_its_own_thread():
    askers = set()
    with stopping_when(lambda: askers.add(threading.current_thread())):
        assert kernel(lambda x: x + 1)(1) == 2
    assert askers == {threading.current_thread()}


def test_the_main_thread_never_holds_the_lock_of_the_compiler():
    """Only there can Ctrl-C strike between taking a lock and arranging to release it."""
    holders = []

    class Listener(event.Listener):
        def on_start(self, _):
            holders.append(threading.current_thread())

        on_end = on_start

    whole, other, part = kernel(lambda x: x + 1), kernel(lambda x: x + 2), inline(lambda x: x + 3)
    with event.install_listener("numba:compiler_lock", Listener()):
        assert (whole(1), entry_point(other, 1)(1), part(1)) == (2, 3, 4)
        assert holders and threading.main_thread() not in holders
        holders.clear()
        assert entry_point(whole, 1)(2) == 3
        assert not holders


def test_ctrl_c_while_compiling_stops_the_compiler_and_frees_its_lock():
    def pressed(): ...

    heard, running = threading.Event(), threading.active_count()

    @numba.extending.overload(pressed)
    def press():
        if not heard.is_set():
            interrupt()
            heard.wait()
        return lambda: 7

    def hear(*_):
        heard.set()
        raise KeyboardInterrupt

    whole = kernel(lambda: pressed())
    usual = signal.signal(signal.SIGINT, hear)
    try:
        with pytest.raises(KeyboardInterrupt):
            whole()
    finally:
        signal.signal(signal.SIGINT, usual)
    assert threading.active_count() == running
    assert not global_compiler_lock.is_locked() and not whole.compiled.signatures
    assert whole() == 7
