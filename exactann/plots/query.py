"""What an index did for one query: its cells, its cones, its walk, or just its answer."""

import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, PathPatch, Wedge
from matplotlib.path import Path

from exactann.arithmetic.numbers import non_negative, rational
from exactann.chan.bbd import BBDTree
from exactann.chan.cones import ConeIndex
from exactann.chan.steps import Box, Cone, Hint, Shift
from exactann.clarkson.index import WalkIndex
from exactann.plots.canvas import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALE,
    RED,
    Canvas,
    Point,
    check_plane,
    squared_distance_to_kth,
)
from exactann.points.convert import as_point
from exactann.points.pointset import Points
from exactann.predicates.formulas import squared_distance
from exactann.runtime.fpmode import standard_mode
from exactann.search.index import Index, NearIndex

_IN_RANGE = 25  # sites in a BBD-tree's default range query
_IN_VIEW = 30  # sites in the window


@standard_mode
def plot_query(index: Index, at: Any, radius: Any = None) -> Figure:
    """Draw what a 2-D index does for one query.

    Parameters
    ----------
    index : Index
    at : array_like, shape (2,)
        The query.
    radius : number, optional
        For a `BBDTree`, which shows its range query: by default, out to about 25 sites.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = plot_query(BBDTree([[0, 0], [3, 4], [9, 9]], 1), [1, 1], radius=4)
    >>> figure.axes[0].get_title()
    'BBD-tree: 1 cell holds every site within r, and none beyond 2r'
    """
    points = index.points
    check_plane(points)
    q = as_point(at, "a picture shows one query", 2, "the query").row(0)
    answer = points.row(index.query(q)[1])
    if isinstance(index, BBDTree):
        canvas = _cells(index, points, q, radius)
    elif radius is not None:
        raise ValueError(f"only a BBD-tree's picture takes a radius, not a {type(index).__name__}'s")
    elif isinstance(index, ConeIndex):
        canvas = _cones(index, points, q)
    elif isinstance(index, WalkIndex):
        canvas = _walk(index, points, q)
    else:
        canvas = _answer(index, points, q, answer)
    canvas.sites(points)
    canvas.dots([q], "query", marker="x", color=INK, s=55, zorder=8)
    canvas.dots([answer], "answer", facecolors="none", edgecolors=RED, linewidths=1.8, s=130, zorder=7)
    return canvas.finished()


def _cells(tree: BBDTree, points: Points, q: Point, radius: Any) -> Canvas:
    if radius is None:
        radius = _round_root(squared_distance_to_kth(points, q, _IN_RANGE))
    radius = non_negative(radius, "the radius")
    found = tree.range_query(q, radius)
    cells = "1 cell holds" if len(found.cells) == 1 else f"{len(found.cells)} cells hold"
    title = f"BBD-tree: {cells} every site within r, and none beyond 2r"
    canvas = Canvas(q, (5 * radius / 2) ** 2, title)

    def outline(box: Box, turn: int) -> Path:
        (left, bottom), (right, top) = canvas.xy(box)
        return Path([(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)][::turn], closed=True)

    for cell in found.visited:
        shape = Path.make_compound_path(outline(cell.outer, 1), *([outline(cell.hole, -1)] if cell.hole else []))
        if cell.verdict == "reported":
            canvas.axes.add_patch(PathPatch(shape, facecolor=PALE, edgecolor=BLUE, zorder=2, label="cell taken whole"))
        elif cell.verdict == "tested":
            style = {"facecolor": "#fdeccd", "edgecolor": ORANGE, "label": "leaf tested site by site"}
            canvas.axes.add_patch(PathPatch(shape, zorder=1, **style))
        else:
            canvas.axes.add_patch(PathPatch(shape, fill=False, edgecolor=GREY, linewidth=0.6, zorder=0))
    canvas.dots(points.take(found.indices).rationals(), "sites reported", color=BLUE, s=6)
    canvas.circle(q, radius**2, "r", color=INK)
    canvas.circle(q, 4 * radius**2, "2r", color=INK, linestyle="--")
    return canvas


def _round_root(square: Any) -> Any:
    """A rational within a millionth of √square."""
    scale = 2**20 * square.denominator
    return rational(math.isqrt(int(square * scale * scale))) / scale


def _cones(index: ConeIndex, points: Points, q: Point) -> Canvas:
    steps = index.trace(q).steps
    hint = next((step for step in steps if isinstance(step, Hint)), None)
    squared_view = max(squared_distance_to_kth(points, q, 12), 2 * rational(hint.squared_radius) if hint else 0)
    canvas = Canvas(
        q, squared_view, f"{len(index.axes)} double cones at ε = {index.eps}, and the site that each proposes"
    )
    apex = canvas.xy([q])[0]
    half_angle = math.degrees(math.asin(math.sqrt(index.squared_sine)))
    candidates = {step.axis: step.candidate for step in steps if isinstance(step, Cone)}
    colours = colormaps["hsv"](np.linspace(0, 1, len(index.axes), endpoint=False)) * [0.8, 0.8, 0.8, 1]
    for axis, colour in zip(sorted(index.axes, key=lambda u: math.atan2(u[1], u[0]) % math.pi), colours, strict=True):
        angle = math.degrees(math.atan2(axis[1], axis[0]))
        candidate = candidates.get(axis)
        for middle in (angle, angle + 180):
            wedge = Wedge(apex, 2 * canvas.half, middle - half_angle, middle + half_angle)
            wedge.set(color=colour, alpha=0.05 if candidate is None else 0.16, linewidth=0.5, zorder=1)
            canvas.axes.add_patch(wedge)
        if candidate is not None:
            along = np.array(axis) / math.hypot(*axis)
            site = canvas.xy([points.row(candidate)])[0]
            foot = apex + along * ((site - apex) @ along)
            canvas.axes.plot(*np.transpose([apex, foot, site]), color=colour, linewidth=1.3, zorder=4)
            canvas.dots([points.row(candidate)], None, color=colour, s=30)
    canvas.axes.plot([], [], color=INK, marker="o", markersize=5, label="along an axis, to its candidate")
    if hint:
        canvas.circle(q, hint.squared_radius, "the hint, D ≤ r ≤ 2D", color=INK, linestyle="--")
    return canvas


def _walk(index: WalkIndex, points: Points, q: Point) -> Canvas:
    scans, levels = index.trace(q).steps, index.levels
    path = [q, *(points.row(scan.site) for scan in scans)]
    centre = [(min(axis) + max(axis)) / 2 for axis in zip(*path, strict=True)]
    squared_view = max(squared_distance_to_kth(points, q, _IN_VIEW), *(squared_distance(p, centre) for p in path))
    moves = [scan for scan in scans if scan.move is not None]
    canvas = Canvas(
        centre, squared_view, f"The walk: {len(moves)} moves and {len(scans)} lists, down {len(levels)} levels"
    )
    colours = colormaps["viridis"](np.linspace(0.85, 0, len(levels)))
    for level in range(1, len(levels)):
        canvas.dots(points.take(levels[level]).rationals(), None, color=colours[level], s=5 + 9 * level, zorder=4)
    for scan in moves:
        ends = canvas.xy([points.row(scan.site), points.row(scan.move)])
        colour = colours[scan.level]
        arrow = FancyArrowPatch(*ends, arrowstyle="-|>", mutation_scale=14, color=colour, linewidth=2, zorder=6)
        canvas.axes.add_patch(arrow)
        canvas.axes.plot([], [], color=colour, linewidth=2, label=f"move on level {scan.level}")
    canvas.dots(path[1:2], "start", marker="s", facecolors="none", edgecolors=INK, s=170, zorder=7)
    return canvas


def _answer(index: Index, points: Points, q: Point, answer: Point) -> Canvas:
    squared_view = max(squared_distance_to_kth(points, q, _IN_VIEW), squared_distance(answer, q))
    canvas = Canvas(q, squared_view, f"{type(index).__name__}: the answer, and the empty ball about the query")
    canvas.circle(q, squared_distance_to_kth(points, q, 1), "the nearest distance", color=INK)
    steps = index.trace(q).steps if isinstance(index, NearIndex) else ()
    tried = {site for step in steps if isinstance(step, Shift) for site in (step.before, step.after)}
    if beside := [points.row(site) for site in tried if site is not None]:
        canvas.dots(beside, "next in a Z-order", color=BLUE, s=30)
    return canvas
