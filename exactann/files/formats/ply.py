"""The vertices of a PLY file, each property in its declared type. The other elements are checked to be all there."""

import os
import reprlib
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from exactann.files.arrays import block
from exactann.files.columns import unclear
from exactann.files.formats.scans import RangeScan, Values
from exactann.files.tables.text import Row, TextRows
from exactann.runtime.atomic import AnyPath
from exactann.runtime.errors import line_error

TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
TYPES |= {"float": "f4", "double": "f8"}

_ALL_TYPES = TYPES | {np.dtype(code).name: code for code in (*TYPES.values(), "i8", "u8", "f2")}
_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_LINE_ENDS = (b"\n", b"\r", b"\r\n")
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
class PlyHeader:
    order: str  # of bytes, as NumPy writes it; "=" for text
    elements: list[Element]
    lines: list[bytes]  # each with its line end

    @property
    def size(self) -> int:
        return sum(map(len, self.lines))


class Ply(RangeScan):
    def __init__(self, path: AnyPath, header: PlyHeader) -> None:
        vertices = [element for element in header.elements if element.name == "vertex"]
        if len(vertices) > 1:
            raise ValueError("the header declares vertices twice")
        if not vertices or not vertices[0].count:
            raise ValueError("there are no vertices")
        self.path, self.header, self.vertex = path, header, vertices[0]
        self.names, self.width = self.vertex.names, len(self.vertex.names)

    @property
    def axes(self) -> list[int]:
        """A mesh has no blank rows: its faces count every vertex."""
        is_mesh = any(other.count and other.lists for other in self.header.elements if other is not self.vertex)
        return [] if is_mesh else [i for i in super().axes if i not in self.vertex.lists]

    def _refuse_lists(self, chosen: list[int]) -> None:
        for i in self.vertex.lists.keys() & chosen:
            raise unclear(f"property {self.names[i]!r} is a list", self.names, self.width)


class TextPly(Ply, TextRows):
    def __init__(self, path: AnyPath, header: PlyHeader) -> None:
        super().__init__(path, header)
        self.types = self.vertex.types

    def rows(self, chosen: list[int]) -> Iterator[Row]:
        self._refuse_lists(chosen)
        return self.seen_rows(self._vertices(Values(self.path, below=len(self.header.lines))))

    def vertex_ends(self) -> Iterator[tuple[int, int]]:
        """For each vertex, blank or not, its last line and the number of values on that line up to its end."""
        values = Values(self.path, below=len(self.header.lines))
        return ((line, values.taken) for line, _ in self._vertices(values))

    def _vertices(self, values: Values) -> Iterator[Row]:
        for element in self.header.elements:
            rows = _text_rows(values, element)
            try:
                if element is self.vertex:
                    yield from values.vertices(rows)
                elif len(element.lists) == len(element.names):  # as faces are, of which there are many
                    for _ in range(element.count * len(element.lists)):
                        values.take_list()
                else:
                    deque(rows, maxlen=0)
            except EOFError:
                raise ValueError(f"the file is cut short in its {element.count:,} rows of {element.name}") from None
        values.check_end()


@dataclass
class ElementRows:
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
        wanted = list({*chosen, *self.axes})
        return self.seen_columns(dict(zip(wanted, self.vertices(wanted).values, strict=True)), chosen)

    def vertices(self, chosen: list[int]) -> ElementRows:
        data = block(self.path, np.uint8, (os.path.getsize(self.path),), 0)
        offset = self.header.size
        for element in self.header.elements:
            rows = _binary_rows(data, offset, element, chosen if element is self.vertex else [])
            offset = rows.end
            if element is self.vertex:
                vertices = rows
        rest, first = data[offset : offset + 3].tobytes(), data[self.header.size :][:1].tobytes()
        if rest and (rest not in _LINE_ENDS or first in _LINE_ENDS):  # a line end at both ends may be stray at either
            raise ValueError(f"there are more data than the header announces, from byte {offset:,} on")
        return vertices


def open_ply(path: AnyPath) -> Ply:
    header = _header(path)
    return TextPly(path, header) if header.order == "=" else BinaryPly(path, header)


def _header(path: AnyPath) -> PlyHeader:
    with open(path, encoding="latin-1", newline="") as file:  # a character for each byte, and any line end
        first = file.readline(16)
        if first.removeprefix("\xef\xbb\xbf").strip().lower() != "ply":
            raise line_error(1, "a PLY file begins with the word 'ply'")
        header = PlyHeader("", [], [first.encode("latin-1")])
        while (line := file.readline(_LONGEST_LINE)).endswith(("\n", "\r")):
            raw = line.encode("latin-1")
            if first.endswith("\r") and header.order != "=":  # a 10 after the last CR is the first byte of data
                raw = raw.removesuffix(b"\n") if line.split() == ["end_header"] else raw
            header.lines.append(raw)
            if header.order and line.split() == ["end_header"]:
                return header
            _declare(header, raw.decode(errors="replace"))
    raise ValueError("the file is cut short in its header")


def _declare(header: PlyHeader, line: str) -> None:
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
            raise line_error(number, f"{reprlib.repr(line.strip())} does not belong in a PLY header")
    elements[-1].names.append(name)
    elements[-1].types.append(np.dtype(header.order + _ALL_TYPES[kind]))
    elements[-1].last_line = number


def _is_integer(kind: str) -> bool:
    return kind in _ALL_TYPES and np.dtype(_ALL_TYPES[kind]).kind != "f"


def _text_rows(values: Values, element: Element) -> Iterator[list[str]]:
    """Each row, with an empty cell for each list."""
    width = len(element.names)
    for _ in range(element.count):
        row: list[str] = []
        for i in element.lists:
            row += values.take(i - len(row))
            values.take_list()
            row.append("")
        yield row + values.take(width - len(row))


def _binary_rows(data: np.ndarray, start: int, element: Element, chosen: list[int]) -> ElementRows:
    if not element.count or not element.names:
        return ElementRows(start, np.empty(0, np.int64), [])
    view = data.data
    places = [place - start for place in _places(view, start, element, 0)]
    size = places[-1]
    if start + size * element.count <= len(data):  # rows are nearly always alike: all triangles, or no lists at all
        table = data[start : start + size * element.count].reshape(-1, size)

        def column(i: int, dtype: np.dtype) -> np.ndarray:
            return table[:, places[i] : places[i] + dtype.itemsize].view(dtype)[:, 0]

        if all(np.ptp(column(i, dtype)) == 0 for i, dtype in element.lists.items()):
            ends = start + size * np.arange(1, element.count + 1)
            return ElementRows(start, ends, [column(i, element.types[i]) for i in chosen])
    elif not element.lists:
        raise element.cut_short((len(data) - start) // size)
    bounds = [start]
    packed = {i: bytearray() for i in chosen}
    for row in range(element.count):
        places = _places(view, bounds[-1], element, row)
        bounds.append(places[-1])
        for i in chosen:
            packed[i] += view[places[i] : places[i + 1]]
    return ElementRows(start, np.array(bounds[1:]), [np.frombuffer(packed[i], element.types[i]) for i in chosen])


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
