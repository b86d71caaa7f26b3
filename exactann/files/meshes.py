"""The vertices of Wavefront .obj and Geomview .off meshes, as the decimals written. A vertex's index is its place."""

import re
import reprlib
from collections.abc import Iterator

from exactann.files.scans import Values
from exactann.files.text import Row, TextSource, words_by_line
from exactann.runtime.atomic import AnyPath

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


class Obj(TextSource):
    """The lines that begin with v. Where some give a weight or a colour and others do not, the rest are blank."""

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
                    raise ValueError(f"line {line}: this vertex is cut short")
                vertices += 1
                yield line, values + [""] * (self.width - len(values))
            elif keyword == "f":
                for corner in values:
                    vertex = corner.partition("/")[0]
                    if vertex.isdecimal() and int(vertex) > highest:
                        highest, highest_line = int(vertex), line
        if highest > vertices:
            raise ValueError(f"line {highest_line}: a face has vertex {highest:,}, but the file holds {vertices:,}")


class Off(TextSource):
    """Perhaps a keyword; the numbers of vertices, faces and edges; and then each vertex and each face."""

    def __init__(self, path: AnyPath) -> None:
        self.path = path
        lines = words_by_line(path)
        self.header_lines, words = next(lines, (1, [""]))
        if words[0].isdecimal():
            words = ["OFF", *words]
        keyword = _OFF_KEYWORD.fullmatch(words[0])
        if keyword is None:
            raise ValueError(f"line {self.header_lines}: an OFF file begins with OFF, not {reprlib.repr(words[0])}")
        if keyword["weight"] or "BINARY" in words:
            raise ValueError("homogeneous and binary OFF files are not read: save the mesh as plain OFF")
        counts = [*keyword["count"].split(), *words[1:]]  # ModelNet runs the first count into the keyword
        any_d = bool(keyword["any_d"])
        while len(counts) < 2 + any_d:
            self.header_lines, words = next(lines, (self.header_lines, [""]))
            counts += words
        if len(counts) > 3 + any_d or not all(count.isdecimal() and len(count) < 19 for count in counts):
            raise ValueError(f"line {self.header_lines}: the numbers of vertices, faces and edges belong here")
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
                    raise ValueError(f"line {values.line}: this is no face, but {announced}")
                values.skip_line()  # a colour may follow
        except EOFError:
            raise ValueError(f"the file is cut short: {announced}") from None
        values.check_end()
