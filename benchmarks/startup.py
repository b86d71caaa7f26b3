"""How long the command takes to start, with an empty cache and with a full one."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measure import seconds, table

EXAMPLE = ["knn", Path(__file__).parents[1] / "examples" / "survey.csv", "-k", "3"]


def main():
    with tempfile.TemporaryDirectory() as folder:
        cache = {"NUMBA_CACHE_DIR": folder}
        large = ["knn", Path(folder, "points.npy"), "-k", "3", "-o", Path(folder, "answer.npz")]
        np.save(large[1], np.random.default_rng(0).random((100_000, 3)))

        def run(*arguments):
            command = [sys.executable, "-m", "exactann", *arguments]
            return seconds(lambda: subprocess.run(command, env=os.environ | cache, capture_output=True, check=True))

        rows = [
            ("`exactann --help`", f"{min(run('--help') for _ in range(3)):.2f}"),
            ("The README's example, with an empty cache", f"{min(run(*EXAMPLE) for _ in range(3)):.2f}"),
            ("`knn` on 100,000 points, with an empty cache", f"{run(*large):.1f}"),
            ("The same again", f"{run(*large):.2f}"),
            ("`exactann compile`, after that", f"{run('compile'):.0f}"),
        ]
    table(["Command", "Seconds"], rows)


if __name__ == "__main__":
    main()
