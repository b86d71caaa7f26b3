"""Stored indexes. A file is the exact points and whatever is costly to find again, under one checksum, with no pickle.

The layout is specified in docs/files.md. A change to it, or to what an index's state means, needs a new VERSION.
"""

import hashlib
import json
import os
import pkgutil
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import IO, Any

import numpy as np
from gmpy2 import mpq

from exactann.files.formats.las_system import StoredSystem
from exactann.files.read import reading
from exactann.files.source import as_labels
from exactann.points.convert import as_points
from exactann.points.meaning import Meaning, metric_for_names
from exactann.points.pointset import Points
from exactann.runtime.atomic import AnyPath, replacing
from exactann.runtime.fpmode import standard_mode
from exactann.search.index import Index

VERSION = 3
KINDS = {
    "kdtree": "exactann.search.tree:KDTree",
    "flat": "exactann.search.flat:FlatIndex",
    "bbd": "exactann.chan.bbd:BBDTree",
    "cones": "exactann.chan.cones:ConeIndex",
    "planes": "exactann.chan.planes:PlaneIndex",
    "zorder": "exactann.chan.zorder:ZOrderIndex",
    "clarkson": "exactann.clarkson.index:ClarksonIndex",
    "delaunay": "exactann.clarkson.delaunay_walk:DelaunayWalk",
    "triangulation": "exactann.delaunay.triangulation:Delaunay",
}

_DIGEST_BYTES = 32
_READ_AT_ONCE = 1 << 20


@standard_mode
def save(
    index: Index, path: AnyPath, *, columns: Sequence[str] = (), ids: Mapping[str, Sequence[str]] | None = None
) -> None:
    """Store an index, replacing `path` only once the new file is whole.

    Parameters
    ----------
    index : KDTree, or any other index of exactann
    path : str or path
    columns : sequence of str, optional
        Names for the coordinates, in place of any that the points came with. Queries are matched to them by name.
    ids : dict, optional
        From the name of a column to its text for each point, which `exactann query --id` can then write.

    Examples
    --------
    >>> import exactann as ea
    >>> ea.save(ea.KDTree([[0, "1/3"]]), "points.index", columns=["east", "north"])
    """
    ancestry = {f"{kind.__module__}:{kind.__name__}" for kind in type(index).__mro__}
    kind = next((name for name, where in KINDS.items() if where in ancestry), None)
    if kind is None:
        raise TypeError(f"save takes an index of exactann and then a path; got {type(index).__name__}")
    points, state = index._stored()
    arrays = {name: value for name, value in state.items() if isinstance(value, np.ndarray)}
    is_text = points.values.dtype.kind == "O" or points.values.itemsize > 8  # long doubles differ between machines
    header = {
        "kind": kind,
        "columns": list(columns) or list(index._meaning.names),
        "meant_for": _meant_for(index._meaning),
        "shape": points.shape,
        "scale": points.scale.digits(16),
        "offset": [shift.digits(16) for shift in points.offset],
        "spelled": is_text,
        "state": {name: value for name, value in state.items() if name not in arrays},
        "arrays": list(arrays),
        **({"ids": {name: list(column) for name, column in ids.items()}} if ids else {}),
    }
    with replacing(path) as file:
        stream = _Digesting(file)
        stream.write(f"exactann index {VERSION}\n{json.dumps(header)}\n".encode())
        for array in (_as_text(points.values) if is_text else points.values, *arrays.values()):
            np.lib.format.write_array(stream, array, allow_pickle=False)
        file.write(stream.digest.digest())


@standard_mode
def load(path: AnyPath) -> Any:
    """Read an index that `save` stored.

    Parameters
    ----------
    path : str or path
        A file that is cut short, altered or from a later release raises `ValueError`.

    Returns
    -------
    An index of the kind that was stored, which gives the same answers.

    Examples
    --------
    >>> import exactann as ea
    >>> ea.save(ea.KDTree([[0, "1/3"]]), "points.index")
    >>> ea.load("points.index")
    <KDTree of 1 points in 2-D>
    """
    with reading(path), open(path, "rb") as file:
        _check(file)
        try:
            header = json.loads(file.readline())
            values, *arrays = (np.lib.format.read_array(file) for _ in range(1 + len(header["arrays"])))
            plain = as_points(_from_text(values).reshape(header["shape"]) if header["spelled"] else values)
            scale, offset = mpq(header["scale"], 0), tuple(mpq(shift, 0) for shift in header["offset"])
            if scale <= 0 or len(offset) not in (0, plain.d):
                raise ValueError("its scale or offset is not valid")
            if header["kind"] not in KINDS:
                raise ValueError(f"this release knows no index of the kind {header['kind']!r}; upgrade exactann")
            state = header["state"] | dict(zip(header["arrays"], arrays, strict=True))
            points = Points(plain.values, plain.scale * scale, offset)
            index = pkgutil.resolve_name(KINDS[header["kind"]])._restore(points, state)
            index._meaning = replace(_meaning(header, points.d), path=str(path))
            return index
        except (KeyError, TypeError, ZeroDivisionError) as error:
            raise ValueError(f"its header does not describe an index ({error!r})") from error


def load_index(path: AnyPath) -> Any:
    """As `load`, for a command that searches, and so has no use for a triangulation."""
    stored = load(path)
    if not isinstance(stored, Index):
        raise ValueError(f"{path}: this is a triangulation, not an index; `exactann build` makes one")
    return stored


def load_ids(path: AnyPath, column: str) -> np.ndarray:
    """A column of ids from a stored index, which `load` has checked."""
    with reading(path), open(path, "rb") as file:
        file.readline()
        stored = json.loads(file.readline()).get("ids", {})
        for name, ids in stored.items():
            if name.casefold() == column.casefold():
                return as_labels(list(map(str.encode, ids)))
        raise ValueError(f"it holds no ids {column!r}: build it with --id {column}")


def _meant_for(meaning: Meaning) -> dict[str, Any]:
    """What the points' file stated, which queries are compared with."""
    system = meaning.system
    return {
        "metric": meaning.metric,
        "boxsize": meaning.boxsize and [size.digits(16) for size in meaning.boxsize],
        "system": system if system is None or isinstance(system, str) else system.as_json(),
        "unit": meaning.unit,
    }


def _meaning(header: dict[str, Any], d: int) -> Meaning:
    names = tuple(header["columns"]) if len(header["columns"]) == d else ()
    if "meant_for" not in header:  # before version 3
        return Meaning(names, metric_for_names(names))
    words = header["meant_for"]
    return Meaning(
        names=names,
        metric=words["metric"],
        boxsize=words["boxsize"] and tuple(mpq(size, 0) for size in words["boxsize"]),
        system=StoredSystem(words["system"]) if isinstance(words["system"], dict) else words["system"],
        unit=words["unit"],
    )


def _check(file: IO[bytes]) -> None:
    """Check the first line and the checksum, and stop after the first line."""
    first = file.readline(40)
    if not (match := re.fullmatch(rb"exactann index (\d+)\n", first)):
        raise ValueError("this is not a stored index, or its start is damaged; `exactann build` makes one")
    if int(match[1]) > VERSION:
        raise ValueError(
            f"its format is version {int(match[1])}, newer than this release's {VERSION}; upgrade exactann"
        )
    digest, end = hashlib.sha256(first), os.fstat(file.fileno()).st_size - _DIGEST_BYTES
    for start in range(len(first), end, _READ_AT_ONCE):
        digest.update(file.read(min(_READ_AT_ONCE, end - start)))
    if file.read() != digest.digest():
        raise ValueError("the checksum does not match: the file is cut short or altered")
    file.seek(len(first))


class _Digesting:
    """Passes bytes on to a file, and keeps their checksum."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.digest = file, hashlib.sha256()

    def write(self, data: bytes) -> None:
        self.digest.update(data)
        self.file.write(data)


def _as_text(values: np.ndarray) -> np.ndarray:
    return np.frombuffer(" ".join(x.digits(16) for x in Points(values).rationals().flat).encode(), np.uint8)


def _from_text(text: np.ndarray) -> np.ndarray:
    return np.array([mpq(word, 0) for word in text.tobytes().decode().split()], object)
