"""The proved checkers, in CPU seconds on one core: of certificates beside the hand-written one, and of answers.

python -m benchmarks.proved                           builds some small certificates and answers, and checks them
python -m benchmarks.proved POINTS CERTIFICATE [K]    checks yours; with K, only the middle one of K shards

Python is given its points in memory. The program's time includes reading them, and parsing every record even for one
shard. So a small shard understates its speed.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from gmpy2 import mpq

import exactann as ea
from benchmarks.measure import DATA, table
from exactann.checker import verify
from exactann.checker.proved import AnswersJob, NearestQuestion, Share
from exactann.points.convert import as_points

PROGRAM = Path(__file__).parents[1] / "proofs" / "coq" / "_build" / "exactann-check"
CERTIFICATES = ["Points", "Sites checked", "File, MB", "By hand, s", "Extracted Python, s", "exactann-check, s"]
ANSWERS = ["Checker", "Points", "Queries", "Preparing, s", "In all, s", "A query, µs"]


def cpu_seconds(call):
    """Of this process and its children."""
    began = sum(os.times()[:4])
    call()
    return sum(os.times()[:4]) - began


def program_seconds(*arguments):
    return cpu_seconds(lambda: subprocess.run([PROGRAM, *arguments], check=True, stdout=subprocess.DEVNULL))


def written(folder, name, rows):
    Path(folder, name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return Path(folder, name)


def certificate_row(name, points, certificate, folder, shards=1):
    exact, part = as_points(points).rationals(), Share((shards + 1) // 2, shards)
    with mock.patch.dict(os.environ, PATH=""):
        by_hand = cpu_seconds(lambda: verify(exact, certificate, shard=part, workers=1))
        python = cpu_seconds(lambda: verify(exact, certificate, shard=part, workers=1, proved=True))
    cells = [f"{by_hand:.2f}", f"{python:.2f} ({python / by_hand:.1f}×)", "not built"]
    if PROGRAM.exists():
        program = program_seconds(written(folder, "points", exact), certificate, "--shard", f"{part.number}/{shards}")
        cells[-1] = f"{program:.2f} ({program / by_hand:.2f}×)"
    return name, f"{len(part.run(len(exact))):,}", f"{os.path.getsize(certificate) / 1e6:.1f}", *cells


def certificate_rows(folder):
    rng = np.random.default_rng(0)
    cases = {f"uniform {d}-D": rng.random((n, d)) for d, n in ((2, 3000), (3, 400), (4, 40))}
    if DATA.is_dir():
        cases["pla85900.txt, first 3,000"] = ea.read_points(DATA / "pla85900.txt")[:3000]
        cases["bun000.ply, first 500"] = ea.read_points(DATA / "bun000.ply")[:500]
    certificate = Path(folder, "proof.cert")
    for name, points in cases.items():
        ea.ClarksonIndex(points, "1/2").certificate().save(certificate)
        yield certificate_row(name, points, certificate, folder)


def answer_row(n, m, folder=None):
    """The 10 nearest of uniform doubles in 3-D. With a folder, the program checks them. One query times the rest."""
    rng = np.random.default_rng(0)
    points, queries = rng.random((n, 3)), rng.random((m, 3))
    found, exact, times = ea.knn(points, queries, 10)[1].tolist(), as_points(points).rationals(), []
    for count in (1, m):
        job = AnswersJob(exact, as_points(queries[:count]).rationals(), NearestQuestion(10, mpq(0)), found[:count])
        if folder:
            times.append(program_seconds(*job.arguments(lambda name, rows: written(folder, name, rows))))
        else:
            times.append(cpu_seconds(lambda job=job: job.check(Share(1, 1)) is None or sys.exit("an answer is wrong")))
    figures = f"{times[0]:.1f}", f"{times[1]:.1f}", f"{(times[1] - times[0]) / m * 1e6:.0f}"
    return "exactann-check" if folder else "Extracted Python", f"{n:,}", f"{m:,}", *figures


def main(points=None, certificate=None, shards=1):
    with tempfile.TemporaryDirectory() as folder:
        if points is not None:
            row = certificate_row(Path(points).name, ea.read_points(points), certificate, folder, int(shards))
            table(CERTIFICATES, [row])
            return
        table(CERTIFICATES, certificate_rows(folder))
        table(ANSWERS, [answer_row(10**5, 10**4), *([answer_row(10**6, 10**5, folder)] if PROGRAM.exists() else [])])


if __name__ == "__main__":
    main(*sys.argv[1:])
