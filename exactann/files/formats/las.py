"""LAS and LAZ: each point is its stored integers times the header's scale, plus its offset, with nothing rounded.

A scale or an offset is the shortest decimal that gives its double: 0.01 is one hundredth, as its writer meant.

laspy and lazrs decode the points, and trust every count and size in the file. A wrong one would lose points, hang, or
abort the process on an allocation. So the functions below `Las` check each against the file's bytes first. In LAZ, the
points are compressed in *chunks*, and from point format 6 on a chunk keeps each group of fields in a *layer*.
"""

import math
import os
import struct
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import rational
from exactann.files.formats.las_system import DEGREE, System, stated_system
from exactann.files.source import Source, decoding
from exactann.points.pointset import Points
from exactann.points.storage import narrowed
from exactann.runtime.atomic import AnyPath
from exactann.runtime.extras import require
from exactann.runtime.progress import bar

LAS = (".las", ".laz")

_BYTES_AT_ONCE = 1 << 23
_SHORTEST_HEADER = 227
_VLR_HEADER, _EVLR_HEADER = 54, 60
_UNCHUNKED, _LAYERED = 1, 3  # kinds of compressor
_CHUNK_SIZE_AT = 12  # in a LASzip record
_LAYERS = {10: 9, 11: 1, 12: 2, 13: 1}  # of each type of item; extra bytes have one each


class Las(Source):
    """Its columns are x, y and z, or lon, lat and z if the header says degrees. `records` has the other fields too."""

    system: System | None
    keeps_records = False  # set before a reading, so that a file that will be written out again is decoded only once
    _kept: list[Any] | None = None

    def __init__(self, path: AnyPath) -> None:
        self.path, self.names, self.width = path, ["x", "y", "z"], 3
        _check_header(path)
        self.header = self.whole_header()
        if self.header.are_points_compressed:
            self.chunks_end = _check_chunks(path, self.header)
        else:
            _check_record_count(path, self.header)
        self.system = stated_system(self.header)
        if self.system and self.system.unit and self.system.unit.matches(DEGREE):
            self.names = ["lon", "lat", "z"]

    def coordinates(self) -> list[int]:
        """All three, unless the header says that they are not lengths in one unit."""
        if self.names[0] == "lon":
            raise ValueError(
                f"its header says degrees ({self.system}), which are not lengths. Project it first; or search the "
                'globe, without heights, by --columns lat,lon (in Python, columns="lat,lon"). To take the numbers as '
                'those of flat space, give --columns lon,lat,z --metric euclidean (in Python, columns="lon,lat,z" and '
                "dtype=float)"
            )
        unit, vertical = (self.system.unit, self.system.vertical_unit) if self.system else (None, None)
        if unit and (unit.is_angle or not unit.matches(vertical or unit)):
            raise ValueError(
                f"its header says that x, y and z are not lengths in one unit ({self.system}). Convert it first; or "
                'leave out the heights by --columns x,y (in Python, columns="x,y"). To take the numbers as they are, '
                "give --columns x,y,z"
            )
        return [0, 1, 2]

    def _open(self, read_evlrs: bool) -> Any:
        laspy = require("laspy", "las", "reading LAS")
        require("lazrs", "las", "reading LAS")
        backend = laspy.LazBackend.Lazrs  # the parallel one leaves threads behind, which a later fork would wait on
        with decoding("LAS"):
            return laspy.open(os.fspath(self.path), laz_backend=backend, read_evlrs=read_evlrs)

    def records(self) -> Iterator[Any]:
        """laspy's records, a few megabytes at a time."""
        if self.keeps_records and self._kept is None:
            self._kept = list(self._decoded())
        return self._decoded() if self._kept is None else iter(self._kept)

    def _decoded(self) -> Iterator[Any]:
        with self._open(read_evlrs=False) as reader, bar(self.header.point_count, "reading") as advance:
            if self.header.are_points_compressed:
                _prepare_decoder(reader)
            with decoding("LAS"):
                for records in reader.chunk_iterator(1 + _BYTES_AT_ONCE // self.header.point_format.size):
                    yield records
                    advance(len(records))
                if self.header.are_points_compressed:
                    _check_decoded_all(self.path, reader, self.chunks_end)

    def whole_header(self) -> Any:
        """A header of the caller's own, with the extended records that follow the points."""
        with self._open(read_evlrs=True) as reader:
            return reader.header

    def points(self, chosen: list[int]) -> Points:
        scales, offsets = self.header.scales[chosen].tolist(), self.header.offsets[chosen].tolist()
        if not all(map(math.isfinite, scales + offsets)) or not all(scales):
            raise ValueError(f"the header's scales {scales} must be finite and not 0, and its offsets {offsets} finite")
        parts, flags = [np.empty((0, len(chosen)), np.int32)], [np.empty(0, bool)]
        for records in self.records():
            parts.append(np.column_stack([records["XYZ"[axis]] for axis in chosen]))
            flags.append(np.array(records["withheld"], bool))
        integers, withheld = np.concatenate(parts), np.concatenate(flags)
        has_flags = self.header.version != "1.0"  # where that bit is part of the class
        self.absent = withheld if has_flags and withheld.any() else None
        steps = [rational(repr(scale)) for scale in scales]
        numerator = math.gcd(*(int(step.numerator) for step in steps))
        common = mpq(numerator, math.lcm(*(int(step.denominator) for step in steps)))
        factors = [int(step / common) for step in steps]
        if max(map(abs, factors)) >= 2**32:
            integers = narrowed(integers.astype(object) * np.array(factors, object))
        elif set(factors) != {1}:
            integers = integers * np.array(factors, np.int64)
        return Points(integers, common, tuple(rational(repr(offset)) for offset in offsets))

    def fields(self, chosen: list[int]) -> list[np.ndarray]:
        return list(self.points(chosen).astype(np.float64).T)

    def attributes(self) -> dict[str, np.ndarray]:
        """Every field but the position."""
        names = [name for name in self.header.point_format.dimension_names if name not in ("X", "Y", "Z")]
        parts = [[np.array(records[name]) for name in names] for records in self.records()]
        return {name: np.concatenate(column) for name, column in zip(names, zip(*parts, strict=True), strict=True)}


class Item(NamedTuple):
    """A part of a compressed record, such as its colour."""

    type: int
    size: int


def _damaged(cause: str) -> ValueError:
    return ValueError(f"the file is cut short or damaged: {cause}")


def _unreadable(cause: object) -> ValueError:
    return ValueError(f"the decoder, lazrs, cannot read this kind of LAZ ({cause}): convert it to LAS with LASzip")


def _unpack(file: IO[bytes], offset: int, layout: str) -> tuple[int, ...]:
    size = struct.calcsize(layout)
    if not 0 <= offset <= os.fstat(file.fileno()).st_size - size:
        raise _damaged(f"it has no byte {offset + size - 1:,}")
    file.seek(offset)
    return struct.unpack(layout, file.read(size))


def _check_header(path: AnyPath) -> None:
    """Check that the variable-length records before and after the points fit in the file."""
    size = os.path.getsize(path)
    with open(path, "rb") as file:
        if file.read(4) != b"LASF":
            raise ValueError("a LAS file begins with the letters LASF")
        [minor_version] = _unpack(file, 25, "B")
        header_size, points_start, vlrs = _unpack(file, 94, "<HII")
        if not _SHORTEST_HEADER <= header_size <= points_start <= size:
            raise _damaged(f"the header puts its points at byte {points_start:,} of {size:,}")
        if header_size + vlrs * _VLR_HEADER > points_start:
            raise _damaged(f"the header announces {vlrs:,} variable-length records, which do not fit")
        if minor_version >= 4:
            offset, evlrs = _unpack(file, 235, "<QI")
            if evlrs and not points_start <= offset <= size - evlrs * _EVLR_HEADER:
                raise _damaged(f"the header announces {evlrs:,} extended records, which do not fit")
            for _ in range(evlrs):
                [length] = _unpack(file, offset + 20, "<Q")
                offset += _EVLR_HEADER + length
                if offset > size:
                    raise _damaged("an extended record does not fit")


def _check_record_count(path: AnyPath, header: Any) -> None:
    """Uncompressed points fill the file up to its waveforms or extended records."""
    start = header.offset_to_point_data
    ends = [os.path.getsize(path)]
    if header.number_of_evlrs:
        ends.append(header.start_of_first_evlr)
    if header.start_of_waveform_data_packet_record >= start:
        ends.append(header.start_of_waveform_data_packet_record)
    _check_count(header, (min(ends) - start) // header.point_format.size)


def _check_count(header: Any, held: int) -> None:
    if held != header.point_count:
        raise _damaged(f"the header announces {header.point_count:,} points, but the file holds {held:,}")


def _check_chunks(path: AnyPath, header: Any) -> int | None:
    """Check how the points are compressed, and return the offset at which their last chunk ends, if that is known."""
    lazrs = require("lazrs", "las", "reading LAS")
    with decoding("LAZ"):
        record = header.vlrs.get("LasZipVlr")[0].record_data
        compression = lazrs.LazVlr(record)
        usual = lazrs.LazVlr.new_for_compression(header.point_format.id, header.point_format.num_extra_bytes)
    compressor, items = _compression(record)
    usual_compressor, usual_items = _compression(usual.record_data())
    if items != usual_items or (compressor == _LAYERED) != (usual_compressor == _LAYERED):
        raise _unreadable(f"it is not the usual compression of point format {header.point_format.id}")
    if not header.point_count:
        raise ValueError("the header announces no points")
    if compressor == _UNCHUNKED:
        return None
    start, size = header.offset_to_point_data + 8, os.path.getsize(path)
    with open(path, "rb") as file:
        [table] = _unpack(file, start - 8, "<q")
        if table == -1:  # a writer that cannot seek puts the offset last
            [table] = _unpack(file, size - 8, "<q")
        version, count = _unpack(file, table, "<II")
        if version or count > table - start:
            raise _damaged("the table of chunks is not where the header puts it")
        file.seek(header.offset_to_point_data)
        with decoding("LAZ"):
            chunks = lazrs.read_chunk_table(file, compression)
        if start + sum(length for _, length in chunks) != table:
            raise _damaged("the chunks do not add up to the compressed points")
        if compressor == _LAYERED:
            _check_count(header, _layered_points(file, start, [length for _, length in chunks], items))
            return None
    most = sum(points for points, _ in chunks)
    if compression.uses_variable_size_chunks():
        _check_count(header, most)
    elif not most - compression.chunk_size() < header.point_count <= most:
        raise _damaged(f"the header announces {header.point_count:,} points, which do not fill {count:,} chunks")
    return table


def _prepare_decoder(reader: Any) -> None:
    """Start laspy's decoder, and tell a compression that it lacks from damage.

    The first releases of LASzip had no chunks. lazrs decodes their points, but panics if it is given no size of chunk.
    """
    record = reader.header.vlrs.get("LasZipVlr")[0]
    if _compression(record.record_data)[0] == _UNCHUNKED:
        mended = bytearray(record.record_data)
        struct.pack_into("<I", mended, _CHUNK_SIZE_AT, 1)  # it goes unused
        record.record_data = bytes(mended)
    try:
        _ = reader.point_source
    except require("lazrs", "las", "reading LAS").LazrsError as error:
        raise _unreadable(error) from None


def _compression(record: bytes) -> tuple[int, list[Item]]:
    """The kind of compressor and the items, from a LASzip record."""
    compressor, count = struct.unpack_from("<H30xH", record)
    return compressor, [Item(*struct.unpack_from("<HH", record, 34 + 6 * i)) for i in range(count)]


def _layered_points(file: IO[bytes], offset: int, lengths: list[int], items: list[Item]) -> int:
    """Count the points. A chunk holds its first point, its count, the size of each layer, and then the layers."""
    record_size = sum(item.size for item in items)
    layers = sum(_LAYERS.get(item.type, item.size) for item in items)
    total = 0
    for length in lengths:
        if length > record_size:
            points, *sizes = _unpack(file, offset + record_size, f"<{1 + layers}I")
            if record_size + 4 * (1 + layers) + sum(sizes) != length:
                raise _damaged(f"the layers of the chunk at byte {offset:,} do not add up to its size")
            total += points
        offset += length
    return total


def _check_decoded_all(path: AnyPath, reader: Any, chunks_end: int | None) -> None:
    """Chunks without layers do not state their counts; but after the last point, the decoder stands at their end."""
    if chunks_end is not None:
        with open(path, "rb") as file:
            file.seek(chunks_end)
            following = file.read(16)
        if reader.point_source.read_raw_bytes(len(following)) != following:
            raise ValueError(f"the compressed data do not end after the {reader.header.point_count:,} points announced")
