"""An executable as a search: files in, and one line of indices for each query out. No shell is involved."""

import os
import re
import select
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from exactann.testing.contracts import Garbage
from exactann.testing.folders import point_files, write_points
from exactann.testing.sandbox import POLL, Crash, adopt_orphans, end_children, ending

_PLACEHOLDER = re.compile(r"\{(points|queries|k|radius|n|m|d)\}")
_INDEX = re.compile(r"[-+]?[0-9]{1,20}")
_BYTES_PER_NEIGHBOUR = 400  # `%f` spells the largest double in 316
_SPARE_BYTES = 1 << 16
_MOST_BYTES = 1 << 26
_SIZE_MAX = 2**64 - 1  # an unsigned −1, which is padding


def placeholders(command: Sequence[str]) -> set[str]:
    return {name for word in command for name in _PLACEHOLDER.findall(word)}


@dataclass(frozen=True)
class Program:
    """Call it only in a `Sandbox`, which keeps the time limit: a call ends all children of its process."""

    command: Sequence[str]
    folder: Path  # for the input files
    form: str = "text"

    def __call__(self, points: np.ndarray, queries: np.ndarray, argument: float) -> Any:
        for path, array in zip(point_files(self.folder, self.form), (points, queries), strict=True):
            write_points(path, array)
        width = len(points) if "radius" in placeholders(self.command) else int(argument)
        limit = min(_MOST_BYTES, _SPARE_BYTES + _BYTES_PER_NEIGHBOUR * len(queries) * width)
        printed = _run(self.arguments(points, queries, argument), limit)
        return self._answer(printed.decode(errors="replace"), len(queries))

    def arguments(self, points: np.ndarray, queries: np.ndarray, argument: float | None) -> list[str]:
        """The command with its placeholders filled. Other braces stay as they are."""
        values: dict[str, Any] = dict(zip(("points", "queries"), point_files(self.folder, self.form), strict=True))
        values |= {"k": argument, "radius": argument, "n": len(points), "m": len(queries), "d": points.shape[1]}
        return [_PLACEHOLDER.sub(lambda found: str(values[found[1]]), word) for word in self.command]

    def _answer(self, text: str, m: int) -> Any:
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
                    indices[row].append(_index(index))
                    distances[row].append(float(distance) if has_distances else 0)
                except ValueError:
                    expected = "INDEX:DISTANCE" if has_distances else "an index"
                    raise Garbage(f"GARBAGE: on line {row + 1}, {found[0][:40]!r} is not {expected}") from None
        return (distances, indices) if has_distances else indices


def _index(word: str) -> int:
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
        raise Crash(f"CRASHED: {ending(process.returncode)}")
    return bytes(printed)
