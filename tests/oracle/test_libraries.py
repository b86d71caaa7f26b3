import os

import numpy as np
import pytest

from benchmarks.libraries import trial
from benchmarks.peers import PEERS
from exactann.testing import Case
from exactann.testing.sandbox import Sandbox

SCIPY = PEERS[0]


def at_origin(points, k):
    return Case("given", np.array(points, float), np.zeros((1, 2)), k=k)


@pytest.mark.parametrize(("search", "verdict"), [(lambda *_: os._exit(1), "crashed"), (lambda *_: int("x"), "refused")])
def test_a_search_without_an_answer_is_counted(search, verdict):
    with Sandbox(search) as sandbox:
        assert trial(sandbox, SCIPY, at_origin([[1, 0]], 1)).verdicts == {verdict: 1}


@pytest.mark.parametrize(
    ("points", "answer", "verdict"),
    [
        ([[1, 0], [1, 2**-40]], [1], "last bit"),
        ([[1, 0], [1, 2**-15]], [1], "slight"),
        ([[1, 0], [2, 0]], [1], "gross"),
        ([[1e-200, 0], [2e-200, 0]], [1], "underflow"),
        ([[1, 0], [2, 0]], [0, 1, 0], "padding"),
        ([[1, 0], [2, 0]], [1, 0, 0], "gross"),
    ],
)
def test_errors_are_kept_apart(points, answer, verdict):
    case = at_origin(points, len(answer))
    assert trial(lambda *_: (np.ones((1, case.k)), [answer]), SCIPY, case).verdicts == {verdict: 1}


def test_distances_and_ties_are_counted_apart():
    case = at_origin([[2, 0], [0, 2]], 1)
    assert +trial(lambda *_: ([[2.0]], [[1]]), SCIPY, case).terms == {"right indices": 1, "tie to a higher index": 1}
    assert +trial(lambda *_: ([[4.0]], [[0]]), SCIPY, case).terms == {"right indices": 1, "wrong distance": 1}
