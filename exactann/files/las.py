"""LAS and LAZ: each point is its stored integers times the header's scale, plus its offset, with nothing rounded.

A scale or an offset is the shortest decimal that gives its double: 0.01 is one hundredth, as its writer meant.
"""

import math
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import rational
from exactann.files.las_checks import check_chunks, check_decoded_all, check_header, check_record_count, prepare_decoder
from exactann.files.las_system import DEGREE, System, stated_system
from exactann.files.source import Source, decoding
from exactann.points.intake import narrowed
from exactann.points.pointset import Points
from exactann.runtime.atomic import AnyPath
from exactann.runtime.extras import require
from exactann.runtime.progress import bar

LAS = (".las", ".laz")

_BYTES_AT_ONCE = 1 << 23


class Las(Source):
    """Its columns are x, y and z, or lon, lat and z if the header says degrees. `records` has the other fields too."""

    system: System | None

    def __init__(self, path: AnyPath) -> None:
        self.path, self.names, self.width = path, ["x", "y", "z"], 3
        check_header(path)
        self.header = self.whole_header()
        if self.header.are_points_compressed:
            self.chunks_end = check_chunks(path, self.header)
        else:
            check_record_count(path, self.header)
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
        with self._open(read_evlrs=False) as reader, bar(self.header.point_count, "reading") as advance:
            if self.header.are_points_compressed:
                prepare_decoder(reader)
            with decoding("LAS"):
                for records in reader.chunk_iterator(1 + _BYTES_AT_ONCE // self.header.point_format.size):
                    yield records
                    advance(len(records))
                if self.header.are_points_compressed:
                    check_decoded_all(self.path, reader, self.chunks_end)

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
