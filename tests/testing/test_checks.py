"""Right searches pass a check, and its keywords choose the cases."""

import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import spatial

from exactann.testing import check_knn, check_radius
from tests.testing.searches import direct, direct_ball, exact, exact_ball, failure, kd_search, norm_expansion, unsorted


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.uint8])
def test_a_correct_search_passes_under_any_order_of_ties(dtype):
    rng = np.random.default_rng(0)

    def shuffled(points, queries, k):
        order = rng.permutation(len(points))
        return np.append(order, -1)[exact(points[order], queries, k)]

    examples = 8 if dtype is np.float64 else 3
    assert check_knn(shuffled, dtype=dtype, examples=examples, max_points=100) is None
    assert (
        check_radius(
            lambda *case: [row[::-1] for row in exact_ball(*case)], dtype=dtype, examples=examples, max_points=100
        )
        is None
    )


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_direct_evaluation_passes_with_its_tolerance(dtype):
    assert check_knn(direct, dtype=dtype, tolerance=dtype, examples=8) is None
    assert check_radius(direct_ball, dtype=dtype, tolerance=dtype, examples=8, max_points=100) is None


def test_a_kd_tree_that_prunes_rightly_passes():
    assert check_knn(kd_search, tolerance="float64", examples=4, max_points=200) is None


def test_an_approximate_search_passes_with_its_eps_alone():
    def search(points, queries, k):
        return spatial.KDTree(points).query(queries, k, eps=1)[1]

    assert check_knn(search, eps=1, tolerance="float64", families="uniform") is None
    assert "gross" in failure(check_knn, search, tolerance="float64", families="uniform")


def test_the_seed_fixes_the_failure():
    first, again, other = (failure(check_knn, norm_expansion, families="survey", seed=seed) for seed in (1, 1, 2))
    assert first == again != other


def test_only_the_chosen_dimensions_are_asked_and_the_search_may_spoil_its_input():
    def search(points, queries, k):
        seen.add(points.shape[1])
        answer = unsorted(points, queries, k)
        points[:] = 0
        return answer

    seen = set()
    assert "wrong order" in failure(check_knn, search, dimensions=3)
    assert seen == {3}


def test_only_the_strategy_needs_hypothesis(tmp_path):
    code = """
import sys
sys.modules["hypothesis"] = None
import exactann as ea, exactann.testing as t
t.check_knn(lambda *case: ea.knn(*case)[1], examples=1, dimensions=2, families="lattice")
t.point_sets()
"""
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert "point_sets needs hypothesis" in run.stderr
    assert "exactann[testing]" in run.stderr
    assert not os.listdir(tmp_path)
