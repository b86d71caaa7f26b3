"""Where a graph fails: each failing site, joined to its query."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from exactann.graphs.report import GraphReport
from exactann.plots.canvas import ORANGE, RED, Canvas, check_plane
from exactann.points.convert import as_euclidean
from exactann.points.pointset import Points
from exactann.runtime.fpmode import standard_mode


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
