"""What a column's name says: that it is an axis, a label, or one of a series. Case and units do not matter."""

import re
from collections.abc import Sequence
from itertools import pairwise

LATITUDE, LONGITUDE = "latitude", "longitude"
HEIGHT = "height"  # perhaps the third axis, and perhaps the size of a thing that stands there

_AXES = {
    "x": "x|east(ing)?s?",
    "y": "y|north(ing)?s?",
    "z": "z|elev(ation)?|alt(itude)?",
    HEIGHT: "h|ht|hgt|height|depth|level|rl|up|down|h(ö|oe?)he",
}
_ANGLES = {LATITUDE: "lat|latitud(e|ine)?|breitengrad", LONGITUDE: "long?|lng|longitud(e|ine)?|l(ä|ae)ngengrad"}
_FILLER = re.compile(
    r"coord(inate)?s?|pos(ition)?|loc(ation)?|point|cent(er|re|roid)|utm|[kcmuµn]?m|ft|feet|met(er|re)s"
)
_LABEL = re.compile(
    r"|#|unnamed:.*|(.*[\W_])?(id|idx|index|uuid|no|nr|num|number|key)|id[\W_].*|"
    r"(f|o|u|g|p|pt|point|object|row|node|site|vertex|station|sample|record|item|user)(id|no|nr|num|index)|"
    r"row|row.?names?|point|pt|node|site|vertex|station|name|serial|seq|level_0|"
    r"label|class(ification)?|target|cluster|category|group|code|type|time(stamp)?|date|intensity|"
    r"(remark|note|comment|desc|description)s?"
)


def bare(name: str) -> str:
    """A column's name without case or unit: "X (m)" is "x"."""
    return re.sub(r"\s*[(\[].*[)\]]$", "", name.strip().casefold())


def _words(name: str) -> list[str]:
    """The words of a name such as POINT_X, decimalLatitude or xcoord."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?=(?i:coord))", " ", name)
    return re.findall(r"[^\W_]+", bare(spaced))


def meaning(name: str) -> str | None:
    """The axis that a name stands for: "x", "y", "z", HEIGHT, LATITUDE or LONGITUDE.

    Any name with the word "lat" in it is a latitude, but normal_x is no x.
    """
    words = [word for word in _words(name) if not _FILLER.fullmatch(word)]
    for angle, spellings in _ANGLES.items():
        if any(re.fullmatch(spellings, word) for word in words):
            return angle
    for axis, spellings in _AXES.items():
        if re.fullmatch(spellings, " ".join(words)):
            return axis
    if any(re.fullmatch("elev(ation)?|altitude|height|depth", word) for word in words):
        return HEIGHT
    return None


def has_axes(names: Sequence[str]) -> bool:
    return is_geographic(names) or {"x", "y"} <= set(map(meaning, names))


def is_geographic(names: Sequence[str]) -> bool:
    return {LATITUDE, LONGITUDE} <= set(map(meaning, names))


def is_in_radians(name: str) -> bool:
    return bool(re.search(r"(?<![a-z])rad(ians?)?(?![a-z])", name.casefold()))


def is_label(name: str) -> bool:
    """Whether the name is that of an id, a note or a class."""
    return bool(_LABEL.fullmatch(bare(name)) or re.search(r"[a-z](Id|ID)$", name))


def marks_a_header(name: str) -> bool:
    """Whether this word marks its line as a header rather than a title."""
    return bool(re.fullmatch(r"[xyz]|[xv]\d+|id|index|lat(itude)?|lon(gitude)?|easting|northing", bare(name)))


def is_series(names: Sequence[str]) -> bool:
    """Whether the names differ only by a number, as V1, V2, V3 do, or by successive letters, as px, py, pz do."""
    plain = [bare(name) for name in names]
    if len({re.sub(r"\d+", "0", name) for name in plain}) == 1:
        return True
    if len(set(map(len, plain))) > 1:
        return False
    varying = [letters for letters in zip(*plain, strict=True) if len(set(letters)) > 1]
    return len(varying) == 1 and all(ord(b) == ord(a) + 1 for a, b in pairwise(varying[0]))
