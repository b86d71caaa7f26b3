"""LAS and LAZ: each point is its stored integers times the header's scale, plus its offset, with nothing rounded."""

import math
import os
import struct

import numpy as np
from gmpy2 import mpq

from exactann.files.columns import Columns, picked
from exactann.points.intake import narrowed
from exactann.points.pointset import Points
from exactann.runtime.atomic import AnyPath
from exactann.runtime.extras import require
from exactann.runtime.progress import bar

_POINTS_AT_ONCE = 1 << 18


def read_las(path: AnyPath, columns: Columns) -> Points:
    chosen = [0, 1, 2] if columns is None else picked(columns, "xyz", 3)
    integers, scales, offsets = _stored(path, chosen)
    if not all(map(math.isfinite, scales + offsets)) or not all(scales):
        raise ValueError(f"the header's scales {scales} must be finite and not 0, and its offsets {offsets} finite")
    exact = [mpq(scale) for scale in scales]
    common = mpq(math.gcd(*(int(s.numerator) for s in exact)), math.lcm(*(int(s.denominator) for s in exact)))
    factors = [int(scale / common) for scale in exact]
    if max(map(abs, factors)) >= 2**32:
        integers = narrowed(integers.astype(object) * np.array(factors, object))
    elif set(factors) != {1}:
        integers = integers * np.array(factors, np.int64)
    return Points(integers, common, tuple(map(mpq, offsets)))


def _stored(path: AnyPath, chosen: list[int]) -> tuple[np.ndarray, list[float], list[float]]:
    laspy = require("laspy", "las", "reading LAS")
    lazrs = require("lazrs", "las", "reading LAS")
    parts = [np.empty((0, len(chosen)), np.int32)]
    try:
        # The parallel decoder leaves threads behind, which a later fork would wait on for ever.
        with laspy.open(os.fspath(path), laz_backend=laspy.LazBackend.Lazrs, read_evlrs=False) as reader:
            header = reader.header
            with bar(header.point_count, "reading") as advance:
                for chunk in reader.chunk_iterator(_POINTS_AT_ONCE):
                    parts.append(np.column_stack([chunk["XYZ"[axis]] for axis in chosen]))
                    advance(len(chunk))
    except (laspy.LaspyException, lazrs.LazrsError, ValueError, struct.error, EOFError) as error:
        read = sum(map(len, parts))
        raise ValueError(f"the file is cut short, damaged or not LAS, after {read:,} points ({error})") from None
    integers = np.concatenate(parts)
    if len(integers) != header.point_count:
        raise ValueError(f"the file is cut short at point {len(integers):,} of {header.point_count:,}")
    return integers, header.scales[chosen].tolist(), header.offsets[chosen].tolist()
