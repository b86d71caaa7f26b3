"""Four small text formats: the meshes .obj and .off, a chemist's .xyz, and TSPLIB's .tsp.

Each reader finds the row of every vertex, atom or node, and checks what the file announces against what it holds. The
numbers are the decimals that are written, and a point's index is its place, counted from 0.
"""

import re
import reprlib
from collections.abc import Iterator
from itertools import islice, takewhile

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import rational
from exactann.files.columns import ELEMENTS
from exactann.files.decimals import is_missing, is_number
from exactann.files.formats.scans import Values
from exactann.files.tables.text import Row, TextRows, open_text, words_by_line
from exactann.points.convert import as_points
from exactann.points.meaning import has_axes
from exactann.points.pointset import Points
from exactann.points.storage import from_rationals
from exactann.runtime.atomic import AnyPath
from exactann.runtime.errors import line_error

_POSITION = ["x", "y", "z"]
_COLOUR = ["red", "green", "blue"]
_OBJ_COLUMNS = {
    2: ["x", "y"],
    3: _POSITION,
    4: [*_POSITION, "weight"],
    6: [*_POSITION, *_COLOUR],
    7: [*_POSITION, *_COLOUR, "alpha"],
}
_OFF_KEYWORD = re.compile(r"(?P<texture>ST)?(?P<colour>C)?(?P<normal>N)?(?P<weight>4)?(?P<any_d>n)?OFF(?P<count>\d*)")

_SAMPLED_ATOMS = 200
_ENTRY = re.compile(r"""(?<!\w)(\w+)"?\s*=\s*("(?:\\.|[^"\\])*"|'[^']*'|\{[^}]*\}|\[[^=]*\]|\S+)""")
_PROPERTY = re.compile(r"([^:]+):[SRIL]:(\d{1,4})(?::|$)", re.IGNORECASE)
_FLAGS = {"t": True, "true": True, "1": True, "f": False, "false": False, "0": False}

_TSP_METRICS = {"EUC": "euclidean", "CEIL": "euclidean", "ATT": "euclidean", "MAN": "manhattan", "MAX": "chebyshev"}
_TSP_METRICS |= {"GEO": "great_circle", "GEOM": "great_circle"}


class Obj(TextRows):
    """The lines that begin with v. A weight or a colour that only some of them give is blank in the rest."""

    def __init__(self, path: AnyPath) -> None:
        self.path = path
        self.width = max((len(words) - 1 for _, words in self._statements() if words[0] == "v"), default=0)
        if not self.width:
            raise ValueError("there are no vertices: no line begins with v")
        if self.width not in _OBJ_COLUMNS:
            raise ValueError(f"a vertex has {self.width} values, where x y z and perhaps a weight or a colour belong")
        self.names = _OBJ_COLUMNS[self.width]

    def _statements(self) -> Iterator[Row]:
        """The lines, each joined to the next if it ends in a backslash."""
        lines = words_by_line(self.path)
        for line, words in lines:
            while words[-1].endswith("\\") and (following := next(lines, None)):
                words = " ".join(words).removesuffix("\\").split() + following[1]
            yield line, words

    def rows(self, chosen: list[int]) -> Iterator[Row]:
        vertices = highest = highest_line = 0
        for line, (keyword, *values) in self._statements():
            if keyword == "v":
                if len(values) < min(self.width, 3):
                    raise line_error(line, "this vertex is cut short")
                vertices += 1
                yield line, values + [""] * (self.width - len(values))
            elif keyword == "f":
                for corner in values:
                    vertex = corner.partition("/")[0]
                    if vertex.isdecimal() and int(vertex) > highest:
                        highest, highest_line = int(vertex), line
        if highest > vertices:
            raise line_error(highest_line, f"a face has vertex {highest:,}, but the file holds {vertices:,}")


class Off(TextRows):
    """Perhaps a keyword; the numbers of vertices, faces and edges; and then each vertex and each face."""

    def __init__(self, path: AnyPath) -> None:
        self.path = path
        lines = words_by_line(path)
        self.header_lines, words = next(lines, (1, [""]))
        if words[0].isdecimal():
            words = ["OFF", *words]
        keyword = _OFF_KEYWORD.fullmatch(words[0])
        if keyword is None:
            raise line_error(self.header_lines, f"an OFF file begins with OFF, not {reprlib.repr(words[0])}")
        if keyword["weight"] or "BINARY" in words:
            raise ValueError("homogeneous and binary OFF files are not read: save the mesh as plain OFF")
        counts = [*keyword["count"].split(), *words[1:]]  # ModelNet runs the first count into the keyword
        any_d = bool(keyword["any_d"])
        while len(counts) < 2 + any_d:
            self.header_lines, words = next(lines, (self.header_lines, [""]))
            counts += words
        if len(counts) > 3 + any_d or not all(count.isdecimal() and len(count) < 19 for count in counts):
            raise line_error(self.header_lines, "the numbers of vertices, faces and edges belong here")
        self.d = int(counts.pop(0)) if any_d else 3
        self.vertices, self.faces = int(counts[0]), int(counts[1])
        _, first = next(lines, (0, []))
        if not self.vertices or not first:
            raise ValueError("there are no vertices")
        normal = ["nx", "ny", "nz"] if keyword["normal"] else []
        texture = ["s", "t"] if keyword["texture"] else []
        self.width = self.d + len(normal) + len(texture)
        if keyword["colour"]:  # of no fixed length
            self.width = max(self.width, len(first))
        colour = [*_COLOUR, "alpha"][: self.width - self.d - len(normal) - len(texture)]
        names = [*_POSITION, *normal, *colour, *texture]
        self.names = names if self.d == 3 and len(names) == self.width else []

    def coordinates(self) -> list[int]:
        return list(range(self.d))

    def rows(self, chosen: list[int]) -> Iterator[Row]:
        values = Values(self.path, below=self.header_lines)
        announced = f"the header announces {self.vertices:,} vertices and {self.faces:,} faces"
        try:
            yield from values.vertices(values.take(self.width) for _ in range(self.vertices))
            for _ in range(self.faces):
                if not all(map(str.isdecimal, values.take_list())):
                    raise line_error(values.line, f"this is no face, but {announced}")
                values.skip_line()  # a colour may follow
        except EOFError:
            raise ValueError(f"the file is cut short: {announced}") from None
        values.check_end()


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


class Molecule(TextRows):
    """One frame: the number of atoms, a comment, and a line for each atom.

    In the extended format, the comment declares the columns, the cell and the axes on which it repeats.
    """

    def __init__(self, path: AnyPath) -> None:
        self.path = path
        with open_text(path) as file:
            count, comment = file.readline().strip(), file.readline()
        if not re.fullmatch("[0-9]{1,18}", count):
            raise line_error(1, f"{count[:30]!r} is not the number of atoms")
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
                raise line_error(line, f"{len(words)} cells, but an atom has {self.width}")
            found += 1
            yield line, words
        if found < self.count:
            raise ValueError(f"the file announces {self.count:,} atoms, but holds {found:,} below its comment line")
        for line, words in lines:
            if len(words) == 1 and words[0].isdigit():
                raise line_error(line, "the file holds several frames; save the one to search on its own")
            raise line_error(line, f"more follows the {self.count:,} atoms that the file announces")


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
        raise line_error(2, f"Properties must list name:type:count, with pos:R:3; got {properties[:60]!r}")
    return names


def _box(entries: dict[str, str]) -> tuple[mpq, ...] | None:
    """The size along x, y and z, or 0 where nothing repeats. With a Lattice and no pbc, every vector repeats."""
    flags = _items(entries.get("pbc", "T" if "lattice" in entries else "F").lower())
    if len(flags) not in (1, 3) or not set(flags) <= _FLAGS.keys():
        raise line_error(2, f"pbc must be T or F for each of three vectors; got {entries['pbc'][:30]!r}")
    repeats = [_FLAGS[flag] for flag in flags] * (3 // len(flags))
    if not any(repeats):
        return None
    cells = _items(entries.get("lattice", ""))
    if len(cells) != 9 or not all(map(is_number, cells)):
        raise line_error(2, "a periodic cell needs a Lattice of nine numbers")
    sizes = [mpq(0)] * 3
    for start in (3 * vector for vector in range(3) if repeats[vector]):
        vector = [rational(cell) for cell in cells[start : start + 3]]
        axes = [axis for axis in range(3) if vector[axis]]
        if len(axes) != 1 or sizes[axes[0]]:
            raise line_error(
                2,
                f"the cell is slanted or flat, since the Lattice vector {' '.join(cells[start : start + 3])} "
                "lies along no axis of its own. Only a rectangular cell can be searched; to search with no cell, "
                'write pbc="F F F"',
            )
        sizes[axes[0]] = abs(vector[axes[0]])
    return tuple(sizes)


class Tsp(TextRows):
    """The nodes of a TSPLIB problem, whose EDGE_WEIGHT_TYPE names the metric.

    Distances are the true ones: TSPLIB's rounding to integers, and ATT's division by √10, are left to the caller.
    """

    def __init__(self, path: AnyPath) -> None:
        self.path = path
        entries = {}
        for line, words in words_by_line(path):
            key, _, value = " ".join(words).upper().partition(":")
            entries[key.strip()] = value.strip()
            if "NODE_COORD_SECTION" in entries:
                self.header_lines = line
                break
            if entries.get("EDGE_WEIGHT_TYPE") == "EXPLICIT":
                raise line_error(line, "EXPLICIT weights are a table of distances, which no points give")
        else:
            raise ValueError("there is no NODE_COORD_SECTION")
        if not entries.get("DIMENSION", "").isdecimal() or not entries.get("EDGE_WEIGHT_TYPE"):
            raise ValueError("the header must give DIMENSION, the number of nodes, and EDGE_WEIGHT_TYPE")
        self.count = int(entries["DIMENSION"])
        self.weights = entries["EDGE_WEIGHT_TYPE"]
        self.metric = _TSP_METRICS.get(self.weights.partition("_")[0], self.weights)
        solid = self.weights.endswith("3D") or entries.get("NODE_COORD_TYPE") == "THREED_COORDS"
        self.names = ["lat", "lon"] if self.metric == "great_circle" else list("xyz" if solid else "xy")
        self.width = len(self.names)

    def rows(self, chosen: list[int]) -> Iterator[Row]:
        lines = words_by_line(self.path, below=self.header_lines)
        nodes: dict[int, Row] = {}
        for line, (node, *cells) in takewhile(lambda row: not row[1][0][0].isalpha(), lines):
            if len(cells) != self.width:
                raise line_error(line, f"{len(cells)} coordinates, but {self.weights} takes {self.width}")
            if not node.isdecimal() or not 1 <= int(node) <= self.count or int(node) in nodes:
                raise line_error(line, f"nodes are numbered from 1 to {self.count:,}, each once; got {node!r}")
            nodes[int(node)] = line, cells
        if len(nodes) != self.count:
            raise ValueError(f"the header announces {self.count:,} nodes, but the file holds {len(nodes):,}")
        return (nodes[node] for node in sorted(nodes))

    def points(self, chosen: list[int]) -> np.ndarray | Points:
        written = super().points(chosen)
        if self.weights != "GEO":
            return written
        return from_rationals([_degrees(angle) for angle in as_points(written).rationals().flat], len(chosen))

    def fields(self, chosen: list[int]) -> list[np.ndarray]:
        if self.weights != "GEO":
            return super().fields(chosen)
        return list(as_points(self.points(chosen)).astype(np.float64).T)


def _degrees(angle: mpq) -> mpq:
    """GEO writes degrees and minutes as DDD.MM."""
    whole = int(angle)
    return whole + (angle - whole) * mpq(100, 60)
