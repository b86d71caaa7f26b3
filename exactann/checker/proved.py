"""Run the checkers that are proved in Coq: `exactann-check` if it is on the PATH, and else `extracted.py`.

This file is trusted. It hands numbers over as they are, shares out the work, and decides nothing.
docs/proofs.md has the theorems, and the meaning of each field.
"""

import contextlib
import gc
import math
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from gmpy2 import mpq

from exactann.checker import extracted as coq
from exactann.checker import fans, format1, format2, shards
from exactann.checker.records import Copy, Fan, Header, InvalidCertificate, Limits, Point, Proof, Single

PROGRAM, PYTHON = "exactann-check", "the Python extracted from Coq"

_INFINITY = mpq(2**1024)  # as a distance that is rounded up, it is past every double
_DEEP_CALLS = threading.Lock()


class Share(NamedTuple):
    """One of some equal runs of the sites or of the answers."""

    number: int  # from 1
    of: int

    def run(self, count: int) -> range:
        return range(count * (self.number - 1) // self.of, count * self.number // self.of)


class ProvedVerdict(NamedTuple):
    checker: str
    """`PROGRAM` or `PYTHON`."""
    refused: int | None
    """None if all was accepted. Otherwise the first answer that was not, or 0 for a certificate."""


def judge(job: "CertificateJob | AnswersJob", processes: int = 1, shard: tuple[int, int] = (1, 1)) -> ProvedVerdict:
    """Test one shard of a job. What the program gives no verdict on, such as format 1, goes to the Python."""
    shares = [Share((shard[0] - 1) * processes + i + 1, shard[1] * processes) for i in range(processes)]
    program = shutil.which(PROGRAM)
    checker, results = PROGRAM, _run_program(program, job, shares) if program else None
    if results is None:
        checker = PYTHON
        results = [job.check(shares[0])] if processes == 1 else list(shards.in_processes(job, shares, processes))
    return ProvedVerdict(checker, min((refused for refused in results if refused is not None), default=None))


def _run_program(program: str, job: "CertificateJob | AnswersJob", shares: list[Share]) -> list[int | None] | None:
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())

        def written(name: str, rows: Iterable[Iterable[Any]]) -> str:
            with open(Path(folder, name), "w", encoding="ascii") as file:
                file.writelines(",".join(map(str, row)) + "\n" for row in rows)
            return file.name

        command, processes = [program, *job.arguments(written)], []
        for number, of in shares:
            words = [*command, "--shard", f"{number}/{of}"]
            processes.append(
                stack.enter_context(subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT))
            )
            stack.callback(processes[-1].kill)
        results: list[int | None] = []
        for process in processes:
            said = process.communicate()[0]
            refusal = re.match(rb"invalid|another claim|wrong: query (\d+)", said)
            if process.returncode == 0 and re.match(rb"proved:|shard \d+ of \d+ holds:", said):
                results.append(None)
            elif process.returncode == 1 and refusal:
                results.append(int(refusal[1] or 0))
            else:
                return None
        return results


# Certificates


@dataclass
class CertificateJob:
    """A certificate file, with what it is asked to prove."""

    points: list[Point]
    path: str
    opened: Callable[[], contextlib.AbstractContextManager[tuple[Header, Iterator[bytes]]]]
    limits: Limits
    eps: mpq
    step: mpq
    lists: list[list[int]] | None  # of natural numbers
    allow_containment: bool

    def arguments(self, written: Callable[..., str]) -> list[str]:
        words = [written("points", self.points), self.path, "--eps", str(self.eps), "--step", str(self.step)]
        words += [] if self.lists is None else ["--lists", written("lists", self.lists)]
        return words + ["--containment"] * self.allow_containment

    def check(self, share: Share) -> int | None:
        with contextlib.suppress(InvalidCertificate), self.opened() as (header, bodies), _deep_calls():
            lists = None if self.lists is None else coq.Some(_linked(map(_linked, self.lists)))
            request = coq.Build_request(coq.Some(_q(self.eps)), coq.Some(_q(self.step)), lists, self.allow_containment)
            tested = share.run(header.sites)
            records = _stream(self._record(s, body, header, s in tested) for s, body in enumerate(bodies))
            file = coq.Build_certificate(header.d, header.first, _q(header.eps), _q(header.step), records)
            if coq.verify(share.number, share.of, _linked(map(_vector, self.points)), request, file) == "Accepted":
                return None
        return 0

    def _record(self, s: int, body: bytes, header: Header, is_tested: bool) -> Any:
        found: Proof | Copy | list[int]
        if header.version == 1:
            found = format1.record(s, body, header, self.limits, self.points)
        else:
            found = format2.record(s, body, header, self.limits) if is_tested else format2.members(s, body, header)
        if isinstance(found, Copy):
            return coq.Copy(found.original)
        if isinstance(found, list):  # this share never reads the proof, and would fail with an error if it did
            return coq.Own(_linked(found), None)
        cover = found.cover
        remainder = coq.OwnFan(_fan(cover, header)) if isinstance(cover, Fan) else coq.Hints(_linked(cover))
        singles = _linked(coq.Pair(single.point, _reason(single, header)) for single in found.singles)
        return coq.Own(_linked(found.members), coq.Build_proof(singles, remainder))


def _reason(single: Single, header: Header) -> Any:
    if isinstance(single.proof, Fan):
        return coq.SingleFan(_fan(single.proof, header))
    common = math.lcm(*(int(term.value.denominator) for term in single.proof))
    return coq.Multipliers(common, _linked(coq.Pair(term.position, int(term.value * common)) for term in single.proof))


def _fan(fan: Fan, header: Header) -> Any:
    fans.require_few_dimensions(header.d)
    tangents = _linked(_vector([x * header.unit for x in tangent]) for tangent in fan.tangents)
    cap = None if fan.cap is None else coq.Some(_q(fan.cap * header.unit**2))
    return coq.Build_fan(tangents, cap, _linked(map(_linked, fan.bases)))


# Answers


class NearestQuestion(NamedTuple):
    k: int
    eps: mpq | None
    """None asks for the one answer that is in order of distance, and then of index."""


class BallQuestion(NamedTuple):
    square_radii: Sequence[mpq | None]
    """One for each query. None is infinite."""
    closed: bool


class SquareBetween(NamedTuple):
    """Bounds on the square of a distance. None is infinite."""

    lower: mpq
    upper: mpq | None

    def __str__(self) -> str:
        return f"{self.lower}:{_bound_text(self.upper)}"


@dataclass
class AnswersJob:
    """A batch of answers. With no queries, each point asks, and must leave itself out."""

    points: Sequence[Sequence[mpq]]
    queries: Sequence[Sequence[mpq]] | None
    question: NearestQuestion | BallQuestion
    found: Sequence[Sequence[int]]  # with no padding
    distances: Sequence[Sequence[float | SquareBetween]] | None = None  # a float is the true one rounded up

    def __post_init__(self) -> None:
        radii = self.question.square_radii if isinstance(self.question, BallQuestion) else None
        columns = (self.points if self.queries is None else self.queries, radii, self.distances)
        if any(column is not None and len(column) != len(self.found) for column in columns):
            raise ValueError("there must be one answer for each query")

    def arguments(self, written: Callable[..., str]) -> list[str]:
        words = [written("points", self.points)] + ([] if self.queries is None else [written("queries", self.queries)])
        words.append(written("answers", self.found))
        if isinstance(self.question, NearestQuestion):
            k, eps = self.question
            words += ["-k", str(k), *(["--by-index"] if eps is None else ["--eps", str(eps)])]
        else:
            words += ["--radii", written("radii", ([_bound_text(r)] for r in self.question.square_radii)), "--squared"]
            words += [] if self.question.closed else ["--open"]
        return words + ([] if self.distances is None else ["--distances", written("distances", self.distances)])

    def check(self, share: Share) -> int | None:
        rows = share.run(len(self.found))
        with _deep_calls():
            wrong = coq.first_wrong(_linked(map(_vector, self.points)), _linked(map(self._answer, rows)))
        return None if wrong is None else rows[wrong[0]]

    def _answer(self, row: int) -> Any:
        query, left_out = (self.points[row], row) if self.queries is None else (self.queries[row], -1)
        if isinstance(self.question, NearestQuestion):
            k, eps = self.question
            asked = coq.Nearest(k, None if eps is None else coq.Within(_q(eps)))
        else:
            asked = coq.Ball(self.question.closed, _bound(self.question.square_radii[row]))
        distances = None if self.distances is None else coq.Some(_linked(map(_reported, self.distances[row])))
        return coq.Build_answer(_vector(query), left_out, asked, _linked(map(int, self.found[row])), distances)


def _reported(distance: float | SquareBetween) -> Any:
    if isinstance(distance, SquareBetween):
        return coq.SquareBetween(_q(distance.lower), _bound(distance.upper))
    return coq.RoundedUp(_q(_INFINITY if distance == math.inf else mpq(distance)))


def _bound_text(bound: mpq | None) -> str:
    return "inf" if bound is None else str(bound)


# Coq's data. A constructor with no arguments is None: the empty list, the end of a stream, `ByIndex` and `None`.


def _q(x: mpq) -> Any:
    return coq.Qmake(int(x.numerator), int(x.denominator))


def _bound(bound: mpq | None) -> Any:
    return None if bound is None else coq.Some(_q(bound))


def _vector(point: Iterable[mpq]) -> Any:
    return _linked(map(_q, point))


def _linked(items: Iterable[Any]) -> Any:
    rest: Any = None
    for item in reversed([*items]):
        rest = item, rest
    return rest


def _stream(records: Iterator[Any]) -> Any:
    """A pair whose second half is read from the file when the pair is unpacked. That can be done only once."""

    def pair(record: Any) -> Iterator[Any]:
        yield record
        yield _stream(records)

    record = next(records, None)
    return None if record is None else pair(record)


@contextlib.contextmanager
def _deep_calls() -> Iterator[None]:
    """Lift the limit on recursion. The extracted functions call only each other, and such calls take no C stack.

    Garbage collection pauses too, since they make millions of tuples and no cycle.
    """
    with _DEEP_CALLS:
        limit, was_collecting = sys.getrecursionlimit(), gc.isenabled()
        sys.setrecursionlimit(2**30)
        gc.disable()
        try:
            yield
        finally:
            sys.setrecursionlimit(limit)
            if was_collecting:
                gc.enable()
