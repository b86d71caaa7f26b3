"""How long the command takes to start: the README's example with an empty cache and again, and `--help`."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import seconds, table

EXAMPLE = ["knn", str(Path(__file__).parents[1] / "examples" / "survey.csv"), "-k", "3"]


def main():
    with tempfile.TemporaryDirectory() as cache:
        # Bytecode is kept, as it is after an install.
        settings = {"NUMBA_CACHE_DIR": cache, "PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}

        def run(*arguments):
            command = [sys.executable, "-m", "exactann", *arguments]
            return seconds(lambda: subprocess.run(command, env=os.environ | settings, capture_output=True, check=True))

        rows = [
            ("The README's example, first run", f"{run(*EXAMPLE):.1f}", "under 30"),
            ("The README's example, again", f"{min(run(*EXAMPLE) for _ in range(3)):.2f}", "under 2"),
            ("`exactann --help`", f"{min(run('--help') for _ in range(3)):.2f}", "under 0.5"),
        ]
    table(["Command", "Seconds", "Target"], rows)


if __name__ == "__main__":
    main()
