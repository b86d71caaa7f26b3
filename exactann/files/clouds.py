"""The queries written out again with a distance field, which is how two clouds are compared.

LAS to LAS and PLY to PLY keep all that the file holds. Between formats, every field of the points is carried over,
or the output is refused.
"""

import itertools
import os
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import IO, Any, NamedTuple

import numpy as np

from exactann.files.arrays import block
from exactann.files.las import LAS, Las
from exactann.files.ply import TYPES, BinaryPly, Ply, TextPly
from exactann.files.read import PointFile, reading
from exactann.points.names import LATITUDE, LONGITUDE
from exactann.runtime.atomic import AnyPath, replacing, suffix
from exactann.runtime.extras import require
from exactann.runtime.mode import standard_mode

CLOUD_FORMATS = (*LAS, ".ply")

Fields = dict[str, np.ndarray]
Writer = Callable[[IO[bytes], np.ndarray], None]
"""Writes a cloud to a stream, given the distance of each of its points."""

_PLY_NAMES = {code: name for name, code in TYPES.items()}
_LAS_NAME_LENGTH = 32


class Lattice(NamedTuple):
    """One axis as LAS stores it."""

    integers: np.ndarray
    scale: float
    offset: float


class Cloud:
    """A file of queries on its way to `path`. What cannot be written is refused here, before any search."""

    @standard_mode
    def __init__(self, queries: PointFile, path: AnyPath) -> None:
        self.path = path
        self.writer = _writer(queries, path)

    @standard_mode
    def write(self, distances: np.ndarray) -> None:
        with replacing(self.path) as file:
            self.writer(file, distances)


def _writer(queries: PointFile, path: AnyPath) -> Writer:
    source, kind = queries.source, suffix(path)
    if kind == ".ply" and isinstance(source, TextPly):
        return partial(_copy_text_ply, source)
    if kind == ".ply" and isinstance(source, BinaryPly):
        return partial(_copy_binary_ply, source)
    if isinstance(source, Las) and source.header.global_encoding.waveform_data_packets_internal:
        raise ValueError(f"{path} cannot hold the waveforms in {source.path}; write .csv or .npz instead")
    if kind in LAS and isinstance(source, Las):
        return partial(_copy_las, source, kind == ".laz")
    try:
        with reading(queries.path):
            fields = _fields(queries)
            if kind == ".ply":
                return partial(_write_ply, {name: _for_ply(name, values) for name, values in fields.items()})
            return partial(_write_las, _as_las(fields), kind == ".laz")
    except ValueError as error:
        raise ValueError(f"{error}. So {path} cannot hold the queries whole: write .csv or .npz") from None


def _unused(name: str, taken: Iterable[str]) -> str:
    """The name; or name_2, name_3 and so on, if a field has it already."""
    lowered = {other.lower() for other in taken}
    candidates = itertools.chain([name], (f"{name}_{i}" for i in itertools.count(2)))
    return next(candidate for candidate in candidates if candidate.lower() not in lowered)


def _fields(queries: PointFile) -> Fields:
    """Every column, with the coordinates first as x, y and z. On the globe, x is the longitude."""
    source = queries.source
    axes = queries.in_order([LONGITUDE, LATITUDE]).in_order(["x", "y"]).in_order(["x", "y", "z"]).chosen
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
            fields[_unused(f"{name}_{i}" if values.ndim > 1 else name, fields)] = column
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


def _write_ply(fields: Fields, file: IO[bytes], distances: np.ndarray) -> None:
    fields = fields | {_unused("distance", fields): distances.astype("<f8")}
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {len(distances)}"]
    lines += [f"property {_PLY_NAMES[values.dtype.str[1:]]} {name}" for name, values in fields.items()]
    file.write("\n".join([*lines, "end_header\n"]).encode())
    file.write(np.rec.fromarrays(list(fields.values())).tobytes())


def _header_with_distance(source: Ply) -> bytes:
    lines, at = source.header.lines, source.vertex.last_line
    line_end = lines[at - 1][len(lines[at - 1].rstrip(b"\r\n")) :]
    declaration = f"property double {_unused('distance', source.names)}".encode() + line_end
    return b"".join([*lines[:at], declaration, *lines[at:]])


def _copy_text_ply(source: TextPly, file: IO[bytes], distances: np.ndarray) -> None:
    spelled = map(repr, distances.tolist())
    vertex_lines = (line for line, _ in source.rows([]))
    next_vertex = next(vertex_lines)
    file.write(_header_with_distance(source))
    with open(source.path, encoding="latin-1", newline="") as text:  # a character for each byte
        for number, line in itertools.islice(enumerate(text, 1), len(source.header.lines), None):
            if number == next_vertex:
                end = len(line.partition("#")[0].rstrip())
                line = f"{line[:end]} {next(spelled)}{line[end:]}"
                next_vertex = next(vertex_lines, 0)
            file.write(line.encode("latin-1"))


def _copy_binary_ply(source: BinaryPly, file: IO[bytes], distances: np.ndarray) -> None:
    start = source.header.size
    body = block(source.path, np.uint8, (os.path.getsize(source.path) - start,), start)
    ends = source.vertices([]).ends - start
    added = distances.astype(source.header.order + "f8").view(np.uint8)
    file.write(_header_with_distance(source))
    file.write(np.insert(body, np.repeat(ends, 8), added).data)


def _copy_las(source: Las, compress: bool, file: IO[bytes], distances: np.ndarray) -> None:
    laspy = require("laspy", "las", "writing LAS")
    header = source.whole_header()
    for records in (header.vlrs, header.evlrs or []):  # COPC's index says where points lie in the old file
        records[:] = [record for record in records if record.user_id != "copc"]
    stored = np.concatenate([records.array for records in source.records()])
    _write_las(laspy.LasData(header, laspy.PackedPointRecord(stored, header.point_format)), compress, file, distances)


def _write_las(las: Any, compress: bool, file: IO[bytes], distances: np.ndarray) -> None:
    laspy = require("laspy", "las", "writing LAS")
    name = _unused("distance", las.point_format.dimension_names)
    las.add_extra_dim(laspy.ExtraBytesParams(name, np.float64, "to the nearest point"))
    las[name] = distances
    las.write(file, do_compress=compress, laz_backend=laspy.LazBackend.Lazrs)


def _as_las(fields: Fields) -> Any:
    """A field goes under LAS's own name for it if it fits there, and is otherwise an extra one."""
    laspy = require("laspy", "las", "writing LAS")
    require("lazrs", "las", "writing LAS")
    header = laspy.LasHeader(version="1.4", point_format=7 if "red" in fields else 6)
    lattices = [_lattice(axis, fields[axis]) for axis in "xyz"]
    header.scales = np.array([lattice.scale for lattice in lattices])
    header.offsets = np.array([lattice.offset for lattice in lattices])
    standard = {dimension.name: dimension for dimension in header.point_format.dimensions}
    stored = {axis: lattice.integers for axis, lattice in zip("XYZ", lattices, strict=True)}
    for name, values in itertools.islice(fields.items(), 3, None):
        if name in standard and _fits(values, standard[name]):
            stored[name] = values
            continue
        name = _unused(name[: _LAS_NAME_LENGTH - 4], [*standard, *stored, "bit_fields", "classification_flags"])
        header.add_extra_dim(laspy.ExtraBytesParams(name, values.dtype))
        stored[name] = values
    las = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(fields["x"]), header=header))
    for name, values in stored.items():
        las[name] = values
    return las


def _fits(values: np.ndarray, dimension: Any) -> bool:
    if dimension.dtype == np.float64:
        return values.dtype.kind == "f"
    return values.dtype.kind in "iu" and dimension.min <= values.min() and values.max() <= dimension.max


def _lattice(axis: str, values: np.ndarray) -> Lattice:
    """32-bit integers, a power of ten and an offset, whose decimals read back in the type of `values` as these."""
    doubles = values.astype(np.float64)
    for places in range(23):  # the powers of ten that are doubles
        power = float(10**places)
        with np.errstate(over="ignore"):
            steps = np.rint(doubles * power)
        if not np.abs(steps).max() < 1e15:  # or the offset would not be the shortest decimal of its double
            break
        middle = np.rint((steps.min() + steps.max()) / 2)
        if np.abs(steps - middle).max() >= 2**31:
            break
        if np.array_equal((steps / power).astype(values.dtype), values):
            return Lattice((steps - middle).astype(np.int32), 1 / power, middle / power)
    raise ValueError(f"{axis} has more digits than LAS's 32-bit integers keep (.ply keeps them)")
