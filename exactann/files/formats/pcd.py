"""The Point Cloud Library's .pcd, in ascii, binary and binary_compressed."""

import math
import os
import reprlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np

from exactann.files.arrays import block
from exactann.files.formats.scans import RangeScan
from exactann.files.source import decoding
from exactann.files.tables.text import Row, TextRows, words_by_line
from exactann.runtime.atomic import AnyPath
from exactann.runtime.errors import line_error
from exactann.runtime.extras import require

_KEYS = ("VERSION", "FIELDS", "COLUMNS", "SIZE", "TYPE", "COUNT", "WIDTH", "HEIGHT", "VIEWPOINT", "POINTS", "DATA")
_TYPES = ("f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")
_LONGEST_LINE = 1 << 16
_MOST_VALUES = 1 << 16  # in one field
_PAGE, _LARGEST_PAGE = 1 << 12, 1 << 16  # bytes
_LZF_BEST_RATIO = 88  # three bytes stand for at most 264


@dataclass
class Field:
    name: str
    dtype: np.dtype
    count: int  # of values for each point

    @property
    def size(self) -> int:
        return self.count * self.dtype.itemsize

    @property
    def is_padding(self) -> bool:
        return self.name == "_"


@dataclass
class PcdHeader:
    fields: list[Field]
    points: int
    data: str
    lines: int
    size: int  # in bytes


class Pcd(RangeScan):
    def __init__(self, path: AnyPath, header: PcdHeader) -> None:
        self.path, self.header = path, header
        self.stored = [field for field in header.fields if not field.is_padding]
        self.names = [f"{f.name}_{i}" if f.count > 1 else f.name for f in self.stored for i in range(f.count)]
        self.width = len(self.names)


class TextPcd(Pcd, TextRows):
    def __init__(self, path: AnyPath, header: PcdHeader) -> None:
        super().__init__(path, header)
        self.types = [field.dtype for field in self.stored for _ in range(field.count)]

    def rows(self, chosen: list[int]) -> Iterator[Row]:
        return self.seen_rows(self._every_row())

    def _every_row(self) -> Iterator[Row]:
        """PCL leaves padding out of text, and other writers put it in."""
        is_stored = [not field.is_padding for field in self.header.fields for _ in range(field.count)]
        found = 0
        for line, row in words_by_line(self.path, below=self.header.lines):
            if len(row) not in (self.width, len(is_stored)):
                raise line_error(line, f"{len(row)} values, but the header declares {self.width}")
            found += 1
            yield line, row if len(row) == self.width else list(compress(row, is_stored))
        if found != self.header.points:
            raise ValueError(f"the header announces {self.header.points:,} points, but the file holds {found:,}")


class BinaryPcd(Pcd):
    def fields(self, chosen: list[int]) -> list[np.ndarray]:
        """A binary file holds point after point, and a compressed one field after field."""
        n, compressed = self.header.points, self.header.data == "binary_compressed"
        data = self._decompressed() if compressed else self._plain()
        columns: list[np.ndarray] = []
        start = 0
        for field in self.stored if len(data) == self._size(self.stored) else self.header.fields:
            end = start + field.size
            values = data[n * start : n * end].reshape(n, -1) if compressed else data.reshape(n, -1)[:, start:end]
            if not field.is_padding:
                columns.extend(values.view(field.dtype).T)
            start = end
        return self.seen_columns(dict(enumerate(columns)), chosen)

    def _size(self, fields: list[Field]) -> int:
        return self.header.points * sum(field.size for field in fields)

    def _plain(self) -> np.ndarray:
        """PCL allows a page for the header, and what is left of it follows the points.

        Any other number of zeros may be the end of the last point, pushed there by a stray byte before the first.
        """
        size = self._size(self.header.fields)
        body, other_bytes = self._body(self.header.size, size), os.path.getsize(self.path) - size
        if other_bytes != self.header.size and other_bytes % _PAGE:
            raise ValueError(
                f"there are more data than the header announces: {other_bytes - self.header.size:,} stray bytes, "
                "before or after the points"
            )
        return body

    def _decompressed(self) -> np.ndarray:
        lzf = require("lzf", "pcd", "reading compressed PCD")
        packed_size, size = block(self.path, "<u4", (2,), self.header.size).tolist()
        announced = self._size(self.stored)
        if size not in (announced, self._size(self.header.fields)) or size > _LZF_BEST_RATIO * packed_size:
            raise ValueError(f"the header announces {announced:,} bytes, which the compressed data do not hold")
        packed = self._body(self.header.size + 8, packed_size)
        with decoding("PCD"):
            plain = lzf.decompress(packed.tobytes(), size) or b""
        if len(plain) != size:
            raise ValueError(f"the compressed data are damaged: they do not give the {size:,} bytes announced")
        return np.frombuffer(plain, np.uint8)

    def _body(self, offset: int, size: int) -> np.ndarray:
        """The bytes that the file ends with, but for up to a page of zeros."""
        body = block(self.path, np.uint8, (size,), offset)
        rest = os.path.getsize(self.path) - offset - size
        if rest > _LARGEST_PAGE or block(self.path, np.uint8, (rest,), offset + size).any():
            raise ValueError(f"there are more data than the header announces, from byte {offset + size:,} on")
        return body


def open_pcd(path: AnyPath) -> Pcd:
    header = _header(path)
    return TextPcd(path, header) if header.data == "ascii" else BinaryPcd(path, header)


def _header(path: AnyPath) -> PcdHeader:
    entries: dict[str, list[str]] = {}
    lines = size = 0
    with open(path, encoding="latin-1", newline="") as file:  # a character for each byte, and any line end
        while "DATA" not in entries:
            line = file.readline(_LONGEST_LINE)
            lines += 1
            size += len(line)
            if not line.endswith(("\n", "\r")):
                raise ValueError("the file is cut short in its header, or is not PCD")
            if words := line.removeprefix("\xef\xbb\xbf").partition("#")[0].split():
                if words[0].upper() not in _KEYS:
                    raise line_error(lines, f"{reprlib.repr(line.strip())} does not belong in a PCD header")
                entries[words[0].upper()] = words[1:]
    data = " ".join(entries["DATA"]).lower()
    if data not in ("ascii", "binary", "binary_compressed"):
        raise line_error(lines, f"DATA must be ascii, binary or binary_compressed; got {reprlib.repr(data)}")
    return PcdHeader(_fields(entries), _point_count(entries), data, lines, size)


def _fields(entries: dict[str, list[str]]) -> list[Field]:
    names = entries.get("FIELDS") or entries.get("COLUMNS", [])
    kinds = entries.get("TYPE", ["F"] * len(names))
    sizes = entries.get("SIZE", ["4"] * len(names))
    counts = entries.get("COUNT", ["1"] * len(names))
    if not 0 < len(names) == len(kinds) == len(sizes) == len(counts):
        raise ValueError("FIELDS, SIZE, TYPE and COUNT must each have one entry for each field")
    fields = []
    for name, kind, size, count in zip(names, kinds, sizes, counts, strict=True):
        if count == "0":
            continue
        code = kind.lower() + size
        if code not in _TYPES or not count.isdecimal() or not 0 < int(count) <= _MOST_VALUES:
            raise ValueError(f"field {name!r} cannot have TYPE {kind}, SIZE {size} and COUNT {count}")
        packed_colour = name in ("rgb", "rgba") and code == "f4" and entries["DATA"] != ["ascii"]
        fields.append(Field(name, np.dtype("<u4" if packed_colour else "<" + code), int(count)))
    return fields


def _point_count(entries: dict[str, list[str]]) -> int:
    stated = {key: " ".join(entries[key]) for key in ("WIDTH", "HEIGHT", "POINTS") if key in entries}
    if not stated or not all(map(str.isdecimal, stated.values())):
        raise ValueError("WIDTH, HEIGHT and POINTS must be whole numbers")
    grid = math.prod(int(stated.get(key, 1)) for key in ("WIDTH", "HEIGHT"))
    points = int(stated.get("POINTS", grid))
    if "WIDTH" in stated and grid != points:
        raise ValueError(f"the header announces {points:,} points, but WIDTH × HEIGHT is {grid:,}")
    if not points:
        raise ValueError("there are no points")
    return points
