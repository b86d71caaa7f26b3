import os
import time
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.libraries import trial
from benchmarks.peers import PEERS, NoAnswer, Sandbox


def test_a_sandbox_outlives_a_crash_and_a_hang():
    sandbox = Sandbox()
    try:
        for function, argument, reason in [(os._exit, 1, "crashed"), (int, "x", "refused")]:
            with pytest.raises(NoAnswer, match=reason):
                sandbox.call(function, argument)
        assert sandbox.call(abs, -2) == 2
        sandbox.patience = 0.1
        with pytest.raises(NoAnswer, match="hung"):
            sandbox.call(time.sleep, 60)
    finally:
        sandbox.close()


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
    sandbox = SimpleNamespace(call=lambda *_: [answer])
    assert trial(sandbox, PEERS[0], np.array(points, float), np.zeros((1, 2)), len(answer))[0] == {verdict: 1}
