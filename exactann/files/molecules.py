"""A chemist's .xyz: the number of atoms, a comment, and a line for each atom. A file holds one such frame.

In the extended format, the comment declares the columns, the cell and the axes on which it repeats.
"""

import re
from collections.abc import Iterator
from itertools import islice

from gmpy2 import mpq

from exactann.arithmetic.numbers import rational
from exactann.files.columns import ELEMENTS
from exactann.files.decimals import is_missing, is_number
from exactann.files.text import Row, TextSource, open_text, words_by_line
from exactann.points.names import has_axes
from exactann.runtime.atomic import AnyPath

_SAMPLED_ATOMS = 200
_ENTRY = re.compile(r"""(?<!\w)(\w+)"?\s*=\s*("(?:\\.|[^"\\])*"|'[^']*'|\{[^}]*\}|\[[^=]*\]|\S+)""")
_PROPERTY = re.compile(r"([^:]+):[SRIL]:(\d{1,4})(?::|$)", re.IGNORECASE)
_TRUTHS = {"t": True, "true": True, "1": True, "f": False, "false": False, "0": False}


def is_molecule(path: AnyPath) -> bool:
    """Whether an .xyz file is a chemist's. A scanner's may begin with a count too, but has no elements."""
    with open_text(path) as file:
        head = list(islice(file, 2 + _SAMPLED_ATOMS))
    if len(head) < 3 or not re.fullmatch(r"\s*[0-9]{1,18}\s*", head[0]):
        return False
    if {"lattice", "properties"} & _entries(head[1]).keys():
        return True
    count, comment = int(head[0]), head[1].split()
    atoms = [words for words in map(str.split, head[2 : 2 + count]) if words]
    if not atoms or not _has_position(atoms[0]):
        return False
    if _has_position(comment) and len(comment) == len(atoms[0]):  # it is the first point, if the count includes it
        last = next(islice(words_by_line(path, below=1), count, None), None)
        if last is None or not _has_position(last[1]):
            return False
    is_header = has_axes(comment) and len(comment) == len(atoms[0])
    if not is_number(atoms[0][0]):
        return bool(re.fullmatch(r"[A-Z][a-z]?\d*", atoms[0][0])) or not is_header
    is_numbered = all(re.fullmatch(r"[0-9]{1,3}", words[0]) and 1 <= int(words[0]) <= ELEMENTS for words in atoms)
    return is_numbered and not is_header and (len(atoms[0]) == 4 or "." in atoms[0][3])


def _has_position(words: list[str]) -> bool:
    return len(words) >= 4 and all(is_number(word) or is_missing(word) for word in words[1:4])


class Molecule(TextSource):
    def __init__(self, path: AnyPath) -> None:
        self.path = path
        with open_text(path) as file:
            count, comment = file.readline().strip(), file.readline()
        if not re.fullmatch("[0-9]{1,18}", count):
            raise ValueError(f"line 1: {count[:30]!r} is not the number of atoms")
        self.count, entries = int(count), _entries(comment)
        if "properties" in entries:
            self.names = _columns(entries["properties"])
        else:
            _, first = next(words_by_line(path, below=2), (0, []))
            self.names = ["element", "x", "y", "z", *[""] * (len(first) - 4)]
        self.width = len(self.names)
        self.boxsize = _box(entries)

    def coordinates(self) -> list[int]:
        return [self.names.index(axis) for axis in "xyz"]

    def rows(self, chosen: list[int]) -> Iterator[Row]:
        lines, found = words_by_line(self.path, below=2), 0
        for line, words in islice(lines, self.count):
            if len(words) != self.width:
                raise ValueError(f"line {line}: {len(words)} cells, but an atom has {self.width}")
            found += 1
            yield line, words
        if found < self.count:
            raise ValueError(f"the file announces {self.count:,} atoms, but holds {found:,} below its comment line")
        for line, words in lines:
            if len(words) == 1 and words[0].isdigit():
                raise ValueError(f"line {line}: the file holds several frames; save the one to search on its own")
            raise ValueError(f"line {line}: more follows the {self.count:,} atoms that the file announces")


def _entries(comment: str) -> dict[str, str]:
    """The comment's key=value pairs, with the keys in lower case."""
    return {key.lower(): value.strip("\"'") for key, value in _ENTRY.findall(comment)}


def _items(value: str) -> list[str]:
    return re.findall(r"[^\s,\[\]{}]+", value)


def _columns(properties: str) -> list[str]:
    """From name:type:count, repeated. The three columns of `pos` are x, y and z."""
    names = []
    for name, count in _PROPERTY.findall(properties):
        if name.lower() in ("pos", "positions") and count == "3":
            names += ["x", "y", "z"]
        else:
            names += [name] if count == "1" else [f"{name}_{i}" for i in range(int(count))]
    if _PROPERTY.sub("", properties) or any(names.count(axis) != 1 for axis in "xyz"):
        raise ValueError(f"line 2: Properties must list name:type:count, with pos:R:3; got {properties[:60]!r}")
    return names


def _box(entries: dict[str, str]) -> tuple[mpq, ...] | None:
    """The size along x, y and z, or 0 where nothing repeats. With a Lattice and no pbc, every vector repeats."""
    flags = _items(entries.get("pbc", "T" if "lattice" in entries else "F").lower())
    if len(flags) not in (1, 3) or not set(flags) <= _TRUTHS.keys():
        raise ValueError(f"line 2: pbc must be T or F for each of three vectors; got {entries['pbc'][:30]!r}")
    repeats = [_TRUTHS[flag] for flag in flags] * (3 // len(flags))
    if not any(repeats):
        return None
    cells = _items(entries.get("lattice", ""))
    if len(cells) != 9 or not all(map(is_number, cells)):
        raise ValueError("line 2: a periodic cell needs a Lattice of nine numbers")
    sizes = [mpq(0)] * 3
    for start in (3 * vector for vector in range(3) if repeats[vector]):
        vector = [rational(cell) for cell in cells[start : start + 3]]
        axes = [axis for axis in range(3) if vector[axis]]
        if len(axes) != 1 or sizes[axes[0]]:
            raise ValueError(
                f"line 2: the cell is slanted or flat, since the Lattice vector {' '.join(cells[start : start + 3])} "
                "lies along no axis of its own. Only a rectangular cell can be searched; to search with no cell, "
                'write pbc="F F F"'
            )
        sizes[axes[0]] = abs(vector[axes[0]])
    return tuple(sizes)
