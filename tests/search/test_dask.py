import os
import socket

import numpy as np
import pytest

import exactann as ea
from exactann.cli.main import main
from exactann.search import dask as cluster
from tests.search.truth import METRICS, assert_answer, sample

distributed = pytest.importorskip("distributed")
da = pytest.importorskip("dask.array")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "worker_dashboard_address": None}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}  # its plain HTTP server starts regardless
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, scheduler_kwargs=scheduler, **options) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


def assert_same(a, b):
    assert (a[0].tobytes(), a[1].tolist()) == (b[0].tobytes(), b[1].tolist())


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("family", ["float32", "int8 ties", "duplicates", "last bits", "decimals", "huge", "int64"])
def test_shards_give_the_same_answer(metric, family):
    points, queries = sample(family, 40, 5, 4)
    answer = ea.knn(da.from_array(points, chunks=((2, 0, 17, 21), 3)), queries, 6, metric=metric)
    assert_answer(answer, points, queries, 6, metric)
    assert_same(answer, ea.knn(points, queries, 6, metric=metric))


@pytest.mark.parametrize("metric", METRICS)
def test_near_ties_that_round_to_one_double_are_ranked_across_shards(metric):
    sign = -1 if metric == "inner_product" else 1
    points = np.array([[1.0, sign * 2.0**-exponent] for exponent in range(70, 100)])
    queries = [[0, -1]] if metric == "cosine" else [[2.0, 0.0 if sign > 0 else 1.0]]
    values, indices = ea.knn(da.from_array(points, chunks=(2, 2)), queries, 3, metric=metric)
    assert indices.tolist() == [[29, 28, 27]] and len(set(values[0])) == 1


@pytest.mark.parametrize("k", [2, 14])
@pytest.mark.parametrize("metric", METRICS)
def test_lazy_queries_and_no_queries(metric, k):
    points = sample("duplicates", 12, 2, 3)[0]
    lazy = da.from_array(points, chunks=(5, 3))
    assert_answer(ea.knn(lazy, k=k, metric=metric), points, None, k, metric)
    assert_answer(ea.knn(points, lazy, k, metric=metric), points, points, k, metric)


def test_unknown_chunk_sizes_and_empty_inputs():
    points, queries = sample("float64", 30, 3, 2)
    lazy = da.from_array(points, chunks=(7, 2))
    assert_same(ea.knn(lazy[lazy[:, 0] > 0], queries, 2), ea.knn(points[points[:, 0] > 0], queries, 2))
    assert_same(ea.knn(lazy[:0], queries, 2), ea.knn(points[:0], queries, 2))
    assert_same(ea.knn(lazy, queries[:0], 2), ea.knn(points, queries[:0], 2))


def test_a_complaint_counts_rows_across_shards():
    points = np.ones((20, 2))
    points[13] = 0
    with pytest.raises(ValueError, match="points, row 13: a zero vector"):
        ea.knn(da.from_array(points, chunks=(5, 2)), points[:1], metric="cosine")
    points[17] = np.nan
    with pytest.raises(ValueError, match="queries, row 17: nan is not finite"):
        ea.knn(points[:3], da.from_array(points, chunks=(5, 2)))
    with pytest.raises(ValueError, match="must have 2 coordinates"):
        ea.knn(points[:3], da.ones((4, 3)))
    with pytest.raises(ValueError, match="scheduler must be an address"):
        ea.knn(points[:3], scheduler="")
    with pytest.raises(ValueError, match="no address of a Dask scheduler"):
        ea.knn(points[:3], scheduler="tcp://127.0.0.1:x")


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("family", ["tenths", "decimals"])
def test_on_a_cluster(client, metric, family, monkeypatch):
    monkeypatch.setattr(cluster, "_SHARD_VALUES", 1000)
    points, queries = sample(family, 150, 8, 20)
    for asked in (queries, None):
        assert_same(ea.knn(points, asked, 4, metric=metric, scheduler=client), ea.knn(points, asked, 4, metric=metric))


def test_the_command_writes_the_same_bytes(client, tmp_path):
    table = tmp_path / "points.csv"
    table.write_text("x,y\n" + "".join(f"{i % 7}.1,0.{i % 5}\n" for i in range(60)))
    here, there = tmp_path / "here.csv", tmp_path / "there.csv"
    before = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
    assert main(["knn", str(table), "-k", "5", "-o", str(here)]) == 0
    assert main(["knn", str(table), "-k", "5", "-o", str(there), "--scheduler", client.scheduler.address]) == 0
    assert here.read_bytes() == there.read_bytes()
    assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > before


def test_a_worker_is_lost_midway(client, tmp_path):
    points, queries = sample("int8 ties", 800, 20, 20)
    flag, tester = tmp_path / "lost", os.getpid()

    def fatal_once(block, block_id=None):
        if block_id == (5, 0) and os.getpid() != tester and not flag.exists():
            flag.touch()
            os._exit(1)
        return block

    lazy = da.from_array(points, chunks=(100, 20)).map_blocks(fatal_once, meta=points[:0])
    assert_same(ea.knn(lazy, queries, 10, scheduler=client), ea.knn(points, queries, 10))
    assert flag.exists()


def test_an_unreachable_scheduler_is_bad_input(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("exactann.runtime.executor.CONNECT_SECONDS", 0.5)
    np.save(tmp_path / "points.npy", np.eye(3))
    with socket.socket() as closed:  # bound, so that the port is ours, but not listening
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert main(["knn", str(tmp_path / "points.npy"), "--scheduler", address]) == 2
    _, line = capsys.readouterr().err.splitlines()  # the first says what was read
    assert f"{address}: no Dask scheduler answers" in line


def test_a_mask_is_not_lost():
    masked = da.from_array(np.ma.masked_equal([[0.0, 0], [1, -99], [2, 2]], -99), chunks=(1, 2))
    for call in (ea.knn, ea.KDTree, lambda x: ea.within(np.eye(2), x, 1), lambda x: ea.knn(np.eye(2), x)):
        with pytest.raises(ValueError, match="row 1: a value is masked"):
            call(masked)


@pytest.mark.parametrize("ask_others", [False, True])
def test_zeros_are_skipped_with_their_indices_kept(ask_others):
    points = np.array([[0, 0], [1, 0], [0, 0], [1, 1], [0, 0], [0, 0], [2, 0]])
    queries = points[[0, 3]] if ask_others else None
    answer = ea.knn(points, queries, 3, metric="cosine", skip_zeros=True)
    nobody = [7, 7, 7]
    expected = [nobody, [3, 1, 6]] if ask_others else [nobody, [6, 3, 7], nobody, [1, 6, 7], nobody, nobody, [1, 3, 7]]
    assert answer.indices.tolist() == expected
    assert_same(ea.knn(da.from_array(points, chunks=2), queries, 3, metric="cosine", skip_zeros=True), answer)
