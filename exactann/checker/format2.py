"""Read format 2: one line of text, and then natural numbers. The file is read once, a record at a time."""

import re
import sys
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice
from typing import IO

from gmpy2 import mpq, pack

from exactann.checker.records import (
    FACTOR_LENGTH,
    Copy,
    Fan,
    Header,
    InvalidCertificate,
    Limits,
    Multiplier,
    Proof,
    Single,
    require,
)

MAGIC = b"exactann-certificate "
COPY, WITH_FAN, WITH_HINTS = range(3)  # kinds of record
BY_MULTIPLIERS, BY_FAN = range(2)  # kinds of single

_BITS_PER_CHARACTER = 4
_READ_BYTES = 1 << 20


def read(file: IO[bytes]) -> tuple[Header, Iterator[bytes]]:
    """The header and the records' bodies, from a file that has been read up to the end of `MAGIC`."""
    line = re.fullmatch(rb"([0-9]+) ([0-9a-f]{64})\n", file.readline(_READ_BYTES))
    if line is None:
        raise InvalidCertificate("the first line is cut short or malformed")
    require(line[1] == b"2", f"format version {line[1].decode():.20} is unknown")
    numbers = _Numbers(map(ord, iter(lambda: file.read(1), b"")), "the file")
    n, d, first = numbers.naturals(3)
    eps, step, unit = numbers.rational(), numbers.rational(), numbers.rational()
    require(first <= n, "the first rival is past the last point")
    require(max(len(str(eps)), len(str(step))) <= FACTOR_LENGTH, "eps or step is past the limit of its length")
    header = Header(2, line[2].decode(), n, d, first, eps, step, unit)
    return header, _bodies(file, numbers, header.sites)


def _bodies(file: IO[bytes], numbers: "_Numbers", count: int) -> Iterator[bytes]:
    for _ in range(count):
        size, body = numbers.natural(), bytearray()
        while len(body) < size:  # a false size must not reserve memory
            part = file.read(min(size - len(body), _READ_BYTES))
            require(part, "the file is cut short")
            body += part
        yield bytes(body)
    require(not file.read(1), "the file goes on after its last record")


def members(s: int, body: bytes, header: Header) -> list[int] | Copy:
    """The start of a record, without its proof."""
    return _start(s, _Numbers(body, "the record"), header)[1]


def record(s: int, body: bytes, header: Header, limits: Limits) -> Proof | Copy:
    data = iter(body)
    numbers = _Numbers(data, "the record")
    kind, listed = _start(s, numbers, header)
    found: Proof | Copy
    if isinstance(listed, Copy):
        found = listed
    else:
        singles = [_single(numbers, len(listed), header, limits) for _ in range(numbers.natural())]
        if kind == WITH_FAN:
            found = Proof(listed, singles, _fan(numbers, len(listed), header, limits))
        else:
            hints = numbers.naturals(header.n - header.first)
            require(all(hint <= len(listed) for hint in hints), "a hint is past the end of the list")
            found = Proof(listed, singles, hints)
    require(next(data, None) is None, "the record goes on after its proof")
    return found


def _start(s: int, numbers: "_Numbers", header: Header) -> tuple[int, list[int] | Copy]:
    kind = numbers.natural()
    if kind == COPY:
        original = numbers.natural()
        require(original < s, "it borrows the proof of a site that is not earlier")
        return kind, Copy(original)
    require(kind in (WITH_FAN, WITH_HINTS), "the record is of an unknown kind")
    _, *listed = accumulate(map(_signed, numbers.naturals(numbers.natural())), initial=s)
    require(all(0 <= t < header.n for t in listed), "an entry of the list is not a point")
    return kind, listed


def _single(numbers: "_Numbers", length: int, header: Header, limits: Limits) -> Single:
    point, kind = numbers.naturals(2)
    require(point < header.n, "a single is not for a point")
    if kind == BY_FAN:
        return Single(point, _fan(numbers, length + 1, header, limits))
    require(kind == BY_MULTIPLIERS, "a single is of an unknown kind")
    denominator, count = numbers.naturals(2)
    pairs = numbers.naturals(2 * count)
    positions, numerators = pairs[::2], pairs[1::2]
    require(denominator, "a denominator is 0")
    require(all(position < length for position in positions), "a multiplier is past the end of the list")
    longest = max([denominator, *numerators]).bit_length()
    require(longest <= _BITS_PER_CHARACTER * limits.multiplier, "a multiplier is past the limit of its length")
    return Single(point, [Multiplier(i, mpq(x, denominator)) for i, x in zip(positions, numerators, strict=True)])


def _fan(numbers: "_Numbers", given_rows: int, header: Header, limits: Limits) -> Fan:
    """`given_rows` counts the rows that are neither tangents nor the cap."""
    most_bits, width = _BITS_PER_CHARACTER * limits.tangent, header.d + 1
    tangents = [tuple([numbers.dyadic(most_bits) for _ in range(header.d)]) for _ in range(numbers.natural())]
    cap = numbers.dyadic(most_bits)
    gaps = numbers.naturals(numbers.natural() * width)
    columns = [gaps[::width]]
    for k in range(1, width):
        columns.append([row + 1 + gap for row, gap in zip(columns[-1], gaps[k::width], strict=True)])
    require(max(columns[-1], default=0) <= given_rows + len(tangents), "a basis has a row that does not exist")
    return Fan(tangents, cap or None, list(zip(*columns, strict=True)))


def _signed(u: int) -> int:
    return -(u + 1) // 2 if u % 2 else u // 2


class _Numbers:
    """LEB128 numbers from some bytes. It takes no byte before it is needed."""

    def __init__(self, data: Iterable[int], name: str) -> None:
        self._stream = self._decode(data, name)

    @staticmethod
    def _decode(data: Iterable[int], name: str) -> Iterator[int]:
        digits: list[int] = []
        for byte in data:
            if byte >= 128:
                digits.append(byte - 128)
            elif digits:
                yield int(pack([*digits, byte], 7))
                digits = []
            else:
                yield byte
        raise InvalidCertificate(f"{name} is cut short")

    def natural(self) -> int:
        return next(self._stream)

    def naturals(self, count: int) -> list[int]:
        return list(islice(self._stream, min(count, sys.maxsize)))

    def rational(self) -> mpq:
        numerator, denominator = self.naturals(2)
        require(denominator, "a denominator is 0")
        return mpq(numerator, denominator)

    def dyadic(self, most_bits: int) -> mpq:
        m, e = _signed(self.natural()), _signed(self.natural())
        require(m.bit_length() + abs(e) <= most_bits, "a tangent or a cap is past the limit of its length")
        return mpq(m << e) if e >= 0 else mpq(m, 1 << -e)
