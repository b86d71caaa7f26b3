"""Certificates, and how they are written. docs/certificates.md specifies the file, which is in format 2.

A certificate is a header, and then one *record* for each point: its list, and the proof that the list is right. Points
are named by the caller's indices. A record is plain bytes that depend on its site alone, so any thread or machine may
make it. Numbers are written in LEB128.
"""

import hashlib
import io
import math
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import IO, Any, NamedTuple

import numpy as np
from gmpy2 import bit_scan1, lcm, mpq, mpz

from exactann.arithmetic.numbers import fraction, non_negative
from exactann.checker import format2
from exactann.checker.format2 import BY_FAN, BY_MULTIPLIERS, COPY, WITH_FAN, WITH_HINTS
from exactann.checker.points import digest
from exactann.checker.records import FACTOR_LENGTH, Copy, Header
from exactann.clarkson.containment.prover import ListProof
from exactann.clarkson.containment.sites import NormalFan, Sites
from exactann.clarkson.formulas import default_step
from exactann.points.pointset import Points
from exactann.runtime.atomic import AnyPath, replacing
from exactann.runtime.jit import inline, kernel

_MEMORY_BYTES = 1 << 24  # a larger certificate is kept in a temporary file
_DIGEST_ROWS = 4096  # points that are held as rationals at once
_MOST_BYTES = 10  # that a 64-bit number takes in LEB128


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


def proof_record(
    proof: ListProof,
    sites: Sites,
    s: int,
    members: Sequence[int],
    places: Sequence[int],
    rivals: Sequence[int] | np.ndarray,
    covering_entries: np.ndarray | None = None,
) -> bytes:
    """The record of a proof for the point s and its list `members`, which are in the caller's indices.

    `places` gives the position in `sites` of each member, and `rivals` the same for each rival. With no fan and no
    `covering_entries`, each member of the list covers itself.
    """
    positions = {place: position for position, place in enumerate(places)}

    def fan(found: NormalFan) -> FanProof:
        later = range(len(members), len(members) + len(found.tangents) + 2)
        rows = np.array([*(positions[t] for t in found.sites), *later])
        return FanProof(found.tangents, found.cap, rows[found.bases])

    singles = {
        int(sites.labels[b]): fan(found)
        if isinstance(found, NormalFan)
        else {positions[t]: x for t, x in found.items()}
        for b, found in proof.singles.items()
    }
    if proof.fan is not None:
        return record(s, members, fan=fan(proof.fan), singles=singles)
    if covering_entries is None:
        by_place = np.zeros(len(sites), np.int64)
        for t in set(proof.kept).difference(proof.singles):
            by_place[t] = positions[t] + 1
        covering_entries = by_place[rivals]
    return record(s, members, singles=singles, covering_entries=covering_entries)


class FanProof(NamedTuple):
    """A fan as it is stored. Its rows are G of the whole list, the tangents, the cap, and for a single rival −H(b)."""

    tangents: Any
    """A (k, d) array of doubles or small integers, or rows of dyadic rationals. From the site, in the file's unit."""
    cap: float | mpq | None
    bases: np.ndarray
    """(count, d + 1) row numbers, in any order."""
    exponents: np.ndarray | None = None
    """For an array of tangents: each is multiplied by 2 to this power."""


def record(
    s: int,
    members: Sequence[int] | np.ndarray,
    *,
    fan: FanProof | None = None,
    singles: Mapping[int, FanProof | Mapping[int, mpq]] | None = None,
    covering_entries: Sequence[int] | np.ndarray | None = None,
) -> bytes:
    """The record of the site s, with a fan or else a covering entry for each rival.

    The format calls those entries hints. They and the multipliers name members by their positions in the list.
    """
    parts = [naturals([WITH_HINTS if fan is None else WITH_FAN]), _list_bytes(s, np.asarray(members, np.int64))]
    parts.append(naturals([len(singles or ())]))
    for b, proof in (singles or {}).items():
        if isinstance(proof, FanProof):
            parts += naturals([b, BY_FAN]), _fan(proof)
        else:
            parts += naturals([b, BY_MULTIPLIERS]), _multipliers(proof)
    parts.append(_array_bytes(np.asarray(covering_entries, np.int64)) if fan is None else _fan(fan))
    return _sized(b"".join(parts))


def copy_record(original: int) -> bytes:
    """The record of a site that has the place and the list of an earlier one."""
    return _sized(naturals([COPY, original]))


def naturals(numbers: Sequence[Any]) -> bytes:
    """Numbers of any size, in LEB128."""
    if max(numbers, default=0) < 128:
        return bytes(numbers)
    whole = [int(number) for number in numbers]
    out, size = bytearray(sum(number.bit_length() // 7 + 1 for number in whole)), 0
    for number in whole:
        size = _put_leb128(out, size, number)
    return bytes(out[:size])


def _put_leb128(out: Any, size: int, number: int) -> int:
    """Append a natural number to out[:size], seven bits to a byte and the lowest first. Return the new size."""
    while number >= 128:
        out[size] = number & 127 | 128
        number >>= 7
        size += 1
    out[size] = number
    return size + 1


def _zigzag(number: int) -> int:
    """The natural number that stands for an integer."""
    return 2 * number if number >= 0 else -2 * number - 1


# The same two functions, compiled for 64-bit numbers.
_put, _as_natural = inline(_put_leb128), inline(_zigzag)


def _sized(body: bytes) -> bytes:
    return naturals([len(body)]) + body


def _multipliers(multipliers: Mapping[int, mpq]) -> bytes:
    common = lcm(1, *(x.denominator for x in multipliers.values()))
    numbers = [common, len(multipliers)]
    for position, x in multipliers.items():
        numbers += position, mpz(x * common)
    return naturals(numbers)


def _fan(fan: FanProof) -> bytes:
    if isinstance(fan.tangents, np.ndarray) and fan.tangents.dtype != object:
        exponents = np.zeros(len(fan.tangents), np.int64) if fan.exponents is None else fan.exponents
        tangents = bytes(_tangent_bytes(np.ascontiguousarray(fan.tangents, float), exponents.astype(np.int64)))
    else:
        tangents = b"".join(_dyadic(x) for z in fan.tangents for x in z)
    bases = _basis_bytes(np.array(fan.bases, np.int64, order="C"))
    return b"".join([naturals([len(fan.tangents)]), tangents, _dyadic(fan.cap or 0), bases])


def _dyadic(value: Any) -> bytes:
    """An integer times a power of two, as its odd mantissa and its exponent."""
    x = mpq(value)
    if x.denominator.bit_count() != 1:
        raise ValueError(f"a tangent or a cap must be an integer times a power of two; got {x}")
    zeros = bit_scan1(x.numerator) or 0
    mantissa, exponent = x.numerator >> zeros, zeros - bit_scan1(x.denominator)
    return naturals([_zigzag(mantissa), _zigzag(exponent)])


@kernel
def _array_bytes(numbers: np.ndarray) -> Any:
    out, size = np.empty(_MOST_BYTES * len(numbers), np.uint8), 0
    for number in numbers:
        size = _put(out, size, number)
    return out[:size]


@kernel
def _list_bytes(s: int, members: np.ndarray) -> Any:
    """A list's length, and then the difference of each member from the one before it."""
    out = np.empty(_MOST_BYTES * (1 + len(members)), np.uint8)
    size, previous = _put(out, 0, len(members)), s
    for t in members:
        size = _put(out, size, _as_natural(t - previous))
        previous = t
    return out[:size]


@kernel
def _tangent_bytes(tangents: np.ndarray, exponents: np.ndarray) -> Any:
    out, size = np.empty(2 * _MOST_BYTES * tangents.size, np.uint8), 0
    for i in range(len(tangents)):
        for x in tangents[i]:
            fraction, exponent = math.frexp(x)
            while fraction != math.floor(fraction):
                fraction *= 2
                exponent -= 1
            size = _put(out, size, _as_natural(int(fraction)))
            size = _put(out, size, _as_natural(exponent + exponents[i] if x else 0))
    return out[:size]


@kernel
def _basis_bytes(bases: np.ndarray) -> Any:
    """The number of bases, and then the gaps between the rows of each. It sorts each basis in place."""
    out = np.empty(_MOST_BYTES * (1 + bases.size), np.uint8)
    size = _put(out, 0, len(bases))
    for basis in bases:
        previous = -1
        for k in range(len(basis)):
            for later in range(k + 1, len(basis)):
                basis[k], basis[later] = min(basis[k], basis[later]), max(basis[k], basis[later])
            size = _put(out, size, basis[k] - previous - 1)
            previous = basis[k]
    return out[:size]
