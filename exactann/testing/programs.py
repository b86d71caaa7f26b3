"""Cases as plain files, and programs in any language that read them.

A `Program` makes an executable look like a Python search: it writes the points and queries to files, runs the command
with no shell, and parses one line of indices for each query. `write_case` saves a case as a folder with its exact
answers, and `write_suite` saves many. `FORMAT` specifies those folders.
"""

import os
import re
import select
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from exactann.oracle.radius import audit_radius
from exactann.runtime.fpmode import standard_mode
from exactann.search.api import within
from exactann.testing.cases import Case, MetricSpace, with_radius
from exactann.testing.contracts import Garbage, tied_sets
from exactann.testing.sandbox import POLL, Crash, adopt_orphans, describe_exit, end_children

SUFFIXES = {"text": ".txt", "npy": ".npy", "fvecs": ".fvecs"}

CASE_FILE, SUITE_FILE, LIST_FILE = "case.txt", "README.txt", "cases.txt"
_FIRST_LINE = "exactann_case 1"

FORMAT = """\
Degenerate inputs for neighbour searches, with their exact answers. Written by `exactann cases`; format version 1.

cases.txt names one folder on each line. Text files are ASCII, with single spaces between values and a newline after
every line. Indices count from 0. A decimal stands for the nearest double, as strtod or Rust's parse gives it; in a
float32 case that double is also a float. Each folder holds:

case.txt       Lines of a name and its value: exactann_case (the version), family, format, dtype, n, m, d, k, radius,
               metric, and p and boxsize if they apply. boxsize has one value, or one for each axis.
points.txt     n lines of d coordinates. In other formats: points.npy, or points.fvecs (for each point, d as an int32
               and then d float32, little-endian).
queries.txt    m lines, in the same way.

The other files have one line for each query, which may be empty:

nearest.txt    The min(k, n) nearest points, in order of exact distance, and then of index.
distances.txt  Their distances, each rounded up to a double; inf if there is none so large.
ties.txt       The same points in sets at exactly equal distance, with " | " between the sets. The last set is whole,
               so it may pass rank k. An answer is right if no index repeats and, for every r, its r-th index is in the
               set that holds the r-th index of this line.
within.txt     The points at a distance of at most the radius, in order of index.
boundary.txt   Those of them at exactly the radius, which an open ball leaves out.

Under cosine and inner_product a case has no radius, and so no within.txt or boundary.txt.
"""

_PLACEHOLDER = re.compile(r"\{(points|queries|k|radius|n|m|d)\}")
_INDEX = re.compile(r"[-+]?[0-9]{1,20}")
_BYTES_PER_NEIGHBOUR = 400  # `%f` prints the largest double in 316 characters
_SPARE_BYTES = 1 << 16
_MOST_BYTES = 1 << 26
_SIZE_MAX = 2**64 - 1  # an unsigned −1, which is padding


def placeholders(command: Sequence[str]) -> set[str]:
    return {name for word in command for name in _PLACEHOLDER.findall(word)}


@dataclass(frozen=True)
class Program:
    """An executable, called as a search.

    Call it only in a `Sandbox`. That keeps the time limit, and a call ends all the children of the calling process.
    """

    command: Sequence[str]
    folder: Path  # for the input files
    form: str = "text"

    def __call__(self, points: np.ndarray, queries: np.ndarray, argument: float) -> Any:
        for path, array in zip(point_files(self.folder, self.form), (points, queries), strict=True):
            write_points(path, array)
        width = len(points) if "radius" in placeholders(self.command) else int(argument)
        limit = min(_MOST_BYTES, _SPARE_BYTES + _BYTES_PER_NEIGHBOUR * len(queries) * width)
        printed = _run(self.arguments(points, queries, argument), limit)
        return self._parse_answer(printed.decode(errors="replace"), len(queries))

    def arguments(self, points: np.ndarray, queries: np.ndarray, argument: float | None) -> list[str]:
        """The command with its placeholders filled. Other braces stay as they are."""
        values: dict[str, Any] = dict(zip(("points", "queries"), point_files(self.folder, self.form), strict=True))
        values |= {"k": argument, "radius": argument, "n": len(points), "m": len(queries), "d": points.shape[1]}
        return [_PLACEHOLDER.sub(lambda found: str(values[found[1]]), word) for word in self.command]

    def _parse_answer(self, text: str, m: int) -> Any:
        """Indices, or (distances, indices) if the words are INDEX:DISTANCE."""
        *lines, rest = [*text.split("\n", m), ""][: m + 1]
        if len(lines) < m or text.count("\n") < m - 1 or rest.strip():
            count = len(text.splitlines())
            raise Garbage(f"GARBAGE: expected one line for each query, {m} in all, and got {count}: {text[:80]!r}")
        has_distances = ":" in text
        indices: list[list[int]] = [[] for _ in lines]
        distances: list[list[float]] = [[] for _ in lines]
        for row, line in enumerate(lines):
            for found in re.finditer(r"[^\s,]+", line):
                index, _, distance = found[0].partition(":")
                try:
                    indices[row].append(_parse_index(index))
                    distances[row].append(float(distance) if has_distances else 0)
                except ValueError:
                    expected = "INDEX:DISTANCE" if has_distances else "an index"
                    raise Garbage(f"GARBAGE: on line {row + 1}, {found[0][:40]!r} is not {expected}") from None
        return (distances, indices) if has_distances else indices


def _parse_index(word: str) -> int:
    if not _INDEX.fullmatch(word) or not (abs(int(word)) < 2**63 or int(word) == _SIZE_MAX):
        raise ValueError(word)
    return -1 if int(word) == _SIZE_MAX else int(word)


def _run(command: list[str], limit: int) -> bytes:
    """What the program printed. It is over when it exits, even if a child of its own still holds the pipe."""
    adopt_orphans()
    printed = bytearray()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        while len(printed) <= limit:
            has_ended = process.poll() is not None
            if select.select([process.stdout], [], [], 0 if has_ended else POLL)[0]:
                if not (chunk := os.read(process.stdout.fileno(), 1 << 16)):
                    break
                printed += chunk
            elif has_ended:
                break
        else:
            process.kill()
    end_children()
    if len(printed) > limit:
        raise Garbage(f"GARBAGE: over {limit:,} bytes of output, more than any answer needs: {bytes(printed[:80])!r}")
    if process.returncode:
        raise Crash(f"CRASHED: {describe_exit(process.returncode)}")
    return bytes(printed)


def point_files(folder: Path, form: str) -> tuple[Path, Path]:
    return folder / f"points{SUFFIXES[form]}", folder / f"queries{SUFFIXES[form]}"


def write_points(path: Path, points: np.ndarray) -> None:
    """In the format that the suffix names. Text has the shortest decimals that give back the same doubles."""
    if path.suffix == ".npy":
        np.save(path, np.ascontiguousarray(points))
    elif path.suffix == ".fvecs":
        lengths = np.full((len(points), 1), points.shape[1], "<i4")
        np.hstack([lengths, points.astype("<f4").view("<i4")]).tofile(path)
    else:
        _write_rows(path, points.tolist())


def check_folder(folder: Path, marker: str) -> None:
    """Refuse a folder in which writing could replace someone's files: it must be new, empty, or hold our `marker`."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    first_line = (_FIRST_LINE if marker == CASE_FILE else FORMAT.splitlines()[0]).encode()
    if not (folder / marker).is_file() or not (folder / marker).read_bytes().startswith(first_line):
        raise ValueError(f"{folder}: it holds other files; name a new or an empty folder")


def write_suite(folder: Path, cases: Iterable[Case], space: MetricSpace, form: str) -> int:
    """Write each case with a radius beside its k, and return their number. The list of them comes last."""
    names: list[str] = []
    for number, case in enumerate(cases):
        if not names:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / SUITE_FILE).write_text(FORMAT)
            (folder / LIST_FILE).unlink(missing_ok=True)
        both = case if space.metric in ("cosine", "inner_product") else with_radius(case, number, space)
        names.append(f"{number:04}-{case.family}")
        write_case(folder / names[-1], both, space, form)
    _write_rows(folder / LIST_FILE, ([name] for name in names))
    return len(names)


@standard_mode
def write_case(folder: Path, case: Case, space: MetricSpace, form: str) -> None:
    """The inputs, with the answers for the case's k, its radius, or both. They replace any earlier case there."""
    folder.mkdir(parents=True, exist_ok=True)
    answers = _knn_answers(case, case.k, space) if case.k else {}
    if case.radius is not None:
        answers |= _radius_answers(case, space)
    (n, d), m = case.points.shape, len(case.queries)
    facts = {"family": case.family, "format": form, "dtype": case.points.dtype, "n": n, "m": m, "d": d}
    facts |= {"k": case.k, "radius": case.radius, "metric": space.metric} | space.options
    lines = [[name, *np.atleast_1d(value).tolist()] for name, value in facts.items() if value is not None]
    _write_rows(folder / CASE_FILE, [[_FIRST_LINE], *lines])
    for name in ("nearest", "distances", "ties", "within", "boundary"):
        if name in answers:
            _write_rows(folder / f"{name}.txt", answers[name])
        else:
            (folder / f"{name}.txt").unlink(missing_ok=True)
    for path, points in zip(point_files(folder, form), (case.points, case.queries), strict=True):
        write_points(path, points)


def read_case(folder: Path, space: MetricSpace) -> Case:
    """The inputs that `write_case` wrote for this space."""
    lines = (folder / CASE_FILE).read_text(errors="replace").splitlines()
    facts = {name: value for name, _, value in (line.partition(" ") for line in lines)}
    if lines[:1] != [_FIRST_LINE] or not {"family", "dtype"} <= set(facts) or facts.get("format") not in SUFFIXES:
        raise ValueError(f"{folder / CASE_FILE}: this is not a case in format version 1")
    if facts.get("metric") != space.metric or ("boxsize" in facts) != (space.boxsize is not None):
        raise ValueError(f"{folder / CASE_FILE}: this case is for another metric or box; give the ones that it names")
    points, queries = (_read_points(path, facts["dtype"]) for path in point_files(folder, facts["format"]))
    if points.shape[1] != queries.shape[1] or not (np.isfinite(points).all() and np.isfinite(queries).all()):
        raise ValueError(f"{folder}: the points and the queries must be finite, and have the same dimension")
    k = int(facts["k"]) if "k" in facts else None
    radius = float(facts["radius"]) if "radius" in facts else None
    return Case(facts["family"], points, queries, k, radius)


def _read_points(path: Path, dtype: str) -> np.ndarray:
    if path.suffix == ".npy":
        return np.load(path)
    if path.suffix == ".fvecs":
        words = np.fromfile(path, "<i4")
        return words.reshape(-1, 1 + words[0])[:, 1:].view("<f4")
    return np.loadtxt(path, dtype, ndmin=2)


def _knn_answers(case: Case, k: int, space: MetricSpace) -> dict[str, list]:
    rows: dict[str, list] = {"nearest": [], "distances": [], "ties": []}
    for sets in tied_sets(case.points, case.queries, k, space):
        members = [tied.members.tolist() for tied in sets]
        rows["nearest"].append([index for indices in members for index in indices][:k])
        rows["distances"].append([tied.distance for tied in sets for _ in tied.members][:k])
        rows["ties"].append([word for indices in members for word in ("|", *indices)][1:])
    return rows


def _radius_answers(case: Case, space: MetricSpace) -> dict[str, list]:
    """The closed balls, and their points on the sphere: those that are faults if the ball is audited as an open one."""
    points, queries = case.points, case.queries
    starts, indices, _ = within(points, queries, case.radius, workers=1, **space.options)
    balls = [np.sort(ball).tolist() for ball in np.split(indices, starts[1:-1])]
    boundary: list[list] = [[] for _ in balls]
    for fault in audit_radius(points, queries, case.radius, balls, closed=False, workers=1, **space.options).faults:
        boundary[fault.query].append(fault.returned)
    return {"within": balls, "boundary": boundary}


def _write_rows(path: Path, rows: Iterable[Iterable[Any]]) -> None:
    path.write_text("".join(" ".join(map(str, row)) + "\n" for row in rows), newline="\n")
