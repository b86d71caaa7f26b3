"""Checks and cases under p-norms, in a box and on the globe."""

import shlex
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import exactann as ea
from exactann.cli.main import main
from exactann.testing import check_knn, check_radius
from tests.testing.searches import exact, exact_ball, failure, paste

FEW = {"examples": 2, "max_points": 30, "dimensions": 2}  # each other dimension is compiled apart
each_metric = pytest.mark.parametrize(
    "metric",
    [
        {"metric": "manhattan"},
        {"metric": "chebyshev"},
        {"metric": "minkowski", "p": 3},
        {"boxsize": 10},
        {"metric": "manhattan", "boxsize": [np.inf, 0.3]},
        {"metric": "great_circle"},
        {"metric": "haversine"},
    ],
    ids=str,
)


@each_metric
def test_the_exact_search_passes(metric):
    def balls(points, queries, radius):
        starts, indices, _ = ea.within(points, queries, radius, **metric)
        return np.split(indices, starts[1:-1])

    assert check_knn(lambda *case: ea.knn(*case, **metric), ties="index", **metric, **FEW) is None
    assert check_radius(balls, **metric, **FEW) is None


@each_metric
@pytest.mark.parametrize(("check", "search"), [(check_knn, exact), (check_radius, exact_ball)])
def test_a_euclidean_search_fails_with_a_test_that_keeps_the_metric(metric, check, search):
    with pytest.raises(AssertionError, match="FAILED"):
        paste(failure(check, search, **metric, **FEW), **{search.__name__: search})


def test_a_failure_in_a_box_is_repeated_in_that_box(tmp_path):
    program = [sys.executable, "-IS", "-c", "print(0)", "{points}", "{queries}"]
    assert main(["check", "-p", "1.5", "--boxsize", "0.3,inf", "-o", str(tmp_path), "--", *program]) == 1
    repeat = shlex.split((tmp_path / "command.txt").read_text())
    assert {"-p3/2", "--boxsize=0.3,inf"} <= set(repeat)
    assert main(repeat[1:]) == 1


def test_cases_in_a_box_hold_the_answers_of_brute_force(tmp_path):
    options = "--metric manhattan --boxsize 10 --dimensions 2 --examples 1 --max-points 20"
    assert main(["cases", "-o", str(tmp_path), *options.split()]) == 0
    exactly = np.frompyfunc(Fraction, 1, 1)
    for name in (tmp_path / "cases.txt").read_text().split():
        points, queries, nearest = (
            np.loadtxt(Path(tmp_path, name, f"{file}.txt"), ndmin=2) for file in ("points", "queries", "nearest")
        )
        gaps = abs(exactly(queries)[:, None] - exactly(points))
        order = np.argsort(np.minimum(gaps, 10 - gaps).sum(axis=2), axis=1, kind="stable")
        assert order[:, : nearest.shape[1]].tolist() == nearest.tolist()
