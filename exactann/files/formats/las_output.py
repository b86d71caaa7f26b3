"""Points as LAS or LAZ, with fields added. What the format cannot hold is refused before the fields are known."""

import io
import itertools
from collections.abc import Iterable
from typing import IO, Any, NamedTuple

import numpy as np

from exactann.files.formats.las import Las
from exactann.runtime.extras import require

Fields = dict[str, np.ndarray]

_NAME_LENGTH = 32
_POINTS_AT_ONCE = 2_000_000  # enough chunks for every core, and few enough for Ctrl-C to take effect
_FIRST_VERSION = (1, 1, 2, 2, 3, 3, 4, 4, 4, 4, 4)  # 1.x, for each point format; laspy writes no 1.0

# What describes one extra field. Each of no_data, min and max is 8 bytes, and has room for three of them.
_DESCRIPTOR = np.dtype(
    {
        "names": ["type", "options", "no_data", "min", "max"],
        "formats": ["u1", "u1", "<u8", "<u8", "<u8"],
        "offsets": [2, 3, 40, 64, 88],
        "itemsize": 192,
    }
)
_HAS_NO_DATA, _HAS_RANGE = 0b001, 0b110


class Lattice(NamedTuple):
    """One axis as LAS stores it."""

    integers: np.ndarray
    scale: float
    offset: float


def unused(name: str, taken: Iterable[str]) -> str:
    """The name; or name_2, name_3 and so on, if a field has it already."""
    lowered = {other.lower() for other in taken}
    candidates = itertools.chain([name], (f"{name}_{i}" for i in itertools.count(2)))
    return next(candidate for candidate in candidates if candidate.lower() not in lowered)


def copy_of_las(source: Las) -> Any:
    """laspy's `LasData`, with every field and record that still holds in a new file."""
    laspy = require("laspy", "las", "writing LAS")
    header = source.whole_header()
    header.version = laspy.header.Version(1, max(header.version.minor, _FIRST_VERSION[header.point_format.id]))
    for records in (header.vlrs, header.evlrs or []):  # COPC's index says where points lie in the old file
        records[:] = [record for record in records if record.user_id != "copc"]
    for i, record in enumerate(header.evlrs or []):
        if isinstance(record.description, bytes):  # it is not ASCII, which is all that laspy writes there
            description = record.description.decode("ascii", "ignore")
            header.evlrs[i] = laspy.VLR(record.user_id, record.record_id, description, record.record_data_bytes())
    parts = [records.array for records in source.records()]
    stored = np.concatenate([_record_bytes(part) for part in parts]).view(parts[0].dtype).ravel()
    try:
        first = laspy.LasData(header.copy(), laspy.PackedPointRecord(stored[:1], header.point_format))
        write_las(first, False, io.BytesIO(), {})
    except (laspy.LaspyException, KeyError) as error:
        raise ValueError(f"laspy cannot write this header ({error})") from None
    return laspy.LasData(header, laspy.PackedPointRecord(stored, header.point_format))


def write_las(las: Any, compress: bool, file: IO[bytes], added: Fields) -> None:
    laspy = require("laspy", "las", "writing LAS")
    header, old = las.header.copy(), las.points.array
    described = b"".join(record.record_data_bytes() for record in header.vlrs.get("ExtraBytesVlr")[:1])
    header.add_extra_dims([laspy.ExtraBytesParams(name, values.dtype) for name, values in added.items()])
    stored = np.zeros(len(old), header.point_format.dtype())
    _record_bytes(stored)[:, : old.itemsize] = _record_bytes(old)  # the added fields come last
    for name, values in added.items():
        stored[name] = values
    for record in header.vlrs.extract("ExtraBytesVlr"):
        # laspy forgets no_data, and takes the range from the first point. As plain bytes, it leaves the record alone.
        descriptors = bytearray(described + record.record_data_bytes()[len(described) :])
        for i, name in enumerate(header.point_format.extra_dimension_names):
            _state_range(np.frombuffer(descriptors, _DESCRIPTOR)[i : i + 1], stored[name])
        header.vlrs.append(laspy.VLR(record.user_id, record.record_id, record.description, bytes(descriptors)))
    if header.point_format.id >= 6 and not header.vlrs.get("GeoKeyDirectoryVlr"):
        header.global_encoding.wkt = True  # these formats must, even with no coordinate system
    options = {"do_compress": compress, "laz_backend": laspy.LazBackend.LazrsParallel, "closefd": False}
    with laspy.LasWriter(file, header, **options, encoding_errors="ignore") as writer:  # which keeps Latin-1 as it is
        for start in range(0, len(stored), _POINTS_AT_ONCE):
            writer.write_points(laspy.PackedPointRecord(stored[start : start + _POINTS_AT_ONCE], header.point_format))
        if header.evlrs:
            writer.write_evlrs(header.evlrs)


def _record_bytes(records: np.ndarray) -> np.ndarray:
    """A row of bytes for each record. NumPy copies these several times as fast as records, which it takes by fields."""
    return records.view(np.uint8).reshape(len(records), records.itemsize)


def _state_range(descriptor: np.ndarray, values: np.ndarray) -> None:
    """Put in the least and the greatest of the finite values that are data. A field of several values gets no range."""
    if not descriptor["type"][0]:  # bare bytes, whose options are their number
        return
    descriptor["options"] &= ~np.uint8(_HAS_RANGE)
    extended = values.astype(f"<{values.dtype.kind}8")
    is_data = np.isfinite(extended)
    if descriptor["options"][0] & _HAS_NO_DATA:
        is_data &= values != descriptor["no_data"].view(extended.dtype).astype(values.dtype)[0]
    if values.ndim == 1 and is_data.any():
        descriptor["options"] |= _HAS_RANGE
        descriptor["min"], descriptor["max"] = extended[is_data].min().view("<u8"), extended[is_data].max().view("<u8")


def as_las(fields: Fields) -> Any:
    """A field goes under LAS's own name for it if it fits there, and is otherwise an extra one."""
    laspy = require("laspy", "las", "writing LAS")
    require("lazrs", "las", "writing LAS")
    header = laspy.LasHeader(version="1.4", point_format=7 if "red" in fields else 6)
    lattices = [_lattice(axis, fields[axis]) for axis in "xyz"]
    header.scales = np.array([lattice.scale for lattice in lattices])
    header.offsets = np.array([lattice.offset for lattice in lattices])
    colours = [name for name in ("red", "green", "blue") if name in fields and "red" in fields]
    if all(fields[name].dtype == np.uint8 for name in colours):  # LAS asks for 16 bits, and says to multiply by 256
        fields = fields | {name: fields[name].astype(np.uint16) * 256 for name in colours}
    standard = {dimension.name: dimension for dimension in header.point_format.dimensions}
    stored = {axis: lattice.integers for axis, lattice in zip("XYZ", lattices, strict=True)}
    for name, values in itertools.islice(fields.items(), 3, None):
        if name in standard and _fits(values, standard[name]):
            stored[name] = values
            continue
        name = unused(name[: _NAME_LENGTH - 4], [*standard, *stored, "bit_fields", "classification_flags"])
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
