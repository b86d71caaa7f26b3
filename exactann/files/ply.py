"""The vertices of a PLY file, each property in its declared type. The other elements are checked to be all there."""

import os
import reprlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from exactann.files.arrays import block
from exactann.files.columns import unclear
from exactann.files.source import Source
from exactann.files.text import Row, TextSource, words_by_line
from exactann.runtime.atomic import AnyPath

TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
TYPES |= {"float": "f4", "double": "f8"}

_ALL_TYPES = TYPES | {np.dtype(code).name: code for code in (*TYPES.values(), "i8", "u8", "f2")}
_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_LONGEST_LINE = 1 << 20


@dataclass
class Element:
    name: str
    count: int
    last_line: int  # of its declaration in the header, from 1
    names: list[str] = field(default_factory=list)
    types: list[np.dtype] = field(default_factory=list)
    lists: dict[int, np.dtype] = field(default_factory=dict)  # the type of the length, for each list property

    def cut_short(self, row: int) -> ValueError:
        return ValueError(f"the file is cut short at {self.name} {row:,} of {self.count:,}")


@dataclass
class Header:
    order: str  # of bytes, as NumPy spells it; "=" for text
    elements: list[Element]
    lines: list[bytes]  # each with its line end

    @property
    def size(self) -> int:
        return sum(map(len, self.lines))


class Ply(Source):
    def __init__(self, path: AnyPath, header: Header) -> None:
        vertices = [element for element in header.elements if element.name == "vertex"]
        if len(vertices) > 1:
            raise ValueError("the header declares vertices twice")
        if not vertices or not vertices[0].count:
            raise ValueError("there are no vertices")
        self.path, self.header, self.vertex = path, header, vertices[0]
        self.names, self.width = self.vertex.names, len(self.vertex.names)

    def _refuse_lists(self, chosen: list[int]) -> None:
        for i in self.vertex.lists.keys() & chosen:
            raise unclear(f"property {self.names[i]!r} is a list", self.names, self.width)


class TextPly(Ply, TextSource):
    def __init__(self, path: AnyPath, header: Header) -> None:
        super().__init__(path, header)
        self.types = self.vertex.types

    def rows(self, chosen: list[int]) -> Iterator[Row]:
        self._refuse_lists(chosen)
        lines = words_by_line(self.path, below=len(self.header.lines))
        for element in self.header.elements:
            expected = element.count if element.names else 0
            found = 0
            for line, words in islice(lines, expected):
                row = _without_lists(words, element)
                if len(row) != len(element.names):
                    raise ValueError(f"line {line}: this {element.name} is cut short, or has more values than declared")
                found += 1
                if element is self.vertex:
                    yield line, row
            if found < expected:
                raise element.cut_short(found)
        for line, _ in lines:
            raise ValueError(f"line {line}: there are more rows than the header announces")


@dataclass
class Rows:
    """Where an element's rows lie in a binary file."""

    start: int
    ends: np.ndarray  # of each row
    values: list[np.ndarray]  # of the properties that were asked for

    @property
    def end(self) -> int:
        return int(self.ends[-1]) if len(self.ends) else self.start


class BinaryPly(Ply):
    def fields(self, chosen: list[int]) -> list[np.ndarray]:
        self._refuse_lists(chosen)
        return self.vertices(chosen).values

    def vertices(self, chosen: list[int]) -> Rows:
        data = block(self.path, np.uint8, (os.path.getsize(self.path),), 0)
        offset = self.header.size
        for element in self.header.elements:
            rows = _binary_rows(data, offset, element, chosen if element is self.vertex else [])
            offset = rows.end
            if element is self.vertex:
                vertices = rows
        if data[offset : offset + 3].tobytes() not in (b"", b"\n", b"\r", b"\r\n"):
            raise ValueError(f"byte {offset:,}: there are more data than the header announces")
        return vertices


def open_ply(path: AnyPath) -> Ply:
    header = _header(path)
    return TextPly(path, header) if header.order == "=" else BinaryPly(path, header)


def _header(path: AnyPath) -> Header:
    with open(path, encoding="latin-1", newline="") as file:  # a character for each byte, and any line end
        first = file.readline(16)
        if first.removeprefix("\xef\xbb\xbf").strip().lower() != "ply":
            raise ValueError("line 1: a PLY file begins with the word 'ply'")
        header = Header("", [], [first.encode("latin-1")])
        while (line := file.readline(_LONGEST_LINE)).endswith(("\n", "\r")):
            raw = line.encode("latin-1")
            if first.endswith("\r") and header.order != "=":  # a 10 after the last CR is the first byte of data
                raw = raw.removesuffix(b"\n") if line.split() == ["end_header"] else raw
            header.lines.append(raw)
            if header.order and line.split() == ["end_header"]:
                return header
            _declare(header, raw.decode(errors="replace"))
    raise ValueError("the file is cut short in its header")


def _declare(header: Header, line: str) -> None:
    """Take in one line of the header."""
    number, elements = len(header.lines), header.elements
    match line.split():
        case [] | ["comment" | "obj_info", *_]:
            return
        case ["format", name, _] if name in _ORDERS and not header.order:
            header.order = _ORDERS[name]
            return
        case ["element", name, count] if header.order and count.isdecimal() and len(count) < 19:
            elements.append(Element(name, int(count), number))
            return
        case ["property", kind, name] if elements and kind in _ALL_TYPES:
            pass
        case ["property", "list", length, kind, name] if elements and kind in _ALL_TYPES and _is_integer(length):
            elements[-1].lists[len(elements[-1].names)] = np.dtype(header.order + _ALL_TYPES[length])
        case _:
            raise ValueError(f"line {number}: {reprlib.repr(line.strip())} does not belong in a PLY header")
    elements[-1].names.append(name)
    elements[-1].types.append(np.dtype(header.order + _ALL_TYPES[kind]))
    elements[-1].last_line = number


def _is_integer(kind: str) -> bool:
    return kind in _ALL_TYPES and np.dtype(_ALL_TYPES[kind]).kind != "f"


def _without_lists(row: list[str], element: Element) -> list[str]:
    """The row with only the length left of each list; empty if a list is incomplete."""
    for i in element.lists:
        if i >= len(row) or not row[i].isdecimal() or i + int(row[i]) >= len(row):
            return []
        del row[i + 1 : i + 1 + int(row[i])]
    return row


def _binary_rows(data: np.ndarray, start: int, element: Element, chosen: list[int]) -> Rows:
    if not element.count or not element.names:
        return Rows(start, np.empty(0, np.int64), [])
    view = data.data
    places = [place - start for place in _places(view, start, element, 0)]
    size = places[-1]
    if start + size * element.count <= len(data):  # rows are nearly always alike: all triangles, or no lists at all
        table = data[start : start + size * element.count].reshape(-1, size)

        def column(i: int, dtype: np.dtype) -> np.ndarray:
            return table[:, places[i] : places[i] + dtype.itemsize].view(dtype)[:, 0]

        if all(np.ptp(column(i, dtype)) == 0 for i, dtype in element.lists.items()):
            ends = start + size * np.arange(1, element.count + 1)
            return Rows(start, ends, [column(i, element.types[i]) for i in chosen])
    elif not element.lists:
        raise element.cut_short((len(data) - start) // size)
    bounds = [start]
    packed = {i: bytearray() for i in chosen}
    for row in range(element.count):
        places = _places(view, bounds[-1], element, row)
        bounds.append(places[-1])
        for i in chosen:
            packed[i] += view[places[i] : places[i + 1]]
    return Rows(start, np.array(bounds[1:]), [np.frombuffer(packed[i], element.types[i]) for i in chosen])


def _places(data: memoryview, at: int, element: Element, row: int) -> list[int]:
    """Where each property of the row at `at` begins, and where the row ends."""
    places = [at]
    for i, dtype in enumerate(element.types):
        if (length := element.lists.get(i)) is None:
            at += dtype.itemsize
        else:
            count = int.from_bytes(data[at : at + length.itemsize], "big" if length.str[0] == ">" else "little")
            at += length.itemsize + count * dtype.itemsize
        places.append(at)
    if at > len(data):
        raise element.cut_short(row)
    return places
