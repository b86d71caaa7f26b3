"""The pictures on a report's page, as SVG: a histogram of ratios, and a `Scene` for each of the worst faults.

They are made only of numbers and fixed words, so nothing in them needs escaping.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import round_to_nearest
from exactann.oracle.faults import Fault, Missed, Snapshot

# The histogram. Lengths are in pixels.
_BINS = 30  # about
_BINS_IN_A_DECADE = (20, 10, 5, 2, 1)
_LEFT, _WIDTH, _TOP, _FLOOR = 70, 860, 20, 190
_END_BAR = 50  # the width of the place for ratios of exactly 1, and of that for infinite ones

# A scene.
_SIDE, _RADIUS = 260, 104
_MIDDLE = _SIDE / 2
_STRIP_LEVEL, _STRIP_MARGIN = _SIDE + 20, 14
_NEIGHBOURS = 60
_BITS = 256  # enough to draw apart two values that one double stands for


class Axis(NamedTuple):
    """Bins that are 1/per_decade of a decade wide, numbered from log₁₀(ratio − 1) = 0."""

    per_decade: float
    first: int
    bins: int

    @classmethod
    def around(cls, logs: np.ndarray) -> "Axis":
        low, high = (logs.min(), logs.max()) if len(logs) else (0, 0)
        fitting = (bins for bins in _BINS_IN_A_DECADE if bins * (high - low) <= _BINS)
        per_decade = next(fitting, 1 / math.ceil((high - low + 1) / _BINS))
        first = math.floor(low * per_decade) - 1
        return cls(per_decade, first, math.floor(high * per_decade) + 2 - first)

    def counts(self, logs: np.ndarray) -> np.ndarray:
        return np.bincount(np.floor(logs * self.per_decade).astype(int) - self.first, minlength=self.bins)

    def ticks(self) -> dict[float, str]:
        """Labels by their place in bins: powers of ten, or round numbers if the axis is short."""
        low, high = self.first / self.per_decade, (self.first + self.bins) / self.per_decade
        digits = (1,) if high - low > 3 else (1, 2, 5) if high - low > 1 else (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9)
        decades = range(math.floor(low), math.ceil(high) + 1, math.ceil((high - low) / 12))
        marks = {decade + math.log10(digit): f"{digit}e{decade}" for decade in decades for digit in digits}
        return {
            log * self.per_decade - self.first: f"{float(label):g}" if abs(log) < 4 else label
            for log, label in marks.items()
            if low <= log <= high
        }


def histogram(series: dict[str, np.ndarray]) -> str:
    """Bars for each array of ratios, on a logarithmic axis of ratio − 1. The arrays' names are their CSS classes."""
    series = {name: ratios for name, ratios in series.items() if len(ratios)}
    logs = {name: np.log10(ratios[(ratios > 1) & (ratios < math.inf)] - 1) for name, ratios in series.items()}
    axis = Axis.around(np.concatenate(list(logs.values())))
    has_ones, has_infinities = (any((ratios == end).any() for ratios in series.values()) for end in (1, math.inf))
    left = _LEFT + _END_BAR * has_ones
    right = _LEFT + _WIDTH - _END_BAR * has_infinities
    step = (right - left) / axis.bins
    places = [
        (_LEFT, _END_BAR - 14),
        *((left + i * step, step) for i in range(axis.bins)),
        (right + 14, _END_BAR - 14),
    ]
    counts: dict[str, list[Any]] = {
        name: [np.count_nonzero(ratios == 1), *axis.counts(logs[name]), np.count_nonzero(ratios == math.inf)]
        for name, ratios in series.items()
    }
    top = max(1, math.log10(max(map(max, counts.values()))))

    def level(count: float) -> float:
        return _FLOOR - (_FLOOR - _TOP) * (math.log10(count) + 0.3) / (top + 0.3)

    parts = []
    for decade in range(math.floor(top) + 1):
        parts.append(path("grid", f"M{_LEFT} {level(10**decade):.1f}h{_WIDTH}"))
        parts.append(text(_LEFT - 8, level(10**decade) + 4, f"{10**decade:,}", "end"))
    for slot, (name, column) in enumerate(counts.items()):
        for (x, width), count in zip(places, column, strict=True):
            if count:
                share = (width - 2) / len(counts)
                parts.append(bar(name, x + 1 + slot * share, level(count), share, _FLOOR - level(count), count))
    parts.append(path("axis", f"M{_LEFT} {_FLOOR}h{_WIDTH}"))
    ticks = {left + place * step: label for place, label in axis.ticks().items() if any(map(len, logs.values()))}
    if has_ones:
        ticks[_LEFT + (_END_BAR - 14) / 2] = "0"
    if has_infinities:
        ticks[right + (_END_BAR + 14) / 2] = "∞"
    for x, label in ticks.items():
        parts += [path("axis", f"M{x:.1f} {_FLOOR}v5"), text(x, _FLOOR + 19, label)]
    parts.append(text(_LEFT + _WIDTH / 2, _FLOOR + 40, "ratio − 1"))
    return picture(_LEFT + _WIDTH + 30, _FLOOR + 50, "Misses by their ratio", parts)


class Scene:
    """The picture of one fault: the query among its neighbours, and below that a strip with their values in order.

    It shows the fault's two points and the query's first true neighbours. Each is drawn at its true distance from the
    query, whatever the dimension and the metric. Directions are those of the coordinates' differences, flattened into
    the pslot. Inner products are drawn along the query's direction.
    """

    def __init__(self, snapshot: Snapshot, missed: Missed, fault: Fault) -> None:
        self.snapshot, self.fault = snapshot, fault
        named = {"better": (fault.better, fault.better_distance), "returned": (fault.returned, fault.returned_distance)}
        self.roles = [role for role, (_, distance) in named.items() if distance is not None]
        own = [named[role][0] for role in self.roles]
        neighbours = [index for index in missed.truth.row(fault.query)[:_NEIGHBOURS].tolist() if index not in own]
        lacking = {neighbour.index for neighbour in missed.of_query(fault.query, _NEIGHBOURS)}
        self.styles = self.roles + ["missed" if index in lacking else "true" for index in neighbours]
        self.indices = np.array(own + neighbours, np.intp)
        count, metric = len(self.indices), snapshot.metric
        keys = snapshot.keys(np.full(count, fault.query), self.indices, np.ones(count, bool))
        self.costs = [metric.enclose(key, _BITS).root(metric.power, _BITS).high for key in keys]
        self.radius = mpq(fault.radius) if fault.radius is not None and fault.radius < math.inf else None

    def drawn(self) -> str:
        parts = self._pslot() + self._strip() if len(self.indices) else []
        mark = "m-5 0h10m-5 -5v10" if self.snapshot.metric.sense > 0 else f"h{_RADIUS + 16}l-7 -4m7 4l-7 4"
        parts.append(path("query", f"M{_MIDDLE} {_MIDDLE}{mark}"))
        return picture(_SIDE, _STRIP_LEVEL + 30, f"Query {self.fault.query} and its neighbours", parts)

    def _pslot(self) -> list[str]:
        query = self.snapshot.queries.take([self.fault.query]).rationals()
        sites = self.snapshot.sites(self.indices).rationals()
        has_distances = self.snapshot.metric.sense > 0
        if has_distances:
            *lengths, radius = _scaled(np.array([*self.costs, self.radius or 0], object))
            flat = _directions(sites - query) * np.array(lengths)[:, None]
        else:
            flat, radius = _along(_unit(_scaled(query[0])), _scaled(sites)), 0
        scale = _RADIUS / (max(np.hypot(*flat.T).max(), radius) or 1)
        spots = flat * (scale, -scale) + _MIDDLE
        parts = [circle("ball", _MIDDLE, _MIDDLE, radius * scale)] if radius else []
        for role, (x, y) in zip(self.roles, spots, strict=False):
            if not has_distances:
                parts.append(path(f"{role} locus", f"M{x:.1f} 10V{_SIDE - 10}"))
            elif self.fault.radius is None:
                parts.append(circle(f"{role} locus", _MIDDLE, _MIDDLE, math.hypot(x - _MIDDLE, y - _MIDDLE)))
        parts += self._dots(spots)
        for role, index, (x, y) in zip(self.roles, self.indices, spots, strict=False):
            label_y = y + (19 if role == "better" else -10)
            parts.append(text(min(max(x, 28), _SIDE - 28), label_y, str(index), style=role))
        return parts

    def _strip(self) -> list[str]:
        """From the best of these points to the worst."""
        costs = self.costs if self.radius is None else [*self.costs, self.radius]
        least, most = min(costs), max(costs)
        width = _SIDE - 2 * _STRIP_MARGIN
        xs = [_STRIP_MARGIN + width * round_to_nearest((cost - least) / (most - least or 1)) for cost in costs]
        parts = [path("axis", f"M{_STRIP_MARGIN} {_STRIP_LEVEL}h{width}")]
        if self.radius is not None:
            parts.append(path("axis", f"M{xs.pop():.1f} {_STRIP_LEVEL - 9}v18"))
        ends = [round_to_nearest(self.snapshot.metric.sense * cost) for cost in (least, most)]
        digits = next((digits for digits in range(3, 17) if f"{ends[0]:.{digits}g}" != f"{ends[1]:.{digits}g}"), 3)
        parts.append(text(2, _STRIP_LEVEL + 23, f"{ends[0]:.{digits}g}", "start"))
        parts.append(text(_SIDE - 2, _STRIP_LEVEL + 23, f"{ends[1]:.{digits}g}", "end"))
        return parts + self._dots(np.column_stack([xs, np.full(len(xs), _STRIP_LEVEL)]))

    def _dots(self, spots: np.ndarray) -> list[str]:
        """The fault's own points go on top."""
        sizes = {"true": 2.5, "missed": 3, "better": 6, "returned": 4}
        dots = [circle(style, x, y, sizes[style]) for style, (x, y) in zip(self.styles, spots, strict=True)]
        return dots[len(self.roles) :] + dots[: len(self.roles)]


def _scaled(exact: np.ndarray) -> np.ndarray:
    """Rationals of any magnitude as doubles of which the largest is ±1."""
    largest = mpq(np.abs(exact).max(initial=0) or 1)
    return np.array([round_to_nearest(x / largest) for x in exact.flat]).reshape(exact.shape)


def _unit(vector: np.ndarray) -> np.ndarray:
    length = np.linalg.norm(vector)
    return vector / length if length else np.eye(1, len(vector))[0]


def _along(axis: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each vector's parts along an axis and across it."""
    along = vectors @ axis
    return np.stack([along, np.linalg.norm(vectors - along[:, None] * axis, axis=1)], axis=1)


def _directions(gaps: np.ndarray) -> np.ndarray:
    """Unit vectors in the pslot. Past 2-D, each keeps its angle to the first."""
    units = np.array([_unit(_scaled(gap)) for gap in gaps])
    if units.shape[1] <= 2:
        return np.pad(units, ((0, 0), (0, 2 - units.shape[1])))
    flat = _along(units[0], units)
    flat[::2, 1] *= -1
    return flat


def circle(style: str, x: float, y: float, radius: float) -> str:
    return f'<circle class="{style}" cx="{x:.1f}" cy="{y:.1f}" r="{radius:.1f}"/>'


def path(style: str, commands: str) -> str:
    return f'<path class="{style}" d="{commands}"/>'


def bar(style: str, x: float, y: float, width: float, height: float, count: int) -> str:
    size = f'width="{width:.1f}" height="{height:.1f}"'
    return f'<rect class="{style}" x="{x:.1f}" y="{y:.1f}" {size}><title>{count:,}</title></rect>'


def text(x: float, y: float, words: str, anchor: str = "middle", style: str = "tick") -> str:
    return f'<text class="{style}" x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{words}</text>'


def picture(width: float, height: float, label: str, parts: list[str]) -> str:
    return f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{label}">{"".join(parts)}</svg>'
