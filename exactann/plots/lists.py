"""Pictures of neighbour lists: why one site's list is right or is not, and where a whole graph fails.

The queries for which another point beats a site by a given factor form a ball, its Apollonius ball. A list is right if
the balls of all the other points lie inside the union of the balls of the list's entries.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from gmpy2 import mpq
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from exactann.clarkson.certificate import factors
from exactann.clarkson.formulas import apollonius
from exactann.clarkson.verdict import check_containment
from exactann.graphs.report import GraphReport
from exactann.plots.canvas import BLUE, INK, ORANGE, PALE, RED, Canvas, check_plane, squared_distance_to_kth
from exactann.points.convert import as_euclidean
from exactann.points.pointset import Points
from exactann.predicates.formulas import alpha, difference, squared_distance
from exactann.runtime.fpmode import standard_mode
from exactann.search.tree import KDTree

_IN_VIEW = 14  # sites in the window
_BALLS = 150  # of the nearest sites are drawn
_HALF_PLANE = mpq(1, 1000)  # a smaller eps or step is drawn as this one, whose ball looks like a half-plane


@standard_mode
def plot_cover(points: Any, site: int, kept: Iterable[int], eps: Any, step: Any = None) -> Figure:
    """Draw whether one site's list offers a move to every query that needs one. The exact verdict is in the title.

    Parameters
    ----------
    points : array_like, shape (n, 2)
    site : int
    kept : iterable of int
        The site's list.
    eps, step : number
        As for `check_containment`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> plot_cover([[0, 0], [1, 0], [-1, 0]], 0, [1], "1/2").axes[0].get_title()
    'Site 0, ε = 1/2: its list of 1 leaves a query uncovered'
    """
    points, kept = as_euclidean(points, "plot_cover").bare(), list(kept)
    eps, step = factors(eps, step)
    check_plane(points)
    if not all(0 <= i < len(points) for i in (site, *kept)):
        raise ValueError(f"a site is an index from 0 to {len(points) - 1}")
    s = points.row(site)
    verdict = check_containment(s, points.take(kept), points, eps, step)
    squared_view = max(squared_distance_to_kth(points, s, _IN_VIEW), 2 * squared_distance(verdict.witness or s, s))
    outcome = "covers every other site's ball" if verdict.proved else "leaves a query uncovered"
    canvas = Canvas(s, squared_view, f"Site {site}, ε = {eps}: its list of {len(kept)} {outcome}")

    def balls(indices: Iterable[int], factor: Any, label: str | None, **style: Any) -> None:
        for b in points.take(list(indices)).rationals():
            centre, square = apollonius(difference(b, s), alpha(max(factor, _HALF_PLANE)))
            canvas.circle([x + y for x, y in zip(centre, s, strict=True)], square, label, **style)

    balls(kept, step, "the list offers a move", fill=True, facecolor=PALE, linewidth=0, zorder=0)
    balls(kept, step, None, color=BLUE, linewidth=0.7, zorder=1)
    _, near = KDTree(points).query(s, range(1, 1 + min(_BALLS, len(points))))
    balls(set(near.tolist()) - {*kept, site}, eps, "another site wins by 1 + ε", color=ORANGE, linewidth=0.5, zorder=2)
    canvas.sites(points)
    canvas.dots(points.take(kept).rationals(), "its list", color=BLUE, s=26)
    canvas.dots([s], "the site", color=INK, s=45)
    if verdict.witness is not None and verdict.better is not None:
        balls([verdict.better], eps, None, color=RED, linewidth=1.6)
        canvas.dots([points.row(verdict.better)], "the better site", color=RED, s=36)
        canvas.dots([verdict.witness], "the walk is stuck here", marker="x", color=RED, s=70, zorder=8)
    return canvas.finished()


@standard_mode
def plot_failures(points: Any, report: GraphReport) -> Figure:
    """Draw the failing sites of an audit in 2-D, with their queries. Without an eps, draw the dead ends.

    Parameters
    ----------
    points : (n, 2) points
    report : GraphReport
        From `audit_graph` on these points.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import exactann as ea
    >>> points = [[0, 0], [1, 0], [5, 2]]
    >>> plot_failures(points, ea.audit_graph(points, [[1], [0], [1]], eps=1)).axes[0].get_title()
    '1 of 3 sites fail at ε = 1'
    """
    points = as_euclidean(points, "plot_failures").bare()
    check_plane(points)
    if len(points) != len(report.stuck):
        raise ValueError(f"the report is for {len(report.stuck):,} points, not {len(points):,}")
    failures = report.failures or []
    sites = np.flatnonzero(report.stuck) if report.failures is None else [failure.site for failure in failures]
    outcome = "are dead ends for a stored point" if report.failures is None else f"fail at ε = {report.eps}"
    ends = np.stack([points.values.min(axis=0), points.values.max(axis=0)])
    low, high = Points(ends, points.scale, points.offset).rationals()
    canvas = Canvas((low + high) / 2, (max(high - low) / 2) ** 2, f"{len(sites):,} of {len(points):,} sites {outcome}")
    canvas.sites(points)
    size = max(1, min(24, 20_000 / len(points)))
    places, queries = points.take(np.array(sites, np.intp)).rationals(), [failure.witness or () for failure in failures]
    style: dict[str, Any] = {"s": size, "rasterized": len(sites) > 5000}
    canvas.dots(places, "failing sites", color=RED, linewidths=0, **style)
    if queries:
        joins = np.stack([canvas.xy(places), canvas.xy(queries)], axis=1)
        canvas.axes.add_collection(LineCollection(list(joins), color=ORANGE, linewidth=0.5, zorder=4), autolim=False)
        canvas.dots(queries, "their queries", color=ORANGE, marker="x", linewidths=0.6, zorder=4, **style)
    return canvas.finished()
