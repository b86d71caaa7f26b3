"""Certificates, in the caller's coordinates and indices. docs/certificates.md specifies the file."""

import hashlib
import io
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import IO, Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import fraction, non_negative
from exactann.checker import format2
from exactann.checker.points import digest
from exactann.checker.records import FACTOR_LENGTH, Copy, Header
from exactann.clarkson.certificate_records import FanProof, naturals, record
from exactann.clarkson.fans import Fan
from exactann.clarkson.formulas import default_step
from exactann.clarkson.prover import Proof
from exactann.clarkson.sites import Sites
from exactann.points.pointset import Points
from exactann.runtime.atomic import AnyPath, replacing

_MEMORY_BYTES = 1 << 24  # a larger certificate waits in a temporary file
_DIGEST_ROWS = 4096  # that are held as rationals at once


class Certificate:
    """A proof that some lists are right for every query. `exactann.checker.verify` tests the saved file.

    Attributes
    ----------
    eps, step : Fraction
        Where no entry of a site's list is nearer by more than 1 + step, no point is nearer by more than 1 + eps.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._lock = file, threading.Lock()  # the file has one position for all threads
        weakref.finalize(self, file.close)
        header, _ = self._read()
        self.eps, self.step = fraction(header.eps), fraction(header.step)

    @cached_property
    def lists(self) -> list[list[int]]:
        """The lists that it is about."""
        lists: list[list[int]] = []
        with self._lock:
            header, bodies = self._read()
            for s, body in enumerate(bodies):
                members = format2.members(s, body, header)
                lists.append(list(lists[members.original]) if isinstance(members, Copy) else members)
        return lists

    def save(self, path: AnyPath) -> None:
        """Write the certificate. The file appears whole or not at all.

        Parameters
        ----------
        path : path

        Examples
        --------
        >>> import pathlib, tempfile, exactann as ea
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     ea.DelaunayWalk([[0], [1]]).certificate().save(f"{folder}/proof.cert")
        ...     pathlib.Path(folder, "proof.cert").read_bytes()[:22]
        b'exactann-certificate 2'
        """
        with self._lock, replacing(path) as file:
            self._file.seek(0)
            shutil.copyfileobj(self._file, file)

    def _read(self) -> tuple[Header, Iterator[bytes]]:
        self._file.seek(len(format2.MAGIC))
        return format2.read(self._file)

    def __hash__(self) -> int:
        return hash(self._summary)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Certificate) and self._summary == other._summary

    @cached_property
    def _summary(self) -> bytes:
        with self._lock:
            self._file.seek(0)
            return hashlib.file_digest(self._file, "sha256").digest()  # type: ignore[call-overload]

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            self._file.seek(0)
            return Certificate, (io.BytesIO(self._file.read()),)

    def __repr__(self) -> str:
        return f"Certificate(eps={self.eps!r}, step={self.step!r})"


class CertificateWriter:
    """Takes the sites' records in order, as they are made. A long certificate goes to a file with no name in `folder`.

    Tangents and caps are measured in `unit`. `first_rival` is 0, but for the claim of `check_containment`.
    """

    def __init__(
        self, points: Points, eps: mpq, step: mpq, unit: mpq, *, first_rival: int = 0, folder: Any = None
    ) -> None:
        self._file = tempfile.SpooledTemporaryFile(_MEMORY_BYTES, dir=folder)  # noqa: SIM115 (the certificate keeps it)
        self._abandon = weakref.finalize(self, self._file.close)
        self._missing = 1 if first_rival else len(points)
        blocks = (points.take(slice(start, start + _DIGEST_ROWS)) for start in range(0, len(points), _DIGEST_ROWS))
        summary = digest(row for block in blocks for row in block.rationals().tolist())
        self._file.write(format2.MAGIC + f"2 {summary}\n".encode())
        self._file.write(naturals([len(points), points.d, first_rival]))
        for factor in (eps, step, unit):
            self._file.write(naturals([factor.numerator, factor.denominator]))

    def add(self, records: bytes, count: int = 1) -> None:
        """Append the next `count` sites' records."""
        self._file.write(records)
        self._missing -= count

    def finish(self) -> Certificate:
        if self._missing:
            raise RuntimeError(f"the certificate needs one record for each site, and is {self._missing} short")
        self._abandon.detach()
        return Certificate(self._file)


def factors(eps: Any, step: Any = None) -> tuple[mpq, mpq]:
    """eps and step exactly. The step is eps/2 unless it is given."""
    eps = non_negative(eps, "eps")
    step = default_step(eps) if step is None else non_negative(step, "step")
    if max(len(str(eps)), len(str(step))) > FACTOR_LENGTH:
        raise ValueError(f"eps and step, as fractions, are limited to {FACTOR_LENGTH:,} characters")
    return eps, step


def written(
    proof: Proof, sites: Sites, s: int, members: Sequence[int], places: Sequence[int], rivals: Any, hints: Any = None
) -> bytes:
    """The record of a proof for the point s and its list `members`, which are in the caller's indices.

    `places` gives the position in `sites` of each member, and `rivals` the same for each rival. With no fan and no
    `hints`, each member of the list covers itself.
    """
    positions = {place: position for position, place in enumerate(places)}

    def fan(found: Fan) -> FanProof:
        later = range(len(members), len(members) + len(found.tangents) + 2)
        rows = np.array([*(positions[t] for t in found.sites), *later])
        return FanProof(found.tangents, found.cap, rows[found.bases])

    singles = {
        int(sites.labels[b]): fan(found) if isinstance(found, Fan) else {positions[t]: x for t, x in found.items()}
        for b, found in proof.singles.items()
    }
    if proof.fan is not None:
        return record(s, members, fan=fan(proof.fan), singles=singles)
    if hints is None:
        by_place = np.zeros(len(sites), np.int64)
        for t in set(proof.kept).difference(proof.singles):
            by_place[t] = positions[t] + 1
        hints = by_place[rivals]
    return record(s, members, singles=singles, hints=hints)
