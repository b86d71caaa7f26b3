"""Threads, processes and Dask give the same index and the same certificate, and stop when they are told to."""

import itertools
import multiprocessing
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from exactann.checker import verify
from exactann.clarkson.certify import certify_lists
from exactann.clarkson.delaunay_walk import DelaunayWalk
from exactann.clarkson.index import ClarksonIndex
from exactann.clarkson.lists import build
from exactann.cli.main import main
from exactann.runtime import executor
from exactann.runtime.executor import Executor, TooLong
from exactann.runtime.threads import checkpoint

POINTS = np.random.default_rng(0).integers(0, 30, (300, 2))  # with copies


def assert_same(index, other):
    assert all(np.array_equal(value, other._state()[name]) for name, value in index._state().items())
    assert index.certificate() == other.certificate()


@pytest.fixture(scope="module")
def alone():
    return ClarksonIndex(POINTS, "1/2", seed=5, workers=1)


def test_threads_build_the_same(alone, monkeypatch):
    monkeypatch.setattr(executor, "THREAD_SECONDS", 0.002)
    before = threading.active_count()
    assert_same(alone, ClarksonIndex(POINTS, "1/2", seed=5, workers=3))
    assert threading.active_count() == before


def test_processes_build_the_same(monkeypatch):
    points = np.eye(5, dtype=int)  # in 5-D, linear programs do the work
    alone = ClarksonIndex(points, 1, workers=1)
    monkeypatch.setattr(executor, "PROCESS_SECONDS", 0.01)
    assert_same(alone, ClarksonIndex(points, 1, workers=2))
    assert not multiprocessing.active_children()


SCRIPT = """
import multiprocessing, os
from exactann.checker import verify
from exactann.runtime.executor import Executor
Executor._measure_pace = lambda *_: 1.0
def processes():
    pids = list(Executor(2).map(lambda piece: [os.getpid()], range(8), "", holds_gil=True))
    print(len(pids) > 0 and os.getpid() not in pids, flush=True)
child = multiprocessing.get_context("fork").Process(target=processes, daemon=True)
child.start(), child.join(), processes()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_processes_suit_a_script_without_a_guard_and_a_daemon(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True, timeout=120)
    assert (done.stdout.split(), done.stderr) == (["False", "True"], "")


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_is_heard_in_the_middle_of_a_site(threads, alone, monkeypatch):
    """The first site, at the centre of a sphere in 4-D, would take minutes."""
    points = np.random.default_rng(1).normal(size=(200_000, 4))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    points[0] = 0
    alarm = threading.Timer(0.01, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    monkeypatch.setattr(Executor, "_measure_pace", lambda *_: 1.0)
    pauses = itertools.count()

    def pause():
        """Ctrl-C comes just after the first pause. If it is not heard, the build fails rather than run for hours."""
        number = next(pauses)
        if not number:
            alarm.start()
        assert number < 100
        checkpoint()

    monkeypatch.setattr("exactann.clarkson.containment.cutting_planes.checkpoint", pause)
    before = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        ClarksonIndex(points, "1/1000", workers=threads)
    alarm.join()
    assert threading.active_count() == before and next(pauses) < 100


class Napping:
    """A job whose sites take a known time on a clock of its own."""

    def __init__(self, seconds):
        self.seconds, self.now = seconds, 0.0

    def __call__(self, piece):
        for site in piece:
            for _ in range(100):
                checkpoint()
                self.now += self.seconds[site] / 100
            yield site

    def pace(self, max_seconds):
        return Executor(1, None, max_seconds).measure_pace(self, range(10_000), 10_000)


def test_the_estimate_comes_from_the_sites_themselves(monkeypatch):
    job = Napping([0.001, 0.003] * 5000)
    monkeypatch.setattr(time, "thread_time", lambda: job.now)
    assert job.pace(30) == pytest.approx(0.002, rel=0.2)
    with pytest.raises(TooLong, match=r"about (19|2\d) seconds on 1 core"):
        job.pace(10)
    job = Napping([1000.0] * 10_000)
    with pytest.raises(TooLong):
        job.pace(3600)
    assert job.now <= 20


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"threads_per_worker": 1, "processes": False, "protocol": "tcp", "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(n_workers=3, dashboard_address=None, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_cluster_builds_and_judges_the_same(alone, client, monkeypatch):
    monkeypatch.setattr(executor, "REMOTE_SECONDS", 0.01)
    assert_same(alone, ClarksonIndex(POINTS, "1/2", seed=5, scheduler=client))
    assert_same(DelaunayWalk(POINTS), DelaunayWalk(POINTS, scheduler=client.scheduler.address))
    lists = alone.lists
    assert certify_lists(POINTS, lists, "1/2", scheduler=client) == certify_lists(POINTS, lists, "1/2")
    lists[200] = []
    assert certify_lists(POINTS, lists, "1/2", scheduler=client) == certify_lists(POINTS, lists, "1/2")


def test_the_commands_take_a_scheduler(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("sites.npy", POINTS[:40])
    np.save("lists.npy", np.tile(np.arange(40), (40, 1)))
    build = "build sites.npy --method clarkson --eps 1 -o index --certificate"
    for command in (build, "certify sites.npy lists.npy --eps 1 -o"):
        before = client.cluster.scheduler.n_tasks
        assert main([*command.split(), "here"]) == 0
        assert main([*command.split(), "there", "--scheduler", client.scheduler.address]) == 0
        assert (tmp_path / "here").read_bytes() == (tmp_path / "there").read_bytes()
        assert client.cluster.scheduler.n_tasks > before
    assert main(["build", "sites.npy", "-o", "index", "--scheduler", client.scheduler.address]) == 2


def test_a_lost_worker_changes_nothing(alone, client, monkeypatch):
    """The worker that holds the job goes away with no warning, once the first piece has been written."""
    monkeypatch.setattr(executor, "REMOTE_SECONDS", 0.002)
    write, scheduler, lost = build._write, client.cluster.scheduler, []

    def write_and_lose_a_worker(*arguments):
        if not lost:
            lost.append(max(client.has_what().items(), key=lambda item: len(item[1]))[0])
            client.sync(scheduler.remove_worker, lost[0], stimulus_id="lost", expected=False)
        write(*arguments)

    monkeypatch.setattr(build, "_write", write_and_lose_a_worker)
    assert_same(alone, ClarksonIndex(POINTS, "1/2", seed=5, scheduler=client))
    assert lost[0] not in scheduler.workers


@pytest.mark.parametrize("method", ["reweight", "slices"])
def test_the_other_methods_certify_a_set_too_large_to_list_whole(method, tmp_path):
    points = POINTS[:130, :1] * 30 + POINTS[:130, 1:] if method == "reweight" else POINTS[:130]
    index = ClarksonIndex(points, 1, method=method, seed=3, workers=1)
    index.certificate().save(tmp_path / "p")
    assert verify(points, tmp_path / "p", workers=1).lists == index.lists
    assert np.mean([len(members) for members in index.lists]) < 65
    assert ClarksonIndex(points, 1, method=method, seed=3, workers=1).lists == index.lists
