"""What the pictures share: their colours, and a matplotlib figure on which to draw exact points."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from gmpy2 import mpq
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from exactann.arithmetic.numbers import binary_exponent, rational, root_up, round_to_nearest
from exactann.points.pointset import Points
from exactann.predicates.formulas import squared_distance
from exactann.search.tree import KDTree

Point = Sequence[Any]

INK, GREY, BLUE, PALE, ORANGE, RED = "#1b1b1b", "#9a9a9a", "#1f6fb2", "#d3e5f5", "#e08a00", "#c1272d"

_OUT_OF_SIGHT = 1e6  # half-widths of the window. Anything farther is clipped, so that its coordinates stay finite


class Canvas:
    """A square window on the plane. It takes exact coordinates, and moves or scales them where floats would fail."""

    def __init__(self, centre: Point, squared_radius: Any, title: str) -> None:
        """Show everything within √squared_radius of the centre."""
        centre = [rational(x) for x in centre]
        square = rational(squared_radius) or mpq(1)
        power = binary_exponent(square) * 30103 // 200000  # about log₁₀ of the radius
        power = power if abs(power) > 30 else 0
        self.unit = mpq(10) ** power
        moved = max(x * x for x in centre) > 10**16 * square
        self.origin = centre if moved else [mpq(0), mpq(0)]
        self.half = 1.08 * self.length(square)
        self.middle = np.array(
            [round_to_nearest((x - o) / self.unit) for x, o in zip(centre, self.origin, strict=True)]
        )
        self.figure = Figure(figsize=(6.4, 7.6), dpi=110, layout="compressed")
        self.axes = self.figure.add_subplot(aspect="equal")
        self.axes.set_title(title, fontsize=11)
        self.axes.set(xlim=self.middle[0] + [-self.half, self.half], ylim=self.middle[1] + [-self.half, self.half])
        note = " from the centre" * moved + f", in units of 1e{power}" * bool(power)
        self.axes.set(xlabel="x" + note, ylabel="y" + note)

    def length(self, square: Any) -> float:
        return root_up(rational(square) / self.unit**2)

    def xy(self, points: Iterable[Point]) -> np.ndarray:
        rows = [
            [round_to_nearest((rational(x) - o) / self.unit) for x, o in zip(p, self.origin, strict=True)]
            for p in points
        ]
        far = _OUT_OF_SIGHT * self.half
        return np.clip(np.reshape(rows, (-1, 2)), self.middle - far, self.middle + far)

    def sites(self, points: Points) -> None:
        """The sites in the window, as a background."""
        centre = [o + mpq(x) * self.unit for o, x in zip(self.origin, self.middle, strict=True)]
        near = points.take(KDTree(points).query_ball_point(centre, mpq(1.5 * self.half) * self.unit))
        size = max(1, min(12, 20_000 / max(1, len(near))))
        self.dots(near.rationals(), "sites", s=size, color=GREY, linewidths=0, rasterized=len(near) > 5000, zorder=3)

    def dots(self, points: Iterable[Point], label: str | None, zorder: int = 5, **style: Any) -> None:
        x, y = self.xy(points).T
        self.axes.scatter(x, y, label=label, zorder=zorder, **style)

    def circle(self, centre: Point, square: Any, label: str | None = None, **style: Any) -> None:
        middle, radius = self.xy([centre])[0], self.length(square)
        if radius < _OUT_OF_SIGHT * self.half / 2:
            self.axes.add_patch(Circle(middle, radius, label=label, **{"fill": False, "zorder": 4} | style))

    def finished(self) -> Figure:
        """The figure, with a legend that names each kind of mark once."""
        marks = {label: mark for mark, label in zip(*self.axes.get_legend_handles_labels(), strict=True)}
        self.figure.legend(marks.values(), marks, loc="outside lower center", ncols=3, frameon=False, fontsize=9)
        return self.figure


def squared_distance_to_kth(points: Points, centre: Point, count: int) -> mpq:
    """The squared distance from the centre to the farthest of its `count` nearest points."""
    _, [index] = KDTree(points).query(centre, [min(count, len(points))])
    return squared_distance(points.row(index), centre)


def check_plane(points: Points) -> None:
    if points.d != 2 or not len(points):
        raise ValueError(f"a picture needs at least one point in 2-D; got {len(points):,} in {points.d}-D")
