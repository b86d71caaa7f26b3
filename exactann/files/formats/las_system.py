"""The coordinate system that a LAS header states, as WKT or as GeoTIFF keys, in parts that can be compared.

One system can be written in many ways, and a header may leave any part out. Two systems are equal if each part
that both state is the same. pyproj reads WKT and EPSG codes, and knows nothing of the other GeoTIFF keys.
"""

import contextlib
import math
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from exactann.runtime.extras import require


class Key(IntEnum):
    """GeoTIFF's keys. The value of each is an EPSG code, but for the model and the method."""

    MODEL = 1024
    GEODETIC_SYSTEM = 2048
    DATUM = 2050
    ANGULAR_UNIT = 2054
    PROJECTED_SYSTEM = 3072
    PROJECTION = 3074
    METHOD = 3075
    LINEAR_UNIT = 3076
    VERTICAL_SYSTEM = 4096
    VERTICAL_UNIT = 4099


_GEOGRAPHIC_MODEL = 2
_DEGREE = 9102
_NO_CODE = (0, 32767)  # undefined and user-defined
_WKT, _KEYS, _DOUBLES = 2112, 34735, 34736  # the ids of records; the last holds the values of keys that are no integers

# A user-defined projection, in PROJ's words. GeoTIFF has several keys for the origin, and a method uses one of them.
_METHODS = {1: "tmerc", 7: "merc", 8: "lcc", 9: "lcc", 10: "laea", 11: "aea", 16: "sterea", 18: "cass", 22: "poly"}
_PARAMETERS = {3078: "lat_1", 3079: "lat_2", 3080: "lon_0", 3081: "lat_0", 3082: "x_0", 3083: "y_0", 3092: "k_0"}
_PARAMETERS |= {3084: "lon_0", 3085: "lat_0", 3086: "x_0", 3087: "y_0", 3088: "lon_0", 3089: "lat_0", 3093: "k_0"}

# Writers round the constants of a system. These allow for that, and decide nothing about any distance.
_SAME_UNIT = 1e-7  # relative; the US survey foot is 2e-6 longer than the foot
_SAME_PLACE = 1e-7  # degrees, or about a centimetre


class LengthOrAngleUnit(NamedTuple):
    name: str
    size: float  # in metres or radians
    is_angle: bool = False

    def matches(self, other: "LengthOrAngleUnit") -> bool:
        return self.is_angle == other.is_angle and math.isclose(self.size, other.size, rel_tol=_SAME_UNIT)


DEGREE = LengthOrAngleUnit("degree", math.pi / 180, is_angle=True)


@dataclass(eq=False)
class System:
    """A part is None if the header does not state it."""

    name: str | None = None
    geodetic: Any = None  # pyproj's system of latitude and longitude
    projected: Any = None  # pyproj's system, or the bare keys if their method is not among `_METHODS`
    unit: LengthOrAngleUnit | None = None  # of x and y; it overrides that of `projected`
    vertical_datum: Any = None  # as pyproj's system of heights in metres, since a bare datum cannot be pickled
    vertical_unit: LengthOrAngleUnit | None = None
    corners: np.ndarray = field(default_factory=lambda: np.empty((2, 0)))  # of the file's points: x, and then y

    def __str__(self) -> str:
        words = [self.name or (f"a system on {self.geodetic.name}" if self.geodetic else "an unnamed system")]
        if self.unit:
            words.append(f"x and y in {self.unit.name}")
        if self.vertical_unit:
            words.append(f"z in {self.vertical_unit.name}")
        if self.vertical_datum:
            words.append(f"heights from {self.vertical_datum.name}")
        return ", ".join(words)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):  # the name of a GeoSeries's system
            other = System(**_parts_of(_pyproj().CRS(other)))
        if not isinstance(other, System):
            return NotImplemented
        units = [(self.unit, other.unit), (self.vertical_unit, other.vertical_unit)]
        if not all(ours.matches(theirs) for ours, theirs in units if ours and theirs):
            return False
        if self.vertical_datum and other.vertical_datum and self.vertical_datum != other.vertical_datum:
            return False
        if self.geodetic and other.geodetic and not self.geodetic.equals(other.geodetic, ignore_axis_order=True):
            return False
        return not (self.projected and other.projected) or self._projects_like(other)

    def as_json(self) -> dict[str, Any]:
        """For a stored index. pyproj's objects are in PROJJSON."""
        words = {name: getattr(self, name) for name in ("name", "unit", "vertical_unit")}
        for name in ("geodetic", "projected", "vertical_datum"):
            part = getattr(self, name)
            words[name] = part.to_json() if hasattr(part, "to_json") else part
        return words | {"corners": self.corners.tolist(), "text": str(self)}

    @classmethod
    def from_json(cls, words: dict[str, Any]) -> "System":
        crs, projected = _pyproj().crs, words["projected"]
        if isinstance(projected, dict):  # GeoTIFF's keys, which JSON has turned into text
            projected = {int(key): value for key, value in projected.items()}
        return cls(
            name=words["name"],
            geodetic=words["geodetic"] and crs.CRS.from_json(words["geodetic"]),
            projected=crs.CRS.from_json(projected) if isinstance(projected, str) else projected,
            unit=words["unit"] and LengthOrAngleUnit(*words["unit"]),
            vertical_datum=words["vertical_datum"] and crs.CRS.from_json(words["vertical_datum"]),
            vertical_unit=words["vertical_unit"] and LengthOrAngleUnit(*words["vertical_unit"]),
            corners=np.array(words["corners"]),
        )

    def _projects_like(self, other: "System") -> bool:
        """Two projections are one if they put the corners of both files at the same places on the globe."""
        if self.projected == other.projected:
            return True
        if isinstance(self.projected, dict) or isinstance(other.projected, dict):
            return False
        corners = np.hstack([self.corners, other.corners])
        with contextlib.suppress(_pyproj().exceptions.ProjError):
            ours, theirs = self._on_the_globe(corners), other._on_the_globe(corners)
            return bool(np.isfinite(ours).all() and np.allclose(ours, theirs, rtol=0, atol=_SAME_PLACE))
        return False

    def _on_the_globe(self, places: np.ndarray) -> np.ndarray:
        inverse = _pyproj().Transformer.from_crs(self.projected, self.projected.geodetic_crs, always_xy=True)
        own_size = self.projected.axis_info[0].unit_conversion_factor
        return np.array(inverse.transform(*(places * (self.unit.size / own_size if self.unit else 1))))


@dataclass(eq=False)
class StoredSystem:
    """The system of a stored index. It needs pyproj only when it is compared, so the index opens without."""

    words: dict[str, Any]

    def as_json(self) -> dict[str, Any]:
        return self.words

    def __str__(self) -> str:
        return self.words["text"]

    def __eq__(self, other: object) -> bool:
        if isinstance(other, StoredSystem) and self.words == other.words:
            return True
        return self._system == other

    @cached_property
    def _system(self) -> System:
        return System.from_json(self.words)


def stated_system(header: Any) -> System | None:
    """From laspy's header. Where both are there, the keys give only the parts that the WKT leaves out."""
    every_record = [*header.vlrs, *(header.evlrs or [])]
    records = {each.record_id: each.record_data_bytes() for each in every_record if each.user_id == "LASF_Projection"}
    parts: dict[str, Any] = {}
    if _KEYS in records:
        parts |= _parts_of_keys(_keys(records[_KEYS], records.get(_DOUBLES, b"")))
    if _WKT in records:
        parts |= _parts_of(_known(_pyproj().CRS.from_wkt, records[_WKT].rstrip(b"\0").decode(errors="replace")))
    return System(**parts, corners=np.column_stack([header.mins[:2], header.maxs[:2]])) if parts else None


def _pyproj() -> Any:
    return require("pyproj", "las", "reading a LAS file's coordinate system")


def _known(look_up: Any, code: Any) -> Any:
    """What pyproj makes of a code or a text, or None."""
    with contextlib.suppress(_pyproj().exceptions.CRSError):
        return look_up(code) if code else None
    return None


def _parts_of(system: Any) -> dict[str, Any]:
    """The fields of `System` that one of pyproj's systems states."""
    if system is None:
        return {}
    if system.is_bound:  # it comes with a way to WGS 84
        return _parts_of(system.source_crs)
    if system.is_compound:
        return {name: part for member in system.sub_crs_list for name, part in _parts_of(member).items()}
    units = [LengthOrAngleUnit(axis.unit_name, axis.unit_conversion_factor) for axis in system.axis_info]
    if system.is_vertical:
        return _stated(vertical_datum=_heights_from(system.datum), vertical_unit=units[0])
    return _stated(
        name=system.name,
        geodetic=system.geodetic_crs and system.geodetic_crs.to_2d(),
        projected=system if system.is_projected else None,
        unit=units[0]._replace(is_angle=system.is_geographic),
        vertical_unit=units[2] if len(units) > 2 else None,
    )


def _heights_from(datum: Any) -> Any:
    if datum is None or datum.name.lower() == "unknown":  # as GDAL names it, when only the unit is stated
        return None
    crs = _pyproj().crs
    return _known(lambda datum: crs.CRS(crs.VerticalCRS(datum.name, datum)), datum)


def _stated(**parts: Any) -> dict[str, Any]:
    return {name: part for name, part in parts.items() if part is not None}


def _keys(directory: bytes, doubles: bytes) -> dict[int, Any]:
    """After four words of header, each key is four words. Keys that hold text are left out."""
    numbers = np.frombuffer(doubles, "<f8", len(doubles) // 8).tolist()
    entries = np.frombuffer(directory, "<u2", len(directory) // 8 * 4).reshape(-1, 4)[1:]
    keys: dict[int, Any] = {}
    for key, record, _, value in entries.tolist():
        if record == _DOUBLES and value < len(numbers):
            keys[key] = numbers[value]
        elif not record and value not in _NO_CODE:
            keys[key] = value
    return keys


def _parts_of_keys(keys: dict[int, Any]) -> dict[str, Any]:
    """The fields of `System` that GeoTIFF keys state."""
    crs = _pyproj().crs
    geodetic = _known(crs.CRS.from_epsg, keys.get(Key.GEODETIC_SYSTEM))
    if geodetic is None and (datum := _known(crs.Datum.from_epsg, keys.get(Key.DATUM))):
        geodetic = _known(lambda datum: crs.CRS(crs.GeographicCRS(datum.name, datum)), datum)
    is_projected = any(key in keys for key in (Key.PROJECTED_SYSTEM, Key.PROJECTION, Key.METHOD))
    model = keys.get(Key.MODEL, _GEOGRAPHIC_MODEL if geodetic and geodetic.is_geographic else None)
    if model == _GEOGRAPHIC_MODEL and not is_projected:
        parts = _parts_of(geodetic) or _stated(unit=_unit(keys.get(Key.ANGULAR_UNIT, _DEGREE)) or DEGREE)
    else:
        unit = _unit(keys.get(Key.LINEAR_UNIT))
        parts = _parts_of(_known(crs.CRS.from_epsg, keys.get(Key.PROJECTED_SYSTEM)))
        if not parts:
            projected = _user_defined(keys, geodetic, unit) if is_projected else None
            parts = _stated(geodetic=geodetic and geodetic.to_2d(), projected=projected)
        parts |= _stated(unit=unit)
    vertical = _known(crs.CRS.from_epsg, keys.get(Key.VERTICAL_SYSTEM))
    if vertical and vertical.is_vertical:
        parts |= _parts_of(vertical)
    else:  # GeoTIFF 1.0 gives the code of the datum here
        parts |= _stated(vertical_datum=_heights_from(_known(crs.Datum.from_epsg, keys.get(Key.VERTICAL_SYSTEM))))
    return parts | _stated(vertical_unit=_unit(keys.get(Key.VERTICAL_UNIT)))


def _user_defined(keys: dict[int, Any], geodetic: Any, unit: LengthOrAngleUnit | None) -> Any:
    """A projected system, in metres, that has no code of its own; or else the keys that define it."""
    crs = _pyproj().crs
    conversion = _known(crs.CoordinateOperation.from_epsg, keys.get(Key.PROJECTION))
    if conversion is None and keys.get(Key.METHOD) in _METHODS:
        parameters = {name: keys[key] for key, name in _PARAMETERS.items() if key in keys}
        parameters |= {name: parameters.get(name, 0) * (unit.size if unit else 1) for name in ("x_0", "y_0")}
        if _METHODS[keys[Key.METHOD]] == "lcc":
            parameters.setdefault("lat_1", parameters.get("lat_0", 0))
        whole = _known(crs.CRS.from_dict, {"proj": _METHODS[keys[Key.METHOD]], **parameters})
        conversion = whole and whole.coordinate_operation
    projected = _known(lambda conversion: crs.CRS(crs.ProjectedCRS(conversion, geodetic_crs=geodetic)), conversion)
    return projected or {key: value for key, value in keys.items() if Key.PROJECTED_SYSTEM <= key < Key.VERTICAL_SYSTEM}


@cache
def _unit(code: int | None) -> LengthOrAngleUnit | None:
    for unit in _pyproj().get_units_map("EPSG").values() if code else ():
        if unit.code == str(code) and unit.conv_factor:
            return LengthOrAngleUnit(unit.name, unit.conv_factor, unit.category == "angular")
    return None
