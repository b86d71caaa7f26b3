"""How long the command takes to start, and how long ordinary calls wait for the compiler, with an empty cache."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from numba.core import event

import exactann as ea
from benchmarks.measure import seconds, table

EXAMPLE = ["knn", Path(__file__).parents[1] / "examples" / "survey.csv", "-k", "3"]


def ordinary_calls():
    """Twenty calls of mixed sizes, metrics and questions. Fourteen are on 100,000 points or vectors, or on 20,000."""
    rng = np.random.default_rng(0)
    cloud, plane, wide = rng.random((100_000, 3)), rng.random((100_000, 2)), rng.random((100, 64))
    vectors = rng.standard_normal((20_000, 128), np.float32)
    places = rng.uniform((-90, -180), (90, 180), (20_000, 2))
    small = rng.random((1000, 3))
    trees = []
    return {
        "k-NN among 1,000 points": lambda: ea.knn(small, k=5),
        "Manhattan k-NN among 100 points in 64-D": lambda: ea.knn(wide, k=3, p=1),
        "Five queries on the globe": lambda: ea.knn(places, places[:5] / 2, 3, metric="haversine"),
        "A tree of 100,000 points": lambda: trees.append(ea.KDTree(cloud)),
        "A batch of queries in it": lambda: trees[0].query(cloud / 2, 8),
        "Single queries in it": lambda: [trees[0].query(query, 8) for query in small],
        "A batch of balls in it": lambda: trees[0].query_ball_point(cloud / 2, 0.01),
        "Single balls in it": lambda: [trees[0].query_ball_point(query, 0.02) for query in small],
        "Its close pairs": lambda: trees[0].query_pairs(0.01, output_type="ndarray"),
        "Its counts of pairs": lambda: trees[0].count_neighbors(trees[0], [0.005, 0.01]),
        "Manhattan queries in it": lambda: trees[0].query(cloud[:10_000] / 2, 4, p=1),
        "An insertion in it": lambda: trees[0].insert(small),
        "k-NN among 100,000 points in the plane": lambda: ea.knn(plane, k=4),
        "Chebyshev balls among 500 points": lambda: ea.within(plane[:500], plane[:50], 0.05, p=np.inf),
        "Pairs of 500 points in a box": lambda: ea.KDTree(small[:500], boxsize=1).query_pairs(0.1),
        "Pairs of 100,000 points in a box": lambda: ea.KDTree(cloud, boxsize=1).query_pairs(0.01),
        "Cosine k-NN among 1,000 vectors": lambda: ea.knn(vectors[:1000], vectors[-10:], 5, metric="cosine"),
        "k-NN among 20,000 vectors": lambda: ea.knn(vectors, vectors[:2000], 10),
        "An audit of 100 queries": lambda: ea.audit(small, small[:100], np.arange(100)[:, None]),
        "An audit of 100,000 queries": lambda: ea.audit(cloud, cloud, np.arange(100_000)[:, None]),
    }


class Compiling(event.Listener):
    """The processor time of the threads that compile, which a busy machine does not lengthen."""

    seconds = depth = 0

    def on_start(self, _):
        self.seconds -= 0 if self.depth else time.thread_time()
        self.depth += 1

    def on_end(self, _):
        self.depth -= 1
        self.seconds += 0 if self.depth else time.thread_time()


def time_calls():
    def rows():
        in_all = np.zeros(2)
        for name, call in ordinary_calls().items():
            began = time.process_time()
            with event.install_listener("numba:compile", Compiling()) as compiling:
                call()
            spent = compiling.seconds, time.process_time() - began
            in_all += spent
            yield name, *(f"{x:.2f}" for x in spent)
        yield "All twenty", *(f"{x:.1f}" for x in in_all)

    table(["Call", "Seconds compiling", "Seconds in all"], rows())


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
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", "from benchmarks.startup import time_calls; time_calls()"]
        subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": folder}, check=True)


if __name__ == "__main__":
    main()
