"""The plot of an audit's ratios, on a logarithmic axis of ratio − 1 that runs from the least to the greatest."""

import math
from typing import Any, NamedTuple

import numpy as np

from exactann.oracle import svg

_BINS = 30  # about
_BINS_IN_A_DECADE = (20, 10, 5, 2, 1)
_LEFT, _WIDTH, _TOP, _FLOOR = 70, 860, 20, 190
_END_BAR = 50  # the width of the place for ratios of exactly 1, and of that for infinite ones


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
    """Bars for each named array of ratios, none of which is under 1. The names are their styles."""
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
        parts.append(svg.path("grid", f"M{_LEFT} {level(10**decade):.1f}h{_WIDTH}"))
        parts.append(svg.text(_LEFT - 8, level(10**decade) + 4, f"{10**decade:,}", "end"))
    for lane, (name, column) in enumerate(counts.items()):
        for (x, width), count in zip(places, column, strict=True):
            if count:
                share = (width - 2) / len(counts)
                parts.append(svg.bar(name, x + 1 + lane * share, level(count), share, _FLOOR - level(count), count))
    parts.append(svg.path("axis", f"M{_LEFT} {_FLOOR}h{_WIDTH}"))
    ticks = {left + place * step: label for place, label in axis.ticks().items() if any(map(len, logs.values()))}
    if has_ones:
        ticks[_LEFT + (_END_BAR - 14) / 2] = "0"
    if has_infinities:
        ticks[right + (_END_BAR + 14) / 2] = "∞"
    for x, label in ticks.items():
        parts += [svg.path("axis", f"M{x:.1f} {_FLOOR}v5"), svg.text(x, _FLOOR + 19, label)]
    parts.append(svg.text(_LEFT + _WIDTH / 2, _FLOOR + 40, "ratio − 1"))
    return svg.picture(_LEFT + _WIDTH + 30, _FLOOR + 50, "Misses by their ratio", parts)
