"""The audit's drawings, as SVG text. They hold only numbers and fixed words, so nothing in them needs escaping.

A fault's picture keeps every point at its true distance from the query, whatever the dimension.
"""

import math

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import nearest
from exactann.metrics.cosine import COSINE
from exactann.metrics.inner_product import INNER_PRODUCT
from exactann.oracle.report import Fault, Faults, Report

_LEAST, _MOST = -16, 2  # the powers of ten of ratio − 1 that have bars of their own
_SIDE, _REACH = 260, 104
_NEIGHBOURS = 60


def histogram(report: Report) -> str:
    """How many misses there are for each power of ten of ratio − 1."""
    series = {"forgiven": report.forgiven, "fault": report.faults.ratios}
    edges = np.concatenate([[0], 10.0 ** np.arange(_LEAST + 1, _MOST + 1)])
    counts = {
        name: np.bincount(np.searchsorted(edges, ratios[ratios > 0] - 1, "right") - 1, minlength=len(edges))
        for name, ratios in series.items()
    }
    left, width, floor, height = 70, 44, 190, 170
    decades = max(1, math.ceil(math.log10(max(1, *(count.max() for count in counts.values())))))

    def level(count: float) -> float:
        return floor - height * (math.log10(count) + 0.4) / (decades + 0.4)

    parts = []
    for decade in range(decades + 1):
        y = level(10**decade)
        parts.append(f'<path class="grid" d="M{left} {y:.1f}h{width * len(edges)}"/>')
        parts.append(_text(left - 8, y + 4, f"{10**decade:,}", "end"))
    shown = [name for name in counts if counts[name].any()]
    for lane, name in enumerate(shown):
        for i in np.flatnonzero(counts[name]).tolist():
            bar, y = (width - 4) / len(shown), level(counts[name][i])
            parts.append(
                f'<rect class="{name}" x="{left + i * width + 2 + lane * bar}" y="{y:.1f}" width="{bar}" '
                f'height="{floor - y:.1f}"><title>{counts[name][i]:,}</title></rect>'
            )
    parts.append(f'<path class="axis" d="M{left} {floor}h{width * len(edges)}"/>')
    parts.append(_text(left, floor + 18, "0"))
    for i in range(2, len(edges), 2):
        parts.append(_text(left + i * width, floor + 18, f"{edges[i]:.0e}" if edges[i] < 0.01 else f"{edges[i]:g}"))
    parts.append(_text(left + len(edges) * width, floor + 18, "∞"))
    parts.append(_text(left + len(edges) * width / 2, floor + 40, "ratio − 1"))
    return _svg(2 * left + width * len(edges) - 40, floor + 50, "Misses by their ratio", parts)


def scene(faults: Faults, fault: Fault) -> str:
    """The query, its true neighbours, and the two points of a fault, each with the locus of points as near."""
    cast = {"better": (fault.better, fault.better_distance), "returned": (fault.returned, fault.returned_distance)}
    roles = {role: index for role, (index, distance) in cast.items() if distance is not None}
    indices = np.array([*roles.values(), *faults.around(fault.query)[:_NEIGHBOURS]], np.intp)
    ruler = faults.ruler
    vectors = np.vstack([ruler.queries.take([fault.query]).rationals(), ruler.points(indices).rationals()])
    is_product, radius = ruler.metric == INNER_PRODUCT, 0.0
    if is_product:
        flat = _along(_unit(_scaled(vectors[:1])[0]), _scaled(vectors[1:]))
    else:
        if ruler.metric == COSINE:  # on the unit sphere, chords are in the order of cosines
            vectors = np.array([list(map(mpq, _unit(_scaled(vector)))) for vector in vectors], object)
        ball = np.zeros_like(vectors[:1])
        ball[0, 0] = mpq(fault.radius) if fault.radius is not None and fault.radius < math.inf else 0
        gaps = _scaled(np.vstack([vectors[1:] - vectors[0], ball]))
        flat, radius = _flattened(gaps[:-1]), gaps[-1, 0]
    zoom = _REACH / (max(np.hypot(*flat.T).max(initial=0), radius) or 1)
    middle = _SIDE / 2
    spots = flat * (zoom, -zoom) + middle
    parts = [_circle("ball", middle, middle, radius * zoom)] if radius else []
    parts += [_circle("true", x, y, 2.5) for x, y in spots[len(roles) :]]
    for (role, index), (x, y) in zip(roles.items(), spots, strict=False):
        if is_product:
            parts.append(f'<path class="{role} locus" d="M{x:.1f} 10V{_SIDE - 10}"/>')
        elif fault.radius is None:
            parts.append(_circle(f"{role} locus", middle, middle, math.hypot(x - middle, y - middle)))
        parts.append(_circle(role, x, y, 6 if role == "better" else 4))
        parts.append(_text(min(max(x, 28), _SIDE - 28), y + (19 if role == "better" else -10), str(index), style=role))
    mark = f"h{_REACH + 16}l-7 -4m7 4l-7 4" if is_product else "m-5 0h10m-5 -5v10"
    parts.append(f'<path class="query" d="M{middle} {middle}{mark}"/>')
    return _svg(_SIDE, _SIDE, f"Query {fault.query} and its neighbours", parts)


def _scaled(exact: np.ndarray) -> np.ndarray:
    """Rationals of any magnitude as doubles of which the largest is ±1."""
    largest = mpq(np.abs(exact).max(initial=0) or 1)
    return np.array([nearest(x / largest) for x in exact.flat]).reshape(exact.shape)


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / (np.linalg.norm(vector) or 1)


def _along(axis: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each vector's parts along an axis and across it."""
    along = vectors @ axis
    return np.stack([along, np.linalg.norm(vectors - along[:, None] * axis, axis=1)], axis=1)


def _flattened(gaps: np.ndarray) -> np.ndarray:
    """Vectors in the plane, of their own lengths. Past 2-D, each keeps its angle to the first."""
    if gaps.shape[1] <= 2:
        return np.pad(gaps, ((0, 0), (0, 2 - gaps.shape[1])))
    flat = _along(_unit(gaps[0]), gaps) if len(gaps) else np.empty((0, 2))
    flat[::2, 1] *= -1
    return flat


def _circle(style: str, x: float, y: float, radius: float) -> str:
    return f'<circle class="{style}" cx="{x:.1f}" cy="{y:.1f}" r="{radius:.1f}"/>'


def _text(x: float, y: float, words: str, anchor: str = "middle", style: str = "tick") -> str:
    return f'<text class="{style}" x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{words}</text>'


def _svg(width: float, height: float, label: str, parts: list[str]) -> str:
    return f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{label}">{"".join(parts)}</svg>'
