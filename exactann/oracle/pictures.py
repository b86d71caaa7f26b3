"""The picture of one fault: the query among its neighbours, and below that their values on an axis that fits them.

Every point is drawn at its true distance from the query, whatever the dimension and the metric. Directions are those
of the coordinates' differences, flattened into the plane. Inner products are drawn along the query's direction.
"""

import math

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import nearest
from exactann.oracle import svg
from exactann.oracle.faults import Fault, Snapshot
from exactann.oracle.missed import Missed

_SIDE, _REACH = 260, 104
_MIDDLE = _SIDE / 2
_STRIP_LEVEL, _STRIP_MARGIN = _SIDE + 20, 14
_NEIGHBOURS = 60
_BITS = 256  # enough to draw apart two values that one double stands for


class Scene:
    """The two points of a fault, and then the first of the query's true neighbours."""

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
        parts = self._plane() + self._strip() if len(self.indices) else []
        mark = "m-5 0h10m-5 -5v10" if self.snapshot.metric.sense > 0 else f"h{_REACH + 16}l-7 -4m7 4l-7 4"
        parts.append(svg.path("query", f"M{_MIDDLE} {_MIDDLE}{mark}"))
        return svg.picture(_SIDE, _STRIP_LEVEL + 30, f"Query {self.fault.query} and its neighbours", parts)

    def _plane(self) -> list[str]:
        query = self.snapshot.queries.take([self.fault.query]).rationals()
        sites = self.snapshot.sites(self.indices).rationals()
        has_distances = self.snapshot.metric.sense > 0
        if has_distances:
            *lengths, radius = _scaled(np.array([*self.costs, self.radius or 0], object))
            flat = _directions(sites - query) * np.array(lengths)[:, None]
        else:
            flat, radius = _along(_unit(_scaled(query[0])), _scaled(sites)), 0
        scale = _REACH / (max(np.hypot(*flat.T).max(), radius) or 1)
        spots = flat * (scale, -scale) + _MIDDLE
        parts = [svg.circle("ball", _MIDDLE, _MIDDLE, radius * scale)] if radius else []
        for role, (x, y) in zip(self.roles, spots, strict=False):
            if not has_distances:
                parts.append(svg.path(f"{role} locus", f"M{x:.1f} 10V{_SIDE - 10}"))
            elif self.fault.radius is None:
                parts.append(svg.circle(f"{role} locus", _MIDDLE, _MIDDLE, math.hypot(x - _MIDDLE, y - _MIDDLE)))
        parts += self._dots(spots)
        for role, index, (x, y) in zip(self.roles, self.indices, spots, strict=False):
            label_y = y + (19 if role == "better" else -10)
            parts.append(svg.text(min(max(x, 28), _SIDE - 28), label_y, str(index), style=role))
        return parts

    def _strip(self) -> list[str]:
        """From the best of these points to the worst."""
        costs = self.costs if self.radius is None else [*self.costs, self.radius]
        least, most = min(costs), max(costs)
        width = _SIDE - 2 * _STRIP_MARGIN
        xs = [_STRIP_MARGIN + width * nearest((cost - least) / (most - least or 1)) for cost in costs]
        parts = [svg.path("axis", f"M{_STRIP_MARGIN} {_STRIP_LEVEL}h{width}")]
        if self.radius is not None:
            parts.append(svg.path("axis", f"M{xs.pop():.1f} {_STRIP_LEVEL - 9}v18"))
        ends = [nearest(self.snapshot.metric.sense * cost) for cost in (least, most)]
        digits = next((digits for digits in range(3, 17) if f"{ends[0]:.{digits}g}" != f"{ends[1]:.{digits}g}"), 3)
        parts.append(svg.text(2, _STRIP_LEVEL + 23, f"{ends[0]:.{digits}g}", "start"))
        parts.append(svg.text(_SIDE - 2, _STRIP_LEVEL + 23, f"{ends[1]:.{digits}g}", "end"))
        return parts + self._dots(np.column_stack([xs, np.full(len(xs), _STRIP_LEVEL)]))

    def _dots(self, spots: np.ndarray) -> list[str]:
        """The fault's own points go on top."""
        sizes = {"true": 2.5, "missed": 3, "better": 6, "returned": 4}
        dots = [svg.circle(style, x, y, sizes[style]) for style, (x, y) in zip(self.styles, spots, strict=True)]
        return dots[len(self.roles) :] + dots[: len(self.roles)]


def _scaled(exact: np.ndarray) -> np.ndarray:
    """Rationals of any magnitude as doubles of which the largest is ±1."""
    largest = mpq(np.abs(exact).max(initial=0) or 1)
    return np.array([nearest(x / largest) for x in exact.flat]).reshape(exact.shape)


def _unit(vector: np.ndarray) -> np.ndarray:
    length = np.linalg.norm(vector)
    return vector / length if length else np.eye(1, len(vector))[0]


def _along(axis: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each vector's parts along an axis and across it."""
    along = vectors @ axis
    return np.stack([along, np.linalg.norm(vectors - along[:, None] * axis, axis=1)], axis=1)


def _directions(gaps: np.ndarray) -> np.ndarray:
    """Unit vectors in the plane. Past 2-D, each keeps its angle to the first."""
    units = np.array([_unit(_scaled(gap)) for gap in gaps])
    if units.shape[1] <= 2:
        return np.pad(units, ((0, 0), (0, 2 - units.shape[1])))
    flat = _along(units[0], units)
    flat[::2, 1] *= -1
    return flat
