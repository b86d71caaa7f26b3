"""Results come in order and never pile up, whoever works on the pieces, and closing a job stops it."""

import threading

import pytest

from exactann.runtime import executor
from exactann.runtime.executor import Executor, TooLong
from exactann.runtime.threads import checkpoint, on_threads, share


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("total", [0, 1, 3, 4, 1000])
def test_pieces_partition_the_range_in_order(threads, total):
    assert [i for piece in share(range, total, threads, "", least=3) for i in piece] == list(range(total))


@pytest.mark.parametrize("workers", [1, 3])
def test_a_job_gives_its_results_in_order(workers, monkeypatch):
    monkeypatch.setattr(executor, "THREAD_SECONDS", 0)
    for items in ([], range(500)):
        assert list(Executor(workers).map(lambda piece: (-x for x in piece), items, "")) == [-x for x in items]


def test_few_results_wait_for_a_slow_reader():
    begun, others_have_worked = [], threading.Semaphore(0)

    def task(start, stop):
        begun.append(start)
        others_have_worked.release()
        return start

    results = on_threads(task, 10**30, 3, "", least=1, most_waiting=4)
    assert next(results) == 0
    for _ in range(5):
        assert others_have_worked.acquire(timeout=60)
    threading.Event().wait(0.1)  # time for the threads to run on, if nothing held them
    assert 5 <= len(begun) <= 1 + 4 + 2
    results.close()


def test_closing_a_job_ends_the_pieces_that_are_under_way():
    before, caller, helping = threading.active_count(), threading.current_thread(), threading.Event()

    def task(start, stop):
        while start and threading.current_thread() is not caller:
            helping.set()
            checkpoint()
        if threading.current_thread() is caller:
            helping.wait()
        return start

    results = on_threads(task, 100, 2, "", least=1, most_waiting=4)
    assert next(results) == 0
    results.close()
    assert threading.active_count() == before


def test_counted_work_is_shared_among_the_workers_before_it_is_refused():
    Executor(4, None, 50).check_time_limit(200)
    with pytest.raises(TooLong, match="about 5 minutes on 4 cores, which is past the limit of 50 seconds"):
        Executor(4, None, 50).check_time_limit(1200)
