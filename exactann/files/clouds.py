"""The queries written out again with fields for their answers, such as the distance to another cloud.

LAS to LAS and PLY to PLY keep all that the file holds. Between formats, every field of the points is carried over,
or the output is refused.
"""

import itertools
import os
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import IO

import numpy as np

from exactann.files.arrays import block
from exactann.files.formats.las import LAS, Las
from exactann.files.formats.las_output import Fields, as_las, copy_of_las, unused, write_las
from exactann.files.formats.ply import TYPES, BinaryPly, Ply, TextPly
from exactann.files.read import PointFile, reading
from exactann.files.tables.text import uncommented
from exactann.points.meaning import LATITUDE, LONGITUDE
from exactann.runtime.atomic import AnyPath, replacing, suffix
from exactann.runtime.fpmode import standard_mode

CLOUD_FORMATS = (*LAS, ".ply")

Writer = Callable[[IO[bytes], Fields], None]
"""Writes a cloud to a stream, with these fields added."""

_PLY_NAMES = {code: name for name, code in TYPES.items()}


class CloudOutput:
    """A file of queries on its way to `path`. What cannot be written is refused here, before any search."""

    @standard_mode
    def __init__(self, queries: PointFile, path: AnyPath) -> None:
        self.path = path
        self.writer, self.taken = _writer(queries, path)

    @standard_mode
    def write(self, **added: np.ndarray) -> None:
        """Each added field has a value for each query."""
        with replacing(self.path) as file:
            self.writer(file, {unused(name, self.taken): values for name, values in added.items()})


def _writer(queries: PointFile, path: AnyPath) -> tuple[Writer, Iterable[str]]:
    """The writer, and the names of the fields that it carries over."""
    source, kind = queries.source, suffix(path)
    if kind == ".ply" and isinstance(source, TextPly):
        return partial(_copy_text_ply, source), source.names
    if kind == ".ply" and isinstance(source, BinaryPly):
        return partial(_copy_binary_ply, source), source.names
    if isinstance(source, Las) and source.header.global_encoding.waveform_data_packets_internal:
        raise ValueError(f"{path} cannot hold the waveforms in {source.path}; write .csv or .npz instead")
    try:
        with reading(queries.path):
            if kind == ".ply":
                fields = {name: _for_ply(name, values) for name, values in _fields(queries).items()}
                return partial(_write_ply, fields), fields
            las = copy_of_las(source) if isinstance(source, Las) else as_las(_fields(queries))
            return partial(write_las, las, kind == ".laz"), list(las.header.point_format.dimension_names)
    except ValueError as error:
        raise ValueError(f"{error}. So {path} cannot hold the queries whole: write .csv or .npz") from None


def _fields(queries: PointFile) -> Fields:
    """Every column, with the coordinates first as x, y and z. On the globe, x is the longitude."""
    source = queries.source
    axes = queries.in_order([LONGITUDE, LATITUDE]).in_order(["x", "y"]).in_order(["x", "y", "z"]).chosen
    if len(axes) == 2 and "z" in source.names and source.names.index("z") not in axes:  # a search in plan
        axes = [*axes, source.names.index("z")]
    columns = source.fields(list(range(source.width)))
    if len(axes) not in (2, 3) or any(columns[i].ndim > 1 for i in axes):
        raise ValueError("a cloud has two or three coordinates")
    fields = {axis: columns[i] for axis, i in zip("xyz", axes, strict=False)}
    fields.setdefault("z", np.zeros_like(fields["x"]))
    titles = source.names or [""] * source.width
    others = [(titles[i] or f"column_{i}", columns[i]) for i in range(source.width) if i not in axes]
    if isinstance(source, Las):
        others += source.attributes().items()
    for title, values in others:
        name = re.sub(r"\W+", "_", title, flags=re.ASCII)
        for i, column in enumerate(values.reshape(len(values), -1).T):
            fields[unused(f"{name}_{i}" if values.ndim > 1 else name, fields)] = column
    return {name: _portable(name, values) for name, values in fields.items()}


def _portable(name: str, values: np.ndarray) -> np.ndarray:
    """In a little-endian type that LAS has."""
    if values.dtype.kind not in "iufb" or values.itemsize > 8:
        raise ValueError(f"field {name!r} holds {values.dtype}")
    code = values.dtype.str[1:]
    return values.astype("<" + {"b1": "u1", "f2": "f4"}.get(code, code))


def _for_ply(name: str, values: np.ndarray) -> np.ndarray:
    """PLY has no 64-bit integers."""
    if values.dtype.str[1:] in _PLY_NAMES:
        return values
    if max(int(values.max()), -int(values.min())) > 2**53:
        raise ValueError(f"field {name!r} has integers past 2^53")
    return values.astype("<f8")


def _declarations(fields: Fields) -> list[str]:
    return [f"property {_PLY_NAMES[values.dtype.str[1:]]} {name}" for name, values in fields.items()]


def _write_ply(fields: Fields, file: IO[bytes], added: Fields) -> None:
    fields = fields | {name: _portable(name, values) for name, values in added.items()}
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {len(fields['x'])}", *_declarations(fields)]
    file.write("\n".join([*lines, "end_header\n"]).encode())
    file.write(np.rec.fromarrays(list(fields.values())).tobytes())


def _extended_header(source: Ply, added: Fields) -> bytes:
    lines, at = source.header.lines, source.vertex.last_line
    line_end = lines[at - 1][len(lines[at - 1].rstrip(b"\r\n")) :]
    return b"".join([*lines[:at], *(line.encode() + line_end for line in _declarations(added)), *lines[at:]])


def _for_every_vertex(source: Ply, added: Fields) -> np.ndarray:
    """The added fields as records, in the file's byte order. A blank pixel gets NaN, or a count of 0."""
    is_seen = np.ones(source.vertex.count, bool)
    is_seen[source.blanks] = False
    types = [(name, source.header.order + values.dtype.str[1:]) for name, values in added.items()]
    records = np.empty(source.vertex.count, types)
    for name, values in added.items():
        records[name][~is_seen] = np.nan if values.dtype.kind == "f" else 0
        records[name][is_seen] = values
    return records


def _copy_text_ply(source: TextPly, file: IO[bytes], added: Fields) -> None:
    texts = (" ".join(map(repr, record)) for record in _for_every_vertex(source, added).tolist())
    ends = source.vertex_ends()
    end_line, end_word = next(ends)
    file.write(_extended_header(source, added))
    with open(source.path, encoding="latin-1", newline="") as text:  # a character for each byte
        for number, line in itertools.islice(enumerate(text, 1), len(source.header.lines), None):
            word_ends = [word.end() for word in re.finditer(r"\S+", uncommented(line))] if number == end_line else []
            written = 0
            while number == end_line:
                end = word_ends[end_word - 1]
                file.write(f"{line[written:end]} {next(texts)}".encode("latin-1"))
                written = end
                end_line, end_word = next(ends, (0, 0))
            file.write(line[written:].encode("latin-1"))


def _copy_binary_ply(source: BinaryPly, file: IO[bytes], added: Fields) -> None:
    start = source.header.size
    body = block(source.path, np.uint8, (os.path.getsize(source.path) - start,), start)
    ends = source.vertices([]).ends - start
    records = _for_every_vertex(source, added)
    file.write(_extended_header(source, added))
    file.write(np.insert(body, np.repeat(ends, records.itemsize), records.view(np.uint8)).data)
