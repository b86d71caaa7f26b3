"""Whole jobs, each beside the fastest tool that a user would otherwise pick.

`python -m benchmarks.jobs` runs them all. With words after it, it runs those whose headings hold each word.
"""

import statistics
import sys

from threadpoolctl import threadpool_limits

from benchmarks.jobs import command, estimators, library
from benchmarks.jobs.job import timed
from benchmarks.measure import table

TABLES = {
    "Few dimensions": library.in_few_dimensions,
    "Many dimensions": library.in_many_dimensions,
    "Neighbour lists in a box": library.neighbour_lists,
    "One grid on the globe to another": library.regridding,
    "Estimators": estimators.neighbours,
    "Clustering": estimators.clustering,
    "The command": command.jobs,
}
_MARKS = {"SciPy": "S", "pykdtree": "p", "napf": "n", "NumPy": "N", "faiss": "f", "vesin": "v", "scikit-learn": "k"}


def print_crossed(title, results):
    columns = list(dict.fromkeys(result.job.column for result in results))
    rows = {result.job.row: dict.fromkeys(columns, "") for result in results}
    for job, peer, speed in results:
        rows[job.row][job.column] = f"{speed:.{2 if speed < 1 else 1}f} {_MARKS[peer]}"
    table([title, *columns], ([row, *cells.values()] for row, cells in rows.items()))


def summary(name, results):
    speeds = [result.speed for result in results]
    slower = sum(speed < 1 for speed in speeds)
    return name, len(speeds), f"{statistics.geometric_mean(speeds):.2f}×", f"{min(speeds):.2f}×", slower


def main(words=()):
    measured = {}
    for title, jobs in TABLES.items():
        with threadpool_limits(1):
            results = [timed(job) for job in jobs() if all(w in f"{title}: {job.row}: {job.column}" for w in words)]
        if results:
            print_crossed(title, results)
            measured[title] = results
    if not measured:
        sys.exit("no job has all of these words")
    measured["All"] = [result for results in measured.values() for result in results]
    table(["Jobs", "Number", "Geometric mean", "Least", "Under 1×"], (summary(*item) for item in measured.items()))
