import os

import numpy as np
import pytest

from exactann.checker import InvalidCertificate, claims
from exactann.cli.main import main
from tests.checker.cases import path_graph


def test_a_cluster_that_loses_a_worker_gives_the_same_verdict(checked, monkeypatch, tmp_path, capsys):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(claims, "SHARD_BYTES", 100)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        pids, counts = set(client.run(os.getpid).values()), []

        def lose_one(count):
            counts.append(count)
            if len(counts) == 3:
                holders = {address for addresses in client.who_has().values() for address in addresses}
                os.kill(client.run(os.getpid)[min(holders)], 9)

        claim = checked(*path_graph(300), scheduler=client, progress=lose_one)
        client.wait_for_workers(1)
        assert pids - set(client.run(os.getpid, on_error="ignore").values())
        assert sum(counts) == 300 and claim == checked(*path_graph(300), workers=1)
        with pytest.raises(InvalidCertificate, match="site 250: "):
            checked(*path_graph(300, [250, 290]), scheduler=client)
        np.save(tmp_path / "points.npy", np.arange(300)[:, None])
        assert (
            main(["verify", f"{tmp_path}/points.npy", f"{tmp_path}/p", "--scheduler", cluster.scheduler_address]) == 1
        )
        assert "site 250: " in capsys.readouterr().out
