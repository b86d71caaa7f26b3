"""The vertices of a PLY file, each property in its declared type. The other elements are checked to be all there."""

import os
import reprlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import IO

import numpy as np

from exactann.files.arrays import block, side_by_side
from exactann.files.columns import Columns, axes, picked, unclear
from exactann.files.table import open_text
from exactann.points.intake import as_points
from exactann.points.pointset import may_round_twice
from exactann.runtime.atomic import AnyPath

_OLD_NAMES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
_TYPES = {np.dtype(code).name: code for code in (*_OLD_NAMES.values(), "i8", "u8", "f2", "f4", "f8")}
_TYPES |= _OLD_NAMES | {"float": "f4", "double": "f8"}
_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_LINES_AT_ONCE = 1 << 14


@dataclass
class Element:
    name: str
    count: int
    names: list[str] = field(default_factory=list)
    types: list[np.dtype] = field(default_factory=list)
    lists: dict[int, np.dtype] = field(default_factory=dict)  # the type of the length, for each list property

    def cut_short(self, row: int) -> ValueError:
        return ValueError(f"the file is cut short at {self.name} {row:,} of {self.count:,}")


def read_ply(path: AnyPath, columns: Columns) -> np.ndarray:
    with open(path, "rb") as file:
        order, elements, lines = _header(file)
        offset = file.tell()
    vertex = next((element for element in elements if element.name == "vertex"), None)
    if vertex is None or not vertex.count:
        raise ValueError("there are no vertices")
    width = len(vertex.names)
    chosen = axes(vertex.names) if columns is None else picked(columns, vertex.names, width)
    if not chosen or vertex.lists.keys() & chosen:
        raise unclear("a list is no coordinate" if chosen else "the vertices have no x and y", vertex.names, width)
    found = []
    if order == "=":
        with open_text(path) as text:
            rows = ((number, line) for number, line in enumerate(text, 1) if number > lines and not line.isspace())
            for element in elements:
                found += _ascii(rows, element, chosen if element is vertex else [])
            for number, _ in rows:
                raise ValueError(f"line {number}: there are more rows than the header announces")
    else:
        for element in elements:
            values, offset = _binary(path, offset, element, chosen if element is vertex else [])
            found += values
        if block(path, np.uint8, (os.path.getsize(path) - offset,), offset).tobytes().strip(b"\0\r\n "):
            raise ValueError(f"byte {offset:,}: there are more data than the header announces")
    return side_by_side(found)


def _header(file: IO[bytes]) -> tuple[str, list[Element], int]:
    """The byte order, the elements, and the number of lines read."""
    if file.readline(16).decode("utf-8-sig", "replace").strip().lower() != "ply":
        raise ValueError("line 1: a PLY file begins with the word 'ply'")
    order = ""
    elements: list[Element] = []
    for number, raw in enumerate(file, 2):
        line = raw.decode("utf-8", "replace")
        match line.split():
            case ["end_header"] if order:
                return order, elements, number
            case [] | ["comment" | "obj_info", *_]:
                pass
            case ["format", name, _] if name in _ORDERS:
                order = _ORDERS[name]
            case ["element", name, count] if order and count.isdecimal():
                elements.append(Element(name, int(count)))
            case ["property", *kinds, name] if elements and kinds and kinds[-1] in _TYPES:
                element = elements[-1]
                if len(kinds) == 3 and kinds[0] == "list" and _TYPES.get(kinds[1], "f")[0] != "f":
                    element.lists[len(element.names)] = np.dtype(order + _TYPES[kinds[1]])
                elif len(kinds) > 1:
                    raise ValueError(f"line {number}: {reprlib.repr(line.strip())} is not a PLY property")
                element.names.append(name)
                element.types.append(np.dtype(order + _TYPES[kinds[-1]]))
            case _ if raw.endswith(b"\n"):
                raise ValueError(f"line {number}: {reprlib.repr(line.strip())} does not belong in a PLY header")
    raise ValueError("the file is cut short in its header")


def _ascii(lines: Iterator[tuple[int, str]], element: Element, chosen: list[int]) -> list[np.ndarray]:
    width = len(element.names)
    parts: list[list[np.ndarray]] = [[] for _ in chosen]
    for start in range(0, element.count if width else 0, _LINES_AT_ONCE):
        wanted = min(_LINES_AT_ONCE, element.count - start)
        numbers, cells = [], []
        for number, line in islice(lines, wanted):
            row = _without_lists(line.split(), element) if element.lists else line.split()
            if len(row) != width:
                raise ValueError(f"line {number}: this {element.name} is cut short, or has more values than declared")
            numbers.append(number)
            cells += row
        if len(numbers) < wanted:
            raise element.cut_short(start + len(numbers))
        for part, i in zip(parts, chosen, strict=True):
            part.append(_declared(cells[i::width], element.types[i], numbers))
    return [np.concatenate(part) for part in parts]


def _without_lists(row: list[str], element: Element) -> list[str]:
    """The row with only the length left of each list; empty if a list is incomplete."""
    for i in element.lists:
        if i >= len(row) or not row[i].isdecimal() or i + int(row[i]) >= len(row):
            return []
        del row[i + 1 : i + 1 + int(row[i])]
    return row


def _declared(cells: list[str], dtype: np.dtype, numbers: list[int]) -> np.ndarray:
    try:
        return _rounded(cells, dtype)
    except (ValueError, OverflowError):
        for cell, number in zip(cells, numbers, strict=True):
            try:
                _rounded([cell], dtype)
            except (ValueError, OverflowError):
                raise ValueError(f"line {number}: {reprlib.repr(cell)} is not a finite {dtype}") from None
        raise


def _rounded(cells: list[str], dtype: np.dtype) -> np.ndarray:
    if dtype.kind != "f":
        return np.array(list(map(int, cells)), dtype)
    doubles = np.array(list(map(float, cells)))
    with np.errstate(over="ignore", invalid="ignore"):
        values = doubles.astype(dtype)
        halfway = (values != doubles) & may_round_twice(doubles, dtype)
    if halfway.any():
        values[halfway] = as_points([[cells[i]] for i in np.flatnonzero(halfway)]).astype(dtype)[:, 0]
    if not np.isfinite(values).all():
        raise OverflowError
    return values


def _binary(path: AnyPath, offset: int, element: Element, chosen: list[int]) -> tuple[list[np.ndarray], int]:
    """The chosen properties, and the offset at which the element ends."""
    if not element.count or not element.names:
        return [], offset
    data = np.asarray(np.memmap(path, np.uint8, "r"))[offset:]
    view = data.data
    places = _places(view, 0, element, 0)
    size = places[-1]
    if size * element.count <= len(data):  # rows are nearly always alike: all triangles, or no lists at all
        rows = data[: size * element.count].reshape(-1, size)

        def column(i: int, dtype: np.dtype) -> np.ndarray:
            return rows[:, places[i] : places[i] + dtype.itemsize].view(dtype)[:, 0]

        if all(np.ptp(column(i, dtype)) == 0 for i, dtype in element.lists.items()):
            return [column(i, element.types[i]) for i in chosen], offset + rows.size
    elif not element.lists:
        raise element.cut_short(len(data) // size)
    end, values = 0, [bytearray() for _ in chosen]
    for row in range(element.count):
        places = _places(view, end, element, row)
        end = places[-1]
        for value, i in zip(values, chosen, strict=True):
            value += view[places[i] : places[i + 1]]
    return [np.frombuffer(value, element.types[i]) for value, i in zip(values, chosen, strict=True)], offset + end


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
