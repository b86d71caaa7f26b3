"""Test runs of records: here, in fresh processes, or on Dask. Each way tests them all, and raises the first fault.

A worker process never imports the caller's script, and ends when its input does, so none outlives the call.
"""

import contextlib
import operator
import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from exactann.checker import format1, format2, rules
from exactann.checker.records import Header, InvalidCertificate, Limits, Point


class Shard(NamedTuple):
    start: int  # the site of the first record
    bodies: list[bytes]


class Outcome(NamedTuple):
    sites: int
    fault: str | None


class Checker:
    """All that it takes to test any shard of one certificate."""

    def __init__(self, points: list[Point], header: Header, limits: Limits) -> None:
        self.header, self.limits, self.space = header, limits, rules.Space(points, header)

    def check(self, shard: Shard) -> Outcome:
        for s, body in enumerate(shard.bodies, shard.start):
            try:
                if self.header.version == 1:
                    record = format1.record(s, body, self.header, self.limits, self.space.points)
                else:
                    record = format2.record(s, body, self.header, self.limits)
                rules.check(self.space, s, record)
            except InvalidCertificate as fault:
                return Outcome(len(shard.bodies), f"site {s}: {fault}")
        return Outcome(len(shard.bodies), None)


def process_count(workers: int) -> int:
    if operator.index(workers) == -1:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if workers < 1:
        raise ValueError(f"workers must be positive, or -1 for all cores; got {workers}")
    return workers


def in_processes(checker: Any, shards: Iterable[Any], count: int) -> Iterator[Any]:
    """`checker.check` of each shard. Each of `count` threads hands its shards to a process of its own."""
    prepared, own = pickle.dumps(checker), threading.local()
    started: list[subprocess.Popen[bytes]] = []

    def check(shard: Any) -> Any:
        try:
            if not hasattr(own, "process"):
                own.process = _start()
                started.append(own.process)
                own.process.stdin.write(prepared)
            pickle.dump(shard, own.process.stdin)
            own.process.stdin.flush()
            return pickle.load(own.process.stdout)
        except (EOFError, BrokenPipeError):
            raise ChildProcessError("a checking process died; fewer workers need less memory") from None

    pool = ThreadPoolExecutor(count)
    try:
        yield from _in_order(lambda shard: pool.submit(check, shard), shards, count)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for process in started:
            process.kill()
        pool.shutdown()
        for process in started:
            with contextlib.suppress(BrokenPipeError):
                process.communicate()


def _start() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        process_group=0,  # Ctrl-C is the caller's to handle
    )


def _serve() -> None:
    with contextlib.suppress(EOFError, BrokenPipeError):
        checker = pickle.load(sys.stdin.buffer)
        while True:
            pickle.dump(checker.check(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
            sys.stdout.buffer.flush()


def on_dask(checker: Checker, shards: Iterable[Shard], client: Any) -> Iterator[Outcome]:
    """The tasks carry their inputs, so Dask can redo those of a lost worker."""
    shared = client.submit(pickle.loads, pickle.dumps(checker), pure=False)
    slots = max(1, sum(client.nthreads().values()))
    return _in_order(lambda shard: client.submit(Checker.check, shared, shard, pure=False), shards, slots)


def _in_order(submit: Callable[[Shard], Any], shards: Iterable[Shard], slots: int) -> Iterator[Outcome]:
    """Keep a few shards waiting for each slot, and no more of the file than that."""
    waiting: deque[Any] = deque()
    for shard in shards:
        waiting.append(submit(shard))
        if len(waiting) > 4 * slots:
            yield waiting.popleft().result()
    for future in waiting:
        yield future.result()
