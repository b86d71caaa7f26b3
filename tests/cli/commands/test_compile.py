import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from exactann.cli.main import main

SURVEY = Path(__file__).parents[3] / "examples" / "survey.csv"


def run(*arguments, **settings):
    """What the command says on standard error, with the patience that users have."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("EXACTANN")}
    command = [sys.executable, "-m", "exactann", *map(str, arguments)]
    return subprocess.run(command, env=environment | settings, capture_output=True, text=True, check=True).stderr


@pytest.mark.parametrize("job", [["knn", "-k", "3"], ["knn", "--metric", "inner_product"], ["radius", "-r", "0.5"]])
def test_a_small_job_compiles_nothing(job, tmp_path):
    run(*job, SURVEY, NUMBA_CACHE_DIR=str(tmp_path))
    assert list(tmp_path.rglob("*.nb?")) == []


def test_large_jobs_compile_nothing_after_it(tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert run("compile", "search", "--dimension", "2", **cache) == "exactann: search is ready\n"  # in a pipe
    entries = set(tmp_path.rglob("*.nbc"))
    grid = np.indices((150, 150)).reshape(2, -1).T * 0.1
    np.savetxt(tmp_path / "grid.txt", grid)
    for job in (["knn", "-k", "5"], ["knn", "-k", "70", "-o", tmp_path / "out.npz"], ["radius", "-r", "0.1"]):
        run(*job, tmp_path / "grid.txt", **cache)
        assert set(tmp_path.rglob("*.nbc")) == entries


def test_every_part_runs():
    assert main(["compile", "scan", "audit", "predicates", "delaunay", "chan", "clarkson", "--dimension", "2"]) == 0


@pytest.mark.parametrize("metric", ["--metric great_circle", "--boxsize 1,2,3"])
def test_another_metric_runs(metric):
    assert main(["compile", "search", "--dimension", "2", *metric.split()]) == 0


def test_an_unknown_part_is_named(capsys):
    assert main(["compile", "everything"]) == 2
    assert "no part 'everything'" in capsys.readouterr().err
